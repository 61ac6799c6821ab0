//! Works out from the flags where to connect, and as whom.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{User, geteuid};
use restow::{Connection, Password, Problem, SslMode};

use super::flag_values;
use super::flags::{Compression, Flags, Protocol};
use super::settings::{Settings, Value};
use super::small_file;
use super::usage::usage_error;

const DEFAULT_HOST: &str = "localhost";
const DEFAULT_PORT: u16 = 3306;
/// Where the packages of the common systems put the server's socket.
const USUAL_SOCKETS: [&str; 5] = [
    "/run/mysqld/mysqld.sock",
    "/var/run/mysqld/mysqld.sock",
    "/var/lib/mysql/mysql.sock",
    "/run/mysql/mysql.sock",
    "/tmp/mysql.sock",
];

/// Everything but the password. `flags` are those of `merged`, which has all sources; `command_line` has the last
/// word on TCP against a socket.
pub fn resolve(
    flags: &Flags,
    merged: &Settings,
    command_line: &Settings,
) -> Result<Connection, Problem> {
    let mut connection = Connection::default();
    connection.user = flags.user.clone().unwrap_or_else(login_name);
    let asked_ssl_mode = asked_ssl_mode(merged, command_line);
    connection.ssl_mode = match asked_ssl_mode {
        Some(mode) => mode,
        None if flags.ssl_ca.is_some() => SslMode::VerifyCa,
        None => SslMode::Preferred,
    };
    connection.ssl_ca = flags.ssl_ca.clone();
    if let Some(certificate) = &flags.ssl_cert {
        // One PEM file can hold both the certificate and its key.
        let key = flags.ssl_key.as_ref().unwrap_or(certificate);
        connection.ssl_identity = Some((certificate.clone(), key.clone()));
    } else if flags.ssl_key.is_some() {
        return Err(usage_error("--ssl-key needs --ssl-cert"));
    }
    connection.cleartext_plugin = flags.enable_cleartext_plugin;
    connection.server_public_key = flags.server_public_key_path.clone();
    connection.compress =
        flags.compress || flags.compression_algorithms == Some(Compression::Wanted);
    // For this and for the port, the client takes 0 to mean the default.
    if let Some(seconds @ 1..) = flags.connect_timeout {
        connection.connect_timeout = Some(Duration::from_secs(seconds.into()));
    }

    connection.socket = choose_socket(flags, asked_ssl_mode, command_line)?;
    if connection.socket.is_some() {
        return Ok(connection);
    }
    // MariaDB's client long took this for a wish. In an option file it stays one, since it is there for every server.
    if command_line.contains("--ssl") && connection.ssl_mode == SslMode::Preferred {
        connection.ssl_mode = SslMode::Required;
    }
    let default_port = flags.port.filter(|&port| port > 0).unwrap_or(DEFAULT_PORT);
    for host in host_list(flags).split(',') {
        let address = parse_address(host.trim(), default_port)?;
        connection.hosts.push((address.host, address.port));
    }
    if connection.ssl_mode != SslMode::Disabled {
        check_tls_files_are_readable(flags)?;
    }
    Ok(connection)
}

fn login_name() -> String {
    if let Ok(Some(user)) = User::from_uid(geteuid()) {
        return user.name;
    }
    std::env::var("USER").unwrap_or_else(|_| "root".into())
}

fn host_list(flags: &Flags) -> &str {
    match flags.host.as_deref() {
        None | Some("") => DEFAULT_HOST,
        Some(hosts) => hosts,
    }
}

/// MariaDB's client has switches where MySQL's has `--ssl-mode`. Each changes what those before it have left.
fn asked_ssl_mode(settings: &Settings, command_line: &Settings) -> Option<SslMode> {
    // An option file's switch is there for every server, so it gives way to anything that is said of TLS.
    let may_switch_off = command_line.contains("--skip-ssl")
        || command_line.turns_off("--ssl")
        || !["--ssl-mode", "--ssl-ca", "--ssl-cert"]
            .iter()
            .any(|flag| settings.contains(flag));
    let mut mode = None;
    for setting in settings.all() {
        match (setting.name, &setting.value) {
            ("--ssl-mode", Value::Text(text)) => mode = flag_values::parse_ssl_mode(text).ok(),
            ("--skip-ssl", Value::Bare) | ("--ssl", Value::Off) if may_switch_off => {
                mode = Some(SslMode::Disabled)
            }
            ("--ssl", Value::Bare) | ("--skip-ssl", Value::Off) => {
                mode.take_if(|mode| *mode == SslMode::Disabled);
            }
            ("--ssl-verify-server-cert", _) if !settings.turns_off(setting.name) => {
                mode = Some(SslMode::VerifyIdentity);
            }
            _ => {}
        }
    }
    mode
}

fn demands_tls(ssl_mode: Option<SslMode>) -> bool {
    ssl_mode >= Some(SslMode::Required)
}

/// `None` means a socket if there is one, and otherwise TCP. A socket or port on the command line says
/// how the user wants to connect. In an option file it does not, since those commonly hold both.
fn choose_protocol(
    flags: &Flags,
    ssl_mode: Option<SslMode>,
    command_line: &Settings,
) -> Option<Protocol> {
    if command_line.contains("--protocol") {
        return flags.protocol;
    }
    let host_on_command_line = command_line.value("--host").unwrap_or(DEFAULT_HOST);
    if command_line.contains("--socket") && host_on_command_line == DEFAULT_HOST {
        return Some(Protocol::Socket);
    }
    if host_list(flags) != DEFAULT_HOST || command_line.contains("--port") || demands_tls(ssl_mode)
    {
        return Some(Protocol::Tcp);
    }
    flags.protocol
}

/// The socket to connect to, or `None` for TCP.
fn choose_socket(
    flags: &Flags,
    ssl_mode: Option<SslMode>,
    command_line: &Settings,
) -> Result<Option<PathBuf>, Problem> {
    let protocol = choose_protocol(flags, ssl_mode, command_line);
    if protocol == Some(Protocol::Tcp) {
        return Ok(None);
    }
    let socket = flags.socket.clone().or_else(find_usual_socket);
    if socket.is_some() && demands_tls(ssl_mode) {
        return Err(usage_error(
            "--ssl-mode demands TLS, which a socket does not have; connect with -h, or use --ssl-mode preferred",
        ));
    }
    if socket.is_none() && protocol == Some(Protocol::Socket) {
        return Err(usage_error("no socket was found; name it with -S"));
    }
    Ok(socket)
}

fn find_usual_socket() -> Option<PathBuf> {
    for path in USUAL_SOCKETS {
        if let Ok(metadata) = std::fs::metadata(path)
            && metadata.file_type().is_socket()
        {
            return Some(path.into());
        }
    }
    None
}

struct Address {
    host: String,
    port: u16,
}

/// Reads `name`, `name:port`, `::1` or `[::1]:port`.
fn parse_address(text: &str, default_port: u16) -> Result<Address, Problem> {
    let wrong_host = || usage_error("--host takes names or addresses, each with an optional :PORT");
    let mut host = text;
    let mut port = default_port;
    // The last colon of an IPv6 address does not start a port.
    if let Some((before, after)) = text.rsplit_once(':')
        && (before.ends_with(']') || !before.contains([':', '[']))
    {
        host = before;
        port = after.parse().map_err(|_| wrong_host())?;
    }
    let host = host.trim_start_matches('[').trim_end_matches(']');
    if host.is_empty() || host.contains(['@', '/']) {
        return Err(wrong_host());
    }
    Ok(Address {
        host: host.to_owned(),
        port,
    })
}

/// A mistyped path is wrong usage. Left to the driver, it would look like a failed connection.
fn check_tls_files_are_readable(flags: &Flags) -> Result<(), Problem> {
    let paths = [&flags.ssl_ca, &flags.ssl_cert, &flags.ssl_key];
    for path in paths.into_iter().flatten() {
        read_text(path)?;
    }
    Ok(())
}

pub fn prompt_for_password() -> Result<Option<Password>, Problem> {
    match rpassword::prompt_password("Enter password: ") {
        Ok(text) => Ok(password_unless_empty(&text)),
        Err(_) => Err(usage_error(
            "-p asks for the password on a terminal, and there is none; use --password-file or an option file",
        )),
    }
}

/// The password from `--password-file` or `--password`.
pub fn given_password(flags: &Flags) -> Result<Option<Password>, Problem> {
    if let Some(path) = &flags.password_file {
        let text = read_text(path)?;
        return Ok(text.lines().next().and_then(password_unless_empty));
    }
    Ok(flags.password.as_deref().and_then(password_unless_empty))
}

fn password_unless_empty(text: &str) -> Option<Password> {
    if text.is_empty() {
        return None;
    }
    Some(text.to_owned().into())
}

fn read_text(path: &Path) -> Result<String, Problem> {
    small_file::read_text(path)
        .map_err(|error| usage_error(format!("cannot read {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::parse_address;

    #[test]
    fn hosts_may_carry_a_port() {
        for (text, host, port) in [
            ("db", "db", 1),
            ("db:2", "db", 2),
            ("::1", "::1", 1),
            ("[::1]", "::1", 1),
            ("[::1]:2", "::1", 2),
        ] {
            let address = parse_address(text, 1).unwrap();
            assert_eq!(address.host, host);
            assert_eq!(address.port, port);
        }
        assert!(parse_address("db:x", 1).is_err());
        assert!(parse_address("", 1).is_err());
    }
}
