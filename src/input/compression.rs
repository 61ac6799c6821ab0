//! The kinds of compression that restow undoes.

use std::io::{self, BufRead, BufReader, Read};

use super::inflate::{GzipMembers, Padding};
use super::stream::Stream;

const FILE_SUFFIXES: [&str; 7] = [".gz", ".zst", ".zstd", ".xz", ".snappy", ".bz2", ".lz4"];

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
    Bzip2,
    Lz4,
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
            // Text can start with these letters too, so the mark of the first block, or of the end, must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, ..] => {
                Some(Compression::Bzip2)
            }
            // The second is the legacy frame, which `lz4 -l` writes.
            [0x04, 0x22, 0x4D, 0x18, ..] | [0x02, 0x21, 0x4C, 0x18, ..] => Some(Compression::Lz4),
            _ => None,
        }
    }

    /// Whether its decoder fails on input that ends anywhere but at the end of a member.
    pub fn notices_any_cut(self) -> bool {
        !matches!(self, Compression::Snappy | Compression::Lz4)
    }

    /// Each decoder reads on to the end of the input, because `cat a.gz b.gz` is a valid file too.
    pub fn decompress(self, input: BufReader<Stream>, padding: Padding) -> io::Result<Stream> {
        match self {
            Compression::Gzip => Ok(Box::new(GzipMembers::new(input, padding))),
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
            Compression::Bzip2 => Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(input))),
            Compression::Lz4 => Ok(Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(
                input,
            )))),
        }
    }
}

/// Reads one frame after another. The library's reader reports an end after each.
struct Lz4Frames(lz4_flex::frame::FrameDecoder<BufReader<Stream>>);

impl Read for Lz4Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_input_used_up = self.0.get_mut().fill_buf()?.is_empty();
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || is_input_used_up {
                return Ok(length);
            }
        }
    }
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
