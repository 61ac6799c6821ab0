//! Before a restore drops tables that the target has, the server is made to try every table definition.
//!
//! Each distinct table is made once, as a temporary table. Those cannot do everything, so a refusal counts
//! only if a real table under a scratch name meets it too. Each distinct kind of foreign key is tried
//! between two such scratch tables, and so is each name of a constraint that two tables have.

mod leftovers;
mod place;
mod recipes;
mod signature;

use std::collections::BTreeMap;

use super::abridged;
use crate::command::connections::on_any_connection;
use crate::command::dump::Dump;
use crate::control::Control;
use crate::db::codes;
use crate::db::connection::Connection;
use crate::db::error::{DbError, unless_refused};
use crate::db::pool::Pool;
use crate::error::{Exit, Problem, Result};
use crate::execute::hints;
use crate::execute::threads::map_in_parallel;
use crate::plan::Plan;
use crate::plan::analyze::Analysis;
use crate::plan::definitions::Definitions;
use crate::script::Script;
use crate::script::segment::SegmentId;
use crate::sql::edit::scratch::ScratchKind;
use crate::sql::names::ObjectKind;
use crate::target::Survey;
use crate::target::session::Session;

pub use leftovers::Leftovers;
pub use place::ScratchPlace;
use recipes::{Recipe, Recipes, Subject, Trial};

const MOST_AT_ONCE: usize = 32;
/// Opening a connection costs about as much as this many trials.
const TRIALS_PER_CONNECTION: usize = 4;

/// A statement that the server has refused.
struct Refusal {
    statement: SegmentId,
    error: DbError,
}

/// Whether the plan starts afresh and drops a table that the target has.
pub fn are_due(script: &Script, plan: &Plan, survey: &Survey) -> bool {
    let findings = &plan.findings;
    if findings.is_resumed || findings.dropped.is_empty() {
        return false;
    }
    survey.objects.iter().any(|found| {
        let table = script
            .objects
            .find_member(found.kind, &found.database, &found.name);
        found.kind == ObjectKind::Table && table.is_some_and(|id| findings.dropped.contains(&id))
    })
}

/// The definitions that the server refuses, but for those that the `known` problems explain.
pub fn refused_definitions(
    dump: &Dump,
    analysis: &Analysis,
    place: &ScratchPlace,
    control: &Control,
    pool: &Pool,
    known: &[Problem],
) -> Result<Vec<Problem>> {
    let definitions = Definitions::of(analysis);
    let recipes = Recipes::new(dump, &definitions, place, control)?;
    let trials = recipes.distinct_trials();
    log::debug!(
        "trying {} distinct definitions and foreign keys, for {} tables",
        trials.len(),
        definitions.tables.len()
    );
    let threads = trials.len().div_ceil(TRIALS_PER_CONNECTION);
    let threads = threads.clamp(1, MOST_AT_ONCE.min(pool.size()));
    let outcomes = map_in_parallel(threads, &trials, |trial| {
        on_any_connection(pool, control, "try a table's definition", |connection| {
            run_trial(trial, &recipes, connection)
        })
    })?;

    let mut problems = BTreeMap::new();
    for (trial, refusal) in trials.iter().zip(outcomes) {
        let Some(refusal) = refusal else { continue };
        let statement = refusal.statement;
        let problem = explain(refusal, trial, dump, control);
        let is_explained = known.iter().any(|earlier| {
            let code = |problem: &Problem| problem.server.as_ref().map(|said| said.code);
            let lacks_collation = |problem| code(problem) == Some(codes::UNKNOWN_COLLATION);
            earlier.at == problem.at || (lacks_collation(earlier) && lacks_collation(&problem))
        });
        if !is_explained {
            problems.entry(statement).or_insert(problem);
        }
    }
    let problems = problems.into_values().collect();
    Ok(abridged(problems, "definitions that the target refuses"))
}

fn run_trial(
    trial: &Trial,
    recipes: &Recipes,
    connection: &mut Connection,
) -> Result<Option<Refusal>, DbError> {
    if let Subject::Table(_) = trial.subject
        && let Some(cheap) = recipes.recipe(trial, ScratchKind::Temporary)
        && follow(&cheap, connection)?.is_none()
    {
        return Ok(None);
    }
    let Some(recipe) = recipes.recipe(trial, ScratchKind::Real) else {
        return Ok(None);
    };
    let Some(mut refusal) = follow(&recipe, connection)? else {
        return Ok(None);
    };
    let counts = match trial.subject {
        Subject::Syntax(_) => refusal.error.is_any(&[
            codes::PARSE_ERROR,
            codes::TOO_LONG_IDENT,
            codes::WRONG_TABLE_NAME,
        ]),
        Subject::Namesake(namesake) => {
            refusal.statement == namesake.at && refusal.error.is_constraint_name_taken()
        }
        Subject::Table(_) | Subject::Link(_) => !may_be_due_to_trial(&refusal.error),
    };
    if !counts {
        log::debug!("a definition could not be tried: {}", refusal.error);
        return Ok(None);
    }
    if let DbError::Server(said) = &mut refusal.error {
        said.message = recipe.with_real_names(&said.message);
    }
    Ok(Some(refusal))
}

/// Runs a recipe up to its first refusal, and removes what it has made.
fn follow(recipe: &Recipe, connection: &mut Connection) -> Result<Option<Refusal>, DbError> {
    let clean_up =
        |connection: &mut Connection| connection.query_in(&recipe.own_session, &recipe.clean_up);
    // This removes what an interrupted attempt has left, and shows that this account may remove it.
    if recipe.leaves_tables && unless_refused(clean_up(connection))?.is_none() {
        return Ok(None);
    }
    let mut outcome = Ok(None);
    for step in &recipe.steps {
        match send(connection, &step.session, &step.sql) {
            Ok(Some(error)) => {
                let statement = step.statement;
                outcome = Ok(Some(Refusal { statement, error }));
            }
            Ok(None) => continue,
            // The check of the settings reports this.
            Err(error) if error.is_refusal() => {}
            Err(error) => outcome = Err(error),
        }
        break;
    }
    let cleaned = unless_refused(clean_up(connection));
    let refusal = outcome?;
    cleaned?;
    Ok(refusal)
}

/// Gives the statement's refusal. A refusal of the session is an error.
fn send(
    connection: &mut Connection,
    session: &Session,
    sql: &[u8],
) -> Result<Option<DbError>, DbError> {
    let session_before = connection.session.clone();
    if let Err(error) = connection.enter(session) {
        // A SET that fails changes nothing.
        connection.session = session_before;
        return Err(error);
    }
    match connection.execute(sql, None, drop) {
        Ok(()) => Ok(None),
        Err(error) if error.is_refusal() => Ok(Some(error)),
        Err(error) => Err(error),
    }
}

/// Whether the real statement might succeed where the trial met this error.
fn may_be_due_to_trial(error: &DbError) -> bool {
    error.is_any(codes::NOT_ABOUT_DEFINITION) || error.is_constraint_name_taken()
}

fn explain(refusal: Refusal, trial: &Trial, dump: &Dump, control: &Control) -> Problem {
    let script = &dump.script;
    let mut what = match script.segments[refusal.statement].kind.object() {
        Some(table) if script.objects[table].namespace == ObjectKind::Table => {
            format!(
                "the target refuses the definition of table {}",
                script.objects[table]
            )
        }
        _ => "the target refuses a table's definition".into(),
    };
    if trial.alike > 0 {
        what += &format!(", and of {} more like it", trial.alike);
    }
    let mut problem = refusal.error.into_problem(Exit::Failed, what);
    if let Some(said) = &mut problem.server {
        hints::shorten_quotation(said, None);
        problem.hint = Some(match trial.subject {
            Subject::Namesake(_) => hints::RENAME_CONSTRAINT.into(),
            _ => hints::definition_remedy(said, &control.server),
        });
    }
    problem.at(dump.locate(refusal.statement))
}
