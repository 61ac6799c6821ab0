//! The section that times restow against another build of it, to show that a change has cost no speed.

use crate::cases::Case;
use crate::lab::{Lab, Tool};
use crate::measure::{Sample, median};
use crate::report::{Limit, Table, figure, ratio};

const RESTOW: Tool = Tool::Restow(None);
const SLOWDOWN_LIMIT: Limit = Limit::AtMost(1.05);

/// The runs of both builds on one case.
#[derive(Default)]
struct Pairs {
    baseline: Vec<Sample>,
    restow: Vec<Sample>,
}

pub fn baseline(lab: &mut Lab) {
    let Some(program) = &lab.baseline else {
        eprintln!("skipping baseline: RESTOW_BASELINE does not name another restow");
        return;
    };
    let mut table = Table::new(
        "Seconds to restore, against another build",
        &["Workload", "Baseline", "restow", "restow ÷ baseline"],
    );
    table.note(format!(
        "The baseline is `{}`. Medians of {} pairs of runs, in which the two take turns to go first.",
        program.display(),
        lab.options.runs
    ));
    for case in lab.options.baseline_cases() {
        let pairs = time_pairs(lab, case);
        let baseline = pairs.as_ref().map(|pairs| median(&pairs.baseline).seconds);
        let restow = pairs.as_ref().map(|pairs| median(&pairs.restow).seconds);
        table.row([
            case.title.into(),
            figure(baseline),
            figure(restow),
            SLOWDOWN_LIMIT.judge(ratio(restow, baseline)),
        ]);
    }
    table.print();
}

/// `None` if a run failed. Runs from other sections are not used: they met the machine at another time.
fn time_pairs(lab: &mut Lab, case: &Case) -> Option<Pairs> {
    let mut pairs = Pairs::default();
    for round in 0..lab.options.runs {
        if round % 2 == 0 {
            lab.add_run(case, Tool::Baseline, &mut pairs.baseline)?;
            lab.add_run(case, RESTOW, &mut pairs.restow)?;
        } else {
            lab.add_run(case, RESTOW, &mut pairs.restow)?;
            lab.add_run(case, Tool::Baseline, &mut pairs.baseline)?;
        }
    }
    Some(pairs)
}
