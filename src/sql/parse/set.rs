//! `SET` statements: what they assign, and the few expressions that dumps assign.

use super::cursor::Parser;
use crate::sql::lexer::Kind;

/// Session variables that are plain values: setting one on another connection has the same effect there.
/// Any other pins the rest of the script to one connection.
pub const SETTINGS: &[&str] = &[
    "character_set_client",
    "character_set_results",
    "character_set_connection",
    "collation_connection",
    "autocommit",
    "sql_mode",
    "time_zone",
    "foreign_key_checks",
    "unique_checks",
    "sql_log_bin",
    "allow_auto_random_explicit_insert",
    "alter_algorithm",
    "binlog_row_image",
    "bulk_insert_buffer_size",
    "check_constraint_checks",
    "default_storage_engine",
    "default_tmp_storage_engine",
    "div_precision_increment",
    "explicit_defaults_for_timestamp",
    "group_concat_max_len",
    "innodb_lock_wait_timeout",
    "innodb_strict_mode",
    "interactive_timeout",
    "lc_messages",
    "lc_time_names",
    "lock_wait_timeout",
    "max_execution_time",
    "max_heap_table_size",
    "max_statement_time",
    "myisam_sort_buffer_size",
    "net_read_timeout",
    "net_write_timeout",
    "note_verbosity",
    "sort_buffer_size",
    "sql_big_selects",
    "sql_notes",
    "sql_quote_show_create",
    "sql_require_primary_key",
    "sql_safe_updates",
    "sql_warnings",
    "storage_engine",
    "system_versioning_insert_history",
    "tmp_table_size",
    "wait_timeout",
    "wsrep_on",
];

/// Whether a bare name that a stored program assigns is likely to be the server's, not a local one.
pub fn is_setting(name: &str) -> bool {
    SETTINGS.contains(&name)
        || name.starts_with("auto_increment_")
        || name.starts_with("sql_")
        || name == "insert_id"
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    User(String),
    Session(String),
    Global(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    /// A string, a number or a word such as `ON`: as written, and its content.
    Literal {
        raw: Vec<u8>,
        text: String,
        quoted: bool,
        /// It is a string, a number, `NULL`, `TRUE` or `FALSE`. Any other word is a value only to some
        /// system variables, and an error anywhere else.
        is_constant: bool,
    },
    Variable(Target),
    Call(Function, Vec<Expr>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Concat,
    ConcatWs,
    Replace,
    IfNull,
    ListAdd,
    ListDrop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub target: Target,
    pub value: Expr,
}

/// Reads what follows `SET`. `SET NAMES` comes out as the assignments that it stands for.
pub fn assignments(parser: &mut Parser) -> Option<Vec<Assignment>> {
    let mut all = Vec::new();
    let mut global = false;
    loop {
        let session = |name: &str, value| Assignment {
            target: Target::Session(name.into()),
            value,
        };
        if parser.words("NAMES") {
            let charset = expression(parser, 0)?;
            all.push(session("character_set_client", charset.clone()));
            all.push(session("character_set_results", charset.clone()));
            all.push(match parser.words("COLLATE") && !parser.words("DEFAULT") {
                true => session("collation_connection", expression(parser, 0)?),
                false => session("character_set_connection", charset),
            });
        } else if parser.words("CHARACTER SET") || parser.words("CHARSET") {
            all.push(session("character_set_client", expression(parser, 0)?));
            // It takes the database's collation of the moment.
            all.push(session("collation_connection", Expr::Unknown));
        } else {
            if let Some(scope) = parser.one_of("GLOBAL PERSIST PERSIST_ONLY SESSION LOCAL") {
                global = !scope.is_any("SESSION LOCAL");
            }
            let target = match variable(parser) {
                Some(target) => target,
                None if global => Target::Global(parser.identifier()?.to_lowercase()),
                None => Target::Session(parser.identifier()?.to_lowercase()),
            };
            parser.symbol(b':');
            parser.symbol(b'=').then_some(())?;
            let mut ahead = parser.clone();
            let value = expression(&mut ahead, 0).filter(|_| ahead.at_item_end());
            parser.skip_item();
            all.push(Assignment {
                target,
                value: value.unwrap_or(Expr::Unknown),
            });
        }
        if !parser.symbol(b',') {
            return parser.at_end().then_some(all);
        }
    }
}

fn variable(parser: &mut Parser) -> Option<Target> {
    let token = parser
        .peek()
        .filter(|token| matches!(token.kind, Kind::UserVariable | Kind::SystemVariable))?;
    parser.next();
    let name = token.folded(parser.lexing());
    Some(match name.split_once('.') {
        _ if token.kind == Kind::UserVariable => Target::User(name),
        Some(("session" | "local", name)) => Target::Session(name.into()),
        Some(("global" | "persist" | "persist_only", name)) => Target::Global(name.into()),
        _ => Target::Session(name),
    })
}

fn expression(parser: &mut Parser, depth: usize) -> Option<Expr> {
    if depth > 16 {
        return None;
    }
    if let Some(target) = variable(parser) {
        return Some(Expr::Variable(target));
    }
    if parser.symbol(b'(') {
        parser.words("SELECT");
        return expression(parser, depth + 1).filter(|_| parser.symbol(b')'));
    }
    let mut token = parser
        .next()
        .filter(|token| !matches!(token.kind, Kind::Symbol(_)))?;
    if token.is("sys") && parser.symbol(b'.') {
        token = parser.next()?;
        if !parser.sees_symbol(b'(') {
            return None;
        }
    }
    if !parser.symbol(b'(') {
        let text = String::from_utf8_lossy(&token.value(parser.lexing())).into_owned();
        return Some(Expr::Literal {
            raw: token.raw.to_vec(),
            text,
            quoted: token.kind != Kind::Word,
            is_constant: token.kind == Kind::Text
                || token.is_number()
                || token.is_any("NULL TRUE FALSE"),
        });
    }
    let function = match token.folded(parser.lexing()).as_str() {
        "concat" => Function::Concat,
        "concat_ws" => Function::ConcatWs,
        "replace" => Function::Replace,
        "ifnull" | "coalesce" => Function::IfNull,
        "list_add" => Function::ListAdd,
        "list_drop" => Function::ListDrop,
        // HeidiSQL's `IF(@old IS NULL, 1, @old)`.
        "if" => {
            let tested = Expr::Variable(variable(parser)?);
            (parser.words("IS NULL") && parser.symbol(b',')).then_some(())?;
            let [fallback, same] = <[Expr; 2]>::try_from(arguments(parser, depth)?).ok()?;
            return (same == tested).then(|| Expr::Call(Function::IfNull, vec![tested, fallback]));
        }
        _ => return None,
    };
    Some(Expr::Call(function, arguments(parser, depth)?))
}

fn arguments(parser: &mut Parser, depth: usize) -> Option<Vec<Expr>> {
    let mut all = vec![expression(parser, depth + 1)?];
    while parser.symbol(b',') {
        all.push(expression(parser, depth + 1)?);
    }
    parser.symbol(b')').then_some(all)
}

impl Expr {
    /// Works the expression out as text, given the text of the variables that are known.
    pub fn text(&self, lookup: &dyn Fn(&Target) -> Option<String>) -> Option<String> {
        let (function, arguments) = match self {
            Expr::Literal { text, .. } => return Some(text.clone()),
            Expr::Variable(target) => return lookup(target),
            Expr::Unknown => return None,
            Expr::Call(Function::IfNull, arguments) => return arguments.first()?.text(lookup),
            Expr::Call(function, arguments) => (function, arguments),
        };
        // No list of modes is this long, and the bound keeps nested calls from growing without end.
        let short = |argument: &Expr| argument.text(lookup).filter(|text| text.len() < 2048);
        match (
            function,
            &arguments.iter().map(short).collect::<Option<Vec<_>>>()?[..],
        ) {
            (Function::Concat, parts) => Some(parts.concat()),
            (Function::ConcatWs, [separator, parts @ ..]) => Some(parts.join(separator)),
            (Function::Replace, [text, old, new]) if !old.is_empty() => {
                Some(text.replace(old, new))
            }
            (Function::ListAdd, [list, item]) => Some(format!("{list},{item}")),
            (Function::ListDrop, [list, item]) => Some(list.replace(item, "")),
            _ => None,
        }
    }
}
