//! The files that statements name, with `source` or `LOAD DATA LOCAL`, and those that none names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Scanner;
use crate::error::{Problem, Result};
use crate::input::parts::{self, Author, Input, InputPath, Risk};
use crate::input::store::{Content, Position};
use crate::script::builder::CountedFile;
use crate::script::local_file::LineCounter;
use crate::sql::parse::rows::Load;
use crate::sql::split::Delimiter;

const DEEPEST_SOURCE: usize = 16;
/// Files that source each other twice over would otherwise grow without bound within that depth.
const MOST_SOURCES: usize = 100_000;
const HINT_PASSED_OVER: &str = "unpack, rename or move that file, name the files to load one by one, \
    or pass --allow-incomplete to go without it";

impl Scanner<'_> {
    /// Finds a file that the statement at `at` names.
    fn resolve(&self, name: &[u8], at: Position) -> Result<InputPath> {
        if self.is_sandboxed {
            let message = "the dump reads a file after its sandbox line, which forbids that";
            return Err(self.refusal(message, at));
        }
        let outermost = self.sourcing.first().copied().unwrap_or(at.file);
        let name = Path::new(OsStr::from_bytes(name));
        parts::resolve(name, self.store.path(at.file), self.store.path(outermost))
            .map_err(|problem| problem.at(self.store.locate(at)))
    }

    pub(super) fn source(&mut self, name: &[u8], at: Position, delimiter: Delimiter) -> Result<()> {
        self.sources_followed += 1;
        if self.sourcing.len() >= DEEPEST_SOURCE || self.sources_followed > MOST_SOURCES {
            let message = format!(
                "source is nested more than {DEEPEST_SOURCE} deep, or used more than {MOST_SOURCES} times"
            );
            let refusal = self.refusal(message, at);
            return Err(refusal.hint("look for a file that sources itself"));
        }
        let path = self.resolve(name, at)?;
        let file = self.store.open(&path, Content::Text);
        let file = file.map_err(|problem| problem.at(self.store.locate(at)))?;
        self.sourcing.push(at.file);
        self.read(file, delimiter, Author::Unknown, None)?;
        self.sourcing.pop();
        Ok(())
    }

    /// Finds a data file of a dump directory, which may have been compressed or unpacked since its
    /// name was written.
    fn resolve_in_any_compression(&self, name: &[u8], at: Position) -> Result<InputPath> {
        let as_named = self.resolve(name, at);
        if as_named.is_ok() {
            return as_named;
        }
        let stem = name.strip_suffix(b".gz").or(name.strip_suffix(b".zst"));
        for suffix in ["", ".gz", ".zst", ".xz", ".bz2", ".lz4"] {
            let other_name = [stem.unwrap_or(name), suffix.as_bytes()].concat();
            if let Ok(path) = self.resolve(&other_name, at) {
                return Ok(path);
            }
        }
        as_named
    }

    /// Opens the file of a `LOAD DATA LOCAL`, reads it through, and counts its rows.
    pub(super) fn local_file(
        &mut self,
        load: &Load,
        at: Position,
        author: Author,
    ) -> Result<CountedFile> {
        let path;
        let id;
        // Only a dumper is known to write one row to a line, and to end the last.
        let mut counter = None;
        if !author.is_dump_directory() {
            path = self.resolve(&load.file, at)?;
            id = self.store.open(&path, Content::Raw)?;
        } else {
            path = self.resolve_in_any_compression(&load.file, at)?;
            id = self.store.open(&path, Content::Rows)?;
            let chunk_bytes = self.builder.chunk_bytes();
            counter = load
                .layout
                .as_ref()
                .map(|layout| LineCounter::new(layout, chunk_bytes));
        }
        let mut bytes = 0;
        self.store.read_all(id, |piece| {
            self.builder.add_to_fingerprint(piece);
            bytes += piece.len() as u64;
            if let Some(counter) = &mut counter {
                counter.add(piece);
            }
            Ok(())
        })?;
        let rows = counter.as_ref().and_then(LineCounter::rows);
        if self.store.is_cut(id) || (counter.is_some() && rows.is_none()) {
            let message = format!("the data file {path} is cut short");
            return Err(self.refusal(message, at));
        }
        Ok(CountedFile {
            id,
            bytes,
            rows,
            chunk_ends: counter
                .map(|counter| counter.chunk_ends)
                .unwrap_or_default(),
        })
    }

    pub(super) fn note_unselected_file(&mut self, load: &Load, at: Position) {
        let path = self.resolve_in_any_compression(&load.file, at);
        self.unselected_files.extend(path);
    }

    /// Only after the last statement is it known which of a directory's other files were read.
    pub(super) fn check_passed_over(&mut self, input: &Input) -> Result<()> {
        // The files that statements name are opened under their real paths.
        let opened: HashSet<&InputPath> = self.store.paths().collect();
        let mut unread = Vec::new();
        for file in &input.passed_over {
            let real_path = file.path.real().unwrap_or_else(|| file.path.clone());
            if !opened.contains(&real_path)
                && !opened.contains(&file.path)
                && !self.unselected_files.contains(&real_path)
            {
                unread.push(file);
            }
        }
        for alike in unread.chunk_by(|one, next| (one.cause, one.risk) == (next.cause, next.risk)) {
            let first = alike[0];
            let message = match alike.len() - 1 {
                0 => format!("{} is not loaded: {}", first.path, first.cause),
                more => format!(
                    "{} is not loaded, nor are {more} more: {}",
                    first.path, first.cause
                ),
            };
            match first.risk {
                Risk::MissingData => {
                    self.incomplete(Problem::refused(message).hint(HINT_PASSED_OVER))?
                }
                Risk::PutAside => self.doubt(Problem::refused(message))?,
            }
        }
        Ok(())
    }
}
