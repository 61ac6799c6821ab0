//! Drops shadows.
//!
//! The marker goes last, so that a run which dies here leaves a database that the next one knows. Foreign keys
//! are checked, so that one from a table which this account cannot see is not left pointing at nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Workplace;
use crate::control::lock_holders;
use crate::db::error::DbError;
use crate::db::{codes, definitions, inspect};
use crate::error::{Exit, Result};
use crate::execute::threads::map_in_parallel;
use crate::journal::marker::Marker;
use crate::sql::names::{ObjectKind, qualified, quote_name};
use crate::target::Constraint;
use crate::target::session::Session;

const TABLES_IN_STATEMENT: usize = 32;
const LOCK_WAIT_SECONDS: &str = "3";
const MOST_DROPS_AT_ONCE: usize = 16;

impl Workplace<'_> {
    /// The caller must have seen that the databases are restow's own, or are not there.
    pub fn discard(&self, databases: &[String]) -> Result<()> {
        let mut existing = Vec::new();
        for database in databases {
            let collation = self.on_control("look at the target", |connection| {
                definitions::database_collation(connection, database)
            })?;
            if !collation.is_empty() {
                existing.push(database.clone());
            }
        }
        self.drop_databases(&existing).map_err(|mut problem| {
            let names = Vec::from_iter(existing.iter().map(String::as_str));
            if problem.has_code(&[codes::LOCK_WAIT_TIMEOUT])
                && let Some(holders) = lock_holders::describe_in(self.control, &names)
            {
                problem.message += &format!(": {holders}");
            }
            problem
        })
    }

    /// A signal is seen, and `--retry-for` counts, only between waits.
    fn dropping_session(&self) -> Session {
        let session = self.session.clone().with("foreign_key_checks", "1");
        session.with("lock_wait_timeout", LOCK_WAIT_SECONDS)
    }

    fn drop_databases(&self, databases: &[String]) -> Result<()> {
        let what = format!("drop {}", databases.join(", "));
        let tables = self.tables_to_drop(databases)?;
        if !tables.is_empty() {
            let keys = self.foreign_keys(databases)?;
            if self
                .drop_tables(&in_groups(tables, &keys), &what)?
                .is_some()
            {
                // MariaDB cannot drop tables whose keys form a cycle.
                drop_foreign_keys(self, &self.foreign_keys(databases)?)?;
                let rest = in_groups(self.tables_to_drop(databases)?, &[]);
                if let Some(refusal) = self.drop_tables(&rest, &what)? {
                    let problem = refusal.into_problem(Exit::Failed, format!("could not {what}"));
                    return Err(problem.hint(
                        "a table elsewhere has a foreign key to one of its tables; point that key at the live table",
                    ));
                }
            }
        }
        for database in databases {
            let sql = format!("DROP DATABASE IF EXISTS {}", quote_name(database));
            self.on_control(&what, |connection| {
                connection.query_in(&self.dropping_session(), &sql)
            })?;
        }
        Ok(())
    }

    pub fn foreign_keys(&self, databases: &[String]) -> Result<Vec<Constraint>> {
        self.on_control("look for foreign keys", |connection| {
            inspect::foreign_keys(connection, databases)
        })
    }

    /// Gives the error by which the server has kept a parent, if it has kept any.
    fn drop_tables(&self, groups: &[Vec<String>], what: &str) -> Result<Option<DbError>> {
        let session = self.dropping_session();
        let width = self.pool.size().min(MOST_DROPS_AT_ONCE);
        let refusals = map_in_parallel(width, groups, |group| {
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

/// Divides quoted tables among statements that can run side by side. Tables that keys tie together share one, in
/// which children come before their parents.
fn in_groups(tables: Vec<String>, keys: &[Constraint]) -> Vec<Vec<String>> {
    let positions = HashMap::<&str, usize>::from_iter(tables.iter().map(String::as_str).zip(0..));
    let mut parents = vec![Vec::new(); tables.len()];
    let mut children = vec![Vec::new(); tables.len()];
    for key in keys {
        if let Some((database, parent)) = &key.parent
            && let Some(&parent) = positions.get(&*qualified(database, parent))
            && let Some(&child) = positions.get(&*qualified(&key.database, &key.table))
            && parent != child
        {
            parents[child].push(parent);
            children[parent].push(child);
        }
    }

    // A table's height is the longest chain of children below it. Those in a cycle get no final one.
    let mut heights = vec![0; tables.len()];
    let mut waiting_for = Vec::from_iter(children.iter().map(Vec::len));
    let mut ready = Vec::from_iter((0..tables.len()).filter(|&table| waiting_for[table] == 0));
    while let Some(child) = ready.pop() {
        for &parent in &parents[child] {
            heights[parent] = heights[parent].max(heights[child] + 1);
            waiting_for[parent] -= 1;
            if waiting_for[parent] == 0 {
                ready.push(parent);
            }
        }
    }

    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut is_placed = vec![false; tables.len()];
    for first in 0..tables.len() {
        let mut tied = Vec::new();
        let mut pending = vec![first];
        while let Some(table) = pending.pop() {
            if !std::mem::replace(&mut is_placed[table], true) {
                tied.push(table);
                pending.extend(parents[table].iter().chain(&children[table]));
            }
        }
        tied.sort_by_key(|&table| heights[table]);
        match groups.last_mut() {
            Some(last) if last.len() < TABLES_IN_STATEMENT || tied.is_empty() => last.extend(tied),
            _ => groups.push(tied),
        }
    }
    let names = |group: Vec<usize>| {
        group
            .into_iter()
            .map(|table| tables[table].clone())
            .collect()
    };
    groups.into_iter().map(names).collect()
}

/// Only for the keys of a shadow's tables.
pub fn drop_foreign_keys(workplace: &Workplace, chosen: &[Constraint]) -> Result<()> {
    let mut keys: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for key in chosen {
        let table = qualified(&key.database, &key.table);
        keys.entry(table).or_default().insert(&key.name);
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
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tied_tables_share_a_statement_with_the_children_first() {
        let name = |number: usize| qualified("d", &number.to_string());
        let key = |child: usize, parent: usize| Constraint {
            database: "d".into(),
            table: child.to_string(),
            name: String::new(),
            parent: Some(("d".into(), parent.to_string())),
        };
        let keys = [
            key(99, 0),
            key(50, 99),
            key(50, 50),
            key(1, 2),
            key(2, 1),
            key(3, 1000),
        ];
        let groups = in_groups((0..100).map(name).collect(), &keys);
        assert_eq!(groups[0][..3], [50, 99, 0].map(name));
        assert_eq!(Vec::from_iter(groups.iter().map(Vec::len)), [32, 32, 32, 4]);
    }
}
