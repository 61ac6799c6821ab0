//! The first line of `plan`.

use crate::binary::Restow;
use crate::harness::{Scratch, on_own_server};
use crate::real_dumps::dumps;
use crate::samples::shop;
use crate::server::Build;

#[test]
fn a_real_dump_gives_its_dumper_server_date_and_position() {
    let scratch = Scratch::default();
    on_own_server(Build::MySql, |db| {
        let dump = scratch.write("dump.sql", db.dump(&["--source-data=2", "c"]));
        let status = db.rows("SHOW BINARY LOG STATUS").remove(0);
        let run = Restow::new("plan")
            .arg("--json")
            .arg(&dump)
            .run()
            .succeeds();
        let found = &run.json("provenance")[0];
        let version = db.value("SELECT VERSION()");
        assert_eq!(found["dumper"], format!("mysqldump {version}"));
        assert_eq!(found["server_version"], version);
        assert!(found["date"].as_str().unwrap().starts_with("20"), "{found}");
        assert_eq!(found["binlog_file"], status[0]);
        assert_eq!(found["binlog_position"].to_string(), status[1]);

        let text = Restow::new("plan").arg(&dump).run().succeeds().stdout;
        assert!(
            text.starts_with(&format!("from         mysqldump {version}; server")),
            "{text}"
        );
    });
    let text = Restow::new("plan").arg(shop()).run().succeeds().stdout;
    assert!(
        text.starts_with("from         the dump does not say\n"),
        "{text}"
    );
}

#[test]
fn a_directorys_metadata_gives_its_own_position_and_not_its_sources() {
    for position in [
        "SHOW MASTER STATUS:\n\tLog: bin.000007\n\tPos: 154\n\tGTID:a:1-5,\nb:1\n\nSHOW SLAVE STATUS:\n\tLog: other.000001\n\tPos: 4\n",
        "[source]\n# SOURCE_LOG_FILE = \"bin.000007\"\n# SOURCE_LOG_POS = 154\n# executed_gtid_set = \"a:1-5,b:1\"\n\
         [replication]\n# SOURCE_LOG_POS = 4\n",
    ] {
        let folder = Scratch::default();
        folder.write("c-schema-create.sql", "CREATE DATABASE c;\n");
        let date = "2024-05-06 07:08:09";
        folder.write(
            "metadata",
            format!("# Started dump at: {date}\n{position}# Finished dump at: {date}\n"),
        );
        let text = Restow::new("plan")
            .arg(folder.path())
            .run()
            .succeeds()
            .stdout;
        let expected =
            format!("mydumper or Dumpling; {date}; binary log bin.000007 at 154; GTID a:1-5,b:1\n");
        assert!(text.contains(&expected), "{text}");
    }
}

#[test]
fn a_shell_dump_gives_what_its_manifest_has() {
    let Some(dumps) = dumps() else { return };
    let run = Restow::new("plan")
        .arg("--json")
        .arg(dumps.join("shell/instance-8.0.21.tar.gz"))
        .run()
        .succeeds();
    let found = &run.json("provenance")[0];
    assert_eq!(found["dumper"], "MySQL Shell 8.0.21");
    assert!(
        found["server_version"]
            .as_str()
            .unwrap()
            .starts_with("5.7."),
        "{found}"
    );
}
