//! Sends statements many to a round trip, and tells which of them a reply or an error belongs to.
//!
//! The server runs a request's statements in order and stops at the first error. So counting the
//! replies tells exactly which ones have run.
//!
//! A statement that another follows in its request gets a `SHOW WARNINGS` behind it, since by the time of
//! its reply it would be too late to ask. The last one is asked about only if its reply counts any.

use std::sync::atomic::Ordering;

use index_vec::{IndexVec, index_vec};

use super::context::Context;
use super::fault::{Fault, Origin, PartIndex, Tolerated};
use super::results::Results;
use super::warnings::{Listener, SHOW_WARNINGS, Warning, Warnings, Watch};
use crate::db::codes;
use crate::db::connection::{Connection, Reply, Upload};
use crate::db::error::DbError;
use crate::error::Problem;
use crate::plan::task::{LooksBack, Offset, Replies, Verb};
use crate::sql::edit::fields::Parameters;
use crate::target::Packing;
use crate::target::session::Session;

/// A larger request saves no more time, and holds more memory on both sides.
const LARGEST_REQUEST: usize = 1 << 20;
/// Room for the packet's header, separators and a `SHOW WARNINGS`.
const PACKET_OVERHEAD: usize = 64;
/// Statements up to this size go along with one that is too large to share a request otherwise.
const SMALL_PREFIX: usize = 4096;
/// The line break ends any comment at the end of the statement before.
const SEPARATOR: &[u8] = b"\n;";

/// What the server has acknowledged for one part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acknowledged {
    pub rows: u64,
    pub warnings: Warnings,
    /// `--force` has gone on after one of its statements failed.
    pub has_lost_statement: bool,
}

#[derive(Clone, Copy)]
struct Unsent {
    origin: Origin,
    replies: Replies,
    /// For the script's statements.
    watch: Option<Watch>,
}

impl Unsent {
    fn own(origin: Origin) -> Unsent {
        Unsent {
            origin,
            replies: Replies::One,
            watch: None,
        }
    }

    fn watched(watch: Watch, replies: Replies) -> Unsent {
        Unsent {
            origin: Origin::Statement(watch.place),
            replies,
            watch: Some(watch),
        }
    }

    /// The script's other statements that could do so end their request anyway.
    fn may_change_parsing(self, text: &[u8]) -> bool {
        let holds = |word: &[u8]| memchr::memmem::find(text, word).is_some();
        match self.watch {
            Some(watch) => watch.verb == Verb::ApplySettings,
            None => {
                text.starts_with(b"SET ")
                    && (holds(b"sql_mode")
                        || holds(b"NAMES ")
                        || holds(b"character_set_")
                        || holds(b"collation_"))
            }
        }
    }

    fn looks_back(self) -> bool {
        self.watch
            .is_some_and(|watch| watch.looks_back == LooksBack::Maybe)
    }
}

pub struct Batch<'a> {
    context: &'a Context<'a>,
    connection: &'a mut Connection,
    sql: Vec<u8>,
    unsent: Vec<Unsent>,
    /// Where each of them ends in `sql`, but for the last.
    ends: Vec<usize>,
    limit: usize,
    /// The script's own SETs are being sent, so restow no longer knows the session's settings.
    script_has_session: bool,
    bytes_sent: u64,
    listener: Listener,
    /// A warning may yet fail one of the unsent statements, so no commit may go along with them.
    awaits_verdict: bool,
    pub acknowledged: IndexVec<PartIndex, Acknowledged>,
    /// How far the server has confirmed commits.
    pub committed_until: Option<Offset>,
    /// A COMMIT has been sent and not confirmed.
    pub awaits_commit: bool,
    /// What the script's queries have returned, if that is wanted.
    pub results: Option<Results>,
}

impl<'a> Batch<'a> {
    pub fn new(context: &'a Context<'a>, connection: &'a mut Connection, parts: usize) -> Self {
        let max_packet = context.control.server.max_packet();
        Batch {
            context,
            connection,
            sql: Vec::new(),
            unsent: Vec::new(),
            ends: Vec::new(),
            limit: LARGEST_REQUEST.min(max_packet.saturating_sub(PACKET_OVERHEAD)),
            script_has_session: false,
            bytes_sent: 0,
            listener: Listener::default(),
            awaits_verdict: false,
            acknowledged: index_vec![Acknowledged::default(); parts],
            committed_until: None,
            awaits_commit: false,
            results: None,
        }
    }

    /// The most bytes that go into one request.
    pub fn limit(&self) -> usize {
        self.limit
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.sql.len() + SEPARATOR.len() + bytes <= self.limit
    }

    /// Sends what is waiting, and lends the connection for a question.
    pub fn connection(&mut self) -> Result<&mut Connection, Fault> {
        self.flush()?;
        Ok(self.connection)
    }

    /// Adds the statements that give the connection these settings. It does nothing while
    /// the script has the session.
    pub fn enter(&mut self, session: &Session, origin: Origin) -> Result<(), Fault> {
        if self.script_has_session {
            return Ok(());
        }
        for sql in self.connection.session.switch(session) {
            self.push(sql.as_bytes(), origin)?;
        }
        Ok(())
    }

    /// From here on the script changes the settings itself. The session must be reset afterwards.
    pub fn hand_session_to_script(&mut self) {
        self.script_has_session = true;
    }

    pub fn script_has_session(&self) -> bool {
        self.script_has_session
    }

    /// Whether the session takes backslash escapes, after the last statement that was sent.
    pub fn backslash_escapes(&self) -> bool {
        self.connection.backslash_escapes()
    }

    /// Adds a statement with one reply. Like all that add one, it may first send those before it, and so
    /// return an error of theirs.
    pub fn push(&mut self, text: &[u8], origin: Origin) -> Result<(), Fault> {
        if self.awaits_verdict && matches!(origin, Origin::Commit(_) | Origin::Mark) {
            self.flush()?;
        }
        self.append(text, Unsent::own(origin))
    }

    /// Adds a statement of the script, or one that stands for some of them.
    pub fn push_watched(
        &mut self,
        text: &[u8],
        watch: Watch,
        replies: Replies,
    ) -> Result<(), Fault> {
        self.append(text, Unsent::watched(watch, replies))?;
        if replies == Replies::Any {
            self.send(None)?;
        }
        Ok(())
    }

    /// Adds a statement of restow's own, which is UTF-8 whatever the script's character set is.
    pub fn push_own(&mut self, sql: &str, origin: Origin) -> Result<(), Fault> {
        if self.script_has_session && !sql.is_ascii() {
            let switch = "SET @restow_client=@@character_set_client,character_set_client=utf8mb4";
            self.push_own(switch, Origin::Own)?;
            self.push(sql.as_bytes(), origin)?;
            return self.push_own("SET character_set_client=@restow_client", Origin::Own);
        }
        if let Some(switch) = self.connection.session.prepare_for(sql) {
            self.push(switch.as_bytes(), Origin::Own)?;
        }
        self.push(sql.as_bytes(), origin)
    }

    fn append(&mut self, text: &[u8], next: Unsent) -> Result<(), Fault> {
        let total = self.sql.len() + text.len() + PACKET_OVERHEAD;
        let takes_prefix_along =
            self.sql.len() < SMALL_PREFIX && total < self.context.control.server.max_packet();
        let goes_alone = self.connection.packing == Packing::OneStatement;
        if goes_alone || (!self.has_room(text.len()) && !takes_prefix_along) {
            self.send(None)?;
        }
        if !next.looks_back() {
            match self.unsent.last() {
                None => self.flush()?,
                Some(last) if last.watch.is_some_and(Watch::wants_warnings) => {
                    self.ask_for_warnings()
                }
                Some(_) => {}
            }
        }
        self.awaits_verdict |= next.watch.is_some_and(Watch::can_fail);
        self.add_to_request(text, next);
        if self.context.control.server.parses_packets_whole() && next.may_change_parsing(text) {
            self.send(None)?;
        }
        Ok(())
    }

    fn ask_for_warnings(&mut self) {
        self.add_to_request(SHOW_WARNINGS.as_bytes(), Unsent::own(Origin::Warnings));
    }

    fn add_to_request(&mut self, text: &[u8], unsent: Unsent) {
        if !self.unsent.is_empty() {
            self.ends.push(self.sql.len());
            self.sql.extend_from_slice(SEPARATOR);
        }
        self.sql.extend_from_slice(text);
        self.unsent.push(unsent);
    }

    /// Adds rows to the INSERT that was pushed last. False if that has been sent, or has no room.
    pub fn extend_insert(&mut self, rows: &[u8]) -> bool {
        if self.unsent.is_empty() || !self.has_room(rows.len()) {
            return false;
        }
        self.sql.push(b',');
        self.sql.extend_from_slice(rows);
        true
    }

    /// Sends a `LOAD DATA LOCAL` with its file of `bytes`.
    pub fn upload(
        &mut self,
        text: &[u8],
        watch: Watch,
        bytes: u64,
        upload: Upload,
    ) -> Result<(), Fault> {
        // The file can be offered only once, so the request must not be one that is sent again in pieces.
        if self.context.control.server.parses_packets_whole() {
            self.send(None)?;
        }
        self.append(text, Unsent::watched(watch, Replies::Any))?;
        self.send(Some(upload))?;
        self.count_sent(bytes);
        Ok(())
    }

    pub fn takes_bulk(&mut self) -> Result<bool, Fault> {
        Ok(self.connection()?.takes_bulk()?)
    }

    /// Whether rows whose text has this size surely make one packet as parameters. A digit and its comma take three
    /// bytes there.
    pub fn fits_bulk_request(&self, bytes: usize) -> bool {
        2 * bytes + PACKET_OVERHEAD < self.context.control.server.max_packet()
    }

    /// Sends a prepared INSERT with rows of `columns` values, whose text had `bytes`. Its warnings are only counted, so
    /// the caller must be ready to send the rows again.
    pub fn send_in_bulk(
        &mut self,
        sql: &str,
        watch: Watch,
        bytes: u64,
        columns: usize,
        parameters: &Parameters,
    ) -> Result<(), Fault> {
        let connection = self.connection()?;
        let reply = connection.execute_in_bulk(sql, columns, bytes as usize, parameters.values());
        let reply = reply.map_err(|error| Fault::Db(error, Origin::Statement(watch.place)))?;
        if let Reply::Ok { rows, warnings } = reply {
            let acknowledged = &mut self.acknowledged[watch.place.part];
            acknowledged.rows += rows;
            acknowledged.warnings.count += warnings;
        }
        self.count_sent(bytes);
        Ok(())
    }

    /// Sends what is waiting and nothing else, since the script's next statement may ask about its last.
    pub fn end_request(&mut self) -> Result<(), Fault> {
        self.send(None)
    }

    /// Sends what is waiting, and reads the last statement's warnings.
    pub fn flush(&mut self) -> Result<(), Fault> {
        self.send(None)?;
        if self.listener.has_unread() {
            self.ask_for_warnings();
            self.send(None)?;
        }
        Ok(())
    }

    /// Sends what is waiting, and accepts these errors from its last statement.
    pub fn flush_tolerating(&mut self, tolerated: Tolerated) -> Result<(), Fault> {
        let last = self.unsent.last().map(|unsent| unsent.origin);
        match self.flush() {
            Err(Fault::Db(error, origin)) if Some(origin) == last && tolerated.covers(&error) => {
                Ok(())
            }
            result => result,
        }
    }

    fn send(&mut self, upload: Option<Upload>) -> Result<(), Fault> {
        let Some(&last) = self.unsent.last() else {
            return Ok(());
        };
        // The statement that the next reply belongs to.
        let mut current = 0;
        let mut rollback_was_incomplete = false;
        let mut forbidden = None;
        let result = self.connection.execute(&self.sql, upload, |reply| {
            let Some(&unsent) = self.unsent.get(current) else {
                current += 1;
                return;
            };
            let ends_warnings = match unsent.origin {
                Origin::Warnings => !matches!(reply, Reply::Row(_)),
                origin => !self.listener.is_about(origin.place()),
            };
            if ends_warnings {
                conclude(&mut self.listener, &mut self.acknowledged, &mut forbidden);
            }
            if let Some(results) = &mut self.results
                && let Some(start) = unsent.watch.and_then(|watch| watch.place.start)
            {
                results.add(start, &reply);
            }
            let is_final_reply = match reply {
                Reply::Row(row) => {
                    if unsent.origin == Origin::Warnings {
                        self.listener.list(&row, self.context.store);
                    }
                    false
                }
                Reply::EndOfRows => unsent.replies == Replies::One,
                Reply::Ok { rows, warnings } => {
                    match unsent.origin {
                        Origin::Statement(place) => self.acknowledged[place.part].rows += rows,
                        Origin::Commit(end) => self.committed_until = Some(end),
                        Origin::Rollback => rollback_was_incomplete |= warnings > 0,
                        Origin::Settings(_) | Origin::Mark | Origin::Warnings | Origin::Own => {}
                    }
                    if let Some(watch) = unsent.watch {
                        self.listener.count(watch, warnings);
                    }
                    unsent.replies != Replies::Any
                }
            };
            if is_final_reply {
                current += 1;
            }
        });
        if let Some(results) = &mut self.results {
            results.end_request();
        }
        if current == 0
            && self.unsent.len() > 1
            && self.context.control.server.parses_packets_whole()
            && result
                .as_ref()
                .is_err_and(|error| error.is_any(codes::FROM_PARSER))
        {
            return self.send_one_by_one();
        }
        if result.as_ref().is_err_and(DbError::is_refusal) {
            conclude(&mut self.listener, &mut self.acknowledged, &mut forbidden);
        }

        let unanswered = self.unsent.get(current..).unwrap_or_default();
        let culprit = unanswered.first().unwrap_or(&last).origin;
        let is_commit = |unsent: &Unsent| matches!(unsent.origin, Origin::Commit(_));
        self.awaits_commit = unanswered.iter().any(is_commit);
        let expected = match last.replies {
            Replies::Any => self.unsent.len() - 1,
            Replies::One | Replies::UntilOk => self.unsent.len(),
        };
        self.count_sent(self.sql.len() as u64);
        self.sql.clear();
        self.unsent.clear();
        self.ends.clear();
        self.awaits_verdict = false;

        if rollback_was_incomplete {
            let message =
                "a table did not roll back, though its engine was taken to have transactions";
            let hint = "check the tables' engines on the target, and restore again from the start";
            return Err(Problem::failed(message).hint(hint).into());
        }
        // This goes before an error, after which the statements ahead of it would be committed.
        if let Some(warning) = forbidden {
            self.listener = Listener::default();
            return Err(Fault::Warned(warning));
        }
        if let Err(error) = result {
            return Err(Fault::Db(error, culprit));
        }
        if current != expected {
            let cause = "the server split the statements differently than restow did";
            return Err(Fault::Db(DbError::Setup(cause.into()), culprit));
        }
        Ok(())
    }

    /// For a request of which nothing has run, because one of its statements cannot be parsed. This finds
    /// which, and runs those before it as the client would.
    fn send_one_by_one(&mut self) -> Result<(), Fault> {
        let sql = std::mem::take(&mut self.sql);
        let mut ends = std::mem::take(&mut self.ends);
        ends.push(sql.len());
        let mut start = 0;
        for (unsent, end) in std::mem::take(&mut self.unsent).into_iter().zip(ends) {
            self.add_to_request(&sql[start..end], unsent);
            self.send(None)?;
            start = end + SEPARATOR.len();
        }
        Ok(())
    }

    fn count_sent(&mut self, bytes: u64) {
        self.bytes_sent += bytes;
        self.context
            .bytes_sent_by_running_tasks
            .fetch_add(bytes, Ordering::Relaxed);
    }
}

/// Gives the last statement's warnings to its part. `forbidden` keeps the first that is not tolerated.
fn conclude(
    listener: &mut Listener,
    acknowledged: &mut IndexVec<PartIndex, Acknowledged>,
    forbidden: &mut Option<Warning>,
) {
    if let Some(verdict) = listener.conclude() {
        let part = verdict.place.part;
        acknowledged[part].warnings.add(&verdict.warnings);
        *forbidden = forbidden.take().or(verdict.forbidden);
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.context
            .bytes_sent_by_running_tasks
            .fetch_sub(self.bytes_sent, Ordering::Relaxed);
    }
}
