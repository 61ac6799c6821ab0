//! `CREATE`, `ALTER`, `DROP` and `RENAME`. Each public function reads what follows the first words.

use super::cursor::{Parser, require};
use super::mentions::Mentions;
use super::program::Program;
use super::statement::{Body, Class, Create, Guard, Statement};
use super::table::{self, Extent, Key, KeyKind, Table};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;
use crate::sql::names::{Name, ObjectKind};

pub fn create(parser: &mut Parser) -> Option<Statement> {
    let mut guard = Guard::None;
    if parser.accept_phrase(&[Keyword::Or, Keyword::Replace]) {
        guard = Guard::OrReplace;
    }
    parser.skip_algorithm();
    let definer = parser.definer().and_then(|definer| definer.account);
    skip_sql_security(parser);
    let is_temporary = parser.accept(Keyword::Temporary);
    parser.accept(Keyword::Aggregate);
    let Some(kind) = object_kind(parser) else {
        return create_index(&mut parser.clone(), guard).or(server_object(parser));
    };
    if parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]) && guard == Guard::None {
        guard = Guard::IfNotExists;
    }
    let name = parser.name()?;
    // A function without parameters in brackets is a loadable one, which belongs to the server.
    if kind == ObjectKind::Function && parser.sees(Keyword::Returns) {
        return Some(Statement::Other(Class::Admin, None));
    }
    let body = if is_temporary {
        require(kind == ObjectKind::Table)?;
        Body::TemporaryTable
    } else {
        body(parser, kind)?
    };
    Some(Statement::Create(Create {
        kind,
        name,
        guard,
        definer,
        body,
    }))
}

/// Reads what follows the name in a `CREATE`.
fn body(parser: &mut Parser, kind: ObjectKind) -> Option<Body> {
    match kind {
        ObjectKind::Table => Some(Body::Table(table::definition(parser)?)),
        ObjectKind::Database | ObjectKind::Sequence => {
            let mut collations = Vec::new();
            if parser.skip_past(Keyword::Collate).is_some() {
                collations.extend(parser.collation());
            }
            Some(Body::Plain(collations))
        }
        ObjectKind::View => Some(Body::Code(Mentions::of_statement(parser.clone()))),
        ObjectKind::Trigger => {
            parser.skip_past(Keyword::On)?;
            let table = parser.name()?;
            Some(Body::Trigger(table, program_mentions(parser, kind)?))
        }
        ObjectKind::Event if has_variable_schedule(parser.clone()) => None,
        ObjectKind::Event | ObjectKind::Procedure | ObjectKind::Function => {
            Some(Body::Code(program_mentions(parser, kind)?))
        }
        ObjectKind::Statement => None,
    }
}

/// The body of the routine, trigger or event that a statement creates or alters.
pub fn program_of(mut parser: Parser) -> Option<Program> {
    parser.expect_any(&[Keyword::Create, Keyword::Alter])?;
    parser.accept_phrase(&[Keyword::Or, Keyword::Replace]);
    parser.definer();
    parser.accept(Keyword::Aggregate);
    let kind = object_kind(&mut parser)?;
    parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
    parser.name()?;
    if kind == ObjectKind::Trigger {
        parser.skip_past(Keyword::On)?;
        parser.name()?;
    }
    Program::parse(parser, kind)
}

fn program_mentions(parser: &Parser, kind: ObjectKind) -> Option<Mentions> {
    let program = Program::parse(parser.clone(), kind)?;
    Some(Mentions::of_program(parser.clone(), &program))
}

/// An event's schedule is worked out when it is defined, in that session.
fn has_variable_schedule(parser: Parser) -> bool {
    parser
        .take_while(|token| !token.is(Keyword::Do))
        .any(|token| token.kind == Kind::UserVariable)
}

fn create_index(parser: &mut Parser, guard: Guard) -> Option<Statement> {
    let kind = if parser.accept(Keyword::Unique) {
        KeyKind::Unique
    } else if parser.accept(Keyword::Fulltext) {
        KeyKind::FullText
    } else if parser.accept(Keyword::Spatial) {
        KeyKind::Spatial
    } else if parser.accept(Keyword::Vector) {
        KeyKind::Vector
    } else {
        KeyKind::Plain
    };
    parser.expect(Keyword::Index)?;
    // With a guard, what the index of that name ends up as depends on what was there.
    let is_guarded =
        parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]) || guard != Guard::None;
    let extent = if is_guarded {
        Extent::Drops
    } else {
        Extent::Keys
    };
    let name = Some(parser.identifier()?.into());
    parser.skip_past(Keyword::On)?;
    let table = parser.name()?;
    let mut added = Table::default();
    let columns = added.read_key_parts(parser)?;
    added.keys.push(Key {
        kind,
        name,
        columns,
        range: None,
    });
    Some(Statement::Alter(table, Box::new(added), extent))
}

pub fn drop(parser: &mut Parser) -> Option<Statement> {
    if parser.accept(Keyword::Index) {
        parser.skip_past(Keyword::On)?;
        return Some(Statement::Alter(
            parser.name()?,
            Box::default(),
            Extent::Drops,
        ));
    }
    let temporary = parser.accept(Keyword::Temporary);
    let Some(kind) = object_kind(parser) else {
        return server_object(parser);
    };
    require(!temporary || matches!(kind, ObjectKind::Table | ObjectKind::Sequence))?;
    let if_exists = parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
    let first = parser.name()?;
    require(kind != ObjectKind::Database || first.database.is_none())?;
    let mut names = vec![first];
    while kind.namespace() == ObjectKind::Table && parser.accept_symbol(b',') {
        names.push(parser.name()?);
    }
    if matches!(kind, ObjectKind::Table | ObjectKind::View) {
        parser.accept_any(&[Keyword::Restrict, Keyword::Cascade]);
    }
    parser.expect_end()?;
    Some(Statement::Drop {
        kind,
        names,
        if_exists,
        temporary,
    })
}

pub fn alter(parser: &mut Parser) -> Option<Statement> {
    let mut ahead = parser.clone();
    if let Some(table) = disable_or_enable_keys(&mut ahead)
        && !ahead.sees_symbol(b',')
    {
        ahead.expect_end()?;
        return Some(Statement::Keys(table));
    }
    parser.accept(Keyword::Online);
    // ALTER IGNORE deletes the rows that a new unique key does not allow.
    let least_extent = if parser.accept(Keyword::Ignore) {
        Extent::Rows
    } else {
        Extent::Keys
    };
    parser.skip_algorithm();
    parser.definer();
    skip_sql_security(parser);
    let Some(kind) = object_kind(parser) else {
        return server_object(parser);
    };
    if kind == ObjectKind::Database {
        return alter_database(parser);
    }
    parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
    let name = parser.name()?;
    if kind == ObjectKind::Table {
        return alter_table(parser, name, least_extent);
    }
    if kind == ObjectKind::Event {
        require(!has_variable_schedule(parser.clone()) && !parser.sees_later(&[Keyword::Rename]))?;
        Program::parse(parser.clone(), kind)?;
    }
    Some(Statement::Other(Class::Redefine(kind), Some(name)))
}

fn disable_or_enable_keys(parser: &mut Parser) -> Option<Name> {
    parser.expect(Keyword::Table)?;
    let table = parser.name()?;
    parser.expect_any(&[Keyword::Disable, Keyword::Enable])?;
    parser.expect(Keyword::Keys)?;
    Some(table)
}

fn alter_database(parser: &mut Parser) -> Option<Statement> {
    const OPTIONS: &[Keyword] = &[
        Keyword::Default,
        Keyword::Character,
        Keyword::Charset,
        Keyword::Collate,
        Keyword::Encryption,
        Keyword::Read,
        Keyword::Comment,
    ];
    if parser.sees_any(OPTIONS) {
        return Some(Statement::AlterDatabase(None));
    }
    Some(Statement::AlterDatabase(Some(parser.identifier()?)))
}

fn alter_table(parser: &mut Parser, name: Name, least_extent: Extent) -> Option<Statement> {
    let mut ahead = parser.clone();
    while let Some(token) = ahead.next() {
        if token.is(Keyword::Rename)
            && !ahead.sees_any(&[Keyword::Column, Keyword::Index, Keyword::Key])
        {
            ahead.accept_any(&[Keyword::To, Keyword::As]);
            let new_name = ahead.name()?;
            // Other clauses beside it could link a third table.
            require(parser.sees(Keyword::Rename) && ahead.at_end())?;
            let pairs = vec![(name.clone(), new_name)];
            return Some(Statement::Other(Class::Rename(pairs), Some(name)));
        }
        // A partition is exchanged with another table, or turned into one.
        if token.is(Keyword::Table) {
            let other = ahead.name()?;
            let pairs = vec![(name.clone(), other.clone()), (other, name.clone())];
            return Some(Statement::Other(Class::Rename(pairs), Some(name)));
        }
    }
    let alteration = table::Alteration::parse(parser)?;
    Some(Statement::Alter(
        name,
        Box::new(alteration.added),
        alteration.extent.max(least_extent),
    ))
}

pub fn rename_tables(parser: &mut Parser) -> Option<Statement> {
    parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
    let first = parser.clone().name()?;
    let mut pairs = Vec::new();
    loop {
        let old_name = parser.name()?;
        parser.expect(Keyword::To)?;
        pairs.push((old_name, parser.name()?));
        if !parser.accept_symbol(b',') {
            return Some(Statement::Other(Class::Rename(pairs), Some(first)));
        }
    }
}

fn skip_sql_security(parser: &mut Parser) {
    if parser.accept_phrase(&[Keyword::Sql, Keyword::Security]) {
        parser.next();
    }
}

fn object_kind(parser: &mut Parser) -> Option<ObjectKind> {
    let word = parser.peek()?;
    let kind = match word.keyword {
        Some(Keyword::Schema) => ObjectKind::Database,
        Some(Keyword::Tables) => ObjectKind::Table,
        _ => ObjectKind::DEFINED
            .into_iter()
            .find(|kind| word.is_word(kind.as_str()))?,
    };
    parser.next();
    Some(kind)
}

/// `CREATE`, `ALTER` or `DROP` of something that lives outside databases.
fn server_object(parser: &Parser) -> Option<Statement> {
    let class = match parser.peek_keyword()? {
        Keyword::User | Keyword::Role => Class::Accounts,
        Keyword::Tablespace
        | Keyword::Undo
        | Keyword::Logfile
        | Keyword::Server
        | Keyword::Placement
        | Keyword::Resource
        | Keyword::Spatial => Class::Admin,
        _ => return None,
    };
    Some(Statement::Other(class, None))
}
