//! The one owner of transactions. It follows the script's own as the server would, and gives each
//! segment its commit unit. That says which commits may move, and packing only chooses
//! where, within that.
//!
//! The whole rule:
//!
//! 1. Plain inserts into tables that this run made may be committed anywhere. If a transaction holds
//!    nothing else and commits, it is dissolved.
//! 2. Plain inserts into tables that the run found, which the script commits one by one, may share a
//!    transaction. If one of them fails, those before it are committed, as by the client.
//! 3. Any other statement outside a transaction commits by itself.
//! 4. Any other transaction stays whole, as one task, if all of it rolls back.
//! 5. What is left is sent as written in a serial range: a transaction that may roll back, is never
//!    committed, or holds work that does not roll back.
//! 6. `LOCK TABLES` is dissolved if it cannot fail and cannot make a statement under it fail.
//!    Otherwise it is sent as written too.
//! 7. A serial range never holds part of a transaction or of a lock. If only variables or history pin
//!    it, it runs in one transaction where rule 1, 2 or 4 would allow that for its statements, plain
//!    or not. That is what lets it be replayed.
//! 8. Where each node has a counter of its own, a new table's rows are sent as written in a serial range,
//!    from its first row to the last that draws an id.

use std::collections::HashMap;

use index_vec::IndexVec;

use super::admission::Admission;
use super::catalog::{Catalog, Presence};
use super::counters::drawn_counters;
use super::impact::{Impact, impact_of};
use super::pins::Pin;
use super::proofs::{CanMergeCommits, CanMoveCommits, CanRollBack, CommitFreedom, commit_freedom};
use super::serial_range::{RangeCommits, RangeId, SerialRange, merge_pins};
use super::walk::Examined;
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{
    Autocommit, Locks, ObjectList, OtherKind, SegmentId, SegmentKind, SegmentRange,
};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Control;
use crate::target::Capabilities;

/// A serial range of more chunks than this is not made one transaction.
const MOST_CHUNKS_IN_RANGE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitUnit {
    /// It changes only the session, and is not sent: each task is given its settings, and opens its
    /// own transaction.
    Dissolved,
    /// Rule 1.
    Movable(CanMoveCommits),
    /// Rule 2.
    Merged(CanMergeCommits),
    /// Rule 3, for statements that roll back.
    Alone(CanRollBack),
    /// Rule 3, for any others.
    Irreversible,
    /// Rule 4. The transaction ends with the segment `last`.
    Transaction { last: SegmentId, proof: CanRollBack },
    /// Rules 5 to 7.
    Serial(RangeId),
}

pub struct CommitUnits {
    pub of_segment: IndexVec<SegmentId, CommitUnit>,
    pub ranges: IndexVec<RangeId, SerialRange>,
}

/// What is kept about a segment that is sent and is more than a change of the session.
#[derive(Clone, Copy)]
struct Work {
    freedom: CommitFreedom,
    writes: bool,
    destroys: bool,
    /// It is one statement, and not a `CALL`, whose statements commit one by one.
    is_one_statement: bool,
    /// The first segment of the script's transaction that it is in.
    transaction: Option<SegmentId>,
}

struct Lock {
    first: SegmentId,
    /// `None` once the lock must be sent as written.
    tables: Option<Box<ObjectList>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// `COMMIT`, or something else that cannot fail before it has committed.
    Commit,
    /// The statement that follows it, such as DDL, which commits only if the server can parse it.
    ImplicitCommit,
    Rollback,
    EndOfScript,
}

pub struct TransactionFollower<'a> {
    script: &'a Script,
    server: &'a Capabilities,
    autocommit: Autocommit,
    /// The first segment of the open transaction.
    open: Option<SegmentId>,
    lock: Option<Lock>,
    work: IndexVec<SegmentId, Option<Work>>,
    units: IndexVec<SegmentId, CommitUnit>,
    /// Every transaction and lock, which no serial range may cut.
    whole: Vec<SegmentRange>,
    pins: Vec<Pin>,
    /// For rule 8: the first segment that gives each table rows.
    first_rows: HashMap<ObjectId, SegmentId>,
}

impl<'a> TransactionFollower<'a> {
    pub fn new(script: &'a Script, server: &'a Capabilities) -> Self {
        TransactionFollower {
            script,
            server,
            autocommit: if server.is_off("autocommit") {
                Autocommit::Off
            } else {
                Autocommit::On
            },
            open: None,
            lock: None,
            work: IndexVec::with_capacity(script.segments.len()),
            units: IndexVec::with_capacity(script.segments.len()),
            whole: Vec::new(),
            pins: Vec::new(),
            first_rows: HashMap::new(),
        }
    }

    /// Takes each segment in file order.
    pub fn add(&mut self, examined: &Examined, catalog: &Catalog) {
        let id = examined.id;
        self.work.push(None);
        self.units.push(CommitUnit::Dissolved);
        match &examined.segment.kind {
            SegmentKind::Settings | SegmentKind::Use(_) => {}
            SegmentKind::Autocommit(autocommit) => {
                if self.autocommit == Autocommit::Off && *autocommit == Autocommit::On {
                    self.end_transaction(id, Ending::Commit);
                }
                self.autocommit = *autocommit;
            }
            SegmentKind::Control(control) => self.control(*control, id),
            SegmentKind::LockTables(locks) => {
                let ending = match locks {
                    Locks::Write(_) => Ending::Commit,
                    Locks::Other => Ending::ImplicitCommit,
                };
                self.end_transaction_and_lock_before(id, ending);
                let is_table = |&id: &ObjectId| catalog.kind(id) == Some(ObjectKind::Table);
                let tables = match locks {
                    Locks::Write(tables) if tables.iter().all(is_table) => Some(tables.clone()),
                    _ => None,
                };
                self.lock = Some(Lock { first: id, tables });
            }
            _ => self.add_work(examined, catalog),
        }
    }

    fn control(&mut self, control: Control, id: SegmentId) {
        match control {
            Control::Begin => {
                self.end_transaction_and_lock_before(id, Ending::Commit);
                self.open = Some(id);
            }
            Control::Commit => self.end_transaction(id, Ending::Commit),
            Control::Rollback => self.end_transaction(id, Ending::Rollback),
            Control::Savepoint => {
                if self.autocommit == Autocommit::Off {
                    self.open.get_or_insert(id);
                }
                self.pin(id, id, id, Reason::Rollback);
            }
            Control::Unlock => {
                if self.lock.is_some() {
                    self.end_transaction(id, Ending::Commit);
                    self.end_lock(id);
                }
            }
        }
    }

    fn add_work(&mut self, examined: &Examined, catalog: &Catalog) {
        let id = examined.id;
        let kind = &examined.segment.kind;
        let is_administration = kind.other_kind().is_some_and(OtherKind::is_administration);
        let is_skipped = examined.admission == Admission::Skip;
        if kind.commits_implicitly() {
            if self.open.is_some() {
                self.end_transaction(id - 1, Ending::ImplicitCommit);
            }
        } else if self.autocommit == Autocommit::Off && !is_administration && !is_skipped {
            self.open.get_or_insert(id);
        }
        if is_skipped {
            return;
        }
        if let Some(lock) = &mut self.lock {
            let is_covered = |tables: &[ObjectId]| is_covered_by_lock(examined, tables, catalog);
            lock.tables.take_if(|tables| !is_covered(tables));
        }

        // Administration and temporary tables may or may not commit, and do not roll back.
        let is_row_work = !kind.commits_implicitly()
            && !is_administration
            && kind.other_kind() != Some(&OtherKind::TemporaryTable);
        if self.server.has_counters_per_node() {
            self.pin_generated_ids(examined, catalog);
        }
        let commits_by_itself = kind.file().is_some() && !self.server.load_data_rolls_back();
        let freedom = if is_row_work && !commits_by_itself {
            commit_freedom(&examined.effects, catalog)
        } else {
            CommitFreedom::None
        };
        let known = examined.effects.known();
        let is_call = kind.other_kind() == Some(&OtherKind::Call);
        self.work[id] = Some(Work {
            freedom,
            writes: known.is_none_or(|known| !known.writes.is_empty()),
            destroys: is_row_work && impact_of(examined, catalog, |_| false) == Impact::Destroys,
            is_one_statement: examined.segment.statements == 1 && !is_call,
            transaction: self.open,
        });
        // This is provisional: `end_transaction` and `finish` replace it if the segment turns out to be in
        // a transaction that stays whole, or in a serial range.
        self.units[id] = match (kind, freedom) {
            (SegmentKind::Rows(_), CommitFreedom::Move(proof)) => CommitUnit::Movable(proof),
            (SegmentKind::Rows(_), CommitFreedom::Merge(proof)) => CommitUnit::Merged(proof),
            // A transaction around a CALL merges the commits of the statements in it.
            (_, CommitFreedom::RollBack(_) | CommitFreedom::Merge(_)) if is_call => {
                CommitUnit::Irreversible
            }
            _ => freedom
                .rolls_back()
                .map_or(CommitUnit::Irreversible, CommitUnit::Alone),
        };
    }

    /// Another connection may be to another node, and a second attempt would get other ids too. In a table
    /// that the run found, the client's own ids depend on which node it reaches.
    fn pin_generated_ids(&mut self, examined: &Examined, catalog: &Catalog) {
        let id = examined.id;
        for &table in &examined.effects.seen().writes {
            if examined.makes_object {
                self.first_rows.remove(&table);
            } else if !examined.segment.kind.commits_implicitly() {
                self.first_rows.entry(table).or_insert(id);
            }
        }
        for table in drawn_counters(examined, catalog) {
            if matches!(catalog[table].presence, Presence::Made(_)) {
                let first = self.first_rows.get(&table).copied().unwrap_or(id);
                self.pin(first, id, id, Reason::GeneratedIds);
            }
        }
    }

    fn pin(&mut self, first: SegmentId, last: SegmentId, cause: SegmentId, reason: Reason) {
        self.pins.push(Pin {
            segments: SegmentRange { first, last },
            cause,
            reason,
        });
    }

    /// `START TRANSACTION` and `LOCK TABLES` both commit, and release the locks that are held.
    fn end_transaction_and_lock_before(&mut self, id: SegmentId, ending: Ending) {
        if self.open.is_some() || self.lock.is_some() {
            self.end_transaction(id - 1, ending);
            self.end_lock(id - 1);
        }
    }

    fn end_lock(&mut self, last: SegmentId) {
        let Some(Lock { first, tables }) = self.lock.take() else {
            return;
        };
        self.whole.push(SegmentRange { first, last });
        if tables.is_none() {
            self.pin(first, last, first, Reason::TableLocks);
        }
    }

    fn end_transaction(&mut self, last: SegmentId, ending: Ending) {
        let Some(first) = self.open.take() else {
            return;
        };
        let segments = SegmentRange { first, last };
        self.whole.push(segments);
        let members = self.work_in(segments);
        let first_write = members.iter().find(|(_, work)| work.writes);
        match (ending, first_write) {
            (Ending::Rollback, Some(_)) => return self.pin(first, last, last, Reason::Rollback),
            (Ending::EndOfScript, Some(&(write, _))) => {
                return self.pin(first, last, write, Reason::Uncommitted);
            }
            _ => {}
        }
        // If that statement fails without committing, the client keeps what the transaction would have
        // destroyed.
        if ending == Ending::ImplicitCommit && members.iter().any(|(_, work)| work.destroys) {
            self.whole.push(SegmentRange {
                first,
                last: last + 1,
            });
            return self.pin(first, last + 1, first, Reason::Transaction);
        }
        if self.switches_replication(segments) {
            return self.pin(first, last, first, Reason::Transaction);
        }

        let can_dissolve = members.iter().all(|(id, work)| {
            matches!(self.units[*id], CommitUnit::Movable(_))
                || work.freedom == CommitFreedom::IgnoresTransactions
        });
        // One statement commits the same with a transaction around it or without.
        let is_one_statement =
            matches!(&members[..], [(_, work)] if work.writes && work.is_one_statement);
        if can_dissolve || is_one_statement {
            return;
        }
        if members
            .iter()
            .any(|(_, work)| work.freedom.rolls_back().is_none())
        {
            return self.pin(first, last, first, Reason::Transaction);
        }
        for (id, work) in members {
            if let Some(proof) = work.freedom.rolls_back() {
                self.units[id] = CommitUnit::Transaction { last, proof };
            }
        }
    }

    fn work_in(&self, segments: SegmentRange) -> Vec<(SegmentId, Work)> {
        let mut members = Vec::new();
        for id in segments.ids() {
            if let Some(work) = self.work[id] {
                members.push((id, work));
            }
        }
        members
    }

    /// The server refuses to set `sql_log_bin` or `wsrep_on` inside a transaction, even to the value it has.
    fn switches_replication(&self, segments: SegmentRange) -> bool {
        let mut switches = self
            .script
            .replication_switches
            .range(segments.first..=segments.last);
        switches.next().is_some()
    }

    /// Drops the pins that release 0.1.0 did not make. It serves only to read that release's journals.
    pub fn forget_newer_pins(&mut self) {
        self.pins
            .retain(|pin| !matches!(pin.reason, Reason::TableLocks | Reason::GeneratedIds));
    }

    /// Takes the pins that other state demands, and makes the serial ranges.
    pub fn finish(mut self, state_pins: &[Pin]) -> CommitUnits {
        if !self.script.segments.is_empty() {
            let last = self.script.segments.last_idx();
            self.end_transaction(last, Ending::EndOfScript);
            self.end_lock(last);
        }
        let mut pins = std::mem::take(&mut self.pins);
        pins.extend(state_pins);

        let mut ranges = IndexVec::new();
        for (pin, demand) in merge_pins(pins, std::mem::take(&mut self.whole), self.script) {
            let range = ranges.push(SerialRange {
                segments: pin.segments,
                cause: pin.cause,
                reason: pin.reason,
                commits: demand.unwrap_or_else(|| self.commits_of_range(pin.segments)),
            });
            for id in pin.segments.ids() {
                self.units[id] = CommitUnit::Serial(range);
            }
        }
        CommitUnits {
            of_segment: self.units,
            ranges,
        }
    }

    /// Rule 7, for a range that only variables or history pin.
    fn commits_of_range(&self, segments: SegmentRange) -> RangeCommits {
        let mut bytes = 0;
        for id in segments.ids() {
            let segment = &self.script.segments[id];
            bytes += segment.size();
            if matches!(segment.kind, SegmentKind::Autocommit(_)) {
                return RangeCommits::AsWritten;
            }
        }
        let members = self.work_in(segments);
        let Some(&(last_id, last)) = members.last() else {
            return RangeCommits::AsWritten;
        };
        let Some(rolls_back) = last.freedom.rolls_back() else {
            return RangeCommits::AsWritten;
        };
        if self.switches_replication(segments) {
            return RangeCommits::AsWritten;
        }

        // The script itself commits once, at the end, if all before that only reads.
        let is_in_last_unit = |id: SegmentId, work: &Work| match last.transaction {
            Some(_) => work.transaction == last.transaction,
            None => id == last_id && work.is_one_statement,
        };
        if members.iter().all(|(id, work)| {
            work.freedom.rolls_back().is_some() && (!work.writes || is_in_last_unit(*id, work))
        }) {
            return RangeCommits::Once(rolls_back);
        }

        if bytes > MOST_CHUNKS_IN_RANGE * self.server.chunk_bytes()
            || self.server.limits_transactions()
        {
            return RangeCommits::AsWritten;
        }
        if members
            .iter()
            .all(|(_, work)| matches!(work.freedom, CommitFreedom::Move(_)))
        {
            return RangeCommits::Once(rolls_back);
        }
        let can_merge = |work: &Work| work.freedom.merges().is_some() && work.transaction.is_none();
        match last.freedom.merges() {
            Some(proof) if members.iter().all(|(_, work)| can_merge(work)) => {
                RangeCommits::Merged(proof)
            }
            _ => RangeCommits::AsWritten,
        }
    }
}

/// Under `LOCK TABLES` a statement fails if it names any other table, or a locked one twice. A function
/// that it calls may do so too.
fn is_covered_by_lock(examined: &Examined, tables: &[ObjectId], catalog: &Catalog) -> bool {
    let segment = examined.segment;
    let names_one_table = match &segment.kind {
        SegmentKind::Rows(_)
        | SegmentKind::Keys(_)
        | SegmentKind::DeleteAll(_)
        | SegmentKind::Truncate(_) => true,
        SegmentKind::Other(other) => {
            let database = catalog.default_database(segment, other.object);
            let named = catalog.script.objects.mentioned(&other.mentions, database);
            let has_subquery = ["select", "table"]
                .iter()
                .any(|&word| other.mentions.words.contains(word));
            other.kind.changes_rows()
                && !has_subquery
                && examined
                    .effects
                    .known()
                    .is_some_and(|known| !known.session.uses_sequence)
                && named
                    .iter()
                    .all(|&id| id == other.object || !catalog.exists(id))
        }
        _ => false,
    };
    let is_locked = |table| tables.binary_search(&table).is_ok();
    names_one_table && segment.kind.object().is_some_and(is_locked)
}
