//! Hosts that allow few threads or little memory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::binary::{Restow, binary_path};
use crate::harness::{Db, Scratch, on_own_server, skip_optional};
use crate::samples::{gzip, small_tables};
use crate::server::{Flavor, find_program};

/// Limits on processes count all those of one account, and do not apply to root. Nothing else runs as this
/// one.
const UNUSED_ACCOUNT: u32 = 61_234;

/// `restow WORD` under a limit of `prlimit`'s.
fn limited(db: &Db, limit: &str, word: &str, scratch: &Scratch) -> Restow {
    // That account may not be allowed into the build's folder.
    let copy = scratch.path().join("restow");
    if !copy.exists() {
        fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let copied = Command::new("cp").arg(binary_path()).arg(&copy).status();
        assert!(copied.unwrap().success());
    }
    let mut prlimit = Command::new("prlimit");
    prlimit.arg(limit).arg(copy).uid(UNUSED_ACCOUNT);
    Restow::from_command(prlimit)
        .args([word, "--no-defaults", "-D", "c", "-j", "100"])
        .args(db.flags())
}

#[test]
fn a_restore_gets_by_with_the_threads_that_it_can_start() {
    if find_program("prlimit").is_none() || !nix::unistd::geteuid().is_root() {
        return skip_optional("it needs prlimit, and root to run restow as another account");
    }
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(150));
    on_own_server(Flavor::MariaDb, |db| {
        let expected = db.reference(&script);
        for limit in ["--nproc=64", "--nproc=6", "--as=1073741824"] {
            let restore = limited(db, limit, "restore", &scratch).arg(&script);
            db.assert_restores(restore, &expected);
            let verify = limited(db, limit, "verify", &scratch).arg(&script);
            verify.run().succeeds();
        }
        db.wipe();
        for threads in 1..6 {
            let restore = limited(db, &format!("--nproc={threads}"), "restore", &scratch);
            db.assert_untouched(restore.arg(&script), 1)
                .says("cannot start a thread");
        }
    });
}

#[test]
fn reading_starts_no_threads_under_a_limit_on_address_space() {
    if find_program("prlimit").is_none() {
        return skip_optional("it needs prlimit");
    }
    let scratch = Scratch::default();
    for table in 0..4 {
        let mut rng = fastrand::Rng::with_seed(table);
        let text: String = (0..20_000).map(|_| rng.alphanumeric()).collect();
        let rows = format!("INSERT INTO t{table} VALUES ('{text}');\n").repeat(150);
        let sql = format!("CREATE TABLE t{table} (v TEXT);\n{rows}");
        scratch.write(&format!("t{table}.sql.gz"), gzip(sql.as_bytes()));
    }
    for megabytes in (120..400).step_by(20) {
        let mut prlimit = Command::new("prlimit");
        prlimit
            .arg(format!("--as={}", megabytes << 20))
            .arg(binary_path());
        let plan = Restow::from_command(prlimit).args(["plan", "--no-defaults", "-D", "c"]);
        plan.arg(scratch.path()).run().succeeds();
    }
}
