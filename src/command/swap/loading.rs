//! Makes the shadows, loads them on the ordinary path, and checks them.

use super::live::Live;
use super::{Database, Swap, incoming};
use crate::command::compare::{Wanted, compare};
use crate::command::dump::{Dump, survey_target};
use crate::command::load::{Load, Outset};
use crate::command::plan::report_as_done_earlier;
use crate::command::shadow::{Found, create_stand_ins};
use crate::command::translation;
use crate::command::verify::verify_restored;
use crate::db::definitions;
use crate::error::{Exit, Problem, Result};
use crate::event::{Aspect, Event, Reporter, Status};
use crate::journal::marker::Marker;
use crate::journal::switch::{RECORD_VERSION, SwapRecord};
use crate::options::{JournalMode, Options};
use crate::plan::analyze::Analysis;
use crate::script::offsets::Cuts;
use crate::sql::names::{ObjectKind, qualified};

/// How much of an earlier run's work this one goes on from.
enum Beginning {
    Loaded,
    Loading(Box<Outset>),
}

impl Swap<'_> {
    /// `earlier` are the shadows that an earlier run has left. `None` if problems have been reported.
    pub(super) fn load_shadows(
        &self,
        earlier: Vec<Database>,
        dump: &Dump,
        live: &Live,
        reporter: &mut Reporter,
    ) -> Result<Option<Vec<Database>>> {
        let server = &self.hold.control.server;
        let mut options = self.new.options(self.options);
        let mut shadow_dump = dump.read_again(&Cuts::default(), server, &options)?;
        let mut databases = earlier;
        let beginning = match self.find_earlier_work(&databases, &mut shadow_dump, &options)? {
            Some(beginning) => beginning,
            None => {
                databases = self.create_shadows(dump, live)?;
                if options.journal == JournalMode::Resume {
                    options.journal = JournalMode::Fresh;
                }
                let outset = Load::new(self.hold, &options).look(&mut shadow_dump)?;
                Beginning::Loading(Box::new(outset))
            }
        };
        self.update_records(&mut databases, |record| {
            record.run = self.hold.control.run_id
        })?;

        match beginning {
            Beginning::Loaded => {
                reporter.summary.compared = vec![Aspect::RowCounts];
                report_as_done_earlier(dump, server, self.options, reporter);
            }
            Beginning::Loading(outset) => {
                self.load(*outset, &shadow_dump, &options, reporter)?;
                if reporter.summary.exit != Exit::Done {
                    return Ok(None);
                }
                self.update_records(&mut databases, |record| record.is_loaded = true)?;
            }
        }
        reporter.summary.resumable = true;

        if options.verify_deep && !databases[0].record.is_verified {
            self.workplace.pool.close_idle();
            verify_restored(&mut shadow_dump, None, self.hold, &options, reporter)?;
            if reporter.summary.exit != Exit::Done {
                reporter.summary.resumable = false;
                return Ok(None);
            }
            for database in &mut databases {
                database.record.is_verified = true;
            }
        }
        if databases[0].record.incoming.is_none() {
            incoming::plan(self, &mut databases, dump, live)?;
            self.store(Marker::BeforeSwitch, &databases)?;
        }
        Ok(Some(databases))
    }

    fn update_records(
        &self,
        databases: &mut [Database],
        change: impl Fn(&mut SwapRecord),
    ) -> Result<()> {
        for database in databases.iter_mut() {
            change(&mut database.record);
        }
        self.store(Marker::BeforeSwitch, databases)
    }

    /// `None` if the shadows must be made anew.
    fn find_earlier_work(
        &self,
        earlier: &[Database],
        shadow_dump: &mut Dump,
        options: &Options,
    ) -> Result<Option<Beginning>> {
        let Some(first) = earlier.first() else {
            return Ok(None);
        };
        let is_same_swap = earlier.len() == self.new.pairs.len()
            && earlier.iter().all(|database| {
                database.record.header == self.header && database.record.run == first.record.run
            });
        if !is_same_swap || options.journal != JournalMode::Resume {
            log::warn!("{} is from an unfinished swap; starting afresh", first.new);
            return Ok(None);
        }
        if first.record.is_loaded {
            // Its triggers go once the switch is planned, and it could then not pass.
            let cannot_verify =
                options.verify_deep && !first.record.is_verified && first.record.incoming.is_some();
            if cannot_verify || !self.has_kept_its_rows(shadow_dump, options)? {
                return Ok(None);
            }
            log::info!("resuming with {}, which is loaded", first.new);
            return Ok(Some(Beginning::Loaded));
        }
        self.workplace.pool.close_idle();
        let outset = Load::new(self.hold, options).look(shadow_dump)?;
        if !outset.is_resumed() {
            log::warn!(
                "the load of {} cannot be resumed; starting afresh",
                first.new
            );
            return Ok(None);
        }
        Ok(Some(Beginning::Loading(Box::new(outset))))
    }

    /// Someone may have changed a shadow that has waited, and a restart empties MEMORY tables.
    fn has_kept_its_rows(&self, shadow_dump: &Dump, options: &Options) -> Result<bool> {
        let control = self.hold.control;
        let script = &shadow_dump.script;
        let analysis = Analysis::new(script, &control.server, None, options.selection.if_exists);
        let mut wanted = Vec::new();
        for (object, expectation) in analysis.expectations_after(|_| true).into_iter_enumerated() {
            if expectation.kind == Some(ObjectKind::Table) && expectation.indexes.is_some() {
                wanted.push(Wanted {
                    object,
                    expectation,
                });
            }
        }
        let survey = survey_target(script, control)?;
        let verdicts = compare(
            &script.objects,
            &wanted,
            &survey,
            control,
            &self.workplace.pool,
        )?;
        for (wanted, verdict) in wanted.iter().zip(verdicts) {
            if let Some(difference) = verdict.differences.first() {
                let name = &script.objects[wanted.object];
                log::warn!("{name} has changed ({difference}); starting afresh");
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn create_shadows(&self, dump: &Dump, live: &Live) -> Result<Vec<Database>> {
        let workplace = &self.workplace;
        let script = &dump.script;
        workplace.discard(&self.new.names())?;
        let mut databases = Vec::new();
        for (&id, staged) in &live.staging.databases {
            let real = &*script.objects[id].name;
            let mut database = self.database(real);
            if let Some(segment) = staged.created_by {
                let text = dump.statement(segment)?;
                let text = self.new.inward().apply(&text, dump.lexing(segment));
                workplace.create_shadow_as_written(&database.new, &text, dump, segment)?;
            } else if live.has_database(script, real) {
                let options = workplace.on_control("look at the target", |connection| {
                    definitions::database_options(connection, real)
                })?;
                workplace.create_shadow(&database.new, &options)?;
            } else {
                workplace.create_shadow(&database.new, "")?;
            }
            database.record.version = RECORD_VERSION;
            database.record.header = self.header.clone();
            databases.push(database);
        }
        create_stand_ins(workplace, &self.new, live.needing_stand_ins(script))?;
        Ok(databases)
    }

    /// Objects are reported under the names that they will have.
    fn load(
        &self,
        outset: Outset,
        shadow_dump: &Dump,
        options: &Options,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let emit = &mut *reporter.emit;
        let mut inner = Reporter {
            emit: &mut |mut event| {
                if let Event::Object(object) = &mut event
                    && let Some(real) = self.new.real_name(&object.database)
                {
                    object.database = real.to_owned();
                    if object.kind == ObjectKind::Database {
                        object.name = real.to_owned();
                        // The shadow was there before the script's CREATE DATABASE.
                        if object.status == Status::Skipped {
                            object.status = Status::Done;
                            object.note = None;
                        }
                    }
                }
                emit(event);
            },
            summary: std::mem::take(&mut reporter.summary),
        };
        self.workplace.pool.close_idle();
        let target = self.hold.control.server.dialect;
        let result = translation::with_hints(shadow_dump, target, options, &mut inner, |inner| {
            Load::new(self.hold, options).run(outset, shadow_dump, inner)
        });
        reporter.summary = inner.summary;
        result
    }

    /// A table with a trigger cannot move to another database.
    pub(super) fn drop_shadow_triggers(&self, databases: &[Database]) -> Result<()> {
        for database in databases {
            let triggers = self
                .workplace
                .on_control("look at the target", |connection| {
                    definitions::triggers(connection, &database.new)
                })?;
            for trigger in triggers {
                let name = qualified(&database.new, &trigger.name);
                let sql = format!("DROP TRIGGER IF EXISTS {name}");
                self.workplace
                    .run(&format!("drop the trigger {name}"), &sql)?;
            }
        }
        Ok(())
    }

    /// After a failure before the switch: drops the shadows, unless `--resume` could use them.
    pub(super) fn leave_unswitched(
        &self,
        error: Option<&Problem>,
        dump: &Dump,
        reporter: &mut Reporter,
    ) {
        let summary = &mut reporter.summary;
        let exit = error.map_or(summary.exit, |problem| problem.exit);
        // Its rows would keep the application from deleting their live parents until the next run.
        if summary.resumable && exit == Exit::Failed && self.has_live_parents().unwrap_or(false) {
            summary.resumable = false;
        }
        let mut advice = String::from("the live data was not touched");
        if summary.resumable {
            advice += &format!(
                "; with --resume the same command goes on with {}, and without it starts again",
                self.new.names().join(", ")
            );
        } else if matches!(
            exit,
            Exit::Failed | Exit::Usage | Exit::Refused | Exit::Differs
        ) && self.hold.control.taken_over().is_none()
        {
            // The next swap drops whatever is left.
            if let Err(problem) = self.discard_own_shadows(dump) {
                log::warn!("{problem}");
            }
        }
        summary.advice = Some(advice);
    }

    fn has_live_parents(&self) -> Result<bool> {
        let keys = self.workplace.foreign_keys(&self.new.names())?;
        let mut parents = keys.iter().filter_map(|key| key.parent.as_ref());
        Ok(parents.any(|(database, _)| self.new.real_name(database).is_none()))
    }

    fn discard_own_shadows(&self, dump: &Dump) -> Result<()> {
        self.hold.control.take_journal();
        let mut names = Vec::new();
        for name in self.new.names() {
            if self.workplace.find_shadow(&name, &dump.script)? != Found::Nothing {
                names.push(name);
            }
        }
        self.workplace.discard(&names)
    }
}
