//! How a table's files of rows are written, according to its metadata.

use super::metadata::{TableOptions, checked_charset, start_of};
use crate::error::{Problem, Result};
use crate::input::format::text::{
    Column, ColumnKind, DefinedColumn, Dialect, Form, MOST_COLUMNS, TextTable,
};
use crate::input::path::InputPath;

const HINT: &str = "the file does not fit its table's metadata, so one of them is damaged";

/// `defined` is empty for a dump without definitions. `path` is the table's JSON file.
pub fn text_table(
    name: &str,
    options: &TableOptions,
    defined: &[DefinedColumn],
    dump_charset: &str,
    path: &InputPath,
) -> Result<TextTable> {
    let refused = |message: String| Problem::refused(message).at(start_of(path));
    let charset = options.default_character_set.as_deref();
    let charset = checked_charset(charset.unwrap_or(dump_charset), path)?;
    let count = options.columns.len();
    if !(1..=MOST_COLUMNS).contains(&count) {
        return Err(refused(format!(
            "the metadata of {name} lists {count} columns"
        )));
    }
    let mut columns = Vec::new();
    for name in &options.columns {
        let column = defined.iter().find(|column| column.name == *name);
        let kind = column.map(|column| &column.kind);
        let form = match (options.decode_columns.get(name).map(String::as_str), kind) {
            (Some("FROM_BASE64"), _) => Form::Base64,
            (Some("UNHEX"), _) => Form::Hexadecimal,
            (Some("STRING_TO_VECTOR"), _) => Form::VectorText,
            (Some(other), _) => {
                return Err(refused(format!(
                    "the column {name} is to be decoded with {other:?}, which restow does not run"
                )));
            }
            (None, Some(ColumnKind::Number)) => Form::Number,
            // MySQL takes no JSON as bytes.
            (None, Some(ColumnKind::Json)) if charset == "binary" => Form::Utf8,
            (None, _) => Form::in_charset(charset),
        };
        columns.push(Column::new(name.clone(), form, kind));
    }
    let Some(dialect) = dialect(options) else {
        return Err(refused(format!(
            "the terminators, quote and escape of {name} do not tell its rows and fields apart"
        )));
    };
    Ok(TextTable {
        name: name.to_owned(),
        columns,
        dialect,
        hint: HINT,
    })
}

fn dialect(options: &TableOptions) -> Option<Dialect> {
    let mut dialect = Dialect::default();
    if let Some(text) = &options.fields_terminated_by {
        dialect.field_end = text.clone().into();
    }
    if let Some(text) = &options.lines_terminated_by {
        dialect.line_end = text.clone().into();
    }
    let escape = options.fields_escaped_by.as_deref().unwrap_or("\\");
    let quote = &options.fields_enclosed_by;
    dialect.escape = escape.bytes().next();
    dialect.quote = quote.bytes().next();
    let is_usable = escape.len() <= 1
        && quote.len() <= 1
        && !dialect.field_end.is_empty()
        && !dialect.field_end.starts_with(&dialect.line_end);
    is_usable.then_some(dialect)
}
