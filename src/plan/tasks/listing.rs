//! Lists the objects for the report, and notes what the script expects of the target.

use std::collections::HashSet;

use index_vec::IndexVec;

use super::obstacles::obstacle_of;
use super::parts::row_count_of;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::{Catalog, Presence};
use crate::plan::analyze::expectations::Expectations;
use crate::plan::analyze::walk::Examined;
use crate::plan::contents::{EndState, Findings, Obstacle, PlannedObject};
use crate::plan::task::{ReportLine, Subject};
use crate::script::objects::ObjectId;
use crate::script::segment::{Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;

pub struct Listing<'a> {
    analysis: &'a Analysis<'a>,
    objects: IndexVec<ReportLine, PlannedObject>,
    lines: IndexVec<ObjectId, Option<ReportLine>>,
    pub findings: Findings,
    obstacles_seen: HashSet<Obstacle>,
}

impl<'a> Listing<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Listing {
            analysis,
            objects: IndexVec::new(),
            lines: analysis.script.objects.map_to(None),
            findings: Findings::default(),
            obstacles_seen: HashSet::new(),
        }
    }

    /// Gives an object its line, if it has none yet.
    pub fn list(&mut self, id: ObjectId, kind: ObjectKind, segment: &Segment) -> Subject {
        let name = self.analysis.script.objects.shared(id);
        let line = *self.lines[id].get_or_insert_with(|| {
            self.objects.push(PlannedObject {
                id,
                name: name.clone(),
                kind,
                at: segment.at,
                is_skipped: false,
                end_state: EndState::Unknown,
                recorded_rows: None,
                done_earlier: None,
            })
        });
        Subject { line, name }
    }

    /// `None` if the object has no line.
    pub fn subject(&self, id: ObjectId) -> Option<Subject> {
        let line = self.lines[id]?;
        let name = self.objects[line].name.clone();
        Some(Subject { line, name })
    }

    /// An obstacle is reported once, and only while the catalog can be believed.
    pub fn add_obstacle(&mut self, segment: SegmentId, obstacle: Obstacle) {
        if self.analysis.survey.is_some()
            && self.analysis.is_catalog_certain(segment)
            && self.obstacles_seen.insert(obstacle)
        {
            self.findings.obstacles.push((segment, obstacle));
        }
    }

    /// Takes a segment about `object` before the catalog does.
    pub fn add(&mut self, examined: &Examined, object: ObjectId, catalog: &Catalog) -> Subject {
        let objects = &self.analysis.script.objects;
        let namespace = objects[object].namespace;
        let kind = &examined.segment.kind;
        let held = catalog.kind(object);
        let subject = self.list(object, held.unwrap_or(namespace), examined.segment);
        let listed = &mut self.objects[subject.line];
        match kind {
            SegmentKind::Create(create) => listed.kind = create.kind,
            SegmentKind::Drop(dropped) if held.is_none() => listed.kind = dropped.kind,
            _ => {}
        }
        listed.is_skipped =
            examined.admission == Admission::Skip && namespace != ObjectKind::Database;

        if let Some(obstacle) = obstacle_of(examined, object, catalog) {
            self.add_obstacle(examined.id, obstacle);
        }
        self.note_use_of_found_objects(examined, object, catalog);
        subject
    }

    fn note_use_of_found_objects(
        &mut self,
        examined: &Examined,
        object: ObjectId,
        catalog: &Catalog,
    ) {
        let kind = &examined.segment.kind;
        let seen = examined.effects.seen();
        self.findings.has_unknown_effects |= examined.effects.known().is_none();
        for &id in &seen.reads {
            if catalog[id].presence == Presence::Found(ObjectKind::Table) {
                self.findings.read.insert(id);
            }
        }
        if matches!(kind, SegmentKind::Drop(_)) || examined.makes_object {
            for &id in &seen.writes {
                let is_dropped = id == object || matches!(kind, SegmentKind::Drop(_));
                if is_dropped && catalog.is_found(id) {
                    self.findings.dropped.insert(id);
                    self.findings.dropped.extend(catalog.members(id));
                }
            }
            return;
        }
        let keeps_database = catalog.kind(object) == Some(ObjectKind::Database)
            && !matches!(examined.admission, Admission::InTheWay(_));
        if catalog.is_found(object) && !keeps_database {
            self.findings.builds_on.get_or_insert(object);
        }
        for &id in &seen.writes {
            if catalog[id].presence == Presence::Found(ObjectKind::Table) {
                self.findings.builds_on.get_or_insert(id);
            }
        }
    }

    /// Credits an object with a segment that an earlier run has done.
    pub fn add_done_earlier(&mut self, subject: &Subject, segment: &Segment) {
        let done = self.objects[subject.line]
            .done_earlier
            .get_or_insert_default();
        done.bytes += segment.size();
        done.rows.extend(row_count_of(&segment.kind));
    }

    pub fn finish(
        mut self,
        catalog: &Catalog,
        expectations: &Expectations,
    ) -> (IndexVec<ReportLine, PlannedObject>, Findings) {
        for object in &mut self.objects {
            object.end_state = if catalog.exists(object.id) {
                EndState::Exists
            } else if expectations.is_unsure(object.id) {
                EndState::Unknown
            } else {
                EndState::Absent
            };
        }
        for recorded in &self.analysis.script.recorded_counts {
            if let Some(line) = self.lines[recorded.table] {
                self.objects[line].recorded_rows = Some(recorded.rows);
            }
        }
        (self.objects, self.findings)
    }
}
