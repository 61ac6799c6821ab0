//! `ALTER TABLE`.

use std::collections::HashSet;

use super::attributes::Item;
use super::keys::Constraint;
use super::model::{Extent, Table};
use crate::sql::keyword::Keyword;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::Parser;

/// A table that is moved to another engine, such as BLACKHOLE, may lose its rows.
const ENGINES_THAT_KEEP_ROWS: [&str; 6] = ["innodb", "myisam", "aria", "memory", "heap", "rocksdb"];

const CLAUSES_THAT_NAME_COLUMNS: &[Keyword] = &[
    Keyword::Add,
    Keyword::Modify,
    Keyword::Change,
    Keyword::Drop,
    Keyword::Alter,
    Keyword::Rename,
    Keyword::Order,
];

pub struct Alteration {
    pub added: Table,
    pub extent: Extent,
}

impl Alteration {
    /// Reads the clauses of an `ALTER TABLE` that involves no second table but by foreign key.
    pub fn parse(parser: &mut Parser) -> Option<Alteration> {
        let mut added = Table {
            reuses_column_name: reuses_column_name(parser.clone()),
            ..Table::default()
        };
        let mut extent = if may_remove_rows(parser.clone()) {
            Extent::Rows
        } else {
            Extent::Keys
        };
        while parser.peek().is_some() {
            let item = if parser.sees_any(CLAUSES_THAT_NAME_COLUMNS) {
                Item::Clause
            } else {
                Item::Options
            };
            extent = extent.max(clause_start(parser, &mut added)?);
            // Columns and keys added together, in brackets, can hide a foreign key at any depth.
            added.read_attributes(parser, item)?;
            parser.next();
        }
        if added.versioned {
            extent = extent.max(Extent::Columns);
        }
        if let Some(engine) = &added.engine
            && !ENGINES_THAT_KEEP_ROWS.contains(&engine.as_str())
        {
            extent = Extent::Rows;
        }
        Some(Alteration { added, extent })
    }
}

/// Says how far the next clause goes, leaving rows aside. If it adds a constraint, that is read.
fn clause_start(parser: &mut Parser, added: &mut Table) -> Option<Extent> {
    if parser.accept(Keyword::Add) {
        return match added.read_constraint(parser)? {
            Constraint::Read => Some(Extent::Keys),
            Constraint::Absent => Some(Extent::Columns),
        };
    }
    Some(match parser.peek_keyword() {
        Some(
            Keyword::Engine
            | Keyword::AutoIncrement
            | Keyword::Comment
            | Keyword::Algorithm
            | Keyword::Lock
            | Keyword::RowFormat,
        ) => Extent::Keys,
        Some(
            Keyword::Modify
            | Keyword::Change
            | Keyword::Alter
            | Keyword::Convert
            | Keyword::Default
            | Keyword::Character
            | Keyword::Collate,
        ) => Extent::Columns,
        _ => Extent::Drops,
    })
}

/// Whether any of the clauses works on existing partitions, tablespaces, history or a MERGE table's list.
fn may_remove_rows(mut parser: Parser) -> bool {
    while parser.peek().is_some() {
        // The server refuses these if a row would be left without a partition.
        if parser.accept_phrase(&[Keyword::Add, Keyword::Partition])
            || parser.accept_phrase(&[Keyword::Partition, Keyword::By])
        {
            continue;
        }
        if parser.sees_any(&[Keyword::Partition, Keyword::Union])
            || parser.accept_phrase(&[Keyword::Discard, Keyword::Tablespace])
            || parser.accept_phrase(&[Keyword::Import, Keyword::Tablespace])
            || parser.accept_phrase(&[Keyword::Drop, Keyword::System, Keyword::Versioning])
        {
            return true;
        }
        parser.skip_term();
    }
    false
}

/// Whether one clause renames a column, and another gives its old name to a new or renamed one.
fn reuses_column_name(mut parser: Parser) -> bool {
    let mut given_up = HashSet::new();
    let mut taken = HashSet::new();
    while let Some(first) = parser.peek() {
        if parser.accept_any(&[Keyword::Change, Keyword::Add])
            || parser.accept_phrase(&[Keyword::Rename, Keyword::Column])
        {
            parser.accept(Keyword::Column);
            parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
            parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
            let name = parser.identifier().map(|name| NameHash::of(&name));
            if first.keyword == Some(Keyword::Add) {
                taken.extend(name);
            } else {
                parser.accept(Keyword::To);
                let new_name = parser.identifier().map(|name| NameHash::of(&name));
                if new_name != name {
                    given_up.extend(name);
                    taken.extend(new_name);
                }
            }
        }
        parser.skip_item();
        parser.next();
    }
    !given_up.is_disjoint(&taken)
}
