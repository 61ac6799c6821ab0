//! How a file marks its fields: as the flags say, or as its first line shows.

use super::columns::Columns;
use crate::options::{CsvEscapes, Selection};

/// What a separator between quoted names may consist of.
const SEPARATOR_BYTES: &[u8] = b"|+;:\t^~#@!$%&*=/<>\x01";
const MAX_SEPARATOR_LENGTH: usize = 4;
/// The separators of spreadsheets, which do not quote their headers.
const COMMON_SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone)]
pub struct Dialect {
    pub quote: u8,
    pub is_quote_given: bool,
    pub separator: Vec<u8>,
    /// `None` where no flag has said. It is then `\N`, and other likely spellings are refused.
    pub null: Option<Vec<u8>>,
    /// `None` where no flag has said. Backslashes then escape, unless the file makes that doubtful.
    pub escapes: Option<CsvEscapes>,
}

impl Dialect {
    pub fn new(head: &[u8], columns: Option<&Columns>, selection: &Selection) -> Dialect {
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let shown_quote = if is_header_in_apostrophes(first_line, columns) {
            b'\''
        } else {
            b'"'
        };
        let quote = selection.csv_quote.unwrap_or(shown_quote);
        let given = selection.csv_separator.clone().map(String::into_bytes);
        let separator = given
            .filter(|separator| !separator.is_empty())
            .or_else(|| separator_between_quotes(first_line, quote))
            .or_else(|| separator_between_names(head, columns?));
        Dialect {
            quote,
            is_quote_given: selection.csv_quote.is_some(),
            separator: separator.unwrap_or(b",".to_vec()),
            null: selection.csv_null.clone().map(String::into_bytes),
            escapes: selection.csv_escapes,
        }
    }

    pub fn null_text(&self) -> &[u8] {
        self.null.as_deref().unwrap_or(b"\\N")
    }

    pub fn has_escapes(&self) -> bool {
        self.escapes != Some(CsvEscapes::None)
    }
}

/// A row may start with an apostrophe too, as in `'s-Hertogenbosch`.
fn is_header_in_apostrophes(line: &[u8], columns: Option<&Columns>) -> bool {
    let Some(rest) = line.strip_prefix(b"'") else {
        return false;
    };
    let first_name = rest.split(|&byte| byte == b'\'').next().unwrap_or_default();
    rest.trim_ascii_end().ends_with(b"'")
        && columns.is_none_or(|columns| columns.named(first_name).is_some())
}

/// In a quoted header, the separator stands between the second quote and the third.
fn separator_between_quotes(line: &[u8], quote: u8) -> Option<Vec<u8>> {
    let candidate = line.split(|&byte| byte == quote).nth(2)?;
    let is_separator = line.first() == Some(&quote)
        && (1..=MAX_SEPARATOR_LENGTH).contains(&candidate.len())
        && candidate.iter().all(|byte| SEPARATOR_BYTES.contains(byte));
    is_separator.then(|| candidate.to_vec())
}

/// The separator under which more than half of the first line's fields are the table's columns. A space
/// belongs to it if the header and the first row both have one after each.
fn separator_between_names(head: &[u8], columns: &Columns) -> Option<Vec<u8>> {
    let mut lines = head.split(|&byte| byte == b'\n');
    let header = lines.next()?;
    let first_row = lines.next().unwrap_or_default();
    for separator in COMMON_SEPARATORS {
        let names: Vec<&[u8]> = header.split(|&byte| byte == separator).collect();
        let known = names.iter().filter(|name| columns.named(name).is_some());
        if 2 * known.count() <= names.len() {
            continue;
        }
        let spaced = vec![separator, b' '];
        let spaces_in = |line| memchr::memmem::find_iter(line, &spaced).count();
        let gaps = names.len() - 1;
        if gaps > 0 && spaces_in(header) == gaps && spaces_in(first_row) >= gaps {
            return Some(spaced);
        }
        return Some(vec![separator]);
    }
    None
}
