//! The ways in which a statement depends on its session, or acts beyond the rows of tables.

use super::cursor::Parser;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// `LAST_INSERT_ID()`, `@@identity`, `@@last_insert_id` or `@@insert_id`.
    pub reads_last_insert_id: bool,
    /// `FOUND_ROWS()`.
    pub reads_found_rows: bool,
    /// `LASTVAL(s)`, `PREVIOUS VALUE FOR s` or `s.currval`.
    pub reads_sequence_history: bool,
    /// `ROW_COUNT()`, `GET DIAGNOSTICS`, `SHOW WARNINGS`, `SHOW ERRORS`, or the counts of those.
    pub reads_previous_statement: bool,
    /// `CONNECTION_ID()` or `@@pseudo_thread_id`.
    pub reads_connection_id: bool,
    /// May change settings, transactions, locks or definitions in ways that cannot be followed, or
    /// reads a setting that differs on restow's own connections.
    pub changes_session: bool,
    /// Draws from a sequence, which no rollback undoes.
    pub uses_sequence: bool,
    /// Looks at the server's list of tables, where it would see the journal.
    pub reads_information_schema: bool,
    /// Has the word `EXECUTE`, so it may run text that was never read.
    pub runs_dynamic_sql: bool,
    /// Reads the clock or calls `RAND()`, which start anew with each statement.
    pub varies_by_statement: bool,
    /// Draws a random number, or asks who runs it and where. Another run may get the same value or not.
    pub reads_environment: bool,
    /// `DATABASE()` or `SCHEMA()`.
    pub reads_database_name: bool,
}

/// Longer strings are taken for data, and not searched for SQL.
const LONGEST_SEARCHED_STRING: usize = 1 << 16;

const ENVIRONMENT_FUNCTIONS: [&str; 7] = [
    "connection_id",
    "database",
    "schema",
    "session_user",
    "system_user",
    "user",
    "version",
];

impl Traits {
    pub fn add(&mut self, other: Traits) {
        self.reads_last_insert_id |= other.reads_last_insert_id;
        self.reads_found_rows |= other.reads_found_rows;
        self.reads_sequence_history |= other.reads_sequence_history;
        self.reads_previous_statement |= other.reads_previous_statement;
        self.reads_connection_id |= other.reads_connection_id;
        self.changes_session |= other.changes_session;
        self.uses_sequence |= other.uses_sequence;
        self.reads_information_schema |= other.reads_information_schema;
        self.runs_dynamic_sql |= other.runs_dynamic_sql;
        self.varies_by_statement |= other.varies_by_statement;
        self.reads_environment |= other.reads_environment;
        self.reads_database_name |= other.reads_database_name;
    }

    /// Reads the rest of a statement.
    pub(super) fn of(mut parser: Parser) -> Traits {
        let mut traits = Traits::default();
        let mut previous = None;
        while let Some(token) = parser.next() {
            if token.kind == Kind::Text && token.raw.len() < LONGEST_SEARCHED_STRING {
                traits.note_string(token.raw);
            } else {
                traits.note_token(previous, token, &parser);
            }
            previous = Some(token);
        }
        traits
    }

    /// Whether the result depends on which session runs it, and on what ran there before.
    pub(super) fn depends_on_session_history(self) -> bool {
        self.reads_last_insert_id
            || self.reads_found_rows
            || self.reads_sequence_history
            || self.reads_previous_statement
            || self.reads_connection_id
    }

    /// Takes note of one token of code, given the one before it and a parser that stands after it.
    pub(super) fn note_token(&mut self, previous: Option<Token>, token: Token, after: &Parser) {
        if token.kind == Kind::SystemVariable {
            self.reads_environment = true;
            let name = token.folded(after.lexing());
            match name.rsplit('.').next() {
                // The name goes on in quotes or after white space.
                Some("" | "session" | "local") | None => {
                    if let Some(rest) = after.clone().find(Token::is_name) {
                        self.note_system_variable(&rest.folded(after.lexing()));
                    }
                }
                Some(name) => self.note_system_variable(name),
            }
        }
        if !token.is_name() {
            return;
        }
        let name = token.folded(after.lexing());
        if after.sees_symbol(b'(') {
            self.note_function(&name);
            // With anything in its brackets, `user` is a table.
            let has_no_arguments = after
                .clone()
                .nth(1)
                .is_some_and(|next| next.is_symbol(b')'));
            self.reads_environment |= has_no_arguments && ENVIRONMENT_FUNCTIONS.contains(&&*name);
        }
        if token.kind == Kind::Word {
            self.reads_environment |= matches!(&*name, "current_user" | "current_role");
        }
        if previous.is_some_and(|before| before.is_symbol(b'.')) {
            self.uses_sequence |= name == "nextval";
            self.reads_sequence_history |= name == "currval";
        }
        self.reads_information_schema |= name == "information_schema";
        // A name that cannot be decoded could be any table.
        self.changes_session |= name.contains(char::REPLACEMENT_CHARACTER);
        self.varies_by_statement |= ["current_time", "localtime", "utc_time"]
            .iter()
            .any(|start| name.starts_with(start));
        self.runs_dynamic_sql |= token.is(Keyword::Execute);
        self.uses_sequence |= token.is(Keyword::Next) && after.sees(Keyword::Value);
        self.reads_sequence_history |= token.is(Keyword::Previous) && after.sees(Keyword::Value);
        self.reads_previous_statement |= (token.is(Keyword::Get)
            && after.sees_any(&[Keyword::Diagnostics, Keyword::Current, Keyword::Stacked]))
            || (token.is(Keyword::Show)
                && after.sees_any(&[Keyword::Warnings, Keyword::Errors, Keyword::Count]));
    }

    fn note_function(&mut self, name: &str) {
        // SYSDATE() does not follow the session's clock.
        self.reads_environment |= matches!(
            name,
            "rand" | "random_bytes" | "sysdate" | "load_file" | "encrypt"
        );
        match name {
            "last_insert_id" => self.reads_last_insert_id = true,
            "found_rows" => self.reads_found_rows = true,
            "lastval" | "currval" => self.reads_sequence_history = true,
            "database" | "schema" => self.reads_database_name = true,
            "row_count" => self.reads_previous_statement = true,
            "connection_id" => self.reads_connection_id = true,
            "now" | "curtime" | "sysdate" | "unix_timestamp" | "rand" => {
                self.varies_by_statement = true
            }
            "nextval" | "setval" => self.uses_sequence = true,
            "get_lock" | "release_lock" | "release_all_locks" => self.changes_session = true,
            _ => {}
        }
    }

    fn note_system_variable(&mut self, name: &str) {
        match name {
            "identity" | "last_insert_id" | "insert_id" => self.reads_last_insert_id = true,
            "warning_count" | "error_count" => self.reads_previous_statement = true,
            "timestamp" => self.varies_by_statement = true,
            "pseudo_thread_id" => self.reads_connection_id = true,
            "autocommit" | "unique_checks" | "in_transaction" | "wait_timeout" | "last_gtid" => {
                self.changes_session = true;
            }
            _ => {}
        }
    }

    /// A string may become a prepared statement, or a piece of one.
    fn note_string(&mut self, raw: &[u8]) {
        let mut text = raw.to_ascii_lowercase();
        text.retain(|byte| !byte.is_ascii_whitespace());
        let holds = |needles: &[&str]| {
            let find = |needle: &&str| memchr::memmem::find(&text, needle.as_bytes()).is_some();
            needles.iter().any(find)
        };
        self.reads_last_insert_id |= holds(&[
            "last_insert_id(",
            "@@identity",
            "@@last_insert_id",
            "@@insert_id",
        ]);
        self.reads_found_rows |= holds(&["found_rows("]);
        self.reads_sequence_history |= holds(&["lastval(", "previousvaluefor", ".currval"]);
        self.reads_previous_statement |= holds(&[
            "row_count(",
            "getdiagnostics",
            "showwarnings",
            "showerrors",
            "@@warning_count",
            "@@error_count",
        ]);
        self.reads_connection_id |= holds(&["connection_id(", "@@pseudo_thread_id"]);
        self.reads_information_schema |= holds(&["information_schema"]);
    }
}
