//! Chooses the secondary indexes that are built after a table's rows.
//!
//! `SHOW CREATE TABLE` must come out the same. The server lists plain indexes in the order they were
//! made, so only the last ones can wait. It lists full-text ones after all others. Unique indexes stay, and with them their errors.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::draft::SMALL;
use crate::plan::analyze::proofs::{CanDeferFullText, CanDeferIndexes};
use crate::plan::task::{Owed, OwedIndex};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Links, Segment, SegmentId, SegmentKind, Shape};
use crate::sql::names::NameHash;
use crate::sql::parse::table::{Key, KeyKind, Table};
use crate::target::Capabilities;

/// With fewer bytes of rows than this, one more DDL statement costs more than sorting saves.
pub const WORTHWHILE: u64 = 8 << 20;

/// The rows that follow a `CREATE TABLE` before the table is altered.
#[derive(Clone, Copy, Debug)]
pub struct Filling {
    pub bytes: u64,
    pub last: SegmentId,
}

pub struct IndexPlanner {
    /// By the segment that creates the table. Only for large tables, and those whose counters need
    /// attention.
    fillings: HashMap<SegmentId, Filling>,
    /// The first column that each foreign key points at. Its index must be there all along.
    referenced: HashSet<(ObjectId, NameHash)>,
}

struct OpenTable {
    create: SegmentId,
    bytes: u64,
    /// From this many bytes on, its rows are followed by an ALTER TABLE.
    threshold: u64,
}

fn threshold(table: &Table, server: &Capabilities) -> u64 {
    if table.auto_random {
        0
    } else if needs_counter_reset(table, server) {
        // Fewer rows go over one connection, as the client's do.
        SMALL
    } else {
        WORTHWHILE
    }
}

pub fn needs_counter_reset(table: &Table, server: &Capabilities) -> bool {
    server.has_counters_per_node()
        && !table.auto_random
        && !table.keys.is_empty()
        && table.columns.iter().any(|column| column.auto_increment)
}

impl IndexPlanner {
    pub fn new(script: &Script, server: &Capabilities) -> IndexPlanner {
        let mut planner = IndexPlanner {
            fillings: HashMap::new(),
            referenced: HashSet::new(),
        };
        let mut open: HashMap<ObjectId, OpenTable> = HashMap::new();
        for (id, segment) in script.segments.iter_enumerated() {
            match &segment.kind {
                SegmentKind::Create(create) => {
                    open.remove(&create.object);
                    if let Body::Table(shape, links) = &create.body {
                        planner.note_references(&shape.table, links);
                        let table = OpenTable {
                            create: id,
                            bytes: 0,
                            threshold: threshold(&shape.table, server),
                        };
                        open.insert(create.object, table);
                    }
                }
                SegmentKind::Rows(rows) => {
                    let Some(table) = open.get_mut(&rows.table) else {
                        continue;
                    };
                    table.bytes += segment.size();
                    if table.bytes >= table.threshold {
                        let filling = Filling {
                            bytes: table.bytes,
                            last: id,
                        };
                        planner.fillings.insert(table.create, filling);
                    }
                }
                SegmentKind::Alter(alter) => {
                    open.remove(&alter.table);
                    planner.note_references(&alter.added.table, &alter.links);
                }
                _ => {}
            }
        }
        planner
    }

    fn note_references(&mut self, table: &Table, links: &Links) {
        for (key, &parent) in table.foreign_keys.iter().zip(&links.parents) {
            if let Some(&column) = key.parent_columns.first() {
                self.referenced.insert((parent, column));
            }
        }
    }

    pub fn filling(&self, create: SegmentId) -> Option<Filling> {
        self.fillings.get(&create).copied()
    }

    /// The indexes that can wait, in the order of the definition.
    pub fn deferrable<'a>(
        &self,
        id: ObjectId,
        table: &'a Table,
        _: CanDeferIndexes,
        full_text: Option<CanDeferFullText>,
    ) -> Vec<&'a Key> {
        // A foreign key without an index gets one made, and an index without a name is named by
        // its place. Either would come out differently.
        let is_served = |columns: &[NameHash]| table.keys.iter().any(|key| serves(key, columns));
        if table.has_expressions
            || !table.keys.iter().any(|key| key.kind == KeyKind::Primary)
            || table
                .keys
                .iter()
                .any(|key| key.kind == KeyKind::Vector || key.name.is_none())
            || !table.foreign_keys.iter().all(|key| is_served(&key.columns))
        {
            return Vec::new();
        }
        let mut deferred = Vec::new();
        for key in table.keys.iter().rev() {
            // A spatial index is listed among the plain ones. It stays, since it is built row by row in any case.
            if key.kind == KeyKind::Spatial {
                break;
            }
            if key.kind != KeyKind::Plain {
                continue;
            }
            if key.range.is_none() || self.is_needed_during_load(id, table, key) {
                break;
            }
            deferred.push(key);
        }
        let full_text_keys = table
            .keys
            .iter()
            .filter(|key| key.kind == KeyKind::FullText);
        if full_text.is_some() && full_text_keys.clone().all(|key| key.range.is_some()) {
            deferred.extend(full_text_keys);
        }
        deferred.sort_by_key(|key| key.range.as_ref().map(|range| range.start));
        deferred
    }

    fn is_needed_during_load(&self, id: ObjectId, table: &Table, key: &Key) -> bool {
        let Some(&first) = key.columns.first() else {
            return false;
        };
        let mut columns = table.columns.iter();
        table
            .foreign_keys
            .iter()
            .any(|foreign| serves(key, &foreign.columns))
            || self.referenced.contains(&(id, first))
            || columns.any(|column| column.auto_increment && column.name == first)
    }
}

fn serves(key: &Key, columns: &[NameHash]) -> bool {
    !columns.is_empty() && !key.kind.is_special() && key.columns.starts_with(columns)
}

/// Describes what a table is owed that `create` has made, or will make, without these of its keys.
pub fn owed_indexes(
    table: ObjectId,
    shape: &Shape,
    keys: &[&Key],
    create: &Segment,
    script: &Script,
    server: &Capabilities,
) -> Arc<Owed> {
    let mut indexes = Vec::new();
    for key in keys {
        let mut clauses = shape.index_clauses.iter();
        if let Some(name) = &key.name
            && let Some(clause) = clauses.find(|clause| key.range.as_ref() == Some(&clause.range))
        {
            indexes.push(OwedIndex {
                name: name.to_string(),
                clause: clause.text.to_vec(),
            });
        }
    }
    let session = script.session(create);
    Arc::new(Owed {
        created_at: create.start,
        table: script.objects.shared(table),
        indexes,
        character_set: session.text("character_set_client", server).into(),
        sql_mode: session.text("sql_mode", server).into(),
        rebase: shape.table.auto_random,
        resets_counter: needs_counter_reset(&shape.table, server),
    })
}
