//! A table's definition as `SHOW CREATE TABLE` writes it.

use super::cursor::Parser;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer, Token};

/// The server gives each column, key and constraint a line of its own.
pub struct ShownTable<'a> {
    pub items: Vec<Item<'a>>,
    /// All that follows the list: options and partitions.
    pub options: &'a [u8],
}

pub struct Item<'a> {
    /// Without its comma.
    pub text: &'a [u8],
    pub tokens: Vec<Token<'a>>,
}

impl<'a> ShownTable<'a> {
    /// Names must be in quotes, as they are by default.
    pub fn parse(text: &'a [u8], lexing: Lexing) -> Option<ShownTable<'a>> {
        let mut tokens = Lexer::new(text, lexing);
        let mut item_start = tokens.find(|token| token.is_symbol(b'('))?.end();
        let mut items = Vec::new();
        let mut item_tokens = Vec::new();
        let mut depth = 0usize;
        for token in tokens {
            if depth == 0 && matches!(token.kind, Kind::Symbol(b',' | b')')) {
                items.push(Item {
                    text: text[item_start..token.start].trim_ascii(),
                    tokens: std::mem::take(&mut item_tokens),
                });
                item_start = token.end();
                if token.is_symbol(b')') {
                    let options = &text[token.end()..];
                    return Some(ShownTable { items, options });
                }
                continue;
            }
            depth += usize::from(token.is_symbol(b'('));
            depth -= usize::from(token.is_symbol(b')'));
            item_tokens.push(token);
        }
        None
    }

    /// The item that defines a foreign key.
    pub fn foreign_key(&self, name: &str, lexing: Lexing) -> Option<&Item<'a>> {
        self.items.iter().find(|item| {
            matches!(item.tokens[..], [constraint, named, foreign, ..]
                if constraint.is(Keyword::Constraint)
                    && named.value(lexing) == name.as_bytes()
                    && foreign.is(Keyword::Foreign))
        })
    }

    /// The value of an option such as `ENGINE`, in lower case.
    pub fn option(&self, name: Keyword, lexing: Lexing) -> Option<String> {
        let mut parser = Parser::new(self.options, lexing);
        parser.skip_past(name)?;
        parser.option_value()
    }

    /// The value of the option `AUTO_INCREMENT`.
    pub fn counter(&self, lexing: Lexing) -> Option<u64> {
        let mut parser = Parser::new(self.options, lexing);
        parser.skip_past(Keyword::AutoIncrement)?;
        parser.accept_symbol(b'=');
        parser.next()?.folded(lexing).parse().ok()
    }
}

impl Item<'_> {
    /// The name of the column that it defines, if it defines one.
    pub fn column(&self, lexing: Lexing) -> Option<String> {
        let name = self.tokens.first()?;
        if name.kind != Kind::QuotedName {
            return None;
        }
        Some(String::from_utf8_lossy(&name.value(lexing)).into_owned())
    }

    /// The name of the index that it defines, if it is a plain one.
    pub fn plain_index(&self, lexing: Lexing) -> Option<String> {
        match self.tokens[..] {
            [key, name, ..] if key.is(Keyword::Key) => {
                Some(String::from_utf8_lossy(&name.value(lexing)).into_owned())
            }
            _ => None,
        }
    }

    /// The names within its first brackets.
    pub fn key_columns(&self, lexing: Lexing) -> Vec<Vec<u8>> {
        let mut columns = Vec::new();
        let tokens = self.tokens.iter();
        for token in tokens.skip_while(|token| !token.is_symbol(b'(')) {
            if token.is_symbol(b')') {
                break;
            }
            if token.kind == Kind::QuotedName {
                columns.push(token.value(lexing));
            }
        }
        columns
    }
}
