//! Where each table's rows come from, and so how the target's can be compared with them.

use std::collections::BTreeSet;

use index_vec::IndexVec;

use super::Analysis;
use super::admission::Admission;
use super::catalog::Catalog;
use super::effects::Known;
use super::expectations::{Fate, starts_empty};
use super::staging::found_sequences_beside;
use super::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, OtherKind, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::table::Extent;

/// How directly the dump gives a table's rows, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    /// They are those of its plain inserts.
    #[default]
    Inserted,
    /// The same, unless a duplicate was ignored or replaced, or a key that was added later has changed a value.
    LikelyInserted,
    /// Only running the script tells.
    Scripted,
}

/// Why running the script again need not give the rows that it gave before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chance {
    Environment,
    RowsThatWereThere,
}

impl Chance {
    pub fn as_str(self) -> &'static str {
        match self {
            Chance::Environment => "its rows may depend on RAND(), the account or the server",
            Chance::RowsThatWereThere => "its rows depend on rows that are not in the dump",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// `None` if the script does not make it.
    pub created_by: Option<SegmentId>,
    /// It has been altered or renamed since.
    pub is_redefined: bool,
    /// The script has made it or emptied it, so none of its rows were there before.
    pub started_empty: bool,
    /// It may have had rows that are gone.
    pub was_emptied: bool,
    /// Its plain inserts since then.
    pub inserts: Vec<SegmentId>,
    pub provenance: Provenance,
    pub chance: Option<Chance>,
    /// Its other inserts, which take nothing from tables, variables or code. `None` if anything else changes it.
    pub simple_inserts: Option<Vec<SegmentId>>,
}

pub struct Origins {
    pub of: IndexVec<ObjectId, Origin>,
    /// The tables that statements other than plain inserts read or change.
    pub entangled: BTreeSet<ObjectId>,
    /// Children with the parents that their rows are checked against.
    pub checked_against: BTreeSet<(ObjectId, ObjectId)>,
    /// A statement asks what an earlier one did, as `LAST_INSERT_ID()` does, or reads a MERGE table. So it may need any
    /// table's rows.
    pub may_need_any_rows: bool,
    /// What some user variable may depend on.
    variables: Option<Chance>,
}

impl Origins {
    pub fn of(analysis: &Analysis) -> Origins {
        let script = analysis.script;
        let mut origins = Origins {
            of: script.objects.map_to(Origin::default()),
            entangled: BTreeSet::new(),
            checked_against: BTreeSet::new(),
            may_need_any_rows: false,
            variables: None,
        };
        let mut walk = analysis.walk();
        for id in script.segments.indices() {
            let examined = walk.examine(id);
            if examined.admission != Admission::Skip {
                origins.note_checks(&examined, &walk.catalog);
                origins.apply(&examined, &walk.catalog, analysis.fate(id));
            }
            walk.apply(&examined);
        }
        origins
    }

    fn note_checks(&mut self, examined: &Examined, catalog: &Catalog) {
        let session = catalog.script.session(examined.segment);
        if !session.is_on("foreign_key_checks", catalog.server) {
            return;
        }
        for &child in &examined.effects.seen().writes {
            let mut parents = catalog.foreign_keys(child).parents.to_vec();
            if let SegmentKind::Alter(alter) = &examined.segment.kind {
                parents.extend(&alter.links.parents);
            }
            for parent in parents {
                self.checked_against.insert((child, parent));
            }
        }
    }

    fn apply(&mut self, examined: &Examined, catalog: &Catalog, fate: Fate) {
        let seen = examined.effects.seen();
        let touches_one_table = seen.writes.len() == 1 && seen.reads.is_empty() && !seen.runs_code;
        let is_plain = touches_one_table && seen.cascades.is_empty() && fate == Fate::Committed;
        let traits = seen.session;
        self.may_need_any_rows |= traits.reads_last_insert_id
            || traits.reads_found_rows
            || traits.reads_sequence_history
            || traits.reads_previous_statement
            || seen
                .reads
                .iter()
                .any(|&table| catalog.may_keep_rows_elsewhere(table));
        if traits.uses_sequence {
            self.note_draws(examined, catalog);
        }
        match &examined.segment.kind {
            SegmentKind::Create(create) if examined.makes_object => {
                self.of[create.object] = Origin {
                    created_by: Some(examined.id),
                    started_empty: true,
                    simple_inserts: Some(Vec::new()),
                    ..Origin::default()
                };
                if matches!(create.body, Body::Select(_)) {
                    self.apply_script(examined, catalog);
                } else if create.kind == ObjectKind::Sequence || !starts_empty(create, catalog) {
                    self.of[create.object].provenance = Provenance::Scripted;
                }
            }
            SegmentKind::Drop(dropped) => {
                for &id in &dropped.objects {
                    if catalog.drops(dropped.kind, id) {
                        self.of[id] = Origin::default();
                    }
                }
            }
            SegmentKind::Rows(rows) if is_plain => {
                let origin = &mut self.of[rows.table];
                origin.inserts.push(examined.id);
                if rows.on_duplicate != OnDuplicate::Fail {
                    origin.provenance = origin.provenance.max(Provenance::LikelyInserted);
                }
                let session = catalog.script.session(examined.segment);
                if session.get("system_versioning_insert_history").is_some() {
                    origin.provenance = Provenance::Scripted;
                }
            }
            SegmentKind::Truncate(table) => self.empty(*table),
            SegmentKind::DeleteAll(table) if is_plain => self.empty(*table),
            SegmentKind::Alter(alter) => {
                let origin = &mut self.of[alter.table];
                origin.is_redefined = true;
                let has_rows =
                    !origin.inserts.is_empty() || origin.provenance == Provenance::Scripted;
                if alter.extent == Extent::Rows || (has_rows && alter.extent > Extent::Keys) {
                    origin.provenance = Provenance::Scripted;
                    origin.simple_inserts = None;
                } else if has_rows {
                    origin.provenance = origin.provenance.max(Provenance::LikelyInserted);
                }
            }
            SegmentKind::Other(other) => match &other.kind {
                OtherKind::Redefine(_) => self.of[other.object].is_redefined = true,
                OtherKind::Rename(renames) => {
                    for rename in renames {
                        let mut moved = std::mem::take(&mut self.of[rename.old]);
                        moved.is_redefined = true;
                        moved.provenance = Provenance::Scripted;
                        self.of[rename.new] = moved;
                        self.entangled.extend([rename.old, rename.new]);
                    }
                }
                kind if kind.is_administration() => {}
                _ => self.apply_script(examined, catalog),
            },
            SegmentKind::Rows(_) | SegmentKind::DeleteAll(_) | SegmentKind::SetValue(_) => {
                self.apply_script(examined, catalog);
            }
            _ => {}
        }
    }

    /// A default names its sequence in a way that is not followed, so it may be any in its database.
    fn note_draws(&mut self, examined: &Examined, catalog: &Catalog) {
        for &table in &examined.effects.seen().writes {
            self.entangled.insert(table);
            if found_sequences_beside(table, catalog).next().is_some() {
                self.of[table].chance = Some(Chance::RowsThatWereThere);
            }
        }
    }

    fn empty(&mut self, table: ObjectId) {
        let origin = &mut self.of[table];
        origin.inserts.clear();
        origin.started_empty = true;
        origin.was_emptied = true;
    }

    /// Takes a segment whose effect on rows only the server can work out.
    fn apply_script(&mut self, examined: &Examined, catalog: &Catalog) {
        let seen = examined.effects.seen();
        let mut chance = self.chance_of(seen, catalog);
        // State passes through variables, temporary tables and code.
        let passes_state = match &examined.segment.kind {
            SegmentKind::Other(other) => {
                !other.mentions.variables.is_empty() || !catalog.script.temporary_tables.is_empty()
            }
            SegmentKind::Create(_) => true,
            _ => false,
        };
        if passes_state || seen.runs_code {
            chance = chance.max(self.variables);
            self.variables = chance;
        }

        let is_simple_insert = matches!(&examined.segment.kind, SegmentKind::Other(other) if other.kind == OtherKind::Insert)
            && !passes_state
            && !seen.runs_code
            && seen.writes.len() == 1
            && seen.reads.is_subset(&seen.writes);
        self.entangled.extend(&seen.reads);
        for &table in seen.writes.iter().chain(&seen.cascades) {
            self.entangled.insert(table);
            let origin = &mut self.of[table];
            origin.provenance = Provenance::Scripted;
            origin.chance = origin.chance.max(chance);
            match &mut origin.simple_inserts {
                Some(inserts) if is_simple_insert => inserts.push(examined.id),
                inserts => *inserts = None,
            }
        }
    }

    fn chance_of(&self, seen: &Known, catalog: &Catalog) -> Option<Chance> {
        let mut chance = None;
        if seen.session.reads_environment || seen.session.reads_information_schema {
            chance = Some(Chance::Environment);
        }
        for &id in seen.reads.iter().chain(&seen.writes) {
            if catalog.is_found(id) && catalog.kind(id) != Some(ObjectKind::Database) {
                return Some(Chance::RowsThatWereThere);
            }
            chance = chance.max(self.of[id].chance);
        }
        chance
    }
}
