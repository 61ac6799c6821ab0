//! The tokens of one statement as the target sees them: comments gone, version comments decided.

use super::dialect::{Comment, Lexing};
use super::keyword::Keyword;
use super::names::fold_case;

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
    /// Set for a bare word that spells a keyword, even where it serves as a name.
    pub keyword: Option<Keyword>,
    pub raw: &'a [u8],
    pub start: usize,
    pub in_version_comment: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.raw.len()
    }

    pub fn is(&self, keyword: Keyword) -> bool {
        self.keyword == Some(keyword)
    }

    pub fn is_any(&self, keywords: &[Keyword]) -> bool {
        self.keyword
            .is_some_and(|keyword| keywords.contains(&keyword))
    }

    /// Whether it is this bare word, in any case. This is for words that have no `Keyword`.
    pub fn is_word(&self, word: &str) -> bool {
        self.kind == Kind::Word && self.raw.eq_ignore_ascii_case(word.as_bytes())
    }

    pub fn is_symbol(&self, symbol: u8) -> bool {
        self.kind == Kind::Symbol(symbol)
    }

    pub fn starts_with_digit(&self) -> bool {
        self.raw.first().is_some_and(u8::is_ascii_digit)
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
            let used = match *rest {
                // These keep their backslash, for the sake of LIKE.
                [b'\\', escaped @ (b'%' | b'_'), ..] if escapes => {
                    value.extend_from_slice(&[b'\\', escaped]);
                    2
                }
                [b'\\', escaped, ..] if escapes => {
                    value.push(unescape(escaped));
                    2
                }
                [first, _, ..] if first == *quote => {
                    value.push(first);
                    2
                }
                _ => {
                    let width = lexing.charset.width(rest);
                    value.extend_from_slice(&rest[..width]);
                    width
                }
            };
            rest = &rest[used..];
        }
        value
    }

    /// The content in lower case, for things that are compared without regard to case.
    pub fn folded(&self, lexing: Lexing) -> String {
        let value = self.value(lexing);
        let text = lexing.charset.decode(value.clone());
        fold_case(&text.unwrap_or_else(|| String::from_utf8_lossy(&value).into_owned()))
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
    /// The text is part of a longer one, where a version comment may go on.
    is_excerpt: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], lexing: Lexing) -> Self {
        Lexer {
            text,
            lexing,
            at: 0,
            in_version_comment: false,
            unclosed: false,
            is_excerpt: false,
        }
    }

    /// After the last token: whether a quote or comment was left open.
    pub fn left_open(&self) -> bool {
        self.unclosed || (self.in_version_comment && !self.is_excerpt)
    }

    /// Makes the text end at `end`, which must lie between two of the tokens that are still to come.
    pub fn stop_at(&mut self, end: usize) {
        self.text = &self.text[..end];
        self.is_excerpt = true;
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
                        let length = comment_length(inner, comment);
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
                Err(_) => {
                    at = self.text.len();
                    self.unclosed = true;
                }
            }
        }
        at
    }

    fn word_end(&self, mut at: usize) -> usize {
        while self.text.get(at).is_some_and(|&b| is_word_byte(b)) {
            at += self.lexing.charset.width(&self.text[at..]);
        }
        at
    }

    /// The name of a variable, unlike other words, may hold dots.
    fn variable_end(&self, start: usize) -> usize {
        let mut at = self.word_end(start);
        while self.text.get(at) == Some(&b'.') {
            at = self.word_end(at + 1);
        }
        at
    }

    /// Makes a token of the text from here to `end`, and moves past it.
    fn token(&mut self, kind: Kind, end: usize) -> Token<'a> {
        let start = self.at;
        let raw = &self.text[start..end];
        self.at = end;
        Token {
            kind,
            keyword: if kind == Kind::Word {
                Keyword::from_word(raw)
            } else {
                None
            },
            raw,
            start,
            in_version_comment: self.in_version_comment,
        }
    }
}

/// The length of a comment's text and its `*/`. A skipped version comment may hold plain ones.
fn comment_length(text: &[u8], comment: Comment) -> Option<usize> {
    let mut at = 0;
    loop {
        let close = at + memchr::memmem::find(&text[at..], b"*/")?;
        if comment == Comment::Plain || memchr::memmem::find(&text[at..close], b"/*").is_none() {
            return Some(close + 2);
        }
        at = close + 2;
    }
}

pub fn is_word_byte(b: u8) -> bool {
    b.is_ascii_alphanumeric() || b == b'_' || b == b'$' || b >= 0x80
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks();
        let start = self.at;
        let kind = match self.text[start..] {
            [] => return None,
            [quote @ (b'"' | b'`'), ..] if self.lexing.quotes_a_name(quote) => Kind::QuotedName,
            [b'\'' | b'"', ..] => Kind::Text,
            [b'@', b'@', ..] => Kind::SystemVariable,
            [b'@', ..] => Kind::UserVariable,
            [first, ..] if is_word_byte(first) => Kind::Word,
            [symbol, ..] => Kind::Symbol(symbol),
        };
        let end = match kind {
            Kind::QuotedName | Kind::Text => self.quoted_end(start),
            Kind::SystemVariable => self.variable_end(start + 2),
            Kind::UserVariable => match self.text.get(start + 1) {
                Some(b'\'' | b'"' | b'`') => self.quoted_end(start + 1),
                _ => self.variable_end(start + 1),
            },
            Kind::Word => self.word_end(start),
            Kind::Symbol(_) => start + 1,
        };
        Some(self.token(kind, end))
    }
}
