//! `source` and LOAD DATA LOCAL: a dump may read files under its own directory, and no others.

use std::os::unix::fs::symlink;

use crate::harness::{Scratch, check_all, on_each_own_server, on_each_server};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v VARBINARY(40));\n";

#[test]
fn source_runs_a_file_in_place() {
    let scratch = Scratch::default();
    let main = format!(
        "{TABLE}SET @v = 'set outside';\nsource parts/a.sql\n\\. parts/b.sql\nSOURCE parts/b.sql;\n"
    );
    let main = scratch.write("main.sql", main);
    scratch.write(
        "parts/a.sql",
        "INSERT INTO t VALUES (1, @v);\nSET @id = 1;\nsource parts/b.sql\n",
    );
    scratch.write(
        "parts/b.sql",
        "SET @id = @id + 1;\nINSERT INTO t VALUES (@id, 'b');\n",
    );
    on_each_server(|db| {
        db.restore()
            .current_dir(scratch.path())
            .arg(&main)
            .run()
            .succeeds();
        let rows = db.column("SELECT CONCAT(id, ' ', v) FROM c.t ORDER BY id");
        assert_eq!(rows, ["1 set outside", "2 b", "3 b", "4 b"]);
    });
}

#[test]
fn a_failure_in_a_sourced_file_names_that_file() {
    let scratch = Scratch::default();
    let main = scratch.write("main.sql", format!("{TABLE}source rows.sql\n"));
    scratch.write(
        "rows.sql",
        "INSERT INTO t VALUES (1, 'a');\n\nINSERT INTO t VALUES (1, 'again');\n",
    );
    on_each_server(|db| {
        db.restore()
            .current_dir(scratch.path())
            .arg(&main)
            .run()
            .exits(1)
            .points_at("rows.sql", 3);
    });
}

#[test]
fn files_that_may_not_or_cannot_be_read_are_refused() {
    let scratch = Scratch::default();
    let outside = scratch.write("outside.sql", "INSERT INTO t VALUES (1, 'outside');\n");
    scratch.write("dump-other/near.sql", "INSERT INTO t VALUES (1, 'near');\n");
    scratch.write("dump/inside.sql", "INSERT INTO t VALUES (1, 'inside');\n");
    let folder = scratch.path().join("dump");
    symlink(&outside, folder.join("link.sql")).unwrap();

    let sandbox = "/*M!999999\\- enable the sandbox mode */";
    let cases = [
        ("", "../outside.sql"),
        ("", outside.to_str().unwrap()),
        ("", "../dump-other/near.sql"),
        ("", "link.sql"),
        ("", "absent.sql"),
        (sandbox, "inside.sql"),
    ];
    on_each_server(|db| {
        check_all(cases, |(first_line, path)| {
            for read in [
                format!("source {path}"),
                format!("LOAD DATA LOCAL INFILE '{path}' INTO TABLE t;"),
            ] {
                let main = scratch.write("dump/main.sql", format!("{first_line}\n{TABLE}{read}\n"));
                db.assert_untouched(db.restore().current_dir(&folder).arg(main), 3)
                    .points_at("main.sql", 3);
            }
        });
    });
}

#[test]
fn a_file_that_sources_itself_is_refused() {
    let scratch = Scratch::default();
    let file = scratch.write("loop.sql", format!("{TABLE}source loop.sql\n"));
    on_each_server(|db| {
        db.assert_untouched(db.restore().current_dir(scratch.path()).arg(&file), 3)
            .points_at("loop.sql", 2);
    });
}

#[test]
fn load_data_local_ends_as_the_client_leaves_it() {
    let scratch = Scratch::default();
    scratch.write(
        "rows.tsv",
        b"1\tplain\n2\t\\N\n3\ttab\\there \xff\n1\tduplicate, ignored\n",
    );
    scratch.write("more/rows.csv", "id,hex\r\n4,\"00FF\"\r\n5,\"2C\"\r\n");
    let script = format!(
        "{TABLE}CREATE TABLE u LIKE t;
         LOAD DATA LOCAL INFILE 'rows.tsv' INTO TABLE t CHARACTER SET binary;
         LOAD DATA LOCAL INFILE 'more/rows.csv' REPLACE INTO TABLE u FIELDS TERMINATED BY ',' ENCLOSED BY '\"'
           LINES TERMINATED BY '\\r\\n' IGNORE 1 LINES (id, @hex) SET v = UNHEX(@hex);
         INSERT INTO u SELECT * FROM t;\n"
    );
    let script = scratch.write("load.sql", script);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        db.assert_restores(
            db.restore().current_dir(scratch.path()).arg(&script),
            &expected,
        );
        assert_eq!(db.count("c.u"), 5);

        db.wipe();
        db.execute("SET GLOBAL local_infile = 0");
        let run = db.restore().current_dir(scratch.path()).arg(&script).run();
        db.execute("SET GLOBAL local_infile = 1");
        run.exits(1).says("local_infile");
        assert_eq!(db.tables("c"), [""; 0]);
    });
}
