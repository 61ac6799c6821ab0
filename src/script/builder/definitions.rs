//! `CREATE`, `ALTER` and `DROP`.

use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;

use super::{Builder, Text};
use crate::input::parts::Author;
use crate::script::contents::Need;
use crate::script::filter::Share;
use crate::script::objects::ObjectId;
use crate::script::segment::{
    Alter, Body, Create, Dropped, Handling, IndexClause, Links, OtherKind, SegmentKind,
    SegmentRange, Shape,
};
use crate::sql::edit::translate::Fate;
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::mentions::Mentions;
use crate::sql::parse::rows::LateIndexing;
use crate::sql::parse::table::trailing::{Keyless, Trailing};
use crate::sql::parse::table::{Definition, Extent, KeyKind, Table};
use crate::sql::parse::{self, Guard};
use crate::sql::tokens::Tokens;

impl Builder<'_> {
    fn share_of(&self, database: ObjectId) -> Share {
        self.filter.share(&self.script.objects[database].name)
    }

    /// Dropping a database would take the tables that are not selected with it, or a shadow's marker.
    fn may_drop_database(&self, database: ObjectId) -> bool {
        self.share_of(database) == Share::Whole && !self.is_for_shadow()
    }

    /// A trigger is selected by its table, and anything else by its own name.
    fn wants_definition(&self, kind: ObjectKind, object: ObjectId) -> bool {
        let is_selected = match kind {
            ObjectKind::Database => self.share_of(object) != Share::Nothing,
            _ => match self.trigger_tables.get(&object) {
                Some(&table) => !self.is_renamed(table) && self.is_selected(table),
                None => self.is_selected(object),
            },
        };
        is_selected && !self.selection.no_schema
    }

    fn skips_unsupported(&self, kind: ObjectKind) -> bool {
        kind.is_program() && !self.server.has_stored_programs() && self.selection.skip_unsupported
    }

    /// Takes out of a definition what the target must have for it.
    fn take_needs(&self, table: &mut Table) -> Vec<Need> {
        let collations = take(&mut table.collations);
        let mut needs: Vec<Need> = collations.into_iter().map(Need::Collation).collect();
        // In any other mode the server puts its default engine in place of an unknown one.
        let demanding_modes = ["NO_ENGINE_SUBSTITUTION", "TRADITIONAL"];
        if self
            .tracker
            .session()
            .has_mode(&demanding_modes, self.server)
        {
            needs.extend(table.engine.clone().map(Need::Engine));
        }
        needs
    }

    /// Takes out of `object`'s definition what ties it to other objects.
    fn take_links(&mut self, table: &mut Table, object: ObjectId) -> Links {
        let database = self.script.objects.database_of(object);
        let mut parents = Vec::new();
        for name in take(&mut table.parents) {
            parents.push(self.resolve_in(database, ObjectKind::Table, &name));
        }
        Links {
            parents: parents.as_slice().into(),
            constraints: take(&mut table.constraints).as_slice().into(),
        }
    }

    /// Gives the one copy of a definition whose needs and links have been taken out.
    fn intern_shape(&mut self, table: Table, text: &Text) -> Arc<Shape> {
        let mut index_clauses = Vec::new();
        for key in &table.keys {
            if matches!(key.kind, KeyKind::Plain | KeyKind::FullText)
                && let Some(range) = &key.range
                && let Some(clause) = text.bytes.get(range.start as usize + 1..range.end as usize)
            {
                index_clauses.push(IndexClause {
                    range: range.clone(),
                    text: clause.into(),
                });
            }
        }
        index_clauses.shrink_to_fit();
        let mut keyless = None;
        if table.keys.is_empty() && !table.columns.is_empty() {
            keyless = Keyless::parse(&Tokens::new(text.bytes, text.syntax.lexing));
        }
        let shape = Shape {
            table,
            index_clauses,
            keyless: keyless.map(Box::new),
        };
        if let Some(known) = self.shapes.get(&shape) {
            return known.clone();
        }
        let shape = Arc::new(shape);
        self.shapes.insert(shape.clone());
        shape
    }

    fn share_code(&mut self, mentions: Mentions) -> Arc<Mentions> {
        self.note_qualifiers(&mentions);
        Arc::new(mentions)
    }

    pub(super) fn add_create(&mut self, create: parse::Create, text: &Text) {
        let kind = create.kind;
        let object = self.resolve(kind, &create.name);
        let mut needs = Vec::new();
        let database = self.script.objects.database_of(object);
        if let Some((user, host)) = create.definer {
            needs.push(Need::Definer {
                user,
                host,
                database,
            });
        }
        // Under IF NOT EXISTS the server may never get to these checks.
        let is_logged_program = matches!(kind, ObjectKind::Trigger | ObjectKind::Function);
        if is_logged_program && create.guard != Guard::IfNotExists {
            needs.push(Need::LoggedProgram { kind, database });
            if kind == ObjectKind::Function
                && !parse::may_be_safe_to_replicate(text.bytes, text.syntax.lexing)
            {
                needs.push(Need::TrustInFunction(object));
            }
        }
        let body = match create.body {
            parse::Body::TemporaryTable => {
                let segment = self.script.segments.next_idx();
                self.temporary_tables.entry(object).or_insert(segment);
                return self.push_other(OtherKind::TemporaryTable, None, text);
            }
            parse::Body::Plain(collations) => {
                needs.extend(collations.into_iter().map(Need::Collation));
                Body::Plain
            }
            parse::Body::Table(Definition::Parts(mut table)) => {
                if text.author.is_dump_directory() && table.engine.as_deref() == Some("innodb") {
                    self.innodb_tables.insert(object);
                }
                self.late_indexing.remove(&object);
                if let Some(indexing) = LateIndexing::of(&table) {
                    self.late_indexing.insert(object, indexing);
                }
                needs.extend(self.take_needs(&mut table));
                let links = self.take_links(&mut table, object);
                Body::Table(self.intern_shape(*table, text), links)
            }
            parse::Body::Table(Definition::Like(source)) => {
                let source = self.resolve(ObjectKind::Table, &source);
                if self.is_temporary(source) {
                    // Nothing is known of a temporary table, not even its engine.
                    let mut unknown = Mentions::default();
                    unknown.words.insert("engine".into());
                    Body::Select(Arc::new(unknown))
                } else {
                    Body::Like(source)
                }
            }
            parse::Body::Table(Definition::Select) => {
                Body::Select(self.share_code(parse::mentions(text.bytes, text.syntax.lexing)))
            }
            parse::Body::Code(mentions) => Body::Code(self.share_code(mentions)),
            parse::Body::Trigger(table, mentions) => {
                let table = self.resolve_in(database, ObjectKind::Table, &table);
                self.trigger_tables.insert(object, table);
                self.note_trigger_left_out(table, text);
                Body::Trigger(table, self.share_code(mentions))
            }
        };
        if !self.wants_definition(kind, object) {
            return self.leave_out_but_commit(text);
        }
        // A real table under a temporary table's name cannot be told from it afterwards.
        if self.is_temporary(object) {
            return self.push_other(OtherKind::Unknown, None, text);
        }

        let handling = self.handling(kind, object, text.author);
        if handling == Handling::KeepsExisting && create.guard == Guard::OrReplace {
            return self.leave_out_but_commit(text);
        }
        if let Body::Select(mentions) = &body {
            for name in &mentions.variables {
                self.tracker.mention(name, self.script.segments.next_idx());
            }
        }
        if kind.is_program() {
            self.warn_of_old_name_in_string(text);
            if !self.server.has_stored_programs() {
                needs.push(Need::StoredPrograms(kind, object));
            }
        }
        let create = Create {
            kind,
            object,
            guard: create.guard,
            body,
            handling,
        };
        self.push(SegmentKind::Create(Box::new(create)), text);
        for need in &needs {
            self.need(need, text);
        }
        if kind == ObjectKind::Database {
            self.tracker.database_changed(object);
        }
    }

    fn handling(&mut self, kind: ObjectKind, object: ObjectId, author: Author) -> Handling {
        let drop_was_left_out = self.undropped_triggers.remove(&object);
        if self.skips_unsupported(kind) || self.editor.in_hand.fate == Fate::Omitted {
            Handling::Unsupported
        } else if drop_was_left_out {
            Handling::Replaces
        } else if kind == ObjectKind::Database
            && (author.is_dump_directory() || !self.may_drop_database(object))
        {
            Handling::KeepsExisting
        } else {
            Handling::AsWritten
        }
    }

    /// Ends the lives of the temporary tables among these, and says how many there were.
    fn end_temporary_tables(&mut self, objects: &[ObjectId]) -> usize {
        let last = self.script.segments.next_idx();
        let mut ended = 0;
        for object in objects {
            if let Some(first) = self.temporary_tables.remove(object) {
                let life = SegmentRange { first, last };
                self.script.temporary_tables.push(life);
                ended += 1;
            }
        }
        ended
    }

    fn resolve_all(&mut self, kind: ObjectKind, names: &[Name]) -> Vec<ObjectId> {
        names.iter().map(|name| self.resolve(kind, name)).collect()
    }

    pub(super) fn add_drop_temporary(&mut self, names: &[Name], text: &Text) {
        let tables = self.resolve_all(ObjectKind::Table, names);
        self.end_temporary_tables(&tables);
        self.push_other(OtherKind::TemporaryTable, None, text);
    }

    pub(super) fn add_drop(
        &mut self,
        kind: ObjectKind,
        names: &[Name],
        if_exists: bool,
        text: &Text,
    ) {
        let mut objects = self.resolve_all(kind, names);
        if kind == ObjectKind::Table {
            let temporary = self.end_temporary_tables(&objects);
            if temporary == objects.len() {
                return self.push_other(OtherKind::TemporaryTable, None, text);
            } else if temporary > 0 {
                return self.push_other(OtherKind::Unknown, None, text);
            }
        }
        // Which table a trigger is on shows only in its CREATE, which comes next.
        if kind == ObjectKind::Trigger
            && (self.filter.has_patterns() || !self.editor.table_renames.is_empty())
            && let Some(&trigger) = objects.first()
            && !self.trigger_tables.contains_key(&trigger)
        {
            self.undropped_triggers.insert(trigger);
            return self.leave_out_but_commit(text);
        }
        objects.retain(|&object| {
            let is_whole = kind != ObjectKind::Database || self.may_drop_database(object);
            is_whole && self.wants_definition(kind, object) && !self.skips_unsupported(kind)
        });
        let Some(&first) = objects.first() else {
            return self.leave_out_but_commit(text);
        };
        // A shadow lacks what the live database has, so its statement must be one that can do without.
        let lacks_guard = self.is_for_shadow() && !if_exists;
        let is_partial = objects.len() < names.len() || lacks_guard;
        // The server refuses these even under IF EXISTS, so they must not be left out as absent.
        let has_repeats = HashSet::<&ObjectId>::from_iter(&objects).len() < objects.len();
        if !is_partial && (has_repeats || !names.iter().all(Name::is_valid)) {
            return self.push_other(OtherKind::Unknown, None, text);
        }
        let dropped = Dropped {
            kind,
            is_partial,
            objects: objects.as_slice().into(),
            if_exists: if_exists || lacks_guard,
        };
        self.push(SegmentKind::Drop(Box::new(dropped)), text);
        for name in names {
            self.need_unreserved(name, text);
        }
        if kind == ObjectKind::Database {
            self.tracker.database_changed(first);
            if self.database == first {
                self.tracker.leave_database();
                self.database = self.script.objects.add_database("");
            }
        }
    }

    pub(super) fn add_alter(&mut self, name: &Name, mut added: Table, extent: Extent, text: &Text) {
        let table = self.resolve(ObjectKind::Table, name);
        if self.is_temporary(table) {
            return self.push_other(OtherKind::TemporaryTable, None, text);
        }
        if !self.wants_definition(ObjectKind::Table, table) {
            return self.leave_out_but_commit(text);
        }
        let needs = self.take_needs(&mut added);
        let links = self.take_links(&mut added, table);
        let trailing = Trailing::parse(&Tokens::new(text.bytes, text.syntax.lexing));
        let alter = Alter {
            table,
            trailing: trailing.map(Box::new),
            added: self.intern_shape(added, text),
            links,
            extent,
            if_exists: parse::alters_if_exists(text.bytes, text.syntax.lexing),
        };
        self.push(SegmentKind::Alter(Box::new(alter)), text);
        for need in &needs {
            self.need(need, text);
        }
    }

    pub(super) fn add_alter_database(&mut self, name: Option<&str>, text: &Text) {
        let database = match name {
            Some(name) => self.script.objects.add_database(name),
            None => self.database,
        };
        // Dumpers put these around triggers, and whoever gets one table back wants the live database as it is.
        let name = &self.script.objects[database].name;
        let stays_as_it_is = self.filter.has_includes() && self.filter.has_renamed_table(name);
        if stays_as_it_is || !self.wants_definition(ObjectKind::Database, database) {
            return self.leave_out_but_commit(text);
        }
        self.push(SegmentKind::AlterDatabase(database), text);
        self.tracker.database_changed(database);
    }
}
