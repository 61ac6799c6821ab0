//! Directories in the layout of TiDB's Dumpling.

use crate::harness::{Db, Scratch, on_each_own_server, on_each_server};
use crate::samples::{gzip, zstd};

const HEADER: &str = "/*!40014 SET FOREIGN_KEY_CHECKS=0*/;\n/*!40101 SET NAMES binary*/;\n";
const METADATA: &str = "Started dump at: 2025-01-02 03:04:05
SHOW MASTER STATUS:
\tLog: tidb-binlog
\tPos: 420747102018863124
\tGTID:

Finished dump at: 2025-01-02 03:04:06
";
const COLUMNS: &str = "(
  `id` int NOT NULL,
  `name` varchar(40) DEFAULT 'unnamed',
  `data` blob,
  PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin";

/// A dump of the database `c_a.b` whose tables have no rows yet. Each is given by name and as files spell it.
fn directory(tables: &[(&str, &str)]) -> Scratch {
    let dump = Scratch::default();
    dump.write("metadata", METADATA);
    dump.write(
        "c_a%2Eb-schema-create.sql",
        format!("{HEADER}CREATE DATABASE `c_a.b`;\n"),
    );
    for (name, escaped) in tables {
        dump.write(
            &format!("c_a%2Eb.{escaped}-schema.sql"),
            format!("{HEADER}CREATE TABLE `{name}` {COLUMNS};\n"),
        );
    }
    dump
}

fn rows(db: &Db, table: &str) -> Vec<Vec<String>> {
    db.rows(&format!(
        "SELECT id, IFNULL(name, '(null)'), HEX(data) FROM `c_a.b`.`{table}` ORDER BY id"
    ))
}

#[test]
fn sql_rows_with_escaped_names_and_compression() {
    let dump = directory(&[
        ("50%/off", "50%25%2Foff"),
        ("x-schema", "x%2Dschema"),
        ("empty", "empty"),
    ]);
    let insert =
        |table: &str, rows: &str| format!("{HEADER}INSERT INTO `{table}` VALUES\n{rows};\n");
    dump.write(
        "c_a%2Eb.50%25%2Foff.000000000.sql",
        insert("50%/off", "(1,'Zoë',x'00ff'),\n(2,'it\\'s',NULL)"),
    );
    dump.write(
        "c_a%2Eb.50%25%2Foff.000000001.sql.gz",
        gzip(insert("50%/off", "(3,NULL,x'')").as_bytes()),
    );
    dump.write(
        "c_a%2Eb.x%2Dschema.0000000010000.sql.zst",
        zstd(insert("x-schema", "(4,'📦',NULL)").as_bytes()),
    );
    on_each_server(|db| {
        db.connected("restore").arg(dump.path()).run().succeeds();
        assert_eq!(db.tables("c_a.b"), ["50%/off", "empty", "x-schema"]);
        assert_eq!(
            rows(db, "50%/off"),
            [
                ["1", "Zoë", "00FF"],
                ["2", "it's", "NULL"],
                ["3", "(null)", ""]
            ]
        );
        assert_eq!(rows(db, "x-schema"), [["4", "📦", "NULL"]]);
        db.connected("verify").arg(dump.path()).run().succeeds();
    });
}

#[test]
fn csv_rows_follow_their_header() {
    let dump = directory(&[("lf", "lf"), ("crlf", "crlf"), ("permuted", "permuted")]);
    let lines: [&[u8]; 4] = [
        br#""id","name","data""#,
        b"1,\"Zo\xc3\xab, \\\"Z\\\"\",\"\\0\xff\\\\\"",
        br#"2,\N,\N"#,
        br#"3,"two\r\nlines","""#,
    ];
    let file = |end: &[u8]| {
        lines
            .iter()
            .flat_map(|line| [line, end].concat())
            .collect::<Vec<_>>()
    };
    dump.write("c_a%2Eb.lf.000000000.csv", file(b"\n"));
    dump.write("c_a%2Eb.crlf.000000000.csv.gz", gzip(&file(b"\r\n")));
    dump.write(
        "c_a%2Eb.permuted.000000000.csv",
        "\"data\",\"id\"\n\"A\",7\n",
    );
    on_each_own_server(|db| {
        db.connected("restore").arg(dump.path()).run().succeeds();
        let expected = [
            ["1", "Zoë, \"Z\"", "00FF5C"],
            ["2", "(null)", "NULL"],
            ["3", "two\r\nlines", ""],
        ];
        assert_eq!(rows(db, "lf"), expected);
        assert_eq!(rows(db, "crlf"), expected);
        assert_eq!(rows(db, "permuted"), [["7", "unnamed", "41"]]);
    });
}

#[test]
fn a_cut_data_file_is_refused() {
    let dump = directory(&[("t", "t")]);
    let whole = gzip(format!("{HEADER}INSERT INTO `t` VALUES\n(1,'a',NULL);\n").as_bytes());
    dump.write("c_a%2Eb.t.000000000.sql.gz", &whole[..whole.len() - 12]);
    on_each_server(|db| {
        db.assert_untouched(db.connected("restore").arg(dump.path()), 3)
            .says("t.000000000.sql.gz");
    });
}
