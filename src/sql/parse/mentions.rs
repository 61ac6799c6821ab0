//! What a statement or a stored program might touch, judged from its words alone. It errs on the side
//! of too much: a column that is named like a table counts as that table.

use std::collections::BTreeSet;

use super::cursor::Parser;
use super::set::is_setting;
use crate::sql::lexer::Kind;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mentions {
    /// Every word that could be a name, in lower case.
    pub words: BTreeSet<Box<str>>,
    /// User variables, in lower case.
    pub variables: BTreeSet<Box<str>>,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// Asks about earlier statements: `LAST_INSERT_ID()`, `ROW_COUNT()` and the like.
    pub reads_history: bool,
    /// May change settings, transactions, locks or definitions, in ways that cannot be followed.
    pub changes_session: bool,
    /// Draws from a sequence, which no rollback undoes.
    pub uses_sequence: bool,
    /// Looks at the server's list of tables, where it would see the journal.
    pub reads_catalog: bool,
}

impl Traits {
    pub const ALL_BUT_CATALOG: Traits = Traits {
        reads_history: true,
        changes_session: true,
        uses_sequence: true,
        reads_catalog: false,
    };

    pub fn add(&mut self, other: Traits) {
        self.reads_history |= other.reads_history;
        self.changes_session |= other.changes_session;
        self.uses_sequence |= other.uses_sequence;
        self.reads_catalog |= other.reads_catalog;
    }
}

const HISTORY: &str =
    "LAST_INSERT_ID ROW_COUNT FOUND_ROWS LASTVAL PREVIOUS CURRVAL DIAGNOSTICS CONNECTION_ID";
const HISTORY_VARIABLES: [&str; 5] = [
    "identity",
    "last_insert_id",
    "insert_id",
    "warning_count",
    "error_count",
];
const LOCKS: &str = "GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS";
/// Statements that, inside a stored program, reach beyond rows.
const BEYOND_ROWS: &str =
    "CREATE DROP ALTER RENAME PREPARE EXECUTE COMMIT ROLLBACK SAVEPOINT TRANSACTION XA";

impl Mentions {
    /// Reads the rest of a statement.
    pub fn of_statement(parser: Parser) -> Mentions {
        Mentions::read(parser, false)
    }

    /// Reads the rest of a stored program, whose body holds statements of its own.
    pub fn of_program(parser: Parser) -> Mentions {
        Mentions::read(parser, true)
    }

    fn read(mut parser: Parser, program: bool) -> Mentions {
        let lexing = parser.lexing();
        let mut found = Mentions::default();
        let mut may_be_target = false;
        while let Some(token) = parser.next() {
            let traits = &mut found.traits;
            let assigned = may_be_target && (parser.sees_symbol(b'=') || parser.sees_symbol(b':'));
            match token.kind {
                Kind::UserVariable => drop(found.variables.insert(token.folded(lexing).into())),
                Kind::SystemVariable => {
                    let name = token.folded(lexing);
                    traits.reads_history |=
                        HISTORY_VARIABLES.contains(&name.rsplit('.').next().unwrap_or(""));
                    traits.changes_session |= program && assigned;
                }
                // A string may become a prepared statement.
                Kind::Text if token.raw.len() < 1 << 16 => {
                    let text = token.raw.to_ascii_lowercase();
                    let holds = |word: &[u8]| memchr::memmem::find(&text, word).is_some();
                    traits.reads_history |= holds(b"last_insert_id(") || holds(b"row_count(");
                    traits.reads_catalog |= holds(b"information_schema");
                }
                _ if token.is_name() => {
                    let word = token.folded(lexing);
                    let call = parser.sees_symbol(b'(');
                    traits.reads_history |= token.is_any(HISTORY) && (call || parser.sees("VALUE"));
                    traits.uses_sequence |= token.is_any("NEXTVAL SETVAL")
                        || (token.is("NEXT") && parser.sees("VALUE"));
                    traits.reads_catalog |= word == "information_schema";
                    // A name that cannot be decoded could be any table.
                    traits.changes_session |= token.is_any(LOCKS) || word.contains('\u{FFFD}');
                    traits.changes_session |= program
                        && (token.is_any(BEYOND_ROWS)
                            || (token.is("TRUNCATE") && !call)
                            || (token.is("SET")
                                && parser
                                    .sees("SESSION LOCAL GLOBAL NAMES CHARACTER CHARSET ROLE"))
                            || (assigned && is_setting(&word)));
                    found.words.insert(word.into());
                }
                _ => {}
            }
            may_be_target = token.is("SET") || token.is_symbol(b',');
        }
        found
    }

    pub fn add(&mut self, other: Mentions) {
        self.words.extend(other.words);
        self.variables.extend(other.variables);
        self.traits.add(other.traits);
    }
}
