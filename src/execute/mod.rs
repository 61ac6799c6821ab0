//! Runs a plan: schedule, coordinator, workers and retries.

mod batch;
pub mod concurrency;
pub mod context;
pub mod control;
pub mod coordinator;
pub mod hints;
pub mod journal;
mod ledger;
mod login;
pub mod monitor;
pub mod recover;
mod retry;
mod schedule;
mod target_locks;
pub mod threads;
mod worker;
