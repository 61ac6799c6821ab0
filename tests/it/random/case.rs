//! One seed's case: its scripts, the client's run, restow's run and the verdict.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::failed_run::FailedRun;
use crate::binary::{Restow, Run};
use crate::deep::objects_with;
use crate::generator::{Generator, Script, Style, Target};
use crate::harness::{Db, soak, variable};
use crate::state::State;

/// Loaded with `--force` before each run of the script, to make the target a used one.
const EARLIER: &str = "earlier.sql";
const SCRIPT: &str = "script.sql";
const SHRUNK: &str = "shrunk.sql";
const EXTRACTED: &str = "extracted.sql";
const CAUSE: &str = "cause.txt";

#[derive(Clone, Copy, Debug)]
enum Mode {
    IntoAnEmptyTarget,
    /// As a nightly refresh does: the tables, keys and triggers of the last run are still there.
    OverItsOwnResult,
    /// The script writes to tables whose triggers, keys and views it never mentions.
    OverAnEarlierScript,
    /// As the last, but the client stops half-way.
    Failing,
}

// Seeds go round these lists. Their lengths have no common factor, so every combination comes up.
const MODES: [Mode; 7] = [
    Mode::IntoAnEmptyTarget,
    Mode::OverAnEarlierScript,
    Mode::Failing,
    Mode::IntoAnEmptyTarget,
    Mode::OverAnEarlierScript,
    Mode::Failing,
    Mode::OverItsOwnResult,
];
const STYLES: [Style; 3] = [Style::Dump, Style::Migration, Style::Stateful];
const WIDTHS: [&str; 5] = ["4", "8", "1", "3", "16"];
const LOCAL_INFILE: [&str; 4] = ["ON", "ON", "ON", "OFF"];
/// In the quick run, only some cases are also swapped in and verified. The others are extracted.
const OTHER_CHECKS_EVERY: u64 = 2;

fn in_turn<T: Copy>(items: &[T], seed: u64) -> T {
    items[(seed % items.len() as u64) as usize]
}

/// Counts that show whether the cases test what they are meant to.
#[derive(Default)]
pub struct Tally {
    /// In scripts that are meant to load.
    pub statements: usize,
    pub rejected_statements: usize,
    stopped_the_client: usize,
    refused_before_any_write: usize,
    swaps: usize,
    refused_swaps: usize,
    /// Objects, by `verify --deep`.
    same: usize,
    not_judged: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} stopped the client, of which restow left {} untouched; \
             {} of {} other statements were taken out as invalid; {} of {} swaps were refused; \
             {} objects were the same and {} not judged",
            self.stopped_the_client,
            self.refused_before_any_write,
            self.rejected_statements,
            self.statements,
            self.refused_swaps,
            self.swaps,
            self.same,
            self.not_judged
        )
    }
}

pub struct Case<'a> {
    db: &'a Db,
    target: Target,
    seed: u64,
    mode: Mode,
    style: Style,
    width: &'static str,
    pub local_infile: &'static str,
    /// Holds the scripts, and is kept if the case fails.
    folder: PathBuf,
}

impl Case<'_> {
    pub fn new(db: &Db, target: Target, seed: u64) -> Case<'_> {
        let folder = format!("random-{}-{seed}", db.build);
        Case {
            db,
            target,
            seed,
            mode: in_turn(&MODES, seed),
            style: in_turn(&STYLES, seed),
            width: in_turn(&WIDTHS, seed),
            local_infile: in_turn(&LOCAL_INFILE, seed),
            folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder),
        }
    }

    /// The error is one line that names the case, its cause and its folder.
    pub fn run(&self, tally: &mut Tally) -> Result<(), String> {
        let _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(&self.folder).expect("a folder for the case");
        let mut script = self.generate();
        let Err(details) = self.judge(&mut script, tally) else {
            let _ = fs::remove_dir_all(&self.folder);
            return Ok(());
        };
        if variable("RESTOW_SHRINK").is_some_and(|value| value == "1") {
            self.write(SHRUNK, &self.shrink(script.clone(), &details));
            self.write(SCRIPT, &script);
        }
        let label = format!(
            "{} seed {} ({:?}, {:?}, -j {}, local_infile {})",
            self.db.build, self.seed, self.mode, self.style, self.width, self.local_infile
        );
        fs::write(self.folder.join(CAUSE), format!("{label}: {details}\n")).expect("a file");
        let cause = details.lines().next().unwrap_or_default();
        Err(format!(
            "{label}: {cause:.200}; see {}",
            self.folder.display()
        ))
    }

    /// Returns the script to judge, and writes the earlier one if the mode has one.
    fn generate(&self) -> Script {
        let mut generator = Generator::new(self.seed, self.target);
        match self.mode {
            Mode::IntoAnEmptyTarget => generator.script(self.style),
            Mode::OverItsOwnResult => {
                let script = generator.repeatable_script(self.style);
                self.write(EARLIER, &script);
                script
            }
            Mode::OverAnEarlierScript => {
                self.write(EARLIER, &generator.earlier_script());
                generator.script(self.style)
            }
            Mode::Failing => {
                self.write(EARLIER, &generator.earlier_script());
                generator.failing_script(self.style)
            }
        }
    }

    /// The error begins with the kind of failure, which ends at a colon or with the line.
    fn judge(&self, script: &mut Script, tally: &mut Tally) -> Result<(), String> {
        // The harness panics when restow hangs or panics, and the other seeds must still run.
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            if let Mode::Failing = self.mode {
                return self.judge_failing(script, tally);
            }
            self.load_what_is_valid(script, tally)?;
            self.judge_loaded(tally)
        }));
        verdict.unwrap_or_else(|panic| match panic.downcast::<String>() {
            Ok(message) => Err(*message),
            Err(_) => Err("the test panicked".into()),
        })
    }

    /// Leaves out ever shorter runs of statements, as long as the same kind of failure stays.
    fn shrink(&self, mut script: Script, details: &str) -> Script {
        let kind = details.split([':', '\n']).next().unwrap_or_default();
        for length in [8, 3, 1] {
            let mut end = script.statements.len();
            while end > 0 {
                let start = end.saturating_sub(length);
                let mut shorter = script.clone();
                shorter.statements.drain(start..end);
                let verdict = self.judge(&mut shorter, &mut Tally::default());
                if verdict.is_err_and(|details| details.starts_with(kind)) {
                    script = shorter;
                }
                end = start.min(script.statements.len());
            }
        }
        script
    }

    /// The client has just loaded the script. restow must succeed too, and leave the same.
    fn judge_loaded(&self, tally: &mut Tally) -> Result<(), String> {
        let expected = self.db.snapshot();
        self.prepare_target();
        let run = self.restore();
        if run.code != 0 {
            let error = run.stderr.lines().find(|line| line.contains("error"));
            let error = error.unwrap_or_default();
            return Err(format!(
                "exit {} where the client succeeds: {error}\n{run}",
                run.code
            ));
        }
        if let Some(difference) = expected.diff(&self.db.snapshot()) {
            self.prepare_target();
            self.db.client_load(&self.folder.join(SCRIPT));
            if let Some(difference) = expected.diff(&self.db.snapshot()) {
                return Err(format!(
                    "the generator is at fault: the client disagrees with itself on {difference}"
                ));
            }
            return Err(format!(
                "exit 0 with another end state: {difference}\n{run}"
            ));
        }
        // Nothing else writes to the target, so a count that is too high is a wrong expectation.
        if run.stderr.contains("more rows") {
            return Err(format!("a false warning of more rows\n{run}"));
        }
        if soak() || self.seed.is_multiple_of(OTHER_CHECKS_EVERY) {
            self.judge_deep_verification(&expected, tally)?;
            self.judge_swap(&expected, tally)?;
        }
        if soak() || !self.seed.is_multiple_of(OTHER_CHECKS_EVERY) {
            self.judge_extract(&expected)?;
        }
        Ok(())
    }

    /// The target is right, and must stay as it is.
    fn judge_deep_verification(&self, expected: &State, tally: &mut Tally) -> Result<(), String> {
        let mut command = self.db.verify().args(["--deep", "--json"]);
        // Only the restore itself knows what a used target held.
        if !matches!(self.mode, Mode::IntoAnEmptyTarget) {
            self.prepare_target();
            command = self.db.restore().args(["--verify", "--json"]);
        }
        let run = command.arg(self.folder.join(SCRIPT)).run();
        if run.code != 0 {
            return Err(format!("exit {} from verify --deep\n{run}", run.code));
        }
        tally.same += objects_with(&run, "same").len();
        tally.not_judged += objects_with(&run, "not_judged").len();
        match expected.diff(&self.db.snapshot()) {
            Some(difference) => Err(format!(
                "verify --deep changed the target: {difference}\n{run}"
            )),
            None => Ok(()),
        }
    }

    /// A swap must leave what the client leaves, or else leave the live databases as they were.
    fn judge_swap(&self, expected: &State, tally: &mut Tally) -> Result<(), String> {
        self.prepare_target();
        let before = self.db.snapshot();
        let command = self.db.restore().args(["--swap", "-j", self.width]);
        let run = command.arg(self.folder.join(SCRIPT)).run();
        let wanted = match run.code {
            0 => expected,
            2 => &before,
            code => return Err(format!("exit {code} from a swap\n{run}")),
        };
        tally.swaps += 1;
        tally.refused_swaps += usize::from(run.code != 0);
        match wanted.diff(&self.db.snapshot()) {
            Some(difference) => Err(format!("a swap left another state: {difference}\n{run}")),
            None => Ok(()),
        }
    }

    /// The server takes the script as it is, so translating it for that server must change nothing.
    fn judge_extract(&self, expected: &State) -> Result<(), String> {
        let output = self.folder.join(EXTRACTED);
        let run = Restow::new("extract")
            .args([
                "-D",
                "c",
                "--translate",
                "--target-version",
                &self.db.value("SELECT VERSION()"),
            ])
            .arg(self.folder.join(SCRIPT))
            .stdout(File::create(&output).expect("a writable file"))
            .run();
        if run.code != 0 {
            return Err(format!("exit {} from extract\n{run}", run.code));
        }
        self.prepare_target();
        let loaded = self.db.try_client_load(&output);
        loaded.map_err(|error| format!("the client fails on the extract: {error:.2000}"))?;
        match expected.diff(&self.db.snapshot()) {
            Some(difference) => Err(format!(
                "the extract left another state: {difference}\n{run}"
            )),
            None => Ok(()),
        }
    }

    /// The client may stop before the statement that is meant to fail. Any failure serves.
    fn judge_failing(&self, script: &Script, tally: &mut Tally) -> Result<(), String> {
        self.write(SCRIPT, script);
        self.prepare_target();
        let before = self.every_row();
        let Err(client_error) = self.db.try_client_load(&self.folder.join(SCRIPT)) else {
            return self.judge_loaded(tally);
        };
        tally.stopped_the_client += 1;
        let client_error = client_error.lines().rfind(|line| line.starts_with("ERROR"));
        let client_error = client_error.unwrap_or_default();
        let after_client = self.every_row();

        self.prepare_target();
        let run = self.restore();
        let context = format!("the client: {client_error}\n{run}");
        let after_restow = self.every_row();
        // A quote out of place can make the rest of the file unreadable, and such a file is refused whole.
        let is_refused_as_damaged =
            run.code == 3 && client_error.contains("1064") && after_restow == before;
        if run.code != 1 && !is_refused_as_damaged {
            return Err(format!(
                "exit {} where the client fails\n{context}",
                run.code
            ));
        }
        if after_restow == before {
            tally.refused_before_any_write += 1;
            return Ok(());
        }
        let failed_run = FailedRun {
            script,
            before,
            after_client,
            after_restow,
        };
        let losses = failed_run.losses();
        if losses.is_empty() {
            return Ok(());
        }
        Err(format!(
            "a failed run lost what the client keeps: {}\n{context}",
            losses.join("\n")
        ))
    }

    /// Takes out statements that the server rejects until the client loads the script with no error.
    /// The target is left as that load leaves it.
    fn load_what_is_valid(&self, script: &mut Script, tally: &mut Tally) -> Result<(), String> {
        tally.statements += script.statements.len();
        loop {
            self.write(SCRIPT, script);
            self.prepare_target();
            let errors = self.load_past_errors(SCRIPT);
            if !errors.lines().any(|line| line.starts_with("ERROR")) {
                return Ok(());
            }
            let lines: BTreeSet<_> = errors.lines().filter_map(error_line).collect();
            let count = script.statements.len();
            script.remove_lines(&lines);
            if script.statements.len() == count {
                return Err(format!("the generator is at fault: {errors:.3000}"));
            }
            tally.rejected_statements += count - script.statements.len();
        }
    }

    /// Returns what the client printed on standard error.
    fn load_past_errors(&self, file: &str) -> String {
        let mut client = self.db.client();
        client.args(["--force", "c"]).stdout(Stdio::null());
        client.stdin(File::open(self.folder.join(file)).expect("the script"));
        let output = client.output().expect("a client");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    fn write(&self, file: &str, script: &Script) {
        fs::write(self.folder.join(file), script.bytes()).expect("a writable file");
    }

    fn prepare_target(&self) {
        self.db.wipe();
        if self.folder.join(EARLIER).exists() {
            self.load_past_errors(EARLIER);
        }
    }

    fn restore(&self) -> Run {
        let command = self.db.restore().args(["-j", self.width]);
        command.arg(self.folder.join(SCRIPT)).run()
    }

    fn every_row(&self) -> State {
        State::capture_every_row(self.db, &self.db.databases())
    }
}

/// The line in `ERROR 1062 (23000) at line 7: ...`.
fn error_line(message: &str) -> Option<usize> {
    let (_, rest) = message.strip_prefix("ERROR ")?.split_once(" at line ")?;
    rest.split(':').next()?.parse().ok()
}
