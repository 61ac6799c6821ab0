//! Scripts for the tests that go through the proxy. They are built so that a lost or repeated statement shows.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::binary::Restow;
use crate::harness::Db;
use crate::interference::Paused;
use crate::proxy::{Action, Fault, Query};

const HEADER: &str = "/*!40101 SET NAMES utf8mb4 */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
";
pub const JOURNAL: &str = "_restow_journal";

/// Whether a script drops each object before it creates it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drops {
    With,
    Without,
}

impl Drops {
    pub const BOTH: [Drops; 2] = [Drops::With, Drops::Without];

    fn of(self, kind: &str, name: &str) -> String {
        if self == Drops::With {
            format!("DROP {kind} IF EXISTS `{name}`;\n")
        } else {
            String::new()
        }
    }
}

/// Every table of these scripts has a name that starts with `t`, which the journal's does not.
pub fn creates_table(query: &Query) -> bool {
    query.has("CREATE TABLE `t")
}

pub fn loads_rows(query: &Query) -> bool {
    query.has("INSERT INTO `t") || query.has("LOAD DATA")
}

/// Kills a restore of a large table once some of its rows are committed.
#[track_caller]
pub fn kill_between_chunks(db: &Db, command: impl Fn(Restow) -> Restow) {
    let commits = AtomicUsize::new(0);
    let follows_first_chunk = move |query: &Query| {
        let has_committed = commits.fetch_add(usize::from(query.has("COMMIT")), SeqCst) > 1;
        has_committed && loads_rows(query)
    };
    let one_at_a_time = |restore: Restow| command(restore.args(["--load-concurrency", "1"]));
    let Ok(paused) = Paused::try_at(db, follows_first_chunk, one_at_a_time) else {
        panic!("the rows were not committed in several chunks");
    };
    paused.kill(Action::Break(Fault::CutBefore)).0.exits(-9);
}

pub fn builds_index(query: &Query) -> bool {
    query.has("ALTER TABLE") && query.has(" ADD ")
}

/// `statements` INSERTs of `rows` rows each, numbered from 1.
fn inserts(target: &str, statements: usize, rows: usize, row: impl Fn(usize) -> String) -> String {
    let statement = |n: usize| {
        let values: Vec<_> = (n * rows + 1..=(n + 1) * rows).map(&row).collect();
        format!("INSERT INTO {target} VALUES {};\n", values.join(","))
    };
    (0..statements).map(statement).collect()
}

/// A table as a dumper writes it.
fn dumped(drops: Drops, name: &str, definition: &str, rows: &str) -> String {
    format!(
        "{}CREATE TABLE `{name}` {definition};\nLOCK TABLES `{name}` WRITE;\n\
         /*!40000 ALTER TABLE `{name}` DISABLE KEYS */;\n{rows}/*!40000 ALTER TABLE `{name}` ENABLE KEYS */;\n\
         UNLOCK TABLES;\n",
        drops.of("TABLE", name)
    )
}

/// Independent tables `t000`, `t001` and so on, of five rows each.
pub fn small_tables(count: usize, drops: Drops) -> String {
    let table = |n| {
        let name = format!("t{n:03}");
        let rows = inserts(&format!("`{name}`"), 1, 5, |id| {
            format!("({id},'row of {name}')")
        });
        dumped(
            drops,
            &name,
            "(`id` int NOT NULL, `v` varchar(40), PRIMARY KEY (`id`)) ENGINE=InnoDB",
            &rows,
        )
    };
    HEADER.to_string() + &(0..count).map(table).collect::<String>()
}

/// One table of one-row INSERTs.
pub fn one_row_inserts(rows: usize) -> String {
    let rows = inserts("`t`", rows, 1, |id| format!("({id})"));
    HEADER.to_string()
        + &dumped(
            Drops::With,
            "t",
            "(`id` int NOT NULL, PRIMARY KEY (`id`)) ENGINE=InnoDB",
            &rows,
        )
}

/// One table with secondary indexes. Over 16 MB, restow builds those after the rows.
pub fn large_table(name: &str, megabytes: usize, drops: Drops) -> String {
    let definition = "(\n  `id` int NOT NULL,\n  `a` int NOT NULL,\n  `b` int NOT NULL,\n  `pad` varchar(1000),\n  \
                      PRIMARY KEY (`id`),\n  KEY `a` (`a`),\n  KEY `b_a` (`b`,`a`)\n) ENGINE=InnoDB";
    let pad = "x".repeat(980);
    let row = |id| format!("({id},{},{},'{pad}')", id * 7919 % 10_007, id % 13);
    HEADER.to_string()
        + &dumped(
            drops,
            name,
            definition,
            &inserts(&format!("`{name}`"), megabytes * 2, 500, row),
        )
}

/// A dump with every kind of table and object that a retry must treat in its own way.
pub fn mixed(drops: Drops) -> String {
    let pairs = |name: &str| {
        inserts(&format!("`{name}`"), 3, 20, |n| {
            format!("({n},{})", n % 7 + 1)
        })
    };
    let table = |name, definition| dumped(drops, name, definition, &pairs(name));
    let generated = inserts("`t_generated` (`v`)", 3, 20, |n| format!("({n})"));
    [
        small_tables(4, drops),
        table("t_keyless", "(`a` int, `b` int) ENGINE=InnoDB"),
        table("t_myisam", "(`a` int, `b` int) ENGINE=MyISAM"),
        dumped(drops, "t_generated", "(`id` int NOT NULL AUTO_INCREMENT, `v` int, PRIMARY KEY (`id`))", &generated),
        table(
            "t_child",
            "(`id` int NOT NULL, `p` int, PRIMARY KEY (`id`), KEY `p` (`p`), \
             CONSTRAINT `up` FOREIGN KEY (`p`) REFERENCES `t_parent` (`id`))",
        ),
        table("t_parent", "(`id` int NOT NULL, `v` int, PRIMARY KEY (`id`))"),
        table("t_altered", "(`id` int NOT NULL, `v` int)"),
        // Run twice, the first of these fails and the second quietly adds another index.
        "ALTER TABLE `t_altered` ADD PRIMARY KEY (`id`);\nALTER TABLE `t_altered` ADD KEY (`v`);\n".into(),
        drops.of("VIEW", "totals"),
        "CREATE VIEW `totals` AS SELECT `b`, COUNT(*) AS `n` FROM `t_keyless` GROUP BY `b`;\n".into(),
        drops.of("PROCEDURE", "clear"),
        "DELIMITER ;;\n\
         CREATE TRIGGER `doubled` BEFORE INSERT ON `t_keyless` FOR EACH ROW BEGIN SET NEW.`a` = NEW.`a` * 2; END ;;\n\
         CREATE PROCEDURE `clear`() BEGIN DELETE FROM `t_keyless`; END ;;\n\
         DELIMITER ;\n"
            .into(),
    ]
    .concat()
}

/// An install script: foreign keys are checked, and a trigger made before the rows writes a log with no key.
pub fn install_script() -> String {
    [
        "CREATE TABLE `t_parent` (`id` int NOT NULL PRIMARY KEY);
CREATE TABLE `t_child` (`id` int NOT NULL PRIMARY KEY, `p` int);
CREATE TABLE `t_log` (`child` int);
CREATE INDEX `by_parent` ON `t_child` (`p`);
ALTER TABLE `t_child` ADD CONSTRAINT `up` FOREIGN KEY (`p`) REFERENCES `t_parent` (`id`);
CREATE TRIGGER `logged` AFTER INSERT ON `t_child` FOR EACH ROW INSERT INTO `t_log` VALUES (NEW.`id`);
START TRANSACTION;\n",
        &inserts("`t_parent`", 20, 1, |id| format!("({id})")),
        &inserts("`t_child`", 60, 1, |id| format!("({id},{})", id % 20 + 1)),
        "COMMIT;\n",
    ]
    .concat()
}

/// The scripts that the seeded tests take in turn.
pub fn rotation() -> [(&'static str, String); 4] {
    [
        ("with-drops.sql", mixed(Drops::With)),
        ("without-drops.sql", mixed(Drops::Without)),
        ("install.sql", install_script()),
        ("large.sql", large_table("t_large", 20, Drops::Without)),
    ]
}
