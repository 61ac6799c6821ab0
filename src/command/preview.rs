//! `plan`: what would run, and what is serial and why. It needs no server.

use crate::error::Result;
use crate::event::{Event, Reporter, SerialReport, Status};
use crate::execute::context::{Opened, report_lines};
use crate::options::Options;
use crate::plan::Plan;
use crate::sql::dialect::Dialect;
use crate::target::Profile;

pub fn preview(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let started = std::time::Instant::now();
    let profile = Profile::offline(
        options
            .assumed_version
            .as_deref()
            .map_or(Dialect::MYSQL, Dialect::from_version),
    );
    let input = Opened::new(options)?.read(&profile, options)?;
    let plan = Plan::new(&input.scan, None, &profile, options);
    reporter.summary.planning = started.elapsed();
    input.summarise(&plan, &mut reporter.summary);

    let (line_of, mut sizes) = (
        report_lines(&input, &plan),
        vec![(0, 0); plan.findings.listed.len()],
    );
    for op in plan.tasks.iter().flat_map(|task| &task.ops) {
        if let Some(line) = op.object.and_then(&line_of) {
            sizes[line] = (
                sizes[line].0 + input.rows(op).map_or(0, |rows| rows.values.rows),
                sizes[line].1 + input.bytes(op),
            );
        }
    }
    for (index, size) in sizes.into_iter().enumerate() {
        let mut report = input.report(&plan, index, Status::Planned);
        (report.rows, report.bytes) = size;
        (reporter.emit)(Event::Object(report));
    }
    for serial in &plan.serial {
        let Some(at) = input.locate(serial.cause) else {
            continue;
        };
        (reporter.emit)(Event::Serial(SerialReport {
            at,
            is_span: serial.is_span,
            reason: serial.reason.to_string(),
            statements: serial.statements,
        }));
    }
    input.warn_of_rollback(&plan);
    Ok(())
}
