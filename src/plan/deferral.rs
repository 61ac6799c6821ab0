//! Chooses the secondary indexes that are built after a table's rows.
//!
//! `SHOW CREATE TABLE` must come out the same. The server lists plain indexes in the order they were
//! made, so only the last ones can wait. Unique indexes stay, and with them their errors.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::objects::ObjectId;
use super::step::{Body, Step, StepId, StepKind};
use crate::sql::names::NameHash;
use crate::sql::parse::table::{Key, KeyKind, Table};

/// Below this, one more DDL statement costs more than sorting saves.
const WORTHWHILE: u64 = 8 << 20;

/// The rows that follow a `CREATE TABLE` before anything else happens to that table.
#[derive(Clone, Copy, Debug)]
pub struct Filling {
    pub bytes: u64,
    pub last: StepId,
}

pub struct Deferral {
    /// By the step that creates the table; only for large tables, and those with AUTO_RANDOM.
    fillings: HashMap<StepId, Filling>,
    /// Columns that a foreign key points at first. Their index must be there all along.
    referenced: HashSet<(ObjectId, NameHash)>,
}

impl Deferral {
    pub fn new(steps: &[Step]) -> Deferral {
        let mut deferral = Deferral {
            fillings: HashMap::new(),
            referenced: HashSet::new(),
        };
        let mut open: HashMap<ObjectId, (StepId, u64, bool)> = HashMap::new();
        for (id, step) in steps.iter().enumerate() {
            match &step.kind {
                StepKind::Rows(rows) => {
                    let Some((create, bytes, auto_random)) = open.get_mut(&rows.table) else {
                        continue;
                    };
                    *bytes += rows.file.map_or(u64::from(step.bytes), |file| file.bytes);
                    if *bytes >= WORTHWHILE || *auto_random {
                        deferral.fillings.insert(
                            *create,
                            Filling {
                                bytes: *bytes,
                                last: id,
                            },
                        );
                    }
                }
                StepKind::Create(create) => {
                    if let Body::Table(table, links) = &create.body {
                        open.insert(create.object, (id, 0, table.auto_random));
                        deferral.note(table, &links.parents);
                    }
                }
                StepKind::Alter(alter) => {
                    open.remove(&alter.table);
                    deferral.note(&alter.added, &alter.links.parents);
                }
                _ => {}
            }
        }
        deferral
    }

    fn note(&mut self, table: &Table, parents: &[ObjectId]) {
        let columns = table
            .foreign_keys
            .iter()
            .map(|key| key.parent_columns.first());
        self.referenced.extend(
            parents
                .iter()
                .zip(columns)
                .filter_map(|(&parent, column)| Some((parent, *column?))),
        );
    }

    pub fn filling(&self, create: StepId) -> Option<Filling> {
        self.fillings.get(&create).copied()
    }

    /// Where the indexes that can wait stand in the table's definition. `strangers` says that tables which
    /// the dump has not defined point at it.
    pub fn indexes(&self, id: ObjectId, table: &Table, strangers: bool) -> Box<[Range<u32>]> {
        let serves = |key: &Key, columns: &[NameHash]| {
            !columns.is_empty() && key.columns.starts_with(columns)
        };
        // Without its own index a foreign key gets one made, and unnamed indexes are named by position.
        let settled = !table.has_expressions
            && !strangers
            && table.keys.iter().any(|key| key.kind == KeyKind::Primary)
            && table
                .keys
                .iter()
                .all(|key| key.kind != KeyKind::Special && key.name.is_some())
            && table
                .foreign_keys
                .iter()
                .all(|foreign| table.keys.iter().any(|key| serves(key, &foreign.columns)));
        let needed = |key: &&Key| {
            let first = key.columns.first().copied();
            table
                .foreign_keys
                .iter()
                .any(|foreign| serves(key, &foreign.columns))
                || first.is_some_and(|first| self.referenced.contains(&(id, first)))
                || table
                    .columns
                    .iter()
                    .any(|column| column.auto_increment && Some(column.name) == first)
        };
        let plain = table
            .keys
            .iter()
            .rev()
            .filter(|key| settled && key.kind == KeyKind::Plain);
        let mut ranges: Vec<_> = plain
            .take_while(|key| !needed(key))
            .map_while(|key| key.range.clone())
            .collect();
        ranges.reverse();
        ranges.into()
    }
}
