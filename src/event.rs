//! What a command tells its caller.

use std::time::Duration;

use crate::error::{Exit, Location, Problem};
use crate::sql::edit::translate::Fidelity;
use crate::sql::names::ObjectKind;

/// The `log` target of the warnings that tell of a possible loss, and that even a silent caller should show.
pub const RISK: &str = "restow::risk";

/// Something that has just happened. Warnings and details go to the `log` crate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Where the dump came from. Only from `plan`, before all but `Reading`.
    Provenance(Provenance),
    /// One kind of change to the script's statements. These come before anything is written.
    Change(ChangeReport),
    /// An object is finished. Each comes once, in the order they finish.
    Object(ObjectReport),
    /// Part of the script cannot run in parallel. Only from `plan`.
    Serial(SerialReport),
    /// A task that a restore would run. Only from `plan`, and only with `Options::list_tasks`.
    Task(TaskReport),
    /// What one of the script's queries has returned. Only with `Options::report_results`. They come in file
    /// order, once the script has ended.
    ResultSet(ResultSet),
    /// Something failed.
    Problem(Problem),
    /// How far a restore is.
    Progress(Progress),
    /// This many bytes of statements have been read. Nothing has been written yet.
    Reading(u64),
}

/// What a dump says of itself. Of several dumps in one input, the first to say a thing counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provenance {
    /// The program that wrote it, with its version if that is given.
    pub dumper: Option<String>,
    /// The version of the server that was dumped.
    pub server_version: Option<String>,
    /// When it was made, as the dumper wrote that.
    pub date: Option<String>,
    /// The binary log that goes on from it.
    pub binlog_file: Option<String>,
    /// The place in that file.
    pub binlog_position: Option<u64>,
    /// The GTIDs that it holds.
    pub gtids: Option<String>,
}

/// One kind of change that `Selection::translate` or a table's new name brings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeReport {
    /// The rule's name, which stays the same from release to release.
    pub rule: String,
    /// What the dump has. It is for people.
    pub found: String,
    /// What happens to that, as the rest of the sentence.
    pub action: String,
    /// How close the result is.
    pub fidelity: Fidelity,
    /// Whether the change is made.
    pub status: ChangeStatus,
    /// How often it occurs. A change to rows counts once for each statement.
    pub count: u64,
    /// Where it first occurs.
    pub at: Location,
}

/// Whether a change is made. Those that are not come only from a command that is given `Options::assumed_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeStatus {
    /// It is.
    Made,
    /// It is not, and the target would refuse the statement.
    WouldFail,
    /// It is not, and the target would make something else of the statement.
    WouldDiffer,
}

impl ChangeStatus {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            ChangeStatus::Made => "made",
            ChangeStatus::WouldFail => "would_fail",
            ChangeStatus::WouldDiffer => "would_differ",
        }
    }
}

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Restored by this run.
    Done,
    /// Restored by the run that this one resumes.
    AlreadyDone,
    /// Left alone because it exists.
    Skipped,
    /// One of its statements failed.
    Failed,
    /// Some or all of its statements were not run.
    NotRun,
    /// It would be restored.
    Planned,
    /// The target has it as the dump does.
    Same,
    /// The target does not have it as the dump does.
    Differs,
    /// The dump does not tell what the target should have.
    NotJudged,
}

impl Status {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Status::Done => "done",
            Status::AlreadyDone => "already_done",
            Status::Skipped => "skipped",
            Status::Failed => "failed",
            Status::NotRun => "not_run",
            Status::Planned => "planned",
            Status::Same => "same",
            Status::Differs => "differs",
            Status::NotJudged => "not_judged",
        }
    }
}

/// One line of the report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObjectReport {
    /// Its place in dump order, counted from 0 without gaps.
    pub index: usize,
    /// What it is.
    pub kind: ObjectKind,
    /// Its database; empty if `plan` cannot know it.
    pub database: String,
    /// Its name, or a statement's first keywords.
    pub name: String,
    /// Its first statement.
    pub at: Location,
    /// What became of it.
    pub status: Status,
    /// Rows loaded, rows in the dump (`plan`), or rows on the target (`verify`).
    pub rows: u64,
    /// The size of its statements.
    pub bytes: u64,
    /// The server's warnings on its rows, and those on its other statements that may mean a change.
    pub warnings: u64,
    /// The first few of them. Those that may mean a change come before the others.
    pub first_warnings: Vec<ServerWarning>,
    /// The reason for the status, where there is more to say.
    pub note: Option<String>,
}

impl ObjectReport {
    /// A line with no figures yet.
    pub(crate) fn new(
        index: usize,
        kind: ObjectKind,
        database: &str,
        name: &str,
        at: Location,
        status: Status,
    ) -> ObjectReport {
        ObjectReport {
            index,
            kind,
            database: database.to_owned(),
            name: name.to_owned(),
            at,
            status,
            rows: 0,
            bytes: 0,
            warnings: 0,
            first_warnings: Vec::new(),
            note: None,
        }
    }
}

/// A warning as the server gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerWarning {
    /// The statement that drew it.
    pub at: Location,
    /// The server's number for it, or 0 for warnings that it counted and whose text could not be read.
    pub code: u16,
    /// The server's words.
    pub message: String,
}

/// A place where the script is not parallel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SerialReport {
    /// The line that causes it.
    pub at: Location,
    /// True for a span, whose statements run in order on one connection. False for a barrier, which
    /// runs alone and lets parallel work go on after it.
    pub is_span: bool,
    /// Why it cannot run in parallel.
    pub reason: String,
    /// How many statements it covers.
    pub statements: u64,
}

/// One task of the plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskReport {
    /// What the task does, in one or more lines. It is for people, and its wording may change.
    pub description: String,
}

/// The rows that a query has returned, in the bytes that the server sent. There is at least one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResultSet {
    /// The names of the columns.
    pub columns: Vec<Vec<u8>>,
    /// The values of each row. `None` is NULL.
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
}

/// How far a restore is.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Tables finished.
    pub tables_done: usize,
    /// Tables in all.
    pub tables: usize,
    /// Bytes sent.
    pub bytes_done: u64,
    /// Bytes in all.
    pub bytes: u64,
}

/// How a command ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// `Exit::Done`, or what kind of thing went wrong first.
    pub exit: Exit,
    /// Attempts that were repeated.
    pub retries: u64,
    /// The working connections: as asked for, or as chosen in the end.
    pub width: usize,
    /// The same, for the connections that carry large loads.
    pub load_width: usize,
    /// Time spent reading and planning the input.
    pub planning: Duration,
    /// Time in all.
    pub elapsed: Duration,
    /// A journal is left on the target, so `--resume` can finish the job.
    pub resumable: bool,
    /// How to go on, after a restore that has stopped among its statements. It is for people.
    pub advice: Option<String>,
    /// Statements that can run in parallel.
    pub parallel_statements: u64,
    /// The size of the statements that can run in parallel.
    pub parallel_bytes: u64,
    /// Statements in barriers and serial spans.
    pub serial_statements: u64,
    /// The size of the statements in barriers and serial spans.
    pub serial_bytes: u64,
    /// What was read, if `Options::hash_inputs` asks for it and the input was accepted.
    pub inputs: Vec<InputDigest>,
    /// The server, once it has answered.
    pub target: Option<TargetIdentity>,
    /// What was compared with the dump. It is empty if the command did not get as far as that.
    pub compared: Vec<Aspect>,
    /// For a restore with `Options::verify_deep`: the objects that could not be judged.
    pub unjudged: u64,
    /// For a swap whose tables are in place: how long this run's switch took, from its last attempt's start.
    pub switch: Option<Duration>,
}

/// One input, or a file that an input names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputDigest {
    /// As it was named.
    pub file: String,
    /// In hexadecimal, of the bytes as they are stored. For a directory, of what `sha256sum *` prints there.
    /// `None` if it could not be read to its end.
    pub sha256: Option<String>,
}

/// Which server a command has worked on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TargetIdentity {
    /// The host and port, or the socket, that restow connected to.
    pub address: String,
    /// The name that it logged in with.
    pub user: String,
    /// What `SELECT VERSION()` says.
    pub version: String,
    /// The server's own name for its host.
    pub hostname: String,
    /// Its `server_id`.
    pub server_id: Option<u64>,
    /// MySQL's `server_uuid`, or MariaDB's `server_uid`.
    pub uuid: Option<String>,
}

/// Something that can be compared with the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aspect {
    /// Which objects exist.
    Objects,
    /// How many rows each table has.
    RowCounts,
    /// The names and columns of indexes.
    Indexes,
    /// The whole definition of each object.
    Definitions,
    /// The values in every row.
    RowContents,
}

impl Aspect {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Aspect::Objects => "objects",
            Aspect::RowCounts => "row_counts",
            Aspect::Indexes => "indexes",
            Aspect::Definitions => "definitions",
            Aspect::RowContents => "row_contents",
        }
    }
}

/// Passes a command's events to the caller, and collects the summary that the command returns.
pub struct Reporter<'a> {
    pub emit: &'a mut dyn FnMut(Event),
    pub summary: Summary,
}

impl Reporter<'_> {
    /// Reports a problem. The first one decides the exit code.
    pub fn problem(&mut self, problem: Problem) {
        if self.summary.exit == Exit::Done {
            self.summary.exit = problem.exit;
        }
        (self.emit)(Event::Problem(problem));
    }

    /// Reports all but the last, which ends the command.
    pub fn fail_with(&mut self, mut problems: Vec<Problem>) -> Result<(), Problem> {
        let last = problems.pop();
        self.problems(problems);
        last.map_or(Ok(()), Err)
    }

    pub fn problems(&mut self, problems: Vec<Problem>) {
        for problem in problems {
            self.problem(problem);
        }
    }
}
