//! Settles how far an earlier attempt got, by asking the server.
//!
//! What commits with its mark in the journal is settled by that mark. Anything else first records a
//! witness: a count, or a hash of a definition. Comparing it with the target later tells what happened.

use xxhash_rust::xxh3::xxh3_64;

use super::batch::{Fault, Origin};
use super::worker::{Worker, own_session};
use crate::db::connection::Row;
use crate::db::locks::SessionLock;
use crate::error::Problem;
use crate::plan::objects::ObjectId;
use crate::plan::step::{Body, StepKind};
use crate::plan::task::{Op, Recovery};
use crate::sql::names::{ObjectKind, quote_text};

/// What one task's attempts pass on to the next.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// An attempt of this run has failed.
    pub tried: bool,
    /// An earlier run may have begun it.
    pub resumed: bool,
    /// The seats of sessions that may still be working on it.
    pub zombies: Vec<SessionLock>,
    /// What the target looked like before its body began.
    pub witness: Option<String>,
    /// This attempt found that its body had been begun.
    pub found_started: bool,
    pub commit_sent: bool,
}

impl Memory {
    pub fn in_doubt(&self) -> bool {
        self.tried || self.resumed
    }
}

/// A crash during a CREATE that is not atomic leaves a table whose files are missing or unreadable.
const HALF_MADE: [u16; 7] = [29, 130, 1017, 1033, 1034, 1812, 1932];

pub const CANNOT_REPLAY: &str =
    "this part of the script cannot be replayed safely: how much of it took effect is not known";
pub const START_OVER: &str = "drop what the script has made and run it again; a dump that drops its own objects starts afresh with --resume";

impl Worker<'_> {
    fn ask_plainly(&mut self, sql: &str) -> Result<Vec<Row>, Fault> {
        self.batch
            .enter(&own_session(self.context, self.task), Origin::Own)?;
        self.batch.ask(sql)
    }

    /// No rows if the table is not there.
    fn ask_table(&mut self, sql: &str) -> Result<Vec<Row>, Fault> {
        match self.ask_plainly(sql) {
            Err(Fault::Db(error, Origin::Own)) if matches!(error.code(), Some(1146 | 1049)) => {
                Ok(Vec::new())
            }
            result => result,
        }
    }

    fn fatal(&self, message: impl Into<String>, hint: &str) -> Fault {
        let at = self
            .task
            .ops
            .iter()
            .find(|op| op.object.is_some())
            .and_then(|op| self.context.input.locate(op.step));
        Fault::Fatal(Problem {
            at,
            ..Problem::failed(message).hint(hint)
        })
    }

    fn changed(&self, object: ObjectId) -> Fault {
        let name = self.context.input.scan.objects.shown(object);
        self.fatal(
            format!("the target has changed: {name} holds other rows or objects than this restore gave it"),
            START_OVER,
        )
    }

    pub(super) fn is_marked_done(&mut self) -> Result<bool, Fault> {
        match self.journal {
            Some(journal) if self.memory.tried => {
                self.batch.enter(&own_session(self.context, self.task), Origin::Own)?;
                self.batch.flush()?;
                let mut marks = journal.marks(self.batch.link, Some(self.id))?;
                self.memory.witness = marks.started.remove(&self.id);
                Ok(marks.done.contains(&self.id))
            }
            None if self.memory.commit_sent && self.task.lead == 0 => Err(self.fatal(
                "the answer to a COMMIT was lost, and without a journal these rows cannot be replayed safely",
                "run again with the journal on",
            )),
            _ => Ok(false),
        }
    }

    /// Removes what an earlier attempt at this CREATE may have made. Nothing depends on it yet.
    pub(super) fn undo(&mut self, kind: ObjectKind, op: &Op) -> Result<(), Fault> {
        let Some(object) = op.object else {
            return Ok(());
        };
        let objects = &self.context.input.scan.objects;
        let name = objects.quoted(object);
        let step = &self.context.input.scan.steps[op.step];
        let is_sequence = matches!(&step.kind, StepKind::Create(create) if matches!(&create.body, Body::Table(table, _) if table.is_sequence));
        // Our own rows commit with the mark, so any that are here now are someone else's.
        let contents = match kind {
            ObjectKind::Table if self.memory.commit_sent || is_sequence => None,
            ObjectKind::Table => Some(format!("SELECT 1 FROM {name} LIMIT 1")),
            ObjectKind::Database => Some(format!(
                "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA={} LIMIT 1",
                quote_text(&objects[object].name)
            )),
            _ => None,
        };
        match contents.map(|sql| self.ask_table(&sql)) {
            Some(Ok(rows)) if !rows.is_empty() => return Err(self.changed(object)),
            Some(Err(Fault::Db(error, _)))
                if error.code().is_some_and(|code| HALF_MADE.contains(&code)) => {}
            Some(Err(fault)) => return Err(fault),
            Some(Ok(_)) | None => {}
        }
        self.batch
            .enter(&own_session(self.context, self.task), Origin::Own)?;
        if kind == ObjectKind::Database {
            self.batch.link.session.database = None;
        }
        self.batch.push_own(
            &format!("DROP {} IF EXISTS {name}", kind.keyword()),
            Origin::Own,
        )
    }

    /// Brings the target to where the body can start or go on. `false` if the body has run already.
    pub(super) fn settle(&mut self) -> Result<bool, Fault> {
        let before = self.memory.witness.clone();
        self.memory.found_started = before.is_some();
        let witness = match &self.task.recovery {
            Recovery::Repeat => return Ok(true),
            Recovery::Atomic(tables) if tables.is_empty() => return Ok(true),
            Recovery::Atomic(tables) => self.settle_counters(tables, before.as_deref())?,
            &Recovery::Append(table) => {
                let (count, must_run) =
                    self.settle_rows(table, before.and_then(|count| count.parse().ok()))?;
                if !must_run {
                    return Ok(false);
                }
                count.to_string()
            }
            Recovery::Witness(tables) => {
                let definitions = tables
                    .iter()
                    .map(|&table| Ok(self.definition(table)?.0))
                    .collect::<Result<Vec<_>, Fault>>()?;
                let now = format!("{:016x}", xxh3_64(&definitions.join(&0)));
                if before.is_some_and(|before| before != now) {
                    return Ok(false);
                }
                now
            }
            Recovery::Unsafe if before.is_some() => {
                return Err(self.fatal(CANNOT_REPLAY, START_OVER));
            }
            Recovery::Admin | Recovery::Unsafe => String::new(),
        };
        if let Some(journal) = self.journal {
            self.batch
                .enter(&own_session(self.context, self.task), Origin::Own)?;
            self.batch
                .push_own(&journal.mark_started(self.id, &witness), Origin::Own)?;
        }
        self.memory.witness = Some(witness);
        Ok(true)
    }

    /// A table's definition without its counter, and the counter.
    fn definition(&mut self, table: ObjectId) -> Result<(Vec<u8>, u64), Fault> {
        let rows = self.ask_table(&format!(
            "SHOW CREATE TABLE {}",
            self.context.input.scan.objects.quoted(table)
        ))?;
        Ok(split_counter(
            rows.first()
                .and_then(|row| row.bytes(1))
                .unwrap_or_default(),
        ))
    }

    /// A rollback does not give generated ids back, and the next attempt must get the same ones.
    fn settle_counters(
        &mut self,
        tables: &[ObjectId],
        before: Option<&str>,
    ) -> Result<String, Fault> {
        let mut wanted = before
            .into_iter()
            .flat_map(|counters| counters.split(','))
            .map(str::parse::<u64>);
        let mut counters = Vec::new();
        for &table in tables {
            let now = self.definition(table)?.1;
            let counter = wanted.next().and_then(Result::ok).unwrap_or(now);
            if counter != now {
                let name = self.context.input.scan.objects.quoted(table);
                self.batch.push_own(
                    &format!("ALTER TABLE {name} AUTO_INCREMENT={counter}"),
                    Origin::Own,
                )?;
            }
            counters.push(counter.to_string());
        }
        Ok(counters.join(","))
    }

    /// Gives the table's rows before this task, and whether any of the task's are still to come.
    fn settle_rows(&mut self, table: ObjectId, before: Option<u64>) -> Result<(u64, bool), Fault> {
        let (input, task) = (self.context.input, self.task);
        let name = input.scan.objects.quoted(table);
        if before.is_some() {
            // A crash leaves MyISAM with a stale count until it is repaired.
            let checked = self.ask_plainly(&format!("CHECK TABLE {name} FAST"))?;
            if checked
                .iter()
                .any(|row| ["error", "warning"].contains(&row.text(2).to_lowercase().as_str()))
            {
                self.ask_plainly(&format!("REPAIR TABLE {name}"))?;
            }
        }
        let now = self
            .ask_table(&format!("SELECT COUNT(*) FROM {name}"))?
            .first()
            .and_then(|row| row.number(0))
            .unwrap_or(0);
        let Some(before) = before else {
            return Ok((now, true));
        };
        let rows = || task.ops.iter().map(|op| input.rows(op));
        let total: u64 = rows().flatten().map(|rows| rows.values.rows).sum();
        let Some(landed) = now.checked_sub(before).filter(|&landed| landed <= total) else {
            return Err(self.changed(table));
        };
        let from_file = rows().flatten().any(|rows| rows.file.is_some());
        match landed {
            0 => {}
            // A file that was cut off may have left half a row, so it can only be loaded again.
            _ if from_file && before == 0 => self
                .batch
                .push_own(&format!("DELETE FROM {name}"), Origin::Own)?,
            _ if landed == total => {
                self.batch
                    .tallies
                    .iter_mut()
                    .zip(rows())
                    .for_each(|(tally, rows)| tally.rows = rows.map_or(0, |rows| rows.values.rows));
                return Ok((before, false));
            }
            _ if from_file => return Err(self.fatal(CANNOT_REPLAY, START_OVER)),
            _ => self.rows_to_skip = landed,
        }
        Ok((before, true))
    }
}

fn split_counter(definition: &[u8]) -> (Vec<u8>, u64) {
    const OPTION: &[u8] = b" AUTO_INCREMENT=";
    let options = memchr::memmem::find(definition, b"\n) ").unwrap_or(definition.len());
    let comment = memchr::memmem::find(&definition[options..], b" COMMENT=")
        .map_or(definition.len(), |at| options + at);
    let Some(at) = memchr::memmem::find(&definition[options..comment], OPTION) else {
        return (definition.to_vec(), 1);
    };
    let (before, rest) = (
        &definition[..options + at],
        &definition[options + at + OPTION.len()..],
    );
    let (digits, after) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
    (
        [before, after].concat(),
        String::from_utf8_lossy(digits).parse().unwrap_or(1),
    )
}

#[cfg(test)]
mod tests {
    use super::split_counter;

    #[test]
    fn the_counter_is_told_from_text_that_looks_like_it() {
        let table = |options: &str| {
            format!(
                "CREATE TABLE t (\n  a int COMMENT ' AUTO_INCREMENT=3'\n) ENGINE=InnoDB{options}"
            )
            .into_bytes()
        };
        assert_eq!(
            split_counter(&table(" AUTO_INCREMENT=17 CHARSET=x")),
            (table(" CHARSET=x"), 17)
        );
        assert_eq!(
            split_counter(&table(" COMMENT=' AUTO_INCREMENT=9'")),
            (table(" COMMENT=' AUTO_INCREMENT=9'"), 1)
        );
    }
}
