//! Serial ranges, and how pins that overlap or touch become one.

use index_vec::define_index_type;

use super::pins::Pin;
use super::proofs::{CanMergeCommits, CanRollBack};
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::segment::{SegmentId, SegmentKind, SegmentRange};

define_index_type! {
    pub struct RangeId = u32;
}

/// Segments that run on one new connection, in file order, while nothing else runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SerialRange {
    pub segments: SegmentRange,
    pub cause: SegmentId,
    pub reason: Reason,
    pub commits: RangeCommits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeCommits {
    /// One transaction, all or nothing, in place of the script's own commits and locks.
    Once(CanRollBack),
    /// One transaction. If a statement fails, those before it are committed.
    Merged(CanMergeCommits),
    /// The script's own, and every statement in it ends up committed.
    AsWritten,
    /// The script's own, with a rollback among them.
    AsWrittenWithRollback,
    /// The script's own, to the end. What is open when the client would disconnect is rolled back.
    AsWrittenToEnd,
}

impl RangeCommits {
    /// The commits that a pin demands, if it demands the script's own.
    fn demanded_by(reason: Reason) -> Option<RangeCommits> {
        match reason {
            Reason::Variable | Reason::History => None,
            Reason::TemporaryTable
            | Reason::Transaction
            | Reason::TableLocks
            | Reason::GeneratedIds => Some(RangeCommits::AsWritten),
            Reason::Rollback => Some(RangeCommits::AsWrittenWithRollback),
            _ => Some(RangeCommits::AsWrittenToEnd),
        }
    }

    fn strictness(commits: Option<RangeCommits>) -> u8 {
        match commits {
            None | Some(RangeCommits::Once(_) | RangeCommits::Merged(_)) => 0,
            Some(RangeCommits::AsWritten) => 1,
            Some(RangeCommits::AsWrittenWithRollback) => 2,
            Some(RangeCommits::AsWrittenToEnd) => 3,
        }
    }

    pub fn is_as_written(self) -> bool {
        !matches!(self, RangeCommits::Once(_) | RangeCommits::Merged(_))
    }

    pub fn may_roll_back(self) -> bool {
        matches!(
            self,
            RangeCommits::AsWrittenWithRollback | RangeCommits::AsWrittenToEnd
        )
    }
}

/// Gives one pin for each serial range, in file order, with the commits that its causes demand. `whole`
/// holds the script's transactions and locks, which no range may cut.
pub(super) fn merge_pins(
    mut pins: Vec<Pin>,
    whole: Vec<SegmentRange>,
    script: &Script,
) -> Vec<(Pin, Option<RangeCommits>)> {
    let whole = merge_overlapping(whole);
    for pin in &mut pins {
        pin.segments = widen(pin.segments, &whole);
    }
    pins.sort_by_key(|pin| (pin.segments.first, pin.cause));

    let mut merged: Vec<(Pin, Option<RangeCommits>)> = Vec::new();
    for pin in pins {
        let demand = RangeCommits::demanded_by(pin.reason);
        if let Some((range, strictest)) = merged.last_mut()
            && touches(range.segments, pin.segments, script)
        {
            range.segments.last = range.segments.last.max(pin.segments.last);
            // The strictest cause is the one that a user would have to mend.
            if RangeCommits::strictness(demand) > RangeCommits::strictness(*strictest) {
                *strictest = demand;
                range.cause = pin.cause;
                range.reason = pin.reason;
            }
        } else {
            merged.push((pin, demand));
        }
    }
    merged
}

/// Whether two ranges overlap, or have only settings between them.
fn touches(earlier: SegmentRange, later: SegmentRange, script: &Script) -> bool {
    let mut between = (earlier.last.index() + 1..later.first.index()).map(SegmentId::new);
    between.all(|id| matches!(script.segments[id].kind, SegmentKind::Settings))
}

/// Gives sorted ranges of which no two overlap.
fn merge_overlapping(mut ranges: Vec<SegmentRange>) -> Vec<SegmentRange> {
    ranges.sort_by_key(|range| range.first);
    let mut merged: Vec<SegmentRange> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(earlier) if range.first <= earlier.last => {
                earlier.last = earlier.last.max(range.last);
            }
            _ => merged.push(range),
        }
    }
    merged
}

/// Extends a range so that it cuts none of `whole`.
fn widen(range: SegmentRange, whole: &[SegmentRange]) -> SegmentRange {
    let around = |id: SegmentId| {
        let index = whole.partition_point(|stretch| stretch.last < id);
        whole.get(index).filter(|stretch| stretch.contains(id))
    };
    SegmentRange {
        first: around(range.first).map_or(range.first, |stretch| stretch.first),
        last: around(range.last).map_or(range.last, |stretch| stretch.last),
    }
}
