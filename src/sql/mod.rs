//! Bytes to statements: split, tokenise, classify, rewrite. No I/O, and no decoding of a dump as text.

pub mod classify;
pub mod dialect;
pub mod lexer;
pub mod mentions;
pub mod names;
mod parser;
pub mod recast;
pub mod rewrite;
pub mod rows;
pub mod set;
pub mod split;
pub mod table;
#[cfg(test)]
mod tests;
