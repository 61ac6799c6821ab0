//! What the splitter can find.

/// What the bytes since the last find turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scanned {
    /// White space, an empty statement, `DELIMITER`, a byte order mark or a dumper's warning.
    Nothing,
    Comment,
    /// A statement, followed by a terminator of this length; 0 at the end of the input.
    Statement(usize),
    /// `source FILE` or `\. FILE`.
    Source(Vec<u8>),
    /// MariaDB's line that forbids reading files from here on.
    Sandbox,
    Fault(Fault),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    OpenQuote(u8),
    OpenComment,
    ShellEscape,
    /// A backslash command that makes no sense in a restore.
    Command(u8),
    BadDelimiter,
    /// A command's line goes on after a carriage return, and would swallow what follows.
    BareReturn,
}

/// A find between statements, and how many bytes it takes up.
pub struct Piece {
    pub length: usize,
    pub found: Scanned,
}
