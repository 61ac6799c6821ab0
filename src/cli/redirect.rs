//! Finds the file behind `< dump.sql`, so that errors can name it and its `source` lines can find their files.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// `None` unless opening the path gives just what standard input would. Under `sudo -u` it may not open at all.
pub fn redirected_file() -> Option<PathBuf> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    let given = input.metadata().ok()?;
    if !given.is_file() || input.stream_position().ok()? != 0 {
        return None;
    }
    let path = fs::canonicalize("/dev/stdin").ok()?;
    let found = File::open(&path).ok()?.metadata().ok()?;
    ((found.dev(), found.ino()) == (given.dev(), given.ino())).then_some(path)
}
