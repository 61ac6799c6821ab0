//! Bytes to statements: split, tokenise, parse, edit. No I/O, and no decoding of a dump as text.

mod charset;
pub mod dialect;
pub mod edit;
#[cfg(test)]
mod fixtures;
pub mod keyword;
pub mod lexer;
pub mod names;
pub mod parse;
pub mod split;
#[cfg(test)]
mod tests;
pub mod tokens;
