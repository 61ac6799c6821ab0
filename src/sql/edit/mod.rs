//! The few edits made to a statement before it is sent, such as other database names, and no definers. Strings are never touched.

pub mod load_data;

use std::borrow::Cow;
use std::ops::Range;

use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Lexer, Token};
use crate::sql::names::quote_name;
use crate::sql::parse::cursor::Parser;

/// Words after which `a.b` is a database and an object, and not a table and a column.
const BEFORE_OBJECT: &str = "FROM JOIN STRAIGHT_JOIN INTO UPDATE TABLE TABLES REFERENCES VIEW TRIGGER PROCEDURE \
    FUNCTION EVENT SEQUENCE CALL EXISTS TRUNCATE INSERT REPLACE IGNORE TO FOR RENAME";
/// Words that end a list of tables.
const AFTER_TABLES: &str = "SELECT WHERE SET GROUP ORDER HAVING LIMIT UNION VALUES WINDOW INTO";

#[derive(Clone, Debug, Default)]
pub struct Rewriter {
    pub renames: Vec<(String, String)>,
    pub skip_definer: bool,
    /// The target compares database names without regard to case.
    pub folds_case: bool,
}

impl Rewriter {
    pub fn renamed(&self, database: &str) -> Option<&str> {
        let same = |old: &str| {
            old == database || (self.folds_case && old.to_lowercase() == database.to_lowercase())
        };
        self.renames
            .iter()
            .find(|(old, _)| same(old))
            .map(|(_, new)| new.as_str())
    }

    pub fn apply<'a>(&self, text: &'a [u8], lexing: Lexing) -> Cow<'a, [u8]> {
        // The client's own way to say it, which mysqlbinlog uses.
        if let Some(charset) = text
            .strip_prefix(b"\\C ")
            .or_else(|| text.strip_prefix(b"/*!\\C ")?.strip_suffix(b"*/"))
        {
            return Cow::Owned([b"SET NAMES ", charset].concat());
        }
        let mut edits = Vec::new();
        if self.skip_definer {
            edits.extend(definer(text, lexing).map(|range| (range, String::new())));
        }
        let may_hold = |old: &str| {
            self.folds_case
                || !old.is_ascii()
                || old.contains('`')
                || memchr::memmem::find(text, old.as_bytes()).is_some()
        };
        if self.renames.iter().any(|(old, _)| may_hold(old)) {
            self.rename(text, lexing, &mut edits);
        }
        if edits.is_empty() {
            return Cow::Borrowed(text);
        }
        edits.sort_by_key(|(range, _)| range.start);
        Cow::Owned(splice(
            text,
            edits
                .iter()
                .map(|(range, new)| (range.clone(), new.as_bytes())),
        ))
    }

    /// The old database that a string in this statement seems to name, as dynamic SQL would.
    pub fn named_in_string(&self, text: &[u8], lexing: Lexing) -> Option<&str> {
        let strings = || Lexer::new(text, lexing).filter(|token| token.kind == Kind::Text);
        let holds = |needle: String| {
            strings().any(|token| memchr::memmem::find(token.raw, needle.as_bytes()).is_some())
        };
        self.renames
            .iter()
            .map(|(old, _)| old.as_str())
            .find(|old| holds(format!("{old}.")) || holds(format!("{old}`.")))
    }

    fn rename(&self, text: &[u8], lexing: Lexing, edits: &mut Vec<(Range<usize>, String)>) {
        let new_name = |token: &Token| {
            token
                .is_name()
                .then(|| self.renamed(&lexing.charset.decode(token.value(lexing))?))
                .flatten()
        };
        let mut parser = Parser::new(text, lexing);
        let whole_database = names_database(&mut parser.clone());
        // Qualifiers that are surely databases, and those that could be a table of the same name.
        let (mut sure, mut unsure) = (Vec::new(), Vec::new());
        let mut shadowed = false;
        // Per bracket depth: whether a comma leads to another table.
        let mut in_tables = vec![false];
        let (mut previous, mut at_object, mut in_header) = (
            None::<Token>,
            false,
            parser.sees("CREATE DROP GRANT REVOKE"),
        );
        while let Some(token) = parser.next() {
            let after_dot = previous.is_some_and(|before| before.is_symbol(b'.'));
            if let Some(new) = new_name(&token) {
                let edit = (token.start..token.end(), quote_name(new));
                let mut ahead = parser.clone();
                if whole_database == Some(token.start) {
                    sure.push(edit);
                } else if after_dot || !ahead.symbol(b'.') {
                    shadowed = true;
                } else if ahead.next().is_some()
                    && (at_object || ahead.symbol(b'.') || ahead.symbol(b'('))
                {
                    sure.push(edit);
                } else {
                    unsure.push(edit);
                }
            }
            let listing = in_tables.last().copied().unwrap_or(false);
            let keyword = |words| !after_dot && token.is_any(words);
            at_object = match token.kind {
                Kind::Symbol(b',') => listing,
                Kind::Symbol(b'(') => {
                    let opens = at_object
                        || previous.is_some_and(|word| word.is_any("NEXTVAL LASTVAL SETVAL"));
                    in_tables.push(at_object);
                    opens
                }
                Kind::Symbol(b')') => {
                    in_tables.truncate((in_tables.len() - 1).max(1));
                    false
                }
                _ if keyword("AS") => previous.is_some_and(|word| word.is("RENAME")),
                _ if keyword("UPDATE") && previous.is_some_and(|word| word.is("KEY")) => false,
                _ => keyword(BEFORE_OBJECT) || (in_header && keyword("ON LIKE")),
            };
            in_header &= !keyword("AS EACH SELECT BEGIN DO");
            if let Some(listing) = in_tables.last_mut() {
                if at_object && keyword("FROM UPDATE TABLE TABLES") {
                    *listing = true;
                } else if keyword(AFTER_TABLES) || token.is_symbol(b';') {
                    *listing = false;
                }
            }
            previous = Some(token);
        }
        edits.append(&mut sure);
        if !shadowed {
            edits.append(&mut unsure);
        }
    }
}

/// Where the name stands in `USE`, `SHOW TABLES FROM`, or in `CREATE`, `ALTER` or `DROP DATABASE`.
fn names_database(parser: &mut Parser) -> Option<usize> {
    if parser.words("SHOW") {
        parser.words("FULL");
        (parser.one_of("TABLES TRIGGERS EVENTS").is_some() || parser.words("TABLE STATUS"))
            .then_some(())?;
        parser.one_of("FROM IN")?;
    } else if !parser.words("USE") {
        parser.one_of("CREATE ALTER DROP")?;
        parser.words("OR REPLACE");
        parser.one_of("DATABASE SCHEMA")?;
        let _ = parser.words("IF NOT EXISTS") || parser.words("IF EXISTS");
    }
    parser.peek().map(|token| token.start)
}

fn definer(text: &[u8], lexing: Lexing) -> Option<Range<usize>> {
    let mut parser = Parser::new(text, lexing);
    parser.one_of("CREATE ALTER")?;
    parser.words("OR REPLACE");
    parser.algorithm();
    let start = parser.peek()?.start;
    Some(start..parser.definer()?.0.end())
}

/// The text with each range, in rising order, replaced.
pub fn splice<'a>(
    text: &[u8],
    edits: impl IntoIterator<Item = (Range<usize>, &'a [u8])>,
) -> Vec<u8> {
    let (mut edited, mut at) = (Vec::with_capacity(text.len()), 0);
    for (range, new) in edits {
        if let Some(kept) = text.get(at..range.start) {
            edited.extend_from_slice(kept);
            edited.extend_from_slice(new);
            at = range.end.min(text.len());
        }
    }
    edited.extend_from_slice(&text[at..]);
    edited
}
