//! Questions to the target. None of them writes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::connection::{Connection, Row};
use super::error::{DbError, unless_refused};
use crate::sql::dialect::Dialect;
use crate::sql::lexer::is_word_byte;
use crate::sql::names::{NameCase, NameHash, ObjectKind, fold_case, fold_letter, quote_text};
use crate::target::session::{NO_ROW_LIMIT, READ_LATEST, Setting};
use crate::target::{Capabilities, Constraint, Existing, SAVED_GLOBALS, Survey, VARIABLES};

/// How many databases are asked about in one round trip.
const DATABASES_AT_ONCE: usize = 50;

// In these queries `?` stands for a database's name. `information_schema` is quick only when asked
// for one database by name, above all on MariaDB and TiDB.
const DATABASE: &str = "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME=?";
const TABLES: &str = "SELECT TABLE_TYPE,TABLE_SCHEMA,TABLE_NAME,ENGINE \
    FROM information_schema.TABLES WHERE TABLE_SCHEMA=?";
const TRIGGERS: &str = "SELECT 'trigger',TRIGGER_SCHEMA,TRIGGER_NAME,EVENT_OBJECT_TABLE \
    FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA=?";
const ROUTINES: &str = "SELECT ROUTINE_TYPE,ROUTINE_SCHEMA,ROUTINE_NAME \
    FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA=?";
const EVENTS: &str = "SELECT 'event',EVENT_SCHEMA,EVENT_NAME,STATUS \
    FROM information_schema.EVENTS WHERE EVENT_SCHEMA=?";
const FOREIGN_KEYS: &str = "SELECT DISTINCT TABLE_SCHEMA,TABLE_NAME,CONSTRAINT_NAME,\
    REFERENCED_TABLE_SCHEMA,REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE \
    WHERE TABLE_SCHEMA=? AND REFERENCED_TABLE_NAME IS NOT NULL";
const CHECKS: &str = "SELECT TABLE_SCHEMA,TABLE_NAME,CONSTRAINT_NAME \
    FROM information_schema.TABLE_CONSTRAINTS WHERE TABLE_SCHEMA=? AND CONSTRAINT_TYPE='CHECK'";
const SEQUENCE_USERS: &str = "SELECT TABLE_SCHEMA,TABLE_NAME FROM information_schema.COLUMNS \
    WHERE TABLE_SCHEMA=? AND COLUMN_DEFAULT LIKE '%nextval%'";
const INDEXES: &str = "SELECT TABLE_SCHEMA,TABLE_NAME,INDEX_NAME,NON_UNIQUE,COLUMN_NAME \
    FROM information_schema.STATISTICS WHERE TABLE_SCHEMA=? ORDER BY SEQ_IN_INDEX";

/// What the server can do, and how many more connections it has room for. `connection` must be new, and is
/// given [`apply_own_settings`].
pub fn capabilities(connection: &mut Connection) -> Result<(Capabilities, Option<usize>), DbError> {
    let names: Vec<String> = VARIABLES
        .iter()
        .chain(&SAVED_GLOBALS)
        .map(|name| quote_text(name))
        .collect();
    let answers = connection.query_all(&format!(
        "SET sql_select_limit={NO_ROW_LIMIT},sql_big_selects=1;\
         SELECT VERSION(),@@character_set_client,@@collation_connection;SET NAMES utf8mb4;\
         SHOW VARIABLES WHERE Variable_name IN ({});\
         SHOW GLOBAL STATUS LIKE 'Threads_connected';SHOW ENGINES",
        names.join(",")
    ))?;
    let [session, variables, status, engines] = &answers[..] else {
        return Err(DbError::Setup(
            "the server did not answer as MySQL does".into(),
        ));
    };

    let session = session.first().cloned().unwrap_or_default();
    let mut server = Capabilities::offline(Dialect::from_version(&session.text(0)));
    for row in variables {
        server
            .variables
            .insert(row.text(0).to_lowercase(), row.text(1));
    }
    server.variables.insert("version".into(), session.text(0));
    let mut installed = BTreeSet::new();
    for row in engines {
        if matches!(&*row.text(1), "YES" | "DEFAULT") {
            installed.insert(row.text(0).to_lowercase());
        }
    }
    server.engines = Some(installed);
    server.imposed_settings = imposed_settings(&session.text(1), &session.text(2), &server);
    if server.number("lower_case_table_names") > Some(0) {
        server.name_case = folded_name_case(connection)?;
    }
    if server.is_off("autocommit") || server.limits_statement_time() || server.is_galera() {
        apply_own_settings(connection, &server)?;
    }

    let connected = status.first().and_then(|row| row.number(1)).unwrap_or(0);
    let mut rooms = Vec::new();
    if let Some(all @ 1..) = server.number("max_connections") {
        rooms.push(all.saturating_sub(connected) as usize);
    }
    if let Some(own @ 1..) = server.number("max_user_connections") {
        rooms.push(own as usize - 1);
    }
    Ok((server, rooms.into_iter().min()))
}

/// Sets up a connection that only restow's own statements use. Whatever the server's defaults are,
/// these must give all their rows, take their time, and leave no transaction open.
pub fn apply_own_settings(
    connection: &mut Connection,
    server: &Capabilities,
) -> Result<(), DbError> {
    connection.packing = server.packing();
    let mut sql =
        format!("SET NAMES utf8mb4,autocommit=1,sql_select_limit={NO_ROW_LIMIT},sql_big_selects=1");
    for assignment in server.without_time_limits() {
        sql += &format!(",{assignment}");
    }
    if server.is_galera() {
        sql += &format!(",{READ_LATEST}");
    }
    connection.run(&sql)
}

/// The character sets of a new session, if they are not those that the driver asked for at login.
fn imposed_settings(client: &str, collation: &str, server: &Capabilities) -> Vec<Setting> {
    const ASKED_FOR: &str = "utf8mb4_general_ci";
    let is_name = |text: &str| !text.is_empty() && text.bytes().all(is_word_byte);
    // Without login commands, a server may still give its own default collation for the one asked for.
    let is_as_asked =
        client == "utf8mb4" && (collation == ASKED_FOR || !server.has_login_commands());
    if is_as_asked || !is_name(client) || !is_name(collation) {
        return Vec::new();
    }
    vec![
        Setting::new("character_set_client", client),
        Setting::new("collation_connection", collation),
    ]
}

/// Asks which capital letters the server knows, since that decides which names are the same.
fn folded_name_case(connection: &mut Connection) -> Result<NameCase, DbError> {
    let mut capitals: String = ('\u{80}'..='\u{FFFF}').collect();
    capitals.retain(|letter| fold_letter(letter) != letter);
    let sql = format!(
        "SELECT LOWER(CONVERT({} USING utf8) COLLATE utf8_general_ci)",
        quote_text(&capitals)
    );
    let answer = unless_refused(connection.query_row(&sql))?.unwrap_or_default();
    let mut unknown = BTreeSet::new();
    for (capital, lowered) in capitals.chars().zip(answer.text(0).chars()) {
        if lowered == capital {
            unknown.insert(capital);
        }
    }
    Ok(NameCase::Folded {
        but_for: Arc::new(unknown),
    })
}

/// Asks each query about each database. Gives all the rows for each query.
pub(super) fn ask_about_each(
    connection: &mut Connection,
    databases: &[String],
    queries: &[&'static str],
) -> Result<HashMap<&'static str, Vec<Row>>, DbError> {
    let mut all: HashMap<&str, Vec<Row>> = HashMap::new();
    for some in databases.chunks(DATABASES_AT_ONCE) {
        let mut asked = Vec::new();
        for database in some {
            for query in queries {
                asked.push(query.replace('?', &quote_text(database)));
            }
        }
        let answers = connection.query_all(&asked.join(";"))?;
        for (query, rows) in queries.iter().cycle().zip(answers) {
            all.entry(query).or_default().extend(rows);
        }
    }
    Ok(all)
}

/// Looks into the `named` databases, and into any whose name in lower case is among `qualifiers`.
pub fn survey(
    connection: &mut Connection,
    named: &[String],
    qualifiers: &BTreeSet<String>,
    server: &Capabilities,
) -> Result<Survey, DbError> {
    let mut databases = named.to_vec();
    if !qualifiers.is_empty() {
        for row in connection.query("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA")? {
            let name = row.text(0);
            let lower_case = fold_case(&name);
            let is_catalog = matches!(&*lower_case, "information_schema" | "performance_schema");
            if qualifiers.contains(&lower_case)
                && !is_catalog
                && !named
                    .iter()
                    .any(|known| server.name_case.is_same(known, &name))
            {
                databases.push(name);
            }
        }
    }

    let mut queries = vec![DATABASE, TABLES, TRIGGERS, ROUTINES, FOREIGN_KEYS];
    if server.has_database_wide_check_names() {
        queries.push(CHECKS);
    }
    if server.has_sequences() {
        queries.push(SEQUENCE_USERS);
    }
    let mut answers = ask_about_each(connection, &databases, &queries)?;
    let mut survey = Survey::default();
    for row in answers.remove(DATABASE).unwrap_or_default() {
        survey.databases.push(row.text(0));
    }
    // This goes apart, because MariaDB refuses the question while its event scheduler is disabled.
    let events = ask_about_each(connection, &survey.databases, &[EVENTS]);
    answers.extend(unless_refused(events)?.unwrap_or_default());
    let rows_of = |query| answers.get(query).into_iter().flatten();

    let sequence_users: HashSet<(String, String)> = rows_of(SEQUENCE_USERS)
        .map(|row| (row.text(0), row.text(1)))
        .collect();
    for row in [TABLES, TRIGGERS, ROUTINES, EVENTS]
        .into_iter()
        .flat_map(rows_of)
    {
        let type_name = row.text(0).to_lowercase();
        let Some(kind) = kind_named(&type_name) else {
            continue;
        };
        survey.objects.push(Existing {
            kind,
            database: row.text(1),
            name: row.text(2),
            detail: row.text(3),
            versioned: type_name == "system versioned",
            uses_sequence: sequence_users.contains(&(row.text(1), row.text(2))),
        });
    }
    for row in rows_of(FOREIGN_KEYS).chain(rows_of(CHECKS)) {
        survey.constraints.push(constraint_from(row));
    }
    for name in SAVED_GLOBALS {
        survey.globals.insert(name.into(), server.text(name).into());
    }
    Ok(survey)
}

fn kind_named(type_name: &str) -> Option<ObjectKind> {
    match type_name {
        "base table" | "system versioned" => Some(ObjectKind::Table),
        "system view" => Some(ObjectKind::View),
        _ => ObjectKind::DEFINED
            .into_iter()
            .find(|kind| kind.as_str() == type_name),
    }
}

pub fn foreign_keys(
    connection: &mut Connection,
    databases: &[String],
) -> Result<Vec<Constraint>, DbError> {
    let answers = ask_about_each(connection, databases, &[FOREIGN_KEYS])?;
    Ok(answers.values().flatten().map(constraint_from).collect())
}

/// The foreign keys that point into `parents` from any other database but those `passed_over`. MariaDB opens every
/// table of those databases for this.
pub fn foreign_keys_from_elsewhere(
    connection: &mut Connection,
    parents: &[String],
    passed_over: &[String],
) -> Result<Vec<Constraint>, DbError> {
    let list =
        |names: &[String]| Vec::from_iter(names.iter().map(|name| quote_text(name))).join(",");
    let sql = format!(
        "SELECT DISTINCT TABLE_SCHEMA,TABLE_NAME,CONSTRAINT_NAME,REFERENCED_TABLE_SCHEMA,REFERENCED_TABLE_NAME \
         FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_SCHEMA IN ({}) \
         AND BINARY TABLE_SCHEMA NOT IN ({},'information_schema','performance_schema','sys','mysql')",
        list(parents),
        list(&[parents, passed_over].concat())
    );
    Ok(connection
        .query(&sql)?
        .iter()
        .map(constraint_from)
        .collect())
}

fn constraint_from(row: &Row) -> Constraint {
    Constraint {
        database: row.text(0),
        table: row.text(1),
        name: row.text(2),
        parent: row.bytes(4).map(|_| (row.text(3), row.text(4))),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    pub columns: Vec<NameHash>,
}

/// The indexes of every table, by database and table.
pub fn indexes(
    connection: &mut Connection,
    databases: &[String],
) -> Result<HashMap<(String, String), Vec<Index>>, DbError> {
    let mut tables: HashMap<(String, String), Vec<Index>> = HashMap::new();
    for row in ask_about_each(connection, databases, &[INDEXES])?
        .into_values()
        .flatten()
    {
        let indexes = tables.entry((row.text(0), row.text(1))).or_default();
        let name = row.text(2);
        let column = NameHash::of(&row.text(4));
        match indexes.iter_mut().find(|index| index.name == name) {
            Some(index) => index.columns.push(column),
            None => indexes.push(Index {
                name,
                unique: row.number(3) == Some(0),
                columns: vec![column],
            }),
        }
    }
    Ok(tables)
}

/// `None` if this account may not look.
pub fn account_exists(
    connection: &mut Connection,
    user: &str,
    host: &str,
) -> Result<Option<bool>, DbError> {
    let sql = format!(
        "SELECT COUNT(*) FROM mysql.user WHERE User={} AND Host={}",
        quote_text(user),
        quote_text(host)
    );
    let answer = unless_refused(connection.query_row(&sql))?;
    Ok(answer.map(|row| row.number(0) != Some(0)))
}

/// Fails, as a passing fault, while TiDB still has DDL queued for a database, or for one table in it. A job
/// outlives the session that sent it.
pub fn check_ddl_queue_is_empty(
    connection: &mut Connection,
    database: &str,
    table: Option<&str>,
) -> Result<(), DbError> {
    // The steps of an ALTER TABLE with several clauses stay `done` for ever.
    let mut sql = format!(
        "SELECT COUNT(*) FROM information_schema.DDL_JOBS \
         WHERE DB_NAME={} AND STATE NOT IN ('done','synced','cancelled','rollback done')",
        quote_text(&database.to_lowercase())
    );
    if let Some(table) = table {
        // A merged job lists its tables with commas, and a job may name none.
        let listed = quote_text(&format!(",{},", table.to_lowercase()));
        sql +=
            &format!(" AND (TABLE_NAME='' OR INSTR(CONCAT(',',LOWER(TABLE_NAME),','),{listed})>0)");
    }
    match unless_refused(connection.query_row(&sql))? {
        Some(row) if row.number(0) > Some(0) => Err(DbError::Network(
            "TiDB is still working on earlier DDL".into(),
        )),
        _ => Ok(()),
    }
}
