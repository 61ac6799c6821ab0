//! Names of objects, and how text gets into the SQL that restow writes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const MOST_CHARACTERS: usize = 64;

/// What a line of the report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A database.
    Database,
    /// A table and its rows.
    Table,
    /// A view.
    View,
    /// A sequence (MariaDB, TiDB).
    Sequence,
    /// A stored procedure.
    Procedure,
    /// A stored function.
    Function,
    /// A trigger.
    Trigger,
    /// A scheduled event.
    Event,
    /// A statement that belongs to no one object, such as `GRANT` or `CALL`.
    Statement,
}

impl ObjectKind {
    pub(crate) const DEFINED: [ObjectKind; 8] = {
        use ObjectKind::*;
        [
            Database, Table, View, Sequence, Procedure, Function, Trigger, Event,
        ]
    };

    /// The word for it, in SQL and in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            ObjectKind::Database => "database",
            ObjectKind::Table => "table",
            ObjectKind::View => "view",
            ObjectKind::Sequence => "sequence",
            ObjectKind::Procedure => "procedure",
            ObjectKind::Function => "function",
            ObjectKind::Trigger => "trigger",
            ObjectKind::Event => "event",
            ObjectKind::Statement => "statement",
        }
    }

    pub(crate) fn keyword(self) -> String {
        self.as_str().to_ascii_uppercase()
    }

    /// Tables, views and sequences share one set of names.
    pub(crate) fn namespace(self) -> ObjectKind {
        match self {
            ObjectKind::View | ObjectKind::Sequence => ObjectKind::Table,
            other => other,
        }
    }

    pub(crate) fn is_program(self) -> bool {
        matches!(
            self,
            ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Trigger | ObjectKind::Event
        )
    }
}

/// A name as a statement gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub database: Option<String>,
    pub name: String,
    /// It is one word without quotes, and so no name if the server reserves that word.
    pub is_bare: bool,
}

impl Name {
    pub fn is_valid(&self) -> bool {
        is_valid_name(&self.name) && self.database.as_deref().is_none_or(is_valid_name)
    }
}

/// False if servers refuse it or store it as another name, however it is quoted.
pub fn is_valid_name(name: &str) -> bool {
    (1..=MOST_CHARACTERS).contains(&name.chars().count())
        && !name.ends_with(|last: char| last.is_ascii_whitespace())
        && !name.starts_with("#mysql50#")
        && name.chars().all(|c| ('\u{1}'..='\u{FFFF}').contains(&c))
}

/// A constraint's name with its table's in front. If that is too long, a hash stands for its end.
pub fn constraint_name_for(table: &str, constraint: &str) -> String {
    let name = format!("{table}_{constraint}");
    if name.chars().count() <= MOST_CHARACTERS {
        return name;
    }
    let hash = format!("_{:08x}", NameHash::of(&name).0 as u32);
    let start = name.chars().take(MOST_CHARACTERS - hash.len());
    start.chain(hash.chars()).collect()
}

/// A name in lower case, letter by letter as servers have it. `str::to_lowercase` would make two
/// characters of `İ`, and give a final `Σ` a form of its own.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    name.chars().map(fold_letter).collect()
}

pub fn fold_letter(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// How the target compares the names of databases and tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum NameCase {
    #[default]
    Sensitive,
    /// In lower case, but for capital letters that are newer than the server's tables.
    Folded { but_for: Arc<BTreeSet<char>> },
}

impl NameCase {
    pub fn is_same(&self, left: &str, right: &str) -> bool {
        let NameCase::Folded { but_for } = self else {
            return left == right;
        };
        let fold = |letter| {
            if but_for.contains(&letter) {
                letter
            } else {
                fold_letter(letter)
            }
        };
        left.chars().map(fold).eq(right.chars().map(fold))
    }
}

/// Stands for a name that is only compared or looked up, without regard to case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameHash(u64);

impl NameHash {
    pub fn of(name: &str) -> NameHash {
        NameHash(xxhash_rust::xxh3::xxh3_64(fold_case(name).as_bytes()))
    }
}

/// Whether one is the other with one of restow's own endings.
pub fn are_database_and_shadow(one: &str, other: &str) -> bool {
    let ending = one.strip_prefix(other).or(other.strip_prefix(one));
    ending.is_some_and(|ending| ending.starts_with("__restow_"))
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn qualified(database: &str, name: &str) -> String {
    format!("{}.{}", quote_name(database), quote_name(name))
}

/// An account that the server shows as `user@host`, or a role of MariaDB's, which has no host.
pub fn quote_account(account: &str) -> String {
    match account.rsplit_once('@') {
        Some((role, "")) => quote_name(role),
        Some((user, host)) => format!("{}@{}", quote_name(user), quote_name(host)),
        None => quote_name(account),
    }
}

/// A string literal that means the same under every `sql_mode` and client character set.
pub fn quote_text(text: &str) -> String {
    if text
        .bytes()
        .all(|b| (b' '..=b'~').contains(&b) && b != b'\'' && b != b'\\')
    {
        return format!("'{text}'");
    }
    format!("_utf8mb4 {}", hex(text.as_bytes()))
}

pub fn hex(bytes: &[u8]) -> String {
    let mut literal = String::from("X'");
    for byte in bytes {
        let _ = write!(literal, "{byte:02X}");
    }
    literal + "'"
}
