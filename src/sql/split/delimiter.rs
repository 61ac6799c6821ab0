//! What ends a statement.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Delimiter {
    bytes: [u8; 16],
    len: u8,
}

impl Delimiter {
    pub const SEMICOLON: Delimiter = Delimiter {
        bytes: *b";...............",
        len: 1,
    };
    /// mydumper's rule for stored programs: only a semicolon directly before a line end counts.
    pub const LINE_END: Delimiter = Delimiter {
        bytes: *b";\n..............",
        len: 2,
    };

    /// `None` if the text is empty, is too long, or holds a backslash, which the client forbids.
    pub(super) fn new(text: &[u8]) -> Option<Delimiter> {
        if text.is_empty() || text.contains(&b'\\') {
            return None;
        }
        let mut bytes = [b'.'; 16];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(Delimiter {
            bytes,
            len: text.len() as u8,
        })
    }

    pub(super) fn first_byte(&self) -> u8 {
        self.bytes[0]
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}
