use std::collections::BTreeMap;

use super::{KeepGoing, Numbering};
use crate::plan::fixture::with_analysis;
use crate::script::segment::SegmentId;
use crate::sql::names::ObjectKind::Table;

/// The numbers that release 0.1.0 recorded for the task that each statement began, without and with
/// `--keep-going`. A statement that began none has 0.
const RECORDED: &[(u64, u64, &str)] = &[
    (1, 1, "CREATE TABLE parent (id INT PRIMARY KEY)"),
    (0, 0, "INSERT INTO parent VALUES (1)"),
    (0, 0, "DROP TABLE IF EXISTS absent"),
    (2, 2, "DROP TABLE IF EXISTS replaced"),
    (0, 0, "CREATE TABLE replaced (n INT)"),
    (
        3,
        3,
        "CREATE TABLE child (n INT, FOREIGN KEY (n) REFERENCES parent (id))",
    ),
    (4, 4, "INSERT INTO kept VALUES (1)"),
    (5, 5, "INSERT INTO myisam VALUES (1)"),
    (6, 6, "INSERT INTO parent VALUES (2)"),
    (7, 7, "CREATE PROCEDURE p() SELECT 1"),
    (8, 8, "INSERT INTO parent VALUES (3)"),
    (9, 9, "CREATE TABLE other (n INT)"),
    (11, 11, "INSERT INTO child VALUES (1)"),
    (0, 12, "INSERT INTO kept VALUES (2)"),
    (13, 14, "ALTER TABLE kept ADD KEY (n)"),
    (14, 15, "ALTER TABLE myisam DISABLE KEYS"),
    (15, 16, "INSERT INTO myisam VALUES (2)"),
    (16, 17, "ALTER TABLE myisam ENABLE KEYS"),
    (0, 0, "ALTER TABLE kept DISABLE KEYS"),
    (17, 18, "DELETE FROM kept"),
    (18, 19, "INSERT INTO kept VALUES (3)"),
    (
        19,
        20,
        "ALTER TABLE other ADD FOREIGN KEY (n) REFERENCES parent (id)",
    ),
    (22, 23, "ALTER TABLE parent ADD COLUMN more INT"),
    (24, 25, "TRUNCATE kept"),
    (25, 26, "ALTER TABLE myisam ADD KEY (n)"),
];

#[test]
fn everyday_statements_get_the_numbers_that_format_1_gave_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut sql = String::new();
    for (_, _, statement) in RECORDED {
        sql += &format!("{statement};\n");
    }
    std::fs::write(&file, sql).unwrap();
    let found = [
        (Table, "kept", "InnoDB"),
        (Table, "replaced", "InnoDB"),
        (Table, "myisam", "MyISAM"),
    ];

    with_analysis(file.path(), "10.11.6-MariaDB", &found, |analysis, _| {
        for keep_going in [KeepGoing::Off, KeepGoing::On] {
            let numbering = Numbering::new(analysis, &BTreeMap::new(), keep_going);
            for (index, &(without, with, statement)) in RECORDED.iter().enumerate() {
                let id = SegmentId::new(index);
                let used = numbering.used_by(SegmentId::new(0)..id + 1);
                assert_eq!(used.fewest, used.most, "{statement}");
                let number = if numbering.may_start_task(id) {
                    used.fewest
                } else {
                    0
                };
                let recorded = match keep_going {
                    KeepGoing::Off => without,
                    KeepGoing::On => with,
                };
                assert_eq!(number, recorded, "{statement}, {keep_going:?}");
            }
        }
    });
}
