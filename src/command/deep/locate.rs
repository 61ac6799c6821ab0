//! Finds a few of the rows in which two sides differ, in bounded memory.
//!
//! Rows are summed in buckets, by the hash of their key. Only the rows of a few buckets that differ are then
//! kept. If those would be too many, the buckets are divided again first.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Deep;
use super::scan::Part;
use super::sums::{HashedRow, Reading, Sink, Sums};
use crate::error::Result;
use crate::sql::names::hex;

const BITS_PER_ROUND: u32 = 12;
const MOST_BUCKETS_FOLLOWED: usize = 16;
const MOST_ROWS_KEPT: u64 = 10_000;
const MOST_NAMED: usize = 5;

/// One side's parts, and their sums.
pub type Side<'a> = (&'a [Part], &'a Sums);

/// The rows whose key's hash ends in one of `endings`.
struct Selection {
    bits: u32,
    endings: Vec<u64>,
}

impl Selection {
    fn holds(&self, key_hash: u64) -> bool {
        self.endings.contains(&ending(key_hash, self.bits))
    }
}

fn ending(hash: u64, bits: u32) -> u64 {
    hash & ((1 << bits) - 1)
}

struct Buckets<'a> {
    within: &'a Selection,
    sums: HashMap<u64, u128>,
}

impl Buckets<'_> {
    fn add_to(&mut self, bucket: u64, hash: u128) {
        let sum = self.sums.entry(bucket).or_default();
        *sum = sum.wrapping_add(hash);
    }
}

impl Sink for Buckets<'_> {
    fn add(&mut self, row: &HashedRow) {
        let key_hash = row.key_hash();
        if self.within.holds(key_hash) {
            self.add_to(
                ending(key_hash, self.within.bits + BITS_PER_ROUND),
                row.hash(),
            );
        }
    }

    fn merge(&mut self, other: Self) {
        for (bucket, sum) in other.sums {
            self.add_to(bucket, sum);
        }
    }
}

struct KeptRow {
    copies: u64,
    key_hash: u64,
    key_values: Vec<Vec<u8>>,
    column_hashes: Vec<u64>,
}

struct Kept<'a> {
    within: &'a Selection,
    rows: HashMap<u128, KeptRow>,
}

impl Sink for Kept<'_> {
    fn add(&mut self, row: &HashedRow) {
        let key_hash = row.key_hash();
        if self.within.holds(key_hash) {
            let new_row = || KeptRow {
                copies: 0,
                key_hash,
                key_values: row.key_values.clone(),
                column_hashes: row.column_hashes().collect(),
            };
            self.rows.entry(row.hash()).or_insert_with(new_row).copies += 1;
        }
    }

    fn merge(&mut self, other: Self) {
        for (hash, mut row) in other.rows {
            row.copies += self.rows.get(&hash).map_or(0, |known| known.copies);
            self.rows.insert(hash, row);
        }
    }
}

impl Kept<'_> {
    /// By the hash of their key.
    fn not_in(&self, other: &Kept) -> BTreeMap<u64, &KeptRow> {
        let mut rows = BTreeMap::new();
        for (hash, row) in &self.rows {
            if other
                .rows
                .get(hash)
                .is_none_or(|there| there.copies < row.copies)
            {
                rows.insert(row.key_hash, row);
            }
        }
        rows
    }
}

impl Deep<'_> {
    /// The dump's side comes first. Values are never shown, but for keys.
    pub(super) fn describe_difference(
        &self,
        reading: &Reading,
        database: &str,
        sides: [Side; 2],
    ) -> Result<String> {
        let [(_, in_dump), (_, in_target)] = sides;
        let mut text = String::from("rows differ");
        let columns = in_dump.differing_columns(in_target);
        if in_dump.rows == in_target.rows && !columns.is_empty() {
            text += &format!(" in {}", reading.layout.list(&columns));
        }
        if reading.key().is_empty() {
            return Ok(text + " (it has no key to name them by)");
        }

        let mut selection = Selection {
            bits: 0,
            endings: vec![0],
        };
        let mut has_more = false;
        let rows = in_dump.rows.max(in_target.rows);
        while (rows >> selection.bits) * selection.endings.len() as u64 > MOST_ROWS_KEPT {
            let new_sink = || Buckets {
                within: &selection,
                sums: HashMap::new(),
            };
            let Some([wanted, found]) = self.scan_both(reading, database, sides, new_sink)? else {
                return Ok(text);
            };
            let mut endings =
                BTreeSet::from_iter(wanted.sums.keys().chain(found.sums.keys()).copied());
            endings.retain(|bucket| wanted.sums.get(bucket) != found.sums.get(bucket));
            has_more |= endings.len() > MOST_BUCKETS_FOLLOWED;
            selection = Selection {
                bits: selection.bits + BITS_PER_ROUND,
                endings: endings.into_iter().take(MOST_BUCKETS_FOLLOWED).collect(),
            };
        }
        let new_sink = || Kept {
            within: &selection,
            rows: HashMap::new(),
        };
        let Some([wanted, found]) = self.scan_both(reading, database, sides, new_sink)? else {
            return Ok(text);
        };

        let mut named = name_rows(reading, &wanted, &found);
        if named.is_empty() {
            return Ok(text);
        }
        if named.len() <= MOST_NAMED && !has_more {
            return Ok(format!("rows differ: {}", named.join("; ")));
        }
        named.truncate(MOST_NAMED);
        Ok(format!("{text}: {}; and more", named.join("; ")))
    }

    fn scan_both<S: Sink>(
        &self,
        reading: &Reading,
        database: &str,
        sides: [Side; 2],
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Option<[S; 2]>> {
        let wanted = self.scan_all(reading, database, sides[0].0, &new_sink)?;
        let found = self.scan_all(reading, database, sides[1].0, &new_sink)?;
        Ok(wanted.zip(found).map(<[S; 2]>::from))
    }
}

/// In the order of their keys.
fn name_rows(reading: &Reading, wanted: &Kept, found: &Kept) -> Vec<String> {
    let mut extra = found.not_in(wanted);
    let mut rows = Vec::new();
    for (key_hash, row) in wanted.not_in(found) {
        let what = match extra.remove(&key_hash) {
            Some(other) => {
                let mut columns = reading.columns.clone();
                columns.retain(|&column| row.column_hashes[column] != other.column_hashes[column]);
                format!("differs in {}", reading.layout.list(&columns))
            }
            None => "is missing".into(),
        };
        rows.push((row, what));
    }
    rows.extend(
        extra
            .into_values()
            .map(|row| (row, "is not in the dump".into())),
    );
    // Shorter first puts numbers in order.
    rows.sort_by_key(|(row, _)| {
        Vec::from_iter(row.key_values.iter().map(|value| (value.len(), value)))
    });

    let mut names = Vec::new();
    for (row, what) in rows {
        let mut parts = Vec::new();
        for (&column, value) in reading.key().iter().zip(&row.key_values) {
            let shown = match str::from_utf8(value) {
                Ok(text) if !text.contains(char::is_control) => text.to_owned(),
                _ => hex(value),
            };
            parts.push(format!("{}={shown}", reading.layout.columns[column].name));
        }
        names.push(format!("{} {what}", parts.join(",")));
    }
    names
}
