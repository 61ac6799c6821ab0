//! A snapshot of what a restore leaves in some databases, and the difference between two snapshots.
//!
//! Expects `server.rs` as a sibling module.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use mysql::Conn;
use xxhash_rust::xxh3::Xxh3;

use super::server::{Endpoint, each_row};

/// Rows past this many are kept only as one hash for each block of this many.
const BLOCK_ROWS: usize = 2000;
/// Every FULLTEXT index is searched for this word, which shows the order in which it has numbered the rows.
pub const SEARCHED_WORD: &str = "needle";
const SHOWN_DIFFERENCES: usize = 12;
const SHOWN_CHARS: usize = 300;

/// Lines of text under headings such as ``rows of `shop`.`orders` ``.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State(BTreeMap<String, Vec<String>>);

impl State {
    /// Reads every object in `databases`. One that does not exist adds nothing.
    pub fn capture(endpoint: &Endpoint, databases: &[impl AsRef<str>]) -> State {
        State::read(endpoint, databases, BLOCK_ROWS)
    }

    /// As `capture`, but with a line for every row however many there are, so that single rows can be looked for.
    pub fn capture_every_row(endpoint: &Endpoint, databases: &[impl AsRef<str>]) -> State {
        State::read(endpoint, databases, usize::MAX)
    }

    fn read(endpoint: &Endpoint, databases: &[impl AsRef<str>], whole_rows: usize) -> State {
        let mut reader = Reader {
            whole_rows,
            conn: endpoint.connect(),
            state: State::default(),
        };
        reader
            .texts("SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00', sql_mode = ''");
        for database in databases {
            reader.database(database.as_ref());
        }
        reader.state
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn lines(&self, heading: &str) -> Option<&[String]> {
        self.0.get(heading).map(Vec::as_slice)
    }

    /// Keeps only the entries whose heading passes `keep`.
    pub fn filtered(mut self, keep: impl Fn(&str) -> bool) -> State {
        self.0.retain(|heading, _| keep(heading));
        self
    }

    /// Describes how `actual` differs from this state, if it does.
    pub fn diff(&self, actual: &State) -> Option<String> {
        let headings: BTreeSet<_> = self.0.keys().chain(actual.0.keys()).collect();
        let mut differences: Vec<_> = headings
            .into_iter()
            .filter_map(
                |heading| match (self.0.get(heading), actual.0.get(heading)) {
                    (Some(expected), Some(actual)) if expected == actual => None,
                    (Some(expected), Some(actual)) => {
                        Some(format!("{heading}: {}", first_change(expected, actual)))
                    }
                    (Some(_), None) => Some(format!("{heading}: missing")),
                    (None, _) => Some(format!("{heading}: not expected")),
                },
            )
            .collect();
        if differences.len() > SHOWN_DIFFERENCES {
            let more = differences.split_off(SHOWN_DIFFERENCES).len();
            differences.push(format!("and {more} more"));
        }
        (!differences.is_empty()).then(|| differences.join("\n"))
    }
}

fn first_change(expected: &[String], actual: &[String]) -> String {
    let at = expected
        .iter()
        .zip(actual)
        .take_while(|(a, b)| a == b)
        .count();
    let line = |lines: &[String]| lines.get(at).cloned().unwrap_or_else(|| "(nothing)".into());
    let (wanted, found) = (line(expected), line(actual));
    let common = wanted
        .chars()
        .zip(found.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let skip = common.saturating_sub(SHOWN_CHARS / 2);
    let excerpt = |line: &str| {
        line.chars()
            .skip(skip)
            .take(SHOWN_CHARS)
            .collect::<String>()
    };
    format!(
        "line {} differs ({} expected, {} found)\n    expected: {}\n    found:    {}",
        at + 1,
        expected.len(),
        actual.len(),
        excerpt(&wanted),
        excerpt(&found)
    )
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// A row as one line that loses nothing: different bytes give different lines.
fn row_line(row: &[Option<Vec<u8>>]) -> String {
    let mut line = String::new();
    for cell in row {
        let _ = match cell {
            Some(bytes) => write!(line, "'{}' ", bytes.escape_ascii()),
            None => write!(line, "NULL "),
        };
    }
    line
}

struct Reader {
    /// How many of a table's rows get a line each.
    whole_rows: usize,
    conn: Conn,
    state: State,
}

impl Reader {
    fn database(&mut self, database: &str) {
        let (name, text) = (quote_name(database), quote_text(database));
        let schemata =
            format!("SELECT 1 FROM information_schema.schemata WHERE schema_name = {text}");
        if self.texts(&schemata).is_empty() {
            return;
        }
        self.definition(
            format!("database {name}"),
            &format!("SHOW CREATE DATABASE {name}"),
            2,
        );

        for row in self.texts(&format!("SHOW FULL TABLES FROM {name}")) {
            let table = format!("{name}.{}", quote_name(&row[0]));
            // SHOW CREATE TABLE holds the AUTO_INCREMENT counter, and a sequence's one row holds its value.
            if row[1] == "VIEW" {
                self.definition(
                    format!("view {table}"),
                    &format!("SHOW CREATE VIEW {table}"),
                    4,
                );
            } else {
                self.definition(
                    format!("table {table}"),
                    &format!("SHOW CREATE TABLE {table}"),
                    2,
                );
                self.rows(&table);
                self.searches(&table);
            }
        }

        // The column counts take in sql_mode and the character sets, and leave out creation times.
        for (kind, list, columns) in [
            (
                "routine_type",
                "routine_name FROM information_schema.routines WHERE routine_schema",
                6,
            ),
            (
                "'TRIGGER'",
                "trigger_name FROM information_schema.triggers WHERE trigger_schema",
                6,
            ),
            (
                "'EVENT'",
                "event_name FROM information_schema.events WHERE event_schema",
                7,
            ),
        ] {
            for row in self.texts(&format!("SELECT {kind}, {list} = {text}")) {
                let (kind, object) = (
                    row[0].to_lowercase(),
                    format!("{name}.{}", quote_name(&row[1])),
                );
                self.definition(
                    format!("{kind} {object}"),
                    &format!("SHOW CREATE {kind} {object}"),
                    columns,
                );
            }
        }

        let order = "SELECT event_object_table, action_timing, event_manipulation, action_order, trigger_name \
                     FROM information_schema.triggers WHERE trigger_schema";
        for row in self.texts(&format!("{order} = {text} ORDER BY 2, 3, 4")) {
            let heading = format!("trigger order of {name}.{}", quote_name(&row[0]));
            self.state
                .0
                .entry(heading)
                .or_default()
                .push(row[1..].join(" "));
        }
    }

    fn definition(&mut self, heading: String, sql: &str, columns: usize) {
        let mut lines = Vec::new();
        let result = each_row(&mut self.conn, sql, |row| {
            for cell in row.into_iter().take(columns).flatten() {
                lines.extend(
                    cell.split(|&byte| byte == b'\n')
                        .map(|line| line.escape_ascii().to_string()),
                );
            }
        });
        match result {
            Ok(()) => {}
            // A script may leave a view whose table is gone; the refusal to show it is then its state.
            Err(mysql::Error::MySqlError(error)) if error.code == 1356 => lines.push(error.message),
            Err(error) => panic!("`{sql}` failed: {error}"),
        }
        self.state.0.insert(heading, lines);
    }

    fn rows(&mut self, table: &str) {
        // Naming the columns brings in the invisible ones.
        let mut columns = self.texts(&format!("SHOW COLUMNS FROM {table}"));
        // The transaction ids that version a table's rows differ from run to run, but its history must not.
        let mut history = "";
        for line in &self.state.0[&format!("table {table}")] {
            if line.contains("unsigned GENERATED ALWAYS AS ROW ") {
                columns.retain(|column| !line.trim_start().starts_with(&quote_name(&column[0])));
                history = " FOR SYSTEM_TIME ALL";
            }
        }
        let columns: Vec<_> = columns
            .iter()
            .map(|column| match (quote_name(&column[0]), &column[1]) {
                // As text, a FLOAT is rounded to six digits and an ENUM's error value looks like ''.
                (name, kind) if kind.starts_with("float") => format!("{name} + 0e0"),
                (name, kind) if kind.starts_with("enum") => format!("{name}, {name} + 0"),
                (name, _) => name,
            })
            .collect();
        // A table scan shows the order of arrival in a table that has no key.
        let sql = format!(
            "SELECT {} FROM {table}{history} USE INDEX ()",
            columns.join(", ")
        );

        let (mut lines, mut count, mut hash) = (Vec::new(), 0, Xxh3::new());
        let result = each_row(&mut self.conn, &sql, |row| {
            count += 1;
            if count <= self.whole_rows {
                return lines.push(row_line(&row));
            }
            for cell in &row {
                hash.update(
                    &cell
                        .as_ref()
                        .map_or(u64::MAX, |bytes| bytes.len() as u64)
                        .to_le_bytes(),
                );
                hash.update(cell.as_deref().unwrap_or_default());
            }
            if count % BLOCK_ROWS == 0 {
                lines.push(format!("hash up to row {count}: {:016x}", hash.digest()));
            }
        });
        result.unwrap_or_else(|error| panic!("`{sql}` failed: {error}"));
        if count > self.whole_rows {
            lines.push(format!("hash of all {count} rows: {:016x}", hash.digest()));
        }
        self.state.0.insert(format!("rows of {table}"), lines);
    }

    fn searches(&mut self, table: &str) {
        let mut hashes = Vec::new();
        for line in &self.state.0[&format!("table {table}")] {
            if line.starts_with("  FULLTEXT KEY `")
                && let Some((_, rest)) = line.split_once("` (")
                && let Some((columns, _)) = rest.split_once("`)")
                && !columns.contains('\\')
            {
                let sql = format!(
                    "SELECT {columns}` FROM {table} WHERE MATCH ({columns}`) AGAINST ('{SEARCHED_WORD}' IN BOOLEAN MODE)"
                );
                let mut hash = Xxh3::new();
                let result = each_row(&mut self.conn, &sql, |row| {
                    hash.update(row_line(&row).as_bytes())
                });
                result.unwrap_or_else(|error| panic!("`{sql}` failed: {error}"));
                hashes.push(format!("hash of a search: {:016x}", hash.digest()));
            }
        }
        if let Some(rows) = self.state.0.get_mut(&format!("rows of {table}")) {
            rows.extend(hashes);
        }
    }

    fn texts(&mut self, sql: &str) -> Vec<Vec<String>> {
        let text =
            |cell: Option<Vec<u8>>| String::from_utf8_lossy(&cell.unwrap_or_default()).into_owned();
        let mut rows = Vec::new();
        each_row(&mut self.conn, sql, |row| {
            rows.push(row.into_iter().map(text).collect())
        })
        .unwrap_or_else(|error| panic!("`{sql}` failed: {error}"));
        rows
    }
}
