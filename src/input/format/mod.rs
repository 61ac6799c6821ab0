//! The formats of dump directories.

pub mod csv;
pub mod directory;
mod metadata;
