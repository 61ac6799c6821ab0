//! The attributes of a column, and the options of a key, a table or a partition. There are too many to
//! parse, so they are searched for the few words that matter.

use super::model::{ColumnType, Key, KeyKind, Table};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::parse::cursor::{Parser, require};
use crate::sql::parse::traits::Traits;

/// What is being read, which decides whether a word such as `engine` is an option or a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    /// The rest of the table's last column.
    Column,
    /// The rest of a key, or a clause of `ALTER TABLE` that may name columns.
    Clause,
    Options,
}

/// Where a word stands within its item.
struct Place<'a> {
    item: Item,
    depth: usize,
    previous: Option<Token<'a>>,
    in_partition_list: bool,
    /// The name after the latest `CONSTRAINT`, until the constraint itself comes.
    constraint_name: Option<String>,
}

impl Place<'_> {
    fn follows(&self, keywords: &[Keyword]) -> bool {
        self.previous.is_some_and(|token| token.is_any(keywords))
    }

    fn is_engine_option(&self) -> bool {
        if self.in_partition_list {
            return !self.follows(&[Keyword::Partition, Keyword::Subpartition]);
        }
        self.item == Item::Options && self.depth == 0
    }
}

impl Table {
    /// Reads to the end of a list item. `None` if a default or an expression reads a variable or the
    /// session's history, since that ties the table's later rows to this session.
    pub(super) fn read_attributes(&mut self, parser: &mut Parser, item: Item) -> Option<()> {
        let mut place = Place {
            item,
            depth: 0,
            previous: None,
            in_partition_list: false,
            constraint_name: None,
        };
        let mut traits = Traits::default();
        while place.depth > 0 || !parser.at_item_end() {
            let token = parser.next()?;
            traits.note_token(place.previous, token, parser);
            match token.kind {
                Kind::Symbol(b'(') => place.depth += 1,
                Kind::Symbol(b')') => place.depth -= 1,
                Kind::UserVariable | Kind::SystemVariable => return None,
                _ => {}
            }
            if let Some(keyword) = token.keyword {
                self.read_attribute(keyword, parser, &mut place)?;
            }
            place.previous = Some(token);
        }
        self.uses_sequence |= traits.uses_sequence;
        require(!traits.depends_on_session_history())
    }

    /// Takes note of one keyword, and reads what belongs to it.
    fn read_attribute(
        &mut self,
        keyword: Keyword,
        parser: &mut Parser,
        place: &mut Place,
    ) -> Option<()> {
        self.auto_random |= keyword == Keyword::AutoRandom;
        match keyword {
            Keyword::As | Keyword::Versioning => self.has_expressions = true,
            Keyword::Default => self.has_expressions |= parser.sees_symbol(b'('),
            Keyword::Partition => {
                self.has_expressions = true;
                place.in_partition_list |= place.depth > 0;
            }
            Keyword::System => {
                self.versioned |= parser.sees(Keyword::Versioning)
                    && !place.follows(&[Keyword::Without, Keyword::Drop])
            }
            Keyword::Row if parser.sees_any(&[Keyword::Start, Keyword::End]) => {
                self.versioned = true;
                let column = self.columns.last();
                self.has_integer_row_start |=
                    column.is_none_or(|column| column.kind != ColumnType::Time);
            }
            Keyword::Sequence if place.depth == 0 && parser.sees_symbol(b'=') => {
                self.is_sequence = true;
                self.uses_sequence = true;
            }
            Keyword::With => {
                self.has_unusual_full_text |=
                    parser.peek().is_some_and(|next| next.is_word("parser"))
            }
            Keyword::Collate => self.collations.extend(parser.collation()),
            Keyword::Engine if place.is_engine_option() => {
                if let Some(engine) = parser.clone().option_value() {
                    self.engine = Some(engine);
                }
            }
            Keyword::Constraint => {
                place.constraint_name = None;
                if !parser.sees_any(&[
                    Keyword::Check,
                    Keyword::Foreign,
                    Keyword::References,
                    Keyword::Primary,
                    Keyword::Unique,
                    Keyword::If,
                ]) {
                    place.constraint_name = Some(parser.identifier()?);
                }
            }
            Keyword::Check if parser.sees_symbol(b'(') => {
                let name = place.constraint_name.take();
                self.note_check(name.as_deref(), parser.lexing().dialect.flavour);
            }
            Keyword::Check => self.has_expressions = true,
            Keyword::References => {
                self.note_constraint_name(place.constraint_name.take().as_deref());
                self.read_references(parser, Box::default())?;
            }
            Keyword::Primary | Keyword::Unique => place.constraint_name = None,
            _ => {}
        }
        if place.item == Item::Column && place.depth == 0 {
            self.read_column_attribute(keyword, parser);
        }
        Some(())
    }

    fn read_column_attribute(&mut self, keyword: Keyword, parser: &mut Parser) {
        let Some(column) = self.columns.last_mut() else {
            return;
        };
        let name = column.name;
        let key = |kind, key_name| Key {
            kind,
            name: key_name,
            columns: Box::new([name]),
            range: None,
        };
        match keyword {
            Keyword::AutoIncrement | Keyword::AutoRandom => column.auto_increment = true,
            Keyword::Default => column.has_computed_default = !starts_literal(parser),
            Keyword::As if parser.sees_symbol(b'(') => column.is_generated = true,
            Keyword::Invisible => column.invisible = true,
            Keyword::Not if parser.sees(Keyword::Null) => column.nullable = false,
            Keyword::Unique | Keyword::Serial => {
                column.auto_increment |= keyword == Keyword::Serial;
                parser.accept(Keyword::Key);
                self.keys.push(key(KeyKind::Unique, None));
            }
            // With or without PRIMARY before it.
            Keyword::Key => self
                .keys
                .push(key(KeyKind::Primary, Some("PRIMARY".into()))),
            _ => {}
        }
    }
}

fn starts_literal(parser: &Parser) -> bool {
    let mut ahead = parser.clone();
    let Some(first) = ahead.next() else {
        return false;
    };
    // A word before a string is a prefix, such as `b` or `_utf8mb4`.
    let is_prefix =
        first.kind == Kind::Word && ahead.peek().is_some_and(|next| next.kind == Kind::Text);
    matches!(first.kind, Kind::Text | Kind::Symbol(b'-' | b'+' | b'.'))
        || first.is_number()
        || first.is_any(&[Keyword::Null, Keyword::True, Keyword::False])
        || is_prefix
}
