//! Statements about transactions and table locks. Each function reads what follows the first words.
//!
//! Options such as `AND CHAIN` or `READ ONLY` outlast the statement, so they make it unknown.

use super::cursor::Parser;
use super::statement::{Control, Statement, TableLock};
use crate::sql::keyword::Keyword;

pub fn begin(parser: &mut Parser) -> Option<Statement> {
    parser.accept(Keyword::Work);
    ends_as(Control::Begin, parser)
}

pub fn start_transaction(parser: &Parser) -> Option<Statement> {
    ends_as(Control::Begin, parser)
}

pub fn commit(parser: &mut Parser) -> Option<Statement> {
    parser.accept(Keyword::Work);
    ends_as(Control::Commit, parser)
}

pub fn rollback(parser: &mut Parser) -> Option<Statement> {
    parser.accept(Keyword::Work);
    if !parser.accept(Keyword::To) {
        return ends_as(Control::Rollback, parser);
    }
    parser.accept(Keyword::Savepoint);
    savepoint(parser)
}

pub fn savepoint(parser: &mut Parser) -> Option<Statement> {
    parser.identifier()?;
    ends_as(Control::Savepoint, parser)
}

pub fn lock_tables(parser: &mut Parser) -> Option<Statement> {
    parser.expect_any(&[Keyword::Table, Keyword::Tables])?;
    Some(Statement::LockTables(
        table_locks(parser).unwrap_or_default(),
    ))
}

pub fn unlock_tables(parser: &mut Parser) -> Option<Statement> {
    parser.expect_any(&[Keyword::Table, Keyword::Tables])?;
    ends_as(Control::Unlock, parser)
}

fn ends_as(control: Control, parser: &Parser) -> Option<Statement> {
    parser.expect_end()?;
    Some(Statement::Control(control))
}

fn table_locks(parser: &mut Parser) -> Option<Vec<TableLock>> {
    let mut locks = vec![table_lock(parser)?];
    while parser.accept_symbol(b',') {
        locks.push(table_lock(parser)?);
    }
    parser.expect_end()?;
    Some(locks)
}

fn table_lock(parser: &mut Parser) -> Option<TableLock> {
    let table = parser.name()?;
    let has_alias = !parser.sees_any(&[Keyword::Read, Keyword::Write, Keyword::LowPriority]);
    if has_alias {
        parser.accept(Keyword::As);
        parser.identifier()?;
    }
    if parser.accept(Keyword::Read) {
        parser.accept(Keyword::Local);
        return Some(TableLock {
            table,
            is_plain_write: false,
        });
    }
    if parser.lexing().dialect.has_low_priority_locks() {
        parser.accept(Keyword::LowPriority);
    }
    parser.expect(Keyword::Write)?;
    let is_concurrent = parser.accept(Keyword::Concurrent);
    Some(TableLock {
        table,
        is_plain_write: !has_alias && !is_concurrent,
    })
}
