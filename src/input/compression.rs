//! The kinds of compression that restow undoes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::stream::Stream;

const FILE_SUFFIXES: [&str; 5] = [".gz", ".zst", ".zstd", ".xz", ".snappy"];

/// The largest window that zstd supports, as a power of two. By default the decoder refuses the large
/// windows that `zstd --long` writes.
const ZSTD_WINDOW_LOG_MAX: u32 = if cfg!(target_pointer_width = "64") {
    31
} else {
    30
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Snappy,
}

impl Compression {
    /// Recognises compression by a file's first bytes. The file's name plays no part.
    pub fn detect(head: &[u8]) -> Option<Compression> {
        match head {
            [0x1F, 0x8B, ..] => Some(Compression::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Compression::Zstd),
            // pzstd starts with a skippable frame.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Compression::Zstd),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Compression::Xz),
            [0xFF, 6, 0, 0, b's', b'N', b'a', b'P', ..] => Some(Compression::Snappy),
            _ => None,
        }
    }

    /// Each decoder reads on to the end of the input, because `cat a.gz b.gz` is a valid file too.
    pub fn decompress(self, input: BufReader<Stream>) -> io::Result<Stream> {
        match self {
            Compression::Gzip => Ok(Box::new(GzipMembers(Some(GzDecoder::new(input))))),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG_MAX)?;
                Ok(Box::new(decoder))
            }
            Compression::Xz => {
                let allow_multiple_streams = true;
                let decoder = lzma_rust2::XzReader::new(input, allow_multiple_streams);
                Ok(Box::new(decoder))
            }
            Compression::Snappy => Ok(Box::new(snap::read::FrameDecoder::new(input))),
        }
    }
}

/// Reads one member after another, and then any zeros with which a tape or a block device has padded the
/// file. gzip passes over those too, and flate2's own reader of several members does not.
struct GzipMembers(Option<GzDecoder<BufReader<Stream>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let next_byte = member.get_mut().fill_buf()?.first().copied();
            if matches!(next_byte, None | Some(0)) {
                read_padding(member.get_mut())?;
                self.0 = None;
            } else {
                self.0 = self
                    .0
                    .take()
                    .map(|member| GzDecoder::new(member.into_inner()));
            }
        }
        Ok(0)
    }
}

fn read_padding(input: &mut BufReader<Stream>) -> io::Result<()> {
    for byte in input.bytes() {
        if byte? != 0 {
            let cause = "there is a gap of zero bytes in it";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
    }
    Ok(())
}

/// A file's name without the suffix that a compressor added to it.
pub fn without_suffix(file_name: &str) -> &str {
    let lowercase_name = file_name.to_ascii_lowercase();
    for suffix in FILE_SUFFIXES {
        if lowercase_name.ends_with(suffix) {
            return &file_name[..file_name.len() - suffix.len()];
        }
    }
    file_name
}
