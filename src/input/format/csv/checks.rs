//! What makes a row of a file unsafe to load.

use std::io;

use super::columns::{Column, RAW_BYTES};
use super::plain_forms::is_digits;
use super::rows::{Field, Form, RowReader};
use super::{CsvFile, shown};
use crate::options::CsvHeader;

/// What people give Dumpling as its `--csv-delimiter`, in place of the double quote.
const OTHER_QUOTES: &[u8] = b"'`|~^$#@%*";

/// What is known about a file once its header has been read.
pub struct RowChecks {
    pub file: CsvFile,
    /// The column of each field, where the table's definition is known.
    pub columns: Option<Vec<Column>>,
    /// A spreadsheet writes such a header, and Dumpling does not.
    pub has_bare_header: bool,
}

impl RowChecks {
    /// `rows` has just read `row`. An empty field that cannot be NULL becomes the empty string.
    pub fn check(&self, row: &mut [Field], rows: &mut RowReader) -> io::Result<()> {
        self.check_shape(row, rows)?;
        let columns = self.columns.as_deref().unwrap_or_default();
        let mut quotes_numbers = false;
        for (field, column) in row.iter_mut().zip(columns) {
            quotes_numbers |= field.form == Form::Quoted && column.is_number();
            if field.is_blank() && column.is_never_null_text() {
                field.form = Form::Bare;
            }
        }
        if quotes_numbers {
            rows.note_unlike_dumpling("the file quotes its numbers");
        }

        for (index, field) in row.iter().enumerate() {
            let refuse = |cause: &str, hint| {
                let value = shown(&field.value);
                let message = format!("field {} of this CSV row is {value}, {cause}", index + 1);
                Err(rows.refuse(message, hint))
            };
            if let Some((cause, hint)) = self.doubt(field, columns.get(index)) {
                return refuse(cause, hint);
            }
            let Some(column) = columns.get(index) else {
                continue;
            };
            let mut wanted = column.objection(field);
            if quotes_numbers && column.is_bit() && is_digits(&field.value) {
                wanted = Some(RAW_BYTES);
            }
            if let Some(wanted) = wanted {
                return refuse(
                    &format!("and its column wants {wanted}"),
                    "correct it in the file; the server would store something else",
                );
            }
        }
        Ok(())
    }

    fn check_shape(&self, row: &[Field], rows: &RowReader) -> io::Result<()> {
        if let Some(columns) = &self.columns
            && columns.len() != row.len()
        {
            let message = format!(
                "this CSV row has {} fields, and {} has {} columns",
                row.len(),
                self.file.table,
                columns.len()
            );
            return Err(rows.refuse(
                message,
                "give the file a header, or its separator with --csv-separator",
            ));
        }
        if self.has_bare_header && row.len() > 1 && row.iter().all(Field::is_blank) {
            return Err(rows.refuse(
                "this CSV row has only empty fields, as a spreadsheet saves cells that were cleared".into(),
                "take out the line; if it is meant as a row, put the header's names in quotes",
            ));
        }
        Ok(())
    }

    /// How a field could be meant otherwise than it is read, and the flag that would settle it.
    fn doubt(
        &self,
        field: &Field,
        column: Option<&Column>,
    ) -> Option<(&'static str, &'static str)> {
        let dialect = &self.file.dialect;
        if field.form != Form::Bare {
            return None;
        }
        if dialect.null.is_none() && field.value.eq_ignore_ascii_case(b"NULL") {
            return Some((
                "which may be text or NULL",
                "say what stands for NULL, as in --csv-null NULL; with --csv-null '\\N' this is text",
            ));
        }
        if dialect.null.is_none()
            && field.value.is_empty()
            && !column.is_some_and(Column::is_never_null_text)
        {
            return Some((
                "which may be empty text or NULL",
                "say what stands for NULL, as in --csv-null ''; with --csv-null '\\N' this is text",
            ));
        }
        // A header would have shown the quote.
        if !dialect.is_quote_given
            && matches!(self.file.header, Ok(CsvHeader::No))
            && let [first, .., last] = field.value[..]
            && first == last
            && OTHER_QUOTES.contains(&first)
        {
            return Some((
                "whose first and last characters may be quotes",
                "give the quote with --csv-quote; with --csv-quote '\"' they are text",
            ));
        }
        None
    }
}
