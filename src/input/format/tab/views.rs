//! The order in which views can be made. These dumps have no placeholders for them, so each must come
//! after the views that it reads.

use std::collections::HashMap;

use crate::sql::dialect::Lexing;
use crate::sql::lexer::Lexer;

/// A table or view, with its database if that is known.
pub type Reference = (Option<String>, String);

/// What a view reads. A server shows each such name after `from` or a kind of `join`, and any brackets.
pub fn references(create: &[u8], lexing: Lexing) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut tokens = Lexer::new(create, lexing).peekable();
    while let Some(token) = tokens.next() {
        if !["from", "join", "straight_join"]
            .iter()
            .any(|word| token.is_word(word))
        {
            continue;
        }
        while tokens.next_if(|token| token.is_symbol(b'(')).is_some() {}
        let mut names = Vec::new();
        while let Some(name) = tokens.next_if(|token| token.is_name()) {
            names.push(String::from_utf8_lossy(&name.value(lexing)).into_owned());
            if tokens.next_if(|token| token.is_symbol(b'.')).is_none() {
                break;
            }
        }
        if let Some(name) = names.pop() {
            references.push((names.pop(), name));
        }
    }
    references
}

pub struct View<T> {
    pub name: Reference,
    pub reads: Vec<Reference>,
    pub file: T,
}

/// Views that seem to read each other keep their order, and the server has the last word on them.
pub fn in_order<T>(views: Vec<View<T>>) -> Vec<T> {
    let mut indexes = HashMap::new();
    for (index, view) in views.iter().enumerate() {
        indexes.insert(view.name.clone(), index);
    }
    let mut unvisited = Vec::from_iter(views.into_iter().map(Some));
    let mut ordered = Vec::new();
    for first in 0..unvisited.len() {
        // Each of these waits for the one after it.
        let mut waiting = Vec::from_iter(unvisited[first].take());
        while let Some(view) = waiting.last_mut() {
            let Some((database, name)) = view.reads.pop() else {
                ordered.extend(waiting.pop().map(|view| view.file));
                continue;
            };
            if let Some(&index) = indexes.get(&(database.or(view.name.0.clone()), name)) {
                waiting.extend(unvisited[index].take());
            }
        }
    }
    ordered
}
