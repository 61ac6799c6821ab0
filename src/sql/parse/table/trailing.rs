//! A table as phpMyAdmin exports it: created without keys, which two `ALTER TABLE`s add after the rows.
//!
//! Only forms are recognised that the server is known to store alike whether it creates or rebuilds the table.

use super::items::{Item, ItemKind, TableStatement, Verb};
use super::model::KeyKind;
use crate::sql::lexer::Kind;
use crate::sql::names::NameHash;
use crate::sql::parse::Guard;
use crate::sql::parse::cursor::require;
use crate::sql::tokens::{Span, Tokens};

const TABLE_OPTIONS: [&str; 5] = [
    "ENGINE = *",
    "DEFAULT? CHARSET|COLLATE = *",
    "DEFAULT? CHARACTER SET = *",
    "COMMENT = *",
    "ROW_FORMAT = DYNAMIC|COMPACT",
];
/// MariaDB writes this for every JSON column.
const JSON_CHECK: &str = "CHECK ( JSON_VALID ( `*` ) )";
const INTEGER: &str =
    "TINYINT|SMALLINT|MEDIUMINT|INT|INTEGER|BIGINT (*)? UNSIGNED? ZEROFILL? NOT NULL";

/// A `CREATE TABLE` that has only columns, none with an expression, and only common options.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Keyless {
    /// Where the bracket stands that closes the list of columns.
    pub closing_bracket: usize,
    /// Each with where its definition ends.
    pub integer_columns: Vec<(IntegerColumn, usize)>,
}

/// A column that could be given AUTO_INCREMENT.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerColumn {
    pub name: NameHash,
    /// Its name and all that follows but AUTO_INCREMENT, in one spelling.
    pub definition: Box<[u8]>,
}

#[derive(Debug)]
pub enum Trailing {
    /// `ADD PRIMARY KEY …, ADD UNIQUE KEY …, ADD KEY …`, in the statement's order.
    Keys(Vec<AddedKey>),
    /// `MODIFY … AUTO_INCREMENT, AUTO_INCREMENT=…`.
    Counter {
        column: IntegerColumn,
        start: Option<u64>,
    },
}

#[derive(Debug)]
pub struct AddedKey {
    pub kind: KeyKind,
    pub name: String,
    /// What follows `ADD`.
    pub clause: Vec<u8>,
}

impl Keyless {
    pub fn parse(tokens: &Tokens) -> Option<Keyless> {
        let statement = TableStatement::parse(tokens)?;
        require(statement.verb == Verb::Create(Guard::None))?;
        let mut integer_columns = Vec::new();
        let mut list_end = None;
        for item in &statement.items {
            match item.kind {
                ItemKind::Column if !has_expression(tokens, item) => {
                    list_end = Some(item.span.end);
                    if let Some(column) = integer_column(tokens, item.span.clone(), "") {
                        integer_columns.push((column, tokens[item.span.end - 1].end()));
                    }
                }
                ItemKind::Options if are_common_options(tokens, item.span.clone()) => {}
                _ => return None,
            }
        }
        let bracket = tokens.get(list_end?)?;
        require(bracket.is_symbol(b')') && !bracket.in_version_comment)?;
        Some(Keyless {
            closing_bracket: bracket.start,
            integer_columns,
        })
    }
}

impl Trailing {
    pub fn parse(tokens: &Tokens) -> Option<Trailing> {
        let (_, name) = tokens.name(tokens.after(0, "ALTER TABLE")?)?;
        let rest = name.end..tokens.whole().end;
        require(!is_in_version_comment(tokens, rest.clone()))?;
        let clauses = tokens.list(rest.clone());
        // The list leaves out empty items, which the server refuses.
        let listed_tokens: usize = clauses.iter().map(|clause| clause.len() + 1).sum();
        require(listed_tokens == rest.len() + 1)?;

        if let Some(column) = tokens.after(rest.start, "MODIFY COLUMN?") {
            let column = integer_column(tokens, column..clauses[0].end, "AUTO_INCREMENT")?;
            let start = match &clauses[1..] {
                [] => None,
                [option] => Some(counter_start(tokens, option.clone())?),
                _ => return None,
            };
            return Some(Trailing::Counter { column, start });
        }
        let keys = clauses.into_iter().map(|clause| added_key(tokens, clause));
        Some(Trailing::Keys(keys.collect::<Option<_>>()?))
    }
}

fn is_in_version_comment(tokens: &Tokens, mut span: Span) -> bool {
    span.any(|at| tokens[at].in_version_comment)
}

/// A rebuild parses an expression again from the server's own print of it, and may then print it otherwise.
fn has_expression(tokens: &Tokens, column: &Item) -> bool {
    for at in tokens.terms(column.body.clone()) {
        let is_call =
            tokens.has(at, "DEFAULT * (") && !tokens.has(at, "DEFAULT CURRENT_TIMESTAMP|NOW");
        if is_call
            || tokens.has(at, "AS|VERSIONING")
            || tokens.has(at, "DEFAULT (")
            || (tokens.has(at, "CHECK") && !tokens.has(at, JSON_CHECK))
        {
            return true;
        }
    }
    false
}

fn are_common_options(tokens: &Tokens, span: Span) -> bool {
    let mut at = span.start;
    while at < span.end {
        match TABLE_OPTIONS
            .iter()
            .find_map(|option| tokens.after(at, option))
        {
            Some(next) => at = next,
            None => return false,
        }
    }
    true
}

/// `attribute` is a word that must follow `NOT NULL` and is left out of the definition, or else empty.
fn integer_column(tokens: &Tokens, span: Span, attribute: &str) -> Option<IntegerColumn> {
    let name = NameHash::of(&tokens.identifier(span.start)?);
    let type_end = tokens.after(span.start + 1, INTEGER)?;
    let mut comment_start = type_end;
    if !attribute.is_empty() {
        comment_start = tokens.after(type_end, attribute)?;
    }
    require(tokens.skip(comment_start, "COMMENT *") == span.end)?;
    require(!is_in_version_comment(tokens, span.clone()))?;

    let mut definition = tokens[span.start].raw.to_vec();
    for at in (span.start + 1..type_end).chain(comment_start..span.end) {
        definition.push(b' ');
        match tokens[at].kind {
            Kind::Word => definition.extend(tokens[at].raw.to_ascii_uppercase()),
            _ => definition.extend(tokens[at].raw),
        }
    }
    let definition = definition.into();
    Some(IntegerColumn { name, definition })
}

fn counter_start(tokens: &Tokens, option: Span) -> Option<u64> {
    let value = tokens.after(option.start, "AUTO_INCREMENT =")?;
    require(value + 1 == option.end)?;
    str::from_utf8(tokens[value].raw).ok()?.parse().ok()
}

/// An index without a name is named by its place, so it must have one.
fn added_key(tokens: &Tokens, clause: Span) -> Option<AddedKey> {
    let start = tokens.after(clause.start, "ADD")?;
    let (kind, name, bracket) = if let Some(at) = tokens.after(start, "PRIMARY KEY") {
        (KeyKind::Primary, "PRIMARY".into(), at)
    } else if let Some(at) = tokens.after(start, "UNIQUE KEY|INDEX") {
        (KeyKind::Unique, tokens.identifier(at)?, at + 1)
    } else {
        let at = tokens.after(start, "KEY|INDEX")?;
        (KeyKind::Plain, tokens.identifier(at)?, at + 1)
    };
    let options = tokens.after(bracket, "(*)")?;
    require(tokens.skip(tokens.skip(options, "USING BTREE"), "COMMENT *") == clause.end)?;
    for part in tokens.list(tokens.inside(bracket)) {
        let mut end = part.start + 1;
        if kind != KeyKind::Primary {
            end = tokens.skip(end, "(*)? ASC|DESC?");
        }
        require(tokens[part.start].is_name() && end == part.end)?;
    }
    let clause = tokens.text_of(start..clause.end).to_vec();
    Some(AddedKey { kind, name, clause })
}
