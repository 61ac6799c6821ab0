//! `verify --deep`: compares definitions, and the contents of rows.
//!
//! restow does not imitate how a server stores what it is given. It has three ways to learn that, and takes the
//! cheapest that gives an answer:
//!
//! 1. The dump has the very text that the server shows. That proves the two the same, and nothing else.
//! 2. The server converts the dump's rows, in a temporary table with the target's columns.
//! 3. The script runs in a reference database, and the target is compared with that.

mod counters;
mod definitions;
mod direct;
mod expected;
mod layout;
mod literals;
mod locate;
mod programs;
mod reference;
mod replayed;
mod scan;
mod sums;
mod words;

use std::collections::HashMap;
use std::sync::OnceLock;

use super::compare::{Verdict, Wanted};
use super::dump::Dump;
use super::hold::{Hold, while_holding};
use super::shadow::{Role, Shadows, Workplace};
use crate::db::grants::Grants;
use crate::error::{Problem, Result};
use crate::execute::threads::map_in_parallel;
use crate::options::Options;
use crate::plan::analyze::expectations::Count;
use crate::script::objects::ObjectId;
use crate::sql::names::ObjectKind;
use crate::target::{ObjectName, Survey};
pub use expected::{Expected, without_own_objects};

/// More threads would only compete for the server's disk.
const MOST_THREADS: usize = 8;
/// Each thread holds a statement or a row several times over, so large ones get fewer threads.
const STATEMENT_BYTES_AT_ONCE: usize = 16 << 20;
/// Definitions are held in memory for this many objects at a time.
const OBJECTS_AT_ONCE: usize = 1000;

pub struct Deep<'a> {
    dump: &'a Dump,
    options: &'a Options,
    workplace: &'a Workplace<'a>,
    expected: &'a Expected,
    /// The target as it is.
    survey: &'a Survey,
    threads: usize,
    /// The first definition that this account may not read.
    denial: OnceLock<Problem>,
}

/// An object that both the dump and the target have.
struct Subject<'a> {
    id: ObjectId,
    /// What it is on the target.
    kind: ObjectKind,
    /// What the dump implies of a table's rows.
    count: Count,
    verdict: &'a mut Verdict,
    definition: Progress,
    rows: Progress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Progress {
    /// The verdict has all there is to say.
    Settled,
    /// Only a reference can tell. The text is what is known without one, if anything is.
    Open(Option<String>),
}

impl<'a> Deep<'a> {
    pub fn new(
        dump: &'a Dump,
        options: &'a Options,
        workplace: &'a Workplace<'a>,
        expected: &'a Expected,
        survey: &'a Survey,
    ) -> Deep<'a> {
        let alone = dump
            .script
            .segments
            .iter()
            .filter(|segment| segment.statements == 1);
        let largest = alone
            .map(|segment| segment.bytes as usize)
            .max()
            .unwrap_or(0);
        let that_fit = (STATEMENT_BYTES_AT_ONCE / largest.max(1)).clamp(1, MOST_THREADS);
        Deep {
            dump,
            options,
            workplace,
            expected,
            survey,
            threads: that_fit.min(workplace.pool.size()),
            denial: OnceLock::new(),
        }
    }

    /// Adds to the verdicts of the plain comparison. `hold` is the caller's, if it has locked the references' names.
    /// Gives what has kept it from comparing all that it could.
    pub fn compare(
        &self,
        wanted: &[Wanted],
        verdicts: &mut [Verdict],
        hold: Option<&Hold>,
    ) -> Result<Vec<Problem>> {
        let mut subjects = self.subjects(wanted, verdicts);
        let triggers = self.triggers_in(&self.survey.databases)?;
        self.find_extra_objects(&mut subjects);
        self.warn_of_hidden_triggers()?;
        for some in subjects.chunks_mut(OBJECTS_AT_ONCE) {
            let layouts = self.compare_with_text(some, &triggers)?;
            self.compare_rows_directly(some, layouts)?;
        }

        subjects.retain(Subject::is_open);
        let mut problems = Vec::from_iter(self.denial.get().cloned());
        if subjects.is_empty() {
            return Ok(problems);
        }
        let mut result = Ok(self.expected.why_no_replay.map(String::from));
        if self.expected.why_no_replay.is_none() {
            result = self.with_reference_locked(hold, |hold, shadows| {
                self.compare_with_reference(&mut subjects, &triggers, hold, shadows)
            });
        }
        self.workplace.control.check_stop()?;
        let reason = result.unwrap_or_else(|problem| {
            problems.push(problem);
            Some("the reference could not be made".into())
        });
        for subject in subjects {
            subject.give_up(reason.as_deref().unwrap_or_default());
        }
        Ok(problems)
    }

    fn warn_of_hidden_triggers(&self) -> Result<()> {
        let grants = self
            .workplace
            .on_control("read this account's rights", Grants::read)?;
        for database in self.dump.script.written_databases() {
            if !grants.show_all(ObjectKind::Trigger, database) {
                log::warn!(
                    "without TRIGGER on {database}, a trigger that the dump lacks goes unnoticed"
                );
            }
        }
        Ok(())
    }

    fn with_reference_locked<T>(
        &self,
        hold: Option<&Hold>,
        work: impl FnOnce(&Hold, &Shadows) -> Result<T>,
    ) -> Result<T> {
        let shadows = Shadows::of(&self.dump.script, Role::Reference)?;
        let names = shadows.names();
        let result = match hold {
            Some(hold) => work(hold, &shadows),
            None => {
                let to_lock = Vec::from_iter(names.iter().map(String::as_str));
                let control = self.workplace.control;
                while_holding(control, self.options, &to_lock, |hold| work(hold, &shadows))
            }
        };
        result.map_err(|mut problem| {
            problem.message = format!("the comparison needs a reference: {}", problem.message);
            self.workplace.with_grant(problem, &names)
        })
    }

    fn subjects<'v>(&self, wanted: &[Wanted], verdicts: &'v mut [Verdict]) -> Vec<Subject<'v>> {
        let objects = &self.dump.script.objects;
        let mut kinds = HashMap::new();
        for name in &self.survey.databases {
            kinds.extend(
                objects
                    .find_database(name)
                    .map(|id| (id, ObjectKind::Database)),
            );
        }
        for found in &self.survey.objects {
            let id = objects.find_member(found.kind, &found.database, &found.name);
            kinds.extend(id.map(|id| (id, found.kind)));
        }

        let mut subjects = Vec::new();
        for (wanted, verdict) in wanted.iter().zip(verdicts) {
            let id = wanted.object;
            let expectation = &wanted.expectation;
            let (Some(&kind), Some(expected)) = (kinds.get(&id), expectation.kind) else {
                continue;
            };
            if expectation.is_unsure {
                continue;
            }
            if objects[id].is_system() {
                verdict.not_judged = Some("it is the server's own".into());
                continue;
            }
            // mydumper writes a sequence as the table that it is.
            if kind != expected && (expected, kind) != (ObjectKind::Table, ObjectKind::Sequence) {
                if self.expected.made(id).is_some() && verdict.differences.is_empty() {
                    verdict
                        .differences
                        .push(format!("it is a {} on the target", kind.as_str()));
                }
                continue;
            }
            verdict.not_judged = None;
            subjects.push(Subject {
                id,
                kind,
                count: expectation.rows,
                verdict,
                definition: Progress::Settled,
                rows: Progress::Settled,
            });
        }
        subjects
    }

    /// What the script drops a database or a table for, it leaves nothing else in.
    fn find_extra_objects(&self, subjects: &mut [Subject]) {
        const MOST_NAMED: usize = 5;
        if self.expected.has_unknown_effects {
            return;
        }
        let objects = &self.dump.script.objects;
        let mut extras: HashMap<ObjectId, Vec<String>> = HashMap::new();
        for found in &self.survey.objects {
            let id = objects.find_member(found.kind, &found.database, &found.name);
            if id.is_some_and(|id| self.expected.made(id).is_some()) {
                continue;
            }
            let owner = match found.kind {
                ObjectKind::Trigger => objects
                    .find_member(ObjectKind::Table, &found.database, &found.detail)
                    .filter(|&table| self.expected.made(table).is_some()),
                // An event may have been given this name by an ALTER.
                ObjectKind::Event if self.expected.alters_events => None,
                _ => objects
                    .find_database(&found.database)
                    .filter(|&database| self.expected.surely_creates(database)),
            };
            if let Some(owner) = owner {
                let extra = format!("{} {} is not in the dump", found.kind.as_str(), found.name);
                extras.entry(owner).or_default().push(extra);
            }
        }
        for subject in subjects {
            if let Some(mut extras) = extras.remove(&subject.id) {
                if extras.len() > MOST_NAMED {
                    let more = extras.split_off(MOST_NAMED).len();
                    extras.push(format!("nor are {more} more objects"));
                }
                subject.verdict.differences.extend(extras);
            }
        }
    }

    fn name(&self, id: ObjectId) -> &ObjectName {
        &self.dump.script.objects[id]
    }

    fn in_parallel<Item: Sync, Output: Send>(
        &self,
        items: &[Item],
        work: impl Fn(&Item) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        map_in_parallel(self.threads, items, work)
    }
}

impl Subject<'_> {
    fn is_open(&self) -> bool {
        self.definition != Progress::Settled || self.rows != Progress::Settled
    }

    fn has_rows(&self) -> bool {
        matches!(self.kind, ObjectKind::Table | ObjectKind::Sequence)
    }

    fn leave_unjudged(&mut self, reason: String) {
        self.verdict.not_judged = Some(match self.verdict.not_judged.take() {
            Some(earlier) if earlier != reason => format!("{earlier}; {reason}"),
            _ => reason,
        });
    }

    fn give_up(mut self, reason: &str) {
        let mut open = Vec::new();
        if self.definition != Progress::Settled {
            open.push("definition");
        }
        match self.rows.clone() {
            Progress::Settled => {}
            Progress::Open(Some(known)) => self.leave_unjudged(known),
            Progress::Open(None) => open.push("rows"),
        }
        if !open.is_empty() {
            let what = open.join(" and ");
            self.leave_unjudged(format!("its {what} could not be compared, since {reason}"));
        }
    }
}
