//! The journal: one table on the target that lets another run finish this one.
//!
//! It records facts about the input, not about the plan: byte ranges that are done or begun, and
//! indexes that are owed. To resume is to plan what is left, so packing, sizes and flags may change
//! between runs and releases. `docs/reliability.md` has the format.

pub mod before_image;
pub mod lease;
pub mod marker;
pub mod owed;
pub mod own_session;
pub mod record;
pub mod remaining;
pub mod switch;
mod table;
pub mod version1;

pub use table::{Journal, VERSION};
