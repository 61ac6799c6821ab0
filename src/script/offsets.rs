//! Places in the script that do not depend on how it is stored or planned.
//!
//! An offset counts the bytes of all statements before it, each with one more for its terminator.
//! Those are the bytes that the fingerprint covers. So comments, compression and the division into
//! files do not move an offset, and the journal can record them.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Offset(pub u64);

impl Offset {
    /// Where the next statement starts, if `statement` starts here.
    pub fn after(self, statement: &[u8]) -> Offset {
        Offset(self.0 + statement.len() as u64 + 1)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The statements from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ByteRange {
    pub start: Offset,
    pub end: Offset,
}

impl ByteRange {
    pub fn contains(self, offset: Offset) -> bool {
        self.start <= offset && offset < self.end
    }
}

/// Sorted ranges, of which no two touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet(Vec<ByteRange>);

impl RangeSet {
    pub fn new(mut ranges: Vec<ByteRange>) -> RangeSet {
        ranges.sort_unstable();
        let mut merged: Vec<ByteRange> = Vec::new();
        for range in ranges {
            match merged.last_mut() {
                _ if range.start >= range.end => {}
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => merged.push(range),
            }
        }
        RangeSet(merged)
    }

    pub fn ranges(&self) -> &[ByteRange] {
        &self.0
    }

    /// The range that holds this offset.
    pub fn around(&self, offset: Offset) -> Option<ByteRange> {
        let index = self.0.partition_point(|range| range.end <= offset);
        let range = *self.0.get(index)?;
        if range.contains(offset) {
            Some(range)
        } else {
            None
        }
    }

    pub fn contains(&self, offset: Offset) -> bool {
        self.around(offset).is_some()
    }
}

/// Places where a new segment must start, because a journal has work ending or beginning there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cuts {
    pub offsets: BTreeSet<Offset>,
    /// The same, as numbers of statements that are not left out, counted from 0.
    pub statements: BTreeSet<u64>,
    /// Segments are as long as the tasks that a journal of format 1 has numbered. And no `LOAD DATA` is cut into
    /// chunks, since each would count as a statement.
    pub are_for_version1: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_touch_are_one() {
        let range = |start, end| ByteRange {
            start: Offset(start),
            end: Offset(end),
        };
        let set = RangeSet::new(vec![range(5, 9), range(20, 30), range(0, 5), range(12, 12)]);
        assert_eq!(set.ranges(), [range(0, 9), range(20, 30)]);
        let held = [0, 8, 9, 12, 19, 20, 30].map(|offset| set.contains(Offset(offset)));
        assert_eq!(held, [true, true, false, false, false, true, false]);
    }
}
