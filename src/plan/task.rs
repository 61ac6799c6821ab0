//! What a worker is handed: steps to run on one connection, and how to recover if that is cut short.

use std::ops::Range;
use std::sync::Arc;

use super::interned::Id;
use super::objects::ObjectId;
use super::step::{Reason, StepId};
use super::tracker::Definition;
use crate::sql::names::ObjectKind;
use crate::sql::parse::table::Table;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Send the step's statements.
    Run,
    /// The same, for a `DROP` of something that exists: a second attempt may find it gone.
    Drop,
    /// The same, for a `CREATE` of something that does not: a second attempt removes what the first made.
    /// The ranges are indexes to leave out for now.
    Create(ObjectKind, Box<[Range<u32>]>),
    /// Add the indexes that were left out of this step.
    BuildIndexes(Box<[Range<u32>]>),
    /// Drop what is in the way.
    Replace(ObjectKind),
    /// Send a statement of restow's own, which can be sent twice.
    Own(Box<str>),
}

#[derive(Clone, Debug)]
pub struct Op {
    pub step: StepId,
    pub object: Option<ObjectId>,
    pub action: Action,
    /// The session's default database exists by now.
    pub in_database: bool,
}

/// How a task's body is settled when nobody knows how far it got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Running it twice does no harm.
    Repeat,
    /// It commits together with its mark in the journal. The AUTO_INCREMENT counters of these tables
    /// do not roll back, and are put back by hand.
    Atomic(Vec<ObjectId>),
    /// Its rows stay as they arrive, so counting the table tells how many did.
    Append(ObjectId),
    /// It happened if the definitions of these tables have changed.
    Witness(Vec<ObjectId>),
    /// Administration: run it again, and accept the server's word that it is done already.
    Admin,
    /// There is no telling.
    Unsafe,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Parallel,
    Barrier,
    Span(Box<SpanSetup>),
    /// Creates the journal. Tasks before it are not recorded.
    Journal,
    /// Does nothing.
    Join,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpanSetup {
    /// User variables that are set before the span and read in it.
    pub imports: Vec<Id<Definition>>,
    pub verbatim: bool,
    pub to_end: bool,
}

/// What may be done to a task's rows to load them faster.
#[derive(Clone, Debug, Default)]
pub struct Liberties {
    /// The statements are literal rows for a table of this shape, and may be joined or recast.
    pub recast: Option<Arc<Table>>,
    /// Other chunks of the table may load at the same time.
    pub unordered: bool,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub ops: Vec<Op>,
    /// How many ops, from the first, drop and create one object. They are redone, and the rest is the body.
    pub lead: usize,
    pub recovery: Recovery,
    pub mode: Mode,
    pub liberties: Liberties,
    pub bytes: u64,
    /// Which of the script's statements it covers, counted from 0.
    pub statements: Range<u64>,
    /// After it, our own account may no longer be able to log in.
    pub changes_accounts: bool,
}

impl Task {
    pub fn new(mode: Mode, recovery: Recovery) -> Task {
        let liberties = Liberties::default();
        Task {
            ops: Vec::new(),
            lead: 0,
            recovery,
            mode,
            liberties,
            bytes: 0,
            statements: 0..0,
            changes_accounts: false,
        }
    }
}

/// A place where the script is not parallel.
#[derive(Clone, Copy, Debug)]
pub struct Serial {
    pub cause: StepId,
    pub reason: Reason,
    pub is_span: bool,
    pub statements: u64,
    pub bytes: u64,
}
