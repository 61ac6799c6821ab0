//! How an attempt at a task fails, and which statement is to blame.

use index_vec::define_index_type;

use super::warnings::Warning;
use crate::db::codes;
use crate::db::error::DbError;
use crate::error::Problem;
use crate::input::store::Position;
use crate::plan::task::Offset;

define_index_type! {
    /// A part's place in `Task::parts`.
    pub struct PartIndex = u32;
}

/// One statement of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub part: PartIndex,
    pub at: Position,
    /// Where it starts in the script. `None` if restow wrote it.
    pub start: Option<Offset>,
}

/// Why a statement was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is the task's own work.
    Statement(Place),
    /// It gives the connection the settings for that work.
    Settings(Place),
    /// It marks work as done in the journal.
    Mark,
    /// It commits the task's statements up to this offset.
    Commit(Offset),
    Rollback,
    /// It asks for the warnings of the statement before it.
    Warnings,
    /// Any other statement of restow's.
    Own,
}

impl Origin {
    /// The statement to name if this one fails.
    pub fn place(self) -> Option<Place> {
        match self {
            Origin::Statement(place) | Origin::Settings(place) => Some(place),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub enum Fault {
    Db(DbError, Origin),
    /// A statement has succeeded with a warning that is not tolerated. Nothing has been committed or marked
    /// as done since, unless by the script itself.
    Warned(Warning),
    /// Something that no retry will mend.
    Fatal(Problem),
}

impl Fault {
    /// The task's statement that the server has refused, if that is what happened. The session is
    /// still usable then, and nothing after that statement has run.
    pub fn refused_statement(&self) -> Option<Place> {
        match self {
            Fault::Db(error, origin) if error.is_refusal() => origin.place(),
            _ => None,
        }
    }

    /// The same, unless it was the settings that were refused. The session would lack those in another try.
    pub fn refused_text(&self) -> Option<Place> {
        match self {
            Fault::Db(_, Origin::Statement(_)) => self.refused_statement(),
            _ => None,
        }
    }

    pub fn is_transaction_too_large(&self) -> bool {
        matches!(self, Fault::Db(error, _) if error.is_transaction_too_large())
    }
}

impl From<DbError> for Fault {
    fn from(error: DbError) -> Fault {
        Fault::Db(error, Origin::Own)
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Fault {
        Fault::Fatal(problem)
    }
}

/// The errors by which a statement that is sent again shows that an earlier attempt has had its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerated {
    ObjectIsGone,
    AlteredAlready,
    AdministeredAlready,
}

impl Tolerated {
    pub fn covers(self, error: &DbError) -> bool {
        match self {
            Tolerated::ObjectIsGone => error.is_any(codes::OBJECT_IS_GONE),
            Tolerated::AdministeredAlready => error.is_any(codes::DONE_ALREADY),
            Tolerated::AlteredAlready => {
                error.is_any(codes::ALTERED_ALREADY) || error.is_constraint_name_taken()
            }
        }
    }
}
