//! Whether a backslash in a file is surely an escape, where no flag has said.
//!
//! Dumpling, with its escapes on, quotes all text, doubles no quote, breaks no line inside a value, and puts a
//! backslash before a few characters only. In a file that does otherwise, `C:\new` may hold no line feed.

use super::Flaw;
use super::dialect::Dialect;

const HINT: &str =
    "pass --csv-escapes none if backslashes stand for themselves, or else --csv-escapes backslash";

#[derive(Default)]
pub struct EscapeSigns {
    /// The line of the first backslash in a value.
    first_backslash: Option<u64>,
    /// The first thing that Dumpling would not have written.
    unlike_dumpling: Option<&'static str>,
}

impl EscapeSigns {
    pub fn note_backslash(&mut self, line: u64, escaped: u8, dialect: &Dialect) {
        let is_dumplings = b"0rn\\".contains(&escaped)
            || escaped == dialect.quote
            || escaped == dialect.separator[0];
        if is_dumplings {
            self.first_backslash.get_or_insert(line);
        } else {
            self.first_backslash = Some(line);
            self.unlike_dumpling = Some("Dumpling writes no such escape");
        }
    }

    pub fn note_unlike_dumpling(&mut self, sign: &'static str) {
        self.unlike_dumpling.get_or_insert(sign);
    }

    pub fn doubt(&self) -> Option<Flaw> {
        Some(Flaw {
            line: self.first_backslash?,
            message: format!(
                "a backslash in this CSV row may or may not be an escape: {}",
                self.unlike_dumpling?
            ),
            hint: HINT,
        })
    }
}
