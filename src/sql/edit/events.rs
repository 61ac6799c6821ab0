//! Keeps an event from being enabled.

use super::splicing::Edit;
use crate::sql::dialect::Lexing;
use crate::sql::parse::event::{EventClauses, EventStatus};

pub fn event_disabling(text: &[u8], lexing: Lexing) -> Option<Edit> {
    let clauses = EventClauses::parse(text, lexing)?;
    let replacement: &[u8] = match clauses.status {
        Some(EventStatus::Enabled) => b"DISABLE",
        None if clauses.is_create => b" DISABLE ",
        Some(EventStatus::Disabled | EventStatus::DisabledOnReplica) | None => return None,
    };
    Some(Edit {
        range: clauses.status_at,
        replacement: replacement.into(),
    })
}
