//! Reads every part of the input, follows `source`, and refuses what is damaged. Whole statements go
//! on to the builder.

mod ahead;
mod archives;
mod damage;
mod files;

use std::collections::HashSet;

use crate::error::{Exit, Problem, Result};
use crate::input::parts::{self, Author, Input, InputPath, Origin, Part};
use crate::input::reader::{Item, Reader};
use crate::input::store::{FileId, Position, Store};
use crate::options::Options;
use crate::script::builder::{Builder, Text};
use crate::script::completion::Completion;
use crate::script::contents::Script;
use crate::script::offsets::Cuts;
use crate::script::probe::{self, ProbeMatcher};
use crate::script::segment::Syntax;
use crate::sql::dialect::Dialect;
use crate::sql::names::Name;
use crate::sql::parse::rows::Values;
use crate::sql::parse::{self, Statement};
use crate::sql::split::{Delimiter, Fault, Scanned, trim_end};
use crate::target::Capabilities;

use ahead::Lookahead;

/// Progress is reported after this many bytes.
const PROGRESS_STEP: u64 = 256 << 10;
/// Those of `--init-command`, and of a directory's preamble.
const STATEMENTS_BEFORE_HEADER: u64 = 32;

/// Reads the whole input. No segment runs across any of `cuts`. `on_progress` is given the bytes read so far.
pub fn scan(
    input: &Input,
    store: &mut Store,
    server: &Capabilities,
    options: &Options,
    cuts: &Cuts,
    on_progress: &mut dyn FnMut(u64),
) -> Result<Script> {
    let builder = Builder::new(server, options, cuts)?;
    let mut scanner = Scanner::new(
        store,
        options,
        builder,
        Some(ProbeMatcher::default()),
        on_progress,
    );
    scanner.read_all(input)?;
    if scanner.must_keep_probe() {
        let builder = Builder::new(server, options, cuts)?;
        scanner = Scanner::new(store, options, builder, None, on_progress);
        scanner.read_all(input)?;
    }
    scanner.builder.finish()
}

fn check_stop(options: &Options) -> Result<()> {
    if let Some(exit) = options.stop.requested() {
        let message = "stopped while reading the input; the target was not touched";
        return Err(Problem::new(exit, message));
    }
    Ok(())
}

/// The server that the input's first header names, if one comes before its first few statements.
pub fn dumped_server(
    input: &Input,
    store: &mut Store,
    options: &Options,
) -> Result<Option<Dialect>> {
    let server = Capabilities::offline(Dialect::MYSQL);
    let (cuts, on_progress) = (Cuts::default(), &mut |_| {});
    let builder = Builder::new(&server, options, &cuts)?;
    let mut scanner = Scanner::new(store, options, builder, None, on_progress);
    scanner.statements_left = STATEMENTS_BEFORE_HEADER;
    match scanner.read_all(input) {
        Err(problem) if scanner.statements_left > 0 => Err(problem),
        _ => Ok(scanner.builder.provenance.source),
    }
}

struct Scanner<'a> {
    store: &'a mut Store,
    options: &'a Options,
    builder: Builder<'a>,
    /// `None` if Percona's probe is to be kept.
    probe: Option<ProbeMatcher>,
    /// The files whose `source` commands are being followed, outermost first.
    sourcing: Vec<FileId>,
    sources_followed: usize,
    /// How many archives are being read, one inside another.
    archive_depth: usize,
    /// The data files of tables whose rows are not restored.
    unselected_files: HashSet<InputPath>,
    /// MariaDB's sandbox line has forbidden reading files.
    is_sandboxed: bool,
    has_seen_anything: bool,
    /// Reading ends with an error once there are none.
    statements_left: u64,
    bytes_read: u64,
    on_progress: &'a mut dyn FnMut(u64),
}

/// What is kept about one part, or one sourced file, while it is read.
struct PartState {
    /// The files that are read as one.
    files: Vec<FileId>,
    author: Author,
    completion: Completion,
    creates: usize,
    /// The rows of the statement in hand, if another thread has gone through them.
    known_values: Option<Values>,
}

impl<'a> Scanner<'a> {
    fn new(
        store: &'a mut Store,
        options: &'a Options,
        builder: Builder<'a>,
        probe: Option<ProbeMatcher>,
        on_progress: &'a mut dyn FnMut(u64),
    ) -> Self {
        Scanner {
            store,
            options,
            builder,
            probe,
            sourcing: Vec::new(),
            sources_followed: 0,
            archive_depth: 0,
            unselected_files: HashSet::new(),
            is_sandboxed: false,
            has_seen_anything: false,
            statements_left: u64::MAX,
            bytes_read: 0,
            on_progress,
        }
    }

    /// Whether statements were left out as a probe, and the rest of the script then proved that wrong.
    fn must_keep_probe(&self) -> bool {
        let Some(probe) = &self.probe else {
            return false;
        };
        probe.has_matched()
            && (!probe.all_were_whole() || self.builder.may_use_variables(&probe::VARIABLES))
    }

    fn read_all(&mut self, input: &Input) -> Result<()> {
        (self.on_progress)(0);
        self.read_parts(input)?;
        if !self.has_seen_anything {
            let mut message = String::from("the input is empty:");
            for path in &self.options.inputs {
                message += &format!(" {}", path.display());
            }
            self.incomplete(Problem::refused(message))?;
        }
        self.check_recorded_counts(input)
    }

    fn read_parts(&mut self, input: &Input) -> Result<()> {
        for gap in &input.gaps {
            self.incomplete(gap.clone())?;
        }
        for doubt in &input.doubts {
            self.doubt(doubt.clone())?;
        }
        self.builder.provenance.metadata(&input.provenance);
        for note in &input.notes {
            self.builder.warn(note.clone());
        }
        let mut lookahead = Lookahead::new(&input.parts, self.builder.most_rows_in_statement());
        for (number, part) in input.parts.iter().enumerate() {
            lookahead.enter_part(number);
            self.read_part(part, &mut lookahead)?;
        }
        self.check_passed_over(input)
    }

    fn refusal(&self, message: impl Into<String>, at: Position) -> Problem {
        Problem::refused(message).at(self.store.locate(at))
    }

    fn read_part(&mut self, part: &Part, lookahead: &mut Lookahead) -> Result<()> {
        let file = part.open(self.store, self.builder.most_rows_in_statement())?;
        if part.author == Author::Unknown
            && let Some(contents) = self.contents_of_archive(file)?
        {
            return self.read_archive(file, &contents);
        }
        let result = self.read(file, part.delimiter, part.author, Some(lookahead));
        // Nothing else can hide in a file of rows, so a fault in rows that are not restored harms nothing.
        if let Err(problem) = &result
            && problem.exit == Exit::Refused
            && let Origin::Rows(rows) = &part.origin
            && !self.builder.wants_rows(&Name {
                database: None,
                name: rows.table().into(),
                is_bare: false,
            })
        {
            self.builder.close_segment();
            return Ok(());
        }
        result
    }

    /// Reads a file, and those that are joined to it.
    fn read(
        &mut self,
        first: FileId,
        delimiter: Delimiter,
        author: Author,
        mut lookahead: Option<&mut Lookahead>,
    ) -> Result<()> {
        let mut part = PartState {
            files: parts::joined_files(self.store, first),
            author,
            completion: Completion::default(),
            creates: 0,
            known_values: None,
        };
        let mut reader = Reader::new(Position::start_of(first), None, delimiter);
        self.store.check_format(first)?;
        let mut files_checked = 1;
        self.builder.close_segment();
        let end = loop {
            check_stop(self.options)?;
            let lexing = self.builder.lexing();
            let mut found = None;
            if let Some(lookahead) = &mut lookahead {
                found = lookahead.next_insert(&reader, lexing, self.store, self.options)?;
            }
            part.known_values = found.map(|insert| insert.values);
            let item = match found {
                Some(insert) => reader.next_within(self.store, insert.bounds)?,
                None => reader.next(self.store, lexing)?,
            };
            if part.files.get(files_checked) == Some(&item.at.file) {
                self.store.check_format(item.at.file)?;
                files_checked += 1;
            }
            if item.scanned == Scanned::End {
                break item.at;
            }
            self.count_read(item.text.len() as u64);
            let is_content = !matches!(item.scanned, Scanned::Sandbox | Scanned::Nothing);
            self.has_seen_anything |= is_content && author != Author::User;
            match &item.scanned {
                Scanned::End | Scanned::Nothing => {}
                Scanned::Comment => self.comment(&item, &mut part)?,
                Scanned::Sandbox => self.is_sandboxed = true,
                Scanned::Source(name) => self.source(name, item.at, item.delimiter)?,
                Scanned::Fault(fault) => self.fault(*fault, item.at)?,
                // With no terminator, the input ended in it.
                Scanned::Statement(0) => self.unterminated_statement(&item, &mut part)?,
                Scanned::Statement(_) => self.statement(&item, &mut part)?,
            }
        };
        self.builder.close_segment();
        self.check_ending(&part, end)
    }

    fn count_read(&mut self, bytes: u64) {
        let steps_before = self.bytes_read / PROGRESS_STEP;
        self.bytes_read += bytes;
        if self.bytes_read / PROGRESS_STEP > steps_before {
            (self.on_progress)(self.bytes_read);
        }
    }

    fn comment(&mut self, item: &Item, part: &mut PartState) -> Result<()> {
        part.completion.comment(item.text, item.at);
        self.builder.provenance.comment(item.text);
        if item.text.starts_with(b"-- MySQLShell dump") && part.author == Author::Unknown {
            let message =
                "a MySQL Shell dump's .sql files hold no rows; give restow its folder for those";
            self.doubt(Problem::refused(message))?;
        }
        if item.text.starts_with(b"-- PostgreSQL database") {
            let message = "the input is a PostgreSQL dump (pg_dump), which restow does not read";
            return Err(self.refusal(message, item.at));
        }
        // The client would take such a file for one comment, load nothing and exit 0.
        let is_line_comment = !item.text.starts_with(b"/*");
        if is_line_comment && memchr::memmem::find(item.text.trim_ascii_end(), b";\r").is_some() {
            return self.fault(Fault::BareReturn, item.at);
        }
        Ok(())
    }

    fn statement(&mut self, item: &Item, part: &mut PartState) -> Result<()> {
        self.statements_left = self.statements_left.saturating_sub(1);
        if self.statements_left == 0 {
            return Err(Problem::failed("enough has been read"));
        }
        let as_read = trim_end(item.text);
        part.completion.statement(as_read, item.at);
        let syntax = Syntax {
            delimiter: item.delimiter,
            lexing: self.builder.lexing(),
        };
        self.check_encoding(as_read, item.at)?;
        let as_sent = self.builder.begin_statement(as_read, item.at);
        if let Some(probe) = &mut self.probe
            && probe.matches(as_read)
        {
            self.builder.close_segment();
            return Ok(());
        }
        let text = Text {
            bytes: &as_sent,
            at: item.at,
            distances: item.start..item.start + item.text.len() as u64,
            syntax,
            author: part.author,
        };
        if !std::ptr::eq(text.bytes, as_read) {
            part.known_values = None;
        }
        if self.builder.add_more_rows(&text, part.known_values) {
            return Ok(());
        }
        let statement = parse::classify(text.bytes, syntax.lexing);
        part.creates += usize::from(matches!(statement, Statement::Create(_)));
        let destinations = self.builder.find_destinations(&statement, as_read, &text);
        match statement {
            Statement::NotSql if self.options.force => self.builder.add_not_sql(&text),
            Statement::NotSql => return Err(self.not_sql(item)),
            Statement::Load(load) if self.builder.wants_rows(&load.table) => {
                let file = self.local_file(&load, item.at, part.author)?;
                self.builder.add_load(load, file, &text);
            }
            statement => {
                if let Statement::Load(load) = &statement {
                    self.note_unselected_file(load, item.at);
                }
                let added = self.builder.add(statement, &text);
                added.map_err(|problem| problem.at(self.store.locate(item.at)))?;
            }
        }
        self.builder.note_destinations(destinations, &text);
        Ok(())
    }
}
