//! The lowering of `SET`, and of statements that are not followed in detail.

use super::{Lowering, Text};
use crate::plan::objects::ObjectId;
use crate::plan::step::{LocalFile, Need, Opaque, Step, StepId, StepKind};
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::set::{Assignment, Target};
use crate::sql::parse::{self, Class};

/// Global variables that no new session inherits, so that setting one leaves later connections alike.
const HARMLESS_GLOBALS: &str = "innodb_stats_auto_recalc general_log slow_query_log log_output event_scheduler \
    log_bin_trust_function_creators innodb_flush_log_at_trx_commit sync_binlog local_infile max_connections \
    max_allowed_packet innodb_buffer_pool_size";

impl Lowering<'_> {
    pub(super) fn set(&mut self, assignments: &[Assignment], text: &Text) {
        let sets = |wanted: &dyn Fn(&Target) -> bool| {
            assignments
                .iter()
                .any(|assignment| wanted(&assignment.target))
        };
        let sets_session =
            |name: &str| sets(&|target| matches!(target, Target::Session(set) if set == name));
        let replication =
            sets(&|target| matches!(target, Target::Global(name) if name.starts_with("gtid_")));
        let selection = self.selection;
        if assignments.len() == 1
            && sets_session("sql_log_bin")
            && (selection.skip_binlog || selection.skip_replication_state)
        {
            self.open_step = None;
            return;
        }
        let (before, autocommit) = (self.tracker.id, sets_session("autocommit"));
        let joins = !autocommit
            && self
                .joinable(text)
                .is_some_and(|step| matches!(step.kind, StepKind::Settings));
        let Some(made) = self
            .tracker
            .follow(assignments, self.next_step() - usize::from(joins))
        else {
            let class = if sets(&|target| match target {
                Target::Session(_) => true,
                Target::Global(name) => {
                    !replication && !HARMLESS_GLOBALS.split(' ').any(|harmless| harmless == name)
                }
                Target::User(_) => false,
            }) {
                Class::Unknown
            } else if replication {
                Class::Replication
            } else if sets(&|target| matches!(target, Target::Global(_))) {
                Class::Admin
            } else {
                Class::Query
            };
            return self.other(class, None, text);
        };
        match (joins, autocommit) {
            (true, _) => self.join(text),
            (_, true) => self.push(
                StepKind::Autocommit(self.tracker.session().is_on("autocommit", self.profile)),
                text,
                before,
            ),
            _ => self.push(StepKind::Settings, text, before),
        }
        for setting in made {
            self.need(&Need::Setting(setting));
        }
    }

    pub(super) fn other(&mut self, class: Class, name: Option<&Name>, text: &Text) {
        let kind = if let Class::Redefine(kind) = class {
            kind
        } else {
            ObjectKind::Table
        };
        let object = name.map(|name| self.resolve(kind, name));
        let selection = self.selection;
        let wanted = match class {
            Class::Insert | Class::Update | Class::Delete => !selection.no_data,
            Class::Rename(_) | Class::Redefine(_) => !selection.no_schema,
            Class::Replication => !selection.skip_replication_state,
            _ => true,
        };
        let label = || parse::label(text.bytes, text.syntax.lexing);
        let mut tables: Vec<ObjectId> = object.into_iter().collect();
        match &class {
            Class::Rename(pairs) => tables.extend(
                pairs
                    .iter()
                    .flat_map(|(old, new)| [old, new])
                    .map(|name| self.resolve(kind, name)),
            ),
            // With a join or an alias it is not known which table changes.
            Class::Update | Class::Delete if object.is_none() && self.filter.is_selective() => {
                let objects = &self.scan.objects;
                tables = objects.mentioned(
                    &parse::mentions(text.bytes, text.syntax.lexing),
                    self.database,
                );
                tables.retain(|&id| objects[id].namespace == ObjectKind::Table);
            }
            _ => {}
        }
        let kept = tables.iter().filter(|&&table| self.keeps(table)).count();
        if wanted && kept > 0 && kept < tables.len() {
            self.objection = Some(format!(
                "this {} involves tables that are selected and tables that are not",
                label()
            ));
        }
        // What follows may depend on a variable or a setting.
        let sets = class == Class::Query || (class == Class::Unknown && label().starts_with("SET"));
        let selected = if tables.is_empty() {
            sets || !self.filter.is_narrow()
        } else {
            kept > 0
        };
        if wanted && !selected && tables.is_empty() {
            self.warn(format!(
                "--include leaves out {} statements, which belong to no one table",
                label()
            ));
        }
        match class {
            _ if wanted && selected => {}
            Class::Rename(_) | Class::Redefine(_) | Class::Accounts => {
                return self.leave_out_but_commit(text);
            }
            _ => return self.leave_out(),
        }
        let hides_temporary = matches!(class, Class::Rename(_)) && !self.temporary.is_empty();
        self.opaque(
            if hides_temporary {
                Class::Unknown
            } else {
                class
            },
            object,
            None,
            text,
        );
    }

    pub(super) fn opaque(
        &mut self,
        class: Class,
        object: Option<ObjectId>,
        file: Option<LocalFile>,
        text: &Text,
    ) {
        let lexing = text.syntax.lexing;
        let mut mentions = parse::mentions(text.bytes, lexing);
        if matches!(class, Class::Accounts | Class::Redefine(_)) {
            // The host of an account looks like a variable, and a body does not run yet.
            mentions.variables.clear();
        }
        self.warn_of_dynamic_sql(text);
        let object = object.filter(|object| !self.temporary.contains_key(object));
        let (session, changes_rows) = (
            self.tracker.id,
            matches!(class, Class::Insert | Class::Update | Class::Delete),
        );
        let joins = changes_rows && file.is_none() && self.joinable(text).is_some_and(|step| {
            matches!(&step.kind, StepKind::Opaque(last) if last.class == class && Some(last.object) == object && last.file.is_none())
        });
        let step = self.next_step() - usize::from(joins);
        self.hold_variables(
            &mentions
                .variables
                .iter()
                .map(|name| &**name)
                .collect::<Vec<_>>(),
            step,
        );
        if let Some(Step {
            kind: StepKind::Opaque(last),
            ..
        }) = self.scan.steps.last_mut().filter(|_| joins)
        {
            last.mentions.add(mentions);
            return self.join(text);
        }
        let mut renamed = Vec::new();
        if let Class::Rename(pairs) = &class {
            renamed.extend(pairs.iter().map(|(old, new)| {
                (
                    self.resolve(ObjectKind::Table, old),
                    self.resolve(ObjectKind::Table, new),
                )
            }));
        }
        let object = object.unwrap_or_else(|| {
            self.scan
                .objects
                .statement(self.database, &parse::label(text.bytes, lexing))
        });
        self.push(
            StepKind::Opaque(Box::new(Opaque {
                class,
                object,
                mentions,
                renamed,
                file,
            })),
            text,
            session,
        );
    }

    pub(super) fn hold_variables(&mut self, names: &[&str], step: StepId) {
        for name in names {
            let hold = self.tracker.mention(name, step);
            if self.scan.holds.last() != Some(&hold) {
                self.scan.holds.push(hold);
            }
        }
    }

    pub(super) fn warn_of_dynamic_sql(&mut self, text: &Text) {
        if let Some(old) = self
            .scan
            .rewriter
            .named_in_string(text.bytes, text.syntax.lexing)
        {
            self.warn(format!("a string in the dump's SQL seems to name the database {old}; --rename leaves strings as they are"));
        }
    }
}
