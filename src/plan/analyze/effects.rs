//! What a segment does when it runs, followed through views, triggers, routines and foreign keys.
//!
//! Finding nothing is not the same as there being nothing. Effects are known only if every name on
//! the way was resolved and all code on the way was read. Known effects may list too much, since
//! they are judged from words, but never too little.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use crate::plan::reason::Reason;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Other, OtherKind, Segment, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::mentions::{Mentions, QualifiedName, Traits};
use crate::sql::parse::rows::OnDuplicate;

/// Following no more objects than this for one segment keeps planning linear.
const MOST_OBJECTS: usize = 256;
/// The same, for the different words in one trigger or routine.
const MOST_WORDS: usize = 2048;

/// The server's views of itself. They hold no code, and no statement changes them.
pub const CATALOG_DATABASES: [&str; 2] = ["information_schema", "performance_schema"];

#[derive(Debug)]
pub enum Effects {
    Known(Known),
    /// It may do anything. `seen` is the part that could be followed.
    Unknown {
        reason: Reason,
        seen: Known,
    },
}

impl Effects {
    pub fn none() -> Effects {
        Effects::Known(Known::default())
    }

    pub fn known(&self) -> Option<&Known> {
        match self {
            Effects::Known(known) => Some(known),
            Effects::Unknown { .. } => None,
        }
    }

    /// What could be followed, whether or not that is all. Outside serial ranges it is all, since unknown
    /// effects start one; only there may a liberty rest on it.
    pub fn seen(&self) -> &Known {
        match self {
            Effects::Known(seen) | Effects::Unknown { seen, .. } => seen,
        }
    }

    /// Why it may reach objects that are not listed. Code that only uses variables reaches no others.
    pub fn reason_to_reach_further(&self) -> Option<Reason> {
        match self {
            Effects::Known(_) => None,
            Effects::Unknown { reason, seen } => {
                let only_uses_variables =
                    *reason == Reason::CodeUsesSession && !seen.session.changes_session;
                if only_uses_variables {
                    None
                } else {
                    Some(*reason)
                }
            }
        }
    }

    pub fn may_read_previous_statement(&self) -> bool {
        let runs_unread_code =
            matches!(self, Effects::Unknown { reason, .. } if hides_code(*reason));
        runs_unread_code || self.seen().session.reads_previous_statement
    }
}

fn hides_code(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::UnreadCode | Reason::UnresolvedName | Reason::TooManyObjects
    )
}

#[derive(Debug, Default)]
pub struct Known {
    /// The objects that it reads or runs.
    pub reads: BTreeSet<ObjectId>,
    /// The objects whose rows or definition it may change.
    pub writes: BTreeSet<ObjectId>,
    /// The tables that foreign keys may carry a change to.
    pub cascades: BTreeSet<ObjectId>,
    /// It may change more tables than those: through further foreign keys, or through an engine such as
    /// MERGE.
    pub reaches_further: bool,
    /// It may remove or change rows of a table that the run has made again. Tables in databases that were
    /// not surveyed may still point at that name, and foreign keys would carry the change to them.
    pub may_cascade_unseen: bool,
    /// What it asks of the session, and whether it draws from a sequence.
    pub session: Traits,
    /// A trigger or routine runs.
    pub runs_code: bool,
    /// It searches a full-text index, which holds only rows that are committed.
    pub searches_full_text: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Write,
}

/// The effects of a segment, given the catalog as it stands before it.
pub fn effects_of(segment: &Segment, catalog: &Catalog) -> Effects {
    let mut follower = Follower {
        catalog,
        known: Known::default(),
        unknown: None,
        pending: Vec::new(),
    };
    // The one table that only gains rows, so that nothing cascades from it.
    let mut only_gains = None;
    match &segment.kind {
        SegmentKind::Rows(rows) => {
            follower.follow_target(rows.table);
            if rows.on_duplicate != OnDuplicate::Replace {
                only_gains = Some(rows.table);
            }
        }
        SegmentKind::DeleteAll(table) => follower.follow_target(*table),
        SegmentKind::Other(other) if !segment.kind.commits_implicitly() => {
            follower.follow_other(other, catalog.default_database(segment, other.object));
        }
        SegmentKind::Create(create) if matches!(create.body, Body::Select(_)) => {
            if let Body::Select(mentions) = &create.body {
                let database = catalog.default_database(segment, create.object);
                follower.follow_statement(mentions, database, Use::Read);
            }
        }
        _ => return effects_of_definition(segment, catalog),
    }
    follower.follow_pending();

    let session = catalog.script.session(segment);
    if session.is_on("foreign_key_checks", catalog.server) {
        follower.follow_cascades(only_gains);
    }
    let mut known = follower.known;
    if let SegmentKind::Create(create) = &segment.kind {
        known.writes.insert(create.object);
    }
    known.session.reads_information_schema |= session
        .database
        .as_ref()
        .is_some_and(|database| database.name.eq_ignore_ascii_case("information_schema"));
    match follower.unknown {
        Some(reason) => Effects::Unknown {
            reason,
            seen: known,
        },
        None => Effects::Known(known),
    }
}

/// DDL runs no code, and changes the objects that it names.
fn effects_of_definition(segment: &Segment, catalog: &Catalog) -> Effects {
    let mut known = Known::default();
    known.writes.extend(segment.kind.object());
    match &segment.kind {
        SegmentKind::SetValue(_) => known.session.uses_sequence = true,
        SegmentKind::Truncate(table) => {
            known.reaches_further = catalog.may_keep_rows_elsewhere(*table)
        }
        SegmentKind::Drop(dropped) => known.writes.extend(&dropped.objects),
        SegmentKind::Create(create) => {
            if let Body::Trigger(table, _) = create.body {
                known.writes.insert(table);
            }
        }
        _ => {}
    }
    if let Some(OtherKind::Rename(renames)) = segment.kind.other_kind() {
        for rename in renames {
            known.writes.extend([rename.old, rename.new]);
        }
        // This is how moving a partition to or from a table is parsed. It may make or drop that table.
        if let [there, back] = renames[..]
            && there.old == back.new
            && there.new == back.old
        {
            return Effects::Unknown {
                reason: Reason::NotUnderstood,
                seen: known,
            };
        }
    }
    Effects::Known(known)
}

struct Follower<'a> {
    catalog: &'a Catalog<'a>,
    known: Known,
    unknown: Option<Reason>,
    pending: Vec<(ObjectId, Use)>,
}

impl Follower<'_> {
    /// Unread code outranks the other reasons, since it may also ask about earlier statements.
    fn give_up(&mut self, reason: Reason) {
        if self.unknown.is_none() || hides_code(reason) {
            self.unknown = Some(reason);
        }
    }

    fn follow_target(&mut self, table: ObjectId) {
        self.pending.push((table, Use::Write));
    }

    fn follow_other(&mut self, other: &Other, database: ObjectId) {
        let namespace = self.catalog.script.objects[other.object].namespace;
        let has_target = namespace != ObjectKind::Statement;
        let mut how = Use::Read;
        if has_target {
            self.follow_target(other.object);
        } else if other.kind.changes_rows() || other.kind == OtherKind::Unknown {
            // With a join or an alias, any table that it names may be the one that changes.
            how = Use::Write;
        }
        if other.kind == OtherKind::Unknown {
            self.give_up(Reason::NotUnderstood);
        }
        if other.kind != OtherKind::Replication {
            self.follow_statement(&other.mentions, database, how);
        }
        if other.kind == OtherKind::Call {
            let is_procedure = |id| self.catalog.kind(id) == Some(ObjectKind::Procedure);
            if !self.pending.iter().any(|&(id, _)| is_procedure(id)) {
                self.give_up(Reason::UnreadCode);
            }
        }
    }

    fn follow_statement(&mut self, mentions: &Mentions, database: ObjectId, how: Use) {
        if mentions.traits.changes_session {
            self.give_up(Reason::NotUnderstood);
        }
        self.follow_names(mentions, database, how);
    }

    fn follow_names(&mut self, mentions: &Mentions, database: ObjectId, how: Use) {
        self.known.session.add(mentions.traits);
        self.known.searches_full_text |= mentions.words.contains("against");
        if mentions.traits.runs_dynamic_sql {
            self.give_up(Reason::UnreadCode);
        }
        if !mentions.qualified.iter().all(|name| self.resolves(name)) {
            self.give_up(Reason::UnresolvedName);
        }
        // A bare word that names nothing is a column, a keyword or a built-in function: the survey
        // covers the whole of its database.
        for id in self.catalog.script.objects.mentioned(mentions, database) {
            if self.catalog.exists(id) {
                self.pending.push((id, how));
            }
        }
    }

    /// Whether it is known what `a.b` is: a table's column, or an object in the catalog.
    fn resolves(&self, name: &QualifiedName) -> bool {
        if !name.must_be_database || CATALOG_DATABASES.contains(&&*name.qualifier) {
            return true;
        }
        let objects = &self.catalog.script.objects;
        let candidates = objects.qualified(&name.qualifier, &name.name);
        let is_assumed_table = !self.catalog.is_surveyed && !name.is_call;
        is_assumed_table || candidates.iter().any(|&id| self.catalog.exists(id))
    }

    fn follow_pending(&mut self) {
        while let Some((id, how)) = self.pending.pop() {
            if self.known.reads.len() + self.known.writes.len() > MOST_OBJECTS {
                return self.give_up(Reason::TooManyObjects);
            }
            if self.catalog.script.objects[id].namespace.is_program() {
                self.follow_program(id);
            } else {
                self.follow_table(id, how);
            }
        }
    }

    fn follow_program(&mut self, id: ObjectId) {
        if !self.known.reads.insert(id) {
            return;
        }
        self.known.runs_code = true;
        let Some(code) = &self.catalog[id].code else {
            return self.give_up(Reason::UnreadCode);
        };
        if code.mentions.traits.changes_session || !code.mentions.variables.is_empty() {
            self.give_up(Reason::CodeUsesSession);
        }
        if code.mentions.words.len() > MOST_WORDS {
            return self.give_up(Reason::TooManyObjects);
        }
        self.follow_names(&code.mentions, code.database, Use::Write);
    }

    /// Follows a table, a view or a sequence.
    fn follow_table(&mut self, id: ObjectId, how: Use) {
        let holding = &self.catalog[id];
        let is_sequence = self.catalog.kind(id) == Some(ObjectKind::Sequence);
        let is_new = if how == Use::Write || is_sequence {
            self.known.writes.insert(id)
        } else {
            self.known.reads.insert(id)
        };
        if !is_new {
            return;
        }
        self.known.session.uses_sequence |= is_sequence;
        if self.catalog.kind(id) == Some(ObjectKind::View) {
            match &holding.code {
                Some(code) => self.follow_statement(&code.mentions, code.database, how),
                None => self.give_up(Reason::UnreadCode),
            }
        } else if how == Use::Write {
            self.known.session.uses_sequence |= holding.storage.uses_sequence;
            self.known.reaches_further |= self.catalog.may_keep_rows_elsewhere(id);
            for &trigger in holding.attached.iter().take(MOST_OBJECTS + 1) {
                self.pending.push((trigger, Use::Write));
            }
        }
    }

    /// A cascade fires no trigger, so only foreign keys are followed from here.
    fn follow_cascades(&mut self, only_gains: Option<ObjectId>) {
        let mut pending: Vec<ObjectId> = self.known.writes.iter().copied().collect();
        pending.retain(|&table| Some(table) != only_gains);
        while let Some(table) = pending.pop() {
            let history = self.catalog.history(table);
            self.known.reaches_further |= history.has_unknown_links;
            self.known.may_cascade_unseen |= history.was_found && !self.catalog.is_found(table);
            for &child in &self.catalog.foreign_keys(table).children {
                if self.known.cascades.len() > MOST_OBJECTS {
                    self.known.reaches_further = true;
                    return;
                }
                if self.known.cascades.insert(child) {
                    pending.push(child);
                }
            }
        }
    }
}
