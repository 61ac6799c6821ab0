//! The rows of a dumper's file that a `LOAD DATA LOCAL` names.

use std::sync::Arc;

use super::disk::unreadable;
use super::format::text::{Column, Dialect, Form, RowReader, TextFile, TextTable};
use super::path::InputPath;
use crate::error::Result;
use crate::sql::parse::rows::FileLayout;

pub use super::format::insert_text::write_quoted;

/// Calls `action` with the values of each row, of which there must be `fields`. `None` is NULL.
pub fn for_each_row(
    path: &InputPath,
    layout: &FileLayout,
    fields: usize,
    mut action: impl FnMut(&[Option<&[u8]>]) -> Result<()>,
) -> Result<()> {
    let table = TextTable {
        name: "its LOAD DATA".into(),
        columns: Vec::from_iter((0..fields).map(|_| Column::new(String::new(), Form::Bytes, None))),
        dialect: Dialect {
            field_end: layout.field_end.clone(),
            line_end: layout.line_end.clone(),
            quote: layout.quote,
            escape: layout.escape,
        },
        hint: "the file does not fit its statement; the output is incomplete",
    };
    let file = TextFile {
        path: path.clone(),
        table: Arc::new(table),
        recorded_bytes: None,
    };
    let mut reader = RowReader::open(&file).map_err(|error| unreadable(path, &error))?;
    let mut number = 0;
    while let Some(row) = reader
        .next_row()
        .map_err(|error| unreadable(path, &error))?
    {
        number += 1;
        if number > layout.header_lines {
            action(&Vec::from_iter(row.values()))?;
        }
    }
    Ok(())
}
