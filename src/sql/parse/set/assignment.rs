//! The list of assignments in a `SET` statement.

use super::NAMES;
use super::expression::{Expr, Target, expression, variable};
use crate::sql::keyword::Keyword;
use crate::sql::parse::cursor::{Parser, require};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub target: Target,
    pub value: Expr,
}

impl Assignment {
    fn to_session(name: &str, value: Expr) -> Assignment {
        Assignment {
            target: Target::Session(name.into()),
            value,
        }
    }
}

/// Reads what follows `SET`. `SET NAMES` comes out as the assignments that it stands for.
pub fn assignments(parser: &mut Parser) -> Option<Vec<Assignment>> {
    let mut all = Vec::new();
    // A word such as GLOBAL holds for the later bare names too.
    let mut scope: fn(String) -> Target = Target::Session;
    loop {
        if parser.accept(Keyword::Names) {
            all.extend(set_names(parser)?);
        } else if parser.accept_phrase(&[Keyword::Character, Keyword::Set])
            || parser.accept(Keyword::Charset)
        {
            all.push(Assignment::to_session(
                "character_set_client",
                name_or_string(parser)?,
            ));
            // It takes the database's collation of the moment.
            all.push(Assignment::to_session(
                "collation_connection",
                Expr::Unknown,
            ));
        } else {
            if parser.accept_any(&[Keyword::Global, Keyword::Persist, Keyword::PersistOnly]) {
                scope = Target::Global;
            } else if parser.accept_any(&[Keyword::Session, Keyword::Local]) {
                scope = Target::Session;
            }
            let target = match variable(parser) {
                Some(target) => target,
                None => scope(parser.identifier()?.to_lowercase()),
            };
            all.push(Assignment {
                target,
                value: assigned_value(parser)?,
            });
        }
        if !parser.accept_symbol(b',') {
            parser.expect_end()?;
            return Some(all);
        }
    }
}

fn set_names(parser: &mut Parser) -> Option<[Assignment; 3]> {
    let charset = name_or_string(parser)?;
    let connection = if parser.accept(Keyword::Collate) && !parser.accept(Keyword::Default) {
        Assignment::to_session("collation_connection", name_or_string(parser)?)
    } else {
        Assignment::to_session(NAMES, charset.clone())
    };
    Some([
        Assignment::to_session("character_set_client", charset.clone()),
        Assignment::to_session("character_set_results", charset),
        connection,
    ])
}

/// The server takes no expression for the name of a character set or a collation.
fn name_or_string(parser: &mut Parser) -> Option<Expr> {
    require(!parser.sees_symbol(b'('))?;
    expression(parser).filter(|value| matches!(value, Expr::Literal { .. }))
}

/// Reads `= value` or `:= value`, to the end of the list's item.
fn assigned_value(parser: &mut Parser) -> Option<Expr> {
    let sign_start = parser.peek()?.start;
    if parser.accept_symbol(b':') {
        require(parser.peek()?.start == sign_start + 1)?;
    }
    parser.expect_symbol(b'=')?;
    require(!parser.at_item_end())?;
    let mut ahead = parser.clone();
    parser.skip_item();
    let Some(value) = expression(&mut ahead) else {
        return Some(Expr::Unknown);
    };
    if ahead.at_item_end() {
        return Some(value);
    }
    // After a whole value only an operator can follow, or the string that a word such as DATE leads to.
    let is_whole_value = !matches!(
        value,
        Expr::Literal {
            is_constant: false,
            ..
        }
    );
    let is_stray_word = ahead.peek()?.is_name() && !ahead.sees_any(OPERATORS);
    require(!(is_whole_value && is_stray_word))?;
    Some(Expr::Unknown)
}

const OPERATORS: &[Keyword] = &[
    Keyword::And,
    Keyword::Or,
    Keyword::Xor,
    Keyword::Not,
    Keyword::Is,
    Keyword::In,
    Keyword::Between,
    Keyword::Like,
    Keyword::Regexp,
    Keyword::Rlike,
    Keyword::Sounds,
    Keyword::Member,
    Keyword::Div,
    Keyword::Mod,
    Keyword::Collate,
];
