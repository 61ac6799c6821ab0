//! Drops shadows.
//!
//! The marker goes last, so that a run which dies here leaves a database that the next one knows. Foreign keys
//! are checked, so that one from a table which this account cannot see is not left pointing at nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::Workplace;
use crate::db::codes;
use crate::db::error::DbError;
use crate::error::{Exit, Result};
use crate::execute::threads::map_in_parallel;
use crate::journal::marker::Marker;
use crate::sql::names::{ObjectKind, qualified, quote_name};
use crate::target::{Constraint, Survey};

const TABLES_IN_FIRST_ROUND: usize = 32;
const TABLES_IN_LATER_ROUNDS: usize = 1000;
const MOST_DROPS_AT_ONCE: usize = 16;
/// MariaDB drops one level of parents in each round. After this many, dropping the keys is quicker.
const MOST_ROUNDS: usize = 8;

impl Workplace<'_> {
    /// The caller must have seen that the databases are restow's own, or are not there.
    pub fn discard(&self, databases: &[String]) -> Result<()> {
        if databases.is_empty() {
            return Ok(());
        }
        let what = format!("drop {}", databases.join(", "));
        let mut tables = self.tables_to_drop(databases)?;
        let mut per_statement = TABLES_IN_FIRST_ROUND;
        for round in 1.. {
            let Some(refusal) = self.drop_tables(&tables, per_statement, &what)? else {
                break;
            };
            let left = self.tables_to_drop(databases)?;
            let is_stuck = left.len() == tables.len() && round > 1;
            if is_stuck || round == MOST_ROUNDS {
                let survey = self.survey(databases)?;
                if drop_foreign_keys(self, &survey, |_| true)? == 0 && is_stuck {
                    let problem = refusal.into_problem(Exit::Failed, format!("could not {what}"));
                    return Err(problem.hint(
                        "a table elsewhere has a foreign key to one of its tables; point that key at the live table",
                    ));
                }
            }
            tables = left;
            per_statement = TABLES_IN_LATER_ROUNDS;
        }
        for database in databases {
            let sql = format!("DROP DATABASE IF EXISTS {}", quote_name(database));
            self.run(&what, &sql)?;
        }
        Ok(())
    }

    /// Gives the error by which the server has kept a parent, if it has kept any.
    fn drop_tables(
        &self,
        tables: &[String],
        per_statement: usize,
        what: &str,
    ) -> Result<Option<DbError>> {
        let session = self.session.clone().with("foreign_key_checks", "1");
        let groups = Vec::from_iter(tables.chunks(per_statement));
        let width = self.pool.size().min(MOST_DROPS_AT_ONCE);
        let refusals = map_in_parallel(width, &groups, |group| {
            let sql = format!("DROP TABLE IF EXISTS {}", group.join(","));
            self.on_any(what, |connection| {
                match connection.query_in(&session, &sql) {
                    Err(error) if error.is_any(codes::PARENT_IS_REFERENCED) => Ok(Some(error)),
                    result => result.map(|_| None),
                }
            })
        })?;
        Ok(refusals.into_iter().flatten().next())
    }

    fn tables_to_drop(&self, databases: &[String]) -> Result<Vec<String>> {
        let mut tables = Vec::new();
        for database in databases {
            let sql = format!("SHOW FULL TABLES FROM {}", quote_name(database));
            let rows = self.on_control("look at the target", |connection| {
                match connection.query_in(&self.session, &sql) {
                    Err(error) if error.is(codes::BAD_DB_ERROR) => Ok(Vec::new()),
                    result => result,
                }
            })?;
            for row in rows {
                let name = row.text(0);
                if row.text(1) != ObjectKind::View.keyword() && Marker::named(&name).is_none() {
                    tables.push(qualified(database, &name));
                }
            }
        }
        Ok(tables)
    }
}

/// Drops the chosen foreign keys of a shadow's survey, and says how many tables had any.
pub fn drop_foreign_keys(
    workplace: &Workplace,
    survey: &Survey,
    is_chosen: impl Fn(&Constraint) -> bool,
) -> Result<usize> {
    let mut keys: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for constraint in &survey.constraints {
        if constraint.parent.is_some() && is_chosen(constraint) {
            let table = qualified(&constraint.database, &constraint.table);
            keys.entry(table).or_default().insert(&constraint.name);
        }
    }
    for (table, names) in &keys {
        let mut drops = Vec::new();
        for name in names {
            drops.push(format!("DROP FOREIGN KEY {}", quote_name(name)));
        }
        let sql = format!("ALTER TABLE {table} {}", drops.join(","));
        let what = format!("drop the foreign keys of {table}");
        workplace.on_control(&what, |connection| {
            match connection.query_in(&workplace.session, &sql) {
                Err(error) if error.is(codes::CANT_DROP_FIELD_OR_KEY) => Ok(()),
                result => result.map(drop),
            }
        })?;
    }
    Ok(keys.len())
}
