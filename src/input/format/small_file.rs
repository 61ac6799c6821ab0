//! Reads a schema or metadata file into memory, ahead of the scan, and finds the statements in it.

use std::io::{self, Read};
use std::ops::Range;

use crate::error::{Problem, Result};
use crate::input::decode::{Content, decode};
use crate::input::disk::unreadable;
use crate::input::path::InputPath;
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::parse::{Create, Statement, classify};
use crate::sql::split::{Delimiter, Scanned, Splitter};

/// Far more than any such file holds. It bounds what a damaged one can cost in memory.
const MAX_BYTES: u64 = 256 << 20;

/// Of a compressed file that is cut short, this returns what is there. The scan reads the file again, and
/// says where it is cut.
pub fn read(path: &InputPath) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = read_into(path, MAX_BYTES, &mut bytes)
        && error.kind() != io::ErrorKind::UnexpectedEof
    {
        return Err(unreadable(path, &error));
    }
    Ok(bytes)
}

/// For a file that the scan does not read again, so that it must be whole.
pub fn read_whole(path: &InputPath) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match read_into(path, MAX_BYTES + 1, &mut bytes) {
        Ok(length) if length as u64 > MAX_BYTES => Err(Problem::refused(format!(
            "{path} has more than 256 MiB, which is too much for what it should hold"
        ))),
        Ok(_) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(Problem::refused(format!("{path} is cut short")))
        }
        Err(error) => Err(unreadable(path, &error)),
    }
}

/// As much of a file's start as can be read.
pub fn read_start(path: &InputPath, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = read_into(path, length, &mut bytes);
    bytes
}

fn read_into(path: &InputPath, length: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let stream = decode(path.open()?, Content::Text).stream;
    stream.take(length).read_to_end(bytes)
}

pub fn default_lexing() -> Lexing {
    Lexing::new(Dialect::MYSQL, Charset::Utf8, "")
}

/// Where each statement of a text lies, without its terminator.
pub fn statements(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut splitter = Splitter::new(Delimiter::SEMICOLON);
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end;
            let (used, found) = splitter.scan(&text[start..], true, default_lexing());
            end += used;
            match found? {
                Scanned::End => return None,
                Scanned::Statement(terminator) => return Some(start..end - terminator),
                _ => {}
            }
        }
    })
}

pub struct FoundCreate<'a> {
    pub create: Create,
    pub text: &'a [u8],
    pub lexing: Lexing,
}

/// The statement, if it is a `CREATE`.
pub fn as_create(text: &[u8]) -> Option<FoundCreate<'_>> {
    // A dump from a server in ANSI_QUOTES mode has its names in double quotes.
    let ansi_lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "ANSI_QUOTES");
    for lexing in [default_lexing(), ansi_lexing] {
        if let Statement::Create(create) = classify(text, lexing) {
            return Some(FoundCreate {
                create,
                text,
                lexing,
            });
        }
    }
    None
}

pub fn first_create(text: &[u8]) -> Option<FoundCreate<'_>> {
    statements(text).find_map(|range| as_create(&text[range]))
}
