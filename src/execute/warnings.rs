//! What the server's warnings on a statement mean for the report, and for the run.
//!
//! A reply gives only their number. Their text comes from a `SHOW WARNINGS`, which must be the very next
//! statement. `Batch` sends that, and passes all replies on to a `Listener`.

use super::fault::Place;
use crate::db::codes;
use crate::db::connection::Row;
use crate::error::ServerError;
use crate::input::store::{RowsFile, Store};
use crate::plan::task::{LooksBack, Verb};

pub const SHOW_WARNINGS: &str = "SHOW WARNINGS";
/// The report gives the text of this many for each object.
const MOST_SHOWN: usize = 5;
/// A reply has two bytes for their number.
const MOST_COUNTED: u64 = u16::MAX as u64;

/// Whether a statement may store something else than it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// As with the client. The warnings are reported.
    AnyChange,
    /// For rows that restow has made of a text file. A column that the file leaves out may get the default
    /// of its type.
    OnlyDefaults,
    /// `--strict`.
    NoChange,
}

/// A statement of the script, and how to take its warnings.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub place: Place,
    pub verb: Verb,
    pub tolerance: Tolerance,
    pub looks_back: LooksBack,
}

impl Watch {
    /// The other statements store nothing, or may have passwords in their warnings.
    pub fn wants_warnings(self) -> bool {
        !matches!(
            self.verb,
            Verb::ChangeSession
                | Verb::UseDatabase
                | Verb::ApplySettings
                | Verb::Drop(_)
                | Verb::ChangeAccounts
                | Verb::ChangeReplication
        )
    }

    pub fn can_fail(self) -> bool {
        self.wants_warnings() && self.tolerance != Tolerance::AnyChange
    }

    fn tolerates(self, warning: &Warning) -> bool {
        match self.tolerance {
            _ if warning.effect == Effect::Harmless => true,
            Tolerance::AnyChange => true,
            Tolerance::OnlyDefaults => warning.said.code == codes::NO_DEFAULT_FOR_FIELD,
            Tolerance::NoChange => false,
        }
    }
}

/// In the order in which warnings get a place in the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A value or definition was changed or left out, or that cannot be ruled out.
    Changed,
    Harmless,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub place: Place,
    pub effect: Effect,
    /// The code is 0 where the server has counted warnings whose text could not be read.
    pub said: ServerError,
}

/// The warnings on one part, or on one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Warnings {
    pub count: u64,
    pub first: Vec<Warning>,
}

impl Warnings {
    pub fn add(&mut self, other: &Warnings) {
        self.count += other.count;
        self.first.extend_from_slice(&other.first);
        self.keep_first();
    }

    fn keep_first(&mut self) {
        self.first
            .sort_by_key(|warning| (warning.effect, warning.place.start));
        self.first.truncate(MOST_SHOWN);
    }
}

/// All that is known of one statement's warnings.
pub struct Verdict {
    pub place: Place,
    pub warnings: Warnings,
    /// The first that fails the statement.
    pub forbidden: Option<Warning>,
}

/// Collects the warnings of the last statement that had any.
#[derive(Default)]
pub struct Listener {
    /// The statement, and how many its replies have counted.
    counted: Option<(Watch, u64)>,
    listed: Vec<Warning>,
}

impl Listener {
    /// Whether the last statement had warnings, and their text has not been read.
    pub fn has_unread(&self) -> bool {
        self.counted.is_some()
    }

    pub fn is_about(&self, place: Option<Place>) -> bool {
        self.counted.map(|(watch, _)| watch.place) == place
    }

    pub fn count(&mut self, watch: Watch, warnings: u64) {
        if warnings > 0 && watch.wants_warnings() {
            let (_, total) = self.counted.get_or_insert((watch, 0));
            *total += warnings;
        }
    }

    /// Takes a row of `SHOW WARNINGS`. After a statement without any, MariaDB may still list older ones.
    pub fn list(&mut self, row: &Row, store: &Store) {
        let Some((watch, _)) = self.counted else {
            return;
        };
        let said = ServerError {
            code: row.text(1).parse().unwrap_or(0),
            message: row.text(2),
        };
        let effect = match store.rows_file(watch.place.at.file) {
            Some(rows) if is_about_empty_enum(&said, rows) => Effect::Harmless,
            _ => effect_of(&row.text(0), &said),
        };
        self.listed.push(Warning {
            place: watch.place,
            effect,
            said,
        });
    }

    /// Call this when no more can be learned about the statement.
    pub fn conclude(&mut self) -> Option<Verdict> {
        let (watch, counted) = self.counted.take()?;
        let mut first = std::mem::take(&mut self.listed);
        let unread = counted.saturating_sub(first.len() as u64);
        let mut count = counted;
        // A definition from an older server draws a notice for every column, and those would bury the rest.
        if watch.verb != Verb::LoadRows {
            first.retain(|warning| warning.effect == Effect::Changed);
            count = first.len() as u64 + unread;
        }
        if unread > 0 || counted >= MOST_COUNTED {
            let message = match unread {
                0 => "the statement may have more warnings than the server counts".into(),
                _ => format!("warnings whose text could not be read: {unread}"),
            };
            first.push(Warning {
                place: watch.place,
                effect: Effect::Changed,
                said: ServerError { code: 0, message },
            });
        }
        let forbidden = first.iter().find(|warning| !watch.tolerates(warning));
        let forbidden = forbidden.cloned();
        let mut warnings = Warnings { count, first };
        warnings.keep_first();
        Some(Verdict {
            place: watch.place,
            warnings,
            forbidden,
        })
    }
}

/// The empty string is the only value outside its members that a file of rows may give an ENUM. The server stores it
/// as it is, and still calls it truncated.
fn is_about_empty_enum(said: &ServerError, rows: &RowsFile) -> bool {
    if said.code == codes::WARN_DATA_TRUNCATED
        && let Some((_, rest)) = said.message.split_once('\'')
        && let Some((column, _)) = rest.rsplit_once('\'')
    {
        return rows.may_give_empty_enum(column);
    }
    false
}

/// A warning counts as a change unless it is known to be none. For a note it is the other way round.
fn effect_of(level: &str, said: &ServerError) -> Effect {
    // Each release of MySQL adds numbers for these. The older messages may quote a value.
    let is_deprecation = said.code >= codes::FIRST_SINCE_MYSQL_5_7
        && (said.message.contains("deprecated") || said.message.contains("future release"));
    // MariaDB has no number for this one.
    let is_reminder =
        said.code == codes::UNKNOWN_ERROR && said.message.starts_with("Event scheduler");
    // Under the same number, MySQL says that it cannot convert a comment, and stores question marks.
    let is_about_bytes =
        said.code == codes::INVALID_CHARACTER_STRING && said.message.starts_with("Invalid");
    let is_change = if level == "Note" {
        codes::NOTES_OF_CHANGE.contains(&said.code)
    } else {
        !is_deprecation
            && !is_reminder
            && !is_about_bytes
            && !codes::HARMLESS_WARNINGS.contains(&said.code)
    };
    if is_change {
        Effect::Changed
    } else {
        Effect::Harmless
    }
}
