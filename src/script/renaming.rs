//! Finds what `--rename` cannot redirect for certain. The scan only notes it, so that all can be listed.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use super::objects::ObjectId;
use crate::input::store::Position;
use crate::sql::dialect::Lexing;
use crate::sql::edit::Rewriter;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer};
use crate::sql::parse::dynamic::{holds_dynamic_sql, prepared_text};
use crate::sql::parse::set::{Assignment, Expr, Target};
use crate::sql::parse::{Class, Statement};

/// Why a statement may still write to a database under its old name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RenameDoubt {
    RowEvents,
    /// Dynamic SQL has this old name, or a routine is handed it.
    InDynamicSql(String),
    ComputedSql,
    /// A statement that is not understood has this old name.
    NotUnderstood(String),
    /// This old name is also that of a table, an alias or a column.
    Ambiguous(String),
}

impl fmt::Display for RenameDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RenameDoubt::RowEvents => f.write_str("the events of a binary log, which are encoded"),
            RenameDoubt::InDynamicSql(old) => {
                write!(f, "{old} in a string that may be run as SQL")
            }
            RenameDoubt::ComputedSql => f.write_str("SQL whose text is worked out as it runs"),
            RenameDoubt::NotUnderstood(old) => {
                write!(f, "{old} in a statement that restow does not understand")
            }
            RenameDoubt::Ambiguous(old) => {
                write!(
                    f,
                    "{old} where it may be the database, or a table or an alias"
                )
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenamedTable {
    /// Its old name as the user wrote it.
    pub written: String,
    pub old: ObjectId,
    pub new: ObjectId,
}

#[derive(Default)]
pub struct Renaming {
    pub tables: Vec<RenamedTable>,
    /// The first statement about a table that has one of the new names in the dump already.
    pub taken_name: Option<(Position, String)>,
    /// The old names that the script has, as it spells them.
    pub matched: BTreeSet<String>,
    pub doubts: Vec<(Position, RenameDoubt)>,
    /// The user variables whose text is known.
    texts: HashMap<String, String>,
}

impl Renaming {
    /// Takes each statement as it was read, and says why its renaming is in doubt, if it is.
    pub fn review(
        &mut self,
        statement: &Statement,
        text: &[u8],
        lexing: Lexing,
        rewriter: &Rewriter,
    ) -> Option<RenameDoubt> {
        let renames = rewriter.find_renames(text, lexing);
        self.matched.extend(renames.renamed);
        if matches!(statement, Statement::Insert(..)) {
            return None;
        }
        if let Some(prepared) = prepared_text(text, lexing) {
            let Some(sql) = self.text_of(&prepared) else {
                return Some(RenameDoubt::ComputedSql);
            };
            // It may set any variable, once it is executed.
            if sql.contains('@') {
                self.texts.clear();
            }
            let old = rewriter.old_name_in(&sql)?;
            return Some(RenameDoubt::InDynamicSql(old.into()));
        }
        self.follow_variables(statement, text, lexing);

        let mut tokens = Lexer::new(text, lexing);
        let first = tokens.clone().next()?;
        let is_unknown = matches!(statement, Statement::Other(Class::Unknown, _));
        let is_dynamic = holds_dynamic_sql(text, lexing);
        let passes_strings_on = is_dynamic || tokens.clone().any(|token| token.is(Keyword::Call));
        if is_unknown && tokens.any(|token| token.is(Keyword::Binlog)) {
            Some(RenameDoubt::RowEvents)
        } else if passes_strings_on && let Some(old) = rewriter.old_name_in_strings(text, lexing) {
            Some(RenameDoubt::InDynamicSql(old.into()))
        } else if is_unknown && is_dynamic && !first.is(Keyword::Create) {
            Some(RenameDoubt::ComputedSql)
        } else if is_unknown {
            renames.left.map(RenameDoubt::NotUnderstood)
        } else {
            renames.in_doubt.map(RenameDoubt::Ambiguous)
        }
    }

    fn follow_variables(&mut self, statement: &Statement, text: &[u8], lexing: Lexing) {
        let mut new_texts = Vec::new();
        if let Statement::Set(assignments) = statement {
            for Assignment { target, value } in assignments {
                if let Target::User(name) = target {
                    new_texts.push((name.clone(), self.text_of(value)));
                }
            }
        }
        // Any other statement may assign the variables that it names, and a routine those that it does not.
        let only_reads = !new_texts.is_empty() && new_texts.iter().all(|(_, text)| text.is_some());
        for token in Lexer::new(text, lexing) {
            if token.is(Keyword::Call) {
                self.texts.clear();
            } else if token.kind == Kind::UserVariable && !only_reads {
                self.texts.remove(&token.folded(lexing));
            }
        }
        for (name, text) in new_texts {
            self.texts.extend(text.map(|text| (name, text)));
        }
    }

    fn text_of(&self, value: &Expr) -> Option<String> {
        if has_encoded_text(value) {
            return None;
        }
        value.text(&|target| match target {
            Target::User(name) => self.texts.get(name).cloned(),
            Target::Session(_) | Target::Global(_) => None,
        })
    }
}

/// Whether a literal in it, such as `0x41`, stands for other text than it shows.
fn has_encoded_text(value: &Expr) -> bool {
    match value {
        Expr::Literal { text, quoted, .. } => !quoted && !text.bytes().all(|b| b.is_ascii_digit()),
        Expr::Call(_, arguments) => arguments.iter().any(has_encoded_text),
        Expr::Variable(_) | Expr::Unknown => false,
    }
}
