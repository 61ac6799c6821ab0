//! Opens connections: the choice of host and address, TLS, and the timeout on logging in.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use mysql::{ClientIdentity, Compression, DriverError, Opts, OptsBuilder, SslOpts};

use super::codes;
use super::connection::{BulkRequests, Connection};
use super::error::DbError;
use super::handshake::{Handshake, shake_hands};
use super::mutex::lock;
use super::watchdog::Watchdog;
use crate::options::{Connection as ConnectionOptions, SslMode, Stop};

/// For one address, the login included. The driver's own timeout ends when TCP has connected.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After a signal, a login is given up once it has taken this long. Cleaning up may need a quick one.
const CONNECT_TIMEOUT_WHEN_STOPPING: Duration = Duration::from_secs(1);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// For this long after a host has failed, the others are tried before it.
const FAILED_HOST_PENALTY: Duration = Duration::from_secs(30);
/// How often a login is tried again when the driver may have failed it by chance.
const LOGIN_RETRIES: u32 = 2;
const TCP_KEEPALIVE_MILLISECONDS: u32 = 30_000;
/// The highest `max_allowed_packet` that a server can have.
const LARGEST_PACKET: usize = 1 << 30;

pub const NO_COMMON_CIPHER: &str = "restow speaks TLS 1.3, and TLS 1.2 with ECDHE and AES-GCM or ChaCha20, \
    and the server offers none of these; add one to its tls_version or ssl_cipher";

pub struct Connector {
    options: ConnectionOptions,
    stop: Stop,
    watchdog: Arc<Watchdog>,
    next_host: AtomicUsize,
    /// For each host, when connecting to it last failed.
    failed_at: Mutex<Vec<Option<Instant>>>,
    /// With `--ssl-mode preferred`, the only host has been found to lack a TLS that restow speaks, so it is not asked again.
    server_lacks_tls: AtomicBool,
    has_logged_in: AtomicBool,
}

impl Connector {
    pub fn new(options: &ConnectionOptions, stop: &Stop) -> io::Result<Connector> {
        Ok(Connector {
            options: options.clone(),
            stop: stop.clone(),
            watchdog: Watchdog::start()?,
            next_host: AtomicUsize::new(0),
            failed_at: Mutex::new(vec![None; options.hosts.len()]),
            server_lacks_tls: AtomicBool::new(false),
            has_logged_in: AtomicBool::new(false),
        })
    }

    /// The watchdog of every connection that this connector opens.
    pub fn watchdog(&self) -> &Watchdog {
        &self.watchdog
    }

    /// Where it connects to, for messages.
    pub fn target(&self) -> String {
        if self.hosts().is_empty()
            && let Some(socket) = &self.options.socket
        {
            return socket.display().to_string();
        }
        let hosts: Vec<String> = self
            .hosts()
            .iter()
            .map(|(host, port)| format!("{}:{port}", bracket_ipv6(host)))
            .collect();
        hosts.join(", ")
    }

    /// The names and ports of the hosts. There are none if it connects through a Unix socket.
    pub fn hosts(&self) -> &[(String, u16)] {
        &self.options.hosts
    }

    /// Connects to the next host in turn that answers, or to the socket if no host is given.
    pub fn open(&self) -> Result<Connection, DbError> {
        if self.hosts().is_empty() {
            return self.open_socket();
        }
        first_reachable(self.hosts_in_turn(), |index| {
            let result = self.open_host(index);
            if result.is_err() {
                lock(&self.failed_at)[index] = Some(Instant::now());
            }
            result
        })
    }

    /// Connects to the host at `index` in [`Connector::hosts`].
    pub fn open_host(&self, index: usize) -> Result<Connection, DbError> {
        let (host, port) = &self.hosts()[index];
        first_reachable(self.routes_to(host, *port)?, |route| self.open_tcp(route))
    }

    fn open_socket(&self) -> Result<Connection, DbError> {
        let Some(socket) = &self.options.socket else {
            return Err(DbError::Setup("no host or socket is given".into()));
        };
        let route = self.driver_options().socket(Some(socket.to_string_lossy()));
        self.log_in(route).map_err(LoginFailure::into_error)
    }

    fn open_tcp(&self, route: OptsBuilder) -> Result<Connection, DbError> {
        let failure = match self.log_in(route.clone().ssl_opts(self.tls_options())) {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        if self.options.ssl_mode != SslMode::Preferred {
            return Err(failure.into_error());
        }
        match failure {
            LoginFailure::NoTls => {}
            // The client would have encrypted this login, so a password must not go as it is.
            LoginFailure::Other(error)
                if error.has_no_common_cipher() && !self.options.cleartext_plugin =>
            {
                if !self.server_lacks_tls.load(Ordering::Relaxed) {
                    log::warn!(
                        "going on without encryption, as --ssl-mode preferred allows: {NO_COMMON_CIPHER}"
                    );
                }
            }
            failure => return Err(failure.into_error()),
        }
        self.server_lacks_tls
            .store(self.hosts().len() == 1, Ordering::Relaxed);
        self.log_in(route).map_err(LoginFailure::into_error)
    }

    /// The indexes of the hosts in round-robin order, with those that failed recently at the end.
    fn hosts_in_turn(&self) -> Vec<usize> {
        let count = self.hosts().len();
        let first = self.next_host.fetch_add(1, Ordering::Relaxed);
        let mut order: Vec<usize> = (0..count).map(|offset| (first + offset) % count).collect();
        let failed_at = lock(&self.failed_at);
        order.sort_by_cached_key(|&index| {
            failed_at[index].is_some_and(|at| at.elapsed() < FAILED_HOST_PENALTY)
        });
        order
    }

    /// The ways to reach one host, in the order to try them. Left to itself, the driver would try only the
    /// first address of a name.
    fn routes_to(&self, host: &str, port: u16) -> Result<Vec<OptsBuilder>, DbError> {
        let addresses: Vec<SocketAddr> = (host, port)
            .to_socket_addrs()
            .map_err(|error| DbError::Network(error.to_string()))?
            .collect();
        let route_to = |name: &str| {
            self.driver_options()
                .ip_or_hostname(Some(bracket_ipv6(name)))
                .tcp_port(port)
        };
        if !self.verifies_certificate() {
            return Ok(addresses
                .iter()
                .map(|address| route_to(&address.ip().to_string()))
                .collect());
        }

        // The certificate is checked against the name, so the driver must be given the name. It does try
        // every address if it also has a local address to bind to.
        let mut routes = vec![route_to(host)];
        if addresses.len() > 1 {
            for local in [
                IpAddr::V4(Ipv4Addr::UNSPECIFIED),
                IpAddr::V6(Ipv6Addr::UNSPECIFIED),
            ] {
                routes.push(route_to(host).bind_address(Some((local, 0))));
            }
        }
        Ok(routes)
    }

    /// The options that do not depend on the address.
    fn driver_options(&self) -> OptsBuilder {
        let options = &self.options;
        OptsBuilder::new()
            .user(Some(&options.user))
            .pass(options.password.as_ref().map(|password| &password.0))
            .enable_cleartext_plugin(options.cleartext_plugin)
            .server_key_path(options.server_public_key.clone())
            // Behind a tunnel, the socket that the server names may be another server's.
            .prefer_socket(false)
            // This saves the driver a query. The planner checks sizes against the server's own limit.
            .max_allowed_packet(Some(LARGEST_PACKET))
            .tcp_connect_timeout(Some(self.connect_timeout()))
            .tcp_keepalive_time_ms(Some(TCP_KEEPALIVE_MILLISECONDS))
            .compress(options.compress.then(Compression::default))
    }

    fn connect_timeout(&self) -> Duration {
        self.options
            .connect_timeout
            .unwrap_or(DEFAULT_CONNECT_TIMEOUT)
    }

    fn verifies_certificate(&self) -> bool {
        self.options.ssl_mode >= SslMode::VerifyCa
    }

    fn tls_options(&self) -> Option<SslOpts> {
        if self.options.ssl_mode == SslMode::Disabled
            || self.server_lacks_tls.load(Ordering::Relaxed)
        {
            return None;
        }
        let identity = self
            .options
            .ssl_identity
            .clone()
            .map(|(certificate, key)| ClientIdentity::new(certificate, key));
        let tls = SslOpts::default().with_client_identity(identity);
        if self.verifies_certificate() {
            Some(tls.with_root_cert_path(self.options.ssl_ca.clone()))
        } else {
            Some(tls.with_danger_accept_invalid_certs(true))
        }
    }

    /// The driver drops a zero byte at the end of the server's random challenge, so it fails one login in 256
    /// with ed25519, which is then denied, and with parsec, whose challenge it then cannot parse.
    fn log_in(&self, route: OptsBuilder) -> Result<Connection, LoginFailure> {
        let mut retries_left = LOGIN_RETRIES;
        loop {
            match self.log_in_once(route.clone()) {
                Ok(connection) => {
                    self.has_logged_in.store(true, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(failure) if retries_left > 0 && self.is_worth_retrying(&failure) => {
                    retries_left -= 1;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    fn is_worth_retrying(&self, failure: &LoginFailure) -> bool {
        match failure {
            LoginFailure::NoTls => false,
            LoginFailure::NotUnderstood => true,
            // Until the password has worked it may be wrong, and each try may count towards locking the account.
            LoginFailure::Other(error) => {
                error.is(codes::ACCESS_DENIED_ERROR) && self.has_logged_in.load(Ordering::Relaxed)
            }
        }
    }

    /// Connects on a thread of its own, since nothing can interrupt the driver's handshake.
    fn log_in_once(&self, route: OptsBuilder) -> Result<Connection, LoginFailure> {
        // The driver's request for TLS leaves MariaDB's own capabilities out. The server then refuses every bulk
        // request, with the same error by which `takes_bulk` knows one.
        let bulk = match Opts::from(route.clone()).get_ssl_opts() {
            Some(_) => BulkRequests::Unavailable,
            None => BulkRequests::Untried,
        };
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let connect = move || {
            // If the caller has given up, the connection is dropped here.
            let _ = sender.send(shake_hands(route));
        };
        // On a host that allows no more threads, a login without a timeout is better than none.
        match std::thread::Builder::new().spawn(connect.clone()) {
            Ok(_) => drop(connect),
            Err(_) => connect(),
        }

        let started = Instant::now();
        loop {
            match receiver.recv_timeout(STOP_CHECK_INTERVAL) {
                Ok(Handshake::Done(driver)) => {
                    return Ok(Connection::new(*driver, bulk, &self.watchdog));
                }
                Ok(Handshake::Failed(mysql::Error::DriverError(DriverError::TlsNotSupported))) => {
                    return Err(LoginFailure::NoTls);
                }
                Ok(Handshake::Failed(error)) => return Err(LoginFailure::Other(error.into())),
                Ok(Handshake::NotUnderstood) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(LoginFailure::NotUnderstood);
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.stop.requested().is_some() && started.elapsed() > CONNECT_TIMEOUT_WHEN_STOPPING
            {
                return Err(LoginFailure::network("stopped"));
            }
            if started.elapsed() > self.connect_timeout() {
                let seconds = self.connect_timeout().as_secs();
                return Err(LoginFailure::network(format!(
                    "no answer within {seconds} seconds"
                )));
            }
        }
    }
}

enum LoginFailure {
    /// TLS was asked for, and the server does not offer it.
    NoTls,
    /// The driver could not parse what the server sent.
    NotUnderstood,
    Other(DbError),
}

impl LoginFailure {
    fn network(cause: impl Into<String>) -> LoginFailure {
        LoginFailure::Other(DbError::Network(cause.into()))
    }

    fn into_error(self) -> DbError {
        match self {
            LoginFailure::NoTls => {
                DbError::Setup("the server does not offer TLS, and --ssl-mode demands it".into())
            }
            LoginFailure::NotUnderstood => {
                DbError::Network("what answered does not speak the MySQL protocol".into())
            }
            LoginFailure::Other(error) => error,
        }
    }
}

fn bracket_ipv6(host: &str) -> String {
    if host.contains(':') {
        format!("[{host}]")
    } else {
        host.to_owned()
    }
}

/// Tries each candidate in order, but only while the network is at fault: a refused login would be refused
/// everywhere. If none can be reached, it gives the first one's error.
fn first_reachable<T>(
    candidates: Vec<T>,
    mut open: impl FnMut(T) -> Result<Connection, DbError>,
) -> Result<Connection, DbError> {
    let mut first_error = None;
    for candidate in candidates {
        match open(candidate) {
            Err(error @ DbError::Network(_)) => {
                first_error.get_or_insert(error);
            }
            result => return result,
        }
    }
    Err(first_error.unwrap_or_else(|| DbError::Network("the name has no address".into())))
}
