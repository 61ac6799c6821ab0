//! Random scripts: the client against restow, at several widths.
//!
//! A failure prints its seed and saves its scripts. `RESTOW_SEED=N` starts from that seed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::binary::Restow;
use crate::generator::{Generator, Style};
use crate::harness::{Db, Scratch, check_all, on_each_server, soak, variable};
use crate::server::Flavor;

const STEPS: usize = 60;

/// The quick run always takes the same seeds, so that it fails only when the code changes.
fn seeds(quick: u64) -> Range<u64> {
    let fresh = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .expect("a clock")
            .as_secs()
            * 1000
    };
    let given = variable("RESTOW_SEED").map(|seed| seed.parse().expect("RESTOW_SEED is a number"));
    let first = given.unwrap_or_else(|| if soak() { fresh() } else { 0 });
    first..first + if soak() { quick * 25 } else { quick }
}

#[test]
fn into_an_empty_target() {
    on_each_server(|db| {
        check_all(seeds(9), |&seed| {
            let statements = Generator::new(seed, db.flavor, false).script(STEPS);
            Case::new(db, "empty", seed).compare(statements, &["1", "4", "16"]);
        });
    });
}

/// As a nightly refresh does: the tables, keys and triggers of the last run are still there.
#[test]
fn over_the_result_of_the_same_script() {
    on_each_server(|db| {
        check_all(seeds(3), |&seed| {
            let statements = Generator::new(seed, db.flavor, true).script(STEPS);
            Case::new(db, "again", seed)
                .after(statements.clone())
                .compare(statements, &["3", "16"]);
        });
    });
}

/// The script writes to tables whose triggers, keys and views it never mentions.
#[test]
fn over_the_result_of_an_earlier_script() {
    on_each_server(|db| {
        check_all(seeds(3), |&seed| {
            let mut generator = Generator::new(seed, db.flavor, false);
            let (earlier, later) = (
                generator.script(STEPS * 2 / 3),
                generator.script(STEPS * 2 / 3),
            );
            Case::new(db, "later", seed)
                .after(earlier)
                .compare(later, &["3", "16"]);
        });
    });
}

/// A planner that ran everything in file order would pass the comparisons, and prove nothing.
#[test]
fn dump_like_scripts_are_mostly_planned_in_parallel() {
    let scratch = Scratch::default();
    let (mut parallel, mut serial) = (0, 0);
    for seed in (0..30).filter(|&seed| Generator::style(seed) == Style::Dump) {
        let script = Generator::new(seed, Flavor::MySql, false)
            .script(STEPS)
            .concat();
        // The servers remember the last step per open table, so this setting rightly pins one connection.
        if script.contains("auto_increment_increment") {
            continue;
        }
        let run = Restow::new("plan")
            .arg("--json")
            .arg(scratch.write("random.sql", script))
            .run()
            .succeeds();
        parallel += run.total("parallel_statements");
        serial += run.total("serial_statements");
    }
    assert!(
        parallel > 2 * serial,
        "{parallel} statements in parallel, {serial} serial"
    );
}

struct Case<'a> {
    db: &'a Db,
    /// Holds the scripts, and is kept if the case fails.
    folder: PathBuf,
    /// What the client loads first, to make the target a used one.
    earlier: Option<PathBuf>,
    seed: u64,
}

impl Case<'_> {
    fn new<'a>(db: &'a Db, label: &str, seed: u64) -> Case<'a> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("random-{label}-{}-{seed}", db.flavor));
        fs::create_dir_all(&folder).unwrap();
        Case {
            db,
            folder,
            earlier: None,
            seed,
        }
    }

    fn after(mut self, statements: Vec<String>) -> Self {
        self.earlier = Some(self.load_what_is_valid("earlier.sql", statements));
        self
    }

    fn prepare_target(&self) {
        self.db.wipe();
        if let Some(earlier) = &self.earlier {
            self.db.client_load(earlier);
        }
    }

    fn compare(&self, statements: Vec<String>, widths: &[&str]) {
        let script = self.load_what_is_valid("script.sql", statements);
        let expected = self.db.snapshot();
        for width in widths {
            self.prepare_target();
            let run = self
                .db
                .restore()
                .args(["-j", width])
                .arg(&script)
                .run()
                .succeeds();
            let Some(difference) = expected.diff(&self.db.snapshot()) else {
                continue;
            };
            self.prepare_target();
            self.db.client_load(&script);
            self.db.assert_state(
                &expected,
                "the generator is at fault: the client disagrees with itself",
            );
            panic!("restow disagrees with the client:\n{difference}\n{run}");
        }
    }

    /// Takes out statements that the server rejects until the client loads the script with no error.
    /// The target is left as that load leaves it.
    fn load_what_is_valid(&self, name: &str, mut statements: Vec<String>) -> PathBuf {
        let (script, generated) = (self.folder.join(name), statements.len());
        loop {
            fs::write(&script, statements.concat()).unwrap();
            self.prepare_target();
            let mut client = self.db.client();
            let output = client
                .args(["--force", "c"])
                .stdin(File::open(&script).unwrap())
                .output()
                .unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            let bad_lines: BTreeSet<_> = errors.lines().filter_map(error_line).collect();
            if bad_lines.is_empty() {
                assert!(output.status.success(), "the client failed: {errors}");
                return script;
            }
            let (before, mut line) = (statements.len(), 1);
            statements.retain(|statement| {
                let first = line;
                line += statement.lines().count();
                bad_lines.range(first..line).next().is_none()
            });
            let left = statements.len();
            assert!(
                left < before && left > generated / 2,
                "the generator is at fault: {errors:.3000}"
            );
        }
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "RESTOW_SEED={} failed on {}; see {}",
                self.seed,
                self.db.flavor,
                self.folder.display()
            );
        } else {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// The line in `ERROR 1062 (23000) at line 7: ...`.
fn error_line(message: &str) -> Option<usize> {
    message
        .strip_prefix("ERROR ")?
        .split_once(" at line ")?
        .1
        .split(':')
        .next()?
        .parse()
        .ok()
}
