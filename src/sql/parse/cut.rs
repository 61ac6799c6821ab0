//! Tells a last statement that only lacks its terminator from one that was cut short.

use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer, Token};

const STATEMENTS_OF_ONE_WORD: &[Keyword] = &[
    Keyword::Commit,
    Keyword::Rollback,
    Keyword::Begin,
    Keyword::Shutdown,
    Keyword::Restart,
];
const NEVER_LAST: &[Keyword] = &[
    Keyword::Values,
    Keyword::Into,
    Keyword::Table,
    Keyword::Exists,
    Keyword::Set,
    Keyword::From,
];
const SOURCES_OF_ROWS: &[Keyword] = &[
    Keyword::Values,
    Keyword::Value,
    Keyword::Select,
    Keyword::Set,
    Keyword::Table,
];

/// Whether a last statement without a terminator stops where no statement can.
pub fn is_cut(text: &[u8], lexing: Lexing) -> bool {
    let mut lexer = Lexer::new(text, lexing);
    let mut first: Option<Token> = None;
    let mut last: Option<Token> = None;
    let mut open_brackets = 0i64;
    let mut has_source_of_rows = false;
    for token in lexer.by_ref() {
        match token.kind {
            Kind::Symbol(b'(') => open_brackets += 1,
            Kind::Symbol(b')') => open_brackets -= 1,
            // At the end of a line it is dropped before the statement is sent.
            Kind::Symbol(b'\\') if matches!(text.get(token.end()), None | Some(b'\n')) => continue,
            _ => {}
        }
        has_source_of_rows |= token.is_any(SOURCES_OF_ROWS);
        first.get_or_insert(token);
        last = Some(token);
    }
    if open_brackets > 0 || lexer.left_open() {
        return true;
    }
    let (Some(first), Some(last)) = (first, last) else {
        return false;
    };
    if first.start == last.start {
        return !first.is_any(STATEMENTS_OF_ONE_WORD);
    }
    if first.is_any(&[Keyword::Insert, Keyword::Replace]) && !has_source_of_rows {
        return true;
    }
    matches!(last.kind, Kind::Symbol(b',' | b'=' | b'.')) || last.is_any(NEVER_LAST)
}
