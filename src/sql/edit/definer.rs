//! Leaves out the `DEFINER` clause of a view or a stored program.

use super::splicing::Edit;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::parse::cursor::Parser;

pub fn definer_removal(text: &[u8], lexing: Lexing) -> Option<Edit> {
    let mut parser = Parser::new(text, lexing);
    parser.expect_any(&[Keyword::Create, Keyword::Alter])?;
    parser.accept_phrase(&[Keyword::Or, Keyword::Replace]);
    parser.skip_algorithm();
    let start = parser.peek()?.start;
    Some(Edit::removal(start..parser.definer()?.end))
}
