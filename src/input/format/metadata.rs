//! The `metadata` file of a mydumper directory. Only 1.0's, an INI file, records anything about tables.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// It says that the dump started, and not that it finished.
    pub unfinished: bool,
    pub tables: Vec<Table>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Table {
    /// The database and the table, as file names spell them.
    pub database: String,
    pub alias: String,
    pub real_name: Option<String>,
    pub rows: u64,
    pub is_view: bool,
    pub line: u64,
}

impl Metadata {
    pub fn parse(text: &str) -> Metadata {
        let mut tables = Vec::new();
        let mut current = None;
        for (line, text) in (1..).zip(text.lines()) {
            if let Some(section) = text
                .trim_end()
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                tables.extend(current.take());
                current = ['`', '"'].into_iter().find_map(|quote| {
                    let names = section.strip_prefix(quote)?.strip_suffix(quote)?;
                    let (database, alias) = names.split_once(&format!("{quote}.{quote}"))?;
                    Some(Table {
                        database: database.into(),
                        alias: alias.into(),
                        line,
                        ..Table::default()
                    })
                });
            } else if let (Some(table), Some((key, value))) = (&mut current, text.split_once('=')) {
                match key.trim() {
                    "real_table_name" => table.real_name = Some(value.into()),
                    "rows" => table.rows = value.trim().parse().unwrap_or(0),
                    "is_view" | "is_sequence" => table.is_view |= value.trim() == "1",
                    _ => {}
                }
            }
        }
        tables.extend(current);
        Metadata {
            unfinished: text.contains("Started dump at") && !text.contains("Finished dump at"),
            tables,
        }
    }
}
