//! A `CREATE` statement, taken apart for comparing it with another.

use super::cursor::Parser;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Token;

const KINDS: &[Keyword] = &[
    Keyword::Database,
    Keyword::Schema,
    Keyword::Table,
    Keyword::Sequence,
    Keyword::View,
    Keyword::Procedure,
    Keyword::Function,
    Keyword::Trigger,
    Keyword::Event,
];

pub struct Comparable<'a> {
    /// A user and a host, if it names both.
    pub definer: Option<(String, String)>,
    /// All but the definer, the name, and the words that say what to do if the name is taken.
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Comparable<'a> {
    pub fn parse(text: &'a [u8], lexing: Lexing) -> Option<Comparable<'a>> {
        let mut parser = Parser::new(text, lexing);
        parser.expect(Keyword::Create)?;
        parser.accept_phrase(&[Keyword::Or, Keyword::Replace]);
        let mut definer = None;
        let mut tokens: Vec<Token> = Vec::new();
        while !parser.accept_any(KINDS) {
            let follows_security = tokens.last().is_some_and(|last| last.is_word("security"));
            if parser.sees(Keyword::Definer) && !follows_security {
                definer = parser.definer()?.account;
            } else {
                tokens.push(parser.next()?);
            }
        }
        parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        parser.next();
        if parser.accept_symbol(b'.') {
            parser.next();
        }
        tokens.extend(parser);
        // MariaDB keeps the semicolon after a body that shared its request with other statements.
        tokens.pop_if(|last| last.is_symbol(b';'));
        Some(Comparable { definer, tokens })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect};

    #[test]
    fn only_the_definer_the_name_and_the_guards_are_left_out() {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let text = "/*!50001 CREATE OR REPLACE ALGORITHM=MERGE */ DEFINER=`view`@'%' SQL SECURITY DEFINER \
                    VIEW IF NOT EXISTS d.v AS SELECT 1; -- end";
        let parsed = Comparable::parse(text.as_bytes(), lexing).unwrap();
        let words = Vec::from_iter(parsed.tokens.iter().map(|token| token.folded(lexing)));
        assert_eq!(
            words.join(" "),
            "algorithm = merge sql security definer as select 1"
        );
        assert_eq!(parsed.definer, Some(("view".into(), "%".into())));
    }
}
