//! Turns a statement as it was read into the statement that is sent.

use std::borrow::Cow;

use memchr::memmem;

use super::client::as_the_client_sends;
use super::definer::definer_removal;
use super::events::event_disabling;
use super::rename::{Renames, database_renames};
use super::splicing::{Edit, apply_edits};
use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Lexer};
use crate::sql::names::{NameCase, fold_case};
use crate::sql::parse::rows::{Head, without_literal_rows};

/// The edits that the user's flags ask for. They never touch a string.
#[derive(Clone, Debug, Default)]
pub struct Rewriter {
    /// Old and new names of databases.
    pub renames: Vec<(String, String)>,
    pub skip_definer: bool,
    pub disable_events: bool,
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
        self.apply_to_sent(as_the_client_sends(text, lexing), lexing)
    }

    /// The same, for a statement that is already as the client would send it.
    pub fn apply_to_sent<'a>(&self, text: Cow<'a, [u8]>, lexing: Lexing) -> Cow<'a, [u8]> {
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
        if self.disable_events {
            edits.extend(event_disabling(text, lexing));
        }
        edits.extend(self.renames_in(text, lexing).edits);
        edits
    }

    /// Where a statement, as it was read, has an old name.
    pub fn find_renames(&self, text: &[u8], lexing: Lexing) -> Renames {
        self.renames_in(&as_the_client_sends(text, lexing), lexing)
    }

    fn renames_in(&self, text: &[u8], lexing: Lexing) -> Renames {
        if !self.may_name_old_database(text) {
            return Renames::default();
        }
        let text = without_literal_rows(text, Head::parse(text, lexing).as_ref(), lexing);
        database_renames(text, lexing, |database| self.renamed(database))
    }

    /// A quick search that spares most statements from being tokenised.
    fn may_name_old_database(&self, text: &[u8]) -> bool {
        self.renames.iter().any(|(old, _)| {
            let has_other_spellings =
                self.name_case != NameCase::Sensitive || !old.is_ascii() || old.contains('`');
            has_other_spellings || memmem::find(text, old.as_bytes()).is_some()
        })
    }

    /// The old name that stands in `text` as a word of its own.
    pub fn old_name_in(&self, text: &str) -> Option<&str> {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
        let comparable = |text: &str| match self.name_case {
            NameCase::Sensitive => text.to_owned(),
            NameCase::Folded { .. } => fold_case(text),
        };
        let text = comparable(text);
        for (old, _) in &self.renames {
            for (start, word) in text.match_indices(&comparable(old)) {
                let (before, after) = (&text[..start], &text[start + word.len()..]);
                if !before.ends_with(is_in_word) && !after.starts_with(is_in_word) {
                    return Some(old);
                }
            }
        }
        None
    }

    /// The old name that stands as a word in one of the statement's strings.
    pub fn old_name_in_strings(&self, text: &[u8], lexing: Lexing) -> Option<&str> {
        if !self.may_name_old_database(text) {
            return None;
        }
        let mut strings = Lexer::new(text, lexing).filter(|token| token.kind == Kind::Text);
        strings.find_map(|string| {
            let value = string.value(lexing);
            let decoded = lexing.charset.decode(value.clone());
            self.old_name_in(&decoded.unwrap_or_else(|| String::from_utf8_lossy(&value).into()))
        })
    }
}
