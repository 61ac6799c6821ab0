//! What a statement changes, by name: when it runs, and later through the program that it defines.
//!
//! `Mentions` takes every name in a program for one that may change, which is enough to put work in order.
//! This tells the names that are written from those that are only read, so that a dump can be refused for
//! the first and not for the second.

use super::cursor::Parser;
use super::definitions::program_of;
use super::mentions::BEFORE_NAME_WITH_COLUMNS;
use super::program::Part;
use super::recognise::recognise;
use super::set::Target;
use super::{Body, Class, Statement};
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::{Name, ObjectKind};

/// The first words of statements that change nothing but the session, or a program's own state.
const SESSION_ONLY: [&str; 16] = [
    "close",
    "commit",
    "deallocate",
    "declare",
    "fetch",
    "get",
    "iterate",
    "leave",
    "open",
    "release",
    "resignal",
    "return",
    "rollback",
    "savepoint",
    "signal",
    "unlock",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Writes {
    /// The tables, views, sequences and programs that it changes.
    pub changed: Vec<Name>,
    /// The databases that it creates, alters or drops. `None` is the current one.
    pub databases: Vec<Option<String>>,
    /// The names in statements that do not say which of their tables they change, such as an `UPDATE`
    /// with a join. Columns are among them.
    pub maybe_changed: Vec<Name>,
    /// The names that follow `CALL` or stand before a bracket. Built-in functions are among them.
    pub called: Vec<Name>,
    /// It changes accounts, global settings or other things that belong to the whole server.
    pub changes_server: bool,
    /// Some of it is not understood, or is dynamic SQL.
    pub is_unknown: bool,
}

/// `statement` is what `classify` has made of the text.
pub fn writes(statement: &Statement, text: &[u8], lexing: Lexing) -> Writes {
    let parser = Parser::new(text, lexing);
    let mut writes = Writes::default();
    writes.add_calls(parser.clone());
    writes.add_statement(statement, parser.clone());
    if let Some(program) = program_of(parser) {
        for part in &program.parts {
            // An ALTER EVENT need not have a body.
            if let Part::Simple(start) = part
                && start.peek().is_some()
            {
                let inner = start.up_to_semicolon();
                let statement = recognise(&mut inner.clone());
                let statement = statement.unwrap_or(Statement::Other(Class::Unknown, None));
                writes.add_statement(&statement, inner);
            }
        }
    }
    writes
}

impl Writes {
    fn add_statement(&mut self, statement: &Statement, parser: Parser) {
        match statement {
            Statement::Empty
            | Statement::Use(_)
            | Statement::Control(_)
            | Statement::LockTables(_) => {}
            Statement::NotSql => self.is_unknown = true,
            Statement::Set(assignments) => {
                let mut targets = assignments.iter().map(|assignment| &assignment.target);
                self.changes_server |= targets.any(|target| matches!(target, Target::Global(_)));
            }
            Statement::Keys(name)
            | Statement::Alter(name, ..)
            | Statement::Truncate(name)
            | Statement::Clear(name)
            | Statement::SetValue(name) => self.changed.push(name.clone()),
            Statement::Insert(head, _) => self.changed.push(head.table.clone()),
            Statement::Load(load) => self.changed.push(load.table.clone()),
            Statement::Create(create) => {
                self.add_object(create.kind, &create.name);
                if let Body::Trigger(table, _) = &create.body
                    && table.database.is_some()
                {
                    self.changed.push(table.clone());
                }
            }
            Statement::Drop { kind, names, .. } => {
                for name in names {
                    self.add_object(*kind, name);
                }
            }
            Statement::AlterDatabase(name) => self.databases.push(name.clone()),
            Statement::Other(class, name) => self.add_other(class, name.as_ref(), parser),
        }
    }

    fn add_object(&mut self, kind: ObjectKind, name: &Name) {
        if kind == ObjectKind::Database {
            self.databases.push(Some(name.name.clone()));
        } else {
            self.changed.push(name.clone());
        }
    }

    fn add_other(&mut self, class: &Class, name: Option<&Name>, parser: Parser) {
        match class {
            Class::Query | Class::Call => {}
            Class::Rename(pairs) => {
                for (old, new) in pairs {
                    self.changed.extend([old.clone(), new.clone()]);
                }
            }
            Class::Insert | Class::Update | Class::Delete | Class::Redefine(_) => match name {
                Some(name) => self.changed.push(name.clone()),
                None if is_query_with_named_parts(parser.clone()) => {}
                None => self.add_every_name(parser),
            },
            Class::Admin if maintains_tables(&parser) => self.add_every_name(parser),
            Class::Accounts | Class::Replication | Class::Admin => self.changes_server = true,
            Class::Unknown => self.is_unknown |= !changes_only_session(parser),
        }
    }

    fn add_every_name(&mut self, mut parser: Parser) {
        while let Some(token) = parser.peek() {
            if !token.is_name() {
                parser.next();
            } else if let Some(name) = parser.name() {
                self.maybe_changed.push(name);
            }
        }
    }

    /// Finds routines and sequences, which can be used in any expression.
    fn add_calls(&mut self, mut parser: Parser) {
        let mut previous: Option<Token> = None;
        let mut expects_sequence = false;
        while let Some(token) = parser.peek() {
            if parser.accept_phrase(&[Keyword::Next, Keyword::Value, Keyword::For]) {
                expects_sequence = true;
                continue;
            }
            let follows = |keywords| previous.is_some_and(|token| token.is_any(keywords));
            if !token.is_name() {
                parser.next();
                expects_sequence =
                    token.is_symbol(b'(') && follows(&[Keyword::Nextval, Keyword::Setval]);
            } else if let Some(name) = parser.name() {
                if std::mem::take(&mut expects_sequence) || accept_dot_nextval(&mut parser) {
                    self.changed.push(name);
                } else if follows(&[Keyword::Call])
                    || (parser.sees_symbol(b'(') && !follows(BEFORE_NAME_WITH_COLUMNS))
                {
                    self.called.push(name);
                }
            } else {
                // A name that cannot be decoded could be any database's. `t.*` ends up here too.
                self.is_unknown |= !token.raw.is_ascii()
                    && parser.lexing().charset.decode(token.raw.into()).is_none();
            }
            previous = Some(token);
        }
    }
}

/// Under `sql_mode=ORACLE`, `db.sequence.nextval` draws a value.
fn accept_dot_nextval(parser: &mut Parser) -> bool {
    parser.sees_symbol(b'.')
        && parser
            .clone()
            .nth(1)
            .is_some_and(|word| word.is(Keyword::Nextval))
        && parser.nth(1).is_some()
}

/// Whether it is `WITH … SELECT`, and not the `UPDATE` or `DELETE` that can start the same way.
fn is_query_with_named_parts(parser: Parser) -> bool {
    parser.sees(Keyword::With)
        && !parser.sees_later(&[
            Keyword::Update,
            Keyword::Delete,
            Keyword::Outfile,
            Keyword::Dumpfile,
        ])
}

/// Whether it is `ANALYZE`, `OPTIMIZE`, `REPAIR` or `CHECK`, which act on the tables that they name.
pub fn maintains_tables(parser: &Parser) -> bool {
    parser.sees_any(&[
        Keyword::Analyze,
        Keyword::Optimize,
        Keyword::Repair,
        Keyword::Check,
    ])
}

/// For a statement that `classify` does not follow.
fn changes_only_session(mut parser: Parser) -> bool {
    let lexing = parser.lexing();
    let Some(first) = parser.next() else {
        return true;
    };
    // A semicolon starts a second statement, and a block may start with DECLARE.
    let leaves_session = |token: Token| {
        let is_global_variable = token.kind == Kind::SystemVariable
            && ["global.", "persist"]
                .iter()
                .any(|scope| token.folded(lexing).starts_with(scope));
        token.is_symbol(b';')
            || is_global_variable
            || token.is_any(&[Keyword::Global, Keyword::Persist, Keyword::PersistOnly])
    };
    if parser.clone().any(leaves_session) {
        return false;
    }
    match first.keyword {
        // SET STATEMENT runs another.
        Some(Keyword::Set) => !parser.peek().is_some_and(|word| word.is_word("statement")),
        Some(Keyword::Start) => parser.sees(Keyword::Transaction),
        _ => SESSION_ONLY.iter().any(|word| first.is_word(word)),
    }
}
