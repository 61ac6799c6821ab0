//! Statements that carry rows: `INSERT … VALUES` and `LOAD DATA LOCAL`.

mod chance;
mod expression;
mod insert;
mod literal;
mod load;
mod order;
mod values;

pub use chance::*;
pub use insert::*;
pub use literal::*;
pub use load::*;
pub use order::*;
pub use values::*;
