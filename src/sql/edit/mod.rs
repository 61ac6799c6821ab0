//! The few changes that are made to a statement before it is sent.

mod client;
mod definer;
mod events;
pub mod load_data;
mod rename;
pub mod reuse;
mod rewriter;
pub mod scratch;
mod splicing;
#[cfg(test)]
mod tests;

pub use rename::qualifying_databases;
pub use rewriter::Rewriter;
pub use splicing::splice;
