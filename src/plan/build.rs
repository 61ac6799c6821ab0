//! Walks the steps in file order and gathers them into tasks.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::catalog::{Admission, Catalog, Engine, Presence, Reach};
use super::deferral::Deferral;
use super::draft::{Drafts, Piece};
use super::expect::Expectations;
use super::graph::Resource;
use super::lower::Scan;
use super::objects::ObjectId;
use super::spans::Span;
use super::step::{Body, Create, Step, StepId, StepKind};
use super::task::{Action, Op, Recovery, SpanSetup};
use super::work::{Judge, Role, Work};
use crate::options::Options;
use crate::sql::names::ObjectKind;
use crate::sql::parse::{Class, Guard};
use crate::target::Profile;

/// Something on the target that stops the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Exists(ObjectKind, ObjectId),
    Missing(ObjectId),
}

/// What the walk learns beside the tasks.
#[derive(Default)]
pub struct Findings {
    pub obstacles: Vec<(StepId, Obstacle)>,
    /// From this step on, the catalog may be wrong.
    pub unsure_from: Option<StepId>,
    pub skipped_steps: HashSet<StepId>,
    /// The objects that the script works on, in the order of their first steps, with their last kinds.
    pub listed: Vec<Listed>,
    /// An object of the target that the script changes or keeps, without dropping it first.
    pub builds_on: Option<ObjectId>,
    /// A step that would see the journal among the tables.
    pub reads_catalog: Option<StepId>,
    pub auto_random: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub object: ObjectId,
    pub kind: ObjectKind,
    pub first: StepId,
    pub skipped: bool,
}

pub struct Builder<'a> {
    scan: &'a Scan,
    profile: &'a Profile,
    options: &'a Options,
    /// There is a survey. Without one, whatever the script uses is taken to exist.
    surveyed: bool,
    pub catalog: Catalog<'a>,
    deferral: Deferral,
    pub drafts: Drafts<'a>,
    pub findings: Findings,
    pub expectations: Expectations,
    /// Work that is due when a table's rows are in, with the last step of those rows.
    pending: BTreeMap<ObjectId, (StepId, Piece)>,
    listing: HashMap<ObjectId, usize>,
    reported: HashSet<Obstacle>,
}

impl<'a> Builder<'a> {
    pub fn new(
        scan: &'a Scan,
        catalog: Catalog<'a>,
        surveyed: bool,
        profile: &'a Profile,
        options: &'a Options,
    ) -> Self {
        Builder {
            scan,
            profile,
            options,
            surveyed,
            catalog,
            deferral: Deferral::new(&scan.steps),
            drafts: Drafts::new(scan, profile.chunk_bytes(), options.keep_going),
            findings: Findings::default(),
            expectations: Expectations::new(scan.objects.len()),
            pending: BTreeMap::new(),
            listing: HashMap::new(),
            reported: HashSet::new(),
        }
    }

    /// `journal` is the database that the journal lives in, and the step after which that stays.
    pub fn run(&mut self, spans: &[Span], mut journal: Option<(ObjectId, Option<StepId>)>) {
        let mut spans = spans.iter().peekable();
        let mut defined = self.scan.variables.defined_at.iter().peekable();
        let mut known = BTreeMap::new();
        let mut span: Option<&Span> = None;
        for (id, step) in self.scan.steps.iter().enumerate() {
            let starts = spans.next_if(|span| span.first == id);
            if span.is_none() {
                for step in starts.map_or(id..=id, |span| span.first..=span.last) {
                    self.provide_databases(step, starts.is_some());
                }
                let ready = |&mut (home, last): &mut (ObjectId, Option<StepId>)| {
                    self.catalog.exists(home) && last < Some(id)
                };
                if journal.take_if(ready).is_some() {
                    self.drafts.add_journal();
                }
            }
            if let Some(new) = starts {
                self.finish_tables(|_| true);
                let variables = &self.scan.variables;
                while let Some(&(_, definition)) = defined.next_if(|(step, _)| *step < id) {
                    known.insert(&variables.definitions[definition].name, definition);
                }
                // Stored code and prepared statements can read any variable.
                let read = |name: &String| {
                    new.to_end
                        || variables
                            .last_read
                            .get(name)
                            .is_some_and(|&last| last >= id)
                };
                let imports = known
                    .iter()
                    .filter(|(name, _)| read(name))
                    .map(|(_, &definition)| definition)
                    .collect();
                self.drafts.open_span(
                    new,
                    SpanSetup {
                        imports,
                        verbatim: new.verbatim,
                        to_end: new.to_end,
                    },
                );
                span = starts;
            }
            self.step(id, step, span);
            if span.take_if(|span| span.last == id).is_some() {
                self.drafts.close();
            }
        }
        self.finish_tables(|_| true);
        if let Some(database) = self
            .scan
            .default_database
            .filter(|&id| !self.catalog.exists(id) && !self.catalog[id].unstable)
        {
            self.provide(database, self.scan.steps.len().saturating_sub(1), false);
        }
        self.drafts.close();
    }

    fn judge(&self, step: &Step) -> Judge<'_> {
        Judge {
            scan: self.scan,
            catalog: &self.catalog,
            profile: self.profile,
            session: &self.scan.sessions[step.session],
        }
    }

    fn obstacle(&mut self, id: StepId, obstacle: Obstacle) {
        if self.surveyed && self.findings.unsure_from.is_none() && self.reported.insert(obstacle) {
            self.findings.obstacles.push((id, obstacle));
        }
    }

    /// Sees to the database that a step works in. For a step that is still ahead, in a span, only
    /// `--create-database` applies.
    fn provide_databases(&mut self, id: StepId, ahead: bool) {
        let objects = &self.scan.objects;
        let database = match &self.scan.steps[id].kind {
            StepKind::Use(database) => Some(*database),
            kind => kind.object().filter(|&object| {
                !matches!(
                    objects[object].namespace,
                    ObjectKind::Database | ObjectKind::Statement
                )
            }),
        };
        let Some(database) = database
            .map(|object| objects[object].database)
            .filter(|&id| !self.catalog.exists(id))
        else {
            return;
        };
        let own = |step: &Step| matches!(&step.kind, StepKind::Create(create) if create.object == database);
        if !ahead || !self.scan.steps[..id].iter().rev().any(own) {
            // A DROP … IF EXISTS may name a database that is not there.
            let spares =
                matches!(&self.scan.steps[id].kind, StepKind::Drop(dropped) if dropped.if_exists);
            self.provide(
                database,
                id,
                ahead || (spares && !objects[database].name.is_empty()),
            );
        }
    }

    fn provide(&mut self, database: ObjectId, id: StepId, optional: bool) {
        let objects = &self.scan.objects;
        if self.options.selection.create_database
            && !objects[database].name.is_empty()
            && id < self.scan.steps.len()
        {
            let mut work = Work::new(Role::Alone, Recovery::Repeat);
            work.write(database);
            let action = Action::Own(
                format!("CREATE DATABASE IF NOT EXISTS {}", objects.quoted(database)).into(),
            );
            self.list(database, ObjectKind::Database, id);
            self.drafts.add(Piece {
                ops: vec![Op {
                    step: id,
                    object: Some(database),
                    action,
                    in_database: false,
                }],
                work,
                bytes: 0,
            });
            self.catalog
                .appear(database, Presence::Made(ObjectKind::Database));
        } else if !self.surveyed {
            self.catalog
                .appear(database, Presence::Found(ObjectKind::Database));
        } else if !optional {
            self.obstacle(id, Obstacle::Missing(database));
        }
    }

    fn list(&mut self, object: ObjectId, kind: ObjectKind, first: StepId) -> &mut Listed {
        let listed = &mut self.findings.listed;
        let index = *self.listing.entry(object).or_insert_with(|| {
            listed.push(Listed {
                object,
                kind,
                first,
                skipped: false,
            });
            listed.len() - 1
        });
        &mut listed[index]
    }

    fn step(&mut self, id: StepId, step: &'a Step, span: Option<&Span>) {
        // A statement about another database does not wait for the session's, so it must not enter it.
        let about = step.kind.object().filter(|&id| {
            span.is_none() && self.scan.objects[id].namespace == ObjectKind::Database
        });
        let database = self.scan.sessions[step.session]
            .database
            .as_ref()
            .map(|database| database.id);
        let in_database = database
            .is_some_and(|id| self.catalog.exists(id) && about.is_none_or(|about| about == id));
        let op = |action| Op {
            step: id,
            object: step.kind.object(),
            action,
            in_database,
        };
        let verbatim = span.is_some_and(|span| span.verbatim);
        let Some(object) = step.kind.object() else {
            if span.is_some()
                && (verbatim || !matches!(step.kind, StepKind::Control(_) | StepKind::LockTables))
            {
                self.drafts.add_to_span(op(if step.statements == 0 {
                    Action::Own("COMMIT".into())
                } else {
                    Action::Run
                }));
            }
            return;
        };
        let admission = self.catalog.admit(step);
        self.review(id, step, object, admission);
        let reach = self.catalog.reach_of(step);
        let mut work = self.judge(step).work(step, admission, reach.as_ref());
        let makes =
            matches!(&step.kind, StepKind::Create(create) if self.catalog.makes(create, admission));
        let sure = self.surveyed && self.findings.unsure_from.is_none() && span.is_none();

        let mut ops = Vec::new();
        match &step.kind {
            _ if admission == Admission::Skip => drop(self.findings.skipped_steps.insert(id)),
            // InnoDB ignores it.
            StepKind::Keys(_)
                if !verbatim
                    && self.catalog[object].engine.rolls_back()
                    && self.catalog.exists(object) => {}
            StepKind::Drop(dropped) => {
                let gone = |&id: &ObjectId| {
                    !self.catalog.exists(id) && self.catalog[id].aliases.is_empty()
                };
                if dropped.partial {
                    let names: Vec<_> = dropped
                        .objects
                        .iter()
                        .map(|&id| self.scan.objects.quoted(id))
                        .collect();
                    ops.push(op(Action::Own(
                        format!(
                            "DROP {} IF EXISTS {}",
                            dropped.kind.keyword(),
                            names.join(",")
                        )
                        .into(),
                    )));
                } else if !dropped.objects.iter().all(gone) {
                    ops.push(op(Action::Drop));
                } else if !sure
                    || !dropped.if_exists
                    || dropped.kind.is_program()
                    || work.serial.is_some()
                {
                    ops.push(op(Action::Run));
                }
            }
            StepKind::Create(create)
                if work.role == Role::Lead || matches!(admission, Admission::Replace(_)) =>
            {
                if let Admission::Replace(kind) = admission {
                    ops.push(op(Action::Replace(kind)));
                }
                let undoable = makes && create.guard != Guard::OrReplace && work.role == Role::Lead;
                let deferred = if undoable && span.is_none() {
                    self.defer(id, step, create, in_database)
                } else {
                    Box::default()
                };
                ops.push(op(if undoable {
                    Action::Create(create.kind, deferred)
                } else {
                    Action::Run
                }));
            }
            _ => ops.push(op(Action::Run)),
        }
        if !ops.is_empty() {
            let scan = self.scan;
            // Only rows may come between a table and its indexes.
            let touches = |table| {
                let database = scan.objects[table].database;
                object == database
                    || work
                        .accesses
                        .iter()
                        .any(|&(resource, _)| resource == Resource::Definition(table))
            };
            let is_own_create = |table| makes && table == object;
            if span.is_none() && (work.role != Role::Rows || work.serial.is_some()) {
                self.finish_tables(|table| {
                    !is_own_create(table) && (work.serial.is_some() || touches(table))
                });
            }
            if work.serial.is_some()
                && work.role == Role::Rows
                && matches!(work.recovery, Recovery::Atomic(_))
            {
                work.role = Role::Changes;
            }
            let file = match &step.kind {
                StepKind::Rows(rows) => rows.file,
                StepKind::Opaque(opaque) => opaque.file,
                _ => None,
            };
            self.drafts.add(Piece {
                ops,
                work,
                bytes: u64::from(step.bytes) + file.map_or(0, |file| file.bytes),
            });
        }
        if admission != Admission::Skip {
            let hides_rows = self.scan.sessions[step.session]
                .get("system_versioning_insert_history")
                .is_some();
            self.expectations.apply(
                step,
                &self.catalog,
                reach.as_ref(),
                makes,
                verbatim || hides_rows,
            );
            self.note_reach(id, step, reach.as_ref());
        }
        self.catalog.apply(step, admission);
        if self
            .pending
            .get(&object)
            .is_some_and(|(last, _)| *last == id)
        {
            self.finish_tables(|table| table == object);
        }
    }

    /// Notes what a step says about the target, before the catalog takes it.
    fn review(&mut self, id: StepId, step: &Step, object: ObjectId, admission: Admission) {
        let objects = &self.scan.objects;
        let (namespace, presence) = (objects[object].namespace, self.catalog[object].presence);
        let named = match &step.kind {
            StepKind::Create(create) => Some(create.kind),
            StepKind::Drop(dropped) if presence == Presence::Absent => Some(dropped.kind),
            _ => None,
        };
        let listed = self.list(object, presence.kind().unwrap_or(namespace), id);
        listed.kind = named.unwrap_or(listed.kind);
        listed.skipped = admission == Admission::Skip && namespace != ObjectKind::Database;
        let (creates, drops) = (
            matches!(step.kind, StepKind::Create(_)),
            matches!(step.kind, StepKind::Drop(_)),
        );
        let replaces =
            matches!(&step.kind, StepKind::Create(create) if self.catalog.makes(create, admission));
        match presence {
            Presence::Found(kind) if admission == Admission::InTheWay => {
                self.obstacle(id, Obstacle::Exists(kind, object))
            }
            Presence::Absent
                if !creates
                    && !drops
                    && namespace == ObjectKind::Table
                    && self.catalog[object].aliases.is_empty() =>
            {
                if !self.surveyed {
                    self.catalog
                        .appear(object, Presence::Found(ObjectKind::Table));
                    self.expectations.touch(object);
                } else if matches!(step.kind, StepKind::Rows(_))
                    && self.catalog.exists(objects[object].database)
                {
                    self.obstacle(id, Obstacle::Missing(object));
                }
            }
            _ => {}
        }
        let keeps_database = namespace == ObjectKind::Database && admission != Admission::InTheWay;
        if matches!(presence, Presence::Found(_)) && !drops && !replaces && !keeps_database {
            self.findings.builds_on.get_or_insert(object);
        }
    }

    fn note_reach(&mut self, id: StepId, step: &Step, reach: Option<&Reach>) {
        let Some(reach) = reach else { return };
        let class = if let StepKind::Opaque(opaque) = &step.kind {
            Some(&opaque.class)
        } else {
            None
        };
        if reach.traits.reads_catalog {
            self.findings.reads_catalog.get_or_insert(id);
        }
        let wild = class == Some(&Class::Unknown) || reach.needs_session;
        if wild {
            self.findings.unsure_from.get_or_insert(id);
        }
        let writes = wild
            || reach.runs_code
            || matches!(
                class,
                Some(Class::Insert | Class::Update | Class::Delete | Class::Rename(_))
            );
        let found = reach
            .objects
            .iter()
            .find(|&&id| self.catalog[id].presence == Presence::Found(ObjectKind::Table));
        self.findings.builds_on = self
            .findings
            .builds_on
            .or(found.copied().filter(|_| writes));
    }

    /// Decides what a new table leaves for after its rows. Gives the indexes to leave out of its definition.
    fn defer(
        &mut self,
        id: StepId,
        step: &Step,
        create: &Create,
        in_database: bool,
    ) -> Box<[std::ops::Range<u32>]> {
        let (Body::Table(table, _), Some(filling)) = (&create.body, self.deferral.filling(id))
        else {
            return Box::default();
        };
        let object = create.object;
        self.finish_tables(|table| table == object);
        let innodb = self.catalog.engine_of(table, step) == Engine::InnoDb;
        // An old child of the target's may point at any index.
        let orphans = self.catalog[object]
            .children
            .iter()
            .any(|&child| matches!(self.catalog[child].presence, Presence::Found(_)));
        let indexes = if innodb && !self.scan.objects.is_system(object) {
            self.deferral.indexes(object, table, orphans)
        } else {
            Box::default()
        };
        let (action, recovery) = if table.auto_random {
            self.findings.auto_random = true;
            // Other nodes may have cached ids that the explicit values have taken.
            (
                Action::Own(
                    format!(
                        "ALTER TABLE {} AUTO_RANDOM_BASE=0",
                        self.scan.objects.quoted(object)
                    )
                    .into(),
                ),
                Recovery::Repeat,
            )
        } else if indexes.is_empty() {
            return indexes;
        } else {
            (
                Action::BuildIndexes(indexes.clone()),
                Recovery::Witness(vec![object]),
            )
        };
        let piece = Piece {
            ops: vec![Op {
                step: id,
                object: Some(object),
                action,
                in_database,
            }],
            work: Work::new(Role::Alone, recovery),
            bytes: filling.bytes,
        };
        self.pending.insert(object, (filling.last, piece));
        indexes
    }

    fn finish_tables(&mut self, due: impl Fn(ObjectId) -> bool) {
        let tables: Vec<ObjectId> = self
            .pending
            .keys()
            .copied()
            .filter(|&table| due(table))
            .collect();
        for table in tables {
            let Some((_, mut piece)) = self.pending.remove(&table) else {
                continue;
            };
            piece.work = self
                .judge(&self.scan.steps[piece.ops[0].step])
                .finish(table, piece.work.recovery);
            self.drafts.add_afterthought(piece);
        }
    }
}
