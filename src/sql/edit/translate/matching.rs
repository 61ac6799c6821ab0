//! Carries out the rules that are a pattern and an action.

use super::job::{Fate, Job};
use super::rule::{Action, Condition, How, Place, Rule};
use crate::sql::parse::table::items::{Item, ItemKind};
use crate::sql::tokens::{Span, Tokens};

pub fn apply(job: &mut Job, rule: &Rule) {
    match rule.how {
        How::Words(place, pattern, action) => {
            apply_words(job, rule, |_, _| true, place, pattern, action)
        }
        How::WordsIf(condition, place, pattern, action) => {
            apply_words(job, rule, condition, place, pattern, action)
        }
        How::Code(function) | How::ForAnyStatement(function) => function(job, rule),
        How::Elsewhere => {}
    }
}

fn apply_words(
    job: &mut Job,
    rule: &Rule,
    condition: Condition,
    place: Place,
    pattern: &str,
    action: Action,
) {
    let statement = [Item::unnamed(ItemKind::Other, job.tokens.whole())];
    let items = match place {
        Place::Start | Place::Anywhere => &statement,
        _ => job.form.items(),
    };
    for item in items {
        if !place.is_in(item.kind) {
            continue;
        }
        for found in matches(job, item, place, pattern) {
            let is_left = job.fate != Fate::Omitted
                && (item.span.is_empty() || !job.edits.is_removed(item.span.clone()))
                && job.edits.is_untouched(found.clone());
            if is_left && condition(job, item) {
                act(job, rule, action, item, found);
            }
        }
    }
}

impl Place {
    fn is_in(self, kind: ItemKind) -> bool {
        match self {
            Place::Start | Place::Anywhere => true,
            Place::ColumnType | Place::Column | Place::SkippedInColumn => kind == ItemKind::Column,
            Place::IndexType => matches!(kind, ItemKind::Index(_)),
            Place::Index | Place::SkippedInIndex => {
                matches!(kind, ItemKind::Index(_) | ItemKind::IndexChange)
            }
            Place::Check | Place::SkippedInCheck => kind == ItemKind::Check,
            Place::Period => kind == ItemKind::Period,
            Place::Options | Place::SkippedInOptions => kind == ItemKind::Options,
        }
    }
}

/// A match in a comment that the target passes over is an empty span, at the token after the comment.
fn matches(job: &Job, item: &Item, place: Place, pattern: &str) -> Vec<Span> {
    let tokens = job.tokens;
    let body = item.body.clone();
    let starts = match place {
        Place::Start | Place::ColumnType => vec![body.start],
        Place::IndexType => vec![tokens.skip(item.span.start, "ADD|CREATE")],
        Place::Anywhere => Vec::from_iter(body.filter(|&at| !tokens.follows(at, "."))),
        Place::Column => Vec::from_iter(tokens.terms(column_attributes(tokens, item))),
        Place::Index | Place::Check | Place::Period => Vec::from_iter(tokens.terms(body)),
        Place::Options => option_starts(tokens, body),
        Place::SkippedInColumn
        | Place::SkippedInIndex
        | Place::SkippedInCheck
        | Place::SkippedInOptions => {
            let next = job.find_skipped(item, pattern);
            let next = next.map(|byte| tokens.count_before(byte));
            return Vec::from_iter(next.map(|at| at..at));
        }
    };
    let mut found = Vec::new();
    for start in starts {
        if let Some(end) = tokens.after(start, pattern)
            && end <= item.span.end
        {
            found.push(start..end);
        }
    }
    found
}

/// What follows a column's type, up to any clause that names other columns or tables.
pub fn column_attributes(tokens: &Tokens, column: &Item) -> Span {
    let rest = column.body.start + 1..column.body.end;
    let names = tokens.find(rest.clone(), "AFTER|REFERENCES");
    rest.start..names.map_or(rest.end, |names| names.start)
}

/// The terms of a table's options, and those of each partition in its list.
fn option_starts(tokens: &Tokens, options: Span) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut lists = vec![options];
    while let Some(list) = lists.pop() {
        for at in tokens.terms(list) {
            if tokens.has(at, "( PARTITION|SUBPARTITION") {
                lists.push(tokens.inside(at));
            } else if !tokens.follows(at, "PARTITION|SUBPARTITION") {
                starts.push(at);
            }
        }
    }
    starts
}

fn act(job: &mut Job, rule: &Rule, action: Action, item: &Item, found: Span) {
    let first = found.start.min(found.end - 1);
    match action {
        Action::Keep => {}
        Action::Remove => job.remove_words(item, found),
        Action::Replace(replacement) => job.edits.replace(found, replacement),
        Action::Add(words) => job.edits.insert_after(found.end - 1, format!(" {words}")),
        Action::CheckNotNull => {
            let name = job.tokens[item.body.start - 1].raw;
            let end = column_attributes(job.tokens, item).end;
            let end = end - usize::from(job.tokens.follows(end, "FIRST"));
            job.edits.remove(found);
            job.edits
                .insert_after(end - 1, [b" CHECK (", name, b" IS NOT NULL)"].concat());
        }
        Action::RemoveItem => return job.remove_item(item, rule),
        Action::OmitStatement => return job.omit(first, rule.change()),
    }
    job.note(first, rule.change());
}
