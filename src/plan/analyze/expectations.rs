//! What the target should hold at a point of the script, as far as the script itself tells.

use std::collections::HashMap;
use std::sync::Arc;

use index_vec::IndexVec;

use super::admission::Admission;
use super::catalog::Catalog;
use super::effects::Known;
use super::storage::Engine;
use super::walk::Examined;
use crate::script::objects::{ObjectId, Objects};
use crate::script::segment::{Alter, Body, Create, Other, OtherKind, Rows, SegmentKind, Shape};
use crate::sql::names::ObjectKind;
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::table::Extent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exact(u64),
    AtLeast(u64, Doubt),
}

/// Why a row count is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Existed,
    Duplicates,
    Code,
    Statements,
    Transaction,
    Engine,
}

impl Doubt {
    pub fn as_str(self) -> &'static str {
        match self {
            Doubt::Existed => "the dump adds to a table that it does not create",
            Doubt::Duplicates => "the dump's rows may be ignored or may replace others",
            Doubt::Code => "triggers or routines change its rows",
            Doubt::Statements => "statements other than plain inserts change it",
            Doubt::Transaction => "its rows may be rolled back, or be history",
            Doubt::Engine => "its engine need not keep what is inserted",
        }
    }
}

/// Whether the rows that a segment writes are sure to stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Committed,
    MayRollBack,
}

#[derive(Clone, Debug)]
pub struct Expectation {
    /// `None` if it is gone, or was never there.
    pub kind: Option<ObjectKind>,
    /// It has been renamed, or a statement with unknown effects may have done anything to it.
    pub is_unsure: bool,
    pub rows: Count,
    /// Unless some may have been dropped.
    pub indexes: Option<Indexes>,
}

#[derive(Clone, Debug)]
pub struct Indexes {
    /// The table as created, then what each `ALTER TABLE` added.
    pub parts: Vec<Arc<Shape>>,
    /// No column has changed since, so there are no others, and they are on these columns.
    pub is_exact: bool,
}

/// How often doubt has been cast on all objects at once. An entry that is older than the last time
/// is in doubt, which spares going through them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Epoch {
    of_objects: u32,
    of_counts: u32,
}

#[derive(Clone)]
struct Entry {
    epoch: Epoch,
    is_renamed: bool,
    rows: Count,
    /// The table as created, unless indexes may have been dropped since.
    created_as: Option<Arc<Shape>>,
    has_changed_columns: bool,
}

pub struct Expectations {
    /// What each `ALTER TABLE` has added to a table since it was created. Few tables have any.
    additions: HashMap<ObjectId, Vec<Arc<Shape>>>,
    entries: IndexVec<ObjectId, Entry>,
    epoch: Epoch,
}

impl Expectations {
    pub fn new(objects: &Objects) -> Expectations {
        let untouched = Entry {
            epoch: Epoch::default(),
            is_renamed: false,
            rows: Count::AtLeast(0, Doubt::Existed),
            created_as: None,
            has_changed_columns: false,
        };
        Expectations {
            additions: HashMap::new(),
            entries: objects.map_to(untouched),
            epoch: Epoch::default(),
        }
    }

    pub fn is_unsure(&self, id: ObjectId) -> bool {
        let entry = &self.entries[id];
        entry.is_renamed || entry.epoch.of_objects < self.epoch.of_objects
    }

    pub fn rows(&self, id: ObjectId) -> Count {
        let entry = &self.entries[id];
        if self.is_unsure(id) || entry.epoch.of_counts < self.epoch.of_counts {
            Count::AtLeast(0, Doubt::Statements)
        } else {
            entry.rows
        }
    }

    /// `catalog` must have taken the same segments.
    pub fn of(&self, id: ObjectId, catalog: &Catalog) -> Expectation {
        Expectation {
            kind: catalog.kind(id),
            is_unsure: self.is_unsure(id),
            rows: self.rows(id),
            indexes: self.indexes(id),
        }
    }

    fn indexes(&self, table: ObjectId) -> Option<Indexes> {
        let entry = &self.entries[table];
        let mut parts = vec![entry.created_as.clone()?];
        parts.extend(self.additions.get(&table).into_iter().flatten().cloned());
        Some(Indexes {
            parts,
            is_exact: !entry.has_changed_columns,
        })
    }

    fn set_rows(&mut self, table: ObjectId, rows: Count) {
        self.entries[table].rows = rows;
        self.entries[table].epoch.of_counts = self.epoch.of_counts;
    }

    fn doubt(&mut self, table: ObjectId, doubt: Doubt) {
        self.set_rows(table, Count::AtLeast(0, doubt));
    }

    /// Takes a segment before the catalog does.
    pub fn apply(&mut self, examined: &Examined, catalog: &Catalog, fate: Fate) {
        if examined.admission == Admission::Skip {
            return;
        }
        let Some(known) = examined.effects.known() else {
            self.epoch.of_objects += 1;
            return;
        };
        let session = catalog.script.session(examined.segment);
        let mut may_remove_rows = known.runs_code;
        match &examined.segment.kind {
            SegmentKind::Create(create) if examined.makes_object => self.create(create, catalog),
            SegmentKind::Rows(rows) => {
                may_remove_rows |= rows.on_duplicate == OnDuplicate::Replace;
                let may_be_history = session.get("system_versioning_insert_history").is_some();
                if fate == Fate::MayRollBack || may_be_history {
                    self.doubt(rows.table, Doubt::Transaction);
                } else {
                    self.add_rows(rows);
                }
            }
            SegmentKind::Truncate(table) => self.set_rows(*table, Count::Exact(0)),
            SegmentKind::DeleteAll(table) => {
                may_remove_rows = true;
                match fate {
                    Fate::Committed => self.set_rows(*table, Count::Exact(0)),
                    Fate::MayRollBack => self.doubt(*table, Doubt::Transaction),
                }
            }
            SegmentKind::Alter(alter) => self.alter(alter),
            SegmentKind::Other(other) => {
                may_remove_rows |= other.kind == OtherKind::Delete;
                self.other(other, known, catalog);
            }
            _ => {}
        }
        if !examined.segment.kind.commits_implicitly() || known.runs_code || known.reaches_further {
            self.doubt_indirect_writes(examined.segment.kind.object(), known, catalog);
        }
        if may_remove_rows {
            self.doubt_cascades(known);
        }
    }

    fn create(&mut self, create: &Create, catalog: &Catalog) {
        let mut entry = Entry {
            epoch: self.epoch,
            is_renamed: false,
            rows: Count::Exact(0),
            created_as: None,
            has_changed_columns: false,
        };
        if matches!(create.body, Body::Select(_)) {
            entry.rows = Count::AtLeast(0, Doubt::Statements);
        } else if !starts_empty(create, catalog) {
            entry.rows = Count::AtLeast(0, Doubt::Engine);
        }
        if let Body::Table(shape, _) = &create.body
            && !shape.table.is_sequence
        {
            entry.created_as = Some(shape.clone());
        }
        self.entries[create.object] = entry;
        self.additions.remove(&create.object);
    }

    fn add_rows(&mut self, rows: &Rows) {
        let count = match (self.rows(rows.table), rows.expected()) {
            (Count::Exact(held), Some(more)) => Count::Exact(held + more),
            (Count::AtLeast(held, doubt), Some(more)) => Count::AtLeast(held + more, doubt),
            (_, None) => Count::AtLeast(0, Doubt::Duplicates),
        };
        self.set_rows(rows.table, count);
    }

    fn alter(&mut self, alter: &Alter) {
        let entry = &mut self.entries[alter.table];
        if alter.extent >= Extent::Drops {
            entry.created_as = None;
        }
        entry.has_changed_columns |= alter.extent != Extent::Keys;
        self.additions
            .entry(alter.table)
            .or_default()
            .push(alter.added.clone());
        let engine = alter.added.table.engine.as_deref();
        if alter.extent == Extent::Rows || !engine.is_none_or(is_local_engine) {
            self.doubt(alter.table, Doubt::Statements);
        }
    }

    fn other(&mut self, other: &Other, known: &Known, catalog: &Catalog) {
        match other.kind {
            // UPDATE … FOR PORTION OF splits rows.
            OtherKind::Update if !other.mentions.words.contains("portion") => {}
            OtherKind::Insert | OtherKind::Update | OtherKind::Delete => {
                for &table in &known.writes {
                    self.doubt(table, Doubt::Statements);
                }
            }
            OtherKind::Rename(_) | OtherKind::Redefine(ObjectKind::Event) => {
                for &id in &known.writes {
                    self.entries[id].is_renamed = true;
                    for &trigger in &catalog[id].attached {
                        self.entries[trigger].is_renamed = true;
                    }
                }
            }
            _ => {}
        }
    }

    /// Rows may be written by stored code, through a view, or by an engine that keeps them elsewhere.
    fn doubt_indirect_writes(
        &mut self,
        target: Option<ObjectId>,
        known: &Known,
        catalog: &Catalog,
    ) {
        let is_view = |id| catalog.kind(id) == Some(ObjectKind::View);
        let goes_through_view = target.is_some_and(is_view);
        for &id in &known.writes {
            if catalog.may_keep_rows_elsewhere(id) {
                self.epoch.of_counts += 1;
                self.doubt(id, Doubt::Engine);
            } else if (known.runs_code || goes_through_view) && Some(id) != target {
                // No trigger or function may write to the table that its statement writes to.
                self.doubt(id, Doubt::Code);
            }
        }
    }

    fn doubt_cascades(&mut self, known: &Known) {
        if known.reaches_further {
            self.epoch.of_counts += 1;
        }
        for &child in &known.cascades {
            // A table that is still empty has nothing to lose.
            if self.rows(child) != Count::Exact(0) {
                self.doubt(child, Doubt::Statements);
            }
        }
    }
}

/// Whether the object that a `CREATE` makes surely holds no rows. A sequence, a MERGE table and a
/// FEDERATED one have rows without being given any.
pub fn starts_empty(create: &Create, catalog: &Catalog) -> bool {
    let shape = match &create.body {
        Body::Select(_) => return false,
        Body::Like(source) if catalog[*source].storage.engine == Engine::Unconfirmed => {
            return false;
        }
        Body::Like(source) => catalog[*source].shape.as_ref(),
        Body::Table(shape, _) => Some(shape),
        _ => None,
    };
    shape.is_none_or(|shape| {
        !shape.table.is_sequence && shape.table.engine.as_deref().is_none_or(is_local_engine)
    })
}

/// Whether a table of this engine holds exactly the rows that it is given.
fn is_local_engine(name: &str) -> bool {
    matches!(
        name,
        "innodb" | "myisam" | "aria" | "memory" | "heap" | "csv" | "archive" | "rocksdb" | "tokudb"
    )
}
