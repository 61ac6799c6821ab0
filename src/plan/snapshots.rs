//! The whole plan of every corpus file, compared with the text in `tests/snapshots`.
//! `RESTOW_UPDATE=1 cargo test --lib snapshots` writes them again.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::{Plan, scan};
use crate::input::parts::Input;
use crate::input::store::Store;
use crate::options::Options;
use crate::sql::dialect::Dialect;
use crate::target::{Profile, Survey};

fn describe(file: &Path) -> String {
    let mut options = Options {
        inputs: vec![file.into()],
        ..Options::default()
    };
    options.selection.database = Some("c".into());
    let profile = Profile::offline(Dialect::from_version("10.11.6-MariaDB"));
    let mut store = Store::default();
    let script = Input::open(&options.inputs, &mut store).unwrap();
    let scan = scan(&script, &mut store, &profile, &options).unwrap();
    let survey = Survey {
        databases: vec!["c".into()],
        ..Survey::default()
    };
    let plan = Plan::new(&scan, Some(&survey), &profile, &options);
    let mut text = String::new();
    for (id, (task, node)) in plan.tasks.iter().zip(&plan.nodes).enumerate() {
        let next: Vec<u32> = node.next.iter().map(|edge| edge.task).collect();
        let joins = task.liberties.recast.is_some();
        writeln!(
            text,
            "task {id}: {:?}, {:?}, joins: {joins}, before {next:?}",
            task.mode, task.recovery
        )
        .unwrap();
        for op in &task.ops {
            let object = op
                .object
                .map(|object| scan.objects.shown(object))
                .unwrap_or_default();
            writeln!(
                text,
                "  line {}: {:?} {object}",
                scan.steps[op.step].at.line, op.action
            )
            .unwrap();
        }
    }
    text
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
