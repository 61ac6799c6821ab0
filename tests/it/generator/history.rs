//! What a statement leaves in the session for later ones: the last id, row counts, a sequence's last value.

use super::{Generator, Key};
use crate::server::Flavor;

impl Generator {
    /// Leaves something in the session's history. It is read after a few other statements, or much later.
    pub(super) fn make_history(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let function = match self.rng.u8(..6) {
            0 | 1 => {
                let rows = self.pick(&["SQL_CALC_FOUND_ROWS id", "id"]);
                self.emit(format!("SELECT {rows} FROM {name} ORDER BY id LIMIT 2"));
                self.session.has_selected = true;
                "FOUND_ROWS()"
            }
            2 if self.target.flavor == Flavor::MariaDb => {
                self.sequence();
                self.pick(&["LASTVAL(c.q)", "PREVIOUS VALUE FOR c.q"])
            }
            3 => {
                let number = self.unique();
                self.record(&format!("LAST_INSERT_ID({number})"));
                "LAST_INSERT_ID()"
            }
            _ => {
                self.generate_an_id();
                self.pick(&["LAST_INSERT_ID()", "@@last_insert_id", "@@identity"])
            }
        };
        // These may or may not leave history of their own.
        for _ in 0..self.rng.u8(..3) {
            let step = self.pick(&[Self::insert, Self::generate_an_id, Self::add_index]);
            step(self);
        }
        if self.chance(70) {
            self.record_history(function);
        }
    }

    /// Reads whatever the script has left so far, however long ago.
    pub(super) fn read_history(&mut self) {
        match self.rng.u8(..4) {
            0 if self.session.has_selected => self.record_history("FOUND_ROWS()"),
            1 if self.has_sequence => self.record_history("LASTVAL(c.q)"),
            2 => {
                let step = self.pick(&[Self::insert, Self::change_rows, Self::create_table]);
                step(self);
                self.record("ROW_COUNT()");
            }
            _ => self.record_history("LAST_INSERT_ID()"),
        }
    }

    fn record_history(&mut self, function: &str) {
        match self.rng.u8(..6) {
            0 | 1 => {
                let table = self.any_table();
                let insert = self.row_with(table, function);
                self.execute_prepared(&insert);
            }
            2 => {
                self.emit(format!("SET @remembered = {function}"));
                self.insert();
                self.record("@remembered");
            }
            _ => self.record(function),
        }
    }

    fn generate_an_id(&mut self) {
        let Some(table) = self.table_where(|_, table| table.key == Key::Auto) else {
            return;
        };
        if self.chance(15) {
            let id = self.new_ids(table, 1)[0];
            self.emit(format!("SET insert_id = {id}"));
        }
        let insert = self.row_with(table, "1");
        self.emit(insert);
    }
}
