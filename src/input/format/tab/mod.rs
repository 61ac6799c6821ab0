//! The dumps of `mysqldump --tab` and `mariadb-dump --dir`: `t.sql` defines a table and its triggers, and
//! `t.txt` has its rows. `--tab` writes one database, and `--dir` a folder for each.

mod layout;
mod printed;
mod script;
mod views;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::directory::{Directory, DirectoryFormat, uncompressed_name};
use super::excerpt::Excerpt;
use super::file_name::Role;
use super::preamble::{self, Preambles, SqlMode, TimeZone};
use super::text::TextFile;
use super::{RowsFile, passed_over, small_file};
use crate::error::{Location, Problem, Result};
use crate::input::contents::{Author, Input, Origin, Part, PassedOver, Risk};
use crate::input::path::InputPath;
use crate::input::store::Store;
use crate::options::Selection;
use crate::sql::names::ObjectKind;
use script::{Defines, Script, Table};
use views::View;

/// Any other `.txt` file is taken for rows whose definition is lost.
const NOTES_FOR_PEOPLE: [&str; 3] = ["readme", "license", "notes"];

/// The dumper may write no rows for these tables of the `mysql` schema.
const WITHOUT_ROWS: [&str; 6] = [
    "event",
    "general_log",
    "slow_log",
    "transaction_registry",
    "innodb_index_stats",
    "innodb_table_stats",
];

pub struct TabDump;

impl DirectoryFormat for TabDump {
    fn recognises(&self, directory: &Directory) -> Result<bool> {
        if has_rows_beside_script(&directory.names) {
            return Ok(true);
        }
        if !directory.folders.iter().any(is_tab_folder) {
            return Ok(false);
        }
        for file in &directory.files {
            if !printed::is_printed(&small_file::read(&file.path)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_parts(
        &self,
        directory: Directory,
        selection: &Selection,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<()> {
        let path = directory.path.clone();
        let mut dump = Dump {
            selection,
            steps: Vec::new(),
            views: Vec::new(),
            files_of_rows: Vec::new(),
            store,
            input,
        };
        if has_rows_beside_script(&directory.names) {
            dump.add_folder(directory, None)?;
        } else {
            let beside = passed_over::with_other_endings(&directory, |_| false);
            dump.input.passed_over.extend(beside);
            // An archive's one folder may only wrap the dump, whatever its name.
            let are_databases = directory.folders.len() > 1 || path.archive().is_none();
            let mut databases = Vec::new();
            for folder in &directory.folders {
                let name = are_databases.then(|| folder.file_name());
                databases.push(dump.add_folder(Directory::list(folder)?, name)?);
            }
            let only_database = match &databases[..] {
                [only] => only.clone(),
                _ => None,
            };
            for file in directory.files {
                dump.add_printed(Script::read(file.path)?.excerpt, &only_database)?;
            }
        }
        layout::check_dialect(&dump.files_of_rows, selection)?;
        dump.put_in_order(&path);
        input.notes.push(format!(
            "{path} records no row counts, so a lost table or a cut between rows would not show; \
             any routines, events and sequences went to the dumper's standard output"
        ));
        Ok(())
    }
}

/// Whether a folder has the marks of this format.
pub fn is_tab_folder(folder: &InputPath) -> bool {
    let entries = folder.entries().unwrap_or_default();
    has_rows_beside_script(&entries.iter().map(uncompressed_name).collect())
}

fn has_rows_beside_script(names: &BTreeSet<String>) -> bool {
    let mut stems = names.iter().filter_map(|name| name.strip_suffix(".txt"));
    stems.any(|stem| names.contains(&format!("{stem}.sql")))
}

/// The order of loading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Sequences,
    /// Each with its rows.
    Tables,
    /// Routines come before views, which may call them.
    OtherScripts,
    Views,
    Triggers,
}

struct Step {
    stage: Stage,
    /// The one that it was dumped from, if that is known.
    database: Option<String>,
    time_zone: TimeZone,
    part: Part,
}

struct Dump<'a> {
    selection: &'a Selection,
    steps: Vec<Step>,
    views: Vec<View<Step>>,
    files_of_rows: Vec<TextFile>,
    store: &'a mut Store,
    input: &'a mut Input,
}

impl Dump<'_> {
    /// Gives the folder's database, if that is known. `folder_name` is given if the folder is named for it.
    fn add_folder(
        &mut self,
        mut folder: Directory,
        folder_name: Option<String>,
    ) -> Result<Option<String>> {
        let mut rows = HashMap::new();
        for path in folder
            .other_files
            .extract_if(.., |path| uncompressed_name(path).ends_with(".txt"))
        {
            if let Some(twin) = rows.insert(stem_of(&path), path) {
                self.pass_over(twin, "the folder has it in two forms");
            }
        }
        let mut scripts = Vec::new();
        for file in std::mem::take(&mut folder.files) {
            if file.role == Role::CsvRows {
                self.pass_over(file.path, "the rows of this kind of dump are in .txt files");
            } else {
                scripts.push(file.path);
            }
        }
        // MySQL's dumper does not encode names, so a table's files may be hidden.
        let mut hidden = folder.path.entries().unwrap_or_default();
        hidden.retain(|path| {
            path.file_name().starts_with('.') && !path.file_name().starts_with("._")
        });
        hidden.sort_by_key(InputPath::file_name);
        for path in hidden {
            let beside = folder.path.join(format!("{}.txt", stem_of(&path)));
            if path.file_name().ends_with(".sql") && beside.is_file() {
                rows.insert(stem_of(&path), beside);
                scripts.push(path);
            }
        }

        let scripts: Vec<Script> = scripts
            .into_iter()
            .map(Script::read)
            .collect::<Result<_>>()?;
        let mut database = scripts.iter().find_map(|script| script.database.clone());
        if database.is_none()
            && let Some(name) = &folder_name
        {
            database = Some(database_of_folder(name, &folder.path)?);
        }
        for mut script in scripts {
            script.database = script.database.or(database.clone());
            self.add_script(script, &mut rows)?;
        }
        let mut unclaimed = Vec::from_iter(rows);
        unclaimed.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (stem, path) in unclaimed {
            if !NOTES_FOR_PEOPLE.contains(&stem.to_ascii_lowercase().as_str()) {
                self.pass_over(path, "no .sql file of the same name defines its table");
            }
        }
        let passed_over = &mut self.input.passed_over;
        passed_over.extend(passed_over::with_other_endings(&folder, |name| {
            name.contains(".txt")
        }));
        for below in &folder.folders {
            passed_over.extend(passed_over::in_folder(below, Risk::MissingData));
        }
        Ok(database)
    }

    fn pass_over(&mut self, path: InputPath, cause: &'static str) {
        let risk = Risk::MissingData;
        self.input
            .passed_over
            .push(PassedOver { path, cause, risk });
    }

    fn step(&mut self, stage: Stage, database: &Option<String>, script: Excerpt) -> Result<Step> {
        let author = match stage {
            Stage::Sequences | Stage::OtherScripts => Author::Dumper,
            Stage::Tables | Stage::Views | Stage::Triggers => Author::DumperSchema(1),
        };
        if printed::ends_inside_program(&script.text) {
            let message = format!("the dump is incomplete: {} is cut short", script.path);
            self.input.gaps.push(Problem::refused(message));
        }
        Ok(Step {
            stage,
            database: database.clone(),
            time_zone: TimeZone::Default,
            part: script.into_part(author, self.store)?,
        })
    }

    /// Takes the script's file of rows out of `rows`.
    fn add_script(&mut self, script: Script, rows: &mut HashMap<String, InputPath>) -> Result<()> {
        let Script {
            excerpt,
            database,
            defines,
        } = script;
        let path = excerpt.path.clone();
        if excerpt.text.is_empty() {
            let hint = if rows.contains_key(&stem_of(&path)) {
                "rows are read only with their table's definition; dump again, without --no-create-info"
            } else {
                "if it is the dumper's standard output, remove it; if it is a view's, dump again"
            };
            let gap = Problem::refused(format!("the dump is incomplete: {path} is empty"));
            self.input.gaps.push(gap.hint(hint));
        }
        let stage = match defines {
            Defines::Table(_) => Stage::Tables,
            Defines::View { .. } => Stage::Views,
            Defines::Other => return self.add_printed(excerpt, &database),
        };
        let step = self.step(stage, &database, excerpt)?;
        match defines {
            Defines::Table(mut table) => {
                self.steps.push(step);
                if let Some(triggers) = table.triggers.take() {
                    let step = self.step(Stage::Triggers, &database, triggers)?;
                    self.steps.push(step);
                }
                self.add_rows(&table, database, &path, rows);
            }
            Defines::View { name, reads } => self.views.push(View {
                name: (database, name),
                reads,
                file: step,
            }),
            Defines::Other => {}
        }
        Ok(())
    }

    /// Adds a script that is no table's or view's own. `database` is for what its comments leave open.
    fn add_printed(&mut self, script: Excerpt, database: &Option<String>) -> Result<()> {
        let sections = printed::sections(script);
        let is_of_several = sections.len() > 1;
        for section in sections {
            let text = &section.excerpt.text;
            let has_sequence = small_file::statements(text).any(|range| {
                let found = small_file::as_create(&text[range]);
                found.is_some_and(|found| found.create.kind == ObjectKind::Sequence)
            });
            let has_choice = is_of_several || self.steps.iter().any(|step| step.database.is_some());
            let database = match section.database {
                None if !is_of_several => database.clone(),
                named => named,
            };
            if database.is_none() && has_choice && small_file::statements(text).next().is_some() {
                let message = format!(
                    "{} does not say which database it is for",
                    section.excerpt.path
                );
                return Err(Problem::refused(message)
                    .hint("move its statements into that database's folder"));
            }
            let stage = if has_sequence {
                Stage::Sequences
            } else {
                Stage::OtherScripts
            };
            let step = self.step(stage, &database, section.excerpt)?;
            self.steps.push(step);
        }
        Ok(())
    }

    fn add_rows(
        &mut self,
        table: &Table,
        database: Option<String>,
        script: &InputPath,
        rows: &mut HashMap<String, InputPath>,
    ) {
        let stem = stem_of(script);
        // MariaDB's dumper writes unusual characters as `@` and a code. Any other name must be the table's,
        // or the two files may only happen to be named alike.
        if !stem.contains('@') && stem.to_lowercase() != table.name.to_lowercase() {
            return;
        }
        let Some(path) = rows.remove(&stem) else {
            let is_left_out =
                database.as_deref() == Some("mysql") && WITHOUT_ROWS.contains(&&*table.name);
            if table.has_rows && !is_left_out {
                let gap =
                    Problem::refused(format!("the dump is incomplete: {stem}.txt is missing"));
                let file = script.to_string();
                self.input.gaps.push(gap.at(Location { file, line: 1 }));
            }
            return;
        };
        let file = TextFile {
            path,
            table: Arc::new(layout::text_table(table, self.selection)),
            recorded_bytes: None,
        };
        self.files_of_rows.push(file.clone());
        self.steps.push(Step {
            stage: Stage::Tables,
            database,
            time_zone: table.time_zone,
            part: Part::new(Origin::Rows(RowsFile::Text(file)), Author::Dumper),
        });
    }

    /// Adds the parts to the input, each behind its preamble.
    fn put_in_order(mut self, path: &InputPath) {
        self.steps.extend(views::in_order(self.views));
        self.steps.sort_by_key(|step| step.stage);
        let mut preambles = Preambles::new(path);
        let dumped =
            BTreeSet::from_iter(self.steps.iter().filter_map(|step| step.database.clone()));
        // The files of one database do not name it in any statement, so the client too would load them into
        // the one that the user names.
        let mut chosen = None;
        if let Some(database) = &self.selection.database
            && dumped.len() <= 1
        {
            chosen = Some(database);
            preambles.never_create(database);
        }
        for step in self.steps {
            let mut text = preamble::settings(SqlMode::KeepsAllDates, step.time_zone);
            if let Some(database) = chosen.or(step.database.as_ref()) {
                text += &preambles.enter(database);
            }
            self.input.parts.push(preambles.part(text, self.store));
            self.input.parts.push(step.part);
        }
    }
}

/// A file's name without `.sql` or `.txt`.
fn stem_of(path: &InputPath) -> String {
    let name = uncompressed_name(path);
    let stem = name.rsplit_once('.').map(|(stem, _)| stem);
    stem.unwrap_or(&name).to_owned()
}

/// For a dump without comments, which names its databases nowhere else.
fn database_of_folder(name: &str, folder: &InputPath) -> Result<String> {
    if name.contains('@') {
        let message =
            format!("{folder} has an encoded name, and its files do not name their database");
        return Err(
            Problem::refused(message).hint("give restow that folder, and the database with -D")
        );
    }
    Ok(name.to_owned())
}
