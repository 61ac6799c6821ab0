//! Decides whether a run goes on from a journal. A journal is believed only if the input and the options
//! are the same, and the target still holds what it says was done.

use super::verify::{self, Wanted};
use crate::db::pool::Pool;
use crate::error::{Problem, Result};
use crate::execute::context::Input;
use crate::execute::control::{Control, Timeout};
use crate::execute::journal::{Contents, Header, Journal, Marks, VERSION};
use crate::execute::recover::{CANNOT_REPLAY, START_OVER};
use crate::options::{JournalMode, Options, Selection};
use crate::plan::expect::{Count, Doubt, Expectation};
use crate::plan::graph::TaskId;
use crate::plan::step::StepKind;
use crate::plan::task::{Action, Recovery};
use crate::plan::{Obstacle, Plan};
use crate::sql::names::ObjectKind;
use crate::target::Survey;

/// Where a run starts from.
pub struct Start {
    pub plan: Plan,
    /// The target as the plan takes it to have been before the first write.
    pub survey: Survey,
    /// What earlier runs have done, if one is resumed.
    pub marks: Option<Marks>,
    /// The journal to go on with.
    pub journal: Option<Journal>,
    /// Journals to remove before starting afresh.
    pub stale: Vec<Journal>,
}

pub fn header(input: &Input, plan: &Plan, options: &Options) -> Header {
    let (input, plan) = (
        format!("{:032x}", input.scan.fingerprint),
        format!("{:032x}", plan.fingerprint()),
    );
    Header {
        version: VERSION,
        input,
        plan,
        options: options.selection.clone(),
    }
}

pub fn start(
    input: &mut Input,
    mut survey: Survey,
    name: &str,
    control: &Control,
    new_pool: &dyn Fn() -> Pool,
    options: &Options,
) -> Result<Start> {
    let mut stale = Journal::take_from(&mut survey, name);
    input.scan.register(&survey);
    let mut distrust = None;
    for index in (0..stale.len()).filter(|_| options.journal == JournalMode::Resume) {
        let journal = &stale[index];
        let reason = match control
            .with_retries("read the journal", Timeout::Long, |link| journal.read(link))?
        {
            Contents::Blank => continue,
            Contents::Unreadable => "it cannot be read".into(),
            Contents::Newer(version) => format!("a newer restow wrote it, in format {version}"),
            Contents::Run {
                header: earlier,
                survey: before,
                mut marks,
            } => {
                input.scan.register(&before);
                let plan = Plan::new(&input.scan, Some(&before), &control.profile, options);
                marks
                    .done
                    .extend(plan.journal.iter().flat_map(|&(last, _)| 0..=last));
                let reason = match difference(&earlier, &header(input, &plan, options)) {
                    None => objection(input, &plan, &marks, &survey, control, &new_pool())?,
                    reason => reason,
                };
                let Some(reason) = reason else {
                    log::info!("resuming from {}", journal.shown());
                    return Ok(Start {
                        plan,
                        survey: before,
                        marks: Some(marks),
                        journal: Some(stale.remove(index)),
                        stale: Vec::new(),
                    });
                };
                reason
            }
        };
        distrust = Some(format!("cannot resume from {}: {reason}", journal.shown()));
    }
    let mut plan = Plan::new(&input.scan, Some(&survey), &control.profile, options);
    let mut marks = None;
    match (distrust, plan.findings.builds_on) {
        (Some(message), Some(object)) => {
            let name = input.scan.objects.shown(object);
            return Err(Problem::failed(format!(
                "{message}; and cannot start afresh, because the dump does not drop {name}"
            ))
            .hint(START_OVER));
        }
        (Some(message), None) => log::warn!("{message}; starting afresh"),
        (None, _) if options.journal == JournalMode::Resume => {
            // A run that died between creating its database and its journal has left only that, empty.
            let is_leftover = |name: &String| {
                let in_the_way = |(_, obstacle): &(_, Obstacle)| matches!(*obstacle, Obstacle::Exists(ObjectKind::Database, id) if *input.scan.objects[id].name == **name);
                plan.findings.obstacles.iter().any(in_the_way)
                    && survey.objects.iter().all(|found| found.database != *name)
            };
            let kept: Vec<String> = survey
                .databases
                .iter()
                .filter(|name| !is_leftover(name))
                .cloned()
                .collect();
            if kept.len() < survey.databases.len() {
                survey.databases = kept;
                (plan, marks) = (
                    Plan::new(&input.scan, Some(&survey), &control.profile, options),
                    Some(Marks::default()),
                );
            }
        }
        (None, _) => stale.iter().for_each(|journal| {
            log::warn!(
                "{} is from an unfinished restore; without --resume this one starts afresh",
                journal.shown()
            )
        }),
    }
    Ok(Start {
        plan,
        survey,
        marks,
        journal: None,
        stale,
    })
}

fn difference(earlier: &Header, now: &Header) -> Option<String> {
    let fields = |selection: &Selection| {
        serde_json::to_value(selection)
            .ok()
            .and_then(|value| value.as_object().cloned())
            .unwrap_or_default()
    };
    let (was, is) = (fields(&earlier.options), fields(&now.options));
    let changed: Vec<String> = is
        .iter()
        .filter(|(name, value)| was[*name] != **value)
        .map(|(name, value)| {
            format!(
                "--{} was {} and is {value}",
                name.replace('_', "-"),
                was[name]
            )
        })
        .collect();
    match () {
        () if !changed.is_empty() => Some(format!("the options differ: {}", changed.join(", "))),
        () if earlier.input != now.input => Some(format!(
            "the input differs: its fingerprint was {:.12} and is {:.12}",
            earlier.input, now.input
        )),
        () if earlier.plan != now.plan => Some(
            "the work is divided differently: --keep-going, the server's version or its settings differ"
                .into(),
        ),
        () => None,
    }
}

fn objection(
    input: &Input,
    plan: &Plan,
    marks: &Marks,
    survey: &Survey,
    control: &Control,
    pool: &Pool,
) -> Result<Option<String>> {
    let unsafe_to_replay = |&&task: &&TaskId| {
        !marks.done.contains(&task)
            && plan
                .tasks
                .get(task)
                .is_none_or(|task| task.recovery == Recovery::Unsafe)
    };
    if let Some(&task) = marks.started.keys().find(unsafe_to_replay) {
        let at = plan
            .tasks
            .get(task)
            .and_then(|task| input.locate(task.ops.first()?.step));
        return Ok(Some(format!(
            "{CANNOT_REPLAY}{}",
            at.map(|at| format!(" (from {at})")).unwrap_or_default()
        )));
    }
    let changes = audit(
        input,
        plan,
        &|task| marks.done.contains(&task),
        survey,
        control,
        pool,
    )?;
    Ok(changes.first().map(|first| match changes.len() {
        1 => format!("the target has changed: {first}"),
        count => format!(
            "the target has changed: {first}, and {} more objects differ",
            count - 1
        ),
    }))
}

/// Compares the target with what the tasks that are done should have left. Gives the differences.
pub fn audit(
    input: &Input,
    plan: &Plan,
    done: &dyn Fn(TaskId) -> bool,
    survey: &Survey,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<String>> {
    #[derive(Clone, Default)]
    struct SoFar {
        kind: Option<ObjectKind>,
        rows: u64,
        any_done: bool,
        any_pending: bool,
        /// What is pending may have removed it or its rows, or added rows that stay.
        may_be_gone: bool,
        may_have_more: bool,
    }
    let mut objects = vec![SoFar::default(); input.scan.objects.len()];
    for (id, task) in plan.tasks.iter().enumerate() {
        for (op, object) in task.ops.iter().filter_map(|op| Some((op, op.object?))) {
            let (so_far, kind) = (
                &mut objects[object.index()],
                &input.scan.steps[op.step].kind,
            );
            let empties = matches!(
                kind,
                StepKind::Drop(_) | StepKind::Truncate(_) | StepKind::Clear(_)
            );
            if !done(id) {
                so_far.any_pending = true;
                so_far.may_be_gone |=
                    empties || (matches!(kind, StepKind::Create(_)) && input.bytes(op) > 0);
                so_far.may_have_more |=
                    input.rows(op).is_some() && !matches!(task.recovery, Recovery::Atomic(_));
                continue;
            }
            so_far.any_done = true;
            match (kind, &op.action) {
                (StepKind::Create(create), Action::Create(..)) => {
                    (so_far.kind, so_far.rows) = (Some(create.kind), 0)
                }
                (StepKind::Drop(_), _) => (so_far.kind, so_far.rows) = (None, 0),
                _ if empties => so_far.rows = 0,
                _ => so_far.rows += input.rows(op).map_or(0, |rows| rows.values.rows),
            }
        }
    }
    let wanted = plan
        .findings
        .listed
        .iter()
        .filter(|listed| !listed.skipped)
        .filter_map(|listed| {
            let (so_far, end) = (
                &objects[listed.object.index()],
                &plan.expectations[listed.object.index()],
            );
            if !so_far.any_done || so_far.may_be_gone || end.unsure || end.kind.is_none() {
                return None;
            }
            let rows = match end.rows {
                Count::Exact(_) if so_far.any_pending && !so_far.may_have_more => {
                    Count::Exact(so_far.rows)
                }
                Count::Exact(_) | Count::AtLeast(_, Doubt::Existed) if so_far.any_pending => {
                    Count::AtLeast(so_far.rows, Doubt::Existed)
                }
                rows => rows,
            };
            let partial = Expectation {
                kind: so_far.kind.or(end.kind),
                unsure: false,
                rows,
                indexes: None,
            };
            Some(Wanted {
                object: listed.object,
                expectation: if so_far.any_pending {
                    partial
                } else {
                    end.clone()
                },
            })
        });
    let wanted: Vec<Wanted> = wanted.collect();
    let verdicts = verify::compare(input, &wanted, survey, control, pool)?;
    let shown = |wanted: &Wanted| input.scan.objects.shown(wanted.object);
    Ok(wanted
        .iter()
        .zip(verdicts)
        .filter(|(_, verdict)| !verdict.differences.is_empty())
        .map(|(wanted, verdict)| format!("{}: {}", shown(wanted), verdict.differences.join(", ")))
        .collect())
}
