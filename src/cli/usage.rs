//! The error for a command line that makes no sense.

use restow::{Exit, Problem};

pub fn usage_error(message: impl Into<String>) -> Problem {
    let mut problem = Problem::new(Exit::Usage, message);
    problem.hint = Some("see restow --help".into());
    problem
}
