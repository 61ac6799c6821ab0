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
    /// How the file marks its rows, if they can be counted by that.
    pub layout: Option<FileLayout>,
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
            layout: None,
            own_variables: None,
        };
        let mut variables = Vec::new();
        let layout = FileLayout::parse(parser, &mut variables)?;
        if !is_xml {
            load.layout = layout;
        }
        while pure_expression(parser, &variables).is_some() && parser.accept_symbol(b',') {}
        if parser.at_end() {
            load.own_variables = Some(variables);
        }
        Some(load)
    }
}

/// What the clauses between the table's name and the assignments say about the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileLayout {
    pub field_end: Vec<u8>,
    pub line_start: Vec<u8>,
    pub line_end: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub header_lines: u64,
}

impl FileLayout {
    /// The user variables among the columns go to `variables`. The inner `None` is for clauses that are valid
    /// and do not tell where a row ends.
    fn parse(parser: &mut Parser, variables: &mut Vec<String>) -> Option<Option<FileLayout>> {
        let lexing = parser.lexing();
        let mut layout = FileLayout {
            field_end: b"\t".to_vec(),
            line_start: Vec::new(),
            line_end: b"\n".to_vec(),
            quote: None,
            escape: Some(b'\\'),
            header_lines: 0,
        };
        let mut in_lines_clause = false;
        let mut is_understood = true;
        // The bytes of a string. Other ways to write them, such as hexadecimal, are not read.
        let mut marker = |parser: &mut Parser| {
            let token = parser.next()?;
            is_understood &= token.kind == Kind::Text;
            Some(token.value(lexing))
        };
        while !parser.accept(Keyword::Set) && parser.peek().is_some() {
            if parser.accept_phrase(&[Keyword::Escaped, Keyword::By]) {
                layout.escape = marker(parser)?.first().copied();
            } else if parser.accept_phrase(&[Keyword::Enclosed, Keyword::By]) {
                layout.quote = marker(parser)?.first().copied();
            } else if parser.accept_phrase(&[Keyword::Starting, Keyword::By]) {
                layout.line_start = marker(parser)?;
            } else if in_lines_clause && parser.accept_phrase(&[Keyword::Terminated, Keyword::By]) {
                layout.line_end = marker(parser)?;
            } else if parser.accept_phrase(&[Keyword::Terminated, Keyword::By]) {
                layout.field_end = marker(parser)?;
            } else if parser.accept(Keyword::Ignore) {
                layout.header_lines = parser.next()?.folded(lexing).parse().ok()?;
            } else if !parser.accept_phrase(&[Keyword::Character, Keyword::Set]) {
                let token = parser.next()?;
                in_lines_clause |= token.is(Keyword::Lines);
                if token.kind == Kind::UserVariable {
                    variables.push(token.folded(lexing));
                }
            }
        }
        // Without a terminator, the rows have a fixed width or a fixed number of fields.
        let has_terminators = !layout.line_end.is_empty() && !layout.field_end.is_empty();
        Some((is_understood && has_terminators).then_some(layout))
    }
}
