//! The one pass over the input: reads every part, follows `source`, and refuses what is damaged.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::boilerplate::Frame;
use super::lower::{Lowering, Scan, Text};
use super::step::{LocalFile, Syntax};
use crate::error::{Exit, Problem, Result};
use crate::input::parts::{self, Author, Input};
use crate::input::reader::{Item, Reader};
use crate::input::store::{Content, FileId, Position, Store};
use crate::options::Options;
use crate::sql::parse::rows::Load;
use crate::sql::parse::{self, Statement};
use crate::sql::split::{Delimiter, Fault, Found, trim_end};
use crate::target::Profile;

const DEEPEST_SOURCE: usize = 16;
/// Files that source each other twice over would otherwise grow without bound within that depth.
const MOST_SOURCES: usize = 100_000;

struct Scanner<'a> {
    store: &'a mut Store,
    options: &'a Options,
    lowering: Lowering<'a>,
    /// The files being read, outermost first.
    open: Vec<FileId>,
    sourced: usize,
    sandboxed: bool,
    saw_anything: bool,
}

pub fn scan(
    script: &Input,
    store: &mut Store,
    profile: &Profile,
    options: &Options,
) -> Result<Scan> {
    let lowering = Lowering::new(profile, &options.selection)?;
    let mut scanner = Scanner {
        store,
        options,
        lowering,
        open: Vec::new(),
        sourced: 0,
        sandboxed: false,
        saw_anything: false,
    };
    for gap in &script.gaps {
        scanner.incomplete(gap.clone())?;
    }
    for part in &script.parts {
        let file = part.open(scanner.store)?;
        scanner.read(file, part.delimiter, part.author)?;
    }
    if !scanner.saw_anything {
        let names: Vec<_> = options
            .inputs
            .iter()
            .map(|input| input.display().to_string())
            .collect();
        scanner.incomplete(Problem::refused(format!(
            "the input is empty: {}",
            names.join(" ")
        )))?;
    }
    for recorded in &script.recorded {
        let Some(rows) = scanner.lowering.record(recorded) else {
            continue;
        };
        let (name, wanted) = (
            format!("{}.{}", recorded.database, recorded.table),
            recorded.rows,
        );
        let message = format!(
            "the dump is incomplete: {name} should have {wanted} rows, and its files hold {rows}"
        );
        scanner.incomplete(Problem::refused(message).at(recorded.at.clone()))?;
    }
    scanner.lowering.finish()
}

impl Scanner<'_> {
    /// Refuses the input, unless the user allows it to be incomplete.
    fn incomplete(&mut self, problem: Problem) -> Result<()> {
        if !self.options.selection.allow_incomplete {
            return Err(problem.hint(
                "get a whole dump, or pass --allow-incomplete to load the whole statements that are there",
            ));
        }
        let at = problem.at.map(|at| format!(" ({at})")).unwrap_or_default();
        self.lowering.warn(format!("{}{at}", problem.message));
        Ok(())
    }

    fn refuse(&self, message: impl Into<String>, at: Position) -> Problem {
        Problem::refused(message).at(self.store.locate(at))
    }

    fn read(&mut self, first: FileId, delimiter: Delimiter, author: Author) -> Result<()> {
        let files = parts::joined_files(self.store, first);
        let mut unchecked = files.iter().copied().peekable();
        let mut reader = Reader::new(Position::start_of(first), None, delimiter);
        let (mut frame, mut defines) = (Frame::default(), false);
        self.store.check_format(first)?;
        unchecked.next();
        self.lowering.close_step();
        let end = loop {
            if let Some(exit) = self.options.stop.requested() {
                return Err(Problem::new(
                    exit,
                    "stopped while reading the input; the target was not touched",
                ));
            }
            let lexing = self.lowering.lexing();
            let item = reader.next(self.store, lexing)?;
            while let Some(file) = unchecked.next_if(|&file| file == item.at.file) {
                self.store.check_format(file)?;
            }
            let at = item.at;
            self.saw_anything |= item.found != Found::End;
            let cut = |store: &Store| files.iter().any(|&file| store.is_cut(file));
            match &item.found {
                Found::End => break at,
                Found::Nothing => {}
                Found::Comment => self.comment(&item, &mut frame)?,
                Found::Sandbox => self.sandboxed = true,
                Found::Source(name) => self.source(name, at, item.delimiter)?,
                Found::Fault(fault) => self.fault(*fault, at)?,
                Found::Statement(0)
                    if cut(self.store)
                        || frame.unfinished().is_some()
                        || parse::is_cut(item.text, lexing)
                        || (matches!(author, Author::Dumper | Author::DumperSchema)
                            && !item.text.ends_with(b";")) =>
                {
                    // Text that is no SQL at all is better named as that.
                    if !cut(self.store) && frame.unfinished().is_none() && author == Author::Unknown
                    {
                        self.check_sql(&parse::classify(item.text, lexing), &item)
                            .or_else(|not_sql| {
                                if self.lowering.is_empty() {
                                    Err(not_sql)
                                } else {
                                    Ok(())
                                }
                            })?;
                    }
                    self.incomplete(
                        self.refuse("the input is cut short in the middle of a statement", at),
                    )?;
                }
                Found::Statement(_) => {
                    let text = trim_end(item.text);
                    frame.statement(text, at);
                    defines |= self.statement(&item, text, frame.is_probe(text), author)?;
                }
            }
        };
        self.lowering.close_step();
        if let Some(&file) = files.iter().find(|&&file| self.store.is_cut(file)) {
            let at = if file == end.file {
                end
            } else {
                Position::start_of(file)
            };
            return self.incomplete(self.refuse(
                "the input is cut short: its compressed or encoded stream has no end",
                at,
            ));
        }
        if let Some(header) = frame.unfinished() {
            let header = self.store.locate(header);
            let message = format!(
                "the dump is incomplete: it has a dumper's header ({header}) and no trailer"
            );
            return self.incomplete(self.refuse(message, end));
        }
        if author == Author::DumperSchema && !defines {
            return self.incomplete(self.refuse(
                "the dump is incomplete: this schema file defines nothing",
                end,
            ));
        }
        Ok(())
    }

    fn comment(&mut self, item: &Item, frame: &mut Frame) -> Result<()> {
        frame.comment(item.text, item.at);
        if item.text.starts_with(b"-- PostgreSQL database") {
            return Err(self.refuse(
                "the input is a PostgreSQL dump (pg_dump), which restow does not read",
                item.at,
            ));
        }
        // The client would take such a file for one comment, load nothing and exit 0.
        if !item.text.starts_with(b"/*")
            && memchr::memmem::find(item.text.trim_ascii_end(), b";\r").is_some()
        {
            return self.fault(Fault::BareReturn, item.at);
        }
        Ok(())
    }

    fn fault(&mut self, fault: Fault, at: Position) -> Result<()> {
        let message = match fault {
            Fault::OpenQuote(quote) => {
                let message = format!(
                    "the input is cut short, or a quote ({}) in this statement is never closed",
                    char::from(quote)
                );
                return self.incomplete(self.refuse(message, at));
            }
            Fault::OpenComment => {
                return self
                    .incomplete(self.refuse("the input is cut short, or a comment is never closed", at));
            }
            Fault::ShellEscape => "the input holds a shell command, and restow runs none".into(),
            Fault::Command(letter) => {
                format!(
                    "a backslash outside quotes (\\{}) is a client command, which restow does not run",
                    letter.escape_ascii()
                )
            }
            Fault::BareReturn => {
                "lines end in a carriage return alone, which hides statements; convert them to LF or CRLF"
                    .into()
            }
            Fault::BadDelimiter => "a DELIMITER has at most 16 characters, and no backslash".into(),
        };
        Err(self.refuse(message, at))
    }

    fn check_sql(&self, statement: &Statement, item: &Item) -> Result<()> {
        if *statement != Statement::NotSql {
            return Ok(());
        }
        let line = item.text.split(|&b| b == b'\n').next().unwrap_or_default();
        let word = line
            .split(u8::is_ascii_whitespace)
            .next()
            .unwrap_or_default();
        // A dumper's own complaint is worth showing whole. Other text could hold a secret.
        let complaint = word.ends_with(b"dump:") || word.ends_with(b"dump.exe:");
        let shown = if complaint {
            &line[..line.len().min(200)]
        } else {
            &word[..word.len().min(24)]
        };
        let cause = if complaint {
            "the dumper failed, and wrote"
        } else {
            "this is not SQL: no statement starts with"
        };
        Err(self.refuse(
            format!(
                "{cause} \"{}\"",
                String::from_utf8_lossy(shown).escape_debug()
            ),
            item.at,
        ))
    }

    /// Says whether the statement defines something.
    fn statement(
        &mut self,
        item: &Item,
        text: &[u8],
        is_probe: bool,
        author: Author,
    ) -> Result<bool> {
        let syntax = Syntax {
            delimiter: item.delimiter,
            lexing: self.lowering.lexing(),
        };
        let rewritten = self.lowering.rewrite(text);
        let text = Text {
            bytes: &rewritten,
            at: item.at,
            range: item.start..item.start + item.text.len() as u64,
            syntax,
            author,
        };
        if self.lowering.more_rows(&text) {
            return Ok(false);
        }
        let statement = if is_probe {
            Statement::Empty
        } else {
            parse::classify(text.bytes, syntax.lexing)
        };
        self.check_sql(&statement, item)?;
        let defines = matches!(statement, Statement::Create(_));
        match statement {
            Statement::Load(load) if self.lowering.wants_rows(&load.table) => {
                let (file, rows) = self.local_file(&load, item.at, author)?;
                self.lowering.load(load, file, rows, &text);
            }
            statement => self.lowering.statement(statement, &text),
        }
        let Some(objection) = self.lowering.objection.take() else {
            return Ok(defines);
        };
        Err(Problem::new(Exit::Usage, objection)
            .at(self.store.locate(item.at))
            .hint("select all of its tables, or none"))
    }

    fn resolve(&self, name: &[u8], at: Position) -> Result<PathBuf> {
        if self.sandboxed {
            return Err(self.refuse(
                "the dump reads a file after its sandbox line, which forbids that",
                at,
            ));
        }
        let dump = self
            .store
            .path(self.open.first().copied().unwrap_or(at.file));
        let name = Path::new(std::ffi::OsStr::from_bytes(name));
        parts::resolve(name, self.store.path(at.file), dump)
            .map_err(|problem| problem.at(self.store.locate(at)))
    }

    fn source(&mut self, name: &[u8], at: Position, delimiter: Delimiter) -> Result<()> {
        self.sourced += 1;
        if self.open.len() >= DEEPEST_SOURCE || self.sourced > MOST_SOURCES {
            let message = format!(
                "source is nested more than {DEEPEST_SOURCE} deep, or used more than {MOST_SOURCES} times"
            );
            return Err(self
                .refuse(message, at)
                .hint("look for a file that sources itself"));
        }
        let path = self.resolve(name, at)?;
        let file = self
            .store
            .open(&path, Content::Sql)
            .map_err(|problem| problem.at(self.store.locate(at)))?;
        self.open.push(at.file);
        self.read(file, delimiter, Author::Unknown)?;
        self.open.pop();
        Ok(())
    }

    /// Opens the file of a `LOAD DATA LOCAL`, reads it through, and counts its rows.
    fn local_file(
        &mut self,
        load: &Load,
        at: Position,
        author: Author,
    ) -> Result<(LocalFile, u64)> {
        // A directory may have been compressed or unpacked since the name was written.
        let stem = [&b".gz"[..], b".zst"]
            .iter()
            .find_map(|suffix| load.file.strip_suffix(*suffix))
            .unwrap_or(&load.file);
        let suffixes: &[&[u8]] = if author == Author::Unknown {
            &[]
        } else {
            &[b"", b".gz", b".zst", b".xz"]
        };
        let path = self.resolve(&load.file, at).or_else(|missing| {
            suffixes
                .iter()
                .find_map(|suffix| self.resolve(&[stem, suffix].concat(), at).ok())
                .ok_or(missing)
        })?;
        let id = self.store.open(
            &path,
            if author == Author::Unknown {
                Content::Raw
            } else {
                Content::Rows
            },
        )?;
        let (mut bytes, mut lines, mut escaped, mut last) = (0, 0u64, false, b'\n');
        self.store.read_all(id, |piece| {
            self.lowering.fingerprint(piece);
            let mut next = usize::from(escaped);
            for at in memchr::memchr2_iter(b'\n', b'\\', piece) {
                if at >= next {
                    lines += u64::from(piece[at] == b'\n');
                    next = at + 1 + usize::from(piece[at] == b'\\');
                }
            }
            (escaped, bytes, last) = (
                next > piece.len(),
                bytes + piece.len() as u64,
                piece[piece.len() - 1],
            );
            Ok(())
        })?;
        // Only a dumper is known to escape every line feed inside a value.
        let header = load.skipped_lines.filter(|_| author != Author::Unknown);
        if self.store.is_cut(id) || (header.is_some() && last != b'\n') {
            return Err(self.refuse(format!("the data file {} is cut short", path.display()), at));
        }
        Ok((
            LocalFile {
                id,
                bytes,
                counted: header.is_some(),
            },
            lines.saturating_sub(header.unwrap_or(lines)),
        ))
    }
}
