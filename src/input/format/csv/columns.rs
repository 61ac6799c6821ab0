//! A table's columns, and which text each stores as it stands.
//!
//! The server warns of most values that it has to change. But it rounds `1.5` to an integer, and reads
//! `04/03/21` as a day of 2004, without a word. So numbers and times must be in their plain form.

use std::collections::HashSet;

use super::plain_forms::{fits, is_date, is_digits, is_number, is_time, second_places};
use super::rows::{Field, Form};
use crate::sql::dialect::Lexing;
use crate::sql::lexer::{self, Lexer};
use crate::sql::names::NameHash;
use crate::sql::parse::table::Table;
use crate::sql::parse::table::outline::Outline;

pub const RAW_BYTES: &str = "raw bytes in quotes, as it would store a digit's own bits";
const MEMBER: &str = "one of its members, spelled as in its definition";

pub struct Columns(Vec<Column>);

#[derive(Clone)]
pub struct Column {
    name: NameHash,
    kind: Kind,
    /// NULL is stored, or stands for a value that the server works out.
    takes_null: bool,
    invisible: bool,
}

type Members = HashSet<Vec<u8>>;

#[derive(Clone, PartialEq, Eq)]
enum Kind {
    /// Integers have no decimal places. A float has no limit to them, unless its type gives one.
    Number {
        places: Option<usize>,
    },
    Year,
    /// DATE, DATETIME and TIMESTAMP, with the digits that they keep of a second.
    Date {
        places: usize,
    },
    Time {
        places: usize,
    },
    Bit,
    Enum(Members),
    Set(Members),
    UnicodeText,
    /// Text in other character sets, bytes, and types whose values the server checks in full.
    Other,
}

impl Columns {
    /// `text` is the `CREATE TABLE` that `table` was parsed from.
    pub fn of(table: &Table, text: &[u8], lexing: Lexing) -> Columns {
        let outline = Outline::of(text, lexing);
        let options = String::from_utf8_lossy(&outline.options).to_ascii_lowercase();
        let mut columns = Vec::new();
        for column in &table.columns {
            let definition = outline.columns.get(&column.name);
            columns.push(Column {
                name: column.name,
                kind: Kind::of(definition.map_or(&[][..], Vec::as_slice), &options, lexing),
                takes_null: (column.nullable && !column.in_primary_key)
                    || column.auto_increment
                    || column.is_generated,
                invisible: column.invisible,
            });
        }
        Columns(columns)
    }

    /// The column that a header's field names, with the name as an INSERT must give it. Spaces around a name
    /// count only if the column has them too.
    pub fn named<'a>(&self, field: &'a [u8]) -> Option<(&Column, &'a str)> {
        let name = str::from_utf8(field).ok()?;
        for spelling in [name, name.trim()] {
            let hash = NameHash::of(spelling);
            if let Some(column) = self.0.iter().find(|column| column.name == hash) {
                return Some((column, spelling));
            }
        }
        None
    }

    /// Those that a row without a header gives.
    pub fn visible(&self) -> Vec<Column> {
        let visible = self.0.iter().filter(|column| !column.invisible);
        visible.cloned().collect()
    }
}

impl Kind {
    /// `definition` is what follows the column's name, with a space after each token.
    fn of(definition: &[u8], table_options: &str, lexing: Lexing) -> Kind {
        let text = String::from_utf8_lossy(definition).to_ascii_lowercase();
        let words: Vec<&str> = text
            .split(' ')
            .filter(|word| *word != "precision")
            .collect();
        let (size, scale) = match words[1.min(words.len())..] {
            ["(", size, ")", ..] => (size.parse().ok(), None),
            ["(", _, ",", scale, ")", ..] => (None, scale.parse().ok()),
            _ => (None, None),
        };
        match words[0] {
            "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" | "bool"
            | "boolean" | "serial" | "middleint" | "int1" | "int2" | "int3" | "int4" | "int8" => {
                Kind::Number { places: Some(0) }
            }
            "decimal" | "numeric" | "dec" | "fixed" => Kind::Number {
                places: scale.or(Some(0)),
            },
            "float" | "double" | "real" | "float4" | "float8" => Kind::Number { places: scale },
            "year" => Kind::Year,
            "date" | "datetime" | "timestamp" => Kind::Date {
                places: size.unwrap_or(0),
            },
            "time" => Kind::Time {
                places: size.unwrap_or(0),
            },
            "bit" => Kind::Bit,
            "enum" => members(definition, lexing).map_or(Kind::Other, Kind::Enum),
            "set" => members(definition, lexing).map_or(Kind::Other, Kind::Set),
            "nchar" | "nvarchar" | "national" => Kind::UnicodeText,
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
                let is_naming = |word: &&str| ["set", "charset", "collate", "ascii"].contains(word);
                let naming = match words.iter().position(is_naming) {
                    Some(at) => words.get(at + 1).unwrap_or(&""),
                    None => table_options,
                };
                if names_unicode(naming) {
                    Kind::UnicodeText
                } else {
                    Kind::Other
                }
            }
            _ => Kind::Other,
        }
    }
}

impl Column {
    /// Whether a name would be no value for it, so that a value shows the line to be no header.
    pub fn takes_no_words(&self) -> bool {
        matches!(
            self.kind,
            Kind::Number { .. } | Kind::Year | Kind::Date { .. } | Kind::Time { .. }
        )
    }

    pub fn is_number(&self) -> bool {
        matches!(self.kind, Kind::Number { .. })
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.kind, Kind::Enum(_))
    }

    /// Dumpling writes a BIT as raw bytes. Any other program writes digits, which would be stored as such bytes.
    pub fn is_bit(&self) -> bool {
        self.kind == Kind::Bit
    }

    /// Whether an empty field can only be the empty string.
    pub fn is_never_null_text(&self) -> bool {
        !self.takes_null && !self.takes_no_words() && !self.is_bit()
    }

    /// What the column wants, if it would store something else than the field says.
    pub fn objection(&self, field: &Field) -> Option<&'static str> {
        if field.form == Form::Null {
            return if self.takes_null {
                None
            } else {
                Some("a value other than NULL")
            };
        }
        let value = field.value.trim_ascii();
        match &self.kind {
            Kind::Number { .. } if !is_number(value) => Some("a plain number, such as 1234.5"),
            Kind::Number {
                places: Some(places),
            } if !fits(value, *places) => {
                Some("a number with no more decimal places than it keeps, and no exponent")
            }
            // The server takes '0' for the year 2000.
            Kind::Year if value.len() != 4 || !is_digits(value) => Some("a year of four digits"),
            Kind::Date { .. } if !is_date(value) => {
                Some("a date as YYYY-MM-DD, and any time as HH:MM:SS without a zone")
            }
            Kind::Time { .. } if !is_time(value) => Some("a time as HH:MM:SS"),
            Kind::Date { places } | Kind::Time { places } if second_places(value) > *places => {
                Some("no more digits of a second than it keeps")
            }
            Kind::Bit if field.form == Form::Bare => Some(RAW_BYTES),
            Kind::Enum(members) if !is_member(&field.value, members) => Some(MEMBER),
            Kind::Set(members) => {
                let mut chosen = field.value.split(|&byte| byte == b',');
                if chosen.all(|one| is_member(one, members)) {
                    None
                } else {
                    Some(MEMBER)
                }
            }
            Kind::UnicodeText if str::from_utf8(value).is_err() => {
                Some("UTF-8, and the file seems to be saved in another encoding")
            }
            _ => None,
        }
    }
}

/// `None` if one is not given as a string, as with a binary character set.
fn members(definition: &[u8], lexing: Lexing) -> Option<Members> {
    let mut members = Members::new();
    // The type's name and the bracket come first.
    for token in Lexer::new(definition, lexing).skip(2) {
        match token.kind {
            lexer::Kind::Text => {
                members.insert(token.value(lexing).trim_ascii_end().to_vec());
            }
            lexer::Kind::Symbol(b',') => {}
            lexer::Kind::Symbol(b')') => return Some(members),
            _ => break,
        }
    }
    None
}

/// The server would take a number that is no member for the position of one. The empty string is what a
/// lax server has stored for a wrong value.
fn is_member(value: &[u8], members: &Members) -> bool {
    value.is_empty() || members.contains(value.trim_ascii_end())
}

fn names_unicode(words: &str) -> bool {
    ["utf", "ucs2"].iter().any(|start| words.contains(start))
}
