//! Opens connections: addresses, TLS and deadlines.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mysql::{ClientIdentity, Conn, OptsBuilder, SslOpts};
use r2d2::ManageConnection;
use r2d2_mysql::MySqlConnectionManager;

use super::connection::Link;
use super::error::DbError;
use super::watch::{Lines, lock};
use crate::options::{Connection, SslMode, Stop};

/// For one address, the login included. The driver's own timeout ends when TCP has connected.
const DEADLINE: Duration = Duration::from_secs(10);
/// How long a host that failed is tried last.
const SHUNNED: Duration = Duration::from_secs(30);

pub struct Connector {
    options: Connection,
    stop: Stop,
    pub lines: Arc<Lines>,
    next_host: AtomicUsize,
    failed_at: Mutex<Vec<Option<Instant>>>,
    /// With `preferred`, the server has been found to lack TLS.
    plain: AtomicBool,
}

impl Connector {
    pub fn new(options: &Connection, stop: &Stop) -> Connector {
        Connector {
            options: options.clone(),
            stop: stop.clone(),
            lines: Lines::watched(),
            next_host: AtomicUsize::new(0),
            failed_at: Mutex::new(vec![None; options.hosts.len()]),
            plain: AtomicBool::new(false),
        }
    }

    /// Where it connects to, for messages.
    pub fn target(&self) -> String {
        let shown = |(host, port): &(String, u16)| {
            if host.contains(':') {
                format!("[{host}]:{port}")
            } else {
                format!("{host}:{port}")
            }
        };
        match &self.options.socket {
            Some(socket) if self.options.hosts.is_empty() => socket.display().to_string(),
            _ => self
                .options
                .hosts
                .iter()
                .map(shown)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    pub fn hosts(&self) -> usize {
        self.options.hosts.len()
    }

    /// Connects to the next host in turn that answers.
    pub fn open(&self) -> Result<Link, DbError> {
        if self.hosts() == 0 {
            let socket = self
                .options
                .socket
                .as_ref()
                .ok_or(DbError::Setup("no host or socket is given".into()))?;
            return self
                .attempt(self.common().socket(Some(socket.to_string_lossy())))
                .map_err(Failure::into_error);
        }
        let first = self.next_host.fetch_add(1, Ordering::Relaxed);
        let mut order: Vec<usize> = (0..self.hosts())
            .map(|i| (first + i) % self.hosts())
            .collect();
        order.sort_by_key(|&host| {
            lock(&self.failed_at)[host].is_some_and(|at| at.elapsed() < SHUNNED)
        });
        first_reachable(order, |host| {
            self.open_host(host)
                .inspect_err(|_| lock(&self.failed_at)[host] = Some(Instant::now()))
        })
    }

    /// The driver tries only a name's first address, so they are tried here.
    pub fn open_host(&self, index: usize) -> Result<Link, DbError> {
        let (host, port) = &self.options.hosts[index];
        let addresses: Vec<SocketAddr> = (host.as_str(), *port)
            .to_socket_addrs()
            .map_err(|error| DbError::Network(error.to_string()))?
            .collect();
        let named = |name: String| {
            let name = if name.contains(':') {
                format!("[{name}]")
            } else {
                name
            };
            self.common().ip_or_hostname(Some(name)).tcp_port(*port)
        };
        let mut routes: Vec<OptsBuilder> = addresses
            .iter()
            .map(|address| named(address.ip().to_string()))
            .collect();
        if self.options.ssl_mode >= SslMode::VerifyCa {
            // The certificate is checked against the name. Given a local address, the driver tries them all.
            let families = [
                IpAddr::from(Ipv4Addr::UNSPECIFIED),
                Ipv6Addr::UNSPECIFIED.into(),
            ];
            routes = vec![named(host.clone())];
            routes.extend(
                families
                    .into_iter()
                    .filter(|_| addresses.len() > 1)
                    .map(|ip| named(host.clone()).bind_address(Some((ip, 0)))),
            );
        }
        first_reachable(routes, |route| {
            let plain = self.plain.load(Ordering::Relaxed);
            match self.attempt(route.clone().ssl_opts(self.tls().filter(|_| !plain))) {
                Err(Failure::NoTls) if self.options.ssl_mode == SslMode::Preferred => {
                    self.plain.store(self.hosts() == 1, Ordering::Relaxed);
                    self.attempt(route)
                }
                result => result,
            }
            .map_err(Failure::into_error)
        })
    }

    fn common(&self) -> OptsBuilder {
        let options = &self.options;
        OptsBuilder::new()
            .user(Some(&options.user))
            .pass(options.password.as_ref().map(|password| &password.0))
            .enable_cleartext_plugin(options.cleartext_plugin)
            .server_key_path(options.server_public_key.clone())
            // Behind a tunnel, the socket that the server names may be another server's.
            .prefer_socket(false)
            // Saves a query. The planner checks sizes against the server's own limit.
            .max_allowed_packet(Some(1 << 30))
            .tcp_connect_timeout(Some(DEADLINE))
            .tcp_keepalive_time_ms(Some(30_000))
    }

    fn tls(&self) -> Option<SslOpts> {
        let verifies = self.options.ssl_mode >= SslMode::VerifyCa;
        let identity = self
            .options
            .ssl_identity
            .clone()
            .map(|(certificate, key)| ClientIdentity::new(certificate, key));
        let tls = SslOpts::default()
            .with_root_cert_path(self.options.ssl_ca.clone().filter(|_| verifies))
            .with_client_identity(identity)
            .with_danger_accept_invalid_certs(!verifies);
        (self.options.ssl_mode != SslMode::Disabled).then_some(tls)
    }

    /// Connects on a thread of its own, since nothing can interrupt the driver's handshake.
    fn attempt(&self, route: OptsBuilder) -> Result<Link, Failure> {
        let (sender, receiver) = crossbeam_channel::bounded::<mysql::Result<Conn>>(1);
        let thread = std::thread::Builder::new()
            .spawn(move || drop(sender.send(MySqlConnectionManager::new(route).connect())));
        thread.map_err(|error| Failure::Other(DbError::Network(error.to_string())))?;
        let started = Instant::now();
        let cause = loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok(Ok(conn)) => return Ok(Link::new(conn, &self.lines)),
                Ok(Err(mysql::Error::DriverError(mysql::DriverError::TlsNotSupported))) => {
                    return Err(Failure::NoTls);
                }
                Ok(Err(error)) => return Err(Failure::Other(error.into())),
                Err(error) if error.is_disconnected() => {
                    break "what answered does not speak the MySQL protocol";
                }
                Err(_)
                    if self.stop.requested().is_some()
                        && started.elapsed() > Duration::from_secs(1) =>
                {
                    break "stopped";
                }
                Err(_) if started.elapsed() > DEADLINE => break "no answer within 10 seconds",
                Err(_) => {}
            }
        };
        Err(Failure::Other(DbError::Network(cause.into())))
    }
}

enum Failure {
    NoTls,
    Other(DbError),
}

impl Failure {
    fn into_error(self) -> DbError {
        match self {
            Failure::NoTls => {
                DbError::Setup("the server does not offer TLS, and --ssl-mode demands it".into())
            }
            Failure::Other(error) => error,
        }
    }
}

/// Goes on to the next place only while the network is at fault.
fn first_reachable<T>(
    places: Vec<T>,
    mut open: impl FnMut(T) -> Result<Link, DbError>,
) -> Result<Link, DbError> {
    let mut first_error = None;
    for place in places {
        match open(place) {
            Err(error @ DbError::Network(_)) => first_error.get_or_insert(error),
            result => return result,
        };
    }
    Err(first_error.unwrap_or(DbError::Network("the name has no address".into())))
}
