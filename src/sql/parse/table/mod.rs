//! `CREATE TABLE` and `ALTER TABLE`, read as far as scheduling and checking need.

mod alter;
mod attributes;
mod create;
pub mod items;
mod keys;
mod model;
pub mod outline;
pub mod trailing;

pub(super) use alter::Alteration;
pub(super) use create::definition;
pub use model::*;
