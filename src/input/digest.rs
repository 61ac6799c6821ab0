//! The SHA-256 of each input as it is stored, for the receipt. Other threads work it out beside the scan.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use ring::digest::{Context, SHA256};

use super::disk::open_regular;
use super::stream::Stream;
use crate::event::InputDigest;

const READ_BYTES: usize = 256 << 10;
/// How far the reading of a pipe may run ahead of its hashing.
const QUEUED_READS: usize = 16;

/// What can be read a second time.
pub enum Stored {
    OpenFile(File),
    File(PathBuf),
    Directory(PathBuf),
}

struct Job {
    stored: Stored,
    answer: Sender<String>,
}

struct Pending {
    name: String,
    /// It is closed without an answer if the input could not be read to its end.
    answer: Receiver<String>,
    /// For a stream: this has a message once the scan has read it to its end.
    end: Option<Receiver<()>>,
}

pub struct Digests {
    pending: Vec<Pending>,
    jobs: Sender<Job>,
}

impl Digests {
    pub fn start() -> io::Result<Digests> {
        let (jobs, queue) = unbounded::<Job>();
        std::thread::Builder::new().spawn(move || {
            for job in queue {
                if let Ok(digest) = digest_of(&job.stored) {
                    let _ = job.answer.send(digest);
                }
            }
        })?;
        Ok(Digests {
            pending: Vec::new(),
            jobs,
        })
    }

    pub fn add(&mut self, name: &str, stored: Stored) {
        let answer = self.expect(name, None);
        let _ = self.jobs.send(Job { stored, answer });
    }

    /// For what can be read only once. Gives a stream of the same bytes.
    pub fn add_stream(&mut self, name: &str, stream: Stream) -> io::Result<Stream> {
        let (end_sender, end) = bounded(1);
        let answer = self.expect(name, Some(end));
        let (copies, queue) = bounded::<Vec<u8>>(QUEUED_READS);
        std::thread::Builder::new().spawn(move || {
            let mut context = Context::new(&SHA256);
            for bytes in queue {
                if bytes.is_empty() {
                    let _ = answer.send(in_hexadecimal(context));
                    return;
                }
                context.update(&bytes);
            }
        })?;
        Ok(Box::new(Tee {
            stream,
            copies,
            end: end_sender,
        }))
    }

    fn expect(&mut self, name: &str, end: Option<Receiver<()>>) -> Sender<String> {
        let (sender, answer) = bounded(1);
        let name = name.to_owned();
        self.pending.push(Pending { name, answer, end });
        sender
    }

    /// Call it when the scan is over. It waits for what is still being hashed.
    pub fn finish(self) -> Vec<InputDigest> {
        let mut digests = Vec::new();
        for pending in self.pending {
            let is_whole = pending.end.is_none_or(|end| end.try_recv().is_ok());
            let mut sha256 = None;
            if is_whole {
                sha256 = pending.answer.recv().ok();
            }
            digests.push(InputDigest {
                file: pending.name,
                sha256,
            });
        }
        digests
    }
}

/// Passes a copy of all that is read to a hashing thread. An empty copy means the end.
struct Tee {
    stream: Stream,
    copies: Sender<Vec<u8>>,
    end: Sender<()>,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let length = self.stream.read(buffer)?;
        let _ = self.copies.send(buffer[..length].to_vec());
        if length == 0 {
            let _ = self.end.try_send(());
        }
        Ok(length)
    }
}

fn digest_of(stored: &Stored) -> io::Result<String> {
    match stored {
        Stored::OpenFile(file) => digest_of_file(file),
        Stored::File(path) => digest_of_file(&open_regular(path)?),
        Stored::Directory(path) => digest_of_directory(path),
    }
}

fn digest_of_file(file: &File) -> io::Result<String> {
    let mut context = Context::new(&SHA256);
    let mut buffer = vec![0; READ_BYTES];
    let mut offset = 0;
    loop {
        // The scan may share this descriptor, so its position must not move.
        let length = file.read_at(&mut buffer, offset)?;
        if length == 0 {
            return Ok(in_hexadecimal(context));
        }
        context.update(&buffer[..length]);
        offset += length as u64;
    }
}

/// The digest of what `LC_ALL=C sha256sum *` prints in the directory.
fn digest_of_directory(directory: &Path) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.path().is_file() && !entry.file_name().as_bytes().starts_with(b".") {
            names.push(entry.file_name());
        }
    }
    names.sort();
    let mut listing = Context::new(&SHA256);
    for name in names {
        let digest = digest_of_file(&open_regular(&directory.join(&name))?)?;
        listing.update(&[digest.as_bytes(), b"  ", name.as_bytes(), b"\n"].concat());
    }
    Ok(in_hexadecimal(listing))
}

fn in_hexadecimal(context: Context) -> String {
    let digest = context.finish();
    let bytes = digest.as_ref().iter();
    bytes.map(|byte| format!("{byte:02x}")).collect()
}
