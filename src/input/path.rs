//! The path of a file or folder of the input, which may be on disk or inside an archive. The formats
//! see their files only through this, so each of them works in both places.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::archive::Archive;
use super::disk::open_regular;
use super::stream::Stream;

#[derive(Clone)]
pub struct InputPath {
    /// `None` on disk.
    archive: Option<Arc<Archive>>,
    /// In an archive it starts at the archive's top.
    path: PathBuf,
}

impl InputPath {
    pub fn on_disk(path: impl Into<PathBuf>) -> InputPath {
        InputPath {
            archive: None,
            path: path.into(),
        }
    }

    pub(super) fn in_archive(archive: &Arc<Archive>, path: impl Into<PathBuf>) -> InputPath {
        InputPath {
            archive: Some(archive.clone()),
            path: path.into(),
        }
    }

    pub(super) fn archive(&self) -> Option<&Arc<Archive>> {
        self.archive.as_ref()
    }

    /// This names something on disk only if there is no `archive`.
    pub(super) fn as_path(&self) -> &Path {
        &self.path
    }

    pub(super) fn join(&self, name: impl AsRef<Path>) -> InputPath {
        InputPath {
            archive: self.archive.clone(),
            path: self.path.join(name),
        }
    }

    pub(super) fn file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub(super) fn is_dir(&self) -> bool {
        match &self.archive {
            Some(archive) => archive.has_folder(&self.path),
            None => self.path.is_dir(),
        }
    }

    pub(super) fn is_file(&self) -> bool {
        match &self.archive {
            Some(archive) => archive.has_file(&self.path),
            None => self.path.is_file(),
        }
    }

    /// In whatever compression the file itself has.
    pub(super) fn length(&self) -> Option<u64> {
        match &self.archive {
            Some(archive) => archive.length_of(&self.path),
            None => Some(fs::metadata(&self.path).ok()?.len()),
        }
    }

    /// A folder's files and folders, in no particular order.
    pub(super) fn entries(&self) -> io::Result<Vec<InputPath>> {
        let mut entries = Vec::new();
        if let Some(archive) = &self.archive {
            for name in archive.names_in(&self.path) {
                entries.push(self.join(name));
            }
        } else {
            for entry in fs::read_dir(&self.path)? {
                entries.push(InputPath::on_disk(entry?.path()));
            }
        }
        Ok(entries)
    }

    /// The file's bytes, in whatever compression the file itself has.
    pub(super) fn open(&self) -> io::Result<Stream> {
        match &self.archive {
            Some(archive) => archive.open(&self.path),
            None => Ok(Box::new(open_regular(&self.path)?)),
        }
    }

    /// The same file without links, `.` and `..`. `None` if there is none.
    pub fn real(&self) -> Option<InputPath> {
        let Some(archive) = &self.archive else {
            return self.path.canonicalize().ok().map(InputPath::on_disk);
        };
        let mut path = PathBuf::new();
        for component in self.path.components() {
            match component {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return None,
            }
        }
        Some(InputPath::in_archive(archive, path)).filter(InputPath::is_file)
    }

    fn identity(&self) -> (Option<*const Archive>, &Path) {
        (self.archive.as_ref().map(Arc::as_ptr), &self.path)
    }
}

impl PartialEq for InputPath {
    fn eq(&self, other: &InputPath) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for InputPath {}

impl Hash for InputPath {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

impl fmt::Display for InputPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.archive {
            None => write!(f, "{}", self.path.display()),
            Some(archive) if self.path.as_os_str().is_empty() => write!(f, "{}", archive.name()),
            Some(archive) => write!(f, "{}:{}", archive.name(), self.path.display()),
        }
    }
}
