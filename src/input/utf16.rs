//! Converts UTF-16 to UTF-8. PowerShell's `>` saves a dump as UTF-16, which no server reads.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use super::stream::{self, Converter, Stream};

const CHUNK_BYTES: usize = 64 << 10;
const HIGH_SURROGATES: Range<u16> = 0xD800..0xDC00;
const DUMPER_BANNERS: [&[u8]; 3] = [b"-- MySQL dump", b"-- MariaDB dump", b"/*M!999999"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    LittleEndian,
    BigEndian,
}

/// Recognises UTF-16 by its byte order mark, or by two ASCII characters at the start.
pub fn detect(head: &[u8]) -> Option<ByteOrder> {
    match head {
        // The mark of UTF-32 begins with the mark of UTF-16.
        [0xFF, 0xFE, 0, 0, ..] => None,
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(ByteOrder::LittleEndian),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(ByteOrder::BigEndian),
        _ => None,
    }
}

/// `head` is a copy of the first bytes of `input`.
pub fn to_utf8(input: BufReader<Stream>, byte_order: ByteOrder, head: &[u8]) -> Stream {
    stream::from_converter(Utf16Converter {
        input,
        byte_order,
        restores_line_feeds: has_dumper_banner(head),
        holds_carriage_return: false,
    })
}

fn has_dumper_banner(head: &[u8]) -> bool {
    let mut ascii = head.to_vec();
    ascii.retain(|&byte| byte != 0);
    DUMPER_BANNERS
        .iter()
        .any(|banner| memchr::memmem::find(&ascii, banner).is_some())
}

struct Utf16Converter {
    input: BufReader<Stream>,
    byte_order: ByteOrder,
    /// PowerShell puts a carriage return before every line feed of a dumper's output, even in the
    /// bodies of routines. Those are removed again. A file written by hand keeps its line ends.
    restores_line_feeds: bool,
    /// The last character was a carriage return, and the next one decides whether it is written.
    holds_carriage_return: bool,
}

impl Utf16Converter {
    fn read_code_unit(&mut self) -> io::Result<u16> {
        let mut bytes = [0; 2];
        self.input.read_exact(&mut bytes)?;
        match self.byte_order {
            ByteOrder::LittleEndian => Ok(u16::from_le_bytes(bytes)),
            ByteOrder::BigEndian => Ok(u16::from_be_bytes(bytes)),
        }
    }

    fn read_character(&mut self) -> io::Result<char> {
        let first = self.read_code_unit()?;
        let character = if HIGH_SURROGATES.contains(&first) {
            let second = self.read_code_unit()?;
            char::decode_utf16([first, second])
                .next()
                .and_then(Result::ok)
        } else {
            char::from_u32(first.into())
        };
        character.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "invalid UTF-16"))
    }
}

impl Converter for Utf16Converter {
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        while output.len() < CHUNK_BYTES && !self.input.fill_buf()?.is_empty() {
            let character = self.read_character()?;
            if self.holds_carriage_return && character != '\n' {
                output.push(b'\r');
            }
            self.holds_carriage_return = self.restores_line_feeds && character == '\r';
            if !self.holds_carriage_return {
                output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        Ok(())
    }
}
