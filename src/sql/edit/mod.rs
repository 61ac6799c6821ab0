//! The few changes that are made to a statement before it is sent.

mod client;
mod definer;
mod events;
pub mod fields;
pub mod load_as_insert;
mod rename;
pub mod reuse;
mod rewriter;
pub mod scratch;
mod splicing;
pub mod table_rename;
#[cfg(test)]
mod tests;
mod token_edits;
pub mod translate;

pub use client::as_the_client_sends;
pub use rename::qualifying_databases;
pub use rewriter::Rewriter;
pub use splicing::{Edit, apply_edits, splice};
