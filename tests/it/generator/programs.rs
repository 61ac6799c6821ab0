//! Steps that make and use triggers, views, routines, events and sequences.

use super::{Generator, Key, Name, Style};
use crate::server::Flavor;

impl Generator {
    /// Spells a table for the body of a program in `database`, and keeps it from being dropped.
    fn named_in(&mut self, database: &str, table: usize) -> String {
        self.tables[table].named = true;
        self.spell_in(database, &self.tables[table].name.clone())
    }

    /// A table that takes rows with no id. It is later than `after`, so that triggers form no cycle.
    fn log_table(&mut self, after: Option<usize>) -> Option<usize> {
        self.table_where(|table, t| Some(table) > after && t.key != Key::Explicit)
    }

    pub(super) fn create_trigger(&mut self) {
        let table = self.any_table();
        let database = self.tables[table].name.database;
        let number = self.unique();
        let log = self.log_table(Some(table));
        let (moment, body) = match (self.rng.u8(..7), log) {
            (0..3, Some(log)) => {
                let events = [
                    ("INSERT", "NEW"),
                    ("INSERT", "NEW"),
                    ("UPDATE", "NEW"),
                    ("DELETE", "OLD"),
                ];
                let (event, row) = self.pick(&events);
                let log = self.named_in(database, log);
                let insert = format!("INSERT INTO {log} (n, s) VALUES ({row}.id, 'g{number}');");
                (
                    format!("AFTER {event}"),
                    format!("IF {row}.id % 50 < 5 THEN {insert} END IF;"),
                )
            }
            (3 | 4, _) => {
                let other = self.other_table(table);
                let other = self.named_in(database, other);
                (
                    "BEFORE INSERT".into(),
                    format!("SET NEW.n = (SELECT MAX(id) FROM {other});"),
                )
            }
            (5, _) if self.style == Style::Stateful => (
                "BEFORE INSERT".into(),
                "SET @v0 = IFNULL(@v0, 0) + 1; SET NEW.n = @v0;".into(),
            ),
            // Two of these on one table do not commute.
            _ => (
                "BEFORE INSERT".into(),
                format!("SET NEW.n = (NEW.n % 100003 * 2 + {number}) % 100003;"),
            ),
        };
        self.define_trigger(table, &moment, &body);
    }

    pub(super) fn define_trigger(&mut self, table: usize, moment: &str, body: &str) {
        let name = Name {
            database: self.tables[table].name.database,
            name: format!("g{}", self.unique()),
        };
        let mut trigger = self.spell(&name);
        let mut on = self.table_name(table);
        if trigger.contains('.') != on.contains('.') {
            trigger = self.spell_in("", &name);
            on = self.spell_in("", &self.tables[table].name.clone());
        }
        self.drop_first("TRIGGER", &trigger);
        self.emit_compound(format!(
            "CREATE TRIGGER {trigger} {moment} ON {on} FOR EACH ROW\nBEGIN\n  {body}\nEND"
        ));
        self.triggers.push(name);
    }

    pub(super) fn drop_trigger(&mut self) {
        if !self.triggers.is_empty() {
            let trigger = self
                .triggers
                .swap_remove(self.rng.usize(..self.triggers.len()));
            let trigger = self.spell(&trigger);
            self.emit(format!("DROP TRIGGER IF EXISTS {trigger}"));
        }
    }

    /// Drops a procedure, a function or the newest view, on which no other view is built.
    pub(super) fn drop_program(&mut self) {
        let (kind, name) = match self.rng.u8(..3) {
            0 => ("PROCEDURE", self.procedures.pop()),
            1 => ("FUNCTION", self.functions.pop()),
            _ => ("VIEW", self.views.pop()),
        };
        if let Some(name) = name {
            let name = self.spell(&name);
            self.emit(format!("DROP {kind} IF EXISTS {name}"));
        }
    }

    pub(super) fn create_view(&mut self) {
        let name = self.new_name("v");
        let table = self.any_table();
        let source = match self.rng.choice(self.views.clone()) {
            Some(view) if self.chance(40) => self.spell(&view),
            _ => self.named_in(self.session.database, table),
        };
        // `*` is expanded now, so the view shows which columns its source had at this line.
        let view = self.spell(&name);
        let replace = self.pick(&["", "OR REPLACE "]);
        let filter = self.pick(&["", " WHERE n % 2 = 0", " WHERE s <> 'a;'"]);
        if replace.is_empty() {
            self.drop_first("VIEW", &view);
        }
        self.emit(format!(
            "CREATE {replace}VIEW {view} AS SELECT * FROM {source}{filter}"
        ));
        self.views.push(name);
    }

    /// Sometimes gives an existing routine a new body, which earlier calls must not see.
    pub(super) fn create_routine(&mut self) {
        let log = if self.chance(50) {
            self.log_table(None)
        } else {
            None
        };
        let (kind, known) = if log.is_some() {
            ("PROCEDURE", &self.procedures)
        } else {
            ("FUNCTION", &self.functions)
        };
        let (name, is_new) = match self.rng.choice(known.clone()) {
            Some(old) if self.chance(30) => (old, false),
            _ => (self.new_name("f"), true),
        };
        let spelled = self.spell(&name);
        let number = self.unique();
        if is_new {
            self.drop_first(kind, &spelled);
        } else {
            self.emit(format!("DROP {kind} IF EXISTS {spelled}"));
            self.script.remade.push(name.clone());
        }
        let rest = if let Some(log) = log {
            let log = self.named_in(name.database, log);
            if is_new {
                self.procedures.push(name);
            }
            format!(
                "BEGIN\n  -- it's kept\n  INSERT INTO {log} (n) VALUES (x + {number});\n  SELECT x;\nEND"
            )
        } else {
            let table = self.any_table();
            let table = self.named_in(name.database, table);
            if is_new {
                self.functions.push(name);
            }
            let value = format!("x + {number} + (SELECT COUNT(*) FROM {table})");
            format!("RETURNS INT READS SQL DATA\nBEGIN\n  RETURN {value};\nEND")
        };
        self.emit_compound(format!("CREATE {kind} {spelled}(x INT) {rest}"));
    }

    pub(super) fn use_program(&mut self) {
        let number = self.unique();
        let choice = self.rng.usize(..3);
        let known = [&self.procedures, &self.functions, &self.views][choice];
        let Some(name) = self.rng.choice(known.clone()) else {
            return self.create_routine();
        };
        let name = self.spell(&name);
        match choice {
            0 => self.emit(format!("CALL {name}({number})")),
            1 => self.record(&format!("{name}({number})")),
            _ => self.emit(format!(
                "INSERT INTO {name} (id, n) VALUES ({number} + 10000, {number})"
            )),
        }
    }

    pub(super) fn create_event(&mut self) {
        let name = self.new_name("e");
        let name = self.spell(&name);
        self.drop_first("EVENT", &name);
        self.emit(format!(
            "CREATE EVENT {name} ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE DO SET @e = 1"
        ));
    }

    /// Rows of different tables draw on one sequence, so their order matters.
    pub(super) fn sequence(&mut self) {
        if self.target.flavor != Flavor::MariaDb {
            return;
        }
        self.emit("CREATE SEQUENCE IF NOT EXISTS c.q START WITH 100 NOCACHE ENGINE=InnoDB");
        self.has_sequence = true;
        for _ in 0..self.rng.u8(1..4) {
            let next = self.pick(&["NEXTVAL(c.q)", "NEXT VALUE FOR c.q"]);
            self.record(next);
        }
    }
}
