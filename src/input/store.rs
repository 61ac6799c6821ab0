//! Every file of the input, readable at any offset by any thread.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::decode::{self, Encoding, Stream};
use super::spool::{BLOCK, Block, Spool};
use crate::error::{Location, Problem, Result};

pub use super::decode::Content;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u32);

/// A place in the input, after decompression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: FileId,
    pub offset: u64,
    pub line: u64,
}

impl Position {
    pub fn start_of(file: FileId) -> Position {
        Position {
            file,
            offset: 0,
            line: 1,
        }
    }
}

/// What must stay the same between planning a file and loading it.
#[derive(PartialEq, Eq)]
struct Stamp([i64; 4]);

impl Stamp {
    fn of(file: &File) -> io::Result<Stamp> {
        let meta = file.metadata()?;
        Ok(Stamp([
            meta.ino() as i64,
            meta.len() as i64,
            meta.mtime(),
            meta.mtime_nsec(),
        ]))
    }
}

enum Backing {
    Memory(Vec<u8>),
    /// A directory can have more files than a process may keep open, so its files are opened per read.
    Disk(Option<File>, Stamp),
    Spooled(Box<Mutex<Spooled>>),
}

/// A stream, pulled into the spool as far as it has been read.
struct Spooled {
    stream: Option<Stream>,
    undecoded: Option<Content>,
    blocks: Vec<Block>,
    cut: bool,
}

struct Entry {
    name: String,
    path: Option<PathBuf>,
    backing: Backing,
    /// The next file goes on where this one ends, as with `cat`.
    joined: bool,
}

/// The spool's block that a reader used last.
#[derive(Default)]
pub struct Cache(Option<(Block, Vec<u8>)>);

#[derive(Default)]
pub struct Store {
    files: Vec<Entry>,
    spool: Spool,
}

pub(super) fn unreadable(name: impl std::fmt::Display, error: &io::Error) -> Problem {
    Problem::refused(format!("cannot read {name}: {error}"))
}

impl Store {
    /// Opens a file that the user named, or standard input for `-`. It stays open.
    pub fn open_input(&mut self, path: &Path) -> Result<FileId> {
        if path != Path::new("-") {
            return self.add_file(
                path.display().to_string(),
                Some(path),
                File::open(path),
                Content::Sql,
                true,
            );
        }
        let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        self.add_file("standard input".into(), None, stdin, Content::Sql, true)
    }

    pub fn open(&mut self, path: &Path, content: Content) -> Result<FileId> {
        self.add_file(
            path.display().to_string(),
            Some(path),
            open_regular(path),
            content,
            false,
        )
    }

    fn add_file(
        &mut self,
        name: String,
        path: Option<&Path>,
        file: io::Result<File>,
        content: Content,
        keep_open: bool,
    ) -> Result<FileId> {
        let backing = file.and_then(|mut file| {
            if file.metadata()?.is_file() && file.stream_position()? == 0 {
                let mut head = [0; 8];
                let length = file.read_at(&mut head, 0)?;
                if !content.undoes(Encoding::of(&head[..length])) {
                    let stamp = Stamp::of(&file)?;
                    return Ok(Backing::Disk(keep_open.then_some(file), stamp));
                }
            }
            Ok(spooled(Box::new(file), Some(content)))
        });
        let backing = backing.map_err(|error| unreadable(&name, &error))?;
        Ok(self.add(name, path, backing))
    }

    pub(super) fn add_stream(&mut self, path: &Path, stream: Stream) -> FileId {
        self.add(
            path.display().to_string(),
            Some(path),
            spooled(stream, None),
        )
    }

    /// Adds statements of restow's own making, which stand in for what a format only implies.
    pub fn add_text(&mut self, name: &str, text: String) -> FileId {
        self.add(name.into(), None, Backing::Memory(text.into_bytes()))
    }

    fn add(&mut self, name: String, path: Option<&Path>, backing: Backing) -> FileId {
        self.files.push(Entry {
            name,
            path: path.map(Path::to_owned),
            backing,
            joined: false,
        });
        FileId(self.files.len() as u32 - 1)
    }

    /// Makes the file that is added next a continuation of this one.
    pub(super) fn join(&mut self, file: FileId) {
        self.files[file.0 as usize].joined = true;
    }

    fn entry(&self, file: FileId) -> &Entry {
        &self.files[file.0 as usize]
    }

    pub(super) fn continuation(&self, file: FileId) -> Option<FileId> {
        self.entry(file).joined.then_some(FileId(file.0 + 1))
    }

    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.entry(file).path.as_deref()
    }

    pub fn locate(&self, at: Position) -> Location {
        Location {
            file: self.entry(at.file).name.clone(),
            line: at.line,
        }
    }

    /// Whether the file turned out to be a compressed stream that stops before its end.
    pub fn is_cut(&self, file: FileId) -> bool {
        matches!(&self.entry(file).backing, Backing::Spooled(state) if state.lock().is_ok_and(|state| state.cut))
    }

    /// Refuses a file that is in a format which restow does not read.
    pub fn check_format(&self, file: FileId) -> Result<()> {
        let mut head = [0; decode::HEAD];
        let length = self.read_at(file, 0, &mut head, &mut Cache::default())?;
        let Some((format, hint)) = decode::foreign_format(&head[..length]) else {
            return Ok(());
        };
        let message = format!("the input is {format}, which restow does not read");
        Err(Problem::refused(message)
            .at(self.locate(Position::start_of(file)))
            .hint(hint))
    }

    /// Reads some bytes; none at the end of the file.
    pub fn read_at(
        &self,
        file: FileId,
        offset: u64,
        buffer: &mut [u8],
        cache: &mut Cache,
    ) -> Result<usize> {
        let entry = self.entry(file);
        let fault = |error| unreadable(&entry.name, &error);
        let mut copy = |bytes: &[u8], from: u64| {
            let rest = bytes.get(from as usize..).unwrap_or_default();
            let length = rest.len().min(buffer.len());
            buffer[..length].copy_from_slice(&rest[..length]);
            length
        };
        match &entry.backing {
            Backing::Memory(bytes) => Ok(copy(bytes, offset)),
            Backing::Disk(kept, stamp) => {
                let opened;
                let handle = match kept {
                    Some(handle) => handle,
                    None => {
                        opened = open_regular(entry.path.as_deref().unwrap_or(Path::new("")))
                            .map_err(fault)?;
                        &opened
                    }
                };
                let length = handle.read_at(buffer, offset).map_err(fault)?;
                if Stamp::of(handle).map_err(fault)? != *stamp {
                    return Err(Problem::refused(format!(
                        "{} changed while it was being read",
                        entry.name
                    )));
                }
                Ok(length)
            }
            Backing::Spooled(state) => {
                let index = (offset / BLOCK as u64) as usize;
                let block = {
                    let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
                    while state.blocks.len() <= index && state.stream.is_some() {
                        self.pull(&mut state, &entry.name, cache)?;
                    }
                    state.blocks.get(index).copied()
                };
                let Some(block) = block else { return Ok(0) };
                if cache.0.as_ref().is_none_or(|(held, _)| *held != block) {
                    cache.0 = Some((block, self.spool.get(block).map_err(fault)?));
                }
                Ok(cache
                    .0
                    .as_ref()
                    .map_or(0, |(_, bytes)| copy(bytes, offset % BLOCK as u64)))
            }
        }
    }

    /// Passes a whole file to `each`, piece by piece.
    pub fn read_all(&self, file: FileId, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut buffer, mut cache, mut offset) = (vec![0; BLOCK], Cache::default(), 0);
        while let length @ 1.. = self.read_at(file, offset, &mut buffer, &mut cache)? {
            each(&buffer[..length])?;
            offset += length as u64;
        }
        Ok(())
    }

    /// Moves one more block from a stream to the spool.
    fn pull(&self, state: &mut Spooled, name: &str, cache: &mut Cache) -> Result<()> {
        let Some(mut stream) = state.stream.take() else {
            return Ok(());
        };
        if let Some(content) = state.undecoded.take() {
            stream = decode::decode(stream, content).map_err(|error| unreadable(name, &error))?;
        }
        let mut bytes = Vec::with_capacity(BLOCK);
        match stream.by_ref().take(BLOCK as u64).read_to_end(&mut bytes) {
            Ok(BLOCK) => state.stream = Some(stream),
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => state.cut = true,
            Err(error) => return Err(Problem::refused(format!("{name} is damaged: {error}"))),
        }
        let block = self.spool.put(&bytes).map_err(|error| {
            let folder = std::env::temp_dir();
            Problem::refused(format!(
                "cannot keep a temporary copy of {name} in {}: {error}",
                folder.display()
            ))
            .hint(
                "point TMPDIR at a folder with room for the compressed dump, or give a plain file",
            )
        })?;
        state.blocks.push(block);
        cache.0 = Some((block, bytes));
        Ok(())
    }
}

fn spooled(stream: Stream, undecoded: Option<Content>) -> Backing {
    Backing::Spooled(Box::new(Mutex::new(Spooled {
        stream: Some(stream),
        undecoded,
        blocks: Vec::new(),
        cut: false,
    })))
}

/// Opens a file that a dump names or holds. A pipe or device there could block for ever.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}
