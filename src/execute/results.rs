//! Keeps what the script's queries return, to report it in file order and only once.

use std::collections::BTreeMap;

use crate::db::connection::{Reply, Row};
use crate::event::{Event, Reporter, ResultSet};
use crate::plan::task::Offset;

#[derive(Default)]
pub struct Results {
    /// By where each statement starts. A `CALL` may return several.
    by_statement: BTreeMap<Offset, Vec<ResultSet>>,
    /// The rows of the result set that is arriving.
    arriving: Vec<Row>,
}

impl Results {
    pub fn add(&mut self, statement: Offset, reply: &Reply) {
        match reply {
            Reply::Row(row) => self.arriving.push(row.clone()),
            Reply::EndOfRows if !self.arriving.is_empty() => {
                let result_set = ResultSet {
                    columns: self.arriving[0].column_names(),
                    rows: self.arriving.drain(..).map(Row::into_values).collect(),
                };
                let of_statement = self.by_statement.entry(statement).or_default();
                of_statement.push(result_set);
            }
            Reply::EndOfRows | Reply::Ok { .. } => {}
        }
    }

    /// A query that fails among its rows has no result.
    pub fn end_request(&mut self) {
        self.arriving.clear();
    }

    /// Takes those of one attempt. A statement that has run twice counts as it ran last.
    pub fn merge(&mut self, later: Results) {
        self.by_statement.extend(later.by_statement);
    }

    pub fn report(&mut self, reporter: &mut Reporter) {
        for result_set in std::mem::take(&mut self.by_statement)
            .into_values()
            .flatten()
        {
            (reporter.emit)(Event::ResultSet(result_set));
        }
    }
}
