//! Reads arguments as the mysql client spells them (`-uroot`, `--host=x`, `-p` alone), which argh does not.

use std::ffi::OsString;
use std::path::PathBuf;

use restow::Problem;

use super::flags::{self, Flag, PASSWORD};
use super::settings::{Setting, Settings};
use super::usage::usage_error;

#[derive(Debug, Default)]
pub struct Arguments {
    pub settings: Settings,
    /// The command and its inputs.
    pub positional: Vec<PathBuf>,
    /// The word after a bare `-p`. It is an input, but may have been meant as the password.
    pub word_after_bare_password: Option<PathBuf>,
}

/// A flag as one word of the command line gives it.
struct WrittenFlag {
    flag: Flag,
    attached_value: Option<String>,
}

impl Arguments {
    pub fn parse(words: Vec<OsString>) -> Result<Arguments, Problem> {
        let mut arguments = Arguments::default();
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
            for written in flags_in_word(&into_text(word)?)? {
                let name = written.flag.long;
                let value = take_value(written, &mut words)?;
                arguments.settings.push(name, value);
            }
            let last_setting = arguments.settings.last();
            follows_bare_password = last_setting.is_some_and(Setting::is_password_prompt);
        }
        Ok(arguments)
    }
}

fn into_text(word: OsString) -> Result<String, Problem> {
    word.into_string()
        .map_err(|_| usage_error("an option is not valid UTF-8"))
}

/// A flag's value: the attached one, or else the next word.
fn take_value(
    written: WrittenFlag,
    words: &mut impl Iterator<Item = OsString>,
) -> Result<Option<String>, Problem> {
    let name = written.flag.long;
    let Some(value_name) = flags::value_name(written.flag) else {
        if written.attached_value.is_some() {
            return Err(usage_error(format!("{name} takes no value")));
        }
        return Ok(None);
    };
    // The client never takes the next word for a password.
    if written.attached_value.is_some() || name == PASSWORD {
        return Ok(written.attached_value);
    }
    let Some(word) = words.next() else {
        return Err(usage_error(format!("{name} needs a value: {value_name}")));
    };
    Ok(Some(into_text(word)?))
}

/// The flags in a word that starts with a dash. An error shows only the flag's name, since the rest of
/// the word could be a password.
fn flags_in_word(word: &str) -> Result<Vec<WrittenFlag>, Problem> {
    match word.strip_prefix("--") {
        Some(text) => Ok(vec![long_flag(text)?]),
        None => short_flags(&word[1..]),
    }
}

/// Reads `name` or `name=value`.
fn long_flag(text: &str) -> Result<WrittenFlag, Problem> {
    let mut name = text;
    let mut attached_value = None;
    if let Some((before, after)) = text.split_once('=') {
        name = before;
        attached_value = Some(after.to_owned());
    }
    match flags::by_name(name) {
        Some(flag) => Ok(WrittenFlag {
            flag,
            attached_value,
        }),
        // The user may have left out the equals sign before a password.
        None if name.starts_with("password") => Err(usage_error("unknown option --password...")),
        None => Err(usage_error(format!("unknown option --{name}"))),
    }
}

/// Reads a group such as `qj4`. A flag that takes a value takes the rest of the word.
fn short_flags(text: &str) -> Result<Vec<WrittenFlag>, Problem> {
    let mut found = Vec::new();
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let Some(flag) = flags::by_letter(letter) else {
            return Err(usage_error(format!("unknown option -{letter}")));
        };
        let rest = letters.as_str();
        if flags::value_name(flag).is_some() && !rest.is_empty() {
            found.push(WrittenFlag {
                flag,
                attached_value: Some(rest.to_owned()),
            });
            break;
        }
        found.push(WrittenFlag {
            flag,
            attached_value: None,
        });
    }
    Ok(found)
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
        assert_eq!(flags.ssl_mode, Some(restow::SslMode::VerifyCa));
        assert_eq!(flags.verbose, 2);
        assert!(flags.quiet);
        assert!(!flags.json);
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
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(!message.contains("SECRET"), "{line}");
        }
    }
}
