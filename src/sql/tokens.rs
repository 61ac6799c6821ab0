//! All the tokens of one statement, for edits that must look back and ahead.
//!
//! Places are numbers of tokens. A *term* is one token, or a bracket with all that it holds.

use std::ops::{Index, Range};

use super::dialect::Lexing;
use super::lexer::{Kind, Lexer, Token};
use super::names::Name;

/// A run of tokens.
pub type Span = Range<usize>;

pub struct Tokens<'t> {
    pub text: &'t [u8],
    pub lexing: Lexing,
    all: Vec<Token<'t>>,
    /// For each token, the place after the term that it starts.
    term_ends: Vec<usize>,
}

impl<'t> Index<usize> for Tokens<'t> {
    type Output = Token<'t>;

    fn index(&self, at: usize) -> &Token<'t> {
        &self.all[at]
    }
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t [u8], lexing: Lexing) -> Self {
        let all: Vec<Token> = Lexer::new(text, lexing).collect();
        let mut term_ends = Vec::from_iter(1..=all.len());
        let mut open = Vec::new();
        for (at, token) in all.iter().enumerate() {
            if token.is_symbol(b'(') {
                open.push(at);
            } else if token.is_symbol(b')')
                && let Some(opening) = open.pop()
            {
                term_ends[opening] = at + 1;
            }
        }
        Tokens {
            text,
            lexing,
            all,
            term_ends,
        }
    }

    pub fn whole(&self) -> Span {
        0..self.all.len()
    }

    pub fn get(&self, at: usize) -> Option<&Token<'t>> {
        self.all.get(at)
    }

    /// How many tokens start before this byte.
    pub fn count_before(&self, byte: usize) -> usize {
        self.all.partition_point(|token| token.start < byte)
    }

    /// The text from the first token of a span, which must not be empty, to the end of its last.
    pub fn text_of(&self, span: Span) -> &'t [u8] {
        &self.text[self[span.start].start..self[span.end - 1].end()]
    }

    /// A token's content in lower case, or nothing past the end.
    pub fn folded(&self, at: usize) -> String {
        let token = self.get(at);
        token.map_or_else(String::new, |token| token.folded(self.lexing))
    }

    pub fn identifier(&self, at: usize) -> Option<String> {
        let token = self.get(at).filter(|token| token.is_name())?;
        self.lexing.charset.decode(token.value(self.lexing))
    }

    /// Reads `name` or `database.name`.
    pub fn name(&self, at: usize) -> Option<(Name, Span)> {
        let mut name = Name {
            database: None,
            name: self.identifier(at)?,
            is_bare: self[at].kind == Kind::Word,
        };
        if !self.has(at + 1, ".") {
            return Some((name, at..at + 1));
        }
        name.database = Some(std::mem::replace(&mut name.name, self.identifier(at + 2)?));
        name.is_bare = false;
        Some((name, at..at + 3))
    }

    pub fn term_end(&self, at: usize) -> usize {
        self.term_ends.get(at).copied().unwrap_or(at)
    }

    /// Where each term of a span starts.
    pub fn terms(&self, span: Span) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span.start), |&at| Some(self.term_end(at)))
            .take_while(move |&at| at < span.end)
    }

    /// What a bracket holds. It is empty if no bracket opens there, or if that is never closed.
    pub fn inside(&self, opening: usize) -> Span {
        let end = self.term_end(opening);
        if end > opening + 1 {
            opening + 1..end - 1
        } else {
            end..end
        }
    }

    /// The parts of a span between its commas. Empty ones are left out.
    pub fn list(&self, span: Span) -> Vec<Span> {
        let mut parts = Vec::new();
        let mut start = span.start;
        for at in self.terms(span.clone()) {
            if self[at].is_symbol(b',') {
                parts.push(start..at);
                start = at + 1;
            }
        }
        parts.push(start..span.end);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The place after `pattern`, if that starts here. A pattern is SQL with a space between its tokens, and:
    ///
    /// | | stands for |
    /// |---|---|
    /// | `*`, `(*)`, `` `*` `` | any term, any bracket, any name in quotes |
    /// | `=` | an equals sign or nothing, as in a table's options |
    /// | `A\|B` | either |
    /// | `A?` | that or nothing |
    pub fn after(&self, mut at: usize, pattern: &str) -> Option<usize> {
        for part in pattern.split(' ') {
            let is_optional = part == "=" || part.ends_with('?');
            let mut choices = part.trim_end_matches('?').split('|');
            match choices.find(|choice| self.is(at, choice)) {
                Some("*" | "(*)") => at = self.term_end(at),
                Some(_) => at += 1,
                None if is_optional => {}
                None => return None,
            }
        }
        Some(at)
    }

    /// The place after `pattern` if that starts here, and else this place.
    pub fn skip(&self, at: usize, pattern: &str) -> usize {
        self.after(at, pattern).unwrap_or(at)
    }

    pub fn has(&self, at: usize, pattern: &str) -> bool {
        self.after(at, pattern).is_some()
    }

    /// Whether the token before this one matches.
    pub fn follows(&self, at: usize, pattern: &str) -> bool {
        at > 0 && self.has(at - 1, pattern)
    }

    /// The first match among a span's terms. Brackets are not looked into.
    pub fn find(&self, span: Span, pattern: &str) -> Option<Span> {
        for at in self.terms(span.clone()) {
            if let Some(end) = self.after(at, pattern)
                && end <= span.end
            {
                return Some(at..end);
            }
        }
        None
    }

    /// Under another delimiter, the client sends them as one. A program's body does not count.
    pub fn holds_several_statements(&self) -> bool {
        let before_last = 0..self.all.len().saturating_sub(1);
        self.all[before_last]
            .iter()
            .any(|token| token.is_symbol(b';'))
            && created_kind(self).is_none()
    }

    fn is(&self, at: usize, wanted: &str) -> bool {
        let Some(token) = self.get(at) else {
            return false;
        };
        match (wanted.as_bytes(), token.kind) {
            (b"*", _) | (b"(*)", Kind::Symbol(b'(')) | (b"`*`", Kind::QuotedName) => true,
            ([symbol], Kind::Symbol(found)) => *symbol == found,
            ([b'\'', content @ .., b'\''], Kind::Text)
            | ([b'`', content @ .., b'`'], Kind::QuotedName) => {
                token.value(self.lexing).eq_ignore_ascii_case(content)
            }
            _ => token.is_word(wanted),
        }
    }
}

/// Where the word stands that says which kind of view or program a `CREATE` makes.
pub fn created_kind(tokens: &Tokens) -> Option<usize> {
    let start = tokens.after(0, "CREATE OR? REPLACE?")?;
    tokens.after(
        start,
        "ALGORITHM|DEFINER|SQL|AGGREGATE|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT",
    )?;
    let kind = tokens.find(
        start..tokens.whole().end,
        "VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT",
    )?;
    Some(kind.start)
}
