//! `LOAD DATA LOCAL INFILE` and `LOAD XML LOCAL INFILE`.

use super::expression::pure_expression;
use super::values::OnDuplicate;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Kind;
use crate::sql::names::Name;
use crate::sql::parse::cursor::{Parser, require};

/// A statement that loads a file from the client's side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load {
    pub file: Vec<u8>,
    pub table: Name,
    pub on_duplicate: OnDuplicate,
    /// The header lines, if rows end at unescaped line feeds and can be counted by them.
    pub skipped_lines: Option<u64>,
    /// The user variables that it fills, if its `SET` clause reads nothing else.
    pub own_variables: Option<Vec<String>>,
}

impl Load {
    /// Reads what follows `LOAD`.
    pub(in crate::sql::parse) fn parse(parser: &mut Parser) -> Option<Load> {
        let is_xml = parser.sees(Keyword::Xml);
        parser.expect_any(&[Keyword::Data, Keyword::Xml])?;
        parser.accept_any(&[Keyword::LowPriority, Keyword::Concurrent]);
        parser.expect_phrase(&[Keyword::Local, Keyword::Infile])?;
        let file = parser.next()?;
        require(file.kind == Kind::Text)?;
        // With LOCAL, duplicates are ignored whether the statement says so or not.
        let on_duplicate = if parser.accept(Keyword::Replace) {
            OnDuplicate::Replace
        } else {
            OnDuplicate::Ignore
        };
        parser.accept(Keyword::Ignore);
        parser.expect_phrase(&[Keyword::Into, Keyword::Table])?;
        let mut load = Load {
            file: file.value(parser.lexing()),
            table: parser.name()?,
            on_duplicate,
            skipped_lines: None,
            own_variables: None,
        };
        let layout = FileLayout::parse(parser)?;
        if layout.has_row_per_line && !is_xml {
            load.skipped_lines = Some(layout.header_lines);
        }
        while pure_expression(parser, &layout.variables).is_some() && parser.accept_symbol(b',') {}
        if parser.at_end() {
            load.own_variables = Some(layout.variables);
        }
        Some(load)
    }
}

/// What the clauses between the table's name and the assignments say.
struct FileLayout {
    has_row_per_line: bool,
    header_lines: u64,
    variables: Vec<String>,
}

impl FileLayout {
    fn parse(parser: &mut Parser) -> Option<FileLayout> {
        let lexing = parser.lexing();
        let mut layout = FileLayout {
            has_row_per_line: true,
            header_lines: 0,
            variables: Vec::new(),
        };
        let mut in_lines_clause = false;
        while !parser.accept(Keyword::Set) && parser.peek().is_some() {
            if parser.accept_phrase(&[Keyword::Escaped, Keyword::By]) {
                layout.has_row_per_line &= parser.next()?.value(lexing) == b"\\";
            } else if in_lines_clause && parser.accept_phrase(&[Keyword::Terminated, Keyword::By]) {
                layout.has_row_per_line &=
                    matches!(&parser.next()?.value(lexing)[..], b"\n" | b"\r\n");
            } else if parser.accept(Keyword::Ignore) {
                layout.header_lines = parser.next()?.folded(lexing).parse().ok()?;
            } else if !parser.accept_phrase(&[Keyword::Character, Keyword::Set]) {
                let token = parser.next()?;
                in_lines_clause |= token.is(Keyword::Lines);
                if token.kind == Kind::UserVariable {
                    layout.variables.push(token.folded(lexing));
                }
            }
        }
        Some(layout)
    }
}
