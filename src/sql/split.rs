//! Finds where statements end, as the mysql client does, in input that arrives piece by piece.

use super::dialect::{Comment, Lexing};

/// The longest client command, such as `source PATH`, that is recognised.
const LINE: usize = 4096;
/// More than any delimiter or comment opener: nothing is judged with fewer bytes in sight.
const LOOKAHEAD: usize = 64;

/// Lines that dumpers print on standard error, which end up in dumps saved with `2>&1`.
const WARNINGS: [&[u8]; 9] = [
    b"mysqldump: [Warning]",
    b"mysqldump.exe: [Warning]",
    b"mysqldump: Deprecated program name",
    b"mysqldump: Error: 'Access denied; you need (at least one of) the PROCESS privilege",
    b"Warning: Using a password",
    b"Warning: A partial dump from a server",
    b"In order to ensure a consistent backup of the database",
    b"WARNING: option --ssl-verify-server-cert",
    b"WARNING: --",
];

/// What ends a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Delimiter {
    bytes: [u8; 16],
    len: u8,
}

impl Delimiter {
    pub const SEMICOLON: Delimiter = Delimiter {
        bytes: *b";...............",
        len: 1,
    };
    /// mydumper's rule for stored programs: only a semicolon directly before a line end counts.
    pub const LINE_END: Delimiter = Delimiter {
        bytes: *b";\n..............",
        len: 2,
    };

    fn new(text: &[u8]) -> Option<Delimiter> {
        let mut bytes = [b'.'; 16];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        (!text.is_empty() && !text.contains(&b'\\')).then_some(Delimiter {
            bytes,
            len: text.len() as u8,
        })
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// What the bytes since the last find turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// White space, an empty statement, `DELIMITER`, a byte order mark or a dumper's warning.
    Nothing,
    Comment,
    /// A statement, followed by a terminator of this length; 0 at the end of the input.
    Statement(usize),
    /// `source FILE` or `\. FILE`.
    Source(Vec<u8>),
    /// MariaDB's line that forbids reading files from here on.
    Sandbox,
    Fault(Fault),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    OpenQuote(u8),
    OpenComment,
    ShellEscape,
    /// A backslash command that makes no sense in a restore.
    Command(u8),
    BadDelimiter,
    /// A command's line goes on after a carriage return, and would swallow what follows.
    BareReturn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Between,
    Code,
    Quote(u8),
    LineComment,
    BlockComment,
}

pub struct Splitter {
    delimiter: Delimiter,
    state: State,
    in_statement: bool,
    /// The bytes at which code must be looked at more closely.
    stops: [bool; 256],
}

impl Splitter {
    pub fn new(delimiter: Delimiter) -> Splitter {
        let mut stops = [false; 256];
        stops[0x81..].fill(true);
        for &b in b"'\"`-#/\\".iter().chain(&delimiter.bytes[..1]) {
            stops[usize::from(b)] = true;
        }
        Splitter {
            delimiter,
            state: State::Between,
            in_statement: false,
            stops,
        }
    }

    pub fn delimiter(&self) -> Delimiter {
        self.delimiter
    }

    /// Consumes a prefix of `text`, and says how long it was. With `None`, call again with the rest and
    /// more input behind it. `last` says that there is no more.
    pub fn scan(&mut self, text: &[u8], last: bool, lexing: Lexing) -> (usize, Option<Found>) {
        let limit = if last {
            text.len()
        } else {
            text.len().saturating_sub(LOOKAHEAD)
        };
        let mut at = 0;
        if self.state == State::Between {
            if !last && text.len() < LINE {
                return (0, None);
            }
            if let Some((used, found)) = self.between(text, lexing) {
                return (used, Some(found));
            }
            at = if self.state == State::BlockComment {
                2
            } else {
                0
            };
        }
        while at < limit {
            let closed = match self.state {
                State::Quote(quote) => lexing.close_quote(text, at, limit, quote),
                State::LineComment => memchr::memchr(b'\n', &text[at..limit])
                    .map(|i| at + i + 1)
                    .ok_or(limit),
                State::BlockComment => {
                    let window = &text[at..text.len().min(limit + 1)];
                    memchr::memmem::find(window, b"*/")
                        .map(|i| at + i + 2)
                        .ok_or(limit)
                }
                State::Code | State::Between => {
                    match self.code(text, &mut at, limit, lexing) {
                        Some(found) => return self.finish(at, found),
                        None => continue,
                    };
                }
            };
            match closed {
                Ok(next) if !self.in_statement => return self.finish(next, Found::Comment),
                Ok(next) => (at, self.state) = (next, State::Code),
                Err(next) => at = next,
            }
        }
        match self.state {
            _ if !last => (at, None),
            State::Quote(quote) => self.finish(at, Found::Fault(Fault::OpenQuote(quote))),
            State::BlockComment => self.finish(at, Found::Fault(Fault::OpenComment)),
            _ if self.in_statement => self.finish(at, Found::Statement(0)),
            _ => self.finish(at, Found::Comment),
        }
    }

    fn finish(&mut self, used: usize, found: Found) -> (usize, Option<Found>) {
        (self.state, self.in_statement) = (State::Between, false);
        (used, Some(found))
    }

    /// Runs through code until the statement ends, or a quote or comment opens.
    #[inline]
    fn code(&mut self, text: &[u8], at: &mut usize, limit: usize, lexing: Lexing) -> Option<Found> {
        let Some(skipped) = text[*at..limit]
            .iter()
            .position(|&b| self.stops[usize::from(b)])
        else {
            *at = limit;
            return None;
        };
        *at += skipped;
        let rest = &text[*at..];
        let delimiter = self.delimiter.as_bytes();
        let (used, found) = match *rest {
            [first, ..] if first == delimiter[0] && rest.starts_with(delimiter) => {
                (delimiter.len(), Some(Found::Statement(delimiter.len())))
            }
            [quote @ (b'\'' | b'"' | b'`'), ..] => self.enter(State::Quote(quote), 1),
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..] => {
                self.enter(State::LineComment, 1)
            }
            // The client looks for quotes and delimiters inside version comments, run or not.
            [b'/', b'*', ..] if lexing.dialect.comment(&rest[2..]) == Comment::Plain => {
                self.enter(State::BlockComment, 2)
            }
            [b'\\', b'g' | b'G', ..] => (2, Some(Found::Statement(2))),
            [b'\\', b'N' | b'C', ..] => (2, None),
            [b'\\', b'!', ..] => (2, Some(Found::Fault(Fault::ShellEscape))),
            [b'\\', command, ..] if !command.is_ascii_whitespace() => {
                (2, Some(Found::Fault(Fault::Command(command))))
            }
            _ => (lexing.charset.width(rest), None),
        };
        *at += used;
        found
    }

    fn enter(&mut self, state: State, used: usize) -> (usize, Option<Found>) {
        self.state = state;
        (used, None)
    }

    /// Deals with whatever can stand between statements, or opens a comment or a statement.
    fn between(&mut self, text: &[u8], lexing: Lexing) -> Option<(usize, Found)> {
        let text = &text[..text.len().min(LINE)];
        let blank = text.iter().take_while(|b| b.is_ascii_whitespace()).count();
        for skip in [
            &text[..blank],
            b"\xEF\xBB\xBF",
            b"Enter password:",
            self.delimiter.as_bytes(),
        ] {
            if !skip.is_empty() && text.starts_with(skip) {
                return Some((skip.len(), Found::Nothing));
            }
        }
        match text {
            [] => return Some((0, Found::End)),
            // Old editors on DOS end a file with Ctrl-Z.
            [0x1A] => return Some((1, Found::Nothing)),
            [b'#', ..] | [b'-', b'-', ..] => self.state = State::LineComment,
            [b'/', b'*', rest @ ..] => {
                if rest
                    .strip_prefix(b"M")
                    .unwrap_or(rest)
                    .starts_with(b"!999999\\-")
                    && let Some(end) = memchr::memmem::find(text, b"*/")
                {
                    return Some((end + 2, Found::Sandbox));
                }
                self.in_statement = lexing.dialect.comment(rest) != Comment::Plain;
                self.state = if self.in_statement {
                    State::Code
                } else {
                    State::BlockComment
                };
            }
            // No command starts as INSERT does, and those are most of a dump.
            [b'I', b'N', ..] => (self.state, self.in_statement) = (State::Code, true),
            _ => match self.command(text) {
                None => (self.state, self.in_statement) = (State::Code, true),
                Some((used, _)) if text[..used].trim_ascii_end().contains(&b'\r') => {
                    return Some((used, Found::Fault(Fault::BareReturn)));
                }
                found => return found,
            },
        }
        None
    }

    /// Recognises the client's commands, which end with their line.
    fn command(&mut self, text: &[u8]) -> Option<(usize, Found)> {
        let line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
        let after = |word: &[u8]| {
            let (head, rest) = line.split_at_checked(word.len())?;
            let apart = rest
                .first()
                .is_none_or(|b| b.is_ascii_whitespace() || *b == b';');
            (head.eq_ignore_ascii_case(word) && apart).then(|| rest.trim_ascii())
        };
        let delimiter = self.delimiter.as_bytes();
        let found = if let Some(rest) = after(b"delimiter").or(after(b"\\d")) {
            let word = rest
                .split(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            match Delimiter::new(unquoted(word)) {
                Some(delimiter) => *self = Splitter::new(delimiter),
                None if word.is_empty() => {}
                None => return Some((line.len(), Found::Fault(Fault::BadDelimiter))),
            }
            Found::Nothing
        } else if let Some(rest) = after(b"source").or(after(b"\\.")) {
            let end = memchr::memmem::find(rest, delimiter);
            let used = end.map_or(line.len(), |end| {
                line.trim_ascii_end().len() - rest.len() + end
            });
            let path = rest[..end.unwrap_or(rest.len())].trim_ascii();
            return Some((used, Found::Source(unquoted(path).to_vec())));
        } else if after(b"system").is_some() {
            Found::Fault(Fault::ShellEscape)
        } else if after(b"use").or(after(b"\\C")).is_some_and(|name| {
            is_one_name(name) && memchr::memmem::find(name, delimiter).is_none()
        }) {
            return Some((
                text.len().min(line.len() + 1),
                Found::Statement(1.min(text.len() - line.len())),
            ));
        } else if WARNINGS.iter().any(|warning| line.starts_with(warning)) {
            Found::Nothing
        } else {
            return None;
        };
        Some((line.len(), found))
    }
}

fn unquoted(word: &[u8]) -> &[u8] {
    match word {
        [open @ (b'\'' | b'"' | b'`'), inner @ .., close] if open == close => inner,
        _ => word,
    }
}

fn is_one_name(text: &[u8]) -> bool {
    !text.is_empty() && (unquoted(text) != text || !text.iter().any(|b| b" \t'\"`/#\\".contains(b)))
}

/// A statement without the white space and semicolons at its end, which the server drops too.
pub fn trim_end(statement: &[u8]) -> &[u8] {
    let kept = statement
        .iter()
        .rposition(|b| !b.is_ascii_whitespace() && *b != b';');
    &statement[..kept.map_or(0, |last| last + 1)]
}
