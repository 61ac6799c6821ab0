//! Dumpling's CSV, rewritten as INSERTs line for line. So it loads where `LOAD DATA LOCAL` is off, its
//! errors stay errors, and a line number means the same in both.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::input::decode::{Content, Refill, Refilled, Stream, decode};
use crate::input::store::open_regular;
use crate::sql::lexer::unescape;
use crate::sql::names::{NameHash, quote_name};

const STATEMENT: usize = 256 << 10;
/// TiDB takes no longer row.
const LONGEST_ROW: usize = 128 << 20;

type Field = Option<Vec<u8>>;

struct Csv {
    input: BufReader<Stream>,
    quote: u8,
    separator: Vec<u8>,
    head: Vec<u8>,
    /// Lines read, and how many of them the output has matched.
    lines: u64,
    lines_written: u64,
    first_row: Option<Vec<Field>>,
    width: usize,
}

/// `columns` tell a header from a first row. Without them there is a header, as by default.
pub fn as_inserts(path: &Path, table: &str, columns: Option<&[NameHash]>) -> io::Result<Stream> {
    let mut input = BufReader::new(decode(Box::new(open_regular(path)?), Content::Rows)?);
    if input.fill_buf()?.starts_with(b"\xEF\xBB\xBF") {
        input.consume(3);
    }
    let (quote, separator) = dialect(input.fill_buf()?);
    let mut head = format!("INSERT INTO {} ", quote_name(table));
    let mut csv = Csv {
        input,
        quote,
        separator,
        head: Vec::new(),
        lines: 0,
        lines_written: 1,
        first_row: None,
        width: 0,
    };
    if let Some(first) = csv.record()? {
        csv.width = first.len();
        let names: Option<Vec<&str>> = first
            .iter()
            .map(|field| str::from_utf8(field.as_ref()?).ok())
            .collect();
        let is_column =
            |name: &&str| columns.is_none_or(|columns| columns.contains(&NameHash::of(name)));
        match names.filter(|names| names.iter().all(is_column)) {
            Some(names) => {
                head += &format!(
                    "({}) ",
                    names
                        .into_iter()
                        .map(quote_name)
                        .collect::<Vec<_>>()
                        .join(",")
                )
            }
            None => csv.first_row = Some(first),
        }
    }
    csv.head = (head + "VALUES ").into_bytes();
    Ok(Box::new(Refilled::new(csv)))
}

/// The dump records neither its quote nor its separator, but a quoted header shows both.
fn dialect(start: &[u8]) -> (u8, Vec<u8>) {
    let line = start.split(|&b| b == b'\n').next().unwrap_or_default();
    let quote = if line.starts_with(b"'") { b'\'' } else { b'"' };
    let between = line.split(|&b| b == quote).nth(2).filter(|between| {
        line.first() == Some(&quote)
            && (1..=4).contains(&between.len())
            && between
                .iter()
                .all(|b| b"|+;:\t^~#@!$%&*=/<>\x01".contains(b))
    });
    (quote, between.unwrap_or(b",").to_vec())
}

impl Csv {
    fn damaged(&self, cause: &str) -> io::Error {
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("line {} {cause}", self.lines),
        )
    }

    fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        let more = self
            .input
            .by_ref()
            .take(LONGEST_ROW as u64)
            .read_until(b'\n', line)?
            > 0;
        self.lines += u64::from(more);
        if line.len() >= LONGEST_ROW {
            Err(self.damaged("is in a row of more than 128 MiB"))
        } else {
            Ok(more)
        }
    }

    fn record(&mut self) -> io::Result<Option<Vec<Field>>> {
        let mut line = Vec::new();
        // An empty line is a row only where there is one column.
        while line.is_empty() || (self.width != 1 && line.trim_ascii().is_empty()) {
            line.clear();
            if !self.read_line(&mut line)? {
                return Ok(None);
            }
        }
        let (mut fields, mut value) = (Vec::new(), Vec::new());
        let (mut start, mut at, mut quoted) = (0, 0, false);
        loop {
            let goes_on = at == line.len() && (quoted || line.ends_with(b"\\\n"));
            if goes_on && !self.read_line(&mut line)? && quoted {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let rest = &line[at..];
            let ends = !quoted && matches!(rest, [] | [b'\n'] | [b'\r', b'\n']);
            let (byte, used) = match *rest {
                _ if ends || (!quoted && rest.starts_with(&self.separator)) => {
                    let value = std::mem::take(&mut value);
                    fields.push((&line[start..at] != b"\\N").then_some(value));
                    if ends {
                        return Ok(Some(fields));
                    }
                    start = at + self.separator.len();
                    (None, self.separator.len())
                }
                [b'\\', escaped, ..] => (Some(unescape(escaped)), 2),
                [a, b, ..] if quoted && a == self.quote && b == self.quote => (Some(a), 2),
                [a, ..] if a == self.quote && (quoted || at == start) => {
                    quoted = !quoted;
                    (None, 1)
                }
                _ => (rest.first().copied(), 1),
            };
            value.extend(byte);
            at += used;
        }
    }
}

impl Refill for Csv {
    fn refill(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        let mut fault = Ok(());
        while output.len() < STATEMENT {
            let row = match self
                .first_row
                .take()
                .map_or_else(|| self.record(), |row| Ok(Some(row)))
            {
                Ok(Some(row)) if row.len() == self.width => row,
                Ok(Some(_)) if self.input.fill_buf().is_ok_and(<[u8]>::is_empty) => {
                    fault = Err(io::ErrorKind::UnexpectedEof.into());
                    break;
                }
                Ok(Some(row)) => {
                    return Err(self.damaged(&format!(
                        "has {} fields, not {}",
                        row.len(),
                        self.width
                    )));
                }
                other => {
                    fault = other.map(drop);
                    break;
                }
            };
            let first = output.is_empty();
            output.extend_from_slice(if first { b"" } else { b"," });
            output.extend((self.lines_written..self.lines).map(|_| b'\n'));
            self.lines_written = self.lines;
            output.extend_from_slice(if first { &self.head } else { b"" });
            for (position, field) in row.iter().enumerate() {
                output.push(if position == 0 { b'(' } else { b',' });
                write_literal(field.as_deref(), output);
            }
            output.push(b')');
        }
        if !output.is_empty() {
            output.push(b';');
        }
        fault
    }
}

fn write_literal(value: Option<&[u8]>, output: &mut Vec<u8>) {
    let Some(value) = value else {
        return output.extend_from_slice(b"NULL");
    };
    output.extend_from_slice(if str::from_utf8(value).is_ok() {
        b"'"
    } else {
        b"_binary '"
    });
    for &byte in value {
        match byte {
            b'\'' | b'\\' => output.extend([b'\\', byte]),
            b'\n' => output.extend(b"\\n"),
            0 => output.extend(b"\\0"),
            _ => output.push(byte),
        }
    }
    output.push(b'\'');
}
