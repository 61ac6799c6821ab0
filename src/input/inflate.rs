//! Deflate and gzip, by zlib-rs.

use std::io::{self, BufRead, BufReader, Read};

use zlib_rs::{Inflate, InflateFlush, Status};

use super::stream::Stream;

const WINDOW_BITS: u8 = 15;
/// Added to those, it asks for gzip's header and trailer. The checksum and the length in that are checked.
const GZIP_WRAPPER: u8 = 16;

/// One deflate stream. What follows it stays in the input.
pub struct Inflater {
    input: BufReader<Stream>,
    state: Inflate,
    has_ended: bool,
}

impl Inflater {
    /// As a zip archive holds it.
    pub fn raw(input: BufReader<Stream>) -> Inflater {
        Inflater {
            input,
            state: Inflate::new(false, WINDOW_BITS),
            has_ended: false,
        }
    }
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && !buffer.is_empty() {
            let input = self.input.fill_buf()?;
            let is_input_used_up = input.is_empty();
            let (read_before, written_before) = (self.state.total_in(), self.state.total_out());
            let result = self.state.decompress(input, buffer, InflateFlush::NoFlush);
            let status = result.map_err(|error| {
                let cause = self.state.error_message().unwrap_or(error.as_str());
                io::Error::new(io::ErrorKind::InvalidData, cause)
            })?;
            self.input
                .consume((self.state.total_in() - read_before) as usize);
            self.has_ended = status == Status::StreamEnd;
            let written = (self.state.total_out() - written_before) as usize;
            if written > 0 {
                return Ok(written);
            }
            if is_input_used_up && !self.has_ended {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}

/// Whether zeros may follow the last member, as when a tape or a block device has padded the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    Allowed,
    Refused,
}

/// Reads one member after another.
pub struct GzipMembers {
    member: Inflater,
    padding: Padding,
}

impl GzipMembers {
    pub fn new(input: BufReader<Stream>, padding: Padding) -> GzipMembers {
        let member = Inflater {
            input,
            state: gzip_state(),
            has_ended: false,
        };
        GzipMembers { member, padding }
    }

    fn read_padding(&mut self) -> io::Result<()> {
        for byte in self.member.input.by_ref().bytes() {
            if byte? != 0 || self.padding == Padding::Refused {
                let cause = "there is a gap of zero bytes in it";
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
        }
        Ok(())
    }
}

fn gzip_state() -> Inflate {
    Inflate::new(true, GZIP_WRAPPER + WINDOW_BITS)
}

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if matches!(self.member.input.fill_buf()?.first(), None | Some(0)) {
                self.read_padding()?;
                return Ok(0);
            }
            self.member.state = gzip_state();
            self.member.has_ended = false;
        }
    }
}
