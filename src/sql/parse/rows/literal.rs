//! Rows as dumpers write them, read without the lexer. Nearly every byte of a dump passes through here.

use crate::sql::dialect::Lexing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    Number,
    Text,
    /// Hexadecimal, bits, or a string with a character set before it.
    Other,
}

/// Calls `each` with every value's position in its row, its kind and its text. Gives up, with `false`,
/// at anything that is not a literal or when `each` says so.
#[inline]
pub fn literals(
    text: &[u8],
    lexing: Lexing,
    mut each: impl FnMut(usize, Literal, &[u8]) -> bool,
) -> bool {
    let rows = RowText { text, lexing };
    let mut at = 0;
    while rows.byte(at) == b'(' {
        let mut position = 0;
        loop {
            let start = rows.skip_blanks(at + 1);
            let Some(found) = rows.literal(start) else {
                return false;
            };
            if !each(position, found.kind, &text[start..found.end]) {
                return false;
            }
            at = rows.skip_blanks(found.end);
            if rows.byte(at) != b',' {
                break;
            }
            position += 1;
        }
        if rows.byte(at) != b')' {
            return false;
        }
        at = rows.skip_blanks(at + 1);
        if rows.byte(at) != b',' {
            return at == text.len();
        }
        at = rows.skip_blanks(at + 1);
    }
    false
}

struct RowText<'a> {
    text: &'a [u8],
    lexing: Lexing,
}

struct FoundLiteral {
    kind: Literal,
    end: usize,
}

impl RowText<'_> {
    /// Past the end it gives a zero, which no rule accepts.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn skip_while(&self, mut at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        while wanted(self.byte(at)) {
            at += 1;
        }
        at
    }

    #[inline]
    fn skip_blanks(&self, at: usize) -> usize {
        self.skip_while(at, |b| matches!(b, b' ' | b'\n' | b'\t' | b'\r'))
    }

    #[inline(always)]
    fn literal(&self, start: usize) -> Option<FoundLiteral> {
        let found = |kind, end| Some(FoundLiteral { kind, end });
        match [self.byte(start), self.byte(start + 1)] {
            [b'\'', _] => found(Literal::Text, self.string_end(start)?),
            [b'"', _] if !self.lexing.ansi_quotes => found(Literal::Text, self.string_end(start)?),
            [b'0', b'x' | b'b'] => found(
                Literal::Other,
                self.skip_while(start + 2, |b| b.is_ascii_hexdigit()),
            ),
            [b'0'..=b'9', _] | [b'-', b'0'..=b'9'] => {
                found(Literal::Number, self.number_end(start))
            }
            [b'x' | b'X' | b'b' | b'B' | b'N', b'\''] => {
                found(Literal::Other, self.string_end(start + 1)?)
            }
            [b'N' | b'n', _]
                if self
                    .text
                    .get(start..start + 4)?
                    .eq_ignore_ascii_case(b"NULL") =>
            {
                found(Literal::Null, start + 4)
            }
            [b'_', _] => {
                let charset_end = self.skip_while(start + 1, |b| b.is_ascii_alphanumeric());
                let quote = self.skip_blanks(charset_end);
                if self.byte(quote) != b'\'' {
                    return None;
                }
                found(Literal::Other, self.string_end(quote)?)
            }
            _ => None,
        }
    }

    #[inline]
    fn number_end(&self, start: usize) -> usize {
        let end = self.skip_while(start + 1, |b| b.is_ascii_digit() || b == b'.');
        match [self.byte(end), self.byte(end + 1)] {
            [b'e' | b'E', b'+' | b'-' | b'0'..=b'9'] => {
                self.skip_while(end + 2, |b| b.is_ascii_digit())
            }
            _ => end,
        }
    }

    #[inline]
    fn string_end(&self, mut at: usize) -> Option<usize> {
        let quote = self.byte(at);
        while self.byte(at) == quote {
            at = self
                .lexing
                .close_quote(self.text, at + 1, self.text.len(), quote)
                .ok()?;
        }
        Some(at)
    }
}
