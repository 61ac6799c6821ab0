//! Single facts about statements whose kind is known, which only the checks of the target need.

use super::cursor::{Parser, require};
use super::writes::maintains_tables;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;

/// For an `ALTER TABLE`.
pub fn alters_if_exists(text: &[u8], lexing: Lexing) -> bool {
    let mut parser = Parser::new(text, lexing);
    parser.skip_past(Keyword::Table).is_some()
        && parser.accept_phrase(&[Keyword::If, Keyword::Exists])
}

pub fn is_table_maintenance(text: &[u8], lexing: Lexing) -> bool {
    maintains_tables(&Parser::new(text, lexing))
}

/// False if a `CREATE FUNCTION` surely says none of `DETERMINISTIC`, `NO SQL` and `READS SQL DATA`.
pub fn may_be_safe_to_replicate(text: &[u8], lexing: Lexing) -> bool {
    let mut parser = Parser::new(text, lexing);
    while let Some(token) = parser.next() {
        if token.is(Keyword::Not) {
            parser.accept(Keyword::Deterministic);
        } else if token.is(Keyword::Deterministic)
            || (token.is_any(&[Keyword::No, Keyword::Reads]) && parser.sees(Keyword::Sql))
        {
            return true;
        }
    }
    false
}

/// The value of a `SET` with one assignment, if that is strings side by side, as in `'+' 'uuid:1-9'`.
pub fn assigned_text(text: &[u8], lexing: Lexing) -> Option<String> {
    let mut parser = Parser::new(text, lexing);
    parser.find(|token| token.is_symbol(b'='))?;
    let mut value = Vec::new();
    for token in parser {
        require(token.kind == Kind::Text)?;
        value.extend(token.value(lexing));
    }
    String::from_utf8(value).ok()
}
