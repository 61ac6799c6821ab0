//! The few facts of the MySQL protocol that the proxy needs.

use std::io::{self, Read};

pub const COM_QUIT: u8 = 1;
pub const COM_QUERY: u8 = 3;
pub const COM_PING: u8 = 14;
pub const COM_STMT_PREPARE: u8 = 22;
pub const COM_STMT_CLOSE: u8 = 25;
pub const COM_STMT_BULK_EXECUTE: u8 = 250;

const MAX_FRAME: usize = 0xff_ffff;
const MORE_RESULTS: u8 = 8;

/// Capabilities that would change the framing: compression, TLS, results without EOF packets, optional
/// metadata, zstd, query attributes.
const STRUCK: [u8; 4] = (1u32 << 5 | 1 << 11 | 1 << 24 | 1 << 25 | 1 << 26 | 1 << 27).to_le_bytes();

pub struct Packet {
    pub sequence: u8,
    pub body: Vec<u8>,
}

impl Packet {
    /// Reads one packet, joining the frames of a long one.
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let (mut first, mut body) = (None, Vec::new());
        loop {
            let mut header = [0; 4];
            from.read_exact(&mut header)?;
            let sequence = *first.get_or_insert(header[3]);
            let length = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            let start = body.len();
            body.resize(start + length, 0);
            from.read_exact(&mut body[start..])?;
            if length < MAX_FRAME {
                return Ok(Self { sequence, body });
            }
        }
    }

    pub fn query(sql: &[u8]) -> Self {
        Self {
            sequence: 0,
            body: [&[COM_QUERY], sql].concat(),
        }
    }

    pub fn error(sequence: u8, code: u16) -> Self {
        Self {
            sequence,
            body: [
                &[0xff][..],
                &code.to_le_bytes(),
                b"#HY000injected by the proxy",
            ]
            .concat(),
        }
    }

    pub fn append_to(&self, out: &mut Vec<u8>) {
        // A body that fills its last frame is closed by an empty one.
        let closing = self.body.len().is_multiple_of(MAX_FRAME).then_some(&[][..]);
        for (n, frame) in self.body.chunks(MAX_FRAME).chain(closing).enumerate() {
            out.extend_from_slice(&(frame.len() as u32).to_le_bytes()[..3]);
            out.push(self.sequence.wrapping_add(n as u8));
            out.extend_from_slice(frame);
        }
    }

    /// Strikes the capabilities from the server's greeting. A refusal in its place is left as it is.
    pub fn strike_from_greeting(&mut self) {
        if let (Some(10), Some(version_end)) = (self.body.first(), memchr::memchr(0, &self.body)) {
            let low = version_end + 14;
            self.strike([low, low + 1, low + 5, low + 6]);
        }
    }

    /// Changes the last byte of ed25519's or parsec's challenge, and leaves any other packet alone.
    pub fn spoil_challenge(&mut self) {
        if self.body.starts_with(b"\xfeclient_ed25519\0") {
            *self.body.last_mut().unwrap() ^= 1;
        }
        if self.body.starts_with(b"\xfeparsec\0") {
            *self.body.last_mut().unwrap() = 0;
        }
    }

    /// Some clients claim capabilities that the greeting did not offer.
    pub fn strike_from_login(&mut self) {
        self.strike([0, 1, 2, 3]);
    }

    /// Strikes MariaDB's own capabilities from its greeting, as a proxy does that knows only MySQL's protocol.
    pub fn strike_bulk_from_greeting(&mut self) {
        if let Some(version_end) = memchr::memchr(0, &self.body)
            && let Some(capabilities) = self.body.get_mut(version_end + 28..version_end + 32)
        {
            capabilities.fill(0);
        }
    }

    fn strike(&mut self, offsets: [usize; 4]) {
        for (offset, bits) in offsets.into_iter().zip(STRUCK) {
            if let Some(byte) = self.body.get_mut(offset) {
                *byte &= !bits;
            }
        }
    }
}

/// Follows the reply to one query, which may hold many results.
#[derive(Clone, Copy, Default)]
pub enum Reply {
    #[default]
    Start,
    Columns,
    Rows,
}

impl Reply {
    /// Takes the next packet and says whether it was the last.
    pub fn ends_with(&mut self, body: &[u8]) -> bool {
        let status = match (*self, body) {
            // MariaDB's progress report is dressed as an error.
            (_, [0xff, 0xff, 0xff, ..]) => return false,
            (_, [0xff, ..]) => return true,
            (Self::Start, [0, rest @ ..]) => skip_integer(skip_integer(rest))[0],
            // The server asks for a local file, and answers once it has it.
            (Self::Start, [0xfb, ..]) => return false,
            (Self::Start, _) => {
                *self = Self::Columns;
                return false;
            }
            (Self::Columns, [0xfe, _, _, _, _]) => {
                *self = Self::Rows;
                return false;
            }
            (Self::Rows, [0xfe, _, _, status, _]) => *status,
            _ => return false,
        };
        *self = Self::Start;
        status & MORE_RESULTS == 0
    }
}

fn skip_integer(bytes: &[u8]) -> &[u8] {
    match bytes[0] {
        0xfc => &bytes[3..],
        0xfd => &bytes[4..],
        0xfe => &bytes[9..],
        _ => &bytes[1..],
    }
}
