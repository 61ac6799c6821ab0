//! `--only-database`: finds every statement that could write outside the allowed databases.
//!
//! A statement is judged against the catalog as it stands before it. The body of a view or a program is
//! judged against the catalog at the end, which is what it will find when it runs.

use std::collections::HashSet;

use super::Analysis;
use super::admission::Admission;
use super::catalog::Catalog;
use super::effects::{CATALOG_DATABASES, Effects};
use super::walk::Examined;
use crate::input::store::Position;
use crate::plan::reason::Reason;
use crate::script::StatementWrites;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, OtherKind, SegmentId, SegmentKind};
use crate::sql::names::{Name, ObjectKind, fold_case};
use crate::sql::parse::mentions::Mentions;

/// A statement that is not confined to the allowed databases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Escape {
    pub segment: SegmentId,
    pub at: Position,
    pub way: Way,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Way {
    Writes(String),
    /// It names this database where a table may be changed.
    MayWrite(String),
    ChangesServer,
    NotUnderstood,
    /// It runs this view, trigger or routine, whose text the dump does not have.
    RunsUnread(String),
    /// It runs code of some such object.
    RunsUnreadCode,
    /// It writes to this table, whose engine may pass rows on.
    PassesRowsOn(ObjectId),
}

pub struct Confinement<'a> {
    pub allowed: &'a [String],
    /// Databases that the script only enters are created too.
    pub creates_databases: bool,
}

impl Confinement<'_> {
    /// In file order, with one way for each statement.
    pub fn escapes(&self, analysis: &Analysis) -> Vec<Escape> {
        let script = analysis.script;
        let mut escapes = Vec::new();
        let mut walk = analysis.walk();
        let mut recorded = script.writes.iter().peekable();
        let mut with_bodies = Vec::new();
        for (id, segment) in script.segments.iter_enumerated() {
            let examined = walk.examine(id);
            let is_sent = examined.admission != Admission::Skip;
            let judge = self.judge(&walk.catalog);
            let found_before = escapes.len();
            while let Some(statement) = recorded.next_if(|statement| statement.segment == id) {
                if is_sent && body_of(&segment.kind).is_some() {
                    with_bodies.push(statement);
                } else if is_sent && let Err(way) = judge.statement(statement, statement.database) {
                    escapes.push(escape(statement, way));
                }
            }
            if is_sent
                && escapes.len() == found_before
                && let Err(way) = judge.segment(&examined)
            {
                escapes.push(Escape {
                    segment: id,
                    at: segment.at,
                    way,
                });
            }
            walk.apply(&examined);
        }

        let judge = self.judge(&walk.catalog);
        for statement in with_bodies {
            if let Err(way) = judge.body(statement) {
                escapes.push(escape(statement, way));
            }
        }
        escapes.sort_by_key(|escape| escape.segment);
        escapes.dedup_by_key(|escape| escape.at);
        escapes
    }

    fn judge<'a>(&'a self, catalog: &'a Catalog<'a>) -> Judge<'a> {
        Judge {
            confinement: self,
            catalog,
        }
    }
}

fn escape(statement: &StatementWrites, way: Way) -> Escape {
    Escape {
        segment: statement.segment,
        at: statement.at,
        way,
    }
}

/// The words of the view or program that a segment defines.
fn body_of(kind: &SegmentKind) -> Option<&Mentions> {
    match kind {
        SegmentKind::Create(create) => match &create.body {
            Body::Code(mentions) | Body::Trigger(_, mentions) => Some(mentions),
            _ => None,
        },
        SegmentKind::Other(other) if matches!(other.kind, OtherKind::Redefine(_)) => {
            Some(&other.mentions)
        }
        _ => None,
    }
}

struct Judge<'a> {
    confinement: &'a Confinement<'a>,
    catalog: &'a Catalog<'a>,
}

impl Judge<'_> {
    fn is_allowed(&self, database: &str) -> bool {
        let name_case = &self.catalog.server.name_case;
        let mut allowed = self.confinement.allowed.iter();
        // With no database at all the statement fails, and another check says so.
        database.is_empty() || allowed.any(|name| name_case.is_same(name, database))
    }

    fn database(&self, database: &str) -> Result<(), Way> {
        if self.is_allowed(database) {
            Ok(())
        } else {
            Err(Way::Writes(database.into()))
        }
    }

    /// What the segment itself tells: the objects that it drops or defines, and code that it runs unread.
    fn segment(&self, examined: &Examined) -> Result<(), Way> {
        let objects = &self.catalog.script.objects;
        match &examined.segment.kind {
            SegmentKind::Drop(dropped) => {
                for &id in &dropped.objects {
                    self.database(&objects[id].database)?;
                }
            }
            SegmentKind::Create(create) => self.database(&objects[create.object].database)?,
            SegmentKind::Other(other)
                if other.kind == OtherKind::Redefine(ObjectKind::Event)
                    && self.catalog.is_found(other.object) =>
            {
                return Err(Way::RunsUnread(objects[other.object].to_string()));
            }
            SegmentKind::Use(id)
                if self.confinement.creates_databases && !self.catalog.exists(*id) =>
            {
                self.database(&objects[*id].name)?;
            }
            _ => {}
        }
        match examined.effects {
            Effects::Unknown {
                reason: Reason::UnreadCode | Reason::UnresolvedName | Reason::TooManyObjects,
                ..
            } => Err(Way::RunsUnreadCode),
            _ => Ok(()),
        }
    }

    fn body(&self, statement: &StatementWrites) -> Result<(), Way> {
        let script = self.catalog.script;
        let kind = &script.segments[statement.segment].kind;
        // A program runs in its own database, and a view in the one that it was made in.
        let mut database = statement.database;
        if let Some(object) = kind.object()
            && script.objects[object].namespace.is_program()
        {
            database = script.objects.database_of(object);
        }
        self.statement(statement, database)?;
        let Some(mentions) = body_of(kind) else {
            return Ok(());
        };
        for id in script.objects.mentioned(mentions, database) {
            if self.catalog.kind(id) == Some(ObjectKind::View) && self.catalog[id].code.is_none() {
                return Err(Way::RunsUnread(script.objects[id].to_string()));
            }
        }
        Ok(())
    }

    /// `database` is what bare names mean.
    fn statement(&self, statement: &StatementWrites, database: ObjectId) -> Result<(), Way> {
        let script = self.catalog.script;
        let writes = &statement.writes;
        let kind = &script.segments[statement.segment].kind;
        let current = &*script.objects[database].name;
        for name in &writes.databases {
            self.database(name.as_deref().unwrap_or(current))?;
        }
        for name in &writes.changed {
            let database = name.database.as_deref().unwrap_or(current);
            self.database(database)?;
            let table = script
                .objects
                .find_member(ObjectKind::Table, database, &name.name);
            // Defining a table or a view writes no rows through it.
            if let Some(table) = table
                && !(kind.commits_implicitly() && kind.object() == Some(table))
            {
                self.rows_of(table)?;
            }
        }
        for name in &writes.maybe_changed {
            self.maybe_changed(name, current, kind)?;
        }
        if writes.changes_server {
            return Err(Way::ChangesServer);
        }
        if writes.is_unknown {
            return Err(Way::NotUnderstood);
        }
        for name in &writes.called {
            self.called(name, current)?;
        }
        Ok(())
    }

    /// For a name that may be a table, and may as well be a column.
    fn maybe_changed(&self, name: &Name, current: &str, kind: &SegmentKind) -> Result<(), Way> {
        let objects = &self.catalog.script.objects;
        let database = name.database.as_deref().unwrap_or(current);
        let mentions = match kind {
            SegmentKind::Other(other) => Some(&other.mentions),
            _ => body_of(kind),
        };
        let is_database = name.database.is_none()
            || mentions.is_none_or(|mentions| self.is_database(database, mentions));
        if is_database && !self.is_allowed(database) {
            // A bare name is judged by the tables that there are, since most are columns or keywords.
            let is_table = objects
                .find_member(ObjectKind::Table, database, &name.name)
                .is_some();
            if name.database.is_some() || is_table || !self.catalog.is_surveyed {
                return Err(Way::MayWrite(database.into()));
            }
        }
        match objects.find_member(ObjectKind::Table, database, &name.name) {
            Some(table) => self.rows_of(table),
            None => Ok(()),
        }
    }

    /// Whether a word that stands before a dot may be a database that can be written to.
    fn is_database(&self, qualifier: &str, mentions: &Mentions) -> bool {
        let folded = fold_case(qualifier);
        let mut uses = mentions.qualified.iter();
        let can_be_nothing_else =
            uses.any(|name| *name.qualifier == folded && name.must_be_database);
        let exists = self
            .catalog
            .script
            .objects
            .find_database(qualifier)
            .is_some();
        (exists || can_be_nothing_else) && !CATALOG_DATABASES.contains(&&*folded)
    }

    /// Follows rows that are written to a table or a view. The dump's own triggers are judged at their lines.
    fn rows_of(&self, table: ObjectId) -> Result<(), Way> {
        let objects = &self.catalog.script.objects;
        let mut seen = HashSet::from([table]);
        let mut pending = vec![table];
        while let Some(id) = pending.pop() {
            if !self.is_allowed(&objects[id].database) {
                return Err(Way::MayWrite(objects[id].database.to_string()));
            }
            if self.catalog.may_keep_rows_elsewhere(id) {
                return Err(Way::PassesRowsOn(id));
            }
            let holding = &self.catalog[id];
            for &trigger in &holding.attached {
                if self.catalog[trigger].code.is_none() {
                    return Err(Way::RunsUnread(objects[trigger].to_string()));
                }
            }
            if self.catalog.kind(id) != Some(ObjectKind::View) {
                continue;
            }
            let Some(code) = &holding.code else {
                return Err(Way::RunsUnread(objects[id].to_string()));
            };
            for name in &code.mentions.qualified {
                let is_surveyed = !objects.qualified(&name.qualifier, &name.name).is_empty();
                if name.must_be_database && !is_surveyed && !self.is_allowed(&name.qualifier) {
                    return Err(Way::MayWrite(name.qualifier.to_string()));
                }
            }
            for source in objects.mentioned(&code.mentions, code.database) {
                if objects[source].namespace == ObjectKind::Table && seen.insert(source) {
                    pending.push(source);
                }
            }
        }
        Ok(())
    }

    /// The dump's own routines are judged at their lines. A bare name that is no routine is a built-in one.
    fn called(&self, name: &Name, current: &str) -> Result<(), Way> {
        let objects = &self.catalog.script.objects;
        let database = name.database.as_deref().unwrap_or(current);
        let mut is_known = name.database.is_none() || self.is_allowed(database);
        for kind in [ObjectKind::Function, ObjectKind::Procedure] {
            if let Some(id) = objects.find_member(kind, database, &name.name)
                && self.catalog.exists(id)
            {
                is_known = self.catalog[id].code.is_some();
                if !is_known {
                    break;
                }
            }
        }
        if is_known {
            Ok(())
        } else {
            Err(Way::RunsUnread(format!("{database}.{}", name.name)))
        }
    }
}
