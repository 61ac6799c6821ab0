//! Files, pipes, compression, archives and dump directories, presented as one list of parts that can be read
//! again at any offset.
//!
//! Other layers use three modules: `parts` says what is to be read and in which order, `store` holds
//! the files, and `reader` splits them into statements.

mod archive;
mod backing;
mod compression;
mod contents;
mod decode;
mod digest;
mod disk;
mod foreign;
mod format;
mod inflate;
pub mod loaded_rows;
mod members;
mod named_file;
pub mod parts;
mod path;
mod pipeline;
pub mod reader;
mod spool;
mod spooled_stream;
pub mod store;
mod stream;
pub mod threads;
mod utf16;
