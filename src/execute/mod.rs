//! Runs a plan. It sees tasks and the input's bytes, and never the script.
//!
//! The `coordinator` asks the `schedule` which task may start, hands it to a `worker` on a pooled
//! connection, and passes what comes back to the `tally`, which reports each object.

mod batch;
mod concurrency;
pub mod context;
pub mod coordinator;
mod fault;
pub mod force;
pub mod hints;
mod results;
mod schedule;
mod tally;
pub mod threads;
mod warnings;
mod widths;
mod worker;
