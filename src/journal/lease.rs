//! The journal's `alive` row, by which a run shows that it is at work where named locks cannot.
//!
//! Its note is the run's id and a number, which the run keeps changing. No clock is compared.

use super::Journal;
use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::sql::names::hex;

/// What keeps a second restore out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    NamedLocks,
    Lease,
}

/// The row as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease(Vec<u8>);

impl Lease {
    pub fn is_of(&self, run_id: u64) -> bool {
        self.0.starts_with(format!("{run_id}:").as_bytes())
    }
}

impl Journal {
    pub fn lease(&self, connection: &mut Connection) -> Result<Option<Lease>, DbError> {
        let sql = format!("SELECT note FROM {} WHERE kind='alive'", self.table());
        let rows = connection.query_in(&self.session(), &sql)?;
        let note = rows.first().and_then(|row| row.bytes(0));
        Ok(note.map(|note| Lease(note.to_vec())))
    }

    /// Of several runs that have seen the same `lapsed` lease, or none, only one gets it. For the others this
    /// does nothing, or fails with a duplicate key.
    pub fn claim_lease(
        &self,
        connection: &mut Connection,
        lapsed: Option<&Lease>,
        run_id: u64,
    ) -> Result<(), DbError> {
        let sql = match lapsed {
            None => self.insert_lease(run_id),
            Some(Lease(note)) => format!(
                "UPDATE {} SET note='{run_id}:0' WHERE kind='alive' AND note={}",
                self.table(),
                hex(note)
            ),
        };
        connection.query_in(&self.session(), &sql).map(drop)
    }

    pub fn renew_lease(
        &self,
        connection: &mut Connection,
        run_id: u64,
        beat: u64,
    ) -> Result<(), DbError> {
        let sql = format!(
            "UPDATE {} SET note='{run_id}:{beat}' WHERE {}",
            self.table(),
            is_held_by(run_id)
        );
        connection.query_in(&self.session(), &sql).map(drop)
    }

    pub fn release_lease(&self, connection: &mut Connection, run_id: u64) -> Result<(), DbError> {
        let sql = format!("DELETE FROM {} WHERE {}", self.table(), is_held_by(run_id));
        connection.query_in(&self.session(), &sql).map(drop)
    }
}

/// The whole key is given, so that the lock is on this row alone and not on the gap before the marks.
fn is_held_by(run_id: u64) -> String {
    format!("kind='alive' AND id=0 AND note LIKE '{run_id}:%'")
}
