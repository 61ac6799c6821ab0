//! The conditions and functions of the rules about expressions, views, programs and accounts.

use super::job::{Fate, Form, Job};
use super::rule::{Change, Fidelity, Rule};
use super::schema::name_at;
use crate::sql::dialect::Flavour;
use crate::sql::lexer::Kind;
use crate::sql::names::hex;
use crate::sql::parse::table::items::Item;
use crate::sql::tokens::{Span, Tokens, created_kind};

/// Words that end a `GROUP BY` list.
const AFTER_GROUPING: &str =
    "WITH|HAVING|WINDOW|ORDER|UNION|EXCEPT|INTERSECT|LIMIT|INTO|FOR|LOCK|;|)";
/// Words that end the place for an `ORDER BY`. Before the first four, none may be added.
const AFTER_ORDER: &str = "ORDER|UNION|EXCEPT|INTERSECT|LIMIT|INTO|FOR|LOCK|;|)";

/// In a table's definition the word before a bracket may be a column or a key, and the statement cannot go anyway.
pub fn is_code(job: &Job, _: &Item) -> bool {
    matches!(job.form, Form::Other) && !job.tokens.has(0, "INSERT|REPLACE")
}

/// Elsewhere these names are those of stored functions.
pub fn is_code_of_mariadb(job: &Job, item: &Item) -> bool {
    is_code(job, item) && is_from_mariadb(job)
}

pub fn is_from_other_flavour(job: &Job, _: &Item) -> bool {
    job.context.source.is_some()
        && is_from_mariadb(job) != (job.context.target.flavour == Flavour::MariaDb)
}

fn is_from_mariadb(job: &Job) -> bool {
    let source = job.context.source;
    source.is_some_and(|source| source.flavour == Flavour::MariaDb)
}

/// The arguments of each call of a built-in function, with the place of its name.
fn calls(job: &Job, function: &str) -> Vec<(usize, Vec<Span>)> {
    let tokens = job.tokens;
    let mut calls = Vec::new();
    // A dump of MariaDB can only mean a stored function of that name.
    if is_from_mariadb(job) {
        return calls;
    }
    for at in tokens.whole() {
        if tokens[at].is_word(function)
            && !tokens.follows(at, ".|FUNCTION|EXISTS")
            && job.edits.is_untouched(at..at + 1)
        {
            calls.push((at, tokens.list(tokens.inside(at + 1))));
        }
    }
    calls.retain(|(_, arguments)| !arguments.is_empty());
    calls
}

/// For a call with an argument that the target's spelling has no place for. A table goes without the clause.
fn give_up_call(job: &mut Job, rule: &Rule, at: usize) {
    let change = Change {
        found: format!("{}() with a further argument", job.tokens.folded(at)),
        action: "is left out, with the clause or statement that holds it".into(),
        fidelity: Fidelity::Unsupported,
        ..rule.change()
    };
    let tokens = job.tokens;
    let Some(item) = job.form.items().iter().find(|item| item.span.contains(&at)) else {
        return job.omit(at, change);
    };
    let mut terms = tokens.terms(item.body.clone());
    let bracket = terms.find(|&term| (term..tokens.term_end(term)).contains(&at));
    match bracket {
        Some(bracket) if bracket == item.body.start => job.edits.remove_item(item.span.clone()),
        Some(bracket) if tokens.follows(bracket, "DEFAULT|CHECK") => {
            job.edits.remove(bracket - 1..tokens.term_end(bracket));
        }
        // A generated column's values are not in the dump, so the server is left to refuse it.
        _ => return,
    }
    job.note(at, change);
}

pub fn spell_regexp_as_operator(job: &mut Job, rule: &Rule) {
    for (at, arguments) in calls(job, "regexp_like") {
        let [text, pattern] = &arguments[..] else {
            give_up_call(job, rule, at);
            continue;
        };
        job.edits.replace(at..at + 1, "(");
        job.edits.replace(text.end..text.end + 1, ") REGEXP (");
        job.edits.insert_after(pattern.end, ")");
        job.note(at, rule.change());
    }
}

pub fn spell_out_uuid_to_bin(job: &mut Job, rule: &Rule) {
    for (at, arguments) in calls(job, "uuid_to_bin") {
        let closing = job.tokens.term_end(at + 1) - 1;
        match &arguments[..] {
            [_] => {}
            [uuid, swap] if swap.len() == 1 && job.tokens.has(swap.start, "0|FALSE") => {
                job.edits.remove(uuid.end..closing);
            }
            _ => {
                give_up_call(job, rule, at);
                continue;
            }
        }
        job.edits.replace(at..at + 1, "unhex(replace");
        // As text, these two could clash with the collation of the argument.
        job.edits
            .replace(closing..closing + 1, ",_binary'-',_binary''))");
        let mut change = rule.change();
        if !job.tokens.has(at + 2, "UUID ( ) )") {
            change.action += ", which take no braces and refuse nothing";
            change.fidelity = Fidelity::Near;
        }
        job.note(at, change);
    }
}

/// Only a column can stand before these operators, and only a string after them.
pub fn spell_out_arrows(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for at in tokens.whole().skip(1) {
        let Some(path) = tokens.after(at, "- > >?") else {
            continue;
        };
        let is_path = tokens
            .get(path)
            .is_some_and(|token| token.kind == Kind::Text);
        if !is_path || !tokens[at - 1].is_name() || !job.edits.is_untouched(at - 1..path + 1) {
            continue;
        }
        let mut start = at - 1;
        while start >= 2 && tokens.follows(start, ".") {
            start -= 2;
        }
        let (before, after) = match path - at {
            2 => ("json_extract(", ")"),
            _ => ("json_unquote(json_extract(", "))"),
        };
        job.edits.insert_before(start, before);
        job.edits.replace(at..path, ",");
        job.edits.insert_after(path, after);
        job.note(at, rule.change());
    }
}

/// MariaDB writes a table's expressions down and reads them again, and does not escape such a string in between.
pub fn remove_introducers(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for item in job.form.items() {
        for term in tokens.terms(item.body.clone()) {
            for at in tokens.inside(term) {
                let Some(string) = tokens.get(at + 1).filter(|next| next.kind == Kind::Text) else {
                    continue;
                };
                let value = string.value(tokens.lexing);
                let is_introduced =
                    tokens[at].kind == Kind::Word && tokens[at].raw.starts_with(b"_");
                let has_escapes = value.contains(&b'\\') || value.contains(&b'\'');
                if !is_introduced || !has_escapes || !job.edits.is_untouched(at..at + 2) {
                    continue;
                }
                if tokens.has(at, "_binary") {
                    job.edits.replace(at..at + 2, hex(&value));
                } else {
                    job.edits.replace(at..at + 1, " ");
                }
                job.note(at, rule.change());
            }
        }
    }
}

/// Where the first of these words stands from here on, outside brackets, or else the end.
fn next_of(tokens: &Tokens, from: usize, words: &str) -> usize {
    let end = tokens.whole().end;
    tokens
        .find(from..end, words)
        .map_or(end, |found| found.start)
}

pub fn move_direction_to_order(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for at in tokens.whole() {
        let Some(start) = tokens.after(at, "GROUP BY") else {
            continue;
        };
        let list = start..next_of(tokens, start, AFTER_GROUPING);
        let mut directions = tokens.list(list.clone());
        directions.retain(|item| tokens.follows(item.end, "ASC|DESC"));
        if directions.is_empty() {
            continue;
        }
        for item in directions {
            job.edits.remove(item.end - 1..item.end);
        }
        let end = next_of(tokens, list.end, AFTER_ORDER);
        if !tokens.has(end, "ORDER|UNION|EXCEPT|INTERSECT") {
            let order = [b" ORDER BY ", tokens.text_of(list)].concat();
            job.edits.insert_after(end - 1, order);
        }
        job.note(at, rule.change());
    }
}

pub fn omit_stored_program(job: &mut Job, rule: &Rule) {
    if let Some(at) = created_kind(job.tokens)
        && job.tokens.has(at, "TRIGGER|PROCEDURE|FUNCTION|EVENT")
    {
        job.omit(at, rule.change());
    }
}

/// The server would refuse a view whose function or view has been left out.
pub fn omit_dependent_view(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    let omitted = &job.context.schema.omitted;
    if omitted.is_empty() || !created_kind(tokens).is_some_and(|at| tokens.has(at, "VIEW")) {
        return;
    }
    for at in next_of(tokens, 0, "AS")..tokens.whole().end {
        if !tokens[at].is_name() || !omitted.contains(&name_at(tokens, at)) {
            continue;
        }
        let mut start = if tokens.follows(at, ".") { at - 2 } else { at };
        while tokens.follows(start, "(") {
            start -= 1;
        }
        if tokens.has(at + 1, "(") || tokens.follows(start, "FROM|JOIN") {
            return job.omit(at, rule.change());
        }
    }
}

/// The accounts and statistics of one flavour or generation would break another.
pub fn omit_system_tables(job: &mut Job, rule: &Rule) {
    let target = job.context.target;
    let is_foreign = job.context.source.is_some_and(|source| {
        source.flavour != target.flavour || (source.version < 80000 && target.version >= 80000)
    });
    let tokens = job.tokens;
    let is_in_schema = match tokens.after(0, "DROP DATABASE|SCHEMA") {
        Some(at) => tokens.folded(tokens.skip(at, "IF EXISTS")) == "mysql",
        None => {
            job.context.database == "mysql"
                && tokens.has(0, "CREATE|DROP|ALTER|TRUNCATE|LOCK|INSERT|REPLACE")
                && !tokens.has(0, "* OR? REPLACE? DATABASE|SCHEMA|USER|ROLE")
        }
    };
    if is_foreign && is_in_schema {
        job.omit(0, rule.change());
    }
}

/// The old `GRANT` made the account if it was missing, and set its password either way.
pub fn split_grant(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    if !tokens.has(0, "GRANT") {
        return;
    }
    let Some(to) = tokens.find(tokens.whole(), "TO") else {
        return;
    };
    let mut before = Vec::new();
    for account in tokens.list(to.end..tokens.whole().end) {
        let Some(password) = tokens.find(account.clone(), "IDENTIFIED BY *") else {
            continue;
        };
        let with_password = tokens.text_of(account.start..password.end);
        for verb in ["CREATE USER IF NOT EXISTS ", "ALTER USER "] {
            before.extend([verb.as_bytes(), with_password, b";\n"].concat());
        }
        job.edits.remove(password);
    }
    if !before.is_empty() {
        job.edits.insert_before(0, before);
        job.note(0, rule.change());
        job.fate = Fate::SentAsAccountStatements;
    }
}
