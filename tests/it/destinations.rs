//! `--rename`, `--only-database` and `-D`: a restore writes only where it is told to.

use crate::binary::Restow;
use crate::harness::{Db, Scratch, check_all, on_each_own_server, on_each_server, on_own_server};
use crate::samples::{shop, shop_dump};
use crate::server::Flavor;

/// `c_prod` is what must not change, and `c` is staging.
fn put_production(db: &Db) {
    db.wipe();
    db.execute(
        "CREATE DATABASE c_prod; CREATE TABLE c_prod.t (id INT, c_prod INT); INSERT INTO c_prod.t VALUES (1, 1);
         CREATE FUNCTION c_prod.f() RETURNS INT DETERMINISTIC RETURN 1",
    );
}

const OWN_TABLE: &str = "CREATE TABLE t (id INT, c_prod INT);\n";

#[test]
fn a_rename_that_matches_nothing_is_refused_while_the_dump_writes_elsewhere() {
    let scratch = Scratch::default();
    let named = scratch.write(
        "named.sql",
        format!("USE c_prod;\nDROP TABLE t;\n{OWN_TABLE}"),
    );
    let unnamed = scratch.write("unnamed.sql", OWN_TABLE);
    on_each_server(|db| {
        put_production(db);
        for (rename, remedy) in [
            ("c_prd=c", "--rename c_prod=c"),
            ("c_prod.u=c_prod.u_old", "both db.table"),
        ] {
            let restore = db
                .connected("restore")
                .args(["--keep-going", "--rename", rename]);
            db.assert_untouched(restore.arg(&named), 2).says(remedy);
        }
        let restore = db.restore().args(["--rename", "c_prod=c"]);
        restore.arg(&unnamed).run().succeeds();
    });
}

#[test]
fn what_cannot_be_renamed_for_certain_is_refused() {
    let cases = [
        "BINLOG 'AAAA'//",
        "PREPARE s FROM 'DELETE FROM c_prod.t'//EXECUTE s//",
        "SET @s = CONCAT('DELETE FROM c_', 'prod', '.t')//PREPARE s FROM @s//",
        "SET @s = 'DO 1'//SELECT CONCAT('DELETE FROM ', 'x.t') INTO @s//PREPARE s FROM @s//",
        "SET @s = 0x444F2031//PREPARE s FROM @s//",
        "CREATE PROCEDURE p() BEGIN PREPARE s FROM 'TRUNCATE `c_prod`.t'; EXECUTE s; END//",
        "CREATE PROCEDURE p() BEGIN PREPARE s FROM @text; EXECUTE s; END//CALL p()//",
        "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO CALL wipe('c_prod')//",
        "IF 1 THEN SHOW TABLES FROM c_prod; END IF//",
        "DELETE FROM t USING c_prod.t WHERE c_prod = 1//",
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        put_production(db);
        check_all(cases, |case| {
            let sql = format!("USE c_prod;\n{OWN_TABLE}DELIMITER //\n{case}\n");
            let script = scratch.write("dump.sql", sql);
            let restore = db.connected("restore").args(["--rename", "c_prod=c"]);
            db.assert_untouched(restore.arg(&script), 2)
                .points_at("dump.sql", 4);
            let plan = Restow::new("plan").args(["--rename", "c_prod=c"]);
            plan.arg(&script).run().exits(2);
        });
    });
}

#[test]
fn what_can_be_renamed_for_certain_is() {
    let sql = format!(
        "USE c_prod;\n{OWN_TABLE}INSERT INTO t VALUES (1, 1), (2, 2);
         UPDATE LOW_PRIORITY c_prod.t SET c_prod = 5;
         CREATE TABLE c_prod.1st (a INT);
         SET @s = CONCAT('DELETE FROM t WHERE id = ', 2); PREPARE s FROM @s; EXECUTE s;
         DELIMITER //
         CREATE PROCEDURE p(text TEXT) BEGIN SET @s = text; PREPARE s FROM @s; EXECUTE s; END//
         DO 1; USE c_prod; INSERT INTO t VALUES (3, 3)//\n"
    );
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", sql);
    on_each_server(|db| {
        put_production(db);
        let restore = db.connected("restore").args(["--rename", "c_prod=c"]);
        restore.arg(&script).run().succeeds();
        assert_eq!(db.rows("SELECT * FROM c.t"), [["1", "5"], ["3", "3"]]);
        assert_eq!(db.rows("SELECT * FROM c_prod.t"), [["1", "1"]]);
    });
}

#[test]
fn only_database_names_each_line_that_could_write_elsewhere() {
    let allowed = [
        "CREATE TABLE t (id INT, c_prod INT)",
        "CREATE VIEW through AS SELECT id FROM c_prod.t",
        "INSERT INTO t SELECT * FROM c_prod.t",
        "CREATE PROCEDURE reads() BEGIN DECLARE n INT; SELECT id INTO n FROM c_prod.t; INSERT INTO t (id) VALUES (n); END",
        "CREATE TRIGGER own BEFORE INSERT ON t FOR EACH ROW SET NEW.id = (SELECT MAX(p.id) FROM c_prod.t p)",
        "UPDATE t a JOIN t b USING (id) SET a.id = 2",
        "ANALYZE TABLE t",
        "SET SESSION max_error_count = 7",
    ];
    let forbidden = [
        "INSERT INTO c_prod.t VALUES (2, 2)",
        "UPDATE t JOIN c_prod.t p SET p.c_prod = 2",
        "INSERT INTO through VALUES (3)",
        "DROP TABLE IF EXISTS nothing, c_prod.t",
        "CREATE DATABASE c_new",
        "RENAME TABLE t TO c_prod.u",
        "OPTIMIZE TABLE c_prod.t",
        "SELECT c_prod.f()",
        "CREATE TRIGGER later AFTER INSERT ON t FOR EACH ROW DELETE FROM c_prod.t",
        "CREATE PROCEDURE nested() BEGIN IF 1 THEN TRUNCATE c_prod.t; END IF; END",
        "CREATE PROCEDURE via_view() UPDATE through SET id = 1",
        "CREATE PROCEDURE dynamic_sql() BEGIN PREPARE s FROM @s; EXECUTE s; END",
        "CREATE PROCEDURE global_setting() SET GLOBAL max_connections = 10",
        "CREATE FUNCTION calls() RETURNS INT DETERMINISTIC RETURN c_prod.f()",
        "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO REPLACE c_nowhere.t VALUES (1)",
        "CREATE USER intruder",
        "SET GLOBAL max_connections = 10",
        "INSERT INTO mysql.db (Db) VALUES ('x')",
        "PREPARE s FROM 'DO 1'",
        "DO 1; DELETE FROM c_prod.t",
    ];
    let script_of = |statements: &[&str]| format!("DELIMITER //\n{}//\n", statements.join("//\n"));
    let scratch = Scratch::default();
    let both = [&allowed[..], &forbidden].concat();
    let bad = scratch.write("bad.sql", script_of(&both).replace("reads()", "`reads`()"));
    let good = scratch.write(
        "good.sql",
        script_of(&allowed).replace("reads()", "`reads`()"),
    );
    on_each_own_server(|db| {
        put_production(db);
        let restore = || db.restore().args(["--only-database", "c", "--keep-going"]);
        let run = db.assert_untouched(restore().arg("-v").arg(&bad), 2);
        let expected: Vec<usize> = (2 + allowed.len()..2 + both.len()).collect();
        assert_eq!(run.lines_named("bad.sql"), expected, "{run}");
        restore().arg(&good).run().succeeds();
    });
}

#[test]
fn only_database_refuses_code_that_only_the_target_has() {
    let scratch = Scratch::default();
    let script = scratch.write("rows.sql", "INSERT INTO t VALUES (1, 1);\n");
    on_each_own_server(|db| {
        put_production(db);
        db.execute(&format!(
            "USE c; {OWN_TABLE} CREATE TRIGGER hidden AFTER INSERT ON t FOR EACH ROW DELETE FROM c_prod.t"
        ));
        db.assert_untouched(db.restore().args(["--only-database", "c"]).arg(&script), 2)
            .says("c.hidden");
    });
}

#[test]
fn a_rename_is_refused_where_the_targets_own_code_leads_to_the_old_name() {
    let cases = [
        (
            "CREATE VIEW v AS SELECT * FROM c_prod.t",
            "INSERT INTO v VALUES (2, 2)",
        ),
        (
            "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DELETE FROM c_prod.t",
            "INSERT INTO t VALUES (2, 2)",
        ),
        (
            "CREATE PROCEDURE inner_one() DELETE FROM c_prod.t; CREATE PROCEDURE p() CALL inner_one()",
            "CALL p()",
        ),
    ];
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        let restore = |statement: &str| {
            let script = scratch.write("dump.sql", format!("USE c_prod;\n{statement};\n"));
            db.connected("restore")
                .args(["--rename", "c_prod=c"])
                .arg(script)
        };
        for (on_target, statement) in cases {
            put_production(db);
            db.execute(&format!(
                "USE c; {OWN_TABLE} {on_target}; CREATE TABLE own (v TEXT);
                 CREATE TRIGGER harmless BEFORE INSERT ON own FOR EACH ROW SET NEW.v = 'from c_prod.t'"
            ));
            db.assert_untouched(restore(statement), 2)
                .points_at("dump.sql", 2)
                .says("names c_prod");
            restore("INSERT INTO own VALUES ('')").run().succeeds();
        }
    });
}

#[test]
fn only_database_follows_the_targets_foreign_keys_sequences_and_events() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        put_production(db);
        db.execute(
            "USE c; CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1);
             CREATE TABLE c_prod.child (p INT, FOREIGN KEY (p) REFERENCES c.p (id) ON DELETE CASCADE);
             INSERT INTO c_prod.child VALUES (1);
             CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM c_prod.t",
        );
        let mut refused = vec![
            "DELETE FROM p",
            "REPLACE INTO p VALUES (1)",
            "ALTER EVENT e ENABLE",
        ];
        if db.flavor != Flavor::MySql {
            db.execute("CREATE SEQUENCE c_prod.s; CREATE TABLE c.drawing (a INT, id INT DEFAULT NEXTVAL(c_prod.s))");
            refused.push("INSERT INTO drawing (a) VALUES (1)");
        }
        let restore = |statement: &str| {
            let script = scratch.write("dump.sql", format!("{statement};\n"));
            db.restore().args(["--only-database", "c"]).arg(script)
        };
        for statement in refused {
            db.assert_untouched(restore(statement), 2)
                .points_at("dump.sql", 1);
        }
        restore("INSERT INTO p VALUES (2); SET foreign_key_checks = 0; DELETE FROM p")
            .run()
            .succeeds();
        assert_eq!(db.count("c_prod.child"), 1);
    });
}

#[test]
fn only_database_lets_a_renamed_dump_through_night_after_night() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&shop());
        let dump = db.dump(&["--routines", "--events", "--databases", "c"]);
        let dump = scratch.write("shop.sql", dump);
        let restore = || {
            db.connected("restore")
                .args(["--only-database", "c_staging"])
        };
        db.assert_untouched(restore().arg(&dump), 2)
            .says("--rename c=c_staging");
        for _ in 0..2 {
            let renamed = restore().args(["--rename", "c=c_staging"]);
            renamed.arg(&dump).run().succeeds();
        }
        assert_eq!(db.tables("c_staging"), db.tables("c"));
    });
}

#[test]
fn only_database_keeps_restow_itself_out_of_other_databases() {
    let scratch = Scratch::default();
    let sql = format!("USE c_a;\nSELECT 1;\nCREATE DATABASE c_b;\nUSE c_b;\n{OWN_TABLE}");
    let script = scratch.write("dump.sql", sql + "INSERT INTO t VALUES (1);\n");
    on_each_server(|db| {
        let restore = || db.restore().args(["--only-database", "c_b"]).arg(&script);
        db.assert_untouched(restore().arg("--create-database"), 2)
            .points_at("dump.sql", 1);
        db.execute("CREATE DATABASE c_a");
        restore().run().exits(1);
        assert_eq!(db.tables("c_a"), [""; 0]);
        assert_eq!(db.tables("c_b"), ["_restow_journal", "t"]);
    });
}

#[test]
fn objects_that_name_another_database_than_the_default_get_a_warning() {
    let scratch = Scratch::default();
    let sql = format!(
        "{OWN_TABLE}CREATE TRIGGER mirror AFTER INSERT ON t FOR EACH ROW INSERT INTO c_prod.t VALUES (NEW.id, 0);\n"
    );
    let script = scratch.write("dump.sql", sql);
    on_each_server(|db| {
        put_production(db);
        let run = db.restore().arg(&script).run().succeeds();
        run.says("trigger c.mirror").says("--rename c_prod=c");

        let dump = shop_dump(db, &scratch);
        db.restore()
            .arg(dump)
            .run()
            .succeeds()
            .never_prints("--rename");
    });
}

#[test]
fn a_dump_directory_is_redirected_by_rename_and_not_by_the_default_database() {
    let dump = Scratch::default();
    dump.write("metadata", "");
    dump.write("c_prod.t-schema.sql", OWN_TABLE);
    on_own_server(Flavor::MariaDb, |db| {
        put_production(db);
        db.assert_untouched(db.restore().arg(dump.path()), 1)
            .says("--rename c_prod=c")
            .never_prints("--if-exists");
    });
}
