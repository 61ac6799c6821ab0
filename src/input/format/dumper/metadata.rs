//! The `metadata` file of a dumper's directory. From mydumper 0.14 on it is an INI file, with a section
//! for each table.

use crate::event::Provenance;
use crate::input::format::directory::Directory;

pub const FILE_NAME: &str = "metadata";

pub fn is_present(directory: &Directory) -> bool {
    directory.names.contains(FILE_NAME)
}

/// The file that stands in for `metadata` until mydumper has finished.
pub fn partial_file_name(directory: &Directory) -> Option<&String> {
    let mut names = directory.names.iter();
    names.find(|name| name.starts_with("metadata.partial"))
}

/// Neither dumper gives its name or a version. The position of the dumped server comes before those of its own sources.
pub fn provenance(text: &str) -> Provenance {
    let mut found = Provenance {
        dumper: Some("mydumper or Dumpling".into()),
        ..Provenance::default()
    };
    // A list of GTIDs goes on over several lines.
    for line in text.replace(",\n", ",").lines() {
        let line = line.trim_start_matches(['#', ' ', '\t']);
        if line.starts_with("SHOW SLAVE")
            || line.starts_with("[replication")
            || line.starts_with("[`")
        {
            break;
        }
        let Some((key, value)) = line.split_once([':', '=']) else {
            continue;
        };
        let value = value.trim().trim_matches(['"', '\'']);
        match &*key.trim().to_ascii_lowercase() {
            _ if value.is_empty() => {}
            "started dump at" => found.date = Some(value.into()),
            "log" | "file" | "source_log_file" => found.binlog_file = Some(value.into()),
            "pos" | "position" | "source_log_pos" => found.binlog_position = value.parse().ok(),
            "gtid" | "executed_gtid_set" => found.gtids = Some(value.into()),
            _ => {}
        }
    }
    // A stream's metadata has only the end.
    if found.date.is_none() {
        let finished = text
            .lines()
            .find_map(|line| line.split_once("Finished dump at: "));
        found.date = finished.map(|(_, date)| date.trim().into());
    }
    found
}

pub struct Metadata {
    /// It says that the dump started, and not that it finished.
    pub is_unfinished: bool,
    pub tables: Vec<TableSection>,
}

#[derive(Default)]
pub struct TableSection {
    /// The two names in its heading. Either may be an alias.
    pub database: String,
    pub table: String,
    pub real_name: Option<String>,
    /// Zero if the dumper did not count them.
    pub rows: u64,
    pub is_view_or_sequence: bool,
    /// The line of the section's heading.
    pub line: u64,
}

impl Metadata {
    /// Lines that are not understood are passed over, since every version of the dumpers adds some.
    pub fn parse(text: &str) -> Metadata {
        let mut tables = Vec::new();
        let mut current_table = None;
        for (line_number, line) in (1..).zip(text.lines()) {
            if let Some(heading) = between(line.trim_end(), '[', ']') {
                tables.extend(current_table);
                current_table = TableSection::from_heading(heading, line_number);
            } else if let Some(table) = &mut current_table
                && let Some((key, value)) = line.split_once('=')
            {
                table.set(key.trim(), value);
            }
        }
        tables.extend(current_table);
        Metadata {
            is_unfinished: text.contains("Started dump at") && !text.contains("Finished dump at"),
            tables,
        }
    }
}

impl TableSection {
    /// A table's heading is two quoted names with a dot between them. Any other heading gives `None`.
    fn from_heading(heading: &str, line: u64) -> Option<TableSection> {
        for quote in ['`', '"'] {
            if let Some(names) = between(heading, quote, quote)
                && let Some((database, table)) = names.split_once(&format!("{quote}.{quote}"))
            {
                return Some(TableSection {
                    database: database.into(),
                    table: table.into(),
                    line,
                    ..TableSection::default()
                });
            }
        }
        None
    }

    fn set(&mut self, key: &str, value: &str) {
        match key {
            "real_table_name" => self.real_name = Some(value.to_owned()),
            "rows" | "Rows" => self.rows = value.trim().parse().unwrap_or(0),
            "is_view" | "is_sequence" if value.trim() == "1" => self.is_view_or_sequence = true,
            _ => {}
        }
    }
}

fn between(text: &str, opening: char, closing: char) -> Option<&str> {
    text.strip_prefix(opening)?.strip_suffix(closing)
}
