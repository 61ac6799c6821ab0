//! The values in rows: those that the server stores as they are, and those that draw a warning.

use super::script::raw_byte;
use super::{Generator, Style};

/// Each is valid in every SQL mode, and many are stored differently under different settings.
const STRINGS: [&str; 10] = [
    "'plain'",
    "''",
    "NULL",
    "'it''s; -- no comment'",
    "'café ñ'",
    r"'back\\slash\ttab'",
    "'two\nlines;\n'",
    "'),(1,2),('",
    "'# \"quoted\" `ticked`'",
    "0x414243",
];

/// More characters than any table's `s` takes.
const TOO_LONG: usize = 600;

/// The values of one row, as SQL.
pub struct Row {
    pub id: String,
    pub parent: String,
    pub number: String,
    pub text: String,
    pub stamp: &'static str,
}

impl Row {
    pub fn sql(&self) -> String {
        format!(
            "({},{},{},{},{})",
            self.id, self.parent, self.number, self.text, self.stamp
        )
    }
}

impl Generator {
    pub(super) fn text(&mut self) -> &'static str {
        if !self.chance(10) {
            return self.pick(&STRINGS);
        }
        if self.session.has_mode("NO_BACKSLASH_ESCAPES") {
            return r"'D:\logs\'";
        }
        self.pick(&[r"'quote\'; inside'", r"'\N \0 \Z \% \_ \r\n'", r"'\N'"])
    }

    pub(super) fn stamp(&mut self) -> &'static str {
        if self.session.fixed_clock && self.style > Style::Dump && self.chance(30) {
            return "NOW()";
        }
        self.pick(&["NULL", "'2020-02-29 12:00:00'", "'1999-12-31 23:59:59'"])
    }

    /// A string that is not UTF-8: it has a stray byte, or a character that is cut short.
    pub(super) fn invalid_text(&mut self) -> String {
        let mut bytes = String::new();
        for &byte in self.pick::<&[u8]>(&[b"\xE0", b"\xE9", b"\xC3", b"\xF0\x9F", b"\x80", b"\xFF"])
        {
            bytes.push(raw_byte(byte));
        }
        let rest = self.pick(&["", "", "", " and more"]);
        format!("'word{bytes}{rest}'")
    }

    /// Gives the row a value that even a strict server stores, with a note at most.
    pub(super) fn add_inexact_value(&mut self, row: &mut Row) {
        match self.rng.u8(..4) {
            0 => row.number = self.pick(&["2.5", "'2.5'", "25e-1", "'007'"]).into(),
            1 => row.stamp = "'2020-02-29 12:00:00.75'",
            _ => row.text = format!("'padded{}'", " ".repeat(TOO_LONG)),
        }
    }

    /// Gives the row a value that draws a warning, or in strict mode an error.
    pub(super) fn add_bad_value(&mut self, row: &mut Row) {
        match self.rng.u8(..7) {
            0 => row.number = self.pick(&["'12 apples'", "''", "'none'"]).into(),
            1 => row.number = "99999999999999999999".into(),
            2 => row.stamp = self.pick(&["'2021-02-30 00:00:00'", "'1901-01-01'", "'soon'"]),
            3 => row.text = format!("'{}'", "x".repeat(TOO_LONG)),
            4 if row.id != "NULL" => row.id = format!("'{}th'", row.id),
            _ => row.text = self.invalid_text(),
        }
    }

    /// An id that the server turns into zero with a warning, and then replaces with the next of its own.
    pub(super) fn bad_generated_id(&mut self, table: usize) -> String {
        if self.tables[table].unsigned && self.chance(70) {
            return "-1".into();
        }
        self.pick(&["''", "'none'"]).into()
    }
}
