//! Where the columns, keys and options of a `CREATE TABLE`, `ALTER TABLE` or `CREATE INDEX` stand, for editing them.
//!
//! It reads the syntax of every flavour, and goes no deeper than to sort the items.

use super::model::KeyKind;
use crate::sql::names::Name;
use crate::sql::parse::Guard;
use crate::sql::tokens::{Span, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create(Guard),
    Alter,
    CreateIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    Column,
    Index(KeyKind),
    Check,
    ForeignKey,
    Period,
    Options,
    /// `ALTER INDEX`.
    IndexChange,
    /// A clause that drops or alters a check or a foreign key.
    ConstraintChange,
    Other,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    /// All between two commas.
    pub span: Span,
    /// The name of a column or a constraint.
    pub name: Option<usize>,
    /// What follows a column's name, and a key or constraint from its first bracket on.
    pub body: Span,
}

impl Item {
    pub fn unnamed(kind: ItemKind, span: Span) -> Item {
        Item {
            kind,
            name: None,
            body: span.clone(),
            span,
        }
    }

    /// Whether the body has a pattern outside its brackets.
    pub fn has(&self, tokens: &Tokens, pattern: &str) -> bool {
        tokens.find(self.body.clone(), pattern).is_some()
    }

    /// The columns or expressions of a key.
    pub fn key_parts(&self, tokens: &Tokens) -> Vec<Span> {
        tokens.list(tokens.inside(self.body.start))
    }
}

pub struct TableStatement {
    pub verb: Verb,
    pub table: Name,
    pub items: Vec<Item>,
}

impl TableStatement {
    pub fn parse(tokens: &Tokens) -> Option<TableStatement> {
        if let Some(at) = tokens.after(0, "ALTER ONLINE? IGNORE? TABLE") {
            let (table, name) = tokens.name(tokens.skip(at, "IF EXISTS"))?;
            let mut items = Vec::new();
            for clause in tokens.list(name.end..tokens.whole().end) {
                add_clause(tokens, clause, &mut items);
            }
            let verb = Verb::Alter;
            return Some(TableStatement { verb, table, items });
        }
        let start = tokens.skip(tokens.after(0, "CREATE")?, "OR REPLACE");
        match tokens.after(start, "TEMPORARY? TABLE") {
            Some(at) => create_table(tokens, at),
            None => create_index(tokens, start),
        }
    }

    pub fn items_of(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    /// The first match among the table's options.
    pub fn find_option(&self, tokens: &Tokens, pattern: &str) -> Option<Span> {
        self.items_of(ItemKind::Options)
            .find_map(|item| tokens.find(item.body.clone(), pattern))
    }
}

fn create_table(tokens: &Tokens, after_verb: usize) -> Option<TableStatement> {
    let at = tokens.skip(after_verb, "IF NOT EXISTS");
    let guard = if at > after_verb {
        Guard::IfNotExists
    } else {
        Guard::None
    };
    let (table, name) = tokens.name(at)?;
    let mut items = Vec::new();
    let mut rest = name.end..tokens.whole().end;
    if tokens.has(rest.start, "(*)") && !tokens.has(rest.start, "( LIKE|SELECT|WITH|(") {
        for span in tokens.list(tokens.inside(rest.start)) {
            items.push(definition(tokens, span.start, span));
        }
        rest.start = tokens.term_end(rest.start);
    }
    let source = tokens.find(rest.clone(), "SELECT|AS|TABLE|LIKE");
    let source = source.or_else(|| tokens.find(rest.clone(), "( LIKE|SELECT|WITH|("));
    let options_end = source.map_or(rest.end, |source| source.start);
    for span in tokens.list(rest.start..options_end) {
        items.push(Item::unnamed(ItemKind::Options, span));
    }
    if options_end < rest.end {
        items.push(Item::unnamed(ItemKind::Other, options_end..rest.end));
    }
    let verb = Verb::Create(guard);
    Some(TableStatement { verb, table, items })
}

fn create_index(tokens: &Tokens, start: usize) -> Option<TableStatement> {
    tokens.after(start, "UNIQUE|FULLTEXT|SPATIAL|VECTOR? INDEX")?;
    let (table, _) = tokens.name(tokens.find(tokens.whole(), "ON")?.end)?;
    Some(TableStatement {
        verb: Verb::CreateIndex,
        table,
        items: vec![definition(tokens, start, tokens.whole())],
    })
}

/// A column, key or constraint whose own text starts at `start`.
fn definition(tokens: &Tokens, start: usize, span: Span) -> Item {
    let mut at = start;
    let mut name = None;
    if let Some(after) = tokens.after(at, "CONSTRAINT") {
        at = tokens.skip(after, "IF NOT EXISTS");
        if !tokens.has(at, "PRIMARY|UNIQUE|FOREIGN|CHECK") {
            name = Some(at);
            at += 1;
        }
    }
    let starts = [
        ("PRIMARY", ItemKind::Index(KeyKind::Primary)),
        ("UNIQUE", ItemKind::Index(KeyKind::Unique)),
        ("KEY|INDEX", ItemKind::Index(KeyKind::Plain)),
        ("FULLTEXT", ItemKind::Index(KeyKind::FullText)),
        ("SPATIAL", ItemKind::Index(KeyKind::Spatial)),
        ("VECTOR KEY|INDEX|(", ItemKind::Index(KeyKind::Vector)),
        ("FOREIGN", ItemKind::ForeignKey),
        ("CHECK", ItemKind::Check),
        ("PERIOD FOR", ItemKind::Period),
    ];
    for (pattern, kind) in starts {
        if tokens.has(at, pattern)
            && let Some(bracket) = tokens.find(at..span.end, "(*)")
        {
            let body = bracket.start..span.end;
            return Item {
                kind,
                span,
                name,
                body,
            };
        }
    }
    column(tokens, start, span)
}

fn column(tokens: &Tokens, name: usize, span: Span) -> Item {
    if name + 1 >= span.end || !tokens[name].is_name() {
        return Item::unnamed(ItemKind::Other, span);
    }
    Item {
        kind: ItemKind::Column,
        name: Some(name),
        body: name + 1..span.end,
        span,
    }
}

fn add_clause(tokens: &Tokens, span: Span, items: &mut Vec<Item>) {
    let start = span.start;
    let item = if tokens.has(start, "ADD|DROP PARTITION|SYSTEM") {
        Item::unnamed(ItemKind::Options, span)
    } else if let Some(at) = tokens.after(start, "ADD COLUMN?") {
        let at = tokens.skip(at, "IF NOT EXISTS");
        if tokens.has(at, "(*)") {
            for span in tokens.list(tokens.inside(at)) {
                items.push(definition(tokens, span.start, span));
            }
            return;
        }
        definition(tokens, at, span)
    } else if let Some(at) = tokens.after(start, "MODIFY COLUMN?") {
        column(tokens, tokens.skip(at, "IF EXISTS"), span)
    } else if let Some(at) = tokens.after(start, "CHANGE COLUMN?") {
        column(tokens, tokens.skip(at, "IF EXISTS") + 1, span)
    } else if tokens.has(start, "DROP|ALTER CONSTRAINT|CHECK|FOREIGN") {
        let name = tokens.skip(tokens.skip(start + 2, "KEY"), "IF EXISTS");
        Item {
            name: span.contains(&name).then_some(name),
            ..Item::unnamed(ItemKind::ConstraintChange, span)
        }
    } else if let Some(at) = tokens.after(start, "ALTER INDEX|KEY *") {
        Item {
            body: at.min(span.end)..span.end,
            ..Item::unnamed(ItemKind::IndexChange, span)
        }
    } else if tokens.has(start, "DROP|ALTER|RENAME|ORDER") {
        Item::unnamed(ItemKind::Other, span)
    } else {
        Item::unnamed(ItemKind::Options, span)
    };
    items.push(item);
}
