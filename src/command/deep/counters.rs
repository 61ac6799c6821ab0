//! Compares `AUTO_INCREMENT` counters.

use super::Deep;
use super::layout::Layout;
use super::words::Text;
use crate::error::Result;
use crate::script::objects::ObjectId;
use crate::sql::names::quote_name;
use crate::sql::parse::shown::ShownTable;

impl Deep<'_> {
    /// Rows raise a counter above what the definition says. Where the dump gives all their ids, it tells how far.
    pub(super) fn counter_difference(
        &self,
        id: ObjectId,
        wanted: Text,
        found: Text,
        layout: &Layout,
    ) -> Result<Option<String>> {
        let counter = |text: Text| {
            let table = ShownTable::parse(text.bytes, text.lexing);
            table
                .and_then(|table| table.counter(text.lexing))
                .unwrap_or(1)
        };
        let (least, found) = (counter(wanted), counter(found));
        let Some(column) = layout
            .columns
            .iter()
            .position(|column| column.is_auto_increment)
        else {
            return Ok(None);
        };
        let server = &self.workplace.control.server;
        let origin = &self.expected.origins.of[id];
        if least == found || server.has_counters_per_node() || origin.chance.is_some() {
            return Ok(None);
        }
        let difference = |wanted| {
            Some(format!(
                "its AUTO_INCREMENT is {found} on the target, and {wanted} by the dump"
            ))
        };
        if found < least {
            return Ok(difference(least));
        }
        if server.is_galera() || !self.gives_all_ids(id, layout, column) {
            return Ok(None);
        }
        let sql = format!(
            "SELECT GREATEST(MAX({}),0),@@auto_increment_increment FROM {}",
            quote_name(&layout.columns[column].name),
            self.name(id).quoted()
        );
        let row = self.workplace.on_any("read the highest id", |connection| {
            connection.query_row(&sql)
        })?;
        let next = row.number(0).unwrap_or(0).saturating_add(1).max(least);
        let step = row.number(1).unwrap_or(1);
        Ok(if found >= next.saturating_add(step) {
            difference(next)
        } else {
            None
        })
    }
}
