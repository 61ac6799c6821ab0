//! The second pass over the script: the segments that are still to do become tasks.

mod dependencies;
mod draft;
pub mod indexes;
mod listing;
mod obstacles;
mod packing;
mod parts;
mod planner;
pub mod recovery;
mod row_method;
mod serial;

pub use planner::{PlanOptions, plan};
