//! Which format a directory is taken for, and that no file which may hold data is passed over.

use crate::binary::Restow;
use crate::harness::{Scratch, check_all, on_each_server};
use crate::samples::gzip;

fn folder(files: &[(&str, &str)]) -> Scratch {
    let folder = Scratch::default();
    for (name, text) in files {
        folder.write(name, text);
    }
    folder
}

fn plan(folder: &Scratch) -> Restow {
    Restow::new("plan").args(["-D", "c"]).arg(folder.path())
}

const PLAIN: &[(&str, &str)] = &[("1.sql", "CREATE TABLE t (id INT);\n")];
const DUMPED: &[(&str, &str)] = &[
    ("metadata", "Started dump at: 1\nFinished dump at: 2\n"),
    ("c-schema-create.sql", "CREATE DATABASE `c`;\n"),
    ("c.t-schema.sql", "CREATE TABLE `t` (id INT);\n"),
];

#[test]
fn a_name_that_only_looks_like_a_dumpers_is_a_plain_file() {
    let table = "CREATE TABLE t (id INT);\n";
    let database = format!("CREATE DATABASE IF NOT EXISTS c;\n{table}");
    let cases = [
        ("v1.0-schema.sql", table),
        ("v1.0.t-schema.sql", table),
        ("app-schema-create.sql", table),
        ("app-schema-create.sql", &database),
    ];
    for (schema, text) in cases {
        let folder = folder(&[
            (schema, text),
            ("metadata/notes.md", "x"),
            ("z-seed.sql", "INSERT INTO t VALUES (1);\n"),
        ]);
        on_each_server(|db| {
            db.restore().arg(folder.path()).run().succeeds();
            assert_eq!(db.databases(), ["c"]);
            assert_eq!(db.count("c.t"), 1);
        });
    }
}

#[test]
fn a_file_that_may_hold_data_is_refused_unless_allowed() {
    let cases = [
        (DUMPED, "t_000000000.sql"),
        (DUMPED, "t.csv"),
        (DUMPED, "c.t.000000000.sql.7z"),
        (DUMPED, "c.t.000000000.csv.lzo"),
        (DUMPED, "c.t.00000.dat"),
        (DUMPED, "c.t.000000000.txt"),
        (DUMPED, "data/c/c.t.000000000.sql"),
        (PLAIN, "1.sql.002"),
        (PLAIN, "2.sql.zip"),
        (PLAIN, "t.csv"),
    ];
    check_all(cases, |(files, name)| {
        let folder = folder(files);
        folder.write(name, "INSERT INTO t VALUES (1);\n");
        plan(&folder).run().exits(3).says(name);
        plan(&folder)
            .arg("--allow-incomplete")
            .run()
            .succeeds()
            .says(name);
        plan(&folder)
            .args(["--allow-incomplete", "--strict"])
            .run()
            .exits(3);
    });
}

#[test]
fn a_file_that_is_put_aside_gets_a_warning_and_a_note_none() {
    check_all(
        [
            "2.sql.disabled",
            "down/1.sql",
            "a/b/1.sql",
            "1.sql.bz2",
            "2.mysql",
            "2.gz",
        ],
        |name| {
            let folder = folder(PLAIN);
            folder.write(name, "DROP TABLE t;\n");
            plan(&folder).run().succeeds().says(name);
            plan(&folder).arg("--strict").run().exits(3).says(name);
        },
    );
    let folder = folder(PLAIN);
    for name in [
        "README.md",
        "1.sql.md5",
        "1.sql.bak",
        "1.sql~",
        "._1.sql",
        "1.sql.asc",
        "~$t.csv",
    ] {
        folder.write(name, "x");
    }
    assert_eq!(plan(&folder).arg("--strict").run().succeeds().stderr, "");
}

#[test]
fn an_older_dump_in_a_folder_of_its_own_is_put_aside() {
    let folder = folder(DUMPED);
    for (name, text) in DUMPED {
        folder.write(&format!("old/{name}"), text);
    }
    plan(&folder)
        .run()
        .succeeds()
        .says("in a folder of its own");
}

#[test]
fn the_same_rows_as_sql_and_as_csv_are_refused() {
    let folder = folder(DUMPED);
    folder.write("c.t.0.sql", "INSERT INTO t VALUES (1);\n");
    folder.write("c.t.0.csv", "\"id\"\n1\n");
    plan(&folder).run().exits(3).says("load twice");
}

#[test]
fn a_dump_that_is_cut_after_its_sandbox_line_is_empty() {
    let folder = folder(&[("1.sql", "/*M!999999\\- enable the sandbox mode */ \n")]);
    plan(&folder).run().exits(3).says("empty");
}

#[test]
fn a_file_that_a_statement_names_is_not_passed_over() {
    let folder = folder(&[
        (
            "1.sql",
            "CREATE TABLE t (id INT);\nLOAD DATA LOCAL INFILE 't.csv' INTO TABLE t;\nsource more/2.sql\n",
        ),
        ("t.csv", "1\n"),
        ("more/2.sql", "INSERT INTO t VALUES (2);\n"),
    ]);
    plan(&folder).arg("--strict").run().succeeds();
    plan(&folder)
        .args(["--strict", "--no-data"])
        .run()
        .succeeds();
}

#[test]
fn the_row_counts_of_every_version_of_mydumper_are_used() {
    let times = "# Started dump at: 1\n# Finished dump at: 2\n";
    let counts = [
        ("0.10.7", "mydumper_0.mydumper_1.metadata", "2"),
        ("0.11", "mydumper_0.mydumper_1-metadata", "2\n"),
        ("0.14", "metadata", "[`c_a.b`.`mydumper_1`]\nRows = 2\n"),
        (
            "0.15",
            "metadata",
            "[`c_a.b`.`mydumper_1`]\nreal_table_name=x.y\nrows = 2\n",
        ),
        (
            "0.16.7",
            "metadata",
            "[`c_a.b`.`x.y`]\nreal_table_name=x.y\nrows = 2\n",
        ),
        (
            "1.0",
            "metadata",
            "[`mydumper_0`.`mydumper_1`]\nreal_table_name=x.y\nrows = 2\n",
        ),
    ];
    check_all(counts, |(_, file, count)| {
        let folder = folder(&[
            ("metadata", times),
            ("mydumper_0-schema-create.sql", "CREATE DATABASE `c_a.b`;\n"),
            (
                "mydumper_0.mydumper_1-schema.sql",
                "CREATE TABLE `x.y` (id INT);\n",
            ),
            (
                "mydumper_0.mydumper_1.00000.sql",
                "INSERT INTO `x.y` VALUES (1);\n",
            ),
            (file, count),
        ]);
        plan(&folder)
            .run()
            .exits(3)
            .says("c_a.b.x.y should have 2 rows");
        folder.write(
            "mydumper_0.mydumper_1.00001.sql",
            "INSERT INTO `x.y` VALUES (2);\n",
        );
        plan(&folder).run().succeeds();
    });
}

#[test]
fn rows_are_counted_whatever_marks_their_ends() {
    let layouts = [
        (
            r#"TERMINATED BY ',' ENCLOSED BY '"' LINES TERMINATED BY '||'"#,
            "1,\"a||b\"||",
            "2,\"\\\"||\"||",
        ),
        (
            r"TERMINATED BY ',' ESCAPED BY '^' LINES TERMINATED BY '\n'",
            "1,a^\nb\\\n",
            "2,^^\n",
        ),
        (
            r#"TERMINATED BY ',' ENCLOSED BY '"' LINES STARTING BY '>>' TERMINATED BY '\r\n'"#,
            ">>\"1\",\"a\"\"\r\n\"\r\n",
            ">>2,b\nc\r\n",
        ),
    ];
    on_each_server(|db| {
        check_all(layouts, |(layout, first, second)| {
            let folder = folder(&[
                ("metadata", "[`c`.`t`]\nrows = 2\n"),
                ("c.t-schema.sql", "CREATE TABLE `t` (id INT, v TEXT);\n"),
                (
                    "c.t.00000.sql",
                    &format!(
                        "LOAD DATA LOCAL INFILE 'c.t.00000.dat' INTO TABLE `t` FIELDS {layout};\n"
                    ),
                ),
                ("c.t.00000.dat", first),
            ]);
            plan(&folder).run().exits(3).says("should have 2 rows");
            folder.write("c.t.00000.dat", format!("{first}2,"));
            plan(&folder).run().exits(3).says("cut short");
            folder.write("c.t.00000.dat", format!("{first}{second}"));
            db.wipe();
            db.connected("restore").arg(folder.path()).run().succeeds();
            assert_eq!(db.column("SELECT id FROM c.t"), ["1", "2"]);
        });
    });
}

#[test]
fn compression_is_known_in_any_case_of_its_suffix() {
    let folder = folder(PLAIN);
    folder.write("2.SQL.GZ", gzip(b"INSERT INTO t VALUES (1);\n"));
    assert_eq!(
        plan(&folder).arg("--json").run().succeeds().total("rows"),
        1
    );
}
