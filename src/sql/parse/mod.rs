//! Says what a statement is. Whatever is not positively recognised comes out as `Class::Unknown`.

pub(super) mod cursor;
pub mod mentions;
pub mod rows;
pub mod set;
pub mod table;
mod traits;

use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Lexer};
use crate::sql::names::{Name, ObjectKind};
use cursor::Parser;
use mentions::Mentions;
use rows::{Head, Load, Values};
use set::Assignment;
use table::{Definition, Extent, Key, KeyKind, Table};

/// The first words of all statements of MySQL, MariaDB and TiDB.
const FIRST_WORDS: &str = "ADD ADMIN ALTER ANALYZE BACKUP BATCH BEGIN BINLOG CACHE CALIBRATE CALL CANCEL CASE \
    CHANGE CHECK CHECKSUM CLONE COMMIT CREATE DEALLOCATE DECLARE DELETE DESC DESCRIBE DISTRIBUTE DO DROP EXECUTE \
    EXPLAIN FLASHBACK FLUSH FOR GET GRANT HANDLER HELP IF IMPORT INSERT INSTALL KILL LOAD LOCK LOOP OPTIMIZE PAUSE \
    PLAN PREPARE PURGE QUERY RECOMMEND RECOVER RELEASE RENAME REPAIR REPEAT REPLACE RESET RESIGNAL RESTART RESTORE \
    RESUME REVOKE ROLLBACK SAVEPOINT SELECT SET SHOW SHUTDOWN SIGNAL SPLIT START STOP TABLE TRACE TRAFFIC TRUNCATE \
    UNINSTALL UNLOCK UPDATE USE VALUES WHILE WITH XA";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// Nothing but comments, for this target.
    Empty,
    NotSql,
    Set(Vec<Assignment>),
    Use(String),
    Control(Control),
    /// `LOCK TABLES`. The list is empty if the statement could not be read.
    LockTables(Vec<TableLock>),
    /// `ALTER TABLE … DISABLE KEYS` or `ENABLE KEYS`.
    Keys(Name),
    Insert(Head, Values),
    Load(Load),
    Create(Create),
    Drop {
        kind: ObjectKind,
        names: Vec<Name>,
        if_exists: bool,
        temporary: bool,
    },
    /// `ALTER TABLE`, `CREATE INDEX` or `DROP INDEX`.
    Alter(Name, Box<Table>, Extent),
    AlterDatabase(Option<String>),
    Truncate(Name),
    /// `DELETE FROM table`, and no more.
    Clear(Name),
    /// `DO SETVAL(sequence, …)`.
    SetValue(Name),
    Other(Class, Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Begin,
    Commit,
    /// A plain `ROLLBACK`, which ends the transaction.
    Rollback,
    /// `SAVEPOINT`, `RELEASE SAVEPOINT` or `ROLLBACK TO`.
    Savepoint,
    Unlock,
}

/// One item of `LOCK TABLES`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableLock {
    pub table: Name,
    /// It is exactly `name WRITE` or `name LOW_PRIORITY WRITE`, without an alias.
    pub is_plain_write: bool,
}

/// What a `CREATE` does when its object exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    None,
    IfNotExists,
    OrReplace,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    pub kind: ObjectKind,
    pub name: Name,
    pub guard: Guard,
    pub definer: Option<(String, String)>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// A database or a sequence, with the collations that it names.
    Plain(Vec<String>),
    Table(Definition),
    TemporaryTable,
    Code(Mentions),
    Trigger(Name, Mentions),
}

/// Statements that are not followed in detail, by what they can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    /// An `INSERT` that reads tables or variables, or updates on duplicate keys.
    Insert,
    Update,
    /// `DELETE`, or a `REPLACE` that reads tables or variables.
    Delete,
    Query,
    Call,
    /// Renames tables, as pairs of old and new. Moving a partition to or from a table counts too.
    Rename(Vec<(Name, Name)>),
    /// Accounts and privileges.
    Accounts,
    Replication,
    /// Other administration that can be run twice.
    Admin,
    /// Changes the definition of a view, routine, event or sequence.
    Redefine(ObjectKind),
    /// May do anything, to the session too.
    Unknown,
}

pub fn classify(text: &[u8], lexing: Lexing) -> Statement {
    let mut parser = Parser::new(text, lexing);
    let Some(first) = parser.peek() else {
        return if parser.at_end() {
            Statement::Empty
        } else {
            Statement::Other(Class::Unknown, None)
        };
    };
    if let Some(head) = first
        .is_any("INSERT REPLACE")
        .then(|| Head::parse(text, lexing))
        .flatten()
        && let Some(values) = head.values(text, lexing)
    {
        return Statement::Insert(head, values);
    }
    if !first.is_any(FIRST_WORDS) && !first.is_symbol(b'(') {
        let label = first.is_name() && parser.nth(1).is_some_and(|token| token.is_symbol(b':'));
        let block = label && parser.sees("BEGIN LOOP WHILE REPEAT FOR");
        return if block {
            Statement::Other(Class::Unknown, None)
        } else {
            Statement::NotSql
        };
    }
    let statement = recognise(&mut parser);
    let program = matches!(&statement, Some(Statement::Create(create)) if create.kind.is_program());
    statement
        .filter(|_| is_single(text, lexing, program))
        .unwrap_or(Statement::Other(Class::Unknown, None))
}

/// The names and variables in a statement, for those that `classify` does not follow in detail.
pub fn mentions(text: &[u8], lexing: Lexing) -> Mentions {
    Mentions::of_statement(Parser::new(text, lexing))
}

/// The statement's first keywords. No literal gets in, so it is safe to show.
pub fn label(text: &[u8], lexing: Lexing) -> String {
    let mut words = Lexer::new(text, lexing)
        .take(2)
        .take_while(|token| token.kind == Kind::Word);
    let first = words.next().map_or("statement".into(), |token| {
        token.folded(lexing).to_uppercase()
    });
    match words
        .next()
        .filter(|_| "CREATE DROP ALTER SET FLUSH START STOP CHANGE RENAME LOAD".contains(&first))
    {
        Some(second) => format!("{first} {}", second.folded(lexing).to_uppercase()),
        None => first,
    }
}

/// Whether a last statement without a terminator stops where no statement can.
pub fn is_cut(text: &[u8], lexing: Lexing) -> bool {
    let mut lexer = Lexer::new(text, lexing);
    let (mut depth, mut count, mut last) = (0i64, 0, None);
    for token in lexer.by_ref() {
        depth += i64::from(token.is_symbol(b'(')) - i64::from(token.is_symbol(b')'));
        (count, last) = (count + 1, Some(token));
    }
    let mut parser = Parser::new(text, lexing);
    let inserts = parser.sees("INSERT REPLACE");
    let lone_word = count == 1 && !parser.sees("COMMIT ROLLBACK BEGIN SHUTDOWN RESTART");
    let dangling = last.is_some_and(|token| {
        matches!(token.kind, Kind::Symbol(b',' | b'=' | b'.'))
            || token.is_any("VALUES INTO TABLE EXISTS SET FROM")
    });
    let no_rows = inserts && parser.all(|token| !token.is_any("VALUES VALUE SELECT SET TABLE"));
    depth > 0 || lexer.left_open() || lone_word || dangling || no_rows
}

/// Whether the text is one closed statement. Under another delimiter, several can travel as one.
fn is_single(text: &[u8], lexing: Lexing, program: bool) -> bool {
    let mut parser = Parser::new(text, lexing);
    // For each open block, whether it is a CASE within an expression, which holds no statements.
    let mut blocks: Vec<bool> = Vec::new();
    let (mut starts_statement, mut after_dot, mut ended, mut is_bare_block) =
        (false, false, false, false);
    while let Some(token) = parser.next() {
        let in_expression = blocks.last() == Some(&true);
        // Neither BEGIN nor END is reserved, and columns have those names.
        let begins = token.is("BEGIN")
            && parser
                .peek()
                .is_some_and(|next| next.is_name() || next.is_symbol(b'('))
            && !parser.sees("FROM AS");
        if token.is_symbol(b';') {
            ended |= !program || (blocks.is_empty() && parser.peek().is_some());
        } else if !program || after_dot {
        } else if token.is("END") && (starts_statement || in_expression || parser.sees("REPEAT")) {
            // A body that is one IF or loop, whose start was not seen: its semicolons are its own.
            is_bare_block |= blocks.pop().is_none();
            parser.one_of("IF CASE LOOP WHILE REPEAT FOR");
        } else if begins
            || token.is("CASE")
            || (starts_statement && token.is_any("IF LOOP WHILE REPEAT FOR"))
        {
            blocks.push(token.is("CASE") && !starts_statement && !blocks.is_empty());
        }
        after_dot = token.is_symbol(b'.');
        starts_statement = blocks.last() != Some(&true)
            && (matches!(token.kind, Kind::Symbol(b';' | b':'))
                || begins
                || token.is_any("THEN ELSE LOOP REPEAT ROW ATOMIC")
                || (token.is("DO") && !starts_statement));
    }
    parser.at_end() && (!ended || is_bare_block)
}

fn recognise(parser: &mut Parser) -> Option<Statement> {
    let other = |class| Some(Statement::Other(class, None));
    if parser.sees("INSERT REPLACE") {
        let class = if parser.sees("INSERT") {
            Class::Insert
        } else {
            Class::Delete
        };
        return Some(Statement::Other(class, Some(rows::target(parser)?.0)));
    }
    let first = parser.next()?;
    let control = |control, parser: &Parser| parser.at_end().then_some(Statement::Control(control));
    match first.folded(parser.lexing()).as_str() {
        "set" if parser.sees("PASSWORD DEFAULT") => other(Class::Accounts),
        "set" => set::assignments(parser).map(Statement::Set),
        "use" => parser
            .identifier()
            .filter(|_| parser.at_end())
            .map(Statement::Use),
        "begin" | "commit" => {
            parser.words("WORK");
            control(
                if first.is("BEGIN") {
                    Control::Begin
                } else {
                    Control::Commit
                },
                parser,
            )
        }
        "start" if parser.words("TRANSACTION") => control(Control::Begin, parser),
        "rollback" => {
            parser.words("WORK");
            if !parser.words("TO") {
                return control(Control::Rollback, parser);
            }
            parser.words("SAVEPOINT");
            savepoint(parser)
        }
        "savepoint" => savepoint(parser),
        "release" if parser.words("SAVEPOINT") => savepoint(parser),
        "lock" if parser.one_of("TABLE TABLES").is_some() => Some(Statement::LockTables(
            table_locks(parser).unwrap_or_default(),
        )),
        "unlock" if parser.one_of("TABLE TABLES").is_some() => control(Control::Unlock, parser),
        "create" => create(parser),
        "drop" => drop_object(parser),
        "alter" => alter(parser),
        "truncate" => {
            parser.words("TABLE");
            let table = parser.name()?;
            parser.at_end().then_some(Statement::Truncate(table))
        }
        "rename" if parser.one_of("TABLE TABLES").is_some() => rename(parser),
        "load" => match rows::load(&mut parser.clone()) {
            Some(load) => Some(Statement::Load(load)),
            None if parser.sees("DATA XML") => {
                parser.find(|token| token.is("TABLE"));
                Some(Statement::Other(Class::Delete, Some(parser.name()?)))
            }
            None => None,
        },
        "update" | "delete" => {
            let deletes_from = first.is("DELETE") && parser.sees("FROM");
            while parser.one_of("LOW_PRIORITY QUICK IGNORE FROM").is_some() {}
            let class = if first.is("UPDATE") {
                Class::Update
            } else {
                Class::Delete
            };
            // With a join or an alias, the first name need not be the table that changes.
            let table = parser
                .name()
                .filter(|_| parser.at_end() || parser.sees("SET WHERE ORDER LIMIT"));
            Some(match table {
                Some(table) if deletes_from && parser.at_end() => Statement::Clear(table),
                table => Statement::Other(class, table),
            })
        }
        "do" | "select" if parser.sees("SETVAL") => {
            set_value(&mut parser.clone()).or(other(Class::Query))
        }
        "select"
            if parser
                .clone()
                .any_token(|token| token.is_any("OUTFILE DUMPFILE")) =>
        {
            None
        }
        "do" | "select" | "(" | "show" | "describe" | "desc" | "explain" | "checksum" | "table"
        | "values" => other(Class::Query),
        "with" => other(Class::Delete),
        "call" => other(Class::Call),
        "grant" | "revoke" | "rename" => other(Class::Accounts),
        "flush"
            if parser
                .clone()
                .any_token(|token| token.is_any("LOCK EXPORT")) =>
        {
            None
        }
        "flush" if parser.clone().any_token(|token| token.is("PRIVILEGES")) => {
            other(Class::Accounts)
        }
        "start" | "stop" | "change" | "reset"
            if parser.sees("SLAVE REPLICA MASTER REPLICATION ALL BINARY") =>
        {
            other(Class::Replication)
        }
        "analyze" if !parser.sees("TABLE TABLES LOCAL NO_WRITE_TO_BINLOG") => None,
        "flush" | "analyze" | "optimize" | "repair" | "check" | "install" | "uninstall" => {
            other(Class::Admin)
        }
        _ => None,
    }
}

fn table_locks(parser: &mut Parser) -> Option<Vec<TableLock>> {
    let mut locks = Vec::new();
    while locks.is_empty() || parser.symbol(b',') {
        let table = parser.name()?;
        let mut is_plain_write = parser.sees("WRITE LOW_PRIORITY");
        if !is_plain_write && !parser.sees("READ") {
            parser.words("AS");
            parser.identifier()?;
        }
        if parser.words("READ") {
            parser.words("LOCAL");
        } else {
            parser.words("LOW_PRIORITY");
            parser.one_of("WRITE")?;
            is_plain_write &= !parser.words("CONCURRENT");
        }
        locks.push(TableLock {
            table,
            is_plain_write,
        });
    }
    parser.at_end().then_some(locks)
}

fn savepoint(parser: &mut Parser) -> Option<Statement> {
    parser.identifier()?;
    parser
        .at_end()
        .then_some(Statement::Control(Control::Savepoint))
}

fn set_value(parser: &mut Parser) -> Option<Statement> {
    parser.nth(1).filter(|token| token.is_symbol(b'('))?;
    let name = parser.name()?;
    parser
        .all(|token| {
            matches!(token.kind, Kind::Symbol(b',' | b'-' | b')')) || token.raw[0].is_ascii_digit()
        })
        .then_some(Statement::SetValue(name))
}

fn object_kind(parser: &mut Parser) -> Option<ObjectKind> {
    let word = parser.peek()?;
    let kind = match word {
        _ if word.is("SCHEMA") => ObjectKind::Database,
        _ if word.is("TABLES") => ObjectKind::Table,
        _ => ObjectKind::DEFINED
            .into_iter()
            .find(|kind| word.is(kind.as_str()))?,
    };
    parser.next();
    Some(kind)
}

/// `CREATE`, `ALTER` or `DROP` of something that lives outside databases.
fn server_object(parser: &Parser) -> Option<Statement> {
    let class = match parser.peek()? {
        word if word.is_any("USER ROLE") => Class::Accounts,
        word if word.is_any("TABLESPACE UNDO LOGFILE SERVER PLACEMENT RESOURCE SPATIAL") => {
            Class::Admin
        }
        _ => return None,
    };
    Some(Statement::Other(class, None))
}

fn create(parser: &mut Parser) -> Option<Statement> {
    let or_replace = parser.words("OR REPLACE");
    parser.algorithm();
    let definer = parser.definer().and_then(|(_, account)| account);
    if parser.words("SQL SECURITY") {
        parser.next();
    }
    let temporary = parser.words("TEMPORARY");
    parser.words("AGGREGATE");
    let Some(kind) = object_kind(parser) else {
        return create_index(&mut parser.clone(), or_replace).or(server_object(parser));
    };
    let guard = match (or_replace, parser.words("IF NOT EXISTS")) {
        (true, _) => Guard::OrReplace,
        (false, true) => Guard::IfNotExists,
        (false, false) => Guard::None,
    };
    let name = parser.name()?;
    let body = match kind {
        ObjectKind::Table if temporary => Body::TemporaryTable,
        _ if temporary => return None,
        ObjectKind::Table => Body::Table(table::definition(parser)?),
        ObjectKind::Database | ObjectKind::Sequence => {
            let collation = parser
                .find(|token| token.is("COLLATE"))
                .and_then(|_| parser.option_value());
            Body::Plain(
                collation
                    .into_iter()
                    .filter(|name| name != "default")
                    .collect(),
            )
        }
        ObjectKind::View => Body::Code(Mentions::of_statement(parser.clone())),
        ObjectKind::Trigger => {
            parser.find(|token| token.is("ON"))?;
            Body::Trigger(parser.name()?, Mentions::of_program(parser.clone()))
        }
        ObjectKind::Event if has_variable_schedule(parser.clone()) => return None,
        // A loadable function belongs to the server.
        ObjectKind::Function if parser.sees("RETURNS") => {
            return Some(Statement::Other(Class::Admin, None));
        }
        _ => Body::Code(Mentions::of_program(parser.clone())),
    };
    Some(Statement::Create(Create {
        kind,
        name,
        guard,
        definer,
        body,
    }))
}

/// An event's schedule is worked out when it is defined, in that session.
fn has_variable_schedule(parser: Parser) -> bool {
    parser
        .take_while(|token| !token.is("DO"))
        .any(|token| token.kind == Kind::UserVariable)
}

fn create_index(parser: &mut Parser, or_replace: bool) -> Option<Statement> {
    let kind = match parser.one_of("UNIQUE FULLTEXT SPATIAL VECTOR") {
        Some(word) if word.is("UNIQUE") => KeyKind::Unique,
        Some(_) => KeyKind::Special,
        None => KeyKind::Plain,
    };
    parser.one_of("INDEX")?;
    let extent = if parser.words("IF NOT EXISTS") || or_replace {
        Extent::Drops
    } else {
        Extent::Keys
    };
    let name = Some(parser.identifier()?.into());
    parser.find(|token| token.is("ON"))?;
    let (table, mut added) = (parser.name()?, Table::default());
    let columns = added.key_parts(parser)?;
    added.keys.push(Key {
        kind,
        name,
        columns,
        range: None,
    });
    Some(Statement::Alter(table, Box::new(added), extent))
}

fn drop_object(parser: &mut Parser) -> Option<Statement> {
    if parser.words("INDEX") {
        parser.find(|token| token.is("ON"))?;
        return Some(Statement::Alter(
            parser.name()?,
            Box::default(),
            Extent::Drops,
        ));
    }
    let temporary = parser.words("TEMPORARY");
    let Some(kind) = object_kind(parser) else {
        return server_object(parser);
    };
    let if_exists = parser.words("IF EXISTS");
    let mut names = vec![parser.name()?];
    while parser.symbol(b',') {
        names.push(parser.name()?);
    }
    let takes_list = kind.namespace() == ObjectKind::Table;
    if matches!(kind, ObjectKind::Table | ObjectKind::View) {
        parser.one_of("RESTRICT CASCADE");
    }
    if !parser.at_end()
        || (!takes_list && (temporary || names.len() > 1))
        || (kind == ObjectKind::View && temporary)
        || (kind == ObjectKind::Database && names[0].database.is_some())
    {
        return None;
    }
    Some(Statement::Drop {
        kind,
        names,
        if_exists,
        temporary,
    })
}

fn alter(parser: &mut Parser) -> Option<Statement> {
    parser.words("ONLINE");
    let ignore = parser.words("IGNORE");
    parser.algorithm();
    parser.definer();
    if parser.words("SQL SECURITY") {
        parser.next();
    }
    let Some(kind) = object_kind(parser) else {
        return server_object(parser);
    };
    if kind == ObjectKind::Database {
        let unnamed = parser.sees("DEFAULT CHARACTER CHARSET COLLATE ENCRYPTION READ COMMENT");
        return Some(Statement::AlterDatabase(if unnamed {
            None
        } else {
            Some(parser.identifier()?)
        }));
    }
    parser.words("IF EXISTS");
    let name = parser.name()?;
    if kind == ObjectKind::Event
        && (has_variable_schedule(parser.clone())
            || parser.clone().any_token(|token| token.is("RENAME")))
    {
        return None;
    } else if kind != ObjectKind::Table {
        return Some(Statement::Other(Class::Redefine(kind), Some(name)));
    }
    let mut ahead = parser.clone();
    if ahead.one_of("DISABLE ENABLE").is_some() && ahead.words("KEYS") && ahead.at_end() {
        return Some(Statement::Keys(name));
    }
    let mut ahead = parser.clone();
    while let Some(token) = ahead.next() {
        if token.is("RENAME") && !ahead.sees("COLUMN INDEX KEY") {
            ahead.one_of("TO AS");
            let new = ahead.name()?;
            // Other clauses beside it could link a third table.
            let alone = ahead.at_end() && parser.sees("RENAME");
            return alone
                .then(|| Statement::Other(Class::Rename(vec![(name.clone(), new)]), Some(name)));
        } else if token.is("TABLE") {
            let other = ahead.name()?;
            let pairs = vec![(name.clone(), other.clone()), (other, name.clone())];
            return Some(Statement::Other(Class::Rename(pairs), Some(name)));
        }
    }
    let (added, extent) = table::alteration(parser)?;
    Some(Statement::Alter(
        name,
        Box::new(added),
        if ignore { Extent::Rows } else { extent },
    ))
}

fn rename(parser: &mut Parser) -> Option<Statement> {
    parser.words("IF EXISTS");
    let mut pairs = Vec::new();
    while pairs.is_empty() || parser.symbol(b',') {
        let old = parser.name()?;
        parser.one_of("TO")?;
        pairs.push((old, parser.name()?));
    }
    let first = pairs[0].0.clone();
    Some(Statement::Other(Class::Rename(pairs), Some(first)))
}
