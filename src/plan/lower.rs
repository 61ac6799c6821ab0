//! Turns classified statements into steps: resolves names, applies the selection, and joins like with like.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::filter::{Filter, Share};
use super::interned::{Id, Interned};
use super::objects::{ObjectId, Objects};
use super::session::Session;
use super::step::{END, Hold, LocalFile, Need, Reason, Rows, Step, StepId, StepKind, Syntax};
use super::tracker::{Tracker, Variables};
use crate::error::Result;
use crate::input::parts::{Author, Recorded};
use crate::input::store::Position;
use crate::options::Selection;
use crate::sql::dialect::Lexing;
use crate::sql::edit::Rewriter;
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::rows::{Head, Load, OnDuplicate, Positions, Values};
use crate::sql::parse::table::Table;
use crate::sql::parse::{Class, Control, Statement};
use crate::target::Profile;

mod definitions;
mod others;

/// A statement this long is a step of its own, which a worker can send without splitting it again.
const ALONE: usize = 64 << 10;

/// All that is known about the script without looking at what the target holds.
#[derive(Default)]
pub struct Scan {
    pub steps: Vec<Step>,
    pub objects: Objects,
    pub sessions: Interned<Session>,
    pub syntaxes: Interned<Syntax>,
    pub variables: Variables,
    pub holds: Vec<Hold>,
    pub needs: Interned<Need>,
    pub needed_at: Vec<(StepId, Id<Need>)>,
    /// Row counts that the dumper wrote down.
    pub recorded: Vec<(ObjectId, u64)>,
    pub default_database: Option<ObjectId>,
    pub rewriter: Rewriter,
    /// A hash of every statement and data file.
    pub fingerprint: u128,
    pub left_out: u64,
    pub warnings: Vec<String>,
}

/// One statement on its way in.
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub at: Position,
    /// Its place as its reader counts, without its terminator.
    pub range: Range<u64>,
    pub syntax: Syntax,
    pub author: Author,
}

pub struct Lowering<'a> {
    profile: &'a Profile,
    selection: &'a Selection,
    filter: Filter<'a>,
    tracker: Tracker<'a>,
    scan: Scan,
    /// What unqualified names mean.
    database: ObjectId,
    /// Where the last step starts, while the next statement can still join it.
    open_step: Option<u64>,
    /// The last INSERT's text before its rows, and its table if that is selected.
    last_head: Option<(Vec<u8>, Head, Option<ObjectId>)>,
    temporary: HashMap<ObjectId, StepId>,
    trigger_tables: HashMap<ObjectId, ObjectId>,
    /// Triggers whose DROP was left out because their table was not known yet.
    spared_triggers: HashSet<ObjectId>,
    /// Rows by table; `None` once some could not be counted.
    counted: HashMap<ObjectId, Option<u64>>,
    /// Tables were locked by a statement that is left out.
    spared_lock: bool,
    /// Why the last statement cannot be restored under this selection.
    pub objection: Option<String>,
    shapes: HashSet<Arc<Table>>,
    hasher: Xxh3,
}

impl<'a> Lowering<'a> {
    pub fn new(profile: &'a Profile, selection: &'a Selection) -> Result<Self> {
        let folds_case = profile.folds_case();
        let rewriter = Rewriter {
            renames: selection.rename.clone(),
            skip_definer: selection.skip_definer,
            folds_case,
        };
        let mut scan = Scan {
            objects: Objects::new(folds_case),
            rewriter,
            ..Scan::default()
        };
        let name = selection
            .database
            .as_deref()
            .map(|name| scan.rewriter.renamed(name).unwrap_or(name).to_owned());
        let database = scan.objects.database(name.as_deref().unwrap_or(""));
        scan.default_database = name.is_some().then_some(database);
        let mut tracker = Tracker::new(profile);
        tracker.enter(name.as_deref().map(|name| (database, name)));
        Ok(Lowering {
            profile,
            selection,
            filter: Filter::new(selection)?,
            tracker,
            scan,
            database,
            open_step: None,
            last_head: None,
            temporary: HashMap::new(),
            trigger_tables: HashMap::new(),
            spared_triggers: HashSet::new(),
            counted: HashMap::new(),
            spared_lock: false,
            objection: None,
            shapes: HashSet::new(),
            hasher: Xxh3::new(),
        })
    }

    pub fn finish(mut self) -> Result<Scan> {
        self.filter.check_used()?;
        let left = self.temporary.values().map(|&first| Hold {
            first,
            last: END,
            cause: first,
            reason: Reason::TemporaryTable,
        });
        self.scan.holds.extend(left);
        self.scan.steps.shrink_to_fit();
        if self
            .spared_triggers
            .iter()
            .any(|trigger| !self.trigger_tables.contains_key(trigger))
        {
            self.warn(
                "a DROP TRIGGER is left out, because the dump does not say which table the trigger is on"
                    .into(),
            );
        }
        let Tracker {
            sessions,
            variables,
            ..
        } = self.tracker;
        Ok(Scan {
            sessions,
            variables,
            fingerprint: self.hasher.digest128(),
            ..self.scan
        })
    }

    pub fn lexing(&self) -> Lexing {
        self.tracker.lexing
    }

    pub fn is_empty(&self) -> bool {
        self.scan.steps.is_empty()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.scan.warnings.contains(&warning) {
            self.scan.warnings.push(warning);
        }
    }

    pub fn fingerprint(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
    }

    /// Takes a statement as it was read, and gives it as it will be sent.
    pub fn rewrite<'t>(&mut self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.hasher.update(text);
        self.hasher.update(b";");
        self.scan.rewriter.apply(text, self.tracker.lexing)
    }

    /// Takes a dumper's row count. Gives the rows that the files hold if they are fewer.
    pub fn record(&mut self, recorded: &Recorded) -> Option<u64> {
        let database = self
            .scan
            .rewriter
            .renamed(&recorded.database)
            .unwrap_or(&recorded.database)
            .to_owned();
        let table = self.resolve(
            ObjectKind::Table,
            &Name {
                database: Some(database),
                name: recorded.table.clone(),
            },
        );
        let rows = self.counted.get(&table).copied().unwrap_or(Some(0));
        if self.selection.no_data || !self.keeps(table) {
            return None;
        }
        let fewer = rows.filter(|&rows| rows < recorded.rows);
        self.scan
            .recorded
            .extend(fewer.is_none().then_some((table, recorded.rows)));
        fewer
    }

    pub fn close_step(&mut self) {
        (self.open_step, self.last_head) = (None, None);
    }

    fn leave_out(&mut self) {
        self.scan.left_out += 1;
        self.open_step = None;
    }

    /// Leaves out a statement before which the server commits, and keeps that commit.
    fn leave_out_but_commit(&mut self, text: &Text) {
        if self
            .scan
            .steps
            .last()
            .is_none_or(|step| step.statements > 0)
        {
            let (kind, syntax) = (
                StepKind::Control(Control::Commit),
                self.scan.syntaxes.intern(&text.syntax),
            );
            self.scan.steps.push(Step {
                at: text.at,
                bytes: 0,
                statements: 0,
                syntax,
                session: self.tracker.id,
                kind,
            });
        }
        self.leave_out();
    }

    fn resolve(&mut self, kind: ObjectKind, name: &Name) -> ObjectId {
        match (kind, &name.database) {
            (ObjectKind::Database, _) => self.scan.objects.database(&name.name),
            (_, None) => self.scan.objects.member(kind, self.database, &name.name),
            (_, Some(database)) => {
                let database = self.scan.objects.database(database);
                self.scan.objects.member(kind, database, &name.name)
            }
        }
    }

    fn keeps(&self, object: ObjectId) -> bool {
        let objects = &self.scan.objects;
        self.temporary.contains_key(&object)
            || self
                .filter
                .keeps(objects.database_name(object), &objects[object].name)
    }

    fn selected_rows(&mut self, table: &Name) -> Option<ObjectId> {
        let table = self.resolve(ObjectKind::Table, table);
        (self.keeps(table) && !self.selection.no_data).then_some(table)
    }

    pub fn wants_rows(&mut self, table: &Name) -> bool {
        self.selected_rows(table).is_some()
    }

    /// The step that the next statement will start, unless it joins the last.
    fn next_step(&self) -> StepId {
        self.scan.steps.len()
    }

    fn need(&mut self, need: &Need) {
        self.scan
            .needed_at
            .push((self.scan.steps.len() - 1, self.scan.needs.intern(need)));
    }

    fn push(&mut self, kind: StepKind, text: &Text, session: Id<Session>) {
        let (at, bytes) = (text.at, (text.range.end - text.range.start) as u32);
        self.scan.steps.push(Step {
            at,
            bytes,
            statements: 1,
            syntax: self.scan.syntaxes.intern(&text.syntax),
            session,
            kind,
        });
        self.open_step = (text.bytes.len() < ALONE).then_some(text.range.start);
        if text.bytes.len() >= self.profile.max_packet() {
            self.need(&Need::Packet(text.bytes.len() + 1));
        }
    }

    /// The last step, if this statement can be part of it.
    fn joinable(&mut self, text: &Text) -> Option<&mut Step> {
        let bytes = text.range.end - self.open_step?;
        let fits = bytes <= self.profile.chunk_bytes()
            && text.bytes.len() < ALONE.min(self.profile.max_packet());
        self.scan
            .steps
            .last_mut()
            .filter(|step| fits && self.scan.syntaxes[step.syntax].lexing == text.syntax.lexing)
    }

    fn join(&mut self, text: &Text) {
        if let (Some(start), Some(step)) = (self.open_step, self.scan.steps.last_mut()) {
            step.bytes = (text.range.end - start) as u32;
            step.statements += 1;
        }
    }

    /// Takes an INSERT that starts as the last one did, without parsing that part again.
    pub fn more_rows(&mut self, text: &Text) -> bool {
        let Some((start, head, table)) = self.last_head.take() else {
            return false;
        };
        let Some(values) = text
            .bytes
            .starts_with(&start)
            .then(|| head.values(text.bytes, text.syntax.lexing))
            .flatten()
        else {
            return false;
        };
        self.rows(table, &head, values, text);
        self.last_head = Some((start, head, table));
        true
    }

    fn rows(&mut self, table: Option<ObjectId>, head: &Head, values: Values, text: &Text) {
        let Some(table) = table else {
            return self.leave_out();
        };
        if text.author != Author::Unknown {
            self.count(table, Some(values.rows));
        }
        if let Some(Step {
            kind: StepKind::Rows(rows),
            ..
        }) = self.joinable(text)
            && (rows.table, rows.on_duplicate, rows.columns.as_deref())
                == (table, head.on_duplicate, head.columns.as_deref())
            && rows.file.is_none()
        {
            rows.values.add(values);
            return self.join(text);
        }
        let columns = head.columns.as_deref().map(Arc::from);
        let rows = Rows {
            table,
            on_duplicate: head.on_duplicate,
            columns,
            values,
            file: None,
        };
        self.push(StepKind::Rows(Box::new(rows)), text, self.tracker.id);
    }

    fn count(&mut self, table: ObjectId, rows: Option<u64>) {
        let counted = self.counted.entry(table).or_insert(Some(0));
        *counted = counted.zip(rows).map(|(sum, rows)| sum + rows);
    }

    pub fn load(&mut self, load: Load, file: LocalFile, rows: u64, text: &Text) {
        let table = self.resolve(ObjectKind::Table, &load.table);
        self.count(table, file.counted.then_some(rows));
        if let Some(variables) = load
            .own_variables
            .filter(|_| !self.temporary.contains_key(&table))
        {
            for name in variables {
                self.tracker.overwrite(&name, self.next_step());
            }
            // A dumper gives every key, and no key twice.
            let dumped = text.author != Author::Unknown;
            let unknown = if dumped {
                Positions::default()
            } else {
                Positions::ALL
            };
            let values = Values {
                rows,
                maybe_null: unknown,
                maybe_zero: unknown,
                computed: true,
            };
            let on_duplicate = if dumped && load.on_duplicate == OnDuplicate::Ignore {
                OnDuplicate::Fail
            } else {
                load.on_duplicate
            };
            let rows = Rows {
                table,
                on_duplicate,
                columns: None,
                values,
                file: Some(file),
            };
            self.push(StepKind::Rows(Box::new(rows)), text, self.tracker.id);
        } else {
            self.opaque(Class::Delete, Some(table), Some(file), text);
        }
        self.need(&Need::LocalInfile);
    }

    pub fn statement(&mut self, statement: Statement, text: &Text) {
        match statement {
            Statement::Empty | Statement::NotSql => self.open_step = None,
            Statement::Load(_) => self.leave_out(),
            Statement::Set(assignments) => self.set(&assignments, text),
            Statement::Use(name) => {
                let (before, wanted) =
                    (self.tracker.id, self.filter.share(&name) != Share::Nothing);
                self.database = self.scan.objects.database(&name);
                self.tracker.enter(wanted.then_some((self.database, &name)));
                if wanted {
                    self.push(StepKind::Use(self.database), text, before)
                } else {
                    self.leave_out()
                }
            }
            // Locks would name tables that are left out, and only guard against other sessions.
            Statement::LockTables(_) if self.scan.left_out > 0 || self.filter.is_narrow() => {
                self.spared_lock = true;
                self.leave_out_but_commit(text);
            }
            Statement::Control(Control::Unlock) if std::mem::take(&mut self.spared_lock) => {
                self.leave_out_but_commit(text)
            }
            Statement::LockTables(_) => self.push(StepKind::LockTables, text, self.tracker.id),
            Statement::Control(control) => {
                self.spared_lock &= control != Control::Begin;
                self.push(StepKind::Control(control), text, self.tracker.id);
            }
            Statement::Insert(head, values) => match self.selected_rows(&head.table) {
                Some(table) if self.temporary.contains_key(&table) => {
                    self.opaque(Class::Insert, Some(table), None, text)
                }
                table => {
                    self.rows(table, &head, values, text);
                    self.last_head = Some((text.bytes[..=head.length].to_vec(), head, table));
                }
            },
            Statement::Keys(name) => self.on_rows(&name, StepKind::Keys, text),
            Statement::Truncate(name) => self.on_rows(&name, StepKind::Truncate, text),
            Statement::Clear(name) => self.on_rows(&name, StepKind::Clear, text),
            Statement::SetValue(name) => self.on_rows(&name, StepKind::SetValue, text),
            Statement::Create(create) => self.create(create, text),
            Statement::Drop {
                kind,
                names,
                if_exists,
                temporary,
            } => self.drop(kind, &names, if_exists, temporary, text),
            Statement::Alter(name, added, extent) => self.alter(&name, *added, extent, text),
            Statement::AlterDatabase(name) => self.alter_database(name.as_deref(), text),
            Statement::Other(class, name) => self.other(class, name.as_ref(), text),
        }
    }

    fn on_rows(&mut self, name: &Name, kind: fn(ObjectId) -> StepKind, text: &Text) {
        match self.selected_rows(name) {
            Some(table) if self.temporary.contains_key(&table) => {
                self.on_temporary(kind(table).commits(), text)
            }
            Some(table) => self.push(kind(table), text, self.tracker.id),
            None if kind(self.database).commits() => self.leave_out_but_commit(text),
            None => self.leave_out(),
        }
    }

    /// A statement about a temporary table, which says nothing about a real one of that name.
    fn on_temporary(&mut self, defines: bool, text: &Text) {
        self.opaque(
            if defines { Class::Admin } else { Class::Query },
            None,
            None,
            text,
        );
    }
}
