//! Reads rows straight from the dump, taking each literal for the text that the server would show.
//!
//! Dumpers write that very text. The guess may be wrong for any other literal, which only costs time. What must
//! never happen is a guess that matches some other value than the stored one. So a literal that the server reads
//! in a way of its own, such as a number for an ENUM, is not guessed at.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::layout::Class;
use super::sums::{Encoding, HashedRow, Reading, Sink};
use crate::command::dump::Dump;
use crate::error::Result;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::lexer::{Kind, Token};
use crate::sql::parse::rows::{Head, Literal, literals};
use crate::target::Capabilities;
use crate::target::session::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Made,
    /// The sink has some of the rows, and is of no use.
    GivenUp,
}

/// What a segment's session makes of literals.
struct Rules {
    lexing: Lexing,
    encoding: Encoding,
    /// A string reaches its column in the client's character set.
    is_unconverted: bool,
    is_in_read_zone: bool,
}

/// The encoding in which a session's strings can be compared as they stand.
pub fn encoding_for(lexing: Lexing) -> Encoding {
    match lexing.charset {
        Charset::Binary => Encoding::AsStored,
        _ => Encoding::Utf8,
    }
}

pub fn read_segment(
    dump: &Dump,
    id: SegmentId,
    reading: &Reading,
    server: &Capabilities,
    sink: &mut impl Sink,
) -> Result<Guess> {
    let segment = &dump.script.segments[id];
    let SegmentKind::Rows(rows) = &segment.kind else {
        return Ok(Guess::GivenUp);
    };
    let session = dump.script.session(segment);
    let (Some(positions), Some(rules)) = (
        reading.layout.positions(rows.columns.as_deref()),
        Rules::of(session, dump.lexing(id), reading, server),
    ) else {
        return Ok(Guess::GivenUp);
    };
    let mut targets = Vec::new();
    for column in positions {
        let is_compared = reading.columns.contains(&column);
        targets.push(is_compared.then_some((column, reading.layout.columns[column].class)));
    }

    let mut row = HashedRow::new(reading);
    let mut guess = Guess::Made;
    dump.for_each_statement(id, |text, lexing| {
        let mut next_position = 0;
        let take = |position: usize, literal, raw: &[u8]| {
            if position != next_position || position >= targets.len() {
                return false;
            }
            if let Some((column, class)) = targets[position] {
                if literal == Literal::Null {
                    row.set(column, None);
                } else if let Some(value) = rules.value(literal, raw, class) {
                    row.set(column, Some(&value));
                } else {
                    return false;
                }
            }
            next_position = (position + 1) % targets.len();
            if next_position == 0 {
                sink.add(&row);
            }
            true
        };
        let head = Head::parse(text, lexing);
        if head.is_some_and(|head| literals(&text[head.first_row_at..], lexing, take))
            && next_position == 0
        {
            return ControlFlow::Continue(());
        }
        guess = Guess::GivenUp;
        ControlFlow::Break(())
    })?;
    Ok(guess)
}

impl Rules {
    fn of(
        session: &Session,
        lexing: Lexing,
        reading: &Reading,
        server: &Capabilities,
    ) -> Option<Rules> {
        let client = session.text("character_set_client", server);
        let connection = session
            .text("collation_connection", server)
            .split('_')
            .next()?;
        // swe7 has letters in the place of some of ASCII's punctuation, and sjis a yen for the backslash.
        let has_own_ascii = client.eq_ignore_ascii_case("swe7") || lexing.charset.hides_ascii();
        if has_own_ascii
            || encoding_for(lexing) != reading.encoding
            || session.has_mode(&["EMPTY_STRING_IS_NULL", "ORACLE"], server)
        {
            return None;
        }
        Some(Rules {
            lexing,
            encoding: reading.encoding,
            is_unconverted: client.eq_ignore_ascii_case(connection),
            is_in_read_zone: session.text("time_zone", server) == reading.time_zone,
        })
    }

    fn value<'a>(&self, literal: Literal, raw: &'a [u8], class: Class) -> Option<Cow<'a, [u8]>> {
        match (literal, class) {
            (_, Class::Timestamp) if !self.is_in_read_zone => None,
            (Literal::Number, Class::Integer | Class::Number | Class::Float) => Some(raw.into()),
            (Literal::Number, Class::Bit) => as_bits(raw, 10),
            (Literal::Text, _) => {
                let value = self.string(raw);
                let is_kept = match class {
                    Class::Bit | Class::Bytes => self.is_unconverted,
                    _ => self.is_unconverted && self.reads_back(&value, self.lexing.charset),
                };
                (is_kept || value.is_ascii()).then_some(value)
            }
            (Literal::Other, Class::Bit | Class::Bytes) => match raw {
                [b'0', b'x', digits @ ..] | [b'x' | b'X', b'\'', digits @ .., b'\''] => {
                    from_hex(digits)
                }
                [b'0', b'b', digits @ ..] | [b'b' | b'B', b'\'', digits @ .., b'\'']
                    if class == Class::Bit =>
                {
                    as_bits(digits, 2)
                }
                _ => Some(self.string(raw.strip_prefix(b"_binary")?.trim_ascii_start())),
            },
            (Literal::Other, Class::Text | Class::Set) if self.encoding == Encoding::Utf8 => {
                let value = self.string(raw.strip_prefix(b"N")?);
                self.reads_back(&value, Charset::Utf8Mb3).then_some(value)
            }
            _ => None,
        }
    }

    /// Whether text in this character set comes back from its column as the same bytes.
    fn reads_back(&self, value: &[u8], charset: Charset) -> bool {
        match charset {
            Charset::Binary => true,
            Charset::Utf8 | Charset::Utf8Mb3 => charset.is_surely_valid(value),
            _ => false,
        }
    }

    /// `raw` has its quotes.
    fn string<'a>(&self, raw: &'a [u8]) -> Cow<'a, [u8]> {
        if let [quote, inner @ .., _] = raw
            && memchr::memchr2(*quote, b'\\', inner).is_none()
        {
            return inner.into();
        }
        let token = Token {
            kind: Kind::Text,
            keyword: None,
            raw,
            start: 0,
            in_version_comment: false,
        };
        token.value(self.lexing).into()
    }
}

fn as_bits(digits: &[u8], radix: u32) -> Option<Cow<'static, [u8]>> {
    let number = u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?;
    Some(number.to_be_bytes().to_vec().into())
}

fn from_hex(digits: &[u8]) -> Option<Cow<'static, [u8]>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(digits.len() / 2);
    for pair in digits.chunks(2) {
        bytes.push((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8);
    }
    Some(bytes.into())
}
