//! The servers that can be started, and where their programs are.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    MariaDb,
    MySql,
}

impl Flavor {
    pub const ALL: [Flavor; 2] = [Flavor::MariaDb, Flavor::MySql];

    pub fn is_installed(self) -> bool {
        Build::from(self).is_installed()
    }
}

/// One installation of a server, with its client and dumper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// On PATH or in `/usr/sbin`.
    MariaDb,
    /// Under `RESTOW_MYSQL_HOME`.
    MySql,
    /// Under `RESTOW_MARIADB_11_HOME`.
    MariaDb11,
}

impl From<Flavor> for Build {
    fn from(flavor: Flavor) -> Build {
        match flavor {
            Flavor::MariaDb => Build::MariaDb,
            Flavor::MySql => Build::MySql,
        }
    }
}

impl Build {
    pub const ALL: [Build; 3] = [Build::MariaDb, Build::MySql, Build::MariaDb11];

    pub fn flavor(self) -> Flavor {
        match self {
            Build::MariaDb | Build::MariaDb11 => Flavor::MariaDb,
            Build::MySql => Flavor::MySql,
        }
    }

    pub fn is_installed(self) -> bool {
        self.find("mariadbd", "mysqld").is_some() && self.find("mariadb", "mysql").is_some()
    }

    /// The folder that holds its `bin`. `None` for the system's own.
    pub(super) fn base(self) -> Option<PathBuf> {
        let folder = |variable| {
            Some(PathBuf::from(
                env::var_os(variable).filter(|path| !path.is_empty())?,
            ))
        };
        match self {
            Build::MariaDb => None,
            Build::MySql => folder("RESTOW_MYSQL_HOME"),
            Build::MariaDb11 => Some(folder("RESTOW_MARIADB_11_HOME")?.join("usr")),
        }
    }

    fn find(self, mariadb: &str, mysql: &str) -> Option<PathBuf> {
        let name = match self {
            Build::MariaDb => return find_program(mariadb),
            Build::MariaDb11 => mariadb,
            Build::MySql => mysql,
        };
        let base = self.base()?;
        let paths = ["bin", "sbin"].map(|folder| base.join(folder).join(name));
        paths.into_iter().find(|path| path.is_file())
    }

    pub(super) fn command(self, mariadb: &str, mysql: &str) -> Command {
        let program = self
            .find(mariadb, mysql)
            .unwrap_or_else(|| panic!("{self} is not installed"));
        let mut command = Command::new(program);
        command.arg("--no-defaults").env_remove("MYSQL_PWD");
        command
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Build::MariaDb11 => f.write_str("MariaDB-11.8"),
            _ => self.flavor().fmt(f),
        }
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Flavor::MariaDb => "MariaDB",
            Flavor::MySql => "MySQL",
        })
    }
}

/// Looks on PATH, then in `/usr/sbin`, which an ordinary user's PATH lacks.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|dir| dir.join(name))
        .find(|file| file.is_file())
}
