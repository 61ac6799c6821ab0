//! A count that is known only within limits.

use std::ops::{Add, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub fewest: u64,
    pub most: u64,
}

impl Bounds {
    pub const ZERO: Bounds = Bounds { fewest: 0, most: 0 };
    pub const ONE: Bounds = Bounds { fewest: 1, most: 1 };
    /// More than any one task had joins, and small enough to be added up for every segment.
    pub const ANY: Bounds = Bounds {
        fewest: 0,
        most: 1 << 24,
    };

    pub fn contains(self, count: u64) -> bool {
        self.fewest <= count && count <= self.most
    }
}

impl Add for Bounds {
    type Output = Bounds;

    fn add(self, other: Bounds) -> Bounds {
        Bounds {
            fewest: self.fewest + other.fewest,
            most: self.most + other.most,
        }
    }
}

/// For running totals: what was added since `other`.
impl Sub for Bounds {
    type Output = Bounds;

    fn sub(self, other: Bounds) -> Bounds {
        Bounds {
            fewest: self.fewest - other.fewest,
            most: self.most - other.most,
        }
    }
}
