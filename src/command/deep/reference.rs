//! Runs the script in reference databases, with only the rows that are needed, and drops them again.

use std::collections::BTreeSet;

use super::definitions::UNKNOWN_OPTIONS;
use super::programs::TriggerOrder;
use super::{Deep, Progress, Subject};
use crate::command::hold::Hold;
use crate::command::load::Load;
use crate::command::shadow::{Shadows, create_stand_ins};
use crate::db::{codes, definitions};
use crate::error::{Exit, Problem, Result};
use crate::event::{Event, Reporter, Summary};
use crate::options::{JournalMode, Options};
use crate::script::objects::ObjectId;
use crate::script::offsets::Cuts;
use crate::sql::names::ObjectKind;
use crate::target::is_system_database;

/// 400 days, 7 hours, 13 minutes and 17.5 seconds earlier, so that every part of a time is another.
const OTHER_CLOCK: &str = "timestamp=UNIX_TIMESTAMP(SYSDATE(6))-34585997.5";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clock {
    Servers,
    Other,
}

impl Deep<'_> {
    /// Gives the reason if the script cannot run there. Those subjects stay open.
    pub(super) fn compare_with_reference(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
        hold: &Hold,
        shadows: &Shadows,
    ) -> Result<Option<String>> {
        for name in shadows.names() {
            self.workplace.find_shadow(&name, &self.dump.script)?;
        }
        log::info!(
            "running the dump in {}, to compare the target with",
            shadows.names().join(", ")
        );
        let result = self.compare_with_runs(subjects, triggers, hold, shadows);
        if self.workplace.control.taken_over().is_some() {
            return result;
        }
        let dropped = self.workplace.discard(&shadows.names());
        result.and_then(|reason| dropped.map(|()| reason))
    }

    fn compare_with_runs(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
        hold: &Hold,
        shadows: &Shadows,
    ) -> Result<Option<String>> {
        self.set_aside_what_depends_on_the_target(subjects);
        if !subjects.iter().any(Subject::is_open) {
            return Ok(None);
        }
        let options = self.options_for_replay(subjects, shadows);
        if let Some(reason) = self.replay(&options, hold, shadows, Clock::Servers)? {
            return Ok(Some(reason));
        }
        self.compare_definitions_with_reference(subjects, triggers, shadows)?;
        let mismatches = self.compare_rows_with_reference(subjects, shadows)?;
        if mismatches.is_empty() {
            return Ok(None);
        }
        // Text that has passed through a table with another character set may differ anywhere.
        let has_other_options =
            |subject: &Subject| subject.verdict.not_judged.as_deref() == Some(UNKNOWN_OPTIONS);
        if subjects.iter().any(has_other_options) {
            return Ok(Some(
                "its database had other options before the dump than the reference".into(),
            ));
        }
        // What comes out otherwise in a second run is not determined by the dump.
        if let Some(reason) = self.replay(&options, hold, shadows, Clock::Other)? {
            return Ok(Some(reason));
        }
        self.judge_mismatches(subjects, mismatches, shadows)?;
        Ok(None)
    }

    /// Gives the reason if the script is not one that can run there.
    fn replay(
        &self,
        options: &Options,
        hold: &Hold,
        shadows: &Shadows,
        clock: Clock,
    ) -> Result<Option<String>> {
        let server = &hold.control.server;
        let mut dump = match self.dump.read_again(&Cuts::default(), server, options) {
            // One statement involves both the script's tables and the target's own, which are left out.
            Err(problem) if problem.exit == Exit::Usage => {
                return Ok(Some(depends_on_target(problem)));
            }
            result => result?,
        };
        self.create_references(shadows)?;
        self.workplace.pool.close_idle();

        let load = Load::replaying(
            hold,
            options,
            (clock == Clock::Other).then_some(OTHER_CLOCK),
        );
        let mut first_problem = None;
        let mut reporter = Reporter {
            emit: &mut |event| {
                if let Event::Problem(problem) = event {
                    first_problem.get_or_insert(problem);
                }
            },
            summary: Summary::default(),
        };
        let outset = load.look(&mut dump)?;
        load.run(outset, &dump, &mut reporter)?;
        let exit = reporter.summary.exit;
        if exit == Exit::Done {
            return Ok(None);
        }

        let mut problem =
            first_problem.unwrap_or_else(|| Problem::new(exit, "the run has stopped"));
        let may_be_right = self.expected.uses_found_objects
            || clock == Clock::Other
            || problem.has_code(codes::OBJECT_IS_GONE);
        if exit == Exit::Usage
            || (exit == Exit::Failed && may_be_right && !problem.has_code(codes::LACK_OF_RIGHTS))
        {
            return Ok(Some(depends_on_target(problem)));
        }
        problem.message = format!("the dump failed there: {}", problem.message);
        problem.hint = None;
        Err(problem)
    }

    fn options_for_replay(&self, subjects: &[Subject], shadows: &Shadows) -> Options {
        let mut options = shadows.options(self.options);
        options.journal = JournalMode::Off;
        options.keep_going = false;
        options.strict = false;
        let selection = &mut options.selection;
        // The account then needs no right to name them, and no code runs with more rights than its own.
        selection.skip_definer = true;
        selection.skip_replication_state = true;
        selection.skip_binlog = self.workplace.session.get("sql_log_bin").is_some();
        for (database, _) in &shadows.pairs {
            if is_system_database(database) {
                selection.exclude.push(format!("{database}.*"));
            }
        }

        let with_rows = self.tables_with_rows(subjects);
        let in_reference = |id: ObjectId| {
            let name = self.name(id);
            Some((
                shadows.shadow_of(&name.database)?.to_owned(),
                name.name.to_string(),
            ))
        };
        if let Some(scope) = &mut options.shadow {
            let staging = &self.expected.staging;
            scope.left_out = staging
                .staying
                .iter()
                .filter_map(|&id| in_reference(id))
                .collect();
            for (&id, made) in &staging.made {
                if made.kind == ObjectKind::Table
                    && !with_rows.contains(&id)
                    && !self.expected.origins.may_need_any_rows
                {
                    scope.without_rows.extend(in_reference(id));
                }
            }
        }
        options
    }

    /// Those whose rows are to be compared, and all whose rows some statement needs.
    fn tables_with_rows(&self, subjects: &[Subject]) -> BTreeSet<ObjectId> {
        let origins = &self.expected.origins;
        let mut tables = origins.entangled.clone();
        for subject in subjects {
            if subject.rows != Progress::Settled {
                tables.insert(subject.id);
            }
        }
        // The rows of a table that the script has since dropped are loaded too.
        let is_gone = |id| self.expected.made(id).is_none();
        loop {
            let count = tables.len();
            for &(child, parent) in &origins.checked_against {
                if tables.contains(&child) || is_gone(child) {
                    tables.insert(parent);
                }
            }
            if tables.len() == count {
                return tables;
            }
        }
    }

    fn create_references(&self, shadows: &Shadows) -> Result<()> {
        let workplace = self.workplace;
        let staging = &self.expected.staging;
        workplace.discard(&shadows.names())?;
        for (&id, staged) in &staging.databases {
            let database = &*self.name(id).name;
            let reference = shadows.shadow_of(database).unwrap_or_default();
            let name_case = &workplace.control.server.name_case;
            let exists = self
                .survey
                .databases
                .iter()
                .any(|name| name_case.is_same(name, database));
            // Tables take their character set from the database, whose own the script may not decide.
            if exists && !staged.is_surely_created && !staged.is_altered {
                let options = workplace.on_control("look at the target", |connection| {
                    definitions::database_options(connection, database)
                })?;
                workplace.create_shadow(reference, &options)?;
            } else if let Some(segment) = staged.created_by {
                let text = self.dump.statement(segment)?;
                let text = shadows.inward().apply(&text, self.dump.lexing(segment));
                workplace.create_shadow_as_written(reference, &text, self.dump, segment)?;
            } else {
                workplace.create_shadow(reference, "")?;
            }
        }

        let objects = &self.dump.script.objects;
        let is_named = |id| {
            staging.needed_by_definitions.contains(&id)
                || self.expected.origins.entangled.contains(&id)
        };
        let originals = self.expected.before.objects.iter().filter(|found| {
            let id = objects.find_member(found.kind, &found.database, &found.name);
            id.is_some_and(|id| staging.staying.contains(&id) && is_named(id))
        });
        create_stand_ins(workplace, shadows, originals)
    }
}

fn depends_on_target(problem: Problem) -> String {
    log::debug!("{problem}");
    let place = problem.at.map(|at| format!(" (see {at})"));
    format!(
        "the dump depends on what is not in it, and cannot be run again{}",
        place.unwrap_or_default()
    )
}
