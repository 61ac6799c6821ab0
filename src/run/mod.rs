//! Runs a plan: schedule, coordinator, workers, retries, the journal, and verification.
//! The only importer of rayon.

mod batch;
mod context;
mod control;
mod coordinator;
mod crew;
mod hints;
mod journal;
mod ledger;
pub mod outcome;
mod preflight;
mod preview;
mod recover;
mod restore;
mod resume;
mod retry;
mod schedule;
mod sentinel;
mod verify;
mod width;
mod worker;

pub use preview::preview;
pub use restore::restore;
pub use verify::verify;
