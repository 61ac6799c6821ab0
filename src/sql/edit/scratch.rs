//! Turns a `CREATE TABLE`, `ALTER TABLE` or `CREATE INDEX` into the same statement about a scratch table, so
//! that the server can judge it without any real table being named.

use xxhash_rust::xxh3::xxh3_64;

use super::splicing::{Edit, apply_edits};
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Token;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::{Parser, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchKind {
    /// It costs the server little, and leaves nothing behind. It can have no foreign keys, so each becomes
    /// the index that it implies.
    Temporary,
    Real,
}

/// What takes the place of the names in a statement. All of it is SQL, ready to be sent.
pub struct Scratch<'a> {
    pub kind: ScratchKind,
    pub table: &'a str,
    /// For each `REFERENCES`, in order.
    pub parents: &'a [String],
    /// The names of constraints must be unique in a database. Each becomes this and a number.
    pub constraint_prefix: &'a str,
    pub shared_name: Option<SharedName<'a>>,
    /// Table options, for a `CREATE TABLE` that names no character set.
    pub inherited_options: &'a [u8],
}

/// A constraint's name that is to meet its like on another table.
#[derive(Clone, Copy)]
pub struct SharedName<'a> {
    pub name: NameHash,
    /// What it starts with in all the scratch tables. With `None` it stays, to meet a real table's.
    pub prefix: Option<&'a str>,
}

pub struct ScratchStatement {
    pub sql: Vec<u8>,
    /// Each constraint's new name, with its old one.
    pub constraints: Vec<(String, String)>,
}

/// `None` if the statement may name a table in some other way.
pub fn for_scratch_table(
    text: &[u8],
    lexing: Lexing,
    scratch: &Scratch,
) -> Option<ScratchStatement> {
    let mut editor = Editor {
        parser: Parser::new(text, lexing),
        scratch,
        edits: Vec::new(),
        constraints: Vec::new(),
        references: 0,
    };
    editor.edit_head()?;
    editor.edit_body()?;
    require(editor.references == scratch.parents.len())?;
    Some(ScratchStatement {
        sql: apply_edits(text, editor.edits),
        constraints: editor.constraints,
    })
}

struct Editor<'a> {
    parser: Parser<'a>,
    scratch: &'a Scratch<'a>,
    edits: Vec<Edit>,
    constraints: Vec<(String, String)>,
    references: usize,
}

impl Editor<'_> {
    fn replace(&mut self, start: usize, end: usize, sql: &str) {
        self.edits.push(Edit {
            range: start..end,
            replacement: self.parser.lexing().charset.encode(sql),
        });
    }

    fn replace_table_name(&mut self, sql: &str) -> Option<()> {
        let first = self.parser.next()?;
        let mut last = first;
        if self.parser.accept_symbol(b'.') {
            last = self.parser.next()?;
        }
        self.replace(first.start, last.end(), sql);
        Some(())
    }

    /// Reads up to and with the table's name.
    fn edit_head(&mut self) -> Option<()> {
        let is_create = self.parser.sees(Keyword::Create);
        let before_name = self
            .parser
            .find(|token| token.is_any(&[Keyword::Table, Keyword::On]))?;
        self.parser
            .accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        self.parser.accept_phrase(&[Keyword::If, Keyword::Exists]);
        self.replace_table_name(self.scratch.table)?;
        if is_create && before_name.is(Keyword::Table) {
            if self.scratch.kind == ScratchKind::Temporary {
                self.replace(before_name.start, before_name.start, "TEMPORARY ");
            }
            self.add_inherited_options()?;
        }
        Some(())
    }

    fn add_inherited_options(&mut self) -> Option<()> {
        let mut ahead = self.parser.clone();
        ahead.expect_symbol(b'(')?;
        let list_end = loop {
            ahead.skip_item();
            let separator = ahead.next()?;
            if separator.is_symbol(b')') {
                break separator.end();
            }
        };
        if !ahead.sees_later(&[Keyword::Charset, Keyword::Character, Keyword::Collate]) {
            self.edits.push(Edit {
                range: list_end..list_end,
                replacement: [b" ", self.scratch.inherited_options, b" "].concat(),
            });
        }
        Some(())
    }

    fn edit_body(&mut self) -> Option<()> {
        while let Some(token) = self.parser.next() {
            match token.keyword {
                Some(Keyword::Constraint) => self.edit_constraint(token)?,
                Some(Keyword::Foreign) => self.edit_foreign_key(token.start)?,
                Some(Keyword::References) => {
                    let parent = self.scratch.parents.get(self.references)?;
                    self.references += 1;
                    self.replace_table_name(parent)?;
                }
                // The counter's start makes no definition unacceptable, and tells like tables apart.
                Some(Keyword::AutoIncrement) if self.parser.accept_symbol(b'=') => {
                    if let Some(start) = self.parser.peek().filter(Token::is_number) {
                        self.replace(start.start, start.end(), "1");
                    }
                }
                _ => require(!(token.is_name() && self.parser.sees_symbol(b'.')))?,
            }
        }
        Some(())
    }

    /// Reads what follows `CONSTRAINT`. The name of a key belongs to its table, and so can stay.
    fn edit_constraint(&mut self, constraint: Token) -> Option<()> {
        const WITH_UNIQUE_NAMES: &[Keyword] =
            &[Keyword::Foreign, Keyword::Check, Keyword::References];
        self.parser
            .accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        let mut ahead = self.parser.clone();
        let name = ahead.next()?;
        if ahead.sees_any(WITH_UNIQUE_NAMES) {
            self.parser = ahead;
            self.replace_constraint_name(name);
        }
        if self.parser.accept(Keyword::Foreign) {
            self.edit_foreign_key(constraint.start)?;
        }
        Some(())
    }

    fn replace_constraint_name(&mut self, name: Token) {
        let old_name = name.value(self.parser.lexing());
        let old_name = String::from_utf8_lossy(&old_name).into_owned();
        let new_name = match self.scratch.shared_name {
            Some(shared) if shared.name == NameHash::of(&old_name) => {
                let Some(prefix) = shared.prefix else { return };
                // Names that differ in case stay apart, since they may to the server.
                format!("{prefix}_{:016x}", xxh3_64(old_name.as_bytes()))
            }
            _ => format!(
                "{}_{}_",
                self.scratch.constraint_prefix,
                self.constraints.len() + 1
            ),
        };
        self.replace(name.start, name.end(), &format!("`{new_name}`"));
        self.constraints.push((new_name, old_name));
    }

    /// Reads what follows `FOREIGN`, in a clause that begins at `start`.
    fn edit_foreign_key(&mut self, start: usize) -> Option<()> {
        self.parser.expect(Keyword::Key)?;
        self.parser
            .accept_phrase(&[Keyword::If, Keyword::Not, Keyword::Exists]);
        if !self.parser.sees_symbol(b'(') {
            let name = self.parser.next()?;
            self.replace_constraint_name(name);
        }
        if self.scratch.kind == ScratchKind::Real {
            return Some(());
        }
        // This edit swallows those of the names within it.
        self.replace(start, self.parser.peek()?.start, "KEY ");
        self.parser.skip_term();
        require(self.parser.sees(Keyword::References))?;
        self.references += 1;
        let references = self.parser.take_item()?;
        self.edits.push(Edit::removal(references));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect};

    fn edited(text: &str, kind: ScratchKind, parents: usize) -> Option<String> {
        let scratch = Scratch {
            kind,
            table: "S",
            parents: &vec!["P".to_owned(); parents],
            constraint_prefix: "k",
            shared_name: None,
            inherited_options: b"CHARSET latin1",
        };
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let sql = for_scratch_table(text.as_bytes(), lexing, &scratch)?.sql;
        Some(String::from_utf8(sql).unwrap())
    }

    #[test]
    fn every_name_that_could_reach_a_real_table_is_replaced() {
        let create = "CREATE TABLE IF NOT EXISTS d.t (a INT DEFAULT 1.5, CONSTRAINT u UNIQUE (a), \
            CONSTRAINT c CHECK (a), CONSTRAINT f FOREIGN KEY i (a) REFERENCES e.p (id) ON DELETE SET NULL) AUTO_INCREMENT=77";
        assert_eq!(
            edited(create, ScratchKind::Real, 1).unwrap(),
            "CREATE TABLE IF NOT EXISTS S (a INT DEFAULT 1.5, CONSTRAINT u UNIQUE (a), \
            CONSTRAINT `k_1_` CHECK (a), CONSTRAINT `k_2_` FOREIGN KEY `k_3_` (a) REFERENCES P (id) ON DELETE SET NULL) CHARSET latin1  AUTO_INCREMENT=1"
        );
        assert_eq!(
            edited(create, ScratchKind::Temporary, 1).unwrap(),
            "CREATE TEMPORARY TABLE IF NOT EXISTS S (a INT DEFAULT 1.5, CONSTRAINT u UNIQUE (a), \
            CONSTRAINT `k_1_` CHECK (a), KEY (a) ) CHARSET latin1  AUTO_INCREMENT=1"
        );
        let alter =
            "ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p (id), ADD b INT REFERENCES q (id)";
        assert_eq!(
            edited(alter, ScratchKind::Temporary, 2).unwrap(),
            "ALTER TABLE S ADD KEY (a) , ADD b INT REFERENCES P (id)"
        );
        assert_eq!(
            edited("CREATE INDEX i ON t (a)", ScratchKind::Temporary, 0).unwrap(),
            "CREATE INDEX i ON S (a)"
        );
    }

    #[test]
    fn a_statement_with_other_names_of_tables_is_left_alone() {
        let real = ScratchKind::Real;
        assert_eq!(edited("CREATE TABLE t (a INT CHECK (t.a))", real, 0), None);
        assert_eq!(edited("CREATE TABLE t (a INT REFERENCES p)", real, 0), None);
    }
}
