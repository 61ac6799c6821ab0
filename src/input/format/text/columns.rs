//! What each field of a row is, and what a table's definition tells about that.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::input::format::small_file::FoundCreate;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::NameHash;
use crate::sql::parse::Body;
use crate::sql::parse::table::outline::Outline;
use crate::sql::parse::table::{self, Definition};

/// No server has a table with more.
pub const MOST_COLUMNS: usize = 4096;

/// How a field stands for its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The value of a generated column, which no INSERT may give.
    Skipped,
    Number,
    /// Text in UTF-8, and dates, addresses and the like.
    Utf8,
    /// Text in the character set of this name.
    Encoded(String),
    /// Text in this, the column's own character set, unless the dumper has converted the whole file to UTF-8.
    EncodedOrUtf8(String),
    /// Text in which any byte may stand unescaped. Only NULL and the empty string can be read.
    Undelimited,
    Bytes,
    Base64,
    Hexadecimal,
    /// A vector, as `[1,2]`.
    VectorText,
}

impl Form {
    /// For text that is known to be in a character set.
    pub fn in_charset(name: &str) -> Form {
        match Charset::named(name) {
            Charset::Utf8 | Charset::Utf8Mb3 => Form::Utf8,
            _ => Form::Encoded(name.to_ascii_lowercase()),
        }
    }
}

/// Which bytes of a value have been escaped where they look like a mark. The server is less thorough in
/// `SELECT … INTO OUTFILE` than its own `LOAD DATA` needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escaping {
    EveryByte,
    /// Not the second byte of a character in this character set.
    FirstBytes(Charset),
    /// None, so only its length tells where the value ends.
    Nothing(Bits),
}

/// A BIT column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub bytes: usize,
    pub is_nullable: bool,
}

pub struct Column {
    pub name: String,
    pub form: Form,
    pub escaping: Escaping,
    is_enum: bool,
    has_empty_enum: AtomicBool,
}

impl Column {
    pub fn new(name: String, form: Form, kind: Option<&ColumnKind>) -> Column {
        Column {
            name,
            form,
            escaping: Escaping::EveryByte,
            is_enum: matches!(kind, Some(ColumnKind::Enum(_))),
            has_empty_enum: AtomicBool::new(false),
        }
    }

    pub(super) fn note_empty_value(&self) {
        if self.is_enum {
            self.has_empty_enum.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn has_empty_enum(&self) -> bool {
        self.has_empty_enum.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Number,
    /// These two have the name of their character set, if the definition gives it.
    Text(Option<String>),
    Enum(Option<String>),
    /// MySQL's, which is always UTF-8. MariaDB shows its own as text.
    Json,
    Bit(Bits),
    Bytes,
    /// Dates, times, addresses and whatever else the server shows in ASCII.
    Other,
}

pub struct DefinedColumn {
    pub name: String,
    pub kind: ColumnKind,
    pub is_generated: bool,
}

/// The columns of a `CREATE TABLE` as a server shows it, in their order. `None` for any other `CREATE`.
pub fn defined_columns(found: &FoundCreate) -> Option<Vec<DefinedColumn>> {
    let Body::Table(Definition::Parts(table)) = &found.create.body else {
        return None;
    };
    if table.columns.len() > MOST_COLUMNS {
        return None;
    }
    let (text, lexing) = (found.text, found.lexing);
    // The parser keeps only a hash of each name.
    let mut spellings = HashMap::new();
    let tokens = Lexer::new(text, lexing).skip_while(|token| !token.is_symbol(b'('));
    for token in tokens.filter(|token| token.is_name()) {
        let name = String::from_utf8_lossy(&token.value(lexing)).into_owned();
        spellings.entry(NameHash::of(&name)).or_insert(name);
    }
    let outline = Outline::of(text, lexing);
    let table_charset = charset_named_in(&outline.options, lexing);
    let mut columns = Vec::new();
    for column in &table.columns {
        let definition = outline.columns.get(&column.name)?;
        let charset = charset_named_in(definition, lexing).or(table_charset.clone());
        columns.push(DefinedColumn {
            name: spellings.get(&column.name)?.clone(),
            kind: kind_of(definition, charset, column),
            is_generated: column.is_generated,
        });
    }
    Some(columns)
}

/// `definition` is what follows the column's name, with a space after each token.
fn kind_of(definition: &[u8], charset: Option<String>, column: &table::Column) -> ColumnKind {
    let definition = String::from_utf8_lossy(definition).to_ascii_lowercase();
    let mut words = definition.split(' ');
    match words.next().unwrap_or_default() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" | "float"
        | "double" => ColumnKind::Number,
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "set" => {
            ColumnKind::Text(charset)
        }
        "enum" => ColumnKind::Enum(charset),
        "json" => ColumnKind::Json,
        "bit" => {
            let bits: Option<u8> = words.nth(1).and_then(|size| size.parse().ok());
            ColumnKind::Bit(Bits {
                bytes: usize::from(bits.unwrap_or(1)).div_ceil(8),
                is_nullable: column.nullable && !column.in_primary_key,
            })
        }
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector"
        | "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" | "geometrycollection" => ColumnKind::Bytes,
        _ => ColumnKind::Other,
    }
}

/// The character set that a column's attributes or a table's options name, themselves or by a collation.
fn charset_named_in(text: &[u8], lexing: Lexing) -> Option<String> {
    let mut tokens = Lexer::new(text, lexing).filter(|token| !token.is_symbol(b'='));
    let mut depth = 0;
    while let Some(token) = tokens.next() {
        depth += i32::from(token.is_symbol(b'(')) - i32::from(token.is_symbol(b')'));
        let is_naming = token.is_any(&[Keyword::Charset, Keyword::Collate])
            || (token.is(Keyword::Character) && tokens.next()?.is(Keyword::Set));
        if is_naming && depth == 0 {
            let name = tokens.next()?.folded(lexing);
            // A collation's name starts with that of its character set.
            let letters = name.chars().take_while(char::is_ascii_alphanumeric);
            return Some(letters.collect());
        }
    }
    None
}
