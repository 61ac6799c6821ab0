//! Makes a load's plan, and finds all that stands in its way.

use super::{Load, Prepared, announce_writing};
use crate::command::destinations::{self, may_write_to};
use crate::command::dump::Dump;
use crate::command::force;
use crate::command::preflight;
use crate::command::preflight::trials::{self, ScratchPlace};
use crate::command::resume::{self, Distrust};
use crate::command::shadow;
use crate::command::stale::StaleJournal;
use crate::db::pool::Pool;
use crate::error::{Problem, Result};
use crate::event::Reporter;
use crate::execute::coordinator::Past;
use crate::execute::hints::START_OVER;
use crate::options::JournalMode;
use crate::plan::analyze::Analysis;
use crate::plan::journal_home::journal_home;
use crate::plan::{self, EarlierWork, Obstacle, PlanOptions};
use crate::sql::names::ObjectKind;
use crate::target::Survey;
use std::collections::HashSet;

impl Load<'_> {
    /// `earlier` is `Some` if the run goes on from a journal, and so needs no new one.
    pub(super) fn prepare(
        &self,
        dump: &Dump,
        survey: Survey,
        earlier: Option<&EarlierWork>,
    ) -> Prepared {
        let script = &dump.script;
        let options = self.options;
        let server = &self.control.server;
        let analysis = force::analyze(script, server, Some(&survey), options);
        let mut new_journal = None;
        let mut reads_information_schema = None;
        if earlier.is_none() && options.journal != JournalMode::Off && !script.only_queries() {
            reads_information_schema = analysis.reads_information_schema;
            if reads_information_schema.is_none() {
                new_journal = journal_home(&analysis, |name| may_write_to(name, script, options));
            }
        }
        let nothing = EarlierWork::default();
        let plan_options = PlanOptions {
            new_journal,
            ..PlanOptions::new(options, earlier.unwrap_or(&nothing))
        };
        let refusals = match &options.shadow {
            Some(scope) => Vec::from_iter(shadow::escapes(dump, &analysis, scope)),
            None => destinations::refusals(dump, &analysis, options),
        };
        Prepared {
            plan: plan::plan(&analysis, plan_options),
            refusals,
            survey,
            new_journal,
            reads_information_schema,
            past: Past::Nothing,
        }
    }

    pub(super) fn prepare_afresh(
        &self,
        dump: &Dump,
        now: Survey,
        stale: &[StaleJournal],
        distrust: Option<&Distrust>,
        reporter: &mut Reporter,
    ) -> Result<Prepared> {
        let script = &dump.script;
        let mut prepared = self.prepare(dump, now, None);
        if !prepared.refusals.is_empty() {
            return Ok(prepared);
        }
        let findings = &prepared.plan.findings;
        if let Some(Distrust {
            message,
            is_curable,
        }) = distrust
        {
            let Some(object) = findings.builds_on else {
                log::warn!("{message}; starting afresh");
                return Ok(prepared);
            };
            // No run will finish those tables now, and the user may go on with them as they are.
            if !is_curable && stale.iter().any(StaleJournal::owes_indexes) {
                reporter.summary.resumable = true;
                announce_writing(reporter);
                for journal in stale {
                    journal.build_owed_indexes(script, &findings.dropped, self.control)?;
                }
            }
            let name = &script.objects[object];
            let message = format!(
                "{message}; and cannot start afresh, because the dump does not drop {name}"
            );
            return Err(Problem::failed(message).hint(START_OVER));
        }

        let mut in_the_way = HashSet::new();
        for (_, obstacle) in &findings.obstacles {
            if let Obstacle::Exists(ObjectKind::Database, database) = *obstacle {
                in_the_way.insert(&*script.objects[database].name);
            }
        }
        if self.options.journal == JournalMode::Resume
            && resume::forget_leftover_databases(&mut prepared.survey, &in_the_way)
        {
            prepared = self.prepare(dump, prepared.survey, None);
            prepared.past = Past::Interrupted(Vec::new());
        }
        Ok(prepared)
    }

    /// All that stands in the plan's way.
    pub(super) fn check(
        &self,
        dump: &Dump,
        prepared: &Prepared,
        place: &ScratchPlace,
        pool: &Pool,
        has_stale_journal: bool,
    ) -> Result<Vec<Problem>> {
        let (options, control) = (self.options, self.control);
        let Prepared { plan, survey, .. } = prepared;
        if options.force {
            return Ok(force::obstacles(
                dump,
                plan,
                survey,
                &control.server,
                options,
            ));
        }
        let mut problems = preflight::obstacles(dump, plan, has_stale_journal);
        problems.extend(preflight::unmet_needs(dump, plan, control, options)?);
        if trials::are_due(&dump.script, plan, survey) {
            let if_exists = options.selection.if_exists;
            let analysis = Analysis::new(&dump.script, &control.server, Some(survey), if_exists);
            let refused =
                trials::refused_definitions(dump, &analysis, place, control, pool, &problems)?;
            problems.extend(refused);
        }
        Ok(problems)
    }
}
