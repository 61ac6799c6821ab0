//! What this account may not do on this server: name a definer, create triggers and functions beside a
//! binary log, and set GTIDs.
//!
//! Grants come through roles and differ between servers, so they are not read. The server is sent a statement
//! that needs the right and is sure to fail, and its error tells how far the statement got.

use std::collections::HashSet;

use super::abridged;
use super::needs::Needed;
use crate::command::dump::Dump;
use crate::control::{Control, Timeout};
use crate::db::codes;
use crate::db::connection::Row;
use crate::db::error::DbError;
use crate::db::inspect;
use crate::error::{Exit, Problem, Result};
use crate::execute::hints;
use crate::script::Need;
use crate::script::objects::ObjectId;
use crate::sql::names::{qualified, quote_name, quote_text};

struct Prober<'a> {
    dump: &'a Dump,
    control: &'a Control<'a>,
    /// The definers that have been reported, whichever databases they have objects in.
    definers_reported: HashSet<String>,
}

pub fn unmet(all_needed: &[Needed], dump: &Dump, control: &Control) -> Result<Vec<Problem>> {
    let server = &control.server;
    let mut prober = Prober {
        dump,
        control,
        definers_reported: HashSet::new(),
    };
    let mut problems = Vec::new();
    let mut untrusted = Vec::new();
    for needed in all_needed {
        let problem = match needed.need {
            Need::Definer {
                user,
                host,
                database,
            } => prober.check_definer(user, host, *database)?,
            Need::LoggedProgram { kind, database } if server.distrusts_program_creators() => {
                prober.check_logged_program(*database)?.map(|error| {
                    let database = &dump.script.objects[*database];
                    let what = format!(
                        "with the binary log on, this account may not create the {}s of {database}",
                        kind.as_str()
                    );
                    error
                        .into_problem(Exit::Failed, what)
                        .hint(hints::TRUST_CREATORS)
                })
            }
            Need::TrustInFunction(function) if server.distrusts_program_creators() => {
                let message = format!(
                    "with the binary log on, the target refuses function {} (error {}): \
                     it says none of DETERMINISTIC, NO SQL and READS SQL DATA",
                    dump.script.objects[*function],
                    codes::BINLOG_UNSAFE_ROUTINE
                );
                let problem = Problem::failed(message).hint(hints::TRUST_FUNCTION);
                untrusted.push(needed.locate(problem, dump));
                None
            }
            Need::GtidPurged(gtids) if !server.ignores_gtids() => prober.check_gtids(gtids)?,
            _ => None,
        };
        problems.extend(problem.map(|problem| needed.locate(problem, dump)));
    }
    let mut problems = abridged(problems, "things that this account may not do");
    problems.extend(abridged(untrusted, "functions that the binary log forbids"));
    Ok(problems)
}

impl Prober<'_> {
    fn ask(&self, statements: &[String]) -> Result<Vec<Result<Row, DbError>>> {
        let max_packet = self.control.server.max_packet();
        self.control
            .with_retries("check the target", Timeout::Short, |connection| {
                connection.try_each(statements, max_packet)
            })
    }

    /// The first answer that is one of these errors.
    fn refusal(&self, statements: &[String], codes: &[u16]) -> Result<Option<DbError>> {
        let answers = self.ask(statements)?.into_iter();
        let mut errors = answers.filter_map(Result::err);
        Ok(errors.find(|error| error.is_any(codes)))
    }

    /// A name that nothing has.
    fn unused_name(&self, database: ObjectId) -> String {
        let name = format!("_restow_probe_{:016x}", self.control.run_id);
        qualified(&self.dump.script.objects[database].name, &name)
    }

    fn check_definer(
        &mut self,
        user: &str,
        host: &str,
        database: ObjectId,
    ) -> Result<Option<Problem>> {
        let account = format!("{user}@{host}");
        if self.definers_reported.contains(&account) {
            return Ok(None);
        }
        let definer = format!("DEFINER={}@{}", quote_name(user), quote_name(host));
        let name = self.unused_name(database);
        // The view has too many names for its columns, and the event does not exist. The account may lack
        // the right to make one kind of object, which is checked first.
        let probes = [
            format!("CREATE {definer} VIEW {name} (a,b) AS SELECT 1"),
            format!("ALTER {definer} EVENT {name} DISABLE"),
        ];
        if let Some(error) = self.refusal(&probes, &[codes::SPECIFIC_ACCESS_DENIED_ERROR])? {
            let what = format!("this account may not make {account} the definer of an object");
            self.definers_reported.insert(account);
            return Ok(Some(
                error
                    .into_problem(Exit::Failed, what)
                    .hint(hints::SKIP_DEFINER),
            ));
        }

        let exists =
            self.control
                .with_retries("check the target", Timeout::Short, |connection| {
                    inspect::account_exists(connection, user, host)
                })?;
        if exists == Some(false) {
            log::warn!(
                "the definer {account} does not exist on the target, so its objects will not work; see --skip-definer"
            );
            self.definers_reported.insert(account);
        }
        Ok(None)
    }

    /// Functions need the same right as triggers.
    fn check_logged_program(&self, database: ObjectId) -> Result<Option<DbError>> {
        let name = self.unused_name(database);
        let probe = format!("CREATE TRIGGER {name} BEFORE INSERT ON {name} FOR EACH ROW DO 0");
        self.refusal(&[probe], &[codes::BINLOG_CREATE_ROUTINE_NEED_SUPER])
    }

    fn check_gtids(&self, value: &str) -> Result<Option<Problem>> {
        const WHAT: &str = "the dump's GTID_PURGED cannot be set";
        let refusals = [
            codes::UNKNOWN_SYSTEM_VARIABLE,
            codes::SPECIFIC_ACCESS_DENIED_ERROR,
        ];
        if let Some(error) = self.refusal(&["SET GLOBAL gtid_purged='?'".into()], &refusals)? {
            let problem = error.into_problem(Exit::Failed, WHAT);
            return Ok(Some(problem.hint(hints::SKIP_REPLICATION)));
        }
        if 2 * value.len() + 1024 > self.control.server.max_packet() {
            return Ok(None);
        }
        // Without a plus sign it replaces the purged GTIDs, and so may repeat them.
        let (gtids, taken) = match value.trim_start().strip_prefix('+') {
            Some(gtids) => (gtids, "@@GLOBAL.gtid_executed"),
            None => (
                value,
                "GTID_SUBTRACT(@@GLOBAL.gtid_executed,@@GLOBAL.gtid_purged)",
            ),
        };
        let statements = [
            format!("SET @restow_gtids={}", quote_text(gtids)),
            format!("SELECT GTID_SUBSET(@restow_gtids,GTID_SUBTRACT(@restow_gtids,{taken}))"),
        ];
        match self.ask(&statements)?.pop() {
            Some(Ok(is_free)) if is_free.number(0) == Some(0) => {
                let message = format!("{WHAT}: the target has executed some of those GTIDs");
                Ok(Some(Problem::failed(message).hint(hints::SKIP_REPLICATION)))
            }
            _ => Ok(None),
        }
    }
}
