//! Compares a dumper's directory with its metadata, to find out whether the dump is whole.

use std::collections::BTreeSet;

use super::metadata::{self, Metadata};
use super::schema_files::{SchemaFiles, table_part};
use crate::error::{Location, Problem, Result};
use crate::input::contents::{Input, Recorded};
use crate::input::format::directory::Directory;
use crate::input::format::small_file;
use crate::input::path::InputPath;

/// A table's row count as the dumper wrote it down.
struct RowCount {
    stem: String,
    real_name: Option<String>,
    rows: u64,
    at: Location,
}

/// Adds what is missing to `input.gaps`, and the row counts for the scan to check to `input.recorded`.
/// The stems of the files of rows must have lost their chunk numbers already.
pub fn check(directory: &Directory, schemas: &SchemaFiles, input: &mut Input) -> Result<()> {
    if !metadata::is_present(directory) {
        report_missing_metadata(directory, input);
        return Ok(());
    }
    let metadata_path = directory.path.join(metadata::FILE_NAME);
    let text = read_text(&metadata_path)?;
    input.provenance = metadata::provenance(&text);
    let metadata = Metadata::parse(&text);
    if metadata.is_unfinished {
        let gap = Problem::refused("the dump did not finish: its metadata has no end time");
        input.gaps.push(gap.at(location(&metadata_path, 1)));
    }

    let mut tables_with_rows = BTreeSet::new();
    for file in &directory.files {
        if file.role.holds_rows() && file.stem.contains('.') {
            tables_with_rows.insert(file.stem.as_str());
        }
    }
    let mut counts = counts_in_metadata(metadata, schemas, &metadata_path);

    // A dump of rows alone has no definitions to miss.
    if schemas.defines_any_table() {
        let mut expected_tables = tables_with_rows.clone();
        expected_tables.extend(counts.iter().map(|count| count.stem.as_str()));
        for stem in expected_tables {
            if !schemas.defines_table(stem) {
                let gap = Problem::refused(format!(
                    "the dump is incomplete: {stem}-schema.sql is missing"
                ));
                input.gaps.push(gap.at(location(&metadata_path, 1)));
            }
        }
    }

    counts.extend(counts_in_own_files(directory)?);
    for count in counts {
        if count.rows == 0 {
            continue;
        }
        if !tables_with_rows.contains(count.stem.as_str()) {
            let gap = Problem::refused(format!(
                "the dump is incomplete: {} should have {} rows, and its data file is missing",
                count.stem, count.rows
            ));
            input.gaps.push(gap.at(count.at));
            continue;
        }
        let table = match schemas.name_behind_alias(&count.stem).or(count.real_name) {
            Some(real_name) => real_name,
            None => table_part(&count.stem).to_owned(),
        };
        input.recorded.push(Recorded {
            database: schemas.database_of(&count.stem),
            table,
            rows: count.rows,
            is_exact: false,
            at: count.at,
        });
    }
    Ok(())
}

fn report_missing_metadata(directory: &Directory, input: &mut Input) {
    let path = &directory.path;
    if let Some(name) = metadata::partial_file_name(directory) {
        let message = format!("the dump did not finish: {path} holds {name}");
        input.gaps.push(Problem::refused(message));
    } else {
        let message = format!("{path} has no metadata file, so it may be incomplete");
        input.doubts.push(Problem::refused(message));
    }
}

fn counts_in_metadata(
    metadata: Metadata,
    schemas: &SchemaFiles,
    path: &InputPath,
) -> Vec<RowCount> {
    let mut counts = Vec::new();
    for table in metadata.tables {
        if !table.is_view_or_sequence {
            counts.push(RowCount {
                stem: schemas.stem_of(&table),
                real_name: table.real_name,
                rows: table.rows,
                at: location(path, table.line),
            });
        }
    }
    counts
}

/// mydumper 0.10.7 keeps each count in a file named `db.table.metadata`, and 0.11 to 0.13 in `db.table-metadata`.
fn counts_in_own_files(directory: &Directory) -> Result<Vec<RowCount>> {
    let mut counts = Vec::new();
    for name in &directory.names {
        let Some(stem) = name
            .strip_suffix(".metadata")
            .or(name.strip_suffix("-metadata"))
        else {
            continue;
        };
        let path = directory.path.join(name);
        counts.push(RowCount {
            stem: stem.to_owned(),
            real_name: None,
            rows: read_text(&path)?.trim().parse().unwrap_or(0),
            at: location(&path, 1),
        });
    }
    Ok(counts)
}

fn read_text(path: &InputPath) -> Result<String> {
    Ok(String::from_utf8_lossy(&small_file::read(path)?).into_owned())
}

fn location(path: &InputPath, line: u64) -> Location {
    Location {
        file: path.to_string(),
        line,
    }
}
