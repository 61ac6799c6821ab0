//! Decides where a run starts: at the beginning, or where a journal says that an earlier run stopped.
//!
//! A journal is believed only if the input and the options are the same, and the target still holds
//! what it says was done. The journal stays as it is until `Resumed::take_over`.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::audit::audit;
use super::dump::Dump;
use super::stale::StaleJournal;
use crate::control::{Control, Timeout};
use crate::db::pool::Pool;
use crate::error::Result;
use crate::event::RISK;
use crate::execute::hints::CANNOT_REPLAY;
use crate::journal::own_session::OwnSession;
use crate::journal::record::{Contents, Header, Marks, Progress, Record};
use crate::journal::remaining::{self, Objection, Settled};
use crate::journal::version1::{self, Conversion};
use crate::journal::{Journal, VERSION};
use crate::options::{JournalMode, Options, Selection};
use crate::plan::EarlierWork;
use crate::plan::analyze::Analysis;
use crate::plan::task::{ByteRange, RangeSet};
use crate::script::Script;
use crate::target::Survey;
use crate::target::session::Session;

pub enum Start {
    Afresh {
        stale: Vec<StaleJournal>,
        /// Why `--resume` could not use one of them.
        distrust: Option<Distrust>,
    },
    Resumed(Box<Resumed>),
}

pub struct Distrust {
    pub message: String,
    /// The journal could still be resumed, with other options or by another release.
    pub is_curable: bool,
}

pub struct Resumed {
    pub journal: Journal,
    /// The target before the first run's first write.
    pub survey: Survey,
    pub earlier: EarlierWork,
    pub settled: Settled,
    /// For a journal of format 1.
    converted: Option<Converted>,
}

struct Converted {
    marks: Marks,
    /// What must be dropped, if the restore starts over.
    drops: Vec<String>,
}

/// All that judging a journal needs beside the dump.
pub struct Target<'a> {
    /// The target as it is, without its journals.
    pub now: &'a Survey,
    pub control: &'a Control<'a>,
    /// Gives connections for counting rows. They are closed before the restore opens its own.
    pub new_pool: &'a dyn Fn() -> Result<Pool>,
}

pub fn header(script: &Script, options: &Options) -> Header {
    let mut selection = options.selection.clone();
    // The command may hold a secret, and any user of the database can read the journal.
    if let Some(command) = &mut selection.init_command {
        *command = format!("{:016x}", xxh3_64(command.as_bytes()));
    }
    Header {
        version: VERSION,
        input: format!("{:032x}", script.fingerprint),
        options: selection,
    }
}

pub fn choose_start(
    dump: &mut Dump,
    journals: Vec<Journal>,
    target: &Target,
    options: &Options,
) -> Result<Start> {
    let control = target.control;
    let mut stale = Vec::new();
    let mut distrust = None;
    for journal in journals {
        let contents = control.with_retries("read the journal", Timeout::Long, |connection| {
            journal.read(connection)
        })?;
        if options.journal == JournalMode::Resume {
            let mut objection = objection_to_header(&contents, &header(&dump.script, options));
            if objection.is_none()
                && let Contents::Record(record) = &contents
            {
                match try_to_resume(dump, &journal, record, target, options)? {
                    Ok(resumed) => {
                        log::info!("resuming from {}", journal.shown());
                        return Ok(Start::Resumed(Box::new(resumed)));
                    }
                    Err(message) => objection = Some(Distrust::incurable(message)),
                }
            }
            if let Some(mut objection) = objection {
                objection.message = format!(
                    "cannot resume from {}: {}",
                    journal.shown(),
                    objection.message
                );
                distrust = Some(objection);
            }
        } else {
            log::warn!(
                target: RISK,
                "{} is from an unfinished restore; without --resume this one starts afresh",
                journal.shown()
            );
        }
        stale.push(StaleJournal::new(
            journal,
            &contents,
            &dump.script,
            target.now,
            control,
        )?);
    }
    Ok(Start::Afresh { stale, distrust })
}

impl Distrust {
    fn incurable(message: String) -> Distrust {
        Distrust {
            message,
            is_curable: false,
        }
    }

    fn curable(message: String) -> Distrust {
        Distrust {
            message,
            is_curable: true,
        }
    }
}

fn objection_to_header(contents: &Contents, now: &Header) -> Option<Distrust> {
    let earlier = match contents {
        Contents::Blank => return None,
        Contents::Unreadable => return Some(Distrust::incurable("it cannot be read".into())),
        Contents::Newer(version) => {
            return Some(Distrust::curable(format!(
                "a newer restow wrote it, in format {version}"
            )));
        }
        Contents::Record(record) => &record.header,
    };
    if earlier.options != now.options {
        let changes = changed_options(&earlier.options, &now.options).join(", ");
        return Some(Distrust::curable(format!("the options differ: {changes}")));
    }
    if earlier.input != now.input {
        return Some(Distrust::incurable(format!(
            "the input differs: its fingerprint was {:.12} and is {:.12}",
            earlier.input, now.input
        )));
    }
    None
}

fn changed_options(earlier: &Selection, now: &Selection) -> Vec<String> {
    let earlier = serde_json::json!(earlier);
    let now = serde_json::json!(now);
    let mut changes = Vec::new();
    for (name, value) in now.as_object().into_iter().flatten() {
        if earlier[name] != *value {
            let flag = name.replace('_', "-");
            changes.push(match name.as_str() {
                "init_command" => format!("--{flag} is another"),
                _ => format!("--{flag} was {} and is {value}", earlier[name]),
            });
        }
    }
    changes
}

/// The inner error says why the journal cannot be resumed.
fn try_to_resume(
    dump: &mut Dump,
    journal: &Journal,
    record: &Record,
    target: &Target,
    options: &Options,
) -> Result<Result<Resumed, String>> {
    let control = target.control;
    let server = &control.server;
    let session = &Session::plain();
    let mut survey = record.survey.clone();
    let cuts = match &record.progress {
        Progress::Current(marks) => remaining::cuts_of(marks),
        Progress::Version1(old) => {
            version1::complete_survey(&mut survey, target.now, &dump.script);
            version1::cuts_of(old)
        }
    };
    dump.cut_at(&cuts, server, options)?;
    dump.script.objects.add_surveyed(target.now);
    dump.script.objects.add_surveyed(&survey);
    let script = &dump.script;
    let analysis = Analysis::new(script, server, Some(&survey), options.selection.if_exists);

    let mut converted = None;
    let marks = match &record.progress {
        Progress::Current(marks) => marks,
        Progress::Version1(old) => {
            let conversion =
                control.with_retries("convert the journal", Timeout::Long, |connection| {
                    let own_session = &mut OwnSession {
                        connection,
                        session,
                    };
                    version1::convert(old, &analysis, &options.selection, target.now, own_session)
                })?;
            let (marks, drops) = match conversion {
                Conversion::Marks(marks) => (marks, Vec::new()),
                Conversion::StartOver(start_over) => (start_over.marks, start_over.drops),
                Conversion::InDoubt => {
                    return Ok(Err(format!("release 0.1.0 wrote it, and {CANNOT_REPLAY}")));
                }
            };
            &converted.insert(Converted { marks, drops }).marks
        }
    };

    let settled = control.with_retries("check the journal", Timeout::Long, |connection| {
        remaining::judge_begun_work(
            marks,
            script,
            &mut OwnSession {
                connection,
                session,
            },
        )
    })?;
    let settled = match settled {
        Ok(settled) => settled,
        Err(objection) => return Ok(Err(explain(&objection, dump))),
    };
    let earlier = EarlierWork {
        done: RangeSet::new([&marks.done[..], &settled.took_effect].concat()),
        begun: RangeSet::new(
            settled
                .still_begun
                .iter()
                .map(|begun| begun.range)
                .collect(),
        ),
        owed: marks.owed.clone(),
    };
    let differences = audit(
        &analysis,
        &earlier,
        target.now,
        control,
        &(target.new_pool)()?,
    )?;
    match &differences[..] {
        [] => {}
        [only] => return Ok(Err(format!("the target has changed: {only}"))),
        [first, more @ ..] => {
            let more = more.len();
            return Ok(Err(format!(
                "the target has changed: {first}, and {more} more objects differ"
            )));
        }
    }
    Ok(Ok(Resumed {
        journal: journal.clone(),
        survey,
        earlier,
        settled,
        converted,
    }))
}

fn explain(objection: &Objection, dump: &Dump) -> String {
    match objection {
        Objection::CannotReplay(start) => {
            let rest = ByteRange {
                start: *start,
                end: dump.script.end,
            };
            match dump.script.segments_in(rest).next() {
                Some(first) => format!("{CANNOT_REPLAY} (from {})", dump.locate(first)),
                None => CANNOT_REPLAY.into(),
            }
        }
        Objection::TableChanged(table) => format!(
            "the target has changed: {}.{} holds other rows than this restore gave it",
            table.database, table.name
        ),
    }
}

impl Resumed {
    /// Makes the journal this run's. A kill between any two of its steps leaves one that can be resumed.
    pub fn take_over(&self, header: &Header, control: &Control) -> Result<()> {
        let journal = &self.journal;
        let session = &journal.session();
        if let Some(converted) = &self.converted {
            if !converted.drops.is_empty() {
                log::info!(
                    "the journal leaves work in doubt, so what the restore has made is loaded again"
                );
            }
            control.with_retries("convert the journal", Timeout::Long, |connection| {
                if !converted.drops.is_empty() {
                    journal.discredit_version1(connection)?;
                }
                for drop in &converted.drops {
                    connection.query_in(session, drop)?;
                }
                journal.convert(connection, header, &self.survey, &converted.marks)
            })?;
        }
        let settled = &self.settled;
        control.with_retries("write to the journal", Timeout::Long, |connection| {
            OwnSession {
                connection,
                session,
            }
            .restore_counters(&settled.counters)?;
            journal.take_over(
                connection,
                &settled.took_effect,
                &settled.still_begun,
                control.run_id,
            )
        })?;
        control.set_journal(journal.clone());
        Ok(())
    }
}

/// A run that died between creating a database and creating its journal has left only that database,
/// empty. Takes those of `in_the_way` that are empty out of the survey, and says whether there were any.
pub fn forget_leftover_databases(survey: &mut Survey, in_the_way: &HashSet<&str>) -> bool {
    let occupied: HashSet<&str> = survey
        .objects
        .iter()
        .map(|found| &*found.database)
        .collect();
    let before = survey.databases.len();
    survey
        .databases
        .retain(|name| !in_the_way.contains(&**name) || occupied.contains(&**name));
    survey.databases.len() < before
}
