//! Whether running a stored program can change more than rows and its own variables.

use std::collections::BTreeSet;

use super::cursor::Parser;
use super::program::{Part, Program};
use super::set::is_setting;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;

/// Words of statements about definitions, transactions and prepared statements.
const BEYOND_ROWS: &[Keyword] = &[
    Keyword::Create,
    Keyword::Drop,
    Keyword::Alter,
    Keyword::Rename,
    Keyword::Prepare,
    Keyword::Execute,
    Keyword::Commit,
    Keyword::Rollback,
    Keyword::Savepoint,
    Keyword::Transaction,
    Keyword::Xa,
];

/// The names of the variables of each open block, in lower case. The parameters come first.
type Scopes = Vec<BTreeSet<String>>;

pub fn changes_session(program: &Program, lexing: Lexing) -> bool {
    let parameters = program.parameters.iter().map(|name| name.folded(lexing));
    let mut scopes: Scopes = vec![parameters.collect()];
    for part in &program.parts {
        match part {
            Part::BlockStart => scopes.push(BTreeSet::new()),
            Part::BlockEnd => {
                scopes.pop();
            }
            Part::Simple(statement) => {
                if reaches_beyond_rows(statement.clone())
                    || assigns_setting(statement.clone(), &scopes)
                {
                    return true;
                }
                if let Some(scope) = scopes.last_mut() {
                    scope.extend(declared_variables(statement.clone()));
                }
            }
        }
    }
    false
}

fn reaches_beyond_rows(statement: Parser) -> bool {
    // Anywhere else, TRUNCATE is a function.
    statement.sees(Keyword::Truncate)
        || statement
            .take_while(|token| !token.is_symbol(b';'))
            .any(|token| token.is_any(BEYOND_ROWS))
}

fn declared_variables(mut statement: Parser) -> Vec<String> {
    let mut names = Vec::new();
    if !statement.accept(Keyword::Declare) {
        return names;
    }
    while let Some(name) = statement.next() {
        if !statement.sees_any(&[Keyword::Cursor, Keyword::Condition]) {
            names.push(name.folded(statement.lexing()));
        }
        if !statement.accept_symbol(b',') {
            break;
        }
    }
    names
}

/// The server takes an assignment to any bare name that is not in scope for one to its own variable.
fn assigns_setting(mut statement: Parser, scopes: &Scopes) -> bool {
    // Under `sql_mode=ORACLE`, `name := value` needs no SET.
    let is_bare_assignment = statement
        .clone()
        .nth(1)
        .is_some_and(|token| token.is_symbol(b':'));
    if !statement.accept(Keyword::Set) && !is_bare_assignment {
        return false;
    }
    loop {
        if !accept_local_target(&mut statement, scopes) {
            return true;
        }
        while !statement.at_item_end() && !statement.sees_symbol(b';') {
            statement.skip_term();
        }
        if !statement.accept_symbol(b',') {
            return false;
        }
    }
}

/// Takes the first token of an assignment, and says whether the target is known not to be a setting.
fn accept_local_target(statement: &mut Parser, scopes: &Scopes) -> bool {
    let Some(target) = statement.next() else {
        return false;
    };
    let is_field_of_row = target.is_name() && statement.sees_symbol(b'.');
    if target.kind == Kind::UserVariable || is_field_of_row {
        return true;
    }
    let name = target.folded(statement.lexing());
    // Without the sign, the word is one such as SESSION or NAMES.
    let is_assigned = statement.sees_symbol(b'=') || statement.sees_symbol(b':');
    let is_declared = scopes.iter().any(|scope| scope.contains(&name));
    target.is_name() && is_assigned && is_declared && !is_setting(&name)
}
