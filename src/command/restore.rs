//! `restore`: reads the input, locks the target, and loads it in place or by a swap.

use std::time::Instant;

use super::dump::{Dump, UnreadDump};
use super::force;
use super::hold::{Hold, while_holding};
use super::load::Load;
use super::shadow::Role;
use super::swap::swap;
use super::verify::verify_restored;
use super::{table_renames, translation};
use crate::control::Control;
use crate::error::{Exit, Result};
use crate::event::Reporter;
use crate::options::{Options, Placement};

pub fn restore(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let started = Instant::now();
    let options = &force::settle_options(options)?;
    let unread = UnreadDump::open(options)?;
    let control = Control::connect(options)?;
    reporter.summary.target = Some(control.identity());
    let dump = unread.read(&control.server, options, reporter)?;
    translation::report_changes(&dump, control.server.dialect, options, reporter)?;
    table_renames::warn_of_other_tables(&dump.script, &options.selection);
    reporter.summary.planning = started.elapsed();

    let mut to_lock = Vec::from_iter(
        dump.script
            .written_databases()
            .into_iter()
            .map(String::from),
    );
    if options.verify_deep {
        for database in dump.script.written_databases() {
            to_lock.push(Role::Reference.name_for(database));
        }
    }
    let to_lock = Vec::from_iter(to_lock.iter().map(String::as_str));
    while_holding(&control, options, &to_lock, |hold| {
        match options.placement {
            Placement::InPlace => restore_in_place(dump, hold, options, reporter),
            Placement::Swap | Placement::SwapAndKeepOld => swap(dump, hold, options, reporter),
        }
    })
}

fn restore_in_place(
    mut dump: Dump,
    hold: &Hold,
    options: &Options,
    reporter: &mut Reporter,
) -> Result<()> {
    let load = Load::new(hold, options);
    let outset = load.look(&mut dump)?;
    let before = options.verify_deep.then(|| outset.before().clone());
    let target = hold.control.server.dialect;
    translation::with_hints(&dump, target, options, reporter, |reporter| {
        load.run(outset, &dump, reporter)
    })?;
    if options.verify_deep && reporter.summary.exit == Exit::Done {
        let verified = verify_restored(&mut dump, before, hold, options, reporter);
        if verified.is_err() || reporter.summary.exit != Exit::Done {
            reporter.summary.advice =
                Some("the restore has finished, and has not passed its verification".into());
        }
        verified?;
    }
    Ok(())
}
