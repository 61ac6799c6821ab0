//! All that turns a statement as it was read into the statement that is sent.
//!
//! A table's new name and a translation depend on earlier statements. So the scan decides them once, and records them
//! by offset for whoever reads the statement again.

use std::borrow::Cow;

use super::offsets::Offset;
use crate::sql::dialect::Lexing;
use crate::sql::edit::translate::GeneratedValues;
use crate::sql::edit::{Edit, Rewriter, apply_edits, as_the_client_sends};

/// What the scan has decided for a statement. Each step applies to the text that the one before it gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decided {
    pub table_rename: Vec<Edit>,
    pub translation: Vec<Edit>,
    pub generated: Option<GeneratedValues>,
}

#[derive(Default)]
pub struct Edits {
    /// The edits that depend on nothing but the statement. They come last.
    pub rewriter: Rewriter,
    /// Each holds from its offset to the next, so a run of like INSERTs takes one entry.
    decisions: Vec<(Offset, Decided)>,
}

impl Edits {
    pub fn new(rewriter: Rewriter) -> Edits {
        Edits {
            rewriter,
            decisions: Vec::new(),
        }
    }

    /// Takes the statements in order.
    pub fn record(&mut self, start: Offset, decided: Decided) {
        let in_force = self.decisions.last().map(|(_, decided)| decided);
        if decided != *in_force.unwrap_or(&Decided::default()) {
            self.decisions.push((start, decided));
        }
    }

    fn decided_at(&self, start: Offset) -> Option<&Decided> {
        let after = self.decisions.partition_point(|(from, _)| *from <= start);
        self.decisions[..after].last().map(|(_, decided)| decided)
    }

    /// The values that become `DEFAULT` in a statement.
    pub fn generated_values_at(&self, start: Offset) -> Option<&GeneratedValues> {
        self.decided_at(start)?.generated.as_ref()
    }

    /// The statement that starts at `start`, as it is parsed and sent. It is copied only if something changes.
    pub fn apply<'a>(&self, as_read: &'a [u8], lexing: Lexing, start: Offset) -> Cow<'a, [u8]> {
        let mut text = as_the_client_sends(as_read, lexing);
        if let Some(decided) = self.decided_at(start) {
            text = edited(text, &decided.table_rename);
            text = edited(text, &decided.translation);
            if let Some(generated) = &decided.generated {
                text = Cow::Owned(apply_edits(&text, generated.edits(&text, lexing)));
            }
        }
        self.rewriter.apply_to_sent(text, lexing)
    }
}

pub fn edited<'a>(text: Cow<'a, [u8]>, edits: &[Edit]) -> Cow<'a, [u8]> {
    if edits.is_empty() {
        return text;
    }
    Cow::Owned(apply_edits(&text, edits.to_vec()))
}
