//! `my.cnf` files, read as the client reads them. They are not INI: keys may be bare, and files include others.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use restow::Problem;

use super::flags::{self, Flags};
use super::usage;
use super::words::{PASSWORD, Setting, named};

/// Debian keeps the socket's path under `[client-server]`.
const SHARED_GROUPS: [&str; 3] = ["client", "client-server", "client-mariadb"];
/// What is taken from the groups that other programs read too.
const SHARED_OPTIONS: &str = "host port user password socket protocol database ssl-mode ssl-ca ssl-cert ssl-key \
    enable-cleartext-plugin server-public-key-path";

#[derive(Default)]
pub struct OptionFiles {
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
    /// The files being read, to notice one that includes itself.
    open: Vec<PathBuf>,
}

impl OptionFiles {
    pub fn read(flags: &Flags) -> Result<OptionFiles, Problem> {
        let under = |variable: &str, name: &str| {
            std::env::var_os(variable).map(|folder| (Path::new(&folder).join(name), false))
        };
        let named = |path: &Option<PathBuf>| path.clone().map(|path| (path, true));
        let system = ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(|path| Some((path.into(), false)));
        let paths: Vec<_> = match &flags.defaults_file {
            _ if flags.no_defaults => Vec::new(),
            Some(_) => vec![named(&flags.defaults_file)],
            None => [
                &system[..],
                &[
                    under("MYSQL_HOME", "my.cnf"),
                    named(&flags.defaults_extra_file),
                    under("HOME", ".my.cnf"),
                ],
            ]
            .concat(),
        };
        let mut files = OptionFiles::default();
        for (path, required) in paths.into_iter().flatten() {
            files.file(&path, required)?;
        }
        Ok(files)
    }

    fn file(&mut self, path: &Path, required: bool) -> Result<(), Problem> {
        let real = path.canonicalize().unwrap_or(path.into());
        if self.open.contains(&real) {
            return Ok(());
        }
        let (meta, bytes) =
            match std::fs::metadata(path).and_then(|meta| Ok((meta, super::read_small(path)?))) {
                Ok(read) => read,
                Err(error) if required => {
                    return Err(usage(format!(
                        "cannot read the option file {}: {error}",
                        path.display()
                    )));
                }
                Err(_) => return Ok(()),
            };
        if meta.is_file() && meta.permissions().mode() & 0o002 != 0 {
            self.warnings.push(format!(
                "the option file {} is ignored, because anyone may write to it",
                path.display()
            ));
            return Ok(());
        }
        self.open.push(real);
        self.text(
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{FEFF}'),
            path,
        )?;
        self.open.pop();
        Ok(())
    }

    fn text(&mut self, text: &str, path: &Path) -> Result<(), Problem> {
        let mut group = String::new();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            // The line itself is never shown, since it could hold a password.
            let wrong = |cause: &str| usage(format!("{}:{number}: {cause}", path.display()));
            let beside = |name: &str| {
                [PathBuf::from(name.trim()), path.with_file_name(name.trim())]
                    .into_iter()
                    .find(|path| path.exists())
            };
            if let Some(folder) = line.strip_prefix("!includedir") {
                let listing = beside(folder).and_then(|folder| std::fs::read_dir(folder).ok());
                let mut files: Vec<PathBuf> = listing
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path())
                    .collect();
                files.sort();
                files
                    .iter()
                    .filter(|file| file.extension().is_some_and(|end| end == "cnf"))
                    .try_for_each(|file| self.file(file, false))?;
            } else if let Some(name) = line.strip_prefix("!include") {
                beside(name).map_or(Ok(()), |file| self.file(&file, false))?;
            } else if let Some(rest) = line.strip_prefix('[') {
                group = rest
                    .split_once(']')
                    .ok_or_else(|| wrong("a group's name has no closing ]"))?
                    .0
                    .trim()
                    .to_lowercase();
            } else if !line.is_empty()
                && !line.starts_with(['#', ';'])
                && (group == "restow" || SHARED_GROUPS.contains(&group.as_str()))
            {
                self.option(without_comment(line), group == "restow")
                    .map_err(wrong)?;
            }
        }
        Ok(())
    }

    fn option(&mut self, line: &str, own_group: bool) -> Result<(), &'static str> {
        let (key, value) = line.split_once('=').map_or((line, None), |(key, value)| {
            (key, Some(unquoted(value.trim())))
        });
        let key = key.trim().to_lowercase().replace('_', "-");
        let (key, loose) = key
            .strip_prefix("loose-")
            .map_or((key.as_str(), false), |key| (key, true));
        let off = value
            .as_ref()
            .is_some_and(|value| ["0", "off", "false"].contains(&value.to_lowercase().as_str()));
        let ssl_mode = |mode: &str| ("--ssl-mode", Some(mode.into()));
        let flag = named(key)
            .filter(|_| own_group || SHARED_OPTIONS.split(' ').any(|shared| shared == key));
        match (key, flag) {
            // MariaDB's spellings.
            ("skip-ssl" | "disable-ssl", _) => self.settings.push(ssl_mode("disabled")),
            ("ssl", _) if off => self.settings.push(ssl_mode("disabled")),
            ("ssl-verify-server-cert", _) if !off => {
                self.settings.push(ssl_mode("verify-identity"))
            }
            (_, Some(flag)) if flags::value_name(flag).is_none() && off => {
                self.settings.retain(|(name, _)| *name != flag.long)
            }
            (_, Some(flag)) if flags::value_name(flag).is_none() => {
                self.settings.push((flag.long, None))
            }
            (_, Some(flag)) if value.is_some() || flag.long == PASSWORD => {
                self.settings.push((flag.long, value))
            }
            (_, Some(_)) => return Err("this option needs a value"),
            (_, None) if own_group && !loose => self.warnings.push(format!(
                "[restow] has the option {key:.30}, which restow lacks"
            )),
            (_, None) => {}
        }
        Ok(())
    }
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut escaped) = (None, false);
    for (at, character) in line.char_indices() {
        match (character, quote) {
            ('#', None) => return &line[..at],
            ('\'' | '"', None) if !escaped => quote = Some(character),
            (_, Some(open)) if character == open && !escaped => quote = None,
            _ => {}
        }
        escaped = quote.is_some() && character == '\\' && !escaped;
    }
    line
}

fn unquoted(value: &str) -> String {
    let inner = ['\'', '"']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(value);
    let (mut text, mut characters) = (String::new(), inner.chars());
    while let Some(character) = characters.next() {
        match (
            character,
            (character == '\\').then(|| characters.next()).flatten(),
        ) {
            (_, Some('n')) => text.push('\n'),
            (_, Some('t')) => text.push('\t'),
            (_, Some('r')) => text.push('\r'),
            (_, Some('b')) => text.push('\x08'),
            (_, Some('s')) => text.push(' '),
            (_, Some(escaped @ ('\\' | '\'' | '"'))) => text.push(escaped),
            (_, other) => text.extend([character].into_iter().chain(other)),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_out_as_the_client_reads_them() {
        let text = "[mysqld]\nuser=mysql\n[ Client ]\r\n user = me # why\npassword=\"a#b\\\"\\q\"\nloose_ssl_ca='x y'\nquiet\n\
                    default-character-set=utf8\n; port=1\n[restow]\nresume\njson\njson=0\nretry_for=5\n";
        let mut files = OptionFiles::default();
        files.text(text, Path::new("my.cnf")).unwrap();
        let settings: Vec<_> = files
            .settings
            .iter()
            .map(|(name, value)| (*name, value.as_deref()))
            .collect();
        let expected = [
            ("--user", Some("me")),
            ("--password", Some("a#b\"\\q")),
            ("--ssl-ca", Some("x y")),
            ("--resume", None),
            ("--retry-for", Some("5")),
        ];
        assert_eq!(settings, expected);
    }
}
