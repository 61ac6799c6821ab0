//! Statements that change only the session: `SET`, `USE`, transactions and table locks.

use super::{Builder, Text};
use crate::error::Result;
use crate::input::parts::Author;
use crate::script::contents::Need;
use crate::script::filter::Share;
use crate::script::segment::{Autocommit, Locks, OtherKind, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::set::{Assignment, Target, is_setting};
use crate::sql::parse::{self, Class, Control, TableLock};

/// Global variables that no new session inherits, so that setting one leaves later connections alike.
const HARMLESS_GLOBALS: [&str; 12] = [
    "event_scheduler",
    "general_log",
    "innodb_buffer_pool_size",
    "innodb_flush_log_at_trx_commit",
    "innodb_stats_auto_recalc",
    "local_infile",
    "log_bin_trust_function_creators",
    "log_output",
    "max_allowed_packet",
    "max_connections",
    "slow_query_log",
    "sync_binlog",
];

impl Builder<'_> {
    pub(super) fn add_set(&mut self, assignments: &[Assignment], text: &Text) -> Result<()> {
        let options_own_binlog =
            self.selection.skip_binlog || self.selection.skip_replication_state;
        // --skip-replication-state is about the dump's lines, and not about the user's own.
        let is_kept = text.author == Author::User && !self.selection.skip_binlog;
        if options_own_binlog
            && !is_kept
            && assignments.len() == 1
            && sets(assignments, "sql_log_bin")
        {
            self.open_segment = None;
            return Ok(());
        }

        self.script.gives_gtids |=
            sets(assignments, "gtid_next") || sets(assignments, "gtid_seq_no");
        let session_before = self.tracker.current;
        let sets_autocommit = sets(assignments, "autocommit");
        let extends = !sets_autocommit
            && matches!(self.extendable_segment(text), Some(SegmentKind::Settings));
        let segment = if extends {
            self.script.segments.last_idx()
        } else {
            self.script.segments.next_idx()
        };
        let Some(settings) = self.tracker.follow(assignments, segment) else {
            return self.add_unfollowed_set(assignments, text);
        };

        if extends {
            self.extend_segment(text);
        } else if !sets_autocommit {
            self.push_under(session_before, SegmentKind::Settings, text);
        } else if self.tracker.session().is_on("autocommit", self.server) {
            self.push_under(
                session_before,
                SegmentKind::Autocommit(Autocommit::On),
                text,
            );
        } else {
            self.push_under(
                session_before,
                SegmentKind::Autocommit(Autocommit::Off),
                text,
            );
        }
        if sets(assignments, "sql_log_bin") || sets(assignments, "wsrep_on") {
            self.script.replication_switches.insert(segment);
        }
        for setting in settings {
            self.need(&Need::Setting(setting), text);
        }
        self.need_valid_set(text);
        Ok(())
    }

    fn add_unfollowed_set(&mut self, assignments: &[Assignment], text: &Text) -> Result<()> {
        let segment = self.script.segments.next_idx();
        self.add_other(class_of_unfollowed(assignments), None, text)?;
        let is_kept = self
            .script
            .segments
            .get(segment)
            .is_some_and(|added| added.statements > 0);
        let is_plain = |assignment: &Assignment| match &assignment.target {
            Target::Session(name) => {
                is_setting(name) && name != "sql_log_bin" && name != "wsrep_on"
            }
            Target::User(_) => true,
            Target::Global(_) => false,
        };
        if is_kept && assignments.iter().all(is_plain) {
            self.script.computed_settings.insert(segment);
        }
        if is_kept
            && let [Assignment { target, .. }] = assignments
            && *target == Target::Global("gtid_purged".into())
            && let Some(gtids) = parse::assigned_text(text.bytes, text.syntax.lexing)
        {
            self.need(&Need::GtidPurged(gtids), text);
        }
        Ok(())
    }

    /// Only the settings that it makes reach the server. So the server is asked about its text, if
    /// that reads the same in every character set and SQL mode.
    fn need_valid_set(&mut self, text: &Text) {
        // Quoted, it still fits the smallest `max_allowed_packet` that there is.
        const LONGEST_CHECKED: usize = 480;
        if text.bytes.len() <= LONGEST_CHECKED
            && let Ok(sql) = str::from_utf8(text.bytes)
            && sql.is_ascii()
            && !sql.contains(['"', '\\'])
        {
            self.need(&Need::ValidSet(sql.into()), text);
        }
    }

    pub(super) fn add_use(&mut self, name: &str, text: &Text) {
        self.database = self.script.objects.add_database(name);
        if self.filter.share(name) == Share::Nothing {
            self.tracker.leave_database();
            self.leave_out();
        } else {
            self.push(SegmentKind::Use(self.database), text);
            self.tracker.enter_database(self.database, name);
        }
    }

    pub(super) fn add_control(&mut self, control: Control, text: &Text) {
        if control == Control::Unlock && self.has_left_out_lock {
            self.has_left_out_lock = false;
            return self.leave_out_but_commit(text);
        }
        if matches!(control, Control::Commit | Control::Rollback) && self.server.commit_does_more()
        {
            return self.push_other(OtherKind::Unknown, None, text);
        }
        // Starting a transaction releases table locks.
        if control == Control::Begin {
            self.has_left_out_lock = false;
        }
        self.push(SegmentKind::Control(control), text);
    }

    pub(super) fn add_lock_tables(&mut self, locks: &[TableLock], text: &Text) {
        // Under a selection it may name tables that are left out, and so do not exist.
        if self.has_left_out || self.filter.has_includes() {
            self.has_left_out_lock = true;
            return self.leave_out_but_commit(text);
        }
        let mut tables = Vec::new();
        for lock in locks {
            tables.push(self.resolve(ObjectKind::Table, &lock.table));
        }
        // Naming a table twice is an error, which only sending the statement would show.
        tables.sort_unstable();
        tables.dedup();
        let is_plain = !locks.is_empty()
            && tables.len() == locks.len()
            && locks.iter().all(|lock| lock.is_plain_write);
        let segment_locks = if is_plain {
            tables.retain(|&table| self.is_selected(table));
            Locks::Write(Box::new(tables.as_slice().into()))
        } else {
            Locks::Other
        };
        self.push(SegmentKind::LockTables(segment_locks), text);
        for lock in locks {
            self.need_unreserved(&lock.table, text);
        }
    }
}

fn sets(assignments: &[Assignment], variable: &str) -> bool {
    assignments
        .iter()
        .any(|assignment| matches!(&assignment.target, Target::Session(name) if name == variable))
}

/// What a `SET` can do whose values only the server can work out.
fn class_of_unfollowed(assignments: &[Assignment]) -> Class {
    let mut globals = Vec::new();
    for assignment in assignments {
        match &assignment.target {
            Target::Session(_) => return Class::Unknown,
            Target::Global(name) => globals.push(name.as_str()),
            Target::User(_) => {}
        }
    }
    if globals.is_empty() {
        Class::Query
    } else if globals.iter().any(|name| name.starts_with("gtid_")) {
        Class::Replication
    } else if globals.iter().all(|name| HARMLESS_GLOBALS.contains(name)) {
        Class::Admin
    } else {
        Class::Unknown
    }
}
