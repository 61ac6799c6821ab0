//! `my.cnf` files, read as the client reads them. They are not INI: keys may be bare, and files include
//! others.

mod groups;
mod line;
mod login_file;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use restow::Problem;

use super::command::Role;
use super::flags::Takes;
use super::settings::Settings;
use super::small_file;
use super::spelling::{Meaning, Spelled, parse_boolean};
use super::usage::usage_error;
use groups::{Group, Groups};
use line::OptionLine;

const SYSTEM_FILES: [&str; 2] = ["/etc/my.cnf", "/etc/mysql/my.cnf"];
const WRITABLE_BY_OTHERS: u32 = 0o002;

pub struct OptionFiles<'a> {
    pub settings: Settings,
    pub warnings: Vec<String>,
    command_line: &'a Settings,
    role: Role,
    groups: Groups,
    has_found_login_path: bool,
    /// The files that are being read, outermost first, to notice one that includes itself.
    open_files: Vec<PathBuf>,
}

impl<'a> OptionFiles<'a> {
    /// Reads the files in the client's order, or those that the command line asks for instead.
    pub fn read(command_line: &'a Settings, role: Role) -> Result<Self, Problem> {
        let mut files = OptionFiles::new(command_line, role);
        files.read_plain_files()?;
        files.read_login_file()?;
        Ok(files)
    }

    fn new(command_line: &'a Settings, role: Role) -> Self {
        OptionFiles {
            settings: Settings::default(),
            warnings: Vec::new(),
            command_line,
            role,
            groups: Groups::new(command_line),
            has_found_login_path: false,
            open_files: Vec::new(),
        }
    }

    fn read_plain_files(&mut self) -> Result<(), Problem> {
        if self.command_line.contains("--no-defaults") {
            return Ok(());
        }
        if let Some(path) = self.command_line.value("--defaults-file") {
            return self.read_required_file(Path::new(path));
        }
        for path in SYSTEM_FILES {
            self.read_optional_file(Path::new(path))?;
        }
        if let Some(directory) = env::var_os("MYSQL_HOME") {
            self.read_optional_file(&Path::new(&directory).join("my.cnf"))?;
        }
        if let Some(path) = self.command_line.value("--defaults-extra-file") {
            self.read_required_file(Path::new(path))?;
        }
        if let Some(directory) = env::var_os("HOME") {
            self.read_optional_file(&Path::new(&directory).join(".my.cnf"))?;
        }
        Ok(())
    }

    /// As in the client, it is read last, and even with `--no-defaults`.
    fn read_login_file(&mut self) -> Result<(), Problem> {
        let login_path = self.command_line.value("--login-path");
        self.groups.login_path = login_path.map(str::to_owned);
        let mut cause = "no login file is read".to_owned();
        if let Some(path) = login_file::path()
            && !self.command_line.contains("--no-login-paths")
        {
            match login_file::read(&path) {
                Ok(text) => {
                    self.add_lines(&path, &text)?;
                    cause = format!("it is not in {}", path.display());
                }
                Err(fault) => {
                    cause = format!("{} is ignored, because {fault}", path.display());
                    self.warnings.push(cause.clone());
                }
            }
        }
        // The client would go on, and might restore into whichever server the other settings name.
        if let Some(name) = login_path
            && !self.has_found_login_path
        {
            return Err(usage_error(format!(
                "cannot use the login path {name}: {cause}"
            )));
        }
        Ok(())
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
                |cause: &str| usage_error(format!("{}:{line_number}: {cause}", path.display()));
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
                group = self.groups.find(name);
                self.has_found_login_path |= group == Group::LoginPath;
            } else if group != Group::Ignored {
                self.add_option(OptionLine::parse(line), group)
                    .map_err(|cause| wrong_line(&cause))?;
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

    fn add_option(&mut self, option: OptionLine, group: Group) -> Result<(), String> {
        let Some(flag) = self.flag_for(&option.key, group) else {
            if group == Group::Own && !option.is_loose {
                self.warnings.push(format!(
                    "[restow] has the option {:.30}, which restow lacks",
                    option.key
                ));
            }
            return Ok(());
        };
        // A flag that restow lacks does no harm where the client would not follow it either.
        let is_clients = matches!(flag.meaning, Meaning::Client(_));
        if is_clients && self.command_line.turns_off(flag.long()) {
            return Ok(());
        }
        let mut value = option.value;
        // A word such as `yes` turns a switch on. The clients pass over such a line, so in their role it is refused.
        if flag.takes() == Takes::Switch && (self.role == Role::Restow || group == Group::Own) {
            value.take_if(|text| parse_boolean(text).is_none());
        }
        flag.add_to(&mut self.settings, value)
    }

    fn flag_for(&self, key: &str, group: Group) -> Option<Spelled> {
        if group == Group::Own
            && let Some(flag) = Spelled::by_name(key)
            && matches!(flag.meaning, Meaning::Own(_))
        {
            return Some(flag);
        }
        Spelled::by_name_or_start(key).filter(|flag| flag.is_read_from_clients_group(self.role))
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
        let command_line = Settings::default();
        let mut files = OptionFiles::new(&command_line, Role::Restow);
        files.add_lines(Path::new("my.cnf"), text).unwrap();

        let mut expected = Settings::default();
        expected.push("--user", Some("me".into()));
        expected.push("--password", Some("a#b\"\\q".into()));
        expected.push("--ssl-ca", Some("x y".into()));
        expected.push("--default-character-set", Some("utf8".into()));
        expected.push("--resume", None);
        expected.push("--json", None);
        expected.turn_off("--json");
        expected.push("--retry-for", Some("5".into()));
        assert_eq!(files.settings, expected);
    }

    #[test]
    fn no_option_that_the_client_obeys_is_passed_over() {
        let text = "[mysql ]\ndatab=one\nssl\n[ mysql ]\ndatabase=other\n";
        let command_line = Settings::default();
        let mut files = OptionFiles::new(&command_line, Role::Restow);
        files.add_lines(Path::new("my.cnf"), text).unwrap();
        let mut expected = Settings::default();
        expected.push("--database", Some("one".into()));
        expected.push("--ssl", None);
        assert_eq!(files.settings, expected);

        let text = "[mysql]\ninit-command-add=SET sql_log_bin=0\n";
        let refusal = files.add_lines(Path::new("my.cnf"), text).unwrap_err();
        assert!(refusal.message.contains("my.cnf:2"), "{refusal}");
    }
}
