//! Dumps of MySQL 4 and 5. Neither can be installed here, so they are written as those dumpers wrote them.

use super::{changes, fixture, translating};
use crate::binary::Restow;
use crate::harness::{Scratch, line_of, on_each_build, on_each_own_server, on_own_server};
use crate::server::Flavor;

#[test]
fn a_dump_of_mysql_4_loads() {
    let dump = fixture("mysql-4.0");
    let text = std::fs::read_to_string(&dump).unwrap();
    on_each_build(|db| {
        db.restore().arg(&dump).run().exits(1).says("--translate");
        db.wipe();
        let run = translating(db).arg(&dump).run().succeeds();
        let [change] = &changes(&run, "type-option")[..] else {
            panic!("{run}")
        };
        assert_eq!(change["count"], 2);
        assert_eq!(change["line"], line_of(&text, ") TYPE=MyISAM;"));
        assert_eq!(
            (&change["exact"], &change["status"]),
            (&true.into(), &"made".into())
        );
        assert_eq!(
            db.rows("SELECT id, type, written, changed FROM c.post"),
            [[
                "1",
                ") TYPE=MyISAM",
                "0000-00-00 00:00:00",
                "2004-01-02 03:04:05"
            ]]
        );
        let engines = "SELECT engine FROM information_schema.tables WHERE table_schema = 'c' ORDER BY table_name";
        assert_eq!(db.column(engines), ["MyISAM", "MEMORY", "MyISAM"]);
        db.verify()
            .args(["--deep", "--translate"])
            .arg(&dump)
            .run()
            .succeeds();
        db.execute("UPDATE c.post SET type = 'edited'");
        let times = "SELECT YEAR(changed) > 2020, YEAR(seen) FROM c.post";
        assert_eq!(db.rows(times), [["1", "0"]]);
    });
}

#[test]
fn a_dump_of_mysql_5_keeps_its_collation_its_order_and_its_modes() {
    on_each_build(|db| {
        translating(db).arg(fixture("mysql-5.6")).run().succeeds();
        // The newer defaults hold these two equal.
        assert_eq!(
            db.column("SELECT kind FROM c.word WHERE text = 'ss'"),
            ["1"]
        );
        assert_eq!(db.rows("SELECT * FROM c.kinds"), [["2", "2"], ["1", "1"]]);
        assert_eq!(db.value("SELECT c.joined()"), "ab");
        let mode =
            db.value("SELECT sql_mode FROM information_schema.routines WHERE routine_schema = 'c'");
        assert!(!mode.contains("ORACLE"), "{mode}");
    });
}

#[test]
fn a_grant_makes_its_account_or_sets_the_password() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "install.sql",
        "CREATE TABLE t (id INT);\n\
         GRANT USAGE ON *.* TO 'translated'@'%' IDENTIFIED BY 'first';\n\
         GRANT SELECT ON c.* TO 'translated'@'%' IDENTIFIED BY 'se;cret' WITH GRANT OPTION;\n\
         INSERT INTO t VALUES (1);\n",
    );
    on_each_own_server(|db| {
        let run = translating(db)
            .arg(&script)
            .run()
            .succeeds()
            .never_prints("se;cret");
        assert_eq!(
            changes(&run, "grant-with-password").len(),
            usize::from(db.flavor == Flavor::MySql)
        );
        assert_eq!(db.as_user("translated", "se;cret").count("c.t"), 1);
        db.execute("DROP USER 'translated'@'%'");
    });
}

#[test]
fn plan_lists_what_would_fail_or_differ_only_for_a_named_target() {
    let plan = || {
        Restow::new("plan")
            .args(["-D", "c", "--json"])
            .arg(fixture("mysql-5.6"))
    };
    assert!(plan().run().succeeds().json("change").is_empty());

    let run = plan().args(["--target-version", "8.4"]).run().succeeds();
    assert_eq!(
        changes(&run, "group-by-direction")[0]["status"],
        "would_fail"
    );
    assert_eq!(changes(&run, "collation")[0]["status"], "would_differ");
    let run = plan()
        .args(["--target-version", "10.11", "--translate"])
        .run()
        .succeeds();
    assert!(changes(&run, "group-by-direction").is_empty());
    assert_eq!(changes(&run, "row-format")[0]["status"], "made");
}

#[test]
fn a_failure_names_the_flag_whatever_else_is_on_its_line() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "dump.sql",
        "SET sql_mode='MYSQL40'; CREATE TABLE t (id INT);\n",
    );
    on_own_server(Flavor::MySql, |db| {
        db.assert_untouched(db.restore().arg(&script), 1)
            .says("with --translate, the sql_mode MYSQL40");
    });
}

#[test]
fn the_hint_for_a_wide_table_cures_it() {
    let columns: Vec<String> = (0..40).map(|n| format!("c{n} VARCHAR(75)")).collect();
    let scratch = Scratch::default();
    let script = scratch.write(
        "wide.sql",
        format!(
            "CREATE TABLE t ({}) CHARSET=utf8;\nINSERT INTO t (c0) VALUES ('a');\n",
            columns.join(", ")
        ),
    );
    on_own_server(Flavor::MariaDb, |db| {
        let refused = db.restore().arg(&script).run().exits(1);
        refused.says("--init-command \"SET innodb_strict_mode=0\"");
        let lenient = ["--init-command", "SET innodb_strict_mode=0"];
        db.restore().args(lenient).arg(&script).run().succeeds();
        assert_eq!(db.column("SELECT c0 FROM c.t"), ["a"]);
    });
}
