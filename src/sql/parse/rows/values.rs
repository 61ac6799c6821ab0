//! What is known about rows without keeping them.

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDuplicate {
    Fail,
    Ignore,
    Replace,
}

/// A set of positions in a row. The last bit stands for every position from there on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Positions(u64);

impl Positions {
    pub const ALL: Positions = Positions(u64::MAX);

    fn bit(position: usize) -> u64 {
        1 << position.min(63)
    }

    pub(super) fn add(&mut self, position: usize) {
        self.0 |= Positions::bit(position);
    }

    pub fn has(self, position: usize) -> bool {
        self.0 & Positions::bit(position) != 0
    }
}

/// What is known about the rows of one or more statements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values {
    pub rows: u64,
    /// Where some row may have NULL or a default.
    pub maybe_null: Positions,
    /// Where some row has anything but a positive whole number. An unsigned column may store -1 as 0.
    pub maybe_zero: Positions,
    /// Whether any row has more than literals, or comments around them.
    pub computed: bool,
}

impl Values {
    pub fn add(&mut self, other: Values) {
        self.rows += other.rows;
        self.maybe_null.0 |= other.maybe_null.0;
        self.maybe_zero.0 |= other.maybe_zero.0;
        self.computed |= other.computed;
    }
}
