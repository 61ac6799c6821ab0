//! Writes a server's database `c` in the layout of MySQL Shell's dumps, version 2.0.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::Db;
use crate::samples::{gzip, zstd};
use crate::server::each_row;
use crate::state::quote_name;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub field_end: &'static str,
    pub quote: &'static str,
    pub escape: &'static str,
    pub line_end: &'static str,
    pub extension: &'static str,
    pub charset: &'static str,
    pub decoder: &'static str,
    /// `None` writes each table or partition as one file.
    pub rows_in_chunk: Option<usize>,
    pub has_multifile_ddl: bool,
}

pub const DEFAULT: Style = Style {
    field_end: "\t",
    quote: "",
    escape: "\\",
    line_end: "\n",
    extension: "tsv.zst",
    charset: "utf8mb4",
    decoder: "FROM_BASE64",
    rows_in_chunk: Some(2),
    has_multifile_ddl: false,
};

const HEADER: &str = "-- MySQLShell dump 2.0.1  Distrib Ver 8.4.0\n--\n\n";

pub fn write(db: &Db, folder: &Path, style: Style) {
    let mut writer = Writer {
        db,
        folder: folder.to_owned(),
        style,
        done: json!({}),
    };
    writer.write_schema();
    writer.sql("@.sql", "");
    writer.sql("@.post.sql", "");
    writer.sql("@.users.sql", "CREATE USER IF NOT EXISTS c_nobody;\n");
    let manifest = json!({
        "version": "2.0.1",
        "capabilities": [{"id": "partition_awareness"}],
        "schemas": ["c"],
        "basenames": {"c": "c"},
        "defaultCharacterSet": "utf8mb4",
        "tzUtc": true,
        "tableOnly": false,
    });
    writer.json("@.json", &manifest);
    writer.json("@.done.json", &writer.done);
}

fn basename(name: &str) -> String {
    let mut basename = String::from("c@");
    for letter in name.chars() {
        if !letter.is_ascii() || letter.is_ascii_alphanumeric() || "-._~".contains(letter) {
            basename.push(letter);
        } else {
            basename += &format!("%{:02X}", letter as u32);
        }
    }
    basename
}

struct Writer<'a> {
    db: &'a Db,
    folder: PathBuf,
    style: Style,
    done: Value,
}

impl Writer<'_> {
    fn sql(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), format!("{HEADER}{text}")).unwrap();
    }

    fn json(&self, name: &str, value: &Value) {
        fs::write(self.folder.join(name), format!("{value:#}")).unwrap();
    }

    /// Shell writes stored programs just as the server's own dumper does.
    fn programs(&self, args: &[&str]) -> String {
        let flags = ["--compact", "--no-data", "--no-create-info"];
        String::from_utf8(self.db.dump(&[&flags, args].concat())).unwrap()
    }

    fn shown(&self, kind: &str, name: &str) -> String {
        let query = format!("USE c; SHOW CREATE {kind} {}", quote_name(name));
        self.db.rows(&query).remove(0).remove(1)
    }

    fn names(&self, query: &str) -> Vec<String> {
        self.db
            .column(&query.replace("FROM ", "FROM information_schema."))
    }

    fn write_schema(&mut self) {
        let of_type = |kind| {
            self.names(&format!("SELECT table_name FROM tables WHERE table_schema = 'c' AND table_type = '{kind}' ORDER BY 1"))
        };
        let (tables, views) = (of_type("BASE TABLE"), of_type("VIEW"));
        let routines = |kind| {
            self.names(&format!("SELECT routine_name FROM routines WHERE routine_schema = 'c' AND routine_type = '{kind}'"))
        };
        let mut schema = json!({
            "tables": tables,
            "views": views,
            "functions": routines("FUNCTION"),
            "procedures": routines("PROCEDURE"),
            "events": self.names("SELECT event_name FROM events WHERE event_schema = 'c'"),
            "multifileDdl": self.style.has_multifile_ddl,
        });
        for name in tables.iter().chain(&views) {
            schema["basenames"][name] = basename(name).into();
        }
        self.json("c.json", &schema);

        let create = self.shown("DATABASE IF NOT EXISTS", "c") + ";\n\nUSE c;\n\n";
        let events = self.programs(&["--skip-triggers", "--events", "c"]);
        let routines = self.programs(&["--skip-triggers", "--routines", "c"]);
        if self.style.has_multifile_ddl {
            self.sql("c.sql", &create);
            self.sql("c.events.sql", &events);
            self.sql("c.routines.sql", &routines);
        } else {
            self.sql("c.sql", &[create, events, routines].concat());
        }
        for table in &tables {
            self.write_table(table);
        }
        for view in &views {
            self.write_view(view);
        }
    }

    /// Each column's name and type, but for generated ones.
    fn columns(&self, table: &str) -> Vec<Vec<String>> {
        self.db.rows(&format!(
            "SELECT column_name, data_type FROM information_schema.columns
             WHERE table_schema = 'c' AND table_name = '{table}' AND extra NOT LIKE '% GENERATED%'
             ORDER BY ordinal_position"
        ))
    }

    fn write_view(&self, view: &str) {
        let (name, basename) = (quote_name(view), basename(view));
        let ones = self.columns(view).into_iter();
        let ones = Vec::from_iter(ones.map(|column| format!("1 AS {}", quote_name(&column[0]))));
        let drop = format!("/*!50001 DROP VIEW IF EXISTS {name}*/;\n");
        let placeholder = format!(
            "/*!50001 CREATE VIEW {name} AS SELECT {} */;\n",
            ones.join(",")
        );
        self.sql(
            &format!("{basename}.pre.sql"),
            &format!("DROP TABLE IF EXISTS {name};\n{drop}{placeholder}"),
        );
        self.sql(
            &format!("{basename}.sql"),
            &format!("{drop}{};\n", self.shown("VIEW", view)),
        );
    }

    fn write_table(&mut self, table: &str) {
        let (basename, style) = (basename(table), self.style);
        let create = self
            .shown("TABLE", table)
            .replacen("TABLE", "TABLE IF NOT EXISTS", 1);
        self.sql(&format!("{basename}.sql"), &format!("{create};\n"));
        let triggers = self.names(&format!(
            "SELECT trigger_name FROM triggers WHERE trigger_schema = 'c' AND event_object_table = '{table}'"
        ));
        if !triggers.is_empty() {
            self.sql(
                &format!("{basename}.triggers.sql"),
                &self.programs(&["c", table]),
            );
        }

        let columns = self.columns(table);
        let mut metadata = json!({
            "options": {
                "columns": Vec::from_iter(columns.iter().map(|column| &column[0])),
                "defaultCharacterSet": style.charset,
                "fieldsTerminatedBy": style.field_end,
                "fieldsEnclosedBy": style.quote,
                "fieldsEscapedBy": style.escape,
                "linesTerminatedBy": style.line_end,
            },
            "triggers": triggers,
            "extension": style.extension,
            "chunking": style.rows_in_chunk.is_some(),
        });
        let mut selected = Vec::new();
        for column in &columns {
            let mut expression = quote_name(&column[0]);
            if ["blob", "bit", "geometry"].contains(&column[1].as_str()) {
                metadata["options"]["decodeColumns"][&column[0]] = style.decoder.into();
                let encoder = if style.decoder == "UNHEX" {
                    "HEX"
                } else {
                    "TO_BASE64"
                };
                expression = format!("{encoder}(CAST({expression} AS BINARY))");
            }
            selected.push(expression);
        }
        let query = format!("SELECT {} FROM c.{}", selected.join(","), quote_name(table));
        let partitions = self.names(&format!(
            "SELECT partition_name FROM partitions WHERE table_schema = 'c' AND table_name = '{table}' AND partition_name > ''"
        ));
        let mut lines = Vec::new();
        if partitions.is_empty() {
            lines = self.write_rows(&basename, &query, &columns);
        }
        for partition in partitions {
            let basename = format!("{basename}@{partition}");
            let query = format!("{query} PARTITION ({partition})");
            lines.extend(self.write_rows(&basename, &query, &columns));
            metadata["basenames"][partition] = basename.into();
        }
        self.done["tableRows"]["c"][table] = lines.len().into();
        self.done["tableDataBytes"]["c"][table] = lines.concat().len().into();
        self.json(&format!("{basename}.json"), &metadata);
    }

    /// Gives the lines that it has written.
    fn write_rows(&mut self, basename: &str, query: &str, columns: &[Vec<String>]) -> Vec<Vec<u8>> {
        let style = self.style;
        let query = format!(
            "SET time_zone = '+00:00', character_set_results = {}; {query}",
            style.charset
        );
        let mut lines = Vec::new();
        let add_line = |row: Vec<Option<Vec<u8>>>| {
            let fields = row.iter().zip(columns);
            let fields = Vec::from_iter(
                fields.map(|(value, column)| field(value.as_deref(), &column[1], style)),
            );
            lines.push(
                [
                    fields.join(style.field_end.as_bytes()),
                    style.line_end.into(),
                ]
                .concat(),
            );
        };
        each_row(&mut self.db.connect(), &query, add_line).unwrap();

        let Some(rows) = style.rows_in_chunk else {
            self.write_file(basename, &lines.concat());
            return lines;
        };
        let last = lines.len().saturating_sub(1) / rows;
        for number in 0..=last {
            let marker = if number == last { "@@" } else { "@" };
            let chunk = lines.chunks(rows).nth(number).unwrap_or_default();
            self.write_file(&format!("{basename}{marker}{number}"), &chunk.concat());
        }
        lines
    }

    fn write_file(&mut self, stem: &str, rows: &[u8]) {
        let name = format!("{stem}.{}", self.style.extension);
        let stored = match name.rsplit('.').next() {
            Some("zst") => zstd(rows),
            Some("gz") => gzip(rows),
            _ => rows.to_vec(),
        };
        fs::write(self.folder.join(&name), stored).unwrap();
        let index = (rows.len() as u64).to_be_bytes();
        fs::write(self.folder.join(format!("{name}.idx")), index).unwrap();
        self.done["chunkFileBytes"][name] = rows.len().into();
    }
}

fn field(value: Option<&[u8]>, data_type: &str, style: Style) -> Vec<u8> {
    let Some(value) = value else {
        return match style.escape {
            "" => b"NULL".into(),
            escape => format!("{escape}N").into(),
        };
    };
    let is_number = ["int", "decimal", "double"].contains(&data_type);
    let quote = if is_number { "" } else { style.quote }.as_bytes();
    let escape = style.escape.as_bytes();
    let separator = if quote.is_empty() {
        style.field_end.as_bytes()
    } else {
        quote
    };
    let marks = [
        escape.first(),
        separator.first(),
        style.line_end.as_bytes().first(),
    ];
    let mut field = quote.to_vec();
    for byte in value {
        let letter = b"\0\x08\n\r\t\x1A"
            .iter()
            .position(|special| special == byte);
        match (escape, letter) {
            ([], _) if quote == [*byte] => field.extend([byte, byte]),
            ([escape], Some(index)) => field.extend([*escape, b"0bnrtZ"[index]]),
            ([escape], None) if marks.contains(&Some(byte)) => field.extend([escape, byte]),
            _ => field.push(*byte),
        }
    }
    field.extend(quote);
    field
}
