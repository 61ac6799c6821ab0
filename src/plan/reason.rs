//! Why something cannot run in parallel, in the words that `plan` prints.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    // The effects are unknown, so the rest of the script is one serial range.
    NotUnderstood,
    CodeUsesSession,
    UnreadCode,
    UnresolvedName,
    TooManyObjects,
    Force,

    // State passes from one statement to another, which makes a serial range.
    Variable,
    History,
    TemporaryTable,
    Rollback,
    Uncommitted,
    Transaction,
    TableLocks,
    GeneratedIds,

    // The rest make a barrier.
    Destroys,
    ReadsTables,
    Trigger,
    Cascade,
    Indirect,
    Renamed,
    SystemTable,
    Server,
    Event,
    Linked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::NotUnderstood => {
                "the statement may change the session in ways that cannot be followed"
            }
            Reason::CodeUsesSession => "it runs stored code that may use or change the session",
            Reason::UnreadCode => {
                "it runs prepared text, or a trigger, view or routine that is not in the dump"
            }
            Reason::UnresolvedName => {
                "it names an object that neither the dump nor the target shows"
            }
            Reason::TooManyObjects => "it reaches too many views, triggers and routines to follow",
            Reason::Force => "--force goes on after a failure, so no statement is known to succeed",
            Reason::Variable => "a user variable carries a value between statements",
            Reason::History => "it asks what an earlier statement did, as LAST_INSERT_ID() does",
            Reason::TemporaryTable => "a temporary table lives in one session",
            Reason::Rollback => "the transaction may roll back",
            Reason::Uncommitted => "the last transaction is never committed",
            Reason::Transaction => "only the server knows what this transaction commits, and when",
            Reason::TableLocks => "the statements under this lock may fail because of it",
            Reason::GeneratedIds => {
                "the rows get AUTO_INCREMENT ids, of which each node has a range of its own"
            }
            Reason::Destroys => {
                "it removes or overwrites what the target held, so all before it must succeed first"
            }
            Reason::ReadsTables => "the statement may read or change other tables",
            Reason::Trigger => "a trigger on the table reaches other objects",
            Reason::Cascade => "foreign keys may carry the change to other tables",
            Reason::Indirect => {
                "the rows go through a view, a sequence or an engine that reaches elsewhere"
            }
            Reason::Renamed => "a table is renamed, so what hangs on it is not known by name",
            Reason::SystemTable => "it changes the server's own tables",
            Reason::Server => "it acts on the whole server",
            Reason::Event => "an event may fire as soon as it exists",
            Reason::Linked => "other objects depend on the definition",
        })
    }
}
