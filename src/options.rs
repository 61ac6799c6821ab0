//! What a caller can ask for. Every layer reads these; none changes them.

use std::collections::HashSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Exit;

const DEFAULT_RETRY_FOR: Duration = Duration::from_secs(120);

/// Everything that a restore, plan or verification needs. Start from `Options::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Files, directories, or `-` for standard input: one script, in this order.
    pub inputs: Vec<PathBuf>,
    /// Where the server is, and how to log in.
    pub connection: Connection,
    /// What is restored, and under which names.
    pub selection: Selection,
    /// If there are any, a dump that could write anywhere else is refused. They are names on the target,
    /// after any renaming.
    pub only_databases: Vec<String>,
    /// How many connections work at once. `None` finds the best number while running.
    pub ddl_concurrency: Option<NonZeroUsize>,
    /// How many of them may carry large row loads or index builds. The default is
    /// [`Options::AUTO_LOAD_CONCURRENCY`].
    pub load_concurrency: NonZeroUsize,
    /// After a failure, run everything that does not depend on it.
    pub keep_going: bool,
    /// As the client's `--force`: report a statement that fails, and go on with the next. The script then runs
    /// as written on one connection, with no journal. `verify` ignores it.
    pub force: bool,
    /// Fail on a warning that a value or definition was changed, on a missing completion marker and on a
    /// file that is passed over.
    pub strict: bool,
    /// How long passing faults are retried while nothing makes progress.
    pub retry_for: Duration,
    /// For `restore`: whether the databases are loaded where they are, or beside them and then switched.
    pub placement: Placement,
    /// For `verify`: compare definitions and the contents of rows too. For `restore`: do so before it ends, and
    /// before the switch of a swap.
    pub verify_deep: bool,
    /// Whether progress is recorded on the target, and used.
    pub journal: JournalMode,
    /// For `plan` and `extract`, which have no server to ask: what `SELECT VERSION()` would say. It decides version
    /// comments and translations. The default is MySQL 8.4, and for `extract` the dump's own server.
    pub assumed_version: Option<String>,
    /// For `plan`: report every task as an `Event::Task`.
    pub list_tasks: bool,
    /// For `restore`: report the rows that the script's queries return, as `Event::ResultSet`.
    pub report_results: bool,
    /// Put the SHA-256 of each input into the summary.
    pub hash_inputs: bool,
    /// Ends the run from another thread.
    pub stop: Stop,
    /// Set for the restores that restow itself starts, into databases of its own.
    pub(crate) shadow: Option<ShadowScope>,
}

/// Where a restore loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Straight into the databases.
    #[default]
    InPlace,
    /// Into `NAME__restow_new`, whose tables then take the place of the live ones all at once.
    Swap,
    /// The same, and the previous tables stay in `NAME__restow_old` until the next swap.
    SwapAndKeepOld,
}

/// What goes into shadow databases, which are there before the script starts and stay after it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ShadowScope {
    pub databases: Vec<String>,
    /// Each name that `--include` and `--exclude` know a database by, with the name that it has here.
    pub known_as: Vec<(String, String)>,
    /// Pairs of a shadow and a table.
    pub left_out: HashSet<(String, String)>,
    /// The same.
    pub without_rows: HashSet<(String, String)>,
}

impl Options {
    /// As `load_concurrency`, this finds the best number while running. Any other value is taken as it is.
    pub const AUTO_LOAD_CONCURRENCY: NonZeroUsize =
        NonZeroUsize::new(999_999).expect("it is not zero");

    pub(crate) fn fixed_load_concurrency(&self) -> Option<NonZeroUsize> {
        if self.load_concurrency == Options::AUTO_LOAD_CONCURRENCY {
            return None;
        }
        Some(self.load_concurrency)
    }
}

impl Default for Options {
    fn default() -> Self {
        Options {
            inputs: Vec::new(),
            connection: Connection::default(),
            selection: Selection::default(),
            only_databases: Vec::new(),
            ddl_concurrency: None,
            load_concurrency: Options::AUTO_LOAD_CONCURRENCY,
            keep_going: false,
            force: false,
            strict: false,
            retry_for: DEFAULT_RETRY_FOR,
            placement: Placement::default(),
            verify_deep: false,
            journal: JournalMode::default(),
            assumed_version: None,
            list_tasks: false,
            report_results: false,
            hash_inputs: false,
            stop: Stop::default(),
            shadow: None,
        }
    }
}

/// The options that decide what ends up on the target. A resumed run must have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Selection {
    /// The default database, for names that the dump does not qualify.
    pub database: Option<String>,
    /// `db.table` globs; when there are any, only what they match is restored.
    pub include: Vec<String>,
    /// `db.table` globs of what is left out.
    pub exclude: Vec<String>,
    /// Leave out the rows.
    pub no_data: bool,
    /// Leave out the definitions.
    pub no_schema: bool,
    /// `db.table` globs of the tables that are restored without their rows.
    pub no_data_for: Vec<String>,
    /// Pairs of old and new names: of databases, or of tables as `db.table`.
    pub rename: Vec<(String, String)>,
    /// Leave out `DEFINER` clauses.
    pub skip_definer: bool,
    /// Create events disabled, whatever the dump says.
    pub disable_events: bool,
    /// Create the databases that the dump uses and does not create.
    pub create_database: bool,
    /// What to do with objects that exist and that the dump does not drop.
    pub if_exists: IfExists,
    /// Load the whole statements of a dump that is cut short.
    pub allow_incomplete: bool,
    /// Keep the restore out of the binary log.
    pub skip_binlog: bool,
    /// Leave out GTID and replication statements.
    pub skip_replication_state: bool,
    /// Rewrite what the dump's own server wrote and the target would refuse or silently lose.
    pub translate: bool,
    /// With `translate`: pairs of a collation and the one to put in its place.
    pub collation: Vec<(String, String)>,
    /// Leave out the triggers, routines and events that TiDB lacks, and with `translate` all that has no equivalent.
    pub skip_unsupported: bool,
    /// The character set that the script starts in. `None` is utf8mb4.
    pub default_character_set: Option<String>,
    /// Statements that run before the script, in its session.
    pub init_command: Option<String>,
    /// The unquoted text that stands for NULL in a directory's CSV files. `None` is `\N`, and a bare `NULL` or
    /// an empty field is then refused.
    pub csv_null: Option<String>,
    /// `None` is backslashes, in the files that look like Dumpling's with those.
    pub csv_escapes: Option<CsvEscapes>,
    /// `None` is what the header shows, or else a comma.
    pub csv_separator: Option<String>,
    /// The character around quoted values. `None` is what the header shows, or else a double quote.
    pub csv_quote: Option<u8>,
    /// `None` goes by the table's columns.
    pub csv_header: Option<CsvHeader>,
}

impl Selection {
    /// Whether what becomes of a statement depends on the database that it is meant for.
    pub(crate) fn goes_by_database_names(&self) -> bool {
        let patterns = [&self.include, &self.exclude, &self.no_data_for];
        patterns.iter().any(|list| !list.is_empty()) || !self.rename.is_empty() || self.translate
    }
}

/// What a backslash means in CSV.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CsvEscapes {
    /// It escapes the next character, as in an SQL string.
    Backslash,
    /// It stands for itself.
    None,
}

/// Whether the first line of each CSV file names the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CsvHeader {
    /// It does.
    Yes,
    /// It is a row.
    No,
}

/// What to do with an object that is in the way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum IfExists {
    /// Stop before the first write.
    #[default]
    Fail,
    /// Leave it, and leave out what the dump holds for it.
    Skip,
    /// Drop it and restore the dump's.
    Replace,
}

/// Whether progress is recorded on the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JournalMode {
    /// Record progress, and start from the beginning.
    #[default]
    Fresh,
    /// Record progress, and finish an earlier run if there is one.
    Resume,
    /// Record nothing.
    Off,
}

/// Where the server is, and how to log in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Connection {
    /// Host names or addresses, each with its port. Several only for the nodes of one TiDB cluster.
    pub hosts: Vec<(String, u16)>,
    /// A Unix socket, used when there is no host.
    pub socket: Option<PathBuf>,
    /// The account's name.
    pub user: String,
    /// The account's password.
    pub password: Option<Password>,
    /// How much TLS is demanded.
    pub ssl_mode: SslMode,
    /// The authority that signed the server's certificate.
    pub ssl_ca: Option<PathBuf>,
    /// A client certificate and its unencrypted key.
    pub ssl_identity: Option<(PathBuf, PathBuf)>,
    /// Allow logins that send the password as it is (PAM, LDAP, cloud tokens).
    pub cleartext_plugin: bool,
    /// The server's RSA key, for caching_sha2_password without TLS.
    pub server_public_key: Option<PathBuf>,
    /// Compress the traffic with zlib, if the server can.
    pub compress: bool,
    /// How long connecting to one address may take, the login included. `None` is 10 seconds.
    pub connect_timeout: Option<Duration>,
}

/// A password. It never shows in `Debug` output.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub(crate) String);

impl From<String> for Password {
    fn from(text: String) -> Self {
        Password(text)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// How much TLS is demanded, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SslMode {
    /// No TLS.
    Disabled,
    /// TLS if the server offers it.
    #[default]
    Preferred,
    /// TLS, with any certificate.
    Required,
    /// As strict as `VerifyIdentity`: the driver always trusts the public authorities, so without the
    /// name check any publicly issued certificate would pass.
    VerifyCa,
    /// TLS, with a trusted certificate that names the host.
    VerifyIdentity,
}

/// A handle that stops a running command. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<OnceLock<Exit>>);

impl Stop {
    /// Asks the command to end soon, with this exit. The first request counts.
    pub fn request(&self, exit: Exit) {
        self.0.get_or_init(|| exit);
    }

    /// The exit that was asked for, once a stop has been requested.
    pub(crate) fn requested(&self) -> Option<Exit> {
        self.0.get().copied()
    }
}
