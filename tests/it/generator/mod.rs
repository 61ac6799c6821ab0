//! Seeded random scripts whose end state depends on the order of their statements and on nothing else.
//!
//! The generator keeps a rough model of the server, so that most statements are valid. It need not be exact:
//! `random.rs` takes out the few that the server rejects.

mod programs;
mod rows;
mod schema;
mod session;

use fastrand::Rng;

use crate::server::Flavor;

const DATABASES: [&str; 3] = ["c", "c_a", "c_b"];

/// Each style adds to the statements of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    /// What dumpers write. Nearly all of it can run in parallel, so a missed dependency shows.
    Dump,
    /// Changes to rows and definitions, and statements that read other tables.
    Migration,
    /// State that outlives a statement: variables, transactions, temporary tables, locks.
    Stateful,
}

type Step = fn(&mut Generator);

/// The first style that has a step, its weight, and the step.
const STEPS: &[(Style, u32, Step)] = &[
    (Style::Dump, 5, Generator::create_table),
    (Style::Dump, 4, Generator::dumped_table),
    (Style::Dump, 26, Generator::insert),
    (Style::Dump, 2, Generator::add_index),
    (Style::Dump, 3, Generator::add_foreign_key),
    (Style::Dump, 7, Generator::setting),
    (Style::Dump, 3, Generator::saved_setting),
    (Style::Dump, 2, Generator::switch_database),
    (Style::Dump, 4, Generator::create_trigger),
    (Style::Dump, 3, Generator::create_view),
    (Style::Dump, 2, Generator::create_routine),
    (Style::Dump, 1, Generator::create_event),
    (Style::Migration, 8, Generator::change_rows),
    (Style::Migration, 7, Generator::derive_rows),
    (Style::Migration, 3, Generator::alter_table),
    (Style::Migration, 2, Generator::rename_table),
    (Style::Migration, 2, Generator::copy_table),
    (Style::Migration, 1, Generator::drop_table),
    (Style::Migration, 1, Generator::drop_trigger),
    (Style::Migration, 1, Generator::alter_database),
    (Style::Migration, 3, Generator::use_program),
    (Style::Migration, 1, Generator::sequence),
    (Style::Stateful, 6, Generator::user_variable),
    (Style::Stateful, 4, Generator::last_statement),
    (Style::Stateful, 5, Generator::transaction),
    (Style::Stateful, 2, Generator::temporary_table),
    (Style::Stateful, 2, Generator::locked_tables),
    (Style::Stateful, 1, Generator::prepared_statement),
    (Style::Stateful, 2, Generator::computed_setting),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Explicit,
    Auto,
    None,
}

#[derive(Clone)]
struct Name {
    database: &'static str,
    name: String,
}

/// Every table starts with the columns `id`, `p` (a parent's id), `n`, `s` and `ts`.
#[derive(Clone)]
struct Table {
    name: Name,
    key: Key,
    myisam: bool,
    /// Has more columns than those five.
    widened: bool,
    /// An index into `Generator::tables`.
    parent: Option<usize>,
    /// Triggers, views or routines name it.
    named: bool,
    dropped: bool,
    ids: Vec<u32>,
    last_id: u32,
}

/// What a new connection forgets.
#[derive(Clone)]
struct Session {
    database: &'static str,
    foreign_key_checks: bool,
    backslash_escapes: bool,
    /// `SET timestamp` has stopped the clock, so NOW() is repeatable.
    fixed_clock: bool,
}

const NEW_SESSION: Session = Session {
    database: "c",
    foreign_key_checks: true,
    backslash_escapes: true,
    fixed_clock: false,
};

pub struct Generator {
    rng: Rng,
    flavor: Flavor,
    style: Style,
    /// Drop each object before creating it, as a dump meant for a used target does.
    drops_first: bool,
    statements: Vec<String>,
    session: Session,
    databases: Vec<&'static str>,
    tables: Vec<Table>,
    views: Vec<Name>,
    triggers: Vec<Name>,
    functions: Vec<Name>,
    procedures: Vec<Name>,
    serial: u32,
}

impl Generator {
    pub fn new(seed: u64, flavor: Flavor, drops_first: bool) -> Generator {
        Generator {
            rng: Rng::with_seed(seed),
            flavor,
            style: Generator::style(seed),
            drops_first,
            statements: Vec::new(),
            session: NEW_SESSION,
            databases: vec!["c"],
            tables: Vec::new(),
            views: Vec::new(),
            triggers: Vec::new(),
            functions: Vec::new(),
            procedures: Vec::new(),
            serial: 0,
        }
    }

    pub fn style(seed: u64) -> Style {
        [Style::Dump, Style::Migration, Style::Stateful][(seed % 3) as usize]
    }

    /// The statements of a script for a new connection to what the earlier scripts left. Each ends its line.
    pub fn script(&mut self, steps: usize) -> Vec<String> {
        self.session = NEW_SESSION;
        if self.drops_first && self.chance(70) {
            self.emit("SET foreign_key_checks = 0");
            self.session.foreign_key_checks = false;
        }
        while self.live_tables().len() < 3 {
            self.create_table();
        }
        // Leaving some steps out of each script makes the others meet more often.
        let mut menu = STEPS.to_vec();
        menu.retain(|&(style, weight, _)| style <= self.style && (weight > 4 || self.chance(80)));
        let total: u32 = menu.iter().map(|&(_, weight, _)| weight).sum();
        for _ in 0..steps {
            let mut ticket = self.rng.u32(..total);
            for &(_, weight, step) in &menu {
                if ticket < weight {
                    step(self);
                    break;
                }
                ticket -= weight;
            }
        }
        if self.style == Style::Stateful && self.chance(25) {
            // The server rolls this back when the connection closes.
            self.emit("START TRANSACTION");
            self.insert();
        }
        std::mem::take(&mut self.statements)
    }

    fn emit(&mut self, sql: impl AsRef<str>) {
        let sql = sql.as_ref();
        let statement = match self.rng.u8(..30) {
            0 => format!("/* it's; a comment */ {sql};\n"),
            1 => format!("{sql}\n;\n"),
            2 if !sql.contains("/*") => format!("/*!40101 {sql} */;\n"),
            _ => format!("{sql};\n"),
        };
        self.statements.push(statement);
    }

    /// For a statement with semicolons inside.
    fn emit_compound(&mut self, sql: String) {
        let delimiter = self.pick(&[";;", "$$", "//"]);
        self.statements.push(format!(
            "DELIMITER {delimiter}\n{sql} {delimiter}\nDELIMITER ;\n"
        ));
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// A number that no earlier call gave.
    fn unique(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn new_name(&mut self, prefix: &str) -> Name {
        let database = if self.chance(75) {
            self.session.database
        } else {
            self.pick(&self.databases.clone())
        };
        Name {
            database,
            name: format!("{prefix}{}", self.unique()),
        }
    }

    /// One of the ways to write `name` where `database` is the default.
    fn spell_in(&mut self, database: &str, name: &Name) -> String {
        let quote = self.pick(&["", "`"]);
        if name.database == database && self.chance(80) {
            format!("{quote}{}{quote}", name.name)
        } else {
            format!(
                "{quote}{}{quote}.{quote}{}{quote}",
                name.database, name.name
            )
        }
    }

    fn spell(&mut self, name: &Name) -> String {
        self.spell_in(self.session.database, name)
    }

    fn table_name(&mut self, table: usize) -> String {
        self.spell(&self.tables[table].name.clone())
    }

    fn live_tables(&self) -> Vec<usize> {
        (0..self.tables.len())
            .filter(|&table| !self.tables[table].dropped)
            .collect()
    }

    fn table_where(&mut self, wanted: impl Fn(usize, &Table) -> bool) -> Option<usize> {
        let mut tables = self.live_tables();
        tables.retain(|&table| wanted(table, &self.tables[table]));
        self.rng.choice(tables)
    }

    fn any_table(&mut self) -> usize {
        self.table_where(|_, _| true)
            .expect("some tables are never dropped")
    }

    fn other_table(&mut self, table: usize) -> usize {
        self.table_where(|other, _| other != table)
            .expect("some tables are never dropped")
    }
}
