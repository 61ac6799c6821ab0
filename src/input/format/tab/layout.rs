//! How the server has written a table's rows. The dump records none of the dumper's options, so its
//! defaults apply, and it is refused where it gives reason to doubt them and no flag settles it.

use super::script::Table;
use crate::error::{Location, Problem, Result};
use crate::input::format::text::{
    Column, ColumnKind, Dialect, Escaping, Form, RowReader, TextFile, TextTable,
};
use crate::options::{CsvEscapes, Selection};
use crate::sql::dialect::Charset;

/// The server escapes no byte of their characters, and they have no others.
const WIDE_CHARSETS: [&str; 4] = ["ucs2", "utf16", "utf16le", "utf32"];
const HINT: &str = "if the dumper was given --fields-terminated-by, --fields-enclosed-by or --fields-escaped-by, \
    give the same with --csv-separator, --csv-quote or --csv-escapes";

/// The character set of the text in a file.
#[derive(Clone, Copy)]
enum Encoding<'a> {
    /// Each column's own.
    AsStored,
    Converted(&'a str),
    /// The dumper converts rows only if it is given a character set. Its `SET NAMES` is UTF-8 both when it
    /// was given that, and when it was given none.
    AsStoredOrUtf8,
}

impl<'a> Encoding<'a> {
    fn of(table: &'a Table, selection: &'a Selection) -> Encoding<'a> {
        let telling = table.charset.as_deref();
        let telling = telling.filter(|name| Form::in_charset(name) != Form::Utf8);
        match telling.or(selection.default_character_set.as_deref()) {
            None => Encoding::AsStoredOrUtf8,
            Some(name) if Charset::named(name) == Charset::Binary => Encoding::AsStored,
            Some(name) => Encoding::Converted(name),
        }
    }

    /// For text in a column that has this character set.
    fn form(self, own_charset: Option<&str>) -> Form {
        let own_charset = own_charset.unwrap_or("binary");
        match (self, Form::in_charset(own_charset)) {
            (Encoding::Converted(name), _) => Form::in_charset(name),
            _ if WIDE_CHARSETS.contains(&own_charset) => Form::Undelimited,
            (Encoding::AsStoredOrUtf8, Form::Encoded(name)) if name != "binary" => {
                Form::EncodedOrUtf8(name)
            }
            (_, form) => form,
        }
    }
}

pub fn text_table(table: &Table, selection: &Selection) -> TextTable {
    let encoding = Encoding::of(table, selection);
    let mut columns = Vec::new();
    for defined in &table.columns {
        let form = match &defined.kind {
            ColumnKind::Number => Form::Number,
            ColumnKind::Text(charset) | ColumnKind::Enum(charset) => {
                encoding.form(charset.as_deref())
            }
            ColumnKind::Json => encoding.form(Some("utf8mb4")),
            ColumnKind::Bit(_) | ColumnKind::Bytes => Form::Bytes,
            ColumnKind::Other => Form::Utf8,
        };
        let mut column = Column::new(defined.name.clone(), form, Some(&defined.kind));
        column.escaping = escaping(&defined.kind, &column.form);
        if defined.is_generated {
            column.form = Form::Skipped;
        }
        columns.push(column);
    }
    let mut dialect = Dialect {
        quote: selection.csv_quote,
        ..Dialect::default()
    };
    if let Some(separator) = selection
        .csv_separator
        .as_ref()
        .filter(|text| !text.is_empty())
    {
        dialect.field_end = separator.clone().into();
    }
    if selection.csv_escapes == Some(CsvEscapes::None) {
        dialect.escape = None;
    }
    TextTable {
        name: table.name.clone(),
        columns,
        dialect,
        hint: HINT,
    }
}

fn escaping(kind: &ColumnKind, form: &Form) -> Escaping {
    match (kind, form) {
        (ColumnKind::Bit(bits), _) => Escaping::Nothing(*bits),
        (_, Form::Encoded(name) | Form::EncodedOrUtf8(name)) => {
            Escaping::FirstBytes(Charset::named(name))
        }
        _ => Escaping::EveryByte,
    }
}

/// Quotes around text, and a carriage return at the end of a line, would load as part of the values. One
/// dump has one dialect, so the first rows of its files must not all look like that.
pub fn check_dialect(files: &[TextFile], selection: &Selection) -> Result<()> {
    if selection.csv_separator.as_deref() == Some("\t") {
        return Ok(());
    }
    let (mut quotes, mut returns) = (Sign::Unseen, Sign::Unseen);
    if selection.csv_quote.is_some() {
        quotes = Sign::RuledOut;
    }
    for file in files {
        // The scan meets the same fault, and reports it if the rows are wanted.
        let Ok(mut reader) = RowReader::open(file) else {
            continue;
        };
        let Ok(Some(row)) = reader.next_row() else {
            continue;
        };
        for (column, value) in file.table.columns.iter().zip(row.values()) {
            if let Some(value) = value
                && !matches!(column.form, Form::Number | Form::Skipped)
                && !matches!(column.escaping, Escaping::Nothing(_))
            {
                let is_quoted = matches!(
                    value,
                    [b'"', .., b'"'] | [b'\'', .., b'\''] | [b'"', .., b'"', b'\r']
                );
                quotes.note(is_quoted, file);
            }
        }
        let last = row.values().last().flatten();
        returns.note(last.is_some_and(|value| value.ends_with(b"\r")), file);
        if matches!((&quotes, &returns), (Sign::RuledOut, Sign::RuledOut)) {
            break;
        }
    }
    returns.refuse(
        "the lines of this dump seem to end in CRLF",
        "dump again without --lines-terminated-by",
    )?;
    quotes.refuse(
        "the text in this dump seems to be in quotes",
        "if the dumper was given --fields-enclosed-by, give the same with --csv-quote",
    )
}

enum Sign<'a> {
    Unseen,
    /// In this file, and in all since.
    Seen(&'a TextFile),
    RuledOut,
}

impl<'a> Sign<'a> {
    fn note(&mut self, is_there: bool, file: &'a TextFile) {
        match self {
            _ if !is_there => *self = Sign::RuledOut,
            Sign::Unseen => *self = Sign::Seen(file),
            Sign::Seen(_) | Sign::RuledOut => {}
        }
    }

    fn refuse(self, message: &str, remedy: &str) -> Result<()> {
        let Sign::Seen(file) = self else {
            return Ok(());
        };
        let at = Location {
            file: file.path.to_string(),
            line: 1,
        };
        let hint = format!(
            "{remedy}; if that is part of the values, say so by giving a tab as --csv-separator"
        );
        Err(Problem::refused(message).at(at).hint(hint))
    }
}
