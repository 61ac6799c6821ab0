//! The text of the INSERTs that stand for a file of rows. Each row stands on the line that it has in the
//! file, so a line number means the same in both.
//!
//! This text is part of the input's fingerprint in the journal. If a byte of it changes, a restore that an
//! earlier release began can no longer be resumed.

/// A statement ends with the row that takes it to this size.
const STATEMENT_BYTES: usize = 256 << 10;

/// Writes what stands between the rows. The `output` that it is given holds one statement.
pub struct InsertText {
    /// Everything of a statement that comes before its first row.
    pub head: String,
    most_rows: u64,
    rows_in_statement: u64,
    /// The line that the output has reached, counted from 1.
    line: u64,
}

impl InsertText {
    pub fn new(head: String, most_rows: u64) -> InsertText {
        InsertText {
            head,
            most_rows,
            rows_in_statement: 0,
            line: 1,
        }
    }

    pub fn has_room(&self, output: &[u8]) -> bool {
        output.len() < STATEMENT_BYTES && self.rows_in_statement < self.most_rows
    }

    /// The row's values and their brackets must follow.
    pub fn begin_row(&mut self, line: u64, output: &mut Vec<u8>) {
        if self.rows_in_statement > 0 {
            output.push(b',');
        }
        while self.line < line {
            output.push(b'\n');
            self.line += 1;
        }
        if self.rows_in_statement == 0 {
            output.extend_from_slice(self.head.as_bytes());
        }
        self.rows_in_statement += 1;
    }

    /// The rows before a cut still make a whole statement, which `--allow-incomplete` loads.
    pub fn end_statement(&mut self, output: &mut Vec<u8>) {
        if self.rows_in_statement > 0 {
            output.push(b';');
        }
        self.rows_in_statement = 0;
    }
}

/// A string literal for a session in utf8mb4. Bytes that are no UTF-8 go as they are.
pub fn write_string(value: &[u8], output: &mut Vec<u8>) {
    if str::from_utf8(value).is_err() {
        output.extend_from_slice(b"_binary ");
    }
    write_quoted(value, output);
}

pub fn write_quoted(value: &[u8], output: &mut Vec<u8>) {
    output.push(b'\'');
    let mut written = 0;
    for (index, byte) in value.iter().enumerate() {
        let escaped = match byte {
            b'\'' | b'\\' => *byte,
            b'\n' => b'n',
            0 => b'0',
            _ => continue,
        };
        output.extend_from_slice(&value[written..index]);
        output.extend([b'\\', escaped]);
        written = index + 1;
    }
    output.extend_from_slice(&value[written..]);
    output.push(b'\'');
}

/// The start of a value, in quotes, for a message.
pub fn shown(value: &[u8]) -> String {
    const LONGEST: usize = 40;
    let start = String::from_utf8_lossy(&value[..value.len().min(LONGEST)]);
    let ellipsis = if value.len() > LONGEST { "…" } else { "" };
    format!("\"{}{ellipsis}\"", start.escape_debug())
}
