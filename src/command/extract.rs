//! `extract`: writes the statements that a restore would run, as one script for the client. It needs no server.
//!
//! The scan goes through the whole input first, so a damaged dump gives no output at all. The segments are then copied.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use super::dump::{Dump, UnreadDump};
use super::{destinations, table_renames, translation};
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;
use crate::options::{IfExists, Options, Placement};
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::script::segment::{Autocommit, Create, Handling, Segment, SegmentId, SegmentKind};
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::edit::reuse;
use crate::sql::names::{ObjectKind, quote_name};
use crate::sql::parse::{Control, Guard};
use crate::sql::split::Delimiter;
use crate::target::Capabilities;
use crate::target::session::DEFAULT_CHARACTER_SET;

const BUFFER_BYTES: usize = 256 << 10;
const DELIMITERS: [&str; 4] = [";;", "$$", "//", "$restow$"];

pub fn extract(options: &Options, output: &mut dyn Write, reporter: &mut Reporter) -> Result<()> {
    check_options(options)?;
    let mut unread = UnreadDump::open(options)?;
    let target = match &options.assumed_version {
        Some(version) => Dialect::from_version(version),
        // A statement that the target would pass over is not copied, so none may be.
        None => {
            let source = unread.dumped_server(options)?;
            Dialect::latest(source.map_or(Flavour::MySql, |source| source.flavour))
        }
    };
    let server = Capabilities::offline(target);
    let dump = unread.read(&server, options, reporter)?;
    translation::report_changes(&dump, target, options, reporter)?;
    table_renames::warn_of_other_tables(&dump.script, &options.selection);
    let analysis = Analysis::new(&dump.script, &server, None, IfExists::Fail);
    reporter.fail_with(destinations::refusals(&dump, &analysis, options))?;
    refuse_local_files(&dump)?;

    let mut writer = ScriptWriter {
        dump: &dump,
        server: &server,
        output: BufWriter::with_capacity(BUFFER_BYTES, output),
        may_be_in_transaction: false,
    };
    writer.opening(options)?;
    let mut walk = analysis.walk();
    for id in dump.script.segments.indices() {
        if let Some(exit) = options.stop.requested() {
            return Err(Problem::new(exit, "stopped; the output is incomplete"));
        }
        let examined = walk.examine(id);
        if examined.admission != Admission::Skip {
            writer.segment(id)?;
        } else if examined.segment.kind.commits_implicitly() {
            writer.commit()?;
        }
        walk.apply(&examined);
    }
    writer.output.flush().map_err(cannot_write)
}

fn check_options(options: &Options) -> Result<()> {
    let message = if options.selection.translate && options.assumed_version.is_none() {
        "extract --translate needs --target-version, since there is no server to ask"
    } else if options.selection.if_exists != IfExists::Fail {
        "extract cannot follow --if-exists, since there is no server to ask"
    } else if options.placement != Placement::InPlace || options.verify_deep {
        "--swap and --verify need a server, and extract has none"
    } else {
        return Ok(());
    };
    Err(Problem::new(Exit::Usage, message))
}

/// The client would look for the file in its own working directory, and could not unpack it.
fn refuse_local_files(dump: &Dump) -> Result<()> {
    let mut segments = dump.script.segments.iter_enumerated();
    match segments.find(|(_, segment)| segment.kind.file().is_some()) {
        Some((id, _)) => Err(Problem::refused(
            "extract cannot put the file of a LOAD DATA LOCAL into its output",
        )
        .at(dump.locate(id))
        .hint("leave those rows out with --no-data-for, or load them with restow restore")),
        None => Ok(()),
    }
}

fn cannot_write(error: io::Error) -> Problem {
    Problem::failed(format!(
        "cannot write the output, which is incomplete: {error}"
    ))
}

struct ScriptWriter<'a> {
    dump: &'a Dump,
    server: &'a Capabilities,
    output: BufWriter<&'a mut dyn Write>,
    may_be_in_transaction: bool,
}

impl ScriptWriter<'_> {
    /// Gives the client's session what a restore's would start with.
    fn opening(&mut self, options: &Options) -> Result<()> {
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
            for name in self.databases_not_created() {
                lines.push(format!(
                    "CREATE DATABASE IF NOT EXISTS {};",
                    quote_name(name)
                ));
            }
        }
        if let Some(database) = script.default_database {
            lines.push(format!(
                "USE {};",
                quote_name(&script.objects[database].name)
            ));
        }
        if let Some(name) = &selection.default_character_set
            && name != DEFAULT_CHARACTER_SET
        {
            lines.push(format!("SET NAMES {name};"));
        }
        writeln!(self.output, "{}", lines.join("\n")).map_err(cannot_write)
    }

    fn databases_not_created(&self) -> Vec<&str> {
        let script = &self.dump.script;
        let mut created = HashSet::new();
        for segment in &script.segments {
            if let SegmentKind::Create(create) = &segment.kind
                && create.kind == ObjectKind::Database
            {
                created.insert(&*script.objects[create.object].name);
            }
        }
        let mut names = script.written_databases();
        names.retain(|name| !created.contains(name));
        names
    }

    fn segment(&mut self, id: SegmentId) -> Result<()> {
        let script = &self.dump.script;
        let segment = &script.segments[id];
        match &segment.kind {
            _ if segment.statements == 0 => return self.commit(),
            SegmentKind::Control(Control::Begin) | SegmentKind::Autocommit(Autocommit::Off) => {
                self.may_be_in_transaction = true;
            }
            SegmentKind::Drop(dropped) if dropped.is_partial => {
                return self.own_statement(&dropped.of_selected(&script.objects), segment);
            }
            SegmentKind::Create(create) => return self.create(id, create),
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
    fn commit(&mut self) -> Result<()> {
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
