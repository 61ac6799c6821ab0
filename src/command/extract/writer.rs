//! Writes segments as statements that the client splits again as they were.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use super::local_files::Substitute;
use crate::command::dump::Dump;
use crate::error::{Problem, Result};
use crate::options::Options;
use crate::script::objects::ObjectId;
use crate::script::segment::{Autocommit, Create, Handling, Segment, SegmentId, SegmentKind};
use crate::sql::edit::reuse;
use crate::sql::names::{ObjectKind, quote_name};
use crate::sql::parse::{Control, Guard};
use crate::sql::split::Delimiter;
use crate::target::Capabilities;
use crate::target::session::DEFAULT_CHARACTER_SET;

const BUFFER_BYTES: usize = 256 << 10;
const DELIMITERS: [&str; 4] = [";;", "$$", "//", "$restow$"];

fn cannot_write(error: io::Error) -> Problem {
    Problem::failed(format!(
        "cannot write the output, which is incomplete: {error}"
    ))
}

pub struct ScriptWriter<'a> {
    dump: &'a Dump,
    server: &'a Capabilities,
    output: BufWriter<&'a mut dyn Write>,
    /// For the first segment of each `LOAD DATA LOCAL`.
    substitutes: HashMap<SegmentId, Substitute>,
    /// The default database, while it waits for the script's own `CREATE`.
    to_enter: Option<ObjectId>,
    may_be_in_transaction: bool,
}

impl<'a> ScriptWriter<'a> {
    /// Refuses a script that cannot be written in full.
    pub fn new(
        dump: &'a Dump,
        server: &'a Capabilities,
        output: &'a mut dyn Write,
    ) -> Result<Self> {
        let mut substitutes = HashMap::new();
        for (id, segment) in dump.script.segments.iter_enumerated() {
            if let Some(file) = segment.kind.file().filter(|file| file.start == 0) {
                substitutes.insert(id, Substitute::of(dump, id, file)?);
            }
        }
        Ok(ScriptWriter {
            dump,
            server,
            output: BufWriter::with_capacity(BUFFER_BYTES, output),
            substitutes,
            to_enter: None,
            may_be_in_transaction: false,
        })
    }

    pub fn finish(mut self) -> Result<()> {
        self.output.flush().map_err(cannot_write)
    }

    /// Gives the client's session what a restore's would start with.
    pub fn opening(&mut self, options: &Options) -> Result<()> {
        let script = &self.dump.script;
        let selection = &options.selection;
        let mut lines = vec!["-- Extracted by restow".to_owned()];
        // A later translation can go by this.
        if let Some(version) = &script.provenance.server_version
            && !selection.translate
        {
            lines.push(format!("-- Server version\t{}", version.escape_debug()));
        }
        lines.push("SET NAMES utf8mb4;".into());
        if selection.skip_binlog {
            lines.push("SET sql_log_bin=0;".into());
        }
        for setting in &script.first_settings {
            lines.push(format!("{};", setting.sql()));
        }
        if selection.create_database {
            let created = self.created_databases();
            self.to_enter = script.default_database.filter(|id| created.contains(id));
            let mut names = BTreeSet::from_iter(script.written_databases());
            names.extend(script.default_database.map(|id| &*script.objects[id].name));
            for id in created {
                names.remove(&*script.objects[id].name);
            }
            for name in names {
                lines.push(format!(
                    "CREATE DATABASE IF NOT EXISTS {};",
                    quote_name(name)
                ));
            }
        }
        if let Some(database) = script.default_database
            && self.to_enter.is_none()
        {
            lines.push(format!("USE {};", script.objects[database].quoted()));
        }
        if let Some(name) = &selection.default_character_set
            && name != DEFAULT_CHARACTER_SET
        {
            lines.push(format!("SET NAMES {name};"));
        }
        writeln!(self.output, "{}", lines.join("\n")).map_err(cannot_write)
    }

    fn created_databases(&self) -> Vec<ObjectId> {
        let mut created = Vec::new();
        for segment in &self.dump.script.segments {
            if let SegmentKind::Create(create) = &segment.kind
                && create.kind == ObjectKind::Database
            {
                created.push(create.object);
            }
        }
        created
    }

    pub fn segment(&mut self, id: SegmentId) -> Result<()> {
        let script = &self.dump.script;
        let segment = &script.segments[id];
        match &segment.kind {
            _ if segment.statements == 0 => return self.commit(),
            kind if kind.file().is_some() => return self.local_file(id),
            SegmentKind::Control(Control::Begin) | SegmentKind::Autocommit(Autocommit::Off) => {
                self.may_be_in_transaction = true;
            }
            SegmentKind::Drop(dropped) if dropped.is_partial => {
                return self.own_statement(&dropped.of_selected(&script.objects), segment);
            }
            SegmentKind::Create(create) => {
                self.create(id, create)?;
                if let Some(database) = self.to_enter.take_if(|id| *id == create.object) {
                    self.own_statement(
                        &format!("USE {}", script.objects[database].quoted()),
                        segment,
                    )?;
                }
                return Ok(());
            }
            _ => {}
        }
        self.copy(id)?;
        let next = script.segments.get(id + 1);
        if script.needs_unique_checks
            && matches!(
                segment.kind,
                SegmentKind::Settings | SegmentKind::Autocommit(_)
            )
            && next.is_some_and(|next| !script.session(next).is_on("unique_checks", self.server))
        {
            self.own_statement("SET unique_checks=1", segment)?;
        }
        Ok(())
    }

    fn create(&mut self, id: SegmentId, create: &Create) -> Result<()> {
        let script = &self.dump.script;
        let segment = &script.segments[id];
        if create.handling == Handling::Replaces {
            let name = script.objects[create.object].quoted();
            self.own_statement(
                &format!("DROP {} IF EXISTS {name}", create.kind.keyword()),
                segment,
            )?;
        }
        if create.handling == Handling::KeepsExisting
            && create.guard == Guard::None
            && let Some(text) =
                reuse::unless_database_exists(&self.dump.statement(id)?, self.dump.lexing(id))
        {
            return write_statement(&mut self.output, &text, Delimiter::SEMICOLON)
                .map_err(cannot_write);
        }
        self.copy(id)
    }

    fn local_file(&mut self, id: SegmentId) -> Result<()> {
        let Some(substitute) = self.substitutes.get(&id) else {
            return Ok(());
        };
        substitute.for_each_statement(|text| {
            write_statement(&mut self.output, text, Delimiter::SEMICOLON).map_err(cannot_write)
        })
    }

    fn copy(&mut self, id: SegmentId) -> Result<()> {
        let script = &self.dump.script;
        let delimiter = script.syntaxes[script.segments[id].syntax].delimiter;
        let mut written = Ok(());
        self.dump.for_each_statement(id, |text, _| {
            written = write_statement(&mut self.output, text, delimiter);
            match written {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        })?;
        written.map_err(cannot_write)
    }

    /// Stands in for a statement that is left out, and before which the server would have committed.
    pub fn commit(&mut self) -> Result<()> {
        if self.may_be_in_transaction {
            self.output.write_all(b"COMMIT;\n").map_err(cannot_write)?;
        }
        Ok(())
    }

    fn own_statement(&mut self, sql: &str, beside: &Segment) -> Result<()> {
        let charset = self.dump.script.syntaxes[beside.syntax].lexing.charset;
        write_statement(&mut self.output, &charset.encode(sql), Delimiter::SEMICOLON)
            .map_err(cannot_write)
    }
}

/// `read_with` is what ended the statement in the input. Under any other than the semicolon, it may hold semicolons.
fn write_statement(output: &mut impl Write, text: &[u8], read_with: Delimiter) -> io::Result<()> {
    if read_with != Delimiter::SEMICOLON && text.contains(&b';') {
        let is_absent =
            |delimiter: &&str| memchr::memmem::find(text, delimiter.as_bytes()).is_none();
        let delimiter = DELIMITERS
            .into_iter()
            .find(is_absent)
            .unwrap_or(DELIMITERS[0]);
        writeln!(output, "DELIMITER {delimiter}")?;
        output.write_all(text)?;
        return writeln!(output, "\n{delimiter}\nDELIMITER ;");
    }
    output.write_all(text)?;
    // A comment at the end of the last line would swallow the semicolon.
    let last_line = &text[memchr::memrchr(b'\n', text).unwrap_or(0)..];
    if last_line.contains(&b'#') || memchr::memmem::find(last_line, b"--").is_some() {
        output.write_all(b"\n")?;
    }
    output.write_all(b";\n")
}
