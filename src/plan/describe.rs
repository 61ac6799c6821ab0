//! Every task of a plan in words, for `plan -v`.

use index_vec::IndexVec;

use super::contents::{Plan, SerialMode};
use super::graph::{TaskId, Weight};
use super::task::{
    Commits, CreateForm, DefinitionAction, FieldsAs, Owed, Part, Recovery, RowCount, RowMethod,
    RowsPart, Task, Text,
};
use crate::input::store::Position;

/// One text for each task. `locate` names a line of the input.
pub fn describe_tasks(plan: &Plan, locate: impl Fn(Position) -> String) -> Vec<String> {
    let mut waits_for: IndexVec<TaskId, Vec<String>> =
        plan.tasks.iter().map(|_| Vec::new()).collect();
    for (id, node) in plan.nodes.iter_enumerated() {
        for edge in &node.next {
            waits_for[edge.task].push(id.index().to_string());
        }
    }
    let mut serial = plan.serial.iter().peekable();
    let mut texts = Vec::new();
    for (id, task) in plan.tasks.iter_enumerated() {
        let mut heading = format!("task {}: {}", id.index(), title(task));
        if !waits_for[id].is_empty() {
            heading += &format!(", after {}", waits_for[id].join(" "));
        }
        if matches!(plan.nodes[id].weight, Weight::Load | Weight::Build) {
            heading += ", heavy";
        }
        let mut lines = vec![heading];
        serial.next_if(|place| place.last < id);
        if let Some(place) = serial.peek()
            && place.first <= id
            && task.range().is_some()
        {
            lines.push(match place.mode {
                SerialMode::Barrier => format!("runs alone: {}", place.reason),
                SerialMode::Range => format!("on one connection: {}", place.reason),
            });
        }
        lines.extend(task.recovery().map(describe_recovery));
        lines.extend(contents(task, &locate));
        texts.push(lines.join("\n  "));
    }
    texts
}

fn title(task: &Task) -> &'static str {
    match task {
        Task::CreateJournal(_) => "create the journal",
        Task::Create(_) => "create",
        Task::LoadRows(_) => "load rows",
        Task::BuildIndexes(_) => "build indexes",
        Task::Statements(_) => "statements",
        Task::SerialRange(_) => "serial range",
        Task::CountRows(_) => "count rows",
        Task::Join => "wait",
    }
}

fn contents(task: &Task, locate: &impl Fn(Position) -> String) -> Vec<String> {
    let describe_part = |part: &Part| {
        let mut line = format!("{}: {}", locate(part.at), part.describe());
        match &part.text {
            Text::Script(source) if source.statements > 1 => {
                line += &format!(", {} statements", source.statements);
            }
            Text::Own(statements) if !statements.is_empty() => {
                line += &format!(", as {}", statements.join("; "));
            }
            _ => {}
        }
        match part.rows {
            Some(RowCount::Exactly(rows)) => line += &format!(", {}", counted(rows)),
            Some(RowCount::AtMost(rows)) => line += &format!(", up to {}", counted(rows)),
            Some(RowCount::Unknown) | None => {}
        }
        line
    };
    let describe_rows = |rows: &RowsPart| {
        let method = match &rows.method {
            RowMethod::AsWritten => "as written",
            RowMethod::Joined(_) => "joined INSERTs",
            RowMethod::Fields(_, fields) => match fields.sent_as {
                FieldsAs::Lines => "LOAD DATA",
                FieldsAs::Parameters => "a prepared INSERT",
            },
        };
        format!("{}, row method: {method}", describe_part(&rows.part))
    };

    let mut lines = Vec::new();
    match task {
        Task::Create(create) => {
            for definition in &create.definitions {
                let mut line = describe_part(&definition.part);
                if let DefinitionAction::Create { form, .. } = &definition.action {
                    line += &describe_form(form);
                }
                lines.push(line);
            }
            lines.extend(create.rows.iter().map(describe_rows));
        }
        Task::LoadRows(load) => lines.extend(load.rows.iter().map(describe_rows)),
        Task::BuildIndexes(build) => {
            let owed = describe_owed(&build.owed);
            lines.push(format!("{}: {owed}", describe_part(&build.part)));
        }
        Task::Statements(statements) if statements.folded.is_some() => {
            for part in &statements.parts {
                lines.push(describe_part(part) + ", as far as its CREATE has not done that");
            }
        }
        Task::CountRows(counts) => {
            for count in counts {
                lines.push(format!(
                    "{} must hold {}",
                    count.table.name,
                    counted(count.rows)
                ));
            }
        }
        _ => {
            for part in task.parts() {
                let mut line = describe_part(part);
                if part.rows.is_some() {
                    line += ", row method: as written";
                }
                lines.push(line);
            }
        }
    }
    lines
}

fn counted(rows: u64) -> String {
    match rows {
        1 => "1 row".into(),
        _ => format!("{rows} rows"),
    }
}

fn describe_form(form: &CreateForm) -> String {
    match form {
        CreateForm::AsWritten => String::new(),
        CreateForm::WithoutIndexes(deferred) => {
            format!(", leaving for later: {}", describe_owed(&deferred.owed))
        }
        CreateForm::Folded(fold) => {
            let mut names = fold.folded_keys.clone();
            if fold.counter_column.is_some() {
                names.push("AUTO_INCREMENT".into());
            }
            format!(", taking from later ALTERs: {}", names.join(", "))
        }
    }
}

fn describe_owed(owed: &Owed) -> String {
    let mut names: Vec<&str> = owed.indexes.iter().map(|index| &*index.name).collect();
    if owed.rebase {
        names.push("AUTO_RANDOM_BASE");
    }
    if owed.resets_counter {
        names.push("AUTO_INCREMENT");
    }
    names.join(", ")
}

fn describe_recovery(recovery: &Recovery) -> String {
    let how = match recovery {
        Recovery::Repeat => "it runs again",
        Recovery::RollBack { commits, counters } => {
            let transactions = match commits {
                Commits::Once(_) => "one transaction",
                Commits::Merged(_) => "one transaction, which keeps what precedes a failure",
                Commits::EachStatement(_) => "one transaction for each statement",
            };
            let ids = if counters.is_empty() {
                ""
            } else {
                ", and the ids that it used are given back"
            };
            return format!("{transactions}; if interrupted, it rolls back{ids}");
        }
        Recovery::ContinueByCount(_) => "the table's rows tell where to go on",
        Recovery::CompareDefinitions(_) => "the definition tells whether it ran",
        Recovery::AcceptDoneAlready => "it runs again, and may be done already",
        Recovery::Impossible => "it cannot be replayed",
    };
    format!("if interrupted, {how}")
}
