//! Whose a database with a shadow's name is.

use super::Workplace;
use crate::command::cluster;
use crate::error::{Problem, Result};
use crate::journal::Journal;
use crate::journal::lease::Exclusion;
use crate::journal::marker::Marker;
use crate::script::Script;
use crate::sql::names::ObjectKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    /// A run died between creating it and marking it, or while dropping it.
    Empty,
    Own(Marker),
}

impl Workplace<'_> {
    /// Fails for a database that restow cannot show to be its own, and for one that another run is loading.
    pub fn find_shadow(&self, name: &str, script: &Script) -> Result<Found> {
        let names = [name.to_owned()];
        let mut survey = self.survey(&names)?;
        if survey.databases.is_empty() {
            return Ok(Found::Nothing);
        }
        if survey.objects.is_empty() {
            return Ok(Found::Empty);
        }
        let mut marker = None;
        for found in &survey.objects {
            if found.kind == ObjectKind::Table {
                marker = marker.or(Marker::named(&found.name));
            }
        }
        let Some(marker) = marker else {
            let message = format!(
                "restow needs the name {name}, and the database that has it is not restow's: it lacks the table {}",
                Marker::BeforeSwitch.name()
            );
            return Err(Problem::failed(message).hint("move what it holds, and drop it"));
        };
        if self.control.exclusion() == Exclusion::Lease {
            let journal_name = Journal::name_for(&script.objects);
            let mut journals = Journal::take_from(&mut survey, &journal_name, &names);
            for journal in &mut journals {
                journal.is_unlogged = self.session.get("sql_log_bin").is_some();
            }
            cluster::wait_for_earlier_run(&journals, &[name], self.control)?;
        }
        Ok(Found::Own(marker))
    }
}
