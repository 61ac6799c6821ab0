//! The commands: `restore`, `plan` and `verify`. Each reads the input, plans, and then does its own job.

mod absences;
mod advice;
mod audit;
mod cluster;
mod compare;
mod connections;
mod deep;
mod destinations;
mod detours;
mod dump;
mod extract;
mod force;
mod hold;
mod load;
mod plan;
mod preflight;
mod restore;
mod resume;
mod shadow;
mod stale;
mod swap;
mod table_renames;
mod translation;
mod verify;

pub use extract::extract;
pub use plan::plan;
pub use restore::restore;
pub use verify::verify;
