//! Turns the ends of tasks into the outcomes of objects, and checks the rows that the server acknowledged.

use super::batch::Tally;
use super::context::{Input, report_lines};
use crate::error::{Exit, Problem};
use crate::event::{Event, Progress, Reporter, Status};
use crate::plan::Plan;
use crate::plan::graph::TaskId;
use crate::plan::objects::ObjectId;
use crate::sql::names::ObjectKind;

#[derive(Clone, Copy, Debug)]
pub enum End<'a> {
    Done(Option<&'a [Tally]>),
    AlreadyDone,
    /// With the op at fault, if that is known.
    Failed(Option<usize>),
    NotRun,
}

#[derive(Clone, Default)]
struct Account {
    /// Ops that have not ended.
    open: usize,
    ran: bool,
    resumed: bool,
    failed: bool,
    left_out: bool,
    rows: u64,
    bytes: u64,
    warnings: u64,
    /// The rows that the dump holds for it, unless some need not arrive.
    expected: Option<u64>,
    /// The rows that the dumper counted.
    recorded: Option<u64>,
}

pub struct Ledger<'a> {
    input: &'a Input,
    plan: &'a Plan,
    line_of: Box<dyn Fn(ObjectId) -> Option<usize>>,
    accounts: Vec<Account>,
    ended: Vec<bool>,
    pub progress: Progress,
}

impl<'a> Ledger<'a> {
    pub fn new(input: &'a Input, plan: &'a Plan, reporter: &mut Reporter) -> Self {
        let line_of = Box::new(report_lines(input, plan));
        let mut accounts = vec![
            Account {
                expected: Some(0),
                ..Account::default()
            };
            plan.findings.listed.len()
        ];
        let mut progress = Progress::default();
        for op in plan.tasks.iter().flat_map(|task| &task.ops) {
            progress.bytes += input.bytes(op);
            op.object
                .and_then(&line_of)
                .into_iter()
                .for_each(|line| accounts[line].open += 1);
        }
        for &(table, rows) in &input.scan.recorded {
            line_of(table)
                .into_iter()
                .for_each(|line| accounts[line].recorded = Some(rows));
        }
        progress.tables = plan
            .findings
            .listed
            .iter()
            .filter(|listed| listed.kind == ObjectKind::Table)
            .count();
        let mut ledger = Ledger {
            input,
            plan,
            line_of,
            accounts,
            ended: vec![false; plan.tasks.len()],
            progress,
        };
        for line in 0..ledger.accounts.len() {
            ledger.close_if_settled(line, reporter);
        }
        ledger
    }

    pub fn end(&mut self, id: TaskId, end: End, reporter: &mut Reporter) {
        if std::mem::replace(&mut self.ended[id], true) {
            return;
        }
        let ops = &self.plan.tasks[id].ops;
        let culprit = match end {
            End::Failed(op) => op
                .and_then(|op| ops[op].object)
                .or(ops.iter().find_map(|op| op.object)),
            _ => None,
        };
        for (index, op) in ops.iter().enumerate() {
            self.progress.bytes_done += self.input.bytes(op);
            let Some(line) = op.object.and_then(&self.line_of) else {
                continue;
            };
            let account = &mut self.accounts[line];
            account.open -= 1;
            account.bytes += self.input.bytes(op);
            match end {
                End::Done(_) => account.ran = true,
                End::AlreadyDone => account.resumed = true,
                End::Failed(_) if op.object == culprit => account.failed = true,
                End::Failed(Some(failed)) if index < failed => {
                    (account.ran, account.left_out) = (true, true)
                }
                End::Failed(_) | End::NotRun => account.left_out = true,
            }
            if let (Some(rows), End::Done(_) | End::AlreadyDone) = (self.input.rows(op), end) {
                let tally = if let End::Done(Some(tallies)) = end {
                    tallies[index]
                } else {
                    Tally {
                        rows: rows.values.rows,
                        warnings: 0,
                    }
                };
                // REPLACE counts a row twice when it takes another's place.
                account.rows += if rows.expected().is_none() && rows.file.is_none() {
                    tally.rows.min(rows.values.rows)
                } else {
                    tally.rows
                };
                account.warnings += tally.warnings;
                account.expected = account
                    .expected
                    .zip(rows.expected())
                    .map(|(sum, rows)| sum + rows);
            }
            self.close_if_settled(line, reporter);
        }
    }

    /// Reports everything that has not ended as not run.
    pub fn close(&mut self, reporter: &mut Reporter) {
        (0..self.ended.len()).for_each(|task| self.end(task, End::NotRun, reporter));
    }

    fn close_if_settled(&mut self, line: usize, reporter: &mut Reporter) {
        let (account, listed) = (&self.accounts[line], self.plan.findings.listed[line]);
        if account.open > 0 {
            return;
        }
        let miscount = [
            (account.expected, "the dump holds"),
            (
                account.recorded.filter(|_| account.expected.is_some()),
                "the dump's metadata records",
            ),
        ]
        .into_iter()
        .find_map(|(rows, source)| {
            Some(format!(
                "the server acknowledged {} rows, and {source} {}",
                account.rows,
                rows.filter(|&rows| rows != account.rows)?
            ))
        });
        let expectation = &self.plan.expectations[listed.object.index()];
        let (status, note) = match account {
            Account { failed: true, .. } => (Status::Failed, None),
            Account {
                left_out: true,
                ran,
                resumed,
                ..
            } => (
                Status::NotRun,
                (*ran || *resumed).then(|| "only partly restored".into()),
            ),
            _ if listed.skipped => (
                Status::Skipped,
                expectation.kind.map(|_| "it exists".into()),
            ),
            _ if miscount.is_some() => (Status::Differs, miscount),
            Account {
                ran: false,
                resumed: true,
                ..
            } => (Status::AlreadyDone, None),
            _ if expectation.kind.is_none()
                && !expectation.unsure
                && listed.kind != ObjectKind::Statement =>
            {
                (Status::Done, Some("dropped".into()))
            }
            _ => (Status::Done, None),
        };
        let mut report = self.input.report(self.plan, line, status);
        (report.rows, report.bytes, report.warnings, report.note) =
            (account.rows, account.bytes, account.warnings, note);
        if let Some(note) = report.note.as_ref().filter(|_| status == Status::Differs) {
            let name = self.input.scan.objects.shown(listed.object);
            reporter.problem(
                Problem::new(Exit::Differs, format!("table {name}: {note}")).at(report.at.clone()),
            );
        }
        self.progress.tables_done += usize::from(listed.kind == ObjectKind::Table);
        (reporter.emit)(Event::Object(report));
    }
}
