//! Foreign keys between tables that move and tables that do not.
//!
//! A key follows its parent wherever that is moved, and stays with a parent that is not. So each such key is
//! dropped and added again after the rename. No rows are checked, as none are when a plain restore replaces a parent.

use super::live::{Live, Outcome};
use super::steps::{Steps, TableLocks, UNLOCK};
use super::{Database, Swap, rights};
use crate::command::destinations::may_write_to;
use crate::command::dump::Dump;
use crate::db::inspect;
use crate::error::{Exit, Problem, Result};
use crate::journal::before_image::TableName;
use crate::journal::switch::{Purpose, Step, StoredStatement};
use crate::sql::edit::Rewriter;
use crate::sql::keyword::Keyword;
use crate::sql::names::{ObjectKind, qualified, quote_name};
use crate::sql::parse::shown::ShownTable;
use crate::target::session::Session;
use crate::target::{Constraint, Survey};

/// It lives in a shadow, so it needs no name of its own for each run.
const TRIAL_TABLE: &str = "_restow_child";

/// A key as the server shows it.
struct Key {
    /// From `FOREIGN KEY` on. It names the parent's database only if that is not the child's.
    clause: String,
    /// The plain indexes on just its columns.
    indexes: Vec<String>,
}

/// The steps for a shadow's keys whose parent is a stand-in, or is not there at all.
pub fn to_stand_ins(
    swap: &Swap,
    database: &Database,
    shadows: &Survey,
    dump: &Dump,
    live: &Live,
) -> Result<Vec<Step>> {
    let moves = |shadow: &str, table: &str| {
        let real = swap.new.real_name(shadow).unwrap_or_default();
        let outcome = live.outcome(&dump.script, ObjectKind::Table, real, table);
        outcome == Outcome::Made(ObjectKind::Table)
    };
    let mut steps = Vec::new();
    for constraint in &shadows.constraints {
        if let Some((parent_database, parent)) = &constraint.parent
            && swap.new.real_name(&constraint.database) == Some(&database.live)
            && moves(&constraint.database, &constraint.table)
            && swap.new.real_name(parent_database).is_some()
            && !moves(parent_database, parent)
        {
            let key = read_key(swap, constraint, &swap.new.outward())?;
            steps.push(repointing(swap, &database.live, constraint, &key));
        }
    }
    Ok(steps)
}

/// The keys of tables that stay, in any database, whose parent moves out.
pub fn of_staying_children(swap: &Swap, dump: &Dump, live: &Live) -> Result<Vec<Constraint>> {
    let script = &dump.script;
    let swapped = swap.new.real_names();
    let own = [swap.new.names(), swap.old.names()].concat();
    let mut keys = swap
        .workplace
        .on_control("look for foreign keys", |connection| {
            inspect::foreign_keys_from_elsewhere(connection, &swapped, &own)
        })?;
    for constraint in &live.survey.constraints {
        if swap.new.shadow_of(&constraint.database).is_some() {
            keys.push(constraint.clone());
        }
    }
    let stays = |database: &str, table: &str| {
        live.outcome(script, ObjectKind::Table, database, table) == Outcome::Untouched
    };
    keys.retain(|key| {
        let parent = key.parent.as_ref();
        stays(&key.database, &key.table)
            && parent.is_some_and(|(database, table)| !stays(database, table))
    });
    Ok(keys)
}

/// The step for one of those, which is first tried in the shadow.
pub fn following(swap: &Swap, constraint: &Constraint, dump: &Dump) -> Result<Step> {
    let child = format!("{}.{}", constraint.database, constraint.table);
    if !may_write_to(&constraint.database, &dump.script, swap.options) {
        let message = format!(
            "--only-database: the foreign key {} of {child} would have to be pointed at the new table",
            constraint.name
        );
        let hint = format!("pass --only-database {} too", constraint.database);
        return Err(Problem::new(Exit::Usage, message).hint(hint));
    }
    rights::check_altering(swap, &constraint.database)?;

    let workplace = &swap.workplace;
    let parent_database = constraint
        .parent
        .as_ref()
        .map_or("", |(database, _)| database);
    let shadow = swap.new.shadow_of(parent_database).unwrap_or_default();
    let clause = read_key(swap, constraint, &swap.new.inward())?.clause;
    let trial = qualified(shadow, TRIAL_TABLE);
    let drop_trial = format!("DROP TABLE IF EXISTS {trial}");
    let sql = format!(
        "{drop_trial};CREATE TABLE {trial} LIKE {};ALTER TABLE {trial} ADD {clause}",
        qualified(&constraint.database, &constraint.table)
    );
    let what = format!(
        "point the foreign key {} of {child} at the new table",
        constraint.name
    );
    let session = workplace.session.clone().in_database(shadow);
    let tried = workplace.on_control(&what, |connection| connection.query_in(&session, &sql));
    workplace.run("drop a scratch table", &drop_trial)?;
    tried.map_err(|problem| match problem.exit {
        Exit::Failed => problem.hint("make the key fit the dump's table, or drop it"),
        _ => problem,
    })?;

    let key = read_key(swap, constraint, &Rewriter::default())?;
    Ok(repointing(swap, &constraint.database, constraint, &key))
}

/// A key that was added while the switch waited has followed its parent out.
pub fn recall_late_children(swap: &Swap) -> Result<()> {
    let workplace = &swap.workplace;
    let keys = workplace.on_control("look for foreign keys", |connection| {
        inspect::foreign_keys_from_elsewhere(connection, &swap.old.names(), &[])
    })?;
    for constraint in &keys {
        let key = read_key(swap, constraint, &swap.old.outward())?;
        let step = repointing(swap, &constraint.database, constraint, &key);
        let what = format!("point the {} at its live parent", step.subject);
        workplace.on_control(&what, |connection| {
            let pending = vec![(&*constraint.database, &step)];
            let mut steps = Steps::new(
                &workplace.control.server,
                &workplace.session,
                pending,
                Vec::new(),
            );
            let result = steps.run(connection, TableLocks::Free);
            connection.run(UNLOCK)?;
            steps.first_refusal().map_or(result, Err)
        })?;
    }
    Ok(())
}

fn read_key(swap: &Swap, constraint: &Constraint, rewriter: &Rewriter) -> Result<Key> {
    let workplace = &swap.workplace;
    let shown = workplace.show(ObjectKind::Table, &constraint.database, &constraint.table)?;
    let lexing = shown.lexing(workplace.control.server.dialect);
    let text = rewriter.apply(&shown.text, lexing);
    let unreadable = || {
        Problem::failed(format!(
            "could not find the foreign key {} in the definition of {}.{}",
            constraint.name, constraint.database, constraint.table
        ))
    };
    let table = ShownTable::parse(&text, lexing).ok_or_else(unreadable)?;
    let item = table
        .foreign_key(&constraint.name, lexing)
        .ok_or_else(unreadable)?;
    let start = item.tokens.iter().find(|token| token.is(Keyword::Foreign));
    let range =
        start.map_or(0, |token| token.start)..item.tokens.last().map_or(0, |token| token.end());

    let mut indexes = Vec::new();
    for other in &table.items {
        if other.key_columns(lexing) == item.key_columns(lexing) {
            indexes.extend(other.plain_index(lexing));
        }
    }
    Ok(Key {
        clause: String::from_utf8_lossy(&text[range]).into_owned(),
        indexes,
    })
}

/// `database` is where the child is after the rename.
fn repointing(swap: &Swap, database: &str, constraint: &Constraint, key: &Key) -> Step {
    let alter = format!("ALTER TABLE {}", qualified(database, &constraint.table));
    let name = quote_name(&constraint.name);
    let mut step = Step::new(
        Purpose::ForeignKey,
        ObjectKind::Table,
        database,
        &constraint.table,
    );
    step.table = Some(TableName::new(database, &constraint.table));
    step.add(format!("{alter} DROP FOREIGN KEY {name}"));
    // An index that the server made for the key would be built again under another name. A renamed one is kept.
    if swap.hold.control.server.renames_indexes() {
        for index in &key.indexes {
            let index = quote_name(index);
            step.add(format!("{alter} RENAME INDEX {index} TO {index}"));
        }
    }
    let session = Session::plain().in_database(database);
    let add = format!("{alter} ADD CONSTRAINT {name} {}", key.clause);
    step.statements.push(StoredStatement::new(&session, add));
    step
}
