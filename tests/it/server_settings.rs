//! One rich dump under each of a list of server settings. restow must leave what the client leaves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::fault_scripts::{Drops, large_table, mixed};
use crate::harness::{Db, Scratch, check_all, fresh_server};
use crate::server::{Flavor, each_row};
use crate::state::State;

use Scope::{Both, MariaDb, MySql};

#[derive(Clone, Copy, Debug)]
enum Scope {
    Both,
    MariaDb,
    MySql,
}

/// Each is given to `SET GLOBAL`.
const SETTINGS: &[(Scope, &str, &str)] = &[
    (Both, "init_connect", "'SET time_zone = ''+09:00'''"),
    (Both, "init_connect", "'SET NAMES latin1'"),
    (Both, "autocommit", "0"),
    (Both, "completion_type", "'CHAIN'"),
    (Both, "completion_type", "'RELEASE'"),
    (Both, "max_binlog_cache_size", "4194304"),
    (Both, "sql_select_limit", "0"),
    (Both, "auto_increment_increment", "3"),
    (Both, "sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES'"),
    (Both, "default_storage_engine", "'MyISAM'"),
    (MariaDb, "alter_algorithm", "'INSTANT'"),
    (MariaDb, "max_statement_time", "30"),
    (MySql, "sql_generate_invisible_primary_key", "ON"),
];

/// Tables of every kind, and values that show the session's time zone and character set, on both sides of
/// a serial range.
fn rich_dump() -> String {
    let timed = |name: &str| {
        format!(
            "CREATE TABLE {name} (id INT PRIMARY KEY, at TIMESTAMP NULL, v TEXT) CHARSET utf8mb4;
             INSERT INTO {name} VALUES (1, '2020-01-01 00:00:00', 'Zoë');\n"
        )
    };
    let serial_range = "SET @n = (SELECT COUNT(*) FROM t_first LIMIT 1);
        INSERT INTO t_first VALUES (@n + 1, '2021-01-01 00:00:00', 'Zoë');\n";
    let keyless_rows: Vec<String> = (0..40_000).map(|n| format!("({n})")).collect();
    // Some of the settings forbid ALTER TABLE.
    let mut without_alter = String::new();
    for line in mixed(Drops::With).lines() {
        if !line.starts_with("ALTER TABLE") {
            without_alter += &format!("{line}\n");
        }
    }
    [
        timed("t_first"),
        serial_range.into(),
        timed("t_second"),
        format!(
            "CREATE TABLE t_plain (n INT);\nINSERT INTO t_plain VALUES {};\n",
            keyless_rows.join(",")
        ),
        large_table("t_large", 9, Drops::With),
        without_alter,
    ]
    .concat()
}

/// `init_connect` does not apply to an administrator.
fn ordinary_account(db: &Db) -> Db {
    db.execute("CREATE USER app IDENTIFIED BY 'secret'; GRANT ALL ON c.* TO app");
    db.via(db.as_user("app", "secret"))
}

/// Runs `load` on a wiped target under a setting, and gives what it leaves.
fn state_under(db: &Db, variable: &str, value: &str, load: impl FnOnce()) -> State {
    db.wipe();
    // Under some settings the tests could not connect again.
    let mut admin = db.connect();
    let mut set = |value| {
        each_row(
            &mut admin,
            &format!("SET GLOBAL {variable} = {value}"),
            drop,
        )
    };
    set(value).unwrap();
    let loaded = catch_unwind(AssertUnwindSafe(load));
    set("DEFAULT").unwrap();
    assert!(loaded.is_ok(), "{variable} = {value}");
    db.snapshot()
}

/// Loads a script with a client that leaves the session as the server gives it.
fn plain_client_load(db: &Db, script: &Path) {
    let mut client = db.client();
    client.args(["--init-command=DO 0", "c"]);
    let input = std::fs::File::open(script).unwrap();
    let output = client.stdin(input).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
}

fn check_settings(flavor: Flavor) {
    let args = ["--log-bin=log", "--log-bin-trust-function-creators=1"];
    let Some(server) = fresh_server(flavor, &[&args[..], &["--binlog-format=ROW"]].concat()) else {
        return;
    };
    let scratch = Scratch::default();
    let script = scratch.write("rich.sql", rich_dump());
    let db = Db::on(&server);
    let app = ordinary_account(&db);
    let mut settings = SETTINGS.to_vec();
    settings.retain(|(scope, ..)| {
        matches!(
            (scope, flavor),
            (Both, _) | (MariaDb, Flavor::MariaDb) | (MySql, Flavor::MySql)
        )
    });
    check_all(settings, |&(_, variable, value)| {
        let expected = state_under(&db, variable, value, || plain_client_load(&app, &script));
        let restored = state_under(&db, variable, value, || {
            let restore = app.restore().args(["--retry-for", "5", "-j", "2"]);
            restore.arg(&script).run().succeeds();
            app.verify().arg(&script).run().succeeds();
        });
        assert_eq!(expected.diff(&restored), None, "{variable} = {value}");
    });

    // Indexes cannot be left for later by an account that may not alter tables.
    let large = scratch.write(
        "large.sql",
        large_table("t", 9, Drops::With).replace("/*!40000", "/*"),
    );
    db.execute("REVOKE ALTER ON c.* FROM app");
    db.assert_restores(app.restore().arg(&large), &db.reference(&large));
}

#[test]
fn mariadb_ends_as_with_the_client_under_each_setting() {
    check_settings(Flavor::MariaDb);
}

#[test]
fn mysql_ends_as_with_the_client_under_each_setting() {
    check_settings(Flavor::MySql);
}

#[test]
fn names_are_folded_as_the_server_folds_them() {
    // The last two are different names, because servers do not know that the first is a capital.
    let mut sql = String::new();
    for name in ["İl", "ΟΔΟΣ", "Orders", "Ԁ", "ԁ"] {
        sql += &format!(
            "DROP TABLE IF EXISTS `{name}`;
             CREATE TABLE IF NOT EXISTS `{name}` (n INT);
             INSERT INTO `{name}` VALUES (1);\n"
        );
    }
    let scratch = Scratch::default();
    let script = scratch.write("names.sql", sql);
    for flavor in Flavor::ALL {
        let Some(server) = fresh_server(flavor, &["--lower-case-table-names=1"]) else {
            continue;
        };
        let db = Db::on(&server);
        let expected = db.reference(&script);
        db.client_load(&script);
        let run = db.restore().arg(&script).run().succeeds();
        db.assert_state(&expected, run);
        db.verify().arg(&script).run().succeeds();
    }
}

#[test]
fn a_replayed_binary_log_adds_no_gtids_of_its_own() {
    let args = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"];
    let Some(server) = fresh_server(Flavor::MySql, &args) else {
        return;
    };
    let source = "11111111-2222-3333-4444-555555555555";
    let scratch = Scratch::default();
    let script = scratch.write(
        "binlog.sql",
        format!(
            "/*!50530 SET @@SESSION.PSEUDO_SLAVE_MODE=1*/;
             SET @@SESSION.GTID_NEXT='{source}:1';
             CREATE TABLE t (id INT PRIMARY KEY);
             SET @@SESSION.GTID_NEXT='{source}:2';
             BEGIN; INSERT INTO t VALUES (1); COMMIT;
             SET @@SESSION.GTID_NEXT='AUTOMATIC';\n"
        ),
    );
    let db = Db::on(&server);
    let before = db.value("SELECT @@gtid_executed");
    db.restore().arg(&script).run().succeeds();
    let added = db.value(&format!(
        "SELECT GTID_SUBTRACT(@@gtid_executed, '{before}')"
    ));
    assert_eq!(added, format!("{source}:1-2"));
}
