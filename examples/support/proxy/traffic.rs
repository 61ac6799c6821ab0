//! What the proxy saw.

use memchr::memmem;

use super::Fault;

/// What restow puts between the statements of one packet.
const JOINT: &[u8] = b"\n;";

/// One query packet, as the client sent it. It may hold several statements.
#[derive(Clone)]
pub struct Query {
    /// Connections are numbered from 0 in the order they were opened.
    pub connection: usize,
    pub sql: Vec<u8>,
}

impl Query {
    pub fn has(&self, text: &str) -> bool {
        memmem::find(&self.sql, text.as_bytes()).is_some()
    }

    /// How many CREATE TABLE statements it holds.
    pub fn creates(&self) -> usize {
        // Not SHOW CREATE TABLE, nor those words inside a value.
        let starts_statement = |&at: &usize| {
            matches!(
                self.sql[..at].iter().rfind(|&&b| b != b' '),
                None | Some(b'\n' | b';' | b'/')
            )
        };
        memmem::find_iter(&self.sql, b"CREATE TABLE")
            .filter(starts_statement)
            .count()
    }

    /// The offsets at which one statement ends and another follows.
    pub fn joints(&self) -> Vec<usize> {
        memmem::find_iter(&self.sql, JOINT).collect()
    }

    /// The offset of the first statement that holds `text`.
    pub fn statement_with(&self, text: &str) -> Option<usize> {
        let at = memmem::find(&self.sql, text.as_bytes())?;
        Some(memmem::rfind(&self.sql[..at], JOINT).map_or(0, |joint| joint + JOINT.len()))
    }
}

/// A query and its fate. `sent` and `ended` are ticks of one counter: they give order, not time.
#[derive(Clone)]
pub struct Event {
    pub query: Query,
    pub fault: Option<Fault>,
    pub sent: u64,
    /// When the reply was complete or the connection ended; `u64::MAX` until then.
    pub ended: u64,
}

#[derive(Clone, Default)]
pub struct Traffic {
    pub connections: usize,
    /// Commands after the log-in, pings included.
    pub round_trips: usize,
    pub pings: usize,
    /// In order of arrival. Empty unless the rules say to record.
    pub events: Vec<Event>,
    tick: u64,
}

impl Traffic {
    /// The events whose query holds `text`.
    pub fn with<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a Event> {
        self.events
            .iter()
            .filter(move |event| event.query.has(text))
    }

    /// The most queries of one kind that were in flight at once.
    pub fn peak(&self, kind: impl Fn(&Query) -> bool) -> usize {
        let events: Vec<_> = self
            .events
            .iter()
            .filter(|event| kind(&event.query))
            .collect();
        let in_flight = |at| {
            events
                .iter()
                .filter(|event| (event.sent..event.ended).contains(&at))
                .count()
        };
        events
            .iter()
            .map(|event| in_flight(event.sent))
            .max()
            .unwrap_or(0)
    }

    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        self.events.iter().filter_map(|event| event.fault)
    }

    pub(super) fn connected(&mut self) -> usize {
        self.connections += 1;
        self.connections - 1
    }

    pub(super) fn begin(&mut self, query: Query) -> usize {
        self.tick += 1;
        self.events.push(Event {
            query,
            fault: None,
            sent: self.tick,
            ended: u64::MAX,
        });
        self.events.len() - 1
    }

    pub(super) fn end(&mut self, event: usize) {
        self.tick += 1;
        self.events[event].ended = self.tick;
    }
}
