//! Ways to get between restow and its server at a chosen query, with no sleeping and hoping.

use std::io::{self, Write};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::binary::{Restow, Run, Running};
use crate::harness::{Db, Scratch, variable};
use crate::proxy::{Action, Fault, Proxy, Query, Rules, Traffic};

/// Reached only when what a test waits for is never going to happen.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn first_seed() -> u64 {
    variable("RESTOW_SEED").map_or(1, |seed| seed.parse().expect("RESTOW_SEED is a number"))
}

/// Prints what a seeded test got through. Unlike `println!`, this gets past the test runner's capture.
pub fn tally(line: String) {
    let _ = io::stderr().write_all((line + "\n").as_bytes());
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A target behind a recording proxy. Use the `Db` it was made from to look at the server.
pub struct Proxied {
    pub proxy: Proxy,
    db: Db,
}

impl Proxied {
    pub fn new(db: &Db, rules: Rules) -> Proxied {
        let proxy = rules.record().start(db.port);
        Proxied {
            db: db.via(db.through(proxy.port())),
            proxy,
        }
    }

    pub fn watching(db: &Db) -> Proxied {
        Proxied::new(db, Rules::default())
    }

    pub fn hooked(db: &Db, hook: impl Fn(&Query) -> Action + Send + Sync + 'static) -> Proxied {
        Proxied::new(db, Rules::default().on_query(hook))
    }

    pub fn traffic(&self) -> Traffic {
        self.proxy.traffic()
    }
}

impl Deref for Proxied {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

/// A hook that breaks the first query for which `choose` has a fault, and no other.
pub fn once(choose: impl Fn(&Query) -> Option<Fault>) -> impl Fn(&Query) -> Action {
    let spent = AtomicBool::new(false);
    move |query| {
        choose(query)
            .filter(|_| !spent.swap(true, Ordering::SeqCst))
            .map_or(Action::Pass, Action::Break)
    }
}

/// Error `code` in place of the statement that holds `text`.
pub fn error_at(query: &Query, text: &str, code: u16) -> Option<Fault> {
    query
        .statement_with(text)
        .map(|at| Fault::Error { code, at })
}

/// A hook that holds back queries of one kind until `count` of them are waiting, and from then on none.
pub fn gather(count: usize, kind: fn(&Query) -> bool) -> impl Fn(&Query) -> Action {
    let (missing, changed) = (Mutex::new(count), Condvar::new());
    move |query| {
        if kind(query) {
            let mut missing = missing.lock().unwrap();
            *missing = missing.saturating_sub(1);
            changed.notify_all();
            // If they never gather, let all go: the test's count of them then fails.
            *changed
                .wait_timeout_while(missing, PATIENCE / 4, |missing| *missing > 0)
                .unwrap()
                .0 = 0;
        }
        Action::Pass
    }
}

/// A restore that is waiting for the answer to a query which the proxy holds back.
pub struct Paused {
    pub running: Running,
    /// The first that was held.
    pub query: Query,
    pub target: Proxied,
    release: Sender<Action>,
    /// The other queries that are held, each with the way to release it.
    others: Receiver<(Query, Sender<Action>)>,
}

impl Paused {
    /// Starts `restow restore` with what `command` adds, and holds each query that `stop` picks. If it picks
    /// none, the finished run is the error.
    pub fn try_at(
        db: &Db,
        stop: impl Fn(&Query) -> bool + Send + Sync + 'static,
        command: impl FnOnce(Restow) -> Restow,
    ) -> Result<Paused, Run> {
        let (arrive, arrived) = unbounded();
        let target = Proxied::hooked(db, move |query| {
            if !stop(query) {
                return Action::Pass;
            }
            let (release, released) = bounded(1);
            let _ = arrive.send((query.clone(), release));
            released.recv().unwrap_or(Action::Pass)
        });
        let mut running = command(target.restore()).spawn();
        wait_until("the restore pauses or ends", || {
            !arrived.is_empty() || running.is_finished()
        });
        match arrived.try_recv() {
            Ok((query, release)) => Ok(Paused {
                running,
                query,
                target,
                release,
                others: arrived,
            }),
            Err(_) => Err(running.wait()),
        }
    }

    /// Pauses at the queries that hold `text`.
    #[track_caller]
    pub fn at(db: &Db, text: &'static str, command: impl FnOnce(Restow) -> Restow) -> Paused {
        match Paused::try_at(db, move |query| query.has(text), command) {
            Ok(paused) => paused,
            Err(run) => panic!("restow never sent {text:?}\n{run}"),
        }
    }

    /// Lets every held query go, and waits for the end.
    #[track_caller]
    pub fn finish(self) -> Run {
        drop((self.release, self.others));
        self.running.wait()
    }

    /// Waits for the end with the query still held. It then never reaches the server.
    #[track_caller]
    pub fn abandon(self) -> Run {
        let run = self.running.wait();
        drop(self.target);
        run
    }

    /// Lets the other connections work on, until each is held too or has nothing to do.
    pub fn wait_for_quiet(&self) {
        let mut queries = 0;
        wait_until("the restore falls quiet", || {
            thread::sleep(Duration::from_millis(80));
            let before = std::mem::replace(&mut queries, self.target.traffic().events.len());
            before == queries
        });
    }

    /// kill -9, after which the held query meets `fate`. Returns the run and all that it had sent.
    #[track_caller]
    pub fn kill(self, fate: Action) -> (Run, Traffic) {
        let mut fates = [fate].into_iter();
        self.kill_with(|_| fates.next().unwrap_or(Action::Pass))
    }

    /// As `kill`, with a fate for each query that is held, in the order in which they came.
    #[track_caller]
    pub fn kill_with(mut self, mut fate: impl FnMut(&Query) -> Action) -> (Run, Traffic) {
        self.running.signal("KILL");
        let run = self.running.wait();
        let first = (self.query, self.release);
        for (query, release) in [first].into_iter().chain(self.others.try_iter()) {
            release.send(fate(&query)).expect("the query is held");
        }
        drop(self.others);
        let is_open = |traffic: Traffic| traffic.events.iter().any(|event| event.ended == u64::MAX);
        wait_until("the dead run's queries end", || {
            !is_open(self.target.traffic())
        });
        (run, self.target.traffic())
    }
}

/// Leaves the target as a restore at width 1 would that was killed just before the statement that holds `text`.
#[track_caller]
pub fn kill_before(db: &Db, text: &'static str, command: impl FnOnce(Restow) -> Restow) {
    let paused = Paused::at(db, text, |restore| command(restore.args(["-j", "1"])));
    let at = paused
        .query
        .statement_with(text)
        .expect("the held query has the text");
    paused.kill(Action::Break(Fault::CutAt(at))).0.exits(-9);
}

/// Restores `sql` through a proxy, checks the end state, and returns what passed.
#[track_caller]
pub fn observe(db: &Db, sql: &str, rules: Rules, args: &[&str]) -> Traffic {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", sql);
    let expected = db.reference(&script);
    let target = Proxied::new(db, rules);
    db.assert_restores(target.restore().args(args).arg(&script), &expected);
    target.traffic()
}
