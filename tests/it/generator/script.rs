//! A finished script, and what the judge of a failed run must know of it.

use std::collections::BTreeSet;

use super::model::Name;

/// The generator works on text. The 256 private-use characters from here on stand for single bytes.
const FIRST_RAW_BYTE: u32 = 0xF700;

/// The character that `Script::bytes` writes as `byte`, whether or not that leaves valid UTF-8.
pub fn raw_byte(byte: u8) -> char {
    char::from_u32(FIRST_RAW_BYTE + u32::from(byte)).expect("a private-use character")
}

#[derive(Clone, Default)]
pub struct Script {
    /// Each ends its last line.
    pub statements: Vec<String>,
    /// The tables and routines that the script drops and makes again.
    pub remade: Vec<Name>,
    /// The names that the script gives to tables that existed before it.
    pub new_names: Vec<Name>,
}

impl Script {
    pub fn bytes(&self) -> Vec<u8> {
        let text = self.statements.concat();
        let mut bytes = Vec::with_capacity(text.len());
        let mut copied = 0;
        // In UTF-8 all of those characters begin with this byte.
        for at in memchr::memchr_iter(0xEF, text.as_bytes()) {
            let character = text[at..].chars().next().expect("a character");
            if let Ok(byte) = u8::try_from(u32::from(character).wrapping_sub(FIRST_RAW_BYTE)) {
                bytes.extend_from_slice(&text.as_bytes()[copied..at]);
                bytes.push(byte);
                copied = at + character.len_utf8();
            }
        }
        bytes.extend_from_slice(&text.as_bytes()[copied..]);
        bytes
    }

    /// Takes out the statements that hold any of these lines, which count from 1.
    pub fn remove_lines(&mut self, lines: &BTreeSet<usize>) {
        let mut next_line = 1;
        self.statements.retain(|statement| {
            let first_line = next_line;
            next_line += statement.lines().count();
            lines.range(first_line..next_line).next().is_none()
        });
    }
}
