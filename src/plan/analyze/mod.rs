//! The first pass over the script. It follows what exists, works out what each segment does, and
//! decides what must stay together. It makes no tasks.

pub mod admission;
pub mod catalog;
pub mod confinement;
pub mod counters;
pub mod effects;
pub mod expectations;
pub mod impact;
pub mod origins;
pub mod pins;
pub mod proofs;
mod result;
pub mod serial_range;
pub mod staging;
pub mod storage;
pub mod transactions;
pub mod walk;

pub use result::Analysis;
