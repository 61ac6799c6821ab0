//! Across releases: a restore that release 0.1.0 began and did not survive is finished by this build.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::binary::Run;
use crate::fault_scripts::JOURNAL;
use crate::harness::{Db, Scratch, on_each_own_server, soak, variable};
use crate::interference::{Paused, Proxied, first_seed, tally, wait_until};
use crate::proxy::{Action, Dice, Query};
use crate::state::State;
use crate::upgrade_migrations::random_migration;
use crate::upgrade_scripts::{UpgradeScript, upgrade_scripts};

const WIDTHS: [&str; 4] = ["1", "2", "5", "16"];

/// A script, and what is known of it on one server.
struct Job<'a> {
    db: &'a Db,
    released: &'a Path,
    before: PathBuf,
    script: PathBuf,
    expected: State,
    /// How many queries an undisturbed run of the released binary sends, from its first write on.
    queries: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    /// One query is held, and the kill follows at once.
    OneQuery,
    /// Many are held, each at another point of its task, while later tasks overtake them. That leaves
    /// several marks at once, and work that was never begun between them.
    ManyQueries,
}

enum Outcome {
    /// The released binary had done all its work before the kill.
    NothingToResume,
    Finished,
    RefusedByBoth,
}

impl<'a> Job<'a> {
    fn new(db: &'a Db, released: &'a Path, source: &UpgradeScript, scratch: &Scratch) -> Job<'a> {
        let before = scratch.write(&format!("before-{}", source.name), &source.before);
        let script = scratch.write(source.name, &source.sql);
        reset(db, &before);
        db.client_load(&script);
        let expected = db.snapshot();

        reset(db, &before);
        let target = Proxied::watching(db);
        let restore = target.restore().program(released);
        let run = restore.args(["-j", "2"]).arg(&script).run().succeeds();
        db.assert_state(&expected, run);
        let queries = target
            .traffic()
            .events
            .iter()
            .skip_while(|event| !is_first_write(&event.query))
            .count();
        Job {
            db,
            released,
            before,
            script,
            expected,
            queries,
        }
    }

    fn kill_and_resume(&self, seed: u64, moment: Moment) -> Outcome {
        let mut rng = fastrand::Rng::with_seed(seed);
        reset(self.db, &self.before);
        let stop = hold_from(rng.usize(..self.queries), moment, seed);
        let width = random_width(&mut rng);
        let paused = Paused::try_at(self.db, stop, |restore| {
            let restore = restore.program(self.released);
            restore.args(["-j", width]).arg(&self.script)
        });
        let paused = match paused {
            Ok(paused) => paused,
            Err(run) => {
                self.db.assert_state(&self.expected, run.succeeds());
                return Outcome::NothingToResume;
            }
        };
        if moment == Moment::ManyQueries {
            paused.wait_for_quiet();
        }
        let dice = Dice::new(seed);
        let (killed, traffic) = paused.kill_with(|query| {
            let fate = dice.cut(query);
            eprintln!(
                "killed at width {width}, with {fate:?} for {:.300}",
                String::from_utf8_lossy(&query.sql)
            );
            Action::Break(fate)
        });
        // Once the journal is dropped, a further run would be a new restore.
        let mut events = traffic.events.iter();
        if events.any(|event| is_final_cleanup(&event.query)) {
            return Outcome::NothingToResume;
        }
        killed.exits(-9);

        // Half the resumed runs start at once, and may meet sessions of the dead run. Only for the others
        // does the target stand still for a snapshot.
        let mut left_by_kill = None;
        if rng.bool() {
            wait_for_other_sessions_to_end(self.db);
            left_by_kill = Some(self.db.snapshot());
        }
        let resume = self.db.restore().arg("--resume");
        let run = resume
            .args(["-j", random_width(&mut rng)])
            .arg(&self.script)
            .run();
        if run.code == 0 {
            self.db.assert_state(&self.expected, run);
            return Outcome::Finished;
        }
        let refusal = run.exits(1);
        if let Some(state) = left_by_kill {
            self.db.assert_state(&state, &refusal);
        }
        self.assert_released_binary_refuses_too(&refusal);
        Outcome::RefusedByBoth
    }

    /// Its reason must be the work that was cut off. Any other would mean that the first refusal had
    /// changed the journal or the target.
    fn assert_released_binary_refuses_too(&self, refusal: &Run) {
        let resume = self.db.restore().program(self.released).arg("--resume");
        let run = resume.arg(&self.script).run();
        assert!(
            run.code == 1 && run.stderr.contains("cannot be replayed safely"),
            "this build refused, and the released one does otherwise\n{refusal}\n{run}"
        );
    }
}

fn reset(db: &Db, before: &Path) {
    db.wipe();
    db.client_load(before);
}

fn random_width(rng: &mut fastrand::Rng) -> &'static str {
    WIDTHS[rng.usize(..WIDTHS.len())]
}

/// The released binary first makes its journal, or the database that is to hold it.
fn is_first_write(query: &Query) -> bool {
    query.creates() > 0 || query.has("CREATE DATABASE")
}

/// The released binary also drops its journal just before it creates it, in the same packet.
fn is_final_cleanup(query: &Query) -> bool {
    query.has(JOURNAL) && query.has("DROP TABLE") && query.creates() == 0 && !query.has("INSERT")
}

/// Picks the queries to hold. `nth` counts from the first write, since a kill before that would leave
/// nothing to resume.
fn hold_from(nth: usize, moment: Moment, seed: u64) -> impl Fn(&Query) -> bool {
    let seen = AtomicUsize::new(0);
    let dice = Dice::new(seed);
    move |query| {
        if seen.load(SeqCst) == 0 && !is_first_write(query) {
            return false;
        }
        let number = seen.fetch_add(1, SeqCst);
        number == nth || (number > nth && moment == Moment::ManyQueries && dice.one_in(3))
    }
}

fn wait_for_other_sessions_to_end(db: &Db) {
    let others = format!(
        "SELECT id FROM information_schema.processlist WHERE user = '{}' AND id <> CONNECTION_ID()",
        db.user
    );
    wait_until("the dead run's sessions end", || {
        db.column(&others).is_empty()
    });
}

fn released_binary() -> PathBuf {
    let released = variable("RESTOW_V1_BINARY").expect("RESTOW_V1_BINARY names release 0.1.0");
    fs::canonicalize(released).expect("RESTOW_V1_BINARY is a file")
}

/// Takes one seed after another, until enough kills have left something to resume.
fn kill_repeatedly(db: &Db, mut kill_and_resume: impl FnMut(u64) -> Outcome) {
    let wanted_kills = if soak() { 200 } else { 30 };
    let mut finished = 0;
    let mut refused = 0;
    let mut seed = first_seed();
    while finished + refused < wanted_kills {
        match kill_and_resume(seed) {
            Outcome::NothingToResume => {}
            Outcome::Finished => finished += 1,
            Outcome::RefusedByBoth => refused += 1,
        }
        seed += 1;
        assert!(
            seed - first_seed() < 10 * wanted_kills,
            "the kills are not reaching the restore"
        );
    }
    tally(format!(
        "{}: of the released binary's killed restores, {finished} were finished and {refused} refused by both",
        db.flavor
    ));
}

#[test]
#[ignore = "needs release 0.1.0 in RESTOW_V1_BINARY; make soak builds it and runs this"]
fn seeded_kills_of_the_released_binary_are_resumed_by_this_one() {
    let released = released_binary();
    let scratch = Scratch::default();
    let scripts = upgrade_scripts();
    on_each_own_server(|db| {
        let jobs: Vec<_> = scripts
            .iter()
            .map(|script| Job::new(db, &released, script, &scratch))
            .collect();
        kill_repeatedly(db, |seed| {
            // The seed also picks the script, so that RESTOW_SEED goes straight to a failure.
            let job = &jobs[seed as usize % jobs.len()];
            eprintln!("seed {seed}: {}", job.script.display());
            job.kill_and_resume(seed, Moment::OneQuery)
        });
    });
}

#[test]
#[ignore = "needs release 0.1.0 in RESTOW_V1_BINARY; make soak builds it and runs this"]
fn seeded_kills_with_many_tasks_under_way_are_resumed_by_this_one() {
    let released = released_binary();
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        kill_repeatedly(db, |seed| {
            let job = Job::new(db, &released, &random_migration(seed), &scratch);
            eprintln!("seed {seed}");
            job.kill_and_resume(seed, Moment::ManyQueries)
        });
    });
}
