//! A loopback TCP proxy before a real server: it delays, observes, rewrites and breaks the traffic.
//!
//! It understands just enough of the protocol to see where a query and its reply begin and end. Every client
//! talks plain text through it, because it strikes TLS and compression from the handshake.

mod fault;
mod link;
mod owner;
mod traffic;
mod wire;

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use fault::{Action, Dice, Fault};
pub use owner::Owner;
pub use traffic::{Event, Query, Traffic};

type Hook = Box<dyn Fn(&Query) -> Action + Send + Sync>;

/// What a proxy does to the traffic. The default passes it on and counts it.
#[derive(Default)]
pub struct Rules {
    round_trip: Duration,
    bytes_per_second: Option<u32>,
    owner: Option<Owner>,
    hook: Option<Hook>,
    record: bool,
    hides_bulk: bool,
    spoiled_login: Option<usize>,
}

impl Rules {
    /// Adds this much to every round trip. Bytes queue behind each other, so bandwidth is not capped.
    pub fn round_trip(self, round_trip: Duration) -> Self {
        Self { round_trip, ..self }
    }

    /// Lets each session send this much. It is a model of a server that has a core for every session.
    pub fn bytes_per_second(self, rate: u32) -> Self {
        Self {
            bytes_per_second: Some(rate),
            ..self
        }
    }

    /// Makes every CREATE TABLE pass through one DDL owner.
    pub fn owner(self, owner: Owner) -> Self {
        Self {
            owner: Some(owner),
            ..self
        }
    }

    /// Decides the fate of each query. The hook runs on the query's own connection, so it may block.
    pub fn on_query(self, hook: impl Fn(&Query) -> Action + Send + Sync + 'static) -> Self {
        Self {
            hook: Some(Box::new(hook)),
            ..self
        }
    }

    /// Makes the login challenge of this connection end in another byte, so the right password fails.
    pub fn spoil_login(self, connection: usize) -> Self {
        Self {
            spoiled_login: Some(connection),
            ..self
        }
    }

    /// Keeps clients from learning that MariaDB takes bulk requests.
    pub fn hide_bulk(self) -> Self {
        Self {
            hides_bulk: true,
            ..self
        }
    }

    /// Keeps every query in [`Traffic::events`].
    pub fn record(self) -> Self {
        Self {
            record: true,
            ..self
        }
    }

    /// Listens on a free loopback port, before the server on `server_port`.
    pub fn start(self, server_port: u16) -> Proxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind the proxy");
        let port = listener.local_addr().expect("the proxy's address").port();
        let shared = Arc::new(Shared {
            rules: self,
            server_port,
            traffic: Mutex::default(),
            links: Mutex::default(),
            silent: AtomicBool::new(false),
            closed: AtomicBool::new(false),
        });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || accept(&listener, &shared)
        });
        Proxy {
            port,
            shared,
            acceptor: Some(acceptor),
        }
    }
}

struct Shared {
    rules: Rules,
    server_port: u16,
    traffic: Mutex<Traffic>,
    /// The open connections, by number, so that they can be cut from outside.
    links: Mutex<HashMap<usize, Arc<Sockets>>>,
    silent: AtomicBool,
    closed: AtomicBool,
}

struct Sockets {
    client: TcpStream,
    server: TcpStream,
}

impl Sockets {
    fn cut(&self) {
        // Either side may be closed already.
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

/// A running proxy. Dropping it cuts every connection and closes the port.
pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

impl Proxy {
    pub fn port(&self) -> u16 {
        self.port
    }

    /// What has passed so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.traffic.lock().unwrap().clone()
    }

    /// Cuts every open connection. New ones are still accepted.
    pub fn cut_all(&self) {
        self.shared
            .links
            .lock()
            .unwrap()
            .values()
            .for_each(|sockets| sockets.cut());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // `accept` has no timeout: one last connection wakes it.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            let _ = self.acceptor.take().map(JoinHandle::join);
        }
        self.cut_all();
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for client in listener.incoming().flatten() {
        if shared.closed.load(Ordering::SeqCst) {
            return;
        }
        // While the server is down, its clients see their connection closed.
        let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, shared.server_port)) else {
            continue;
        };
        let sockets = Arc::new(Sockets { client, server });
        let id = shared.traffic.lock().unwrap().connected();
        shared
            .links
            .lock()
            .unwrap()
            .insert(id, Arc::clone(&sockets));
        let shared = Arc::clone(shared);
        thread::spawn(move || {
            link::serve(id, &sockets, &shared);
            shared.links.lock().unwrap().remove(&id);
        });
    }
}
