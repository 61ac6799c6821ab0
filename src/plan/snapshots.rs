//! The whole plan of every corpus file, compared with the text in `tests/snapshots`.
//! `RESTOW_UPDATE=1 cargo test --lib snapshots` writes them again.

use std::fs;
use std::path::Path;

use super::describe_tasks;
use super::fixture::plan_file;

fn describe(file: &Path) -> String {
    let plan = plan_file(file, "10.11.6-MariaDB", &[]);
    describe_tasks(&plan, |at| format!("line {}", { at.line })).join("\n") + "\n"
}

#[test]
fn every_corpus_file_is_planned_as_recorded() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    for entry in fs::read_dir(tests.join("corpus")).unwrap() {
        let file = entry.unwrap().path();
        if file.extension().is_none_or(|extension| extension != "sql") {
            continue;
        }
        let snapshot = tests
            .join("snapshots")
            .join(file.file_name().unwrap())
            .with_extension("plan");
        if std::env::var_os("RESTOW_UPDATE").is_some() {
            fs::write(&snapshot, describe(&file)).unwrap();
        }
        assert_eq!(
            describe(&file),
            fs::read_to_string(&snapshot).unwrap(),
            "{}",
            file.display()
        );
    }
}
