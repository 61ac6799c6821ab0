//! `my.cnf` files, read as the client reads them. They are not INI: keys may be bare, and files include
//! others.

mod line;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use restow::Problem;

use super::flags::{self, Flag, PASSWORD};
use super::settings::Settings;
use super::small_file;
use super::usage::usage_error;
use line::OptionLine;

const SYSTEM_FILES: [&str; 2] = ["/etc/my.cnf", "/etc/mysql/my.cnf"];
const WRITABLE_BY_OTHERS: u32 = 0o002;

/// What is taken from the groups that other programs read too. Any other option there, such as `quiet`,
/// is meant for them.
const SHARED_OPTIONS: [&str; 15] = [
    "host",
    "port",
    "user",
    "password",
    "socket",
    "protocol",
    "database",
    "default-character-set",
    "init-command",
    "ssl-mode",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "enable-cleartext-plugin",
    "server-public-key-path",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    /// `[restow]`, which may hold any flag.
    Own,
    /// A group that the mysql client reads.
    Shared,
    Ignored,
}

impl Group {
    fn from_name(name: &str) -> Group {
        let name = name.trim_end().to_lowercase();
        match name.trim_start() {
            "restow" => Group::Own,
            // Debian keeps the socket's path under `[client-server]`.
            "client" | "client-server" | "client-mariadb" => Group::Shared,
            // The client takes `[ mysql ]` for another group.
            "mysql" | "mariadb-client" if !name.starts_with(char::is_whitespace) => Group::Shared,
            _ => Group::Ignored,
        }
    }

    fn flag_for(self, key: &str) -> Option<Flag> {
        if self == Group::Own || SHARED_OPTIONS.contains(&key) {
            return flags::by_name(key);
        }
        // MariaDB's client takes the start of a name, as in `pass`, if only one name starts so.
        let mut meant = SHARED_OPTIONS.iter().filter(|name| name.starts_with(key));
        match (meant.next(), meant.next()) {
            (Some(name), None) => flags::by_name(name),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct OptionFiles {
    pub settings: Settings,
    pub warnings: Vec<String>,
    /// The files that are being read, outermost first, to notice one that includes itself.
    open_files: Vec<PathBuf>,
}

impl OptionFiles {
    /// Reads the files in the client's order, or those that the command line asks for instead.
    pub fn read(command_line: &Settings) -> Result<OptionFiles, Problem> {
        let mut files = OptionFiles::default();
        if command_line.contains("--no-defaults") {
            return Ok(files);
        }
        if let Some(path) = command_line.value("--defaults-file") {
            files.read_required_file(Path::new(path))?;
            return Ok(files);
        }
        for path in SYSTEM_FILES {
            files.read_optional_file(Path::new(path))?;
        }
        if let Some(directory) = env::var_os("MYSQL_HOME") {
            files.read_optional_file(&Path::new(&directory).join("my.cnf"))?;
        }
        if let Some(path) = command_line.value("--defaults-extra-file") {
            files.read_required_file(Path::new(path))?;
        }
        if let Some(directory) = env::var_os("HOME") {
            files.read_optional_file(&Path::new(&directory).join(".my.cnf"))?;
        }
        Ok(files)
    }

    fn read_required_file(&mut self, path: &Path) -> Result<(), Problem> {
        match small_file::read_text(path) {
            Ok(text) => self.add_file(path, &text),
            Err(error) => Err(usage_error(format!(
                "cannot read the option file {}: {error}",
                path.display()
            ))),
        }
    }

    fn read_optional_file(&mut self, path: &Path) -> Result<(), Problem> {
        if self.open_files.contains(&real_path(path)) {
            return Ok(());
        }
        match small_file::read_text(path) {
            Ok(text) => self.add_file(path, &text),
            Err(_) => Ok(()),
        }
    }

    fn add_file(&mut self, path: &Path, text: &str) -> Result<(), Problem> {
        if is_world_writable(path) {
            self.warnings.push(format!(
                "the option file {} is ignored, because anyone may write to it",
                path.display()
            ));
            return Ok(());
        }
        self.open_files.push(real_path(path));
        self.add_lines(path, text)?;
        self.open_files.pop();
        Ok(())
    }

    fn add_lines(&mut self, path: &Path, text: &str) -> Result<(), Problem> {
        let mut group = Group::Ignored;
        for (line_number, line) in (1..).zip(text.lines()) {
            // The line itself is never shown, since it could hold a password.
            let wrong_line =
                |cause| usage_error(format!("{}:{line_number}: {cause}", path.display()));
            let line = line.trim();
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            if let Some(name) = line.strip_prefix("!includedir") {
                if let Some(directory) = find_included(name, path) {
                    self.read_directory(&directory)?;
                }
            } else if let Some(name) = line.strip_prefix("!include") {
                if let Some(file) = find_included(name, path) {
                    self.read_optional_file(&file)?;
                }
            } else if let Some(rest) = line.strip_prefix('[') {
                let Some((name, _)) = rest.split_once(']') else {
                    return Err(wrong_line("a group's name has no closing ]"));
                };
                group = Group::from_name(name);
            } else if group != Group::Ignored {
                self.add_option(OptionLine::parse(line), group)
                    .map_err(wrong_line)?;
            }
        }
        Ok(())
    }

    /// Reads the `.cnf` files of a directory, in the order of their names.
    fn read_directory(&mut self, directory: &Path) -> Result<(), Problem> {
        let Ok(entries) = fs::read_dir(directory) else {
            return Ok(());
        };
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths {
            if path.extension().is_some_and(|extension| extension == "cnf") {
                self.read_optional_file(&path)?;
            }
        }
        Ok(())
    }

    fn add_option(&mut self, option: OptionLine, group: Group) -> Result<(), &'static str> {
        if let Some(mode) = ssl_mode_in_mariadb_spelling(&option) {
            self.settings.push("--ssl-mode", Some(mode.into()));
            return Ok(());
        }
        // Passing over this one would write to the databases that the client leaves alone.
        if option.key == "one-database" && !option.is_off() {
            return Err("restow lacks one-database; remove it, and pass --include 'NAME.*'");
        }
        if option.key == "init-command-add" {
            return Err("restow lacks init-command-add; put all the statements into init-command");
        }
        let Some(flag) = group.flag_for(&option.key) else {
            if group == Group::Own && !option.is_loose {
                self.warnings.push(format!(
                    "[restow] has the option {:.30}, which restow lacks",
                    option.key
                ));
            }
            return Ok(());
        };
        if flags::value_name(flag).is_some() {
            if option.value.is_none() && flag.long != PASSWORD {
                return Err("this option needs a value");
            }
            self.settings.push(flag.long, option.value);
        } else if option.is_off() {
            self.settings.remove(flag.long);
        } else {
            self.settings.push(flag.long, None);
        }
        Ok(())
    }
}

/// MariaDB's client has switches where MySQL's has `ssl-mode`.
fn ssl_mode_in_mariadb_spelling(option: &OptionLine) -> Option<&'static str> {
    match option.key.as_str() {
        "skip-ssl" | "disable-ssl" => Some("disabled"),
        "ssl" if option.is_off() => Some("disabled"),
        "ssl-verify-server-cert" if !option.is_off() => Some("verify-identity"),
        _ => None,
    }
}

/// Looks for a relative name in the working directory, then beside the file that includes it.
fn find_included(name: &str, including_file: &Path) -> Option<PathBuf> {
    let name = name.trim();
    let candidates = [PathBuf::from(name), including_file.with_file_name(name)];
    candidates.into_iter().find(|path| path.exists())
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Only a regular file counts, so that `--defaults-file /dev/null` and a pipe give no warning.
fn is_world_writable(path: &Path) -> bool {
    let Ok(metadata) = fs::metadata(path) else {
        return false;
    };
    metadata.is_file() && metadata.permissions().mode() & WRITABLE_BY_OTHERS != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_out_as_the_client_reads_them() {
        let text = "[mysqld]\nuser=mysql\n[ Client ]\r\n user = me # why\npassword=\"a#b\\\"\\q\"\nloose_ssl_ca='x y'\nquiet\n\
                    default-character-set=utf8\n; port=1\n[restow]\nresume\njson\njson=0\nretry_for=5\n";
        let mut files = OptionFiles::default();
        files.add_lines(Path::new("my.cnf"), text).unwrap();

        let mut expected = Settings::default();
        expected.push("--user", Some("me".into()));
        expected.push("--password", Some("a#b\"\\q".into()));
        expected.push("--ssl-ca", Some("x y".into()));
        expected.push("--default-character-set", Some("utf8".into()));
        expected.push("--resume", None);
        expected.push("--retry-for", Some("5".into()));
        assert_eq!(files.settings, expected);
    }

    #[test]
    fn no_option_that_the_client_obeys_is_passed_over() {
        let text = "[mysql ]\ndatab=one\nssl\n[ mysql ]\ndatabase=other\n";
        let mut files = OptionFiles::default();
        files.add_lines(Path::new("my.cnf"), text).unwrap();
        let mut expected = Settings::default();
        expected.push("--database", Some("one".into()));
        assert_eq!(files.settings, expected);

        let text = "[mysql]\ninit-command-add=SET sql_log_bin=0\n";
        let refusal = files.add_lines(Path::new("my.cnf"), text).unwrap_err();
        assert!(refusal.message.contains("my.cnf:2"), "{refusal}");
    }
}
