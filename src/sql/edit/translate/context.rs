//! What the rules know beyond the statement in hand.

use super::schema::Schema;
use crate::sql::dialect::Dialect;

pub struct Context {
    pub target: Dialect,
    /// The server that was dumped, if the dump says.
    pub source: Option<Dialect>,
    /// The user's own pairs of old and new collations, in lower case.
    pub collations: Vec<(String, String)>,
    /// What bare names mean.
    pub database: String,
    /// The session has the server's own `sql_mode`, and that forbids zero dates.
    pub forbids_zero_dates: bool,
    /// A mode of MariaDB's that the script has set, that changes what statements mean, and that the target lacks.
    pub foreign_mode: Option<&'static str>,
    pub schema: Schema,
}
