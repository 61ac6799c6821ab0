//! Files, pipes, compression and dump directories, lowered to one script that can be read again anywhere.

mod csv;
mod decode;
mod directory;
mod metadata;
pub mod reader;
pub mod script;
mod spool;
pub mod store;
