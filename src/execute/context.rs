//! All that a worker may look at beside its task.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::force::Force;
use crate::control::Control;
use crate::db::pool::Pool;
use crate::input::store::Store;
use crate::journal::Journal;
use crate::journal::record::Header;
use crate::script::edits::Edits;
use crate::target::Survey;

pub struct Context<'a> {
    /// The input, from which a task's byte ranges are read again.
    pub store: &'a Arc<Store>,
    /// The edits that the options ask for, to apply to each statement that is read.
    pub edits: &'a Edits,
    pub control: &'a Control<'a>,
    pub pool: &'a Pool,
    /// A warning that something was changed fails its statement.
    pub is_strict: bool,
    /// With `--force`.
    pub force: Option<Force>,
    pub new_journal: Option<NewJournal<'a>>,
    /// For the progress bar.
    pub bytes_sent_by_running_tasks: AtomicU64,
}

/// What the task that creates the journal writes into it.
pub struct NewJournal<'a> {
    pub journal: Journal,
    pub header: Header,
    pub survey: &'a Survey,
}
