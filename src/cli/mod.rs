//! Raw flags, option files and the environment become one validated configuration, once.

mod connection;
mod flags;
mod manual;
mod option_files;
pub mod output;
mod words;

use std::ffi::OsString;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use restow::{Exit, JournalMode, Options, Problem};

use flags::Flags;
use option_files::OptionFiles;
use output::{Format, Style, Volume};
use words::{PASSWORD, Setting, Words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Restore,
    Plan,
    Verify,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Command::Restore => "restore",
            Command::Plan => "plan",
            Command::Verify => "verify",
        }
    }
}

pub struct Config {
    pub command: Command,
    pub options: Options,
    pub style: Style,
    /// For the log, which does not exist yet.
    pub warnings: Vec<String>,
}

pub enum Request {
    Print(String),
    Run(Box<Config>),
}

fn usage(message: impl Into<String>) -> Problem {
    let mut problem = Problem::new(Exit::Usage, message);
    problem.hint = Some("see restow --help".into());
    problem
}

/// Reads an option file, a password or a certificate. The bound is for a path such as `/dev/zero`.
fn read_small(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(4 << 20)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn parse(arguments: Vec<OsString>) -> Result<Request, Problem> {
    if arguments.last().is_some_and(|last| last == "-h") && arguments.len() <= 2 {
        return Ok(Request::Print(manual::help()));
    }
    let Words {
        settings,
        mut positional,
        after_bare_password,
    } = words::split(arguments)?;
    let first = positional
        .first()
        .and_then(|word| word.to_str())
        .unwrap_or("");
    if first == "help" || settings.iter().any(|(name, _)| *name == "--help") {
        return Ok(Request::Print(manual::help()));
    }
    let given = with_url(settings)?;
    let given_flags = words::typed(&given)?;
    if given_flags.version {
        return Ok(Request::Print(format!(
            "restow {}\n",
            env!("CARGO_PKG_VERSION")
        )));
    }
    if first == "generate" {
        let text = positional
            .get(1)
            .and_then(|what| manual::generate(what.to_str()?));
        return text
            .map(Request::Print)
            .ok_or_else(|| usage("generate takes man, bash, zsh or fish"));
    }
    let command = [Command::Restore, Command::Plan, Command::Verify]
        .into_iter()
        .find(|command| command.name() == first);
    let command = command
        .ok_or_else(|| usage("the first word must be a command: restore, plan or verify"))?;
    let inputs = positional.split_off(1);
    if after_bare_password
        .is_some_and(|word| inputs.contains(&word) && word != Path::new("-") && !word.exists())
    {
        return Err(usage(
            "the word after -p is not a file; a password must be attached, as in -pSECRET",
        ));
    }

    let files = OptionFiles::read(&given_flags)?;
    let all = [
        connection::from_environment(),
        with_url(files.settings)?,
        given,
    ]
    .concat();
    let flags = words::typed(&all)?;
    let mut options = options(&flags, inputs)?;
    if command != Command::Plan {
        let prompts =
            all.iter().rfind(|(name, _)| name.starts_with(PASSWORD)) == Some(&(PASSWORD, None));
        options.connection = connection::resolve(&flags, &given_flags, prompts)?;
    }
    let volume = match (flags.quiet, flags.verbose) {
        (true, _) => Volume::Quiet,
        (_, 0) => Volume::Normal,
        (_, 1) => Volume::Verbose,
        _ => Volume::Trace,
    };
    let style = Style {
        format: if flags.json {
            Format::Json
        } else {
            Format::Text
        },
        volume,
    };
    Ok(Request::Run(Box::new(Config {
        command,
        options,
        style,
        warnings: files.warnings,
    })))
}

/// Puts a URL's parts before the other settings, which override them.
fn with_url(settings: Vec<Setting>) -> Result<Vec<Setting>, Problem> {
    let parts = words::typed(&settings)?
        .url
        .as_deref()
        .map(connection::from_url)
        .transpose()?;
    Ok([parts.unwrap_or_default(), settings].concat())
}

fn options(flags: &Flags, inputs: Vec<PathBuf>) -> Result<Options, Problem> {
    let from_stdin = inputs
        .iter()
        .filter(|input| *input == Path::new("-"))
        .count();
    let renamed_twice = flags
        .rename
        .iter()
        .enumerate()
        .any(|(at, (old, _))| flags.rename[..at].iter().any(|(earlier, _)| earlier == old));
    let mistakes = [
        (
            inputs.is_empty(),
            "name an input: a file, a directory, or - for standard input",
        ),
        (from_stdin > 1, "standard input can be read only once"),
        (
            from_stdin > 0 && std::io::stdin().is_terminal(),
            "standard input is a terminal; pipe or redirect a dump into it",
        ),
        (
            flags.no_data && flags.no_schema,
            "--no-data and --no-schema together leave nothing to restore",
        ),
        (
            flags.resume && flags.no_journal,
            "--resume needs the journal, which --no-journal turns off",
        ),
        (renamed_twice, "--rename names one database twice"),
    ];
    if let Some((_, message)) = mistakes.iter().find(|(made, _)| *made) {
        return Err(usage(*message));
    }
    let mut options = Options::default();
    options.inputs = inputs;
    options.ddl_concurrency = flags.ddl_concurrency.and_then(|concurrency| concurrency.0);
    options.load_concurrency = flags.load_concurrency.unwrap_or(options.load_concurrency);
    options.keep_going = flags.keep_going;
    options.retry_for = flags.retry_for.map_or(options.retry_for, |seconds| {
        Duration::from_secs(seconds.into())
    });
    options.assumed_version = flags.target_version.clone();
    options.journal = match (flags.resume, flags.no_journal) {
        (true, _) => JournalMode::Resume,
        (_, true) => JournalMode::Off,
        _ => JournalMode::Fresh,
    };
    let selection = &mut options.selection;
    selection.database = flags.database.clone().filter(|name| !name.is_empty());
    (selection.include, selection.exclude) = (flags.include.clone(), flags.exclude.clone());
    (selection.no_data, selection.no_schema) = (flags.no_data, flags.no_schema);
    selection.rename = flags.rename.clone();
    selection.skip_definer = flags.skip_definer;
    selection.create_database = flags.create_database;
    selection.if_exists = flags.if_exists.unwrap_or_default();
    selection.allow_incomplete = flags.allow_incomplete;
    selection.skip_binlog = flags.skip_binlog;
    selection.skip_replication_state = flags.skip_replication_state;
    selection.skip_unsupported = flags.skip_unsupported;
    Ok(options)
}
