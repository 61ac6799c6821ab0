//! Shadows: databases of restow's own, into which it restores a script in place of the real ones. A swap loads
//! one and then moves its tables. `verify --deep` loads one to learn what the script leaves.

mod contents;
mod discard;
mod escapes;
mod names;
mod stand_ins;
mod workplace;

pub use contents::Found;
pub use discard::drop_foreign_keys;
pub use escapes::escapes;
pub use names::{Role, Shadows};
pub use stand_ins::create_stand_ins;
pub use workplace::Workplace;
