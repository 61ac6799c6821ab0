//! What a statement or a stored program might touch, judged from its words alone. It errs on the side
//! of too much: a column that is named like a table counts as that table.

use std::collections::BTreeSet;

use super::cursor::Parser;
use super::program::Program;
use super::program_effects::changes_session;
pub use super::traits::Traits;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mentions {
    /// Every word that could be a name, in lower case.
    pub words: BTreeSet<Box<str>>,
    /// Those of `words` that stand only after `AS` or after a name and a dot. In a query, such a word
    /// names nothing by itself.
    pub only_in_columns: BTreeSet<Box<str>>,
    /// Every `a.b`. Of `a.b.c`, only `a.b` is here.
    pub qualified: BTreeSet<QualifiedName>,
    /// User variables, in lower case.
    pub variables: BTreeSet<Box<str>>,
    pub traits: Traits,
}

/// Two names with a dot between them, in lower case: a database and an object, or a table and a column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QualifiedName {
    pub qualifier: Box<str>,
    pub name: Box<str>,
    /// It follows `CALL`, or is followed by a bracket that does not open a list of its columns.
    pub is_call: bool,
    /// The text gives the qualifier no other meaning, such as a table, an alias or a trigger's row.
    pub must_be_database: bool,
}

/// After these, the bracket behind a name holds its columns or parameters, and is no call.
pub(super) const BEFORE_NAME_WITH_COLUMNS: &[Keyword] = &[
    Keyword::Into,
    Keyword::Insert,
    Keyword::Replace,
    Keyword::Ignore,
    Keyword::LowPriority,
    Keyword::HighPriority,
    Keyword::Delayed,
    Keyword::Table,
    Keyword::View,
    Keyword::Exists,
    Keyword::References,
    Keyword::Procedure,
    Keyword::Function,
];

/// The names and variables in a statement, for those that `classify` does not follow in detail.
pub fn mentions(text: &[u8], lexing: Lexing) -> Mentions {
    Mentions::of_statement(Parser::new(text, lexing))
}

impl Mentions {
    /// Reads the rest of a statement.
    pub(super) fn of_statement(parser: Parser) -> Mentions {
        let mut mentions = Mentions::of_names(parser.clone());
        mentions.traits = Traits::of(parser);
        mentions
    }

    /// Reads the rest of a stored program, whose body holds statements of its own.
    pub(super) fn of_program(parser: Parser, program: &Program) -> Mentions {
        let mut mentions = Mentions::of_statement(parser.clone());
        mentions.traits.changes_session |= changes_session(program, parser.lexing());
        mentions
    }

    pub fn add(&mut self, other: Mentions) {
        self.only_in_columns.clear();
        self.words.extend(other.words);
        self.qualified.extend(other.qualified);
        self.variables.extend(other.variables);
        self.traits.add(other.traits);
    }

    fn of_names(mut parser: Parser) -> Mentions {
        let lexing = parser.lexing();
        let mut mentions = Mentions::default();
        let mut qualified = BTreeSet::new();
        // Names that stand somewhere as a table or an alias would.
        let mut non_qualifiers = BTreeSet::new();
        let mut may_name_objects = BTreeSet::new();
        let mut previous: Option<Token> = None;
        while let Some(token) = parser.next() {
            if token.kind == Kind::UserVariable {
                mentions.variables.insert(token.folded(lexing).into());
            } else if token.is_number() {
                skip_fraction(&mut parser, token);
            } else if token.is_name() {
                let parts = DottedName::read(&mut parser, token);
                qualified.extend(parts.qualified_name(previous, &parser));
                if parts.rest.is_empty() && !parts.ends_in_star {
                    non_qualifiers.insert(parts.first.clone());
                }
                if !previous.is_some_and(|before| before.is(Keyword::As)) {
                    may_name_objects.insert(parts.first.clone());
                }
                // As in `FROM .t`.
                if token.keyword.is_some() {
                    may_name_objects.extend(parts.rest.iter().cloned());
                }
                mentions.words.insert(parts.first);
                non_qualifiers.extend(parts.rest);
            }
            previous = Some(token);
        }
        for mut name in qualified {
            let is_trigger_row = matches!(&*name.qualifier, "new" | "old");
            name.must_be_database |= !is_trigger_row && !non_qualifiers.contains(&name.qualifier);
            mentions.qualified.insert(name);
        }
        mentions.words.append(&mut non_qualifiers);
        mentions.only_in_columns = &mentions.words - &may_name_objects;
        mentions
    }
}

/// Takes the rest of a number such as `1.5` or `1.e3`, which the lexer gives in three pieces.
fn skip_fraction(parser: &mut Parser, whole_part: Token) {
    let is_adjacent = |token: Token, offset| token.start == whole_part.end() + offset;
    if parser.peek().is_some_and(|dot| is_adjacent(dot, 0))
        && parser.accept_symbol(b'.')
        && let Some(next) = parser.peek()
        && is_adjacent(next, 1)
        && next.kind == Kind::Word
        && next.raw.iter().all(|b| b"0123456789eE".contains(b))
    {
        parser.next();
    }
}

/// One or more names with dots between them, in lower case.
struct DottedName {
    first: Box<str>,
    rest: Vec<Box<str>>,
    ends_in_star: bool,
}

impl DottedName {
    fn read(parser: &mut Parser, first: Token) -> DottedName {
        let lexing = parser.lexing();
        let mut name = DottedName {
            first: first.folded(lexing).into(),
            rest: Vec::new(),
            ends_in_star: false,
        };
        let mut last = first;
        while parser.accept_symbol(b'.') {
            name.ends_in_star = parser.accept_symbol(b'*');
            let Some(next) = parser.peek() else { break };
            // `SELECT .5` holds a number, but `d.5e3` is a table.
            let is_adjacent = next.start == last.end() + 1;
            if name.ends_in_star || !next.is_name() || (next.starts_with_digit() && !is_adjacent) {
                break;
            }
            name.rest.push(next.folded(lexing).into());
            last = next;
            parser.next();
        }
        name
    }

    /// Gives the first two parts. `must_be_database` is set only where this place alone proves it.
    fn qualified_name(&self, before: Option<Token>, after: &Parser) -> Option<QualifiedName> {
        let name = self.rest.first()?;
        let follows = |keywords| before.is_some_and(|token| token.is_any(keywords));
        let is_call = follows(&[Keyword::Call])
            || (after.sees_symbol(b'(') && !follows(BEFORE_NAME_WITH_COLUMNS));
        Some(QualifiedName {
            qualifier: self.first.clone(),
            name: name.clone(),
            is_call,
            must_be_database: is_call || self.rest.len() > 1 || self.ends_in_star,
        })
    }
}
