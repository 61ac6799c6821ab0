//! How the user wants the output.

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    pub volume: Volume,
    pub results: ResultStyle,
}

/// How the results of the script's queries are printed.
#[derive(Clone, Copy, Debug)]
pub struct ResultStyle {
    pub has_column_names: bool,
    pub is_escaped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// How much is printed, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volume {
    /// As the client: no report, and the log only once something has failed.
    OnlyErrors,
    /// Nothing on success, and everything on failure.
    Quiet,
    Normal,
    Verbose,
    Trace,
}
