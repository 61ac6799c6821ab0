//! Steps that add and change rows.

use super::{Generator, Key, Style};

/// Each is valid in every SQL mode, and many are stored differently under different settings.
const STRINGS: [&str; 10] = [
    "'plain'",
    "''",
    "NULL",
    "'it''s; -- no comment'",
    "'café ñ'",
    r"'back\\slash\ttab'",
    "'two\nlines;\n'",
    "'),(1,2),('",
    "'# \"quoted\" `ticked`'",
    "0x414243",
];

impl Generator {
    pub(super) fn insert(&mut self) {
        let table = self.any_table();
        self.insert_into(table);
    }

    pub(super) fn insert_into(&mut self, table: usize) {
        // A long statement is still running when a wrongly released successor starts.
        let count = if self.chance(12) {
            self.rng.usize(200..700)
        } else {
            self.rng.usize(1..6)
        };
        let generated = self.tables[table].key == Key::Auto && self.chance(50);
        let mut ids = self.new_ids(table, count);
        if self.chance(30) {
            self.rng.shuffle(&mut ids);
        }
        let mut rows = Vec::new();
        for &id in &ids {
            let id = if generated {
                "NULL".into()
            } else {
                id.to_string()
            };
            let (parent, number, text) = (self.parent_id(table), self.rng.u32(..1000), self.text());
            rows.push(format!("({id},{parent},{number},{text},{})", self.stamp()));
        }
        if !generated {
            self.tables[table].ids.extend(ids);
        }
        let columns = if self.tables[table].widened || self.chance(30) {
            " (id, p, n, s, ts)"
        } else {
            ""
        };
        let (name, separator) = (self.table_name(table), self.pick(&[",", ",\n"]));
        self.emit(format!(
            "INSERT INTO {name}{columns} VALUES {}",
            rows.join(separator)
        ));
    }

    /// Leaves a gap first, for ids that the server gave out.
    fn new_ids(&mut self, table: usize, count: usize) -> Vec<u32> {
        let table = &mut self.tables[table];
        let first = table.last_id + 20_000;
        table.last_id = first + count as u32;
        (first..table.last_id).collect()
    }

    fn parent_id(&mut self, table: usize) -> String {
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

    fn text(&mut self) -> &'static str {
        match (self.chance(10), self.session.backslash_escapes) {
            (true, true) => r"'quote\'; inside'",
            (true, false) => r"'D:\logs\'",
            (false, _) => self.pick(&STRINGS),
        }
    }

    fn stamp(&mut self) -> &'static str {
        if self.session.fixed_clock && self.style > Style::Dump && self.chance(30) {
            return "NOW()";
        }
        self.pick(&["NULL", "'2020-02-29 12:00:00'", "'1999-12-31 23:59:59'"])
    }

    /// An INSERT of one row whose `n` is `value`.
    pub(super) fn row_with(&mut self, table: usize, value: &str) -> String {
        let name = self.table_name(table);
        let id = match self.tables[table].key {
            Key::Auto => "NULL".into(),
            _ => self.new_ids(table, 1)[0].to_string(),
        };
        match self.rng.bool() {
            true => format!("INSERT INTO {name} (id, n) VALUES ({id}, {value})"),
            false => format!("INSERT {name} SET id = {id}, n = {value}"),
        }
    }

    /// Stores `value` in some table, where the comparison will see it.
    pub(super) fn record(&mut self, value: &str) {
        let table = self.any_table();
        let sql = self.row_with(table, value);
        self.emit(sql);
    }

    pub(super) fn change_rows(&mut self) {
        let table = self.any_table();
        let (name, number) = (self.table_name(table), self.rng.u32(2..9));
        let id = self.known_id(table).unwrap_or(1);
        let sql = match self.rng.u8(..9) {
            0 | 1 => format!("UPDATE {name} SET n = (n * 3 + {number}) % 100003 ORDER BY id"),
            2 | 3 => {
                self.tables[table].ids.retain(|&known| known != id);
                format!("DELETE FROM {name} WHERE id = {id}")
            }
            4 => {
                let new = self.new_ids(table, 1)[0];
                self.tables[table]
                    .ids
                    .iter_mut()
                    .filter(|known| **known == id)
                    .for_each(|known| *known = new);
                format!("UPDATE {name} SET id = {new} WHERE id = {id}")
            }
            5 => format!("REPLACE INTO {name} (id, n) VALUES ({id}, {number})"),
            6 => format!(
                "INSERT INTO {name} (id, n) VALUES ({id}, 1) ON DUPLICATE KEY UPDATE n = n + {number}"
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
        let (name, other) = (self.table_name(table), self.other_table(table));
        let source = match self
            .rng
            .choice(self.views.clone())
            .filter(|_| self.chance(30))
        {
            Some(view) => self.spell(&view),
            None => self.table_name(other),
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
