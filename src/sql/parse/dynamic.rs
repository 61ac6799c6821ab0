//! Dynamic SQL: statements that run text which is a value to them.

use super::cursor::Parser;
use super::set::Expr;
use super::set::expression::expression;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;

/// The text of a `PREPARE` or an `EXECUTE IMMEDIATE`. `None` for any other statement.
pub fn prepared_text(text: &[u8], lexing: Lexing) -> Option<Expr> {
    let mut parser = Parser::new(text, lexing);
    if parser.accept(Keyword::Prepare) {
        parser.next()?;
        parser.expect(Keyword::From)?;
    } else {
        parser.expect(Keyword::Execute)?;
        parser.next().filter(|word| word.is_word("immediate"))?;
    }
    let value = expression(&mut parser);
    if parser.clone().any(|token| token.is_symbol(b';'))
        || !(parser.at_end() || parser.sees(Keyword::Using))
    {
        return Some(Expr::Unknown);
    }
    Some(value.unwrap_or(Expr::Unknown))
}

/// Whether a `PREPARE` or an `EXECUTE IMMEDIATE` stands anywhere in the text.
pub fn holds_dynamic_sql(text: &[u8], lexing: Lexing) -> bool {
    let mut parser = Parser::new(text, lexing);
    while let Some(token) = parser.next() {
        let prepares = token.is(Keyword::Prepare)
            && parser
                .clone()
                .nth(1)
                .is_some_and(|word| word.is(Keyword::From));
        let executes = token.is(Keyword::Execute)
            && parser.peek().is_some_and(|word| word.is_word("immediate"));
        if prepares || executes {
            return true;
        }
    }
    false
}
