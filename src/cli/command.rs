//! The commands that read an input.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Restore,
    Plan,
    Verify,
}

impl Command {
    pub fn from_name(name: &str) -> Option<Command> {
        [Command::Restore, Command::Plan, Command::Verify]
            .into_iter()
            .find(|command| command.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Command::Restore => "restore",
            Command::Plan => "plan",
            Command::Verify => "verify",
        }
    }
}
