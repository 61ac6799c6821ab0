//! Which groups of an option file are read.

use std::env;

use crate::cli::settings::Settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// `[restow]`, which may hold any flag.
    Own,
    /// A group that the mysql client reads.
    Shared,
    /// The group that `--login-path` names.
    LoginPath,
    Ignored,
}

pub struct Groups {
    /// Each group is also read with this after its name.
    suffix: String,
    /// Set only while the login file is read, since it names no group of any other file.
    pub login_path: Option<String>,
}

impl Groups {
    pub fn new(command_line: &Settings) -> Groups {
        let suffix = match command_line.value("--defaults-group-suffix") {
            Some(suffix) => suffix.to_owned(),
            None => env::var("MYSQL_GROUP_SUFFIX").unwrap_or_default(),
        };
        Groups {
            suffix: suffix.to_lowercase(),
            login_path: None,
        }
    }

    /// `name` is what stands between the brackets.
    pub fn find(&self, name: &str) -> Group {
        let name = name.trim_end().to_lowercase();
        let without_suffix = name.strip_suffix(&self.suffix).unwrap_or(&name);
        if let Some(login_path) = &self.login_path
            && [name.as_str(), without_suffix].contains(&login_path.to_lowercase().as_str())
        {
            return Group::LoginPath;
        }
        match standard_group(&name) {
            Group::Ignored => standard_group(without_suffix),
            group => group,
        }
    }
}

fn standard_group(name: &str) -> Group {
    match name.trim_start() {
        "restow" => Group::Own,
        // Debian keeps the socket's path under `[client-server]`.
        "client" | "client-server" | "client-mariadb" => Group::Shared,
        // The client takes `[ mysql ]` for another group.
        "mysql" | "mariadb-client" if !name.starts_with(char::is_whitespace) => Group::Shared,
        _ => Group::Ignored,
    }
}
