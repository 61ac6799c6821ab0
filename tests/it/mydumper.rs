//! mydumper directories: real ones from version 0.10, and small ones in the layout of 1.0.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::binary::Restow;
use crate::harness::{
    Db, Scratch, check_all, on_each_own_server, on_each_server, on_own_server, skip,
};
use crate::samples::{gzip, shop, zstd};
use crate::server::{Flavor, find_program};
use crate::state::State;

/// mydumper rewrites the bodies of stored programs, so those are checked by running them.
fn without_programs(state: State) -> State {
    let programs = ["trigger `", "function ", "procedure ", "event "];
    state.filtered(|heading| !programs.iter().any(|kind| heading.starts_with(kind)))
}

#[track_caller]
fn assert_restores_directory(db: &Db, directory: &Path, expected: &State) {
    db.drop_databases();
    let run = db.connected("restore").arg(directory).run().succeeds();
    if let Some(difference) = expected.diff(&without_programs(db.snapshot())) {
        panic!("wrong end state:\n{difference}\n{run}");
    }
}

#[test]
fn real_directories_restore_what_was_dumped() {
    let Some(mydumper) = find_program("mydumper") else {
        return skip("mydumper is not installed");
    };
    on_own_server(Flavor::MariaDb, |db| {
        let variants: [&[&str]; 3] = [
            &[],
            &["--compress", "--rows=100"],
            &["--build-empty-files", "--insert-ignore"],
        ];
        check_all(variants, |flags| {
            db.wipe();
            db.client_load(&shop());
            db.execute(
                "USE c; CREATE TABLE many (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_1000",
            );
            db.execute("ANALYZE TABLE c.many"); // chunks are cut by the estimated count
            let expected = without_programs(db.snapshot());

            let scratch = Scratch::default();
            let directory = scratch.path().join("dump");
            let mut command = Command::new(&mydumper);
            command
                .arg("--defaults-file")
                .arg(scratch.write("empty.cnf", "[client]\n"));
            command.args([
                "-h",
                &db.host,
                "-P",
                &db.port.to_string(),
                "-u",
                "root",
                "-B",
                "c",
                "-G",
                "-E",
                "-R",
            ]);
            let output = command
                .args(*flags)
                .arg("-o")
                .arg(&directory)
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "mydumper failed: {}",
                String::from_utf8_lossy(&output.stderr)
            );

            assert_restores_directory(db, &directory, &expected);
            db.execute("CALL c.clear_audit(); INSERT INTO c.orders VALUES (9, 1, c.with_tax(10))");
            assert_eq!(db.column("SELECT order_id FROM c.audit"), ["9"]);
            assert_eq!(
                db.column("SELECT event_name FROM information_schema.events"),
                ["nightly"]
            );
        });
    });
}

const HEADER: &str = "/*!40101 SET NAMES binary*/;
/*!40014 SET FOREIGN_KEY_CHECKS=0*/;
/*!40101 SET SQL_MODE='NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'*/;
/*!40103 SET TIME_ZONE='+00:00' */;
";

const METADATA: &str = "# Started dump at: 2025-01-02 03:04:05
[config]
quote-character = BACKTICK

[myloader_session_variables]
SQL_MODE='NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION' /*!40101

[`c_shop`.`item`]
real_table_name=item
rows = 3

[`c_shop`.`empty`]
real_table_name=empty
rows = 0

[`c_shop`.`a_top`]
real_table_name=a_top
rows = 0
is_view = 1

[`c_shop`.`b_base`]
real_table_name=b_base
rows = 0
is_view = 1

[`mydumper_0`.`mydumper_1`]
real_table_name=x.y
rows = 1
[config]
max-statement-size = 398
num-sequences = 0
# Finished dump at: 2025-01-02 03:04:06
";

/// A dump in the layout of mydumper 1.0, and a script with the same statements for the client.
struct Dump {
    folder: Scratch,
    script: String,
}

impl Dump {
    fn new() -> Dump {
        let mut dump = Dump {
            folder: Scratch::default(),
            script: String::new(),
        };
        dump.folder.write("metadata", METADATA);
        dump.add(
            "c",
            "c_shop-schema-create.sql",
            "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `c_shop`;",
        );
        dump.add(
            "c",
            "mydumper_0-schema-create.sql",
            "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `c_a.b`;",
        );
        dump.add(
            "c_a.b",
            "mydumper_0.mydumper_1-schema.sql",
            "CREATE TABLE `x.y` (`id` int PRIMARY KEY);",
        );
        dump.add(
            "c_a.b",
            "mydumper_0.mydumper_1.00000.sql",
            "INSERT INTO `x.y` VALUES(1)\n;",
        );

        let item = "CREATE TABLE `item` (\n`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY,\n`name` varchar(20),\n\
                    `data` blob\n) DEFAULT CHARSET=utf8mb4;";
        dump.add("c_shop", "c_shop.item-schema.sql", item);
        dump.add(
            "c_shop",
            "c_shop.empty-schema.sql",
            "CREATE TABLE `empty` (`id` int);",
        );
        let rows = "INSERT INTO `item` VALUES(0,\"Zoë\",_binary \"\\0\\'\\\\\\n\")\n,(1,\"a;\\n\\\"b\\\"\",NULL)\n;";
        dump.add("c_shop", "c_shop.item.00000.sql", rows);
        dump.add(
            "c_shop",
            "c_shop.item.00001.00002.sql",
            "INSERT INTO `item` VALUES(2,\"📦\",\"\")\n;",
        );

        // By name, the view on a view comes first.
        let views = [("a_top", "`b_base`"), ("b_base", "`item`")];
        for (view, _) in views {
            let placeholder =
                format!("CREATE TABLE IF NOT EXISTS `{view}`(\n`id` int\n) ENGINE=MEMORY;");
            dump.add("c_shop", &format!("c_shop.{view}-schema.sql"), &placeholder);
        }
        for (view, source) in views {
            let sql = format!(
                "DROP TABLE IF EXISTS `{view}`;\nDROP VIEW IF EXISTS `{view}`;\n\
                 SET @PREV_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT;\nSET character_set_client = utf8mb4;\n\
                 SET collation_connection = utf8mb4_general_ci;\n\
                 CREATE VIEW `{view}` AS select {source}.`id` AS `id` from {source};\n\
                 SET character_set_client = @PREV_CHARACTER_SET_CLIENT;"
            );
            dump.add("c_shop", &format!("c_shop.{view}-schema-view.sql"), &sql);
        }

        // There is no DELIMITER: a space after `;` marks it as part of the body.
        let trigger = "SET character_set_client = utf8mb4;\nSET collation_connection = utf8mb4_general_ci;\n\
                       CREATE TRIGGER shout BEFORE INSERT ON item FOR EACH ROW\n\
                       BEGIN\n  SET NEW.name = UPPER(NEW.name); \n  SET NEW.data = 'fired'; \nEND;\n";
        dump.folder.write(
            "c_shop.item-schema-triggers.sql",
            format!("{HEADER}{trigger}"),
        );
        dump
    }

    fn add(&mut self, database: &str, file: &str, sql: &str) {
        self.folder.write(file, format!("{HEADER}{sql}\n"));
        self.script += &format!("USE `{database}`;\n{HEADER}{sql}\n");
    }

    fn expected(&self, db: &Db) -> State {
        let trigger = "CREATE TRIGGER shout BEFORE INSERT ON item FOR EACH ROW SET @unused = 1;\n";
        let scratch = Scratch::default();
        db.wipe();
        db.client_load(&scratch.write("twin.sql", format!("{}{trigger}", self.script)));
        db.execute("DROP DATABASE c");
        without_programs(db.snapshot())
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.folder.path().join(file)).unwrap();
    }

    fn compress(&self, file: &str, suffix: &str, compress: fn(&[u8]) -> Vec<u8>) {
        self.folder.write(
            &format!("{file}.{suffix}"),
            compress(&fs::read(self.folder.path().join(file)).unwrap()),
        );
        self.remove(file);
    }

    fn restore(&self, db: &Db) -> Restow {
        db.connected("restore").arg(self.folder.path())
    }
}

#[test]
fn aliased_names_chunks_views_and_triggers() {
    let dump = Dump::new();
    on_each_server(|db| {
        assert_restores_directory(db, dump.folder.path(), &dump.expected(db));
        db.execute("INSERT INTO c_shop.item VALUES (9, 'new', NULL)");
        assert_eq!(
            db.rows("SELECT name, data FROM c_shop.item WHERE id = 9"),
            [["NEW", "fired"]]
        );
    });
}

#[test]
fn compressed_files() {
    let dump = Dump::new();
    for file in [
        "c_shop-schema-create.sql",
        "c_shop.item.00000.sql",
        "c_shop.a_top-schema-view.sql",
    ] {
        dump.compress(file, "zst", zstd);
    }
    for file in ["c_shop.item-schema.sql", "c_shop.item.00001.00002.sql"] {
        dump.compress(file, "gz", gzip);
    }
    on_each_server(|db| assert_restores_directory(db, dump.folder.path(), &dump.expected(db)));
}

#[test]
fn rows_as_csv_and_as_load_data() {
    let dump = Dump::new();
    let load = |file: &str, dialect: &str| {
        format!(
            "{HEADER}LOAD DATA LOCAL INFILE '{file}' INTO TABLE `item` CHARACTER SET binary FIELDS {dialect} \
             ESCAPED BY '\\\\' LINES STARTING BY '' TERMINATED BY '\\n' (`id`,`name`,`data`);\n"
        )
    };
    let folder = &dump.folder;
    folder.write(
        "metadata",
        METADATA.replace("BACKTICK\n", "BACKTICK\nlocal-infile = 1\n"),
    );
    folder.write(
        "c_shop.item.00000.sql",
        load(
            "c_shop.item.00000.dat",
            r#"TERMINATED BY ',' ENCLOSED BY '"'"#,
        ),
    );
    folder.write(
        "c_shop.item.00000.dat",
        "0,\"Zoë\",\"\\0\\'\\\\\\n\"\n1,\"a;\\n\\\"b\\\"\",\\N\n",
    );
    let packed = "c_shop.item.00001.00002.dat.zst";
    folder.write(
        "c_shop.item.00001.00002.sql",
        load(packed, r"TERMINATED BY '\t' ENCLOSED BY ''"),
    );
    folder.write(packed, zstd("2\t📦\t\n".as_bytes()));
    on_each_own_server(|db| assert_restores_directory(db, folder.path(), &dump.expected(db)));

    dump.remove("c_shop.item.00000.dat");
    Restow::new("plan")
        .arg(folder.path())
        .run()
        .exits(3)
        .says("c_shop.item.00000.dat");
}

#[test]
fn an_unfinished_dump_is_refused_unless_allowed() {
    let dump = Dump::new();
    dump.remove("metadata");
    dump.folder
        .write("metadata.partial", METADATA.split("\n[`").next().unwrap());
    on_each_server(|db| {
        db.assert_untouched(dump.restore(db), 3)
            .says("metadata.partial");
        dump.restore(db).arg("--allow-incomplete").run().succeeds();
        assert_eq!(db.count("c_shop.item"), 3);
    });
}

#[test]
fn missing_and_cut_data_files_are_refused() {
    on_each_server(|db| {
        let dump = Dump::new();
        dump.remove("mydumper_0.mydumper_1.00000.sql");
        db.assert_untouched(dump.restore(db), 3)
            .says_any(&["x.y", "mydumper_1"]);

        let dump = Dump::new();
        dump.remove("c_shop.item.00001.00002.sql");
        db.assert_untouched(dump.restore(db), 3).says("item");

        let dump = Dump::new();
        dump.folder.write(
            "c_shop.item.00001.00002.sql",
            format!("{HEADER}INSERT INTO `item` VALUES(2,\"cu"),
        );
        db.assert_untouched(dump.restore(db), 3)
            .points_at("c_shop.item.00001.00002.sql", 5);
    });
}

#[test]
fn more_rows_than_recorded_is_a_difference() {
    let dump = Dump::new();
    dump.folder
        .write("metadata", METADATA.replace("rows = 3", "rows = 2"));
    on_each_server(|db| {
        dump.restore(db).run().exits(5).says("item");
    });
}

#[test]
fn selection_and_renaming_use_the_real_names() {
    let dump = Dump::new();
    on_each_server(|db| {
        dump.restore(db)
            .args(["--include", "c_shop.item", "--rename", "c_shop=c_copy"])
            .run()
            .succeeds();
        assert_eq!(db.databases(), ["c", "c_copy"]);
        assert_eq!(db.tables("c_copy"), ["item"]);
        assert_eq!(db.count("c_copy.item"), 3);
    });
}
