//! Writes the statements of each trial, and leaves out the trials that would repeat another.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::ScratchPlace;
use super::leftovers::scratch_prefix;
use super::signature::Signatures;
use crate::command::dump::Dump;
use crate::control::Control;
use crate::error::Result;
use crate::input::reader::Reader;
use crate::plan::definitions::{Definition, DefinitionId, Definitions, Inherited, Link, Namesake};
use crate::script::Script;
use crate::script::segment::SegmentId;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::edit::scratch::{Scratch, ScratchKind, SharedName, for_scratch_table};
use crate::sql::names::{qualified, quote_name, quote_text};
use crate::sql::parse::table::outline::character_set_options;
use crate::sql::split::trim_end;
use crate::target::Capabilities;
use crate::target::session::{Database, Session};

/// Room in a packet for longer names.
const ROOM_FOR_NAMES: usize = 4096;

#[derive(Clone, Copy)]
pub enum Subject {
    Table(DefinitionId),
    Link(Link),
    Namesake(Namesake),
    /// A statement that can only be parsed.
    Syntax(SegmentId),
}

pub struct Trial {
    pub subject: Subject,
    /// It keeps the names of this trial's tables apart from those of the others.
    number: usize,
    /// How many later trials it stands for.
    pub alike: usize,
}

pub struct Step {
    pub session: Session,
    pub sql: Vec<u8>,
    pub statement: SegmentId,
}

pub struct Recipe {
    pub steps: Vec<Step>,
    pub own_session: Session,
    pub clean_up: String,
    /// Its tables outlive the connection.
    pub leaves_tables: bool,
    /// Each scratch name, with the name that it stands for.
    real_names: Vec<(String, String)>,
}

impl Recipe {
    pub fn with_real_names(&self, message: &str) -> String {
        let mut message = message.to_owned();
        for (scratch, real) in &self.real_names {
            message = message.replace(scratch, real);
        }
        message
    }
}

pub struct Recipes<'a> {
    pub script: &'a Script,
    pub definitions: &'a Definitions,
    place: &'a ScratchPlace<'a>,
    server: &'a Capabilities,
    run_id: u64,
    /// The statements, as they will be sent.
    texts: HashMap<SegmentId, Vec<u8>>,
}

impl<'a> Recipes<'a> {
    /// Reads the statements from the input again.
    pub fn new(
        dump: &'a Dump,
        definitions: &'a Definitions,
        place: &'a ScratchPlace,
        control: &'a Control,
    ) -> Result<Self> {
        let script = &dump.script;
        let mut wanted = definitions.others.clone();
        for table in &definitions.tables {
            wanted.extend(&table.statements);
            if let Inherited::Created(id) | Inherited::Altered(id) = table.inherited {
                wanted.push(id);
            }
        }
        wanted.sort_unstable();
        wanted.dedup();

        let mut texts = HashMap::new();
        let mut earlier_reader = None;
        for id in wanted {
            let segment = &script.segments[id];
            let syntax = script.syntaxes[segment.syntax];
            if segment.bytes as usize + ROOM_FOR_NAMES > control.server.max_packet() / 2 {
                continue;
            }
            let mut reader = Reader::new(segment.at, Some(segment.bytes.into()), syntax.delimiter)
                .reusing(earlier_reader);
            let as_read = trim_end(reader.whole(&dump.store)?);
            texts.insert(
                id,
                script
                    .edits
                    .apply(as_read, syntax.lexing, segment.start)
                    .into_owned(),
            );
            earlier_reader = Some(reader);
        }
        Ok(Recipes {
            script,
            definitions,
            place,
            server: &control.server,
            run_id: control.run_id,
            texts,
        })
    }

    /// `None` for a statement that is too long to be tried.
    pub fn text(&self, id: SegmentId) -> Option<(&[u8], Lexing)> {
        let syntax = self.script.syntaxes[self.script.segments[id].syntax];
        Some((self.texts.get(&id)?, syntax.lexing))
    }

    /// In the order of the script, within each kind.
    pub fn distinct_trials(&self) -> Vec<Trial> {
        let definitions = self.definitions;
        let mut subjects = Vec::new();
        subjects.extend(definitions.tables.indices().map(Subject::Table));
        subjects.extend(definitions.links.iter().copied().map(Subject::Link));
        subjects.extend(definitions.namesakes.iter().copied().map(Subject::Namesake));
        subjects.extend(definitions.others.iter().copied().map(Subject::Syntax));

        let mut signatures = Signatures::new(self);
        let mut trials: Vec<Trial> = Vec::new();
        let mut numbers: HashMap<u128, usize> = HashMap::new();
        for subject in subjects {
            let Some(signature) = signatures.of(subject) else {
                continue;
            };
            match numbers.entry(signature) {
                Entry::Occupied(first) => trials[*first.get()].alike += 1,
                Entry::Vacant(vacant) => {
                    let number = *vacant.insert(trials.len());
                    trials.push(Trial {
                        subject,
                        number,
                        alike: 0,
                    });
                }
            }
        }
        trials
    }

    /// `None` if it cannot be tried in a way that says anything about the real statement.
    pub fn recipe(&self, trial: &Trial, kind: ScratchKind) -> Option<Recipe> {
        let prefix = scratch_prefix(self.run_id, trial.number);
        self.named_recipe(trial.subject, kind, &prefix)
    }

    pub fn named_recipe(
        &self,
        subject: Subject,
        kind: ScratchKind,
        prefix: &str,
    ) -> Option<Recipe> {
        match subject {
            Subject::Table(table) => self.making(&[table], subject, kind, prefix),
            Subject::Link(link) => {
                let mut tables = vec![link.reference.child];
                tables.extend(link.parent.filter(|&parent| parent != tables[0]));
                self.making(&tables, subject, ScratchKind::Real, prefix)
            }
            Subject::Namesake(namesake) => {
                let table = &self.definitions.tables[namesake.table];
                let is_at_home =
                    self.database_for(table)? == &*self.script.objects[table.table].database;
                if namesake.other.is_none() && !is_at_home {
                    return None;
                }
                let mut tables = vec![namesake.table];
                tables.extend(namesake.other);
                self.making(&tables, subject, ScratchKind::Real, prefix)
            }
            Subject::Syntax(id) => self.parsing(id),
        }
    }

    /// The client's settings for a statement, outside any database and transaction.
    fn session(&self, id: SegmentId) -> Session {
        let mut session = self.script.session(&self.script.segments[id]).clone();
        session.database = None;
        self.place.with_logging(session.with("autocommit", "1"))
    }

    fn parsing(&self, statement: SegmentId) -> Option<Recipe> {
        let (text, lexing) = self.text(statement)?;
        let text = str::from_utf8(text).ok()?;
        // PREPARE takes one statement, and reads it in the connection's character set.
        if text.contains(';') || !(text.is_ascii() || lexing.charset == Charset::Utf8) {
            return None;
        }
        let mut session = self.session(statement);
        session.database = Some(Database {
            name: (*self.place.databases.first()?).into(),
            generation: 0,
        });
        let sql = format!(
            "SET @restow_sql={};PREPARE restow_probe FROM @restow_sql",
            quote_text(text)
        );
        Some(Recipe {
            steps: vec![Step {
                session,
                sql: sql.into_bytes(),
                statement,
            }],
            own_session: self.place.own_session(),
            clean_up: "SET @restow_sql=NULL".into(),
            leaves_tables: false,
            real_names: Vec::new(),
        })
    }

    /// Makes the tables as the script does, up to the statement that `subject` is about.
    fn making(
        &self,
        tables: &[DefinitionId],
        subject: Subject,
        kind: ScratchKind,
        prefix: &str,
    ) -> Option<Recipe> {
        let (mut link, mut shared_name, mut last) = (None, None, None);
        if let Subject::Link(tried) = subject {
            link = Some(tried);
            last = Some(tried.at);
        } else if let Subject::Namesake(namesake) = subject {
            shared_name = Some(SharedName {
                name: namesake.name,
                prefix: namesake.other.and(Some(prefix)),
            });
            last = Some(namesake.at);
        }
        let objects = &self.script.objects;
        let tables: Vec<&Definition> = tables
            .iter()
            .map(|&id| &self.definitions.tables[id])
            .collect();
        let mut real_names = Vec::new();
        let mut scratch_names = HashMap::new();
        for (table, letter) in tables.iter().zip('a'..) {
            let name = format!("{prefix}{letter}");
            scratch_names.insert(table.table, qualified(self.database_for(table)?, &name));
            real_names.push((name, objects[table.table].name.to_string()));
        }
        // Other parents are left missing, which the server accepts while foreign key checks are off.
        let missing_name = format!("{prefix}z");
        let missing = qualified(self.database_for(tables[0])?, &missing_name);
        if let Some(Link { reference, .. }) = link {
            let (_, links) = self.script.segments[reference.statement]
                .kind
                .shape_and_links()?;
            let parent = &objects[links.parents[reference.position]];
            real_names.push((missing_name, parent.name.to_string()));
        }

        let mut statements = Vec::new();
        for table in &tables {
            statements.extend(table.statements.iter().map(|&id| (id, *table)));
        }
        statements.retain(|(id, _)| last.is_none_or(|last| *id <= last));
        statements.sort_by_key(|(id, _)| *id);
        let mut steps = Vec::new();
        for (statement, table) in statements {
            let (text, lexing) = self.text(statement)?;
            let (_, links) = self.script.segments[statement].kind.shape_and_links()?;
            let mut parents = Vec::new();
            for parent in &links.parents {
                parents.push(scratch_names.get(parent).unwrap_or(&missing).clone());
            }
            let scratch = Scratch {
                kind,
                table: &scratch_names[&table.table],
                parents: &parents,
                constraint_prefix: &format!("{prefix}_{}", steps.len()),
                shared_name,
                inherited_options: &self.inherited_options(table)?,
            };
            let mut session = self.session(statement);
            if !link.is_some_and(|link| link.parent.is_none() && link.at == statement) {
                session = session.with("foreign_key_checks", "0");
            }
            // MySQL has a default engine of its own for temporary tables.
            let engine = session
                .text("default_storage_engine", self.server)
                .to_owned();
            if kind == ScratchKind::Temporary
                && !engine.is_empty()
                && !engine.eq_ignore_ascii_case("innodb")
            {
                session = session.with("default_tmp_storage_engine", &quote_text(&engine));
            }
            let edited = for_scratch_table(text, lexing, &scratch)?;
            real_names.extend(edited.constraints);
            steps.push(Step {
                session,
                sql: edited.sql,
                statement,
            });
        }

        let names: Vec<&str> = tables
            .iter()
            .map(|table| &*scratch_names[&table.table])
            .collect();
        let drop = match kind {
            ScratchKind::Temporary => "DROP TEMPORARY TABLE",
            ScratchKind::Real => "DROP TABLE",
        };
        Some(Recipe {
            steps,
            own_session: self.place.own_session(),
            clean_up: format!("{drop} IF EXISTS {}", names.join(",")),
            leaves_tables: kind == ScratchKind::Real,
            real_names,
        })
    }

    /// The table's own database if that exists, and else another.
    fn database_for(&self, table: &Definition) -> Option<&str> {
        let own = &*self.script.objects[table.table].database;
        let databases = &self.place.databases;
        let found = databases.iter().find(|&&database| database == own);
        found.or(databases.first()).copied()
    }

    /// The options that give a scratch table the character set which the real one would inherit.
    fn inherited_options(&self, table: &Definition) -> Option<Vec<u8>> {
        let own = &*self.script.objects[table.table].database;
        let mut options = Vec::new();
        match table.inherited {
            Inherited::Found if self.database_for(table)? == own => return Some(options),
            Inherited::Found => {}
            Inherited::Created(id) | Inherited::Altered(id) => {
                let (text, lexing) = self.text(id)?;
                options = character_set_options(text, lexing);
            }
        }
        if !options.is_empty() {
            return Some(options);
        }
        match table.inherited {
            Inherited::Altered(_) => None,
            _ => {
                let collation = quote_name(self.server.text("collation_server"));
                Some(format!("COLLATE {collation}").into_bytes())
            }
        }
    }
}
