//! Tables large enough for deferred indexes, parallel chunks and LOAD DATA, none of which may show afterwards.

use std::io::Write;

use crate::harness::{Scratch, check_all, line_of, on_each_own_server, on_each_server, soak};

/// With `PAD`, this many rows pass the 16 MB from which a table counts as large.
const ROWS: usize = 9000;
const PAD: usize = 2000;
const DUMP_HEADER: &str = "SET NAMES utf8mb4; SET time_zone = '+00:00';
SET unique_checks = 0, foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO';\n";

/// INSERTs of `batch` rows each. `row` gives a row's values but for the last, which is padding.
fn inserts(start: &str, batch: usize, row: impl Fn(usize) -> String) -> String {
    let pad = "x".repeat(PAD);
    let rows: Vec<_> = (0..ROWS).map(|n| format!("({},'{pad}')", row(n))).collect();
    rows.chunks(batch)
        .map(|rows| format!("{start} VALUES {};\n", rows.join(",")))
        .collect()
}

/// Rows for `(id, a, b, pad)`, whose `a` is unique and in no order.
fn plain_row(n: usize) -> String {
    format!("{},{},'w{}'", n + 1, n * 7919 % 10007, n % 13)
}

fn widths() -> &'static [&'static str] {
    if soak() { &["1", "4", "auto"] } else { &["4"] }
}

/// The differential check of each named script.
fn compare(scripts: &[(&str, &[u8])]) {
    let scratch = Scratch::default();
    let files: Vec<_> = scripts
        .iter()
        .map(|(name, script)| scratch.write(&format!("{name}.sql"), script))
        .collect();
    on_each_server(|db| {
        check_all(&files, |file| {
            db.assert_same_as_client(file, widths());
        });
    });
}

fn compare_definitions(definitions: &[(&str, &str)]) {
    let rows = inserts("INSERT INTO t (id, a, b, pad)", 400, plain_row);
    for (name, definition) in definitions {
        compare(&[(
            name,
            format!("{DUMP_HEADER}{definition};\n{rows}").as_bytes(),
        )]);
    }
}

#[test]
fn indexes_keep_their_order_names_and_options() {
    compare_definitions(&[(
        "indexes",
        "CREATE TABLE t (
           id INT NOT NULL AUTO_INCREMENT, a INT NOT NULL, b VARCHAR(20) COMMENT 'KEY (a), x', pad TEXT,
           KEY `z,first` (b(3), a DESC) COMMENT 'it''s), kept',
           INDEX (b), KEY (b, a), UNIQUE KEY nullable (a, b),
           PRIMARY KEY (id), UNIQUE (a), KEY `key` (a, id) USING BTREE, CONSTRAINT positive CHECK (a >= 0),
           twice INT AS (a * 2) VIRTUAL, KEY (twice), hidden INT DEFAULT 5 INVISIBLE
         ) AUTO_INCREMENT=50000 COMMENT='KEY (b)'",
    )]);
}

#[test]
fn indexes_that_the_table_cannot_do_without() {
    compare_definitions(&[
        (
            "foreign-keys",
            "CREATE TABLE parent (id INT PRIMARY KEY, word VARCHAR(20), KEY (word));
             CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(20), pad TEXT,
               KEY first (id, b), KEY for_a (a, b),
               FOREIGN KEY (a) REFERENCES parent (id),
               CONSTRAINT own FOREIGN KEY (up) REFERENCES t (id), up INT,
               KEY last (b), UNIQUE KEY referenced (a));
             CREATE TABLE child (a INT, FOREIGN KEY (a) REFERENCES t (a))",
        ),
        (
            "counter-in-a-secondary-key",
            "CREATE TABLE t (id INT AUTO_INCREMENT, a INT PRIMARY KEY, b VARCHAR(20), pad TEXT,
               KEY (b), KEY (id), FULLTEXT KEY words (b), KEY (b, id))",
        ),
        (
            "clustered-by-a-unique-key",
            "CREATE TABLE t (id INT, a INT NOT NULL, b VARCHAR(20), pad TEXT, KEY (b), UNIQUE KEY (a))",
        ),
    ]);
}

#[test]
fn other_engines_and_partitions() {
    compare_definitions(&[
        (
            "myisam",
            "CREATE TABLE t (id INT, a INT PRIMARY KEY, b VARCHAR(20), pad TEXT, KEY (b)) ENGINE=MyISAM",
        ),
        (
            "partitions",
            "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(20), pad TEXT, KEY (a))
             /*!50100 PARTITION BY RANGE (id)
               (PARTITION p0 VALUES LESS THAN (99), PARTITION p1 VALUES LESS THAN MAXVALUE) */",
        ),
    ]);
}

#[test]
fn rows_whose_order_matters() {
    let keyless = format!(
        "CREATE TABLE t (id INT, a INT, b VARCHAR(20), pad TEXT, KEY (a));\n{}",
        inserts("INSERT INTO t", 400, plain_row)
    );
    // Only late rows ask for an id, so a look at the first statement is not enough.
    let late_ids = format!(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT, pad TEXT, KEY (a));\n{}",
        inserts("INSERT INTO t", 400, |n| match n {
            ..4000 => format!("{},{n}", n + 1),
            _ => format!("{},{n}", ["NULL", "0"][n / 400 % 2]),
        })
    );
    let first_wins = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, pad TEXT, UNIQUE KEY (a));\n{}",
        inserts("INSERT IGNORE INTO t", 400, |n| format!("{n},{}", n % 3001))
    );
    let triggered = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(20), pad TEXT, KEY (a));
         CREATE TABLE log (n INT AUTO_INCREMENT PRIMARY KEY, a INT);
         CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW INSERT INTO log (a) VALUES (NEW.a);\n{}",
        inserts("INSERT INTO t", 400, plain_row)
    );
    compare(&[
        ("keyless", keyless.as_bytes()),
        ("late-ids", late_ids.as_bytes()),
        ("first-wins", first_wins.as_bytes()),
        ("triggered", triggered.as_bytes()),
    ]);
}

/// Strings that a field spells otherwise than a literal does, and NULL among its look-alikes.
pub const ESCAPED_STRINGS: &[&str] = &[
    "NULL",
    "'NULL'",
    r"'\\N'",
    r"'\N'",
    "''",
    r"'a\tb\nc\r\0\Z\b'",
    r"'\%\_\x'",
    "'it''s'",
];

/// Columns, each with literals that mean one thing in an INSERT and another as a field of a text file.
const VALUES: &[(&str, &[&str])] = &[
    ("VARCHAR(40)", ESCAPED_STRINGS),
    (
        "VARCHAR(40)",
        &[
            "'raw\ttab\nline'",
            r#""dou""ble""#,
            r"'end\\'",
            "'),('",
            "'📦é '",
            "'a' 'b'",
            "N'né'",
        ],
    ),
    (
        "VARCHAR(40)",
        &[
            "007", "1.50", "1e3", "-0", "+5", "TRUE", "0x41", ".5", "'plain'",
        ],
    ),
    (
        "VARCHAR(40) CHARACTER SET latin1",
        &["'é'", "_binary 'é'", "_latin1 'é'", "X'E9'"],
    ),
    (
        "VARBINARY(40)",
        &["0x00FF5C", "_binary 'a\\0'", "x''", "b'1000001'", "0xABC"],
    ),
    ("ENUM('2','1','')", &["1", "'1'", "2", "'2'", "''", "3"]),
    ("SET('4','a','1')", &["1", "'1'", "4", "'a,4'", "0"]),
    ("BIT(16)", &["b'101'", "5", "'5'", "0x0102", "0"]),
    (
        "INT",
        &["1.5", "2.5e0", "'2.5'", "0x10", "-7", "FALSE", "DEFAULT"],
    ),
    (
        "DOUBLE",
        &[
            "0.1",
            "1e-300",
            "-0e0",
            "1.7976931348623157e308",
            "0.30000000000000004",
        ],
    ),
    ("FLOAT", &["16777217", "0.1", "1.17549e-38"]),
    (
        "DECIMAL(30,10)",
        &["12345678901234567890.0123456789", "1e-5", "-.5"],
    ),
    ("YEAR", &["0", "'0'", "69", "'2024'"]),
    (
        "DATETIME(3)",
        &[
            "'0000-00-00 00:00:00'",
            "20240229",
            "'2024-02-29 01:02:03.456'",
            "101",
        ],
    ),
    (
        "TIMESTAMP NULL DEFAULT '2001-01-01 00:00:00'",
        &["NULL", "'2024-03-31 02:30:00'"],
    ),
    ("JSON", &["NULL", "'null'", r#"'{\"a\": \"\\n é\"}'"#]),
];

#[test]
fn values_are_stored_as_an_insert_stores_them() {
    let columns: String = (0..)
        .zip(VALUES)
        .map(|(n, (kind, _))| format!("v{n} {kind}, "))
        .collect();
    let table =
        format!("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, {columns}pad TEXT, KEY (v0))");
    // One odd value could send all its neighbours down the safe path. So each run of rows has just one odd
    // column, and the last rows have them all.
    let row = |n: usize| {
        let odd = n / 500;
        let value = |(column, (_, literals)): (usize, &(&str, &[&'static str]))| {
            if column == odd || odd >= VALUES.len() {
                literals[n % literals.len()]
            } else {
                "NULL"
            }
        };
        format!(
            "{n},{}",
            VALUES
                .iter()
                .enumerate()
                .map(value)
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let script = format!(
        "{DUMP_HEADER}{table} CHARSET utf8mb4;\n{}",
        inserts("INSERT INTO t", 250, row)
    );
    compare(&[("values", script.as_bytes())]);
}

#[test]
fn all_byte_values_survive() {
    let mut script =
        format!("{DUMP_HEADER}CREATE TABLE t (id INT PRIMARY KEY, v BLOB, KEY (v(4)));\n")
            .into_bytes();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut bytes: Vec<u8> = (0..=255).cycle().take(PAD).collect();
    for id in 0..ROWS {
        let start = if id % 300 == 0 {
            "INSERT INTO t VALUES "
        } else {
            ","
        };
        write!(
            script,
            "{start}({id},{}'",
            if id < ROWS / 2 { "_binary " } else { "" }
        )
        .unwrap();
        rng.shuffle(&mut bytes[..256]);
        bytes.rotate_left(7);
        for &byte in &bytes {
            // As dumpers escape them: everything else goes raw.
            match byte {
                0 => script.extend(b"\\0"),
                b'\n' => script.extend(b"\\n"),
                b'\r' => script.extend(b"\\r"),
                0x1A => script.extend(b"\\Z"),
                b'\'' | b'"' | b'\\' => script.extend([b'\\', byte]),
                _ => script.push(byte),
            }
        }
        script.extend(if id % 300 == 299 {
            &b"');\n"[..]
        } else {
            b"')"
        });
    }
    compare(&[("bytes", &script)]);
}

const PLAIN_TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b VARCHAR(5), pad TEXT, UNIQUE (a));\n";

#[test]
fn one_row_inserts() {
    // Merging these must not turn a missing id into another one, or change the counter.
    let generated: String = (0..500)
        .map(|n| format!("INSERT INTO u VALUES ({}, {n});\n", ["NULL", "0"][n % 2]))
        .collect();
    let script = format!(
        "{PLAIN_TABLE}{}CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, n INT);\n{generated}\
         INSERT INTO u VALUES (900, 0);\nINSERT INTO u VALUES (NULL, 1);\nINSERT INTO u VALUES (600, 2);\n",
        inserts("INSERT INTO t", 1, plain_row)
    );
    compare(&[("one-row", script.as_bytes())]);
}

#[test]
fn rows_load_where_the_server_forbids_local_files() {
    let scratch = Scratch::default();
    let file = scratch.write(
        "t.sql",
        format!("{PLAIN_TABLE}{}", inserts("INSERT INTO t", 400, plain_row)),
    );
    on_each_own_server(|db| {
        db.execute("SET GLOBAL local_infile = 0");
        let run = db.restore().arg("--json").arg(&file).run();
        db.execute("SET GLOBAL local_infile = 1");
        assert_eq!(run.succeeds().total("rows"), ROWS as u64);
        assert_eq!(db.count("c.t"), ROWS as u64);
    });
}

/// LOAD DATA LOCAL would turn each of these errors into a warning.
#[test]
fn a_bad_row_still_fails() {
    let scratch = Scratch::default();
    // The first two clash with another row, which may load later or be indexed later: no line is certain.
    let cases = [
        ("1,20000,'bad'", "1062", false),
        ("20000,0,'bad'", "1062", false),
        ("20000,20000,'badly long'", "1406", true),
    ];
    on_each_server(|db| {
        check_all(cases, |&(bad, code, has_line)| {
            let rows = inserts("INSERT INTO t", 400, |n| {
                if n == 6000 { bad.into() } else { plain_row(n) }
            });
            let script = format!("SET sql_mode = 'STRICT_ALL_TABLES';\n{PLAIN_TABLE}{rows}");
            db.wipe();
            let run = db
                .restore()
                .arg(scratch.write("bad.sql", &script))
                .run()
                .exits(1)
                .says(code);
            if has_line {
                run.points_at("bad.sql", line_of(&script, bad));
            }
        });
    });
}
