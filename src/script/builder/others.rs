//! Statements that are known only by their kind and the words in them.

use super::{Builder, Text};
use crate::error::{Exit, Problem, Result};
use crate::script::objects::ObjectId;
use crate::script::segment::{LocalFile, Other, OtherKind, Rename, SegmentKind};
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::{self, Class};

impl Builder<'_> {
    /// Applies the selection to a statement. `name` is the object that it changes, if that is known.
    pub(super) fn add_other(
        &mut self,
        class: Class,
        name: Option<&Name>,
        text: &Text,
    ) -> Result<()> {
        let label = parse::label(text.bytes, text.syntax.lexing);
        let object = match (&class, name) {
            (Class::Redefine(kind), Some(name)) => Some(self.resolve(*kind, name)),
            (_, Some(name)) => Some(self.resolve(ObjectKind::Table, name)),
            (_, None) => None,
        };
        let mut kind = self.other_kind(class, &label);
        let is_maintenance =
            kind == OtherKind::Admin && parse::is_table_maintenance(text.bytes, text.syntax.lexing);
        let is_wanted = match kind {
            _ if self.is_for_shadow() && kind.is_administration() => is_maintenance,
            OtherKind::Insert | OtherKind::Update | OtherKind::Delete => !self.selection.no_data,
            OtherKind::Rename(_) | OtherKind::Redefine(_) => !self.selection.no_schema,
            OtherKind::Replication => !self.selection.skip_replication_state,
            _ => true,
        };

        let involved = self.involved_objects(&kind, object, text);
        let is_kept = |id| self.is_selected(id) && !(kind.changes_rows() && self.has_no_data(id));
        let selected = involved.iter().filter(|&&id| is_kept(id)).count();
        if is_wanted && selected > 0 && selected < involved.len() {
            let message =
                format!("this {label} involves tables that are selected and tables that are not");
            return Err(
                Problem::new(Exit::Usage, message).hint("select all of its tables, or none")
            );
        }
        let mut is_selected = selected > 0;
        if involved.is_empty() {
            // What follows may depend on a variable or a setting.
            let may_set = matches!(kind, OtherKind::Select | OtherKind::Query)
                || (kind == OtherKind::Unknown && label.starts_with("SET"));
            is_selected = may_set || !self.filter.has_includes();
            if is_wanted && !is_selected {
                self.warn(format!(
                    "--include leaves out {label} statements, which belong to no one table"
                ));
            }
        }

        if is_wanted && is_selected {
            // Either name may be a temporary table's.
            if matches!(kind, OtherKind::Rename(_)) && !self.temporary_tables.is_empty() {
                kind = OtherKind::Unknown;
            }
            self.push_other(kind, object, text);
            if is_maintenance {
                let segment = self.script.segments.last_idx();
                self.script.table_maintenance.insert(segment);
            }
        } else if matches!(
            kind,
            OtherKind::Rename(_) | OtherKind::Redefine(_) | OtherKind::Accounts
        ) {
            self.leave_out_but_commit(text);
        } else {
            self.leave_out();
        }
        Ok(())
    }

    /// For `--force`. The client sends such text like any statement, and leaves it to the server to refuse it.
    pub fn add_not_sql(&mut self, text: &Text) {
        let objects = &mut self.script.objects;
        let object = objects.add_statement(self.database, "text that is not SQL");
        self.push_other(OtherKind::Unknown, Some(object), text);
    }

    fn other_kind(&mut self, class: Class, label: &str) -> OtherKind {
        match class {
            Class::Insert => OtherKind::Insert,
            Class::Update => OtherKind::Update,
            Class::Delete => OtherKind::Delete,
            Class::Query if label == "SELECT" => OtherKind::Select,
            Class::Query => OtherKind::Query,
            Class::Call => OtherKind::Call,
            Class::Rename(pairs) => {
                let mut renames = Vec::new();
                for (old, new) in &pairs {
                    renames.push(Rename {
                        old: self.resolve(ObjectKind::Table, old),
                        new: self.resolve(ObjectKind::Table, new),
                    });
                }
                OtherKind::Rename(renames)
            }
            Class::Accounts => OtherKind::Accounts,
            Class::Replication => OtherKind::Replication,
            Class::Admin => OtherKind::Admin,
            Class::Redefine(kind) => OtherKind::Redefine(kind),
            Class::Unknown => OtherKind::Unknown,
        }
    }

    /// The objects by which a statement is selected or left out.
    fn involved_objects(
        &self,
        kind: &OtherKind,
        object: Option<ObjectId>,
        text: &Text,
    ) -> Vec<ObjectId> {
        let mut involved = Vec::from_iter(object);
        if let OtherKind::Rename(renames) = kind {
            for rename in renames {
                involved.extend([rename.old, rename.new]);
            }
        }
        // With a join or an alias it is not known which table changes.
        let has_patterns = self.filter.has_patterns() || !self.selection.no_data_for.is_empty();
        if kind.changes_rows() && object.is_none() && has_patterns {
            let objects = &self.script.objects;
            let mentions = parse::mentions(text.bytes, text.syntax.lexing);
            involved = objects.mentioned(&mentions, self.database);
            involved.retain(|&id| objects[id].namespace == ObjectKind::Table);
        }
        involved
    }

    pub(super) fn push_other(&mut self, kind: OtherKind, object: Option<ObjectId>, text: &Text) {
        self.push_other_with_file(kind, object, None, text);
    }

    pub(super) fn push_other_with_file(
        &mut self,
        mut kind: OtherKind,
        mut object: Option<ObjectId>,
        file: Option<LocalFile>,
        text: &Text,
    ) {
        if object.is_some_and(|table| self.is_temporary(table)) {
            object = None;
            if kind.changes_rows() {
                kind = OtherKind::TemporaryTable;
            }
        }
        let mut mentions = parse::mentions(text.bytes, text.syntax.lexing);
        if matches!(kind, OtherKind::Accounts | OtherKind::Redefine(_)) {
            // The host of an account looks like a variable, and a body does not run yet.
            mentions.variables.clear();
        }
        // The journal must not be among the tables that such a statement prints.
        if self.options.report_results && kind == OtherKind::Query {
            let has = |word: &str| mentions.words.contains(word);
            let lists_tables = has("show") && (has("tables") || (has("table") && has("status")));
            mentions.traits.reads_information_schema |= lists_tables;
        }
        self.note_qualifiers(&mentions);
        self.warn_of_old_name_in_string(text);

        let mut extends = false;
        if let Some(SegmentKind::Other(last)) = self.extendable_segment(text) {
            extends = kind.changes_rows()
                && last.kind == kind
                && Some(last.object) == object
                && last.file.is_none()
                && file.is_none();
        }
        let segment = if extends {
            self.script.segments.last_idx()
        } else {
            self.script.segments.next_idx()
        };
        for name in &mentions.variables {
            self.tracker.mention(name, segment);
        }
        if extends && let SegmentKind::Other(last) = &mut self.script.segments[segment].kind {
            last.mentions.add(mentions);
            return self.extend_segment(text);
        }

        let object = object.unwrap_or_else(|| {
            let label = parse::label(text.bytes, text.syntax.lexing);
            self.script.objects.add_statement(self.database, &label)
        });
        let other = Other {
            kind,
            object,
            mentions,
            file,
        };
        self.push(SegmentKind::Other(Box::new(other)), text);
    }

    pub(super) fn warn_of_old_name_in_string(&mut self, text: &Text) {
        let rewriter = &self.script.edits.rewriter;
        if let Some(old) = rewriter.old_name_in_strings(text.bytes, text.syntax.lexing)
            && [format!("{old}."), format!("{old}`.")]
                .iter()
                .any(|qualifier| memchr::memmem::find(text.bytes, qualifier.as_bytes()).is_some())
        {
            self.warn(format!(
                "a string in the dump's SQL seems to name the database {old}; --rename leaves strings as they are"
            ));
        }
    }
}
