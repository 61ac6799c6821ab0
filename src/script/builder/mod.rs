//! Turns parsed statements into segments: resolves names, applies the selection, and joins like
//! with like. This file has the state and the moves that all kinds of statement share.

mod definitions;
mod destinations;
mod editing;
mod loads;
mod others;
mod rows;
mod settings;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use xxhash_rust::xxh3::Xxh3;

use super::contents::{Need, NeededAt, Script};
use super::edits::Edits;
use super::filter::Filter;
use super::interned::Id;
use super::objects::{ObjectId, Objects};
use super::offsets::{Cuts, Offset};
use super::provenance::ProvenanceReader;
use super::segment::{
    OtherKind, SHORTEST_CHUNK, Segment, SegmentId, SegmentKind, SegmentRange, SessionState, Shape,
    Syntax,
};
use super::session_changes;
use super::tracker::Tracker;
use crate::error::{Exit, Problem, Result};
use crate::input::parts::Author;
use crate::input::store::Position;
use crate::options::{Options, Selection, ShadowScope};
use crate::sql::dialect::Lexing;
use crate::sql::edit::Rewriter;
use crate::sql::edit::translate::Fate;
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::mentions::Mentions;
use crate::sql::parse::rows::LateIndexing;
use crate::sql::parse::{self, Class, Control, Statement};
use crate::target::session::{DEFAULT_CHARACTER_SET, Session};
use crate::target::{Capabilities, ObjectName};

use editing::Editor;
pub use loads::CountedFile;
use rows::LastInsert;

/// A statement this long is a segment of its own, which a worker can send without splitting it again.
const LONG_STATEMENT: usize = 64 << 10;

/// One statement on its way in.
pub struct Text<'a> {
    /// As it will be sent.
    pub bytes: &'a [u8],
    pub at: Position,
    /// How far from its reader's start it begins and ends, without its terminator.
    pub distances: Range<u64>,
    pub syntax: Syntax,
    pub author: Author,
}

pub struct Builder<'a> {
    server: &'a Capabilities,
    options: &'a Options,
    selection: &'a Selection,
    cuts: &'a Cuts,
    filter: Filter<'a>,
    tracker: Tracker<'a>,
    editor: Editor<'a>,
    pub provenance: ProvenanceReader,
    script: Script,
    hasher: Xxh3,
    /// Where the statement in hand starts.
    offset: Offset,
    /// What bare names mean. It has an empty name if there is no default database.
    database: ObjectId,
    /// Where the last segment starts as its reader counts, while more statements can join it.
    open_segment: Option<u64>,
    last_insert: Option<LastInsert>,
    statements_kept: u64,
    has_left_out: bool,
    /// Tables were locked by a statement that is left out, so its UNLOCK is left out too.
    has_left_out_lock: bool,
    /// The temporary tables that exist, each with the segment that made it.
    temporary_tables: HashMap<ObjectId, SegmentId>,
    trigger_tables: HashMap<ObjectId, ObjectId>,
    /// Triggers whose DROP was left out because their table was not known yet.
    undropped_triggers: HashSet<ObjectId>,
    /// The rows in a dump directory, by table. `None` once some could not be counted.
    rows_counted: HashMap<ObjectId, Option<u64>>,
    /// The tables that a dump directory defines as InnoDB's.
    innodb_tables: HashSet<ObjectId>,
    /// The tables whose full-text indexes could be built after the rows so far.
    late_indexing: HashMap<ObjectId, LateIndexing>,
    shapes: HashSet<Arc<Shape>>,
}

impl<'a> Builder<'a> {
    pub fn new(server: &'a Capabilities, options: &'a Options, cuts: &'a Cuts) -> Result<Self> {
        let selection = &options.selection;
        let mut script = Script {
            objects: Objects::new(server.name_case.clone()),
            edits: Edits::new(Rewriter {
                renames: selection.rename.clone(),
                skip_definer: selection.skip_definer,
                disable_events: selection.disable_events,
                name_case: server.name_case.clone(),
            }),
            ..Script::default()
        };
        let character_set = selection.default_character_set.as_deref();
        let character_set = character_set.unwrap_or(DEFAULT_CHARACTER_SET);
        if character_set.is_empty() || !character_set.bytes().all(|b| b.is_ascii_alphanumeric()) {
            let message = format!("{character_set} is not the name of a character set");
            return Err(Problem::new(Exit::Usage, message));
        }
        editing::check_options(selection)?;
        let mut tracker = Tracker::new(server, character_set);
        let database = match &selection.database {
            Some(name) => {
                if script.edits.rewriter.renamed(name).is_some() {
                    script.renaming.matched.insert(name.clone());
                }
                let name = script.edits.rewriter.renamed(name).unwrap_or(name);
                let database = script.objects.add_database(name);
                tracker.enter_database(database, name);
                script.default_database = Some(database);
                database
            }
            None => script.objects.add_database(""),
        };
        Ok(Builder {
            server,
            options,
            selection,
            cuts,
            filter: Filter::new(selection, options.shadow.as_ref())?,
            tracker,
            editor: Editor::new(server, options),
            provenance: ProvenanceReader::default(),
            script,
            hasher: Xxh3::new(),
            offset: Offset(0),
            database,
            open_segment: None,
            last_insert: None,
            statements_kept: 0,
            has_left_out: false,
            has_left_out_lock: false,
            temporary_tables: HashMap::new(),
            trigger_tables: HashMap::new(),
            undropped_triggers: HashSet::new(),
            rows_counted: HashMap::new(),
            innodb_tables: HashSet::new(),
            late_indexing: HashMap::new(),
            shapes: HashSet::new(),
        })
    }

    pub fn finish(mut self) -> Result<Script> {
        self.settle_edits();
        if !self.is_for_shadow() {
            self.filter.check_all_matched()?;
        }
        let mut triggers = self.undropped_triggers.iter();
        if triggers.any(|trigger| !self.trigger_tables.contains_key(trigger)) {
            self.warn(
                "a DROP TRIGGER is left out, because the dump does not say which table the trigger is on"
                    .into(),
            );
        }
        let mut script = self.script;
        for first in self.temporary_tables.into_values() {
            let last = script.segments.last_idx();
            script.temporary_tables.push(SegmentRange { first, last });
        }
        for id in script.objects.ids() {
            let object = &script.objects[id];
            if object.namespace == ObjectKind::Database && !object.name.is_empty() {
                script.named_databases.push(object.name.to_string());
            }
        }
        script.segments.shrink_to_fit();
        script.sessions = self.tracker.sessions;
        script.variables = self.tracker.variables;
        script.fingerprint = self.hasher.digest128();
        script.provenance = self.provenance.provenance;
        if self.editor.has_translator() {
            let settings = session_changes::needed_settings(&mut script, self.server);
            if self.selection.translate {
                session_changes::start_with(&mut script, settings);
                script.needs_unique_checks = script.changes.has_changed_collations();
            }
        }
        Ok(script)
    }

    /// How the next statement must be read.
    pub fn lexing(&self) -> Lexing {
        self.tracker.lexing
    }

    pub fn is_empty(&self) -> bool {
        self.script.segments.is_empty()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.script.warnings.contains(&warning) {
            self.script.warnings.push(warning);
        }
    }

    /// Whether the script names any of these user variables, or runs text that might.
    pub fn may_use_variables(&self, names: &[&str]) -> bool {
        let is_unknown = |segment: &Segment| segment.kind.other_kind() == Some(&OtherKind::Unknown);
        names.iter().any(|name| self.tracker.has_seen(name))
            || self.script.segments.iter().any(is_unknown)
    }

    pub fn add_to_fingerprint(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
    }

    /// Takes every statement as it was read, and gives it as it will be sent.
    pub fn begin_statement<'t>(&mut self, text: &'t [u8], at: Position) -> Cow<'t, [u8]> {
        // Journals hold this fingerprint and these offsets, so neither rule may ever change.
        self.hasher.update(text);
        self.hasher.update(b";");
        self.offset = self.script.end;
        self.script.end = self.offset.after(text);

        if self.cuts.offsets.contains(&self.offset)
            || self.cuts.statements.contains(&self.statements_kept)
        {
            self.open_segment = None;
        }
        self.provenance.statement(text);
        self.decide_edits(text, at);
        if self.editor.in_hand.fate == Fate::Omitted {
            self.last_insert = None;
        }
        self.script
            .edits
            .apply(text, self.tracker.lexing, self.offset)
    }

    /// Fails if the statement cannot be restored under the selection.
    pub fn add(&mut self, statement: Statement, text: &Text) -> Result<()> {
        let is_reported = matches!(&statement, Statement::Create(create) if create.body != parse::Body::TemporaryTable);
        match self.editor.in_hand.fate {
            Fate::Omitted if !is_reported => {
                self.omit(&statement, text);
                return Ok(());
            }
            Fate::SentAsAccountStatements => return self.add_other(Class::Accounts, None, text),
            Fate::Sent | Fate::Omitted => {}
        }
        match statement {
            Statement::Empty | Statement::NotSql => self.open_segment = None,
            // A load that is wanted comes through `add_load`, with its file.
            Statement::Load(_) => self.leave_out(),
            Statement::Set(assignments) => self.add_set(&assignments, text)?,
            Statement::Use(name) => self.add_use(&name, text),
            Statement::Control(control) => self.add_control(control, text),
            Statement::LockTables(locks) => self.add_lock_tables(&locks, text),
            Statement::Insert(head, values) => self.add_insert(head, values, text),
            Statement::Keys(name) => self.add_on_rows(&name, SegmentKind::Keys, text),
            Statement::Truncate(name) => self.add_on_rows(&name, SegmentKind::Truncate, text),
            Statement::Clear(name) => self.add_on_rows(&name, SegmentKind::DeleteAll, text),
            Statement::SetValue(name) => self.add_on_rows(&name, SegmentKind::SetValue, text),
            Statement::Create(create) => self.add_create(create, text),
            Statement::Drop {
                names,
                temporary: true,
                ..
            } => self.add_drop_temporary(&names, text),
            Statement::Drop {
                kind,
                names,
                if_exists,
                temporary: false,
            } => self.add_drop(kind, &names, if_exists, text),
            Statement::Alter(name, added, extent) => self.add_alter(&name, *added, extent, text),
            Statement::AlterDatabase(name) => self.add_alter_database(name.as_deref(), text),
            Statement::Other(class, name) => self.add_other(class, name.as_ref(), text)?,
        }
        Ok(())
    }

    /// Keeps the next statement from joining the last segment.
    pub fn close_segment(&mut self) {
        self.open_segment = None;
        self.last_insert = None;
    }

    fn leave_out(&mut self) {
        self.has_left_out = true;
        self.open_segment = None;
    }

    /// Leaves out a statement before which the server commits, and keeps that commit.
    fn leave_out_but_commit(&mut self, text: &Text) {
        let follows_stand_in = self
            .script
            .segments
            .last()
            .is_some_and(|last| last.statements == 0);
        if !follows_stand_in {
            let syntax = self.script.syntaxes.intern(&text.syntax);
            self.script.segments.push(Segment {
                at: text.at,
                bytes: 0,
                statements: 0,
                start: self.offset,
                syntax,
                session: self.tracker.current,
                kind: SegmentKind::Control(Control::Commit),
            });
        }
        self.leave_out();
    }

    fn resolve(&mut self, kind: ObjectKind, name: &Name) -> ObjectId {
        self.resolve_in(self.database, kind, name)
    }

    /// Resolves a name that is in `database` unless it says otherwise.
    fn resolve_in(&mut self, database: ObjectId, kind: ObjectKind, name: &Name) -> ObjectId {
        let objects = &mut self.script.objects;
        if kind == ObjectKind::Database {
            return objects.add_database(&name.name);
        }
        let database = match &name.database {
            Some(database) => objects.add_database(database),
            None => database,
        };
        objects.add_member(kind, database, &name.name)
    }

    fn is_temporary(&self, table: ObjectId) -> bool {
        self.temporary_tables.contains_key(&table)
    }

    fn is_selected(&self, object: ObjectId) -> bool {
        self.is_temporary(object)
            || (self.filter.keeps(&self.names_of(object))
                && !self.shadow_lists(object, |scope| &scope.left_out))
    }

    /// The names by which a pattern can mean an object: its own, and any that it had in the dump.
    fn names_of(&self, object: ObjectId) -> SmallVec<[&ObjectName; 2]> {
        let objects = &self.script.objects;
        let mut names = smallvec![&objects[object]];
        for renamed in &self.script.renaming.tables {
            if renamed.new == object {
                names.push(&objects[renamed.old]);
            }
        }
        names
    }

    fn is_for_shadow(&self) -> bool {
        self.options.shadow.is_some()
    }

    /// Whether a table is in one of the shadow's lists.
    fn shadow_lists(
        &self,
        table: ObjectId,
        list: fn(&ShadowScope) -> &HashSet<(String, String)>,
    ) -> bool {
        let name = &self.script.objects[table];
        self.options.shadow.as_ref().map(list).is_some_and(|list| {
            !list.is_empty()
                && name.namespace == ObjectKind::Table
                && list.contains(&(name.database.to_string(), name.name.to_string()))
        })
    }

    /// Notes the words that may be databases, so that the survey looks into those too.
    fn note_qualifiers(&mut self, mentions: &Mentions) {
        for name in &mentions.qualified {
            if !self.script.qualifiers.contains(&*name.qualifier) {
                self.script.qualifiers.insert(name.qualifier.to_string());
            }
        }
    }

    /// Notes what a statement of the last segment needs of the target.
    fn need(&mut self, need: &Need, text: &Text) {
        // Dumps repeat their SETs for every table. Only the first is checked, so only that is kept.
        if matches!(need, Need::Setting(_) | Need::ValidSet(_)) && self.script.needs.contains(need)
        {
            return;
        }
        self.script.needed_at.push(NeededAt {
            need: self.script.needs.intern(need),
            segment: self.script.segments.last_idx(),
            at: text.at,
        });
    }

    /// For a name in a statement that may be left out or sent in another form. The client would stop at a
    /// reserved word there, and the server might never get to refuse it.
    fn need_unreserved(&mut self, name: &Name, text: &Text) {
        // ORACLE mode reserves other words, and the server is asked in its own default mode.
        let is_oracle = |session: &Session| session.has_mode(&["ORACLE"], self.server);
        if name.is_bare
            && name.name.is_ascii()
            && is_oracle(self.tracker.session()) == is_oracle(&Session::default())
        {
            self.need(&Need::Unreserved(name.name.clone()), text);
        }
    }

    /// Starts a segment that leaves the session as it is.
    fn push(&mut self, kind: SegmentKind, text: &Text) {
        self.push_under(self.tracker.current, kind, text);
    }

    fn push_under(&mut self, session: Id<SessionState>, kind: SegmentKind, text: &Text) {
        let syntax = self.script.syntaxes.intern(&text.syntax);
        self.script.segments.push(Segment {
            at: text.at,
            bytes: (text.distances.end - text.distances.start) as u32,
            statements: 1,
            start: self.offset,
            syntax,
            session,
            kind,
        });
        self.statements_kept += 1;
        self.open_segment = if text.bytes.len() < LONG_STATEMENT {
            Some(text.distances.start)
        } else {
            None
        };
        if text.bytes.len() >= self.server.max_packet() {
            self.need(&Need::Packet(text.bytes.len() + 1), text);
        }
    }

    /// The last segment, if this statement directly follows it and there is room.
    fn extendable_segment(&mut self, text: &Text) -> Option<&mut SegmentKind> {
        let extended_bytes = text.distances.end - self.open_segment?;
        let longest_segment = if self.cuts.are_for_version1 {
            self.server.chunk_bytes()
        } else {
            SHORTEST_CHUNK
        };
        if extended_bytes > longest_segment
            || text.bytes.len() >= LONG_STATEMENT.min(self.server.max_packet())
        {
            return None;
        }
        let segment = self.script.segments.last_mut()?;
        if self.script.syntaxes[segment.syntax].lexing != text.syntax.lexing {
            return None;
        }
        Some(&mut segment.kind)
    }

    /// Makes the statement part of the segment that `extendable_segment` gave.
    fn extend_segment(&mut self, text: &Text) {
        if let Some(start) = self.open_segment
            && let Some(segment) = self.script.segments.last_mut()
        {
            segment.bytes = (text.distances.end - start) as u32;
            segment.statements += 1;
            self.statements_kept += 1;
        }
    }
}
