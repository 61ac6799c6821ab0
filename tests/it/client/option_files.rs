//! The login file, group suffixes, and the client's switches in option files.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::client_program;
use crate::binary::Restow;
use crate::harness::{Db, Scratch, check_all, on_own_server, skip};
use crate::samples::small_tables;
use crate::server::{Build, Flavor, find_program};

const PASSWORD: &str = r#"s3cr"t #p'ss"#;
const WHO: &str = "SELECT SUBSTRING_INDEX(CURRENT_USER(), '@', 1);\n";

/// Without a terminal, `mysql_config_editor` reads the password from standard input.
fn add_login_path(editor: &Path, file: &Path, name: &str, user: &str) {
    let mut child = Command::new("setsid")
        .arg("--wait")
        .arg(editor)
        .args(["set", "--login-path", name, "--user", user, "--password"])
        .env("MYSQL_TEST_LOGIN_FILE", file)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    writeln!(child.stdin.take().unwrap(), "{PASSWORD}").unwrap();
    assert!(child.wait().unwrap().success());
}

fn address(db: &Db) -> [String; 2] {
    [format!("-h{}", db.host), format!("-P{}", db.port)]
}

#[test]
fn the_login_file_and_suffixes_choose_the_account_that_the_client_chooses() {
    let Some(client) = client_program(Build::MySql) else {
        return;
    };
    if find_program("setsid").is_none() {
        return skip("setsid is not installed");
    }
    let home = Scratch::default();
    let login_file = home.path().join(".mylogin.cnf");
    let editor = client.with_file_name("mysql_config_editor");
    for (name, user) in [
        ("client", "login"),
        ("prod", "path"),
        ("prod_eu", "path_eu"),
    ] {
        add_login_path(&editor, &login_file, name, user);
    }
    let quoted = PASSWORD.replace('"', r#"\""#);
    let groups = "user=plain\n[mysql_eu]\nuser=plain_eu\n[prod]\nport=1\nuser=unread";
    let plain = home.write(
        "my.cnf",
        format!("[client]\npassword=\"{quoted}\"\n{groups}\n"),
    );
    let plain = format!("--defaults-file={}", plain.display());
    let script = home.write("who.sql", WHO);

    // The flags, MYSQL_GROUP_SUFFIX, and the account.
    let cases = [
        (vec![&*plain], "", "login"),
        (vec!["--no-defaults"], "", "login"),
        (vec![&plain, "--no-login-paths"], "", "plain"),
        (vec![&plain, "--no-login-paths"], "_eu", "plain_eu"),
        (
            vec![&plain, "--defaults-group-suffix=_us", "--no-login-paths"],
            "_eu",
            "plain",
        ),
        (vec![&plain, "--login-path=prod"], "", "path"),
        (
            vec![&plain, "--defaults-group-suffix=_eu", "--login-path=prod"],
            "",
            "path_eu",
        ),
        (vec![&plain, "--login-path=prod", "-uplain"], "", "plain"),
    ];
    on_own_server(Flavor::MySql, |db| {
        let literal = PASSWORD.replace('\'', "''");
        for user in ["login", "path", "path_eu", "plain", "plain_eu"] {
            db.execute(&format!(
                "DROP USER IF EXISTS {user}; CREATE USER {user} IDENTIFIED BY '{literal}'"
            ));
        }
        let restow = |flags: &[&str]| {
            let command = Restow::new("mysql").args(flags).args(address(db)).arg("-N");
            command
                .env("MYSQL_TEST_LOGIN_FILE", &login_file)
                .piping(WHO)
        };
        check_all(&cases, |(flags, suffix, user)| {
            let mut real = Command::new(&client);
            real.args(flags).args(address(db)).arg("-N");
            real.env("MYSQL_TEST_LOGIN_FILE", &login_file)
                .env("MYSQL_GROUP_SUFFIX", suffix);
            let real = real
                .stdin(fs::File::open(&script).unwrap())
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8_lossy(&real.stdout).trim(),
                *user,
                "{real:?}"
            );

            let run = restow(flags)
                .env("MYSQL_GROUP_SUFFIX", suffix)
                .run()
                .succeeds();
            assert_eq!(run.stdout.trim(), *user);
        });

        let with_path = ["--no-defaults", "--login-path=prod", "-vv"];
        restow(&with_path).run().succeeds().never_prints("s3cr");
        restow(&["--no-defaults", "--login-path=prd"])
            .run()
            .exits(2)
            .says("prd");

        let whole = fs::read(&login_file).unwrap();
        for length in [3, 26, whole.len() - 5] {
            fs::write(&login_file, &whole[..length]).unwrap();
            restow(&with_path).run().exits(2).says("damaged");
        }
        fs::write(&login_file, &whole).unwrap();
        fs::set_permissions(&login_file, Permissions::from_mode(0o644)).unwrap();
        restow(&with_path).run().exits(2).says("permissions");
    });
}

#[test]
fn the_clients_switches_count_in_its_groups() {
    let scratch = Scratch::default();
    let options =
        "[client]\ncompress\n[mysql]\nforce\nskip-column-names\nshow-warnings\nprompt=>\nquiet\n";
    let script = format!(
        "DROP TABLE absent;\n{}SHOW SESSION STATUS LIKE 'Compression';\n",
        small_tables(1)
    );
    on_own_server(Flavor::MariaDb, |db| {
        let command = |word, options| {
            db.wipe();
            let command = Restow::new(word)
                .arg("--defaults-file")
                .arg(scratch.write("my.cnf", options));
            command.args(db.flags()).arg("-Dc").piping(script.clone())
        };
        let run = command("mysql", options).run().exits(1);
        assert_eq!(run.stdout, "Compression\tON\n");
        assert_eq!(db.count("c.t0"), 2);

        // A `force` that is there for the client does not change `restow restore`.
        for unforced in [
            command("mysql", options).arg("--skip-force"),
            command("restore", options).arg("-"),
        ] {
            unforced.arg("--ddl-concurrency=1").run().exits(1);
            assert!(!db.tables("c").contains(&"t0".into()));
        }

        let cautious = "[mysql]\nsafe-updates\n";
        command("mysql", cautious)
            .run()
            .exits(2)
            .points_at("my.cnf", 2)
            .says("sql_safe_updates");
        command("mysql", cautious)
            .args(["--safe-updates=0", "-f"])
            .run()
            .exits(1);
        assert_eq!(db.count("c.t0"), 2);
    });
}
