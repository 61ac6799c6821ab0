//! The parts that turn out to be archives.

use std::sync::Arc;

use super::{Scanner, check_stop};
use crate::error::Result;
use crate::input::parts::{self, Input};
use crate::input::store::{FileId, Position};

/// People do zip a tar. The limit stops an archive that holds itself.
const DEEPEST_ARCHIVE: usize = 4;

impl Scanner<'_> {
    pub(super) fn contents_of_archive(&mut self, file: FileId) -> Result<Option<Arc<Input>>> {
        parts::contents_of_archive(file, &self.options.selection, self.store, |bytes| {
            self.bytes_read += bytes;
            (self.on_progress)(self.bytes_read);
            check_stop(self.options)
        })
    }

    pub(super) fn read_archive(&mut self, file: FileId, contents: &Input) -> Result<()> {
        if self.archive_depth >= DEEPEST_ARCHIVE {
            let message = format!("archives are nested more than {DEEPEST_ARCHIVE} deep");
            return Err(self.refusal(message, Position::start_of(file)));
        }
        self.archive_depth += 1;
        self.read_parts(contents)?;
        self.archive_depth -= 1;
        self.check_recorded_counts(contents)
    }
}
