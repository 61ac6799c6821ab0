//! Sends a table's statements to another name, and takes out what would tie the copy to the live tables.
//!
//! Only the table that a statement is about gets its new name. Views, programs and other tables' foreign keys go on
//! meaning the live one.

use super::splicing::Edit;
use super::token_edits::TokenEdits;
use crate::sql::dialect::{Flavour, Lexing};
use crate::sql::names::{NameCase, constraint_name_for, qualified};
use crate::sql::parse::rows::{Head, without_literal_rows};
use crate::sql::parse::table::items::{Item, ItemKind, TableStatement};
use crate::sql::tokens::{Span, Tokens, created_kind};

/// A table, as the dump names it. The database is empty if the script has none in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    pub database: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRename {
    /// The pair's left side, as the user wrote it.
    pub written: String,
    pub old: TableName,
    pub new: TableName,
}

/// What becomes of one statement.
#[derive(Default)]
pub struct Renamed {
    pub edits: Vec<Edit>,
    pub tables: Vec<TableRename>,
    /// The byte at which each foreign key starts that is left out.
    pub foreign_keys: Vec<usize>,
    /// The statement is about a table that has one of the new names already.
    pub taken_name: Option<String>,
}

pub struct TableRenames<'a> {
    pairs: Vec<&'a (String, String)>,
    name_case: &'a NameCase,
}

/// Whether a pair of `--rename` may be one of tables. It may be one of databases too, whose names can hold dots.
pub fn is_for_table((old, new): &(String, String)) -> bool {
    old.contains('.') && new.contains('.')
}

impl<'a> TableRenames<'a> {
    pub fn new(all_pairs: &'a [(String, String)], name_case: &'a NameCase) -> Self {
        let pairs = all_pairs.iter().filter(|pair| is_for_table(pair)).collect();
        TableRenames { pairs, name_case }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// The length of the database's name in `written`, if that names this table. An unknown database answers to any.
    fn database_length(&self, written: &str, table: &TableName) -> Option<usize> {
        let mut dots = written.match_indices('.').map(|(dot, _)| dot);
        dots.find(|&dot| {
            let is_in_database = table.database.is_empty()
                || self.name_case.is_same(&written[..dot], &table.database);
            is_in_database && self.name_case.is_same(&written[dot + 1..], &table.name)
        })
    }

    pub fn find(&self, table: &TableName) -> Option<TableRename> {
        for (old, new) in &self.pairs {
            let Some(dot) = self.database_length(old, table) else {
                continue;
            };
            let (database, name) = match new.strip_prefix(&old[..=dot]) {
                Some(name) => (table.database.as_str(), name),
                None => new.split_once('.')?,
            };
            return Some(TableRename {
                written: old.clone(),
                old: table.clone(),
                new: TableName {
                    database: database.into(),
                    name: name.into(),
                },
            });
        }
        None
    }

    pub fn rename(&self, text: &[u8], lexing: Lexing, database: &str) -> Renamed {
        let code = without_literal_rows(text, Head::parse(text, lexing).as_ref(), lexing);
        let tokens = Tokens::new(code, lexing);
        let definition = TableStatement::parse(&tokens);
        let trigger_table = trigger_table(&tokens);
        let mut edits = TokenEdits::new(&tokens);
        let mut renamed = Renamed::default();
        for at in subjects(&tokens).into_iter().chain(trigger_table) {
            let Some((name, span)) = tokens.name(at) else {
                continue;
            };
            let table = TableName {
                database: name.database.unwrap_or_else(|| database.into()),
                name: name.name,
            };
            let Some(rename) = self.find(&table) else {
                let mut new_names = self.pairs.iter().map(|(_, new)| new);
                let taken = new_names.find(|new| self.database_length(new, &table).is_some());
                renamed.taken_name = renamed.taken_name.or(taken.cloned());
                continue;
            };
            // A trigger is not sent at all.
            if trigger_table.is_none() {
                put_new_name(&mut edits, span, &rename, lexing);
            }
            if let Some(definition) = &definition {
                renamed.foreign_keys = detach(&tokens, definition, &rename.new.name, &mut edits);
            }
            renamed.tables.push(rename);
        }
        renamed.edits = edits.edits;
        renamed
    }
}

fn put_new_name(edits: &mut TokenEdits, name: Span, rename: &TableRename, lexing: Lexing) {
    let new = &rename.new;
    if new.database == rename.old.database {
        edits.replace_with_name(name.end - 1, &new.name);
    } else {
        edits.replace(
            name,
            lexing.charset.encode(&qualified(&new.database, &new.name)),
        );
    }
}

/// Where the names of the tables start that a statement is about.
fn subjects(tokens: &Tokens) -> Vec<usize> {
    const BEFORE_ONE: [&str; 6] = [
        "INSERT|REPLACE LOW_PRIORITY|HIGH_PRIORITY|DELAYED? IGNORE? INTO?",
        "CREATE OR? REPLACE? TEMPORARY? TABLE",
        "ALTER ONLINE? IGNORE? TABLE",
        "TRUNCATE TABLE?",
        "DELETE LOW_PRIORITY? QUICK? IGNORE? FROM",
        "UPDATE LOW_PRIORITY? IGNORE?",
    ];
    const BEFORE_LIST: [&str; 3] = [
        "DROP TEMPORARY? TABLE|TABLES",
        "LOCK TABLE|TABLES",
        "ANALYZE|OPTIMIZE|CHECK|REPAIR|CHECKSUM LOCAL|NO_WRITE_TO_BINLOG? TABLE|TABLES",
    ];
    let after = |patterns: &[&str]| {
        let at = patterns
            .iter()
            .find_map(|pattern| tokens.after(0, pattern))?;
        Some(tokens.skip(at, "IF NOT? EXISTS"))
    };
    if let Some(at) = after(&BEFORE_ONE) {
        return vec![at];
    }
    if let Some(at) = after(&BEFORE_LIST) {
        let list = tokens.list(at..tokens.whole().end);
        return list.into_iter().map(|part| part.start).collect();
    }
    let mut before_name = None;
    if tokens.has(0, "LOAD DATA|XML") {
        before_name = tokens.find(tokens.whole(), "INTO TABLE");
    } else if tokens.has(
        0,
        "CREATE|DROP OR? REPLACE? UNIQUE|FULLTEXT|SPATIAL|VECTOR? INDEX",
    ) {
        before_name = tokens.find(tokens.whole(), "ON");
    }
    Vec::from_iter(before_name.map(|words| words.end))
}

fn trigger_table(tokens: &Tokens) -> Option<usize> {
    let name = tokens.after(created_kind(tokens)?, "TRIGGER")?;
    Some(tokens.find(name..tokens.whole().end, "ON")?.end)
}

/// Removes the foreign keys, and gives the byte at which each started. Checks get names of their own where the live
/// table's would be in their way.
fn detach(
    tokens: &Tokens,
    definition: &TableStatement,
    new_name: &str,
    edits: &mut TokenEdits,
) -> Vec<usize> {
    let shares_check_names = tokens.lexing.dialect.flavour != Flavour::MariaDb;
    let mut foreign_keys = Vec::new();
    for item in &definition.items {
        let drops_foreign_key = tokens.has(item.span.start, "DROP FOREIGN");
        match item.kind {
            ItemKind::ForeignKey => {
                edits.remove_item(item.span.clone());
                foreign_keys.push(tokens[item.span.start].start);
            }
            ItemKind::Column => {
                if let Some(reference) = reference_in_column(tokens, item) {
                    foreign_keys.push(tokens[reference.start].start);
                    edits.remove(reference);
                }
            }
            ItemKind::ConstraintChange if drops_foreign_key => edits.remove_item(item.span.clone()),
            ItemKind::Check | ItemKind::ConstraintChange if shares_check_names => {
                if let Some(at) = item.name
                    && let Some(name) = tokens.identifier(at)
                {
                    edits.replace_with_name(at, &constraint_name_for(new_name, &name));
                }
            }
            _ => {}
        }
    }
    foreign_keys
}

fn reference_in_column(tokens: &Tokens, column: &Item) -> Option<Span> {
    let keyword = tokens.find(column.body.clone(), "REFERENCES")?;
    let named = tokens.find(column.body.clone(), "CONSTRAINT * REFERENCES");
    let (_, parent) = tokens.name(keyword.end)?;
    let mut end = tokens.skip(tokens.skip(parent.end, "(*)"), "MATCH *");
    while let Some(after) = tokens.after(end, "ON DELETE|UPDATE SET|NO? *") {
        end = after;
    }
    Some(named.unwrap_or(keyword).start..end.min(column.body.end))
}
