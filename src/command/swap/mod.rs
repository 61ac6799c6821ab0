//! `restore --swap`: loads shadows of the databases, checks them, and then puts them in place.
//!
//! Up to the switch nothing writes to a live database. Before it, all that the switch will do is stored in the
//! shadows' markers. One `RENAME TABLE` then moves the tables and renames the markers. So a later run can always
//! tell from the server alone whether to undo a switch or to finish it.

mod aftermath;
mod attempt;
mod foreign_keys;
mod hindrances;
mod incoming;
mod live;
mod loading;
mod outgoing;
mod rights;
mod steps;
mod switch;
mod views;

use super::destinations;
use super::dump::Dump;
use super::hold::Hold;
use super::load::announce_writing;
use super::plan::report_as_done_earlier;
use super::resume;
use super::shadow::{Role, Shadows, Workplace};
use crate::error::{Exit, Result};
use crate::event::Reporter;
use crate::journal::marker::Marker;
use crate::journal::record::Header;
use crate::journal::switch::SwapRecord;
use crate::options::Options;
use aftermath::EarlierSwap;
use live::Live;

struct Swap<'a> {
    options: &'a Options,
    hold: &'a Hold<'a>,
    workplace: Workplace<'a>,
    new: Shadows,
    old: Shadows,
    /// What this run was started with.
    header: Header,
}

/// One of the databases that are swapped.
#[derive(Clone)]
struct Database {
    live: String,
    new: String,
    old: String,
    record: SwapRecord,
}

pub fn swap(mut dump: Dump, hold: &Hold, options: &Options, reporter: &mut Reporter) -> Result<()> {
    let swap = Swap {
        options,
        hold,
        workplace: Workplace::new(hold, &dump.script, options)?,
        new: Shadows::of(&dump.script, Role::New)?,
        old: Shadows::of(&dump.script, Role::Old)?,
        header: resume::header(&dump.script, options),
    };
    let result = swap.run(&mut dump, reporter);
    let all_names = [swap.new.real_names(), swap.new.names(), swap.old.names()].concat();
    result.map_err(|problem| swap.workplace.with_grant(problem, &all_names))
}

impl Swap<'_> {
    fn run(&self, dump: &mut Dump, reporter: &mut Reporter) -> Result<()> {
        let earlier = match self.settle_earlier_swap(dump, reporter)? {
            EarlierSwap::Unswitched(databases) => databases,
            EarlierSwap::IsThisOne => {
                let server = &self.hold.control.server;
                report_as_done_earlier(dump, server, self.options, reporter);
                return Ok(());
            }
        };
        let Some(live) = Live::examine(self, dump, reporter)? else {
            return Ok(());
        };
        if self.new.pairs.is_empty() {
            return Ok(());
        }
        rights::check(self, dump, &live)?;
        destinations::warn_of_other_databases(&dump.script, &live.survey);
        self.hold.control.check_stop()?;

        announce_writing(reporter);
        let ready = self.get_ready(earlier, dump, live, reporter);
        let (mut databases, live) = match ready {
            Ok(Some(ready)) => ready,
            failed => {
                self.leave_unswitched(failed.as_ref().err(), dump, reporter);
                return failed.map(drop);
            }
        };
        self.switch(&mut databases, reporter)?;
        if reporter.summary.exit == Exit::Done {
            live.remove_leftovers(self, dump)?;
            self.clean_up(&mut databases)?;
            reporter.summary.resumable = false;
            reporter.summary.advice = None;
        }
        Ok(())
    }

    /// Does all that comes before the switch. `None` if problems have been reported.
    fn get_ready(
        &self,
        earlier: Vec<Database>,
        dump: &mut Dump,
        live: Live,
        reporter: &mut Reporter,
    ) -> Result<Option<(Vec<Database>, Live)>> {
        let Some(mut databases) = self.load_shadows(earlier, dump, &live, reporter)? else {
            return Ok(None);
        };
        // The load may have taken hours.
        let Some(live) = Live::examine(self, dump, reporter)? else {
            return Ok(None);
        };
        self.drop_shadow_triggers(&databases)?;
        outgoing::plan(self, &mut databases, dump, &live)?;
        Ok(Some((databases, live)))
    }

    fn store(&self, marker: Marker, databases: &[Database]) -> Result<()> {
        let workplace = &self.workplace;
        workplace.on_control("record the swap", |connection| {
            let records = databases.iter().map(|each| (&*each.new, &each.record));
            marker.write(connection, &workplace.session, records)
        })
    }
}
