//! Holds back a run of objects that were not run, so that a long one can become one line.

use restow::ObjectReport;

use super::text;

/// A run of up to this many is listed.
const MOST_LISTED: usize = 5;

#[derive(Default)]
pub struct NotRun {
    /// All of a short run. Of a long one, the first few and the last.
    objects: Vec<ObjectReport>,
    count: u64,
}

impl NotRun {
    pub fn add(&mut self, object: ObjectReport) {
        self.count += 1;
        self.objects.truncate(MOST_LISTED);
        self.objects.push(object);
    }

    /// The one line for a long run.
    pub fn folded(&self) -> Option<String> {
        match &self.objects[..] {
            [first, .., last] if self.objects.len() > MOST_LISTED => {
                Some(text::not_run(self.count, first, last))
            }
            _ => None,
        }
    }

    pub fn objects(&self) -> &[ObjectReport] {
        &self.objects
    }
}
