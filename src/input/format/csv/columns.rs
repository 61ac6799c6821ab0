//! A table's columns, and which text each stores as it stands.
//!
//! The server warns of most values that it has to change. But it rounds `1.5` to an integer, and reads
//! `04/03/21` as a day of 2004, without a word. So numbers and times must be in their plain form.

use super::rows::{Field, Form};
use crate::sql::dialect::Lexing;
use crate::sql::names::NameHash;
use crate::sql::parse::table::Table;
use crate::sql::parse::table::outline::Outline;

pub struct Columns(Vec<Column>);

#[derive(Clone)]
pub struct Column {
    name: NameHash,
    kind: Kind,
    nullable: bool,
    invisible: bool,
}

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
    /// ENUM and SET, with their definition.
    Choice(Vec<u8>),
    Utf8Text,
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
                kind: Kind::of(definition.map_or(&[][..], Vec::as_slice), &options),
                nullable: column.nullable && !column.in_primary_key,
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
    fn of(definition: &[u8], table_options: &str) -> Kind {
        let text = String::from_utf8_lossy(definition).to_ascii_lowercase();
        let words: Vec<&str> = text.split(' ').collect();
        let (size, scale) = match words[1.min(words.len())..] {
            ["(", size, ")", ..] => (size.parse().ok(), None),
            ["(", _, ",", scale, ")", ..] => (None, scale.parse().ok()),
            _ => (None, None),
        };
        match words[0] {
            "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" | "bool"
            | "boolean" | "serial" => Kind::Number { places: Some(0) },
            "decimal" | "numeric" | "dec" | "fixed" => Kind::Number {
                places: scale.or(Some(0)),
            },
            "float" | "double" | "real" => Kind::Number { places: scale },
            "year" => Kind::Year,
            "date" | "datetime" | "timestamp" => Kind::Date {
                places: size.unwrap_or(0),
            },
            "time" => Kind::Time {
                places: size.unwrap_or(0),
            },
            "bit" => Kind::Bit,
            "enum" | "set" => Kind::Choice(definition.to_vec()),
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
                let is_naming = |word: &&str| ["set", "charset", "collate", "ascii"].contains(word);
                let is_utf8 = match words.iter().position(is_naming) {
                    Some(at) => words
                        .get(at + 1)
                        .is_some_and(|name| name.starts_with("utf8")),
                    None => table_options.contains("utf8"),
                };
                if is_utf8 { Kind::Utf8Text } else { Kind::Other }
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

    /// Whether an empty field can only be the empty string.
    pub fn is_never_null_text(&self) -> bool {
        !self.nullable && !self.takes_no_words()
    }

    /// What the column wants, if it would store something else than the field says.
    pub fn objection(&self, field: &Field) -> Option<&'static str> {
        let value = field.value.trim_ascii();
        let is_bare_number = field.form == Form::Bare && is_digits(value);
        match &self.kind {
            _ if field.form == Form::Null => None,
            Kind::Number { .. } if !is_number(value) => Some("a plain number, such as 1234.5"),
            Kind::Number {
                places: Some(places),
            } if !fits(value, *places) => {
                Some("a number with no more decimal places than it keeps, and no exponent")
            }
            Kind::Year if !(value == b"0" || (value.len() == 4 && is_digits(value))) => {
                Some("a year of four digits")
            }
            Kind::Date { .. } if !starts_with_year(value) => Some("a date as YYYY-MM-DD"),
            Kind::Time { .. } if !value.contains(&b':') => Some("a time as HH:MM:SS"),
            Kind::Date { places } | Kind::Time { places } if second_places(value) > *places => {
                Some("no more digits of a second than it keeps")
            }
            Kind::Bit if is_bare_number => {
                Some("raw bytes in quotes, as it would store a digit's own bits")
            }
            // The server would take a number that is no member for the position of one.
            Kind::Choice(definition) if is_digits(value) && !has_member(definition, value) => {
                Some("one of its members")
            }
            Kind::Utf8Text if str::from_utf8(value).is_err() => {
                Some("UTF-8, and the file seems to be saved in another encoding")
            }
            _ => None,
        }
    }
}

fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

pub fn is_number(text: &[u8]) -> bool {
    let has_no_word = text.iter().all(|byte| b"0123456789+-.eE".contains(byte));
    has_no_word && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

/// A spreadsheet writes a long number with an exponent, and has lost its last digits by then.
fn fits(number: &[u8], places: usize) -> bool {
    let has_exponent = number.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
    !has_exponent && places_after_point(number) <= places
}

/// Zeros at the end do not count.
fn places_after_point(text: &[u8]) -> usize {
    let Some(point) = text.iter().position(|&byte| byte == b'.') else {
        return 0;
    };
    let digits = text[point + 1..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    let significant = digits.enumerate().filter(|(_, digit)| **digit != b'0');
    significant.last().map_or(0, |(index, _)| index + 1)
}

fn second_places(time: &[u8]) -> usize {
    match time.iter().position(|&byte| byte == b':') {
        Some(colon) => places_after_point(&time[colon..]),
        None => 0,
    }
}

/// As in `2021-03-04`, `20210304` and `20210304050607`.
fn starts_with_year(date: &[u8]) -> bool {
    let digits = date.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digits == 4 && date.len() > digits) || (matches!(digits, 8 | 14) && date.len() == digits)
}

fn has_member(definition: &[u8], member: &[u8]) -> bool {
    memchr::memmem::find(definition, &[b"'", member, b"'"].concat()).is_some()
}
