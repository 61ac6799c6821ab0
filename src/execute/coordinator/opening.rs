//! The start of a run, while its journal is being created.
//!
//! That is the first DDL, and has the server to itself. If it is slow all the same, DDL mostly waits here. The run then
//! goes wide at once, and creates tables beside the journal. Their rows and marks still wait for it. A run that is killed
//! meanwhile leaves only empty tables, which the dump drops when it is loaded again.

use std::time::{Duration, Instant};

use super::Coordinator;
use crate::execute::schedule::AttemptEnd;
use crate::journal::lease::Exclusion;
use crate::plan::graph::TaskId;
use crate::plan::task::Task;

/// A server that is near and not busy takes well under this to open a connection and create the journal.
const SLOW_DDL: Duration = Duration::from_millis(40);

pub(super) enum Opening {
    /// No journal is being created.
    Over,
    Alone {
        journal: TaskId,
        since: Instant,
    },
    /// `defined` have created their tables, and rest until the journal's task has ended.
    Slow {
        journal: TaskId,
        defined: Vec<TaskId>,
    },
}

impl Opening {
    pub(super) fn time_until_slow(&self) -> Duration {
        match self {
            Opening::Alone { since, .. } => SLOW_DDL.saturating_sub(since.elapsed()),
            Opening::Over | Opening::Slow { .. } => Duration::MAX,
        }
    }
}

impl Coordinator<'_, '_> {
    pub(super) fn journal_starts(&mut self, journal: TaskId) {
        if let Opening::Over = self.opening {
            let since = Instant::now();
            self.opening = Opening::Alone { journal, since };
        }
    }

    pub(super) fn go_wide_if_journal_is_slow(&mut self) {
        let Opening::Alone { journal, .. } = self.opening else {
            return;
        };
        if !self.opening.time_until_slow().is_zero() {
            return;
        }
        let defined = Vec::new();
        self.opening = Opening::Slow { journal, defined };
        self.widths.journal_is_slow(self.began.elapsed());

        // Where the journal holds a lease, nothing else keeps a second run out.
        if self.context.control.exclusion() == Exclusion::NamedLocks {
            let tasks = &self.plan.tasks;
            self.schedule.stop_waiting_for(
                journal,
                |id| matches!(&tasks[id], Task::Create(create) if create.can_start_beside_journal),
            );
        }
    }

    pub(super) fn rest_until_journal_is_there(&mut self, id: TaskId) {
        self.schedule.end(id, AttemptEnd::Resting);
        match &mut self.opening {
            Opening::Slow { defined, .. } => defined.push(id),
            Opening::Over | Opening::Alone { .. } => self.schedule.retry(id),
        }
    }

    /// Call it for every task that has ended, in whichever way.
    pub(super) fn end_opening_with(&mut self, id: TaskId) {
        match &self.opening {
            Opening::Alone { journal, .. } if *journal == id => {}
            Opening::Slow { journal, defined } if *journal == id => {
                for &task in defined {
                    self.schedule.retry(task);
                }
            }
            _ => return,
        }
        self.opening = Opening::Over;
    }
}
