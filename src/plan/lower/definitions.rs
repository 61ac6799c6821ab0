//! The lowering of `CREATE`, `ALTER` and `DROP`.

use std::mem::take;
use std::sync::Arc;

use super::{Lowering, Text};
use crate::input::parts::Author;
use crate::plan::filter::Share;
use crate::plan::objects::ObjectId;
use crate::plan::step::{
    self, Alter, Body, Dropped, Handling, Hold, Links, Need, Reason, StepKind,
};
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::table::{Definition, Extent, Table};
use crate::sql::parse::{self, Class, Create, Guard};

impl Lowering<'_> {
    fn wants_definition(&self, kind: ObjectKind, object: ObjectId) -> bool {
        let selected = match kind {
            ObjectKind::Database => {
                self.filter.share(self.scan.objects.database_name(object)) != Share::Nothing
            }
            _ => self.keeps(self.trigger_tables.get(&object).copied().unwrap_or(object)),
        };
        selected && !self.selection.no_schema
    }

    fn goes_without(&self, kind: ObjectKind) -> bool {
        kind.is_program() && self.profile.is_tidb() && self.selection.skip_unsupported
    }

    /// A name beside another object's, whose database it shares unless it names one.
    fn resolve_beside(&mut self, kind: ObjectKind, name: &Name, other: ObjectId) -> ObjectId {
        match name.database {
            Some(_) => self.resolve(kind, name),
            None => self
                .scan
                .objects
                .member(kind, self.scan.objects[other].database, &name.name),
        }
    }

    /// Takes out of a definition its links and what the target must have. What is left is its shape.
    fn digest(
        &mut self,
        mut table: Table,
        object: ObjectId,
        needs: &mut Vec<Need>,
    ) -> (Arc<Table>, Links) {
        needs.extend(take(&mut table.collations).into_iter().map(Need::Collation));
        // In any other mode the server puts its default engine in place of an unknown one.
        if self
            .tracker
            .session()
            .has_mode(&["NO_ENGINE_SUBSTITUTION", "TRADITIONAL"], self.profile)
        {
            needs.extend(table.engine.clone().map(Need::Engine));
        }
        let parents = take(&mut table.parents)
            .iter()
            .map(|name| self.resolve_beside(ObjectKind::Table, name, object))
            .collect();
        let links = Links {
            parents,
            constraints: take(&mut table.constraints).as_slice().into(),
        };
        let shape = self
            .shapes
            .get(&table)
            .cloned()
            .unwrap_or_else(|| Arc::new(table));
        self.shapes.insert(shape.clone());
        (shape, links)
    }

    pub(super) fn create(&mut self, create: Create, text: &Text) {
        let Create {
            kind,
            name,
            mut guard,
            definer,
            body,
        } = create;
        let object = self.resolve(kind, &name);
        let mut needs: Vec<Need> = definer
            .map(|(user, host)| Need::Definer(user, host))
            .into_iter()
            .collect();
        let body = match body {
            parse::Body::TemporaryTable => {
                let step = self.next_step();
                self.temporary.entry(object).or_insert(step);
                return self.on_temporary(true, text);
            }
            parse::Body::Plain(collations) => {
                needs.extend(collations.into_iter().map(Need::Collation));
                Body::Plain
            }
            parse::Body::Table(Definition::Parts(table)) => {
                let (shape, links) = self.digest(*table, object, &mut needs);
                Body::Table(shape, links)
            }
            parse::Body::Table(Definition::Like(source)) => match self
                .resolve(ObjectKind::Table, &source)
            {
                source if self.temporary.contains_key(&source) => Body::Select(Default::default()),
                source => Body::Like(source),
            },
            parse::Body::Table(Definition::Select) => {
                Body::Select(parse::mentions(text.bytes, text.syntax.lexing))
            }
            parse::Body::Code(mentions) => Body::Code(Arc::new(mentions)),
            parse::Body::Trigger(table, mentions) => {
                let table = self.resolve_beside(ObjectKind::Table, &table, object);
                self.trigger_tables.insert(object, table);
                Body::Trigger(table, Arc::new(mentions))
            }
        };
        if !self.wants_definition(kind, object) {
            return self.leave_out_but_commit(text);
        }
        if self.temporary.contains_key(&object) {
            return self.opaque(Class::Unknown, None, None, text);
        }
        if let Body::Select(mentions) = &body {
            self.hold_variables(
                &mentions
                    .variables
                    .iter()
                    .map(|name| &**name)
                    .collect::<Vec<_>>(),
                self.next_step(),
            );
        }
        if kind.is_program() {
            self.warn_of_dynamic_sql(text);
            needs.extend(
                self.profile
                    .is_tidb()
                    .then_some(Need::Programs(kind, object)),
            );
        }
        // Part of a database goes into whatever is there, and so does a dump directory.
        if kind == ObjectKind::Database
            && (text.author != Author::Unknown || self.filter.share(&name.name) == Share::Part)
        {
            if guard == Guard::OrReplace {
                return self.leave_out_but_commit(text);
            }
            guard = Guard::IfNotExists;
        }
        let handling = match self.spared_triggers.remove(&object) {
            _ if self.goes_without(kind) => Handling::Unsupported,
            true => Handling::Replaces,
            false => Handling::AsWritten,
        };
        let create = step::Create {
            kind,
            object,
            guard,
            body,
            handling,
        };
        self.push(StepKind::Create(Box::new(create)), text, self.tracker.id);
        needs.iter().for_each(|need| self.need(need));
        if kind == ObjectKind::Database {
            self.tracker.changed(object);
        }
    }

    pub(super) fn drop(
        &mut self,
        kind: ObjectKind,
        names: &[Name],
        if_exists: bool,
        temporary: bool,
        text: &Text,
    ) {
        let mut objects: Vec<ObjectId> =
            names.iter().map(|name| self.resolve(kind, name)).collect();
        let (last, before) = (self.next_step(), self.scan.holds.len());
        let ended = objects
            .iter()
            .filter(|_| kind == ObjectKind::Table)
            .filter_map(|object| self.temporary.remove(object));
        self.scan.holds.extend(ended.map(|first| Hold {
            first,
            last,
            cause: first,
            reason: Reason::TemporaryTable,
        }));
        match self.scan.holds.len() - before {
            ended if temporary || ended == objects.len() => return self.on_temporary(true, text),
            0 => {}
            _ => return self.opaque(Class::Unknown, None, None, text),
        }
        // Dropping a database would take the tables that are not selected with it.
        let whole = |object| {
            kind != ObjectKind::Database
                || self.filter.share(self.scan.objects.database_name(object)) == Share::Whole
        };
        // Which table a trigger is on shows only in its CREATE, which comes next.
        let undecided = |object| {
            kind == ObjectKind::Trigger
                && !self.trigger_tables.contains_key(&object)
                && self.filter.is_selective()
        };
        if let Some(&trigger) = objects.first().filter(|&&object| undecided(object)) {
            self.spared_triggers.insert(trigger);
            return self.leave_out_but_commit(text);
        }
        objects.retain(|&object| {
            whole(object) && self.wants_definition(kind, object) && !self.goes_without(kind)
        });
        let Some(&first) = objects.first() else {
            return self.leave_out_but_commit(text);
        };
        let partial = objects.len() < names.len();
        self.push(
            StepKind::Drop(Box::new(Dropped {
                kind,
                objects,
                if_exists,
                partial,
            })),
            text,
            self.tracker.id,
        );
        if kind == ObjectKind::Database {
            self.tracker.changed(first);
            if self.database == first {
                self.tracker.enter(None);
                self.database = self.scan.objects.database("");
            }
        }
    }

    pub(super) fn alter(&mut self, name: &Name, added: Table, extent: Extent, text: &Text) {
        let table = self.resolve(ObjectKind::Table, name);
        if self.temporary.contains_key(&table) {
            return self.on_temporary(true, text);
        }
        if !self.wants_definition(ObjectKind::Table, table) {
            return self.leave_out_but_commit(text);
        }
        let mut needs = Vec::new();
        let (added, links) = self.digest(added, table, &mut needs);
        self.push(
            StepKind::Alter(Box::new(Alter {
                table,
                added,
                links,
                extent,
            })),
            text,
            self.tracker.id,
        );
        needs.iter().for_each(|need| self.need(need));
    }

    pub(super) fn alter_database(&mut self, name: Option<&str>, text: &Text) {
        let database = name.map_or(self.database, |name| self.scan.objects.database(name));
        if !self.wants_definition(ObjectKind::Database, database) {
            return self.leave_out_but_commit(text);
        }
        self.push(StepKind::AlterDatabase(database), text, self.tracker.id);
        self.tracker.changed(database);
    }
}
