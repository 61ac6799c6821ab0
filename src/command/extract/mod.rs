//! `extract`: writes the statements that a restore would run, as one script for the client. It needs no server.
//!
//! The scan goes through the whole input first, so a damaged dump gives no output at all. The segments are then copied.

mod local_files;
mod writer;

use std::io::Write;

use super::dump::UnreadDump;
use super::{destinations, table_renames, translation};
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;
use crate::options::{IfExists, Options, Placement};
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::sql::dialect::{Dialect, Flavour};
use crate::target::Capabilities;
use writer::ScriptWriter;

pub fn extract(options: &Options, output: &mut dyn Write, reporter: &mut Reporter) -> Result<()> {
    check_options(options)?;
    let mut unread = UnreadDump::open(options)?;
    let target = match &options.assumed_version {
        Some(version) => Dialect::assumed(version),
        // A statement that the target would pass over is not copied, so none may be.
        None => {
            let source = unread.dumped_server(options)?;
            Dialect::latest(source.map_or(Flavour::MySql, |source| source.flavour))
        }
    };
    let server = Capabilities::offline(target);
    let dump = unread.read(&server, options, reporter)?;
    translation::report_changes(&dump, target, options, reporter)?;
    table_renames::warn_of_other_tables(&dump.script, &options.selection);
    let analysis = Analysis::new(&dump.script, &server, None, IfExists::Fail);
    reporter.fail_with(destinations::refusals(&dump, &analysis, options))?;

    let mut writer = ScriptWriter::new(&dump, &server, output)?;
    writer.opening(options)?;
    let mut walk = analysis.walk();
    for id in dump.script.segments.indices() {
        if let Some(exit) = options.stop.requested() {
            return Err(Problem::new(exit, "stopped; the output is incomplete"));
        }
        let examined = walk.examine(id);
        if examined.admission != Admission::Skip {
            writer.segment(id)?;
        } else if examined.segment.kind.commits_implicitly() {
            writer.commit()?;
        }
        walk.apply(&examined);
    }
    writer.finish()
}

fn check_options(options: &Options) -> Result<()> {
    let message = if options.selection.translate && options.assumed_version.is_none() {
        "extract --translate needs --target-version, since there is no server to ask"
    } else if options.selection.if_exists != IfExists::Fail {
        "extract cannot follow --if-exists, since there is no server to ask"
    } else if options.placement != Placement::InPlace || options.verify_deep {
        "--swap and --verify need a server, and extract has none"
    } else {
        return Ok(());
    };
    Err(Problem::new(Exit::Usage, message))
}
