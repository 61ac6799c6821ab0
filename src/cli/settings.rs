//! The one form that flags take, whether they come from the command line, a URL, an option file or the
//! environment: a list of names with values, in which the last of a kind wins.

use argh::FromArgs;
use restow::Problem;

use super::flag_values;
use super::flags::{self, Flags, PASSWORD};
use super::usage::usage_error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The flag's long name, with its dashes.
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A switch that is on, or a `--password` that asks for a prompt.
    Bare,
    Text(String),
    /// It undoes what came before, as `--skip-force` does.
    Off,
}

impl Setting {
    pub fn is_password_prompt(&self) -> bool {
        self.name == PASSWORD && self.value == Value::Bare
    }

    fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Bare | Value::Off => None,
        }
    }

    /// Two ways of giving one thing are one kind, so that either overrides the other.
    fn kind(&self) -> &'static str {
        match self.name {
            "--password-file" => PASSWORD,
            "--compression-algorithms" => "--compress",
            name => name,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(Vec<Setting>);

impl Settings {
    pub fn push(&mut self, name: &'static str, value: Option<String>) {
        let value = value.map_or(Value::Bare, Value::Text);
        self.0.push(Setting { name, value });
    }

    pub fn turn_off(&mut self, name: &'static str) {
        let value = Value::Off;
        self.0.push(Setting { name, value });
    }

    /// Adds settings that override these.
    pub fn append(&mut self, later: &Settings) {
        self.0.extend_from_slice(&later.0);
    }

    /// All of them in order, with those that are overridden.
    pub fn all(&self) -> &[Setting] {
        &self.0
    }

    pub fn last(&self) -> Option<&Setting> {
        self.0.last()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.in_force().iter().any(|setting| setting.name == name)
    }

    pub fn turns_off(&self, name: &str) -> bool {
        let last = self.0.iter().rfind(|setting| setting.name == name);
        last.is_some_and(|setting| setting.value == Value::Off)
    }

    /// The last value of a flag, as text. This is for the few that are needed before all is merged.
    pub fn value(&self, name: &str) -> Option<&str> {
        let setting = self.0.iter().rfind(|setting| setting.name == name)?;
        setting.text()
    }

    pub fn asks_for_password_prompt(&self) -> bool {
        self.in_force().into_iter().any(Setting::is_password_prompt)
    }

    /// Refuses a wrong value in the settings of one source, even if a later source would override it.
    pub fn check_values(&self) -> Result<(), Problem> {
        for setting in self.in_force() {
            let name = setting.name;
            if let Some(value) = setting.text()
                && let Err(cause) = flag_values::check_value(name, value)
            {
                return Err(usage_error(format!(
                    "wrong option '{name}' with value '{value}': {cause}"
                )));
            }
        }
        Ok(())
    }

    /// Gives the settings their types. `Flags` cannot express a request for a password prompt, so ask
    /// `asks_for_password_prompt` for that.
    pub fn to_flags(&self) -> Result<Flags, Problem> {
        let mut arguments = Vec::new();
        for setting in self.in_force() {
            if !setting.is_password_prompt() {
                arguments.push(setting.name);
                arguments.extend(setting.text());
            }
        }
        Flags::from_args(&["restow"], &arguments).map_err(|early_exit| {
            let message = early_exit.output.trim();
            usage_error(message.replace("Error parsing option", "wrong option"))
        })
    }

    /// The settings that no later one overrides.
    fn in_force(&self) -> Vec<&Setting> {
        let mut in_force: Vec<&Setting> = Vec::new();
        for setting in &self.0 {
            let is_off = setting.value == Value::Off;
            if is_off || !flags::accumulates(setting.name) {
                in_force.retain(|earlier| earlier.kind() != setting.kind());
            }
            if !is_off {
                in_force.push(setting);
            }
        }
        in_force
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_checked_as_argh_checks_them() {
        for flag in flags::all() {
            if flags::value_name(flag).is_none() {
                continue;
            }
            for value in ["?", "", "0", "1", "70000", "auto", "a=b", "TCP", "skip"] {
                let mut settings = Settings::default();
                settings.push(flag.long, Some(value.into()));
                assert_eq!(settings.check_values().err(), settings.to_flags().err());
            }
        }
    }

    #[test]
    fn the_last_way_of_giving_a_password_wins() {
        let mut settings = Settings::default();
        settings.push(PASSWORD, Some("SECRET".into()));
        settings.push(PASSWORD, None);
        assert!(settings.asks_for_password_prompt());
        assert_eq!(settings.to_flags().unwrap().password, None);

        settings.push("--password-file", Some("file".into()));
        assert!(!settings.asks_for_password_prompt());
        let flags = settings.to_flags().unwrap();
        assert_eq!(flags.password_file, Some("file".into()));
    }
}
