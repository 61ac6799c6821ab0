//! The JSON files of a MySQL Shell dump. Fields that are not named here are passed over, since releases add
//! some without a new version number.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Location, Problem, Result};
use crate::event::Provenance;
use crate::input::format::small_file;
use crate::input::path::InputPath;

pub const MANIFEST: &str = "@.json";
pub const DONE: &str = "@.done.json";

const SUPPORTED_CAPABILITIES: [&str; 2] = ["partition_awareness", "multifile_schema_ddl"];
const HINT_USE_SHELL: &str = "load it with MySQL Shell's util.loadDump()";

/// The name of each object's files, without their endings.
pub type Basenames = BTreeMap<String, String>;
type ByTable = HashMap<String, HashMap<String, u64>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    version: String,
    #[serde(default)]
    capabilities: Vec<Capability>,
    redirected_dump_dir: Option<String>,
    #[serde(default)]
    pub schemas: Vec<String>,
    #[serde(default)]
    pub basenames: Basenames,
    pub default_character_set: Option<String>,
    #[serde(default)]
    pub tz_utc: bool,
    /// The tables go into whichever database the user names.
    #[serde(default)]
    pub table_only: bool,
    #[serde(default)]
    pub compatibility_options: Vec<String>,
    dumper: Option<String>,
    server_version: Option<String>,
    begin: Option<String>,
    binlog_file: Option<String>,
    binlog_position: Option<u64>,
    gtid_executed: Option<String>,
}

#[derive(Deserialize)]
struct Capability {
    id: String,
}

impl Manifest {
    pub fn provenance(&self) -> Provenance {
        // It is as in `mysqlsh Ver 8.0.21 for Linux`.
        let mut words = self.dumper.iter().flat_map(|dumper| dumper.split(' '));
        let dumper = match words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
        {
            Some(version) => format!("MySQL Shell {version}"),
            None => "MySQL Shell".into(),
        };
        let unless_empty = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let binlog_file = unless_empty(&self.binlog_file);
        Provenance {
            dumper: Some(dumper),
            server_version: self.server_version.clone(),
            date: self.begin.clone(),
            binlog_position: binlog_file.as_ref().and(self.binlog_position),
            binlog_file,
            gtids: unless_empty(&self.gtid_executed).map(|list| list.replace('\n', "")),
        }
    }

    /// Refuses a dump that needs what restow cannot do.
    pub fn check(&self, path: &InputPath) -> Result<()> {
        let refused = |message: String| Problem::refused(message).at(start_of(path));
        if let Some(folder) = &self.redirected_dump_dir {
            let message = format!("this MySQL Shell dump only points to the folder {folder}");
            return Err(refused(message).hint("give restow that folder"));
        }
        if !self.version.starts_with("1.0.") && !self.version.starts_with("2.0.") {
            let message = format!(
                "this MySQL Shell dump has version {}, and restow reads 1.0 and 2.0",
                self.version
            );
            return Err(refused(message).hint(HINT_USE_SHELL));
        }
        for Capability { id } in &self.capabilities {
            if !SUPPORTED_CAPABILITIES.contains(&id.as_str()) {
                let message =
                    format!("this MySQL Shell dump needs the capability {id}, which restow lacks");
                return Err(refused(message).hint(HINT_USE_SHELL));
            }
        }
        if self.schemas.is_empty() {
            return Err(refused("this MySQL Shell dump has no databases".into()));
        }
        Ok(())
    }
}

/// What is written last. The sizes are those before compression.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Done {
    pub table_data_bytes: ByTable,
    /// From version 1.0.1 on.
    pub chunk_file_bytes: HashMap<String, u64>,
    /// From Shell 8.2 on.
    pub table_rows: ByTable,
}

pub fn of_table(numbers: &ByTable, schema: &str, table: &str) -> Option<u64> {
    numbers.get(schema)?.get(table).copied()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schema {
    #[serde(default = "yes")]
    pub includes_ddl: bool,
    pub includes_views_ddl: Option<bool>,
    /// Events, libraries and routines have a file each.
    #[serde(default)]
    pub multifile_ddl: bool,
    #[serde(default)]
    pub tables: Vec<String>,
    #[serde(default)]
    pub views: Vec<String>,
    #[serde(default)]
    pub events: Vec<String>,
    #[serde(default)]
    pub libraries: Vec<String>,
    #[serde(default)]
    pub functions: Vec<String>,
    #[serde(default)]
    pub procedures: Vec<String>,
    #[serde(default)]
    pub basenames: Basenames,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    pub options: Option<TableOptions>,
    #[serde(default = "yes")]
    pub includes_ddl: bool,
    #[serde(default = "yes")]
    pub includes_data: bool,
    pub extension: Option<String>,
    #[serde(default)]
    pub triggers: Vec<String>,
    /// Those of the partitions. They are sorted, so that the order of loading never changes.
    #[serde(default)]
    pub basenames: Basenames,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TableOptions {
    pub columns: Vec<String>,
    pub decode_columns: HashMap<String, String>,
    pub default_character_set: Option<String>,
    pub fields_terminated_by: Option<String>,
    pub fields_enclosed_by: String,
    pub fields_escaped_by: Option<String>,
    pub lines_terminated_by: Option<String>,
}

fn yes() -> bool {
    true
}

pub fn read<T: DeserializeOwned>(path: &InputPath) -> Result<T> {
    serde_json::from_slice(&small_file::read_whole(path)?).map_err(|error| {
        let message = if error.is_eof() {
            "this file of a MySQL Shell dump is cut short".into()
        } else {
            format!("this is not the JSON of a MySQL Shell dump: {error}")
        };
        Problem::refused(message).at(Location {
            file: path.to_string(),
            line: error.line().max(1) as u64,
        })
    })
}

pub fn start_of(path: &InputPath) -> Location {
    Location {
        file: path.to_string(),
        line: 1,
    }
}

/// A character set's name goes into statements as it is.
pub fn checked_charset<'a>(name: &'a str, path: &InputPath) -> Result<&'a str> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        let message = format!("{name:?} is not the name of a character set");
        return Err(Problem::refused(message).at(start_of(path)));
    }
    Ok(name)
}
