//! Whether the server finds the same words, at the same places, when it builds a full-text index as when it inserts.
//! MariaDB and MySQL differ from themselves in two cases:
//!
//! - After an empty column of the index, a build records every position one too high, and phrases are then not found.
//! - An insert merges a row's words by collation before it drops the stopwords, and a build does not. So `thé` is lost
//!   beside `the` in one, and kept in the other.

use super::{Watched, positions};
use crate::sql::dialect::Lexing;
use crate::sql::lexer::Lexer;
use crate::sql::parse::rows::{Head, Literal, literals};
use crate::sql::parse::table::{Key, Table};

/// Shorter words are not indexed, unless the server is set up otherwise.
pub const SHORTEST_WORD: usize = 3;
/// Those of InnoDB's own list that are long enough.
const STOPWORDS: [&str; 18] = [
    "about", "are", "com", "for", "from", "how", "that", "the", "this", "was", "what", "when",
    "where", "who", "will", "with", "und", "www",
];

pub struct IndexedText {
    /// In the order of the index.
    columns: Vec<Watched>,
}

impl IndexedText {
    pub fn of(key: &Key, table: &Table) -> Option<IndexedText> {
        let columns = key.columns.iter().map(|&name| Watched::named(name, table));
        let columns = columns.collect::<Option<_>>()?;
        Some(IndexedText { columns })
    }

    pub fn is_indexed_alike(&self, head: &Head, text: &[u8], lexing: Lexing) -> bool {
        let Some(positions) = positions(&self.columns, head) else {
            return false;
        };
        let last_position = positions.iter().copied().max();
        // The row's indexed strings so far, each in its quotes.
        let mut strings = Vec::new();
        literals(
            &text[head.first_row_at..],
            lexing,
            |position, literal, raw| {
                if let Some(part) = positions.iter().position(|&wanted| wanted == position) {
                    let is_empty = match literal {
                        Literal::Null => !self.columns[part].column.nullable,
                        // A CHAR column drops its spaces.
                        Literal::Text => raw[1..raw.len() - 1].iter().all(|&byte| byte == b' '),
                        Literal::Number => false,
                        Literal::Other => return false,
                    };
                    if is_empty && part + 1 < positions.len() {
                        return false;
                    }
                    if literal == Literal::Text {
                        strings.extend_from_slice(raw);
                        strings.push(b',');
                    }
                }
                if Some(position) != last_position {
                    return true;
                }
                let is_alike = strings.is_ascii() || has_no_stopword_twin(&strings, lexing);
                strings.clear();
                is_alike
            },
        )
    }
}

/// False if a row's strings hold both a stopword and another word that a collation may take for it, or cannot be read.
fn has_no_stopword_twin(strings: &[u8], lexing: Lexing) -> bool {
    let bytes = Lexer::new(strings, lexing).flat_map(|token| token.value(lexing));
    let Some(text) = lexing.charset.decode(bytes.collect()) else {
        return false;
    };
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || is_accent(c);
    let words = text.split(|c| !is_in_word(c));
    for word in words.clone().filter(|word| !word.is_ascii()) {
        for stopword in STOPWORDS {
            if may_be_twin(word, stopword)
                && words
                    .clone()
                    .any(|other| other.eq_ignore_ascii_case(stopword))
            {
                return false;
            }
        }
    }
    true
}

/// Any other Latin letter is taken to equal whichever letter the stopword has in its place.
fn may_be_twin(word: &str, stopword: &str) -> bool {
    let mut letters = word.chars().filter(|&c| !is_accent(c));
    for wanted in stopword.chars() {
        match letters.next() {
            Some(letter) if letter.eq_ignore_ascii_case(&wanted) || is_other_latin(letter) => {}
            _ => return false,
        }
    }
    letters.next().is_none()
}

/// One that stands after its letter.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36F}')
}

/// With accents, raised, circled, full-width, and in mathematical type.
fn is_other_latin(c: char) -> bool {
    matches!(
        c,
        '\u{AA}'..='\u{2FF}'
            | '\u{1D00}'..='\u{1EFF}'
            | '\u{2070}'..='\u{24FF}'
            | '\u{FF21}'..='\u{FF5A}'
            | '\u{1D400}'..='\u{1D6A5}'
    )
}
