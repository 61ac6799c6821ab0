//! Tables with enough rows for restow to load them apart from their definition, and as fields.

use super::engines::Storage;
use super::script::raw_byte;
use super::values::Row;
use super::{Generator, Key};
use crate::state::SEARCHED_WORD;

/// Enough rows of `LONG_TEXT` to pass 256 KiB twice: the first rows may travel with the table's definition,
/// and the rest must still be enough for LOAD DATA.
const LEAST_ROWS: usize = 2800;
const LONG_TEXT: usize = 180;

impl Generator {
    pub(super) fn large_table(&mut self) {
        if self.session.has_mode("STRICT") && self.chance(50) {
            self.set_sql_mode("''");
        }
        let table = self.table_for_many_rows();
        let mut rows = self.many_rows(table);
        // One odd row at most, since its warning may send the whole load down another path.
        let odd_row = self.odd_row(&mut rows);
        let takes_bad_values = !self.session.has_mode("STRICT");
        match self.rng.u8(..6) {
            0 => self.add_inexact_value(odd_row),
            1 if takes_bad_values => self.add_bad_value(odd_row),
            2..5 if takes_bad_values => odd_row.text = self.invalid_text(),
            _ => {}
        }
        self.emit_many_rows(table, &rows);
    }

    /// A large table with one row that a strict server refuses.
    pub(super) fn large_table_with_a_bad_row(&mut self) {
        self.set_sql_mode("'STRICT_ALL_TABLES'");
        let table = self.table_for_many_rows();
        let mut rows = self.many_rows(table);
        if self.chance(50) {
            // The rows end inside a character, where a reader of text has no next byte to object to.
            let lead_byte = raw_byte(self.pick(&[0xE0, 0xE9, 0xF0]));
            let last = rows.len() - 1;
            rows[last].text = format!("'word{lead_byte}'");
        } else {
            let odd_row = self.odd_row(&mut rows);
            self.add_bad_value(odd_row);
        }
        self.emit_many_rows(table, &rows);
    }

    /// A table that is large enough for its FULLTEXT index to wait. No other step uses it.
    pub(super) fn searched_table(&mut self) {
        const STATEMENTS: usize = 18;
        const ROWS_IN_STATEMENT: usize = 25;
        let name = self.new_name("t");
        let name = self.spell(&name);
        let key = self.pick(&["id", "id", "id, n", "n, id", "id DESC"]);
        let collation = self.pick(&["", "", "", " COLLATE=utf8mb4_bin"]);
        self.drop_first("TABLE", &name);
        self.emit(format!(
            "CREATE TABLE {name} (id INT NOT NULL, n INT NOT NULL, s VARCHAR(200), pad TEXT, PRIMARY KEY ({key}),\n  \
             FULLTEXT KEY words (s), KEY by_n (n)) ENGINE=InnoDB{collation}"
        ));
        let mut ids = Vec::from_iter(1..=STATEMENTS * ROWS_IN_STATEMENT);
        if self.chance(35) {
            let (one, other) = (self.rng.usize(..ids.len()), self.rng.usize(..ids.len()));
            ids.swap(one, other);
        }
        let interruption = self.rng.usize(..2 * STATEMENTS);
        let pad = "z".repeat(20_000);
        for (number, ids) in ids.chunks(ROWS_IN_STATEMENT).enumerate() {
            // Under a binary collation, a search finds only one of the two.
            let words = [SEARCHED_WORD.to_owned(), SEARCHED_WORD.to_uppercase()];
            let row =
                |id: &usize| format!("({id},{},'{} row{id}','{pad}')", id / 10, words[id % 2]);
            let rows = Vec::from_iter(ids.iter().map(row));
            self.emit(format!("INSERT INTO {name} VALUES {}", rows.join(",")));
            if number == interruption {
                let change = self.pick(&[
                    "UPDATE _ SET s = CONCAT(s, ' more') WHERE id = 3",
                    "DELETE FROM _",
                ]);
                self.emit(change.replacen('_', &name, 1));
            }
        }
    }

    /// Mostly a plain InnoDB table, since few others are given LOAD DATA.
    fn table_for_many_rows(&mut self) -> usize {
        if self.chance(25) {
            self.create_table();
            return self.tables.len() - 1;
        }
        let name = self.new_name("t");
        let key = self.pick(&[Key::Explicit, Key::Auto, Key::None]);
        let storage = Storage {
            engine: " ENGINE=InnoDB".into(),
            ..Storage::default()
        };
        self.define_table(name, key, storage)
    }

    pub(super) fn odd_row<'a>(&mut self, rows: &'a mut [Row]) -> &'a mut Row {
        if self.chance(65) {
            return &mut rows[rows.len() - 1];
        }
        &mut rows[self.rng.usize(..rows.len())]
    }

    /// Only plain literals, as LOAD DATA needs.
    pub(super) fn many_rows(&mut self, table: usize) -> Vec<Row> {
        let count = self.rng.usize(LEAST_ROWS..LEAST_ROWS + 400);
        let ids = self.new_ids(table, count);
        let filler = format!("'{}'", "y".repeat(LONG_TEXT));
        let mut rows = Vec::new();
        for &id in &ids {
            let mut text = self.text();
            if text.starts_with("0x") || self.chance(95) {
                text = &filler;
            }
            rows.push(Row {
                id: id.to_string(),
                parent: self.parent_id(table),
                number: self.rng.u32(..1000).to_string(),
                text: text.into(),
                stamp: self.pick(&["NULL", "'2020-02-29 12:00:00'"]),
            });
        }
        self.tables[table].ids.extend(ids);
        rows
    }

    pub(super) fn emit_many_rows(&mut self, table: usize, rows: &[Row]) {
        let name = self.table_name(table);
        // With the text last, a broken character stands right before the end of a line of LOAD DATA.
        let text_is_last = self.chance(70);
        let columns = if text_is_last {
            " (id, p, n, ts, s)"
        } else {
            ""
        };
        let rows_per_statement = self.pick(&[100, 1000, rows.len(), rows.len()]);
        for chunk in rows.chunks(rows_per_statement) {
            let mut values = Vec::new();
            for row in chunk {
                if text_is_last {
                    values.push(format!(
                        "({},{},{},{},{})",
                        row.id, row.parent, row.number, row.stamp, row.text
                    ));
                } else {
                    values.push(row.sql());
                }
            }
            self.emit(format!(
                "INSERT INTO {name}{columns} VALUES {}",
                values.join(",")
            ));
        }
    }
}
