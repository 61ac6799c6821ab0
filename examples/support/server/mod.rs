//! Throwaway MariaDB and MySQL servers for the tests and the benchmark.
//!
//! Everything here panics on failure: its callers have nothing better to do with an error.

mod build;

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder, Value};

pub use build::*;

const NODE_ACCOUNT: &str = "nobody";
const START_TIMEOUT: Duration = Duration::from_secs(180);

/// Waits for its standard input to close, which happens however the parent ends. Then it kills the last
/// process id it was sent (an empty line means none) and removes the folder in `$1`.
const WATCHDOG: &str = r#"
trap '' INT TERM HUP
pid=
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -9 "$pid"; sleep 1; fi
rm -rf "$1"
"#;

/// `/dev/shm` if it has room for several servers, else the temporary folder.
pub fn fast_folder() -> PathBuf {
    const NEEDED_KB: u64 = 4 << 20;
    let free_kb = Command::new("df")
        .args(["-Pk", "/dev/shm"])
        .output()
        .ok()
        .and_then(|df| {
            String::from_utf8_lossy(&df.stdout)
                .lines()
                .nth(1)?
                .split_whitespace()
                .nth(3)?
                .parse::<u64>()
                .ok()
        });
    if free_kb.is_some_and(|free| free >= NEEDED_KB) {
        "/dev/shm".into()
    } else {
        env::temp_dir()
    }
}

/// A loopback port that nothing listened on a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .and_then(|socket| socket.local_addr())
        .expect("a free port")
        .port()
}

/// Where a server listens and how to log in to it.
#[derive(Clone)]
pub struct Endpoint {
    pub flavor: Flavor,
    /// Whose client and dumper are used.
    pub build: Build,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
}

impl Endpoint {
    /// The same server behind a proxy on a loopback port.
    pub fn through(&self, port: u16) -> Endpoint {
        Endpoint {
            host: "127.0.0.1".into(),
            port,
            ..self.clone()
        }
    }

    pub fn as_user(&self, user: &str, password: &str) -> Endpoint {
        Endpoint {
            user: user.into(),
            password: Some(password.into()),
            ..self.clone()
        }
    }

    /// Connection flags in the spelling that the clients and restow share.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec![
            format!("-h{}", self.host),
            format!("-P{}", self.port),
            format!("-u{}", self.user),
        ];
        flags.extend(self.password.iter().map(|password| format!("-p{password}")));
        flags
    }

    /// The server's own client, set up as the reference that restow must match.
    pub fn client(&self) -> Command {
        let mut command = self.build.command("mariadb", "mysql");
        command.args(self.flags());
        command.args([
            "--binary-mode",
            "--default-character-set=utf8mb4",
            "--comments",
            "--local-infile",
        ]);
        // Some builds of the client bring a collation of their own.
        command.arg("--init-command=SET NAMES utf8mb4");
        command
    }

    /// The server's own dumper.
    pub fn dumper(&self) -> Command {
        let mut command = self.build.command("mariadb-dump", "mysqldump");
        command.args(self.flags());
        command
    }

    pub fn try_connect(&self) -> mysql::Result<Conn> {
        let options = OptsBuilder::new()
            .ip_or_hostname(Some(&self.host))
            .tcp_port(self.port)
            .user(Some(&self.user))
            .pass(self.password.as_ref())
            .prefer_socket(false);
        Conn::new(options)
    }

    pub fn connect(&self) -> Conn {
        self.try_connect()
            .unwrap_or_else(|error| panic!("cannot connect to {}: {error}", self.flavor))
    }

    /// Runs one or more statements on a new connection.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// The rows of every result of `sql` as text, with `NULL` for a null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let text = |cell: Option<Vec<u8>>| {
            cell.map_or("NULL".into(), |b| String::from_utf8_lossy(&b).into())
        };
        let mut rows = Vec::new();
        match each_row(&mut self.connect(), sql, |row| {
            rows.push(row.into_iter().map(text).collect())
        }) {
            Ok(()) => rows,
            Err(error) => panic!("{} failed `{sql}`: {error}", self.flavor),
        }
    }

    /// The first column of every row.
    #[track_caller]
    pub fn column(&self, sql: &str) -> Vec<String> {
        self.rows(sql)
            .into_iter()
            .map(|mut row| row.swap_remove(0))
            .collect()
    }

    /// The first column of the only row.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let mut column = self.column(sql);
        assert_eq!(column.len(), 1, "`{sql}` should give one row");
        column.remove(0)
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u64 {
        self.value(&format!("SELECT COUNT(*) FROM {table}"))
            .parse()
            .expect("a count")
    }
}

/// Runs `sql` and visits the raw rows of all its results, so that no statement's error is lost.
pub fn each_row(
    conn: &mut Conn,
    sql: &str,
    mut visit: impl FnMut(Vec<Option<Vec<u8>>>),
) -> mysql::Result<()> {
    let cell = |value| match value {
        Value::Bytes(bytes) => Some(bytes),
        _ => None, // the text protocol has only bytes and NULL
    };
    let mut results = conn.query_iter(sql)?;
    while let Some(result) = results.iter() {
        for row in result {
            visit(row?.unwrap().into_iter().map(cell).collect());
        }
    }
    Ok(())
}

/// A server on loopback whose `root` has no password. It and its data go when this value or the process does.
pub struct Server {
    endpoint: Endpoint,
    folder: PathBuf,
    args: Vec<String>,
    /// It is a node of a Galera cluster.
    node: Option<Node>,
    process: Option<Child>,
    watchdog: Child,
}

/// What a Galera node needs beside its arguments.
pub struct Node {
    /// It makes the cluster's data. The others get a copy when they join.
    pub is_first: bool,
    /// The folder that holds the scripts which make that copy.
    pub scripts: PathBuf,
}

impl Server {
    /// Starts a server with its data in a new folder under `parent`. `args` override the defaults.
    pub fn start(build: impl Into<Build>, parent: &Path, args: &[&str]) -> Server {
        Server::start_as(build.into(), None, parent, args)
    }

    pub fn start_node(node: Node, parent: &Path, args: &[&str]) -> Server {
        Server::start_as(Build::MariaDb, Some(node), parent, args)
    }

    fn start_as(build: Build, node: Option<Node>, parent: &Path, args: &[&str]) -> Server {
        let folder = tempfile::Builder::new()
            .prefix("restow-server-")
            .tempdir_in(parent);
        let folder = folder
            .and_then(|folder| folder.keep().canonicalize())
            .expect("a folder for the server");
        // Its own process group keeps the watchdog alive when ours is killed as a whole.
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "watchdog"])
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts");
        let endpoint = Endpoint {
            flavor: build.flavor(),
            build,
            host: "127.0.0.1".into(),
            port: 0,
            user: "root".into(),
            password: None,
        };
        let args = args.iter().map(|arg| arg.to_string()).collect();
        let mut server = Server {
            endpoint,
            folder,
            args,
            node,
            process: None,
            watchdog,
        };
        server.initialize();
        // Another process may take the port before the server binds it.
        for _ in 0..3 {
            server.endpoint.port = free_port();
            if server.launch() {
                return server;
            }
        }
        panic!("{build} did not start:\n{}", server.log());
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("sock")
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into()
    }

    /// Ends the server as `kill -9` does. Its data stays.
    pub fn kill(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            self.reap();
        }
    }

    /// Starts the server again on the same data and port, killing it first if it runs.
    pub fn restart(&mut self) {
        self.kill();
        assert!(
            self.launch(),
            "{} did not restart:\n{}",
            self.flavor,
            self.log()
        );
    }

    fn initialize(&mut self) {
        fs::create_dir(self.folder.join("tmp")).expect("the server's temporary folder");
        if let Some(node) = &self.node {
            self.prepare_node(node);
            if !node.is_first {
                return;
            }
        }
        let mut command = self.build.command("mariadb-install-db", "mysqld");
        match self.flavor {
            Flavor::MariaDb => {
                command.args(["--auth-root-authentication-method=normal", "--skip-test-db"])
            }
            Flavor::MySql => command.arg("--initialize-insecure"),
        };
        // A data folder is made for one way of comparing names.
        let is_name_case = |arg: &&String| arg.starts_with("--lower-case-table-names");
        command.args(self.args.iter().filter(is_name_case));
        self.spawn(command);
        assert!(
            self.reap(),
            "cannot make a {} data folder:\n{}",
            self.flavor,
            self.log()
        );
    }

    /// Under root, rsync would not let a joining node write its copy. So a node runs as `nobody`, who
    /// needs folders and scripts that it can reach.
    fn prepare_node(&self, node: &Node) {
        let [data, bin] = ["data", "bin"].map(|name| self.folder.join(name));
        for folder in [&data, &bin] {
            fs::create_dir(folder).expect("a folder for the node");
        }
        for script in ["wsrep_sst_common", "wsrep_sst_rsync"] {
            fs::copy(node.scripts.join(script), bin.join(script)).expect("Galera's scripts");
        }
        if nix::unistd::geteuid().is_root() {
            let owner = nix::unistd::User::from_name(NODE_ACCOUNT).ok().flatten();
            let owner = owner.expect("an account for the node").uid.as_raw();
            for folder in [&self.folder, &self.folder.join("tmp"), &data] {
                std::os::unix::fs::chown(folder, Some(owner), None).expect("a new owner");
            }
        }
    }

    /// Returns whether the server came up.
    fn launch(&mut self) -> bool {
        // A killed MySQL leaves this behind, and may then refuse to start.
        let _ = fs::remove_file(self.folder.join("sock.lock"));
        let mut command = self.build.command("mariadbd", "mysqld");
        command
            .arg("--bind-address=127.0.0.1")
            .arg(format!("--port={}", self.port));
        command.arg(format!("--socket={}", self.socket().display()));
        command.arg(format!("--pid-file={}", self.folder.join("pid").display()));
        if self.flavor == Flavor::MySql {
            // MySQL 9.5 and later have GTIDs on, and then cannot load their own dumps back.
            command.args([
                "--mysqlx=0",
                "--gtid-mode=OFF",
                "--enforce-gtid-consistency=OFF",
            ]);
        }
        command.args(&self.args);
        self.spawn(command);

        // Probe the socket, not the port: only the socket is sure to be this server's.
        let probe = OptsBuilder::new()
            .socket(self.socket().to_str())
            .user(Some("root"));
        let deadline = Instant::now() + START_TIMEOUT;
        while Instant::now() < deadline {
            if matches!(
                Conn::new(probe.clone()),
                Ok(_) | Err(mysql::Error::MySqlError(_))
            ) {
                return true;
            }
            if self
                .process
                .as_mut()
                .is_some_and(|process| !matches!(process.try_wait(), Ok(None)))
            {
                break;
            }
            thread::sleep(Duration::from_millis(50));
        }
        self.kill();
        false
    }

    fn spawn(&mut self, mut command: Command) {
        command.arg(format!("--datadir={}", self.data_folder().display()));
        command.arg(format!("--tmpdir={}", self.folder.join("tmp").display()));
        if self.build == Build::MariaDb11 {
            command.args(
                self.build
                    .base()
                    .map(|base| format!("--basedir={}", base.display())),
            );
        }
        let mut account = "root";
        if self.node.is_some() {
            account = NODE_ACCOUNT;
            let path = format!(
                "{}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                self.folder.display()
            );
            command.env("PATH", path).current_dir(&self.folder);
        }
        if nix::unistd::geteuid().is_root() {
            command.arg(format!("--user={account}"));
        }
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("log"))
            .expect("a log file");
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a log file"))
            .stderr(log);
        let process = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        self.tell_watchdog(&process.id().to_string());
        self.process = Some(process);
    }

    /// Waits for the current process and returns whether it succeeded.
    fn reap(&mut self) -> bool {
        let status = self
            .process
            .take()
            .and_then(|mut process| process.wait().ok());
        self.tell_watchdog(""); // the id is free for reuse now
        status.is_some_and(|status| status.success())
    }

    fn tell_watchdog(&mut self, pid: &str) {
        if let Some(pipe) = &mut self.watchdog.stdin {
            let _ = pipe.write_all(format!("{pid}\n").as_bytes());
        }
    }
}

impl Deref for Server {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        let _ = self.watchdog.wait(); // closes its pipe first, so it cleans up now
    }
}
