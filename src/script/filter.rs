//! `--include`, `--exclude` and `--no-data-for`.

use std::cell::Cell;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Exit, Problem, Result};
use crate::options::{Selection, ShadowScope};
use crate::sql::edit::table_rename::is_for_table;
use crate::sql::names::fold_case;
use crate::target::ObjectName;

struct Pattern {
    text: String,
    /// Each way to divide it at a dot, since names may hold dots too.
    readings: Vec<Reading>,
    has_matched: Cell<bool>,
}

struct Reading {
    database: GlobMatcher,
    name: GlobMatcher,
    /// The name is `*`.
    is_whole_database: bool,
}

/// How much of a database is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Share {
    Nothing,
    Part,
    Whole,
}

pub struct Filter<'a> {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    no_data_for: Vec<Pattern>,
    /// The old and new names of the tables that are renamed, as `db.table`.
    renamed_tables: Vec<&'a str>,
    renames: &'a [(String, String)],
    /// Their names are restow's own, and no pattern means them.
    shadows: &'a [String],
}

fn glob(text: &str) -> Option<GlobMatcher> {
    let glob = GlobBuilder::new(text).backslash_escape(true).build().ok()?;
    Some(glob.compile_matcher())
}

impl Pattern {
    fn new(text: &str) -> Result<Pattern> {
        let full = if text.contains('.') {
            text.to_owned()
        } else {
            format!("*.{text}")
        };
        let mut readings = Vec::new();
        for (dot, _) in full.match_indices('.') {
            let after_dot = &full[dot + 1..];
            if let Some(database) = glob(&full[..dot])
                && let Some(name) = glob(after_dot)
            {
                readings.push(Reading {
                    database,
                    name,
                    is_whole_database: after_dot == "*",
                });
            }
        }
        if readings.is_empty() {
            let message = format!("{text} is not a valid db.table pattern");
            return Err(Problem::new(Exit::Usage, message));
        }
        Ok(Pattern {
            text: text.into(),
            readings,
            has_matched: Cell::new(false),
        })
    }

    fn all(texts: &[String]) -> Result<Vec<Pattern>> {
        texts.iter().map(|text| Pattern::new(text)).collect()
    }
}

impl<'a> Filter<'a> {
    pub fn new(selection: &'a Selection, shadow: Option<&'a ShadowScope>) -> Result<Self> {
        let of_tables = selection.rename.iter().filter(|pair| is_for_table(pair));
        Ok(Filter {
            no_data_for: Pattern::all(&selection.no_data_for)?,
            renamed_tables: of_tables.flat_map(|(old, new)| [&**old, &**new]).collect(),
            include: Pattern::all(&selection.include)?,
            exclude: Pattern::all(&selection.exclude)?,
            renames: shadow.map_or(&selection.rename, |scope| &scope.known_as),
            shadows: shadow.map_or(&[], |scope| &scope.databases),
        })
    }

    /// Whether only named objects are restored, so that statements about no object are left out.
    pub fn has_includes(&self) -> bool {
        !self.include.is_empty()
    }

    pub fn has_patterns(&self) -> bool {
        self.has_includes() || !self.exclude.is_empty()
    }

    /// A database answers to its name in the dump and to its new one; an unknown one answers to any.
    fn matches_database(&self, reading: &Reading, database: &str) -> bool {
        let is_shadow = self.shadows.iter().any(|shadow| shadow == database);
        database.is_empty()
            || (reading.database.is_match(database) && !is_shadow)
            || self
                .renames
                .iter()
                .any(|(old, new)| new == database && reading.database.is_match(old))
    }

    /// Tries every pattern, so that each is noted as used.
    fn matches_object(&self, patterns: &[Pattern], names: &[&ObjectName]) -> bool {
        let mut any_matches = false;
        for pattern in patterns {
            for reading in &pattern.readings {
                let matches = |name: &&ObjectName| {
                    self.matches_database(reading, &name.database)
                        && reading.name.is_match(&*name.name)
                };
                if names.iter().any(matches) {
                    pattern.has_matched.set(true);
                    any_matches = true;
                }
            }
        }
        any_matches
    }

    pub fn leaves_out_rows(&self, names: &[&ObjectName]) -> bool {
        self.matches_object(&self.no_data_for, names)
    }

    /// `names` are all those of one object.
    pub fn keeps(&self, names: &[&ObjectName]) -> bool {
        let is_included = self.matches_object(&self.include, names);
        let is_excluded = self.matches_object(&self.exclude, names);
        // A table that has no rows in the dump is a match too.
        self.leaves_out_rows(names);
        (is_included || !self.has_includes()) && !is_excluded
    }

    fn share_matched(&self, patterns: &[Pattern], database: &str) -> Share {
        let mut share = Share::Nothing;
        for pattern in patterns {
            for reading in &pattern.readings {
                if !self.matches_database(reading, database) {
                    continue;
                }
                if reading.is_whole_database {
                    pattern.has_matched.set(true);
                    share = Share::Whole;
                } else {
                    share = share.max(Share::Part);
                }
            }
        }
        share
    }

    /// Such a database holds a live table that must stay, and the script must be able to enter it.
    pub fn has_renamed_table(&self, database: &str) -> bool {
        let is_in = |table: &str, database: &str| {
            let prefix = format!("{}.", fold_case(database));
            fold_case(table).starts_with(&prefix)
        };
        self.renamed_tables.iter().any(|table| {
            let mut old_names = self.renames.iter().filter(|(_, new)| new == database);
            is_in(table, database) || old_names.any(|(old, _)| is_in(table, old))
        })
    }

    pub fn share(&self, database: &str) -> Share {
        let mut included = if self.has_includes() {
            self.share_matched(&self.include, database)
        } else {
            Share::Whole
        };
        if self.has_renamed_table(database) {
            included = Share::Part;
        }
        match self.share_matched(&self.exclude, database) {
            Share::Nothing => included,
            Share::Part => included.min(Share::Part),
            Share::Whole => Share::Nothing,
        }
    }

    /// After the scan: a pattern that matched nothing is most likely a mistake.
    pub fn check_all_matched(&self) -> Result<()> {
        let mut unused = Vec::new();
        for pattern in self
            .include
            .iter()
            .chain(&self.exclude)
            .chain(&self.no_data_for)
        {
            if !pattern.has_matched.get() {
                unused.push(pattern.text.as_str());
            }
        }
        if unused.is_empty() {
            return Ok(());
        }
        let message = format!("nothing in the dump matches {}", unused.join(" or "));
        Err(Problem::new(Exit::Usage, message).hint(
            "a pattern is db.table, with * and ?, in the dump's own case; 'shop.*' is a whole database",
        ))
    }
}
