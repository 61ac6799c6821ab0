//! Counts what `--translate` and the renaming of a table change, by kind.

use std::collections::HashMap;

use crate::input::store::Position;
use crate::sql::edit::translate::{Change, Fidelity};

/// One kind of change, in all the statements that are restored.
pub struct Tallied {
    pub change: Change,
    pub count: u64,
    pub first: Position,
    /// For what has no equivalent: each place, but only one for an object that several statements in a row are about.
    pub places: Vec<Place>,
}

pub struct Place {
    pub at: Position,
    /// Such as `table orders`.
    pub object: Option<String>,
}

#[derive(Default)]
pub struct Changes {
    /// In the order of their first lines.
    pub kinds: Vec<Tallied>,
    numbers: HashMap<Change, usize>,
}

impl Changes {
    pub fn add(&mut self, change: Change, place: Place) {
        let next_number = self.kinds.len();
        let number = *self.numbers.entry(change.clone()).or_insert(next_number);
        if number == next_number {
            self.kinds.push(Tallied {
                change,
                count: 0,
                first: place.at,
                places: Vec::new(),
            });
        }
        let kind = &mut self.kinds[number];
        kind.count += 1;
        let is_repeated = place.object.is_some()
            && kind
                .places
                .last()
                .is_some_and(|last| last.object == place.object);
        if kind.change.fidelity == Fidelity::Unsupported && !is_repeated {
            kind.places.push(place);
        }
    }

    pub fn has_changed_collations(&self) -> bool {
        let mut changes = self.kinds.iter().map(|kind| &kind.change);
        changes.any(|change| change.is_of_collation() && change.fidelity != Fidelity::Exact)
    }

    pub fn has_rule(&self, rule: &str) -> bool {
        self.kinds.iter().any(|kind| kind.change.rule == rule)
    }
}
