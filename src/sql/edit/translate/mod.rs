//! Rewrites what a dump's own server wrote and the target would refuse or silently lose.
//!
//! `rules.rs` is the table. Most rules are a pattern of tokens and an action, which `matching.rs` carries out, and the
//! others name a function. Strings are never looked into, but for the values of `sql_mode` and of collations.
//! What a target needs follows from its version alone, so `plan` and `extract` decide as a restore does.

mod charsets;
mod code;
mod collations;
mod columns;
mod context;
mod job;
mod keys;
mod matching;
mod rows;
mod rule;
pub mod rules;
mod schema;
mod settings;
#[cfg(test)]
mod tests;

use memchr::memmem;

use super::splicing::Edit;
use super::token_edits::TokenEdits;
use crate::sql::dialect::{Dialect, Flavour, Lexing};
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::rows::{Head, OnDuplicate, without_literal_rows};
use crate::sql::parse::{self, Statement};
use crate::sql::tokens::Tokens;
use context::Context;
use job::{Form, Job};
use rule::Rule;
use schema::{Schema, TableKey};

pub use job::Fate;
pub use rows::GeneratedValues;
pub use rule::{AsWritten, Change, Fidelity};

/// What becomes of one statement.
#[derive(Default)]
pub struct Translation {
    pub edits: Vec<Edit>,
    /// These come after the edits.
    pub generated: Option<GeneratedValues>,
    /// Each with the byte that it starts at.
    pub changes: Vec<(usize, Change)>,
    pub fate: Fate,
}

/// What a statement is translated under.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub lexing: Lexing,
    /// The server that was dumped, if the dump says.
    pub source: Option<Dialect>,
    pub database: &'a str,
    pub forbids_zero_dates: bool,
}

/// It must be given every statement, in order.
pub struct Translator {
    rules: Vec<&'static Rule>,
    context: Context,
}

impl Translator {
    /// `collations` are the user's own pairs of old and new.
    pub fn new(target: Dialect, collations: &[(String, String)]) -> Translator {
        let lower_case = |(old, new): &(String, String)| (old.to_lowercase(), new.to_lowercase());
        Translator {
            rules: Vec::from_iter(rules::RULES.iter().filter(|rule| rule.is_for(target))),
            context: Context {
                target,
                source: None,
                collations: collations.iter().map(lower_case).collect(),
                database: String::new(),
                forbids_zero_dates: false,
                foreign_mode: None,
                schema: Schema::default(),
            },
        }
    }

    pub fn translate(&mut self, text: &[u8], circumstances: Circumstances) -> Translation {
        let lexing = circumstances.lexing;
        self.context.source = circumstances.source;
        self.context.forbids_zero_dates = circumstances.forbids_zero_dates;
        circumstances
            .database
            .clone_into(&mut self.context.database);

        let head = Head::parse(text, lexing);
        let code = without_literal_rows(text, head.as_ref(), lexing);
        let tokens = Tokens::new(code, lexing);
        if tokens.whole().is_empty() {
            return Translation::default();
        }
        let form = Form::of(&tokens, circumstances.database);
        match &form {
            Form::Table(key, statement) => self.context.schema.define(key, &tokens, statement),
            _ => self.context.schema.follow(&tokens, circumstances.database),
        }
        let mut with_skipped = None;
        if lexing.dialect.flavour == Flavour::MariaDb && memmem::find(code, b"/*!8").is_some() {
            let dialect = Dialect::latest(Flavour::MySql);
            with_skipped = Some(Tokens::new(code, Lexing { dialect, ..lexing }));
        }
        let mut job = Job {
            tokens: &tokens,
            with_skipped: with_skipped.as_ref(),
            form: &form,
            context: &mut self.context,
            edits: TokenEdits::new(&tokens),
            changes: Vec::new(),
            fate: Fate::Sent,
        };
        let has_only_literals = code.len() < text.len();
        for rule in &self.rules {
            if job.fate != Fate::Omitted && (!has_only_literals || rule.can_omit_rows()) {
                matching::apply(&mut job, rule);
            }
        }
        let mut generated = None;
        if job.fate == Fate::Omitted {
            note_omitted(job.context, text, lexing);
            job.edits.edits.clear();
        } else if let Some(head) = &head {
            generated = translate_rows(&mut job, head, text);
        }
        Translation {
            edits: job.edits.edits,
            generated,
            changes: job.changes,
            fate: job.fate,
        }
    }
}

fn note_omitted(context: &mut Context, text: &[u8], lexing: Lexing) {
    if let Statement::Create(create) = parse::classify(text, lexing)
        && matches!(
            create.kind,
            ObjectKind::View | ObjectKind::Function | ObjectKind::Sequence
        )
    {
        context
            .schema
            .omitted
            .insert(NameHash::of(&create.name.name));
    }
}

/// `text` is the whole statement, of which the job may have only the start.
fn translate_rows(job: &mut Job, head: &Head, text: &[u8]) -> Option<GeneratedValues> {
    let key = TableKey::new(&head.table, &job.context.database);
    let table = job.context.schema.tables.get_mut(&key)?;
    table.has_plain_rows |= head.on_duplicate == OnDuplicate::Fail;
    let may_differ = table.columns.iter().any(|column| column.may_differ);
    let mut generated = None;
    if rules::GENERATED_VALUES.is_for(job.context.target) {
        generated = GeneratedValues::of(head, table);
    }
    if rows::may_hide_collision(head, table) {
        match job
            .tokens
            .after(0, "INSERT LOW_PRIORITY|HIGH_PRIORITY? IGNORE")
        {
            Some(end) => job.edits.remove(end - 1..end),
            None => job.edits.replace(0..1, "INSERT"),
        }
        job.note(0, rules::HIDDEN_COLLISION.change());
    }
    let generated = generated?;
    if generated.edits(text, job.tokens.lexing).is_empty() {
        return None;
    }
    let mut change = rules::GENERATED_VALUES.change();
    if may_differ {
        change.action += ", and the target's functions may work it out otherwise";
        change.fidelity = Fidelity::Near;
    }
    job.note(0, change);
    Some(generated)
}
