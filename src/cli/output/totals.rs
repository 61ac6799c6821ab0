//! The sums that the last line of a report gives.

use std::collections::BTreeMap;

use restow::{ObjectKind, ObjectReport, Problem, Status};

#[derive(Default)]
pub struct Totals {
    pub objects: u64,
    pub tables: u64,
    pub rows: u64,
    pub bytes: u64,
    pub warnings: u64,
    pub problems: Vec<Problem>,
    objects_by_status: BTreeMap<&'static str, u64>,
}

impl Totals {
    pub fn add(&mut self, object: &ObjectReport) {
        self.objects += 1;
        if object.kind == ObjectKind::Table {
            self.tables += 1;
        }
        self.rows += object.rows;
        self.bytes += object.bytes;
        self.warnings += object.warnings;
        let status = object.status.as_str();
        *self.objects_by_status.entry(status).or_default() += 1;
    }

    pub fn objects_with(&self, status: Status) -> u64 {
        let count = self.objects_by_status.get(status.as_str());
        count.copied().unwrap_or(0)
    }
}
