//! `.mylogin.cnf`, the option file that `mysql_config_editor` writes. It holds its own key, so the encryption
//! only keeps passwords from a passing glance.
//!
//! The file has four unused bytes, the key, and then each line: its length in four bytes, and its text in
//! AES-128-ECB with PKCS #7 padding.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use aes::Aes128;
use aes::cipher::{Array, BlockCipherDecrypt, KeyInit};

use crate::cli::small_file;

const UNUSED_BYTES: usize = 4;
const STORED_KEY_BYTES: usize = 20;
const BLOCK_BYTES: usize = 16;
/// The client ignores the file if it has any of these permissions.
const BEYOND_OWNERS_READ_AND_WRITE: u32 = 0o177;

pub fn path() -> Option<PathBuf> {
    if let Some(path) = env::var_os("MYSQL_TEST_LOGIN_FILE") {
        return Some(path.into());
    }
    Some(Path::new(&env::var_os("HOME")?).join(".mylogin.cnf"))
}

/// The file's text, which is empty if there is no file. An error says why it cannot be used.
pub fn read(path: &Path) -> Result<String, String> {
    let Ok(metadata) = fs::metadata(path) else {
        return Ok(String::new());
    };
    if !metadata.is_file() || metadata.len() == 0 {
        return Ok(String::new());
    }
    if metadata.permissions().mode() & BEYOND_OWNERS_READ_AND_WRITE != 0 {
        return Err("its permissions are more than 600".into());
    }
    let bytes = small_file::read_bytes(path).map_err(|error| error.to_string())?;
    decrypt(&bytes).ok_or_else(|| "it is damaged".into())
}

fn decrypt(file: &[u8]) -> Option<String> {
    let (stored_key, mut rest) = file
        .get(UNUSED_BYTES..)?
        .split_at_checked(STORED_KEY_BYTES)?;
    let mut key = [0; BLOCK_BYTES];
    for (index, byte) in stored_key.iter().enumerate() {
        key[index % BLOCK_BYTES] ^= byte;
    }
    let cipher = Aes128::new(&Array::from(key));

    let mut text = Vec::new();
    while !rest.is_empty() {
        let (length, after_length) = rest.split_first_chunk()?;
        let (line, after_line) =
            after_length.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        text.extend(decrypt_line(line, &cipher)?);
        rest = after_line;
    }
    Some(String::from_utf8_lossy(&text).into_owned())
}

fn decrypt_line(encrypted: &[u8], cipher: &Aes128) -> Option<Vec<u8>> {
    let (blocks, []) = encrypted.as_chunks::<BLOCK_BYTES>() else {
        return None;
    };
    let mut line = Vec::new();
    for &block in blocks {
        let mut block = Array::from(block);
        cipher.decrypt_block(&mut block);
        line.extend(block);
    }
    let padding = usize::from(*line.last()?);
    if !(1..=BLOCK_BYTES).contains(&padding) {
        return None;
    }
    line.truncate(line.len() - padding);
    Some(line)
}
