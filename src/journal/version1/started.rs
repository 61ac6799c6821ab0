//! Finds the work that each `start` mark of format 1 belongs to.
//!
//! A mark's candidates are the pending segments that were ready to run, lie between the same two
//! `done` marks, can have had its task number, and fit its before-image. Marks and candidates are both
//! in file order, which narrows them further. A mark that is left with one candidate is settled. One
//! with several is harmless if it would change nothing for any of them, and is otherwise in doubt.

use std::collections::BTreeMap;

use super::numbering::Numbering;
use super::pending::{Note, Pending};
use crate::db::error::DbError;
use crate::journal::before_image::{BeforeImage, Counter, TableName};
use crate::journal::own_session::OwnSession;
use crate::journal::record::Begun;
use crate::script::Script;
use crate::script::segment::{SegmentId, SegmentRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Certain,
    /// Going on is what the release that wrote the journal would have done. Starting over is surer.
    AsFormat1Would,
    InDoubt,
}

/// The task numbers that are known.
pub struct Anchors<'a> {
    pub done_tasks: &'a BTreeMap<u64, SegmentRange>,
    /// Creating the journal was task 0.
    pub journal_was_first: bool,
    pub numbering: Numbering,
    pub numbering_with_keep_going: Numbering,
}

pub struct Matched {
    pub begun: Vec<Begun>,
    pub certainty: Certainty,
    /// Work was begun that had no before-image, and so may have done anything.
    pub may_have_run_unknown: bool,
}

struct Candidate {
    /// Its place among the pending work.
    index: usize,
    /// The mark, as it would be for this work.
    before: BeforeImage,
    /// The target is as the mark says, or shows by itself what is left to do.
    is_unchanged: bool,
}

pub fn match_start_marks(
    marks: &BTreeMap<u64, String>,
    anchors: &Anchors,
    pending: &[Pending],
    script: &Script,
    target: &mut OwnSession,
) -> Result<Matched, DbError> {
    let mut all_candidates = Vec::new();
    for (&task, note) in marks {
        let mut candidates = Vec::new();
        for index in possible_places(task, anchors, pending) {
            candidates.extend(fit(note, index, pending, &anchors.numbering, target)?);
        }
        // A definition's hash covers its table's name, so a match is certain.
        let is_exact = |candidate: &Candidate| {
            candidate.is_unchanged && matches!(candidate.before, BeforeImage::Definitions { .. })
        };
        if candidates.iter().any(is_exact) {
            candidates.retain(is_exact);
        }
        if candidates.len() > 1 {
            drop_overtaken_counters(&mut candidates, target)?;
        }
        all_candidates.push(candidates);
    }
    keep_file_order(&mut all_candidates);

    let mut matched = Matched {
        begun: Vec::new(),
        certainty: Certainty::Certain,
        may_have_run_unknown: false,
    };
    for (candidates, note) in all_candidates.into_iter().zip(marks.values()) {
        if candidates.is_empty() {
            matched.certainty = Certainty::InDoubt;
            matched.may_have_run_unknown |= note.is_empty();
        } else if let [only] = &candidates[..] {
            matched.begun.extend(begun(only, pending, script));
        } else if !candidates.iter().all(|candidate| candidate.is_unchanged) {
            settle_ambiguous(&candidates, pending, script, &mut matched);
        }
    }
    matched.begun.sort_by_key(|begun| begun.range);
    matched.begun.dedup();
    Ok(matched)
}

/// The ready work that can have had this task number.
fn possible_places(task: u64, anchors: &Anchors, pending: &[Pending]) -> Vec<usize> {
    let before = anchors.done_tasks.range(..task).next_back();
    let after = anchors.done_tasks.range(task..).next();
    let first = before.map_or(0, |(_, done)| {
        // An index build stands at its table's last rows, and comes after them.
        pending.partition_point(|work| work.segment < done.last)
    });
    let end = after.map_or(pending.len(), |(_, done)| {
        pending.partition_point(|work| work.segment < done.first)
    });

    let mut places = Vec::new();
    for (index, work) in pending.iter().enumerate().take(end).skip(first) {
        let fits = |numbering| can_have_had_number(work, task, anchors, numbering);
        if work.is_ready && (fits(&anchors.numbering) || fits(&anchors.numbering_with_keep_going)) {
            places.push(index);
        }
    }
    places
}

/// The work must lie between the `done` marks before and after `task`.
fn can_have_had_number(
    work: &Pending,
    task: u64,
    anchors: &Anchors,
    numbering: &Numbering,
) -> bool {
    // An index build has no statement, and its own number is among those that follow its table's rows.
    let is_index_build = matches!(work.note, Note::IndexBuild(_));
    let next = work.segment + 1;

    let before = anchors.done_tasks.range(..task).next_back();
    let (distance, since) = match before {
        Some((number, done)) => (task - number, done.last + 1),
        None => (task, SegmentId::new(0)),
    };
    let used = numbering.used_by(since..next);
    let is_distance_known = before.is_some() || anchors.journal_was_first;
    let fits_before = if is_distance_known && !is_index_build {
        used.contains(distance)
    } else {
        used.fewest <= distance
    };

    let after = anchors.done_tasks.range(task..).next();
    let fits_after = after.is_none_or(|(number, done)| {
        let used = numbering.used_by(next..done.last + 1);
        used.contains((number - task).saturating_add(u64::from(is_index_build)))
    });
    fits_before && fits_after && (is_index_build || numbering.may_start_task(work.segment))
}

/// `None` if the note cannot be this work's.
fn fit(
    note: &str,
    index: usize,
    pending: &[Pending],
    numbering: &Numbering,
    target: &mut OwnSession,
) -> Result<Option<Candidate>, DbError> {
    let is_hash = note.len() == 16 && note.bytes().all(|byte| byte.is_ascii_hexdigit());
    let numbers: Option<Vec<u64>> = note.split(',').map(|number| number.parse().ok()).collect();
    let candidate = |before, is_unchanged| {
        Ok(Some(Candidate {
            index,
            before,
            is_unchanged,
        }))
    };
    match (&pending[index].note, numbers.as_deref()) {
        (Note::Administration, _) if note.is_empty() => candidate(BeforeImage::Repeatable, false),
        (Note::Definitions { tables, .. }, _) if is_hash => {
            let is_unchanged = target.hash_of_definitions(tables)? == note;
            let before = BeforeImage::Definitions {
                tables: tables.clone(),
                hash: note.into(),
            };
            candidate(before, is_unchanged)
        }
        (Note::IndexBuild(table), _) if is_hash => {
            let tables = vec![table.clone()];
            if target.hash_of_definitions(&tables)? == note {
                let hash = note.into();
                candidate(BeforeImage::Definitions { tables, hash }, true)
            } else {
                candidate(BeforeImage::Repeatable, true)
            }
        }
        (Note::RowCount { table, .. }, Some(&[count])) => {
            let now = target.count_after_repair(table)?;
            let run = following_rows(table, &pending[index..]);
            let most: u64 = run.iter().map(|(_, rows)| rows).sum();
            if now < count || now - count > most {
                return Ok(None);
            }
            let table = table.clone();
            candidate(BeforeImage::Rows { table, count }, now == count)
        }
        (Note::Counters(_), Some(values)) => {
            let tables = first_counters(&pending[index..], values.len(), numbering);
            if tables.len() < values.len() {
                return Ok(None);
            }
            let mut counters = Vec::new();
            for (table, &next) in tables.into_iter().zip(values) {
                // Format 1 wrote 1 for a table without a counter.
                let now = target.counter(&table)?;
                if now.unwrap_or(1) < next || (now.is_none() && next != 1) {
                    return Ok(None);
                }
                if now.is_some_and(|now| now != next) {
                    counters.push(Counter { table, next });
                }
            }
            let is_unchanged = counters.is_empty();
            candidate(BeforeImage::Counters { counters }, is_unchanged)
        }
        _ => Ok(None),
    }
}

/// A counter from before a rollback lies above every id in its table. That rules out candidates whose
/// tables have merely gone on counting, unless it rules out all, as when an application has written.
fn drop_overtaken_counters(
    candidates: &mut Vec<Candidate>,
    target: &mut OwnSession,
) -> Result<(), DbError> {
    let mut overtaken = Vec::new();
    for candidate in candidates.iter() {
        if let BeforeImage::Counters { counters } = &candidate.before {
            for counter in counters {
                if target.highest_id(&counter.table)? >= Some(counter.next) {
                    overtaken.push(candidate.index);
                    break;
                }
            }
        }
    }
    if overtaken.len() < candidates.len() {
        candidates.retain(|candidate| !overtaken.contains(&candidate.index));
    }
    Ok(())
}

/// The inserts into one table with which `pending` starts, each with its number of rows.
fn following_rows<'a>(table: &TableName, pending: &'a [Pending]) -> Vec<(&'a Pending, u64)> {
    let mut run = Vec::new();
    for work in pending {
        match &work.note {
            Note::RowCount { table: same, rows } if same == table => run.push((work, *rows)),
            _ => break,
        }
    }
    run
}

/// The first `count` tables whose counters a task that starts with `pending` would have noted.
fn first_counters(pending: &[Pending], count: usize, numbering: &Numbering) -> Vec<TableName> {
    let mut tables: Vec<TableName> = Vec::new();
    for (position, work) in pending.iter().enumerate() {
        let Note::Counters(more) = &work.note else {
            break;
        };
        let starts_another_task = position > 0 && numbering.surely_starts_task(work.segment);
        if starts_another_task || tables.len() >= count {
            break;
        }
        for table in more {
            if !tables.contains(table) {
                tables.push(table.clone());
            }
        }
    }
    tables.truncate(count);
    tables
}

/// A later mark belongs to later work.
fn keep_file_order(all_candidates: &mut [Vec<Candidate>]) {
    let mut earliest = None;
    for candidates in all_candidates.iter_mut() {
        candidates.retain(|candidate| Some(candidate.index) > earliest);
        earliest = candidates.first().map(|first| first.index).or(earliest);
    }
    let mut latest = usize::MAX;
    for candidates in all_candidates.iter_mut().rev() {
        candidates.retain(|candidate| candidate.index < latest);
        latest = candidates.last().map_or(latest, |last| last.index);
    }
}

fn begun(candidate: &Candidate, pending: &[Pending], script: &Script) -> Option<Begun> {
    let work = &pending[candidate.index];
    let mut range = script.range(work.segment);
    match &work.note {
        Note::IndexBuild(_) => return None,
        Note::RowCount { table, .. } => {
            let run = following_rows(table, &pending[candidate.index..]);
            range.end = script.range(run.last()?.0.segment).end;
        }
        _ => {}
    }
    Some(Begun {
        range,
        before: candidate.before.clone(),
    })
}

/// One of several ALTERs may have run. If each can run again, it does not matter which.
fn settle_ambiguous(
    candidates: &[Candidate],
    pending: &[Pending],
    script: &Script,
    matched: &mut Matched,
) {
    matched.certainty = matched.certainty.max(Certainty::AsFormat1Would);
    for candidate in candidates {
        let work = &pending[candidate.index];
        match work.note {
            Note::IndexBuild(_) => {}
            Note::Definitions {
                can_repeat: true, ..
            } => matched.begun.push(Begun {
                range: script.range(work.segment),
                before: BeforeImage::Repeatable,
            }),
            _ => matched.certainty = Certainty::InDoubt,
        }
    }
}
