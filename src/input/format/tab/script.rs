//! What one `.sql` file of the dump says: about itself, and about the file of rows beside it.

use memchr::memmem;

use super::views::{self, Reference};
use crate::error::Result;
use crate::input::format::excerpt::Excerpt;
use crate::input::format::preamble::TimeZone;
use crate::input::format::small_file;
use crate::input::format::text::{self, DefinedColumn};
use crate::input::path::InputPath;
use crate::sql::names::ObjectKind;
use crate::sql::parse::Body;
use crate::sql::parse::table::Definition;

/// Their rows are kept elsewhere, and the dumpers write no file for them.
const ENGINES_WITHOUT_ROWS: [&str; 8] = [
    "merge",
    "mrg_myisam",
    "mrg_isam",
    "federated",
    "connect",
    "oqgraph",
    "spider",
    "vp",
];
/// How the statements around a trigger begin. No statement that belongs to a table begins so.
const OPENINGS_OF_TRIGGERS: [&[u8]; 3] = [b"/*!50003 ", b"/*!50032 ", b"ALTER DATABASE "];

pub struct Script {
    pub excerpt: Excerpt,
    /// From the comment at its top, which `--skip-comments` leaves out.
    pub database: Option<String>,
    pub defines: Defines,
}

pub enum Defines {
    Table(Table),
    View {
        name: String,
        reads: Vec<Reference>,
    },
    /// What the dumper wrote to its standard output, if that was saved here. Or any other script.
    Other,
}

pub struct Table {
    pub name: String,
    pub columns: Vec<DefinedColumn>,
    pub has_rows: bool,
    pub triggers: Option<Excerpt>,
    /// The dumper's session. The character set is that of `SET NAMES`.
    pub time_zone: TimeZone,
    pub charset: Option<String>,
}

impl Script {
    pub fn read(path: InputPath) -> Result<Script> {
        let text = small_file::read_whole(&path)?;
        let mut excerpt = Excerpt { path, text };
        let database = named_database(&excerpt.text);
        let defines = examine(&mut excerpt);
        Ok(Script {
            excerpt,
            database,
            defines,
        })
    }
}

/// Takes a table's triggers out of `script`.
fn examine(script: &mut Excerpt) -> Defines {
    let text = &script.text;
    let mut defines = Defines::Other;
    let mut start_of_triggers = None;
    let mut end_of_previous = 0;
    for range in small_file::statements(text) {
        let statement = &text[range.clone()];
        let found = small_file::as_create(statement);
        let kind = found.as_ref().map(|found| found.create.kind);
        let is_triggers = kind == Some(ObjectKind::Trigger)
            || OPENINGS_OF_TRIGGERS
                .iter()
                .any(|opening| statement.starts_with(opening));
        match (&defines, found) {
            (Defines::Table(_), _) if is_triggers => {
                start_of_triggers = Some(after_trailer(text, end_of_previous, range.start));
                break;
            }
            (_, None) => {}
            (_, Some(_)) if kind == Some(ObjectKind::Sequence) => return Defines::Other,
            (Defines::Other, Some(found)) if kind == Some(ObjectKind::View) => {
                defines = Defines::View {
                    reads: views::references(found.text, found.lexing),
                    name: found.create.name.name,
                };
            }
            (Defines::Other, Some(found)) if kind == Some(ObjectKind::Table) => {
                let Some(table) = table_of(&found, &text[..range.start]) else {
                    return Defines::Other;
                };
                defines = Defines::Table(table);
            }
            // A file that defines several objects is no table's or view's own.
            (Defines::Table(_) | Defines::View { .. }, Some(_)) => return Defines::Other,
            _ => {}
        }
        // This passes the semicolon.
        end_of_previous = range.end + 1;
    }
    if let (Defines::Table(table), Some(start)) = (&mut defines, start_of_triggers) {
        table.triggers = Some(script.cut_out(start..script.text.len()));
    }
    defines
}

/// Where the table's share of the text between two statements ends: after its closing comment, if it has one.
fn after_trailer(text: &[u8], start: usize, end: usize) -> usize {
    let between = &text[start..end];
    let Some(comment) = memmem::find(between, b"-- Dump completed") else {
        return start;
    };
    start + comment + memchr::memchr(b'\n', &between[comment..]).unwrap_or(0)
}

fn table_of(found: &small_file::FoundCreate, header: &[u8]) -> Option<Table> {
    let Body::Table(Definition::Parts(definition)) = &found.create.body else {
        return None;
    };
    let engine = definition.engine.as_deref().unwrap_or_default();
    let has = |words: &str| memmem::find(header, words.as_bytes()).is_some();
    // `--compact` leaves out the whole header, and still dumps in UTC.
    let time_zone = if has("@OLD_SQL_MODE") && !has("SET TIME_ZONE='+00:00'") {
        TimeZone::Default
    } else {
        TimeZone::Utc
    };
    let mut charset = None;
    if let Some(rest) = after(header, b" SET NAMES ") {
        let name = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric());
        charset = Some(name.map(|&byte| char::from(byte)).collect());
    }
    Some(Table {
        name: found.create.name.name.clone(),
        columns: text::defined_columns(found)?,
        has_rows: !ENGINES_WITHOUT_ROWS.contains(&engine),
        triggers: None,
        time_zone,
        charset,
    })
}

fn named_database(text: &[u8]) -> Option<String> {
    let mut first_lines = text.split(|&byte| byte == b'\n').take(8);
    let line = first_lines.find(|line| line.starts_with(b"-- Host: "))?;
    let name = after(line, b"    Database: ")?.trim_ascii_end();
    String::from_utf8(name.to_vec())
        .ok()
        .filter(|name| !name.is_empty())
}

fn after<'a>(text: &'a [u8], words: &[u8]) -> Option<&'a [u8]> {
    Some(&text[memmem::find(text, words)? + words.len()..])
}
