//! What the server would refuse is found before anything is dropped, and nothing else is refused.

use crate::fault_scripts::{Drops, small_tables};
use crate::harness::{
    Db, Scratch, check_all, file_name, fresh_server, line_of, on_each_own_server, on_each_server,
    sql_files, test_file,
};
use crate::interference::{Paused, Proxied};
use crate::proxy::Action;
use crate::server::Flavor;

const DROP_OLD: &str = "DROP TABLE IF EXISTS old;\n";

fn put_old_table(db: &Db) {
    db.wipe();
    db.execute("CREATE TABLE c.old (id INT PRIMARY KEY); INSERT INTO c.old VALUES (7)");
}

/// The client must fail at the last line of `sql`, and restow must say so without dropping the old table.
#[track_caller]
fn assert_refused_at_last_line(db: &Db, sql: &str) -> crate::binary::Run {
    let scratch = Scratch::default();
    let sql = format!("{DROP_OLD}{sql}\n");
    let script = scratch.write("refused.sql", &sql);
    put_old_table(db);
    let run = db.assert_untouched(db.restore().arg(&script), 1);
    let error = db
        .try_client_load(&script)
        .expect_err("the client loads it");
    let last_line = sql.lines().count();
    assert!(error.contains(&format!("at line {last_line}")), "{error}");
    run.points_at("refused.sql", last_line)
        .says("hint:")
        .never_prints("_restow_")
}

#[test]
fn definitions_are_tried_with_their_alters_parents_and_databases() {
    let parent = "CREATE TABLE p (id INT, n INT, PRIMARY KEY (id));";
    let wide_key = "(v VARCHAR(900), KEY (v), w VARCHAR(900), KEY (v, w))";
    let cases = [
        "CREATE TABLE t (a INT);\nALTER TABLE t ADD PRIMARY KEY (missing);".into(),
        "CREATE TABLE t (a INT);\nCREATE INDEX i ON t (missing);".into(),
        "CREATE TABLE t (a INT);\nALTER TABLE t MODIFY a INT AUTO_INCREMENT;".into(),
        "CREATE TABLE t (a INT,, b INT".to_owned() + ";",
        "CREATE TABLE t (a INT) ENGINE=MERGE NONSENSE;".into(),
        "SET default_storage_engine=MyISAM;\nCREATE TABLE t (a VARCHAR(300) PRIMARY KEY) CHARSET utf8mb4;".into(),
        "CREATE TABLE `ends in a space ` (a INT);".into(),
        format!("CREATE TABLE {} (a INT);", "t".repeat(65)),
        format!(
            "{parent}\nCREATE TABLE s (a INT, CONSTRAINT same FOREIGN KEY (a) REFERENCES p (id));\n\
             CREATE TABLE t (a INT, CONSTRAINT same FOREIGN KEY (a) REFERENCES p (id));"
        ),
        "CREATE TABLE t (a INT, FOREIGN KEY (a) REFERENCES nowhere (id));".into(),
        format!("{parent}\nCREATE TABLE t (a BIGINT, FOREIGN KEY (a) REFERENCES p (id));"),
        format!(
            "{parent}\nCREATE TABLE good (a INT, FOREIGN KEY (a) REFERENCES p (id));\n\
             CREATE TABLE t (a INT, FOREIGN KEY (a) REFERENCES p (n));"
        ),
        format!(
            "{parent}\nCREATE TABLE t (a INT NOT NULL);\n\
             ALTER TABLE t ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES p (id) ON DELETE SET NULL;"
        ),
        format!(
            "ALTER DATABASE c CHARSET latin1;\nCREATE TABLE fits {wide_key};\n\
             CREATE DATABASE c_new CHARSET utf8mb4;\nCREATE TABLE c_new.t {wide_key};"
        ),
    ];
    on_each_server(|db| {
        check_all(&cases, |sql| drop(assert_refused_at_last_line(db, sql)));
        if db.flavor == Flavor::MySql {
            let child_first = "SET foreign_key_checks=0;
                CREATE TABLE t (a BIGINT, FOREIGN KEY (a) REFERENCES p (id));";
            assert_refused_at_last_line(db, &format!("{child_first}\n{parent}"));
            let check = "(a INT, CONSTRAINT CONSTRAINT_1 CHECK (a > 0));";
            assert_refused_at_last_line(
                db,
                &format!("CREATE TABLE s {check}\nCREATE TABLE t {check}"),
            )
            .says("CONSTRAINT_1");
        }
    });
}

#[test]
fn a_constraints_name_is_taken_only_while_another_table_has_it() {
    let scratch = Scratch::default();
    let key = "(a INT PRIMARY KEY, up INT, CONSTRAINT same FOREIGN KEY (up) REFERENCES p (id))";
    let restore = |db: &Db, sql: String| {
        put_old_table(db);
        db.execute(&format!(
            "USE c; CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE holder {key}"
        ));
        db.restore()
            .arg(scratch.write("names.sql", format!("{DROP_OLD}{sql}\n")))
    };
    on_each_server(|db| {
        db.assert_untouched(restore(db, format!("CREATE TABLE t {key};")), 1)
            .points_at("names.sql", 2)
            .says("names of their own");
        let accepted = [
            format!("DROP TABLE holder; CREATE TABLE t {key}; DROP TABLE t; CREATE TABLE u {key};"),
            format!("ALTER TABLE holder DROP FOREIGN KEY same; CREATE TABLE t {key};"),
            "CREATE TABLE t (a INT, CONSTRAINT same CHECK (a > 0));".into(),
        ];
        for sql in accepted {
            restore(db, sql).run().succeeds();
        }
    });
}

#[test]
fn all_refused_definitions_are_listed_and_like_ones_once() {
    let scratch = Scratch::default();
    let sql = format!(
        "{DROP_OLD}CREATE TABLE a (id INT) TYPE=MyISAM;\nCREATE TABLE b (id INT) TYPE=MyISAM;\n\
         CREATE TABLE d (id INT, id INT);\nALTER TABLE nowhere ADD n INT;\n"
    );
    let script = scratch.write("several.sql", sql);
    on_each_server(|db| {
        put_old_table(db);
        let run = db.assert_untouched(db.restore().arg(&script), 1);
        let run = run
            .says("c.a, and of 1 more like it")
            .says("the option TYPE becomes ENGINE");
        assert_eq!(run.lines_named("several.sql"), [5, 2, 4], "{run}");
    });
}

#[test]
fn what_only_a_real_table_can_have_is_not_refused() {
    let scratch = Scratch::default();
    let sql = format!(
        "{DROP_OLD}CREATE TABLE old (id INT PRIMARY KEY, v TEXT, FULLTEXT (v));
         CREATE TABLE parts (id INT) PARTITION BY HASH (id) PARTITIONS 2;
         CREATE TABLE packed (id INT) ROW_FORMAT=COMPRESSED KEY_BLOCK_SIZE=4;
         CREATE TABLE own (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES own (id), CHECK (own.id > 0));
         CREATE TABLE kid (a INT, CONSTRAINT taken FOREIGN KEY taken (a) REFERENCES stays (id));
         CREATE TABLE m (a INT) ENGINE=MyISAM;
         CREATE TABLE piece (a INT) ENGINE=MyISAM;
         CREATE TABLE merged (a INT) ENGINE=MERGE UNION=(piece);
         ALTER TABLE m ADD b INT, ADD KEY k (b);
         ALTER TABLE m DROP KEY k, RENAME COLUMN b TO d;
         ALTER TABLE m ADD KEY k (d);
         CREATE TABLE copied AS SELECT * FROM stays;
         CREATE TABLE g (a INT, b INT AS (a + 1));
         INSERT INTO g (a) VALUES (1);
         INSERT INTO g VALUES (2, DEFAULT);
         CREATE DATABASE c_narrow CHARSET latin1;
         CREATE TABLE c_narrow.t (v VARCHAR(900), w VARCHAR(900), UNIQUE (v, w));\n"
    );
    let script = scratch.write("unusual.sql", sql);
    let prepare = |db: &Db| {
        db.wipe();
        db.execute(
            "ALTER DATABASE c CHARSET utf8mb4; CREATE TABLE c.stays (id INT PRIMARY KEY);
             CREATE TABLE c.old (a INT, CONSTRAINT taken FOREIGN KEY (a) REFERENCES c.stays (id))",
        );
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
fn no_corpus_file_is_refused_over_existing_tables() {
    let scratch = Scratch::default();
    let drop_old = scratch.write("drop.sql", "DROP TABLE c.old;\n");
    on_each_server(|db| {
        let mut files = sql_files(&test_file("corpus"));
        files.retain(|file| {
            db.flavor == Flavor::MariaDb || !file_name(file).ends_with(".mariadb.sql")
        });
        // A byte order mark counts only at the start.
        files.retain(|file| !file_name(file).starts_with("bom"));
        check_all(files, |file| {
            put_old_table(db);
            db.restore().arg(&drop_old).arg(file).run().succeeds();
        });
    });
}

#[test]
fn each_shape_is_tried_once_and_an_empty_database_pays_nothing() {
    let scratch = Scratch::default();
    let mut sql = small_tables(12, Drops::With);
    for n in 0..12 {
        sql += &format!(
            "DROP TABLE IF EXISTS k{n};\nCREATE TABLE k{n} (own{n} INT, up INT, \
             CONSTRAINT f{n} FOREIGN KEY (up) REFERENCES t{n:03} (id)) AUTO_INCREMENT={n};\n"
        );
    }
    let script = scratch.write("shapes.sql", sql);
    on_each_server(|db| {
        let expected = db.reference(&script);
        for (temporary, real) in [(0, 0), (13, 2)] {
            let target = Proxied::watching(db);
            let run = target.restore().arg(&script).run().succeeds();
            db.assert_state(&expected, &run);
            let traffic = target.traffic();
            let made = |start| traffic.with(start).count();
            assert_eq!(made("CREATE TEMPORARY TABLE"), temporary, "{run}");
            assert_eq!(made("CREATE TABLE `c`.`_restow_trial"), real, "{run}");
        }
    });
}

#[test]
fn the_scratch_tables_of_a_killed_run_are_dropped_by_the_next() {
    let scratch = Scratch::default();
    let sql = format!(
        "{DROP_OLD}CREATE TABLE p (id INT PRIMARY KEY);
         CREATE TABLE k (up INT, FOREIGN KEY (up) REFERENCES p (id));\n"
    );
    let script = scratch.write("keys.sql", sql);
    on_each_server(|db| {
        let expected = db.reference(&script);
        put_old_table(db);
        let paused = Paused::at(db, "REFERENCES `c`.`_restow_trial", |run| run.arg(&script));
        paused.kill(Action::Pass);
        assert!(db.tables("c").len() > 1);
        assert_eq!(db.count("c.old"), 1);
        let run = db.restore().arg(&script).run().succeeds();
        db.assert_state(&expected, run);
    });
}

#[test]
fn an_account_that_may_make_no_other_table_still_restores() {
    let scratch = Scratch::default();
    let sql = format!("{DROP_OLD}CREATE TABLE old (v TEXT, FULLTEXT (v));\n");
    let script = scratch.write("one.sql", sql);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        put_old_table(db);
        db.execute("CREATE USER narrow IDENTIFIED BY 'secret'; GRANT ALL ON c.old TO narrow");
        let narrow = db.via(db.as_user("narrow", "secret"));
        let run = narrow.restore().arg(&script).run();
        db.execute("DROP USER narrow");
        db.assert_state(&expected, run.succeeds());
    });
}

#[test]
fn rights_and_the_servers_demands_are_listed_at_once() {
    let scratch = Scratch::default();
    let sql = "CREATE TABLE keyless (a INT);
        CREATE TABLE g (id INT PRIMARY KEY, twice INT AS (id * 2));
        INSERT INTO g VALUES (1, 2);
        CREATE DEFINER=`root`@`localhost` VIEW v AS SELECT 1;
        CREATE TRIGGER r BEFORE INSERT ON g FOR EACH ROW SET @n = 1;
        CREATE FUNCTION f() RETURNS INT NOT DETERMINISTIC RETURN 1;
        ALTER TABLE nowhere ADD n INT;
        SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '11111111-2222-3333-4444-555555555555:1-9';\n";
    let script = scratch.write("demands.sql", sql);
    let loadable = "CREATE TABLE t (id INT PRIMARY KEY);
        CREATE DEFINER=`app`@`%` VIEW v AS SELECT 1;
        CREATE DEFINER=`app`@`%` PROCEDURE p() DO 1;\n";
    let loadable = scratch.write("loadable.sql", loadable);
    let trusting = "CREATE FUNCTION careful() RETURNS INT READS SQL DATA RETURN 1;
        SET GLOBAL log_bin_trust_function_creators=1;
        CREATE FUNCTION f() RETURNS INT RETURN 1;\n";
    let trusting = scratch.write("trusting.sql", trusting);
    for flavor in Flavor::ALL {
        let settings = [
            "--log-bin=log",
            "--log-bin-trust-function-creators=0",
            "--loose-sql-require-primary-key=ON",
            "--loose-innodb-force-primary-key=ON",
        ];
        let Some(server) = fresh_server(flavor, &settings) else {
            continue;
        };
        let db = Db::on(&server);
        db.execute("CREATE USER app IDENTIFIED BY 'secret'; GRANT ALL ON c.* TO app");
        let app = db.via(db.as_user("app", "secret"));
        let mut run = db.assert_untouched(app.restore().arg(&script), 1);
        for (statement, remedy) in [
            ("keyless", "add a primary key"),
            ("INSERT INTO g", "generated column"),
            ("VIEW v", "--skip-definer"),
            ("TRIGGER r", "1419"),
            ("FUNCTION f", "1418"),
            ("nowhere", "restore its definition first"),
            ("GTID_PURGED", "--skip-replication-state"),
        ] {
            run = run
                .points_at("demands.sql", line_of(sql, statement))
                .says(remedy);
        }
        let expected = db.reference(&loadable);
        db.assert_restores(app.restore().arg(&loadable), &expected);
        db.restore().arg(&trusting).run().succeeds();
    }
}

#[test]
fn gtids_that_the_target_has_executed_cannot_be_purged() {
    let scratch = Scratch::default();
    let script = |gtids| {
        let sql = format!(
            "{DROP_OLD}SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '11111111-2222-3333-4444-555555555555:{gtids}';\n"
        );
        scratch.write("gtids.sql", sql)
    };
    let settings = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"];
    let Some(server) = fresh_server(Flavor::MySql, &settings) else {
        return;
    };
    let db = Db::on(&server);
    db.restore().arg(script("1-9")).run().succeeds();
    put_old_table(&db);
    db.assert_untouched(db.restore().arg(script("9-12")), 1)
        .says("has executed some")
        .points_at("gtids.sql", 2);
    db.restore().arg(script("10-12")).run().succeeds();
}
