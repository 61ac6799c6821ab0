//! Expressions in rows that give the same on any connection, and change nothing.

use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::parse::cursor::{Parser, require};

/// Words before a bracket that read no table and no session state, and change nothing.
#[rustfmt::skip]
const PURE_FUNCTIONS: &[&str] = &[
    "CONVERT", "CAST", "UNHEX", "HEX", "FROM_BASE64", "CONCAT", "CONCAT_WS", "CHAR", "NCHAR",
    "BINARY", "DECIMAL", "LOWER", "UPPER", "TRIM", "REPEAT", "REPLACE", "LPAD", "RPAD", "MD5",
    "SHA1", "SHA2", "NULLIF", "IFNULL", "COALESCE", "IF", "NOW", "CURDATE", "CURTIME",
    "CURRENT_TIMESTAMP", "UTC_TIMESTAMP", "UNIX_TIMESTAMP", "FROM_UNIXTIME", "STR_TO_DATE", "DATE",
    "TIME", "TIMESTAMP", "UUID", "INET_ATON", "INET6_ATON", "JSON_OBJECT", "JSON_ARRAY",
    "JSON_QUOTE", "POINT", "ST_GEOMFROMTEXT", "ST_GEOMFROMWKB", "ST_POINTFROMTEXT", "CONV", "ROUND",
    "FLOOR", "CEIL", "ABS", "LENGTH", "SUBSTR", "SUBSTRING", "LEFT", "RIGHT", "DATE_ADD", "DATE_SUB",
    "DATE_FORMAT", "SYSDATE", "SHA", "TO_BASE64", "COMPRESS",
];

/// More of them, which only some servers have. On any other, the name is a stored function's.
fn pure_functions_of(dialect: Dialect) -> &'static [&'static str] {
    match (dialect.flavour, dialect.version) {
        (Flavour::MySql, 90000..) => &["UUID_TO_BIN", "STRING_TO_VECTOR"],
        (Flavour::MySql, 80000..) | (Flavour::TiDb, _) => &["UUID_TO_BIN"],
        (Flavour::MariaDb, 110700..) => {
            &["GEOMFROMTEXT", "GEOMFROMWKB", "PASSWORD", "VEC_FROMTEXT"]
        }
        (Flavour::MySql | Flavour::MariaDb, _) => &["GEOMFROMTEXT", "GEOMFROMWKB", "PASSWORD"],
    }
}

pub enum PureExpression<'a> {
    /// There is none, as in `VALUES ()`.
    Missing,
    OneToken(Token<'a>),
    Longer,
}

/// Takes one item of a list, if it has no side effect and reads no user variables but `variables`.
pub fn pure_expression<'a>(
    parser: &mut Parser<'a>,
    variables: &[String],
) -> Option<PureExpression<'a>> {
    let mut expression = PureExpression::Missing;
    let mut depth = 0usize;
    while depth > 0 || !parser.at_item_end() {
        let token = parser.next()?;
        match token.kind {
            Kind::Symbol(b'(') => depth += 1,
            Kind::Symbol(b')') => depth -= 1,
            _ => require(is_pure(token, parser, variables))?,
        }
        expression = match expression {
            PureExpression::Missing => PureExpression::OneToken(token),
            _ => PureExpression::Longer,
        };
    }
    Some(expression)
}

fn is_pure(token: Token, after: &Parser, variables: &[String]) -> bool {
    match token.kind {
        Kind::Symbol(b';' | b':') | Kind::SystemVariable => false,
        // Before a name it is no decimal point, and may lead to a stored function or a sequence.
        Kind::Symbol(b'.') => !after
            .peek()
            .is_some_and(|next| next.is_name() && !next.starts_with_digit()),
        Kind::UserVariable => variables.contains(&token.folded(after.lexing())),
        Kind::Word if token.is_any(&[Keyword::Select, Keyword::Table, Keyword::For]) => false,
        Kind::Word | Kind::QuotedName if after.sees_symbol(b'(') => {
            let own = pure_functions_of(after.lexing().dialect);
            PURE_FUNCTIONS
                .iter()
                .chain(own)
                .any(|name| token.is_word(name))
        }
        _ => true,
    }
}
