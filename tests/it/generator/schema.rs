//! Steps that make and change databases and tables.

use super::engines::{PERIOD_COLUMNS, Storage};
use super::{DATABASES, FEWEST_TABLES, Generator, Key, Name, Table};

impl Generator {
    pub(super) fn switch_database(&mut self) {
        let database = self.pick(&DATABASES);
        if !self.databases.contains(&database) {
            let charset = self.pick(&["", " CHARACTER SET latin1", " COLLATE utf8mb4_bin"]);
            self.emit(format!("CREATE DATABASE IF NOT EXISTS {database}{charset}"));
            self.databases.push(database);
        }
        self.emit(format!("USE `{database}`"));
        self.session.database = database;
        // The client follows USE with a query of its own.
        self.session.has_selected = false;
    }

    /// Later tables and routines inherit the new collation; earlier ones must not.
    pub(super) fn alter_database(&mut self) {
        let database = if self.chance(30) {
            ""
        } else {
            self.pick(&self.databases.clone())
        };
        let collation = self.pick(&["latin1_swedish_ci", "utf8mb4_bin", "utf8mb4_unicode_ci"]);
        self.emit(format!("ALTER DATABASE {database} COLLATE {collation}"));
    }

    pub(super) fn create_table(&mut self) {
        let name = self.new_table_name();
        let key = self.pick(&[
            Key::Explicit,
            Key::Explicit,
            Key::Auto,
            Key::Auto,
            Key::None,
        ]);
        let storage = self.storage();
        self.define_table(name, key, storage);
    }

    /// Writes the CREATE TABLE, and returns the new table's index.
    pub(super) fn define_table(&mut self, name: Name, key: Key, storage: Storage) -> usize {
        let mut table = Table::new(name, key);
        table.unsigned = key == Key::Auto && self.chance(35);
        table.takes_foreign_keys = storage.takes_foreign_keys && !table.unsigned;
        table.versioned = storage.versioned;
        if table.takes_foreign_keys && self.chance(45) {
            table.parent = self.possible_parent();
        }

        let id = match key {
            Key::Explicit => "id INT NOT NULL PRIMARY KEY",
            Key::Auto if table.unsigned => "id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY",
            Key::Auto => "id INT NOT NULL AUTO_INCREMENT PRIMARY KEY",
            Key::None => "id INT",
        };
        let stamp = self.pick(&["NULL", "NULL", "'2011-11-11 11:11:11'"]);
        let mut body = format!(
            "{id}, p INT, n BIGINT DEFAULT 7,\n  s VARCHAR(200), ts TIMESTAMP NULL DEFAULT {stamp}"
        );
        if table.versioned {
            body += &format!(",\n  {PERIOD_COLUMNS}");
        }
        if self.chance(30) {
            body += ", KEY (n)";
        }
        if let Some(parent) = table.parent {
            body += &format!(",\n  {}", self.foreign_key(table.name.database, parent));
        }
        let mut options = storage.engine;
        if key == Key::Auto && self.chance(30) {
            options += &format!(" AUTO_INCREMENT={}", self.rng.u32(2..90));
        }
        options += self.pick(&["", "", " DEFAULT CHARSET=utf8mb4", " CHARSET=latin1"]);
        options += &storage.partitions;

        let spelled = self.spell(&table.name);
        let guard = if self.chance(10) {
            "IF NOT EXISTS "
        } else {
            ""
        };
        self.drop_first("TABLE", &spelled);
        self.emit(format!(
            "CREATE TABLE {guard}{spelled} (\n  {body}\n){options}"
        ));
        self.add_table(table)
    }

    fn add_table(&mut self, table: Table) -> usize {
        let takes_a_dropped_name = self
            .tables
            .iter()
            .any(|old| old.dropped && old.name == table.name);
        if takes_a_dropped_name {
            self.script.remade.push(table.name.clone());
        }
        self.tables.push(table);
        self.tables.len() - 1
    }

    /// Drops a table and makes it again, as a dump does. Views and code that name it then meet the new one.
    pub(super) fn reload_table(&mut self) {
        let old = self.any_table();
        if self.has_children(old) {
            return;
        }
        let name = self.table_name(old);
        let Table {
            key,
            named,
            last_id,
            ..
        } = self.tables[old];
        self.emit(format!("DROP TABLE IF EXISTS {name}"));
        self.tables[old].dropped = true;
        let storage = self.storage();
        let table = self.define_table(self.tables[old].name.clone(), key, storage);
        self.tables[table].named = named;
        self.tables[table].last_id = last_id;
        self.dumped_rows_of(table);
    }

    pub(super) fn drop_first(&mut self, kind: &str, spelled: &str) {
        if self.drops_first || self.chance(10) {
            self.emit(format!("DROP {kind} IF EXISTS {spelled}"));
        }
    }

    /// Often the name of a dropped table, or of one in another database.
    fn new_table_name(&mut self) -> Name {
        let mut name = self.new_name("t");
        if !self.tables.is_empty() && self.chance(40) {
            let old = self.tables[self.rng.usize(..self.tables.len())]
                .name
                .name
                .clone();
            if self
                .table_where(|_, t| t.name.database == name.database && t.name.name == old)
                .is_none()
            {
                name.name = old;
            }
        }
        name
    }

    fn possible_parent(&mut self) -> Option<usize> {
        self.table_where(|_, table| table.key != Key::None && table.takes_foreign_keys)
    }

    fn has_children(&self, parent: usize) -> bool {
        self.tables
            .iter()
            .any(|table| !table.dropped && table.parent == Some(parent))
    }

    fn foreign_key(&mut self, database: &str, parent: usize) -> String {
        // An unqualified parent is looked for in the child's database, not in the default one.
        let parent = self.spell_in(database, &self.tables[parent].name.clone());
        let name = if self.chance(50) {
            format!("CONSTRAINT fk{} ", self.unique())
        } else {
            String::new()
        };
        let delete = self.pick(&["CASCADE", "CASCADE", "SET NULL"]);
        format!(
            "{name}FOREIGN KEY (p) REFERENCES {parent} (id) ON DELETE {delete} ON UPDATE CASCADE"
        )
    }

    /// May close a cycle, or point a table at itself.
    pub(super) fn add_foreign_key(&mut self) {
        let Some(child) =
            self.table_where(|_, table| table.parent.is_none() && table.takes_foreign_keys)
        else {
            return;
        };
        let Some(parent) = self.possible_parent() else {
            return;
        };
        let name = self.table_name(child);
        let key = self.foreign_key(self.tables[child].name.database, parent);
        self.emit(format!("ALTER TABLE {name} ADD {key}"));
        self.tables[child].parent = Some(parent);
    }

    pub(super) fn add_index(&mut self) {
        let Some(table) = self.table_where(|_, table| !table.versioned) else {
            return;
        };
        let name = self.table_name(table);
        let columns = self.pick(&["n, id", "s(10)", "ts", "p, n"]);
        if self.chance(50) {
            let number = self.unique();
            self.emit(format!("CREATE INDEX i{number} ON {name} ({columns})"));
        } else {
            self.emit(format!("ALTER TABLE {name} ADD KEY ({columns})"));
        }
    }

    pub(super) fn alter_table(&mut self) {
        let Some(table) = self.table_where(|_, table| !table.versioned) else {
            return;
        };
        let number = self.unique();
        let change = match self.rng.u8(..5) {
            0 | 1 => {
                self.tables[table].widened = true;
                format!("ADD COLUMN x{number} INT DEFAULT {number}")
            }
            2 => format!("ALTER COLUMN n SET DEFAULT {number}"),
            3 => format!("AUTO_INCREMENT = {}", self.tables[table].last_id + 500),
            _ => format!(
                "MODIFY s VARCHAR({}) COMMENT 'take; {number}'",
                200 + number
            ),
        };
        let name = self.table_name(table);
        self.emit(format!("ALTER TABLE {name} {change}"));
    }

    pub(super) fn rename_table(&mut self) {
        let Some(table) = self.table_where(|_, table| !table.named) else {
            return;
        };
        let database = self.tables[table].name.database;
        let old = self.table_name(table);
        let spare = self.spare_name(database);
        let new = self.spell(&spare);
        let other = self.table_where(|other, t| other != table && t.name.database == database);
        if let Some(other) = other
            && self.chance(40)
        {
            // Programs keep naming the old name, which is now the other table; triggers and keys move.
            let second = self.table_name(other);
            self.emit(format!(
                "RENAME TABLE {old} TO {new}, {second} TO {old}, {new} TO {second}"
            ));
            let name = self.tables[table].name.clone();
            self.note_new_name(table, self.tables[other].name.clone());
            self.note_new_name(other, name);
            self.tables[table].named = self.tables[other].named;
            return;
        }
        if self.chance(50) {
            self.emit(format!("RENAME TABLE {old} TO {new}"));
        } else {
            self.emit(format!("ALTER TABLE {old} RENAME TO {new}"));
        }
        self.note_new_name(table, spare);
    }

    /// A name that no table has, even where the script has run before.
    fn spare_name(&mut self, database: &'static str) -> Name {
        let name = Name {
            database,
            name: format!("r{}", self.unique()),
        };
        let spelled = self.spell(&name);
        self.drop_first("TABLE", &spelled);
        name
    }

    fn note_new_name(&mut self, table: usize, name: Name) {
        if self.tables[table].existed {
            self.script.new_names.push(name.clone());
        }
        self.tables[table].name = name;
    }

    pub(super) fn swap_in_a_copy(&mut self) {
        let table = self.any_table();
        self.swap_in_a_copy_of(table);
    }

    /// Fills a copy of a table, and puts it in the table's place with one RENAME.
    pub(super) fn swap_in_a_copy_of(&mut self, table: usize) {
        let name = self.tables[table].name.clone();
        let staging = self.spare_name(name.database);
        let retired = self.spare_name(name.database);
        let live = self.spell(&name);
        let new = self.spell(&staging);
        let old = self.spell(&retired);
        self.emit(format!("CREATE TABLE {new} LIKE {live}"));
        let copy = self.add_table(self.empty_copy(table, staging));
        self.insert_into(copy);
        self.emit(format!("RENAME TABLE {live} TO {old}, {new} TO {live}"));
        self.note_new_name(table, retired);
        self.note_new_name(copy, name);
        self.tables[copy].named = std::mem::take(&mut self.tables[table].named);
        if self.chance(60) {
            self.drop_or_truncate(table);
        }
    }

    fn empty_copy(&self, source: usize, name: Name) -> Table {
        Table {
            name,
            parent: None,
            named: false,
            existed: false,
            ids: Vec::new(),
            ..self.tables[source].clone()
        }
    }

    pub(super) fn copy_table(&mut self) {
        let source = self.any_table();
        let name = self.new_table_name();
        let from = self.table_name(source);
        let to = self.spell(&name);
        let mut copy = self.empty_copy(source, name);
        self.drop_first("TABLE", &to);
        if self.chance(50) {
            self.emit(format!("CREATE TABLE {to} LIKE {from}"));
        } else {
            self.emit(format!(
                "CREATE TABLE {to} AS SELECT * FROM {from} ORDER BY id, n, BINARY s, p, ts"
            ));
            copy.key = Key::None;
            copy.takes_foreign_keys = false;
        }
        self.add_table(copy);
    }

    pub(super) fn drop_table(&mut self) {
        let table = self.any_table();
        self.drop_or_truncate(table);
    }

    /// Drops a table, or only empties it if something still needs it.
    pub(super) fn drop_or_truncate(&mut self, table: usize) {
        let name = self.table_name(table);
        if self.has_children(table) {
            return self.delete_all_rows(table);
        }
        if !self.tables[table].named && self.live_tables().len() > FEWEST_TABLES {
            let guard = self.pick(&["", "IF EXISTS "]);
            self.emit(format!("DROP TABLE {guard}{name}"));
            self.tables[table].dropped = true;
        } else if self.tables[table].versioned {
            self.delete_all_rows(table);
        } else {
            self.emit(format!("TRUNCATE TABLE {name}"));
            self.tables[table].ids.clear();
        }
    }
}
