//! What the target should hold once the script has run, as far as the script itself tells.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::catalog::{Catalog, Engine, Reach};
use super::objects::ObjectId;
use super::step::{Body, Step, StepKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Class;
use crate::sql::parse::table::{Extent, Table};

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

#[derive(Clone, Debug)]
pub struct Expectation {
    /// What it is at the end. `None` if it is gone, or was never there.
    pub kind: Option<ObjectKind>,
    /// Statements that are not understood may have dropped or renamed it.
    pub unsure: bool,
    pub rows: Count,
    /// Unless some may have been dropped.
    pub indexes: Option<Indexes>,
}

#[derive(Clone, Debug)]
pub struct Indexes {
    /// The table as created, then what each `ALTER TABLE` added.
    pub parts: Vec<Arc<Table>>,
    /// No column has changed since, so there are no others, and they are on these columns.
    pub exact: bool,
}

pub struct Expectations {
    pub all: Vec<Expectation>,
    /// The objects that nothing has yet cast doubt on.
    sure: Vec<ObjectId>,
}

impl Expectations {
    pub fn new(objects: usize) -> Expectations {
        let unknown = Expectation {
            kind: None,
            unsure: false,
            rows: Count::AtLeast(0, Doubt::Existed),
            indexes: None,
        };
        Expectations {
            all: vec![unknown; objects],
            sure: Vec::new(),
        }
    }

    fn of(&mut self, id: ObjectId) -> &mut Expectation {
        &mut self.all[id.index()]
    }

    /// Takes a step before the catalog does. `makes` is for a `CREATE` that makes a new object.
    pub fn apply(
        &mut self,
        step: &Step,
        catalog: &Catalog,
        reach: Option<&Reach>,
        makes: bool,
        may_roll_back: bool,
    ) {
        match &step.kind {
            StepKind::Create(create) if makes => {
                let (rows, shape) = match &create.body {
                    Body::Table(table, _) if table.is_sequence => {
                        (Count::AtLeast(0, Doubt::Engine), None)
                    }
                    Body::Table(table, _) => (Count::Exact(0), Some(table.clone())),
                    Body::Select(_) => (Count::AtLeast(0, Doubt::Statements), None),
                    _ => (Count::Exact(0), None),
                };
                *self.of(create.object) = Expectation {
                    kind: None,
                    unsure: false,
                    rows,
                    indexes: shape.map(|shape| Indexes {
                        parts: vec![shape],
                        exact: true,
                    }),
                };
                self.sure.push(create.object);
            }
            StepKind::Rows(rows) => {
                let entry = &catalog[rows.table];
                let elsewhere = entry.engine == Engine::Indirect
                    && entry
                        .shape
                        .as_ref()
                        .is_none_or(|shape| !shape.uses_sequence || shape.is_sequence);
                let count = &mut self.of(rows.table).rows;
                let (Count::Exact(held) | Count::AtLeast(held, _)) = *count;
                *count = match (*count, rows.expected()) {
                    _ if elsewhere => Count::AtLeast(0, Doubt::Engine),
                    _ if may_roll_back => Count::AtLeast(0, Doubt::Transaction),
                    (Count::Exact(_), Some(more)) => Count::Exact(held + more),
                    (Count::AtLeast(_, doubt), Some(more)) => Count::AtLeast(held + more, doubt),
                    (_, None) => Count::AtLeast(0, Doubt::Duplicates),
                };
                if rows.on_duplicate == crate::sql::parse::rows::OnDuplicate::Replace {
                    self.cascade([rows.table], catalog);
                }
            }
            &StepKind::Truncate(table) => self.of(table).rows = Count::Exact(0),
            &StepKind::Clear(table) => {
                self.cascade([table], catalog);
                self.of(table).rows = if may_roll_back {
                    Count::AtLeast(0, Doubt::Transaction)
                } else {
                    Count::Exact(0)
                };
            }
            StepKind::Alter(alter) => {
                let expectation = self.of(alter.table);
                expectation.indexes = expectation
                    .indexes
                    .take()
                    .filter(|_| alter.extent < Extent::Drops);
                if let Some(indexes) = &mut expectation.indexes {
                    indexes.parts.push(alter.added.clone());
                    indexes.exact &= alter.extent == Extent::Keys;
                }
                if alter.extent == Extent::Rows
                    || alter
                        .added
                        .engine
                        .as_deref()
                        .is_some_and(|engine| !matches!(engine, "innodb" | "myisam" | "aria"))
                {
                    expectation.rows = Count::AtLeast(0, Doubt::Statements);
                }
            }
            StepKind::Opaque(opaque) => match opaque.class {
                Class::Insert => self.doubt([opaque.object], Doubt::Statements),
                Class::Delete => {
                    let tables = reach.iter().flat_map(|reach| reach.objects.iter().copied());
                    self.doubt(tables.clone(), Doubt::Statements);
                    self.cascade(tables, catalog);
                }
                Class::Rename(_) | Class::Redefine(ObjectKind::Event) => {
                    for id in opaque
                        .renamed
                        .iter()
                        .flat_map(|&(old, new)| [old, new])
                        .chain([opaque.object])
                    {
                        self.lose(id);
                        catalog[id]
                            .attached
                            .iter()
                            .for_each(|&trigger| self.lose(trigger));
                    }
                }
                Class::Unknown => self.lose_all(),
                _ => {}
            },
            _ => {}
        }
        let Some(reach) = reach else { return };
        if reach.blind || (reach.runs_code && reach.traits.changes_session) {
            self.lose_all();
        }
        // A trigger cannot write to its own table, but a view or another table's trigger can.
        let direct = step
            .kind
            .object()
            .filter(|&id| !catalog[id].attached.is_empty() && catalog[id].aliases.is_empty());
        let through_view = step
            .kind
            .object()
            .is_some_and(|id| catalog[id].code.is_some());
        if reach.runs_code || through_view {
            let others = reach
                .objects
                .iter()
                .copied()
                .filter(|&id| Some(id) != direct);
            self.doubt(others.clone(), Doubt::Code);
            self.cascade(others, catalog);
        }
    }

    fn doubt(&mut self, tables: impl IntoIterator<Item = ObjectId>, doubt: Doubt) {
        tables
            .into_iter()
            .for_each(|table| self.of(table).rows = Count::AtLeast(0, doubt));
    }

    /// Removing rows from these tables may remove some from their children.
    fn cascade(&mut self, tables: impl IntoIterator<Item = ObjectId>, catalog: &Catalog) {
        let (mut pending, mut seen): (Vec<_>, _) = (tables.into_iter().collect(), BTreeSet::new());
        while let Some(table) = pending.pop() {
            let below = catalog[table]
                .children
                .iter()
                .chain(&catalog[table].aliases);
            pending.extend(below.filter(|&&child| seen.insert(child)));
        }
        // A table that is still empty has nothing to lose.
        seen.retain(|&child| self.all[child.index()].rows != Count::Exact(0));
        self.doubt(seen, Doubt::Statements);
    }

    fn lose(&mut self, id: ObjectId) {
        *self.of(id) = Expectation {
            kind: None,
            unsure: true,
            rows: Count::AtLeast(0, Doubt::Statements),
            indexes: None,
        };
    }

    fn lose_all(&mut self) {
        std::mem::take(&mut self.sure)
            .into_iter()
            .for_each(|id| self.lose(id));
    }

    /// Notes that the script has touched an object that it does not create.
    pub fn touch(&mut self, id: ObjectId) {
        if self.sure.last() != Some(&id) {
            self.sure.push(id);
        }
    }
}
