//! Runs the analysis, and holds what it found.

use index_vec::IndexVec;

use super::catalog::{Catalog, Presence};
use super::effects::Effects;
use super::expectations::{Expectation, Expectations, Fate};
use super::impact::{Impact, impact_of};
use super::pins::{Pin, PinFinder};
use super::serial_range::{RangeCommits, SerialRange};
use super::transactions::{CommitUnit, CommitUnits, TransactionFollower};
use super::walk::{Examined, Walk};
use crate::options::IfExists;
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{OtherKind, SegmentId, SegmentKind, SegmentRange};
use crate::sql::names::ObjectKind;
use crate::target::{Capabilities, Survey};

/// A pure function of the script, the server, the survey and `--if-exists`. It always covers the
/// whole script, so a resumed run knows all that the first run knew.
pub struct Analysis<'a> {
    pub script: &'a Script,
    pub server: &'a Capabilities,
    /// The target before the first write. `None` for `plan` and `verify`.
    pub survey: Option<&'a Survey>,
    if_exists: IfExists,
    units: CommitUnits,
    /// Where state passes between segments.
    pub pins: Vec<Pin>,
    /// From this segment on, the catalog may be wrong.
    pub first_unknown: Option<SegmentId>,
    /// A segment that would see the journal among the tables.
    pub reads_information_schema: Option<SegmentId>,
    /// For each object, the last segment that changes it under its name.
    pub last_change: IndexVec<ObjectId, Option<SegmentId>>,
    /// What the script leaves of its own under each name.
    made_at_end: IndexVec<ObjectId, Option<ObjectKind>>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        script: &'a Script,
        server: &'a Capabilities,
        survey: Option<&'a Survey>,
        if_exists: IfExists,
    ) -> Self {
        let mut walk = Walk::new(Catalog::new(script, server, survey), if_exists);
        let mut pins = PinFinder::new(script);
        let mut transactions = TransactionFollower::new(script, server);
        let mut last_change = script.objects.map_to(None);
        let mut reads_information_schema = None;
        for id in script.segments.indices() {
            let examined = walk.examine(id);
            pins.add(&examined, &walk.catalog);
            transactions.add(&examined, &walk.catalog);

            let seen = examined.effects.seen();
            let may_run_variable = matches!(examined.effects, Effects::Unknown { .. });
            if seen.session.reads_information_schema
                || (may_run_variable && script.variables.names_information_schema)
            {
                reads_information_schema.get_or_insert(id);
            }
            if !matches!(
                examined.segment.kind.other_kind(),
                Some(OtherKind::Rename(_))
            ) {
                for &object in &seen.writes {
                    last_change[object] = Some(id);
                }
            }
            // A database that is dropped or replaced takes its tables with it.
            if examined.makes_object || matches!(examined.segment.kind, SegmentKind::Drop(_)) {
                for &database in &seen.writes {
                    for member in walk.catalog.members(database) {
                        last_change[member] = Some(id);
                    }
                }
            }
            walk.apply(&examined);
        }

        let mut made_at_end = script.objects.map_to(None);
        for id in script.objects.ids() {
            // A table that only gets a name by a rename may never get it.
            if let Presence::Made(kind) = walk.catalog[id].presence
                && !walk.catalog.history(id).has_unknown_links
            {
                made_at_end[id] = Some(kind);
            }
        }
        let first_unknown = pins.first_unknown;
        let pins = pins.finish();
        Analysis {
            script,
            server,
            survey,
            if_exists,
            units: transactions.finish(&pins),
            pins,
            first_unknown,
            reads_information_schema,
            last_change,
            made_at_end,
        }
    }

    /// For `--force`. Every proof assumes that the statements before have succeeded, so none holds. The whole
    /// script becomes one serial range, as if its first statement had unknown effects.
    pub fn go_on_after_failures(&mut self) {
        if self.script.segments.is_empty() {
            return;
        }
        let first = SegmentId::new(0);
        let last = self.script.segments.last_idx();
        self.first_unknown = Some(first);
        self.units.ranges.clear();
        let range = self.units.ranges.push(SerialRange {
            segments: SegmentRange { first, last },
            cause: first,
            reason: Reason::Force,
            commits: RangeCommits::AsWrittenToEnd,
        });
        self.units.of_segment.raw.fill(CommitUnit::Serial(range));
    }

    /// Starts another pass over the script.
    pub fn walk(&self) -> Walk<'a> {
        let catalog = Catalog::new(self.script, self.server, self.survey);
        Walk::new(catalog, self.if_exists)
    }

    pub fn commit_unit(&self, id: SegmentId) -> CommitUnit {
        self.units.of_segment[id]
    }

    /// The serial range that a segment is in.
    pub fn serial_range(&self, id: SegmentId) -> Option<&SerialRange> {
        match self.commit_unit(id) {
            CommitUnit::Serial(range) => Some(&self.units.ranges[range]),
            _ => None,
        }
    }

    pub fn serial_ranges(&self) -> impl Iterator<Item = &SerialRange> {
        self.units.ranges.iter()
    }

    pub fn impact(&self, examined: &Examined, catalog: &Catalog) -> Impact {
        impact_of(examined, catalog, |id| {
            self.made_at_end[id] == catalog.kind(id)
        })
    }

    /// Whether the catalog can be believed before this segment.
    pub fn is_catalog_certain(&self, id: SegmentId) -> bool {
        self.first_unknown.is_none_or(|unknown| id <= unknown)
    }

    pub fn fate(&self, id: SegmentId) -> Fate {
        match self.serial_range(id) {
            Some(range) if range.commits.may_roll_back() => Fate::MayRollBack,
            _ => Fate::Committed,
        }
    }

    /// What the target should hold once the chosen segments have run, and no others.
    pub fn expectations_after(
        &self,
        has_run: impl Fn(SegmentId) -> bool,
    ) -> IndexVec<ObjectId, Expectation> {
        let objects = &self.script.objects;
        let mut walk = self.walk();
        let mut expectations = Expectations::new(objects);
        for id in self.script.segments.indices() {
            if has_run(id) {
                let examined = walk.examine(id);
                expectations.apply(&examined, &walk.catalog, self.fate(id));
                walk.apply(&examined);
            }
        }
        objects
            .ids()
            .map(|id| expectations.of(id, &walk.catalog))
            .collect()
    }
}
