//! Sorts statements by their first words, and hands them to the parser for their kind.

use super::cursor::{Parser, require};
use super::rows::{self, Head};
use super::statement::{Class, Statement};
use super::{definitions, set, transactions};
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;
use crate::sql::names::ObjectKind;

const UNKNOWN: Statement = Statement::Other(Class::Unknown, None);

/// Says what the text between two terminators is. Under another delimiter than the semicolon it may
/// hold several statements, and is then unknown.
pub fn classify(text: &[u8], lexing: Lexing) -> Statement {
    let mut parser = Parser::new(text, lexing);
    let Some(first) = parser.peek() else {
        return if parser.at_end() {
            Statement::Empty
        } else {
            UNKNOWN
        };
    };
    if first.is_any(&[Keyword::Insert, Keyword::Replace])
        && let Some(head) = Head::parse(text, lexing)
        && let Some(values) = head.values(text, lexing)
    {
        return Statement::Insert(head, values);
    }
    if !first.keyword.is_some_and(Keyword::can_start_statement) && !first.is_symbol(b'(') {
        return if is_labelled_block(parser) {
            UNKNOWN
        } else {
            Statement::NotSql
        };
    }
    match recognise(&mut parser) {
        Some(statement)
            if has_followed_body(&statement) || is_one_simple_statement(text, lexing) =>
        {
            statement
        }
        _ => UNKNOWN,
    }
}

/// MariaDB runs compound statements outside stored programs too.
fn is_labelled_block(mut parser: Parser) -> bool {
    parser.next().is_some_and(|label| label.is_name())
        && parser.accept_symbol(b':')
        && parser.sees_any(&[
            Keyword::Begin,
            Keyword::Loop,
            Keyword::While,
            Keyword::Repeat,
            Keyword::For,
        ])
}

/// These are recognised only if their bodies end where the text does, so any semicolon is their own.
fn has_followed_body(statement: &Statement) -> bool {
    match statement {
        Statement::Create(create) => create.kind.is_program(),
        Statement::Other(class, _) => *class == Class::Redefine(ObjectKind::Event),
        _ => false,
    }
}

fn is_one_simple_statement(text: &[u8], lexing: Lexing) -> bool {
    let mut parser = Parser::new(text, lexing);
    !parser.any(|token| token.is_symbol(b';')) && parser.at_end()
}

pub(super) fn recognise(parser: &mut Parser) -> Option<Statement> {
    if parser.sees_symbol(b'(') {
        return Some(Statement::Other(Class::Query, None));
    }
    if parser.sees_any(&[Keyword::Insert, Keyword::Replace]) {
        return insert_or_replace(parser);
    }
    let first = parser.next()?.keyword?;
    match first {
        Keyword::Set if !parser.sees_any(&[Keyword::Password, Keyword::Default]) => {
            set::assignments(parser).map(Statement::Set)
        }
        Keyword::Use => use_database(parser),
        Keyword::Begin => transactions::begin(parser),
        Keyword::Start if parser.accept(Keyword::Transaction) => {
            transactions::start_transaction(parser)
        }
        Keyword::Commit => transactions::commit(parser),
        Keyword::Rollback => transactions::rollback(parser),
        Keyword::Savepoint => transactions::savepoint(parser),
        Keyword::Release if parser.accept(Keyword::Savepoint) => transactions::savepoint(parser),
        Keyword::Lock => transactions::lock_tables(parser),
        Keyword::Unlock => transactions::unlock_tables(parser),
        Keyword::Create => definitions::create(parser),
        Keyword::Drop => definitions::drop(parser),
        Keyword::Alter => definitions::alter(parser),
        Keyword::Rename if parser.accept_any(&[Keyword::Table, Keyword::Tables]) => {
            definitions::rename_tables(parser)
        }
        Keyword::Truncate => truncate(parser),
        Keyword::Load => load(parser),
        Keyword::Update => Some(update_or_delete(parser, Class::Update)),
        Keyword::Delete => Some(delete(parser)),
        Keyword::Do | Keyword::Select if parser.accept(Keyword::Setval) => {
            Some(set_sequence_value(parser).unwrap_or(Statement::Other(Class::Query, None)))
        }
        _ => Some(Statement::Other(class_without_table(first, parser)?, None)),
    }
}

/// Sorts the statements of which nothing more than the class is needed.
fn class_without_table(first: Keyword, rest: &Parser) -> Option<Class> {
    const REPLICATION: &[Keyword] = &[
        Keyword::Slave,
        Keyword::Replica,
        Keyword::Master,
        Keyword::Replication,
        Keyword::All,
        Keyword::Binary,
    ];
    match first {
        Keyword::Select if rest.sees_later(&[Keyword::Outfile, Keyword::Dumpfile]) => None,
        Keyword::Do
        | Keyword::Select
        | Keyword::Show
        | Keyword::Describe
        | Keyword::Desc
        | Keyword::Explain
        | Keyword::Checksum
        | Keyword::Table
        | Keyword::Values => Some(Class::Query),
        // It can lead to an UPDATE or a DELETE.
        Keyword::With => Some(Class::Delete),
        Keyword::Call => Some(Class::Call),
        Keyword::Grant | Keyword::Revoke | Keyword::Rename | Keyword::Set => Some(Class::Accounts),
        // These leave locks behind in the session.
        Keyword::Flush if rest.sees_later(&[Keyword::Lock, Keyword::Export]) => None,
        Keyword::Flush if rest.sees_later(&[Keyword::Privileges]) => Some(Class::Accounts),
        Keyword::Start | Keyword::Stop | Keyword::Change | Keyword::Reset
            if rest.sees_any(REPLICATION) =>
        {
            Some(Class::Replication)
        }
        // Before anything else, MariaDB's ANALYZE runs the statement that follows.
        Keyword::Analyze
            if !rest.sees_any(&[
                Keyword::Table,
                Keyword::Tables,
                Keyword::Local,
                Keyword::NoWriteToBinlog,
            ]) =>
        {
            None
        }
        Keyword::Flush
        | Keyword::Analyze
        | Keyword::Optimize
        | Keyword::Repair
        | Keyword::Check
        | Keyword::Install
        | Keyword::Uninstall => Some(Class::Admin),
        _ => None,
    }
}

/// An `INSERT` or `REPLACE` that is more than rows for its own table.
fn insert_or_replace(parser: &mut Parser) -> Option<Statement> {
    let class = if parser.sees(Keyword::Insert) {
        Class::Insert
    } else {
        Class::Delete
    };
    Some(Statement::Other(
        class,
        Some(rows::InsertTarget::parse(parser)?.table),
    ))
}

fn use_database(parser: &mut Parser) -> Option<Statement> {
    let database = parser.identifier()?;
    parser.expect_end()?;
    Some(Statement::Use(database))
}

fn truncate(parser: &mut Parser) -> Option<Statement> {
    parser.accept(Keyword::Table);
    let table = parser.name()?;
    parser.expect_end()?;
    Some(Statement::Truncate(table))
}

fn load(parser: &mut Parser) -> Option<Statement> {
    if let Some(load) = rows::Load::parse(&mut parser.clone()) {
        return Some(Statement::Load(load));
    }
    // The file is on the server's side, and its rows may replace others.
    parser.expect_any(&[Keyword::Data, Keyword::Xml])?;
    parser.skip_past(Keyword::Table)?;
    Some(Statement::Other(Class::Delete, Some(parser.name()?)))
}

fn delete(parser: &mut Parser) -> Statement {
    let mut ahead = parser.clone();
    while ahead.accept_any(&[Keyword::LowPriority, Keyword::Quick]) {}
    if ahead.accept(Keyword::From)
        && let Some(table) = ahead.name()
        && ahead.at_end()
    {
        return Statement::Clear(table);
    }
    update_or_delete(parser, Class::Delete)
}

fn update_or_delete(parser: &mut Parser, class: Class) -> Statement {
    while parser.accept_any(&[
        Keyword::LowPriority,
        Keyword::Quick,
        Keyword::Ignore,
        Keyword::From,
    ]) {}
    let table = parser.name();
    if parser.at_end()
        || parser.sees_any(&[Keyword::Set, Keyword::Where, Keyword::Order, Keyword::Limit])
    {
        return Statement::Other(class, table);
    }
    // With a join or an alias, the first name need not be the table that changes.
    Statement::Other(class, None)
}

/// Reads what follows `SETVAL`, if that is a sequence and numbers.
fn set_sequence_value(parser: &mut Parser) -> Option<Statement> {
    parser.expect_symbol(b'(')?;
    let sequence = parser.name()?;
    for token in parser {
        require(token.is_number() || matches!(token.kind, Kind::Symbol(b',' | b'-' | b')')))?;
    }
    Some(Statement::SetValue(sequence))
}
