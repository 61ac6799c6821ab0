//! Checks the target before the first write, and lists every problem at once.
//!
//! A check must never refuse what the client would load. So each asks the server itself where it can, and
//! none applies after a statement that could have changed its answer.

mod csv_values;
mod definition;
mod generated_values;
mod needs;
mod obstacles;
mod privileges;
pub mod trials;

use crate::error::Problem;

pub use csv_values::misfit_csv_values;
pub use generated_values::values_that_would_be_lost;
pub use needs::{oversized_statements, unmet_needs};
pub use obstacles::{missing_database, obstacles};

/// More problems of one kind are summed up in a line.
const MOST_SHOWN: usize = 20;

/// Sums up all but the first problems, which must lead to one exit code.
pub fn abridged(mut problems: Vec<Problem>, what: &str) -> Vec<Problem> {
    if problems.len() > MOST_SHOWN + 1 && !log::log_enabled!(log::Level::Debug) {
        let more = problems.split_off(MOST_SHOWN).len();
        let rest = Problem::new(problems[0].exit, format!("there are {more} more {what}"));
        problems.push(rest.hint("-v lists them all"));
    }
    problems
}
