//! One proxied connection: a thread for each direction, and a third to hold replies back when there is a delay.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use super::wire::{
    COM_PING, COM_QUERY, COM_QUIT, COM_STMT_BULK_EXECUTE, COM_STMT_CLOSE, COM_STMT_PREPARE, Packet,
    Reply,
};
use super::{Action, Fault, Query, Shared, Sockets};

const BUFFER: usize = 64 << 10;
/// A session that is held to a rate may make up for this much, so that many small packets cost what one large one does.
const LATE_WAKE_UP: Duration = Duration::from_millis(2);

struct Link<'a> {
    id: usize,
    sockets: &'a Sockets,
    shared: &'a Shared,
    /// The query whose reply is not complete yet.
    pending: Mutex<Option<Pending>>,
    /// Set once the client is to hear nothing more.
    mute: AtomicBool,
}

#[derive(Default)]
struct Pending {
    event: Option<usize>,
    fault: Option<Fault>,
    reply: Reply,
}

pub(super) fn serve(id: usize, sockets: &Sockets, shared: &Shared) {
    let _ = sockets.client.set_nodelay(true);
    let _ = sockets.server.set_nodelay(true);
    let link = Link {
        id,
        sockets,
        shared,
        pending: Mutex::default(),
        mute: AtomicBool::new(false),
    };
    // An I/O error is how a connection ends.
    scope(|threads| {
        threads.spawn(|| {
            if link.carry_queries().is_err() {
                sockets.cut();
            }
        });
        let _ = link.carry_delayed_replies();
        if !link.is_silent() {
            sockets.cut();
        }
    });
    link.finish(&mut link.pending.lock().unwrap());
}

impl Link<'_> {
    fn is_silent(&self) -> bool {
        self.shared.silent.load(Ordering::SeqCst)
    }

    /// Returns `Ok` when a fault has taken charge of the connection's end.
    fn carry_queries(&self) -> io::Result<()> {
        let mut client = BufReader::with_capacity(BUFFER, &self.sockets.client);
        let mut login = Packet::read(&mut client)?;
        login.strike_from_login();
        self.send(&login)?;
        // A bulk request counts as a query with the text of the statement that was prepared last.
        let mut prepared = Vec::new();
        let mut free_at = Instant::now();
        loop {
            let packet = Packet::read(&mut client)?;
            if let Some(rate) = self.shared.rules.bytes_per_second {
                let time = Duration::from_secs(packet.body.len() as u64) / rate;
                free_at = free_at.max(Instant::now() - LATE_WAKE_UP) + time;
                sleep(free_at.saturating_duration_since(Instant::now()));
            }
            // The numbering of a LOAD DATA upload also passes through 0, but its query is still pending.
            let is_command = packet.sequence == 0 && self.pending.lock().unwrap().is_none();
            let command = packet.body.first().copied().filter(|_| is_command);
            if command.is_some_and(|command| command != COM_QUIT && command != COM_STMT_CLOSE) {
                let mut traffic = self.shared.traffic.lock().unwrap();
                traffic.round_trips += 1;
                traffic.pings += usize::from(command == Some(COM_PING));
            }
            if command == Some(COM_STMT_PREPARE) {
                prepared = packet.body[1..].to_vec();
            }
            let sql = match command {
                Some(COM_QUERY) => &packet.body[1..],
                Some(COM_STMT_BULK_EXECUTE) => &prepared,
                _ => {
                    self.send(&packet)?;
                    continue;
                }
            };
            if self.carry_query(&packet, sql)?.is_break() {
                return Ok(());
            }
        }
    }

    fn carry_query(&self, packet: &Packet, sql: &[u8]) -> io::Result<ControlFlow<()>> {
        let rules = &self.shared.rules;
        let query = Query {
            connection: self.id,
            sql: sql.to_vec(),
        };
        let event = rules
            .record
            .then(|| self.shared.traffic.lock().unwrap().begin(query.clone()));
        *self.pending.lock().unwrap() = Some(Pending {
            event,
            ..Pending::default()
        });
        let action = rules
            .hook
            .as_ref()
            .map_or(Action::Pass, |hook| hook(&query));
        if let Some(owner) = &rules.owner {
            (0..query.creates()).for_each(|_| owner.charge());
        }
        match action {
            Action::Pass => self.send(packet)?,
            Action::Rewrite(sql) => self.send(&Packet::query(&sql))?,
            Action::Break(fault) => return self.inflict(fault, packet, sql),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Does the part of a fault that comes before the reply; `carry_replies` does the rest.
    fn inflict(&self, fault: Fault, packet: &Packet, sql: &[u8]) -> io::Result<ControlFlow<()>> {
        if let Some(pending) = self.pending.lock().unwrap().as_mut() {
            pending.fault = Some(fault);
            if let Some(event) = pending.event {
                self.shared.traffic.lock().unwrap().events[event].fault = Some(fault);
            }
        }
        self.mute
            .fetch_or(!matches!(fault, Fault::Error { .. }), Ordering::SeqCst);
        match fault {
            Fault::CutBefore | Fault::CutAt(0) => self.sockets.cut(),
            Fault::CutAt(at) => self.send(&Packet::query(&sql[..at]))?,
            Fault::LoseReply | Fault::BlackHole => self.send(packet)?,
            Fault::Orphan(life) => {
                let _ = self.sockets.client.shutdown(Shutdown::Both);
                self.send(packet)?;
                sleep(life);
                self.sockets.cut();
            }
            Fault::Silence => self.shared.silent.store(true, Ordering::SeqCst),
            Fault::Error { at, .. } => {
                self.send(&Packet::query(&[&sql[..at], b"ROLLBACK"].concat()))?
            }
        }
        let stays_open = matches!(
            fault,
            Fault::BlackHole | Fault::Silence | Fault::Error { .. }
        );
        Ok(if stays_open {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    }

    fn send(&self, packet: &Packet) -> io::Result<()> {
        if self.is_silent() {
            return Ok(());
        }
        let mut bytes = Vec::with_capacity(packet.body.len() + 4);
        packet.append_to(&mut bytes);
        (&self.sockets.server).write_all(&bytes)
    }

    /// The whole round trip is charged on the way back: neither end can tell that from half each way.
    fn carry_delayed_replies(&self) -> io::Result<()> {
        let mut client = &self.sockets.client;
        let delay = self.shared.rules.round_trip;
        if delay.is_zero() {
            return self.carry_replies(|bytes| client.write_all(&bytes));
        }
        let (queue, due) = mpsc::channel::<(Instant, Vec<u8>)>();
        scope(|threads| {
            threads.spawn(move || {
                due.iter().try_for_each(|(at, bytes)| {
                    sleep(at.saturating_duration_since(Instant::now()));
                    client.write_all(&bytes)
                })
            });
            self.carry_replies(move |bytes| {
                queue
                    .send((Instant::now() + delay, bytes))
                    .map_err(io::Error::other)
            })
        })
    }

    fn carry_replies(&self, mut deliver: impl FnMut(Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        let mut server = BufReader::with_capacity(BUFFER, &self.sockets.server);
        let mut packet = Packet::read(&mut server)?;
        packet.strike_from_greeting();
        if self.shared.rules.hides_bulk {
            packet.strike_bulk_from_greeting();
        }
        let mut out = Vec::new();
        loop {
            if !self.is_silent() && !self.mute.load(Ordering::SeqCst) {
                packet.append_to(&mut out);
            }
            if server.buffer().is_empty() && !out.is_empty() {
                deliver(std::mem::take(&mut out))?;
            }
            packet = Packet::read(&mut server)?;
            if self.shared.rules.spoiled_login == Some(self.id) {
                packet.spoil_challenge();
            }
            match self.follow(&packet) {
                Some(Fault::CutAt(_) | Fault::LoseReply) => return Ok(()),
                Some(Fault::Error { code, .. }) => packet = Packet::error(packet.sequence, code),
                _ => {}
            }
        }
    }

    /// If `packet` completes a reply, ends the query and returns its fault.
    fn follow(&self, packet: &Packet) -> Option<Fault> {
        let mut pending = self.pending.lock().unwrap();
        let reply = &mut pending.as_mut()?.reply;
        // A faulted LOAD DATA LOCAL would wait for ever for a file that the client was never asked for.
        let stuck = self.mute.load(Ordering::SeqCst)
            && matches!((*reply, &packet.body[..]), (Reply::Start, [0xfb, ..]));
        if reply.ends_with(&packet.body) || stuck {
            self.finish(&mut pending)
        } else {
            None
        }
    }

    fn finish(&self, pending: &mut Option<Pending>) -> Option<Fault> {
        let Pending { event, fault, .. } = pending.take()?;
        if let Some(event) = event {
            self.shared.traffic.lock().unwrap().end(event);
        }
        fault
    }
}
