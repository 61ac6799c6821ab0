//! Connections to the target: opening, pooling, using and cancelling them. No other module imports the
//! driver or r2d2.

pub mod cancel;
pub mod codes;
pub mod connect;
pub mod connection;
pub mod definitions;
pub mod error;
pub mod grants;
mod handshake;
pub mod inspect;
pub mod kill;
pub mod locks;
pub mod mutex;
pub mod pool;
pub mod threads;
pub mod ties;
pub mod watchdog;
