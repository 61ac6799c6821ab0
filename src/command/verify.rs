//! Compares the target with what the script should leave: objects, indexes and exact row counts.

use std::collections::HashMap;
use std::time::Instant;

use crate::db::connection::Connection;
use crate::db::inspect::{self, Index};
use crate::db::locks::{MAX_CONNECTIONS, SessionLocks};
use crate::db::pool::Pool;
use crate::error::{Exit, Problem, Result};
use crate::event::{Event, Reporter, Status};
use crate::execute::context::{Input, Opened};
use crate::execute::control::{Control, Timeout};
use crate::execute::journal::Journal;
use crate::execute::threads::map_in_parallel;
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::expect::{Count, Expectation, Indexes};
use crate::plan::objects::ObjectId;
use crate::sql::names::ObjectKind;
use crate::sql::parse::table::{Key, KeyKind};
use crate::target::Survey;

pub struct Wanted {
    pub object: ObjectId,
    pub expectation: Expectation,
}

#[derive(Default)]
pub struct Verdict {
    pub rows: u64,
    pub differences: Vec<String>,
    pub not_judged: Option<&'static str>,
}

pub fn verify(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let (started, opened) = (Instant::now(), Opened::new(options)?);
    let control = Control::connect(options)?;
    let mut input = opened.read(&control.profile, options)?;
    let plan = Plan::new(&input.scan, None, &control.profile, options);
    reporter.summary.planning = started.elapsed();
    let listed = &plan.findings.listed;
    if let Some(first) = listed.iter().find(|listed| {
        listed.kind != ObjectKind::Statement
            && input.scan.objects.database_name(listed.object).is_empty()
    }) {
        let problem = Problem::new(Exit::Usage, "the dump names no database for this statement")
            .hint("give one with -D (--database)");
        return Err(Problem {
            at: input.locate(first.first),
            ..problem
        });
    }
    let mut survey = control.with_retries("look at the target", Timeout::Long, |link| {
        inspect::survey(link, &input.scan.databases(), &control.profile)
    })?;
    let journals = Journal::take_from(&mut survey, &Journal::name_for(&input.scan.objects));
    input.scan.register(&survey);
    let width = options
        .ddl_concurrency
        .map_or(16, |width| width.get().min(MAX_CONNECTIONS));
    reporter.summary.width = width;
    let pool = Pool::new(
        control.connector.clone(),
        width,
        "autocommit=1".into(),
        SessionLocks {
            prefix: format!("restow:{}", control.run_id),
            can_kill: false,
        },
    );
    let wanted: Vec<Wanted> = listed
        .iter()
        .map(|listed| Wanted {
            object: listed.object,
            expectation: plan.expectations[listed.object.index()].clone(),
        })
        .collect();
    for (index, verdict) in compare(&input, &wanted, &survey, &control, &pool)?
        .into_iter()
        .enumerate()
    {
        let (status, note) = match verdict.not_judged {
            _ if !verdict.differences.is_empty() => {
                (Status::Differs, Some(verdict.differences.join(", ")))
            }
            Some(reason) => (Status::NotJudged, Some(reason.into())),
            None => (Status::Same, None),
        };
        if status == Status::Differs {
            reporter.summary.exit = Exit::Differs;
        }
        let mut report = input.report(&plan, index, status);
        (report.rows, report.note) = (verdict.rows, note);
        (reporter.emit)(Event::Object(report));
    }
    for journal in journals {
        let message = format!(
            "the target holds {}, the journal of an unfinished restore",
            journal.shown()
        );
        reporter.problem(
            Problem::new(Exit::Differs, message).hint("finish it with restow restore --resume"),
        );
    }
    Ok(())
}

pub fn compare(
    input: &Input,
    wanted: &[Wanted],
    survey: &Survey,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<Verdict>> {
    let objects = &input.scan.objects;
    let database = |name: &str| objects.find(ObjectKind::Database, None, name);
    let member = |kind, db: &str, name: &str| objects.find(kind, Some(database(db)?), name);
    let databases = survey
        .databases
        .iter()
        .filter_map(|name| Some((database(name)?, ObjectKind::Database)));
    let members = survey.objects.iter().filter_map(|found| {
        Some((
            member(found.kind, &found.database, &found.name)?,
            found.kind,
        ))
    });
    let held: HashMap<ObjectId, ObjectKind> = databases.chain(members).collect();
    let names: Vec<&str> = survey.databases.iter().map(String::as_str).collect();
    let indexes = control.with_retries("list the indexes", Timeout::Long, |link| {
        inspect::indexes(link, &names)
    })?;
    let indexes: HashMap<_, _> = indexes
        .into_iter()
        .filter_map(|((db, table), list)| Some((member(ObjectKind::Table, &db, &table)?, list)))
        .collect();

    let judge = |Wanted {
                     object,
                     expectation,
                 }: &Wanted|
     -> Result<Verdict> {
        let mut verdict = Verdict::default();
        match (expectation.kind, held.get(object).copied()) {
            _ if objects[*object].namespace == ObjectKind::Statement => {
                verdict.not_judged = Some("it leaves no object to compare")
            }
            _ if expectation.unsure => {
                verdict.not_judged = Some("later statements may have renamed or changed it")
            }
            (Some(_), None) => verdict.differences.push("missing on the target".into()),
            (None, Some(_)) => verdict
                .differences
                .push("the dump drops it, and the target has it".into()),
            // mydumper writes a sequence as the table that it is.
            (Some(ObjectKind::Table), Some(ObjectKind::Sequence)) => {}
            (Some(ObjectKind::Table), Some(ObjectKind::View)) if expectation.indexes.is_none() => {
                verdict.not_judged = Some("its rows go through a view")
            }
            (Some(wanted), Some(found)) if wanted != found => verdict
                .differences
                .push(format!("it is a {} on the target", found.as_str())),
            (Some(ObjectKind::Table), _) if objects.is_system(*object) => {
                verdict.not_judged = Some("the server keeps its rows itself")
            }
            (Some(ObjectKind::Table), _) => {
                let found = indexes.get(object).map_or(&[][..], Vec::as_slice);
                verdict.differences.extend(
                    expectation
                        .indexes
                        .iter()
                        .flat_map(|wanted| index_differences(wanted, found)),
                );
                verdict.rows = count(&objects.quoted(*object), control, pool)?;
                match expectation.rows {
                    Count::Exact(rows) if rows != verdict.rows => verdict.differences.push(
                        format!("{} rows on the target, {rows} in the dump", verdict.rows),
                    ),
                    Count::AtLeast(rows, _) if rows > verdict.rows => {
                        verdict.differences.push(format!(
                            "{} rows on the target, at least {rows} in the dump",
                            verdict.rows
                        ))
                    }
                    Count::AtLeast(rows, doubt) if rows == 0 || rows < verdict.rows => {
                        verdict.not_judged = Some(doubt.as_str())
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(verdict)
    };
    map_in_parallel(pool.size().min(16), wanted, judge)
}

/// Counts on a pooled connection, or on the control connection, with its retries, if that fails.
fn count(table: &str, control: &Control, pool: &Pool) -> Result<u64> {
    control.check_stop()?;
    let sql = format!("SELECT COUNT(*) FROM {table}");
    let ask = |link: &mut Connection| link.query_row(&sql).map(|row| row.number(0).unwrap_or(0));
    let pooled = pool.with(|seated| {
        seated
            .connection
            .session
            .prepare_for(&sql)
            .map_or(Ok(()), |charset| seated.connection.run(&charset))?;
        ask(&mut seated.connection)
    });
    pooled.and_then(|count| count).or_else(|_| {
        control.with_retries(&format!("count the rows of {table}"), Timeout::Long, ask)
    })
}

fn index_differences(wanted: &Indexes, found: &[Index]) -> Vec<String> {
    let matches = |key: &Key, index: &Index| {
        let on_columns = !wanted.exact || index.columns.starts_with(&key.columns);
        let unique = matches!(key.kind, KeyKind::Primary | KeyKind::Unique);
        key.name
            .as_ref()
            .is_none_or(|name| name.to_lowercase() == index.name.to_lowercase())
            && on_columns
            && (unique == index.unique || key.name.is_none())
    };
    let keys = || wanted.parts.iter().flat_map(|part| &part.keys);
    let missing = keys().filter(|key| !found.iter().any(|index| matches(key, index)));
    let mut differences: Vec<String> = missing
        .map(|key| {
            format!(
                "index {} is missing or differs",
                key.name.as_deref().unwrap_or("without a name")
            )
        })
        .collect();
    // The server makes an index for a foreign key that has none.
    let implied = |index: &Index| {
        wanted
            .parts
            .iter()
            .flat_map(|part| &part.foreign_keys)
            .any(|key| key.columns.is_empty() || index.columns == *key.columns)
    };
    let named = |index: &Index| {
        keys().any(|key| matches(key, index) || key.name.as_deref() == Some(&index.name))
    };
    let extra = found
        .iter()
        .filter(|index| wanted.exact && !named(index) && !implied(index));
    differences.extend(extra.map(|index| format!("index {} is not in the dump", index.name)));
    differences
}
