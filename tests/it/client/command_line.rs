//! A script that has used the client goes on working with one word added, or is told what to change.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use super::{as_client, client_program, real_client};
use crate::binary::Restow;
use crate::harness::{Scratch, check_all, on_each_server, on_own_server};
use crate::samples::{gzip, shop_dump, small_tables};
use crate::server::{Build, Flavor};

/// Each flag in a client's `--help`, with whether it needs a value.
fn flags_in_help(help: &str) -> Vec<(String, bool)> {
    let mut flags = Vec::new();
    for line in help.lines() {
        if !line.starts_with("  -") && !line.starts_with("--") {
            continue;
        }
        let mut words = line.split_whitespace();
        let mut long = words.next().unwrap();
        let short = long.strip_suffix(',');
        if short.is_some() {
            long = words.next().unwrap();
        }
        let name = long.split(['=', '[']).next().unwrap();
        let needs_value = long[name.len()..].starts_with('=');
        // The table of values at the end starts with dashes, and MySQL's lists a comma as a letter.
        for flag in [Some(name), short].into_iter().flatten() {
            if !flag.starts_with("---") && flag != "-," {
                flags.push((flag.to_owned(), needs_value));
            }
        }
    }
    flags
}

#[test]
fn every_flag_of_the_clients_is_taken_or_explained() {
    let mut flags = BTreeSet::new();
    for program in Build::ALL.into_iter().filter_map(client_program) {
        let help = Command::new(program)
            .args(["--no-defaults", "--help"])
            .output()
            .unwrap();
        let found = flags_in_help(&String::from_utf8_lossy(&help.stdout));
        assert!(found.len() > 80, "{found:?}");
        flags.extend(found);
    }
    check_all(flags, |(flag, needs_value)| {
        // With --version the command line is read, and nothing else is done.
        let run = Restow::new("mysql").args(["--version", flag]).run();
        if run.stderr.contains("restow lacks") {
            run.exits(2).says_any(&[" use ", "leave it out"]);
        } else if *needs_value {
            run.exits(2).says("needs a value");
        } else {
            run.succeeds();
        }
    });
}

#[test]
fn a_dump_is_restored_in_silence() {
    let scratch = Scratch::default();
    let usual = "-q -BAc --max_allowed_packet=1G --binary-mode --net-buffer-length 16384 --skip-reconnect \
        --disable-pager --local-infile=1 --loose-nonsense --connect-timeout=0 -Dc_overridden";
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let expected = db.reference(&dump);
        let usual = Vec::from_iter(usual.split_whitespace());
        let piped = db.connected("mariadb").args(["--resume", "--verify", "c"]);
        for command in [
            as_client(db, &usual, &dump),
            as_client(db, &["--swap"], &dump),
            piped.piping(gzip(&std::fs::read(&dump).unwrap())),
        ] {
            let run = db.assert_restores(command, &expected);
            assert_eq!([&run.stdout, &run.stderr], ["", ""]);
        }
    });
}

#[test]
fn queries_print_what_the_client_prints() {
    let scratch = Scratch::default();
    let queries = r"SELECT 'starting' AS step;
CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT, KEY (v(4)));
INSERT INTO a (v) VALUES ('tab\there'),('line\nfeed \\ \0 Zoë'),(NULL),('');
SELECT LAST_INSERT_ID(), ROW_COUNT();
SELECT * FROM a ORDER BY id;
SELECT * FROM a WHERE id < 0;
SET @step = 'half way', foreign_key_checks = 0, unique_checks = 0;
CREATE TABLE b (id INT PRIMARY KEY);
SELECT @step, @@foreign_key_checks, @@unique_checks, DATABASE();
INSERT INTO b VALUES (1),(2);
SELECT COUNT(*) FROM b;
SHOW TABLES;
SHOW CREATE TABLE a;
CHECK TABLE b;
INSERT IGNORE INTO b VALUES (2);
SHOW WARNINGS;
DELIMITER //
CREATE PROCEDURE two() BEGIN SELECT 1 AS first; SELECT MAX(id) FROM b; END//
DELIMITER ;
CALL two();
DROP TABLE b;
";
    let script = scratch.write("queries.sql", queries);
    on_each_server(|db| {
        check_all([&[][..], &["-N", "--raw"], &["-sf"]], |flags| {
            db.wipe();
            let expected = real_client(db, flags, &script);
            assert!(expected.status.success());
            db.wipe();
            let run = as_client(db, flags, &script).run().succeeds();
            assert_eq!(run.stdout, String::from_utf8_lossy(&expected.stdout));
            assert_eq!(run.stderr, "");
        });
    });
}

#[test]
fn a_failure_is_told_on_standard_error_alone() {
    let scratch = Scratch::default();
    let tables = scratch.write("tables.sql", small_tables(1));
    let failing = scratch.write(
        "failing.sql",
        small_tables(1) + "INSERT INTO t0 VALUES (1,'again');\n",
    );
    let query = scratch.write("query.sql", "SELECT 1;\n");
    let empty = scratch.write("empty.sql", "");
    let sourcing = scratch.write("sourcing.sql", "source tables.sql\n");
    on_own_server(Flavor::MariaDb, |db| {
        let run = as_client(db, &[], &failing).run().exits(1);
        assert_eq!(run.stdout, "");
        run.points_at("failing.sql", 3).says("Duplicate entry");

        db.wipe();
        db.assert_untouched(as_client(db, &[], &empty), 3)
            .says("--allow-incomplete");
        db.assert_untouched(as_client(db, &["--allow-incomplete"], &empty), 0);
        let piped = as_client(db, &[], &sourcing).piping("source tables.sql\n");
        db.assert_untouched(piped.current_dir(scratch.path()), 3)
            .says("give the dump as a file");
        as_client(db, &[], &sourcing).run().succeeds();
        assert_eq!(db.count("c.t0"), 2);
        db.assert_untouched(as_client(db, &["-e", "DO 1"], &tables), 2)
            .says("| restow mysql");
        db.assert_untouched(as_client(db, &["-p", "hunter2"], &tables), 2)
            .says("-pSECRET")
            .never_prints("hunter2");

        db.drop_databases();
        for script in [&tables, &query] {
            let run = db.assert_untouched(as_client(db, &[], script), 1);
            assert_eq!(run.says("database c does not exist").stdout, "");
        }
    });
}

#[test]
fn the_session_starts_as_the_flags_say() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "latin1.sql",
        b"CREATE TABLE t (v TEXT, zone TEXT) CHARSET utf8mb4;\nINSERT INTO t SELECT 'Zo\xEB', @@time_zone;\n",
    );
    on_each_server(|db| {
        for force in ["--force=0", "--force=1"] {
            db.wipe();
            let flags = [
                force,
                "--default-character-set",
                "latin1",
                "--init-command=SET time_zone='+03:00'",
            ];
            as_client(db, &flags, &script).run().succeeds();
            assert_eq!(db.rows("SELECT * FROM c.t"), [["Zoë", "+03:00"]]);
        }
    });
}

#[test]
fn connect_timeout_ends_a_login_that_gets_no_answer() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("-P{}", silent.local_addr().unwrap().port());
    let started = Instant::now();
    Restow::new("mysql")
        .args(["--no-defaults", "-h127.0.0.1", &port, "--connect-timeout=1"])
        .piping("DO 1;")
        .run()
        .exits(4)
        .says("no answer within 1 second");
    assert!(started.elapsed() < Duration::from_secs(8));
}

#[test]
fn a_query_leaves_an_unfinished_restore_as_it_is_and_a_change_says_that_it_does_not() {
    let scratch = Scratch::default();
    let failing = scratch.write(
        "failing.sql",
        small_tables(1) + "INSERT INTO t0 VALUES (1,'again');\n",
    );
    let query = scratch.write("query.sql", "SELECT COUNT(*) FROM t0;\n");
    let change = scratch.write("change.sql", "DELETE FROM t0;\n");
    on_own_server(Flavor::MariaDb, |db| {
        as_client(db, &[], &failing).run().exits(1);
        let run = as_client(db, &[], &query).run().succeeds();
        assert_eq!(run.stderr, "");
        assert_eq!(db.tables("c"), ["_restow_journal", "t0"]);
        as_client(db, &[], &change)
            .run()
            .succeeds()
            .says("unfinished restore");

        let url = db.connected("mysql").arg("mysql://me:hunter2@127.0.0.1/c");
        url.piping("DO 1").run().exits(2).never_prints("hunter2");
    });
}
