//! Short work for a command itself, outside the plan's tasks.

use crate::control::{Control, Timeout};
use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::db::pool::{Liveness, Pool, Wanted};
use crate::error::Result;

/// Runs `work` on a pooled connection. If that fails, the control connection takes over, with its retries. So
/// `work` must be safe to repeat, and must end in a plain session. `what` follows "could not" in messages.
pub fn on_any_connection<T>(
    pool: &Pool,
    control: &Control,
    what: &str,
    work: impl Fn(&mut Connection) -> Result<T, DbError>,
) -> Result<T> {
    control.check_stop()?;
    let on_pool = pool.with(Wanted::Any, Liveness::Assumed, |pooled| {
        pooled.mark_used();
        work(&mut pooled.connection)
    });
    match on_pool {
        Ok(Ok(value)) => Ok(value),
        _ => control.with_retries(what, Timeout::Long, work),
    }
}
