//! Decides which layers of compression and UTF-16 come off a file, and takes them off.

use std::io::BufReader;

use encoding_rs::Encoding;

use super::compression::Compression;
use super::stream::{self, BUFFER_BYTES, Stream};
use super::{members, utf16};

/// Compressing twice is a common accident. The limit stops a file that unpacks to itself.
const MAX_LAYERS: usize = 4;
/// Enough for every magic number, and for a dumper's banner in UTF-16.
const HEAD_BYTES: usize = 512;
/// Enough for `is_needed`.
pub const MAGIC_BYTES: usize = 8;

/// What a file's bytes are for, which decides how far they are decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// Statements, or CSV that restow reads itself. They are decompressed, and converted from UTF-16.
    Text,
    /// Rows that a dump directory loads. They are decompressed, and otherwise left as they are.
    Rows,
    /// Rows that a script loads. They stay exactly as the client would send them.
    Raw,
}

enum Layer {
    Compressed(Compression),
    Utf16(&'static Encoding),
}

/// The outermost layer that must come off a file which starts with `head`.
fn outer_layer(head: &[u8], content: Content) -> Option<Layer> {
    if content == Content::Raw {
        return None;
    }
    if let Some(compression) = Compression::detect(head) {
        return Some(Layer::Compressed(compression));
    }
    if content == Content::Text {
        return utf16::detect(head).map(Layer::Utf16);
    }
    None
}

/// Whether `decode` would change a file that starts with `head`.
pub fn is_needed(head: &[u8], content: Content) -> bool {
    outer_layer(head, content).is_some()
}

pub struct Decoded {
    pub stream: Stream,
    /// It was UTF-16, and is now UTF-8.
    pub is_transcoded: bool,
}

pub fn decode(mut stream: Stream, content: Content) -> Decoded {
    let mut is_transcoded = false;
    for _ in 0..MAX_LAYERS {
        let (head, rewound) = stream::peek(stream, HEAD_BYTES);
        stream = rewound;
        let Some(layer) = outer_layer(&head, content) else {
            break;
        };
        stream = match layer {
            Layer::Compressed(compression) => members::decompress(compression, stream),
            Layer::Utf16(encoding) => {
                is_transcoded = true;
                utf16::to_utf8(
                    BufReader::with_capacity(BUFFER_BYTES, stream),
                    encoding,
                    &head,
                )
            }
        };
    }
    Decoded {
        stream,
        is_transcoded,
    }
}
