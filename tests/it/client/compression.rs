//! `--compress`, by the server's own word.

use super::as_client;
use crate::harness::{Scratch, check_all, on_each_server};
use crate::server::Flavor;

#[test]
fn the_flags_turn_compression_on_and_off() {
    let scratch = Scratch::default();
    let script = scratch.write("status.sql", "SHOW SESSION STATUS LIKE 'Compression';\n");
    let cases = [
        ("-N", "OFF"),
        ("-NC", "ON"),
        ("-N --compress --skip-compress", "OFF"),
        ("-N --compression-algorithms=zstd,uncompressed", "ON"),
        ("-NC --compression-algorithms=uncompressed", "OFF"),
    ];
    on_each_server(|db| {
        check_all(cases, |(flags, status)| {
            let flags = Vec::from_iter(flags.split(' '));
            let run = as_client(db, &flags, &script).run().succeeds();
            assert_eq!(run.stdout, format!("Compression\t{status}\n"));
        });
    });
}

#[test]
fn large_rows_and_local_files_arrive_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |bytes| String::from_iter((0..bytes).map(|_| random.alphanumeric()));
    let scratch = Scratch::default();
    let lines = (0..300).map(|id| format!("{id}\t{}\n", noise(2000)));
    scratch.write("rows.tsv", String::from_iter(lines));

    let mut sql = String::from(
        "CREATE TABLE loaded (id INT PRIMARY KEY, v TEXT);
         LOAD DATA LOCAL INFILE 'rows.tsv' INTO TABLE loaded;
         CREATE TABLE large (id INT PRIMARY KEY, v LONGTEXT);
         CREATE TABLE many (id INT PRIMARY KEY, v TEXT);\n",
    );
    sql += &format!("INSERT INTO large VALUES (1,'{}');\n", noise(1 << 20));
    sql += &format!("INSERT INTO large VALUES (2,'{}');\n", "ab".repeat(3 << 20));
    // On MySQL, restow itself sends these as LOAD DATA LOCAL.
    for id in 0..3000 {
        sql += &format!("INSERT INTO many VALUES ({id},'{}');\n", noise(200));
    }
    let script = scratch.write("large.sql", sql);
    on_each_server(|db| {
        let expected = db.reference(&script);
        let schema = match db.flavor {
            Flavor::MariaDb => "information_schema",
            Flavor::MySql => "performance_schema",
        };
        let status_query = format!(
            "CREATE TABLE seen (compression TEXT);
             INSERT INTO seen SELECT variable_value FROM {schema}.session_status WHERE variable_name = 'Compression';"
        );
        let inputs = [&script, &scratch.write("seen.sql", status_query)];
        let run = db.restore().arg("-C").args(inputs).run().succeeds();
        assert_eq!(db.value("SELECT compression FROM c.seen"), "ON");
        db.execute("DROP TABLE c.seen");
        db.assert_state(&expected, &run);
    });
}
