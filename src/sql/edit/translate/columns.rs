//! The conditions and functions of the rules about columns.

use super::job::Job;
use super::matching::column_attributes;
use super::rule::{AsWritten, Rule};
use super::schema::{BLOB_TYPES, TEXT_TYPES, length_after, name_at};
use crate::sql::dialect::Flavour;
use crate::sql::lexer::Kind;
use crate::sql::parse::table::KeyKind;
use crate::sql::parse::table::items::{Item, ItemKind};
use crate::sql::tokens::{Span, Tokens};

pub const SPATIAL_TYPES: &str = "GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON|GEOMETRYCOLLECTION|GEOMCOLLECTION";
const LONGEST_MEMBER: usize = 255;
const MOST_DIGITS_OF_A_SECOND: usize = 6;

pub fn is_generated(job: &Job, column: &Item) -> bool {
    column.has(job.tokens, "AS (*)")
}

pub fn is_auto_increment(job: &Job, column: &Item) -> bool {
    column.has(job.tokens, "AUTO_INCREMENT")
}

/// MariaDB wants a value to be at hand for a column that an INSERT does not show.
pub fn is_invisible_without_default(job: &Job, column: &Item) -> bool {
    let is_invisible =
        column.has(job.tokens, "INVISIBLE") || job.find_skipped(column, "INVISIBLE").is_some();
    is_invisible && !column.has(job.tokens, "DEFAULT|AUTO_INCREMENT|AS")
}

pub fn is_invisible_key_without_default(job: &Job, column: &Item) -> bool {
    is_invisible_without_default(job, column) && is_in_primary_key(job, column)
}

pub fn is_invisible_value_without_default(job: &Job, column: &Item) -> bool {
    is_invisible_without_default(job, column) && !is_in_primary_key(job, column)
}

fn is_in_primary_key(job: &Job, column: &Item) -> bool {
    let tokens = job.tokens;
    let name = name_at(tokens, column.body.start - 1);
    let mut parts = Vec::new();
    for item in job.form.items() {
        if item.kind == ItemKind::Index(KeyKind::Primary) {
            parts.extend(item.key_parts(tokens));
        }
    }
    column.has(tokens, "PRIMARY") || parts.iter().any(|part| name_at(tokens, part.start) == name)
}

/// Before MySQL 4.1 the number was a width for display.
fn has_display_width(tokens: &Tokens, column: &Item) -> bool {
    let at = column.body.start;
    tokens.has(at, "TIMESTAMP") && length_after(tokens, at) > Some(MOST_DIGITS_OF_A_SECOND)
}

/// Those servers kept the time of a row's last change in its first TIMESTAMP, and showed nothing of that.
pub fn remove_display_widths(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    let mut automatic = "timestamp DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP";
    for column in job.form.items() {
        if column.kind == ItemKind::Column && has_display_width(tokens, column) {
            let at = column.body.start;
            let replacement = if column.has(tokens, "DEFAULT") {
                "timestamp"
            } else {
                automatic
            };
            job.edits.replace(at..tokens.term_end(at + 1), replacement);
            job.note(at, rule.change());
            automatic = "timestamp DEFAULT 0";
        }
    }
}

/// MariaDB has such a check at the end of its column's definition, so a comma before it is enough.
pub fn move_checks_to_table(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for column in job.form.items() {
        let check = tokens.find(column.body.clone(), "CHECK (*)");
        let (Some(check), Some(table), ItemKind::Column) = (check, job.known_table(), column.kind)
        else {
            continue;
        };
        let own_name = name_at(tokens, column.body.start - 1);
        let is_other_column = |at: usize| {
            let name = name_at(tokens, at);
            tokens[at].is_name()
                && !tokens.has(at + 1, "(")
                && name != own_name
                && table.column(name).is_some()
        };
        if check.end == column.body.end
            && check.clone().any(is_other_column)
            && job.edits.is_untouched(check.clone())
        {
            let is_clause = tokens.has(column.span.start, "ADD|MODIFY|CHANGE");
            job.edits
                .insert_before(check.start, if is_clause { ", ADD " } else { ", " });
            job.note(check.start, rule.change());
        }
    }
}

pub fn has_long_member(job: &Job, column: &Item) -> bool {
    let tokens = job.tokens;
    tokens.inside(column.body.start + 1).any(|at| {
        let member = tokens[at].value(tokens.lexing);
        String::from_utf8_lossy(&member).chars().count() > LONGEST_MEMBER
    })
}

/// For a column of dates. MySQL 4 stored a zero for every date that was missing or wrong.
pub fn needs_zero_dates(job: &Job, column: &Item) -> bool {
    let tokens = job.tokens;
    let is_of_mysql_4 = has_display_width(tokens, column)
        || job
            .context
            .source
            .is_some_and(|source| source.flavour == Flavour::MySql && source.version < 50000);
    let has_zero_default = default_value(tokens, column).is_some_and(|value| {
        let date = tokens.folded(value.start);
        let mut month_and_day = date.split([' ', '-']).take(3).skip(1);
        date.bytes().all(|digit| digit == b'0') || month_and_day.any(|part| part == "00")
    });
    job.context.forbids_zero_dates && (is_of_mysql_4 || has_zero_default)
}

/// A vector is stored as four bytes for each dimension.
pub fn store_vectors_as_bytes(job: &mut Job, rule: &Rule) {
    for column in job.form.items() {
        let at = column.body.start;
        if column.kind == ItemKind::Column
            && job.tokens.has(at, "VECTOR")
            && let Some(dimensions) = length_after(job.tokens, at)
        {
            let bytes = dimensions.saturating_mul(4);
            let span = at..job.tokens.term_end(at + 1);
            job.edits.replace(span, format!("varbinary({bytes})"));
            job.note(at, rule.change());
        }
    }
}

/// Without brackets MySQL takes only a literal, for a type that is no TEXT or BLOB, or the time, for one that holds it.
pub fn bracket_defaults(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for column in job.form.items() {
        if column.kind != ItemKind::Column {
            continue;
        }
        let Some(value) = default_value(tokens, column) else {
            continue;
        };
        let type_at = column.body.start;
        let is_large = [TEXT_TYPES, BLOB_TYPES, SPATIAL_TYPES, "JSON"]
            .iter()
            .any(|types| tokens.has(type_at, types));
        let is_own_time = tokens.has(type_at, "DATETIME|TIMESTAMP")
            && tokens.has(
                value.start,
                "CURRENT_TIMESTAMP|NOW|LOCALTIME|LOCALTIMESTAMP",
            )
            && length_after(tokens, type_at).unwrap_or(0)
                == length_after(tokens, value.start).unwrap_or(0);
        let is_taken = tokens.has(value.start, "(|NULL|VALUE|NEXT|NEXTVAL")
            || is_own_time
            || (is_literal(tokens, value.start) && !is_large);
        if is_taken || !job.edits.is_untouched(value.clone()) {
            continue;
        }
        job.edits.insert_before(value.start, "(");
        job.edits.insert_after(value.end - 1, ")");
        let mut change = rule.change();
        if tokens.has(value.start, "''") {
            change.as_written = AsWritten::Differs;
        }
        job.note(value.start, change);
    }
}

fn is_literal(tokens: &Tokens, at: usize) -> bool {
    let is_text = |at| tokens.get(at).is_some_and(|token| token.kind == Kind::Text);
    is_text(at) || is_text(at + 1) || tokens[at].is_number() || tokens.has(at, "-|+|.|TRUE|FALSE")
}

/// What follows `DEFAULT`: a bracket, a call, or a literal with its sign or prefix.
fn default_value(tokens: &Tokens, column: &Item) -> Option<Span> {
    let attributes = column_attributes(tokens, column);
    let keyword = tokens.find(attributes.clone(), "DEFAULT *")?.start;
    if tokens.follows(keyword, "COLUMN_FORMAT|STORAGE") {
        return None;
    }
    let mut value = keyword + 1..tokens.term_end(keyword + 1);
    while value.end < attributes.end {
        let (last, next) = (tokens[value.end - 1], tokens[value.end]);
        let is_closed = last.kind == Kind::Text || last.is_symbol(b')');
        let goes_on =
            next.start == last.end() || next.is_symbol(b'(') || tokens.has(value.end - 1, "-|+");
        if next.kind != Kind::Text && (is_closed || !goes_on) {
            break;
        }
        value.end = tokens.term_end(value.end);
    }
    Some(value)
}
