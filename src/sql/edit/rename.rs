//! Finds the places where a statement names a database that is to be renamed.
//!
//! `a.b` may be a database and an object, or a table and a column. It is the former where an object is
//! expected, before a bracket, and before a third part. Anywhere else it is taken to be so only if the
//! statement has no table, alias or column called `a`.

use super::splicing::Edit;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::quote_name;
use crate::sql::parse::cursor::Parser;

const BEFORE_OBJECT: &[Keyword] = &[
    Keyword::From,
    Keyword::Join,
    Keyword::StraightJoin,
    Keyword::Into,
    Keyword::Update,
    Keyword::Table,
    Keyword::Tables,
    Keyword::References,
    Keyword::View,
    Keyword::Trigger,
    Keyword::Procedure,
    Keyword::Function,
    Keyword::Event,
    Keyword::Sequence,
    Keyword::Call,
    Keyword::Exists,
    Keyword::Truncate,
    Keyword::Insert,
    Keyword::Replace,
    Keyword::Ignore,
    Keyword::To,
    Keyword::For,
    Keyword::Rename,
];
const STATEMENT_MODIFIERS: &[Keyword] = &[
    Keyword::LowPriority,
    Keyword::HighPriority,
    Keyword::Delayed,
    Keyword::Quick,
];
const BEFORE_TABLE_LIST: &[Keyword] = &[
    Keyword::From,
    Keyword::Update,
    Keyword::Table,
    Keyword::Tables,
];
const AFTER_TABLE_LIST: &[Keyword] = &[
    Keyword::Select,
    Keyword::Where,
    Keyword::Set,
    Keyword::Group,
    Keyword::Order,
    Keyword::Having,
    Keyword::Limit,
    Keyword::Union,
    Keyword::Values,
    Keyword::Window,
    Keyword::Into,
];
const AFTER_HEADER: &[Keyword] = &[
    Keyword::As,
    Keyword::Each,
    Keyword::Select,
    Keyword::Begin,
    Keyword::Do,
];
const SEQUENCE_FUNCTIONS: &[Keyword] = &[Keyword::Nextval, Keyword::Lastval, Keyword::Setval];

/// The edits that give each database the name that `new_name_of` has for it.
pub fn database_renames<'n>(
    text: &[u8],
    lexing: Lexing,
    new_name_of: impl Fn(&str) -> Option<&'n str>,
) -> Vec<Edit> {
    let mut parser = Parser::new(text, lexing);
    let lone_database = lone_database_start(parser.clone());
    let mut context = Context::at_start(&parser);
    let mut certain = Vec::new();
    let mut ambiguous = Vec::new();
    let mut has_other_meaning = false;
    while let Some(token) = parser.next() {
        if token.is_name()
            && let Some(name) = lexing.charset.decode(token.value(lexing))
            && let Some(new_name) = new_name_of(&name)
        {
            let edit = Edit {
                range: token.start..token.end(),
                replacement: quote_name(new_name).into_bytes(),
            };
            if lone_database == Some(token.start) {
                certain.push(edit);
            } else if context.is_after_dot() || !parser.sees_symbol(b'.') {
                has_other_meaning = true;
            } else if context.expects_object || continues_after_second_part(parser.clone()) {
                certain.push(edit);
            } else {
                ambiguous.push(edit);
            }
        }
        context.advance(token);
    }
    if !has_other_meaning {
        certain.append(&mut ambiguous);
    }
    certain
}

/// Whether the dot and the name that come next are followed by another dot, or by a bracket.
fn continues_after_second_part(mut parser: Parser) -> bool {
    parser
        .nth(2)
        .is_some_and(|token| matches!(token.kind, Kind::Symbol(b'.' | b'(')))
}

/// Where the name stands in `USE`, `SHOW TABLES FROM`, or in `CREATE`, `ALTER` or `DROP DATABASE`.
fn lone_database_start(mut parser: Parser) -> Option<usize> {
    if parser.accept(Keyword::Show) {
        parser.accept(Keyword::Full);
        if !parser.accept_phrase(&[Keyword::Table, Keyword::Status]) {
            parser.expect_any(&[Keyword::Tables, Keyword::Triggers, Keyword::Events])?;
        }
        parser.expect_any(&[Keyword::From, Keyword::In])?;
    } else if !parser.accept(Keyword::Use) {
        parser.expect_any(&[Keyword::Create, Keyword::Alter, Keyword::Drop])?;
        parser.accept_phrase(&[Keyword::Or, Keyword::Replace]);
        parser.expect_any(&[Keyword::Database, Keyword::Schema])?;
        parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
    }
    Some(parser.peek()?.start)
}

/// What the tokens so far say about the next one.
struct Context<'a> {
    previous: Option<Token<'a>>,
    /// The next name is a table, a view, a program or a sequence, and not a column.
    expects_object: bool,
    /// In the first part of a definition or a grant, `ON` and `LIKE` lead to an object too.
    in_header: bool,
    /// A comma leads to another table.
    in_table_list: bool,
    /// What `in_table_list` was outside each open bracket.
    outer_table_lists: Vec<bool>,
}

impl<'a> Context<'a> {
    fn at_start(parser: &Parser) -> Context<'a> {
        Context {
            previous: None,
            expects_object: false,
            in_header: parser.sees_any(&[
                Keyword::Create,
                Keyword::Drop,
                Keyword::Grant,
                Keyword::Revoke,
            ]),
            in_table_list: false,
            outer_table_lists: Vec::new(),
        }
    }

    fn is_after_dot(&self) -> bool {
        self.previous.is_some_and(|token| token.is_symbol(b'.'))
    }

    fn follows(&self, keywords: &[Keyword]) -> bool {
        self.previous.is_some_and(|token| token.is_any(keywords))
    }

    fn advance(&mut self, token: Token<'a>) {
        match token.kind {
            Kind::Symbol(b',') => self.expects_object = self.in_table_list,
            Kind::Symbol(b'(') => {
                self.outer_table_lists.push(self.in_table_list);
                self.in_table_list = self.expects_object;
                self.expects_object |= self.follows(SEQUENCE_FUNCTIONS);
            }
            Kind::Symbol(b')') => {
                self.in_table_list = self.outer_table_lists.pop().unwrap_or(self.in_table_list);
                self.expects_object = false;
            }
            Kind::Symbol(b';') => {
                self.in_table_list = false;
                self.expects_object = false;
            }
            _ => match token.keyword {
                Some(keyword) if !self.is_after_dot() => self.advance_over_keyword(keyword),
                _ => self.expects_object = false,
            },
        }
        self.previous = Some(token);
    }

    fn advance_over_keyword(&mut self, keyword: Keyword) {
        self.expects_object = match keyword {
            Keyword::As => self.follows(&[Keyword::Rename]),
            // ON DUPLICATE KEY UPDATE leads to columns.
            Keyword::Update => !self.follows(&[Keyword::Key]),
            Keyword::On | Keyword::Like => self.in_header,
            _ if STATEMENT_MODIFIERS.contains(&keyword) => self.expects_object,
            _ => BEFORE_OBJECT.contains(&keyword),
        };
        if AFTER_HEADER.contains(&keyword) {
            self.in_header = false;
        }
        if self.expects_object && BEFORE_TABLE_LIST.contains(&keyword) {
            self.in_table_list = true;
        } else if AFTER_TABLE_LIST.contains(&keyword) {
            self.in_table_list = false;
        }
    }
}
