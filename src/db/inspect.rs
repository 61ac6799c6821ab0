//! Questions to the target. None of them writes.

use std::collections::HashMap;

use super::connection::{Connection, Row};
use super::error::{DbError, unless_refused};
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::names::{NameHash, ObjectKind, quote_text};
use crate::target::{Constraint, Existing, Profile, SAVED_GLOBALS, Survey};

const VARIABLES: &str = "sql_mode autocommit foreign_key_checks sql_log_bin default_storage_engine max_allowed_packet \
    lower_case_table_names local_infile max_connections max_user_connections innodb_ddl_buffer_size \
    innodb_autoinc_lock_mode \
    tidb_enable_fast_create_table allow_auto_random_explicit_insert";

/// The server's profile, and how many more connections it has room for.
pub fn profile(link: &mut Connection) -> Result<(Profile, Option<usize>), DbError> {
    let names: Vec<String> = VARIABLES
        .split(' ')
        .chain(SAVED_GLOBALS)
        .map(quote_text)
        .collect();
    let mut sets = link.query_all(&format!(
        "SET NAMES utf8mb4;SELECT VERSION();SHOW VARIABLES WHERE Variable_name IN ({});SHOW GLOBAL STATUS LIKE 'Threads_connected'",
        names.join(",")
    ))?.into_iter();
    let mut next = || sets.next().unwrap_or_default();
    let dialect = Dialect::from_version(&next().first().map(|row| row.text(0)).unwrap_or_default());
    let profile = Profile {
        dialect,
        variables: next()
            .iter()
            .map(|row| (row.text(0).to_lowercase(), row.text(1)))
            .collect(),
    };
    let connected = next().first().and_then(|row| row.number(1)).unwrap_or(0);
    let limit = |name| profile.number(name).filter(|&limit| limit > 0);
    let rooms = [
        limit("max_connections").map(|all| all.saturating_sub(connected)),
        limit("max_user_connections").map(|own| own - 1),
    ];
    let room = rooms.into_iter().flatten().min().map(|room| room as usize);
    Ok((profile, room))
}

/// `information_schema` is quick only when asked for one database by name, above all on MariaDB and TiDB.
fn per_database(
    link: &mut Connection,
    databases: &[&str],
    queries: &[&str],
) -> Result<Vec<Vec<Row>>, DbError> {
    let mut all = vec![Vec::new(); queries.len()];
    for some in databases.chunks(50) {
        let asked = some.iter().flat_map(|database| {
            queries
                .iter()
                .map(|query| query.replace('?', &quote_text(database)))
        });
        let sets = link.query_all(&asked.collect::<Vec<_>>().join(";"))?;
        (0..queries.len())
            .cycle()
            .zip(sets)
            .for_each(|(query, rows)| all[query].extend(rows));
    }
    Ok(all)
}

pub fn survey(
    link: &mut Connection,
    databases: &[&str],
    profile: &Profile,
) -> Result<Survey, DbError> {
    let mut queries = vec![
        "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME=?",
        "SELECT TABLE_TYPE,TABLE_SCHEMA,TABLE_NAME,ENGINE FROM information_schema.TABLES WHERE TABLE_SCHEMA=?",
        "SELECT 'trigger',TRIGGER_SCHEMA,TRIGGER_NAME,EVENT_OBJECT_TABLE FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA=?",
        "SELECT ROUTINE_TYPE,ROUTINE_SCHEMA,ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA=?",
        "SELECT DISTINCT TABLE_SCHEMA,TABLE_NAME,CONSTRAINT_NAME,REFERENCED_TABLE_SCHEMA,REFERENCED_TABLE_NAME \
         FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA=? AND REFERENCED_TABLE_NAME IS NOT NULL",
    ];
    if profile.dialect.flavour == Flavour::MySql {
        queries.push(
            "SELECT TABLE_SCHEMA,TABLE_NAME,CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS \
             WHERE TABLE_SCHEMA=? AND CONSTRAINT_TYPE='CHECK'",
        );
    }
    let sets = per_database(link, databases, &queries)?;
    let names: Vec<String> = sets[0].iter().map(|row| row.text(0)).collect();
    // Apart, because MariaDB refuses the question while its event scheduler is disabled.
    let events = [
        "SELECT 'event',EVENT_SCHEMA,EVENT_NAME FROM information_schema.EVENTS WHERE EVENT_SCHEMA=?",
    ];
    let events = unless_refused(per_database(
        link,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        &events,
    ))?;
    let object = |row: &Row| {
        let kind = match row.text(0).to_lowercase().as_str() {
            "base table" | "system versioned" => ObjectKind::Table,
            "system view" => ObjectKind::View,
            other => ObjectKind::DEFINED
                .into_iter()
                .find(|kind| kind.as_str() == other)?,
        };
        Some(Existing {
            kind,
            database: row.text(1),
            name: row.text(2),
            detail: row.text(3),
        })
    };
    let constraint = |row: &Row| {
        let parent = row.bytes(4).map(|_| (row.text(3), row.text(4)));
        Constraint {
            database: row.text(0),
            table: row.text(1),
            name: row.text(2),
            parent,
        }
    };
    Ok(Survey {
        databases: names,
        objects: sets[1..4]
            .iter()
            .chain(events.iter().flatten())
            .flatten()
            .filter_map(object)
            .collect(),
        constraints: sets[4..].iter().flatten().map(constraint).collect(),
        globals: SAVED_GLOBALS
            .iter()
            .map(|&name| (name.into(), profile.text(name).into()))
            .collect(),
    })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    pub columns: Vec<NameHash>,
}

/// The indexes of every table, by database and table.
pub fn indexes(
    link: &mut Connection,
    databases: &[&str],
) -> Result<HashMap<(String, String), Vec<Index>>, DbError> {
    let query = "SELECT TABLE_SCHEMA,TABLE_NAME,INDEX_NAME,NON_UNIQUE,COLUMN_NAME FROM information_schema.STATISTICS \
                 WHERE TABLE_SCHEMA=? ORDER BY SEQ_IN_INDEX";
    let mut tables: HashMap<_, Vec<Index>> = HashMap::new();
    for row in per_database(link, databases, &[query])?.iter().flatten() {
        let (held, name, column) = (
            tables.entry((row.text(0), row.text(1))).or_default(),
            row.text(2),
            NameHash::of(&row.text(4)),
        );
        match held.iter_mut().find(|index| index.name == name) {
            Some(index) => index.columns.push(column),
            None => held.push(Index {
                name,
                unique: row.number(3) == Some(0),
                columns: vec![column],
            }),
        }
    }
    Ok(tables)
}

/// The names of the engines that the server has, in lower case.
pub fn engines(link: &mut Connection) -> Result<Vec<String>, DbError> {
    let rows = link.query(
        "SELECT ENGINE FROM information_schema.ENGINES WHERE SUPPORT IN ('YES','DEFAULT')",
    )?;
    Ok(rows.iter().map(|row| row.text(0).to_lowercase()).collect())
}

/// `None` if this account may not look.
pub fn account_exists(
    link: &mut Connection,
    user: &str,
    host: &str,
) -> Result<Option<bool>, DbError> {
    let sql = format!(
        "SELECT COUNT(*) FROM mysql.user WHERE User={} AND Host={}",
        quote_text(user),
        quote_text(host)
    );
    Ok(unless_refused(link.query_row(&sql))?.map(|row| row.number(0) != Some(0)))
}

/// Whether TiDB still has DDL queued for a database. A job outlives the session that sent it.
pub fn has_queued_ddl(link: &mut Connection, database: &str) -> Result<bool, DbError> {
    let sql = format!(
        "SELECT COUNT(*) FROM information_schema.DDL_JOBS WHERE DB_NAME={} AND STATE NOT IN ('synced','cancelled','rollback done')",
        quote_text(database)
    );
    Ok(unless_refused(link.query_row(&sql))?.is_some_and(|row| row.number(0) > Some(0)))
}
