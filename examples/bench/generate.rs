//! Seeded scripts in mysqldump's layout. They fill the databases that the real dumpers then dump, and stand in
//! for dumps that would take minutes to make that way.

use std::io::{Result, Write};

use fastrand::Rng;

pub const BIG_ROWS: usize = 1_000_000;
pub const MANY_ROWS: usize = 10;

const STATEMENT_BYTES: usize = 1_000_000;
const BIG_COLUMNS: &str = "`id` int NOT NULL AUTO_INCREMENT,\n  `a` int NOT NULL,\n  `b` bigint NOT NULL,\n  \
                           `c` varchar(32) NOT NULL,\n  `pad` varchar(255) NOT NULL,\n  PRIMARY KEY (`id`)";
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
    let mut columns = BIG_COLUMNS.to_string();
    if indexed {
        columns += ",\n  KEY `a` (`a`),\n  KEY `b` (`b`),\n  KEY `c` (`c`)";
    }
    let row = |id| big_row(&mut rng, id, ",");
    table(out, "big", &columns, (1..=rows).map(row))
}

fn big_row(rng: &mut Rng, id: usize, comma: &str) -> String {
    let values = [
        id.to_string(),
        rng.i32(0..).to_string(),
        rng.i64(0..).to_string(),
        format!("'{}'", text(rng, 20)),
        format!("'{}'", text(rng, 131)),
    ];
    format!("({})", values.join(comma))
}

/// 24 tables of 3.6 MB, with the columns of `big` and no secondary index.
pub fn wide(out: &mut dyn Write) -> Result<()> {
    let mut rng = Rng::with_seed(4);
    out.write_all(HEADER.as_bytes())?;
    for number in 0..24 {
        let rows = (1..=18_400).map(|id| big_row(&mut rng, id, ","));
        table(out, &format!("t{number:02}"), BIG_COLUMNS, rows)?;
    }
    Ok(())
}

/// 150,000 articles of 60 words, with a FULLTEXT index and two plain ones.
pub fn search(out: &mut dyn Write) -> Result<()> {
    let mut rng = Rng::with_seed(5);
    let mut vocabulary = Vec::new();
    for _ in 0..20_000 {
        let word: String = (0..rng.usize(3..=10)).map(|_| rng.lowercase()).collect();
        vocabulary.push(word);
    }
    let words = |rng: &mut Rng, count: usize| {
        let mut chosen = Vec::new();
        for _ in 0..count {
            // As in a language, a few words are common and most are rare.
            let rank = (vocabulary.len() as f64).powf(rng.f64()) as usize - 1;
            chosen.push(&*vocabulary[rank]);
        }
        chosen.join(" ")
    };
    out.write_all(HEADER.as_bytes())?;
    let columns = "`id` int NOT NULL AUTO_INCREMENT,\n  `author` int NOT NULL,\n  `title` varchar(100) NOT NULL,\n  \
                   `body` text NOT NULL,\n  PRIMARY KEY (`id`),\n  KEY `author` (`author`),\n  \
                   KEY `title` (`title`),\n  FULLTEXT KEY `body` (`body`)";
    let row = |id| {
        let author = rng.u32(1..5000);
        let (title, body) = (words(&mut rng, 4), words(&mut rng, 60));
        format!("({id},{author},'{title}','{body}')")
    };
    table(out, "articles", columns, (1..=150_000).map(row))
}

/// 400,000 rows of `big` in phpMyAdmin's layout: the keys and AUTO_INCREMENT come after the rows.
pub fn export(out: &mut dyn Write) -> Result<()> {
    const ROWS: usize = 400_000;
    /// phpMyAdmin's "maximal length of created query".
    const QUERY_BYTES: usize = 50_000;
    let mut rng = Rng::with_seed(6);
    writeln!(
        out,
        "-- phpMyAdmin SQL Dump

SET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\";
START TRANSACTION;
SET time_zone = \"+00:00\";

/*!40101 SET NAMES utf8mb4 */;

CREATE TABLE `big` (
  `id` int(11) NOT NULL,
  `a` int(11) NOT NULL,
  `b` bigint(20) NOT NULL,
  `c` varchar(32) NOT NULL,
  `pad` varchar(255) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
"
    )?;
    let start = "INSERT INTO `big` (`id`, `a`, `b`, `c`, `pad`) VALUES\n";
    let rows = (1..=ROWS).map(|id| big_row(&mut rng, id, ", "));
    inserts(out, start, ",\n", QUERY_BYTES, rows)?;
    writeln!(
        out,
        "
ALTER TABLE `big`
  ADD PRIMARY KEY (`id`),
  ADD KEY `a` (`a`),
  ADD KEY `b` (`b`),
  ADD KEY `c` (`c`);

ALTER TABLE `big`
  MODIFY `id` int(11) NOT NULL AUTO_INCREMENT, AUTO_INCREMENT={};
COMMIT;",
        ROWS + 1
    )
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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `{name}` WRITE;
/*!40000 ALTER TABLE `{name}` DISABLE KEYS */;
"
    )?;
    let start = format!("INSERT INTO `{name}` VALUES ");
    inserts(out, &start, ",", STATEMENT_BYTES, rows)?;
    writeln!(
        out,
        "/*!40000 ALTER TABLE `{name}` ENABLE KEYS */;\nUNLOCK TABLES;"
    )
}

/// Writes statements of about `length` bytes.
fn inserts(
    out: &mut dyn Write,
    start: &str,
    comma: &str,
    length: usize,
    rows: impl Iterator<Item = String>,
) -> Result<()> {
    let mut rows = rows.peekable();
    while let Some(first) = rows.next() {
        let mut statement = format!("{start}{first}");
        while let Some(row) = rows.next_if(|_| statement.len() < length) {
            statement += comma;
            statement += &row;
        }
        writeln!(out, "{statement};")?;
    }
    Ok(())
}
