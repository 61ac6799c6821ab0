//! `--include` and `--exclude`.

use std::cell::Cell;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Exit, Problem, Result};
use crate::options::Selection;

struct Pattern {
    text: String,
    /// Each way to cut it at a dot, since names may hold dots too: the database, the rest, and whether
    /// the rest is `*`.
    cuts: Vec<(GlobMatcher, GlobMatcher, bool)>,
    matched: Cell<bool>,
}

/// How much of a database is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Nothing,
    Part,
    Whole,
}

pub struct Filter<'a> {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    renames: &'a [(String, String)],
}

impl Pattern {
    fn new(text: &str) -> Result<Pattern> {
        let glob = |part: &str| {
            GlobBuilder::new(part)
                .backslash_escape(true)
                .build()
                .map(|glob| glob.compile_matcher())
        };
        let full = if text.contains('.') {
            text.to_owned()
        } else {
            format!("*.{text}")
        };
        let cuts: Vec<_> = full
            .match_indices('.')
            .filter_map(|(dot, _)| {
                Some((
                    glob(&full[..dot]).ok()?,
                    glob(&full[dot + 1..]).ok()?,
                    &full[dot + 1..] == "*",
                ))
            })
            .collect();
        if cuts.is_empty() {
            return Err(Problem::new(
                Exit::Usage,
                format!("{text} is not a valid db.table pattern"),
            ));
        }
        Ok(Pattern {
            text: text.into(),
            cuts,
            matched: Cell::new(false),
        })
    }
}

impl<'a> Filter<'a> {
    pub fn new(selection: &'a Selection) -> Result<Self> {
        let compile = |texts: &[String]| {
            texts
                .iter()
                .map(|text| Pattern::new(text))
                .collect::<Result<_>>()
        };
        Ok(Filter {
            include: compile(&selection.include)?,
            exclude: compile(&selection.exclude)?,
            renames: &selection.rename,
        })
    }

    /// Whether only named objects are restored, so that statements about no object are left out.
    pub fn is_narrow(&self) -> bool {
        !self.include.is_empty()
    }

    pub fn is_selective(&self) -> bool {
        self.is_narrow() || !self.exclude.is_empty()
    }

    /// A database answers to its name in the dump and to its new one; an unknown one answers to any.
    fn names(&self, glob: &GlobMatcher, database: &str) -> bool {
        database.is_empty()
            || glob.is_match(database)
            || self
                .renames
                .iter()
                .any(|(old, new)| new == database && glob.is_match(old))
    }

    pub fn keeps(&self, database: &str, name: &str) -> bool {
        let hits = |patterns: &[Pattern]| {
            let hit = |pattern: &&Pattern| {
                pattern
                    .cuts
                    .iter()
                    .any(|(db, rest, _)| self.names(db, database) && rest.is_match(name))
            };
            patterns
                .iter()
                .filter(hit)
                .inspect(|pattern| pattern.matched.set(true))
                .count()
                > 0
        };
        let (included, excluded) = (hits(&self.include), hits(&self.exclude));
        (included || self.include.is_empty()) && !excluded
    }

    pub fn share(&self, database: &str) -> Share {
        let reach = |patterns: &[Pattern]| {
            let mut share = Share::Nothing;
            for pattern in patterns {
                for (_, _, whole) in pattern
                    .cuts
                    .iter()
                    .filter(|(db, ..)| self.names(db, database))
                {
                    pattern.matched.set(pattern.matched.get() || *whole);
                    share = if *whole || share == Share::Whole {
                        Share::Whole
                    } else {
                        Share::Part
                    };
                }
            }
            share
        };
        match (
            if self.include.is_empty() {
                Share::Whole
            } else {
                reach(&self.include)
            },
            reach(&self.exclude),
        ) {
            (Share::Nothing, _) | (_, Share::Whole) => Share::Nothing,
            (Share::Whole, Share::Nothing) => Share::Whole,
            _ => Share::Part,
        }
    }

    /// After the scan: a pattern that matched nothing is most likely a mistake.
    pub fn check_used(&self) -> Result<()> {
        let unused = self
            .include
            .iter()
            .chain(&self.exclude)
            .filter(|pattern| !pattern.matched.get());
        let unused: Vec<&str> = unused.map(|pattern| pattern.text.as_str()).collect();
        if unused.is_empty() {
            return Ok(());
        }
        Err(Problem::new(Exit::Usage, format!("nothing in the dump matches {}", unused.join(" or "))).hint(
            "a pattern is db.table, with * and ?, in the dump's own case; 'shop.*' is a whole database",
        ))
    }
}
