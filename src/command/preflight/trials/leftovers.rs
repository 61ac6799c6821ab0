//! The names of scratch tables. A name is its own record: a run that is killed during a trial leaves tables
//! behind, and the next run into that database knows them by their names and drops them.

use crate::control::{Control, Timeout};
use crate::db::error::unless_refused;
use crate::error::Result;
use crate::script::Script;
use crate::sql::names::{ObjectKind, qualified};
use crate::target::{Existing, Survey};

use super::ScratchPlace;

const PREFIX: &str = "_restow_trial_";
const RUN_ID_DIGITS: usize = 16;

/// What the names of one trial's tables and constraints start with.
pub fn scratch_prefix(run_id: u64, trial: usize) -> String {
    format!("{PREFIX}{run_id:0RUN_ID_DIGITS$x}_{trial}")
}

fn is_scratch_name(name: &str) -> bool {
    let run_id = name
        .strip_prefix(PREFIX)
        .and_then(|rest| rest.split_once('_'));
    run_id.is_some_and(|(digits, _)| {
        digits.len() == RUN_ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// The scratch tables of runs that were killed.
pub struct Leftovers(Vec<Existing>);

impl Leftovers {
    /// Takes them out of a survey. One that the script names, as a dump of such a target does, is the script's.
    pub fn take_from(survey: &mut Survey, script: &Script) -> Leftovers {
        let is_leftover = |database: &str, name: &str| {
            let in_script = || {
                script
                    .objects
                    .find_member(ObjectKind::Table, database, name)
            };
            is_scratch_name(name) && in_script().is_none()
        };
        survey
            .constraints
            .retain(|constraint| !is_leftover(&constraint.database, &constraint.table));
        let tables = survey.objects.extract_if(.., |found| {
            found.kind == ObjectKind::Table && is_leftover(&found.database, &found.name)
        });
        Leftovers(tables.collect())
    }

    /// Only those in the given place are dropped. This run holds the locks on its databases, so they are not in use.
    pub fn remove(&self, place: &ScratchPlace, control: &Control) -> Result<()> {
        let name_case = &control.server.name_case;
        for table in &self.0 {
            let mut databases = place.databases.iter();
            if !databases.any(|database| name_case.is_same(database, &table.database)) {
                continue;
            }
            let sql = format!(
                "DROP TABLE IF EXISTS {}",
                qualified(&table.database, &table.name)
            );
            control.with_retries("drop a scratch table", Timeout::Short, |connection| {
                unless_refused(connection.query_in(&place.own_session(), &sql))
            })?;
        }
        Ok(())
    }
}
