//! The dumps of `mysqldump --tab` and `mariadb-dump --dir`: `t.sql` defines a table and its triggers, and
//! `t.txt` has its rows. `--tab` writes one database, and `--dir` a folder for each.

mod layout;
mod script;
mod views;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::directory::{Directory, DirectoryFormat, uncompressed_name};
use super::excerpt::Excerpt;
use super::file_name::Role;
use super::preamble::{self, Preambles, SqlMode, TimeZone};
use super::text::TextFile;
use super::{RowsFile, passed_over};
use crate::error::{Location, Problem, Result};
use crate::input::contents::{Author, Input, Origin, Part, PassedOver, Risk};
use crate::input::path::InputPath;
use crate::input::store::Store;
use crate::options::Selection;
use script::{Defines, Script, Table};
use views::View;

/// Any other `.txt` file is taken for rows whose definition is lost.
const NOTES_FOR_PEOPLE: [&str; 3] = ["readme", "license", "notes"];

pub struct TabDump;

impl DirectoryFormat for TabDump {
    fn recognises(&self, directory: &Directory) -> Result<bool> {
        if has_rows_beside_script(&directory.names) {
            return Ok(true);
        }
        Ok(directory.files.is_empty() && directory.folders.iter().any(is_tab_folder))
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
            for folder in &directory.folders {
                dump.add_folder(Directory::list(folder)?, Some(folder.file_name()))?;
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
    /// `folder_name` is given if the folder is named for its database.
    fn add_folder(&mut self, mut folder: Directory, folder_name: Option<String>) -> Result<()> {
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

        for path in scripts {
            let mut script = Script::read(path)?;
            if script.database.is_none()
                && let Some(name) = &folder_name
            {
                script.database = Some(database_of_folder(name, &folder.path)?);
            }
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
        Ok(())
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
            let message = format!("the dump is incomplete: {path} is empty");
            self.input.gaps.push(Problem::refused(message));
        }
        let stage = match defines {
            Defines::Table(_) => Stage::Tables,
            Defines::View { .. } => Stage::Views,
            Defines::Sequences => Stage::Sequences,
            Defines::Other => Stage::OtherScripts,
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
            Defines::Sequences | Defines::Other => self.steps.push(step),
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
            if table.has_rows {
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
