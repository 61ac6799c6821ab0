//! The files of a MySQL Shell dump, each of which the metadata may claim once.
//!
//! Names from the metadata are only looked up in the folder's listing, so none can lead out of it.

use std::collections::HashMap;
use std::io::{self, Read};

use super::metadata::{Done, start_of};
use crate::error::{Problem, Result};
use crate::input::contents::{Input, PassedOver, Risk};
use crate::input::disk::unreadable;
use crate::input::format::directory::Directory;
use crate::input::format::{passed_over, text};
use crate::input::path::InputPath;

/// One is enough to refuse the dump, and nobody reads more warnings than these.
const MOST_GAPS: usize = 1000;

pub struct Files {
    unclaimed: HashMap<String, InputPath>,
    /// What the metadata lists, and the folder lacks.
    gaps: Vec<Problem>,
}

impl Files {
    /// A database's name may start with a dot, so hidden files count too.
    pub fn list(folder: &InputPath) -> Result<Files> {
        let mut unclaimed = HashMap::new();
        for path in folder
            .entries()
            .map_err(|error| unreadable(folder, &error))?
        {
            unclaimed.insert(path.file_name(), path);
        }
        let gaps = Vec::new();
        Ok(Files { unclaimed, gaps })
    }

    pub fn claim_if_present(&mut self, name: &str) -> Option<InputPath> {
        self.unclaimed.remove(name)
    }

    /// Notes a gap if the file is missing. `listing` is the file that says it should be there.
    pub fn claim(&mut self, name: &str, listing: &InputPath) -> Option<InputPath> {
        let path = self.claim_if_present(name);
        if path.is_none() {
            self.note_gap(format!("{name} is missing"), listing);
        }
        path
    }

    pub fn note_gap(&mut self, cause: String, listing: &InputPath) {
        if self.gaps.len() < MOST_GAPS {
            let gap = Problem::refused(format!("the dump is incomplete: {cause}"));
            self.gaps.push(gap.at(start_of(listing)));
        }
    }

    /// The files of rows of a table or partition: either one, or `B@0`, `B@1` and so on, with `@@` in the last.
    pub fn claim_rows(
        &mut self,
        basename: &str,
        extension: &str,
        listing: &InputPath,
    ) -> Vec<InputPath> {
        if let Some(whole) = self.claim_if_present(&format!("{basename}.{extension}")) {
            return vec![whole];
        }
        let mut chunks = Vec::new();
        while let Some(chunk) =
            self.claim_if_present(&format!("{basename}@{}.{extension}", chunks.len()))
        {
            chunks.push(chunk);
        }
        let number = chunks.len();
        match self.claim_if_present(&format!("{basename}@@{number}.{extension}")) {
            Some(last) => chunks.push(last),
            None if number == 0 => self.note_gap(
                format!("{basename}.{extension}, or its first chunk, is missing"),
                listing,
            ),
            None => self.note_gap(
                format!("chunk {number} of {basename}.{extension} is missing"),
                listing,
            ),
        }
        chunks
    }

    /// The size that a file of rows must have after decompression. If the dump does not record that, it is
    /// the size that the file has, which still counts toward its table's total.
    pub fn size_of(&mut self, path: &InputPath, done: &Done) -> Result<u64> {
        let name = path.file_name();
        let index = self.claim_if_present(&format!("{name}.idx"));
        if let Some(&size) = done.chunk_file_bytes.get(&name) {
            return Ok(size);
        }
        if let Some(index) = index
            && let Some(size) = last_offset(&index).map_err(|error| unreadable(&index, &error))?
        {
            return Ok(size);
        }
        let size = text::open(path).and_then(|mut rows| io::copy(&mut rows, &mut io::sink()));
        size.map_err(|error| unreadable(path, &error))
    }

    /// Adds the gaps, and the files that nothing has claimed.
    pub fn finish(self, mut directory: Directory, input: &mut Input) {
        input.gaps.extend(self.gaps);
        let is_unclaimed = |path: &InputPath| self.unclaimed.contains_key(&path.file_name());
        directory.other_files.retain(|path| {
            let name = path.file_name();
            is_unclaimed(path) && !name.ends_with(".json") && !name.ends_with(".idx")
        });
        let others = passed_over::with_other_endings(&directory, |name| name.contains('@'));
        input.passed_over.extend(others);
        for file in directory.files {
            if is_unclaimed(&file.path) {
                input.passed_over.push(PassedOver {
                    path: file.path,
                    cause: "the metadata of this MySQL Shell dump does not list it",
                    risk: Risk::MissingData,
                });
            }
        }
        for folder in &directory.folders {
            let below = passed_over::in_folder(folder, Risk::PutAside);
            input.passed_over.extend(below);
        }
    }
}

/// An index is a list of offsets in its file of rows, of which the last is the end.
fn last_offset(index: &InputPath) -> io::Result<Option<u64>> {
    let mut reader = io::BufReader::new(index.open()?);
    let mut offset = [0; 8];
    let mut last = None;
    loop {
        match reader.read_exact(&mut offset) {
            Ok(()) => last = Some(u64::from_be_bytes(offset)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(last),
            Err(error) => return Err(error),
        }
    }
}
