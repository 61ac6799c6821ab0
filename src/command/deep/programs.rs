//! What a view or a stored program has beside its text: a definer, settings, a place in an order, and a status.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Deep;
use super::definitions::Finding;
use super::words::Text;
use crate::db::definitions::{self, Shown};
use crate::error::Result;
use crate::script::objects::ObjectId;
use crate::script::segment::SegmentId;
use crate::sql::names::ObjectKind;
use crate::sql::parse::comparable::Comparable;
use crate::sql::parse::event::{EventClauses, EventStatus};
use crate::target::session::{DEFAULT_CHARACTER_SET, Session};

/// For each of the script's triggers, those of the script's that fire before it.
pub type TriggerOrder = HashMap<ObjectId, Vec<ObjectId>>;

impl Deep<'_> {
    pub(super) fn triggers_in(&self, databases: &[String]) -> Result<TriggerOrder> {
        let pairs = databases.iter().map(|name| (name.clone(), name.clone()));
        self.trigger_order(&Vec::from_iter(pairs))
    }

    /// `pairs` are the script's databases, each with the one to look in.
    pub(super) fn trigger_order(&self, pairs: &[(String, String)]) -> Result<TriggerOrder> {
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

    fn session_of(&self, segment: SegmentId) -> &Session {
        self.dump
            .script
            .session(&self.dump.script.segments[segment])
    }

    /// The settings that an object keeps, as far as the dump sets them. The others were the client's to choose.
    pub(super) fn settings<'s>(
        &self,
        shown: &'s Shown,
        segment: SegmentId,
    ) -> Vec<(&'static str, &'s str)> {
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
        let client = session.get("character_set_client");
        if !shown.client_charset.is_empty()
            && client.is_some_and(|client| client.text() != DEFAULT_CHARACTER_SET)
        {
            settings.push(("character_set_client", &shown.client_charset));
        }
        settings
    }

    pub(super) fn has_settings(&self, shown: &Shown, segment: SegmentId) -> bool {
        let words = |text: &str| BTreeSet::from_iter(text.split(',').map(str::to_ascii_lowercase));
        let server = &self.workplace.control.server;
        let mut settings = self.settings(shown, segment).into_iter();
        settings.all(|(variable, value)| {
            words(self.session_of(segment).text(variable, server)) == words(value)
        })
    }

    /// The clauses of an event's `CREATE` and of each `ALTER`.
    pub(super) fn with_event_clauses(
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
    pub(super) fn compare_status(
        &self,
        id: ObjectId,
        found: Text,
        finding: &mut Finding,
    ) -> Result<()> {
        let mut wanted = EventStatus::Enabled;
        let mut can_expire = false;
        self.with_event_clauses(id, |clauses| {
            wanted = clauses.status.unwrap_or(wanted);
            can_expire |= clauses.can_expire();
        })?;
        let Some(clauses) = EventClauses::parse(found.bytes, found.lexing) else {
            return Ok(());
        };
        let status = clauses.status;
        if can_expire && status == Some(EventStatus::Disabled) {
            let first_time = clauses.first_time(found.lexing);
            can_expire = self
                .workplace
                .on_any("read the server's clock", |connection| {
                    definitions::may_have_passed(connection, first_time.as_deref())
                })?;
        }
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
}

pub fn definer_difference(wanted: Text, found: Text) -> Option<String> {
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
