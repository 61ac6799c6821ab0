//! `INSERT … VALUES` and `REPLACE … VALUES`.

use std::ops::Range;

use super::expression::{PureExpression, pure_expression};
use super::literal::{Literal, literals};
use super::values::{OnDuplicate, Positions, Values};
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::names::{Name, NameHash};
use crate::sql::parse::cursor::{Parser, require};

/// An `INSERT` or `REPLACE` of any form, up to the table's name.
pub(in crate::sql::parse) struct InsertTarget {
    pub table: Name,
    on_duplicate: OnDuplicate,
    is_delayed: bool,
}

impl InsertTarget {
    pub fn parse(parser: &mut Parser) -> Option<InsertTarget> {
        let is_replace = parser.sees(Keyword::Replace);
        parser.expect_any(&[Keyword::Insert, Keyword::Replace])?;
        let is_delayed = parser.sees(Keyword::Delayed);
        parser.accept_any(&[
            Keyword::LowPriority,
            Keyword::HighPriority,
            Keyword::Delayed,
        ]);
        let is_ignore = parser.accept(Keyword::Ignore);
        parser.accept(Keyword::Into);
        let on_duplicate = if is_replace {
            OnDuplicate::Replace
        } else if is_ignore {
            OnDuplicate::Ignore
        } else {
            OnDuplicate::Fail
        };
        Some(InsertTarget {
            table: parser.name()?,
            on_duplicate,
            is_delayed,
        })
    }
}

/// All of an `INSERT` before its first row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub table: Name,
    pub on_duplicate: OnDuplicate,
    /// `None` is all columns, in the table's order.
    pub columns: Option<Vec<NameHash>>,
    /// Where that list stands, with its brackets.
    pub column_list: Range<usize>,
    /// Where the first row's bracket stands.
    pub first_row_at: usize,
    pub in_version_comment: bool,
}

impl Head {
    pub fn parse(text: &[u8], lexing: Lexing) -> Option<Head> {
        let mut parser = Parser::new(text, lexing);
        let target = InsertTarget::parse(&mut parser)?;
        // Delayed rows are written later, by another thread of the server.
        require(!target.is_delayed)?;
        let list_start = parser.peek()?.start;
        let mut columns = None;
        if parser.accept_symbol(b'(') {
            columns = Some(column_names(&mut parser)?);
        }
        let list_end = parser.peek()?.start;
        parser.expect_any(&[Keyword::Values, Keyword::Value])?;
        let first_row = parser.peek()?;
        require(first_row.is_symbol(b'('))?;
        Some(Head {
            table: target.table,
            on_duplicate: target.on_duplicate,
            columns,
            column_list: list_start..list_end,
            first_row_at: first_row.start,
            in_version_comment: first_row.in_version_comment,
        })
    }

    /// Surveys the rows after this head. `None` if they, or a clause after them, can read or change
    /// anything but their own table.
    pub fn values(&self, text: &[u8], lexing: Lexing) -> Option<Values> {
        if !self.in_version_comment
            && let Some(values) = survey_literals(&text[self.first_row_at..], lexing)
        {
            return Some(values);
        }
        self.survey_expressions(text, lexing, |_| {})
    }

    /// Where each row stands in the statement, from its opening bracket to past its closing one.
    pub fn row_ranges(&self, text: &[u8], lexing: Lexing) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        self.survey_expressions(text, lexing, |range| ranges.push(range));
        ranges
    }

    /// The slow way through the rows, token by token.
    fn survey_expressions(
        &self,
        text: &[u8],
        lexing: Lexing,
        mut on_row: impl FnMut(Range<usize>),
    ) -> Option<Values> {
        let mut parser = Parser::new(text, lexing);
        while parser.peek()?.start < self.first_row_at {
            parser.next();
        }
        let mut values = Values {
            computed: true,
            ..Values::default()
        };
        loop {
            let row_start = parser.peek()?.start;
            parser.expect_symbol(b'(')?;
            for position in 0.. {
                match pure_expression(&mut parser, &[])? {
                    PureExpression::OneToken(token) if is_positive_integer(token.raw) => {}
                    PureExpression::OneToken(_) | PureExpression::Longer => {
                        values.maybe_null.add(position);
                        values.maybe_zero.add(position);
                    }
                    // Every column gets its default.
                    PureExpression::Missing => {
                        values.maybe_null = Positions::ALL;
                        values.maybe_zero = Positions::ALL;
                    }
                }
                if !parser.accept_symbol(b',') {
                    break;
                }
            }
            on_row(row_start..parser.next()?.end());
            values.rows += 1;
            if !parser.accept_symbol(b',') {
                parser.expect_end()?;
                return Some(values);
            }
        }
    }
}

/// Rows of literals name nothing, and passing over them is much quicker than tokenising them.
pub fn without_literal_rows<'a>(text: &'a [u8], head: Option<&Head>, lexing: Lexing) -> &'a [u8] {
    match head {
        Some(head) if literals(&text[head.first_row_at..], lexing, |_, _, _| true) => {
            &text[..head.first_row_at]
        }
        _ => text,
    }
}

/// Reads a list of columns from after its opening bracket.
fn column_names(parser: &mut Parser) -> Option<Vec<NameHash>> {
    let mut columns = Vec::new();
    while !parser.accept_symbol(b')') {
        columns.push(NameHash::of(&parser.name()?.name));
        parser.accept_symbol(b',');
    }
    Some(columns)
}

/// The fast way through the rows, which most of a dump takes.
fn survey_literals(rows: &[u8], lexing: Lexing) -> Option<Values> {
    let mut values = Values::default();
    require(literals(rows, lexing, |position, literal, raw| {
        if position == 0 {
            values.rows += 1;
        }
        if literal == Literal::Null {
            values.maybe_null.add(position);
        }
        if !values.maybe_zero.has(position) && !is_positive_integer(raw) {
            values.maybe_zero.add(position);
        }
        true
    }))?;
    Some(values)
}

fn is_positive_integer(raw: &[u8]) -> bool {
    let digits = match raw {
        [b'\'' | b'"', inner @ .., _] => inner,
        _ => raw,
    };
    matches!(digits, [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit))
}
