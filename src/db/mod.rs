//! Connect, pool, execute. The only importer of the driver and of r2d2.

pub mod connect;
pub mod connection;
pub mod error;
pub mod inspect;
pub mod pool;
pub mod watch;
