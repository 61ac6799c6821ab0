//! Statements that carry rows: `INSERT … VALUES` and `LOAD DATA LOCAL`.

mod chance;
mod expression;
mod full_text;
mod insert;
mod literal;
mod load;
mod values;

pub use chance::*;
pub use full_text::*;
pub use insert::*;
pub use literal::*;
pub use load::*;
pub use values::*;
