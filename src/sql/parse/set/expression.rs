//! The few expressions that dumps assign, and their values.

use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::parse::cursor::{Parser, require};

/// Deeper expressions are not followed, so that no input can overflow the stack.
const DEEPEST_NESTING: usize = 16;
/// No list of modes is this long, and the bound keeps nested calls from growing without end.
const LONGEST_ARGUMENT: usize = 2048;

/// A variable, by its name in lower case.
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

/// Takes `@name` or `@@name`, if that comes next.
pub(super) fn variable(parser: &mut Parser) -> Option<Target> {
    let token = parser.peek()?;
    require(matches!(
        token.kind,
        Kind::UserVariable | Kind::SystemVariable
    ))?;
    parser.next();
    let name = token.folded(parser.lexing());
    if token.kind == Kind::UserVariable {
        return Some(Target::User(name));
    }
    Some(match name.split_once('.') {
        Some(("session" | "local", name)) => Target::Session(name.into()),
        Some(("global" | "persist" | "persist_only", name)) => Target::Global(name.into()),
        _ => Target::Session(name),
    })
}

/// Takes one operand: a literal, a variable, or a call of a known function.
pub(in crate::sql::parse) fn expression(parser: &mut Parser) -> Option<Expr> {
    nested_expression(parser, 0)
}

fn nested_expression(parser: &mut Parser, depth: usize) -> Option<Expr> {
    require(depth <= DEEPEST_NESTING)?;
    if let Some(target) = variable(parser) {
        return Some(Expr::Variable(target));
    }
    if parser.accept_symbol(b'(') {
        parser.accept(Keyword::Select);
        let inner = nested_expression(parser, depth + 1)?;
        parser.expect_symbol(b')')?;
        return Some(inner);
    }
    let mut token = parser.next()?;
    require(!matches!(token.kind, Kind::Symbol(_)))?;
    if token.is_word("sys") && parser.accept_symbol(b'.') {
        token = parser.next()?;
        require(parser.sees_symbol(b'('))?;
    }
    if parser.accept_symbol(b'(') {
        return call(token, parser, depth);
    }
    Some(Expr::Literal {
        raw: token.raw.to_vec(),
        text: String::from_utf8_lossy(&token.value(parser.lexing())).into_owned(),
        quoted: token.kind != Kind::Word,
        is_constant: token.kind == Kind::Text
            || token.is_number()
            || token.is_any(&[Keyword::Null, Keyword::True, Keyword::False]),
    })
}

/// Reads a call from after its opening bracket.
fn call(name: Token, parser: &mut Parser, depth: usize) -> Option<Expr> {
    let function = match name.folded(parser.lexing()).as_str() {
        "concat" => Function::Concat,
        "concat_ws" => Function::ConcatWs,
        "replace" => Function::Replace,
        "ifnull" | "coalesce" => Function::IfNull,
        "list_add" => Function::ListAdd,
        "list_drop" => Function::ListDrop,
        "if" => return if_as_ifnull(parser, depth),
        _ => return None,
    };
    Some(Expr::Call(function, arguments(parser, depth)?))
}

/// HeidiSQL writes `IF(@old IS NULL, 1, @old)` for `IFNULL(@old, 1)`.
fn if_as_ifnull(parser: &mut Parser, depth: usize) -> Option<Expr> {
    let tested = Expr::Variable(variable(parser)?);
    parser.expect_phrase(&[Keyword::Is, Keyword::Null])?;
    parser.expect_symbol(b',')?;
    let [fallback, otherwise] = <[Expr; 2]>::try_from(arguments(parser, depth)?).ok()?;
    require(otherwise == tested)?;
    Some(Expr::Call(Function::IfNull, vec![tested, fallback]))
}

fn arguments(parser: &mut Parser, depth: usize) -> Option<Vec<Expr>> {
    let mut all = vec![nested_expression(parser, depth + 1)?];
    while parser.accept_symbol(b',') {
        all.push(nested_expression(parser, depth + 1)?);
    }
    parser.expect_symbol(b')')?;
    Some(all)
}

impl Expr {
    /// Works the expression out as text, given the text of the variables that are known.
    pub fn text(&self, lookup: &dyn Fn(&Target) -> Option<String>) -> Option<String> {
        match self {
            Expr::Literal { text, .. } => Some(text.clone()),
            Expr::Variable(target) => lookup(target),
            Expr::Unknown => None,
            Expr::Call(Function::IfNull, arguments) => arguments.first()?.text(lookup),
            Expr::Call(function, arguments) => {
                let mut texts = Vec::new();
                for argument in arguments {
                    let text = argument.text(lookup)?;
                    require(text.len() < LONGEST_ARGUMENT)?;
                    texts.push(text);
                }
                function.evaluate(&texts)
            }
        }
    }
}

impl Function {
    fn evaluate(self, arguments: &[String]) -> Option<String> {
        match (self, arguments) {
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
