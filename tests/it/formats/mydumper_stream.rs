//! What `mydumper --stream` writes.

use std::fs;

use super::plan;
use crate::deep::assert_all_same;
use crate::harness::{Scratch, check_all, on_own_server};
use crate::real_dumps::dumps;
use crate::samples::{gzip, zstd};
use crate::server::Flavor;

fn framed(name: &str, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let header = format!("\n-- {name} {}\n", bytes.as_ref().len());
    [header.as_bytes(), bytes.as_ref()].concat()
}

/// In the order in which a dump's threads might finish them.
fn files() -> Vec<Vec<u8>> {
    let load = "LOAD DATA LOCAL INFILE 'c.a b.00001.dat' INTO TABLE `a b`;\n";
    // This row holds what looks like the start of the last file.
    let row = b"INSERT INTO `a b` VALUES (1,'\n-- metadata 0\n');\n";
    vec![
        framed("metadata.header", "# Started dump at: 1\n[config]\n"),
        framed("c.a b.00000.sql", row),
        framed("metadata.partial.0", "[`c`.`a b`]\nrows = 1\n"),
        framed("c.a b.00001.dat.zst", zstd(b"2\tb\n3\tc\n")),
        framed("c.a b.00001.sql.gz", gzip(load.as_bytes())),
        framed(
            "c.a b-schema.sql",
            "CREATE TABLE `a b` (id INT PRIMARY KEY, v TEXT);\n",
        ),
        framed("c-schema-create.sql", "CREATE DATABASE `c`;\n"),
        framed("metadata", "[`c`.`a b`]\nrows = 3\n# Finished dump at: 2\n"),
    ]
}

#[test]
fn a_stream_is_restored_as_its_directory_would_be() {
    on_own_server(Flavor::MariaDb, |db| {
        for stream in [files().concat(), gzip(&files().concat())] {
            db.drop_databases();
            let restore = db.connected("restore").args(["--strict", "-"]);
            restore.piping(stream).run().succeeds();
            let values = db.column("SELECT v FROM c.`a b` ORDER BY id");
            assert_eq!(values, ["\n-- metadata 0\n", "b", "c"]);
        }
    });
}

#[test]
fn a_stream_that_is_cut_or_lacks_a_file_is_refused() {
    let scratch = Scratch::default();
    let whole = files().concat();
    let mut ends = Vec::new();
    let mut start = 0;
    for file in files() {
        ends.extend([start + 6, start + file.len() - 1, start + file.len()]);
        start += file.len();
    }
    check_all(&ends[1..ends.len() - 1], |&&end| {
        let stream = scratch.write("stream", &whole[..end]);
        plan(&stream).run().exits(3).says("stream is cut short");
    });

    let mut lacking = files();
    lacking.remove(1);
    let run = plan(&scratch.write("stream", lacking.concat())).run();
    run.exits(3).says("should have 3 rows");
    let names_alone = [framed("metadata.header", ""), framed("metadata", "")];
    let run = plan(&scratch.write("stream", names_alone.concat())).run();
    run.exits(3).says("NO_STREAM");
}

#[test]
fn a_stream_of_mydumper_1_0() {
    let Some(dumps) = dumps() else { return };
    let stream = fs::read(dumps.join("mydumper-1.0.stream")).unwrap();
    on_own_server(Flavor::MariaDb, |db| {
        let restore = db.connected("restore").arg("-");
        restore.piping(stream.clone()).run().succeeds();
        assert_eq!(db.count("w.a"), 2);
        // The trigger would have made 9 of it.
        assert_eq!(db.value("SELECT * FROM w.b"), "3");
        let verify = db.connected("verify").args(["--deep", "--json", "-"]);
        assert_all_same(&verify.piping(stream).run());
    });
}
