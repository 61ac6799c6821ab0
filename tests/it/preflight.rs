//! The checks of the target before the first write, and the options that answer them.

use crate::harness::{Db, Scratch, on_each_own_server, on_each_server};
use crate::samples::{shop, small_tables};
use crate::server::Flavor;

fn put_t1_in_the_way(db: &Db) {
    db.execute("CREATE TABLE c.t1 (mine INT); INSERT INTO c.t1 VALUES (42)");
}

#[test]
fn a_missing_default_database_is_refused_or_created() {
    on_each_server(|db| {
        let expected = db.reference(&shop());
        db.drop_databases();
        db.assert_untouched(db.restore().arg(shop()), 1)
            .says("--create-database");
        let run = db
            .restore()
            .arg("--create-database")
            .arg(shop())
            .run()
            .succeeds();
        db.assert_state(&expected, run);
        db.assert_restores(db.restore().arg("--create-database").arg(shop()), &expected);
    });
}

#[test]
fn a_dump_that_names_no_database_needs_one() {
    on_each_server(|db| {
        db.assert_untouched(db.connected("restore").arg(shop()), 1)
            .says_any(&["--database", "-D"]);
    });
}

#[test]
fn an_object_in_the_way_fails_by_default() {
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(3));
    on_each_server(|db| {
        put_t1_in_the_way(db);
        db.assert_untouched(db.restore().arg(&script), 1)
            .says("t1")
            .says("--if-exists");
        db.assert_untouched(db.restore().args(["--if-exists", "fail"]).arg(&script), 1);
    });
}

#[test]
fn if_exists_skip_keeps_the_object_and_its_rows() {
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(3));
    on_each_server(|db| {
        put_t1_in_the_way(db);
        let run = db
            .restore()
            .args(["--if-exists", "skip", "--json"])
            .arg(&script)
            .run()
            .succeeds();
        run.reports("t0", "done")
            .reports("t1", "skipped")
            .reports("t2", "done");
        assert_eq!(db.rows("SELECT * FROM c.t1"), [["42"]]);
        assert_eq!(db.count("c.t2"), 2);
    });
}

#[test]
fn if_exists_replace_replaces_every_kind_of_object() {
    on_each_server(|db| {
        let expected = db.reference(&shop());
        db.client_load(&shop());
        db.execute(
            "USE c; INSERT INTO orders VALUES (9, 1, 1); ALTER TABLE customer ADD extra INT",
        );
        db.execute(
            "USE c; ALTER VIEW big_spenders AS SELECT 1; ALTER FUNCTION with_tax COMMENT 'old'",
        );
        let run = db
            .restore()
            .args(["--if-exists", "replace"])
            .arg(shop())
            .run()
            .succeeds();
        db.assert_state(&expected, run);
    });
}

#[test]
fn all_problems_are_listed_at_once() {
    let scratch = Scratch::default();
    let script = format!(
        "{}CREATE TABLE odd (v TEXT) COLLATE utf8mb4_klingon_ci;
         SET sql_mode = 'NO_ENGINE_SUBSTITUTION';
         CREATE TABLE exotic (id INT) ENGINE=Warp9;
         INSERT INTO t0 VALUES (3, '{}');\n",
        small_tables(3),
        "x".repeat(3 << 20)
    );
    let script = scratch.write("problems.sql", script);
    on_each_own_server(|db| {
        put_t1_in_the_way(db);
        let limit = db.value("SELECT @@max_allowed_packet");
        db.execute("SET GLOBAL max_allowed_packet = 1048576");
        let run = db.restore().arg(&script).run();
        db.execute(&format!("SET GLOBAL max_allowed_packet = {limit}"));
        run.exits(1)
            .says("t1")
            .says("utf8mb4_klingon_ci")
            .says("Warp9")
            .says("max_allowed_packet");
        assert_eq!(db.tables("c"), ["t1"]);
    });
}

#[test]
fn nothing_that_the_client_loads_is_refused() {
    let scratch = Scratch::default();
    let script = "SET sql_mode = '';
        CREATE TABLE substituted (id INT) ENGINE=Warp9;
        CREATE TABLE skipped (v TEXT) /*!99999 COLLATE utf8mb4_klingon_ci */ COMMENT 'COLLATE=nonsense';
        CREATE TABLE old_name (v TEXT) CHARSET utf8 COLLATE utf8_general_ci ENGINE=innodb;
        CREATE TABLE IF NOT EXISTS kept (id INT);
        INSERT INTO kept VALUES (2);
        RENAME TABLE moved TO moved_away;
        CREATE TABLE moved (id BIGINT);
        PREPARE s FROM 'DROP TABLE dropped_by_execute';
        EXECUTE s;
        CREATE TABLE dropped_by_execute (id BIGINT);
        DROP DATABASE c_old;
        CREATE DATABASE c_old;
        CREATE TABLE c_old.t (id BIGINT);\n";
    let script = scratch.write("loadable.sql", script);
    let prepare = |db: &Db| {
        db.wipe();
        db.execute("CREATE DATABASE c_old");
        for table in ["c.kept", "c.moved", "c.dropped_by_execute", "c_old.t"] {
            db.execute(&format!(
                "CREATE TABLE {table} (id INT); INSERT INTO {table} VALUES (1)"
            ));
        }
    };
    on_each_server(|db| {
        prepare(db);
        db.client_load(&script);
        let expected = db.snapshot();
        prepare(db);
        let run = db.restore().arg(&script).run().succeeds();
        db.assert_state(&expected, run);
    });
}

#[test]
fn a_reserved_word_as_a_name_is_refused_with_its_line() {
    let scratch = Scratch::default();
    // Enough rows for LOAD DATA, in which restow would quote the name.
    let rows: Vec<String> = (1..50_000).map(|id| format!("({id})")).collect();
    let sql = format!(
        "CREATE TABLE `order` (id INT PRIMARY KEY);\nINSERT INTO order VALUES {};\n",
        rows.join(",")
    );
    let script = scratch.write("bare.sql", sql);
    on_each_server(|db| {
        db.assert_untouched(db.restore().arg(&script), 1)
            .says("order is a reserved word")
            .says("bare.sql:2");
    });
}

#[test]
fn the_drop_of_a_name_that_nothing_can_have_fails_as_in_the_client() {
    let scratch = Scratch::default();
    let too_long = "n".repeat(65);
    on_each_server(|db| {
        for name in ["``", "`t `", "``.t", &too_long] {
            let script = scratch.write("drop.sql", format!("DROP TABLE IF EXISTS {name};\n"));
            assert!(db.try_client_load(&script).is_err(), "{name}");
            db.wipe();
            db.restore().arg(&script).run().exits(1);
        }
    });
}

#[test]
fn a_set_that_the_server_cannot_parse_is_refused_with_its_own_line() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        for set in [
            "SET NAMES utf8mb4 COLLATE latin1_bin",
            "SET SESSION @@sql_notes = 0",
            "SET @old = @@session.general_log",
            "SET @large = 1e999",
            "SET @ = 1",
        ] {
            let sql = format!("SET @first = 'it''s';\n{set};\nCREATE TABLE t (n INT);\n");
            let script = scratch.write("set.sql", sql);
            assert!(db.try_client_load(&script).is_err(), "{set}");
            db.assert_untouched(db.restore().arg(&script), 1)
                .says("set.sql:2");
        }
    });
}

#[test]
fn a_refused_set_does_not_show_what_it_assigns() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        for set in [
            "SET SESSION @a = 1, @key = 'hunter2'",
            "SET @key = 'hunter2', sql_mode = select",
        ] {
            let script = scratch.write("secret.sql", format!("{set};\nDO 1;\n"));
            let run = db.assert_untouched(db.restore().arg(&script), 1);
            assert!(!run.to_string().contains("hunter2"), "{run}");
        }
    });
}

#[test]
fn the_checks_refuse_nothing_for_the_servers_own_settings() {
    let scratch = Scratch::default();
    let mut sql = String::from("SET sql_mode = '';\n");
    for number in 0..600 {
        sql += &format!("SET @v{number} = '{}';\n", "x".repeat(200));
    }
    // MariaDB reserves this word under ORACLE only.
    sql += "CREATE TABLE package (n INT);\nINSERT INTO package VALUES (1);\n";
    let script = scratch.write("sets.sql", sql);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let limit = db.value("SELECT @@max_allowed_packet");
        let sql_mode = db.value("SELECT @@GLOBAL.sql_mode");
        db.execute("SET GLOBAL max_allowed_packet = 16384");
        if db.flavor == Flavor::MariaDb {
            db.execute("SET GLOBAL sql_mode = 'ORACLE'");
        }
        let run = db.restore().args(["--retry-for", "1"]).arg(&script).run();
        db.execute(&format!("SET GLOBAL sql_mode = '{sql_mode}'"));
        db.execute(&format!("SET GLOBAL max_allowed_packet = {limit}"));
        db.assert_state(&expected, run.succeeds());
    });
}

#[test]
fn an_account_that_may_not_delete_restores_without_a_journal() {
    let scratch = Scratch::default();
    let sql = "CREATE TABLE m (a INT) ENGINE=MyISAM;\nINSERT INTO m VALUES (1);\n";
    let script = scratch.write("dump.sql", sql);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        db.execute(
            "CREATE USER IF NOT EXISTS adding IDENTIFIED BY 'word'; \
             GRANT CREATE, DROP, INSERT, SELECT ON c.* TO adding",
        );
        let run = db
            .via(db.as_user("adding", "word"))
            .restore()
            .arg(&script)
            .run();
        db.execute("DROP USER adding");
        db.assert_state(&expected, run.succeeds().says("cannot keep a journal"));
    });
}
