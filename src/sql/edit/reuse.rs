//! Edits that let one of the script's statements serve a second time, in another place.

use super::splicing::{Edit, apply_edits};
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::parse::cursor::Parser;

/// The `CREATE` of a view or routine, as `CREATE OR REPLACE`.
pub fn replacing(text: &[u8], lexing: Lexing) -> Option<Vec<u8>> {
    let mut parser = Parser::new(text, lexing);
    let create = parser.next()?;
    let mut edits = Vec::new();
    if !parser.accept_phrase(&[Keyword::Or, Keyword::Replace]) {
        edits.push(Edit {
            range: create.end()..create.end(),
            replacement: b" OR REPLACE ".into(),
        });
    }
    parser.skip_algorithm();
    parser.definer();
    parser.find(|token| token.is_any(&[Keyword::View, Keyword::Procedure, Keyword::Function]))?;
    if parser.sees(Keyword::If) {
        // They go one by one, since a version comment may begin or end among them.
        for token in parser.take(3) {
            edits.push(Edit::removal(token.start..token.end()));
        }
    }
    Some(apply_edits(text, edits))
}

/// A `CREATE DATABASE` that has no guard, with `IF NOT EXISTS`.
pub fn unless_database_exists(text: &[u8], lexing: Lexing) -> Option<Vec<u8>> {
    let end = Parser::new(text, lexing).nth(1)?.end();
    Some([&text[..end], b" IF NOT EXISTS ", &text[end..]].concat())
}

/// An `INSERT` or `REPLACE`, with `table` in place of the table that it names.
pub fn into_other_table(text: &[u8], lexing: Lexing, table: &[u8]) -> Option<Vec<u8>> {
    const BEFORE_NAME: &[Keyword] = &[
        Keyword::LowPriority,
        Keyword::HighPriority,
        Keyword::Ignore,
        Keyword::Into,
    ];
    let mut parser = Parser::new(text, lexing);
    parser.expect_any(&[Keyword::Insert, Keyword::Replace])?;
    while parser.accept_any(BEFORE_NAME) {}
    let first = parser.next()?;
    let mut last = first;
    if parser.accept_symbol(b'.') {
        last = parser.next()?;
    }
    let edit = Edit {
        range: first.start..last.end(),
        replacement: [b" ", table, b" "].concat(),
    };
    Some(apply_edits(text, vec![edit]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect};

    fn edited(text: &str, edit: impl Fn(&[u8], Lexing) -> Option<Vec<u8>>) -> String {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let sql = String::from_utf8(edit(text.as_bytes(), lexing).unwrap()).unwrap();
        sql.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn any_create_can_replace() {
        let cases = [
            (
                "/*!50001 CREATE ALGORITHM=MERGE */ /*!50001 VIEW v AS SELECT 1 */",
                "/*!50001 CREATE OR REPLACE ALGORITHM=MERGE */ /*!50001 VIEW v AS SELECT 1 */",
            ),
            (
                "CREATE DEFINER=view@localhost VIEW IF NOT EXISTS v AS SELECT 1",
                "CREATE OR REPLACE DEFINER=view@localhost VIEW v AS SELECT 1",
            ),
            (
                "create or replace view v as select 1",
                "create or replace view v as select 1",
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(edited(text, replacing), expected);
        }
    }

    #[test]
    fn rows_go_into_the_other_table_however_theirs_is_named() {
        let cases = [
            ("INSERT INTO`d`.`t`VALUES(1)", "INSERT INTO x VALUES(1)"),
            ("REPLACE t (a) VALUE (1)", "REPLACE x (a) VALUE (1)"),
        ];
        for (text, expected) in cases {
            let edit = |text: &[u8], lexing| into_other_table(text, lexing, b"x");
            assert_eq!(edited(text, edit), expected);
        }
    }
}
