//! Turns the ends of tasks into the outcomes of objects, and checks each table's rows twice: those
//! that the server acknowledged, and those that it counts afterwards.

use index_vec::{IndexVec, index_vec};

use super::fault::PartIndex;
use super::warnings::Warnings;
use super::worker::{Completion, Counted};
use crate::error::{Exit, Problem};
use crate::event::{Event, Progress, Reporter, ServerWarning, Status};
use crate::input::store::Store;
use crate::plan::graph::TaskId;
use crate::plan::task::{ExpectedCount, ReportLine, RowCount, Task};
use crate::plan::{EndState, Plan, PlannedObject};
use crate::sql::names::ObjectKind;

#[derive(Clone, Copy)]
pub enum TaskEnd<'a> {
    Done(&'a Completion),
    /// With the part at fault, if that is known.
    Failed(Option<PartIndex>),
    NotRun,
}

/// What is known so far about one object.
#[derive(Clone, Default)]
struct ObjectTally {
    /// Its parts and counts that have not ended.
    open: usize,
    has_run: bool,
    has_failed: bool,
    has_work_left: bool,
    rows: u64,
    bytes: u64,
    warnings: Warnings,
    /// The rows that the dump holds for it. `None` if some need not arrive.
    rows_expected: Option<u64>,
    /// What the final count has found wrong.
    shortfall: Option<String>,
    /// What the final count has found that is no failure.
    remark: Option<String>,
}

impl ObjectTally {
    /// Without the server's word, the rows are taken to be the dump's.
    fn add_rows(&mut self, in_dump: RowCount, acknowledged: Option<u64>) {
        let acknowledged = acknowledged.unwrap_or(in_dump.in_dump());
        self.rows += match in_dump {
            // REPLACE counts a row twice when it takes another's place.
            RowCount::AtMost(rows) => acknowledged.min(rows),
            RowCount::Exactly(_) | RowCount::Unknown => acknowledged,
        };
        self.rows_expected = match (self.rows_expected, in_dump) {
            (Some(so_far), RowCount::Exactly(rows)) => Some(so_far + rows),
            _ => None,
        };
    }

    /// How its rows differ from the dump's, if they do.
    fn difference(&self, object: &PlannedObject) -> Option<String> {
        let acknowledged = self.rows;
        match (self.rows_expected, object.recorded_rows) {
            (Some(held), _) if held != acknowledged => Some(format!(
                "the server acknowledged {acknowledged} rows, and the dump holds {held}"
            )),
            (Some(_), Some(recorded)) if recorded != acknowledged => Some(format!(
                "the server acknowledged {acknowledged} rows, and the dump's metadata records {recorded}"
            )),
            _ => self.shortfall.clone(),
        }
    }

    fn outcome(&self, object: &PlannedObject) -> (Status, Option<String>) {
        let was_begun_earlier = object.done_earlier.is_some();
        if self.has_failed {
            (Status::Failed, None)
        } else if self.has_work_left && (self.has_run || was_begun_earlier) {
            (Status::NotRun, Some("only partly restored".into()))
        } else if self.has_work_left {
            (Status::NotRun, None)
        } else if object.is_skipped && object.end_state == EndState::Exists {
            (Status::Skipped, Some("it exists".into()))
        } else if object.is_skipped {
            (Status::Skipped, None)
        } else if let Some(difference) = self.difference(object) {
            (Status::Differs, Some(difference))
        } else if was_begun_earlier && !self.has_run {
            (Status::AlreadyDone, None)
        } else if object.end_state == EndState::Absent && object.kind != ObjectKind::Statement {
            (Status::Done, Some("dropped".into()))
        } else {
            (Status::Done, self.remark.clone())
        }
    }
}

pub struct Tally<'a> {
    plan: &'a Plan,
    store: &'a Store,
    objects: IndexVec<ReportLine, ObjectTally>,
    has_ended: IndexVec<TaskId, bool>,
    has_warned_of_refusal: bool,
    pub progress: Progress,
}

impl<'a> Tally<'a> {
    /// Reports at once the objects that have no work.
    pub fn new(plan: &'a Plan, store: &'a Store, reporter: &mut Reporter) -> Self {
        let mut progress = Progress::default();
        let mut objects: IndexVec<ReportLine, ObjectTally> = IndexVec::new();
        for object in &plan.objects {
            let mut tally = ObjectTally {
                rows_expected: Some(0),
                ..ObjectTally::default()
            };
            if let Some(earlier) = &object.done_earlier {
                tally.bytes = earlier.bytes;
                for &rows in &earlier.rows {
                    tally.add_rows(rows, None);
                }
            }
            progress.bytes_done += tally.bytes;
            if object.kind == ObjectKind::Table {
                progress.tables += 1;
            }
            objects.push(tally);
        }
        progress.bytes = progress.bytes_done;
        for task in &plan.tasks {
            for part in task.parts() {
                progress.bytes += part.bytes();
                if let Some(subject) = &part.subject {
                    objects[subject.line].open += 1;
                }
            }
            if let Task::CountRows(counts) = task {
                for count in counts {
                    objects[count.table.line].open += 1;
                }
            }
        }

        let mut tally = Tally {
            plan,
            store,
            objects,
            has_ended: index_vec![false; plan.tasks.len()],
            has_warned_of_refusal: false,
            progress,
        };
        for line in plan.objects.indices() {
            tally.report_if_finished(line, reporter);
        }
        tally
    }

    /// Only the first end of a task counts.
    pub fn end_task(&mut self, id: TaskId, end: TaskEnd, reporter: &mut Reporter) {
        if std::mem::replace(&mut self.has_ended[id], true) {
            return;
        }
        match &self.plan.tasks[id] {
            Task::CountRows(counts) => self.end_counts(counts, end, reporter),
            task => self.end_parts(task, end, reporter),
        }
    }

    /// Reports everything that has not ended as not run.
    pub fn close(&mut self, reporter: &mut Reporter) {
        for id in self.plan.tasks.indices() {
            self.end_task(id, TaskEnd::NotRun, reporter);
        }
    }

    fn end_parts(&mut self, task: &Task, end: TaskEnd, reporter: &mut Reporter) {
        let parts: IndexVec<PartIndex, _> = IndexVec::from_vec(task.parts());
        let mut culprit = None;
        if let TaskEnd::Failed(failed) = end {
            let blamed = failed.and_then(|index| parts[index].subject.as_ref());
            let first = parts.iter().find_map(|part| part.subject.as_ref());
            culprit = blamed.or(first).map(|subject| subject.line);
        }
        for (index, part) in parts.iter_enumerated() {
            self.progress.bytes_done += part.bytes();
            let Some(subject) = &part.subject else {
                continue;
            };
            let object = &mut self.objects[subject.line];
            object.open -= 1;
            object.bytes += part.bytes();
            match end {
                TaskEnd::Done(completion) => {
                    object.has_run = true;
                    let mut acknowledged = None;
                    if let Completion::Acknowledged(parts) = completion {
                        acknowledged = Some(parts[index].rows);
                        object.warnings.add(&parts[index].warnings);
                        object.has_failed |= parts[index].has_lost_statement;
                    }
                    if let Some(rows) = part.rows {
                        object.add_rows(rows, acknowledged);
                    }
                }
                TaskEnd::Failed(_) if culprit == Some(subject.line) => object.has_failed = true,
                TaskEnd::Failed(failed) => {
                    object.has_run |= Some(index) < failed;
                    object.has_work_left = true;
                }
                TaskEnd::NotRun => object.has_work_left = true,
            }
            self.report_if_finished(subject.line, reporter);
        }
    }

    /// A count that was not made changes no object's status. The run has failed for another reason.
    fn end_counts(&mut self, counts: &[ExpectedCount], end: TaskEnd, reporter: &mut Reporter) {
        if let TaskEnd::Done(Completion::Counted(all_counted)) = end {
            for (expected, counted) in counts.iter().zip(all_counted) {
                self.judge_count(expected, counted);
            }
        }
        for count in counts {
            self.objects[count.table.line].open -= 1;
            self.report_if_finished(count.table.line, reporter);
        }
    }

    fn judge_count(&mut self, expected: &ExpectedCount, counted: &Counted) {
        let name = &expected.table.name;
        let object = &mut self.objects[expected.table.line];
        object.shortfall = shortfall(expected, counted);
        match counted {
            Counted::Rows(rows) if *rows > expected.rows => {
                let remark = format!(
                    "it holds more rows than the dump gave it, {rows} and not {}",
                    expected.rows
                );
                log::warn!("table {name}: {remark}; something else may be writing to it");
                object.remark = Some(remark);
            }
            Counted::Refused(error) => {
                if !std::mem::replace(&mut self.has_warned_of_refusal, true) {
                    log::warn!(
                        "cannot count the rows of {name} ({error}); \
                         for such tables, only the server's replies to the inserts are checked"
                    );
                }
                object.remark = Some("its rows could not be counted".into());
            }
            Counted::Rows(_) | Counted::Lost(_) => {}
        }
    }

    fn report_if_finished(&mut self, line: ReportLine, reporter: &mut Reporter) {
        let tally = &self.objects[line];
        if tally.open > 0 {
            return;
        }
        let object = &self.plan.objects[line];
        let (status, note) = tally.outcome(object);
        let mut report = object.report(line, status, self.store);
        report.rows = tally.rows;
        report.bytes = tally.bytes;
        report.warnings = tally.warnings.count;
        for warning in &tally.warnings.first {
            report.first_warnings.push(ServerWarning {
                at: self.store.locate(warning.place.at),
                code: warning.said.code,
                message: warning.said.message.clone(),
            });
        }
        report.note = note;
        if status == Status::Differs
            && let Some(difference) = &report.note
        {
            let message = format!("table {}: {difference}", object.name);
            reporter.problem(Problem::new(Exit::Differs, message).at(report.at.clone()));
        }
        if object.kind == ObjectKind::Table {
            self.progress.tables_done += 1;
        }
        (reporter.emit)(Event::Object(report));
    }
}

/// What a table lacks, if anything. Too many rows are no failure, since an application may be writing.
pub fn shortfall(expected: &ExpectedCount, counted: &Counted) -> Option<String> {
    match counted {
        Counted::Rows(rows) if *rows < expected.rows => Some(format!(
            "it holds {rows} rows after the restore, and the dump gave it {}",
            expected.rows
        )),
        Counted::Lost(error) => Some(format!("it cannot be read after the restore ({error})")),
        Counted::Rows(_) | Counted::Refused(_) => None,
    }
}
