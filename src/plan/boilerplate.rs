//! What dumpers write around the data: the headers that promise a trailer, and Percona's probe.

use crate::input::store::Position;

/// A dumper whose header has been seen, and whose trailer has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Open {
    /// With comments: `-- Dump completed` is due.
    Mysqldump,
    /// Without comments, or a tool that copies its header: the saved settings must be put back.
    SavedSettings,
    /// No trailer is due unless it starts a transaction.
    PhpMyAdmin,
    PhpMyAdminTransaction,
}

#[derive(Default)]
pub struct Frame {
    open: Option<(Open, Position)>,
    /// A header that another header followed before its trailer came.
    abandoned: Option<Position>,
    in_probe: bool,
}

fn holds(text: &[u8], words: &[u8]) -> bool {
    memchr::memmem::find(text, words).is_some()
}

impl Frame {
    pub fn comment(&mut self, text: &[u8], at: Position) {
        if text.starts_with(b"-- MySQL dump ") || text.starts_with(b"-- MariaDB dump ") {
            // Prose can start like that too; the banner goes on with a version.
            if holds(text, b"Distrib") || holds(text, b"-MariaDB") {
                self.abandoned = self.unfinished();
                self.open = Some((Open::Mysqldump, at));
            }
        } else if text.starts_with(b"-- Dump completed") {
            self.open = None;
        } else if text.starts_with(b"-- phpMyAdmin SQL Dump") && self.unfinished().is_none() {
            self.open = Some((Open::PhpMyAdmin, at));
        }
    }

    pub fn statement(&mut self, text: &[u8], at: Position) {
        if text.len() > 100 {
            return;
        }
        let saves = text == b"/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */"
            || text == b"/*M!100616 SET @OLD_NOTE_VERBOSITY=@@NOTE_VERBOSITY, NOTE_VERBOSITY=0 */";
        let restores = || holds(text, b"@OLD_SQL_NOTES") || holds(text, b"@OLD_NOTE_VERBOSITY");
        self.open = match self.open {
            None if saves => Some((Open::SavedSettings, at)),
            Some((Open::SavedSettings, _)) if !saves && restores() => None,
            Some((Open::PhpMyAdmin, at)) if text == b"START TRANSACTION" => {
                Some((Open::PhpMyAdminTransaction, at))
            }
            Some((Open::PhpMyAdminTransaction, _)) if text == b"COMMIT" => None,
            open => open,
        };
    }

    /// Where the header stands that has no trailer.
    pub fn unfinished(&self) -> Option<Position> {
        self.abandoned.or(self
            .open
            .filter(|(open, _)| *open != Open::PhpMyAdmin)
            .map(|(_, at)| at))
    }

    /// Whether a statement belongs to Percona's test for RocksDB. That only switches a speed option of the
    /// session, through prepared statements which would otherwise pin the whole dump to one connection.
    pub fn is_probe(&mut self, text: &[u8]) -> bool {
        let code = text
            .strip_prefix(b"/*!50717 ")
            .or(text.strip_prefix(b"/*!50112 "))
            .unwrap_or_default();
        let starts = |words: &[&[u8]]| words.iter().any(|word| code.starts_with(word));
        self.in_probe = (self.in_probe && starts(&[b"EXECUTE s ", b"DEALLOCATE PREPARE s "]))
            || (starts(&[b"SELECT COUNT(*) INTO @", b"SET @", b"PREPARE s FROM @"])
                && (holds(code, b"rocksdb") || holds(code, b"bulk_load")));
        self.in_probe
    }
}
