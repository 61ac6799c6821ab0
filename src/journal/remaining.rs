//! Works out what is left to do: settles each piece of work that was begun and not marked done, by
//! asking the target. It writes nothing, except that it repairs a crashed MyISAM table to count it.

use super::before_image::{BeforeImage, Counter, TableName};
use super::own_session::OwnSession;
use super::record::{Begun, Marks};
use crate::db::error::DbError;
use crate::plan::task::{ByteRange, Offset};
use crate::script::Script;
use crate::script::offsets::{Cuts, RangeSet};
use crate::script::segment::SegmentKind;

/// What became of the work that was begun. A plan of any shape can go on from this.
#[derive(Default)]
pub struct Settled {
    /// Work that took effect, though it was not marked.
    pub took_effect: Vec<ByteRange>,
    /// Each is one segment, which a worker settles.
    pub still_begun: Vec<Begun>,
    /// These must be put back before any task runs.
    pub counters: Vec<Counter>,
}

/// Why a journal cannot be gone on from.
pub enum Objection {
    /// Work that cannot be replayed was begun here.
    CannotReplay(Offset),
    /// A table that was being loaded holds rows that the load cannot explain.
    TableChanged(TableName),
}

/// Every place where the journal's ranges begin or end. No segment may run across one.
pub fn cuts_of(marks: &Marks) -> Cuts {
    let mut cuts = Cuts::default();
    let done = RangeSet::new(marks.done.clone());
    let begun = unfinished(marks, &done).map(|begun| &begun.range);
    for range in done.ranges().iter().chain(begun) {
        cuts.offsets.extend([range.start, range.end]);
    }
    cuts
}

fn unfinished<'a>(marks: &'a Marks, done: &'a RangeSet) -> impl Iterator<Item = &'a Begun> {
    marks.begun.iter().filter(|begun| {
        let around = done.around(begun.range.start);
        around.is_none_or(|done| done.end < begun.range.end)
    })
}

/// The outer error is a failure to ask, and the inner one an answer that rules resuming out.
pub fn judge_begun_work(
    marks: &Marks,
    script: &Script,
    target: &mut OwnSession,
) -> Result<Result<Settled, Objection>, DbError> {
    let done = RangeSet::new(marks.done.clone());
    for begun in unfinished(marks, &done) {
        if begun.before == BeforeImage::Unknown {
            let first = script.segments_in(begun.range).next();
            let start = first.map_or(begun.range.start, |id| script.segments[id].start);
            return Ok(Err(Objection::CannotReplay(start)));
        }
    }

    let mut settled = Settled::default();
    for begun in unfinished(marks, &done) {
        match &begun.before {
            BeforeImage::Counters { counters } => settled.counters.extend_from_slice(counters),
            BeforeImage::Definitions { tables, hash } => {
                if target.hash_of_definitions(tables)? != *hash {
                    settled.took_effect.push(begun.range);
                }
            }
            BeforeImage::Rows { table, count } => {
                let now = target.count_after_repair(table)?;
                if let Err(objection) =
                    judge_rows(begun.range, table, *count, now, script, &mut settled)
                {
                    return Ok(Err(objection));
                }
            }
            BeforeImage::Repeatable | BeforeImage::Unknown => {
                settled.still_begun.push(begun.clone())
            }
        }
    }
    Ok(Ok(settled))
}

/// Rows arrive in order, so the segments whose rows have all landed are done, and the next is begun.
fn judge_rows(
    range: ByteRange,
    table: &TableName,
    count_before: u64,
    count_now: u64,
    script: &Script,
    settled: &mut Settled,
) -> Result<(), Objection> {
    let changed = || Err(Objection::TableChanged(table.clone()));
    let mut count = count_before;
    let mut done_until = range.start;
    for id in script.segments_in(range) {
        let SegmentKind::Rows(rows) = &script.segments[id].kind else {
            continue;
        };
        if count >= count_now {
            break;
        }
        // A file that was cut off may have left half a row as its last, which a worker sees to.
        if count + rows.values.rows > count_now || rows.file.is_some() {
            settled.still_begun.push(Begun {
                range: script.range(id),
                before: BeforeImage::Rows {
                    table: table.clone(),
                    count,
                },
            });
            return if count + rows.values.rows >= count_now {
                Ok(())
            } else {
                changed()
            };
        }
        count += rows.values.rows;
        settled.took_effect.push(ByteRange {
            start: done_until,
            end: script.range(id).end,
        });
        done_until = script.range(id).end;
    }
    if count == count_now {
        Ok(())
    } else {
        changed()
    }
}
