//! mydumper's rows as files for `LOAD DATA`.

use std::fmt::Write;

use super::{assert_is_split_and_resumed, plan};
use crate::extract::extracted;
use crate::harness::{Scratch, on_each_own_server};
use crate::samples::zstd;

/// A dump of the one table `c.t`.
fn dump_of(definition: &str, clauses: &str, rows: &str) -> Scratch {
    let folder = Scratch::default();
    let header = "/*!40101 SET NAMES binary*/;\n";
    folder.write(
        "metadata",
        format!("[`c`.`t`]\nrows = {}\n", rows.lines().count()),
    );
    folder.write(
        "c.t-schema.sql",
        format!("{header}CREATE TABLE `t` {definition};\n"),
    );
    folder.write(
        "c.t.00000.sql",
        format!("{header}LOAD DATA LOCAL INFILE 'c.t.00000.dat.zst' INTO TABLE `t` CHARACTER SET binary {clauses};\n"),
    );
    folder.write("c.t.00000.dat.zst", zstd(rows.as_bytes()));
    folder
}

#[test]
fn one_large_file_is_split_if_its_chunks_can_roll_back() {
    let mut rows = String::new();
    for id in 1..=5500 {
        writeln!(rows, "{id}\t{}", format!("{id:032}\\n\\t").repeat(100)).unwrap();
    }
    let columns = "(id INT PRIMARY KEY, v TEXT)";
    let dump = dump_of(&format!("{columns} ENGINE=InnoDB"), "(`id`,`v`)", &rows);
    let scratch = Scratch::default();
    let as_inserts = extracted(dump.path(), &[], &scratch);
    on_each_own_server(|db| {
        db.client_load(&as_inserts);
        assert_eq!(db.count("c.t"), 5500);
        assert_is_split_and_resumed(db, dump.path());
    });

    let dump = dump_of(&format!("{columns} ENGINE=MyISAM"), "(`id`,`v`)", &rows);
    let tasks = plan(dump.path()).arg("-v").run().succeeds().stdout;
    assert_eq!(tasks.matches("load rows into").count(), 1, "{tasks}");
}

#[test]
fn extract_gives_inserts_that_store_the_same() {
    let dump = dump_of(
        "(id INT PRIMARY KEY, v VARCHAR(9) CHARSET utf8mb4, b BLOB, j JSON, f BIT(8), d DECIMAL(4,2))",
        "FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '\\\\' LINES STARTING BY '' TERMINATED BY '\\n' \
         (`id`,`v`,@b,@j,`f`,`d`) SET `b`=UNHEX(@b),`j`=CONVERT(@j USING UTF8MB4)",
        "1,\"é'\\\"\\\\\\0\",00FF,\"[1]\",\"A\",-1.50\n2,\\N,\\N,\\N,\\N,\\N\n",
    );
    let scratch = Scratch::default();
    let as_inserts = extracted(dump.path(), &[], &scratch);
    on_each_own_server(|db| {
        let expected = db.reference(&as_inserts);
        db.assert_restores(db.restore().arg(dump.path()), &expected);
        assert_eq!(db.value("SELECT HEX(b) FROM c.t WHERE id = 1"), "00FF");
    });
}
