//! Compares the target with expectations: which objects exist, their indexes, and their row counts.

use std::collections::HashMap;

use super::connections::on_any_connection;
use crate::control::{Control, Timeout};
use crate::db::inspect::{self, Index};
use crate::db::pool::Pool;
use crate::error::Result;
use crate::execute::threads::map_in_parallel;
use crate::plan::analyze::expectations::{Count, Expectation, Indexes};
use crate::script::objects::{ObjectId, Objects};
use crate::sql::names::{NameHash, ObjectKind, fold_case};
use crate::sql::parse::table::{Key, KeyKind};
use crate::target::session::Session;
use crate::target::{Capabilities, ObjectName, Survey};

const MOST_COUNTS_AT_ONCE: usize = 16;

pub struct Wanted {
    pub object: ObjectId,
    pub expectation: Expectation,
}

#[derive(Default)]
pub struct Verdict {
    /// The rows on the target, if they were counted.
    pub rows: u64,
    pub differences: Vec<String>,
    /// Why the dump does not tell what the target should have.
    pub not_judged: Option<String>,
}

impl Verdict {
    fn differs(difference: impl Into<String>) -> Verdict {
        Verdict {
            differences: vec![difference.into()],
            ..Verdict::default()
        }
    }

    pub fn not_judged(reason: &str) -> Verdict {
        Verdict {
            not_judged: Some(reason.into()),
            ..Verdict::default()
        }
    }
}

struct Comparer<'a> {
    objects: &'a Objects,
    kinds_on_target: HashMap<ObjectId, ObjectKind>,
    indexes_on_target: HashMap<ObjectId, Vec<Index>>,
    control: &'a Control<'a>,
    pool: &'a Pool,
}

/// Gives a verdict for each of `wanted`. `survey` is of the target as it is now.
pub fn compare(
    objects: &Objects,
    wanted: &[Wanted],
    survey: &Survey,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<Verdict>> {
    let mut kinds_on_target = HashMap::new();
    for name in &survey.databases {
        if let Some(id) = objects.find_database(name) {
            kinds_on_target.insert(id, ObjectKind::Database);
        }
    }
    for found in &survey.objects {
        if let Some(id) = objects.find_member(found.kind, &found.database, &found.name) {
            kinds_on_target.insert(id, found.kind);
        }
    }
    let all_indexes = control.with_retries("list the indexes", Timeout::Long, |connection| {
        inspect::indexes(connection, &survey.databases)
    })?;
    let mut indexes_on_target = HashMap::new();
    for ((database, table), indexes) in all_indexes {
        if let Some(id) = objects.find_member(ObjectKind::Table, &database, &table) {
            indexes_on_target.insert(id, indexes);
        }
    }
    let comparer = Comparer {
        objects,
        kinds_on_target,
        indexes_on_target,
        control,
        pool,
    };
    map_in_parallel(pool.size().min(MOST_COUNTS_AT_ONCE), wanted, |wanted| {
        comparer.judge(wanted)
    })
}

impl Comparer<'_> {
    fn judge(&self, wanted: &Wanted) -> Result<Verdict> {
        let name = &self.objects[wanted.object];
        let expectation = &wanted.expectation;
        if name.namespace == ObjectKind::Statement {
            return Ok(Verdict::not_judged("it leaves no object to compare"));
        }
        if expectation.is_unsure {
            return Ok(Verdict::not_judged(
                "later statements may have renamed or changed it",
            ));
        }
        Ok(
            match (
                expectation.kind,
                self.kinds_on_target.get(&wanted.object).copied(),
            ) {
                (Some(_), None) => Verdict::differs("missing on the target"),
                (None, Some(_)) => Verdict::differs("the dump drops it, and the target has it"),
                // mydumper writes a sequence as the table that it is.
                (Some(ObjectKind::Table), Some(ObjectKind::Sequence)) => Verdict::default(),
                (Some(ObjectKind::Table), Some(ObjectKind::View))
                    if expectation.indexes.is_none() =>
                {
                    Verdict::not_judged("its rows go through a view")
                }
                (Some(expected), Some(found)) if expected != found => {
                    Verdict::differs(format!("it is a {} on the target", found.as_str()))
                }
                (Some(ObjectKind::Table), _) if name.is_system() => {
                    Verdict::not_judged("the server keeps its rows itself")
                }
                (Some(ObjectKind::Table), _) => self.judge_table(wanted.object, expectation)?,
                _ => Verdict::default(),
            },
        )
    }

    fn judge_table(&self, table: ObjectId, expectation: &Expectation) -> Result<Verdict> {
        let found = self.count(&self.objects[table])?;
        let mut verdict = Verdict {
            rows: found,
            ..Verdict::default()
        };
        if let Some(expected) = &expectation.indexes {
            let indexes = self
                .indexes_on_target
                .get(&table)
                .map_or(&[][..], Vec::as_slice);
            verdict.differences = index_differences(expected, indexes, &self.control.server);
        }
        match expectation.rows {
            Count::Exact(rows) if rows != found => {
                verdict
                    .differences
                    .push(format!("{found} rows on the target, {rows} in the dump"));
            }
            Count::AtLeast(rows, _) if found < rows => {
                verdict.differences.push(format!(
                    "{found} rows on the target, at least {rows} in the dump"
                ));
            }
            Count::AtLeast(rows, doubt) if rows == 0 || found > rows => {
                verdict.not_judged = Some(doubt.as_str().into());
            }
            Count::Exact(_) | Count::AtLeast(..) => {}
        }
        Ok(verdict)
    }

    fn count(&self, table: &ObjectName) -> Result<u64> {
        let sql = format!("SELECT COUNT(*) FROM {}", table.quoted());
        let what = format!("count the rows of {}", table.quoted());
        on_any_connection(self.pool, self.control, &what, |connection| {
            let rows = connection.query_in(&Session::plain(), &sql)?;
            Ok(rows.first().and_then(|row| row.number(0)).unwrap_or(0))
        })
    }
}

fn index_differences(expected: &Indexes, found: &[Index], server: &Capabilities) -> Vec<String> {
    let mut keys = Vec::new();
    let mut foreign_keys = Vec::new();
    for shape in &expected.parts {
        keys.extend(&shape.table.keys);
        foreign_keys.extend(&shape.table.foreign_keys);
    }

    let mut differences = Vec::new();
    for key in &keys {
        let is_kept = !key.kind.is_special() || server.keeps_special_indexes();
        if is_kept && !found.iter().any(|index| is_index_of(key, index, expected)) {
            let name = key.name.as_deref().unwrap_or("without a name");
            differences.push(format!("index {name} is missing or differs"));
        }
    }
    if !expected.is_exact {
        return differences;
    }
    for index in found {
        let is_in_dump = keys.iter().any(|key| {
            is_index_of(key, index, expected) || key.name.as_deref() == Some(&index.name)
        });
        // The server makes an index for a foreign key that has none.
        let serves_foreign_key = foreign_keys
            .iter()
            .any(|key| key.columns.is_empty() || index.columns == *key.columns);
        // MySQL may give a table without a primary key a hidden one.
        let is_generated = index.name == "PRIMARY" && index.columns == [NameHash::of("my_row_id")];
        if !is_in_dump && !serves_foreign_key && !is_generated {
            differences.push(format!("index {} is not in the dump", index.name));
        }
    }
    differences
}

fn is_index_of(key: &Key, index: &Index, expected: &Indexes) -> bool {
    if expected.is_exact && !index.columns.starts_with(&key.columns) {
        return false;
    }
    let Some(name) = &key.name else {
        return true;
    };
    let is_unique = matches!(key.kind, KeyKind::Primary | KeyKind::Unique);
    fold_case(name) == fold_case(&index.name) && is_unique == index.unique
}
