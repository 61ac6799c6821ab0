//! One attempt at the switch, or at undoing it: drops the live triggers, renames the tables, and runs the steps.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use super::Database;
use super::steps::{Steps, TableLocks, UNLOCK, lock_sql};
use super::switch::{Stage, Switch};
use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::db::{codes, definitions, inspect};
use crate::journal::marker::{Marker, MarkerContents};
use crate::journal::switch::Outgoing;
use crate::sql::names::{qualified, quote_name};

impl<'a> Switch<'a> {
    pub(super) fn attempt(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        if self.stage != Stage::Renamed {
            self.read_marker(connection)?;
        }
        let mut locks = TableLocks::Free;
        if self.stage != Stage::Renamed {
            self.began = Instant::now();
            locks = self.rename(connection)?;
        }
        self.steps.run(connection, locks)
    }

    /// Settles a doubt about the rename, and makes sure that the shadows are still this run's.
    fn read_marker(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        let control = self.swap.hold.control;
        let shadow = &self.databases[0].new;
        if control.server.queues_ddl() {
            inspect::check_ddl_queue_is_empty(connection, shadow, None)?;
        }
        for marker in Marker::BOTH {
            match marker.read(connection, shadow) {
                Ok(MarkerContents::Record(record)) if record.run == control.run_id => {
                    if marker == Marker::AfterSwitch {
                        self.stage = Stage::Renamed;
                    } else if self.stage == Stage::InDoubt {
                        self.stage = Stage::Prepared;
                    }
                    return Ok(());
                }
                Err(error) if !error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR]) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        let message = format!("another restore has taken {shadow} over");
        control.give_way(message.clone());
        self.stage = Stage::Untouched;
        Err(DbError::Setup(message))
    }

    fn outgoing(&self) -> impl Iterator<Item = (&'a Database, &'a Outgoing)> + use<'a> {
        let all = self.databases.iter();
        all.filter_map(|database| Some((database, database.record.outgoing.as_ref()?)))
    }

    /// Gives whether the tables of the steps are locked afterwards.
    fn rename(&mut self, connection: &mut Connection) -> Result<TableLocks, DbError> {
        let server = &self.swap.hold.control.server;
        let session = self.steps.session.clone();
        let moves = self.moves();
        let mut drops = Vec::new();
        let mut to_lock = self.steps.tables_to_lock();
        let mut moves_views = false;
        for (database, outgoing) in self.outgoing() {
            for trigger in &outgoing.triggers {
                drops.push(format!(
                    "DROP TRIGGER IF EXISTS {}",
                    qualified(&database.live, &trigger.name)
                ));
                to_lock.extend(trigger.table.as_ref().map(|table| table.quoted()));
            }
            moves_views |= !outgoing.views.is_empty();
            if outgoing.creates_database {
                self.stage = Stage::Prepared;
                let options = database
                    .record
                    .incoming
                    .as_ref()
                    .map_or("", |new| &new.database_options);
                let sql = format!(
                    "CREATE DATABASE IF NOT EXISTS {} {options}",
                    quote_name(&database.live)
                );
                connection.query_in(&session, &sql)?;
            }
        }

        // Every table is locked before the first trigger goes, so that the rename is not then left waiting.
        let needs_lock = server.has_table_locks() && !to_lock.is_empty();
        let keeps_lock = needs_lock && server.renames_locked_tables() && !moves_views;
        let is_locked = keeps_lock || (needs_lock && !drops.is_empty());
        if is_locked {
            connection.query_in(&session, &lock_sql(&with_moving_tables(to_lock, &moves)))?;
        }
        for sql in drops {
            self.stage = Stage::Prepared;
            connection.query_in(&session, &sql)?;
        }

        // Where the lock cannot be kept, it is given up and taken again in the rename's own request.
        let mut request = Vec::new();
        if is_locked && !keeps_lock {
            request.push(UNLOCK.to_owned());
        }
        let pairs = Vec::from_iter(
            moves
                .iter()
                .map(|each| format!("{} TO {}", each.from, each.to)),
        );
        request.push(format!("RENAME TABLE {}", pairs.join(",")));
        let replies_when_renamed = request.len();
        let tables_of_steps = self.steps.tables_to_lock();
        let locks_again =
            !keeps_lock && !tables_of_steps.is_empty() && self.steps.can_lock_at_once();
        if locks_again {
            request.push(lock_sql(&tables_of_steps));
        }

        connection.enter(&session)?;
        let stage_before = std::mem::replace(&mut self.stage, Stage::InDoubt);
        let mut replies = 0;
        let result = connection.execute(request.join(";").as_bytes(), None, |_| replies += 1);
        if replies >= replies_when_renamed {
            self.stage = Stage::Renamed;
        } else if !connection.is_broken() {
            self.stage = stage_before;
        }
        match result {
            Ok(()) if keeps_lock || locks_again => Ok(TableLocks::Held),
            Err(error) if self.stage != Stage::Renamed || !error.is_refusal() => Err(error),
            _ => Ok(TableLocks::Free),
        }
    }

    /// All that leaves comes before all that arrives, since their constraints may have the same names.
    fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (database, outgoing) in self.outgoing() {
            for table in &outgoing.tables {
                moves.push(Move::table(
                    qualified(&database.live, table),
                    qualified(&database.old, table),
                ));
            }
            for (view, aside) in &outgoing.views {
                moves.push(Move {
                    is_view: true,
                    ..Move::table(
                        qualified(&database.live, view),
                        qualified(&database.live, aside),
                    )
                });
            }
        }
        for database in self.databases {
            for table in database
                .record
                .incoming
                .iter()
                .flat_map(|incoming| &incoming.tables)
            {
                moves.push(Move::table(
                    qualified(&database.new, table),
                    qualified(&database.live, table),
                ));
            }
            let [before, after] = Marker::BOTH.map(|marker| marker.table(&database.new));
            moves.push(Move::table(before, after));
        }
        moves
    }

    pub(super) fn attempt_undo(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        let mut steps = Vec::new();
        let mut options = Vec::new();
        for (database, outgoing) in self.outgoing() {
            let present = definitions::triggers(connection, &database.live)?;
            let present = HashSet::<String>::from_iter(present.into_iter().map(|found| found.name));
            // A table that lacks one gets all of them again, so that they keep their order.
            let mut lacking = Vec::new();
            for trigger in &outgoing.triggers {
                if !present.contains(&trigger.name) {
                    lacking.push(&trigger.table);
                }
            }
            for trigger in &outgoing.triggers {
                if lacking.contains(&&trigger.table) {
                    steps.push((&*database.live, trigger));
                }
            }
            if !outgoing.triggers.is_empty() {
                options.push((&*database.live, &*outgoing.database_options));
            }
        }
        let server = &self.swap.hold.control.server;
        let mut steps = Steps::new(server, &self.swap.workplace.session, steps, options);
        steps.run(connection, TableLocks::Free)?;
        if let Some(error) = steps.first_refusal() {
            return Err(error);
        }
        for (database, outgoing) in self.outgoing() {
            let names = std::slice::from_ref(&database.live);
            if outgoing.creates_database
                && inspect::survey(connection, names, &BTreeSet::new(), server)?
                    .objects
                    .is_empty()
            {
                let sql = format!("DROP DATABASE IF EXISTS {}", quote_name(&database.live));
                connection.query_in(&self.steps.session, &sql)?;
            }
        }
        self.stage = Stage::Untouched;
        Ok(())
    }
}

/// One pair of the `RENAME TABLE`, quoted.
struct Move {
    from: String,
    to: String,
    is_view: bool,
}

impl Move {
    fn table(from: String, to: String) -> Move {
        Move {
            from,
            to,
            is_view: false,
        }
    }
}

/// Turns names that tables have after the rename into those that they have before it, and adds all that move.
fn with_moving_tables(mut tables: BTreeSet<String>, moves: &[Move]) -> BTreeSet<String> {
    for each in moves {
        tables.remove(&each.to);
    }
    for each in moves {
        if !each.is_view {
            tables.insert(each.from.clone());
        }
    }
    tables
}
