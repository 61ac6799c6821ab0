//! `ALTER TABLE`.

use super::attributes::Item;
use super::keys::Constraint;
use super::model::{Extent, Table};
use crate::sql::keyword::Keyword;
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
        let mut added = Table::default();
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
