//! Turns the library's events into ordered lines of text or JSON, a log and a progress bar.

mod console;
mod escape;
mod json;
mod not_run;
mod report;
mod results;
mod style;
mod text;
mod totals;

pub use report::Report;
pub use style::{Format, ResultStyle, Style, Volume};
