//! Keys, foreign keys, checks and periods that stand as items of their own.

use super::model::{ForeignKey, Key, KeyKind, Table};
use crate::sql::dialect::Flavour;
use crate::sql::keyword::Keyword;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::Parser;

/// What may follow `CONSTRAINT` in place of a name.
const CONSTRAINT_KINDS: &[Keyword] = &[
    Keyword::Primary,
    Keyword::Unique,
    Keyword::Foreign,
    Keyword::Check,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constraint {
    Read,
    /// Something else starts here, such as a column.
    Absent,
}

impl Table {
    /// Reads a key or constraint up to its options.
    pub(super) fn read_constraint(&mut self, parser: &mut Parser) -> Option<Constraint> {
        let mut name = None;
        if parser.accept(Keyword::Constraint) {
            parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
            if !parser.sees_any(CONSTRAINT_KINDS) {
                name = Some(parser.identifier()?);
            }
        }
        if parser.accept_phrase(&[Keyword::Period, Keyword::For]) {
            self.has_expressions = true;
        } else if parser.accept(Keyword::Check) {
            self.note_check(name.as_deref(), parser.lexing().dialect.flavour);
        } else if parser.accept(Keyword::Foreign) {
            self.note_constraint_name(name.as_deref());
            index_name(parser, &mut name)?;
            let columns = self.read_key_parts(parser)?;
            parser.expect(Keyword::References)?;
            self.read_references(parser, columns)?;
        } else if let Some(kind) = key_kind(parser) {
            index_name(parser, &mut name)?;
            if kind == KeyKind::Primary {
                name = Some("PRIMARY".into());
            }
            if kind == KeyKind::FullText {
                let parts = parser.clone().take_while(|token| !token.is_symbol(b')'));
                self.has_unusual_full_text |=
                    parts.filter(|token| token.is_symbol(b'(')).count() > 1;
            }
            let columns = self.read_key_parts(parser)?;
            self.keys.push(Key {
                kind,
                name: name.map(Into::into),
                columns,
                range: None,
            });
        } else {
            return Some(Constraint::Absent);
        }
        Some(Constraint::Read)
    }

    pub(super) fn note_check(&mut self, name: Option<&str>, flavour: Flavour) {
        self.has_expressions = true;
        // MariaDB keeps the names of checks per table, so they cannot clash with another table's.
        if name.is_none() || flavour != Flavour::MariaDb {
            self.note_constraint_name(name);
        }
    }

    pub(super) fn note_constraint_name(&mut self, name: Option<&str>) {
        match name {
            Some(name) => self.constraints.push(NameHash::of(name)),
            None => self.unnamed_constraints = true,
        }
    }

    /// Reads the next list in brackets, and gives its columns up to the first prefix or expression.
    pub(in crate::sql::parse) fn read_key_parts(
        &mut self,
        parser: &mut Parser,
    ) -> Option<Box<[NameHash]>> {
        while !parser.accept_symbol(b'(') {
            parser.next()?;
        }
        let mut columns = Vec::new();
        let mut all_are_whole_columns = true;
        loop {
            if parser.sees_symbol(b'(') {
                self.has_expressions = true;
                all_are_whole_columns = false;
            } else {
                let column = NameHash::of(&parser.identifier()?);
                all_are_whole_columns &= !parser.sees_symbol(b'(');
                self.has_descending_key |= parser.sees(Keyword::Desc);
                if all_are_whole_columns {
                    columns.push(column);
                }
            }
            parser.skip_item();
            if parser.next()?.is_symbol(b')') {
                return Some(columns.into());
            }
        }
    }

    /// Reads what follows `REFERENCES`.
    pub(super) fn read_references(
        &mut self,
        parser: &mut Parser,
        columns: Box<[NameHash]>,
    ) -> Option<()> {
        let parent = parser.name()?;
        let parent_columns = if parser.sees_symbol(b'(') {
            self.read_key_parts(parser)?
        } else {
            columns.clone()
        };
        self.foreign_keys.push(ForeignKey {
            columns,
            parent_columns,
        });
        self.parents.push(parent);
        Some(())
    }
}

/// Takes the first word of a key, if one starts here.
fn key_kind(parser: &mut Parser) -> Option<KeyKind> {
    let kind = match parser.peek_keyword()? {
        Keyword::Primary => KeyKind::Primary,
        Keyword::Unique => KeyKind::Unique,
        Keyword::Key | Keyword::Index => KeyKind::Plain,
        Keyword::Fulltext => KeyKind::FullText,
        Keyword::Spatial => KeyKind::Spatial,
        // The word is not reserved, so it may be a column's name.
        Keyword::Vector => {
            let next = parser.clone().nth(1)?;
            if !next.is_any(&[Keyword::Key, Keyword::Index]) && !next.is_symbol(b'(') {
                return None;
            }
            KeyKind::Vector
        }
        _ => return None,
    };
    parser.next();
    Some(kind)
}

/// Reads up to a key's columns. A name that stands there takes the place of the constraint's.
fn index_name(parser: &mut Parser, name: &mut Option<String>) -> Option<()> {
    parser.accept_any(&[Keyword::Key, Keyword::Index]);
    parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
    if !parser.sees_symbol(b'(') && !parser.sees(Keyword::Using) {
        *name = Some(parser.identifier()?);
    }
    Some(())
}
