//! Counts the lines of a file that `LOAD DATA LOCAL` reads.

/// Takes a file piece by piece. A line feed after a backslash is part of a value.
pub struct LineCounter {
    pub bytes: u64,
    pub lines: u64,
    /// The last piece ended in a backslash that escapes the next byte.
    next_is_escaped: bool,
    last_byte: u8,
}

impl LineCounter {
    pub fn new() -> LineCounter {
        LineCounter {
            bytes: 0,
            lines: 0,
            next_is_escaped: false,
            last_byte: b'\n',
        }
    }

    pub fn add(&mut self, piece: &[u8]) {
        let Some(&last_byte) = piece.last() else {
            return;
        };
        let mut unescaped_from = if self.next_is_escaped { 1 } else { 0 };
        for at in memchr::memchr2_iter(b'\n', b'\\', piece) {
            if at < unescaped_from {
                continue;
            }
            if piece[at] == b'\n' {
                self.lines += 1;
            } else {
                unescaped_from = at + 2;
            }
        }
        self.next_is_escaped = unescaped_from > piece.len();
        self.bytes += piece.len() as u64;
        self.last_byte = last_byte;
    }

    pub fn ends_with_whole_line(&self) -> bool {
        self.last_byte == b'\n'
    }
}
