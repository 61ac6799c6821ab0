//! Converts UTF-16 to UTF-8. PowerShell's `>` saves a dump as UTF-16, which no server reads.

use std::io::{self, BufRead, BufReader};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};

use super::stream::{self, Converter, Stream};

const DUMPER_BANNERS: [&str; 3] = ["-- MySQL dump", "-- MariaDB dump", "/*M!999999"];

/// Recognises UTF-16 by its byte order mark, or by two ASCII characters at the start.
pub fn detect(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        // The mark of UTF-32 begins with the mark of UTF-16.
        [0xFF, 0xFE, 0, 0, ..] => None,
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// `head` is a copy of the first bytes of `input`.
pub fn to_utf8(input: BufReader<Stream>, encoding: &'static Encoding, head: &[u8]) -> Stream {
    let text = stream::from_converter(Utf16Converter {
        input,
        decoder: Some(encoding.new_decoder_without_bom_handling()),
    });
    let (start, _) = encoding.decode_without_bom_handling(head);
    if DUMPER_BANNERS.iter().any(|banner| start.contains(banner)) {
        stream::from_converter(LineFeedRestorer(BufReader::new(text)))
    } else {
        text
    }
}

struct Utf16Converter {
    input: BufReader<Stream>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
}

impl Converter for Utf16Converter {
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        while output.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.input.fill_buf()?;
            let is_end = bytes.is_empty();
            // This is room for any text that the bytes can hold.
            output.resize(2 * bytes.len() + 8, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, output, is_end);
            output.truncate(written);
            self.input.consume(read);
            if is_end {
                self.decoder = None;
            }
            match result {
                DecoderResult::Malformed(..) if is_end => {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                DecoderResult::Malformed(..) => {
                    return Err(io::Error::new(io::ErrorKind::InvalidData, "invalid UTF-16"));
                }
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
        }
        Ok(())
    }
}

/// PowerShell puts a carriage return before every line feed of a dumper's output, even in the bodies of
/// routines. This takes them out again. A file written by hand keeps its line ends.
struct LineFeedRestorer(BufReader<Stream>);

impl Converter for LineFeedRestorer {
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        self.0.read_until(b'\n', output)?;
        if output.ends_with(b"\r\n") {
            output.remove(output.len() - 2);
        }
        Ok(())
    }
}
