//! A script and a survey of the target become a plan. Everything here is pure: it reads no input and
//! asks no server.
//!
//! `analyze` goes through the script once and proves what may be done to it. `tasks` goes through it
//! again, and packs the segments that are still to do into tasks with their dependencies.

pub mod analyze;
mod contents;
pub mod definitions;
mod describe;
#[cfg(test)]
pub mod fixture;
pub mod graph;
pub mod journal_home;
pub mod reason;
#[cfg(test)]
mod snapshots;
pub mod task;
mod tasks;
#[cfg(test)]
mod tests;

pub use contents::{EarlierWork, EndState, Obstacle, Plan, PlannedObject, SerialMode};
pub use describe::describe_tasks;
pub use tasks::indexes::owed_indexes;
pub use tasks::{PlanOptions, plan};
