//! Checks that the shadows hold what the script makes, and works out the steps that put it in place.
//!
//! Tables move. Everything else is created again, by the script's own statement where that still means the same,
//! and otherwise as the server shows it in the shadow.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use memchr::memmem;

use super::live::Live;
use super::{Database, Swap, foreign_keys};
use crate::command::dump::Dump;
use crate::command::shadow::Role;
use crate::db::definitions::{self, Shown};
use crate::error::{Problem, Result};
use crate::execute::threads::map_in_parallel;
use crate::journal::Journal;
use crate::journal::before_image::TableName;
use crate::journal::marker::Marker;
use crate::journal::switch::{Incoming, Purpose, Step, StoredStatement};
use crate::plan::analyze::staging::Made;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, SegmentId, SegmentKind};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::edit::reuse::replacing;
use crate::sql::names::{ObjectKind, qualified, quote_name};
use crate::sql::parse::event::EventClauses;
use crate::target::session::Session;
use crate::target::{Existing, Survey};

const MOST_AT_ONCE: usize = 8;
/// Makes a statement of an expression, so that it can be renamed.
const AS_STATEMENT: &str = "SELECT ";

pub struct Planner<'a> {
    pub(super) swap: &'a Swap<'a>,
    pub(super) dump: &'a Dump,
    pub(super) live: &'a Live,
    pub(super) database: &'a Database,
    /// The script's objects in this database, as the shadow has them.
    loaded: BTreeMap<ObjectId, &'a Existing>,
}

pub fn plan(swap: &Swap, databases: &mut [Database], dump: &Dump, live: &Live) -> Result<()> {
    let survey = swap.workplace.survey(&swap.new.names())?;
    for database in databases {
        let mut planner = Planner {
            swap,
            dump,
            live,
            database,
            loaded: BTreeMap::new(),
        };
        planner.match_objects(&survey)?;
        let incoming = planner.incoming(&survey)?;
        database.record.incoming = Some(incoming);
    }
    Ok(())
}

impl<'a> Planner<'a> {
    fn match_objects(&mut self, survey: &'a Survey) -> Result<()> {
        let script = &self.dump.script;
        let staging = &self.live.staging;
        let journal_name = Journal::name_for(&script.objects);
        for found in &survey.objects {
            let is_own = Marker::named(&found.name).is_some() || found.name == journal_name;
            if is_own
                || !script
                    .edits
                    .rewriter
                    .name_case
                    .is_same(&found.database, &self.database.new)
            {
                continue;
            }
            match script
                .objects
                .find_member(found.kind, &self.database.live, &found.name)
            {
                Some(id) if staging.made.contains_key(&id) => drop(self.loaded.insert(id, found)),
                // It is a stand-in.
                Some(id) if staging.staying.contains(&id) => {}
                _ => {
                    let what = format!("has the {} {}", found.kind.as_str(), found.name);
                    return Err(self.surprise(&what));
                }
            }
        }
        for (id, made) in self.made_here() {
            if !self.loaded.contains_key(&id) && !self.may_have_expired(made)? {
                let what = format!(
                    "lacks the {} {}",
                    made.kind.as_str(),
                    script.objects[id].name
                );
                return Err(self.surprise(&what).at(self.dump.locate(made.created_by)));
            }
        }
        Ok(())
    }

    fn surprise(&self, what: &str) -> Problem {
        let message = format!(
            "--swap: {} {what}, which does not follow from the dump as restow reads it",
            self.database.new
        );
        Problem::failed(message).hint("if nobody has changed the shadow, restore without --swap")
    }

    fn made_here(&self) -> Vec<(ObjectId, &'a Made)> {
        let objects = &self.dump.script.objects;
        let database = objects.find_database(&self.database.live);
        let mut made = Vec::from_iter(self.live.staging.made.iter().map(|(&id, made)| (id, made)));
        made.retain(|&(id, _)| Some(objects.database_of(id)) == database);
        made
    }

    /// The server drops an event whose time has passed.
    fn may_have_expired(&self, made: &Made) -> Result<bool> {
        if made.kind != ObjectKind::Event {
            return Ok(false);
        }
        let text = self.dump.statement(made.created_by)?;
        let clauses = EventClauses::parse(&text, self.dump.lexing(made.created_by));
        Ok(clauses.is_some_and(|clauses| clauses.can_vanish()))
    }

    fn incoming(&self, survey: &Survey) -> Result<Incoming> {
        let workplace = &self.swap.workplace;
        let mut incoming = Incoming {
            database_options: workplace.on_control("look at the shadow", |connection| {
                definitions::database_options(connection, &self.database.new)
            })?,
            ..Incoming::default()
        };
        let mut others = Vec::new();
        for (id, made) in self.made_here() {
            match made.kind {
                ObjectKind::Table | ObjectKind::Sequence => {
                    let creation = &self.dump.script.segments[made.created_by].kind;
                    if matches!(creation, SegmentKind::Create(create) if matches!(create.body, Body::Select(_)))
                    {
                        let shown = self.show(ObjectKind::Table, id)?;
                        self.check_names_no_shadow(&shown, &shown.text, made)?;
                    }
                    incoming.tables.push(self.loaded[&id].name.clone());
                }
                ObjectKind::Trigger => {}
                _ => others.push((id, made)),
            }
        }
        let width = workplace.pool.size().min(MOST_AT_ONCE);
        let has_placeholders = self
            .live
            .staging
            .made
            .values()
            .any(|made| made.reads_later_view);
        let steps = map_in_parallel(width, &others, |&(id, made)| match made.kind {
            ObjectKind::View if has_placeholders => self.view_among_placeholders(id, made),
            ObjectKind::View => Ok(vec![self.view(id, made)?]),
            _ => Ok(vec![self.program(id, made)?]),
        })?;
        incoming.steps = steps.into_iter().flatten().collect();
        self.check_sequences_are_unused()?;
        incoming.steps.extend(self.triggers()?);
        incoming
            .steps
            .extend(self.sequence_defaults(&incoming.tables)?);
        let keys =
            foreign_keys::to_stand_ins(self.swap, self.database, survey, self.dump, self.live);
        incoming.steps.extend(keys?);
        Ok(incoming)
    }

    pub(super) fn step(&self, purpose: Purpose, id: ObjectId, made: &Made) -> Step {
        let name = &self.dump.script.objects[id];
        let mut step = Step::new(purpose, made.kind, &self.database.live, &name.name);
        step.position = made.created_by.index();
        step
    }

    fn session_of(&self, segment: SegmentId) -> &Session {
        let script = &self.dump.script;
        script.session(&script.segments[segment])
    }

    fn as_written(&self, segment: SegmentId) -> Result<StoredStatement> {
        let text = self.dump.statement(segment)?;
        Ok(StoredStatement::new(self.session_of(segment), text))
    }

    pub(super) fn as_replacing(&self, segment: SegmentId) -> Result<StoredStatement> {
        let text = self.dump.statement(segment)?;
        let text = replacing(&text, self.dump.lexing(segment)).unwrap_or(text);
        Ok(StoredStatement::new(self.session_of(segment), text))
    }

    /// `text` is from the shadow, in the character set of `shown`.
    pub(super) fn as_shown(&self, shown: &Shown, text: &[u8]) -> StoredStatement {
        let lexing = shown.lexing(self.swap.hold.control.server.dialect);
        let session = shown
            .session(&Session::plain())
            .in_database(&self.database.live);
        StoredStatement::new(&session, self.swap.new.outward().apply(text, lexing))
    }

    /// The server names a column after its expression, and so may have put the shadow's name where it would stay.
    pub(super) fn check_names_no_shadow(
        &self,
        shown: &Shown,
        text: &[u8],
        made: &Made,
    ) -> Result<()> {
        let lexing = shown.lexing(self.swap.hold.control.server.dialect);
        let renamed = self.swap.new.outward().apply(text, lexing);
        if memmem::find(&renamed, Role::New.suffix().as_bytes()).is_none() {
            return Ok(());
        }
        let message = "--swap: a column of this statement is named after an expression that holds the name of its database";
        let problem = Problem::failed(message).at(self.dump.locate(made.created_by));
        Err(problem.hint("give the column a name with AS"))
    }

    pub(super) fn show(&self, kind: ObjectKind, id: ObjectId) -> Result<Shown> {
        let name = &self.dump.script.objects[id].name;
        self.swap.workplace.show(kind, &self.database.new, name)
    }

    /// A routine or an event.
    fn program(&self, id: ObjectId, made: &Made) -> Result<Step> {
        let is_event = made.kind == ObjectKind::Event;
        let purpose = if is_event {
            Purpose::Event
        } else {
            Purpose::Routine
        };
        let mut step = self.step(purpose, id, made);
        if self.loaded.contains_key(&id) {
            step.database_collation = Some(self.show(made.kind, id)?.database_collation);
        }
        if !is_event && self.swap.hold.control.server.replaces_routines() {
            step.statements.push(self.as_replacing(made.created_by)?);
        } else {
            step.add_drop(made.kind, &self.database.live);
            step.statements.push(self.as_written(made.created_by)?);
        }
        for &segment in &made.redefined_by {
            step.statements.push(self.as_written(segment)?);
        }
        Ok(step)
    }

    fn triggers(&self) -> Result<Vec<Step>> {
        let objects = &self.dump.script.objects;
        let live_name = &self.database.live;
        let loaded = self
            .swap
            .workplace
            .on_control("look at the shadow", |connection| {
                definitions::triggers(connection, &self.database.new)
            })?;
        let mut by_table: BTreeMap<&str, Vec<ObjectId>> = BTreeMap::new();
        for trigger in &loaded {
            let id = objects.find_member(ObjectKind::Trigger, live_name, &trigger.name);
            by_table.entry(&trigger.table).or_default().extend(id);
        }
        let mut written_for: HashMap<ObjectId, BTreeSet<SegmentId>> = HashMap::new();
        for (segment, found) in self.dump.script.segments.iter_enumerated() {
            if let SegmentKind::Create(create) = &found.kind
                && let Body::Trigger(table, _) = create.body
            {
                written_for.entry(table).or_default().insert(segment);
            }
        }

        let mut steps = Vec::new();
        for (table, triggers) in by_table {
            let made = &self.live.staging.made;
            let surviving = BTreeSet::from_iter(triggers.iter().map(|id| made[id].created_by));
            // Otherwise one may name a table that has been renamed, or follow a trigger that has been dropped.
            let table_id = objects.find_member(ObjectKind::Table, live_name, table);
            let are_as_written = table_id.and_then(|id| written_for.get(&id)) == Some(&surviving);
            for (order, id) in triggers.into_iter().enumerate() {
                let shown = self.show(ObjectKind::Trigger, id)?;
                let mut step = self.step(Purpose::Trigger, id, &made[&id]);
                step.table = Some(TableName::new(live_name, table));
                step.database_collation = Some(shown.database_collation.clone());
                step.add_drop(ObjectKind::Trigger, live_name);
                if are_as_written {
                    step.statements.push(self.as_written(made[&id].created_by)?);
                } else {
                    step.position = order;
                    step.statements.push(self.as_shown(&shown, &shown.text));
                }
                steps.push(step);
            }
        }
        Ok(steps)
    }

    /// A stand-in for a sequence that stays gives other values, and the live one would give those again.
    fn check_sequences_are_unused(&self) -> Result<()> {
        for found in self.live.needing_stand_ins(&self.dump.script) {
            if found.kind != ObjectKind::Sequence
                || self.swap.new.shadow_of(&found.database) != Some(&self.database.new)
            {
                continue;
            }
            let sql = format!(
                "SELECT next_not_cached_value=start_value FROM {}",
                qualified(&self.database.new, &found.name)
            );
            let row = self
                .swap
                .workplace
                .on_control("look at the shadow", |connection| {
                    connection.query_row(&sql)
                })?;
            if row.number(0) != Some(1) {
                let message = format!(
                    "--swap: the dump's rows draw from {}.{}, which it does not create",
                    found.database, found.name
                );
                return Err(Problem::failed(message)
                    .hint("add the sequence to the dump, or restore without --swap"));
            }
        }
        Ok(())
    }

    fn sequence_defaults(&self, moving: &[String]) -> Result<Vec<Step>> {
        let server = &self.swap.hold.control.server;
        if !server.has_sequences() {
            return Ok(Vec::new());
        }
        let defaults = self
            .swap
            .workplace
            .on_control("look at the shadow", |connection| {
                definitions::sequence_defaults(connection, &self.database.new)
            })?;
        // A table's defaults change together, since the server opens every sequence that is left in them.
        let mut changes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let lexing = Lexing::new(server.dialect, Charset::Utf8, "");
        for default in defaults {
            let as_loaded = format!("{AS_STATEMENT}{}", default.expression);
            let renamed = self.swap.new.outward().apply(as_loaded.as_bytes(), lexing);
            if renamed != as_loaded.as_bytes() && moving.contains(&default.table) {
                let expression = &renamed[AS_STATEMENT.len()..];
                changes.entry(default.table).or_default().push(format!(
                    "ALTER COLUMN {} SET DEFAULT ({})",
                    quote_name(&default.column),
                    String::from_utf8_lossy(expression)
                ));
            }
        }
        let mut steps = Vec::new();
        for (table, changes) in changes {
            let live_name = &self.database.live;
            let mut step = Step::new(
                Purpose::SequenceDefault,
                ObjectKind::Table,
                live_name,
                &table,
            );
            let name = qualified(live_name, &table);
            step.add(format!("ALTER TABLE {name} {}", changes.join(",")));
            steps.push(step);
        }
        Ok(steps)
    }
}
