//! A table's columns, as far as they matter for reading its rows.

use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer, Token};
use crate::sql::names::{NameHash, quote_name};
use crate::sql::parse::mentions;
use crate::sql::parse::shown::{Item, ShownTable};

/// Types whose values are read and hashed in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// Any other number that the server writes out in full.
    Number,
    /// The server writes out only six digits of these.
    Float,
    Bit,
    Bytes,
    Enum,
    Set,
    Timestamp,
    /// All else, dates too.
    Text,
}

pub struct Column {
    pub name: String,
    pub hash: NameHash,
    pub class: Class,
    pub is_invisible: bool,
    /// Its values follow from the others and from its definition, or are the times of a row's version.
    pub is_generated: bool,
    pub is_auto_increment: bool,
    pub is_not_null: bool,
    /// Its default may give another value for another account, or by chance.
    pub reads_environment: bool,
    /// Its character set, if two values in that may read as the same Unicode.
    ambiguous_charset: Option<String>,
    /// Its line of the definition, without `AUTO_INCREMENT`.
    pub definition: Vec<u8>,
}

pub struct Layout {
    pub columns: Vec<Column>,
    /// The columns of its primary key, or else of a unique one.
    pub key: Vec<usize>,
    pub keeps_history: bool,
    /// The options that give its columns their character set.
    pub character_set: String,
    pub uses_sequence: bool,
}

impl Layout {
    /// `text` is what `SHOW CREATE TABLE` says.
    pub fn of(text: &[u8], lexing: Lexing) -> Option<Layout> {
        let table = ShownTable::parse(text, lexing)?;
        let columns = Vec::from_iter(table.items.iter().filter_map(|item| {
            Column::of(item, text, table.option(Keyword::Charset, lexing), lexing)
        }));
        // The server shows the primary key first, and then the unique ones without NULLs.
        let is_unique = |item: &&Item| {
            item.tokens
                .first()
                .is_some_and(|first| first.is_any(&[Keyword::Primary, Keyword::Unique]))
        };
        let mut key = Vec::new();
        if let Some(item) = table.items.iter().find(is_unique) {
            for name in item.key_columns(lexing) {
                key.extend(
                    columns
                        .iter()
                        .position(|column| column.name.as_bytes() == name),
                );
            }
        }
        if !key.iter().all(|&column| columns[column].is_not_null) {
            key.clear();
        }
        let mut character_set = String::new();
        for (keyword, option) in [(Keyword::Charset, "CHARSET"), (Keyword::Collate, "COLLATE")] {
            if let Some(name) = table.option(keyword, lexing) {
                character_set += &format!(" {option}={}", quote_name(&name));
            }
        }
        let traits = mentions(text, lexing).traits;
        Some(Layout {
            columns,
            key,
            keeps_history: Lexer::new(table.options, lexing)
                .any(|token| token.is_word("versioning")),
            character_set,
            uses_sequence: traits.uses_sequence,
        })
    }

    /// The column of each value in a row. `names` is the list of an `INSERT`, if it has one.
    pub fn positions(&self, names: Option<&[NameHash]>) -> Option<Vec<usize>> {
        let Some(names) = names else {
            let all = 0..self.columns.len();
            return Some(
                all.filter(|&column| !self.columns[column].is_invisible)
                    .collect(),
            );
        };
        let position = |name| self.columns.iter().position(|column| column.hash == name);
        names.iter().copied().map(position).collect()
    }

    /// Those that have values of their own.
    pub fn stored_columns(&self) -> Vec<usize> {
        let all = 0..self.columns.len();
        all.filter(|&column| !self.columns[column].is_generated)
            .collect()
    }

    /// Such as "column a" or "columns a, b".
    pub fn list(&self, columns: &[usize]) -> String {
        let names = Vec::from_iter(columns.iter().map(|&column| &*self.columns[column].name));
        let noun = if names.len() == 1 {
            "column"
        } else {
            "columns"
        };
        format!("{noun} {}", names.join(", "))
    }
}

impl Column {
    /// `table` is the text that holds `item`.
    fn of(
        item: &Item,
        table: &[u8],
        table_charset: Option<String>,
        lexing: Lexing,
    ) -> Option<Column> {
        let name = item.column(lexing)?;
        let attributes = outside_brackets(&item.tokens[1..]);
        let has = |keyword| attributes.iter().any(|token| token.is(keyword));
        let counter = attributes
            .iter()
            .find(|token| token.is(Keyword::AutoIncrement));
        let mut definition = item.text.to_vec();
        if let Some(counter) = counter {
            let start = item.tokens[0].start;
            let end = start + item.text.len();
            definition = [&table[start..counter.start], &table[counter.end()..end]].concat();
        }
        let type_name = attributes.first()?.folded(lexing);
        let is_string = type_name.ends_with("char") || type_name.ends_with("text");
        let mut named = attributes
            .iter()
            .skip_while(|token| !token.is(Keyword::Character));
        let charset = named
            .nth(2)
            .map(|name| name.folded(lexing))
            .or(table_charset);
        Some(Column {
            reads_environment: mentions(item.text, lexing).traits.reads_environment,
            ambiguous_charset: charset
                .filter(|name| is_string && !name.starts_with("utf") && name != "latin1"),
            hash: NameHash::of(&name),
            name,
            class: class_of(&type_name),
            is_invisible: has(Keyword::Invisible),
            is_generated: has(Keyword::As),
            is_auto_increment: counter.is_some(),
            is_not_null: has(Keyword::Not),
            definition,
        })
    }

    /// The expression that reads all there is to its value.
    pub fn selection(&self) -> String {
        let name = quote_name(&self.name);
        if let Some(charset) = &self.ambiguous_charset {
            let there_and_back = format!(
                "CONVERT(CONVERT({name} USING utf8mb4) USING {})",
                quote_name(charset)
            );
            return format!(
                "IF(CAST({there_and_back} AS BINARY)=CAST({name} AS BINARY),{name},CONCAT('(bytes) ',HEX({name})))"
            );
        }
        match self.class {
            Class::Set => format!("IF({name}+0<>0 AND {name}='','(the empty member)',{name})"),
            Class::Float => format!("{name}+0e0"),
            // The value that stands for an error reads as an empty string, which may be a member too.
            Class::Enum => format!("IF({name}+0=0,'(not a member)',{name})"),
            _ => name,
        }
    }
}

fn outside_brackets<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut outside = Vec::new();
    let mut depth = 0usize;
    for &token in tokens {
        match token.kind {
            Kind::Symbol(b'(') => depth += 1,
            Kind::Symbol(b')') => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(token),
            _ => {}
        }
    }
    outside
}

fn class_of(type_name: &str) -> Class {
    match type_name {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Class::Integer,
        "decimal" | "double" | "year" => Class::Number,
        "float" => Class::Float,
        "bit" => Class::Bit,
        "enum" => Class::Enum,
        "set" => Class::Set,
        "timestamp" => Class::Timestamp,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" => {
            Class::Bytes
        }
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" => Class::Bytes,
        "geometrycollection" | "geomcollection" => Class::Bytes,
        _ => Class::Text,
    }
}
