//! Finds where statements end, as the mysql client does, in input that arrives piece by piece.
//!
//! Journals hold a fingerprint of the statements' bytes. So for an input that can be loaded, neither
//! the statements nor their bytes may change from one release to the next.

mod command;
mod delimiter;
mod scanned;
mod splitter;
#[cfg(test)]
mod tests;

pub use delimiter::Delimiter;
pub use scanned::{Fault, Scanned};
pub use splitter::{Splitter, trim_end};
