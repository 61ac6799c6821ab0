//! The marker: a table that shows a database to be restow's own, and holds the record of a swap.
//!
//! The `RENAME TABLE` of a switch renames the marker too. So its name tells whether that statement took effect.

use super::switch::{RECORD_VERSION, SwapRecord};
use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::sql::names::{hex, qualified};
use crate::target::session::{COMMIT, ROLLBACK, Session};

/// In hexadecimal this still fits the smallest `max_allowed_packet` in use, 1 MiB.
const LARGEST_PIECE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    BeforeSwitch,
    AfterSwitch,
}

pub enum MarkerContents {
    Blank,
    Record(Box<SwapRecord>),
    /// It is damaged, or a newer restow wrote it.
    Unreadable,
}

impl Marker {
    pub const BOTH: [Marker; 2] = [Marker::BeforeSwitch, Marker::AfterSwitch];

    pub fn name(self) -> &'static str {
        match self {
            Marker::BeforeSwitch => "_restow_swap",
            Marker::AfterSwitch => "_restow_switched",
        }
    }

    pub fn named(name: &str) -> Option<Marker> {
        let mut markers = Marker::BOTH.into_iter();
        markers.find(|marker| marker.name().eq_ignore_ascii_case(name))
    }

    pub fn table(self, database: &str) -> String {
        qualified(database, self.name())
    }

    pub fn create_sql(database: &str) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (piece INT UNSIGNED NOT NULL PRIMARY KEY, note LONGBLOB NOT NULL) \
             ENGINE=InnoDB COMMENT='restow made this database, and will drop it'",
            Marker::BeforeSwitch.table(database)
        )
    }

    pub fn read(
        self,
        connection: &mut Connection,
        database: &str,
    ) -> Result<MarkerContents, DbError> {
        let sql = format!("SELECT note FROM {} ORDER BY piece", self.table(database));
        let mut json = Vec::new();
        for row in connection.query_in(&Session::plain(), &sql)? {
            json.extend_from_slice(row.bytes(0).unwrap_or_default());
        }
        if json.is_empty() {
            return Ok(MarkerContents::Blank);
        }
        Ok(match serde_json::from_slice::<SwapRecord>(&json) {
            Ok(record) if record.version == RECORD_VERSION => {
                MarkerContents::Record(Box::new(record))
            }
            _ => MarkerContents::Unreadable,
        })
    }

    /// Gives each database its record, all in one transaction.
    pub fn write<'a>(
        self,
        connection: &mut Connection,
        session: &Session,
        records: impl IntoIterator<Item = (&'a str, &'a SwapRecord)>,
    ) -> Result<(), DbError> {
        let mut statements = vec!["START TRANSACTION".to_owned()];
        for (database, record) in records {
            let table = self.table(database);
            statements.push(format!("DELETE FROM {table} WHERE piece>=0"));
            let json = serde_json::json!(record).to_string();
            for (number, piece) in json.as_bytes().chunks(LARGEST_PIECE).enumerate() {
                statements.push(format!(
                    "INSERT INTO {table} VALUES ({number},{})",
                    hex(piece)
                ));
            }
        }
        statements.push(COMMIT.into());
        for sql in statements {
            if let Err(error) = connection.query_in(session, &sql) {
                // A connection that cannot roll back is broken, which does the same.
                let _ = connection.run(ROLLBACK);
                return Err(error);
            }
        }
        Ok(())
    }
}
