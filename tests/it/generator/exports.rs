//! Tables as phpMyAdmin exports them: the keys and AUTO_INCREMENT come after the rows, and after whatever else.

use super::rows::Verb;
use super::{Generator, Key, Step, Style, Table};

/// What may stand between a table's rows and its ALTERs. Some of it can tell whether the keys are there.
const IN_BETWEEN: [(Style, Step); 10] = [
    (Style::Dump, Generator::create_trigger),
    (Style::Dump, Generator::create_view),
    (Style::Dump, Generator::create_table),
    (Style::Dump, Generator::insert),
    (Style::Dump, Generator::setting),
    (Style::Dump, Generator::add_index),
    (Style::Migration, Generator::change_rows),
    (Style::Migration, Generator::derive_rows),
    (Style::Migration, Generator::copy_table),
    (Style::Stateful, Generator::undone_transaction),
];

impl Generator {
    pub(super) fn exported_tables(&mut self) {
        let tables = Vec::from_iter((0..self.rng.usize(1..4)).map(|_| self.keyless_table()));
        self.maybe_interrupt();
        for &(table, _) in &tables {
            let mut keys = vec!["ADD PRIMARY KEY (`id`)"];
            for key in [
                "ADD KEY `by_n` (`n`)",
                "ADD KEY `by_s` (`s`(9), `n`) USING BTREE",
                "ADD UNIQUE KEY `pair` (`n`, `id`)",
                "ADD KEY (`ts`)",
            ] {
                if self.chance(if key.contains("KEY (") { 8 } else { 45 }) {
                    keys.push(key);
                }
            }
            self.rng.shuffle(&mut keys);
            let name = self.table_name(table);
            self.emit(format!("ALTER TABLE {name}\n  {}", keys.join(",\n  ")));
        }
        self.maybe_interrupt();
        for (table, id) in tables {
            if self.chance(25) {
                continue;
            }
            let id = if self.chance(10) {
                "bigint(20) NOT NULL"
            } else {
                id
            };
            let start = self.pick(&["", ", AUTO_INCREMENT=2", ", AUTO_INCREMENT=9000"]);
            let name = self.table_name(table);
            self.emit(format!(
                "ALTER TABLE {name}\n  MODIFY `id` {id} AUTO_INCREMENT{start}"
            ));
            self.tables[table].key = Key::Auto;
            self.tables[table].last_id += 9000;
        }
    }

    /// Writes a table with its rows. Gives it with the type of its `id`.
    fn keyless_table(&mut self) -> (usize, &'static str) {
        let mut table = Table::new(self.new_name("t"), Key::Explicit);
        let id = self.pick(&[
            "int(11) NOT NULL",
            "int(11) NOT NULL",
            "int(10) UNSIGNED NOT NULL",
            "int(11)",
        ]);
        table.unsigned = id.contains("UNSIGNED");
        let options = self.pick(&[
            "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci",
            "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC",
            "ENGINE=InnoDB DEFAULT CHARSET=latin1 ROW_FORMAT=COMPACT",
            "ENGINE=InnoDB ROW_FORMAT=REDUNDANT",
            "ENGINE=MyISAM",
            "",
        ]);
        let name = self.spell(&table.name);
        self.drop_first("TABLE", &name);
        self.emit(format!(
            "CREATE TABLE {name} (\n  `id` {id},\n  `p` int(11) DEFAULT NULL,\n  `n` bigint(20) DEFAULT 7,\n  \
             `s` varchar(200) DEFAULT NULL,\n  `ts` timestamp NULL DEFAULT NULL\n) {options}"
        ));
        self.tables.push(table);
        let table = self.tables.len() - 1;
        for _ in 0..self.rng.u8(..3) {
            let verb = if self.chance(90) {
                Verb::Insert
            } else {
                self.verb()
            };
            self.write_rows(table, verb);
        }
        if self.chance(20) {
            let id = self.pick(&["0", "0", "'0'", "-3"]);
            self.emit(format!("INSERT INTO {name} (id, n) VALUES ({id}, 1)"));
        }
        if self.chance(5) {
            let mut rows = self.many_rows(table);
            if !self.session.has_mode("STRICT") && self.chance(50) {
                let odd_row = self.odd_row(&mut rows);
                self.add_bad_value(odd_row);
            }
            self.emit_many_rows(table, &rows);
        }
        (table, id)
    }

    fn maybe_interrupt(&mut self) {
        while self.chance(35) {
            let (style, step) = self.pick(&IN_BETWEEN);
            if style <= self.style {
                step(self);
            }
        }
    }
}
