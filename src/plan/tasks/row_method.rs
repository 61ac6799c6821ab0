//! Chooses the fastest way to send plain inserts that is proved to store the same.

use crate::plan::analyze::proofs::{CanJoinRows, CanReorderRows, RowsInContext};
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::task::{Fields, FieldsAs, RowMethod};
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::table::{Column, ColumnType, Table};
use crate::target::session::Session;

/// What may be done with one segment's rows. Packing may still choose a slower method.
pub struct RowLiberties {
    pub method: RowMethod,
    pub any_order: Option<CanReorderRows>,
}

pub fn row_liberties(rows: &RowsInContext, unit: CommitUnit) -> RowLiberties {
    let (CommitUnit::Movable(movable), Some(no_ids)) = (unit, rows.generates_no_ids()) else {
        return RowLiberties {
            method: RowMethod::AsWritten,
            any_order: None,
        };
    };
    let any_order = rows.can_reorder(movable, no_ids);
    let method = match rows.can_join(movable, no_ids) {
        Some(proof) => fastest_method(rows, proof, any_order),
        None => RowMethod::AsWritten,
    };
    RowLiberties { method, any_order }
}

fn fastest_method(
    rows: &RowsInContext,
    proof: CanJoinRows,
    any_order: Option<CanReorderRows>,
) -> RowMethod {
    let server = rows.catalog.server;
    let session = rows.catalog.script.session(rows.segment);
    if rows.known.runs_code
        || rows.rows.on_duplicate != OnDuplicate::Fail
        || session.has_mode(&["EMPTY_STRING_IS_NULL", "ORACLE"], server)
    {
        return RowMethod::Joined(proof);
    }
    let columns = rows.table.and_then(|table| loadable_columns(rows, table));
    let (Some(columns), Some(character_set)) = (columns, unconverted_character_set(session)) else {
        return RowMethod::Joined(proof);
    };
    // With LOAD DATA, other chunks of the table would wait for the counter's lock.
    let has_counter = columns.iter().any(|column| column.auto_increment);
    let would_wait = has_counter && server.load_data_holds_counter() && any_order.is_some();
    let sent_as = if server.takes_load_data() && !would_wait {
        FieldsAs::Lines
    } else if server.takes_rows_in_bulk() {
        FieldsAs::Parameters
    } else {
        return RowMethod::Joined(proof);
    };
    let fields = Fields {
        sent_as,
        columns,
        character_set: character_set.into(),
    };
    RowMethod::Fields(proof, Box::new(fields))
}

/// The table's columns in the order of the statement's values, if it gives them all and they are
/// all of types whose fields the server reads as it reads literals.
fn loadable_columns(rows: &RowsInContext, table: &Table) -> Option<Vec<Column>> {
    let is_plain = |column: &Column| !column.invisible && column.kind != ColumnType::Other;
    if table.has_expressions || !table.columns.iter().all(is_plain) {
        return None;
    }
    let Some(names) = &rows.rows.columns else {
        return Some(table.columns.clone());
    };
    let mut given = Vec::new();
    for name in names {
        given.push(*table.columns.iter().find(|column| column.name == *name)?);
    }
    let gives_all = given.len() == table.columns.len()
        && table.columns.iter().all(|column| given.contains(column));
    if gives_all { Some(given) } else { None }
}

/// The client's character set, if a literal stays in it on its way to the column, as a field does.
fn unconverted_character_set(session: &Session) -> Option<&str> {
    let client = session.get("character_set_client")?.text();
    let connection = session
        .get("collation_connection")?
        .text()
        .split('_')
        .next()?;
    let is_common = matches!(client, "utf8mb4" | "utf8mb3" | "utf8" | "latin1" | "binary");
    if is_common && client == connection {
        Some(client)
    } else {
        None
    }
}
