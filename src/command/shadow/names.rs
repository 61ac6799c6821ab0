//! What shadows are called, and the options that send a script into them.

use crate::error::{Exit, Problem, Result};
use crate::options::{Options, Placement, ShadowScope};
use crate::script::Script;
use crate::sql::edit::Rewriter;
use crate::sql::names::{NameCase, is_valid_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A swap loads into it.
    New,
    /// A swap moves the previous tables into it.
    Old,
    /// The target is compared with it.
    Reference,
}

impl Role {
    pub fn suffix(self) -> &'static str {
        match self {
            Role::New => "__restow_new",
            Role::Old => "__restow_old",
            Role::Reference => "__restow_ref",
        }
    }

    /// The name of a database's shadow in this role.
    pub fn name_for(self, database: &str) -> String {
        // A swap's shadow is verified against the same reference as the live database would be.
        let stem = match self {
            Role::Reference => database.strip_suffix(Role::New.suffix()),
            Role::New | Role::Old => None,
        };
        format!("{}{}", stem.unwrap_or(database), self.suffix())
    }
}

/// The databases that a script writes to, each with its shadow.
pub struct Shadows {
    pub pairs: Vec<(String, String)>,
    name_case: NameCase,
}

impl Shadows {
    pub fn of(script: &Script, role: Role) -> Result<Shadows> {
        let mut pairs = Vec::new();
        for database in script.written_databases() {
            let shadow = role.name_for(database);
            if !is_valid_name(&shadow) {
                let message =
                    format!("{database} needs a shadow, and the name {shadow} is too long");
                return Err(Problem::new(Exit::Usage, message)
                    .hint("use --rename to give it a name of at most 52 characters"));
            }
            if script.named_databases.contains(&shadow) {
                let message = format!("the dump uses {shadow}, which restow needs for itself");
                return Err(Problem::new(Exit::Usage, message)
                    .hint("give it another name with --rename, or leave it out with --exclude"));
            }
            pairs.push((database.to_owned(), shadow));
        }
        Ok(Shadows {
            pairs,
            name_case: script.edits.rewriter.name_case.clone(),
        })
    }

    pub fn real_names(&self) -> Vec<String> {
        Vec::from_iter(self.pairs.iter().map(|(real, _)| real.clone()))
    }

    pub fn names(&self) -> Vec<String> {
        Vec::from_iter(self.pairs.iter().map(|(_, shadow)| shadow.clone()))
    }

    pub fn shadow_of(&self, database: &str) -> Option<&str> {
        let mut pairs = self.pairs.iter();
        let pair = pairs.find(|(real, _)| self.name_case.is_same(real, database))?;
        Some(&pair.1)
    }

    /// The database that a shadow stands for.
    pub fn real_name(&self, shadow: &str) -> Option<&str> {
        let mut pairs = self.pairs.iter();
        let pair = pairs.find(|(_, name)| self.name_case.is_same(name, shadow))?;
        Some(&pair.0)
    }

    /// Puts the shadows' names into a statement.
    pub fn inward(&self) -> Rewriter {
        Rewriter {
            renames: self.pairs.clone(),
            name_case: self.name_case.clone(),
            ..Rewriter::default()
        }
    }

    /// Puts the real names back into what the server shows of a shadow.
    pub fn outward(&self) -> Rewriter {
        let mut rewriter = self.inward();
        for (real, shadow) in &mut rewriter.renames {
            std::mem::swap(real, shadow);
        }
        rewriter
    }

    /// `options` are those that gave the script.
    pub fn options(&self, options: &Options) -> Options {
        let earlier_renames = &options.selection.rename;
        let mut renames = Vec::new();
        for (old, new) in earlier_renames {
            let new = self.shadow_of(new).unwrap_or(new);
            renames.push((old.clone(), new.to_owned()));
        }
        // The first rename of a name counts, so these come last.
        renames.extend(self.pairs.iter().cloned());

        let mut scope = options.shadow.clone().unwrap_or_else(|| {
            let mut known_as = earlier_renames.clone();
            for (real, _) in &self.pairs {
                known_as.push((real.clone(), real.clone()));
            }
            ShadowScope {
                known_as,
                ..ShadowScope::default()
            }
        });
        for (_, database) in &mut scope.known_as {
            if let Some(shadow) = self.shadow_of(database) {
                *database = shadow.to_owned();
            }
        }

        scope.databases = self.names();

        let mut inner = options.clone();
        inner.selection.rename = renames;
        inner.selection.disable_events = true;
        inner.selection.create_database = false;
        inner.only_databases = Vec::new();
        inner.placement = Placement::InPlace;
        inner.shadow = Some(scope);
        inner
    }
}
