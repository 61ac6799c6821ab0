//! The text of a definition's parts, for telling whether two definitions agree in them. Comments and the
//! start of the counter are left out.

use std::collections::HashMap;

use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::Parser;

/// The parts of a `CREATE TABLE`.
#[derive(Debug, Default)]
pub struct Outline {
    /// What follows each column's name.
    pub columns: HashMap<NameHash, Vec<u8>>,
    pub options: Vec<u8>,
}

impl Outline {
    pub fn of(text: &[u8], lexing: Lexing) -> Outline {
        let mut outline = Outline::default();
        let mut parser = Parser::new(text, lexing);
        parser.find(|token| token.is_symbol(b'('));
        while let Some(first) = parser.next() {
            let name = NameHash::of(&first.folded(lexing));
            let rest = item_text(&mut parser);
            outline.columns.entry(name).or_insert(rest);
            if !parser.next().is_some_and(|token| token.is_symbol(b',')) {
                break;
            }
        }
        outline.options = rest_of_text(parser);
        outline
    }
}

/// What follows the table's name in an `ALTER TABLE`.
pub fn alterations(text: &[u8], lexing: Lexing) -> Vec<u8> {
    let mut parser = Parser::new(text, lexing);
    parser.skip_past(Keyword::Table);
    parser.name();
    rest_of_text(parser)
}

/// What follows the parent and its columns in each `REFERENCES` clause, such as `ON DELETE CASCADE`.
pub fn referential_actions(text: &[u8], lexing: Lexing) -> Vec<Vec<u8>> {
    let mut parser = Parser::new(text, lexing);
    let mut actions = Vec::new();
    while parser.skip_past(Keyword::References).is_some() {
        parser.name();
        if parser.sees_symbol(b'(') {
            parser.skip_term();
        }
        actions.push(item_text(&mut parser.clone()));
    }
    actions
}

/// The character set and collation that a `CREATE` or `ALTER DATABASE` names, as a table's options.
pub fn character_set_options(text: &[u8], lexing: Lexing) -> Vec<u8> {
    let mut parser = Parser::new(text, lexing);
    let mut options = Vec::new();
    while let Some(token) = parser.next() {
        let option: &[u8] = if token.is(Keyword::Collate) {
            b" COLLATE "
        } else if token.is(Keyword::Charset)
            || (token.is(Keyword::Character) && parser.accept(Keyword::Set))
        {
            b" CHARACTER SET "
        } else {
            continue;
        };
        parser.accept_symbol(b'=');
        if let Some(value) = parser.next().filter(|value| !value.is(Keyword::Default)) {
            options.extend([option, value.raw].concat());
        }
    }
    options
}

fn rest_of_text(mut parser: Parser) -> Vec<u8> {
    let mut text = item_text(&mut parser);
    while parser.next().is_some() {
        text.extend(item_text(&mut parser));
    }
    text
}

/// Reads to the end of a list item.
fn item_text(parser: &mut Parser) -> Vec<u8> {
    let mut text = Vec::new();
    let mut depth = 0usize;
    while depth > 0 || !parser.at_item_end() {
        let Some(token) = parser.next() else {
            break;
        };
        match token.kind {
            Kind::Symbol(b'(') => depth += 1,
            Kind::Symbol(b')') => depth -= 1,
            _ => {}
        }
        let has_value = token.is(Keyword::AutoIncrement) && parser.sees_symbol(b'=');
        if has_value || token.is(Keyword::Comment) {
            parser.option_value();
            continue;
        }
        text.extend_from_slice(token.raw);
        text.push(b' ');
    }
    text
}
