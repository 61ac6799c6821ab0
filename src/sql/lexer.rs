//! The tokens of one statement as the target sees them: comments gone, version comments decided.

use super::dialect::{Comment, Lexing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a bare name, or digits.
    Word,
    QuotedName,
    Text,
    /// `@name`, or the host part of an account.
    UserVariable,
    /// `@@name` or `@@scope.name`.
    SystemVariable,
    Symbol(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub raw: &'a [u8],
    pub start: usize,
    pub in_version_comment: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.raw.len()
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.kind == Kind::Word && self.raw.eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// Whether it is one of these keywords, given with spaces between them.
    pub fn is_any(&self, keywords: &str) -> bool {
        self.kind == Kind::Word
            && keywords
                .as_bytes()
                .split(|&b| b == b' ')
                .any(|word| self.raw.eq_ignore_ascii_case(word))
    }

    pub fn is_symbol(&self, symbol: u8) -> bool {
        self.kind == Kind::Symbol(symbol)
    }

    pub fn is_name(&self) -> bool {
        self.kind == Kind::QuotedName
            || (self.kind == Kind::Word && !self.raw.iter().all(u8::is_ascii_digit))
    }

    /// Whether it is a number without sign or point: `12`, `1e3`, `0x1F` or `0b1`.
    pub fn is_number(&self) -> bool {
        let is_decimal =
            |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        match self.raw {
            _ if self.kind != Kind::Word => false,
            [b'0', b'x', digits @ ..] => {
                !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit)
            }
            [b'0', b'b', digits @ ..] => {
                !digits.is_empty() && digits.iter().all(|b| b"01".contains(b))
            }
            raw => raw.splitn(2, |b| b"eE".contains(b)).all(is_decimal),
        }
    }

    /// The content, without `@` signs, quotes and escapes.
    pub fn value(&self, lexing: Lexing) -> Vec<u8> {
        let raw = match self.kind {
            Kind::UserVariable => &self.raw[1..],
            Kind::SystemVariable => &self.raw[2..],
            _ => self.raw,
        };
        let [quote @ (b'\'' | b'"' | b'`'), inner @ .., _] = raw else {
            return raw.to_vec();
        };
        let escapes = lexing.backslash_escapes && !lexing.quotes_a_name(*quote);
        let mut value = Vec::with_capacity(inner.len());
        let mut rest = inner;
        while !rest.is_empty() {
            let (bytes, used): (&[u8], usize) = match rest {
                [b'\\', b'%' | b'_', ..] if escapes => (&rest[..2], 2),
                [b'\\', escaped, ..] if escapes => (&[unescape(*escaped)], 2),
                [first, _, ..] if first == quote => (&rest[..1], 2),
                _ => (
                    &rest[..lexing.charset.width(rest)],
                    lexing.charset.width(rest),
                ),
            };
            value.extend_from_slice(bytes);
            rest = &rest[used..];
        }
        value
    }

    /// The content in lower case, for things that are compared without regard to case.
    pub fn folded(&self, lexing: Lexing) -> String {
        let value = self.value(lexing);
        let text = lexing.charset.decode(value.clone());
        text.unwrap_or_else(|| String::from_utf8_lossy(&value).into_owned())
            .to_lowercase()
    }
}

/// The byte that a backslash and `escaped` stand for.
pub fn unescape(escaped: u8) -> u8 {
    match escaped {
        b'0' => 0,
        b'b' => 8,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'Z' => 0x1A,
        other => other,
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    pub lexing: Lexing,
    at: usize,
    in_version_comment: bool,
    unclosed: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], lexing: Lexing) -> Self {
        Lexer {
            text,
            lexing,
            at: 0,
            in_version_comment: false,
            unclosed: false,
        }
    }

    /// After the last token: whether a quote or comment was left open.
    pub fn left_open(&self) -> bool {
        self.unclosed || self.in_version_comment
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = &self.text[self.at..];
            self.at += match rest {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..] => {
                    memchr::memchr(b'\n', rest).unwrap_or(rest.len())
                }
                [b'*', b'/', ..] if self.in_version_comment => {
                    self.in_version_comment = false;
                    2
                }
                [b'/', b'*', inner @ ..] => match self.lexing.dialect.comment(inner) {
                    Comment::Runs(marker) => {
                        self.in_version_comment = true;
                        2 + marker
                    }
                    comment => {
                        let length = comment_length(inner, comment == Comment::Skipped);
                        self.unclosed |= length.is_none();
                        2 + length.unwrap_or(inner.len())
                    }
                },
                _ => return,
            };
        }
    }

    fn quoted_end(&mut self, mut at: usize) -> usize {
        let quote = self.text[at];
        while self.text.get(at) == Some(&quote) {
            match self
                .lexing
                .close_quote(self.text, at + 1, self.text.len(), quote)
            {
                Ok(next) => at = next,
                Err(_) => (at, self.unclosed) = (self.text.len(), true),
            }
        }
        at
    }

    fn word_end(&self, mut at: usize, dots: bool) -> usize {
        while self
            .text
            .get(at)
            .is_some_and(|&b| is_word_byte(b) || (dots && b == b'.'))
        {
            at += self.lexing.charset.width(&self.text[at..]);
        }
        at
    }
}

/// The length of a comment's text and its `*/`. A skipped version comment may hold plain ones.
fn comment_length(text: &[u8], nests: bool) -> Option<usize> {
    let mut at = 0;
    loop {
        let close = at + memchr::memmem::find(&text[at..], b"*/")?;
        if !nests || memchr::memmem::find(&text[at..close], b"/*").is_none() {
            return Some(close + 2);
        }
        at = close + 2;
    }
}

fn is_word_byte(b: u8) -> bool {
    b.is_ascii_alphanumeric() || b == b'_' || b == b'$' || b >= 0x80
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks();
        let start = self.at;
        let (kind, end) = match self.text[start..] {
            [] => return None,
            [quote @ (b'\'' | b'"' | b'`'), ..] if self.lexing.quotes_a_name(quote) => {
                (Kind::QuotedName, self.quoted_end(start))
            }
            [b'\'' | b'"', ..] => (Kind::Text, self.quoted_end(start)),
            [b'@', b'@', ..] => (Kind::SystemVariable, self.word_end(start + 2, true)),
            [b'@', b'\'' | b'"' | b'`', ..] => (Kind::UserVariable, self.quoted_end(start + 1)),
            [b'@', ..] => (Kind::UserVariable, self.word_end(start + 1, true)),
            [first, ..] if is_word_byte(first) => (Kind::Word, self.word_end(start, false)),
            [symbol, ..] => (Kind::Symbol(symbol), start + 1),
        };
        self.at = end;
        Some(Token {
            kind,
            raw: &self.text[start..end],
            start,
            in_version_comment: self.in_version_comment,
        })
    }
}
