//! The one pass over the input. It gives a `Script`: the statements as segments, which say what
//! each stretch of bytes is and under which settings it runs. Nothing here looks at what the
//! target holds, and nothing later changes a segment.

mod builder;
pub mod changes;
mod completion;
mod contents;
pub mod edits;
mod filter;
pub mod interned;
mod local_file;
pub mod objects;
pub mod offsets;
mod probe;
mod provenance;
pub mod renaming;
mod scanner;
pub mod segment;
mod session_changes;
mod tracker;
pub mod variables;

pub use contents::{Need, Script, StatementWrites};
pub use scanner::{dumped_server, scan};
