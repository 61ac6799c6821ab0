//! Notes where statements write, for the checks of `--rename` and `--only-database`.

use super::{Builder, Text};
use crate::script::contents::StatementWrites;
use crate::script::renaming::RenameDoubt;
use crate::script::segment::SegmentKind;
use crate::sql::parse::Statement;
use crate::sql::parse::writes::{Writes, writes};

/// What is known about a statement before the selection has kept it or left it out.
pub struct Destinations {
    statements_kept_before: u64,
    doubt: Option<RenameDoubt>,
    writes: Option<Writes>,
}

impl Builder<'_> {
    /// Call it before the statement is added. `as_read` is its text without the options' edits.
    pub fn find_destinations(
        &mut self,
        statement: &Statement,
        as_read: &[u8],
        text: &Text,
    ) -> Destinations {
        let lexing = text.syntax.lexing;
        let mut destinations = Destinations {
            statements_kept_before: self.statements_kept,
            doubt: None,
            writes: None,
        };
        if !self.selection.rename.is_empty() && !self.is_for_shadow() {
            let script = &mut self.script;
            destinations.doubt =
                script
                    .renaming
                    .review(statement, as_read, lexing, &script.edits.rewriter);
        }
        if self.options.only_databases.is_empty() {
            return destinations;
        }
        destinations.writes = match statement {
            // Rows are long, and name nothing.
            Statement::Insert(head, _) => Some(Writes {
                changed: vec![head.table.clone()],
                ..Writes::default()
            }),
            _ => Some(writes(statement, text.bytes, lexing)),
        };
        destinations
    }

    /// Call it after the statement has been added.
    pub fn note_destinations(&mut self, destinations: Destinations, text: &Text) {
        if self.statements_kept == destinations.statements_kept_before {
            return;
        }
        if let Some(doubt) = destinations.doubt {
            self.script.renaming.doubts.push((text.at, doubt));
        }
        // The selection may have taken names out of a DROP, so its segment tells better.
        let last = self.script.segments.last();
        if let Some(writes) = destinations.writes
            && writes != Writes::default()
            && !last.is_some_and(|last| matches!(last.kind, SegmentKind::Drop(_)))
        {
            self.script.writes.push(StatementWrites {
                segment: self.script.segments.last_idx(),
                at: text.at,
                database: self.database,
                writes,
            });
        }
    }
}
