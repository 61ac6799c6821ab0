//! Turns the command line, the option files and the environment into one validated configuration.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use restow::{JournalMode, Options, Placement, Problem, Selection};

use super::arguments::Arguments;
use super::command::{Command, Role};
use super::flags::{Concurrency, Flags, HELP, PASSWORD};
use super::option_files::OptionFiles;
use super::output::{Format, ResultStyle, Style, Volume};
use super::redirect::redirected_file;
use super::settings::Settings;
use super::usage::usage_error;
use super::{connection, connection_url, manual};

/// The variables that the client reads, each with the flag that it stands for.
const ENVIRONMENT_VARIABLES: [(&str, &str); 4] = [
    ("MYSQL_HOST", "--host"),
    ("MYSQL_TCP_PORT", "--port"),
    ("MYSQL_UNIX_PORT", "--socket"),
    ("MYSQL_PWD", PASSWORD),
];

pub struct Config {
    pub command: Command,
    pub options: Options,
    pub style: Style,
    /// These wait here because the log does not exist until the style is known.
    pub warnings: Vec<String>,
}

/// What the user asked for.
pub enum Request {
    /// Help, the version, the man page or completions.
    Print(String),
    Run(Box<Config>),
}

pub fn parse(words: Vec<OsString>) -> Result<Request, Problem> {
    // `-h` is the host, but `restow -h` and `restow plan -h` can only be requests for help.
    if words.len() <= 2 && words.last().is_some_and(|last| last == "-h") {
        return Ok(Request::Print(manual::help()));
    }
    let arguments = Arguments::parse(words)?;
    let first_word = positional_text(&arguments, 0);
    if first_word == "help" || arguments.settings.contains(HELP) {
        return Ok(Request::Print(manual::help()));
    }
    let mut command_line = connection_url::expand(&arguments.settings)?;
    // The parts of a URL are values too, and a wrong one is refused before any file is read.
    command_line.check_values()?;
    if command_line.contains("--version") {
        let version = format!("restow {}\n", env!("CARGO_PKG_VERSION"));
        return Ok(Request::Print(version));
    }
    if first_word == "generate" {
        return match manual::generate(positional_text(&arguments, 1)) {
            Some(text) => Ok(Request::Print(text)),
            None => Err(usage_error("generate takes man, bash, zsh or fish")),
        };
    }
    if arguments.role == Role::Client {
        add_database(&arguments, &mut command_line)?;
        let input = redirected_file().unwrap_or_else(|| "-".into());
        let config = configure(Command::Restore, Role::Client, &[input], &command_line)?;
        return Ok(Request::Run(Box::new(config)));
    }
    let Some(command) = Command::from_name(first_word) else {
        return Err(usage_error(
            "the first word must be a command: restore, plan, verify, extract or mysql",
        ));
    };
    let inputs = &arguments.positional[1..];
    if let Some(word) = &arguments.word_after_bare_password {
        refuse_detached_password(word, inputs)?;
    }
    let config = configure(command, Role::Restow, inputs, &command_line)?;
    Ok(Request::Run(Box::new(config)))
}

/// A word that is missing or not UTF-8 comes back empty, and so matches no command.
fn positional_text(arguments: &Arguments, index: usize) -> &str {
    match arguments.positional.get(index) {
        Some(word) => word.to_str().unwrap_or(""),
        None => "",
    }
}

/// The client's one argument is its database, which overrides `-D`. No error shows a word, since in `-p SECRET shop`
/// one of them is a password.
fn add_database(arguments: &Arguments, command_line: &mut Settings) -> Result<(), Problem> {
    match &arguments.positional[1..] {
        [] => {}
        [word] => match word.to_str() {
            Some(name) if name.contains("://") => {
                return Err(usage_error("a URL must follow --url"));
            }
            Some(name) => command_line.push("--database", Some(name.into())),
            None => return Err(usage_error("the database's name is not valid UTF-8")),
        },
        _ => {
            return Err(usage_error(
                "restow mysql takes one database, and the dump on standard input; a password must be attached, as in -pSECRET",
            ));
        }
    }
    Ok(())
}

/// In `-p SECRET` the password is taken for an input, and the error about that file would print it.
fn refuse_detached_password(word: &PathBuf, inputs: &[PathBuf]) -> Result<(), Problem> {
    if inputs.contains(word) && word != Path::new("-") && !word.exists() {
        return Err(usage_error(
            "the word after -p is not a file; a password must be attached, as in -pSECRET",
        ));
    }
    Ok(())
}

/// As for the client, option files override the environment, and the command line overrides both.
fn configure(
    command: Command,
    role: Role,
    inputs: &[PathBuf],
    command_line: &Settings,
) -> Result<Config, Problem> {
    let option_files = OptionFiles::read(command_line, role)?;
    let mut merged = settings_from_environment(role);
    merged.append(&connection_url::expand(&option_files.settings)?);
    merged.append(command_line);
    let flags = merged.to_flags()?;

    check_inputs(inputs)?;
    check_combinations(&flags)?;
    let style = style(&flags, role);
    let mut options = options(&flags, inputs);
    options.report_results = role == Role::Client && style.format == Format::Text;
    if command == Command::Plan {
        options.list_tasks = style.volume >= Volume::Verbose;
    } else if command != Command::Extract {
        options.connection = connection::resolve(&flags, &merged, command_line)?;
        // The prompt comes last, so that nobody types a password only to be told of a wrong flag.
        options.connection.password = if merged.asks_for_password_prompt() {
            connection::prompt_for_password()?
        } else {
            connection::given_password(&flags)?
        };
    }
    Ok(Config {
        command,
        options,
        style,
        warnings: option_files.warnings,
    })
}

fn settings_from_environment(role: Role) -> Settings {
    let mut variables = ENVIRONMENT_VARIABLES.to_vec();
    if role == Role::Client {
        variables.push(("MARIADB_HOST", "--host"));
    }
    let mut settings = Settings::default();
    for (variable, flag) in variables {
        if let Ok(value) = std::env::var(variable)
            && !value.is_empty()
        {
            settings.push(flag, Some(value));
        }
    }
    settings
}

fn check_inputs(inputs: &[PathBuf]) -> Result<(), Problem> {
    if inputs.is_empty() {
        return Err(usage_error(
            "name an input: a file, a directory, or - for standard input",
        ));
    }
    let standard_input_count = inputs
        .iter()
        .filter(|input| *input == Path::new("-"))
        .count();
    if standard_input_count > 1 {
        return Err(usage_error("standard input can be read only once"));
    }
    if standard_input_count == 1 && io::stdin().is_terminal() {
        return Err(usage_error(
            "standard input is a terminal; pipe or redirect a dump into it",
        ));
    }
    Ok(())
}

fn check_combinations(flags: &Flags) -> Result<(), Problem> {
    if flags.no_data && flags.no_schema {
        return Err(usage_error(
            "--no-data and --no-schema together leave nothing to restore",
        ));
    }
    if flags.resume && flags.no_journal {
        return Err(usage_error(
            "--resume needs the journal, which --no-journal turns off",
        ));
    }
    if flags.keep_old && !flags.swap {
        return Err(usage_error("--keep-old needs --swap"));
    }
    let mut renamed = BTreeSet::new();
    for rename in &flags.rename {
        if !renamed.insert(&rename.old) {
            return Err(usage_error("--rename names one database or table twice"));
        }
    }
    Ok(())
}

fn style(flags: &Flags, role: Role) -> Style {
    let format = if flags.json {
        Format::Json
    } else {
        Format::Text
    };
    let volume = match flags.verbose {
        _ if flags.quiet => Volume::Quiet,
        0 if role == Role::Client && format == Format::Text => Volume::OnlyErrors,
        0 => Volume::Normal,
        1 => Volume::Verbose,
        _ => Volume::Trace,
    };
    let results = ResultStyle {
        has_column_names: !flags.skip_column_names && !flags.silent,
        is_escaped: !flags.raw,
    };
    Style {
        format,
        volume,
        results,
    }
}

/// The options that all commands share. A flag that is not given leaves the library's default.
fn options(flags: &Flags, inputs: &[PathBuf]) -> Options {
    let mut options = Options::default();
    options.inputs = inputs.to_vec();
    options.selection = selection(flags);
    options.only_databases = flags.only_database.clone();
    options.keep_going = flags.keep_going;
    options.force = flags.force;
    options.strict = flags.strict;
    options.hash_inputs = flags.json;
    options.assumed_version = flags.target_version.clone();
    if let Some(Concurrency::Fixed(connections)) = flags.ddl_concurrency {
        options.ddl_concurrency = Some(connections);
    }
    if let Some(Concurrency::Fixed(connections)) = flags.load_concurrency {
        options.load_concurrency = connections;
    }
    if let Some(seconds) = flags.retry_for {
        options.retry_for = Duration::from_secs(seconds.into());
    }
    // Either flag serves either command, so that a check which was asked for is never left out.
    options.verify_deep = flags.verify || flags.deep;
    if flags.keep_old {
        options.placement = Placement::SwapAndKeepOld;
    } else if flags.swap {
        options.placement = Placement::Swap;
    }
    if flags.resume {
        options.journal = JournalMode::Resume;
    } else if flags.no_journal {
        options.journal = JournalMode::Off;
    }
    options
}

fn selection(flags: &Flags) -> Selection {
    let mut selection = Selection::default();
    selection.database = flags.database.clone().filter(|name| !name.is_empty());
    selection.include = flags.include.clone();
    selection.exclude = flags.exclude.clone();
    selection.no_data = flags.no_data;
    selection.no_schema = flags.no_schema;
    selection.no_data_for = flags.no_data_for.clone();
    for rename in flags.rename.iter().cloned() {
        selection.rename.push((rename.old, rename.new));
    }
    selection.translate = flags.translate;
    for collation in flags.collation.iter().cloned() {
        selection.collation.push((collation.old, collation.new));
    }
    selection.skip_definer = flags.skip_definer;
    selection.disable_events = flags.disable_events;
    selection.create_database = flags.create_database;
    selection.if_exists = flags.if_exists.unwrap_or_default();
    selection.allow_incomplete = flags.allow_incomplete;
    selection.skip_binlog = flags.skip_binlog;
    selection.skip_replication_state = flags.skip_replication_state;
    selection.skip_unsupported = flags.skip_unsupported;
    selection.csv_null = flags.csv_null.clone();
    selection.csv_escapes = flags.csv_escapes;
    selection.csv_separator = flags.csv_separator.clone();
    selection.csv_quote = flags.csv_quote;
    selection.csv_header = flags.csv_header;
    // Saying the default must not count as another option, or a restore could not be resumed.
    if let Some(name) = &flags.default_character_set
        && !["", "auto", "utf8mb4"].contains(&name.to_ascii_lowercase().as_str())
    {
        selection.default_character_set = Some(name.to_ascii_lowercase());
    }
    selection.init_command = flags
        .init_command
        .clone()
        .filter(|sql| !sql.trim().is_empty());
    selection
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lists_tasks(line: &str) -> bool {
        let line = format!("{line} --no-defaults --no-login-paths --host 127.0.0.1 dump.sql");
        match parse(line.split(' ').map(Into::into).collect()).unwrap() {
            Request::Run(config) => config.options.list_tasks,
            Request::Print(text) => panic!("{line} printed {text}"),
        }
    }

    #[test]
    fn only_a_verbose_plan_lists_tasks() {
        assert!(lists_tasks("plan -v"));
        assert!(lists_tasks("plan -vv --json"));
        assert!(!lists_tasks("plan"));
        assert!(!lists_tasks("plan -v -q"));
        assert!(!lists_tasks("restore -v"));
    }
}
