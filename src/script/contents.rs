//! What the scan gives.

use std::collections::BTreeSet;

use index_vec::IndexVec;

use super::changes::Changes;
use super::edits::Edits;
use super::interned::{Id, Interned};
use super::objects::{ObjectId, Objects};
use super::offsets::{ByteRange, Cuts, Offset};
use super::renaming::Renaming;
use super::segment::{OtherKind, Segment, SegmentId, SegmentRange, SessionState, Syntax};
use super::variables::Variables;
use crate::event::Provenance;
use crate::input::store::Position;
use crate::sql::names::ObjectKind;
use crate::sql::parse::writes::Writes;
use crate::target::session::{Session, Setting};

/// All that is known about the input without looking at what the target holds.
#[derive(Default)]
pub struct Script {
    pub segments: IndexVec<SegmentId, Segment>,
    /// Where the last statement ends.
    pub end: Offset,
    pub objects: Objects,
    /// The databases that statements name as theirs or as their objects'.
    pub named_databases: Vec<String>,
    /// Words before a dot in code and queries, in lower case. Any of them may be a database.
    pub qualifiers: BTreeSet<String>,
    pub default_database: Option<ObjectId>,
    pub sessions: Interned<SessionState>,
    pub syntaxes: Interned<Syntax>,
    pub variables: Variables,
    /// The life of each temporary table.
    pub temporary_tables: Vec<SegmentRange>,
    /// The segments that set `sql_log_bin` or `wsrep_on`.
    pub replication_switches: BTreeSet<SegmentId>,
    /// The segments of `ANALYZE TABLE` and the like, which are administration and change no setting.
    pub table_maintenance: BTreeSet<SegmentId>,
    /// The `SET`s of plain session settings whose values only the server can work out.
    pub computed_settings: BTreeSet<SegmentId>,
    /// It gives its transactions their GTIDs, as a binary log does.
    pub gives_gtids: bool,
    pub needs: Interned<Need>,
    /// In file order.
    pub needed_at: Vec<NeededAt>,
    pub recorded_counts: Vec<RecordedCount>,
    /// The edits that the options ask for. Whoever reads a statement again must apply them.
    pub edits: Edits,
    pub changes: Changes,
    /// What a translation has put into every session where the script sets nothing else.
    pub first_settings: Vec<Setting>,
    pub provenance: Provenance,
    pub renaming: Renaming,
    /// For `--only-database`, in file order: what each statement changes. Of like inserts, only the first is here.
    pub writes: Vec<StatementWrites>,
    /// A hash of every statement and data file.
    pub fingerprint: u128,
    /// A translation has changed collations, so keys that were distinct may collide.
    pub needs_unique_checks: bool,
    pub warnings: Vec<String>,
}

pub struct StatementWrites {
    pub segment: SegmentId,
    pub at: Position,
    /// What bare names mean in the statement.
    pub database: ObjectId,
    pub writes: Writes,
}

/// A row count that the dumper wrote down.
#[derive(Clone, Copy, Debug)]
pub struct RecordedCount {
    pub table: ObjectId,
    pub rows: u64,
}

/// Something that the target must have for a statement to work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Collation(String),
    Engine(String),
    /// The right to name this account as the definer of an object in `database`.
    Definer {
        user: String,
        host: String,
        database: ObjectId,
    },
    /// The right to create a trigger or function in `database` while the binary log is on.
    LoggedProgram {
        kind: ObjectKind,
        database: ObjectId,
    },
    /// A server that trusts this function, which does not say that it is safe to replicate.
    TrustInFunction(ObjectId),
    /// Room for these GTIDs. A `+` before them adds them to those that the server has.
    GtidPurged(String),
    Setting(Setting),
    /// The text of a `SET` that is not sent as written.
    ValidSet(String),
    /// A word that stands as a name without quotes.
    Unreserved(String),
    LocalInfile,
    /// A `max_allowed_packet` of this size.
    Packet(usize),
    /// Triggers, routines or events, for this one.
    StoredPrograms(ObjectKind, ObjectId),
}

/// A statement that has a need.
#[derive(Clone, Copy, Debug)]
pub struct NeededAt {
    pub need: Id<Need>,
    pub segment: SegmentId,
    pub at: Position,
}

impl Script {
    /// The settings in force before a segment.
    pub fn session(&self, segment: &Segment) -> &Session {
        &self.sessions[segment.session].settings
    }

    /// The default database before a segment.
    pub fn database(&self, segment: &Segment) -> Option<ObjectId> {
        self.sessions[segment.session].database
    }

    /// A segment's statements, and any after them that are left out. So the ranges have no gaps.
    pub fn range(&self, id: SegmentId) -> ByteRange {
        ByteRange {
            start: self.segments[id].start,
            end: self
                .segments
                .get(id + 1)
                .map_or(self.end, |next| next.start),
        }
    }

    /// The segments that start within a range.
    pub fn segments_in(&self, range: ByteRange) -> impl Iterator<Item = SegmentId> + use<> {
        let all = &self.segments.raw;
        let first = all.partition_point(|segment| segment.start < range.start);
        let end = all.partition_point(|segment| segment.start < range.end);
        (first..end).map(SegmentId::new)
    }

    /// Whether the input must be scanned again for these cuts.
    pub fn runs_across(&self, cuts: &Cuts) -> bool {
        if cuts.are_for_version1 {
            return true;
        }
        for (id, segment) in self.segments.iter_enumerated() {
            if segment.statements > 1 {
                let range = self.range(id);
                let mut inside = cuts.offsets.range(Offset(range.start.0 + 1)..range.end);
                if inside.next().is_some() {
                    return true;
                }
            }
        }
        false
    }

    /// Whether a segment may install an engine, add a tablespace or change a global setting.
    pub fn may_reconfigure_server(&self, id: SegmentId) -> bool {
        match self.segments[id].kind.other_kind() {
            Some(OtherKind::Admin) => !self.table_maintenance.contains(&id),
            Some(OtherKind::Unknown | OtherKind::Call) => true,
            _ => false,
        }
    }

    /// Whether it has nothing but queries and what sets up their session.
    pub fn only_queries(&self) -> bool {
        let mut kinds = self.segments.iter().map(|segment| &segment.kind);
        kinds.all(|kind| {
            kind.object().is_none()
                || matches!(
                    kind.other_kind(),
                    Some(OtherKind::Select | OtherKind::Query)
                )
        })
    }

    /// The databases that the script writes to, in the order of their names.
    pub fn written_databases(&self) -> Vec<&str> {
        let mut names = BTreeSet::new();
        for segment in &self.segments {
            let kind = &segment.kind;
            if let Some(object) = kind.object()
                && !kind.other_kind().is_some_and(OtherKind::is_administration)
            {
                names.insert(&*self.objects[object].database);
            }
        }
        names.remove("");
        names.into_iter().collect()
    }
}
