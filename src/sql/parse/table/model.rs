//! What is kept of a table's definition.

use std::ops::Range;

use crate::sql::names::{Name, NameHash};

/// Groups of column types that take the same literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnType {
    Integer,
    /// DECIMAL, FLOAT and DOUBLE.
    Fraction,
    Text,
    Time,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: NameHash,
    pub kind: ColumnType,
    pub invisible: bool,
    pub nullable: bool,
    pub in_primary_key: bool,
    /// AUTO_INCREMENT or AUTO_RANDOM.
    pub auto_increment: bool,
    /// Its default is no literal, and so may be worked out once for each statement, as `NOW()` is.
    pub has_computed_default: bool,
    /// Its value is worked out from other columns, and cannot be given.
    pub is_generated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Primary,
    Unique,
    Plain,
    FullText,
    Spatial,
    Vector,
}

impl KeyKind {
    /// Whether it is no B-tree, so that it shows in which order the rows arrived.
    pub fn is_special(self) -> bool {
        matches!(self, KeyKind::FullText | KeyKind::Spatial | KeyKind::Vector)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: KeyKind,
    pub name: Option<Box<str>>,
    /// Up to the first part that is an expression or a prefix.
    pub columns: Box<[NameHash]>,
    /// From the comma before it to the comma or bracket after it, if it can be cut out there.
    pub range: Option<Range<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ForeignKey {
    pub columns: Box<[NameHash]>,
    pub parent_columns: Box<[NameHash]>,
}

/// What a `CREATE TABLE` defines, or an `ALTER TABLE` adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Table {
    pub columns: Vec<Column>,
    pub keys: Vec<Key>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The table that each of them points to.
    pub parents: Vec<Name>,
    /// Names that must be unique in the whole database.
    pub constraints: Vec<NameHash>,
    /// The engine that it names, for itself or for its partitions.
    pub engine: Option<String>,
    pub collations: Vec<String>,
    pub auto_random: bool,
    /// A default draws from a sequence, or the table is one.
    pub uses_sequence: bool,
    pub is_sequence: bool,
    /// It has expressions, periods or other parts that an `ALTER TABLE` may write back differently.
    pub has_expressions: bool,
    /// Some key has a part in descending order.
    pub has_descending_key: bool,
    /// A full-text index has a parser of its own, or names a part of a column.
    pub has_unusual_full_text: bool,
    /// It keeps the history of its rows, so the boundaries of transactions show in it.
    pub versioned: bool,
    /// Its history is kept by transaction, not by time.
    pub has_integer_row_start: bool,
    /// It has a foreign key or a check whose name the server makes up.
    pub unnamed_constraints: bool,
    /// An `ALTER TABLE` renames a column, and gives its old name to another.
    pub reuses_column_name: bool,
}

impl Table {
    /// Whether it is a MERGE table, whose rows are those of other tables.
    pub fn is_merge(&self) -> bool {
        matches!(self.engine.as_deref(), Some("merge" | "mrg_myisam"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    Parts(Box<Table>),
    Like(Name),
    /// Filled by a query.
    Select,
}

/// How far an `ALTER TABLE` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Adds keys or constraints, or sets options.
    Keys,
    /// Adds or changes columns too.
    Columns,
    /// May drop or rename keys.
    Drops,
    /// May remove rows.
    Rows,
}
