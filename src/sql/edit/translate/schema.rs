//! What the script has defined so far, as far as later statements are translated by it.
//!
//! Whatever cannot be followed is forgotten. A statement about it then goes as written, and the server judges it.

use std::collections::{HashMap, HashSet};

use crate::sql::names::{Name, NameHash};
use crate::sql::parse::Guard;
use crate::sql::parse::table::KeyKind;
use crate::sql::parse::table::items::{Item, ItemKind, TableStatement, Verb};
use crate::sql::tokens::{Span, Tokens};

pub const TEXT_TYPES: &str = "TINYTEXT|TEXT|MEDIUMTEXT|LONGTEXT";
pub const BLOB_TYPES: &str = "TINYBLOB|BLOB|MEDIUMBLOB|LONGBLOB";
pub const CHARACTER_TYPES: &str = "CHAR|CHARACTER|VARCHAR|NCHAR|NVARCHAR";
const WIDEST_CHARACTER: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableKey {
    pub database: String,
    pub name: String,
}

impl TableKey {
    pub fn new(name: &Name, default_database: &str) -> TableKey {
        TableKey {
            database: name.database.as_deref().unwrap_or(default_database).into(),
            name: name.name.clone(),
        }
    }
}

#[derive(Clone)]
pub struct KnownColumn {
    pub name: NameHash,
    pub is_generated: bool,
    /// Its expression has a function on which the flavours may disagree.
    pub may_differ: bool,
    pub is_invisible: bool,
    has_collation: bool,
    /// In characters. It is 0 for a type of fixed size, and `None` for TEXT and BLOB.
    length: Option<usize>,
    character_bytes: usize,
}

#[derive(Clone, Default)]
pub struct KnownTable {
    pub columns: Vec<KnownColumn>,
    character_bytes: usize,
    /// It has one of InnoDB's old row formats, whose keys are shorter.
    pub is_compact: bool,
    /// The script has surely made it, so it holds no other rows than the script's.
    pub is_new: bool,
    pub has_unique_text: bool,
    pub has_changed_collation: bool,
    /// A plain INSERT has given it rows, so a later `REPLACE` or `IGNORE` is meant for those.
    pub has_plain_rows: bool,
}

impl KnownTable {
    pub fn column(&self, name: NameHash) -> Option<&KnownColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The most bytes that a text or binary part of a key takes. `None` for a whole TEXT or BLOB.
    pub fn key_part_bytes(&self, tokens: &Tokens, part: Span) -> Option<usize> {
        let Some(column) = self.column(name_at(tokens, part.start)) else {
            return Some(0);
        };
        let length = length_after(tokens, part.start).or(column.length)?;
        Some(length.saturating_mul(column.character_bytes))
    }

    fn read_column(&self, tokens: &Tokens, item: &Item) -> KnownColumn {
        let type_at = item.body.start;
        let is_text = tokens.has(type_at, TEXT_TYPES);
        let has_collation = is_text || tokens.has(type_at, CHARACTER_TYPES);
        let mut column = KnownColumn {
            name: name_at(tokens, type_at - 1),
            is_generated: item.has(tokens, "AS (*)"),
            may_differ: tokens
                .find(item.body.clone(), "AS (*)")
                .is_some_and(|clause| has_doubtful_call(tokens, clause)),
            is_invisible: item.has(tokens, "INVISIBLE"),
            has_collation,
            length: Some(0),
            character_bytes: 1,
        };
        if has_collation {
            column.character_bytes =
                character_bytes(tokens, item.body.clone()).unwrap_or(self.character_bytes);
        }
        if is_text || tokens.has(type_at, BLOB_TYPES) {
            column.length = None;
        } else if has_collation || tokens.has(type_at, "BINARY|VARBINARY") {
            column.length = length_after(tokens, type_at).or(Some(1));
        }
        column
    }

    /// Adds or replaces a column. `None` if it cannot be told where that ends up.
    fn put_column(&mut self, tokens: &Tokens, item: &Item, verb: Verb) -> Option<()> {
        let column = self.read_column(tokens, item);
        self.has_unique_text |= column.has_collation && item.has(tokens, "UNIQUE|KEY");
        if verb != Verb::Alter {
            self.columns.push(column);
            return Some(());
        }
        let start = item.span.start;
        if tokens.find(start..item.body.start, "IF").is_some() {
            return None;
        }
        let mut position = self.columns.len();
        if tokens.has(start, "MODIFY|CHANGE") {
            position = self.position(tokens, tokens.skip(start + 1, "COLUMN"))?;
            self.columns.remove(position);
        }
        if let Some(after) = tokens.find(item.body.clone(), "AFTER") {
            position = self.position(tokens, after.end)? + 1;
        } else if item.has(tokens, "FIRST") {
            position = 0;
        }
        self.columns.insert(position, column);
        Some(())
    }

    fn position(&self, tokens: &Tokens, at: usize) -> Option<usize> {
        let name = name_at(tokens, at);
        let mut positions = (0..self.columns.len()).filter(|&n| self.columns[n].name == name);
        // Within one ALTER TABLE, two columns can have the same name for a while.
        match (positions.next(), positions.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// `None` if the statement does something to the columns that is not followed.
    fn apply(&mut self, tokens: &Tokens, statement: &TableStatement) -> Option<()> {
        for options in statement.items_of(ItemKind::Options) {
            if let Some(bytes) = character_bytes(tokens, options.body.clone()) {
                self.character_bytes = bytes;
            }
            if options.has(tokens, "ROW_FORMAT") {
                self.is_compact = options.has(tokens, "ROW_FORMAT = COMPACT|REDUNDANT");
            }
        }
        for item in &statement.items {
            let start = item.span.start;
            match item.kind {
                ItemKind::Column => self.put_column(tokens, item, statement.verb)?,
                ItemKind::Other if tokens.has(start, "DROP INDEX|KEY|PRIMARY") => {}
                ItemKind::Other => return None,
                _ => {}
            }
        }
        for item in &statement.items {
            if matches!(
                item.kind,
                ItemKind::Index(KeyKind::Primary | KeyKind::Unique)
            ) {
                for part in item.key_parts(tokens) {
                    let column = self.column(name_at(tokens, part.start));
                    self.has_unique_text |= column.is_none_or(|column| column.has_collation);
                }
            }
        }
        Some(())
    }
}

/// Checks and foreign keys do not share their names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ConstraintKey {
    pub database: String,
    pub kind: ItemKind,
    pub name: NameHash,
}

#[derive(Default)]
pub struct Schema {
    pub tables: HashMap<TableKey, KnownTable>,
    /// The table that has each constraint's name.
    pub constraint_owners: HashMap<ConstraintKey, String>,
    /// The constraints of each table, each with the name that it was given in place of its own.
    pub constraints: HashMap<TableKey, Vec<(ConstraintKey, Option<String>)>>,
    /// The databases whose collation was changed, and so that of tables which name none.
    pub changed_databases: HashSet<String>,
    /// The views and functions that were left out.
    pub omitted: HashSet<NameHash>,
}

impl Schema {
    /// Follows a definition as the dump gives it.
    pub fn define(&mut self, key: &TableKey, tokens: &Tokens, statement: &TableStatement) {
        let mut clauses = statement.items.iter().map(|item| item.span.start);
        if clauses.any(|at| tokens.has(at, "RENAME|EXCHANGE")) {
            return self.tables.clear();
        }
        let mut earlier = self.tables.remove(key);
        if let Verb::Create(guard) = statement.verb {
            // It may be this definition that counts, or the earlier one.
            if guard == Guard::IfNotExists && earlier.is_some() {
                return;
            }
            self.drop_table(key);
            earlier = Some(KnownTable {
                character_bytes: WIDEST_CHARACTER,
                is_new: guard != Guard::IfNotExists,
                has_changed_collation: self.changed_databases.contains(&key.database),
                ..KnownTable::default()
            });
        }
        if let Some(mut table) = earlier
            && table.apply(tokens, statement).is_some()
        {
            self.tables.insert(key.clone(), table);
        }
    }

    /// Follows any other statement.
    pub fn follow(&mut self, tokens: &Tokens, database: &str) {
        if tokens.holds_several_statements() {
            self.tables.clear();
        } else if let Some(at) = tokens.after(0, "DROP TEMPORARY? TABLE|TABLES") {
            for part in tokens.list(tokens.skip(at, "IF EXISTS")..tokens.whole().end) {
                if let Some((name, _)) = tokens.name(part.start) {
                    self.drop_table(&TableKey::new(&name, database));
                }
            }
        } else if let Some(at) = tokens.after(0, "DROP DATABASE|SCHEMA") {
            let dropped = tokens.identifier(tokens.skip(at, "IF EXISTS"));
            let is_kept = |name: &String| Some(name) != dropped.as_ref();
            self.tables.retain(|key, _| is_kept(&key.database));
            self.constraints.retain(|key, _| is_kept(&key.database));
            self.constraint_owners
                .retain(|key, _| is_kept(&key.database));
        } else if tokens.has(
            0,
            "RENAME|CALL|EXECUTE|IF|CASE|WHILE|LOOP|REPEAT|FOR|DECLARE",
        ) || tokens.has(0, "BEGIN NOT")
            || tokens.has(0, "SET STATEMENT")
            || tokens.has(0, "* :")
        {
            self.tables.clear();
        }
    }

    fn drop_table(&mut self, key: &TableKey) {
        self.tables.remove(key);
        for (constraint, new_name) in self.constraints.remove(key).unwrap_or_default() {
            let name = new_name.map_or(constraint.name, |name| NameHash::of(&name));
            self.constraint_owners
                .remove(&ConstraintKey { name, ..constraint });
        }
    }
}

fn has_doubtful_call(tokens: &Tokens, mut clause: Span) -> bool {
    const ALIKE_EVERYWHERE: &str = "AS|AND|OR|IN|IF|IFNULL|NULLIF|COALESCE|CONCAT|CONCAT_WS|LEFT|RIGHT|SUBSTR|LENGTH|OCTET_LENGTH|CHAR_LENGTH|ABS|YEAR|MONTH";
    clause.any(|at| {
        let is_call = tokens[at].is_name() && tokens.has(at + 1, "(");
        tokens.has(at, "REGEXP|RLIKE|/") || (is_call && !tokens.has(at, ALIKE_EVERYWHERE))
    })
}

pub fn name_at(tokens: &Tokens, at: usize) -> NameHash {
    NameHash::of(&tokens.folded(at))
}

/// The number in `VARCHAR(20)` or `name(20)`.
pub fn length_after(tokens: &Tokens, at: usize) -> Option<usize> {
    tokens.after(at + 1, "( * )")?;
    tokens.folded(at + 2).parse().ok()
}

/// The most bytes in a character of the set that a column or a table names.
fn character_bytes(tokens: &Tokens, span: Span) -> Option<usize> {
    let clause = tokens.find(span, "CHARSET|SET|COLLATE = *")?;
    let name = tokens.folded(clause.end - 1);
    Some(match name.split('_').next()? {
        "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" | "uca1400" => 4,
        "utf8" | "utf8mb3" | "ujis" | "eucjpms" => 3,
        "ucs2" | "big5" | "sjis" | "cp932" | "euckr" | "gb2312" | "gbk" => 2,
        _ => 1,
    })
}
