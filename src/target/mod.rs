//! What is known about the target, as plain data: what the server can do, what it holds, and
//! the settings of a session. `db::inspect` asks the questions.

mod capabilities;
pub mod session;
mod survey;

pub use capabilities::{Capabilities, Packing, SAVED_GLOBALS, VARIABLES, is_limit, is_off};
pub use survey::{Constraint, Existing, ObjectName, Survey, is_system_database};
