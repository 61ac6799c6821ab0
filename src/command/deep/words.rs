//! Definitions as lists of words, and what tells two of them apart.

use memchr::memmem;

use crate::command::shadow::Role;
use crate::sql::dialect::{Flavour, Lexing};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer, Token};
use crate::sql::names::ObjectKind;
use crate::sql::parse::comparable::Comparable;
use crate::sql::parse::event::EventClauses;
use crate::sql::parse::shown::{Item, ShownTable};

const LONGEST_EXCERPT: usize = 120;

/// A token, without its quotes and without the ending of a shadow's name.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Word {
    kind: Kind,
    value: Vec<u8>,
}

/// A `CREATE` statement.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub lexing: Lexing,
    /// The database that its object is in.
    pub database: &'a str,
}

/// Whether the times of an event's schedule count. They do not if they follow from when it was created.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Times {
    Compared,
    Ignored,
}

fn words<'a>(tokens: impl IntoIterator<Item = &'a Token<'a>>, lexing: Lexing) -> Vec<Word> {
    let mut words = Vec::new();
    for token in tokens {
        let mut word = Word {
            kind: token.kind,
            value: token.value(lexing),
        };
        if matches!(token.kind, Kind::Word | Kind::QuotedName) {
            // A column may be named after an expression, with a database's name in it.
            word.value = without_endings(word.value);
        }
        words.push(word);
    }
    words
}

fn without_endings(mut name: Vec<u8>) -> Vec<u8> {
    for suffix in [Role::New.suffix(), Role::Reference.suffix()] {
        while let Some(at) = memmem::find(&name, suffix.as_bytes()) {
            name.drain(at..at + suffix.len());
        }
    }
    name
}

/// The optimizer hints, which to the lexer are comments. MariaDB's client takes them out.
fn hints(text: Text<'_>) -> Vec<&[u8]> {
    let mut hints = Vec::new();
    let mut end = 0;
    for token in Lexer::new(text.bytes, text.lexing) {
        let gap = &text.bytes[end..token.start];
        if text.lexing.dialect.flavour != Flavour::MariaDb && gap.trim_ascii().starts_with(b"/*+") {
            hints.push(gap[..memmem::find(gap, b"*/").unwrap_or(gap.len())].trim_ascii());
        }
        end = token.end();
    }
    hints
}

/// How the target's definition differs from the wanted one. It leaves out the definer, a table's counter and an
/// event's status.
pub fn differences(kind: ObjectKind, wanted: Text, found: Text, times: Times) -> Vec<String> {
    if kind == ObjectKind::Table {
        return table_differences(wanted, found);
    }
    let (Some(wanted_tokens), Some(found_tokens)) = (
        compared_tokens(kind, wanted, times),
        compared_tokens(kind, found, times),
    ) else {
        return vec!["its definition differs".into()];
    };
    let wanted_words = words(&wanted_tokens, wanted.lexing);
    let found_words = words(&found_tokens, found.lexing);
    if wanted_words == found_words {
        if hints(wanted) != hints(found) {
            return vec!["its optimizer hints differ".into()];
        }
        return Vec::new();
    }
    // The text itself is not shown, since a body may hold a password.
    let pairs = wanted_words.iter().zip(&found_words);
    let common = pairs.take_while(|(wanted, found)| wanted == found).count();
    let at = found_tokens
        .get(common)
        .map_or(found.bytes.len(), |token| token.start);
    let line = 1 + memchr::memchr_iter(b'\n', &found.bytes[..at]).count();
    let column = at - memchr::memrchr(b'\n', &found.bytes[..at]).map_or(0, |end| end + 1) + 1;
    vec![format!(
        "its definition differs from line {line}, column {column} of SHOW CREATE {}",
        kind.keyword()
    )]
}

fn compared_tokens(kind: ObjectKind, text: Text<'_>, times: Times) -> Option<Vec<Token<'_>>> {
    let mut tokens = Comparable::parse(text.bytes, text.lexing)?.tokens;
    // MariaDB shows the name of a view's own database only if the view's definer does not exist.
    if kind == ObjectKind::View {
        let database = without_endings(text.database.into());
        for token in std::mem::take(&mut tokens) {
            let is_database = |name: &Token| without_endings(name.value(text.lexing)) == database;
            if !token.is_symbol(b'.')
                || tokens
                    .pop_if(|name| name.kind == Kind::QuotedName && is_database(name))
                    .is_none()
            {
                tokens.push(token);
            }
        }
    }
    if let Some(event) = EventClauses::parse(text.bytes, text.lexing) {
        let mut left_out = Vec::new();
        for pair in event.schedule.windows(2) {
            let is_time = ["at", "starts", "ends"]
                .iter()
                .any(|word| pair[0].is_word(word));
            if is_time && times == Times::Ignored {
                left_out.push(pair[1].start);
            }
        }
        tokens.retain(|token| {
            !event.status_at.contains(&token.start) && !left_out.contains(&token.start)
        });
    }
    Some(tokens)
}

/// Columns must be in the same order. Keys and constraints need not be, since that order means nothing.
fn table_differences(wanted: Text, found: Text) -> Vec<String> {
    let (Some(wanted_table), Some(found_table)) = (
        ShownTable::parse(wanted.bytes, wanted.lexing),
        ShownTable::parse(found.bytes, found.lexing),
    ) else {
        return vec!["its definition differs".into()];
    };
    let mut differences = Vec::new();
    let mut unmatched = Vec::new();
    for item in &found_table.items {
        unmatched.push((item, words(&item.tokens, found.lexing)));
    }
    let mut missing = Vec::new();
    for item in &wanted_table.items {
        let item_words = words(&item.tokens, wanted.lexing);
        match unmatched.iter().position(|(_, other)| *other == item_words) {
            Some(position) => drop(unmatched.remove(position)),
            None => missing.push(item),
        }
    }
    for item in missing {
        let name = item.column(wanted.lexing);
        let mut others = unmatched.iter();
        match others.position(|(other, _)| name.is_some() && other.column(found.lexing) == name) {
            Some(position) => differences.push(format!(
                "the target has {} where the dump gives {}",
                describe(unmatched.remove(position).0, found.lexing),
                excerpt(item.text)
            )),
            None => differences.push(format!("{} is missing", describe(item, wanted.lexing))),
        }
    }
    for (item, _) in unmatched {
        differences.push(format!(
            "{} is not in the dump",
            describe(item, found.lexing)
        ));
    }

    let columns = |table: &ShownTable, lexing| {
        Vec::from_iter(
            table
                .items
                .iter()
                .filter_map(|item| Some(without_endings(item.column(lexing)?.into()))),
        )
    };
    if differences.is_empty()
        && columns(&wanted_table, wanted.lexing) != columns(&found_table, found.lexing)
    {
        differences.push("its columns are in another order".into());
    }
    let wanted_options = options(&wanted_table, wanted.lexing);
    let found_options = options(&found_table, found.lexing);
    if wanted_options != found_options {
        let [wanted, found] =
            [wanted_options, found_options].map(|options| without_strings(&options));
        differences.push(if wanted == found {
            "its comment or another quoted option differs".into()
        } else {
            format!("the target has the options {found} where the dump gives {wanted}")
        });
    }
    differences
}

fn options(table: &ShownTable, lexing: Lexing) -> Vec<Word> {
    let mut tokens = Vec::from_iter(Lexer::new(table.options, lexing));
    if let Some(at) = tokens
        .iter()
        .position(|token| token.is(Keyword::AutoIncrement))
    {
        tokens.drain(at..tokens.len().min(at + 3));
    }
    words(&tokens, lexing)
}

/// The option `CONNECTION` holds a password.
fn without_strings(options: &[Word]) -> String {
    let mut shown = Vec::new();
    for word in options {
        shown.push(if word.kind == Kind::Text {
            b"'...'"
        } else {
            &word.value[..]
        });
    }
    excerpt(&shown.join(&b' ')).replace(" = ", "=")
}

fn describe(item: &Item, lexing: Lexing) -> String {
    match item.column(lexing) {
        Some(_) => format!("column {}", excerpt(item.text)),
        None => excerpt(item.text),
    }
}

fn excerpt(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace(Role::Reference.suffix(), "");
    match text.char_indices().nth(LONGEST_EXCERPT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect};

    fn compared(kind: ObjectKind, wanted: &str, found: &str) -> String {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let [wanted, found] = [wanted, found].map(|text| Text {
            bytes: text.as_bytes(),
            lexing,
            database: "d",
        });
        differences(kind, wanted, found, Times::Compared).join("; ")
    }

    #[test]
    fn a_table_differs_in_all_but_its_counter_and_the_order_of_its_keys() {
        let wanted = "CREATE TABLE `t` (`a` int, `b` int, KEY `a` (`a`), KEY `b` (`b`)) AUTO_INCREMENT=5 CONNECTION='secret'";
        let cases = [
            (
                "KEY `a` (`a`), KEY `b` (`b`)",
                "KEY `b` (`b`), KEY `a` (`a`)",
                "",
            ),
            ("AUTO_INCREMENT=5", "", ""),
            (
                "`a` int, `b` int",
                "`b` int, `a` int",
                "its columns are in another order",
            ),
            ("`b` int,", "", "column `b` int is missing"),
            (
                "`b` int",
                "`b` bigint",
                "the target has column `b` bigint where the dump gives `b` int",
            ),
            (
                "KEY `b`",
                "UNIQUE KEY `b`",
                "KEY `b` (`b`) is missing; UNIQUE KEY `b` (`b`) is not in the dump",
            ),
            (
                "secret",
                "other",
                "its comment or another quoted option differs",
            ),
        ];
        for (old, new, expected) in cases {
            assert_eq!(
                compared(ObjectKind::Table, wanted, &wanted.replace(old, new)),
                expected
            );
        }
    }

    #[test]
    fn a_body_differs_in_all_but_its_comments_and_the_name_of_a_shadow() {
        let wanted = "CREATE PROCEDURE p() /* why */ DELETE FROM d__restow_ref.t WHERE a = 'x'";
        let same = "CREATE DEFINER=a@b PROCEDURE `p`()\nDELETE FROM d.t WHERE a = \"x\"";
        assert_eq!(compared(ObjectKind::Procedure, wanted, same), "");
        assert_ne!(
            compared(ObjectKind::Procedure, wanted, &same.replace(" a ", " `a` ")),
            ""
        );
        let hinted = same.replace("DELETE", "DELETE /*+ NO_ICP(t) */");
        assert_eq!(
            compared(ObjectKind::Procedure, wanted, &hinted),
            "its optimizer hints differ"
        );
        assert_eq!(
            compared(ObjectKind::Procedure, wanted, &same.replace("\"x\"", "x")),
            "its definition differs from line 2, column 27 of SHOW CREATE PROCEDURE"
        );
    }
}
