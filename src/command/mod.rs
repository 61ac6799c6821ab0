//! The commands: `restore`, `plan` and `verify`.

mod preflight;
mod preview;
mod restore;
mod resume;
mod verify;

pub use preview::preview;
pub use restore::restore;
pub use verify::verify;
