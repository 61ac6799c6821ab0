//! Finds the places where a statement names a database that is to be renamed.
//!
//! `a.b` may be a database and an object, or a table and a column. It is the former where an object is
//! expected, before a bracket, and before a third part. Anywhere else it is taken to be so only if the
//! statement has no table, alias or column called `a`. If it has one, `a.b` is a column where an expression
//! is expected, and in doubt elsewhere.

use super::splicing::Edit;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::{are_database_and_shadow, quote_name};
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
    Keyword::Delete,
];
const BEFORE_EXPRESSION: &[Keyword] = &[
    Keyword::Select,
    Keyword::All,
    Keyword::Where,
    Keyword::On,
    Keyword::By,
    Keyword::Having,
    Keyword::Set,
    Keyword::Update,
    Keyword::From,
    Keyword::For,
    Keyword::And,
    Keyword::Or,
    Keyword::Xor,
    Keyword::Not,
    Keyword::Between,
    Keyword::In,
    Keyword::Like,
    Keyword::Regexp,
    Keyword::Rlike,
    Keyword::Div,
    Keyword::Mod,
    Keyword::Binary,
    Keyword::Interval,
    Keyword::Case,
    Keyword::When,
    Keyword::Then,
    Keyword::Else,
    Keyword::If,
    Keyword::Elseif,
    Keyword::While,
    Keyword::Until,
    Keyword::Return,
];
/// In the brackets of these functions, `FROM` and `FOR` lead to values.
const FUNCTIONS_WITH_FROM: [&str; 5] = ["extract", "trim", "substring", "substr", "mid"];
const HEADER_STARTS: &[Keyword] = &[Keyword::Create, Keyword::Drop];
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
    Keyword::Delete,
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

/// The places where a statement has the old name of a database.
#[derive(Default)]
pub struct Renames {
    pub edits: Vec<Edit>,
    /// The old names that the edits replace.
    pub renamed: Vec<String>,
    /// An old name that is left before a dot, where it may be the database.
    pub in_doubt: Option<String>,
    /// An old name that is left, as a table, an alias or a column.
    pub left: Option<String>,
}

impl Renames {
    fn add(&mut self, name: String, edit: Edit) {
        self.edits.push(edit);
        if !self.renamed.contains(&name) {
            self.renamed.push(name);
        }
    }
}

/// Gives each database the name that `new_name_of` has for it.
pub fn database_renames<'n>(
    text: &[u8],
    lexing: Lexing,
    new_name_of: impl Fn(&str) -> Option<&'n str>,
) -> Renames {
    let mut parser = Parser::new(text, lexing);
    let shown_database = shown_database_start(parser.clone());
    let mut context = Context::default();
    let mut renames = Renames::default();
    let mut ambiguous = Vec::new();
    while let Some(token) = parser.next() {
        if token.is_name()
            && let Some(name) = lexing.charset.decode(token.value(lexing))
            && let Some(new_name) = new_name_of(&name)
        {
            let edit = renaming_edit(token, new_name, parser.clone());
            let is_before_star = parser
                .clone()
                .nth(1)
                .is_some_and(|next| next.is_symbol(b'*'));
            // `a.*` is a database only where privileges are given.
            let is_object = context.expects_object && (!is_before_star || context.in_grant);
            if context.expects_database || shown_database == Some(token.start) {
                renames.add(name, edit);
            } else if context.is_after_dot() || !parser.sees_symbol(b'.') {
                renames.left = Some(name);
            } else if is_object || continues_after_second_part(parser.clone()) {
                renames.add(name, edit);
            } else {
                if !is_before_star && !context.expects_expression() {
                    renames.in_doubt = Some(name.clone());
                }
                ambiguous.push((name, edit));
            }
        }
        context.advance(token);
    }
    if renames.left.is_none() {
        renames.in_doubt = None;
        for (name, edit) in ambiguous {
            renames.add(name, edit);
        }
    }
    renames
}

/// The databases among those `wanted` that the text names an object of.
pub fn qualifying_databases(
    text: &[u8],
    lexing: Lexing,
    wanted: impl Fn(&str) -> bool,
) -> Vec<String> {
    let renames = database_renames(text, lexing, |name| wanted(name).then_some(""));
    renames
        .renamed
        .into_iter()
        .chain(renames.in_doubt)
        .collect()
}

/// `rest` stands behind `old_name`.
fn renaming_edit(old_name: Token, new_name: &str, mut rest: Parser) -> Edit {
    // The server keeps a program's text, and names columns after expressions. Both must come back from a shadow
    // as they went in.
    if old_name.kind == Kind::Word
        && are_database_and_shadow(&String::from_utf8_lossy(old_name.raw), new_name)
    {
        return Edit {
            range: old_name.start..old_name.end(),
            replacement: new_name.into(),
        };
    }
    let mut edit = Edit {
        range: old_name.start..old_name.end(),
        replacement: rest.lexing().charset.encode(&quote_name(new_name)),
    };
    // Behind a name in quotes, the server would read the start of `.1st` as a number.
    if rest.accept_symbol(b'.')
        && let Some(member) = rest.next()
        && member.kind == Kind::Word
        && member.starts_with_digit()
    {
        edit.range.end = member.end();
        edit.replacement.extend([b".`", member.raw, b"`"].concat());
    }
    edit
}

/// Whether the dot and the name that come next are followed by another dot, or by a bracket.
fn continues_after_second_part(mut parser: Parser) -> bool {
    parser
        .nth(2)
        .is_some_and(|token| matches!(token.kind, Kind::Symbol(b'.' | b'(')))
}

/// Where the name stands in `SHOW TABLES FROM` and the like.
fn shown_database_start(mut parser: Parser) -> Option<usize> {
    parser.expect(Keyword::Show)?;
    parser.accept(Keyword::Full);
    if !parser.accept_phrase(&[Keyword::Table, Keyword::Status]) {
        parser.expect_any(&[Keyword::Tables, Keyword::Triggers, Keyword::Events])?;
    }
    parser.expect_any(&[Keyword::From, Keyword::In])?;
    Some(parser.peek()?.start)
}

/// What holds within one pair of brackets, or outside all.
#[derive(Clone, Copy, Default)]
struct Level {
    /// A comma leads to another table.
    in_table_list: bool,
    in_function_with_from: bool,
}

/// What the tokens so far say about the next one.
#[derive(Default)]
struct Context<'a> {
    previous: Option<Token<'a>>,
    /// The next name is a table, a view, a program or a sequence, and not a column.
    expects_object: bool,
    /// The next name is a database, with nothing after it.
    expects_database: bool,
    /// In the first part of a definition, `ON` and `LIKE` lead to an object too.
    in_header: bool,
    in_grant: bool,
    level: Level,
    outer_levels: Vec<Level>,
}

impl<'a> Context<'a> {
    fn is_after_dot(&self) -> bool {
        self.previous.is_some_and(|token| token.is_symbol(b'.'))
    }

    fn follows(&self, keywords: &[Keyword]) -> bool {
        self.previous.is_some_and(|token| token.is_any(keywords))
    }

    /// For a place where no object is expected.
    fn expects_expression(&self) -> bool {
        self.previous.is_some_and(|token| {
            matches!(token.kind, Kind::Symbol(_))
                || token.is_any(BEFORE_EXPRESSION)
                || token.is_word("distinct")
        })
    }

    fn advance(&mut self, token: Token<'a>) {
        let expected_database = std::mem::take(&mut self.expects_database);
        match token.kind {
            Kind::Symbol(b',') => self.expects_object = self.level.in_table_list,
            Kind::Symbol(b'(') => {
                self.outer_levels.push(self.level);
                let is_called = |name: &&str| self.previous.is_some_and(|word| word.is_word(name));
                self.level = Level {
                    in_table_list: self.expects_object,
                    in_function_with_from: FUNCTIONS_WITH_FROM.iter().any(is_called),
                };
                self.expects_object |= self.follows(SEQUENCE_FUNCTIONS);
            }
            Kind::Symbol(b')') => {
                self.level = self.outer_levels.pop().unwrap_or(self.level);
                self.expects_object = false;
            }
            Kind::Symbol(b';') => *self = Context::default(),
            // The tables of a MERGE table follow `UNION =`.
            Kind::Symbol(b'=') => self.expects_object = self.follows(&[Keyword::Union]),
            _ => match token.keyword {
                Some(keyword) if !self.is_after_dot() => {
                    self.advance_over_keyword(keyword, expected_database);
                }
                _ => self.expects_object = false,
            },
        }
        self.previous = Some(token);
    }

    fn advance_over_keyword(&mut self, keyword: Keyword, expected_database: bool) {
        self.expects_database = match keyword {
            Keyword::Use => true,
            Keyword::Database | Keyword::Schema => self.follows(&[
                Keyword::Create,
                Keyword::Replace,
                Keyword::Alter,
                Keyword::Drop,
            ]),
            Keyword::If | Keyword::Not | Keyword::Exists => expected_database,
            _ => false,
        };
        self.expects_object = match keyword {
            Keyword::As => self.follows(&[Keyword::Rename]),
            // ON DUPLICATE KEY UPDATE leads to columns.
            Keyword::Update => !self.follows(&[Keyword::Key]),
            Keyword::On => self.in_header || self.in_grant,
            Keyword::Like | Keyword::Union => self.in_header,
            Keyword::From | Keyword::For if self.level.in_function_with_from => false,
            _ if STATEMENT_MODIFIERS.contains(&keyword) => self.expects_object,
            _ => BEFORE_OBJECT.contains(&keyword),
        };
        self.in_grant |= matches!(keyword, Keyword::Grant | Keyword::Revoke);
        if HEADER_STARTS.contains(&keyword) {
            self.in_header = true;
        } else if AFTER_HEADER.contains(&keyword) {
            self.in_header = false;
        }
        let starts_list = BEFORE_TABLE_LIST.contains(&keyword) || self.follows(&[Keyword::Drop]);
        if self.expects_object && starts_list {
            self.level.in_table_list = true;
        } else if AFTER_TABLE_LIST.contains(&keyword) {
            self.level.in_table_list = false;
        }
    }
}
