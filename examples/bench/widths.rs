//! The sections that time restow against itself: at other widths, and on another layout of the same rows.

use crate::cases::{self, Case, MEDIUM, Workload};
use crate::lab::{Lab, Tool};
use crate::measure::Runs;
use crate::report::{Limit, Table, figure};

/// BR's experiment: 300 small tables behind one slow DDL owner, at growing widths.
pub fn widths(lab: &mut Lab) {
    let mut table = Table::new(
        "Width, on small behind the slow owner model",
        &[
            "Connections",
            "Seconds",
            "× width 1",
            "BR on TiDB, × width 1",
        ],
    );
    let steps = [
        (1, None, 621.0),
        (4, Some(3.7), 153.0),
        (8, Some(6.9), 89.0),
        (16, Some(9.0), 63.0),
    ];
    let tools = steps.map(|(width, ..)| Tool::Restow(Some(width)));
    let all_runs = lab.run_in_turns(cases::named("small-slow"), &tools, 1);
    for ((width, floor, br_seconds), runs) in steps.into_iter().zip(&all_runs) {
        let gain = all_runs[0].over(runs);
        let gain = floor.map_or(figure(gain), |floor| Limit::AtLeast(floor).judge(gain));
        table.row([
            width.to_string(),
            figure(runs.seconds()),
            gain,
            figure(Some(621.0 / br_seconds)),
        ]);
    }
    table.note(
        "The model's ceiling is 10×. BR's column is its published measurement, not one made here."
            .into(),
    );
    table.print();
}

/// The default widths against fixed ones.
pub fn auto(lab: &mut Lab) {
    let mut table = Table::new(
        "Automatic against fixed widths",
        &[
            "Workload",
            "Flag",
            "Seconds at fixed widths",
            "Seconds at auto",
            "auto ÷ best fixed",
        ],
    );
    for case in lab.options.cases() {
        let (flag, tool): (_, fn(usize) -> Tool) = if is_mostly_rows(case) {
            ("`--load-concurrency`", Tool::Loaders)
        } else {
            ("`-j`", |width| Tool::Restow(Some(width)))
        };
        let widths = match (&lab.options.width[..], case.route.rules()) {
            ([], None) => vec![4, 16, 64],
            ([], Some(_)) => vec![16, 64, 128],
            (chosen, _) => chosen.to_vec(),
        };
        let mut tools = vec![Tool::Restow(None)];
        tools.extend(widths.iter().copied().map(tool));
        let all_runs = lab.run_in_turns(case, &tools, lab.options.runs);
        let (auto, fixed) = (&all_runs[0], &all_runs[1..]);

        let mut cells = Vec::new();
        for (width, runs) in widths.iter().zip(fixed) {
            cells.push(format!("{width}: {}", figure(runs.seconds())));
        }
        let against_each = fixed.iter().filter_map(|runs| auto.over(runs));
        table.row([
            case.title.into(),
            flag.into(),
            cells.join(", "),
            figure(auto.seconds()),
            Limit::AtMost(1.15).judge(against_each.reduce(f64::max)),
        ]);
    }
    table.print();
}

fn is_mostly_rows(case: &Case) -> bool {
    matches!(
        case.workload,
        Workload::Big | Workload::Wide | Workload::Search | Workload::Export
    )
}

/// A dump made with `--skip-extended-insert` against an ordinary one.
pub fn one_row(lab: &mut Lab) {
    let mut table = Table::new(
        "One-row INSERTs, on a fifth of big, local MariaDB",
        &["Seconds, extended", "Seconds, one row each", "Ratio"],
    );
    let mut all_runs = [Runs::default(), Runs::default()];
    for _ in 0..lab.options.runs {
        for (case, runs) in MEDIUM.iter().zip(&mut all_runs) {
            lab.add_run(case, Tool::Restow(None), &mut runs.0);
        }
    }
    let [extended, one_row] = &all_runs;
    table.row([
        figure(extended.seconds()),
        figure(one_row.seconds()),
        figure(one_row.over(extended)),
    ]);
    table.print();
}
