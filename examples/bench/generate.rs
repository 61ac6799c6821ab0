//! Seeded scripts in mysqldump's layout. They fill the databases that the real dumpers then dump, and stand in
//! for dumps that would take minutes to make that way.

use std::io::{Result, Write};

use fastrand::Rng;

pub const BIG_ROWS: usize = 1_000_000;
pub const MANY_ROWS: usize = 10;

const STATEMENT_BYTES: usize = 1_000_000;
const HEADER: &str = "/*!40101 SET NAMES utf8mb4 */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
";

/// 300 tables of 100 rows, shaped as in BR's experiment.
pub fn small(out: &mut dyn Write) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    out.write_all(HEADER.as_bytes())?;
    let columns =
        "`k` int NOT NULL,\n  `v` varchar(255),\n  `trailling` varchar(1024),\n  PRIMARY KEY (`k`)";
    (0..300).try_for_each(|n| {
        let row = |k| format!("({k},'{}','{}')", text(&mut rng, 40), text(&mut rng, 199));
        table(out, &format!("t{n:03}"), columns, (1..=100).map(row))
    })
}

/// Tables with one secondary index each, in groups of ten with foreign keys to the group's first.
pub fn many(out: &mut dyn Write, tables: usize) -> Result<()> {
    let mut rng = Rng::with_seed(2);
    out.write_all(HEADER.as_bytes())?;
    (0..tables).try_for_each(|n| {
        let mut columns = "`id` int NOT NULL,\n  `parent` int NOT NULL,\n  `note` varchar(64),\n  \
                           PRIMARY KEY (`id`),\n  KEY `parent` (`parent`)"
            .to_string();
        if n % 10 != 0 {
            let first = n - n % 10;
            columns += &format!(
                ",\n  CONSTRAINT `f{n}` FOREIGN KEY (`parent`) REFERENCES `t{first:06}` (`id`)"
            );
        }
        let row = |id| {
            format!(
                "({id},{},'{}')",
                rng.usize(1..=MANY_ROWS),
                text(&mut rng, 32)
            )
        };
        table(out, &format!("t{n:06}"), &columns, (1..=MANY_ROWS).map(row))
    })
}

/// One table, `big`, of about 197 bytes a row, with or without three secondary indexes on random values.
pub fn big(out: &mut dyn Write, rows: usize, indexed: bool) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    out.write_all(HEADER.as_bytes())?;
    let mut columns = "`id` int NOT NULL AUTO_INCREMENT,\n  `a` int NOT NULL,\n  `b` bigint NOT NULL,\n  \
                       `c` varchar(32) NOT NULL,\n  `pad` varchar(255) NOT NULL,\n  PRIMARY KEY (`id`)"
        .to_string();
    if indexed {
        columns += ",\n  KEY `a` (`a`),\n  KEY `b` (`b`),\n  KEY `c` (`c`)";
    }
    let row = |id| {
        format!(
            "({id},{},{},'{}','{}')",
            rng.i32(0..),
            rng.i64(0..),
            text(&mut rng, 20),
            text(&mut rng, 131)
        )
    };
    table(out, "big", &columns, (1..=rows).map(row))
}

fn text(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn table(
    out: &mut dyn Write,
    name: &str,
    columns: &str,
    rows: impl Iterator<Item = String>,
) -> Result<()> {
    write!(
        out,
        "
--
-- Table structure for table `{name}`
--

DROP TABLE IF EXISTS `{name}`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `{name}` (
  {columns}
) ENGINE=InnoDB;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `{name}` WRITE;
/*!40000 ALTER TABLE `{name}` DISABLE KEYS */;
"
    )?;
    let mut rows = rows.peekable();
    while let Some(first) = rows.next() {
        let mut statement = format!("INSERT INTO `{name}` VALUES {first}");
        while let Some(row) = rows.next_if(|_| statement.len() < STATEMENT_BYTES) {
            statement.push(',');
            statement += &row;
        }
        writeln!(out, "{statement};")?;
    }
    writeln!(
        out,
        "/*!40000 ALTER TABLE `{name}` ENABLE KEYS */;\nUNLOCK TABLES;"
    )
}
