//! Runs the script as the client does under `--force`: each statement in a request of its own, so that its
//! failure takes no other with it.

use super::{Work, Worker};
use crate::db::error::ErrorClass;
use crate::execute::fault::{Fault, Origin};
use crate::execute::force::Force;
use crate::execute::hints;
use crate::plan::task::Text;

/// What is known of the server's rule for backslashes. An error does not carry it, and a `SET` that has failed
/// may have left it otherwise than the scan assumed.
struct Escaping {
    last_reported: bool,
    is_in_doubt: bool,
}

impl Worker<'_> {
    pub(super) fn send_forced(&mut self, all_work: &[Work], force: &Force) -> Result<(), Fault> {
        self.batch.flush()?;
        let mut escaping = Escaping {
            last_reported: self.batch.backslash_escapes(),
            is_in_doubt: false,
        };
        for &work in all_work {
            if let Text::Own(statements) = &work.part.text {
                for sql in statements {
                    let added = self.batch.push_own(sql, Origin::Statement(work.place()));
                    self.send_or_lose(added, work, force, &mut escaping)?;
                }
            }
            self.for_each_statement(work, |worker, statement| {
                let added = worker.send(statement);
                worker.send_or_lose(added, work, force, &mut escaping)
            })?;
        }
        Ok(())
    }

    /// `added` is what came of adding the statement to the batch, which may have sent it already.
    fn send_or_lose(
        &mut self,
        added: Result<(), Fault>,
        work: Work,
        force: &Force,
        escaping: &mut Escaping,
    ) -> Result<(), Fault> {
        let server = &self.context.control.server;
        match added.and_then(|()| self.batch.end_request()) {
            Ok(()) => escaping.last_reported = self.batch.backslash_escapes(),
            // After any other error the session is gone, and the rest of the script depends on it.
            Err(Fault::Db(error, Origin::Statement(place)))
                if error.code().is_some()
                    && error.class() != ErrorClass::Unknown
                    && force.may_lose(place, work.part.verb) =>
            {
                let problem = hints::failure(self.task, Some(work.part), error, server);
                force.add_lost(problem.at(self.context.store.locate(place.at)));
                self.batch.acknowledged[place.part].has_lost_statement = true;
                escaping.is_in_doubt = server.reports_escaping();
            }
            Err(fault) => return Err(fault),
        }
        if escaping.is_in_doubt {
            self.server_escapes = Some(escaping.last_reported);
        }
        Ok(())
    }
}
