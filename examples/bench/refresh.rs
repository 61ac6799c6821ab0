//! The sections on what a swap and a verification cost, against a plain restore.

use std::process::Command;

use crate::cases::{Case, SAKILA, Workload};
use crate::dumps::{DATABASE, Dump};
use crate::lab::{Before, Lab, Tool};
use crate::measure::{Input, Sample, measure, median};
use crate::report::{Limit, Table, figure, ratio};

const RESTOW: Tool = Tool::Restow(None);

pub fn swap(lab: &mut Lab) {
    let mut table = Table::new(
        "Seconds to restore, in place and by a swap",
        &["Workload", "Target", "In place", "`--swap`", "Ratio"],
    );
    table.note(format!(
        "Medians of {} pairs of runs, in which the two take turns to go first.",
        lab.options.runs
    ));
    let mut cases = lab.options.cases();
    cases.retain(|case| matches!(case.workload, Workload::Many | Workload::Big));
    cases.extend(lab.options.chosen_among(&SAKILA));
    for case in cases {
        let limit = Limit::AtMost(if case.workload == Workload::Many {
            1.5
        } else {
            1.15
        });
        for (before, target) in [
            (Before::Nothing, "empty"),
            (Before::EarlierRestore, "has the tables"),
        ] {
            lab.before = before;
            let medians = lab.time_in_turns(case, [RESTOW, Tool::Swap]);
            let [in_place, swapped] = [0, 1].map(|which| medians.map(|both| both[which].seconds));
            table.row([
                case.title.into(),
                target.into(),
                figure(in_place),
                figure(swapped),
                limit.judge(ratio(swapped, in_place)),
            ]);
        }
        lab.before = Before::Nothing;
    }
    table.print();
}

pub fn verify(lab: &mut Lab) {
    let mut table = Table::new(
        "Seconds to verify",
        &[
            "Workload",
            "Restore",
            "`verify`",
            "`verify --deep`",
            "Deep ÷ restore",
            "Deep, peak MiB",
        ],
    );
    table.note(format!(
        "Medians of {} rounds of all three.",
        lab.options.runs
    ));
    let mut cases = lab.options.cases();
    cases.retain(|case| matches!(case.workload, Workload::Many | Workload::Big));
    for case in cases {
        let medians = time_rounds(lab, case);
        let [restore, plain, deep] = [0, 1, 2].map(|which| medians.map(|all| all[which].seconds));
        let peak = medians.map(|all| all[2].peak_mib);
        let (share, peak) = match case.workload {
            Workload::Big => (
                Limit::AtMost(0.5).judge(ratio(deep, restore)),
                Limit::AtMost(100.0).judge(peak),
            ),
            _ => (figure(ratio(deep, restore)), figure(peak)),
        };
        table.row([
            case.title.into(),
            figure(restore),
            figure(plain),
            figure(deep),
            share,
            peak,
        ]);
    }
    table.print();
}

/// The medians of the restore, the plain verification and the deep one.
fn time_rounds(lab: &mut Lab, case: &Case) -> Option<[Sample; 3]> {
    let server = lab.server(case.flavor);
    let script = Dump::of(case.workload, &server).script;
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..lab.options.runs {
        lab.add_run(case, RESTOW, &mut samples[0])?;
        for (which, flags) in [(1, &[][..]), (2, &["--deep"])] {
            let mut command: Command = lab.restow("verify");
            command.arg("--no-defaults").args(server.flags());
            command
                .args(["-D", DATABASE, "--json"])
                .args(flags)
                .arg(&script);
            let what = format!("verify {}", flags.concat());
            samples[which].push(lab.note(&what, RESTOW, measure(&command, Input::Nothing))?);
        }
    }
    Some(samples.map(|samples| median(&samples)))
}
