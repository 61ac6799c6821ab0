//! Directories: mydumper's and Dumpling's layouts, or plain `.sql` files.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::metadata::Metadata;
use crate::error::{Location, Problem, Result};
use crate::input::decode::{Content, decode};
use crate::input::parts::{Author, Input, Origin, Part, Recorded};
use crate::input::store::{FileId, Store, open_regular, unreadable};
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::names::quote_name;
use crate::sql::parse::table::Definition;
use crate::sql::parse::{Body, Create, Statement, classify};
use crate::sql::split::{Delimiter, Found, Splitter};

/// What a file of a dump directory holds, in the order of loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Tablespaces and placement policies.
    Server,
    Database,
    Sequence,
    Table,
    Rows,
    Csv,
    /// Before views, which may call them.
    Routines,
    View,
    Triggers,
}

const SUFFIXES: [(&str, Role); 10] = [
    ("-schema-create-tablespace.sql", Role::Server),
    ("-placement-policy-create.sql", Role::Server),
    ("-schema-create.sql", Role::Database),
    ("-schema-sequence.sql", Role::Sequence),
    ("-schema-post.sql", Role::Routines),
    ("-schema-view.sql", Role::View),
    ("-schema-triggers.sql", Role::Triggers),
    ("-schema.sql", Role::Table),
    (".sql", Role::Rows),
    (".csv", Role::Csv),
];

struct File {
    path: PathBuf,
    role: Role,
    /// `db` or `db.table` as the file's name spells it.
    subject: String,
}

pub fn lower(folder: &Path, store: &mut Store, script: &mut Input) -> Result<()> {
    let listing = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(|error| unreadable(folder.display(), &error))?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort_by_cached_key(|path| natural_key(&name_of(path)));
    let names: BTreeSet<String> = paths
        .iter()
        .map(|path| uncompressed(&name_of(path)).to_owned())
        .collect();
    refuse_foreign(folder, &names)?;

    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for path in paths {
        let name = uncompressed(&name_of(&path)).to_owned();
        let lower = name.to_ascii_lowercase();
        if let Some(&(suffix, role)) = SUFFIXES.iter().find(|(suffix, _)| lower.ends_with(suffix)) {
            files.push(File {
                path,
                role,
                subject: name[..name.len() - suffix.len()].into(),
            });
            if !seen.insert(name.clone()) {
                return Err(Problem::refused(format!(
                    "{} holds {name} twice, in two forms",
                    folder.display()
                ))
                .hint("remove one of them, or its rows would load twice"));
            }
        } else if lower.contains(".sql.") && !lower.ends_with(".bak") && !lower.ends_with('~') {
            script.warnings.push(format!(
                "{} is not loaded: its name does not end in .sql",
                path.display()
            ));
        }
    }
    let is_dump = names
        .iter()
        .any(|name| name == "metadata" || name.starts_with("metadata.partial"))
        || files.iter().any(|file| {
            file.role == Role::Database || (file.role == Role::Table && file.subject.contains('.'))
        });
    if is_dump {
        return Dump {
            folder,
            store,
            preambles: HashMap::new(),
            databases: HashMap::new(),
        }
        .lower(files, &names, script);
    }
    files.retain(|file| file.role != Role::Csv);
    if files.is_empty() {
        return Err(Problem::refused(format!(
            "{} holds no .sql files",
            folder.display()
        )));
    }
    script.parts.extend(
        files
            .into_iter()
            .map(|file| Part::new(Origin::Sql(file.path), Author::Unknown)),
    );
    Ok(())
}

fn refuse_foreign(folder: &Path, names: &BTreeSet<String>) -> Result<()> {
    let tab = |name: &String| {
        name.strip_suffix(".txt")
            .is_some_and(|table| names.contains(&format!("{table}.sql")))
    };
    let (format, hint) = match () {
        () if names.contains("@.json") => (
            "a MySQL Shell dump",
            "load it with MySQL Shell's util.loadDump()",
        ),
        () if names.contains("backupmeta") => ("a BR backup", "restore it with br"),
        () if names.contains("toc.dat") => {
            ("a PostgreSQL dump (pg_dump)", "restore it with pg_restore")
        }
        () if names.contains("xtrabackup_checkpoints") || names.contains("ibdata1") => (
            "a physical backup or data directory",
            "start a server on it, and dump that",
        ),
        () if names.iter().any(|name| name.ends_with(".parquet")) => {
            ("a Parquet dump", "dump again as SQL or CSV")
        }
        () if names.iter().any(tab) => (
            "a mysqldump --tab directory",
            "load the .sql files, then the .txt files with mysqlimport; or name the .sql files one by one",
        ),
        () => return Ok(()),
    };
    Err(Problem::refused(format!(
        "{} is {format}, which restow does not read",
        folder.display()
    ))
    .hint(hint))
}

struct Dump<'a> {
    folder: &'a Path,
    store: &'a mut Store,
    preambles: HashMap<String, FileId>,
    /// Real names of databases, by their spelling in file names.
    databases: HashMap<String, String>,
}

impl Dump<'_> {
    fn lower(
        mut self,
        mut files: Vec<File>,
        names: &BTreeSet<String>,
        script: &mut Input,
    ) -> Result<()> {
        for file in files.iter().filter(|file| file.role == Role::Database) {
            let name = first_create(&file.path)?
                .map_or_else(|| unescaped(&file.subject), |create| create.name.name);
            self.databases.insert(file.subject.clone(), name);
        }
        let tables: HashMap<String, PathBuf> = files
            .iter()
            .filter(|f| f.role == Role::Table)
            .map(|f| (f.subject.clone(), f.path.clone()))
            .collect();
        for file in files
            .iter_mut()
            .filter(|file| matches!(file.role, Role::Rows | Role::Csv))
        {
            // Chunk numbers go, but a table's name may end in digits too.
            while let Some((table, number)) = file.subject.rsplit_once('.')
                && (!tables.contains_key(&file.subject) && table.contains('.'))
                && number.bytes().all(|b| b.is_ascii_digit())
            {
                file.subject = table.into();
            }
        }
        let whole = self.check(&files, &tables, names, script)?;
        // A table's rows follow its definition directly, so that a small table is one round trip.
        files.sort_by_cached_key(|file| match file.role {
            Role::Table | Role::Rows | Role::Csv => {
                (Role::Table, natural_key(&file.subject), file.role)
            }
            role => (role, Vec::new(), role),
        });
        let mut created: BTreeSet<String> = self.databases.values().cloned().collect();
        for file in files {
            if !file.subject.contains('.') && matches!(file.role, Role::Rows | Role::Csv) {
                script.warnings.push(format!(
                    "{} is not loaded: its name is not db.table",
                    file.path.display()
                ));
                continue;
            }
            let mut preamble = String::from(
                "SET NAMES utf8mb4, foreign_key_checks=0, time_zone=DEFAULT, sql_mode=",
            );
            // Older dumps set no mode, yet hold zero ids and zero dates.
            preamble += if file.role <= Role::Csv {
                "'NO_AUTO_VALUE_ON_ZERO';"
            } else {
                "DEFAULT;"
            };
            if file.role > Role::Database {
                let database = self.database_of(&file.subject);
                if created.insert(database.clone()) {
                    preamble +=
                        &format!("CREATE DATABASE IF NOT EXISTS {};", quote_name(&database));
                }
                preamble += &format!("USE {};", quote_name(&database));
            }
            let name = self.folder.display().to_string();
            let text = *self
                .preambles
                .entry(preamble.clone())
                .or_insert_with(|| self.store.add_text(&name, preamble));
            script
                .parts
                .push(Part::new(Origin::Open(text), Author::HandWrittenDirectory));
            script.parts.push(self.part(file, &tables, whole)?);
        }
        Ok(())
    }

    fn part(&self, file: File, tables: &HashMap<String, PathBuf>, whole: bool) -> Result<Part> {
        let author = match file.role {
            _ if !whole => Author::HandWrittenDirectory,
            Role::Database | Role::Table | Role::View | Role::Sequence => Author::DumperSchema,
            _ => Author::Dumper,
        };
        if file.role != Role::Csv {
            let programs = matches!(file.role, Role::Routines | Role::Triggers);
            let delimiter = if programs {
                Delimiter::LINE_END
            } else {
                Delimiter::SEMICOLON
            };
            return Ok(Part {
                origin: Origin::Sql(file.path),
                author,
                delimiter,
            });
        }
        let (table, columns) = match tables
            .get(&file.subject)
            .map(|path| first_create(path))
            .transpose()?
            .flatten()
        {
            Some(Create {
                name,
                body: Body::Table(Definition::Parts(table)),
                ..
            }) => (
                name.name,
                Some(table.columns.iter().map(|column| column.name).collect()),
            ),
            _ => (
                unescaped(file.subject.split_once('.').map_or("", |(_, table)| table)),
                None,
            ),
        };
        Ok(Part::new(
            Origin::Csv {
                path: file.path,
                table,
                columns,
            },
            author,
        ))
    }

    fn database_of(&self, subject: &str) -> String {
        // mydumper 0.10 leaves dots in names, so the longest known prefix wins.
        let prefixes = [subject]
            .into_iter()
            .chain(subject.rmatch_indices('.').map(|(dot, _)| &subject[..dot]));
        let known = prefixes
            .into_iter()
            .find_map(|prefix| self.databases.get(prefix).cloned());
        known.unwrap_or_else(|| unescaped(subject.split('.').next().unwrap_or(subject)))
    }

    /// Notes what is missing. Says whether the directory has a dumper's metadata.
    fn check(
        &self,
        files: &[File],
        tables: &HashMap<String, PathBuf>,
        names: &BTreeSet<String>,
        script: &mut Input,
    ) -> Result<bool> {
        let (path, shown) = (self.folder.join("metadata"), self.folder.display());
        if !names.contains("metadata") {
            match names
                .iter()
                .find(|name| name.starts_with("metadata.partial"))
            {
                Some(name) => script.gaps.push(Problem::refused(format!(
                    "the dump did not finish: {shown} holds {name}"
                ))),
                None => script.warnings.push(format!(
                    "{shown} has no metadata file, so it may be incomplete"
                )),
            }
            return Ok(false);
        }
        let metadata = Metadata::parse(&String::from_utf8_lossy(&read_small(&path)?));
        let at = |line| Location {
            file: path.display().to_string(),
            line,
        };
        let mut gap =
            |message: String, line| script.gaps.push(Problem::refused(message).at(at(line)));
        if metadata.unfinished {
            gap(
                "the dump did not finish: its metadata has no end time".into(),
                1,
            );
        }
        let with_rows = files
            .iter()
            .filter(|file| matches!(file.role, Role::Rows | Role::Csv));
        let with_rows: BTreeSet<&str> = with_rows
            .map(|file| file.subject.as_str())
            .filter(|s| s.contains('.'))
            .collect();
        let mut listed: BTreeSet<String> =
            with_rows.iter().map(|&subject| subject.into()).collect();
        let mut counts = Vec::new();
        for table in metadata.tables.into_iter().filter(|table| !table.is_view) {
            let subject = format!("{}.{}", table.database, table.alias);
            counts.push((subject.clone(), table.real_name, table.rows, at(table.line)));
            listed.insert(subject);
        }
        // mydumper 0.10.7 keeps each count in a file of its own.
        for (name, subject) in names
            .iter()
            .filter_map(|name| Some((name, name.strip_suffix(".metadata")?)))
        {
            let path = self.folder.join(name);
            let rows = String::from_utf8_lossy(&read_small(&path)?)
                .trim()
                .parse()
                .unwrap_or(0);
            counts.push((
                subject.into(),
                None,
                rows,
                Location {
                    file: path.display().to_string(),
                    line: 1,
                },
            ));
        }
        for subject in listed
            .iter()
            .filter(|subject| !tables.is_empty() && !tables.contains_key(*subject))
        {
            gap(
                format!("the dump is incomplete: {subject}-schema.sql is missing"),
                1,
            );
        }
        for (subject, real_name, rows, at) in counts {
            let database = self.database_of(&subject);
            if rows > 0 && !with_rows.contains(subject.as_str()) {
                let message = format!(
                    "the dump is incomplete: {subject} should have {rows} rows, and its data file is missing"
                );
                script.gaps.push(Problem::refused(message).at(at));
            } else if rows > 0 {
                let table = real_name.unwrap_or_else(|| {
                    subject
                        .split_once('.')
                        .map_or("", |(_, table)| table)
                        .into()
                });
                script.recorded.push(Recorded {
                    database,
                    table,
                    rows,
                    at,
                });
            }
        }
        Ok(true)
    }
}

fn read_small(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let read = open_regular(path).and_then(|file| {
        decode(Box::new(file), Content::Sql)?
            .take(256 << 20)
            .read_to_end(&mut text)
    });
    match read {
        // Planning reads the file again, and says where it is cut.
        Err(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => {
            Err(unreadable(path.display(), &error))
        }
        _ => Ok(text),
    }
}

/// The first `CREATE` in a schema file.
fn first_create(path: &Path) -> Result<Option<Create>> {
    let text = read_small(path)?;
    let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
    let (mut splitter, mut rest) = (Splitter::new(Delimiter::SEMICOLON), &text[..]);
    loop {
        let (used, found) = splitter.scan(rest, true, lexing);
        match found {
            Some(Found::End) | None => return Ok(None),
            Some(Found::Statement(terminator)) => {
                for mode in ["", "ANSI_QUOTES"] {
                    let lexing = Lexing::new(lexing.dialect, lexing.charset, mode);
                    if let Statement::Create(create) = classify(&rest[..used - terminator], lexing)
                    {
                        return Ok(Some(create));
                    }
                }
            }
            Some(_) => {}
        }
        rest = &rest[used..];
    }
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn uncompressed(name: &str) -> &str {
    [".gz", ".zst", ".zstd", ".xz", ".snappy"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// Undoes Dumpling's `%XX`.
fn unescaped(name: &str) -> String {
    percent_encoding::percent_decode_str(name)
        .decode_utf8()
        .map_or_else(|_| name.into(), Into::into)
}

/// Sorts `2.sql` before `10.sql`: each run of digits gets its length before it.
fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        let zeros = run.iter().take_while(|&&b| b == b'0').count();
        if run[0].is_ascii_digit() {
            key.extend([b'0', (run.len() - zeros) as u8]);
        }
        key.extend(&run[zeros..]);
    }
    key.push(0);
    key.extend(name.as_bytes());
    key
}

#[cfg(test)]
mod tests {
    use super::natural_key;

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = [
            "10_b.sql",
            "V1.10.sql",
            "2_a.sql",
            "V1.9.sql",
            "002_b.sql",
            "a.sql",
        ];
        names.sort_by_key(|name| natural_key(name));
        assert_eq!(
            names,
            [
                "2_a.sql",
                "002_b.sql",
                "10_b.sql",
                "V1.9.sql",
                "V1.10.sql",
                "a.sql"
            ]
        );
    }
}
