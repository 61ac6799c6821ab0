//! Every file of the input, readable at any offset, by any thread, and as often as needed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::digest::{Digests, Stored};
use super::disk::{DiskFile, open_regular, unreadable};
use super::spool::{BLOCK_BYTES, Spool};
use super::spooled_stream::SpooledStream;
use super::stream::Stream;
use super::{decode, foreign};
use crate::error::{Location, Problem, Result};
use crate::event::InputDigest;

pub use super::decode::Content;
pub use super::format::csv::{Columns, CsvFile};
pub use super::spooled_stream::Cache;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u32);

/// A place in the input, after decompression. A large plan holds millions, so it has no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
pub struct Position {
    pub file: FileId,
    pub offset: u64,
    /// Counted from 1.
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

/// Where a file's bytes are kept.
enum Backing {
    Memory(Vec<u8>),
    Disk(DiskFile),
    Spooled(SpooledStream),
    /// Statements that restow makes of the file.
    Converted(SpooledStream, Arc<CsvFile>),
}

#[derive(Clone)]
struct Entry {
    /// What messages call the file.
    name: String,
    path: Option<PathBuf>,
    backing: Arc<Backing>,
    /// The file that goes on where this one ends, as with `cat`.
    continuation: Option<FileId>,
}

#[derive(Default)]
pub struct Store {
    files: Vec<Entry>,
    spool: Arc<Spool>,
    /// The files that a dump names or holds. Another scan finds them here, and spools none again.
    opened: HashMap<(PathBuf, Content), FileId>,
    converted: HashMap<PathBuf, FileId>,
    /// `None` if nobody wants them.
    digests: Option<Digests>,
    /// Those among the inputs. Each has one digest for all its files.
    directories: Vec<PathBuf>,
}

impl Store {
    /// A store that works out the SHA-256 of what it is given.
    pub fn with_digests() -> Result<Store> {
        let digests = Digests::start()
            .map_err(|error| Problem::failed(format!("cannot start a thread: {error}")))?;
        Ok(Store {
            digests: Some(digests),
            ..Store::default()
        })
    }

    /// A store of the same files under the same ids, for another scan.
    pub fn share(&self) -> Store {
        Store {
            files: self.files.clone(),
            spool: self.spool.clone(),
            opened: self.opened.clone(),
            converted: self.converted.clone(),
            ..Store::default()
        }
    }

    /// Call it once, after the scan.
    pub fn take_digests(&mut self) -> Vec<InputDigest> {
        self.digests.take().map(Digests::finish).unwrap_or_default()
    }

    /// Notes a directory that the user named.
    pub(super) fn note_directory(&mut self, path: &Path) {
        if let Some(digests) = &mut self.digests {
            let name = path.display().to_string();
            digests.add(&name, Stored::Directory(path.to_owned()));
            self.directories.push(path.to_owned());
            self.directories.extend(path.canonicalize());
        }
    }

    /// Opens a file that the user named, or standard input for `-`. It may be a pipe, and it stays open.
    pub fn open_input(&mut self, path: &Path) -> Result<FileId> {
        if path == Path::new("-") {
            let name = "standard input";
            let backing = open_standard_input()
                .and_then(|file| self.backing_for_input(name, file))
                .map_err(|error| unreadable(name, &error))?;
            return Ok(self.add_without_path(name, backing));
        }
        let backing = File::open(path)
            .and_then(|file| self.backing_for_input(&path.display().to_string(), file))
            .map_err(|error| unreadable(path.display(), &error))?;
        Ok(self.add_with_path(path, backing))
    }

    fn backing_for_input(&mut self, name: &str, mut file: File) -> io::Result<Backing> {
        if can_be_read_in_place(&mut file, Content::Text)? {
            if let Some(digests) = &mut self.digests {
                digests.add(name, Stored::OpenFile(file.try_clone()?));
            }
            return Ok(Backing::Disk(DiskFile::kept_open(file)?));
        }
        let mut stream: Stream = Box::new(file);
        if let Some(digests) = &mut self.digests {
            stream = digests.add_stream(name, stream)?;
        }
        let stream = SpooledStream::undecoded(stream, Content::Text);
        Ok(Backing::Spooled(stream))
    }

    /// Opens a file that a dump names or holds. It must be a regular file.
    pub fn open(&mut self, path: &Path, content: Content) -> Result<FileId> {
        let key = (path.to_owned(), content);
        if let Some(&file) = self.opened.get(&key) {
            return Ok(file);
        }
        let backing =
            open_dump_file(path, content).map_err(|error| unreadable(path.display(), &error))?;
        let is_in = |directory: &PathBuf| path.parent() == Some(directory);
        if let Some(digests) = &mut self.digests
            && !self.directories.iter().any(is_in)
        {
            digests.add(&path.display().to_string(), Stored::File(path.to_owned()));
        }
        let file = self.add_with_path(path, backing);
        self.opened.insert(key, file);
        Ok(file)
    }

    /// Adds the INSERTs that stand for a CSV file.
    pub(super) fn open_csv(&mut self, csv: &Arc<CsvFile>, most_rows: u64) -> Result<FileId> {
        let path = csv.path();
        if let Some(&file) = self.converted.get(path) {
            return Ok(file);
        }
        let inserts = csv
            .as_inserts(most_rows)
            .map_err(|error| unreadable(path.display(), &error))?;
        let backing = Backing::Converted(SpooledStream::decoded(inserts), csv.clone());
        let file = self.add_with_path(path, backing);
        self.converted.insert(path.to_owned(), file);
        Ok(file)
    }

    /// Adds statements of restow's own making, which stand in for what a format only implies.
    pub fn add_text(&mut self, name: &str, text: String) -> FileId {
        self.add_without_path(name, Backing::Memory(text.into_bytes()))
    }

    fn add_with_path(&mut self, path: &Path, backing: Backing) -> FileId {
        self.add(path.display().to_string(), Some(path.to_owned()), backing)
    }

    fn add_without_path(&mut self, name: &str, backing: Backing) -> FileId {
        self.add(name.to_owned(), None, backing)
    }

    fn add(&mut self, name: String, path: Option<PathBuf>, backing: Backing) -> FileId {
        let file = FileId(self.files.len() as u32);
        self.files.push(Entry {
            name,
            path,
            backing: Arc::new(backing),
            continuation: None,
        });
        file
    }

    /// Makes `next` go on where `file` ends, so that a statement may span the two.
    pub(super) fn concatenate(&mut self, file: FileId, next: FileId) {
        self.files[file.0 as usize].continuation = Some(next);
    }

    fn entry(&self, file: FileId) -> &Entry {
        &self.files[file.0 as usize]
    }

    pub(super) fn continuation(&self, file: FileId) -> Option<FileId> {
        self.entry(file).continuation
    }

    /// Standard input and restow's own statements have no path.
    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.entry(file).path.as_deref()
    }

    pub fn locate(&self, at: Position) -> Location {
        Location {
            file: self.entry(at.file).name.clone(),
            line: at.line,
        }
    }

    /// Whether the file turned out to be a compressed or converted stream that stops before its end.
    pub fn is_cut(&self, file: FileId) -> bool {
        match &*self.entry(file).backing {
            Backing::Spooled(stream) | Backing::Converted(stream, _) => stream.is_cut(),
            Backing::Memory(_) | Backing::Disk(_) => false,
        }
    }

    /// The CSV file that a file's statements are made of.
    pub fn csv(&self, file: FileId) -> Option<&CsvFile> {
        match &*self.entry(file).backing {
            Backing::Converted(_, csv) => Some(csv),
            _ => None,
        }
    }

    pub fn has_csv(&self) -> bool {
        let mut backings = self.files.iter().map(|entry| &*entry.backing);
        backings.any(|backing| matches!(backing, Backing::Converted(..)))
    }

    /// Whether the file is UTF-16, and is read as UTF-8. This is known once it has been read from.
    pub fn is_transcoded(&self, file: FileId) -> bool {
        matches!(&*self.entry(file).backing, Backing::Spooled(stream) if stream.is_transcoded())
    }

    /// The path of every file that has been opened.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter_map(|entry| entry.path.as_deref())
    }

    /// Refuses a file that is in a format which restow does not read.
    pub fn check_format(&self, file: FileId) -> Result<()> {
        let mut head = [0; foreign::HEAD_BYTES];
        let length = self.read_at(file, 0, &mut head, &mut Cache::default())?;
        let Some(format) = foreign::detect_file(&head[..length]) else {
            return Ok(());
        };
        let message = format!(
            "the input is {}, which restow does not read",
            format.description
        );
        Err(Problem::refused(message)
            .at(self.locate(Position::start_of(file)))
            .hint(format.hint))
    }

    /// Reads some bytes, perhaps fewer than fit, and returns how many. Zero means the end of the file.
    pub fn read_at(
        &self,
        file: FileId,
        offset: u64,
        buffer: &mut [u8],
        cache: &mut Cache,
    ) -> Result<usize> {
        let entry = self.entry(file);
        let available = match &*entry.backing {
            Backing::Disk(disk_file) => return disk_file.read_at(&entry.name, offset, buffer),
            Backing::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default(),
            Backing::Spooled(stream) | Backing::Converted(stream, _) => {
                stream.bytes_at(&entry.name, offset, &self.spool, cache)?
            }
        };
        let length = available.len().min(buffer.len());
        buffer[..length].copy_from_slice(&available[..length]);
        Ok(length)
    }

    /// Passes a whole file to `each`, one chunk at a time.
    pub fn read_all(&self, file: FileId, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = vec![0; BLOCK_BYTES];
        let mut cache = Cache::default();
        let mut offset = 0;
        loop {
            let length = self.read_at(file, offset, &mut buffer, &mut cache)?;
            if length == 0 {
                return Ok(());
            }
            each(&buffer[..length])?;
            offset += length as u64;
        }
    }
}

fn open_standard_input() -> io::Result<File> {
    Ok(File::from(io::stdin().as_fd().try_clone_to_owned()?))
}

fn open_dump_file(path: &Path, content: Content) -> io::Result<Backing> {
    let mut file = open_regular(path)?;
    if can_be_read_in_place(&mut file, content)? {
        return Ok(Backing::Disk(DiskFile::opened_per_read(&file, path)?));
    }
    let stream = SpooledStream::undecoded(Box::new(file), content);
    Ok(Backing::Spooled(stream))
}

/// Whether offsets in the file are offsets in the input. Standard input can be a regular file of which
/// another program has already read the start.
fn can_be_read_in_place(file: &mut File, content: Content) -> io::Result<bool> {
    if !file.metadata()?.is_file() || file.stream_position()? != 0 {
        return Ok(false);
    }
    let mut head = [0; 8];
    let length = file.read_at(&mut head, 0)?;
    Ok(!decode::is_needed(&head[..length], content))
}
