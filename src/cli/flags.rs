//! The flags. Their doc comments are the one source of `--help`, the man page and the completions.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::flag_values::{
    parse_compression, parse_concurrency, parse_csv_escapes, parse_csv_header, parse_csv_quote,
    parse_csv_separator, parse_if_exists, parse_protocol, parse_rename, parse_ssl_mode,
};
use argh::{ArgsInfo, FlagInfo, FlagInfoKind, FromArgs, Optionality};
use restow::{CsvEscapes, CsvHeader, IfExists, SslMode};

pub const HELP: &str = "--help";
pub const PASSWORD: &str = "--password";

/// Restore MySQL, MariaDB and TiDB dumps in parallel.
#[derive(FromArgs, ArgsInfo)]
#[argh(help_triggers("--help"))]
pub struct Flags {
    /// server name or address; for the nodes of one TiDB cluster, several with commas, each with an optional :PORT
    #[argh(option, short = 'h', arg_name = "HOST")]
    pub host: Option<String>,
    /// TCP port (default 3306)
    #[argh(option, short = 'P', arg_name = "PORT")]
    pub port: Option<u16>,
    /// account name (default: your login name)
    #[argh(option, short = 'u', arg_name = "USER")]
    pub user: Option<String>,
    /// password, attached as in -pSECRET or --password=SECRET; alone, it asks on the terminal
    #[argh(option, short = 'p', arg_name = "PASSWORD")]
    pub password: Option<String>,
    /// read the password from the first line of this file
    #[argh(option, arg_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// path of the server's Unix socket
    #[argh(option, short = 'S', arg_name = "FILE")]
    pub socket: Option<PathBuf>,
    /// how to reach localhost
    #[argh(option, arg_name = "tcp|socket", from_str_fn(parse_protocol))]
    pub protocol: Option<Protocol>,
    /// default database, for a dump that names none
    #[argh(option, short = 'D', arg_name = "NAME")]
    pub database: Option<String>,
    /// all of the above as mysql://user:password@host:port/database
    #[argh(option, arg_name = "URL")]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub url: Option<String>,
    /// the character set that the dump starts in (default utf8mb4)
    #[argh(option, arg_name = "NAME")]
    pub default_character_set: Option<String>,
    /// statements to run before the dump, in its session
    #[argh(option, arg_name = "SQL")]
    pub init_command: Option<String>,
    /// read only this option file
    #[argh(option, arg_name = "FILE")]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub defaults_file: Option<PathBuf>,
    /// read this option file too, before ~/.my.cnf
    #[argh(option, arg_name = "FILE")]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub defaults_extra_file: Option<PathBuf>,
    /// in option files, also read the groups whose names end in this, as client_prod ends in _prod
    #[argh(option, arg_name = "SUFFIX")]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub defaults_group_suffix: Option<String>,
    /// read no option file but ~/.mylogin.cnf
    #[argh(switch)]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub no_defaults: bool,
    /// also read this group of ~/.mylogin.cnf, which mysql_config_editor writes
    #[argh(option, arg_name = "NAME")]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub login_path: Option<String>,
    /// do not read ~/.mylogin.cnf
    #[argh(switch)]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub no_login_paths: bool,
    /// give up connecting and logging in after this long (default 10)
    #[argh(option, arg_name = "SECONDS")]
    pub connect_timeout: Option<u32>,
    /// compress the traffic with zlib
    #[argh(switch, short = 'C')]
    pub compress: bool,
    /// as --compress if the list has zlib or zstd, and not only uncompressed
    #[argh(option, arg_name = "LIST", from_str_fn(parse_compression))]
    pub compression_algorithms: Option<Compression>,
    /// over TCP, as --ssl-mode required
    #[argh(switch)]
    #[expect(dead_code, reason = "its place among the other TLS settings counts")]
    pub ssl: bool,
    /// as --ssl-mode disabled
    #[argh(switch)]
    #[expect(dead_code, reason = "its place among the other TLS settings counts")]
    pub skip_ssl: bool,
    /// as --ssl-mode verify-identity
    #[argh(switch)]
    #[expect(dead_code, reason = "its place among the other TLS settings counts")]
    pub ssl_verify_server_cert: bool,
    /// how much TLS to demand (default: preferred, or verify-ca with --ssl-ca)
    #[argh(
        option,
        arg_name = "disabled|preferred|required|verify-ca|verify-identity",
        from_str_fn(parse_ssl_mode)
    )]
    #[expect(dead_code, reason = "its place among the other TLS settings counts")]
    pub ssl_mode: Option<SslMode>,
    /// certificate of the authority that signed the server's
    #[argh(option, arg_name = "FILE")]
    pub ssl_ca: Option<PathBuf>,
    /// client certificate
    #[argh(option, arg_name = "FILE")]
    pub ssl_cert: Option<PathBuf>,
    /// the client certificate's key, unencrypted
    #[argh(option, arg_name = "FILE")]
    pub ssl_key: Option<PathBuf>,
    /// allow logins that send the password as it is (PAM, LDAP, cloud tokens)
    #[argh(switch)]
    pub enable_cleartext_plugin: bool,
    /// the server's RSA key, for caching_sha2_password without TLS
    #[argh(option, arg_name = "FILE")]
    pub server_public_key_path: Option<PathBuf>,

    /// working connections: a number, or auto (default); 1 runs in file order
    #[argh(option, short = 'j', arg_name = "N", from_str_fn(parse_concurrency))]
    pub ddl_concurrency: Option<Concurrency>,
    /// how many of them may carry large row loads or index builds: a number, or auto (default)
    #[argh(option, arg_name = "N", from_str_fn(parse_concurrency))]
    pub load_concurrency: Option<Concurrency>,

    /// restore only what matches this db.table glob; may be repeated
    #[argh(option, arg_name = "GLOB")]
    pub include: Vec<String>,
    /// leave out what matches this db.table glob; may be repeated
    #[argh(option, arg_name = "GLOB")]
    pub exclude: Vec<String>,
    /// leave out the rows
    #[argh(switch)]
    pub no_data: bool,
    /// leave out the rows of the tables that match this db.table glob; may be repeated
    #[argh(option, arg_name = "GLOB")]
    pub no_data_for: Vec<String>,
    /// leave out the definitions
    #[argh(switch)]
    pub no_schema: bool,
    /// restore database OLD as NEW, in views, triggers, routines and foreign keys too; as db.table=db.other, restore a table beside the live one, without its triggers and foreign keys; may be repeated
    #[argh(option, arg_name = "OLD=NEW", from_str_fn(parse_rename))]
    pub rename: Vec<Rename>,
    /// refuse a dump that could write to any other database, now or through a trigger, routine or event, or to accounts and global settings; may be repeated
    #[argh(option, arg_name = "NAME")]
    pub only_database: Vec<String>,
    /// leave out DEFINER clauses, so that your account is the definer
    #[argh(switch)]
    pub skip_definer: bool,
    /// create events disabled, whatever the dump says
    #[argh(switch)]
    pub disable_events: bool,
    /// create the databases that the dump uses and does not create
    #[argh(switch)]
    pub create_database: bool,
    /// what to do with objects that exist and that the dump does not drop (default: fail); even with skip, the dump's own DROPs still run
    #[argh(option, arg_name = "fail|skip|replace", from_str_fn(parse_if_exists))]
    pub if_exists: Option<IfExists>,
    /// load the whole statements of a dump that is cut short
    #[argh(switch)]
    pub allow_incomplete: bool,
    /// keep the restore out of the binary log
    #[argh(switch)]
    pub skip_binlog: bool,
    /// leave out GTID, sql_log_bin and replication statements
    #[argh(switch)]
    pub skip_replication_state: bool,
    /// rewrite what the dump's own server wrote and the target would refuse or silently lose, and report each kind of change
    #[argh(switch)]
    pub translate: bool,
    /// with --translate, put collation NEW in place of OLD; may be repeated
    #[argh(option, arg_name = "OLD=NEW", from_str_fn(parse_rename))]
    pub collation: Vec<Rename>,
    /// with --translate, go without what the target has no equivalent of; on TiDB, leave out triggers, routines and events
    #[argh(switch)]
    pub skip_unsupported: bool,
    /// for plan and extract: the target's version as SELECT VERSION() gives it, such as 10.11-MariaDB; they then list what would fail there
    #[argh(option, arg_name = "VERSION")]
    pub target_version: Option<String>,

    /// the unquoted text that stands for NULL, which may be empty (default \N)
    #[argh(option, arg_name = "TEXT")]
    pub csv_null: Option<String>,
    /// whether a backslash escapes the next character (default: it does, in files that are as Dumpling writes them)
    #[argh(option, arg_name = "backslash|none", from_str_fn(parse_csv_escapes))]
    pub csv_escapes: Option<CsvEscapes>,
    /// what stands between fields; tab for a tab (default: what the header shows, or a comma)
    #[argh(option, arg_name = "TEXT", from_str_fn(parse_csv_separator))]
    pub csv_separator: Option<String>,
    /// the character around quoted values (default: what the header shows, or a double quote)
    #[argh(option, arg_name = "CHARACTER", from_str_fn(parse_csv_quote))]
    pub csv_quote: Option<u8>,
    /// whether the first line names the columns (default: as the table's definition shows)
    #[argh(option, arg_name = "yes|no", from_str_fn(parse_csv_header))]
    pub csv_header: Option<CsvHeader>,

    /// load each database beside the live one, as NAME__restow_new, and then put all its tables in place at once
    #[argh(switch)]
    pub swap: bool,
    /// with --swap, leave the previous tables in NAME__restow_old until the next swap
    #[argh(switch)]
    pub keep_old: bool,
    /// for restore: do as verify --deep does before ending; with --swap, before the switch
    #[argh(switch)]
    pub verify: bool,
    /// for verify: compare every row's contents and every definition, and not only counts and indexes
    #[argh(switch)]
    pub deep: bool,

    /// after a failure, run everything that does not depend on it
    #[argh(switch)]
    pub keep_going: bool,
    /// as in the client, lose only the statements that fail, but exit 1 if any does; runs on one connection
    #[argh(switch, short = 'f')]
    pub force: bool,
    /// fail if the server changes a value or definition with only a warning, if the dump lacks its completion marker, or if a file is passed over
    #[argh(switch)]
    pub strict: bool,
    /// retry passing faults for this long without progress (default 120)
    #[argh(option, arg_name = "SECONDS")]
    pub retry_for: Option<u32>,
    /// finish an interrupted restore; if there is none, start afresh
    #[argh(switch)]
    pub resume: bool,
    /// keep no journal on the target; the run cannot be resumed
    #[argh(switch)]
    pub no_journal: bool,

    /// print nothing on success, and everything on failure
    #[argh(switch, short = 'q')]
    pub quiet: bool,
    /// log decisions and retries; twice, every task; with plan, also list the tasks that would run
    #[argh(switch, short = 'v')]
    pub verbose: u8,
    /// report as one JSON object per line
    #[argh(switch)]
    pub json: bool,
    /// for mysql: print the results of queries without the names of their columns
    #[argh(switch, short = 'N')]
    pub skip_column_names: bool,
    /// for mysql: as --skip-column-names
    #[argh(switch, short = 's')]
    pub silent: bool,
    /// for mysql: print the results of queries without escaping tabs, line feeds and backslashes
    #[argh(switch, short = 'r')]
    pub raw: bool,
    /// print the version
    #[argh(switch, short = 'V')]
    #[expect(dead_code, reason = "looked up in the settings before they are merged")]
    pub version: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Socket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Wanted,
    Unwanted,
}

#[derive(Clone, Copy, Debug)]
pub enum Concurrency {
    Auto,
    Fixed(NonZeroUsize),
}

#[derive(Clone, Debug)]
pub struct Rename {
    pub old: String,
    pub new: String,
}

/// The description of one field of `Flags`.
pub type Flag = &'static FlagInfo<'static>;

/// What may follow a flag's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Nothing, or an attached 1 or 0.
    Switch,
    Value,
    /// A value only if it is attached, and never the next word.
    OptionalValue,
}

/// Every flag, with `--help` last.
pub fn all() -> Vec<Flag> {
    let mut flags: Vec<Flag> = Flags::get_args_info().flags.iter().collect();
    flags.sort_by_key(|flag| flag.long == HELP);
    flags
}

/// Finds a flag by its name without the leading dashes. As in the client, `_` may stand for `-`.
pub fn by_name(name: &str) -> Option<Flag> {
    let long = format!("--{}", name.replace('_', "-"));
    all().into_iter().find(|flag| flag.long == long)
}

/// Finds a flag by its short form. As in the client, `-h` is the host and `-?` asks for help.
pub fn by_letter(letter: char) -> Option<Flag> {
    if letter == '?' {
        return by_name("help");
    }
    all().into_iter().find(|flag| flag.short == Some(letter))
}

/// What a flag's value is called, if it takes one.
pub fn value_name(flag: Flag) -> Option<&'static str> {
    match flag.kind {
        FlagInfoKind::Option { arg_name } => Some(arg_name),
        FlagInfoKind::Switch => None,
    }
}

pub fn takes(flag: Flag) -> Takes {
    match value_name(flag) {
        None => Takes::Switch,
        Some(_) if flag.long == PASSWORD => Takes::OptionalValue,
        Some(_) => Takes::Value,
    }
}

/// Whether every use of the flag with this long name counts, rather than only the last.
pub fn accumulates(long: &str) -> bool {
    long == "--verbose"
        || all()
            .iter()
            .any(|flag| flag.long == long && flag.optionality == Optionality::Repeating)
}
