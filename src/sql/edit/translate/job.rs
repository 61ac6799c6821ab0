//! One statement while the rules work on it.

use super::context::Context;
use super::rule::{Change, Rule};
use super::schema::{KnownTable, TableKey};
use crate::sql::edit::token_edits::TokenEdits;
use crate::sql::parse::table::items::{Item, ItemKind, TableStatement, Verb};
use crate::sql::tokens::{Span, Tokens};

pub enum Form {
    Table(TableKey, TableStatement),
    /// `CREATE` or `ALTER DATABASE`, with its name and its options.
    Database(String, Item),
    Set,
    Other,
}

impl Form {
    pub fn of(tokens: &Tokens, database: &str) -> Form {
        if tokens.holds_several_statements() {
            return Form::Other;
        }
        if let Some(statement) = TableStatement::parse(tokens) {
            return Form::Table(TableKey::new(&statement.table, database), statement);
        }
        let verb = tokens.after(0, "CREATE|ALTER");
        let kind =
            verb.and_then(|at| tokens.after(tokens.skip(at, "OR REPLACE"), "DATABASE|SCHEMA"));
        if let Some(at) = kind {
            let mut options = tokens.skip(at, "IF NOT EXISTS")..tokens.whole().end;
            let mut name = database.to_owned();
            if !tokens.has(options.start, "DEFAULT|CHARACTER|CHARSET|COLLATE")
                && let Some(written) = tokens.identifier(options.start)
            {
                name = written;
                options.start += 1;
            }
            return Form::Database(name, Item::unnamed(ItemKind::Options, options));
        }
        if tokens.has(0, "SET") && !tokens.has(1, "PASSWORD|DEFAULT|STATEMENT") {
            return Form::Set;
        }
        Form::Other
    }

    pub fn items(&self) -> &[Item] {
        match self {
            Form::Table(_, statement) => &statement.items,
            Form::Database(_, options) => std::slice::from_ref(options),
            Form::Set | Form::Other => &[],
        }
    }

    pub fn table(&self) -> Option<&TableStatement> {
        match self {
            Form::Table(_, statement) => Some(statement),
            _ => None,
        }
    }
}

/// What becomes of a statement as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Sent,
    /// It has become several statements about accounts.
    SentAsAccountStatements,
    Omitted,
}

pub struct Job<'a> {
    pub tokens: &'a Tokens<'a>,
    /// The tokens as MySQL reads them, if the target passes over some of its version comments.
    pub with_skipped: Option<&'a Tokens<'a>>,
    pub form: &'a Form,
    pub context: &'a mut Context,
    pub edits: TokenEdits<'a>,
    /// Each with the byte that it starts at.
    pub changes: Vec<(usize, Change)>,
    pub fate: Fate,
}

impl Job<'_> {
    /// Notes a change at a token.
    pub fn note(&mut self, at: usize, change: Change) {
        self.changes.push((self.tokens[at].start, change));
    }

    /// What else would have changed in the statement no longer matters.
    pub fn omit(&mut self, at: usize, change: Change) {
        self.changes.clear();
        self.note(at, change);
        self.fate = Fate::Omitted;
    }

    /// If they were all of their item, its comma goes too.
    pub fn remove_words(&mut self, item: &Item, words: Span) {
        self.edits.remove(words);
        if self.edits.is_removed(item.span.clone()) {
            self.edits.remove_item(item.span.clone());
        }
    }

    pub fn remove_item(&mut self, item: &Item, rule: &Rule) {
        let verb = self.form.table().map(|statement| statement.verb);
        if verb == Some(Verb::CreateIndex) {
            return self.omit(item.span.start, rule.change());
        }
        self.edits.remove_item(item.span.clone());
        self.note(item.span.start, rule.change());
    }

    /// The table as it is once the statement has run.
    pub fn known_table(&self) -> Option<&KnownTable> {
        match self.form {
            Form::Table(key, _) => self.context.schema.tables.get(key),
            _ => None,
        }
    }

    /// Whether one of a table's options matches.
    pub fn has_option(&self, pattern: &str) -> bool {
        let statement = self.form.table();
        statement.is_some_and(|statement| statement.find_option(self.tokens, pattern).is_some())
    }

    /// The byte at which a pattern stands in a comment of this item that the target passes over.
    pub fn find_skipped(&self, item: &Item, pattern: &str) -> Option<usize> {
        let all = self.with_skipped?;
        // An item without tokens, such as a database's options, can have such comments too.
        let start = self.tokens[item.span.start.max(1) - 1].end();
        let next = self.tokens.get(item.span.end);
        let end = next.map_or(all.text.len(), |token| token.start);
        for at in all.count_before(start)..all.count_before(end) {
            let byte = all[at].start;
            let seen = self.tokens.get(self.tokens.count_before(byte));
            if seen.is_none_or(|token| token.start != byte) && all.has(at, pattern) {
                return Some(byte);
            }
        }
        None
    }
}
