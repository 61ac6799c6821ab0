//! Tells how many task numbers of format 1 a stretch of the script used up. A `start` mark has only
//! its number, so that is what places it between two `done` marks.
//!
//! Tasks were numbered in file order, with joins among them. Every count here is a pair of bounds.
//! They meet for everyday statements, and are wide where there is any doubt: wide bounds can only
//! leave a mark with several candidates, while wrong ones could give it the wrong one.

mod bounds;
mod doubts;
mod footprint;
mod joins;
mod tasks;
#[cfg(test)]
mod tests;

pub use doubts::LARGE_TABLE;
pub use tasks::{KeepGoing, Numbering};
