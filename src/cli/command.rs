//! The commands that read an input.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Restore,
    Plan,
    Verify,
    Extract,
}

/// Whose command line it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Restow,
    /// `restow mysql`: a restore of standard input that stands in for the client.
    Client,
}

impl Role {
    /// The role that a command's name asks for.
    pub fn of(name: &str) -> Role {
        match name {
            "mysql" | "mariadb" => Role::Client,
            _ => Role::Restow,
        }
    }
}

impl Command {
    pub fn from_name(name: &str) -> Option<Command> {
        [
            Command::Restore,
            Command::Plan,
            Command::Verify,
            Command::Extract,
        ]
        .into_iter()
        .find(|command| command.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Command::Restore => "restore",
            Command::Plan => "plan",
            Command::Verify => "verify",
            Command::Extract => "extract",
        }
    }
}
