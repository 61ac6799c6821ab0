//! The fixture: servers to test against, and the comparison of restow with the server's own client.

use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs, thread};

use crate::binary::{Restow, Run};
use crate::server::{Build, Endpoint, Flavor, Server, fast_folder};
use crate::state::{State, quote_name};

const SYSTEM_DATABASES: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn soak() -> bool {
    variable("RESTOW_SOAK").is_some_and(|value| value == "1")
}

/// Says that the test is skipped for want of something that `RESTOW_REQUIRE_ALL=1` demands.
pub fn skip(reason: &str) {
    assert!(
        variable("RESTOW_REQUIRE_ALL").is_none_or(|value| value != "1"),
        "cannot skip: {reason}"
    );
    skip_optional(reason);
}

pub fn skip_optional(reason: &str) {
    // Unlike eprintln!, this gets past the test runner's capture.
    let line = format!(
        "SKIPPED {}: {reason}\n",
        thread::current().name().unwrap_or("a test")
    );
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Runs `test` on each shared server, or on `RESTOW_TEST_URL`'s, with only an empty database `c` there.
/// The test may use only the databases `c` and `c_*`, and must change nothing else.
pub fn on_each_server(mut test: impl FnMut(&Db)) {
    static EXTERNAL: Mutex<Option<Db>> = Mutex::new(None);
    let Some(url) = variable("RESTOW_TEST_URL") else {
        return on_each_build(test);
    };
    let mut db = EXTERNAL.lock().unwrap_or_else(PoisonError::into_inner);
    let db = Cleanup(db.get_or_insert_with(|| Db::external(&url)));
    db.0.wipe();
    test(db.0);
}

/// As `on_each_server`, for a test that makes accounts or other databases, or sets global variables (which
/// it must put back). It never runs on somebody's server.
pub fn on_each_own_server(mut test: impl FnMut(&Db)) {
    if soak() {
        return on_each_build(test);
    }
    for flavor in Flavor::ALL {
        on_own_server(flavor, &mut test);
    }
}

/// As `on_each_own_server`, and on MariaDB 11.8 in the short variant too.
pub fn on_each_build(mut test: impl FnMut(&Db)) {
    for build in Build::ALL {
        on_own_server(build, &mut test);
    }
}

pub fn on_own_server(build: impl Into<Build>, test: impl FnOnce(&Db)) {
    static SHARED: [Mutex<Option<Server>>; 3] = [const { Mutex::new(None) }; 3];
    let build = build.into();
    // A failed test poisons the lock, but the wipe below undoes what it left.
    let mut server = SHARED[build as usize]
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    if server.is_none() {
        *server = fresh_server(build, &[]);
    }
    if let Some(server) = &*server {
        eprintln!("on {build}");
        test(&Db::on(server));
    }
}

/// A server for one test alone, or a loud skip.
pub fn fresh_server(build: impl Into<Build>, args: &[&str]) -> Option<Server> {
    let build = build.into();
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(fast_folder);
    if variable("RESTOW_TEST_URL").is_some() {
        skip_optional(&format!(
            "it needs a {build} of its own, and RESTOW_TEST_URL is set"
        ));
        return None;
    }
    if !build.is_installed() {
        skip(&format!("{build} is not installed; `make test` gets it"));
        return None;
    }
    let mut all = vec![
        "--local-infile=1",
        "--innodb-buffer-pool-size=256M",
        "--performance-schema=0",
    ];
    if build == Build::MySql {
        // The binary log stays on, as it is by default, but must not fill the data folder.
        all.extend([
            "--log-bin-trust-function-creators=1",
            "--max-binlog-size=32M",
        ]);
        all.extend(["--binlog-expire-logs-seconds=1", "--innodb-doublewrite=0"]);
        all.push("--loose-mysql-native-password=ON");
    }
    all.extend(args);
    Some(Server::start(build, &FOLDER, &all))
}

/// Leaves somebody's server as it was found, even after a failed test.
struct Cleanup<'a>(&'a Db);

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        self.0.drop_databases();
    }
}

/// A target for restores. It dereferences to `Endpoint` for queries.
#[derive(Clone)]
pub struct Db {
    endpoint: Endpoint,
    /// On somebody's server: the databases that were there before the tests.
    others: Option<Vec<String>>,
}

impl Db {
    /// Wipes a server that the tests started.
    pub fn on(server: &Server) -> Db {
        let db = Db::as_it_is(server);
        db.wipe();
        db
    }

    pub fn as_it_is(server: &Server) -> Db {
        Db {
            endpoint: server.endpoint().clone(),
            others: None,
        }
    }

    fn external(url: &str) -> Db {
        let url =
            mysql::Opts::from_url(url).expect("RESTOW_TEST_URL is mysql://user:password@host:port");
        let mut endpoint = Endpoint {
            flavor: Flavor::MariaDb,
            build: Build::MariaDb,
            host: url.get_ip_or_hostname().into(),
            port: url.get_tcp_port(),
            user: url.get_user().unwrap_or("root").into(),
            password: url
                .get_pass()
                .filter(|password| !password.is_empty())
                .map(String::from),
        };
        if !endpoint.value("SELECT VERSION()").contains("MariaDB") {
            endpoint.flavor = Flavor::MySql;
            endpoint.build = Build::MySql;
        }
        assert!(
            endpoint.flavor.is_installed(),
            "{}'s client is needed as the reference",
            endpoint.flavor
        );
        let others = endpoint.column("SHOW DATABASES");
        let taken: Vec<_> = others
            .iter()
            .filter(|name| is_test_database(name))
            .collect();
        assert!(
            taken.is_empty(),
            "the tests need the names c and c_*, but RESTOW_TEST_URL has {taken:?}"
        );
        Db {
            endpoint,
            others: Some(others),
        }
    }

    /// The same target by another route or account.
    pub fn via(&self, endpoint: Endpoint) -> Db {
        Db {
            endpoint,
            ..self.clone()
        }
    }

    /// Every database that the tests or restow made.
    pub fn databases(&self) -> Vec<String> {
        let mut names = self.column("SHOW DATABASES");
        names.retain(|name| !SYSTEM_DATABASES.contains(&name.as_str()));
        names.retain(|name| {
            self.others
                .as_ref()
                .is_none_or(|others| !others.contains(name))
        });
        names
    }

    pub fn drop_databases(&self) {
        let mut sql = String::from("SET foreign_key_checks = 0, lock_wait_timeout = 120");
        for name in self
            .databases()
            .iter()
            .filter(|name| self.others.is_none() || is_test_database(name))
        {
            sql += &format!("; DROP DATABASE {}", quote_name(name));
        }
        self.execute(&sql);
    }

    /// Leaves only an empty database `c`.
    pub fn wipe(&self) {
        self.drop_databases();
        self.execute("CREATE DATABASE c");
    }

    /// The tables and views of a database, sorted.
    pub fn tables(&self, database: &str) -> Vec<String> {
        let mut names = self.column(&format!("SHOW TABLES FROM {}", quote_name(database)));
        names.sort();
        names
    }

    pub fn snapshot(&self) -> State {
        State::capture(self, &self.databases())
    }

    #[track_caller]
    pub fn assert_state(&self, expected: &State, context: impl std::fmt::Display) {
        if let Some(difference) = expected.diff(&self.snapshot()) {
            panic!(
                "wrong end state on {}:\n{difference}\n{context}",
                self.flavor
            );
        }
    }

    /// Loads a script into `c` with the server's own client, run in the script's folder.
    pub fn try_client_load(&self, script: &Path) -> Result<(), String> {
        let mut client = self.client();
        // With --comments, some clients take a blank CRLF line for SQL and then miss DELIMITER.
        let bytes = fs::read(script).expect("the script");
        if memchr::memmem::find(&bytes, b"\r\n\r\nDELIMITER").is_some() {
            client.arg("--skip-comments");
        }
        client
            .arg("c")
            .current_dir(script.parent().expect("a folder"));
        let output = client
            .stdin(fs::File::open(script).expect("the script"))
            .output()
            .expect("a client");
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into())
        }
    }

    #[track_caller]
    pub fn client_load(&self, script: &Path) {
        if let Err(error) = self.try_client_load(script) {
            panic!(
                "{}'s client cannot load {}: {error:.2000}",
                self.flavor,
                script.display()
            );
        }
    }

    /// What the client makes of `script` on a wiped target. The target is left wiped.
    #[track_caller]
    pub fn reference(&self, script: &Path) -> State {
        self.wipe();
        self.client_load(script);
        let state = self.snapshot();
        self.wipe();
        state
    }

    /// The output of the server's own dumper.
    #[track_caller]
    pub fn dump(&self, args: &[&str]) -> Vec<u8> {
        let mut dumper = self.dumper();
        if self.flavor == Flavor::MySql && self.others.is_some() {
            dumper.arg("--set-gtid-purged=OFF"); // loading that line would change the whole server
        }
        let output = dumper.args(args).output().expect("a dumper");
        assert!(
            output.status.success(),
            "the dumper failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    /// `restow WORD` connected to this target, with no default database.
    pub fn connected(&self, word: &str) -> Restow {
        Restow::new(word).arg("--no-defaults").args(self.flags())
    }

    pub fn restore(&self) -> Restow {
        self.connected("restore").args(["-D", "c"])
    }

    pub fn verify(&self) -> Restow {
        self.connected("verify").args(["-D", "c"])
    }

    /// Wipes the target; `command` must then succeed and leave `expected`.
    #[track_caller]
    pub fn assert_restores(&self, command: Restow, expected: &State) -> Run {
        self.wipe();
        let run = command.run().succeeds();
        self.assert_state(expected, &run);
        run
    }

    /// The differential check: at each width, restow must leave what the client leaves.
    #[track_caller]
    pub fn assert_same_as_client(&self, script: &Path, widths: &[&str]) -> State {
        let expected = self.reference(script);
        for width in widths {
            self.assert_restores(self.restore().args(["-j", width]).arg(script), &expected);
        }
        expected
    }

    /// `command` must exit with `code` and leave the target as it is now.
    #[track_caller]
    pub fn assert_untouched(&self, command: Restow, code: i32) -> Run {
        let before = self.snapshot();
        let run = command.run().exits(code);
        self.assert_state(&before, &run);
        run
    }
}

impl Deref for Db {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

fn is_test_database(name: &str) -> bool {
    let name = name.to_lowercase(); // the server may ignore case
    name == "c" || name.starts_with("c_")
}

/// A temporary folder for a test's inputs.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch(
            tempfile::Builder::new()
                .prefix("restow-test-")
                .tempdir()
                .expect("a temporary folder"),
        )
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a folder for the file");
        fs::write(&path, bytes).expect("a writable file");
        path
    }
}

/// A path under `tests/`.
pub fn test_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(name)
}

/// The `.sql` files of a folder, sorted. There must be some.
pub fn sql_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder)
        .expect("a folder")
        .map(|e| e.expect("a file").path())
        .collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "sql"));
    files.sort();
    assert!(!files.is_empty(), "no scripts in {}", folder.display());
    files
}

pub fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .expect("a UTF-8 file name")
}

/// The number of the first line of `script` that holds `needle`.
#[track_caller]
pub fn line_of(script: &str, needle: &str) -> usize {
    1 + script
        .lines()
        .position(|line| line.contains(needle))
        .expect("the text is in the script")
}

/// Runs `check` on every case, even after one fails, and then names all that failed.
pub fn check_all<T: std::fmt::Debug>(
    cases: impl IntoIterator<Item = T>,
    mut check: impl FnMut(&T),
) {
    let mut failed: Vec<_> = cases.into_iter().collect();
    assert!(!failed.is_empty(), "no cases");
    failed.retain(|case| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(case))).is_err()
    });
    assert!(
        failed.is_empty(),
        "failed (details above): {:.3000}",
        format!("{failed:#?}")
    );
}
