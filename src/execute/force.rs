//! What a run under `--force` may go on after, and the statements that it has lost.

use std::sync::Mutex;

use super::fault::Place;
use crate::db::mutex::lock;
use crate::error::Problem;
use crate::input::store::FileId;
use crate::plan::task::Verb;

/// What follows from a `USE` that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterFailedUse {
    /// As in the client, later statements run in the database from before.
    GoOn,
    /// Options have chosen or renamed later statements by the database that they were meant for.
    Stop,
}

pub struct Force {
    init_command: Option<FileId>,
    after_failed_use: AfterFailedUse,
    /// The worker adds to these, and the coordinator reports them while the worker goes on.
    unreported: Mutex<Vec<Problem>>,
}

impl Force {
    pub fn new(init_command: Option<FileId>, after_failed_use: AfterFailedUse) -> Force {
        Force {
            init_command,
            after_failed_use,
            unreported: Mutex::default(),
        }
    }

    /// For the client, `--init-command` is part of logging in, so `--force` does not cover it.
    pub(super) fn may_lose(&self, statement: Place, verb: Verb) -> bool {
        Some(statement.at.file) != self.init_command
            && (verb != Verb::UseDatabase || self.after_failed_use == AfterFailedUse::GoOn)
    }

    pub(super) fn add_lost(&self, problem: Problem) {
        lock(&self.unreported).push(problem);
    }

    pub(super) fn take_lost(&self) -> Vec<Problem> {
        std::mem::take(&mut lock(&self.unreported))
    }
}
