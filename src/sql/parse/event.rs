//! The clauses of `CREATE EVENT` and `ALTER EVENT` between the name and the body.

use std::ops::Range;

use super::cursor::Parser;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventStatus {
    Enabled,
    Disabled,
    /// A replica and the other nodes of a cluster give an event this status by themselves.
    DisabledOnReplica,
}

pub struct EventClauses<'a> {
    pub is_create: bool,
    /// All from the name to the status: the schedule, and what happens when it ends.
    pub schedule: Vec<Token<'a>>,
    pub status: Option<EventStatus>,
    /// Where the status stands, or would stand.
    pub status_at: Range<usize>,
}

impl<'a> EventClauses<'a> {
    /// `None` for any other statement.
    pub fn parse(text: &'a [u8], lexing: Lexing) -> Option<EventClauses<'a>> {
        let mut parser = Parser::new(text, lexing);
        let is_create = parser.sees(Keyword::Create);
        parser.expect_any(&[Keyword::Create, Keyword::Alter])?;
        parser.accept_phrase(&[Keyword::Or, Keyword::Replace]);
        parser.definer();
        parser.expect(Keyword::Event)?;
        parser.accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        skip_name(&mut parser);

        let mut clauses = EventClauses {
            is_create,
            schedule: Vec::new(),
            status: None,
            status_at: text.len()..text.len(),
        };
        while let Some(token) = parser.next() {
            let starts_comment = token.is(Keyword::Comment)
                && parser.peek().is_some_and(|next| next.kind == Kind::Text);
            if token.is(Keyword::Rename) && parser.accept(Keyword::To) {
                skip_name(&mut parser);
            } else if token.is(Keyword::Enable) {
                clauses.status = Some(EventStatus::Enabled);
                clauses.status_at = token.start..token.end();
                break;
            } else if token.is(Keyword::Disable) {
                let mut end = token.end();
                clauses.status = Some(EventStatus::Disabled);
                if parser.accept(Keyword::On) {
                    end = parser.next()?.end();
                    clauses.status = Some(EventStatus::DisabledOnReplica);
                }
                clauses.status_at = token.start..end;
                break;
            } else if starts_comment || token.is(Keyword::Do) {
                clauses.status_at = token.start..token.start;
                break;
            } else {
                clauses.schedule.push(token);
            }
        }
        Some(clauses)
    }

    /// Whether its times are written out. Otherwise they are counted from when the event was created.
    pub fn has_fixed_times(&self) -> bool {
        let mut has_start = false;
        for (index, token) in self.schedule.iter().enumerate() {
            let is_start = token.is_word("at") || token.is_word("starts");
            if is_start || token.is_word("ends") {
                let value = self.schedule.get(index + 1);
                if !value.is_some_and(|value| value.kind == Kind::Text) {
                    return false;
                }
            }
            has_start |= is_start;
        }
        has_start
    }

    /// When it first runs, if that is written out.
    pub fn first_time(&self, lexing: Lexing) -> Option<String> {
        let position = self
            .schedule
            .iter()
            .position(|token| token.is_word("at") || token.is_word("starts"))?;
        match self.schedule[position + 1..] {
            [_, next, ..] if matches!(next.kind, Kind::Symbol(_)) => None,
            [time, ..] if time.kind == Kind::Text => Some(time.folded(lexing)),
            _ => None,
        }
    }

    /// Whether the server drops it once its time has passed.
    pub fn can_vanish(&self) -> bool {
        let mut pairs = self.schedule.windows(2);
        let is_kept =
            pairs.any(|pair| pair[0].is_word("completion") && pair[1].is_word("preserve"));
        self.can_expire() && !is_kept
    }

    /// Whether the server may disable or drop it of its own accord.
    pub fn can_expire(&self) -> bool {
        let mut tokens = self.schedule.iter();
        tokens.any(|token| token.is_word("at") || token.is_word("ends"))
    }
}

fn skip_name(parser: &mut Parser) {
    parser.next();
    if parser.accept_symbol(b'.') {
        parser.next();
    }
}
