//! What is left to do after a switch, whether it was this run's or that of one which died.

use super::switch::{Stage, Switch};
use super::{Database, Swap, foreign_keys};
use crate::command::dump::Dump;
use crate::command::load::announce_writing;
use crate::command::shadow::{Found, Role, drop_foreign_keys};
use crate::db::error::unless_refused;
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;
use crate::journal::marker::{Marker, MarkerContents};
use crate::journal::switch::{Outgoing, SwapRecord};
use crate::options::JournalMode;

pub enum EarlierSwap {
    /// These shadows have not been switched. There may be none.
    Unswitched(Vec<Database>),
    /// The swap that `--resume` asks for had been switched, and is now finished as far as it can be.
    IsThisOne,
}

impl Swap<'_> {
    /// With a blank record.
    pub(super) fn database(&self, live: &str) -> Database {
        Database {
            live: live.to_owned(),
            new: Role::New.name_for(live),
            old: Role::Old.name_for(live),
            record: SwapRecord::default(),
        }
    }

    /// Brings the live databases to a whole state, old or new, if a run has died during its switch.
    pub(super) fn settle_earlier_swap(
        &self,
        dump: &Dump,
        reporter: &mut Reporter,
    ) -> Result<EarlierSwap> {
        let mut unswitched = Vec::new();
        let mut switched = Vec::new();
        for (live, _) in &self.new.pairs {
            let mut database = self.database(live);
            self.workplace.find_shadow(&database.old, &dump.script)?;
            if let Found::Own(marker) = self.workplace.find_shadow(&database.new, &dump.script)? {
                database.record = self.read_record(marker, &database.new)?;
                match marker {
                    Marker::BeforeSwitch => unswitched.push(database),
                    Marker::AfterSwitch => switched.push(database),
                }
            }
        }

        if unswitched
            .iter()
            .any(|database| database.record.outgoing.is_some())
        {
            announce_writing(reporter);
            log::info!(
                "an earlier swap has stopped before it moved the tables; undoing what it had begun"
            );
            Switch::new(self, &unswitched, Stage::Prepared).undo()?;
            self.forget_switch(&mut unswitched)?;
        }
        if switched.is_empty() {
            return Ok(EarlierSwap::Unswitched(unswitched));
        }

        announce_writing(reporter);
        log::info!("an earlier swap has moved the tables; finishing it");
        let is_this_one = unswitched.is_empty() && self.is_this_swap(&switched);
        let mut switch = Switch::new(self, &switched, Stage::Renamed);
        let result = switch.run();
        if is_this_one || result.is_err() {
            switch.report(reporter);
            result?;
        } else {
            // What the server refuses must not block every later swap, which will mostly replace it.
            for problem in switch.into_problems() {
                log::warn!("from an earlier swap: {problem}");
            }
        }
        if reporter.summary.exit == Exit::Done {
            self.clean_up(&mut switched)?;
            reporter.summary.resumable = false;
            reporter.summary.advice = None;
        }
        if is_this_one {
            return Ok(EarlierSwap::IsThisOne);
        }
        Ok(EarlierSwap::Unswitched(unswitched))
    }

    fn is_this_swap(&self, switched: &[Database]) -> bool {
        // Shadows are dropped only when all steps are done.
        let are_all_there = switched.len() == self.new.pairs.len();
        self.options.journal == JournalMode::Resume
            && switched.iter().all(|database| {
                let record = &database.record;
                record.header == self.header
                    && (record.is_verified || !self.options.verify_deep)
                    && (are_all_there || record.incoming.is_none())
            })
    }

    fn read_record(&self, marker: Marker, shadow: &str) -> Result<SwapRecord> {
        let contents = self
            .workplace
            .on_control("read the record of a swap", |connection| {
                marker.read(connection, shadow)
            })?;
        match contents {
            MarkerContents::Blank => Ok(SwapRecord::default()),
            MarkerContents::Record(record) => Ok(*record),
            MarkerContents::Unreadable => {
                let message = format!(
                    "{shadow} is from an unfinished swap, whose record this release cannot read"
                );
                Err(Problem::failed(message).hint(format!(
                    "finish it with the release that began it, or check the live triggers and views and drop {shadow}"
                )))
            }
        }
    }

    /// After a switch has been undone. The next one looks at the live databases anew.
    pub(super) fn forget_switch(&self, databases: &mut [Database]) -> Result<()> {
        let mut made_for_it = Vec::new();
        for database in databases.iter_mut() {
            if database.record.outgoing.take().is_some() {
                made_for_it.push(database.old.clone());
            }
        }
        // Not every server and engine undoes a RENAME TABLE that a crash has cut short.
        let survey = self.workplace.survey(&made_for_it)?;
        let mut objects = survey.objects.iter();
        if let Some(moved) = objects.find(|found| Marker::named(&found.name).is_none()) {
            let message = format!(
                "the server has done only part of the switch: {} has the live table {}",
                moved.database, moved.name
            );
            return Err(Problem::failed(message).hint(
                "move the tables of that database back with RENAME TABLE, over any new ones, and swap again without --resume",
            ));
        }
        self.store(Marker::BeforeSwitch, databases)?;
        self.workplace.discard(&made_for_it)
    }

    /// After the last step.
    pub(super) fn clean_up(&self, databases: &mut [Database]) -> Result<()> {
        for database in databases.iter_mut() {
            database.record.incoming = None;
        }
        self.store(Marker::AfterSwitch, databases)?;

        let mut unwanted = Vec::new();
        for database in databases.iter() {
            match &database.record.outgoing {
                Some(outgoing) if outgoing.keeps_old => self.keep(database, outgoing)?,
                _ => unwanted.push(database.old.clone()),
            }
        }
        // Looking costs MariaDB a visit to every table, and a drop that succeeds shows that there is no need.
        if unwanted.len() < databases.len() || self.workplace.discard(&unwanted).is_err() {
            foreign_keys::recall_late_children(self)?;
            self.workplace.discard(&unwanted)?;
        }
        let shadows = Vec::from_iter(databases.iter().map(|database| database.new.clone()));
        self.workplace.discard(&shadows)
    }

    /// Cuts the previous tables off from the live ones, and gives them their triggers again.
    fn keep(&self, database: &Database, outgoing: &Outgoing) -> Result<()> {
        let workplace = &self.workplace;
        // Their rows would otherwise keep the application from deleting live ones.
        let mut keys = workplace.foreign_keys(std::slice::from_ref(&database.old))?;
        keys.retain(|key| {
            let parent = key.parent.as_ref();
            parent.is_some_and(|(database, _)| self.old.real_name(database).is_none())
        });
        drop_foreign_keys(workplace, &keys)?;

        let server = &workplace.control.server;
        for trigger in &outgoing.triggers {
            let table = trigger.table.as_ref();
            if !table.is_some_and(|table| outgoing.tables.contains(&table.name)) {
                continue;
            }
            for statement in &trigger.statements {
                let session = workplace.adapt(statement.session().in_database(&database.old));
                let text = statement.text();
                let text = self.old.inward().apply(&text, statement.lexing(server));
                let made = workplace.on_control("keep the previous triggers", |connection| {
                    connection.enter(&session)?;
                    unless_refused(connection.execute(&text, None, drop))
                })?;
                if made.is_none() {
                    log::warn!(
                        "the {} could not be kept in {}",
                        trigger.subject,
                        database.old
                    );
                }
            }
        }
        Ok(())
    }
}
