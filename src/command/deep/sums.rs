//! Hashes of rows, and their sums. A sum ignores the order of the rows, and unlike XOR it keeps duplicates.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::layout::{Class, Layout};
use crate::target::session::Session;

/// No string hashes to this but by chance.
const NULL: u64 = 0x9E37_79B9_7F4A_7C15;
/// Of a key's value, this much is kept for messages.
const LONGEST_KEY_VALUE: usize = 64;

/// Which form the server gives text in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    AsStored,
}

/// How both sides of one table's comparison are read.
pub struct Reading {
    pub layout: Layout,
    /// The columns that are compared.
    pub columns: Vec<usize>,
    pub encoding: Encoding,
    /// An offset, so that no time stands for two.
    pub time_zone: String,
}

pub const UTC: &str = "+00:00";

impl Reading {
    pub fn session(&self, base: &Session) -> Session {
        let results = match self.encoding {
            Encoding::Utf8 => "utf8mb4",
            Encoding::AsStored => "binary",
        };
        let session = base.clone().with("character_set_results", results);
        session.with("time_zone", &format!("'{}'", self.time_zone))
    }

    /// `table` is quoted.
    pub fn select_from(&self, table: &str) -> String {
        let mut list = Vec::from_iter(
            self.columns
                .iter()
                .map(|&column| self.layout.columns[column].selection()),
        );
        if list.is_empty() {
            list.push("1".into());
        }
        format!("SELECT {} FROM {table}", list.join(","))
    }

    /// The columns that tell rows apart. There are none unless all of the key's are compared.
    pub fn key(&self) -> &[usize] {
        let key = &self.layout.key;
        if key.iter().all(|column| self.columns.contains(column)) {
            key
        } else {
            &[]
        }
    }
}

/// One row. It is filled again and again.
pub struct HashedRow<'a> {
    layout: &'a Layout,
    key: &'a [usize],
    /// By column. Those that are not compared stay zero.
    hashes: Vec<[u8; 8]>,
    pub key_values: Vec<Vec<u8>>,
}

impl<'a> HashedRow<'a> {
    pub fn new(reading: &'a Reading) -> HashedRow<'a> {
        HashedRow {
            layout: &reading.layout,
            key: reading.key(),
            hashes: vec![[0; 8]; reading.layout.columns.len()],
            key_values: vec![Vec::new(); reading.key().len()],
        }
    }

    /// `value` is as the server gives it for the column's `selection`.
    pub fn set(&mut self, column: usize, value: Option<&[u8]>) {
        let hash = value.map_or(NULL, |value| {
            hash_of(value, self.layout.columns[column].class)
        });
        self.hashes[column] = hash.to_le_bytes();
        if let Some(position) = self.key.iter().position(|&part| part == column) {
            let value = value.unwrap_or(b"NULL");
            self.key_values[position].clear();
            self.key_values[position].extend(&value[..value.len().min(LONGEST_KEY_VALUE)]);
        }
    }

    pub fn hash(&self) -> u128 {
        xxh3_128(self.hashes.as_flattened())
    }

    /// Without a key, a row is known by all of its values.
    pub fn key_hash(&self) -> u64 {
        if self.key.is_empty() {
            return self.hash() as u64;
        }
        let parts = Vec::from_iter(self.key.iter().map(|&column| self.hashes[column]));
        xxh3_64(parts.as_flattened())
    }

    pub fn column_hashes(&self) -> impl Iterator<Item = u64> {
        self.hashes.iter().copied().map(u64::from_le_bytes)
    }
}

fn hash_of(value: &[u8], class: Class) -> u64 {
    match class {
        Class::Float => match str::from_utf8(value).map(str::parse::<f64>) {
            Ok(Ok(number)) => xxh3_64(&(number as f32).to_le_bytes()),
            _ => xxh3_64(value),
        },
        Class::Bit => {
            let zeros = value.iter().take_while(|&&byte| byte == 0).count();
            xxh3_64(&value[zeros..])
        }
        _ => xxh3_64(value),
    }
}

/// Takes in the rows of one part of a table. Each part has its own, so that one can be read again.
pub trait Sink: Send {
    fn add(&mut self, row: &HashedRow);
    fn merge(&mut self, other: Self);
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sums {
    pub rows: u64,
    of_rows: u128,
    /// Empty while there are no rows.
    of_columns: Vec<u64>,
}

impl Sums {
    fn add_columns(&mut self, hashes: impl Iterator<Item = u64>) {
        for (column, hash) in hashes.enumerate() {
            match self.of_columns.get_mut(column) {
                Some(sum) => *sum = sum.wrapping_add(hash),
                None => self.of_columns.push(hash),
            }
        }
    }

    /// This tells something only if both have as many rows.
    pub fn differing_columns(&self, other: &Sums) -> Vec<usize> {
        let all = 0..self.of_columns.len();
        all.filter(|&column| self.of_columns.get(column) != other.of_columns.get(column))
            .collect()
    }
}

impl Sink for Sums {
    fn add(&mut self, row: &HashedRow) {
        self.rows += 1;
        self.of_rows = self.of_rows.wrapping_add(row.hash());
        self.add_columns(row.column_hashes());
    }

    fn merge(&mut self, other: Sums) {
        self.rows += other.rows;
        self.of_rows = self.of_rows.wrapping_add(other.of_rows);
        self.add_columns(other.of_columns.into_iter());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect, Lexing};

    fn sums_of(rows: &[[Option<&str>; 2]]) -> Sums {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let reading = Reading {
            layout: Layout::of(b"CREATE TABLE `t` (`a` text, `b` text)", lexing).unwrap(),
            columns: vec![0, 1],
            encoding: Encoding::Utf8,
            time_zone: UTC.into(),
        };
        let mut sums = Sums::default();
        let mut row = HashedRow::new(&reading);
        for values in rows {
            for (column, value) in values.iter().enumerate() {
                row.set(column, value.map(str::as_bytes));
            }
            sums.add(&row);
        }
        sums
    }

    #[test]
    fn only_the_order_of_rows_is_ignored() {
        let (x, y, empty) = (Some("x"), Some("y"), Some(""));
        assert_eq!(sums_of(&[[x, y], [y, x]]), sums_of(&[[y, x], [x, y]]));
        assert_ne!(sums_of(&[[x, y], [y, x]]), sums_of(&[[x, x], [y, y]]));
        assert_ne!(sums_of(&[[x, x], [x, x]]), sums_of(&[[y, y], [y, y]]));
        assert_ne!(sums_of(&[[x, y]]), sums_of(&[[Some("xy"), empty]]));
        assert_ne!(sums_of(&[[x, None]]), sums_of(&[[x, empty]]));
        assert_eq!(
            sums_of(&[[x, y]]).differing_columns(&sums_of(&[[x, x]])),
            [1]
        );
    }
}
