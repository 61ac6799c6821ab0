//! The sections that time restow against another build of it, to show what a change has cost.

use crate::cases::{Case, Workload};
use crate::lab::{Before, Lab, Tool};
use crate::report::{Limit, Table, figure, ratio};

const RESTOW: Tool = Tool::Restow(None);
const SLOWDOWN_LIMIT: Limit = Limit::AtMost(1.05);
/// What trying the definitions may add, against a build that does not.
const CHECK_LIMIT: Limit = Limit::AtMost(1.25);

pub fn baseline(lab: &mut Lab) {
    let title = "Seconds to restore, against another build";
    let cases = lab.options.baseline_cases();
    compare_builds(lab, title, &cases, Before::Nothing, SLOWDOWN_LIMIT);
}

pub fn replace(lab: &mut Lab) {
    let title = "Seconds to restore over existing tables, against another build";
    let mut cases = lab.options.cases();
    cases.retain(|case| case.workload == Workload::Many);
    compare_builds(lab, title, &cases, Before::EarlierRestore, CHECK_LIMIT);
}

fn compare_builds(lab: &mut Lab, title: &str, cases: &[&Case], before: Before, limit: Limit) {
    let Some(program) = &lab.baseline else {
        eprintln!("skipping \"{title}\": RESTOW_BASELINE does not name another restow");
        return;
    };
    let mut table = Table::new(
        title,
        &["Workload", "Baseline", "restow", "restow ÷ baseline"],
    );
    table.note(format!(
        "The baseline is `{}`. Medians of {} pairs of runs, in which the two take turns to go first.",
        program.display(),
        lab.options.runs
    ));
    for case in cases {
        if before == Before::EarlierRestore {
            lab.add_run(case, RESTOW, &mut Vec::new());
        }
        lab.before = before;
        let medians = lab.time_in_turns(case, [Tool::Baseline, RESTOW]);
        lab.before = Before::Nothing;
        let [baseline, restow] = [0, 1].map(|which| medians.map(|both| both[which].seconds));
        table.row([
            case.title.into(),
            figure(baseline),
            figure(restow),
            limit.judge(ratio(restow, baseline)),
        ]);
    }
    table.print();
}
