//! Goes through the script with a catalog. Every pass over the script uses this, so all agree.

use super::admission::{Admission, admit, makes_object};
use super::catalog::Catalog;
use super::effects::{Effects, effects_of};
use crate::options::IfExists;
use crate::script::segment::{Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;

/// A segment, judged against the catalog as it stands before it.
pub struct Examined<'a> {
    pub id: SegmentId,
    pub segment: &'a Segment,
    pub admission: Admission,
    pub effects: Effects,
    /// It is a `CREATE` that makes a new object.
    pub makes_object: bool,
}

pub struct Walk<'a> {
    pub catalog: Catalog<'a>,
    if_exists: IfExists,
}

impl<'a> Walk<'a> {
    pub(super) fn new(catalog: Catalog<'a>, if_exists: IfExists) -> Self {
        Walk { catalog, if_exists }
    }

    pub fn examine(&mut self, id: SegmentId) -> Examined<'a> {
        let segment = &self.catalog.script.segments[id];
        self.catalog.assume_tables(segment);
        let admission = admit(segment, &self.catalog, self.if_exists);
        let effects = match admission {
            Admission::Skip => Effects::none(),
            _ => effects_of(segment, &self.catalog),
        };
        let makes_object = match &segment.kind {
            SegmentKind::Create(create) => makes_object(create, admission, &self.catalog),
            _ => false,
        };
        Examined {
            id,
            segment,
            admission,
            effects,
            makes_object,
        }
    }

    /// Brings the catalog to how it stands after the segment.
    pub fn apply(&mut self, examined: &Examined) {
        let is_skipped = examined.admission == Admission::Skip;
        match &examined.segment.kind {
            SegmentKind::Create(create) if examined.makes_object => {
                self.catalog.create(create, examined.segment);
            }
            // What a skipped database holds is still restored.
            SegmentKind::Create(create) if is_skipped && create.kind != ObjectKind::Database => {
                self.catalog.mark_skipped(create.object);
            }
            _ if is_skipped => {}
            _ => self.catalog.change(examined.segment),
        }
    }
}
