//! What this account can see. The server's lists leave out, without a word, whatever it has no right to.

use globset::GlobBuilder;

use super::connection::Connection;
use super::error::{DbError, unless_refused};
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::lexer::{Lexer, Token};
use crate::sql::names::ObjectKind;
use crate::target::session::Session;

/// The account's privileges on whole databases, with those of its active roles.
pub struct Grants(Vec<Grant>);

struct Grant {
    /// In lower case.
    privileges: Vec<String>,
    /// A pattern for `LIKE`. `None` is the whole server.
    databases: Option<String>,
}

impl Grants {
    pub fn read(connection: &mut Connection) -> Result<Grants, DbError> {
        let rows = unless_refused(connection.query_in(&Session::plain(), "SHOW GRANTS"))?;
        let Some(rows) = rows else {
            // The server was started without its grant tables.
            return Ok(Grants(Vec::from_iter(Grant::parse(
                "GRANT ALL PRIVILEGES ON *.* TO a",
            ))));
        };
        Ok(Grants(
            rows.iter()
                .filter_map(|row| Grant::parse(&row.text(0)))
                .collect(),
        ))
    }

    /// Whether the server surely lists all of a database's objects of one kind.
    pub fn show_all(&self, kind: ObjectKind, database: &str) -> bool {
        let (on_database, on_server): (&[&str], &[&str]) = match kind {
            ObjectKind::Trigger => (&["trigger"], &[]),
            ObjectKind::Event => (&["event"], &[]),
            ObjectKind::Procedure | ObjectKind::Function => (
                &[
                    "execute",
                    "alter routine",
                    "create routine",
                    "show create routine",
                ],
                &["select", "show_routine"],
            ),
            _ => return true,
        };
        self.0.iter().any(|grant| {
            let has = |wanted: &[&str]| {
                grant
                    .privileges
                    .iter()
                    .any(|held| wanted.contains(&&**held))
            };
            match &grant.databases {
                None => has(&["all privileges"]) || has(on_database) || has(on_server),
                Some(pattern) => {
                    (has(&["all privileges"]) || has(on_database)) && is_like(database, pattern)
                }
            }
        })
    }
}

impl Grant {
    fn parse(line: &str) -> Option<Grant> {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let (privileges, rest) = line.strip_prefix("GRANT ")?.split_once(" ON ")?;
        let tokens: Vec<Token> = Lexer::new(rest.as_bytes(), lexing).take(3).collect();
        let [database, _, tables] = tokens[..] else {
            return None;
        };
        // Whoever may read this table sees every routine.
        if rest.starts_with("`mysql`.`proc` ") {
            return Grant::parse("GRANT SHOW_ROUTINE ON *.* TO a");
        }
        if !tables.is_symbol(b'*') {
            return None;
        }
        let pattern = String::from_utf8_lossy(&database.value(lexing)).into_owned();
        Some(Grant {
            privileges: privileges
                .split(',')
                .map(|name| name.trim().to_lowercase())
                .collect(),
            databases: if database.is_symbol(b'*') {
                None
            } else {
                Some(pattern)
            },
        })
    }
}

fn is_like(name: &str, pattern: &str) -> bool {
    let mut glob = String::new();
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            '\\' => glob += &globset::escape(&letters.next().unwrap_or('\\').to_string()),
            other => glob += &globset::escape(&other.to_string()),
        }
    }
    let glob = GlobBuilder::new(&glob)
        .case_insensitive(true)
        .backslash_escape(false)
        .build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_grant_on_the_whole_database_shows_all_its_triggers() {
        let cases = [
            ("GRANT ALL PRIVILEGES ON *.* TO `a`@`%`", true),
            ("GRANT SELECT, TRIGGER ON `my\\_s%`.* TO `a`@`%`", true),
            ("GRANT SELECT ON *.* TO `a`@`%`", false),
            ("GRANT TRIGGER ON `my\\_shop\\_`.* TO `a`@`%`", false),
            ("GRANT TRIGGER ON `my_shop`.`t` TO `a`@`%`", false),
            ("GRANT `role` TO `a`@`%`", false),
        ];
        for (line, expected) in cases {
            let grants = Grants(Vec::from_iter(Grant::parse(line)));
            assert_eq!(
                grants.show_all(ObjectKind::Trigger, "my_shop"),
                expected,
                "{line}"
            );
        }
    }
}
