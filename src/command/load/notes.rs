//! What a load tells the user before its first write.

use super::Prepared;
use crate::command::cluster;
use crate::command::destinations::{self};
use crate::command::dump::Dump;
use crate::error::Problem;
use crate::event::Reporter;
use crate::options::{JournalMode, Options};
use crate::target::Capabilities;

pub(super) fn report_failed_checks(
    problems: Vec<Problem>,
    options: &Options,
    reporter: &mut Reporter,
) {
    if !options.keep_going {
        return reporter.problems(problems);
    }
    for problem in &problems {
        log::warn!("{problem}");
    }
    // A setting is sent only with the work under it, so a refused one might cause no other failure.
    let found = match problems.len() {
        1 => "a problem".into(),
        many => format!("{many} problems"),
    };
    let message = format!("the checks found {found}; going on because of --keep-going");
    reporter.problem(Problem::failed(message));
}

/// Says what the user may not expect of this run.
pub(super) fn advise(dump: &Dump, prepared: &Prepared, server: &Capabilities, options: &Options) {
    dump.warn_of_rollback(&prepared.plan);
    if options.force {
        log::info!("with --force the script runs on one connection, and cannot be resumed");
    } else if options.journal == JournalMode::Off {
        log::info!(
            "without a journal this run cannot be resumed, and a lost answer to a COMMIT ends it"
        );
    } else if let Some(segment) = prepared.reads_information_schema {
        log::info!(
            "no journal is kept, because {} reads information_schema and would see it; this run cannot be resumed",
            dump.locate(segment)
        );
    }
    if server.is_off("tidb_enable_fast_create_table") {
        log::info!(
            "SET GLOBAL tidb_enable_fast_create_table=ON would let TiDB create tables faster"
        );
    }
    if server.is_galera() && prepared.new_journal.is_none() && !prepared.plan.findings.is_resumed {
        log::warn!(
            "without a journal, a second restore into the same databases would not be noticed"
        );
    }
    cluster::warn_of_unreplicated_tables(dump, &prepared.plan, &prepared.survey, server);
    // A swap has said this under the live names.
    if options.shadow.is_none() {
        destinations::warn_of_other_databases(&dump.script, &prepared.survey);
    }
    for serial in &prepared.plan.serial {
        log::debug!(
            "{} is serial: {}",
            dump.store.locate(serial.at),
            serial.reason
        );
    }
}
