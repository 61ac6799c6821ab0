//! Where connection settings come from, and accounts with limits.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::binary::{Restow, binary_path};
use crate::harness::{Db, Scratch, check_all, on_each_own_server, on_own_server, skip};
use crate::samples::{assert_logs_in, shop, shop_dump, small_tables};
use crate::server::{Flavor, find_program};

const PASSWORD: &str = "s3cr#t p@ss/word";

/// An account with rights on the database `c` only, as on managed hosting.
fn account(db: &Db, name: &str, limits: &str) -> Db {
    db.execute(&format!("DROP USER IF EXISTS {name}"));
    db.execute(&format!(
        "CREATE USER {name} IDENTIFIED BY '{PASSWORD}' {limits}; GRANT ALL ON c.* TO {name}"
    ));
    db.via(db.as_user(name, PASSWORD))
}

/// A port that refuses connections for as long as the sockets live: the near end of a connection holds it.
fn closed_port() -> (u16, TcpListener, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (stream.local_addr().unwrap().port(), listener, stream)
}

#[test]
fn flags_in_the_clients_spellings() {
    let scratch = Scratch::default();
    let file = scratch.write("password", format!("{PASSWORD}\n"));
    on_each_own_server(|db| {
        account(db, "app", "");
        let (port, socket, file) = (db.port, db.value("SELECT @@socket"), file.display());
        let cases = [
            format!("-h127.0.0.1|-P{port}|-uapp|-p{PASSWORD}|-Dc"),
            format!("--host=127.0.0.1|--port={port}|--user=app|--password={PASSWORD}|--database=c"),
            format!("-h|127.0.0.1|-P|{port}|-u|nobody|-u|app|--password-file|{file}|-D|c"),
            format!("-S|{socket}|-uapp|-p{PASSWORD}|-Dc"),
            format!("--url|mysql://app:s3cr%23t%20p%40ss%2Fword@127.0.0.1:{port}/c"),
        ];
        check_all(cases, |flags| {
            let command = Restow::new("restore")
                .args(["--no-defaults", "-v"])
                .args(flags.split('|'));
            assert_logs_in(db, command, "app").never_prints("s3cr");
        });
    });
}

#[test]
fn environment_variables() {
    on_own_server(Flavor::MariaDb, |db| {
        account(db, "app", "");
        let command = || {
            Restow::new("restore")
                .args(["--no-defaults", "-uapp", "-Dc"])
                .env("MYSQL_PWD", PASSWORD)
        };
        assert_logs_in(
            db,
            command()
                .env("MYSQL_HOST", "127.0.0.1")
                .env("MYSQL_TCP_PORT", db.port.to_string()),
            "app",
        );
        assert_logs_in(
            db,
            command().env("MYSQL_UNIX_PORT", db.value("SELECT @@socket")),
            "app",
        );
    });
}

#[test]
fn option_files_and_their_precedence() {
    on_own_server(Flavor::MariaDb, |db| {
        for name in ["app", "other"] {
            account(db, name, "");
        }
        let (home, (closed, _listener, _stream)) = (Scratch::default(), closed_port());
        let password = home.write(
            "password.cnf",
            format!("[client]\npassword = \"{PASSWORD}\"  # quoted\n"),
        );
        home.write("conf.d/port.cnf", format!("[client]\nport={}\n", db.port));
        home.write("conf.d/port.cnf.bak", format!("[client]\nport={closed}\n"));
        let lines = [
            "# comment",
            "[client]",
            "host = 127.0.0.1",
            "user = nobody",
            "default_character_set = latin1",
            "loose-something-else",
            "ssl_mode = preferred",
            "; comment",
            "[restow]",
            "user = 'app'",
            "[mysqldump]",
            "user = dumper",
            "quick",
            &format!("!include {}", password.display()),
            &format!("!includedir {}", home.path().join("conf.d").display()),
        ];
        let main = home.write(".my.cnf", lines.join("\r\n"));
        let extra = home.write("extra.cnf", "[restow]\nuser=other\ndatabase=c\n");

        // Files win over the environment, which here leads nowhere.
        let command = || {
            let command = Restow::new("restore")
                .env("HOME", home.path())
                .env("MYSQL_PWD", "wrong");
            command
                .env("MYSQL_HOST", "127.0.0.1")
                .env("MYSQL_TCP_PORT", closed.to_string())
        };
        assert_logs_in(db, command().arg("-Dc"), "app");
        assert_logs_in(db, command().args(["-Dc", "-uother"]), "other");
        assert_logs_in(
            db,
            command()
                .env("HOME", "/nonexistent")
                .arg("--defaults-file")
                .arg(&main)
                .arg("-Dc"),
            "app",
        );
        // The extra file is read before ~/.my.cnf, so it adds the database but does not change the user.
        assert_logs_in(
            db,
            command().arg(format!("--defaults-extra-file={}", extra.display())),
            "app",
        );

        command()
            .args(["--no-defaults", "-Dc"])
            .arg(shop())
            .run()
            .exits(4);
        command()
            .arg("--defaults-file")
            .arg(&extra)
            .arg(shop())
            .run()
            .exits(4);
        let run = command()
            .args(["--defaults-file", "absent.cnf"])
            .arg(shop())
            .run()
            .says("absent.cnf");
        assert!(matches!(run.code, 2 | 4), "{run}");
    });
}

#[test]
fn a_bare_p_without_a_terminal_fails_clearly() {
    let Some(setsid) = find_program("setsid") else {
        return skip("setsid is not installed");
    };
    on_own_server(Flavor::MariaDb, |db| {
        let mut detached = Command::new(setsid);
        detached.arg("--wait").arg(binary_path());
        let command = Restow::from_command(detached)
            .args(["restore", "--no-defaults"])
            .args(db.flags());
        // The word after -p is the input, not the password.
        let run = command
            .args(["-Dc", "-p"])
            .arg(shop())
            .run()
            .says("terminal");
        assert!(matches!(run.code, 2 | 4), "{run}");
        assert_eq!(db.tables("c"), [""; 0]);
    });
}

#[test]
fn a_wrong_password_exits_4_and_is_never_printed() {
    on_each_own_server(|db| {
        account(db, "app", "");
        let wrong = db.via(db.as_user("app", "hunter2"));
        for command in [wrong.restore(), wrong.verify()] {
            command
                .arg("-v")
                .env("RUST_LOG", "trace")
                .arg(shop())
                .run()
                .exits(4)
                .says("denied")
                .never_prints("hunter2");
        }
        wrong
            .restore()
            .arg("--no-such-flag")
            .arg(shop())
            .run()
            .exits(2)
            .never_prints("hunter2");
        let url = |port: &str| {
            let url = format!("mysql://app:hunter2@127.0.0.1:{port}/c");
            Restow::new("restore")
                .args(["--no-defaults", "--url", &url])
                .arg(shop())
                .run()
                .never_prints("hunter2")
        };
        url(&db.port.to_string()).exits(4);
        url("not-a-port").exits(2);
    });
}

#[test]
fn a_closed_port_exits_4_with_the_cause() {
    let (port, _listener, _stream) = closed_port();
    let command =
        Restow::new("restore").args(["--no-defaults", "-h127.0.0.1", &format!("-P{port}"), "-Dc"]);
    command
        .arg(shop())
        .run()
        .exits(4)
        .says("refused")
        .says(&port.to_string());
}

#[test]
fn an_account_with_few_connections_gets_by_with_them() {
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(30));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        check_all([1, 3], |limit| {
            let limited = account(
                db,
                &format!("only{limit}"),
                &format!("WITH MAX_USER_CONNECTIONS {limit}"),
            );
            db.assert_restores(limited.restore().args(["-j", "8"]).arg(&script), &expected)
                .says("connection");
        });
    });
}

#[test]
fn an_account_with_one_database_restores_a_dump() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        let (dump, tenant) = (shop_dump(db, &scratch), account(db, "tenant", ""));
        let tables_and_rows =
            |heading: &str| heading.starts_with("table") || heading.starts_with("rows");
        let expected = db.reference(&dump).filtered(tables_and_rows);

        tenant
            .restore()
            .arg(&dump)
            .run()
            .exits(1)
            .says("--skip-definer");
        db.wipe();
        tenant
            .restore()
            .arg("--skip-definer")
            .arg(&dump)
            .run()
            .succeeds();
        assert_eq!(
            expected.diff(&db.snapshot().filtered(tables_and_rows)),
            None
        );
        assert_eq!(tenant.count("c.big_spenders"), 2);
        tenant.verify().arg(&dump).run().succeeds();
    });
}

#[test]
fn replication_lines_that_need_more_rights_come_with_a_remedy() {
    let scratch = Scratch::default();
    let header =
        "SET @MYSQLDUMP_TEMP_LOG_BIN = @@SESSION.SQL_LOG_BIN;\nSET @@SESSION.SQL_LOG_BIN= 0;\n";
    let trailer = "SET @@SESSION.SQL_LOG_BIN = @MYSQLDUMP_TEMP_LOG_BIN;\n";
    let script = scratch.write("gtid.sql", format!("{header}{}{trailer}", small_tables(2)));
    on_each_own_server(|db| {
        let tenant = account(db, "tenant", "");
        tenant
            .restore()
            .arg(&script)
            .run()
            .exits(1)
            .says("--skip-replication-state");
        db.wipe();
        tenant
            .restore()
            .arg("--skip-replication-state")
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(db.tables("c"), ["t0", "t1"]);
    });
}

#[test]
fn option_files_mean_what_they_mean_to_the_client() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "latin1.sql",
        b"CREATE TABLE t (v TEXT, zone TEXT, logged INT) CHARSET utf8mb4;
          INSERT INTO t SELECT 'Zo\xEB', @@time_zone, @@sql_log_bin;\n",
    );
    on_each_own_server(|db| {
        for group in ["mysql", "mariadb-client"] {
            let options = format!(
                "[client]\ndatabase=c_prod\n[{group}]\ndatabase=c\nprompt=>\ndefault-character-set=latin1\n\
                 init-command=\"SET sql_log_bin=0; SET time_zone='+03:00'\"\n"
            );
            db.wipe();
            db.execute("CREATE DATABASE c_prod");
            Restow::new("restore")
                .arg("--defaults-file")
                .arg(scratch.write("my.cnf", options))
                .args(db.flags())
                .arg("--skip-replication-state")
                .arg(&script)
                .run()
                .succeeds();
            assert_eq!(db.rows("SELECT * FROM c.t"), [["Zoë", "+03:00", "0"]]);
            assert_eq!(db.tables("c_prod"), [""; 0]);
        }
        let restore = db.restore().arg("--default-character-set=klingon");
        db.assert_untouched(restore.args(["--if-exists=replace"]).arg(&script), 1)
            .says("default-character-set");
    });
}

#[test]
fn an_option_that_makes_the_client_skip_databases_is_refused() {
    let scratch = Scratch::default();
    Restow::new("plan")
        .arg("--defaults-file")
        .arg(scratch.write("my.cnf", "[mysql]\none-database\n"))
        .arg(shop())
        .run()
        .exits(2)
        .points_at("my.cnf", 2)
        .says("--include");
}
