//! The flags of MySQL's and MariaDB's clients that are not in `Flags`, and what becomes of each. A test holds
//! this table against the clients' own `--help`.

use super::flags::PASSWORD;
use super::flags::Takes::{self, OptionalValue, Switch, Value};
use Treatment::{AlwaysOn, Cosmetic, Ignored, Lacking, Opposite, Synonym, Unsafe};

pub struct ClientFlag {
    pub long: &'static str,
    pub short: Option<char>,
    pub takes: Takes,
    pub treatment: Treatment,
}

/// Those that refuse a flag say what to use in its place. Turning such a flag off is accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// It means this flag of restow's.
    Synonym(&'static str),
    /// It turns this switch of restow's off.
    Opposite(&'static str),
    /// It changes nothing that restow does.
    Ignored,
    /// restow always does this, so turning it off on the command line is refused.
    AlwaysOn(&'static str),
    /// Refused on the command line. In an option file it is a person's taste, and is passed over.
    Cosmetic(&'static str),
    /// Refused on the command line, and in the option files of `restow mysql`.
    Lacking(&'static str),
    /// Refused everywhere, since going without it would write what the client does not.
    Unsafe(&'static str),
}

const ONLY_TABS: &str = "leave it out to get results as with --batch, or use the client";
const SAFE_UPDATES: &str = "turn it off, and use --init-command 'SET sql_safe_updates=1'";
const OTHER_LOGINS: &str = "use an account that logs in with one password, or with a certificate";
const ONE_AUTHORITY: &str = "use --ssl-ca with the authority's certificate";
const FIXED_CIPHERS: &str = "leave it out: restow offers only TLS 1.2 and 1.3 with ECDHE, and the server chooses among those";

const fn flag(
    long: &'static str,
    short: Option<char>,
    takes: Takes,
    treatment: Treatment,
) -> ClientFlag {
    ClientFlag {
        long,
        short,
        takes,
        treatment,
    }
}

#[rustfmt::skip]
pub const ALL: &[ClientFlag] = &[
    // Other spellings of what restow has.
    flag("--help", Some('I'), Switch, Synonym("--help")),
    flag("--password1", None, OptionalValue, Synonym(PASSWORD)),
    flag("--column-names", None, Switch, Opposite("--skip-column-names")),
    // For a person at a prompt.
    flag("--auto-rehash", None, Switch, Ignored),
    flag("--no-auto-rehash", Some('A'), Switch, Ignored),
    flag("--auto-vertical-output", None, Switch, Ignored),
    flag("--commands", None, Switch, Ignored),
    flag("--histignore", None, Value, Ignored),
    flag("--named-commands", Some('G'), Switch, Ignored),
    flag("--no-beep", Some('b'), Switch, Ignored),
    flag("--pager", None, OptionalValue, Ignored),
    flag("--progress-reports", None, Switch, Ignored),
    flag("--prompt", None, Value, Ignored),
    flag("--system-command", None, Switch, Ignored),
    flag("--tee", None, Value, Ignored),
    // For the client's buffers, messages and plugins, or what restow does anyway.
    flag("--abort-source-on-error", None, Switch, Ignored),
    flag("--batch", Some('B'), Switch, Ignored),
    flag("--binary-mode", None, Switch, Ignored),
    flag("--character-sets-dir", None, Value, Ignored),
    flag("--debug", Some('#'), OptionalValue, Ignored),
    flag("--debug-check", None, Switch, Ignored),
    flag("--debug-info", Some('T'), Switch, Ignored),
    flag("--default-auth", None, Value, Ignored),
    flag("--get-server-public-key", None, Switch, Ignored),
    flag("--line-numbers", None, Switch, Ignored),
    flag("--skip-line-numbers", Some('L'), Switch, Ignored),
    flag("--max-allowed-packet", None, Value, Ignored),
    flag("--max-join-size", None, Value, Ignored),
    flag("--net-buffer-length", None, Value, Ignored),
    flag("--plugin-dir", None, Value, Ignored),
    flag("--print-query-on-error", None, Switch, Ignored),
    flag("--quick", Some('q'), Switch, Ignored),
    flag("--quick-max-column-width", None, Value, Ignored),
    flag("--reconnect", None, Switch, Ignored),
    flag("--secure-auth", None, Switch, Ignored),
    flag("--select-limit", None, Value, Ignored),
    flag("--ssl-session-data", None, Value, Ignored),
    flag("--ssl-session-data-continue-on-failed-reuse", None, Switch, Ignored),
    flag("--unbuffered", Some('n'), Switch, Ignored),
    flag("--zstd-compression-level", None, Value, Ignored),
    flag("--comments", Some('c'), Switch, AlwaysOn("leave it out; comments in routine bodies are kept")),
    flag("--local-infile", None, Switch, AlwaysOn("leave it out; a dump may read only files in its own folder, and none from standard input")),
    // For other output.
    flag("--binary-as-hex", None, Switch, Cosmetic("use HEX() in the query")),
    flag("--column-type-info", None, Switch, Cosmetic(ONLY_TABS)),
    flag("--html", Some('H'), Switch, Cosmetic(ONLY_TABS)),
    flag("--table", Some('t'), Switch, Cosmetic(ONLY_TABS)),
    flag("--vertical", Some('E'), Switch, Cosmetic(ONLY_TABS)),
    flag("--xml", Some('X'), Switch, Cosmetic(ONLY_TABS)),
    flag("--show-query-costs", None, Switch, Cosmetic("use EXPLAIN")),
    flag("--show-warnings", None, Switch, Cosmetic("use -v to see warnings, or --strict to fail on them")),
    flag("--syslog", Some('j'), Switch, Cosmetic("leave it out; for the number of connections, use --ddl-concurrency")),
    flag("--print-defaults", None, Switch, Cosmetic("use my_print_defaults client mysql restow")),
    flag("--telemetry-client", None, Switch, Cosmetic("use --json for a record of the run")),
    flag("--sigint-ignore", None, Switch, Cosmetic("use setsid to keep Ctrl-C away; --resume finishes a run that it has stopped")),
    flag("--wait", Some('w'), Switch, Cosmetic("use mysqladmin --wait ping first; --retry-for covers a connection that is lost later")),
    // For what is run.
    flag("--delimiter", None, Value, Lacking("use a DELIMITER line at the top of the script")),
    flag("--execute", Some('e'), Value, Lacking("use a pipe, as in: echo 'SQL' | restow mysql; in place of -e 'source FILE', use < FILE")),
    flag("--ignore-spaces", Some('i'), Switch, Lacking("use --init-command \"SET sql_mode=CONCAT(@@sql_mode,',IGNORE_SPACE')\"")),
    flag("--init-command-add", None, Value, Unsafe("use --init-command, which takes several statements")),
    flag("--load-data-local-dir", None, Value, Lacking("put the files into the dump's folder, and use restow restore FILE")),
    flag("--one-database", Some('o'), Switch, Unsafe("remove it, and use --include 'NAME.*'")),
    flag("--safe-updates", Some('U'), Switch, Lacking(SAFE_UPDATES)),
    flag("--i-am-a-dummy", None, Switch, Lacking(SAFE_UPDATES)),
    flag("--sandbox", None, Switch, Lacking("leave it out: restow runs no shell, and reads no file outside the dump's folder")),
    flag("--server-arg", None, Value, Lacking("use -h or -S to reach a running server")),
    // For the connection.
    flag("--bind-address", None, Value, Lacking("use a route of the host's to choose the address")),
    flag("--dns-srv-name", None, Value, Lacking("use -h and -P")),
    flag("--network-namespace", None, Value, Lacking("use ip netns exec")),
    flag("--connect-expired-password", None, Switch, Lacking("use the client to change the password first")),
    flag("--authentication-oci-client-config-profile", None, Value, Lacking(OTHER_LOGINS)),
    flag("--oci-config-file", None, Value, Lacking(OTHER_LOGINS)),
    flag("--password2", None, OptionalValue, Lacking(OTHER_LOGINS)),
    flag("--password3", None, OptionalValue, Lacking(OTHER_LOGINS)),
    flag("--plugin-authentication-webauthn-client-preserve-privacy", None, Switch, Lacking(OTHER_LOGINS)),
    flag("--register-factor", None, Value, Lacking(OTHER_LOGINS)),
    flag("--ssl-capath", None, Value, Lacking(ONE_AUTHORITY)),
    flag("--ssl-crl", None, Value, Lacking(ONE_AUTHORITY)),
    flag("--ssl-crlpath", None, Value, Lacking(ONE_AUTHORITY)),
    flag("--ssl-fp", None, Value, Lacking(ONE_AUTHORITY)),
    flag("--ssl-fplist", None, Value, Lacking(ONE_AUTHORITY)),
    flag("--ssl-cipher", None, Value, Lacking(FIXED_CIPHERS)),
    flag("--ssl-fips-mode", None, Value, Lacking(FIXED_CIPHERS)),
    flag("--tls-ciphersuites", None, Value, Lacking(FIXED_CIPHERS)),
    flag("--tls-version", None, Value, Lacking(FIXED_CIPHERS)),
    flag("--tls-sni-servername", None, Value, Lacking("use that name with -h, and --ssl-mode verify-identity")),
];

/// `name` has no leading dashes.
pub fn by_name(name: &str) -> Option<&'static ClientFlag> {
    ALL.iter().find(|flag| flag.long[2..] == *name)
}

pub fn by_letter(letter: char) -> Option<&'static ClientFlag> {
    ALL.iter().find(|flag| flag.short == Some(letter))
}
