//! The words that the help, the man page and the completions share, apart from the flags' descriptions.

use crate::cli::flags::{self, Flag, PASSWORD};

pub const SUMMARY: &str = "restore MySQL, MariaDB and TiDB dumps in parallel";

pub const DESCRIPTION: &str = "Several files are one script, in the order given. An input may be \
    SQL, a mydumper stream, or a directory of mydumper, Dumpling, MySQL Shell, mysqldump --tab or .sql files. \
    Any of these may be in a zip or a tar, and compressed with gzip, zstd, xz, bzip2 or lz4. \
    Exit 0 means the end state that the mysql client would have left.";

pub struct CommandEntry {
    pub name: &'static str,
    pub arguments: &'static str,
    pub description: &'static str,
}

pub const AS_CLIENT: &str = "restow mysql, or restow mariadb, takes the client's command line and the long \
    options below. Its short options are the client's, so -q is --quick and there is no -j. It prints only \
    errors and the results of queries. Options of the client's that do not matter here, such as --batch, \
    --binary-mode and --max-allowed-packet, are accepted, and any other gets a message that says what to use. \
    --skip-NAME or --NAME=0 turns any switch off.";

pub const COMMANDS: [CommandEntry; 6] = [
    CommandEntry {
        name: "restore",
        arguments: "[options] INPUT...",
        description: "restore files, directories, or - for standard input",
    },
    CommandEntry {
        name: "plan",
        arguments: "[options] INPUT...",
        description: "check the input and show what would run; needs no server",
    },
    CommandEntry {
        name: "verify",
        arguments: "[options] INPUT...",
        description: "compare the target with the dump",
    },
    CommandEntry {
        name: "extract",
        arguments: "[options] INPUT...",
        description: "print the selected SQL for the client; needs no server",
    },
    CommandEntry {
        name: "mysql",
        arguments: "[options] [DATABASE]",
        description: "restore standard input, with the client's own command line",
    },
    CommandEntry {
        name: "generate",
        arguments: "man|bash|zsh|fish",
        description: "print the man page or a shell's completions",
    },
];

/// Each code with its meaning.
pub const EXIT_CODES: [(&str, &str); 8] = [
    ("0", "done"),
    ("1", "a statement failed, or the target stands in the way"),
    ("2", "wrong usage"),
    ("3", "input refused; the target was not touched"),
    ("4", "cannot connect or log in"),
    ("5", "the target differs from the dump"),
    ("6", "another restore holds the target"),
    ("130, 143", "stopped by SIGINT, SIGTERM"),
];

/// The heading of the group that begins with this flag. Flags are listed in the order of `Flags`.
pub fn heading_before(flag: Flag) -> Option<&'static str> {
    match flag.long {
        "--host" => Some("Connection"),
        "--ddl-concurrency" => Some("Width"),
        "--include" => Some("What is restored"),
        "--csv-null" => Some("CSV and --tab rows in a dump directory"),
        "--swap" => Some("Swap and verification"),
        "--keep-going" => Some("Failure"),
        "--quiet" => Some("Output"),
        _ => None,
    }
}

/// How a flag is written, such as `-P, --port PORT`. Spaces stand in for a missing short form.
pub fn synopsis(flag: Flag) -> String {
    let short = match flag.short {
        Some(letter) => format!("-{letter}, "),
        None => "    ".to_owned(),
    };
    match flags::value_name(flag) {
        Some(name) if flag.long == PASSWORD => format!("{short}{}[={name}]", flag.long),
        Some(name) => format!("{short}{} {name}", flag.long),
        None => format!("{short}{}", flag.long),
    }
}
