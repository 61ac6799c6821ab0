//! The connections and the session with which restow works on its own databases.

use crate::command::connections::on_any_connection;
use crate::command::dump::Dump;
use crate::command::hold::Hold;
use crate::command::load::is_unlogged;
use crate::control::{Control, Timeout};
use crate::db::connection::Connection;
use crate::db::definitions::{Shown, show_create, showing_session};
use crate::db::error::DbError;
use crate::db::pool::Pool;
use crate::db::{codes, inspect};
use crate::error::{Exit, Problem, Result};
use crate::journal::marker::Marker;
use crate::options::Options;
use crate::script::Script;
use crate::script::segment::SegmentId;
use crate::sql::names::{ObjectKind, quote_account, quote_name};
use crate::target::session::Session;
use crate::target::{ObjectName, Survey};

pub struct Workplace<'a> {
    pub control: &'a Control<'a>,
    /// Its connections must be closed before a restore opens its own.
    pub pool: Pool,
    /// Plain, and logged as the restore is.
    pub session: Session,
}

impl<'a> Workplace<'a> {
    /// `script` and `options` are those of the restore whose shadows it works on.
    pub fn new(hold: &'a Hold<'a>, script: &Script, options: &Options) -> Result<Workplace<'a>> {
        let server = &hold.control.server;
        let mut session = Session::plain();
        if is_unlogged(script, server, options) {
            session = session.with("sql_log_bin", "0");
        }
        let settings = server.without_time_limits();
        let settings = Vec::from_iter(settings.iter().map(String::as_str));
        Ok(Workplace {
            control: hold.control,
            pool: hold.new_pool(options, &settings)?,
            session,
        })
    }

    /// One of the script's sessions, logged as restow's own is, and committing each statement.
    pub fn adapt(&self, mut session: Session) -> Session {
        for variable in ["autocommit", "sql_log_bin"] {
            match self.session.get(variable) {
                Some(setting) => session.set(setting.clone()),
                None => session.unset(variable),
            }
        }
        session
    }

    /// What `SHOW CREATE` says.
    pub fn show(&self, kind: ObjectKind, database: &str, name: &str) -> Result<Shown> {
        let name = ObjectName::of(kind, database, name);
        self.on_any(&format!("read the definition of {name}"), |connection| {
            show_create(connection, &showing_session(), kind, &name)
        })
    }

    /// Runs `work` on the control connection, with retries. `what` follows "could not" in messages.
    pub fn on_control<T>(
        &self,
        what: &str,
        mut work: impl FnMut(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T> {
        self.control
            .with_retries(what, Timeout::Long, |connection| {
                let result = work(connection);
                // The control connection's other users expect this.
                connection.enter(&Session::plain())?;
                result
            })
    }

    /// The same, for work that several threads do at once.
    pub fn on_any<T>(
        &self,
        what: &str,
        work: impl Fn(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T> {
        on_any_connection(&self.pool, self.control, what, |connection| {
            let result = work(connection);
            connection.enter(&Session::plain())?;
            result
        })
    }

    /// Runs a statement that is safe to repeat.
    pub fn run(&self, what: &str, sql: &str) -> Result<()> {
        self.on_control(what, |connection| {
            connection.query_in(&self.session, sql).map(drop)
        })
    }

    pub fn survey(&self, databases: &[String]) -> Result<Survey> {
        self.on_control("look at the target", |connection| {
            let server = &self.control.server;
            inspect::survey(connection, databases, &Default::default(), server)
        })
    }

    /// Creates a database with its marker. `options` are those of `CREATE DATABASE`.
    pub fn create_shadow(&self, name: &str, options: &str) -> Result<()> {
        let what = format!("create {name}");
        let quoted = quote_name(name);
        self.run(
            &what,
            &format!("CREATE DATABASE IF NOT EXISTS {quoted} {options}"),
        )?;
        self.run(&what, &Marker::create_sql(name))
    }

    /// The same, by the script's own `CREATE DATABASE`, which is `text` under the shadow's name.
    pub fn create_shadow_as_written(
        &self,
        name: &str,
        text: &[u8],
        dump: &Dump,
        segment: SegmentId,
    ) -> Result<()> {
        let mut session = dump.script.session(&dump.script.segments[segment]).clone();
        session.database = None;
        let session = self.adapt(session);
        let what = format!("create {name}");
        let created = self.on_control(&what, |connection| {
            connection.enter(&session)?;
            match connection.execute(text, None, drop) {
                Err(error) if error.is(codes::DB_CREATE_EXISTS) => Ok(()),
                result => result,
            }
        });
        created.map_err(|problem| match problem.exit {
            Exit::Failed => problem.at(dump.locate(segment)),
            _ => problem,
        })?;
        self.run(&what, &Marker::create_sql(name))
    }

    /// Gives a problem that comes from a lack of rights the `GRANT` for these databases as its hint.
    pub fn with_grant(&self, problem: Problem, databases: &[String]) -> Problem {
        if !problem.has_code(codes::LACK_OF_RIGHTS) || problem.hint.is_some() {
            return problem;
        }
        Problem {
            exit: Exit::Failed,
            ..problem.hint(self.grants("ALL", databases))
        }
    }

    /// The statements that let this account read all definitions.
    pub fn grants_for_reading(&self, databases: &[String]) -> String {
        let on_databases = self.grants("SELECT, SHOW VIEW, TRIGGER, EVENT", databases);
        let for_routines = self.control.server.right_to_read_routines();
        format!("{on_databases} GRANT {for_routines} TO {};", self.account())
    }

    /// The statements that give this account privileges on databases.
    pub fn grants(&self, privileges: &str, databases: &[String]) -> String {
        let account = self.account();
        let mut grants = Vec::new();
        for database in databases {
            let database = quote_name(database);
            grants.push(format!("GRANT {privileges} ON {database}.* TO {account};"));
        }
        grants.join(" ")
    }

    fn account(&self) -> String {
        let ask = |connection: &mut Connection| connection.query_row("SELECT CURRENT_USER()");
        let account = self.control.try_once(Timeout::Short, ask);
        quote_account(&account.unwrap_or_default().text(0))
    }
}
