//! What the scan learns about user variables.
//!
//! A variable is *known* while its value can be given to any connection: a literal, or a saved
//! setting. Once any other statement has named it, it is *computed*, and only the connection that
//! ran that statement has it.

use std::collections::BTreeMap;

use super::interned::{Id, Interned};
use super::segment::{SegmentId, SegmentRange, SessionState};
use crate::target::session::Setting;

/// A known variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Literal {
        /// As written.
        sql: Vec<u8>,
        /// As a `Setting` holds it, if it can be one.
        as_setting: Option<String>,
    },
    /// What a session variable was.
    SavedSetting {
        variable: &'static str,
        /// `None` if it still had its first value.
        setting: Option<Setting>,
    },
    /// What this global variable was before the restore.
    SavedGlobal(&'static str),
}

/// The `SET` that made a variable known. Running it again under `session` gives the same value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub name: String,
    pub value: Value,
    pub session: Id<SessionState>,
}

#[derive(Clone, Copy, Debug)]
pub struct Defined {
    pub by: SegmentId,
    pub definition: Id<Definition>,
}

#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub by: SegmentId,
    pub defined: Defined,
}

/// Every list is in file order.
#[derive(Default)]
pub struct Variables {
    pub definitions: Interned<Definition>,
    pub defined: Vec<Defined>,
    /// Each use of a known variable.
    pub reads: Vec<Read>,
    /// From each segment that names a variable back to the one that computed it, or to itself.
    pub computed: Vec<SegmentRange>,
    /// A known variable holds text that names `information_schema`, and may be run later.
    pub names_information_schema: bool,
}

impl Variables {
    /// The known variables that are set before `range` and read in it.
    pub fn read_in(&self, range: SegmentRange) -> Vec<&Definition> {
        let first = self.reads.partition_point(|read| read.by < range.first);
        let end = self.reads.partition_point(|read| read.by <= range.last);
        self.latest(
            self.reads[first..end].iter().map(|read| read.defined),
            range.first,
        )
    }

    /// Every known variable that is set before a segment.
    pub fn known_before(&self, segment: SegmentId) -> Vec<&Definition> {
        self.latest(self.defined.iter().copied(), segment)
    }

    /// The last definition of each name among those that come before `end`.
    fn latest(&self, all: impl Iterator<Item = Defined>, end: SegmentId) -> Vec<&Definition> {
        let mut by_name = BTreeMap::new();
        for defined in all {
            if defined.by < end {
                let definition = &self.definitions[defined.definition];
                by_name.insert(&definition.name, definition);
            }
        }
        by_name.into_values().collect()
    }
}
