//! Authentication plugins and address families.

use std::io::Write;
use std::net::TcpListener;

use crate::binary::Restow;
use crate::harness::{Db, fresh_server, on_own_server, skip, skip_optional, variable};
use crate::proxy::Rules;
use crate::samples::{assert_logs_in, shop, small_tables};
use crate::server::{Build, Flavor, Server};

/// Makes an account whose password is `secret`; only that password may get in.
fn check_plugin(db: &Db, user: &str, identified: &str) {
    db.execute(&format!(
        "CREATE USER {user} IDENTIFIED {identified}; GRANT ALL ON c.* TO {user}"
    ));
    db.via(db.as_user(user, "wrong"))
        .restore()
        .arg(shop())
        .run()
        .exits(4)
        .says("denied");
    assert_logs_in(db, db.via(db.as_user(user, "secret")).restore(), user);
}

/// A MariaDB of its own, with an authentication plugin loaded.
fn server_with_plugin(build: Build, plugin: &str) -> Option<Server> {
    let (name, subfolder) = match build {
        Build::MariaDb11 => ("RESTOW_MARIADB_11_HOME", "/usr/lib/mysql/plugin"),
        _ => ("RESTOW_MARIADB_PLUGINS", ""),
    };
    let Some(folder) = variable(name) else {
        skip(&format!("{name} is not set"));
        return None;
    };
    let plugin_dir = format!("--plugin-dir={folder}{subfolder}");
    fresh_server(
        build,
        &[&plugin_dir, &format!("--plugin-load-add={plugin}")],
    )
}

#[test]
fn caching_sha2_password() {
    on_own_server(Flavor::MySql, |db| {
        check_plugin(db, "sha2", "WITH caching_sha2_password BY 'secret'");
        // The server has the password cached now, so the exchange needs no TLS.
        assert_logs_in(
            db,
            db.via(db.as_user("sha2", "secret"))
                .restore()
                .arg("--ssl-mode=disabled"),
            "sha2",
        );
    });
}

#[test]
fn mysql_native_password() {
    on_own_server(Flavor::MariaDb, |db| {
        check_plugin(db, "native", "BY 'secret'")
    });
    on_own_server(Flavor::MySql, |db| {
        let plugin =
            "SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'mysql_native_password'";
        if db.column(plugin).is_empty() {
            return skip_optional("this MySQL no longer has mysql_native_password");
        }
        check_plugin(db, "native", "WITH mysql_native_password BY 'secret'");
    });
}

#[test]
fn ed25519() {
    let Some(server) = server_with_plugin(Build::MariaDb, "auth_ed25519") else {
        return;
    };
    let db = Db::on(&server);
    db.execute(
        "CREATE USER edwards IDENTIFIED VIA ed25519 USING PASSWORD('secret'); GRANT ALL ON c.* TO edwards",
    );
    // Gives the run and the number of its logins. The second of them is always denied.
    let restore = |password| {
        let proxy = Rules::default().spoil_login(1).start(db.port);
        let account = db.via(db.through(proxy.port()).as_user("edwards", password));
        let command = account.restore().args(["--ssl-mode=disabled", "-"]);
        let run = command.piping(small_tables(4)).run();
        (run, proxy.traffic().connections)
    };

    let (run, logins) = restore("wrong");
    run.exits(4).says("denied");
    assert_eq!(logins, 1, "a wrong password must be tried only once");

    let (mut run, mut logins) = restore("secret");
    if logins == 1 {
        // The driver has failed the first login, as it does once in 256 times.
        (run, logins) = restore("secret");
    }
    run.succeeds();
    assert!(logins > 2);
    assert_eq!(db.tables("c").len(), 4);
}

#[test]
fn parsec() {
    let Some(server) = server_with_plugin(Build::MariaDb11, "auth_parsec") else {
        return;
    };
    let db = Db::on(&server);
    check_plugin(&db, "parsec", "VIA parsec USING PASSWORD('secret')");

    // The driver panics on the spoiled challenge, be it the run's first or a later one.
    for login in [0, 1] {
        db.execute("DROP DATABASE IF EXISTS c; CREATE DATABASE c");
        let proxy = Rules::default().spoil_login(login).start(db.port);
        let account = db.via(db.through(proxy.port()).as_user("parsec", "secret"));
        let command = account.restore().args(["--ssl-mode=disabled", "-"]);
        command.piping(small_tables(4)).run().succeeds();
        assert_eq!(db.tables("c").len(), 4);
    }
}

#[test]
fn a_greeting_that_makes_no_sense_is_a_connection_error() {
    let greetings: [&[u8]; 4] = [
        b"\0\0\0\0",
        b"\x01\0\0\0\x0a",
        b"\x01\0\0\0\xff",
        b"SSH-2.0-OpenSSH_9.2\r\n",
    ];
    for greeting in greetings {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let _ = client.write_all(greeting);
            }
        });
        Restow::new("restore")
            .args(["--no-defaults", "-h127.0.0.1", "-P", &port, "-uroot", "-Dc"])
            .arg(shop())
            .run()
            .exits(4)
            .says(&port);
    }
}

#[test]
fn unix_socket() {
    let Some(server) = fresh_server(Flavor::MariaDb, &[]) else {
        return;
    };
    let Ok(Some(me)) = nix::unistd::User::from_uid(nix::unistd::geteuid()) else {
        return skip_optional("this process's user has no name");
    };
    // The account may be root's own, so another one does the checking.
    server.execute(
        "CREATE USER admin IDENTIFIED BY 'admin'; GRANT ALL ON *.* TO admin WITH GRANT OPTION",
    );
    let db = Db::on(&server).via(server.as_user("admin", "admin"));
    let account = format!("'{}'@localhost", me.name);
    db.execute(&format!(
        "CREATE OR REPLACE USER {account} IDENTIFIED VIA unix_socket; GRANT ALL ON c.* TO {account}"
    ));

    // With no --user, the name is the process's.
    let command = Restow::new("restore")
        .env("USER", &me.name)
        .args(["--no-defaults", "-Dc", "-S"]);
    assert_logs_in(&db, command.arg(server.socket()), &me.name);
}

#[test]
fn ipv6_loopback() {
    if TcpListener::bind("[::1]:0").is_err() {
        return skip_optional("this machine has no IPv6 loopback");
    }
    let Some(server) = fresh_server(Flavor::MariaDb, &["--bind-address=127.0.0.1,::1"]) else {
        return;
    };
    let db = Db::on(&server);
    let command = || Restow::new("restore").arg("--no-defaults");
    assert_logs_in(
        &db,
        command().args(["-h", "::1", "-P", &db.port.to_string(), "-uroot", "-Dc"]),
        "root",
    );
    assert_logs_in(
        &db,
        command().arg(format!("--url=mysql://root@[::1]:{}/c", db.port)),
        "root",
    );
}
