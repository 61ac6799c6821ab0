//! The live databases as they stand, and what a plain restore would make of them.

use std::collections::HashSet;

use super::{Swap, hindrances};
use crate::command::destinations;
use crate::command::dump::{Dump, survey_target};
use crate::command::load::is_unlogged;
use crate::command::preflight::{
    self,
    trials::{Leftovers, ScratchPlace},
};
use crate::command::stale::StaleJournal;
use crate::control::Timeout;
use crate::error::Result;
use crate::event::Reporter;
use crate::journal::Journal;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::staging::Staging;
use crate::plan::{self, EarlierWork, PlanOptions};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::sql::names::ObjectKind;
use crate::target::{Existing, Survey};

/// What a plain restore would do to a name in a live database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Whatever has it now stays, or nothing has it.
    Untouched,
    /// The script makes an object of this kind under it.
    Made(ObjectKind),
    Dropped,
}

pub struct Live {
    /// Without what unfinished restores have left.
    pub survey: Survey,
    pub staging: Staging,
    found: HashSet<ObjectId>,
    journals: Vec<Journal>,
    scratch_tables: Leftovers,
}

impl Live {
    /// `None` if the dump cannot be swapped in, which has then been reported.
    pub fn examine(swap: &Swap, dump: &mut Dump, reporter: &mut Reporter) -> Result<Option<Live>> {
        let control = swap.hold.control;
        let options = swap.options;
        let mut survey = survey_target(&dump.script, control)?;
        let journal_name = Journal::name_for(&dump.script.objects);
        let journals = Journal::take_from(&mut survey, &journal_name, &swap.new.real_names());
        let scratch_tables = Leftovers::take_from(&mut survey, &dump.script);
        dump.script.objects.add_surveyed(&survey);

        let script = &dump.script;
        let if_exists = options.selection.if_exists;
        let analysis = Analysis::new(script, &control.server, Some(&survey), if_exists);
        let staging = Staging::of(&analysis);
        let mut problems = destinations::refusals(dump, &analysis, options);
        if problems.is_empty() {
            let nothing = EarlierWork::default();
            let plan = plan::plan(&analysis, PlanOptions::new(options, &nothing));
            problems = preflight::obstacles(dump, &plan, false);
        }
        if problems.is_empty() {
            problems = hindrances::refusals(dump, &staging, &control.server, options);
        }
        if !problems.is_empty() {
            reporter.problems(problems);
            return Ok(None);
        }
        let found = survey
            .objects
            .iter()
            .filter_map(|found| id_of(found, script));
        Ok(Some(Live {
            found: found.collect(),
            survey,
            staging,
            journals,
            scratch_tables,
        }))
    }

    pub fn outcome(
        &self,
        script: &Script,
        kind: ObjectKind,
        database: &str,
        name: &str,
    ) -> Outcome {
        let objects = &script.objects;
        let Some(id) = objects.find_member(kind, database, name) else {
            return Outcome::Untouched;
        };
        if let Some(made) = self.staging.made.get(&id) {
            return Outcome::Made(made.kind);
        }
        let is_swapped = self
            .staging
            .databases
            .contains_key(&objects.database_of(id));
        if is_swapped && self.found.contains(&id) && !self.staging.staying.contains(&id) {
            return Outcome::Dropped;
        }
        Outcome::Untouched
    }

    pub fn has_database(&self, script: &Script, name: &str) -> bool {
        let name_case = &script.edits.rewriter.name_case;
        let mut databases = self.survey.databases.iter();
        databases.any(|found| name_case.is_same(found, name))
    }

    pub fn needing_stand_ins<'a>(&'a self, script: &Script) -> Vec<&'a Existing> {
        let is_needed = |id| self.staging.needed_by_definitions.contains(&id);
        let all = self.survey.objects.iter();
        all.filter(|found| id_of(found, script).is_some_and(is_needed))
            .collect()
    }

    /// After the switch: removes what an unfinished restore in place has left, as a plain restore would.
    pub fn remove_leftovers(&self, swap: &Swap, dump: &Dump) -> Result<()> {
        let control = swap.hold.control;
        let script = &dump.script;
        let is_unlogged = is_unlogged(script, &control.server, swap.options);
        let place = ScratchPlace::new(script, &self.survey, swap.options, is_unlogged);
        self.scratch_tables.remove(&place, control)?;

        let mut replaced = self.found.clone();
        replaced.retain(|id| !self.staging.staying.contains(id));
        replaced.extend(self.staging.made.keys());
        for journal in &self.journals {
            let journal = Journal {
                is_unlogged,
                ..journal.clone()
            };
            let contents =
                control.with_retries("read the journal", Timeout::Long, |connection| {
                    journal.read(connection)
                })?;
            let stale = StaleJournal::new(journal, &contents, script, &self.survey, control)?;
            stale.build_owed_indexes(script, &replaced, control)?;
            stale.remove(control)?;
        }
        Ok(())
    }
}

fn id_of(found: &Existing, script: &Script) -> Option<ObjectId> {
    let objects = &script.objects;
    objects.find_member(found.kind, &found.database, &found.name)
}
