//! Files, pipes, compression and dump directories, lowered to one script that can be read again anywhere.

mod decode;
mod format;
pub mod parts;
pub mod reader;
mod spool;
pub mod store;
