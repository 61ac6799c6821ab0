//! Converts a journal of format 1, which recorded task numbers of a planner that is gone.
//!
//! - A `done` mark also gives the statements that its task covered. Those become byte ranges.
//! - A `start` mark gives only a task number and a before-image. `started` finds the segment that it
//!   belongs to, from what the target shows and from its place among the `done` marks, which
//!   `numbering` works out.
//! - Owed indexes were not recorded, and the target shows which are missing.
//!
//! Whatever stays in doubt is never guessed. If the restore made all that it has touched, that is
//! dropped and loaded again.

mod convert;
mod indexes;
mod numbering;
mod pending;
mod serial_ranges;
mod start_over;
mod started;
mod survey;

pub use convert::{Conversion, convert, cuts_of};
pub use indexes::owed_by_abandoned_run;
pub use survey::complete_survey;
