//! MariaDB gets rows as the parameters of a prepared INSERT where LOAD DATA would lock the counter or is forbidden.

use crate::harness::{Db, Scratch, fresh_server, line_of, on_own_server};
use crate::interference::{observe, once};
use crate::large::ESCAPED_STRINGS;
use crate::proxy::{Fault, Query, Rules, Traffic};
use crate::server::Build;

const BUILDS: [Build; 2] = [Build::MariaDb, Build::MariaDb11];

/// Columns, each with literals that go as parameters.
const VALUES: &[(&str, &[&str])] = &[
    ("VARCHAR(40)", ESCAPED_STRINGS),
    (
        "VARCHAR(40)",
        &[r#""dou""ble""#, r"'end\\'", "'),('", "'📦é '", "':name ?'"],
    ),
    ("CHAR(9) CHARACTER SET latin1", &["'é €'", "' '"]),
    ("TEXT CHARACTER SET utf16", &["'é📦'", "'a'"]),
    ("TINYTEXT CHARACTER SET binary", &["'é'", r"'\0'"]),
    (
        "BIGINT UNSIGNED",
        &["18446744073709551615", "007", "'12'", "NULL"],
    ),
    ("BIGINT", &["-9223372036854775808", "-0", "0"]),
    (
        "DOUBLE",
        &[
            "0.1",
            "0.30000000000000004",
            "-123456789012345678901234567890.5",
        ],
    ),
    (
        "FLOAT",
        &["16777217", "0.1", "1.000000059604644775390625001"],
    ),
    (
        "DECIMAL(30,10)",
        &["12345678901234567890.0123456789", "-0.5", "3"],
    ),
    (
        "DATETIME(3)",
        &[
            "'0000-00-00 00:00:00'",
            "'2024-02-29 01:02:03.4567'",
            "'240229'",
        ],
    ),
    ("TIME", &["'-838:59:59'", "'1 02:03'", "'12'"]),
    (
        "TIMESTAMP NULL DEFAULT '2001-01-01 00:00:00'",
        &["NULL", "'2024-03-31 02:30:00'"],
    ),
    ("INT", &["NULL"]),
];

/// Three megabytes, in which `odd_id` takes the place of one id.
fn script(table: &str, odd_id: &str) -> String {
    let mut sql = format!(
        "SET time_zone = '+03:00';\nCREATE TABLE {table} (id INT AUTO_INCREMENT PRIMARY KEY"
    );
    for (number, (kind, _)) in VALUES.iter().enumerate() {
        sql += &format!(", v{number} {kind}");
    }
    sql += ", pad TEXT) CHARSET utf8mb4;\n";
    let row = |id: usize| {
        let mut values = vec![if id == 1500 {
            odd_id.into()
        } else {
            id.to_string()
        }];
        values.extend(
            VALUES
                .iter()
                .map(|(_, literals)| literals[id % literals.len()].to_owned()),
        );
        format!("({},'{}')", values.join(","), "x".repeat(800))
    };
    for rows in Vec::from_iter((1..=3000).map(row)).chunks(300) {
        sql += &format!("INSERT INTO {table} VALUES {};\n", rows.join(","));
    }
    sql
}

fn is_prepared(query: &Query) -> bool {
    query.has("VALUES (?,")
}

/// Whether any rows went as parameters, and any as text.
fn ways(traffic: &Traffic) -> [bool; 2] {
    [
        traffic.peak(is_prepared) > 0,
        traffic.with("xxx')").count() > 0,
    ]
}

#[test]
fn parameters_are_stored_as_literals_are() {
    for build in BUILDS {
        on_own_server(build, |db| {
            let traffic = observe(db, &script("t", "1500"), Rules::default(), &[]);
            assert_eq!(ways(&traffic), [true, false]);
            assert_eq!(
                db.rows("SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'")[0][1],
                "0"
            );
        });
    }
}

#[test]
fn where_they_cannot_be_used_rows_stay_text() {
    on_own_server(Build::MariaDb, |db| {
        let with_colon = observe(db, &script("`t:x`", "1500"), Rules::default(), &[]);
        let behind_proxy = observe(db, &script("t", "1500"), Rules::default().hide_bulk(), &[]);
        db.execute("SET GLOBAL max_prepared_stmt_count = 0");
        let forbidden =
            std::panic::catch_unwind(|| observe(db, &script("t", "1500"), Rules::default(), &[]));
        db.execute("SET GLOBAL max_prepared_stmt_count = DEFAULT");
        for traffic in [with_colon, behind_proxy, forbidden.unwrap()] {
            assert_eq!(ways(&traffic), [false, true]);
        }
    });
}

#[test]
fn a_warning_or_an_error_is_that_of_the_statement_as_written() {
    let scratch = Scratch::default();
    for build in BUILDS {
        on_own_server(build, |db| {
            let sql = script("t", "99999999999");
            let run = db.restore().arg(scratch.write("strict.sql", &sql)).run();
            run.exits(1)
                .says("1264")
                .points_at("strict.sql", line_of(&sql, "99999999999"));

            let lenient = scratch.write("lenient.sql", format!("SET sql_mode = '';\n{sql}"));
            let expected = db.reference(&lenient);
            let run = db.assert_restores(db.restore().arg("--json").arg(&lenient), &expected);
            assert_eq!(run.object("t")["first_warnings"][0]["server_code"], 1264);
        });
    }
}

#[test]
fn a_request_that_is_cut_or_whose_reply_is_lost_is_sent_again() {
    on_own_server(Build::MariaDb, |db| {
        for fault in [Fault::CutBefore, Fault::LoseReply] {
            let hook = once(move |query| is_prepared(query).then_some(fault));
            let traffic = observe(
                db,
                &script("t", "1500"),
                Rules::default().on_query(hook),
                &[],
            );
            assert_eq!(traffic.faults().count(), 1);
        }
    });
}

/// One statement, whose values take several requests. The first rows are NULL, which tells the driver no type.
fn narrow_rows(odd_value: &str) -> String {
    let mut rows = Vec::new();
    for id in 1..=60_000 {
        rows.push(match id {
            ..=9_000 => format!("({id},NULL)"),
            20_000 => format!("({id},{odd_value})"),
            _ => format!("({id},{})", id % 100),
        });
    }
    format!(
        "SET sql_mode = '';\nCREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v TINYINT);\n\
         INSERT INTO t VALUES {};\n",
        rows.join(",")
    )
}

#[test]
fn the_replies_to_all_requests_of_a_statement_count() {
    on_own_server(Build::MariaDb, |db| {
        db.execute("SET GLOBAL local_infile = OFF");
        let both = std::panic::catch_unwind(|| {
            ["7", "300"].map(|value| observe(db, &narrow_rows(value), Rules::default(), &[]))
        });
        db.execute("SET GLOBAL local_infile = DEFAULT");
        let [clean, warned] = both.unwrap();
        assert!(clean.peak(is_prepared) > 0);
        assert_eq!(clean.with("(20000,7)").count(), 0);
        assert_eq!(warned.with("(20000,300)").count(), 1);
    });
}

#[test]
fn rows_are_sent_once_with_and_without_tls() {
    // This release makes a certificate for itself.
    let Some(server) = fresh_server(Build::MariaDb11, &["--ssl"]) else {
        return;
    };
    let db = Db::on(&server);
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", script("t", "1500"));
    let expected = db.reference(&script);
    for mode in ["--ssl-mode=required", "--ssl-mode=disabled"] {
        let rollbacks = || db.rows("SHOW GLOBAL STATUS LIKE 'Com_rollback'");
        let before = rollbacks();
        db.assert_restores(db.restore().arg(mode).arg(&script), &expected);
        assert_eq!(rollbacks(), before, "{mode}");
    }
}
