//! Chooses the database that holds the journal.

use super::analyze::Analysis;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;

#[derive(Clone, Copy, Debug)]
pub struct JournalHome {
    pub database: ObjectId,
    /// The first segment before which the database is there for good. Earlier ones are not recorded.
    pub ready_at: SegmentId,
}

#[derive(Clone, Copy, Default)]
struct DatabaseLife {
    exists: bool,
    ends_dropped: bool,
    last_created: Option<SegmentId>,
    first_used: Option<SegmentId>,
}

/// The written database that is there for good soonest. An account that can restore a database can
/// keep a table in it.
pub fn journal_home(
    analysis: &Analysis,
    may_write_to: impl Fn(&str) -> bool,
) -> Option<JournalHome> {
    let script = analysis.script;
    let objects = &script.objects;
    let mut lives = objects.map_to(DatabaseLife::default());
    for name in &analysis.survey?.databases {
        lives[objects.find_database(name)?].exists = true;
    }
    for (id, segment) in script.segments.iter_enumerated() {
        let object = match segment.kind {
            SegmentKind::Use(database) => Some(database),
            _ => segment.kind.object(),
        };
        let Some(object) = object else { continue };
        let life = &mut lives[objects.database_of(object)];
        let namespace = objects[object].namespace;
        match &segment.kind {
            SegmentKind::Drop(_) if namespace == ObjectKind::Database => {
                life.exists = false;
                life.ends_dropped = true;
            }
            SegmentKind::Create(create) if namespace == ObjectKind::Database => {
                if life.exists && create.guard != Guard::OrReplace {
                    continue;
                }
                life.exists = true;
                life.ends_dropped = false;
                life.last_created = Some(id);
            }
            _ if namespace != ObjectKind::Statement => {
                life.first_used.get_or_insert(id);
            }
            _ => {}
        }
    }

    let mut candidates = Vec::new();
    for name in script.written_databases() {
        let database = objects.find_database(name)?;
        if !lives[database].ends_dropped && may_write_to(name) {
            candidates.push(database);
        }
    }
    let database = candidates
        .into_iter()
        .min_by_key(|&id| (objects[id].is_system(), lives[id].last_created, id))?;
    let life = lives[database];
    let ready_at = match life.last_created {
        Some(created) => created + 1,
        None if life.exists => SegmentId::new(0),
        // `--create-database` makes it when it is first used.
        None => life.first_used?,
    };
    Some(JournalHome { database, ready_at })
}
