//! The report, `--json`, `--quiet`, `plan`, and wrong usage.

use crate::binary::Restow;
use crate::harness::{Scratch, check_all, line_of, on_each_server};
use crate::samples::{shop, small_tables};

#[test]
fn the_report_is_in_dump_order_whatever_finishes_first() {
    let scratch = Scratch::default();
    let rows: Vec<_> = (0..30_000).map(|id| format!("({id})")).collect();
    let slow = format!(
        "CREATE TABLE slow (id INT PRIMARY KEY);\nINSERT INTO slow VALUES {};\n",
        rows.join(",")
    );
    let script = scratch.write("order.sql", slow + &small_tables(10));
    let names: Vec<_> = ["slow".to_string()]
        .into_iter()
        .chain((0..10).map(|n| format!("t{n}")))
        .collect();
    on_each_server(|db| {
        let run = db.restore().args(["-j", "8"]).arg(&script).run().succeeds();
        let line = |name| {
            run.stdout
                .lines()
                .position(|line| line.contains(&format!("c.{name}")))
        };
        let lines: Vec<_> = names.iter().map(line).collect();
        assert!(
            lines[0].is_some() && lines.is_sorted_by(|a, b| a < b),
            "{run}"
        );
        assert!(
            !run.stderr.contains(['\x1b', '\r']),
            "a progress bar without a terminal\n{run}"
        );

        db.wipe();
        let run = db
            .restore()
            .args(["-j", "8", "--json"])
            .arg(&script)
            .run()
            .succeeds();
        let reported: Vec<_> = run
            .json("object")
            .iter()
            .map(|object| object["name"].clone())
            .collect();
        assert_eq!(reported, names);
    });
}

#[test]
fn json_describes_each_object_and_sums_them_up() {
    let script = std::fs::read_to_string(shop()).unwrap();
    let objects = [
        ("table", "customer", 3),
        ("table", "orders", 4),
        ("table", "audit", 2),
        ("table", "wishlist", 0),
        ("view", "spending", 0),
        ("view", "big_spenders", 0),
        ("trigger", "note_order", 0),
        ("function", "with_tax", 0),
        ("procedure", "clear_audit", 0),
        ("event", "nightly", 0),
    ];
    on_each_server(|db| {
        let run = db
            .restore()
            .args(["--json", "-j", "3"])
            .arg(shop())
            .run()
            .succeeds();
        for (kind, name, rows) in objects {
            let object = run.object(name);
            let line = line_of(&script, &format!("CREATE {} {name}", kind.to_uppercase()));
            assert!(
                object["kind"] == kind && object["database"] == "c" && object["status"] == "done",
                "{object}"
            );
            assert!(
                object["rows"] == rows && object["warnings"] == 0 && object["line"] == line,
                "{object}"
            );
            assert!(
                object["file"]
                    .as_str()
                    .is_some_and(|file| file.ends_with("shop.sql")),
                "{object}"
            );
        }
        let totals = [
            ("exit_code", 0),
            ("objects", 10),
            ("done", 10),
            ("rows", 9),
            ("width", 3),
        ];
        let zeros = ["failed", "not_run", "skipped", "already_done"].map(|field| (field, 0));
        for (field, expected) in totals.into_iter().chain(zeros) {
            assert_eq!(run.total(field), expected, "{field}\n{run}");
        }
        assert!(run.json("summary")[0]["seconds"].is_number(), "{run}");
    });
}

#[test]
fn json_ends_in_a_summary_when_the_input_is_refused() {
    on_each_server(|db| {
        let run = db
            .restore()
            .args(["--json", "-"])
            .piping("INSERT INTO t VALUES ('open")
            .run()
            .exits(3);
        assert_eq!(run.total("exit_code"), 3);
    });
}

#[test]
fn quiet_prints_nothing_unless_something_fails() {
    let scratch = Scratch::default();
    let bad = scratch.write("bad.sql", small_tables(2).replace("(2,'b1')", "(1,'b1')"));
    on_each_server(|db| {
        let run = db.restore().arg("--quiet").arg(shop()).run().succeeds();
        assert!(run.stdout.is_empty() && run.stderr.is_empty(), "{run}");
        assert_eq!(db.count("c.orders"), 4);
        db.restore()
            .arg("-q")
            .arg(&bad)
            .run()
            .exits(1)
            .says("c.t1")
            .points_at("bad.sql", 4);
    });
}

#[test]
fn a_closed_standard_output_does_not_stop_a_restore() {
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(20));
    let closed = || std::io::pipe().unwrap().1;
    on_each_server(|db| {
        let expected = db.reference(&script);
        db.assert_restores(db.restore().arg(&script).stdout(closed()), &expected);
        db.assert_restores(
            db.restore().arg("--json").arg(&script).stdout(closed()),
            &expected,
        );
    });
    Restow::new("plan")
        .arg(&script)
        .stdout(closed())
        .run()
        .succeeds();
}

#[test]
fn plan_names_the_line_that_forces_serial_work() {
    let scratch = Scratch::default();
    let parallel = Restow::new("plan")
        .arg("--json")
        .arg(scratch.write("a.sql", small_tables(5)))
        .run()
        .succeeds();
    assert_eq!(parallel.json("object").len(), 5, "{parallel}");
    assert_eq!(
        [
            parallel.total("parallel_statements"),
            parallel.total("serial_statements")
        ],
        [10, 0],
        "{parallel}"
    );

    let script = format!(
        "{}CREATE TEMPORARY TABLE t0 (id INT);\nINSERT INTO t0 VALUES (9);\n",
        small_tables(5)
    );
    let file = scratch.write("b.sql", script);
    let run = Restow::new("plan")
        .arg("--json")
        .arg(&file)
        .run()
        .succeeds();
    let serial = run.json("serial");
    assert!(
        serial
            .first()
            .is_some_and(|first| first["line"] == 11 && first["mode"] == "span"),
        "{run}"
    );
    assert!(
        serial[0]["reason"]
            .as_str()
            .is_some_and(|why| why.to_lowercase().contains("temporary")),
        "{run}"
    );
    assert!(
        run.total("serial_bytes") > 0 && run.total("parallel_bytes") > 0,
        "{run}"
    );

    let text = Restow::new("plan").arg(&file).run().succeeds();
    assert!(text.stdout.contains("b.sql:11"), "{text}");
}

#[test]
fn a_verbose_plan_lists_each_task_with_its_row_method() {
    let scratch = Scratch::default();
    let script =
        small_tables(1) + "CREATE TABLE m (id INT) ENGINE=MyISAM;\nINSERT INTO m VALUES (1);\n";
    let file = scratch.write("a.sql", script);
    let plan = |flags: &[&str]| Restow::new("plan").args(flags).arg(&file).run().succeeds();

    let text = plan(&["-v"]).stdout;
    for line in [
        "a.sql:2: load rows into t0, 2 rows, row method: joined INSERTs",
        "a.sql:4: load rows into m, 1 row, row method: as written",
        "t0 must hold 2 rows",
    ] {
        assert!(text.contains(line), "{text}");
    }
    let tasks = text
        .lines()
        .filter(|line| line.starts_with("task "))
        .count();
    assert_eq!(plan(&["-v", "--json"]).json("task").len(), tasks);
    assert!(plan(&["--json"]).json("task").is_empty());
}

#[test]
fn wrong_usage_exits_2() {
    let cases: [&[&str]; 8] = [
        &["unpack", "x.sql"],
        &["plan"],
        &["plan", "--no-such-flag", "x.sql"],
        &["restore", "--no-defaults", "-j", "0", "x.sql"],
        &["restore", "--no-defaults", "-j", "many", "x.sql"],
        &["restore", "--no-defaults", "--if-exists", "merge", "x.sql"],
        &[
            "restore",
            "--no-defaults",
            "--rename",
            "no-equals-sign",
            "x.sql",
        ],
        &["restore", "--no-defaults", "--ssl-mode", "maybe", "x.sql"],
    ];
    check_all(cases, |args| {
        let run = Restow::new(args[0]).args(&args[1..]).run().exits(2);
        assert!(run.stdout.is_empty() && !run.stderr.is_empty(), "{run}");
    });
}

#[test]
fn help_and_version() {
    let version = Restow::new("--version").run().succeeds();
    assert!(
        version.stdout.contains(env!("CARGO_PKG_VERSION")),
        "{version}"
    );
    let help = Restow::new("--help").run().succeeds();
    assert!(
        ["restore", "plan", "verify"]
            .iter()
            .all(|word| help.stdout.contains(word)),
        "{help}"
    );
    let help = Restow::new("restore").arg("--help").run().succeeds();
    assert!(help.stdout.contains("--ddl-concurrency"), "{help}");
}
