//! Statements to tasks, session settings and dependencies.
//!
//! Planning has two stages. `scan` reads the input once and needs only the server's profile. `Plan::new`
//! reads nothing: it is a pure function of that scan, the options, and a survey of the target.

mod boilerplate;
mod build;
mod catalog;
mod deferral;
mod draft;
pub mod expect;
mod filter;
pub mod graph;
pub mod interned;
mod lower;
pub mod objects;
mod scan;
pub mod session;
#[cfg(test)]
mod snapshots;
mod spans;
pub mod step;
pub mod task;
#[cfg(test)]
mod tests;
mod tracker;
mod work;

pub use build::{Findings, Obstacle};
pub use lower::Scan;
pub use scan::scan;

use crate::options::{JournalMode, Options};
use crate::sql::names::ObjectKind;
use crate::sql::parse::{Class, Guard};
use crate::target::{Profile, Survey};
use build::Builder;
use catalog::Catalog;
use expect::Expectation;
use graph::{Node, TaskId};
use objects::ObjectId;
use step::{StepId, StepKind};
use task::{Mode, Serial, Task};

pub struct Plan {
    pub tasks: Vec<Task>,
    pub nodes: Vec<Node>,
    pub serial: Vec<Serial>,
    pub findings: Findings,
    /// By object.
    pub expectations: Vec<Expectation>,
    /// The task that creates the journal, and the database that holds it.
    pub journal: Option<(TaskId, ObjectId)>,
}

impl Scan {
    /// The databases that the script names.
    pub fn databases(&self) -> Vec<&str> {
        let databases = self
            .objects
            .ids()
            .map(|id| &self.objects[id])
            .filter(|object| object.namespace == ObjectKind::Database);
        databases
            .map(|database| &*database.name)
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// The databases that the script writes to, in the order of their names.
    pub fn written_databases(&self) -> Vec<&str> {
        let mut written = vec![false; self.objects.len()];
        for step in &self.steps {
            let unbound = matches!(&step.kind, StepKind::Opaque(opaque) if matches!(opaque.class, Class::Accounts | Class::Replication | Class::Admin));
            step.kind
                .object()
                .filter(|_| !unbound)
                .iter()
                .for_each(|&id| written[self.objects[id].database.index()] = true);
        }
        let mut names: Vec<&str> = self
            .objects
            .ids()
            .filter(|id| written[id.index()])
            .map(|id| &*self.objects[id].name)
            .collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        names
    }

    /// Must see each survey before a plan is made from it.
    pub fn register(&mut self, survey: &Survey) {
        catalog::register(survey, &mut self.objects);
    }
}

impl Plan {
    /// Without a survey, what the script uses and does not create is taken to be a plain table.
    pub fn new(scan: &Scan, survey: Option<&Survey>, profile: &Profile, options: &Options) -> Plan {
        let catalog = || {
            Catalog::new(
                scan,
                survey.unwrap_or(&Survey::default()),
                profile,
                options.selection.if_exists,
            )
        };
        let spans = spans::find(scan, catalog(), profile);
        let home = journal_home(scan, catalog())
            .filter(|_| survey.is_some() && options.journal != JournalMode::Off);
        let mut builder = Builder::new(scan, catalog(), survey.is_some(), profile, options);
        builder.run(&spans, home);
        let Builder {
            catalog,
            drafts,
            findings,
            expectations,
            ..
        } = builder;
        let mut expectations = expectations.all;
        for id in scan.objects.ids() {
            expectations[id.index()].kind = catalog[id].presence.kind();
        }
        drop(catalog);
        let (tasks, nodes, serial) = drafts.finish();
        let journal = tasks
            .iter()
            .position(|task| task.mode == Mode::Journal)
            .zip(home.map(|(database, _)| database));
        // A script that looks through the list of tables must not find one of ours.
        let journal = journal.filter(|_| findings.reads_catalog.is_none());
        Plan {
            tasks,
            nodes,
            serial,
            findings,
            expectations,
            journal,
        }
    }

    /// Changes when tasks are cut differently, which a journal's task numbers would not survive.
    pub fn fingerprint(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for task in &self.tasks {
            [
                task.statements.start,
                task.statements.end,
                task.ops.len() as u64,
            ]
            .iter()
            .for_each(|n| hasher.update(&n.to_le_bytes()));
        }
        hasher.digest128()
    }
}

/// The written database that is there for good soonest, and the step that last creates it. An account
/// that can restore a database can keep a table in it.
fn journal_home(scan: &Scan, catalog: Catalog) -> Option<(ObjectId, Option<StepId>)> {
    let mut settled: Vec<Option<StepId>> = vec![None; scan.objects.len()];
    let mut exists: Vec<bool> = scan.objects.ids().map(|id| catalog.exists(id)).collect();
    let mut dropped = vec![false; scan.objects.len()];
    for (id, step) in scan.steps.iter().enumerate() {
        let Some(object) = step
            .kind
            .object()
            .filter(|&object| scan.objects[object].namespace == ObjectKind::Database)
        else {
            continue;
        };
        let index = object.index();
        match &step.kind {
            StepKind::Drop(_) => {
                (settled[index], exists[index], dropped[index]) = (Some(id), false, true)
            }
            StepKind::Create(create) if !exists[index] || create.guard == Guard::OrReplace => {
                (settled[index], exists[index], dropped[index]) = (Some(id), true, false);
            }
            _ => {}
        }
    }
    let written = scan
        .written_databases()
        .into_iter()
        .filter_map(|name| scan.objects.find(ObjectKind::Database, None, name));
    let home = written
        .filter(|id| !dropped[id.index()])
        .min_by_key(|&id| (scan.objects.is_system(id), settled[id.index()], id))?;
    Some((home, settled[home.index()]))
}
