//! Every file of the input, readable at any offset, by any thread, and as often as needed.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backing::{Backing, Extent};
use super::contents::Input;
use super::digest::{Digests, Stored};
use super::disk::{DiskFile, open_regular, unreadable};
use super::path::InputPath;
use super::spool::{BLOCK_BYTES, Spool};
use super::spooled_stream::SpooledStream;
use super::stream::{self, Stream};
use super::{decode, foreign};
use crate::error::{Location, Problem, Result};
use crate::event::InputDigest;

pub use super::decode::Content;
pub use super::format::RowsFile;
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

#[derive(Clone)]
struct Entry {
    /// What messages call the file.
    name: String,
    path: Option<InputPath>,
    backing: Arc<Backing>,
    /// The file that goes on where this one ends, as with `cat`.
    continuation: Option<FileId>,
}

#[derive(Default)]
pub struct Store {
    files: Vec<Entry>,
    spool: Arc<Spool>,
    /// The files that a dump names or holds. Another scan finds them here, and spools none again.
    opened: HashMap<(InputPath, Content), FileId>,
    converted: HashMap<InputPath, FileId>,
    /// What each archive holds.
    archives: HashMap<FileId, Arc<Input>>,
    /// `None` if nobody wants them.
    digests: Option<Digests>,
    /// Those among the inputs. Each has one digest for all its files.
    directories: Vec<PathBuf>,
    /// The other files that have a digest.
    hashed_files: HashSet<InputPath>,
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
            archives: self.archives.clone(),
            ..Store::default()
        }
    }

    /// A store of one file, which another thread can read while this one grows.
    pub fn with_only(&self, file: FileId) -> (Store, FileId) {
        let entry = Entry {
            continuation: None,
            ..self.entry(file).clone()
        };
        let store = Store {
            files: vec![entry],
            spool: self.spool.clone(),
            ..Store::default()
        };
        (store, FileId(0))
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
        Ok(self.add_with_path(&InputPath::on_disk(path), backing))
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
    pub fn open(&mut self, path: &InputPath, content: Content) -> Result<FileId> {
        let key = (path.clone(), content);
        if let Some(&file) = self.opened.get(&key) {
            return Ok(file);
        }
        let backing = open_dump_file(path, content).map_err(|error| unreadable(path, &error))?;
        self.note_file(path);
        let file = self.add_with_path(path, backing);
        self.opened.insert(key, file);
        Ok(file)
    }

    /// Gives a file a digest of its own, unless that of a directory or an archive covers it.
    fn note_file(&mut self, path: &InputPath) {
        let is_in = |directory: &PathBuf| path.as_path().parent() == Some(directory);
        if let Some(digests) = &mut self.digests
            && path.archive().is_none()
            && !self.directories.iter().any(is_in)
            && self.hashed_files.insert(path.clone())
        {
            digests.add(&path.to_string(), Stored::File(path.as_path().to_owned()));
        }
    }

    /// Adds the INSERTs that stand for a file of rows.
    pub(super) fn open_rows(&mut self, rows: &RowsFile, most_rows: u64) -> Result<FileId> {
        let path = rows.path();
        if let Some(&file) = self.converted.get(path) {
            return Ok(file);
        }
        let inserts = rows
            .as_inserts(most_rows)
            .map_err(|error| unreadable(path, &error))?;
        let backing = Backing::Converted(SpooledStream::decoded(inserts), rows.clone());
        self.note_file(path);
        let file = self.add_with_path(path, backing);
        self.converted.insert(path.clone(), file);
        Ok(file)
    }

    pub(super) fn archive_contents(&self, file: FileId) -> Option<Arc<Input>> {
        self.archives.get(&file).cloned()
    }

    pub(super) fn keep_archive_contents(&mut self, file: FileId, contents: Arc<Input>) {
        self.archives.insert(file, contents);
    }

    /// Adds statements of restow's own making, which stand in for what a format only implies.
    pub fn add_text(&mut self, name: &str, text: String) -> FileId {
        self.add_without_path(name, Backing::Memory(text.into_bytes()))
    }

    /// Adds some of a file's text, which has been read already. It goes to the spool at once, so that the
    /// definitions of a dump are never all in memory.
    pub(super) fn add_excerpt(&mut self, path: &InputPath, text: Vec<u8>) -> Result<FileId> {
        self.note_file(path);
        let stream = SpooledStream::decoded(Box::new(io::Cursor::new(text)));
        let file = self.add_with_path(path, Backing::Spooled(stream));
        self.read_all(file, |_| Ok(()))?;
        Ok(file)
    }

    fn add_with_path(&mut self, path: &InputPath, backing: Backing) -> FileId {
        self.add(path.to_string(), Some(path.clone()), backing)
    }

    fn add_without_path(&mut self, name: &str, backing: Backing) -> FileId {
        self.add(name.to_owned(), None, backing)
    }

    fn add(&mut self, name: String, path: Option<InputPath>, backing: Backing) -> FileId {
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
    pub fn path(&self, file: FileId) -> Option<&InputPath> {
        self.entry(file).path.as_ref()
    }

    /// The path of a file that another program would read the same, since it is on disk and not packed.
    pub fn path_as_it_lies(&self, file: FileId) -> Option<&Path> {
        let entry = self.entry(file);
        let path = entry.path.as_ref()?;
        let is_plain = path.archive().is_none() && matches!(*entry.backing, Backing::Disk(_));
        is_plain.then(|| path.as_path())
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
            Backing::Memory(_) | Backing::Disk(_) | Backing::Member(_) => false,
        }
    }

    /// The file of rows that a file's statements are made of.
    pub fn rows_file(&self, file: FileId) -> Option<&RowsFile> {
        match &*self.entry(file).backing {
            Backing::Converted(_, rows) => Some(rows),
            _ => None,
        }
    }

    pub fn csv(&self, file: FileId) -> Option<&CsvFile> {
        match self.rows_file(file)? {
            RowsFile::Csv(csv) => Some(csv),
            RowsFile::Text(_) => None,
        }
    }

    pub fn has_rows_files(&self) -> bool {
        !self.converted.is_empty()
    }

    /// Whether the file is UTF-16, and is read as UTF-8. This is known once it has been read from.
    pub fn is_transcoded(&self, file: FileId) -> bool {
        matches!(&*self.entry(file).backing, Backing::Spooled(stream) if stream.is_transcoded())
    }

    /// The path of every file that has been opened.
    pub fn paths(&self) -> impl Iterator<Item = &InputPath> {
        self.files.iter().filter_map(|entry| entry.path.as_ref())
    }

    /// Refuses a file that is in a format which restow does not read.
    pub fn check_format(&self, file: FileId) -> Result<()> {
        let Some(format) = foreign::detect_file(&self.head(file)?) else {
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
        let Entry { name, backing, .. } = self.entry(file);
        backing.read_at(name, offset, buffer, &self.spool, cache)
    }

    /// Enough of a file's first bytes to tell its format.
    pub(super) fn head(&self, file: FileId) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let mut reader = self.extent(file, foreign::HEAD_BYTES as u64).reader();
        let result = reader.read_to_end(&mut head);
        result.map_err(|error| unreadable(&self.entry(file).name, &error))?;
        Ok(head)
    }

    /// `None` for a stream.
    pub fn known_length(&self, file: FileId) -> Option<u64> {
        self.entry(file).backing.known_length()
    }

    /// A stream is read through for this, and `on_read` is told the size of each piece.
    pub(super) fn length(
        &self,
        file: FileId,
        mut on_read: impl FnMut(u64) -> Result<()>,
    ) -> Result<u64> {
        if let Some(length) = self.known_length(file) {
            return Ok(length);
        }
        let mut length = 0;
        self.read_all(file, |piece| {
            length += piece.len() as u64;
            on_read(piece.len() as u64)
        })?;
        Ok(length)
    }

    /// The first `length` bytes of a file.
    pub(super) fn extent(&self, file: FileId, length: u64) -> Extent {
        let Entry { name, backing, .. } = self.entry(file);
        Extent::whole(name, backing.clone(), self.spool.clone(), length)
    }

    /// Passes a whole file to `each`, one chunk at a time.
    pub fn read_all(&self, file: FileId, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.read_range(file, 0..u64::MAX, each)
    }

    /// The same for a part of it.
    pub fn read_range(
        &self,
        file: FileId,
        mut range: Range<u64>,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0; BLOCK_BYTES];
        let mut cache = Cache::default();
        loop {
            let wanted = (range.end - range.start).min(BLOCK_BYTES as u64) as usize;
            let length = self.read_at(file, range.start, &mut buffer[..wanted], &mut cache)?;
            if length == 0 {
                return Ok(());
            }
            each(&buffer[..length])?;
            range.start += length as u64;
        }
    }
}

fn open_standard_input() -> io::Result<File> {
    Ok(File::from(io::stdin().as_fd().try_clone_to_owned()?))
}

fn open_dump_file(path: &InputPath, content: Content) -> io::Result<Backing> {
    if let Some(archive) = path.archive() {
        if let Some(extent) = archive.extent_of(path.as_path()) {
            let (head, _) = stream::peek(path.open()?, decode::MAGIC_BYTES);
            if !decode::is_needed(&head, content) {
                return Ok(Backing::Member(extent.clone()));
            }
        }
    } else {
        let mut file = open_regular(path.as_path())?;
        if can_be_read_in_place(&mut file, content)? {
            let file = DiskFile::opened_per_read(&file, path.as_path())?;
            return Ok(Backing::Disk(file));
        }
    }
    let stream = SpooledStream::undecoded(path.open()?, content);
    Ok(Backing::Spooled(stream))
}

/// Whether offsets in the file are offsets in the input. Standard input can be a regular file of which
/// another program has already read the start.
fn can_be_read_in_place(file: &mut File, content: Content) -> io::Result<bool> {
    if !file.metadata()?.is_file() || file.stream_position()? != 0 {
        return Ok(false);
    }
    let mut head = [0; decode::MAGIC_BYTES];
    let length = file.read_at(&mut head, 0)?;
    Ok(!decode::is_needed(&head[..length], content))
}
