//! CSV as Dumpling, spreadsheets and Windows save it: loaded right, or refused with the cause.

use crate::binary::Restow;
use crate::harness::{Db, Scratch, check_all, on_each_server};

const TABLE: &str = "CREATE TABLE `t` (
  `id` int NOT NULL PRIMARY KEY,
  `name` varchar(12),
  `price` decimal(8,2),
  `day` date
) DEFAULT CHARSET=utf8mb4";
const FILE: &str = "c.t.000000000.csv";
const HEADER: &str = "\"id\",\"name\",\"price\",\"day\"\n";

fn dump_of(table: &str, csv: &[u8]) -> Scratch {
    let dump = Scratch::default();
    dump.write(
        "metadata",
        "Started dump at: 2025-01-02 03:04:05\nFinished dump at: 2025-01-02 03:04:06\n",
    );
    dump.write("c.t-schema.sql", format!("{table};\n"));
    dump.write(FILE, csv);
    dump
}

fn restore(db: &Db, dump: &Scratch) -> Restow {
    db.connected("restore").arg(dump.path())
}

fn rows(db: &Db) -> Vec<Vec<String>> {
    db.rows("SELECT id, QUOTE(name), price, day FROM c.t ORDER BY id")
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_of_saving_the_same_rows_gives_the_same_rows() {
    let excel =
        "id,name,price,day\r\n1,\"Zoë, \"\"Z\"\"\",1234.50,2021-03-04\r\n2,C:\\new,,\r\n3,,0,\r\n";
    let bare: &[&str] = &["--csv-null", "", "--csv-escapes", "none"];
    let dumpling =
        "1,\"Zoë, \\\"Z\\\"\",1234.50,\"2021-03-04\"\n2,\"C:\\\\new\",\\N,\\N\n3,\\N,0,\\N\n";
    let with_separator = |separator| {
        excel
            .replace(',', separator)
            .replace(&format!("ë{separator}"), "ë,")
    };
    let headless = with_separator("|").split_once('\n').unwrap().1.to_owned();
    let cases: Vec<(&str, Vec<u8>, &[&str])> = vec![
        ("Dumpling", format!("{HEADER}{dumpling}").into(), &[]),
        ("no header", dumpling.into(), &[]),
        (
            "stray spaces",
            format!("\"id\",\" name\",\"PRICE \",\"day\"\n{dumpling}").into(),
            &[],
        ),
        (
            "own NULL",
            format!("{HEADER}{dumpling}").replace("\\N", "NULL").into(),
            &["--csv-null=NULL"],
        ),
        ("Excel", excel.into(), bare),
        (
            "byte order mark",
            format!("\u{FEFF}{excel}\r\n").into(),
            bare,
        ),
        (
            "apostrophes",
            format!("{HEADER}{dumpling}")
                .replace("\\\"", "@")
                .replace('"', "'")
                .replace('@', "\"")
                .into(),
            &[],
        ),
        (
            "quote by flag",
            dumpling
                .replace("\\\"", "@")
                .replace('"', "|")
                .replace('@', "\"")
                .into(),
            &["--csv-quote=|"],
        ),
        ("spaces after commas", with_separator(", ").into(), bare),
        ("semicolons", with_separator(";").into(), bare),
        (
            "Unicode text",
            utf16(&format!("\u{FEFF}{}", with_separator("\t"))),
            bare,
        ),
        (
            "separator by flag",
            headless.into(),
            &["--csv-null=", "--csv-escapes=none", "--csv-separator=|"],
        ),
    ];
    let expected = [
        ["1", "'Zoë, \"Z\"'", "1234.50", "2021-03-04"],
        ["2", "'C:\\\\new'", "NULL", "NULL"],
        ["3", "NULL", "0.00", "NULL"],
    ];
    on_each_server(|db| {
        check_all(&cases, |(name, csv, flags)| {
            db.wipe();
            let dump = dump_of(TABLE, csv);
            restore(db, &dump).args(*flags).run().succeeds();
            assert_eq!(rows(db), expected, "{name}");
            db.connected("verify")
                .args(*flags)
                .arg(dump.path())
                .run()
                .succeeds();
        });
    });
}

#[test]
fn what_could_be_misread_is_refused_with_its_line_and_cause() {
    let good = "1,\"a\",1.5,\"2021-03-04\"\n";
    let rows: [(&[u8], &str); 22] = [
        (b"2,NULL,1,\\N\n", "--csv-null NULL"),
        (b"2,,1,\\N\n", "--csv-null ''"),
        (b"2,\"a\",\"\",\\N\n", "a plain number"),
        (b"2,\"a\",\"1,234.50\",\\N\n", "1,234.50"),
        (b"2,\"a\",1,234.50,\\N\n", "5 fields"),
        (b"2,\"a\",1.005,\\N\n", "decimal places"),
        (b"2.5,\"a\",1,\\N\n", "decimal places"),
        (b"1.23457E+05,\"a\",1,\\N\n", "exponent"),
        (b"2,\"a\",1,04/03/2021\n", "YYYY-MM-DD"),
        (b"2,\"a\",1,04/03/21\n", "YYYY-MM-DD"),
        (b"2,\"caf\xE9\",1,\\N\n", "another encoding"),
        (b"2,\"C:\\temp\",1,\\N\n", "--csv-escapes"),
        (b"2,C:\\new,1,\\N\n", "--csv-escapes"),
        (b"2,\"\\N\",1,\\N\n", "--csv-escapes"),
        (b"\"2\",\"C:\\new\",\"1\",\\N\n", "quotes its numbers"),
        (b"\\N,\"a\",1,\\N\n", "other than NULL"),
        (
            b"2,\"a\",1,\"2021-03-04 00:00:00+02:00\"\n",
            "without a zone",
        ),
        (b"2,\"a\",1,\"2021-03-04 00.00.00\"\n", "HH:MM:SS"),
        (b"2,\"a\",1\n", "3 fields"),
        (b"2,\"a\"b,1,\\N\n", "closing quote"),
        (b"2, \"a\",1,\\N\n", "a space"),
        (b"2,\"a\",1,\\N\r3,\"b\",1,\\N\r", "carriage return"),
    ];
    let mut cases: Vec<(Vec<u8>, usize, &str)> = Vec::new();
    for (row, cause) in rows {
        cases.push(([HEADER.as_bytes(), good.as_bytes(), row].concat(), 3, cause));
    }
    cases.push((format!("id,title,price,day\n{good}").into(), 1, "\"title\""));
    cases.push((
        format!("Prices of March,,,\n{HEADER}{good}").into(),
        1,
        "Prices of March",
    ));
    cases.push((b"1;a;1.5;2021-03-04\n".into(), 1, "--csv-separator"));
    cases.push((b"\"name\",\"id\"\n\"a\",1\n\"b\",12".into(), 2, "cut short"));
    cases.push((b"\"id\"".into(), 1, "cut short"));
    cases.push((b"1,'a',1.5,\\N\n".into(), 1, "--csv-quote"));
    cases.push((b"sep=;\nid;name\n1;a\n".into(), 1, "any line before it"));
    cases.push((Vec::new(), 1, "cut short"));
    on_each_server(|db| {
        check_all(&cases, |(csv, line, cause)| {
            let dump = dump_of(TABLE, csv);
            db.assert_untouched(restore(db, &dump), 3)
                .says(cause)
                .points_at(FILE, *line);
        });
    });
}

#[test]
fn each_type_takes_only_what_it_stores_as_it_stands() {
    let cases = [
        ("year", "0", None),
        ("year", "\"0000\"", Some("0000")),
        ("time(1)", "05:06.7", None),
        ("time(1)", "-5:06:07.50", Some("-05:06:07.5")),
        ("timestamp NOT NULL", "\\N", None),
        ("int8", "1.5", None),
        ("double precision(5,1)", "1.25", None),
        ("bit(8)", "T", None),
        ("bit(8)", "\"1\"", Some("1")),
        ("enum('a','b')", "\"+2\"", None),
        ("enum('a','b') COLLATE utf8mb4_bin", "\"A\"", None),
        ("enum('a','it''s')", "\"it's\"", Some("it's")),
        ("enum('a','b')", "\"\"", Some("")),
        ("set('a','b')", "\"a,3\"", None),
        ("set('a','b')", "\"a,b\"", Some("a,b")),
    ];
    on_each_server(|db| {
        check_all(cases, |(column, value, stored)| {
            db.wipe();
            let table = format!("CREATE TABLE `t` (`id` int, `v` {column})");
            // There are more of them than the server keeps warnings of by default.
            let rows = format!("1,{value}\n").repeat(1100);
            let dump = dump_of(&table, format!("\"id\",\"v\"\n{rows}").as_bytes());
            if let Some(stored) = stored {
                restore(db, &dump).arg("--strict").run().succeeds();
                assert_eq!(db.rows("SELECT DISTINCT id, v FROM c.t"), [["1", stored]]);
            } else {
                db.assert_untouched(restore(db, &dump), 3)
                    .points_at(FILE, 2);
            }
        });
    });
}

#[test]
fn an_empty_enum_excuses_no_other_change() {
    let dump = dump_of(
        "CREATE TABLE `t` (`e` enum('a'), `v` char(1))",
        b"\"e\",\"v\"\n\"\",\"a\"\n\"\",\"ab\"\n",
    );
    on_each_server(|db| {
        restore(db, &dump).run().exits(1).says("'v' at row 2");
    });
}

#[test]
fn a_spreadsheets_empty_cells_make_no_row_and_no_null_where_none_fits() {
    let table = "CREATE TABLE `t` (`id` int, `v` char(3) NOT NULL, `b` bit(8))";
    let flags = ["--csv-null=", "--csv-escapes=none"];
    on_each_server(|db| {
        let refused: [(&[u8], &str); 3] = [
            (b"id,v,b\n1,a,\n,,\n", "only empty fields"),
            (b"id,v,b\n1,a,\n2,b,", "cut short"),
            (b"\"id\",\"v\",\"b\"\n\"1\",\"a\",\"1\"\n", "raw bytes"),
        ];
        for (csv, cause) in refused {
            let dump = dump_of(table, csv);
            db.assert_untouched(restore(db, &dump).args(flags), 3)
                .says(cause);
        }
        let dump = dump_of(table, b"id,v,b\n1,,\n");
        restore(db, &dump).args(flags).run().succeeds();
        assert_eq!(
            db.rows("SELECT id, QUOTE(v), b FROM c.t"),
            [["1", "''", "NULL"]]
        );
    });
}

#[test]
fn the_first_row_of_a_file_without_a_header_is_read_like_the_rest() {
    let cases = [
        ("'t Zand\nd'\n", ["'t Zand", "d'"]),
        ("\nb\n", ["NULL", "b"]),
    ];
    on_each_server(|db| {
        for (csv, expected) in cases {
            db.wipe();
            let dump = dump_of("CREATE TABLE `t` (`v` char(9))", csv.as_bytes());
            restore(db, &dump)
                .args(["--csv-header=no", "--csv-null="])
                .run()
                .succeeds();
            assert_eq!(db.column("SELECT v FROM c.t"), expected);
        }
    });
}

#[test]
fn a_fault_in_rows_that_are_not_restored_stops_nothing() {
    let faulty: [&[u8]; 3] = [b"id,title\n", b"\"id\"x\n", b"\"id\"\n1\n1.5\n"];
    on_each_server(|db| {
        for csv in faulty {
            db.wipe();
            let dump = dump_of(TABLE, csv);
            dump.write("c.u-schema.sql", "CREATE TABLE `u` (`id` int);\n");
            dump.write("c.u.000000000.csv", "\"id\"\n7\n");
            db.assert_untouched(restore(db, &dump), 3);
            restore(db, &dump)
                .args(["--exclude", "c.t"])
                .run()
                .succeeds();
            assert_eq!(db.value("SELECT id FROM c.u"), "7");
            db.wipe();
            restore(db, &dump).arg("--no-data").run().succeeds();
            assert_eq!(db.tables("c"), ["t", "u"]);
        }
    });
}

#[test]
fn a_first_line_of_nothing_but_words_is_not_guessed_at() {
    let dump = dump_of(
        "CREATE TABLE `t` (`name` varchar(9))",
        b"\"title\"\n\"a\"\n",
    );
    on_each_server(|db| {
        db.assert_untouched(restore(db, &dump), 3)
            .says("--csv-header no");
        db.assert_untouched(restore(db, &dump).args(["--csv-header", "yes"]), 3)
            .says("no column");
        restore(db, &dump)
            .args(["--csv-header", "no"])
            .run()
            .succeeds();
        assert_eq!(db.column("SELECT name FROM c.t"), ["title", "a"]);
    });
    // Another file shows that this dump has no headers.
    dump.write("c.u-schema.sql", "CREATE TABLE `u` (`id` int);\n");
    dump.write("c.u.000000000.csv", "7\n");
    on_each_server(|db| {
        restore(db, &dump).run().succeeds();
        assert_eq!(db.column("SELECT name FROM c.t"), ["title", "a"]);
    });
}

#[test]
fn a_value_that_only_the_server_can_judge_fails_the_run_and_its_resumption() {
    let csv = format!("{HEADER}1,\"a\",1,\\N\n2,\"far too long for it\",1,\\N\n");
    on_each_server(|db| {
        for engine in ["InnoDB", "MyISAM"] {
            db.wipe();
            let dump = dump_of(&format!("{TABLE} ENGINE={engine}"), csv.as_bytes());
            restore(db, &dump)
                .run()
                .exits(1)
                .says("1265")
                .says("at row 2")
                .points_at(FILE, 2);
            restore(db, &dump).arg("--resume").run().exits(1);
        }
    });
}

#[test]
fn a_column_that_the_header_leaves_out_gets_its_default() {
    let dump = dump_of(
        "CREATE TABLE `t` (`a` int, `b` int NOT NULL)",
        b"\"a\"\n1\n2\n",
    );
    on_each_server(|db| {
        restore(db, &dump).run().succeeds();
        assert_eq!(db.rows("SELECT a, b FROM c.t"), [["1", "0"], ["2", "0"]]);
    });
}

#[test]
fn without_a_definition_in_the_dump_the_targets_is_used() {
    let dump = dump_of(
        TABLE,
        format!("{HEADER}1,\"a\",1,\"04/03/21\"\n").as_bytes(),
    );
    std::fs::remove_file(dump.path().join("c.t-schema.sql")).unwrap();
    on_each_server(|db| {
        db.execute(&format!("USE c; {TABLE}"));
        db.assert_untouched(restore(db, &dump), 3)
            .says("YYYY-MM-DD")
            .points_at(FILE, 2);
        db.execute("ALTER TABLE c.t MODIFY day CHAR(8)");
        restore(db, &dump).run().succeeds();
        assert_eq!(db.value("SELECT day FROM c.t"), "04/03/21");
        let headless = dump_of(TABLE, b"2,\"b\",1,\"x\"\n");
        std::fs::remove_file(headless.path().join("c.t-schema.sql")).unwrap();
        restore(db, &headless).run().succeeds();
        assert_eq!(db.count("c.t"), 2);
    });
}

#[test]
fn no_damage_to_a_file_makes_restow_panic_or_hang() {
    let whole =
        format!("{HEADER}1,\"a\\\"\\n\",1.5,\"2021-03-04\"\r\n2,\\N,\\N,\\N\n").into_bytes();
    let mut rng = fastrand::Rng::with_seed(10);
    let flags: [&[&str]; 3] = [
        &[],
        &["--csv-null=", "--csv-escapes=none"],
        &["--csv-header=no", "--csv-escapes=backslash"],
    ];
    for _ in 0..200 {
        let mut csv = whole.clone();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..csv.len());
            csv[at] = rng.choice(*b"\"'\\,;\r\n\0\xFF N.e").unwrap();
        }
        csv.truncate(rng.usize(1..2 * csv.len()));
        let dump = dump_of(TABLE, &csv);
        let run = Restow::new("plan")
            .args(rng.choice(flags).unwrap())
            .arg(dump.path())
            .run();
        assert!(matches!(run.code, 0 | 3), "{run}");
    }
}
