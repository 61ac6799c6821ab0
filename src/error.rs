//! What can go wrong, in the one form that every layer reports.

use std::fmt;

/// How a command ended. The numbers are the process's exit codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// Everything asked for was done.
    #[default]
    Done = 0,
    /// A statement failed, or the target stands in the way.
    Failed = 1,
    /// The options make no sense.
    Usage = 2,
    /// The input was refused; the target was not touched.
    Refused = 3,
    /// The server cannot be reached, or the login failed.
    NoConnection = 4,
    /// The target differs from the dump.
    Differs = 5,
    /// Another restore holds the target.
    Busy = 6,
    /// Stopped by SIGINT.
    Interrupted = 130,
    /// Stopped by SIGTERM.
    Terminated = 143,
}

impl Exit {
    /// The exit code.
    pub fn code(self) -> u8 {
        self as u8
    }
}

/// A line of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file as it was named.
    pub file: String,
    /// Counted from 1, after decompression.
    pub line: u64,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// An error as the server gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerError {
    /// The server's error number.
    pub code: u16,
    /// The server's words.
    pub message: String,
}

/// One thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The exit code that it leads to.
    pub exit: Exit,
    /// What happened.
    pub message: String,
    /// The line that caused it.
    pub at: Option<Location>,
    /// What the server said.
    pub server: Option<Box<ServerError>>,
    /// The remedy.
    pub hint: Option<String>,
}

impl Problem {
    /// A problem with nothing but its message.
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Problem {
            exit,
            message: message.into(),
            at: None,
            server: None,
            hint: None,
        }
    }

    /// A fault of the input, found before anything is written.
    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Problem::new(Exit::Refused, message)
    }

    /// A statement that failed, or something on the target that stands in the way.
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Problem::new(Exit::Failed, message)
    }

    /// Whether the server has answered with one of these numbers.
    pub(crate) fn has_code(&self, codes: &[u16]) -> bool {
        self.server
            .as_ref()
            .is_some_and(|said| codes.contains(&said.code))
    }

    /// Adds the line of the input that caused it.
    pub(crate) fn at(self, at: Location) -> Self {
        Problem {
            at: Some(at),
            ..self
        }
    }

    /// Adds what the user can do about it.
    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Problem {
            hint: Some(hint.into()),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(at) = &self.at {
            write!(f, "\n  at {at}")?;
        }
        if let Some(said) = &self.server {
            write!(f, "\n  server said: {} {}", said.code, said.message)?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;
