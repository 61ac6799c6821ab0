//! `SET` statements: what they assign, and the few expressions that dumps assign.

mod assignment;
pub(super) mod expression;
mod settings;

pub use assignment::*;
pub use expression::*;
pub use settings::*;
