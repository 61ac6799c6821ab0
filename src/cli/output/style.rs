//! How the user wants the output.

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    pub volume: Volume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// How much is printed, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volume {
    /// Nothing on success, and everything on failure.
    Quiet,
    Normal,
    Verbose,
    Trace,
}
