//! Decides the edits that depend on earlier statements: tables' new names, and translations.
//!
//! Both work on the dump's own names of databases, so a scan for a shadow decides as the first scan did. They see every
//! statement, whatever the selection, and only what they change in those that are restored is counted.

use std::borrow::Cow;

use super::{Builder, Text};
use crate::error::{Exit, Problem, Result};
use crate::input::store::Position;
use crate::options::{Options, Selection};
use crate::script::changes::Place;
use crate::script::edits::{Decided, edited};
use crate::script::objects::ObjectId;
use crate::script::renaming::RenamedTable;
use crate::sql::dialect::Lexing;
use crate::sql::edit::as_the_client_sends;
use crate::sql::edit::table_rename::{TableName, TableRename, TableRenames};
use crate::sql::edit::translate::{AsWritten, Change, Circumstances, Fate, Fidelity, Translator};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::{self, Statement};
use crate::target::Capabilities;

pub(super) struct Editor<'a> {
    pub table_renames: TableRenames<'a>,
    /// Without `--translate` there is one only to list what would change.
    translator: Option<Translator>,
    /// What bare names mean in the dump.
    database: String,
    pub in_hand: InHand,
}

/// What has been decided for the statement in hand, before it is known whether that is restored.
#[derive(Default)]
pub(super) struct InHand {
    pub fate: Fate,
    changes: Vec<(Change, Place)>,
    statements_kept_before: u64,
    /// It would be restored, if the target could take it.
    is_wanted: bool,
}

impl<'a> Editor<'a> {
    pub fn new(server: &'a Capabilities, options: &'a Options) -> Editor<'a> {
        let selection = &options.selection;
        let lists_changes = server.is_offline() && options.assumed_version.is_some();
        let mut translator = None;
        if selection.translate || lists_changes {
            translator = Some(Translator::new(server.dialect, &selection.collation));
        }
        Editor {
            table_renames: TableRenames::new(&selection.rename, &server.name_case),
            translator,
            database: selection.database.clone().unwrap_or_default(),
            in_hand: InHand::default(),
        }
    }

    pub fn has_translator(&self) -> bool {
        self.translator.is_some()
    }
}

/// The names of collations go into statements without quotes.
pub(super) fn check_options(selection: &Selection) -> Result<()> {
    for (old, new) in &selection.collation {
        if !selection.translate {
            return Err(Problem::new(Exit::Usage, "--collation needs --translate"));
        }
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if !is_name(old) || !is_name(new) {
            let message = format!("--collation {old}={new} does not name two collations");
            return Err(Problem::new(Exit::Usage, message));
        }
    }
    Ok(())
}

/// For the triggers and foreign keys of a table that gets another name.
fn detachment(what: &str, table: &str) -> Change {
    Change {
        rule: Change::RENAMED_TABLE,
        found: format!("a {what} of {table}"),
        action: "is left out, so that the copy touches no other table".into(),
        fidelity: Fidelity::Near,
        as_written: AsWritten::Differs,
    }
}

/// The place of a byte of the statement that starts at `start`.
fn position_in(text: &[u8], byte: usize, start: Position) -> Position {
    let lines = memchr::memchr_iter(b'\n', &text[..byte]).count() as u64;
    Position {
        line: start.line + lines,
        ..start
    }
}

/// The object that a statement is about.
fn subject_of(statement: &Statement) -> Option<(ObjectKind, &Name)> {
    match statement {
        Statement::Create(create) => Some((create.kind, &create.name)),
        Statement::Drop { kind, names, .. } => Some((*kind, names.first()?)),
        Statement::SetValue(name) => Some((ObjectKind::Sequence, name)),
        Statement::Insert(head, _) => Some((ObjectKind::Table, &head.table)),
        Statement::LockTables(locks) => Some((ObjectKind::Table, &locks.first()?.table)),
        Statement::Alter(name, ..)
        | Statement::Keys(name)
        | Statement::Truncate(name)
        | Statement::Other(_, Some(name)) => Some((ObjectKind::Table, name)),
        _ => None,
    }
}

impl Builder<'_> {
    /// Records the edits of the statement that starts at `self.offset`.
    pub(super) fn decide_edits(&mut self, as_read: &[u8], at: Position) {
        if self.editor.translator.is_none() && self.editor.table_renames.is_empty() {
            return;
        }
        self.settle_edits();
        let lexing = self.tracker.lexing;
        let mut decided = Decided::default();
        let mut text = as_the_client_sends(as_read, lexing);
        if Lexer::new(&text, lexing)
            .next()
            .is_some_and(|first| first.is(Keyword::Use))
            && let Statement::Use(name) = parse::classify(&text, lexing)
        {
            self.editor.database = name;
        }
        if !self.editor.table_renames.is_empty() {
            text = self.rename_tables(text, lexing, at, &mut decided);
        }
        self.translate(&text, lexing, at, &mut decided);
        self.script.edits.record(self.offset, decided);
    }

    fn rename_tables<'t>(
        &mut self,
        text: Cow<'t, [u8]>,
        lexing: Lexing,
        at: Position,
        decided: &mut Decided,
    ) -> Cow<'t, [u8]> {
        let editor = &self.editor;
        let renamed = editor.table_renames.rename(&text, lexing, &editor.database);
        // Even a table that is not restored is most likely on the target, and would be replaced.
        if let Some(name) = renamed.taken_name {
            self.script.renaming.taken_name.get_or_insert((at, name));
        }
        for rename in &renamed.tables {
            for &byte in &renamed.foreign_keys {
                let at = position_in(&text, byte, at);
                let change = detachment("foreign key", &rename.written);
                self.editor
                    .in_hand
                    .changes
                    .push((change, Place { at, object: None }));
            }
            self.note_renamed(rename);
        }
        decided.table_rename = renamed.edits;
        edited(text, &decided.table_rename)
    }

    fn note_renamed(&mut self, rename: &TableRename) {
        let renamed = RenamedTable {
            written: rename.written.clone(),
            old: self.table_of_dump(&rename.old),
            new: self.table_of_dump(&rename.new),
        };
        let renaming = &mut self.script.renaming;
        if !renaming.tables.contains(&renamed) {
            renaming.matched.insert(rename.written.clone());
            renaming.tables.push(renamed);
        }
    }

    /// A table that the dump names, in whichever database that has become.
    pub(super) fn table_of_dump(&mut self, table: &TableName) -> ObjectId {
        let database = self.script.edits.rewriter.renamed(&table.database);
        let objects = &mut self.script.objects;
        let database = objects.add_database(database.unwrap_or(&table.database));
        objects.add_member(ObjectKind::Table, database, &table.name)
    }

    fn translate(&mut self, text: &[u8], lexing: Lexing, at: Position, decided: &mut Decided) {
        let Some(translator) = &mut self.editor.translator else {
            return;
        };
        let has_own_mode = self.tracker.session().get("sql_mode").is_some();
        let circumstances = Circumstances {
            lexing,
            source: self.provenance.source,
            database: &self.editor.database,
            forbids_zero_dates: !has_own_mode && self.server.mode_with_zero_dates().is_some(),
        };
        let mut translation = translator.translate(text, circumstances);
        translation.changes.sort_by_key(|(byte, _)| *byte);
        let mut object = None;
        let mut changes = translation.changes.iter();
        if changes.any(|(_, change)| change.fidelity == Fidelity::Unsupported)
            && let Some((kind, name)) = subject_of(&parse::classify(text, lexing))
        {
            object = Some(format!("{} {}", kind.as_str(), name.name));
        }
        for (byte, mut change) in translation.changes {
            // Once it is made, what would have become of it is no reason to count it apart.
            if self.selection.translate {
                change.as_written = AsWritten::Fails;
            }
            let place = Place {
                at: position_in(text, byte, at),
                object: object.clone(),
            };
            self.editor.in_hand.changes.push((change, place));
        }
        if self.selection.translate {
            self.editor.in_hand.fate = translation.fate;
            decided.translation = translation.edits;
            decided.generated = translation.generated;
        }
    }

    /// Counts the changes to the last statement, now that the selection has been applied to it.
    pub(super) fn settle_edits(&mut self) {
        let last = std::mem::take(&mut self.editor.in_hand);
        self.editor.in_hand.statements_kept_before = self.statements_kept;
        if self.statements_kept == last.statements_kept_before && !last.is_wanted {
            return;
        }
        for (change, place) in last.changes {
            self.script.changes.add(change, place);
        }
    }

    /// Leaves out a statement that the target cannot take. A `CREATE` does not come here: it stays, to be reported.
    pub(super) fn omit(&mut self, statement: &Statement, text: &Text) {
        self.editor.in_hand.is_wanted = match subject_of(statement) {
            Some((ObjectKind::Database, _)) | None => !self.filter.has_includes(),
            Some((kind, name)) => {
                let object = self.resolve(kind, name);
                self.is_selected(object)
            }
        };
        match statement {
            Statement::Set(_) => self.open_segment = None,
            Statement::Insert(..) | Statement::SetValue(_) => self.leave_out(),
            _ => self.leave_out_but_commit(text),
        }
    }

    /// Whether a table's statements go to another name, so that this one is the live table's.
    pub(super) fn is_renamed(&self, table: ObjectId) -> bool {
        self.script
            .renaming
            .tables
            .iter()
            .any(|renamed| renamed.old == table)
    }

    pub(super) fn note_trigger_left_out(&mut self, table: ObjectId, text: &Text) {
        let mut tables = self.script.renaming.tables.iter();
        if let Some(renamed) = tables.find(|renamed| renamed.old == table)
            && self.is_selected(renamed.new)
            && !self.selection.no_schema
        {
            let place = Place {
                at: text.at,
                object: None,
            };
            let change = detachment("trigger", &renamed.written);
            self.script.changes.add(change, place);
        }
    }
}
