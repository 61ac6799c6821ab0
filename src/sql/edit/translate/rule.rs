//! What a rule is made of. `rules.rs` has the table.

use super::job::Job;
use super::rules::COLLATION;
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::parse::table::items::Item;

/// How close a translation is to what the dump says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fidelity {
    /// The same data and behaviour.
    Exact,
    /// The same data, with a difference that the report names.
    Near,
    /// The target has no equivalent. The restore goes on without it only if `Selection::skip_unsupported` is set.
    Unsupported,
}

impl Fidelity {
    /// Its name in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Fidelity::Exact => "exact",
            Fidelity::Near => "near",
            Fidelity::Unsupported => "unsupported",
        }
    }
}

/// What the target does with a construct that is not translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsWritten {
    Fails,
    /// It takes the statement, and makes something else of it.
    Differs,
}

/// One kind of change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub rule: &'static str,
    /// What the dump has.
    pub found: String,
    /// What happens to it. This goes on from `found` to make a sentence.
    pub action: String,
    pub fidelity: Fidelity,
    pub as_written: AsWritten,
}

impl Change {
    /// The rule of the changes that come from giving a table another name.
    pub const RENAMED_TABLE: &str = "renamed-table";

    pub fn is_translation(&self) -> bool {
        self.rule != Change::RENAMED_TABLE
    }

    pub fn is_of_collation(&self) -> bool {
        self.rule == COLLATION
    }
}

pub struct Rule {
    /// Reports give it, so it never changes.
    pub id: &'static str,
    pub targets: &'static [Target],
    pub fidelity: Fidelity,
    pub as_written: AsWritten,
    pub found: &'static str,
    pub action: &'static str,
    pub how: How,
}

impl Rule {
    pub fn change(&self) -> Change {
        Change {
            rule: self.id,
            found: self.found.into(),
            action: self.action.into(),
            fidelity: self.fidelity,
            as_written: self.as_written,
        }
    }

    /// An INSERT of literals is shown only to these rules, which keeps the scan quick.
    pub fn can_omit_rows(&self) -> bool {
        matches!(self.how, How::ForAnyStatement(_))
    }

    pub fn is_for(&self, dialect: Dialect) -> bool {
        self.targets.iter().any(|target| target.includes(dialect))
    }
}

/// Servers that need a rule. Versions are counted as in version comments.
#[derive(Clone, Copy)]
pub enum Target {
    All(Flavour),
    Since(Flavour, u32),
    Before(Flavour, u32),
}

impl Target {
    fn includes(self, dialect: Dialect) -> bool {
        match self {
            Target::All(flavour) => dialect.flavour == flavour,
            Target::Since(flavour, first) => dialect.flavour == flavour && dialect.version >= first,
            Target::Before(flavour, first) => dialect.flavour == flavour && dialect.version < first,
        }
    }
}

pub type Condition = fn(&Job, &Item) -> bool;

pub enum How {
    /// Each match of a pattern, which is written as `Tokens::after` takes it.
    Words(Place, &'static str, Action),
    /// The same, in the items that meet a condition.
    WordsIf(Condition, Place, &'static str, Action),
    /// A function finds the places, edits them, and notes the changes.
    Code(fn(&mut Job, &Rule)),
    /// The same, for a rule that concerns even an INSERT of nothing but literals.
    ForAnyStatement(fn(&mut Job, &Rule)),
    /// The scan or the translation of rows does the work. The rule only gives it its words and its targets.
    Elsewhere,
}

/// Where a pattern is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The start of the statement.
    Start,
    /// Any token that follows no dot.
    Anywhere,
    ColumnType,
    /// The rest of a column's definition, outside brackets.
    Column,
    /// The start of a key, after any `ADD` or `CREATE`.
    IndexType,
    /// From a key's list of columns on, or the rest of `ALTER INDEX`.
    Index,
    Check,
    Period,
    /// The options of a table, its partitions or a database.
    Options,
    /// These are in a version comment of MySQL 8, which MariaDB passes over.
    SkippedInColumn,
    SkippedInIndex,
    SkippedInCheck,
    SkippedInOptions,
}

/// What happens to a match.
#[derive(Clone, Copy)]
pub enum Action {
    /// It stays, and is only reported.
    Keep,
    Remove,
    Replace(&'static str),
    /// This goes after the match, or in front of the comment that holds it.
    Add(&'static str),
    /// It goes, and a check that the column is not NULL ends the column's definition.
    CheckNotNull,
    RemoveItem,
    OmitStatement,
}
