//! Steps that add and change rows.

use super::values::Row;
use super::{Generator, Key};

/// How a statement adds rows, and so what becomes of a row whose key is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Insert,
    InsertIgnore,
    Replace,
}

impl Generator {
    pub(super) fn insert(&mut self) {
        let table = self.any_table();
        self.insert_into(table);
    }

    pub(super) fn insert_into(&mut self, table: usize) {
        let verb = self.verb();
        self.write_rows(table, verb);
    }

    pub(super) fn verb(&mut self) -> Verb {
        match self.rng.u8(..100) {
            0..14 => Verb::InsertIgnore,
            14..22 => Verb::Replace,
            _ => Verb::Insert,
        }
    }

    pub(super) fn write_rows(&mut self, table: usize, verb: Verb) {
        let mut taken_id = self.known_id(table);
        let mut rows = self.new_rows(table);
        if !self.may_insert_in_bulk() {
            // The statement may also collide with a row of its own.
            taken_id = self.known_id(table);
        }
        let odd_row = self.rng.usize(..rows.len());
        let takes_bad_values = verb == Verb::InsertIgnore || !self.session.has_mode("STRICT");
        if takes_bad_values && self.chance(25) {
            let zero_is_replaced = !self.session.has_mode("NO_AUTO_VALUE_ON_ZERO");
            if self.tables[table].key == Key::Auto && zero_is_replaced && self.chance(50) {
                let last = rows.len() - 1;
                rows[last].id = self.bad_generated_id(table);
            } else {
                self.add_bad_value(&mut rows[odd_row]);
            }
        } else if self.chance(10) {
            self.add_inexact_value(&mut rows[odd_row]);
        }
        // A trigger's first row for an empty table is a bulk insert too.
        let trigger_may_insert_in_bulk = self.may_insert_in_bulk() && !self.triggers.is_empty();
        let may_collide =
            verb != Verb::Insert && !self.may_be_in_a_bulk_insert() && !trigger_may_insert_in_bulk;
        if let Some(id) = taken_id
            && may_collide
            && self.chance(70)
        {
            let position = self.rng.usize(..=rows.len());
            rows.insert(position, self.row(table, id.to_string()));
        }

        let verb = match verb {
            Verb::Insert => "INSERT",
            Verb::InsertIgnore => self.pick(&["INSERT IGNORE", "INSERT  IGNORE"]),
            Verb::Replace => "REPLACE",
        };
        let columns = if self.tables[table].widened || self.chance(30) {
            " (id, p, n, s, ts)"
        } else {
            ""
        };
        let name = self.table_name(table);
        let values: Vec<_> = rows.iter().map(Row::sql).collect();
        let values = values.join(self.pick(&[",", ",\n"]));
        self.emit(format!("{verb} INTO {name}{columns} VALUES {values}"));
    }

    fn new_rows(&mut self, table: usize) -> Vec<Row> {
        // A long statement is still running when a wrongly released successor starts.
        let count = if self.chance(7) {
            self.rng.usize(100..400)
        } else {
            self.rng.usize(1..6)
        };
        let generated = self.tables[table].key == Key::Auto && self.chance(40);
        let mut ids = self.new_ids(table, count);
        if self.chance(30) {
            self.rng.shuffle(&mut ids);
        }
        let mut rows = Vec::new();
        for id in &ids {
            let id = if generated {
                "NULL".into()
            } else {
                id.to_string()
            };
            rows.push(self.row(table, id));
        }
        if !generated {
            self.tables[table].ids.extend(ids);
        }
        rows
    }

    fn row(&mut self, table: usize, id: String) -> Row {
        Row {
            id,
            parent: self.parent_id(table),
            number: self.rng.u32(..1000).to_string(),
            text: self.text().into(),
            stamp: self.stamp(),
        }
    }

    /// Leaves a gap first, for ids that the server gave out.
    pub(super) fn new_ids(&mut self, table: usize, count: usize) -> Vec<u32> {
        let table = &mut self.tables[table];
        let first = table.last_id + 20_000;
        table.last_id = first + count as u32;
        (first..table.last_id).collect()
    }

    pub(super) fn parent_id(&mut self, table: usize) -> String {
        let Some(parent) = self.tables[table].parent else {
            return "NULL".into();
        };
        if !self.session.foreign_key_checks && self.chance(20) {
            return "999999999".into(); // an orphan
        }
        self.known_id(parent)
            .map_or("NULL".into(), |id| id.to_string())
    }

    /// One of the first few, so that changes and children meet on the same rows.
    fn known_id(&mut self, table: usize) -> Option<u32> {
        let ids = &self.tables[table].ids;
        self.rng.choice(&ids[..ids.len().min(6)]).copied()
    }

    /// An INSERT of one row whose `n` is `value`.
    pub(super) fn row_with(&mut self, table: usize, value: &str) -> String {
        let name = self.table_name(table);
        let id = match self.tables[table].key {
            Key::Auto => "NULL".into(),
            _ => self.new_ids(table, 1)[0].to_string(),
        };
        if self.chance(50) {
            return format!("INSERT {name} SET id = {id}, n = {value}");
        }
        format!("INSERT INTO {name} (id, n) VALUES ({id}, {value})")
    }

    /// Stores `value` in some table, where the comparison will see it.
    pub(super) fn record(&mut self, value: &str) {
        let table = self.any_table();
        let sql = self.row_with(table, value);
        self.emit(sql);
    }

    pub(super) fn delete_all_rows(&mut self, table: usize) {
        let name = self.table_name(table);
        self.emit(format!("DELETE FROM {name} ORDER BY id"));
        self.tables[table].ids.clear();
    }

    pub(super) fn change_rows(&mut self) {
        let table = self.any_table();
        self.change_rows_of(table);
    }

    pub(super) fn change_rows_of(&mut self, table: usize) {
        let name = self.table_name(table);
        let number = self.rng.u32(2..9);
        let id = self.known_id(table).unwrap_or(1);
        // The choices from 5 on may meet a key that is taken.
        let choices = if self.may_be_in_a_bulk_insert() { 5 } else { 9 };
        let sql = match self.rng.u8(..choices) {
            0 | 1 => {
                format!("UPDATE {name} SET n = (n % 100003 * 3 + {number}) % 100003 ORDER BY id")
            }
            2 | 3 => {
                self.tables[table].ids.retain(|&known| known != id);
                format!("DELETE FROM {name} WHERE id = {id}")
            }
            4 => {
                let new = self.new_ids(table, 1)[0];
                self.tables[table].ids.retain(|&known| known != id);
                format!("UPDATE {name} SET id = {new} WHERE id = {id}")
            }
            5 => format!("REPLACE INTO {name} (id, n) VALUES ({id}, {number})"),
            6 => format!(
                "INSERT INTO {name} (id, n) VALUES ({id}, 1) ON DUPLICATE KEY UPDATE n = n % 100003 + {number}"
            ),
            // Whether these rows go in depends on what is there by now, in the parent too.
            7 => format!(
                "INSERT IGNORE INTO {name} (id, p) VALUES ({id}, NULL), ({number}, {})",
                self.parent_id(table)
            ),
            _ => format!(
                "INSERT IGNORE INTO {name} (id, n) VALUES (0, ('1' || '2') + 1000 * (1 / 3))"
            ),
        };
        self.emit(sql);
    }

    /// Statements that write one table and read another, directly or through a view.
    pub(super) fn derive_rows(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let other = self.other_table(table);
        let source = match self.rng.choice(self.views.clone()) {
            Some(view) if self.chance(30) => self.spell(&view),
            _ => self.table_name(other),
        };
        let sql = match self.rng.u8(..5) {
            0 => self.row_with(table, &format!("(SELECT COUNT(*) FROM {source})")),
            1 => {
                let id = self.new_ids(table, 1)[0];
                format!("INSERT INTO {name} (id, n) SELECT {id}, SUM(n) % 100003 FROM {source}")
            }
            2 => format!(
                "UPDATE {name} SET n = (SELECT MAX(id) FROM {source}) WHERE id % 2 = 0 ORDER BY id"
            ),
            3 => format!(
                "UPDATE {name} AS a, (SELECT COUNT(*) AS k FROM {source}) AS b SET a.s = b.k WHERE a.id = 20000"
            ),
            _ => {
                let id = self.known_id(table).unwrap_or(1);
                self.tables[table].ids.retain(|&known| known != id);
                format!(
                    "DELETE a FROM {name} AS a WHERE a.id = {id} AND EXISTS (SELECT 1 FROM {source})"
                )
            }
        };
        self.emit(sql);
    }
}
