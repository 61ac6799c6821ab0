//! The JSON summary as a receipt.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::binary::{Restow, Run};
use crate::harness::{Scratch, on_each_server};
use crate::samples::{gzip, small_tables, zstd};

/// What a shell command in `folder` prints before its first blank.
fn first_word(folder: &Path, command: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).env("LC_ALL", "C");
    let output = shell.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command} failed");
    let text = String::from_utf8(output.stdout).unwrap();
    text.split(' ').next().unwrap().into()
}

fn summary(run: &Run) -> Value {
    run.json("summary").remove(0)
}

#[test]
fn each_input_has_the_digest_that_sha256sum_gives() {
    let scratch = Scratch::default();
    let script = small_tables(5000);
    scratch.write("plain.sql", &script);
    scratch.write("packed.sql.gz", gzip(script.as_bytes()));
    scratch.write("packed.sql.zst", zstd(script.as_bytes()));
    scratch.write("folder/b.sql", "CREATE TABLE b (id INT);");
    scratch.write("folder/a.sql.gz", gzip(b"CREATE TABLE a (id INT);"));
    scratch.write("outer.sql", "source plain.sql\n");
    let digest = |name: &str| first_word(scratch.path(), &format!("sha256sum {name}"));
    let plan = || {
        Restow::new("plan")
            .arg("--json")
            .current_dir(scratch.path())
    };

    for name in ["plain.sql", "packed.sql.gz", "packed.sql.zst"] {
        let run = plan().arg(name).run().succeeds();
        let expected = json!([{ "file": name, "sha256": digest(name) }]);
        assert_eq!(summary(&run)["inputs"], expected, "{run}");

        let bytes = std::fs::read(scratch.path().join(name)).unwrap();
        let run = plan().arg("-").piping(bytes).run().succeeds();
        let expected = json!([{ "file": "standard input", "sha256": digest(name) }]);
        assert_eq!(summary(&run)["inputs"], expected, "{run}");
    }

    let run = plan().arg("folder").run().succeeds();
    let of_listing = first_word(scratch.path(), "cd folder && sha256sum * | sha256sum");
    let expected = json!([{ "file": "folder", "sha256": of_listing }]);
    assert_eq!(summary(&run)["inputs"], expected, "{run}");

    let run = plan().arg("outer.sql").run().succeeds();
    let inputs = &summary(&run)["inputs"];
    assert_eq!(inputs[0]["sha256"], digest("outer.sql"), "{run}");
    assert_eq!(inputs[1]["sha256"], digest("plain.sql"), "{run}");
}

#[test]
fn the_summary_says_when_with_what_and_where() {
    let scratch = Scratch::default();
    let script = scratch.write("small.sql", small_tables(2));
    on_each_server(|db| {
        let commands = [
            (db.restore(), json!(["row_counts"])),
            (db.verify(), json!(["objects", "row_counts", "indexes"])),
        ];
        for (command, compared) in commands {
            let before = SystemTime::now() - Duration::from_millis(1);
            let run = command.arg("--json").arg(&script).run().succeeds();
            let summary = summary(&run);
            let time = |field: &str| humantime::parse_rfc3339(summary[field].as_str().unwrap());
            let (started, ended) = (time("started_at").unwrap(), time("ended_at").unwrap());
            assert!(before <= started && started <= ended, "{run}");
            assert!(ended <= SystemTime::now(), "{run}");
            assert_eq!(summary["restow_version"], env!("CARGO_PKG_VERSION"));
            assert_eq!(summary["compared"], compared);

            let target = &summary["target"];
            assert_eq!(target["address"], format!("{}:{}", db.host, db.port));
            assert_eq!(target["version"], db.value("SELECT VERSION()"));
            assert_eq!(target["hostname"], db.value("SELECT @@hostname"));
            let server_id = db.value("SELECT @@server_id");
            assert_eq!(target["server_id"].to_string(), server_id);
        }
    });
}
