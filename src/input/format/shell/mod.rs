//! The dumps of MySQL Shell's `util.dumpInstance()`, `dumpSchemas()` and `dumpTables()`: one flat folder, in
//! which JSON files list the files of definitions and of rows.
//!
//! The SQL files have no trailer, so each must define as many objects as the JSON lists for it.

mod files;
mod layout;
mod metadata;

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::RowsFile;
use super::directory::{Directory, DirectoryFormat};
use super::excerpt::Excerpt;
use super::preamble::{self, Preambles, SqlMode, TimeZone};
use super::small_file;
use super::text::{self, DefinedColumn, TextFile};
use crate::error::Result;
use crate::input::contents::{Author, Input, Origin, Part, Recorded};
use crate::input::path::InputPath;
use crate::input::store::Store;
use crate::options::Selection;
use files::Files;
use metadata::{DONE, Done, MANIFEST, Manifest, Schema, Table};

pub struct ShellDump;

impl DirectoryFormat for ShellDump {
    fn recognises(&self, directory: &Directory) -> Result<bool> {
        let marks = [MANIFEST, DONE, "@.sql"];
        Ok(marks.iter().any(|name| directory.names.contains(*name)))
    }

    fn add_parts(
        &self,
        directory: Directory,
        selection: &Selection,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<()> {
        let manifest_path = directory.path.join(MANIFEST);
        let manifest: Manifest = metadata::read(&manifest_path)?;
        manifest.check(&manifest_path)?;
        input.provenance = manifest.provenance();
        let charset = manifest.default_character_set.as_deref();
        let mut files = Files::list(&directory.path)?;
        let done = match files.claim(DONE, &manifest_path) {
            Some(path) => metadata::read(&path)?,
            None => Done::default(),
        };
        let mut dump = Dump {
            folder: &directory.path,
            manifest: &manifest,
            charset: metadata::checked_charset(charset.unwrap_or("utf8mb4"), &manifest_path)?,
            done,
            files,
            steps: Vec::new(),
            preambles: Preambles::new(&directory.path),
            store,
            input,
        };
        dump.add_scripts_of_server();
        for schema in &manifest.schemas {
            dump.add_schema(schema, selection)?;
        }
        dump.note_what_is_left_out();
        dump.put_in_order().finish(directory, input);
        Ok(())
    }
}

/// The order of loading. Triggers and events come after the rows, since they could change them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Opening,
    /// With their routines, which views may call.
    Databases,
    /// Each with its rows.
    Tables,
    /// These have the columns of the real views, which can then be made in any order.
    ViewPlaceholders,
    Views,
    Triggers,
    Events,
    Closing,
}

struct Step {
    stage: Stage,
    /// The database to enter first.
    database: Option<String>,
    part: Part,
}

/// One database of the dump.
struct Database<'a> {
    dumped_name: &'a str,
    /// It is another only for a dump of tables alone.
    target_name: &'a str,
    basename: &'a str,
    schema: Schema,
    /// The file that `schema` is from.
    listing: InputPath,
}

impl Database<'_> {
    /// For a table or a view.
    fn basename_of(&self, name: &str) -> String {
        match self.schema.basenames.get(name) {
            Some(basename) => basename.clone(),
            None => format!("{}@{name}", self.basename),
        }
    }
}

struct Dump<'a> {
    folder: &'a InputPath,
    manifest: &'a Manifest,
    /// That of the SQL files, and of rows unless their table gives another.
    charset: &'a str,
    done: Done,
    files: Files,
    steps: Vec<Step>,
    preambles: Preambles,
    store: &'a mut Store,
    input: &'a mut Input,
}

impl Dump<'_> {
    fn add(&mut self, stage: Stage, database: Option<&Database>, part: Part) {
        self.steps.push(Step {
            stage,
            database: database.map(|database| database.target_name.to_owned()),
            part,
        });
    }

    /// Adds a file that must be there, and must define this many objects.
    fn add_script(&mut self, stage: Stage, database: &Database, name: &str, objects: usize) {
        if let Some(path) = self.files.claim(name, &database.listing) {
            let part = Part::new(Origin::Sql(path), Author::DumperSchema(objects));
            self.add(stage, Some(database), part);
        }
    }

    fn add_scripts_of_server(&mut self) {
        for (stage, name) in [(Stage::Opening, "@.sql"), (Stage::Closing, "@.post.sql")] {
            if let Some(path) = self.files.claim_if_present(name) {
                self.add(stage, None, Part::new(Origin::Sql(path), Author::Dumper));
            }
        }
    }

    fn add_schema(&mut self, name: &str, selection: &Selection) -> Result<()> {
        let manifest = self.manifest;
        let basename = manifest.basenames.get(name).map_or(name, String::as_str);
        let json = format!("{basename}.json");
        let Some(listing) = self.files.claim(&json, &self.folder.join(MANIFEST)) else {
            return Ok(());
        };
        let mut database = Database {
            dumped_name: name,
            target_name: name,
            basename,
            schema: metadata::read(&listing)?,
            listing,
        };
        if !manifest.table_only {
            self.add_database(&database)?;
        } else if let Some(chosen) = &selection.database {
            // It could only make the database that the tables came from.
            self.files.claim_if_present(&format!("{basename}.sql"));
            database.target_name = chosen;
            self.preambles.never_create(chosen);
        } else if self.folder.join(format!("{basename}.sql")).is_file() {
            self.add_database(&database)?;
        }
        let schema = &database.schema;
        for table in &schema.tables {
            self.add_table(table, &database)?;
        }
        if schema.includes_views_ddl.unwrap_or(schema.includes_ddl) {
            for view in &schema.views {
                let basename = database.basename_of(view);
                let placeholder = format!("{basename}.pre.sql");
                self.add_script(Stage::ViewPlaceholders, &database, &placeholder, 1);
                self.add_script(Stage::Views, &database, &format!("{basename}.sql"), 1);
            }
        }
        Ok(())
    }

    /// Adds the database itself, with its routines and events.
    fn add_database(&mut self, database: &Database) -> Result<()> {
        let (schema, basename) = (&database.schema, database.basename);
        if !schema.includes_ddl {
            return Ok(());
        }
        let routines = schema.functions.len() + schema.procedures.len();
        let events = schema.events.len();
        if let Some(path) = self
            .files
            .claim(&format!("{basename}.sql"), &database.listing)
        {
            let text = small_file::read_whole(&path)?;
            let mut script = Excerpt { path, text };
            let mut objects = 1;
            if !schema.multifile_ddl {
                objects += routines + events;
                if let Some(range) = section_of_events(&script.text) {
                    objects -= events;
                    let author = Author::DumperSchema(events);
                    let part = script.cut_out(range).into_part(author, self.store)?;
                    self.add(Stage::Events, Some(database), part);
                }
            }
            let part = script.into_part(Author::DumperSchema(objects), self.store)?;
            self.add(Stage::Databases, None, part);
            self.preambles.never_create(database.target_name);
        }
        if schema.multifile_ddl {
            // The scan does not count libraries among the objects.
            for (stage, kind, listed, objects) in [
                (Stage::Databases, "libraries", schema.libraries.len(), 0),
                (Stage::Databases, "routines", routines, routines),
                (Stage::Events, "events", events, events),
            ] {
                let name = format!("{basename}.{kind}.sql");
                if listed > 0 || self.folder.join(&name).is_file() {
                    self.add_script(stage, database, &name, objects);
                }
            }
        }
        Ok(())
    }

    fn add_table(&mut self, name: &str, database: &Database) -> Result<()> {
        let basename = database.basename_of(name);
        let Some(listing) = self
            .files
            .claim(&format!("{basename}.json"), &database.listing)
        else {
            return Ok(());
        };
        let table: Table = metadata::read(&listing)?;
        let mut defined = Vec::new();
        if table.includes_ddl {
            if let Some(path) = self.files.claim(&format!("{basename}.sql"), &listing) {
                defined = self.add_definition(path, database)?;
            }
            if !table.triggers.is_empty() {
                let script = format!("{basename}.triggers.sql");
                self.add_script(Stage::Triggers, database, &script, table.triggers.len());
            }
        }
        if table.includes_data {
            self.add_rows(name, table, &defined, &listing, database)?;
        }
        Ok(())
    }

    /// Gives the table's columns.
    fn add_definition(
        &mut self,
        path: InputPath,
        database: &Database,
    ) -> Result<Vec<DefinedColumn>> {
        let text = small_file::read_whole(&path)?;
        let columns =
            small_file::first_create(&text).and_then(|found| text::defined_columns(&found));
        let mut script = Excerpt { path, text };
        // Shell's loader refuses a table that exists, and has these words only so that it can resume. With
        // them, the rows would be added to that table's own.
        const CREATE: &str = "\nCREATE TABLE ";
        const GUARD: &str = "IF NOT EXISTS ";
        if let Some(start) = memmem::find(&script.text, [CREATE, GUARD].concat().as_bytes()) {
            let guard = start + CREATE.len();
            script.text.drain(guard..guard + GUARD.len());
        }
        let part = script.into_part(Author::DumperSchema(1), self.store)?;
        self.add(Stage::Tables, Some(database), part);
        Ok(columns.unwrap_or_default())
    }

    fn add_rows(
        &mut self,
        name: &str,
        table: Table,
        defined: &[DefinedColumn],
        listing: &InputPath,
        database: &Database,
    ) -> Result<()> {
        let options = table.options.unwrap_or_default();
        let layout = Arc::new(layout::text_table(
            name,
            &options,
            defined,
            self.charset,
            listing,
        )?);
        let extension = table.extension.as_deref().unwrap_or("tsv");
        let mut basenames = Vec::from_iter(table.basenames.into_values());
        if basenames.is_empty() {
            basenames.push(database.basename_of(name));
        }
        let mut bytes: u64 = 0;
        for basename in basenames {
            for path in self.files.claim_rows(&basename, extension, listing) {
                let size = self.files.size_of(&path, &self.done)?;
                bytes = bytes.saturating_add(size);
                let file = RowsFile::Text(TextFile {
                    path,
                    table: layout.clone(),
                    recorded_bytes: Some(size),
                });
                let part = Part::new(Origin::Rows(file), Author::Dumper);
                self.add(Stage::Tables, Some(database), part);
            }
        }

        let (schema, done) = (database.dumped_name, self.folder.join(DONE));
        if let Some(recorded) = metadata::of_table(&self.done.table_data_bytes, schema, name)
            && recorded != bytes
        {
            let cause = format!(
                "{schema}.{name} should have {recorded} bytes of rows, and its files have {bytes}"
            );
            self.files.note_gap(cause, &done);
        }
        if let Some(rows) = metadata::of_table(&self.done.table_rows, schema, name) {
            self.input.recorded.push(Recorded {
                database: database.target_name.to_owned(),
                table: name.to_owned(),
                rows,
                is_exact: true,
                at: metadata::start_of(&done),
            });
        }
        Ok(())
    }

    fn note_what_is_left_out(&mut self) {
        if let Some(path) = self.files.claim_if_present("@.users.sql") {
            let note = format!("the accounts and grants in {path} are left out");
            self.input.notes.push(note);
        }
        let options = &self.manifest.compatibility_options;
        if options
            .iter()
            .any(|option| option == "create_invisible_pks")
        {
            let note = "the dump asks for create_invisible_pks, and restow adds no primary keys";
            self.input.notes.push(note.into());
        }
    }

    /// Adds the parts to the input, each behind the settings that Shell's loader gives its sessions.
    fn put_in_order(mut self) -> Files {
        let time_zone = if self.manifest.tz_utc {
            TimeZone::Utc
        } else {
            TimeZone::Default
        };
        self.steps.sort_by_key(|step| step.stage);
        for step in self.steps {
            let holds_rows = matches!(step.part.origin, Origin::Rows(_));
            let sql_mode = match step.stage {
                Stage::Tables => SqlMode::KeepsAllDates,
                _ => SqlMode::KeepsZeros,
            };
            let mut text = preamble::settings(sql_mode, time_zone);
            if let Some(database) = &step.database {
                text += &self.preambles.enter(database);
            }
            if !holds_rows && self.charset != "utf8mb4" {
                text += &format!("SET NAMES {};", self.charset);
            }
            self.input.parts.push(self.preambles.part(text, self.store));
            self.input.parts.push(step.part);
        }
        self.files
    }
}

/// The lines of a database's script that make its events. They come before any routine.
fn section_of_events(script: &[u8]) -> Option<Range<usize>> {
    const FIRST_LINE: &[u8] = b"\n/*!50106 SET @save_time_zone= @@TIME_ZONE */ ;\n";
    const LAST_LINES: &[u8] = b"\nDELIMITER ;\n/*!50106 SET TIME_ZONE= @save_time_zone */ ;";
    let start = memmem::find(script, FIRST_LINE)?;
    let length = memmem::find(&script[start..], LAST_LINES)? + LAST_LINES.len();
    Some(start + 1..start + length)
}
