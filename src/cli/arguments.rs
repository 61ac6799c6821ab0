//! Reads arguments as the mysql client spells them (`-uroot`, `--host=x`, `-p` alone), which argh does not.

use std::ffi::OsString;
use std::path::PathBuf;

use restow::Problem;

use super::command::Role;
use super::flags::Takes;
use super::settings::{Setting, Settings};
use super::spelling::Spelled;
use super::usage::usage_error;

type Words = std::vec::IntoIter<OsString>;

#[derive(Debug, Default)]
pub struct Arguments {
    pub role: Role,
    pub settings: Settings,
    /// The command and its inputs.
    pub positional: Vec<PathBuf>,
    /// The word after a bare `-p`. It is an input, but may have been meant as the password.
    pub word_after_bare_password: Option<PathBuf>,
}

impl Arguments {
    pub fn parse(words: Vec<OsString>) -> Result<Arguments, Problem> {
        let first_word = words.first().and_then(|word| word.to_str());
        let role = Role::of(first_word.unwrap_or_default());
        let mut arguments = Arguments {
            role,
            ..Arguments::default()
        };
        let mut words = words.into_iter();
        let mut follows_bare_password = false;
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.positional.extend(words.map(PathBuf::from));
                break;
            }
            if word == "-" || !word.as_encoded_bytes().starts_with(b"-") {
                if follows_bare_password && arguments.word_after_bare_password.is_none() {
                    arguments.word_after_bare_password = Some(PathBuf::from(&word));
                }
                arguments.positional.push(word.into());
                follows_bare_password = false;
                continue;
            }
            // An error shows only the flag's name, since the rest of the word could be a password.
            let word = into_text(word)?;
            match word.strip_prefix("--") {
                Some(text) => arguments.add_long_flag(text, &mut words)?,
                None => arguments.add_short_flags(&word[1..], &mut words)?,
            }
            let last_setting = arguments.settings.last();
            follows_bare_password = last_setting.is_some_and(Setting::is_password_prompt);
        }
        Ok(arguments)
    }

    /// Reads `name` or `name=value`. An unknown name is passed over if it starts with `loose-`.
    fn add_long_flag(&mut self, text: &str, words: &mut Words) -> Result<(), Problem> {
        let (name, attached_value) = match text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (text, None),
        };
        let loose_name = name.strip_prefix("loose-").or(name.strip_prefix("loose_"));
        let name = loose_name.unwrap_or(name);
        let found = match self.role {
            Role::Restow => Spelled::by_name(name),
            Role::Client => Spelled::by_name_or_start(name),
        };
        match found {
            Some(flag) => self.add_flag(flag, attached_value, words),
            None if loose_name.is_some() => Ok(()),
            // The user may have left out the equals sign before a password.
            None if name.starts_with("password") => {
                Err(usage_error("unknown option --password..."))
            }
            None => Err(usage_error(format!("unknown option --{name}"))),
        }
    }

    /// Reads a group such as `qj4`. A flag that takes a value takes the rest of the word.
    fn add_short_flags(&mut self, text: &str, words: &mut Words) -> Result<(), Problem> {
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            let Some(flag) = Spelled::by_letter(letter, self.role) else {
                return Err(usage_error(format!("unknown option -{letter}")));
            };
            let rest = letters.as_str();
            if flag.takes() != Takes::Switch && !rest.is_empty() {
                return self.add_flag(flag, Some(rest), words);
            }
            self.add_flag(flag, None, words)?;
        }
        Ok(())
    }

    /// A flag's value is the attached one, or else the next word.
    fn add_flag(
        &mut self,
        flag: Spelled,
        attached_value: Option<&str>,
        words: &mut Words,
    ) -> Result<(), Problem> {
        let mut value = attached_value.map(str::to_owned);
        if value.is_none() && flag.takes() == Takes::Value {
            value = words.next().map(into_text).transpose()?;
        }
        flag.add_to(&mut self.settings, value).map_err(usage_error)
    }
}

fn into_text(word: OsString) -> Result<String, Problem> {
    word.into_string()
        .map_err(|_| usage_error("an option is not valid UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, Problem> {
        Arguments::parse(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn the_clients_spellings_are_read() {
        let line = "-uroot -pS=CRET -P 1 --port=3307 --ssl_mode VERIFY_CA -vv -qj4 - -- --json";
        let arguments = parse(line).unwrap();
        assert_eq!(arguments.positional, ["-", "--json"].map(PathBuf::from));
        let flags = arguments.settings.to_flags().unwrap();
        assert_eq!(flags.user.as_deref(), Some("root"));
        assert_eq!(flags.password.as_deref(), Some("S=CRET"));
        assert_eq!(flags.port, Some(3307));
        assert_eq!(arguments.settings.value("--ssl-mode"), Some("VERIFY_CA"));
        assert_eq!(flags.verbose, 2);
        assert!(flags.quiet);
        assert!(!flags.json);
    }

    #[test]
    fn a_switch_has_the_clients_spellings_and_the_last_counts() {
        for (line, is_on) in [
            ("--enable-force", true),
            ("--force=ON", true),
            ("--loose-force --loose-nonsense=1", true),
            ("--skip-force=0", true),
            ("--skip-force -f", true),
            ("-f --skip-force", false),
            ("-f --disable_force", false),
            ("-f --force=0", false),
            ("-f --loose-skip-force", false),
        ] {
            let flags = parse(line).unwrap().settings.to_flags().unwrap();
            assert_eq!(flags.force, is_on, "{line}");
        }
        assert!(parse("--force=maybe").is_err());
        assert!(parse("--skip-host").is_err());
    }

    #[test]
    fn letters_are_the_clients_only_in_its_role() {
        let flags = |line| parse(line).unwrap().settings.to_flags().unwrap();
        assert!(flags("restore -q").quiet);
        assert!(!flags("mysql -qBAc").quiet);
        let refusal = parse("mysql -j8").unwrap_err();
        assert!(refusal.message.contains("--ddl-concurrency"), "{refusal}");
    }

    #[test]
    fn a_bare_password_flag_takes_no_word() {
        let arguments = parse("-p dump.sql").unwrap();
        assert!(arguments.settings.asks_for_password_prompt());
        assert_eq!(arguments.positional, [PathBuf::from("dump.sql")]);
    }

    #[test]
    fn a_mistyped_flag_does_not_show_its_value() {
        for line in [
            "--pasword=SECRET",
            "--passwordSECRET",
            "-xSECRET",
            "--json=SECRET",
            "--password2=SECRET",
            "--skip-password=SECRET",
            "-eSECRET",
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(!message.contains("SECRET"), "{line}");
        }
    }
}
