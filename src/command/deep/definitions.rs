//! Compares definitions: first with the dump's own text, and where that tells nothing with the reference's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::layout::Layout;
use super::words::{Text, Times, differences};
use super::{Deep, Progress, Subject};
use crate::command::shadow::Shadows;
use crate::db::codes;
use crate::db::definitions::{self, Shown};
use crate::error::Result;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::{ObjectKind, quote_name};
use crate::sql::parse::comparable::Comparable;
use crate::sql::parse::event::{EventClauses, EventStatus};
use crate::sql::parse::shown::ShownTable;
use crate::target::session::Session;

/// For each of the script's triggers, those of the script's that fire before it.
pub type TriggerOrder = HashMap<ObjectId, Vec<ObjectId>>;

/// What one comparison has found.
#[derive(Default)]
struct Finding {
    differences: Vec<String>,
    not_judged: Option<String>,
    is_open: bool,
}

impl Finding {
    fn not_judged(reason: &str) -> Finding {
        Finding {
            not_judged: Some(reason.into()),
            ..Finding::default()
        }
    }

    fn record(self, subject: &mut Subject) {
        // The plain comparison names an index that differs, and this says it again in full.
        if !self.differences.is_empty() {
            let earlier = &mut subject.verdict.differences;
            earlier.retain(|difference| !difference.starts_with("index "));
        }
        subject.verdict.differences.extend(self.differences);
        if let Some(reason) = self.not_judged {
            subject.leave_unjudged(reason);
        }
        subject.definition = if self.is_open {
            Progress::Open(None)
        } else {
            Progress::Settled
        };
    }
}

impl Deep<'_> {
    pub(super) fn triggers_in(&self, databases: &[String]) -> Result<TriggerOrder> {
        let pairs = databases.iter().map(|name| (name.clone(), name.clone()));
        self.trigger_order(&Vec::from_iter(pairs))
    }

    /// `pairs` are the script's databases, each with the one to look in.
    fn trigger_order(&self, pairs: &[(String, String)]) -> Result<TriggerOrder> {
        let mut order = TriggerOrder::new();
        for (database, looked_in) in pairs {
            let triggers = self
                .workplace
                .on_control("list the triggers", |connection| {
                    definitions::triggers(connection, looked_in)
                })?;
            let mut earlier: BTreeMap<(String, String), Vec<ObjectId>> = BTreeMap::new();
            for trigger in triggers {
                let id = self.dump.script.objects.find_member(
                    ObjectKind::Trigger,
                    database,
                    &trigger.name,
                );
                if let Some(id) = id
                    && self.expected.made(id).is_some()
                {
                    let before = earlier.entry((trigger.table, trigger.moment)).or_default();
                    order.insert(id, before.clone());
                    before.push(id);
                }
            }
        }
        Ok(order)
    }

    /// Gives the columns of those subjects that have rows.
    pub(super) fn compare_with_text(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
    ) -> Result<Vec<Option<Layout>>> {
        let results = self.in_parallel(subjects, |subject| {
            let name = self.name(subject.id);
            let Some(shown) = self.show(subject.kind, &name.database, subject.id)? else {
                return Ok((Finding::not_judged(CANNOT_SHOW), None));
            };
            let mut layout = None;
            if subject.kind == ObjectKind::Table {
                layout = Layout::of(&shown.text, self.lexing_of(&shown));
            }
            Ok((
                self.by_text(subject, &shown, layout.as_ref(), triggers)?,
                layout,
            ))
        })?;
        let mut layouts = Vec::new();
        for (subject, (finding, layout)) in subjects.iter_mut().zip(results) {
            finding.record(subject);
            layouts.push(layout);
        }
        Ok(layouts)
    }

    fn by_text(
        &self,
        subject: &Subject,
        shown: &Shown,
        layout: Option<&Layout>,
        triggers: &TriggerOrder,
    ) -> Result<Finding> {
        let id = subject.id;
        let origin = &self.expected.origins.of[id];
        let mut finding = Finding::default();
        let created_by = match self.expected.staging.databases.get(&id) {
            Some(database) if database.is_altered => {
                finding.is_open = true;
                return Ok(finding);
            }
            // `IF NOT EXISTS` leaves a database with whatever options it had.
            Some(database) => database.created_by.filter(|_| database.is_surely_created),
            None => self.expected.made(id).map(|made| made.created_by),
        };
        let Some(segment) = created_by else {
            if origin.is_redefined {
                return Ok(Finding::not_judged(
                    "the dump alters it, and does not create it",
                ));
            }
            return Ok(finding);
        };

        let bytes = self.dump.statement(segment)?;
        let wanted = Text {
            bytes: &bytes,
            lexing: self.dump.lexing(segment),
        };
        let found = self.text_of(shown);
        if !origin.is_redefined {
            finding
                .differences
                .extend(definer_difference(wanted, found));
        }
        if subject.kind == ObjectKind::Event {
            self.compare_status(id, found, &mut finding)?;
        }
        let mut fired_earlier = triggers.get(&id).into_iter().flatten();
        let is_same = !origin.is_redefined
            && !self.expected.has_unknown_settings
            && (bytes.is_ascii() || read_alike(wanted.lexing.charset, found.lexing.charset))
            && differences(subject.kind, wanted, found, Times::Compared).is_empty()
            && self.has_settings(shown, segment)
            && fired_earlier
                .all(|&other| self.expected.origins.of[other].created_by < Some(segment));
        finding.is_open = !is_same;
        if is_same && let Some(layout) = layout {
            finding
                .differences
                .extend(self.counter_difference(id, wanted, found, layout)?);
        }
        Ok(finding)
    }

    /// `None` if the server cannot show it, as for a view whose table is gone.
    fn show(&self, kind: ObjectKind, database: &str, id: ObjectId) -> Result<Option<Shown>> {
        let name = if kind == ObjectKind::Database {
            database
        } else {
            &self.name(id).name
        };
        match self.workplace.show(kind, database, name) {
            Err(problem)
                if problem
                    .server
                    .as_ref()
                    .is_some_and(|said| said.code == codes::VIEW_INVALID) =>
            {
                Ok(None)
            }
            Err(problem) => Err(self.workplace.with_grant(problem, &[database.to_owned()])),
            Ok(shown) => Ok(Some(shown)),
        }
    }

    pub(super) fn lexing_of(&self, shown: &Shown) -> Lexing {
        shown.lexing(self.workplace.control.server.dialect)
    }

    fn text_of<'s>(&self, shown: &'s Shown) -> Text<'s> {
        Text {
            bytes: &shown.text,
            lexing: self.lexing_of(shown),
        }
    }

    fn session_of(&self, segment: SegmentId) -> &Session {
        self.dump
            .script
            .session(&self.dump.script.segments[segment])
    }

    /// The settings that an object keeps, as far as the dump sets them. The others were the client's to choose.
    fn settings<'s>(&self, shown: &'s Shown, segment: SegmentId) -> Vec<(&'static str, &'s str)> {
        let session = self.session_of(segment);
        let mut settings = Vec::new();
        let is_program = !shown.database_collation.is_empty();
        let kept = [
            ("sql_mode", &shown.sql_mode, is_program),
            ("time_zone", &shown.time_zone, !shown.time_zone.is_empty()),
            (
                "collation_connection",
                &shown.connection_collation,
                !shown.connection_collation.is_empty(),
            ),
        ];
        for (variable, value, is_kept) in kept {
            if is_kept
                && session
                    .get(variable)
                    .is_some_and(|setting| setting.variable == variable)
            {
                settings.push((variable, value.as_str()));
            }
        }
        settings
    }

    fn has_settings(&self, shown: &Shown, segment: SegmentId) -> bool {
        let words = |text: &str| BTreeSet::from_iter(text.split(',').map(str::to_ascii_lowercase));
        let server = &self.workplace.control.server;
        let mut settings = self.settings(shown, segment).into_iter();
        settings.all(|(variable, value)| {
            words(self.session_of(segment).text(variable, server)) == words(value)
        })
    }

    /// The clauses of an event's `CREATE` and of each `ALTER`.
    fn with_event_clauses(
        &self,
        id: ObjectId,
        mut action: impl FnMut(&EventClauses),
    ) -> Result<()> {
        let Some(made) = self.expected.made(id) else {
            return Ok(());
        };
        for &segment in [made.created_by].iter().chain(&made.redefined_by) {
            let text = self.dump.statement(segment)?;
            if let Some(clauses) = EventClauses::parse(&text, self.dump.lexing(segment)) {
                action(&clauses);
            }
        }
        Ok(())
    }

    /// A reference's events are all disabled, so only the dump tells.
    fn compare_status(&self, id: ObjectId, found: Text, finding: &mut Finding) -> Result<()> {
        let mut wanted = EventStatus::Enabled;
        let mut can_expire = false;
        self.with_event_clauses(id, |clauses| {
            wanted = clauses.status.unwrap_or(wanted);
            can_expire |= clauses.can_expire();
        })?;
        let status =
            EventClauses::parse(found.bytes, found.lexing).and_then(|clauses| clauses.status);
        match (wanted, status) {
            (EventStatus::Enabled, Some(EventStatus::DisabledOnReplica)) => {
                finding.not_judged = Some("it is disabled, as on any replica".into());
            }
            (EventStatus::Enabled, Some(EventStatus::Disabled)) if !can_expire => {
                finding
                    .differences
                    .push("it is disabled on the target".into());
            }
            (
                EventStatus::Disabled | EventStatus::DisabledOnReplica,
                Some(EventStatus::Enabled),
            ) => {
                finding
                    .differences
                    .push("it is enabled on the target".into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Rows raise a counter above what the definition says. Where the dump gives all their ids, it tells how far.
    fn counter_difference(
        &self,
        id: ObjectId,
        wanted: Text,
        found: Text,
        layout: &Layout,
    ) -> Result<Option<String>> {
        let counter = |text: Text| {
            let table = ShownTable::parse(text.bytes, text.lexing);
            table
                .and_then(|table| table.counter(text.lexing))
                .unwrap_or(1)
        };
        let (least, found) = (counter(wanted), counter(found));
        let Some(column) = layout
            .columns
            .iter()
            .position(|column| column.is_auto_increment)
        else {
            return Ok(None);
        };
        let server = &self.workplace.control.server;
        let origin = &self.expected.origins.of[id];
        if least == found || server.has_counters_per_node() || origin.chance.is_some() {
            return Ok(None);
        }
        let difference = |wanted| {
            Some(format!(
                "its AUTO_INCREMENT is {found} on the target, and {wanted} by the dump"
            ))
        };
        if found < least {
            return Ok(difference(least));
        }
        if server.is_galera() || !self.gives_all_ids(id, layout, column) {
            return Ok(None);
        }
        let sql = format!(
            "SELECT GREATEST(MAX({}),0),@@auto_increment_increment FROM {}",
            quote_name(&layout.columns[column].name),
            self.name(id).quoted()
        );
        let row = self.workplace.on_any("read the highest id", |connection| {
            connection.query_row(&sql)
        })?;
        let next = row.number(0).unwrap_or(0).saturating_add(1).max(least);
        let step = row.number(1).unwrap_or(1);
        Ok(if found >= next.saturating_add(step) {
            difference(next)
        } else {
            None
        })
    }

    pub(super) fn compare_definitions_with_reference(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
        shadows: &Shadows,
    ) -> Result<()> {
        let wanted_order = self.trigger_order(&shadows.pairs)?;
        let findings = self.in_parallel(subjects, |subject| {
            if subject.definition == Progress::Settled {
                return Ok(None);
            }
            let mut finding = self.by_reference(subject, shadows)?;
            let id = subject.id;
            if let Some((wanted, found)) = wanted_order.get(&id).zip(triggers.get(&id)) {
                // A missing trigger has its own line.
                if wanted
                    .iter()
                    .filter(|other| triggers.contains_key(other))
                    .ne(found)
                {
                    finding.differences.push("it fires in another order".into());
                }
            }
            Ok(Some(finding))
        })?;
        for (subject, finding) in subjects.iter_mut().zip(findings) {
            if let Some(finding) = finding {
                finding.record(subject);
            }
        }
        Ok(())
    }

    fn by_reference(&self, subject: &Subject, shadows: &Shadows) -> Result<Finding> {
        let id = subject.id;
        let database = &self.name(id).database;
        let reference = shadows.shadow_of(database).unwrap_or_default();
        let wanted = match self.show(subject.kind, reference, id) {
            Err(problem)
                if problem
                    .server
                    .as_ref()
                    .is_some_and(|said| codes::OBJECT_IS_GONE.contains(&said.code)) =>
            {
                return Ok(Finding::not_judged(
                    "running the dump again does not leave it",
                ));
            }
            result => result?,
        };
        let (Some(wanted), Some(found)) = (wanted, self.show(subject.kind, database, id)?) else {
            return Ok(Finding::not_judged(CANNOT_SHOW));
        };
        let mut times = Times::Compared;
        self.with_event_clauses(id, |clauses| {
            if !clauses.has_fixed_times() && (clauses.is_create || !clauses.schedule.is_empty()) {
                times = Times::Ignored;
            }
        })?;

        let (wanted_text, found_text) = (self.text_of(&wanted), self.text_of(&found));
        let mut finding = Finding {
            differences: differences(subject.kind, wanted_text, found_text, times),
            ..Finding::default()
        };
        if !finding.differences.is_empty() && self.may_inherit_unknown_options(subject)? {
            return Ok(Finding::not_judged(
                "it differs, but depends on the options that its database had before the dump",
            ));
        }
        if let Some(made) = self.expected.made(id) {
            let found_settings = self.settings(&found, made.created_by);
            for ((variable, wanted), (_, found)) in self
                .settings(&wanted, made.created_by)
                .into_iter()
                .zip(found_settings)
            {
                if wanted != found {
                    let difference = format!(
                        "its {variable} is '{found}' on the target, and '{wanted}' in the dump"
                    );
                    finding.differences.push(difference);
                }
            }
        }
        if subject.kind == ObjectKind::Table
            && let Some(layout) = Layout::of(&found.text, found_text.lexing)
        {
            finding.differences.extend(self.counter_difference(
                id,
                wanted_text,
                found_text,
                &layout,
            )?);
        }
        Ok(finding)
    }

    /// A script that alters a database without creating it has hidden what that was like before.
    fn may_inherit_unknown_options(&self, subject: &Subject) -> Result<bool> {
        let script = &self.dump.script;
        let database = script.objects.database_of(subject.id);
        let staged = self.expected.staging.databases.get(&database);
        if !staged.is_some_and(|staged| staged.is_altered && !staged.is_surely_created) {
            return Ok(false);
        }
        let Some(made) = self.expected.made(subject.id) else {
            return Ok(subject.kind == ObjectKind::Database);
        };
        let mut earlier = script.segments[..made.created_by].iter();
        if earlier
            .any(|segment| matches!(segment.kind, SegmentKind::AlterDatabase(id) if id == database))
        {
            return Ok(false);
        }
        let text = self.dump.statement(made.created_by)?;
        let mut tokens = Lexer::new(&text, self.dump.lexing(made.created_by));
        let names_charset = tokens
            .any(|token| token.is_any(&[Keyword::Charset, Keyword::Character, Keyword::Collate]));
        Ok(matches!(subject.kind, ObjectKind::Table | ObjectKind::Function) && !names_charset)
    }
}

const CANNOT_SHOW: &str = "the server cannot show it, since it names something that is gone";

fn definer_difference(wanted: Text, found: Text) -> Option<String> {
    let definer = |text: Text| Comparable::parse(text.bytes, text.lexing)?.definer;
    let (user, host) = definer(wanted)?;
    let (found_user, found_host) = definer(found).unwrap_or_default();
    // MariaDB takes an empty host for any host, or for the mark of a role.
    let is_same_host = host.eq_ignore_ascii_case(&found_host) || host.is_empty();
    if (user == found_user || found_user.is_empty() && host.is_empty()) && is_same_host {
        return None;
    }
    Some(format!(
        "its definer is {found_user}@{found_host} on the target, and {user}@{host} in the dump"
    ))
}

/// Whether the same bytes are the same text in both.
fn read_alike(one: Charset, other: Charset) -> bool {
    let is_utf8 = |charset| matches!(charset, Charset::Utf8 | Charset::Utf8Mb3 | Charset::Binary);
    (is_utf8(one) && is_utf8(other)) || (one == other && one != Charset::Other)
}
