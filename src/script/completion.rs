//! Tells whether a file ends as its dumper ends one.

use crate::input::store::Position;

/// The last statements of mysqldump's and mariadb-dump's headers. Their trailers undo them last.
const SAVES_NOTES: [&[u8]; 2] = [
    b"/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */",
    b"/*M!100616 SET @OLD_NOTE_VERBOSITY=@@NOTE_VERBOSITY, NOTE_VERBOSITY=0 */",
];
/// No statement of a header or trailer is longer.
const LONGEST_STATEMENT: usize = 100;

/// What has been seen of a header whose trailer has not come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Seen {
    /// mysqldump's opening comment, and no statement yet.
    Banner,
    /// That, and the start of its header: `-- Dump completed` is due.
    Mysqldump,
    /// A whole header. The settings that it saved must be put back.
    SavedSettings,
    /// No trailer is due unless it starts a transaction.
    PhpMyAdmin,
    PhpMyAdminTransaction,
}

#[derive(Clone, Copy)]
struct Header {
    seen: Seen,
    at: Position,
}

#[derive(Default)]
pub struct Completion {
    open: Option<Header>,
    /// A header that another header followed before its trailer came.
    abandoned: Option<Position>,
}

fn holds(text: &[u8], words: &[u8]) -> bool {
    memchr::memmem::find(text, words).is_some()
}

impl Completion {
    pub fn comment(&mut self, text: &[u8], at: Position) {
        if text.starts_with(b"-- MySQL dump ") || text.starts_with(b"-- MariaDB dump ") {
            // Prose can start like that too; the banner goes on with a version.
            if holds(text, b"Distrib") || holds(text, b"-MariaDB") {
                self.abandoned = self.unfinished();
                self.open = Some(Header {
                    seen: Seen::Banner,
                    at,
                });
            }
        } else if text.starts_with(b"-- Dump completed") {
            self.open = None;
        } else if text.starts_with(b"-- phpMyAdmin SQL Dump") && self.unfinished().is_none() {
            self.open = Some(Header {
                seen: Seen::PhpMyAdmin,
                at,
            });
        }
    }

    pub fn statement(&mut self, text: &[u8], at: Position) {
        let seen = self.open.map(|header| header.seen);
        let next = match seen {
            Some(Seen::Banner) if text.starts_with(b"/*") => Some(Seen::Mysqldump),
            // The dumper starts with a version comment. This script has only kept its banner.
            Some(Seen::Banner) => None,
            _ if text.len() > LONGEST_STATEMENT => seen,
            None | Some(Seen::Mysqldump) if SAVES_NOTES.contains(&text) => {
                Some(Seen::SavedSettings)
            }
            Some(Seen::SavedSettings) if restores_notes(text) => None,
            Some(Seen::PhpMyAdmin) if text == b"START TRANSACTION" => {
                Some(Seen::PhpMyAdminTransaction)
            }
            Some(Seen::PhpMyAdminTransaction) if text == b"COMMIT" => None,
            _ => seen,
        };
        let at = self.open.map_or(at, |header| header.at);
        self.open = next.map(|seen| Header { seen, at });
    }

    /// Where the header stands that has no trailer.
    pub fn unfinished(&self) -> Option<Position> {
        match self.open {
            Some(header) if self.abandoned.is_none() && header.seen != Seen::PhpMyAdmin => {
                Some(header.at)
            }
            _ => self.abandoned,
        }
    }
}

fn restores_notes(text: &[u8]) -> bool {
    let names_saved = holds(text, b"@OLD_SQL_NOTES") || holds(text, b"@OLD_NOTE_VERBOSITY");
    names_saved && !SAVES_NOTES.contains(&text)
}
