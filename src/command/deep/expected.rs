//! What the script leaves, and whether it can be run again to show that.

use std::collections::{BTreeSet, HashSet};

use crate::command::compare::Wanted;
use crate::options::IfExists;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::expectations::{Count, Doubt, Expectation};
use crate::plan::analyze::origins::Origins;
use crate::plan::analyze::staging::{Hindrance, Made, Staging};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{OtherKind, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::target::{Capabilities, Survey};

pub struct Expected {
    pub staging: Staging,
    pub origins: Origins,
    /// What the target may be taken to have held before the script.
    pub before: Survey,
    pub why_no_replay: Option<&'static str>,
    pub has_unknown_effects: bool,
    /// Some statement runs under settings that only the server knows.
    pub has_unknown_settings: bool,
    /// A replay has only empty stand-ins for those, and may fail for it.
    pub uses_found_objects: bool,
    pub alters_events: bool,
}

impl Expected {
    /// The script must know the objects of `before`.
    pub fn of(
        script: &Script,
        server: &Capabilities,
        before: Survey,
        if_exists: IfExists,
    ) -> Expected {
        let analysis = Analysis::new(script, server, Some(&before), if_exists);
        let mut expected = Expected {
            staging: Staging::of(&analysis),
            origins: Origins::of(&analysis),
            before: Survey::default(),
            why_no_replay: None,
            has_unknown_effects: false,
            has_unknown_settings: false,
            uses_found_objects: false,
            alters_events: false,
        };
        for &(_, hindrance) in &expected.staging.hindrances {
            let obstacle = match hindrance {
                Hindrance::UnknownEffects(_) => {
                    expected.has_unknown_effects = true;
                    Some(
                        "the dump has statements with unknown effects, and cannot safely be run again",
                    )
                }
                Hindrance::UnknownSettings => {
                    expected.has_unknown_settings = true;
                    None
                }
                Hindrance::UsesFound(_)
                | Hindrance::KeepsFound(_)
                | Hindrance::ChecksAgainstFound(_)
                | Hindrance::DropsAbsent(_) => {
                    expected.uses_found_objects = true;
                    None
                }
                Hindrance::PassesRowsOn(_) => Some(
                    "the dump writes to a table that keeps its rows elsewhere, and cannot safely be run again",
                ),
                Hindrance::DropsDatabaseLate(id) if expected.staging.databases[&id].is_used => {
                    Some(
                        "the dump drops a database that it has worked in, and cannot be run again elsewhere",
                    )
                }
                _ => None,
            };
            expected.why_no_replay = expected.why_no_replay.or(obstacle);
        }
        let alters_event = Some(&OtherKind::Redefine(ObjectKind::Event));
        let mut segments = script.segments.iter();
        expected.alters_events = segments.any(|segment| segment.kind.other_kind() == alters_event);
        expected.before = before;
        expected
    }

    pub fn made(&self, id: ObjectId) -> Option<&Made> {
        self.staging.made.get(&id)
    }

    pub fn surely_creates(&self, database: ObjectId) -> bool {
        let staged = self.staging.databases.get(&database);
        staged.is_some_and(|staged| staged.is_surely_created)
    }

    /// A replay can judge what has been renamed. Gives the objects that have only their new names, which are added.
    pub fn settle_doubts(
        &self,
        wanted: &mut Vec<Wanted>,
        script: &Script,
        now: &Survey,
    ) -> Vec<ObjectId> {
        if self.why_no_replay.is_some() {
            return Vec::new();
        }
        let listed = HashSet::<ObjectId>::from_iter(wanted.iter().map(|each| each.object));
        let mut added = Vec::from_iter(self.staging.made.keys().copied());
        added.retain(|id| !listed.contains(id));
        let existing = |kind| Expectation {
            kind,
            is_unsure: false,
            rows: Count::AtLeast(0, Doubt::Statements),
            indexes: None,
        };

        let objects = &script.objects;
        let mut events = BTreeSet::new();
        for found in now
            .objects
            .iter()
            .filter(|found| found.kind == ObjectKind::Event)
        {
            events.extend(objects.find_member(found.kind, &found.database, &found.name));
        }
        for each in wanted.iter_mut().filter(|each| each.expectation.is_unsure) {
            let id = each.object;
            match self.made(id) {
                // An ALTER may have renamed it.
                Some(made) if made.kind == ObjectKind::Event && !events.contains(&id) => {}
                Some(made) => each.expectation = existing(Some(made.kind)),
                None if self.uses_found_objects => {}
                None => each.expectation = existing(each.expectation.kind),
            }
        }
        for &object in &added {
            wanted.push(Wanted {
                object,
                expectation: existing(self.made(object).map(|made| made.kind)),
            });
        }
        added
    }
}

/// A guess at what the target held before the script. Triggers are left out too: nothing tells whether one was there
/// during the load.
pub fn without_own_objects(script: &Script, now: &Survey) -> Survey {
    let mut own = HashSet::new();
    for segment in &script.segments {
        if let SegmentKind::Create(create) = &segment.kind {
            own.insert(create.object);
        } else if let Some(OtherKind::Rename(renames)) = segment.kind.other_kind() {
            own.extend(renames.iter().map(|rename| rename.new));
        }
    }
    let objects = &script.objects;
    let is_own = |id: Option<ObjectId>| id.is_some_and(|id| own.contains(&id));
    let mut before = now.clone();
    before.objects.retain(|found| {
        found.kind != ObjectKind::Trigger
            && !is_own(objects.find_member(found.kind, &found.database, &found.name))
    });
    before
        .constraints
        .retain(|key| !is_own(objects.find_member(ObjectKind::Table, &key.database, &key.table)));
    before
        .databases
        .retain(|name| !is_own(objects.find_database(name)));
    before
}
