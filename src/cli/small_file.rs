//! Reads an option file, a password or a certificate into memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The limit is for a path such as `/dev/zero`.
const MAX_BYTES: u64 = 4 << 20;

pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Some editors put a byte order mark at the start of a file. It is not part of the text.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(path)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}
