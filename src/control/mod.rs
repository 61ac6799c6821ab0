//! The control connection and what depends on it: logging in, the locks on the target, retries, and the
//! watch over pooled connections. Every command that has a server starts here.

mod connection;
pub mod lease;
pub mod lock_holders;
mod login;
pub mod monitor;
pub mod retry;
mod target_locks;

pub use connection::{Control, Timeout};
