//! Settles how each file of a directory is read, above all whether its first line is a header.

use std::io;
use std::sync::Arc;

use super::columns::Columns;
use super::dialect::Dialect;
use super::plain_forms::is_number;
use super::rows::{self, Field, Form, RowReader};
use super::{CsvFile, Flaw, LastLine, shown};
use crate::error::Result;
use crate::input::disk::unreadable;
use crate::input::path::InputPath;
use crate::options::{CsvHeader, Selection};

/// What the directory says about a file.
pub struct UnreadCsv {
    pub path: InputPath,
    pub table: String,
    pub columns: Option<Arc<Columns>>,
    pub last_line: LastLine,
}

enum FirstLine {
    Missing,
    Header,
    Row,
    /// It has a field that names no column, and none that only a row could have.
    Doubtful(Flaw),
}

/// A dump has headers in all its files or in none. So a file that leaves it open goes by the others.
pub fn examine(unread: Vec<UnreadCsv>, selection: &Selection) -> Result<Vec<CsvFile>> {
    let mut examined = Vec::new();
    for csv in unread {
        let path = csv.path.clone();
        examined.push(examine_one(csv, selection).map_err(|error| unreadable(&path, &error))?);
    }
    let any_has_header = examined
        .iter()
        .any(|(_, line)| matches!(line, FirstLine::Header));
    let any_has_none = examined
        .iter()
        .any(|(_, line)| matches!(line, FirstLine::Row));
    let mut files = Vec::new();
    for (mut file, first_line) in examined {
        file.header = match (selection.csv_header, first_line) {
            (Some(given), _) => Ok(given),
            (None, FirstLine::Header | FirstLine::Missing) => Ok(CsvHeader::Yes),
            (None, FirstLine::Doubtful(flaw)) if any_has_header || !any_has_none => {
                Err(flaw.in_file(&file.path))
            }
            (None, FirstLine::Row | FirstLine::Doubtful(_)) => Ok(CsvHeader::No),
        };
        files.push(file);
    }
    Ok(files)
}

fn examine_one(csv: UnreadCsv, selection: &Selection) -> io::Result<(CsvFile, FirstLine)> {
    let (head, input) = rows::open(&csv.path)?;
    let dialect = Dialect::new(&head, csv.columns.as_deref(), selection);
    let mut reader = RowReader::new(input, &csv.path, dialect.clone(), LastLine::MayBeOpen);
    // The scan meets the same fault, and reports it if the rows are wanted.
    let row = reader.next_row().unwrap_or_default();
    let mut last_line = csv.last_line;
    let mut first_line = FirstLine::Missing;
    if let Some(row) = row {
        first_line = judge(&row, reader.row_line(), &csv);
        // Spreadsheets do not quote plain names. Dumpling does, and writes no metadata if it fails.
        if matches!(first_line, FirstLine::Header)
            && row.iter().all(|field| field.form == Form::Quoted)
        {
            last_line = LastLine::IsEnded;
        }
    }
    let file = CsvFile {
        path: csv.path,
        table: csv.table,
        columns: csv.columns,
        dialect,
        header: Ok(CsvHeader::Yes),
        last_line,
    };
    Ok((file, first_line))
}

fn judge(row: &[Field], line: u64, csv: &UnreadCsv) -> FirstLine {
    if row
        .iter()
        .any(|field| field.form == Form::Null && !field.value.is_empty())
    {
        return FirstLine::Row;
    }
    // Dumpling writes a header by default, and quotes its names. They are checked against the target's.
    let Some(columns) = &csv.columns else {
        let starts_with_id = row
            .first()
            .is_some_and(|first| first.form == Form::Bare && is_number(&first.value));
        let quotes_text = row.iter().any(|field| field.form == Form::Quoted);
        return if starts_with_id && quotes_text {
            FirstLine::Row
        } else {
            FirstLine::Header
        };
    };
    let Some(stranger) = row
        .iter()
        .find(|field| columns.named(&field.value).is_none())
    else {
        return FirstLine::Header;
    };
    for (field, column) in row.iter().zip(columns.visible()) {
        if column.takes_no_words() && field.form != Form::Null && column.objection(field).is_none()
        {
            return FirstLine::Row;
        }
    }
    FirstLine::Doubtful(Flaw {
        line,
        message: format!(
            "this line may be a CSV header, but {} has no column {}",
            csv.table,
            shown(&stranger.value)
        ),
        hint: "correct the header and take out any line before it, give --csv-separator or --csv-quote, \
            or pass --csv-header no if the line is a row",
    })
}
