//! Turns a statement as it was read into the statement that is sent.

use std::borrow::Cow;

use memchr::memmem;

use super::client::as_the_client_sends;
use super::definer::definer_removal;
use super::rename::database_renames;
use super::splicing::{Edit, apply_edits};
use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Lexer};
use crate::sql::names::NameCase;

/// The edits that the user's flags ask for. They never touch a string.
#[derive(Clone, Debug, Default)]
pub struct Rewriter {
    /// Old and new names of databases.
    pub renames: Vec<(String, String)>,
    pub skip_definer: bool,
    pub name_case: NameCase,
}

impl Rewriter {
    /// The new name of a database, if it gets one.
    pub fn renamed(&self, database: &str) -> Option<&str> {
        for (old, new) in &self.renames {
            if self.name_case.is_same(old, database) {
                return Some(new);
            }
        }
        None
    }

    /// Gives the statement as it is to be parsed and sent. It is copied only if something changes.
    pub fn apply<'a>(&self, text: &'a [u8], lexing: Lexing) -> Cow<'a, [u8]> {
        // This comes first because the text is not SQL, and cannot be parsed, until it has been done.
        let text = as_the_client_sends(text, lexing);
        let edits = self.edits(&text, lexing);
        if edits.is_empty() {
            return text;
        }
        Cow::Owned(apply_edits(&text, edits))
    }

    fn edits(&self, text: &[u8], lexing: Lexing) -> Vec<Edit> {
        let mut edits = Vec::new();
        if self.skip_definer {
            edits.extend(definer_removal(text, lexing));
        }
        if self.may_name_old_database(text) {
            edits.extend(database_renames(text, lexing, |database| {
                self.renamed(database)
            }));
        }
        edits
    }

    /// A quick search that spares most statements from being tokenised.
    fn may_name_old_database(&self, text: &[u8]) -> bool {
        self.renames.iter().any(|(old, _)| {
            let has_other_spellings =
                self.name_case != NameCase::Sensitive || !old.is_ascii() || old.contains('`');
            has_other_spellings || memmem::find(text, old.as_bytes()).is_some()
        })
    }

    /// The old database that a string in this statement seems to name, as dynamic SQL would.
    pub fn named_in_string(&self, text: &[u8], lexing: Lexing) -> Option<&str> {
        for (old, _) in &self.renames {
            let spellings = [format!("{old}."), format!("{old}`.")];
            for string in Lexer::new(text, lexing).filter(|token| token.kind == Kind::Text) {
                if spellings
                    .iter()
                    .any(|spelling| memmem::find(string.raw, spelling.as_bytes()).is_some())
                {
                    return Some(old);
                }
            }
        }
        None
    }
}
