//! Turns a dumper's `LOAD DATA` into the text that goes around its file's values in an `INSERT`.

use std::ops::Range;

use crate::sql::dialect::Lexing;
use crate::sql::lexer::Kind;
use crate::sql::tokens::{Span, Tokens};

pub enum RowPart {
    Text(Vec<u8>),
    /// The value of the file's field of this number.
    Field(usize),
}

pub struct InsertTemplate {
    /// All before the first row.
    pub head: Vec<u8>,
    pub row: Vec<RowPart>,
    pub fields: usize,
    /// That of the file.
    pub character_set: String,
}

impl InsertTemplate {
    /// `None` unless the statement lists its columns and names its character set, as mydumper's do.
    pub fn of(text: &[u8], lexing: Lexing) -> Option<InsertTemplate> {
        let tokens = Tokens::new(text, lexing);
        let (_, table) = tokens.name(tokens.find(tokens.whole(), "INTO TABLE")?.end)?;
        let after_charset = tokens.after(table.end, "CHARACTER SET *")?;
        let list = tokens.find(after_charset..tokens.whole().end, "(*)")?;
        let fields = tokens.list(tokens.inside(list.start));

        let mut columns = Vec::new();
        let mut values = Vec::new();
        for (number, field) in fields.iter().enumerate() {
            if tokens[field.start].kind != Kind::UserVariable {
                columns.push(tokens.text_of(field.clone()));
                values.push(vec![RowPart::Field(number)]);
            }
        }
        for assignment in tokens.list(tokens.skip(list.end, "SET")..tokens.whole().end) {
            columns.push(tokens[assignment.start].raw);
            let expression = tokens.after(assignment.start, "* =")?..assignment.end;
            values.push(with_fields(&tokens, expression, &fields)?);
        }
        let mut row = Vec::new();
        for value in values {
            let before = if row.is_empty() { b"(" } else { b"," };
            row.push(RowPart::Text(before.into()));
            row.extend(value);
        }
        row.push(RowPart::Text(b")".into()));

        let replaces = tokens.find(0..table.start, "REPLACE").is_some();
        let verb: &[u8] = if replaces { b"REPLACE" } else { b"INSERT" };
        let columns = columns.join(&b',');
        Some(InsertTemplate {
            head: [
                verb,
                b" INTO ",
                tokens.text_of(table),
                b" (",
                &columns,
                b") VALUES ",
            ]
            .concat(),
            row,
            fields: fields.len(),
            character_set: tokens.folded(after_charset - 1),
        })
    }
}

/// An expression, with each variable's field in its place.
fn with_fields(tokens: &Tokens, expression: Span, fields: &[Span]) -> Option<Vec<RowPart>> {
    let mut parts = Vec::new();
    let mut copied = tokens.get(expression.start)?.start;
    for at in expression.clone() {
        if tokens[at].kind == Kind::UserVariable {
            let is_its = |field: &Span| {
                tokens[field.start].kind == Kind::UserVariable
                    && tokens.folded(field.start) == tokens.folded(at)
            };
            parts.push(RowPart::Text(tokens.text[copied..tokens[at].start].into()));
            parts.push(RowPart::Field(fields.iter().rposition(is_its)?));
            copied = tokens[at].end();
        }
    }
    let rest = tokens.text.get(copied..tokens[expression.end - 1].end())?;
    parts.push(RowPart::Text(rest.into()));
    Some(parts)
}

/// Where the file's name stands in a `LOAD DATA LOCAL`, with its quotes.
pub fn file_name_range(text: &[u8], lexing: Lexing) -> Option<Range<usize>> {
    let tokens = Tokens::new(text, lexing);
    let name = tokens[tokens.find(tokens.whole(), "INFILE *")?.end - 1];
    Some(name.start..name.end())
}
