//! Choosing what is restored, and under which names.

use crate::harness::{Db, Scratch, on_each_own_server, on_each_server};
use crate::samples::{shop, shop_dump};

/// The triggers, routines and events of a database, sorted.
fn programs(db: &Db, database: &str) -> Vec<String> {
    db.column(&format!(
        "SELECT BINARY trigger_name FROM information_schema.triggers WHERE trigger_schema = '{database}'
         UNION SELECT BINARY routine_name FROM information_schema.routines WHERE routine_schema = '{database}'
         UNION SELECT BINARY event_name FROM information_schema.events WHERE event_schema = '{database}'
         ORDER BY 1"
    ))
}

#[test]
fn include_takes_tables_with_their_triggers_and_routines_by_name() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let expected = db.reference(&dump).filtered(|heading| {
            ["database ", "`orders`", "`note_order`", "`with_tax`"]
                .iter()
                .any(|part| heading.contains(part))
        });
        db.assert_restores(
            db.restore()
                .args(["--include", "c.ord*", "--include", "*.with_tax"])
                .arg(dump),
            &expected,
        );
    });
}

#[test]
fn exclude_leaves_a_table_on_the_target_alone() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        db.execute("CREATE TABLE c.audit (mine INT); INSERT INTO c.audit VALUES (42)");
        let flags = [
            "--exclude",
            "c.audit",
            "--exclude",
            "c.nightly",
            "--exclude",
            "c.wish*",
        ];
        db.restore().args(flags).arg(dump).run().succeeds();
        assert_eq!(
            db.tables("c"),
            ["audit", "big_spenders", "customer", "orders", "spending"]
        );
        assert_eq!(db.column("SELECT mine FROM c.audit"), ["42"]);
        assert_eq!(programs(db, "c"), ["clear_audit", "note_order", "with_tax"]);
    });
}

#[test]
fn exclude_wins_over_include_across_databases() {
    let scratch = Scratch::default();
    let database = |name| {
        format!(
            "CREATE DATABASE {name};\nUSE {name};\nCREATE TABLE a (id INT);\nCREATE TABLE b (id INT);\n"
        )
    };
    let script = scratch.write("two.sql", database("c_one") + &database("c_two"));
    on_each_server(|db| {
        db.restore()
            .args(["--include", "c_two.*", "--exclude", "*.a"])
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(db.databases(), ["c", "c_two"]);
        assert_eq!(db.tables("c_two"), ["b"]);
    });
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    on_each_server(|db| {
        for flag in ["--include", "--exclude"] {
            let run = db
                .restore()
                .args([flag, "c.audit", flag, "c.custmer"])
                .arg(shop())
                .run()
                .says("c.custmer");
            assert!(matches!(run.code, 2 | 3), "{run}");
            assert_eq!(db.tables("c"), [""; 0]);
        }
    });
}

#[test]
fn no_data_then_no_schema_make_the_whole() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let expected = db.reference(&dump);
        db.restore().arg("--no-data").arg(&dump).run().succeeds();
        assert_eq!(
            [
                db.count("c.customer"),
                db.count("c.orders"),
                db.count("c.big_spenders")
            ],
            [0; 3]
        );

        // The trigger would fire now that it exists before the rows; --no-schema must not bring it back.
        db.execute("DROP TRIGGER c.note_order");
        let run = db.restore().arg("--no-schema").arg(&dump).run().succeeds();
        db.assert_state(
            &expected.filtered(|heading| !heading.starts_with("trigger")),
            run,
        );
    });
}

/// Names `{db}` in every place where a database can be named, and `c_prod` where it is only text.
const QUALIFIED: &str = "CREATE DATABASE `{db}`;
USE {db};
CREATE TABLE {db}.parent (id INT PRIMARY KEY, note VARCHAR(40) DEFAULT 'c_prod.parent', c_prod INT);
CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES `{db}`.`parent` (id));
CREATE TABLE log (note VARCHAR(40)) COMMENT 'see `c_prod`.`log`';
INSERT INTO `{db}`.parent VALUES (1, 'USE c_prod; `c_prod`.`parent`', 5);
/*!50001 CREATE VIEW `{db}`.`v` AS SELECT `{db}`.`parent`.`id`, 'c_prod.v' AS t FROM `{db}`.`parent` */;
DELIMITER ;;
CREATE FUNCTION {db}.total() RETURNS INT READS SQL DATA RETURN (SELECT SUM(c_prod) FROM {db}.parent);;
CREATE TRIGGER logged AFTER INSERT ON child FOR EACH ROW
BEGIN
  INSERT INTO {db}.log VALUES (CONCAT('c_prod.child ', {db}.total()));
END;;
CREATE PROCEDURE wipe() DELETE FROM `{db}` . `log`;;
DELIMITER ;
INSERT INTO child VALUES (1, 1);
";

#[test]
fn rename_rewrites_names_and_never_strings() {
    let scratch = Scratch::default();
    let script = |name| scratch.write(&format!("{name}.sql"), QUALIFIED.replace("{db}", name));
    let (production, staging) = (script("c_prod"), script("c_staging"));
    // Whether a rewritten name is quoted is restow's choice, and only program bodies show it.
    let but_bodies = |heading: &str| {
        !["trigger `", "function", "procedure"]
            .iter()
            .any(|k| heading.starts_with(k))
    };
    on_each_server(|db| {
        db.client_load(&production);
        db.client_load(&staging);
        let expected = db.snapshot().filtered(but_bodies);
        db.execute("DROP DATABASE c_staging");

        db.restore()
            .args(["--rename", "c_prod=c_staging"])
            .arg(&production)
            .run()
            .succeeds();
        assert_eq!(expected.diff(&db.snapshot().filtered(but_bodies)), None);

        db.execute("UPDATE c_staging.parent SET c_prod = 6; CALL c_staging.wipe()");
        db.execute("INSERT INTO c_staging.child VALUES (2, 1)");
        assert_eq!(
            db.column("SELECT note FROM c_staging.log"),
            ["c_prod.child 6"]
        );
        assert_eq!(db.column("SELECT note FROM c_prod.log"), ["c_prod.child 5"]);
    });
}

const DEFINERS: &str = "CREATE TABLE t (id INT, note VARCHAR(60));
INSERT INTO t VALUES (1, 'DEFINER=`gone`@`old-host`');
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`gone`@`old-host` SQL SECURITY DEFINER */
/*!50001 VIEW `v` AS select note from t */;
/*!50003 CREATE*/ /*!50017 DEFINER=`gone`@`old-host`*/
/*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 7 */;
CREATE DEFINER = 'gone'@'old-host' FUNCTION f() RETURNS INT DETERMINISTIC RETURN 3;
CREATE DEFINER=gone@localhost EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE DO SET @a = 1;
";

#[test]
fn skip_definer_gives_objects_to_the_restoring_account() {
    let scratch = Scratch::default();
    let script = scratch.write("definers.sql", DEFINERS);
    on_each_server(|db| {
        db.restore()
            .arg("--skip-definer")
            .arg(&script)
            .run()
            .succeeds();
        db.execute("INSERT INTO c.t VALUES (2, c.f())");
        assert_eq!(
            db.column("SELECT note FROM c.v"),
            ["DEFINER=`gone`@`old-host`", "3"]
        );
        let definer =
            db.value("SELECT definer FROM information_schema.events WHERE event_schema = 'c'");
        assert_eq!(definer, db.value("SELECT CURRENT_USER()"));
    });
}

#[test]
fn a_definer_that_does_not_exist_is_kept_with_a_warning() {
    let scratch = Scratch::default();
    let script = scratch.write("definers.sql", DEFINERS);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        db.assert_restores(db.restore().arg(&script), &expected)
            .says("gone");
    });
}
