//! Makes edits out of decisions about tokens. The marks of version comments lie between tokens, so none is ever cut.

use super::splicing::Edit;
use crate::sql::lexer::is_word_byte;
use crate::sql::names::quote_name;
use crate::sql::tokens::{Span, Tokens};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    Replaced,
    Removed,
}

pub struct TokenEdits<'a> {
    tokens: &'a Tokens<'a>,
    fates: Vec<Fate>,
    pub edits: Vec<Edit>,
}

impl<'a> TokenEdits<'a> {
    pub fn new(tokens: &'a Tokens<'a>) -> Self {
        TokenEdits {
            tokens,
            fates: vec![Fate::Kept; tokens.whole().len()],
            edits: Vec::new(),
        }
    }

    pub fn is_untouched(&self, span: Span) -> bool {
        self.fates[span].iter().all(|&fate| fate == Fate::Kept)
    }

    pub fn is_removed(&self, span: Span) -> bool {
        self.fates[span].iter().all(|&fate| fate == Fate::Removed)
    }

    pub fn remove(&mut self, span: Span) {
        let tokens = self.tokens;
        for at in span.clone() {
            if self.fates[at] != Fate::Kept {
                continue;
            }
            self.fates[at] = Fate::Removed;
            let mut range = tokens[at].start..tokens[at].end();
            // The blanks before it go too, unless they keep two words apart.
            let next_byte = tokens.text.get(tokens[span.end - 1].end());
            let keeps_apart = at == span.start && next_byte.is_some_and(|&byte| is_word_byte(byte));
            if at > 0 && !keeps_apart {
                let gap = tokens[at - 1].end()..range.start;
                if tokens.text[gap.clone()].trim_ascii().is_empty() {
                    range.start = gap.start;
                }
            }
            self.edits.push(Edit::removal(range));
        }
    }

    /// Removes an item of a list, with one of the commas beside it.
    pub fn remove_item(&mut self, item: Span) {
        self.remove(item.clone());
        let is_left = |at: &usize| self.fates[*at] != Fate::Removed;
        let before = (0..item.start).rfind(is_left);
        let after = (item.end..self.fates.len()).find(is_left);
        for at in before.into_iter().chain(after) {
            if self.tokens[at].is_symbol(b',') {
                let comma = self.tokens[at].start..self.tokens[at].end();
                self.fates[at] = Fate::Removed;
                // Only the comma stood between its neighbours.
                return self.edits.push(Edit {
                    range: comma,
                    replacement: b" ".into(),
                });
            }
        }
    }

    pub fn replace(&mut self, span: Span, replacement: impl Into<Vec<u8>>) {
        let first = self.tokens[span.start];
        self.fates[span.start] = Fate::Replaced;
        self.edits.push(Edit {
            range: first.start..first.end(),
            replacement: replacement.into(),
        });
        self.remove(span.start + 1..span.end);
    }

    pub fn replace_with_name(&mut self, at: usize, name: &str) {
        let quoted = self.tokens.lexing.charset.encode(&quote_name(name));
        self.replace(at..at + 1, quoted);
    }

    pub fn insert_before(&mut self, at: usize, text: impl Into<Vec<u8>>) {
        self.insert(self.tokens[at].start, text.into());
    }

    pub fn insert_after(&mut self, at: usize, text: impl Into<Vec<u8>>) {
        self.insert(self.tokens[at].end(), text.into());
    }

    fn insert(&mut self, byte: usize, replacement: Vec<u8>) {
        self.edits.push(Edit {
            range: byte..byte,
            replacement,
        });
    }
}
