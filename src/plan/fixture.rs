//! Plans a script for a made-up target, for the tests of the planner and the journal.

use std::path::Path;

use super::analyze::Analysis;
use super::graph::{LockMode, TaskId};
use super::reason::Reason;
use super::task::{Owed, Part, Recovery, Task};
use super::{EarlierWork, Plan, PlanOptions, plan};
use crate::input::parts::Input;
use crate::input::store::Store;
use crate::options::Options;
use crate::script::offsets::Cuts;
use crate::script::scan;
use crate::sql::dialect::Dialect;
use crate::sql::names::ObjectKind;
use crate::target::{Capabilities, Existing, Survey};

/// Plans a file for a target whose database `c` holds `objects`, each with its engine or its table.
pub fn plan_file(file: &Path, version: &str, objects: &[(ObjectKind, &str, &str)]) -> Plan {
    with_analysis(file, version, objects, |analysis, options| {
        plan(analysis, PlanOptions::new(options, &EarlierWork::default()))
    })
}

/// As `plan_file`, for a test that needs only the analysis.
pub fn with_analysis<T>(
    file: &Path,
    version: &str,
    objects: &[(ObjectKind, &str, &str)],
    look: impl FnOnce(&Analysis, &Options) -> T,
) -> T {
    let mut options = Options {
        inputs: vec![file.into()],
        ..Options::default()
    };
    options.selection.database = Some("c".into());
    let server = Capabilities::offline(Dialect::from_version(version));
    let mut store = Store::default();
    let input = Input::open(&options, &mut store).unwrap();
    let mut script = scan(
        &input,
        &mut store,
        &server,
        &options,
        &Cuts::default(),
        &mut |_| {},
    )
    .unwrap();

    let mut survey = Survey {
        databases: vec!["c".into()],
        ..Survey::default()
    };
    for &(kind, name, detail) in objects {
        survey.objects.push(Existing {
            kind,
            database: "c".into(),
            name: name.into(),
            detail: detail.into(),
            versioned: false,
            uses_sequence: false,
        });
    }
    script.objects.add_surveyed(&survey);
    let analysis = Analysis::new(&script, &server, Some(&survey), options.selection.if_exists);
    look(&analysis, &options)
}

/// The plan of a script that has one statement to a line, so that lines can name them.
pub struct Planned {
    pub plan: Plan,
}

pub fn planned_on(version: &str, objects: &[(ObjectKind, &str, &str)], sql: &str) -> Planned {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, sql.replace('\n', ";\n") + ";").unwrap();
    Planned {
        plan: plan_file(file.path(), version, objects),
    }
}

pub fn planned(sql: &str) -> Planned {
    planned_on("8.4.2", &[], sql)
}

impl Planned {
    pub fn task(&self, line: u64) -> TaskId {
        let covers = |part: &&Part| {
            let statements = part.source().map_or(0, |source| source.statements);
            (part.at.line..part.at.line + u64::from(statements)).contains(&line)
        };
        let found = self
            .plan
            .tasks
            .position(|task| task.parts().iter().any(covers));
        found.unwrap_or_else(|| panic!("no task sends line {line}"))
    }

    fn reaches(&self, from: TaskId, to: TaskId) -> bool {
        from == to
            || self.plan.nodes[from]
                .next
                .iter()
                .any(|edge| self.reaches(edge.task, to))
    }

    /// Whether the first line surely runs before the second.
    pub fn orders(&self, first: u64, second: u64) -> bool {
        self.reaches(self.task(first), self.task(second))
    }

    /// Whether two lines never run together.
    pub fn excludes(&self, first: u64, second: u64) -> bool {
        for a in &self.plan.nodes[self.task(first)].locks {
            for b in &self.plan.nodes[self.task(second)].locks {
                if a.table == b.table && [a.mode, b.mode].contains(&LockMode::Exclusive) {
                    return true;
                }
            }
        }
        false
    }

    /// For each serial place: the line that causes it, why, and how many statements it holds.
    pub fn serial(&self) -> Vec<(u64, Reason, u64)> {
        let places = self.plan.serial.iter();
        places
            .map(|serial| (serial.at.line, serial.reason, serial.statements))
            .collect()
    }

    pub fn recovery(&self, line: u64) -> &Recovery {
        self.plan.tasks[self.task(line)].recovery().unwrap()
    }

    /// What the first table that leaves anything for later is owed.
    pub fn owed(&self) -> Option<&Owed> {
        self.plan.tasks.iter().find_map(|task| match task {
            Task::BuildIndexes(build) => Some(&*build.owed),
            _ => None,
        })
    }
}
