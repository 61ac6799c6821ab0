//! Stand-ins for the target's own objects. A view or a foreign key in a shadow may name them, and the server
//! wants to see them there.

use super::{Shadows, Workplace};
use crate::db::definitions;
use crate::error::Result;
use crate::sql::names::{ObjectKind, qualified};
use crate::target::Existing;

/// A table's has no rows, and a function's does nothing.
pub fn create_stand_ins<'a>(
    workplace: &Workplace,
    shadows: &Shadows,
    originals: impl IntoIterator<Item = &'a Existing>,
) -> Result<()> {
    for original in originals {
        let Some(shadow) = shadows.shadow_of(&original.database) else {
            continue;
        };
        let real = qualified(&original.database, &original.name);
        let name = qualified(shadow, &original.name);
        let sql = match original.kind {
            ObjectKind::Table | ObjectKind::Sequence => format!("CREATE TABLE {name} LIKE {real}"),
            ObjectKind::View => format!("CREATE VIEW {name} AS SELECT * FROM {real}"),
            ObjectKind::Function => {
                let signature = workplace.on_control("look at the target", |connection| {
                    definitions::signature(connection, &original.database, &original.name)
                })?;
                format!("CREATE FUNCTION {name}{signature} DETERMINISTIC RETURN NULL")
            }
            _ => continue,
        };
        let what = format!("make a stand-in for {real} in {shadow}");
        workplace.on_control(&what, |connection| {
            match connection.query_in(&workplace.session, &sql) {
                // Any word of a definition is taken for a name, so the script may well do without it.
                Err(error) if error.is_refusal() => {
                    log::debug!("could not {what}: {error}");
                    Ok(())
                }
                result => result.map(drop),
            }
        })?;
    }
    Ok(())
}
