//! The statements by which restow takes before-images and compares them with the target. Two of them
//! write: one puts a counter back, and one repairs a crashed table.

use xxhash_rust::xxh3::xxh3_64;

use super::before_image::{Counter, TableName};
use crate::db::codes;
use crate::db::connection::{Connection, Row};
use crate::db::error::DbError;
use crate::sql::names::quote_name;
use crate::target::session::Session;

/// A connection, and the session in which restow sends its own statements over it.
pub struct OwnSession<'a> {
    pub connection: &'a mut Connection,
    pub session: &'a Session,
}

impl OwnSession<'_> {
    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        self.connection.query_in(self.session, sql)
    }

    /// Gives no rows if the table is not there.
    pub fn query_table(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        match self.query(sql) {
            Err(error) if error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR]) => {
                Ok(Vec::new())
            }
            result => result,
        }
    }

    fn definition(&mut self, table: &TableName) -> Result<TableDefinition, DbError> {
        let rows = self.query_table(&format!("SHOW CREATE TABLE {}", table.quoted()))?;
        let text = rows.first().and_then(|row| row.bytes(1));
        Ok(TableDefinition::parse(text.unwrap_or_default()))
    }

    /// Format 1 recorded the same hash, so how it is made must not change.
    pub fn hash_of_definitions(&mut self, tables: &[TableName]) -> Result<String, DbError> {
        let mut texts = Vec::new();
        for table in tables {
            texts.push(self.definition(table)?.text);
        }
        Ok(format!("{:016x}", xxh3_64(&texts.join(&0))))
    }

    /// The next AUTO_INCREMENT value. `None` if the table has no such column.
    pub fn counter(&mut self, table: &TableName) -> Result<Option<u64>, DbError> {
        Ok(self.definition(table)?.counter)
    }

    /// The highest value in the table's AUTO_INCREMENT column. `None` if it has no such column, or no rows.
    pub fn highest_id(&mut self, table: &TableName) -> Result<Option<u64>, DbError> {
        let table = table.quoted();
        let columns = self.query_table(&format!(
            "SHOW COLUMNS FROM {table} WHERE Extra LIKE '%auto_increment%'"
        ))?;
        let Some(column) = columns.first() else {
            return Ok(None);
        };
        let rows = self.query(&format!(
            "SELECT MAX({}) FROM {table}",
            quote_name(&column.text(0))
        ))?;
        Ok(rows.first().and_then(|row| row.number(0)))
    }

    /// The counters of those tables that have one.
    pub fn counters(&mut self, tables: Vec<TableName>) -> Result<Vec<Counter>, DbError> {
        let mut counters = Vec::new();
        for table in tables {
            if let Some(next) = self.counter(&table)? {
                counters.push(Counter { table, next });
            }
        }
        Ok(counters)
    }

    /// Gives back the ids that a rolled-back attempt used up, so that the next gets the same ones.
    pub fn restore_counters(&mut self, counters: &[Counter]) -> Result<(), DbError> {
        for Counter { table, next } in counters {
            if self.counter(table)?.is_some_and(|now| now != *next) {
                self.query(&format!(
                    "ALTER TABLE {} AUTO_INCREMENT={next}",
                    table.quoted()
                ))?;
            }
        }
        Ok(())
    }

    pub fn count(&mut self, table: &TableName) -> Result<u64, DbError> {
        let rows = self.query_table(&format!("SELECT COUNT(*) FROM {}", table.quoted()))?;
        Ok(rows.first().and_then(|row| row.number(0)).unwrap_or(0))
    }

    /// Counts a table whose load was interrupted. A crash leaves MyISAM with a stale count until it
    /// is repaired.
    pub fn count_after_repair(&mut self, table: &TableName) -> Result<u64, DbError> {
        let findings = self.query(&format!("CHECK TABLE {} FAST", table.quoted()))?;
        let is_complaint = |row: &Row| matches!(&*row.text(2).to_lowercase(), "error" | "warning");
        if findings.iter().any(is_complaint) {
            self.query(&format!("REPAIR TABLE {}", table.quoted()))?;
        }
        self.count(table)
    }
}

/// The answer to `SHOW CREATE TABLE`.
#[derive(Debug, PartialEq, Eq)]
struct TableDefinition {
    /// Without the counter, which inserts change.
    text: Vec<u8>,
    counter: Option<u64>,
}

impl TableDefinition {
    fn parse(text: &[u8]) -> TableDefinition {
        const OPTION: &[u8] = b" AUTO_INCREMENT=";
        let find = memchr::memmem::find;
        let options_start = find(text, b"\n) ").unwrap_or(text.len());
        let (columns, options) = text.split_at(options_start);
        let comment_start = find(options, b" COMMENT=").unwrap_or(options.len());
        let Some(option_start) = find(&options[..comment_start], OPTION) else {
            // The option is not shown while the counter is at 1.
            return TableDefinition {
                text: text.to_vec(),
                counter: find(columns, b" AUTO_INCREMENT").map(|_| 1),
            };
        };
        let value = &options[option_start + OPTION.len()..];
        let (digits, rest) =
            value.split_at(value.iter().take_while(|b| b.is_ascii_digit()).count());
        TableDefinition {
            text: [columns, &options[..option_start], rest].concat(),
            counter: String::from_utf8_lossy(digits).parse().ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TableDefinition;

    #[test]
    fn the_counter_is_told_from_text_that_looks_like_it() {
        let table = |column: &str, options: &str| {
            format!("CREATE TABLE t (\n  a int{column}\n) ENGINE=InnoDB{options}").into_bytes()
        };
        let counting = " AUTO_INCREMENT COMMENT ' AUTO_INCREMENT=3'";
        let parsed = TableDefinition::parse(&table(counting, " AUTO_INCREMENT=17 CHARSET=x"));
        assert_eq!(parsed.text, table(counting, " CHARSET=x"));
        assert_eq!(parsed.counter, Some(17));
        assert_eq!(
            TableDefinition::parse(&table(counting, "")).counter,
            Some(1)
        );

        let commented = table("", " COMMENT=' AUTO_INCREMENT=9'");
        let parsed = TableDefinition::parse(&commented);
        assert_eq!((parsed.text, parsed.counter), (commented, None));
    }
}
