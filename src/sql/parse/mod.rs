//! Says what a statement is. Whatever is not positively recognised comes out as `Class::Unknown`.
//!
//! The parsers read only as far as planning needs, and leave it to the server to refuse bad syntax.
//! The exception is a statement that may be left out or merged, which the server might never see:
//! that is recognised only if it is understood to its end.

pub mod comparable;
pub(super) mod cursor;
mod cut;
mod definitions;
mod details;
pub mod dynamic;
pub mod event;
mod label;
pub mod mentions;
mod program;
mod program_effects;
mod recognise;
pub mod rows;
pub mod set;
pub mod shown;
mod statement;
pub mod table;
#[cfg(test)]
mod tests;
mod traits;
mod transactions;
pub mod writes;

pub use cut::is_cut;
pub use details::*;
pub use label::label;
pub use mentions::mentions;
pub use recognise::classify;
pub use statement::*;
