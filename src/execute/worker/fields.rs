//! Gathers rows as fields, and sends them with `LOAD DATA LOCAL` or a prepared INSERT.

use super::send::Statement;
use crate::execute::batch::Batch;
use crate::execute::fault::Fault;
use crate::execute::warnings::Watch;
use crate::plan::task::{Fields, FieldsAs};
use crate::sql::dialect::Lexing;
use crate::sql::edit::fields::{Parameters, as_lines};
use crate::sql::parse::rows::Head;
use crate::sql::parse::table::Column;
use crate::target::ObjectName;

/// Rows of INSERTs that start alike, which have not been sent yet.
pub struct PendingFields<'a> {
    columns: &'a [Column],
    watch: Watch,
    /// The size of their text.
    bytes: usize,
    form: Form,
}

enum Form {
    Lines {
        statement: Vec<u8>,
        lines: Vec<u8>,
    },
    Parameters {
        statement: String,
        values: Parameters,
    },
}

impl<'a> PendingFields<'a> {
    /// For statements that start as this one does. `None` if they must stay INSERTs.
    pub fn like(
        first: Statement,
        head: &Head,
        table: &ObjectName,
        fields: &'a Fields,
        batch: &mut Batch,
    ) -> Result<Option<PendingFields<'a>>, Fault> {
        let form = match fields.sent_as {
            FieldsAs::Lines => {
                let start = format!(
                    "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET {} ",
                    table.quoted(),
                    fields.character_set
                );
                let start = first.source.syntax.lexing.charset.encode(&start);
                Form::Lines {
                    statement: [&start, &first.text[head.column_list.clone()]].concat(),
                    lines: Vec::new(),
                }
            }
            FieldsAs::Parameters => {
                // The driver takes only text, and would rewrite what follows a colon.
                let Ok(start) = str::from_utf8(&first.text[..head.first_row_at]) else {
                    return Ok(None);
                };
                if start.contains(':') || !batch.takes_bulk()? {
                    return Ok(None);
                }
                let placeholders = vec!["?"; fields.columns.len()].join(",");
                Form::Parameters {
                    statement: format!("{start}({placeholders})"),
                    values: Parameters::default(),
                }
            }
        };
        Ok(Some(PendingFields {
            columns: &fields.columns,
            watch: first.watch,
            bytes: 0,
            form,
        }))
    }

    /// False if these rows must stay an INSERT.
    pub fn add(&mut self, rows: &[u8], lexing: Lexing, batch: &Batch) -> bool {
        let was_added = match &mut self.form {
            Form::Lines { lines, .. } => as_lines(rows, lexing, self.columns, lines),
            Form::Parameters { values, .. } => {
                batch.fits_bulk_request(self.bytes + rows.len())
                    && values.add_rows(rows, lexing, self.columns)
            }
        };
        if was_added {
            self.bytes += rows.len();
        }
        was_added
    }

    pub fn send_if_many(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        if self.bytes < batch.limit() / 2 {
            return Ok(());
        }
        self.send(batch)
    }

    pub fn send(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        let bytes = std::mem::take(&mut self.bytes) as u64;
        if bytes == 0 {
            return Ok(());
        }
        match &mut self.form {
            Form::Lines { statement, lines } => {
                let lines = std::mem::take(lines);
                let upload =
                    Box::new(move |output: &mut dyn std::io::Write| output.write_all(&lines));
                batch.upload(statement, self.watch, bytes, upload)
            }
            Form::Parameters { statement, values } => {
                let values = std::mem::take(values);
                batch.send_in_bulk(statement, self.watch, bytes, self.columns.len(), &values)
            }
        }
    }
}
