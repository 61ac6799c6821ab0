//! Steps that make and change databases and tables.

use super::{DATABASES, Generator, Key, Name, Table};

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
        let myisam = self.chance(15);
        let parent = if !myisam && self.chance(45) {
            self.possible_parent()
        } else {
            None
        };

        let id = match key {
            Key::Explicit => "id INT NOT NULL PRIMARY KEY",
            Key::Auto => "id INT NOT NULL AUTO_INCREMENT PRIMARY KEY",
            Key::None => "id INT",
        };
        let stamp = self.pick(&["NULL", "NULL", "'2011-11-11 11:11:11'"]);
        let mut body = format!(
            "{id}, p INT, n BIGINT DEFAULT 7,\n  s VARCHAR(200), ts TIMESTAMP NULL DEFAULT {stamp}"
        );
        if self.chance(30) {
            body += ", KEY (n)";
        }
        if let Some(parent) = parent {
            body += &format!(",\n  {}", self.foreign_key(name.database, parent));
        }
        let mut options = String::from(if myisam {
            " ENGINE=MyISAM"
        } else {
            self.pick(&["", " ENGINE=InnoDB"])
        });
        if key == Key::Auto && self.chance(30) {
            options += &format!(" AUTO_INCREMENT={}", self.rng.u32(2..90));
        }

        let spelled = self.spell(&name);
        let guard = if self.chance(10) {
            "IF NOT EXISTS "
        } else {
            ""
        };
        if guard.is_empty() {
            self.drop_first("TABLE", &spelled);
        }
        self.emit(format!(
            "CREATE TABLE {guard}{spelled} (\n  {body}\n){options}"
        ));
        let (widened, named, dropped) = (false, false, false);
        self.tables.push(Table {
            name,
            key,
            myisam,
            widened,
            parent,
            named,
            dropped,
            ids: vec![],
            last_id: 0,
        });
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
        self.table_where(|_, table| table.key != Key::None && !table.myisam)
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
        let Some(child) = self.table_where(|_, table| table.parent.is_none() && !table.myisam)
        else {
            return;
        };
        let Some(parent) = self.possible_parent() else {
            return;
        };
        let (name, key) = (
            self.table_name(child),
            self.foreign_key(self.tables[child].name.database, parent),
        );
        self.emit(format!("ALTER TABLE {name} ADD {key}"));
        self.tables[child].parent = Some(parent);
    }

    pub(super) fn add_index(&mut self) {
        let table = self.any_table();
        let (table, index) = (self.table_name(table), self.unique());
        let columns = self.pick(&["n, id", "s(10)", "ts", "p, n"]);
        let sql = match self.rng.bool() {
            true => format!("CREATE INDEX i{index} ON {table} ({columns})"),
            false => format!("ALTER TABLE {table} ADD KEY ({columns})"),
        };
        self.emit(sql);
    }

    pub(super) fn alter_table(&mut self) {
        let (table, number) = (self.any_table(), self.unique());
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
        let (old, database) = (self.table_name(table), self.tables[table].name.database);
        let spare = Name {
            database,
            name: format!("r{}", self.unique()),
        };
        let new = self.spell(&spare);
        let other = self.table_where(|other, t| other != table && t.name.database == database);
        if let Some(other) = other.filter(|_| self.chance(40)) {
            // Programs keep naming the old name, which is now the other table; triggers and keys move.
            let second = self.table_name(other);
            self.emit(format!(
                "RENAME TABLE {old} TO {new}, {second} TO {old}, {new} TO {second}"
            ));
            let name = self.tables[table].name.clone();
            self.tables[table].name = std::mem::replace(&mut self.tables[other].name, name);
            self.tables[table].named = self.tables[other].named;
            return;
        }
        let sql = match self.rng.bool() {
            true => format!("RENAME TABLE {old} TO {new}"),
            false => format!("ALTER TABLE {old} RENAME TO {new}"),
        };
        self.emit(sql);
        self.tables[table].name = spare;
    }

    pub(super) fn copy_table(&mut self) {
        let source = self.any_table();
        let name = self.new_table_name();
        let (from, to) = (self.table_name(source), self.spell(&name));
        let mut copy = Table {
            name,
            parent: None,
            named: false,
            ids: vec![],
            ..self.tables[source].clone()
        };
        self.drop_first("TABLE", &to);
        if self.chance(50) {
            self.emit(format!("CREATE TABLE {to} LIKE {from}"));
        } else {
            self.emit(format!(
                "CREATE TABLE {to} AS SELECT * FROM {from} ORDER BY id, n, BINARY s, p, ts"
            ));
            copy.key = Key::None;
        }
        self.tables.push(copy);
    }

    pub(super) fn drop_table(&mut self) {
        let table = self.any_table();
        if self.has_children(table) && self.session.foreign_key_checks {
            return;
        }
        let name = self.table_name(table);
        if self.tables[table].named || self.has_children(table) || self.live_tables().len() <= 3 {
            self.emit(format!("TRUNCATE TABLE {name}"));
            self.tables[table].ids.clear();
        } else {
            self.emit(format!("DROP TABLE {name}"));
            self.tables[table].dropped = true;
        }
    }

    /// A table and its rows as mysqldump writes them.
    pub(super) fn dumped_table(&mut self) {
        let (checks, session) = (self.unique(), self.session.clone());
        self.emit(format!(
            "/*!40014 SET @OLD_{checks}=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */"
        ));
        self.session.foreign_key_checks = false;
        self.emit("/*!40101 SET @saved_cs_client = @@character_set_client */");
        self.emit("/*!40101 SET character_set_client = utf8mb4 */");
        self.create_table();
        self.emit("/*!40101 SET character_set_client = @saved_cs_client */");

        let table = self.tables.len() - 1;
        let (name, one_commit) = (self.table_name(table), self.chance(40));
        self.emit(format!("LOCK TABLES {name} WRITE"));
        self.emit(format!("/*!40000 ALTER TABLE {name} DISABLE KEYS */"));
        if one_commit {
            self.emit("SET autocommit=0");
        }
        for _ in 0..self.rng.u8(..4) {
            self.insert_into(table);
        }
        self.emit(format!("/*!40000 ALTER TABLE {name} ENABLE KEYS */"));
        self.emit("UNLOCK TABLES");
        if one_commit {
            self.emit("COMMIT");
            self.emit("SET autocommit=1");
        }
        self.emit(format!("/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_{checks} */"));
        self.session = session;
    }
}
