//! `CREATE TABLE`.

use super::attributes::Item;
use super::keys::Constraint;
use super::model::{Column, ColumnType, Definition, KeyKind, Table};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Token;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::Parser;

/// Reads what follows the table's name.
pub fn definition(parser: &mut Parser) -> Option<Definition> {
    let opening = parser.peek()?;
    let has_list = parser.accept_symbol(b'(');
    if parser.accept(Keyword::Like) {
        return Some(Definition::Like(parser.name()?));
    }
    if !has_list || parser.sees_any(&[Keyword::Select, Keyword::With]) || parser.sees_symbol(b'(') {
        return Some(Definition::Select);
    }
    let mut table = Table::default();
    let mut separator = opening;
    while !separator.is_symbol(b')') {
        separator = list_item(parser, &mut table, separator)?;
    }
    if parser.sees_later(&[Keyword::Select, Keyword::Table, Keyword::As]) {
        return Some(Definition::Select);
    }
    while parser.peek().is_some() {
        table.read_attributes(parser, Item::Options)?;
        parser.next();
    }
    if let Some(primary) = table.keys.iter().find(|key| key.kind == KeyKind::Primary) {
        for column in &mut table.columns {
            column.in_primary_key = primary.columns.contains(&column.name);
        }
    }
    // Every table of a dump stays in memory for the whole run.
    table.columns.shrink_to_fit();
    table.keys.shrink_to_fit();
    table.foreign_keys.shrink_to_fit();
    Some(Definition::Parts(Box::new(table)))
}

/// Reads a column or a constraint, and gives the comma or bracket after it.
fn list_item<'a>(parser: &mut Parser<'a>, table: &mut Table, before: Token) -> Option<Token<'a>> {
    let earlier_keys = table.keys.len();
    if table.read_constraint(parser)? == Constraint::Absent {
        table.columns.push(column(parser)?);
        table.read_attributes(parser, Item::Column)?;
        return parser.next();
    }
    table.read_attributes(parser, Item::Clause)?;
    let after = parser.next()?;
    if before.is_symbol(b',') && !before.in_version_comment && !after.in_version_comment {
        for key in &mut table.keys[earlier_keys..] {
            key.range = Some(before.start as u32..after.start as u32);
        }
    }
    Some(after)
}

/// Takes a column's name, and looks at its type.
fn column(parser: &mut Parser) -> Option<Column> {
    let name = NameHash::of(&parser.identifier()?);
    let kind = match parser.peek()?.keyword {
        Some(
            Keyword::Int
            | Keyword::Integer
            | Keyword::Bigint
            | Keyword::Smallint
            | Keyword::Tinyint
            | Keyword::Mediumint,
        ) => ColumnType::Integer,
        Some(Keyword::Decimal | Keyword::Numeric | Keyword::Double | Keyword::Float) => {
            ColumnType::Fraction
        }
        Some(
            Keyword::Varchar
            | Keyword::Char
            | Keyword::Text
            | Keyword::Tinytext
            | Keyword::Mediumtext
            | Keyword::Longtext,
        ) => ColumnType::Text,
        Some(Keyword::Date | Keyword::Datetime | Keyword::Timestamp | Keyword::Time) => {
            ColumnType::Time
        }
        _ => ColumnType::Other,
    };
    Some(Column {
        name,
        kind,
        invisible: false,
        nullable: true,
        in_primary_key: false,
        auto_increment: false,
        has_computed_default: false,
        is_generated: false,
    })
}
