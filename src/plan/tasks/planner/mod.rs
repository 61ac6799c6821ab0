//! Walks the segments in file order, and hands each one's work to the packer.
//!
//! The walk covers every segment, done or not, so the catalog is the same as in the run that began the
//! restore. Only the work differs.

mod counts;
mod databases;
mod drafting;
mod folding;
mod owed;

use std::collections::{BTreeMap, HashMap, HashSet};

use index_vec::IndexVec;

use super::dependencies::dependencies_of;
use super::draft::{Draft, PackingRules};
use super::indexes::IndexPlanner;
use super::listing::Listing;
use super::packing::Packer;
use super::parts::PartMaker;
use super::serial::SerialDraft;
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::expectations::Expectations;
use crate::plan::analyze::proofs::changes_nothing;
use crate::plan::analyze::proofs::folds::{CanFold, find_folds};
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::analyze::walk::{Examined, Walk};
use crate::plan::contents::{EarlierWork, Plan};
use crate::plan::journal_home::JournalHome;
use crate::plan::task::Subject;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;

use folding::FoldedTable;
use owed::OwedTable;

/// What shapes a plan beside the analysis.
#[derive(Clone, Copy)]
pub struct PlanOptions<'a> {
    pub create_database: bool,
    pub keep_going: bool,
    /// Where to create a journal. `None` if there is one already, or none is kept.
    pub new_journal: Option<JournalHome>,
    pub earlier: &'a EarlierWork,
}

impl<'a> PlanOptions<'a> {
    /// For a plan that creates no journal.
    pub fn new(options: &Options, earlier: &'a EarlierWork) -> PlanOptions<'a> {
        PlanOptions {
            create_database: options.selection.create_database,
            keep_going: options.keep_going,
            new_journal: None,
            earlier,
        }
    }
}

struct Planner<'a> {
    analysis: &'a Analysis<'a>,
    script: &'a Script,
    options: PlanOptions<'a>,
    walk: Walk<'a>,
    expectations: Expectations,
    listing: Listing<'a>,
    maker: PartMaker<'a>,
    packer: Packer,
    indexes: IndexPlanner,
    owed_tables: BTreeMap<ObjectId, OwedTable>,
    /// By the segment that creates the table, until the walk gets there.
    folds: HashMap<SegmentId, CanFold>,
    folded_tables: HashMap<ObjectId, FoldedTable>,
    /// The serial range, or the script's transaction, that is being gathered.
    serial: Option<SerialDraft>,
    transaction: Option<(Draft, SegmentId)>,
    /// Tables whose last change is in the work that is being gathered, or has just been added.
    changed_for_last_time: Vec<ObjectId>,
    /// The object of the last statement with one, if that was a `DROP TABLE` and was left out.
    last_left_out: Option<ObjectId>,
    /// The script creates a database that must not exist, so it cannot be loaded again over anything in that.
    needs_new_database: bool,
    /// Whether this run changes an object, which an earlier run may have finished.
    has_work: IndexVec<ObjectId, bool>,
    /// An event may be changing the tables of these databases already.
    databases_with_events: HashSet<ObjectId>,
}

pub fn plan(analysis: &Analysis, options: PlanOptions) -> Plan {
    let script = analysis.script;
    let mut planner = Planner {
        analysis,
        script,
        options,
        walk: analysis.walk(),
        expectations: Expectations::new(&script.objects),
        listing: Listing::new(analysis),
        maker: PartMaker::new(script, analysis.server),
        packer: Packer::new(
            &script.objects,
            PackingRules::new(script, analysis.server, options.keep_going),
        ),
        indexes: IndexPlanner::new(script, analysis.server),
        owed_tables: BTreeMap::new(),
        folds: find_folds(analysis),
        folded_tables: HashMap::new(),
        serial: None,
        transaction: None,
        changed_for_last_time: Vec::new(),
        last_left_out: None,
        needs_new_database: false,
        has_work: script.objects.map_to(false),
        databases_with_events: counts::databases_with_running_events(analysis),
    };
    for id in script.segments.indices() {
        if !planner.is_gathering() {
            planner.prepare_for(id);
        }
        planner.add_segment(id);
        planner.end_units_at(id);
        if !planner.is_gathering() {
            planner.build_indexes_due_after(id);
            planner.add_counts_due_after(id);
        }
    }
    planner.finish()
}

impl Planner<'_> {
    fn is_gathering(&self) -> bool {
        self.serial.is_some() || self.transaction.is_some()
    }

    fn is_done(&self, id: SegmentId) -> bool {
        let start = self.script.segments[id].start;
        self.options.earlier.done.contains(start)
    }

    /// Adds restow's own work that must come before a segment, or before the range that it starts.
    fn prepare_for(&mut self, id: SegmentId) {
        let range = self.analysis.serial_range(id).copied();
        match range {
            Some(range) => self.provide_databases_for_range(range),
            None => self.provide_database_for(id),
        }
        if let Some(home) = self.options.new_journal
            && home.ready_at <= id
            && self.walk.catalog.exists(home.database)
        {
            self.options.new_journal = None;
            self.packer.add_journal();
        }
        if let Some(range) = range {
            self.build_all_owed_indexes();
            self.serial = Some(SerialDraft::new(range, &mut self.maker, &self.walk.catalog));
        }
    }

    fn add_segment(&mut self, id: SegmentId) {
        let examined = self.walk.examine(id);
        if let Some(object) = examined.segment.kind.object() {
            let subject = self.listing.add(&examined, object, &self.walk.catalog);
            self.note_fold(&examined, object);
            self.add_work(&examined, object, subject);
            self.note_last_changes(&examined);
        } else {
            self.add_session_change(&examined);
        }
        if self.is_done(id) && !self.is_gathering() {
            self.packer.skip_to(self.script.range(id).end);
        }
        let fate = self.analysis.fate(id);
        self.expectations.apply(&examined, &self.walk.catalog, fate);
        self.walk.apply(&examined);
    }

    /// Whether an earlier run has finished work after this segment. That run may have left this statement
    /// out. Sent now, it could hit objects that have been created since.
    fn was_passed_over(&self, segment: &Segment) -> bool {
        let done = self.options.earlier.done.ranges();
        done.last().is_some_and(|last| last.end > segment.start)
    }

    /// Such a segment is sent only in a serial range.
    fn add_session_change(&mut self, examined: &Examined) {
        let is_old_lock = matches!(examined.segment.kind, SegmentKind::LockTables(_))
            && self.was_passed_over(examined.segment);
        if let Some(serial) = &mut self.serial
            && !is_old_lock
        {
            serial.add_session_change(examined, &self.maker, &self.walk.catalog);
        }
    }

    fn add_work(&mut self, examined: &Examined, object: ObjectId, subject: Subject) {
        let id = examined.id;
        let segment = examined.segment;
        let follows_own_drop = self.last_left_out.take() == Some(object);
        self.needs_new_database |= matches!(&segment.kind, SegmentKind::Create(create)
            if create.kind == ObjectKind::Database && create.guard == Guard::None);
        let is_skipped = examined.admission == Admission::Skip;
        if is_skipped || self.is_done(id) {
            self.listing.findings.unsent.insert(id);
            if !is_skipped {
                self.listing.add_done_earlier(&subject, segment);
                self.take_over_owed(examined, object);
            }
            if let Some(serial) = &mut self.serial {
                serial.leave_out(segment);
            }
            return;
        }

        let catalog = &self.walk.catalog;
        let can_be_left_out =
            self.analysis.is_catalog_certain(id) && changes_nothing(segment, catalog).is_some();
        let was_left_out = can_be_left_out && self.was_passed_over(segment);
        if let Some(serial) = &mut self.serial {
            if was_left_out {
                return serial.leave_out(segment);
            }
            serial.add_work(examined, subject, &self.maker, catalog);
            // After unknown effects nothing follows, and all before must have succeeded anyway.
            if self.analysis.is_catalog_certain(id) {
                serial
                    .dependencies
                    .add(dependencies_of(examined, catalog, None));
            }
            let impact = self.analysis.impact(examined, catalog);
            serial.dependencies.impact = serial.dependencies.impact.max(impact);
            return;
        }
        if can_be_left_out {
            if matches!(&segment.kind, SegmentKind::Drop(dropped) if dropped.kind == ObjectKind::Table)
            {
                self.last_left_out = Some(object);
            }
            return;
        }

        let unit = self.analysis.commit_unit(id);
        let mut draft = self.draft(examined, object, subject, unit);
        draft.is_dropped_first = follows_own_drop && !self.needs_new_database;
        match (&mut self.transaction, unit) {
            (Some((transaction, _)), _) => transaction.take(draft),
            (None, CommitUnit::Transaction { last, .. }) => {
                self.build_all_owed_indexes();
                self.transaction = Some((draft, last));
            }
            (None, _) => {
                self.build_indexes_due_before(&draft);
                self.note_deferred(&draft, id);
                self.packer.add(draft);
            }
        }
    }

    /// Ends the range or the transaction that ends with this segment.
    fn end_units_at(&mut self, id: SegmentId) {
        if let Some(serial) = self
            .serial
            .take_if(|serial| serial.range.segments.last == id)
        {
            let end = self.script.range(id).end;
            let range = serial.range;
            let first = &self.script.segments[range.segments.first];
            if self.was_passed_over(first) && !serial.has_work() {
                self.packer.skip_to(end);
            } else {
                // No two marks may start at one place, so this one starts after what is done.
                if let Some(done) = self.options.earlier.done.around(first.start) {
                    self.packer.skip_to(done.end.min(end));
                }
                let (task, dependencies) = serial.finish(self.analysis, &self.maker);
                let cause = self.script.segments[range.cause].at;
                self.packer
                    .add_serial_range(task, end, dependencies, range.reason, cause);
            }
        }
        if let Some((draft, _)) = self.transaction.take_if(|(_, last)| *last == id) {
            self.packer.add_alone(draft);
        }
    }

    fn finish(mut self) -> Plan {
        self.build_all_owed_indexes();
        self.provide_default_database();
        let EarlierWork { done, begun, .. } = self.options.earlier;
        self.listing.findings.is_resumed = !done.ranges().is_empty() || !begun.ranges().is_empty();
        let (objects, findings) = self.listing.finish(&self.walk.catalog, &self.expectations);
        drop(self.walk);
        drop(self.expectations);
        let packed = self.packer.finish();
        Plan {
            tasks: packed.tasks,
            nodes: packed.nodes,
            objects,
            serial: packed.serial,
            findings,
        }
    }
}
