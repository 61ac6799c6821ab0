//! Works out where to connect and as whom, from the environment, a URL and the flags.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use restow::{Connection, Problem, SslMode};

use super::flags::{Flags, Protocol};
use super::usage;
use super::words::{PASSWORD, Setting, named};

/// Where the packages of the common systems put it.
const SOCKETS: [&str; 5] = [
    "/run/mysqld/mysqld.sock",
    "/var/run/mysqld/mysqld.sock",
    "/var/lib/mysql/mysql.sock",
    "/run/mysql/mysql.sock",
    "/tmp/mysql.sock",
];

pub fn from_environment() -> Vec<Setting> {
    let variables = [
        ("MYSQL_HOST", "--host"),
        ("MYSQL_TCP_PORT", "--port"),
        ("MYSQL_UNIX_PORT", "--socket"),
        ("MYSQL_PWD", PASSWORD),
    ];
    let set = |(variable, flag)| {
        std::env::var(variable)
            .ok()
            .filter(|value| !value.is_empty())
            .map(|value| (flag, Some(value)))
    };
    variables.into_iter().filter_map(set).collect()
}

/// No error shows the URL, which may hold a password.
pub fn from_url(text: &str) -> Result<Vec<Setting>, Problem> {
    let wrong = |cause: &dyn std::fmt::Display| {
        usage(format!(
            "--url is not mysql://user:password@host:port/database: {cause}"
        ))
    };
    let url = url::Url::parse(text).map_err(|error| wrong(&error))?;
    if !["mysql", "mariadb", "tidb"].contains(&url.scheme()) || url.cannot_be_a_base() {
        return Err(wrong(&"it starts differently"));
    } else if url.fragment().is_some() || url.path().contains('@') {
        return Err(wrong(
            &"write # / ? and @ in the password as %23 %2F %3F and %40",
        ));
    }
    let port = url.port().map(|port| port.to_string());
    let parts = [
        ("--host", url.host_str()),
        ("--port", port.as_deref()),
        ("--user", Some(url.username())),
        (PASSWORD, url.password()),
        ("--database", url.path().strip_prefix('/')),
    ];
    let decoded = |text: &str| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
    let mut settings: Vec<Setting> = parts
        .into_iter()
        .filter_map(|(name, part)| Some((name, decoded(part.filter(|part| !part.is_empty())?))))
        .collect();
    for (key, value) in url.query_pairs() {
        let flag =
            named(&key).filter(|flag| flag.long.starts_with("--ssl-") || flag.long == "--socket");
        settings.push((
            flag.ok_or_else(|| wrong(&"only socket and the ssl options can follow the ?"))?
                .long,
            Some(value.into()),
        ));
    }
    Ok(settings)
}

/// `given` are the flags of the command line alone, which decide between TCP and a socket.
pub fn resolve(flags: &Flags, given: &Flags, prompts: bool) -> Result<Connection, Problem> {
    let mut connection = Connection::default();
    let login = || {
        nix::unistd::User::from_uid(nix::unistd::geteuid())
            .ok()
            .flatten()
            .map(|user| user.name)
    };
    connection.user = flags
        .user
        .clone()
        .or_else(login)
        .or_else(|| std::env::var("USER").ok())
        .unwrap_or("root".into());
    connection.ssl_mode = flags.ssl_mode.unwrap_or(if flags.ssl_ca.is_some() {
        SslMode::VerifyCa
    } else {
        SslMode::Preferred
    });
    connection.ssl_ca = flags.ssl_ca.clone();
    connection.ssl_identity = match (flags.ssl_cert.clone(), flags.ssl_key.clone()) {
        (None, Some(_)) => return Err(usage("--ssl-key needs --ssl-cert")),
        (certificate, key) => {
            certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate)))
        }
    };
    connection.cleartext_plugin = flags.enable_cleartext_plugin;
    connection.server_public_key = flags.server_public_key_path.clone();

    let host = flags
        .host
        .as_deref()
        .filter(|host| !host.is_empty())
        .unwrap_or("localhost");
    let wants_tls = flags.ssl_mode.is_some_and(|mode| mode >= SslMode::Required);
    let names_socket =
        given.socket.is_some() && given.host.as_deref().is_none_or(|host| host == "localhost");
    let protocol = match given.protocol {
        None if names_socket => Some(Protocol::Socket),
        None if host != "localhost" || given.port.is_some() || wants_tls => Some(Protocol::Tcp),
        _ => flags.protocol,
    };
    let is_socket =
        |path: &&str| std::fs::metadata(path).is_ok_and(|meta| meta.file_type().is_socket());
    connection.socket = flags
        .socket
        .clone()
        .or_else(|| SOCKETS.into_iter().find(is_socket).map(PathBuf::from));
    connection
        .socket
        .take_if(|_| protocol == Some(Protocol::Tcp));
    match (&connection.socket, protocol) {
        (Some(_), _) if wants_tls => {
            return Err(usage(
                "--ssl-mode demands TLS, which a socket does not have; connect with -h, or use --ssl-mode preferred",
            ));
        }
        (Some(_), _) => {}
        (None, Some(Protocol::Socket)) => {
            return Err(usage("no socket was found; name it with -S"));
        }
        (None, _) => {
            connection.hosts = host
                .split(',')
                .map(|host| with_port(host.trim(), flags.port.unwrap_or(3306)))
                .collect::<Result<_, _>>()?
        }
    }
    let uses_tls = connection.socket.is_none() && connection.ssl_mode != SslMode::Disabled;
    for path in [&flags.ssl_ca, &flags.ssl_cert, &flags.ssl_key]
        .into_iter()
        .flatten()
        .filter(|_| uses_tls)
    {
        read(path)?;
    }
    connection.password = password(flags, prompts)?
        .filter(|password| !password.is_empty())
        .map(Into::into);
    Ok(connection)
}

fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    super::read_small(path)
        .map_err(|error| usage(format!("cannot read {}: {error}", path.display())))
}

fn password(flags: &Flags, prompts: bool) -> Result<Option<String>, Problem> {
    if prompts {
        let no_terminal = |_| {
            usage(
                "-p asks for the password on a terminal, and there is none; use --password-file or an option file",
            )
        };
        return rpassword::prompt_password("Enter password: ")
            .map(Some)
            .map_err(no_terminal);
    }
    let Some(path) = &flags.password_file else {
        return Ok(flags.password.clone());
    };
    Ok(String::from_utf8_lossy(&read(path)?)
        .trim_start_matches('\u{FEFF}')
        .lines()
        .next()
        .map(Into::into))
}

/// Reads `name`, `name:port`, `::1` or `[::1]:port`.
fn with_port(host: &str, default: u16) -> Result<(String, u16), Problem> {
    let (name, port) = match host.rsplit_once(':') {
        Some((name, port)) if name.ends_with(']') || !name.contains([':', '[']) => {
            (name, port.parse().ok())
        }
        _ => (host, Some(default)),
    };
    let name = name.trim_start_matches('[').trim_end_matches(']');
    let valid = port.filter(|_| !name.is_empty() && !name.contains(['@', '/']));
    valid
        .map(|port| (name.into(), port))
        .ok_or_else(|| usage("--host takes names or addresses, each with an optional :PORT"))
}

#[cfg(test)]
mod tests {
    use super::with_port;

    #[test]
    fn hosts_may_carry_a_port() {
        for (text, name, port) in [
            ("db", "db", 1),
            ("db:2", "db", 2),
            ("::1", "::1", 1),
            ("[::1]", "::1", 1),
            ("[::1]:2", "::1", 2),
        ] {
            assert_eq!(with_port(text, 1), Ok((name.into(), port)));
        }
        assert!(with_port("db:x", 1).is_err() && with_port("", 1).is_err());
    }
}
