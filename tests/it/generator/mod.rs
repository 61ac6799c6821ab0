//! Seeded random scripts whose end state depends on the order of their statements and on nothing else.
//!
//! The generator keeps a rough model of the server, so that most statements are valid. It need not be exact:
//! `random.rs` takes out the few that the server rejects.

mod dumpers;
mod engines;
mod exports;
mod failures;
mod hidden_links;
mod history;
mod large;
mod library;
mod model;
mod prepared;
mod programs;
mod rows;
mod schema;
mod script;
mod session;
mod transactions;
mod values;

use fastrand::Rng;

use crate::server::Flavor;
use model::{Key, Name, Session, Table};
pub use script::Script;

const DATABASES: [&str; 3] = ["c", "c_a", "c_b"];

/// Each style adds to the statements of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    /// What dumpers write. Nearly all of it can run in parallel, so a missed dependency shows.
    Dump,
    /// Changes to rows and definitions, and statements that read other tables.
    Migration,
    /// State that outlives a statement: variables, history, rollbacks, temporary tables, prepared text.
    Stateful,
}

/// What the scripts may ask of the server.
#[derive(Clone, Copy)]
pub struct Target {
    pub flavor: Flavor,
    pub has_blackhole: bool,
}

type Step = fn(&mut Generator);

/// The first style that has a step, its weight, and the step.
const STEPS: &[(Style, u32, Step)] = &[
    (Style::Dump, 3, Generator::create_table),
    (Style::Dump, 6, Generator::dumped_table),
    (Style::Dump, 4, Generator::dumped_rows),
    (Style::Dump, 3, Generator::reload_table),
    (Style::Dump, 4, Generator::exported_tables),
    (Style::Dump, 18, Generator::insert),
    (Style::Dump, 2, Generator::add_index),
    (Style::Dump, 3, Generator::add_foreign_key),
    (Style::Dump, 7, Generator::setting),
    (Style::Dump, 3, Generator::saved_setting),
    (Style::Dump, 2, Generator::switch_database),
    (Style::Dump, 4, Generator::create_trigger),
    (Style::Dump, 3, Generator::create_view),
    (Style::Dump, 2, Generator::create_routine),
    (Style::Dump, 1, Generator::create_event),
    (Style::Dump, 8, Generator::use_library),
    (Style::Migration, 10, Generator::change_rows),
    (Style::Migration, 7, Generator::derive_rows),
    (Style::Migration, 4, Generator::committed_transaction),
    (Style::Migration, 3, Generator::alter_table),
    (Style::Migration, 3, Generator::rename_table),
    (Style::Migration, 2, Generator::swap_in_a_copy),
    (Style::Migration, 2, Generator::copy_table),
    (Style::Migration, 2, Generator::drop_table),
    (Style::Migration, 1, Generator::drop_trigger),
    (Style::Migration, 1, Generator::drop_program),
    (Style::Migration, 2, Generator::drop_spare_database),
    (Style::Migration, 1, Generator::alter_database),
    (Style::Migration, 3, Generator::use_program),
    (Style::Migration, 1, Generator::sequence),
    (Style::Migration, 1, Generator::enforced_engine),
    (Style::Migration, 1, Generator::several_in_one_packet),
    (Style::Migration, 1, Generator::rows_told_apart_by_the_clock),
    (Style::Migration, 2, Generator::use_merge_table),
    (Style::Migration, 1, Generator::cascade_to_distant_child),
    (Style::Stateful, 12, Generator::user_variable),
    (Style::Stateful, 12, Generator::make_history),
    (Style::Stateful, 8, Generator::read_history),
    (Style::Stateful, 9, Generator::undone_transaction),
    (Style::Stateful, 4, Generator::temporary_table),
    (Style::Stateful, 4, Generator::locked_tables),
    (Style::Stateful, 4, Generator::prepared_statement),
    (Style::Stateful, 3, Generator::near_miss_of_the_probe),
    (Style::Stateful, 3, Generator::computed_setting),
];

/// Scripts are short, so that thousands can run and a failure is easy to read.
const STEPS_IN_A_SCRIPT: usize = 16;
const STEPS_IN_AN_EARLIER_SCRIPT: usize = 4;
/// No step drops a table when there are only this many.
const FEWEST_TABLES: usize = 2;

pub struct Generator {
    rng: Rng,
    target: Target,
    style: Style,
    /// Drop each object before creating it, as a dump meant for a used target does.
    drops_first: bool,
    script: Script,
    /// The number of statements after which a failing one is due.
    failure_due: Option<usize>,
    session: Session,
    /// The script has done so at some point, even if they are on again.
    turned_off_unique_checks: bool,
    databases: Vec<&'static str>,
    tables: Vec<Table>,
    views: Vec<Name>,
    triggers: Vec<Name>,
    functions: Vec<Name>,
    procedures: Vec<Name>,
    has_sequence: bool,
    has_library: bool,
    has_spare_database: bool,
    has_merge_table: bool,
    has_distant_child: bool,
    serial: u32,
}

/// Each script is for a new connection to what the generator's earlier scripts left.
impl Generator {
    pub fn new(seed: u64, target: Target) -> Generator {
        Generator {
            rng: Rng::with_seed(seed),
            target,
            style: Style::Dump,
            drops_first: false,
            script: Script::default(),
            failure_due: None,
            session: Session::NEW,
            turned_off_unique_checks: false,
            databases: vec!["c"],
            tables: Vec::new(),
            views: Vec::new(),
            triggers: Vec::new(),
            functions: Vec::new(),
            procedures: Vec::new(),
            has_sequence: false,
            has_library: false,
            has_spare_database: false,
            has_merge_table: false,
            has_distant_child: false,
            serial: 0,
        }
    }

    pub fn script(&mut self, style: Style) -> Script {
        let trailer = self.start_script(style);
        let menu = self.menu();
        let steps_before = self.rng.usize(..STEPS_IN_A_SCRIPT);
        self.take_steps(&menu, steps_before);
        if self.chance(18) {
            self.large_table();
        } else if self.chance(3) {
            self.searched_table();
        }
        self.take_steps(&menu, STEPS_IN_A_SCRIPT - steps_before);
        self.finish_script(&trailer)
    }

    /// A script that can be loaded over its own result.
    pub fn repeatable_script(&mut self, style: Style) -> Script {
        self.drops_first = true;
        self.script(style)
    }

    /// A script with a statement that fails, somewhere inside a step or between two.
    pub fn failing_script(&mut self, style: Style) -> Script {
        let trailer = self.start_script(style);
        let menu = self.menu();
        let steps_before = self.rng.usize(..STEPS_IN_A_SCRIPT / 2);
        self.take_steps(&menu, steps_before);
        self.failure_due = Some(self.script.statements.len() + self.rng.usize(..5));
        if style > Style::Dump && self.chance(30) {
            self.committed_transaction();
        } else if self.chance(30) {
            self.cascade_to_distant_child();
        }
        while self.failure_due.is_some() {
            self.take_steps(&menu, 1);
        }
        for _ in 0..3 {
            if self.chance(50) {
                self.destroy_what_existed();
            }
            self.take_steps(&menu, 2);
        }
        self.finish_script(&trailer)
    }

    /// A script that leaves tables with rows, and code of several kinds, for the next script to find.
    pub fn earlier_script(&mut self) -> Script {
        self.style = Style::Dump;
        if self.chance(50) {
            self.create_library();
        }
        if self.chance(15) {
            self.create_merge_table();
        }
        if self.chance(25) {
            self.create_distant_child();
        }
        if self.chance(30) {
            self.switch_database();
        }
        for _ in 0..=FEWEST_TABLES {
            self.create_table();
            self.insert_into(self.tables.len() - 1);
        }
        for _ in 0..STEPS_IN_AN_EARLIER_SCRIPT {
            let step = self.pick(&[
                Self::create_trigger,
                Self::create_trigger,
                Self::create_view,
                Self::create_routine,
                Self::use_library,
                Self::insert,
            ]);
            step(self);
        }
        std::mem::take(&mut self.script)
    }

    /// Returns the trailer that the script's header calls for.
    fn start_script(&mut self, style: Style) -> String {
        self.style = style;
        self.session = Session::NEW;
        self.turned_off_unique_checks = false;
        for table in &mut self.tables {
            table.existed = true;
        }
        let trailer = self.header();
        if self.drops_first && self.session.foreign_key_checks {
            self.emit("SET foreign_key_checks = 0");
            self.session.foreign_key_checks = false;
        }
        self.create_table();
        while self.live_tables().len() < FEWEST_TABLES {
            self.create_table();
        }
        trailer
    }

    fn finish_script(&mut self, trailer: &str) -> Script {
        if self.style == Style::Stateful && self.chance(30) {
            self.unfinished_transaction();
        }
        self.emit_lines(trailer);
        std::mem::take(&mut self.script)
    }

    /// The steps of one script, each as many times as its weight. Leaving some out makes the others meet more
    /// often, and keeps a step that needs a single connection from hiding the rest in every script.
    fn menu(&mut self) -> Vec<Step> {
        let mut menu: Vec<Step> = vec![Generator::insert; 10];
        for &(style, weight, step) in STEPS {
            let percent = if style == Style::Stateful { 45 } else { 75 };
            if style <= self.style && self.chance(percent) {
                menu.extend(std::iter::repeat_n(step, weight as usize));
            }
        }
        menu
    }

    fn take_steps(&mut self, menu: &[Step], count: usize) {
        for _ in 0..count {
            let step = self.pick(menu);
            step(self);
        }
    }

    fn emit(&mut self, sql: impl AsRef<str>) {
        let sql = sql.as_ref();
        let has_comment = sql.contains("/*");
        let statement = match self.rng.u16(..300) {
            0..10 => format!("/* it's; a comment */ {sql};\n"),
            10..20 => format!("{sql}\n;\n"),
            20..30 if !has_comment => format!("/*!40101 {sql} */;\n"),
            // The client drops a backslash at the end of a line.
            30 if !has_comment && self.style == Style::Migration => {
                format!("{};\n", sql.replacen(' ', " \\\n", 1))
            }
            _ => format!("{sql};\n"),
        };
        self.push(statement);
    }

    /// For a statement with semicolons inside.
    fn emit_compound(&mut self, sql: String) {
        let delimiter = self.pick(&[";;", "$$", "//"]);
        self.push(format!(
            "DELIMITER {delimiter}\n{sql} {delimiter}\nDELIMITER ;\n"
        ));
    }

    /// For text that must stay as it is, with one statement or comment to a line.
    fn emit_lines(&mut self, text: &str) {
        for line in text.lines() {
            self.push(format!("{line}\n"));
        }
    }

    fn push(&mut self, statement: String) {
        if self.failure_due == Some(self.script.statements.len()) {
            self.failure_due = None;
            // The step that is under way must not see the failure's tables or settings.
            let table_count = self.tables.len();
            let session = self.session.clone();
            self.failing_statement();
            self.tables.truncate(table_count);
            if self.session.sql_mode != session.sql_mode {
                self.set_sql_mode(session.sql_mode);
            }
        }
        self.script.statements.push(statement);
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
