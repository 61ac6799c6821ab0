//! Where scratch tables may be made.

use std::collections::HashSet;

use crate::command::destinations::may_write_to;
use crate::options::Options;
use crate::script::Script;
use crate::target::session::Session;
use crate::target::{Survey, is_system_database};

pub struct ScratchPlace<'a> {
    /// The databases that exist, and that the restore writes to.
    pub databases: Vec<&'a str>,
    /// Scratch tables stay out of the binary log, as the restore does.
    is_unlogged: bool,
}

impl<'a> ScratchPlace<'a> {
    pub fn new(script: &'a Script, survey: &Survey, options: &Options, is_unlogged: bool) -> Self {
        let mut on_target = HashSet::new();
        for name in &survey.databases {
            on_target.extend(script.objects.find_database(name));
        }
        let mut databases = script.written_databases();
        databases.retain(|name| {
            let id = script.objects.find_database(name);
            id.is_some_and(|id| on_target.contains(&id))
                && !is_system_database(name)
                && may_write_to(name, script, options)
        });
        ScratchPlace {
            databases,
            is_unlogged,
        }
    }

    /// The session in which scratch tables are dropped.
    pub fn own_session(&self) -> Session {
        self.with_logging(Session::plain())
    }

    pub fn with_logging(&self, session: Session) -> Session {
        if self.is_unlogged {
            session.with("sql_log_bin", "0")
        } else {
            session
        }
    }
}
