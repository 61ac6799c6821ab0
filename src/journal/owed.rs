//! Indexes that a table is owed: how they are written into the journal, and how they are built.

use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::before_image::TableName;
use super::own_session::OwnSession;
use crate::db::error::DbError;
use crate::plan::task::{Offset, Owed, OwedIndex};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::names::fold_case;
use crate::sql::parse::table::Extent;
use crate::sql::parse::{Statement, classify};
use crate::target::session::Session;
use crate::target::{Capabilities, ObjectName};

/// MySQL sorts an index in 1 MiB by default. Only large builds get here, and the setting is the
/// session's own.
const SORT_BUFFER: u64 = 64 << 20;

/// The words of a full-text index sort 5 to 15% faster in this than in the larger buffer.
const FULL_TEXT_SORT_BUFFER: u64 = 8 << 20;

/// A clause is bytes, and JSON holds text. Bytes outside ASCII are always escaped.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// The note of an `owed` row. Field names are part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct OwedNote {
    table: TableName,
    indexes: Vec<IndexNote>,
    character_set: String,
    sql_mode: String,
    rebase: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    resets_counter: bool,
}

#[derive(Serialize, Deserialize)]
struct IndexNote {
    name: String,
    clause: String,
}

impl OwedNote {
    pub fn of(owed: &Owed) -> OwedNote {
        let mut indexes = Vec::new();
        for index in &owed.indexes {
            indexes.push(IndexNote {
                name: index.name.clone(),
                clause: percent_encode(&index.clause, ESCAPED).to_string(),
            });
        }
        OwedNote {
            table: TableName::of(&owed.table),
            indexes,
            character_set: owed.character_set.clone(),
            sql_mode: owed.sql_mode.clone(),
            rebase: owed.rebase,
            resets_counter: owed.resets_counter,
        }
    }

    pub fn into_owed(self, created_at: Offset) -> Owed {
        let mut indexes = Vec::new();
        for index in self.indexes {
            indexes.push(OwedIndex {
                name: index.name,
                clause: percent_decode_str(&index.clause).collect(),
            });
        }
        Owed {
            created_at,
            table: Arc::new(ObjectName::table(&self.table.database, &self.table.name)),
            indexes,
            character_set: self.character_set,
            sql_mode: self.sql_mode,
            rebase: self.rebase,
            resets_counter: self.resets_counter,
        }
    }
}

/// The indexes that a table has. There are none if there is no such table.
pub fn index_names(table: &ObjectName, target: &mut OwnSession) -> Result<Vec<String>, DbError> {
    const KEY_NAME_COLUMN: usize = 2;
    let parts = target.query_table(&format!("SHOW INDEX FROM {}", table.quoted()))?;
    let mut names = Vec::from_iter(parts.iter().map(|part| part.text(KEY_NAME_COLUMN)));
    names.dedup();
    Ok(names)
}

/// The indexes that the table still lacks. `None` if it has none at all, or there is no such table.
pub fn missing_indexes<'a>(
    owed: &'a Owed,
    target: &mut OwnSession,
) -> Result<Option<Vec<&'a OwedIndex>>, DbError> {
    let held = index_names(&owed.table, target)?;
    // A table that is owed anything has a key.
    if held.is_empty() {
        return Ok(None);
    }
    let mut missing = Vec::new();
    for index in &owed.indexes {
        let wanted = fold_case(&index.name);
        if !held.iter().any(|name| fold_case(name) == wanted) {
            missing.push(index);
        }
    }
    Ok(Some(missing))
}

/// The statements that build what is owed, given the indexes that are missing. They must run in a
/// session with the character set and SQL mode of `owed`.
pub fn statements_to_build(
    owed: &Owed,
    missing: &[&OwedIndex],
    server: &Capabilities,
) -> Result<Vec<Vec<u8>>, DbError> {
    let charset = Charset::named(&owed.character_set);
    let alter_table = charset.encode(&format!("ALTER TABLE {}", owed.table.quoted()));
    let mut statements = Vec::new();
    if !missing.is_empty() {
        let sort_buffer = if missing.iter().any(|index| index.is_full_text()) {
            FULL_TEXT_SORT_BUFFER
        } else {
            SORT_BUFFER
        };
        if server
            .number("innodb_ddl_buffer_size")
            .is_some_and(|bytes| bytes < sort_buffer)
        {
            statements.push(format!("SET innodb_ddl_buffer_size={sort_buffer}").into_bytes());
        }
        let lexing = Lexing::new(server.dialect, charset, &owed.sql_mode);
        for indexes in groups_to_build(missing) {
            let mut sql = alter_table.clone();
            for (position, index) in indexes.iter().enumerate() {
                sql.extend_from_slice(if position == 0 { b" ADD " } else { b", ADD " });
                sql.extend_from_slice(&index.clause);
            }
            // The clauses may come from the journal, which any user of its database can write to.
            if !matches!(classify(&sql, lexing), Statement::Alter(_, _, Extent::Keys)) {
                return Err(DbError::Setup(
                    "what the table is owed is not a list of indexes".into(),
                ));
            }
            statements.push(sql);
        }
    }
    if owed.rebase {
        // Other nodes may have cached ids that the explicit values have taken.
        statements.push([&alter_table[..], b" AUTO_RANDOM_BASE=0"].concat());
    }
    if owed.resets_counter {
        statements.push([&alter_table[..], b" AUTO_INCREMENT=0"].concat());
    }
    Ok(statements)
}

/// One statement builds one full-text index by sorting, but several only row by row. The first rebuilds the table, and
/// the other indexes come with that at little cost.
fn groups_to_build<'a>(missing: &[&'a OwedIndex]) -> Vec<Vec<&'a OwedIndex>> {
    let mut groups = vec![Vec::new()];
    let mut has_full_text = false;
    for &index in missing {
        if index.is_full_text() && std::mem::replace(&mut has_full_text, true) {
            groups.push(vec![index]);
        } else {
            groups[0].push(index);
        }
    }
    groups
}

/// `session` with the settings of `owed`. `None` if they are not plain names.
pub fn session_for(owed: &Owed, session: Session) -> Option<Session> {
    let mut names = owed.character_set.bytes().chain(owed.sql_mode.bytes());
    if !names.all(|byte| byte.is_ascii_alphanumeric() || b"_, ".contains(&byte)) {
        return None;
    }
    let session = session
        .with("character_set_client", &format!("'{}'", owed.character_set))
        .with("sql_mode", &format!("'{}'", owed.sql_mode));
    Some(session)
}
