//! The conditions and functions of the rules about keys, constraints and storage.

use super::job::{Form, Job};
use super::rule::Rule;
use super::schema::{ConstraintKey, TableKey, name_at};
use crate::sql::names::{NameHash, constraint_name_for};
use crate::sql::parse::table::KeyKind;
use crate::sql::parse::table::items::{Item, ItemKind, Verb};

const LONGEST_KEY: usize = 3072;
const LONGEST_COMPACT_KEY_PART: usize = 767;

fn has_expression(job: &Job, key: &Item) -> bool {
    let parts = key.key_parts(job.tokens);
    parts.iter().any(|part| job.tokens.has(part.start, "(*)"))
}

pub fn is_plain_on_expression(job: &Job, key: &Item) -> bool {
    key.kind == ItemKind::Index(KeyKind::Plain) && has_expression(job, key)
}

pub fn is_unique_on_expression(job: &Job, key: &Item) -> bool {
    key.kind == ItemKind::Index(KeyKind::Unique) && has_expression(job, key)
}

pub fn is_without_overlaps(job: &Job, key: &Item) -> bool {
    let parts = job.tokens.inside(key.body.start);
    job.tokens.find(parts, "WITHOUT OVERLAPS").is_some()
}

/// MariaDB keeps such a key as a hash.
pub fn is_unique_and_too_long(job: &Job, key: &Item) -> bool {
    let Some(table) = job.known_table() else {
        return false;
    };
    let mut bytes = 0usize;
    for part in key.key_parts(job.tokens) {
        let part_bytes = table.key_part_bytes(job.tokens, part);
        bytes = bytes.saturating_add(part_bytes.unwrap_or(usize::MAX));
    }
    key.kind == ItemKind::Index(KeyKind::Unique) && bytes > LONGEST_KEY
}

/// InnoDB wants an AUTO_INCREMENT column to be the first of some key.
pub fn counts_within_groups(job: &Job, _: &Item) -> bool {
    let (tokens, items) = (job.tokens, job.form.items());
    let is_counter =
        |item: &&Item| item.kind == ItemKind::Column && item.has(tokens, "AUTO_INCREMENT");
    let Some(counter) = items.iter().find(is_counter) else {
        return false;
    };
    let name = name_at(tokens, counter.body.start - 1);
    let starts_with_it = |key: &Item| {
        matches!(key.kind, ItemKind::Index(_)) && name_at(tokens, key.body.start + 1) == name
    };
    !counter.has(tokens, "KEY|UNIQUE") && !items.iter().any(starts_with_it)
}

pub fn is_partitioned(job: &Job, _: &Item) -> bool {
    job.has_option("PARTITION BY")
}

/// Whether the table ends up in InnoDB. The rules that change its engine have run.
pub fn is_innodb(job: &Job, _: &Item) -> bool {
    let Some(statement) = job.form.table() else {
        return false;
    };
    let Some(option) = statement.find_option(job.tokens, "ENGINE|TYPE = *") else {
        return matches!(statement.verb, Verb::Create(_));
    };
    let engine = option.end - 1;
    let is_replaced = !job.edits.is_untouched(engine..option.end);
    job.tokens.has(engine, "INNODB|'InnoDB'") || (is_replaced && !job.tokens.has(engine, "ISAM"))
}

/// Gives a table the row format that its keys need.
pub fn widen_row_format(job: &mut Job, rule: &Rule) {
    let Form::Table(key, statement) = job.form else {
        return;
    };
    let Some(table) = job.known_table().filter(|table| table.is_compact) else {
        return;
    };
    let mut parts = Vec::new();
    for item in &statement.items {
        match item.kind {
            ItemKind::Index(kind) if kind.is_special() => {}
            ItemKind::Index(_) => parts.extend(item.key_parts(job.tokens)),
            ItemKind::Column if item.has(job.tokens, "UNIQUE|KEY") => {
                parts.push(item.body.start - 1..item.body.start);
            }
            _ => {}
        }
    }
    let is_long = |part| table.key_part_bytes(job.tokens, part) > Some(LONGEST_COMPACT_KEY_PART);
    if !parts.into_iter().any(is_long) {
        return;
    }
    let last = job.tokens.whole().end - 1;
    match statement.find_option(job.tokens, "ROW_FORMAT = *") {
        Some(option) => job.edits.replace(option, "ROW_FORMAT=DYNAMIC"),
        None if statement.verb == Verb::Alter => {
            job.edits.insert_after(last, ", ROW_FORMAT=DYNAMIC")
        }
        None => return,
    }
    job.note(0, rule.change());
    if let Some(table) = job.context.schema.tables.get_mut(key) {
        table.is_compact = false;
    }
}

pub fn rename_repeated_checks(job: &mut Job, rule: &Rule) {
    rename_repeated(job, rule, ItemKind::Check);
}

pub fn rename_repeated_foreign_keys(job: &mut Job, rule: &Rule) {
    rename_repeated(job, rule, ItemKind::ForeignKey);
}

/// The first table to use a name keeps it.
fn rename_repeated(job: &mut Job, rule: &Rule, kind: ItemKind) {
    let Form::Table(table, statement) = job.form else {
        return;
    };
    for item in &statement.items {
        let Some(at) = item.name.filter(|&at| job.edits.is_untouched(at..at + 1)) else {
            continue;
        };
        let constraint = ConstraintKey {
            database: table.database.clone(),
            kind,
            name: name_at(job.tokens, at),
        };
        let new_name = if item.kind == kind {
            claim_name(job, table, constraint, at)
        } else if item.kind == ItemKind::ConstraintChange {
            let mut own = job
                .context
                .schema
                .constraints
                .get(table)
                .into_iter()
                .flatten();
            own.rfind(|(known, _)| *known == constraint)
                .and_then(|(_, new_name)| new_name.clone())
        } else {
            None
        };
        if let Some(new_name) = new_name {
            job.edits.replace_with_name(at, &new_name);
            job.note(at, rule.change());
        }
    }
}

/// Gives a new name if another table has this one.
fn claim_name(
    job: &mut Job,
    table: &TableKey,
    constraint: ConstraintKey,
    at: usize,
) -> Option<String> {
    let schema = &mut job.context.schema;
    let mut name = job.tokens.identifier(at)?;
    let mut new_name = None;
    loop {
        let claimed = ConstraintKey {
            name: NameHash::of(&name),
            ..constraint.clone()
        };
        let owner = schema.constraint_owners.entry(claimed);
        if *owner.or_insert_with(|| table.name.clone()) == table.name {
            break;
        }
        name = constraint_name_for(&table.name, &name);
        new_name = Some(name.clone());
    }
    let own = schema.constraints.entry(table.clone()).or_default();
    own.push((constraint, new_name.clone()));
    new_name
}

pub fn is_index_change(_: &Job, item: &Item) -> bool {
    item.kind == ItemKind::IndexChange
}

/// MariaDB shows the options that an engine defines with their names in quotes.
pub fn remove_quoted_options(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for item in job.form.items() {
        if item.kind != ItemKind::Options {
            continue;
        }
        for at in tokens.terms(item.body.clone()) {
            let option = at..at + 3;
            if tokens.has(at, "`*`")
                && option.end <= item.body.end
                && tokens[at + 1].is_symbol(b'=')
                && job.edits.is_untouched(option.clone())
            {
                job.remove_words(item, option);
                job.note(at, rule.change());
            }
        }
    }
}
