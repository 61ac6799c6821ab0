//! The state machine that follows quotes and comments to a statement's terminator.

use memchr::memmem;

use super::command::client_command;
use super::delimiter::Delimiter;
use super::scanned::{Fault, Piece, Scanned};
use crate::sql::dialect::{Comment, Lexing};

/// The longest client command, such as `source PATH`, that is recognised.
const LONGEST_COMMAND: usize = 4096;
/// More than any delimiter or comment opener: nothing is judged with fewer bytes in sight.
const LOOKAHEAD: usize = 64;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// It ends up in a dump that was written through a terminal.
const PASSWORD_PROMPT: &[u8] = b"Enter password:";
/// Old editors on DOS end a file with Ctrl-Z.
const DOS_END_OF_FILE: u8 = 0x1A;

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
    /// Whether an open comment is part of a statement, or stands between two.
    in_statement: bool,
    /// The bytes at which code must be looked at more closely.
    stops: [bool; 256],
}

impl Splitter {
    pub fn new(delimiter: Delimiter) -> Splitter {
        let mut stops = [false; 256];
        // These can start a character whose second byte looks like ASCII.
        stops[0x81..].fill(true);
        for &byte in b"'\"`-#/\\" {
            stops[usize::from(byte)] = true;
        }
        stops[usize::from(delimiter.first_byte())] = true;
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
    pub fn scan(&mut self, text: &[u8], last: bool, lexing: Lexing) -> (usize, Option<Scanned>) {
        let limit = if last {
            text.len()
        } else {
            text.len().saturating_sub(LOOKAHEAD)
        };
        let mut at = 0;
        if self.state == State::Between {
            if !last && text.len() < LONGEST_COMMAND {
                return (0, None);
            }
            if let Some(piece) = self.scan_between_statements(text, lexing) {
                return (piece.length, Some(piece.found));
            }
            // The star of the opener must not count as that of the closer.
            if self.state == State::BlockComment {
                at = b"/*".len();
            }
        }
        while at < limit {
            // `Ok` is the place after a quote or comment, and `Err` the place from which to search on.
            let closed = match self.state {
                State::Quote(quote) => lexing.close_quote(text, at, limit, quote),
                State::LineComment => match memchr::memchr(b'\n', &text[at..limit]) {
                    Some(offset) => Ok(at + offset + 1),
                    None => Err(limit),
                },
                State::BlockComment => {
                    match memmem::find(&text[at..text.len().min(limit + 1)], b"*/") {
                        Some(offset) => Ok(at + offset + 2),
                        None => Err(limit),
                    }
                }
                State::Code | State::Between => {
                    match self.scan_code(text, &mut at, limit, lexing) {
                        Some(found) => return self.finish(at, found),
                        None => continue,
                    }
                }
            };
            match closed {
                Ok(next) if !self.in_statement => return self.finish(next, Scanned::Comment),
                Ok(next) => {
                    at = next;
                    self.state = State::Code;
                }
                Err(next) => at = next,
            }
        }
        if !last {
            return (at, None);
        }
        let found = match self.state {
            State::Quote(quote) => Scanned::Fault(Fault::OpenQuote(quote)),
            State::BlockComment => Scanned::Fault(Fault::OpenComment),
            _ if self.in_statement => Scanned::Statement(0),
            _ => Scanned::Comment,
        };
        self.finish(at, found)
    }

    fn finish(&mut self, used: usize, found: Scanned) -> (usize, Option<Scanned>) {
        self.state = State::Between;
        self.in_statement = false;
        (used, Some(found))
    }

    /// Moves `at` through code to the next byte that may matter, and deals with that.
    #[inline]
    fn scan_code(
        &mut self,
        text: &[u8],
        at: &mut usize,
        limit: usize,
        lexing: Lexing,
    ) -> Option<Scanned> {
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
        match *rest {
            [first, ..] if first == self.delimiter.first_byte() && rest.starts_with(delimiter) => {
                *at += delimiter.len();
                return Some(Scanned::Statement(delimiter.len()));
            }
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                self.state = State::Quote(quote);
                *at += 1;
            }
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..] => {
                self.state = State::LineComment;
                *at += 1;
            }
            // The client looks for quotes and delimiters inside version comments, run or not.
            [b'/', b'*', ..] if lexing.dialect.comment(&rest[2..]) == Comment::Plain => {
                self.state = State::BlockComment;
                *at += 2;
            }
            [b'\\', letter, ..] if !letter.is_ascii_whitespace() => {
                *at += 2;
                return backslash_command(letter);
            }
            _ => *at += lexing.charset.width(rest),
        }
        None
    }

    /// Gives whatever can stand between statements. With `None`, a comment or a statement has been opened.
    fn scan_between_statements(&mut self, text: &[u8], lexing: Lexing) -> Option<Piece> {
        let text = &text[..text.len().min(LONGEST_COMMAND)];
        if let Some(length) = self.ignored_length(text) {
            return Some(Piece {
                length,
                found: Scanned::Nothing,
            });
        }
        match text {
            [] => {
                return Some(Piece {
                    length: 0,
                    found: Scanned::End,
                });
            }
            [b'#', ..] | [b'-', b'-', ..] => self.state = State::LineComment,
            [b'/', b'*', inner @ ..] => {
                if let Some(length) = sandbox_line_length(text) {
                    return Some(Piece {
                        length,
                        found: Scanned::Sandbox,
                    });
                }
                if lexing.dialect.comment(inner) == Comment::Plain {
                    self.state = State::BlockComment;
                } else {
                    self.open_statement();
                }
            }
            // No command starts as INSERT does, and those are most of a dump.
            [b'I', b'N', ..] => self.open_statement(),
            _ => match self.scan_command(text) {
                Some(piece) => return Some(piece),
                None => self.open_statement(),
            },
        }
        None
    }

    fn open_statement(&mut self) {
        self.state = State::Code;
        self.in_statement = true;
    }

    /// The length of something at the start of `text` that means nothing between statements.
    fn ignored_length(&self, text: &[u8]) -> Option<usize> {
        let blanks = text.iter().take_while(|b| b.is_ascii_whitespace()).count();
        if blanks > 0 {
            return Some(blanks);
        }
        for ignored in [BYTE_ORDER_MARK, PASSWORD_PROMPT, self.delimiter.as_bytes()] {
            if text.starts_with(ignored) {
                return Some(ignored.len());
            }
        }
        match text {
            // The client drops a backslash that ends a line, so it starts no statement.
            [b'\\'] | [b'\\', b'\n', ..] | [DOS_END_OF_FILE] => Some(1),
            _ => None,
        }
    }

    fn scan_command(&mut self, text: &[u8]) -> Option<Piece> {
        let mut delimiter = self.delimiter;
        let mut piece = client_command(text, &mut delimiter)?;
        if delimiter != self.delimiter {
            *self = Splitter::new(delimiter);
        }
        if text[..piece.length].trim_ascii_end().contains(&b'\r') {
            piece.found = Scanned::Fault(Fault::BareReturn);
        }
        Some(piece)
    }
}

/// What a backslash and this letter do in code. With `None` they are part of the statement.
fn backslash_command(letter: u8) -> Option<Scanned> {
    match letter {
        b'g' | b'G' => Some(Scanned::Statement(2)),
        // The first is NULL, and the second is turned into SET NAMES before it is sent.
        b'N' | b'C' => None,
        b'!' => Some(Scanned::Fault(Fault::ShellEscape)),
        _ => Some(Scanned::Fault(Fault::Command(letter))),
    }
}

fn sandbox_line_length(text: &[u8]) -> Option<usize> {
    if !text.starts_with(b"/*!999999\\-") && !text.starts_with(b"/*M!999999\\-") {
        return None;
    }
    Some(memmem::find(text, b"*/")? + b"*/".len())
}

/// A statement without the white space and semicolons at its end, which the server drops too.
pub fn trim_end(statement: &[u8]) -> &[u8] {
    let kept = statement
        .iter()
        .rposition(|b| !b.is_ascii_whitespace() && *b != b';');
    &statement[..kept.map_or(0, |last| last + 1)]
}
