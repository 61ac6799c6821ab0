//! What a journal says.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::before_image::BeforeImage;
use crate::options::Selection;
use crate::plan::task::{ByteRange, Offset, Owed};
use crate::target::Survey;

/// What a restore was started with. Field names are part of the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub version: u32,
    /// The script's fingerprint.
    pub input: String,
    pub options: Selection,
}

/// Work that was begun, and that a rollback does not undo in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Begun {
    pub range: ByteRange,
    pub before: BeforeImage,
}

/// How far a restore has come.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    pub done: Vec<ByteRange>,
    /// In the order of their ranges. Those that are done too no longer count.
    pub begun: Vec<Begun>,
    /// By the start of each table's `CREATE`.
    pub owed: BTreeMap<Offset, Arc<Owed>>,
}

/// The marks of format 1, by the numbers that its planner gave to tasks.
#[derive(Clone, Debug, Default)]
pub struct Version1Marks {
    /// The statements that each task covered, counted from 0 among those that were not left out.
    pub done: BTreeMap<u64, Range<u64>>,
    /// A before-image, without the names of its tables.
    pub started: BTreeMap<u64, String>,
}

pub enum Progress {
    Current(Marks),
    Version1(Version1Marks),
}

pub struct Record {
    pub header: Header,
    /// The target before the first write.
    pub survey: Survey,
    pub progress: Progress,
}

pub enum Contents {
    /// Its maker died before any task was run under it.
    Blank,
    Unreadable,
    /// It is in this later format.
    Newer(u64),
    Record(Box<Record>),
}
