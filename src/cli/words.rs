//! Reads arguments as the mysql client spells them (`-uroot`, `--host=x`, `-p` alone), which argh does not.
//! Flags from every source become one list of settings, in which the last of a kind wins.

use std::ffi::OsString;
use std::path::PathBuf;

use argh::{FromArgs, Optionality};
use restow::Problem;

use super::flags::{self, Flag, Flags};
use super::usage;

/// A flag's long name with its dashes, and its value.
pub type Setting = (&'static str, Option<String>);

pub const PASSWORD: &str = "--password";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Words {
    pub settings: Vec<Setting>,
    pub positional: Vec<PathBuf>,
    /// The word after a bare `-p`. It is an input, but may have been meant as the password.
    pub after_bare_password: Option<PathBuf>,
}

/// Finds a flag by its name without the leading dashes.
pub fn named(name: &str) -> Option<Flag> {
    let name = name.replace('_', "-");
    flags::all().into_iter().find(|flag| flag.long[2..] == name)
}

pub fn split(arguments: Vec<OsString>) -> Result<Words, Problem> {
    let (mut words, mut arguments, mut follows_password) =
        (Words::default(), arguments.into_iter(), false);
    while let Some(argument) = arguments.next() {
        if argument == "--" {
            words
                .positional
                .extend(arguments.by_ref().map(PathBuf::from));
        } else if argument == "-" || !argument.as_encoded_bytes().starts_with(b"-") {
            words.after_bare_password = words
                .after_bare_password
                .or(follows_password.then(|| argument.clone().into()));
            words.positional.push(argument.into());
        } else {
            let text = |argument: OsString| {
                argument
                    .into_string()
                    .map_err(|_| usage("an option is not valid UTF-8"))
            };
            for (flag, attached) in flags_in(&text(argument)?)? {
                let value = match (flags::value_name(flag), attached) {
                    (None, Some(_)) => return Err(usage(format!("{} takes no value", flag.long))),
                    // The client never takes the next word for a password.
                    (Some(name), None) if flag.long != PASSWORD => {
                        Some(text(arguments.next().ok_or_else(|| {
                            usage(format!("{} needs a value: {name}", flag.long))
                        })?)?)
                    }
                    (_, attached) => attached,
                };
                words.settings.push((flag.long, value));
            }
            follows_password = words.settings.last() == Some(&(PASSWORD, None));
            continue;
        }
        follows_password = false;
    }
    Ok(words)
}

/// The flags in one argument. An error shows only the name, since the value could be a password.
fn flags_in(argument: &str) -> Result<Vec<(Flag, Option<String>)>, Problem> {
    if let Some(long) = argument.strip_prefix("--") {
        let (name, value) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value.into())));
        let shown = if name.starts_with("password") {
            "password..."
        } else {
            name
        };
        return Ok(vec![(
            named(name).ok_or_else(|| usage(format!("unknown option --{shown}")))?,
            value,
        )]);
    }
    let mut found = Vec::new();
    for (at, letter) in argument.char_indices().skip(1) {
        let flag = flags::all()
            .into_iter()
            .find(|flag| flag.short == Some(letter) || (letter == '?' && flag.long == "--help"));
        let flag = flag.ok_or_else(|| usage(format!("unknown option -{letter}")))?;
        if flags::value_name(flag).is_some() {
            found.push((
                flag,
                Some(argument[at + 1..].to_owned()).filter(|rest| !rest.is_empty()),
            ));
            break;
        }
        found.push((flag, None));
    }
    Ok(found)
}

/// Gives the settings their types. A bare `-p` is left for the caller to see to.
pub fn typed(settings: &[Setting]) -> Result<Flags, Problem> {
    let repeats = |name: &str| {
        named(&name[2..]).is_some_and(|flag| flag.optionality == Optionality::Repeating)
            || name == "--verbose"
    };
    let same = |a: &str, b: &str| a == b || (a.starts_with(PASSWORD) && b.starts_with(PASSWORD));
    let mut arguments = Vec::new();
    for (index, (name, value)) in settings.iter().enumerate() {
        let overridden = !repeats(name)
            && settings[index + 1..]
                .iter()
                .any(|(later, _)| same(name, later));
        if !overridden && (*name, value) != (PASSWORD, &None) {
            arguments.extend([*name].into_iter().chain(value.as_deref()));
        }
    }
    Flags::from_args(&["restow"], &arguments).map_err(|exit| {
        usage(
            exit.output
                .trim()
                .replace("Error parsing option", "wrong option"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Result<Words, Problem> {
        split(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn the_clients_spellings_are_read() {
        let read =
            words("-uroot -pS=CRET -P 1 --port=3307 --ssl_mode VERIFY_CA -vv -qj4 - -- --json")
                .unwrap();
        assert_eq!(read.positional, ["-", "--json"].map(PathBuf::from));
        let flags = typed(&read.settings).unwrap();
        assert_eq!(
            (flags.user.as_deref(), flags.password.as_deref(), flags.port),
            (Some("root"), Some("S=CRET"), Some(3307))
        );
        assert_eq!(
            (flags.ssl_mode, flags.verbose, flags.quiet, flags.json),
            (Some(restow::SslMode::VerifyCa), 2, true, false)
        );
    }

    #[test]
    fn a_bare_password_flag_takes_no_word() {
        let read = words("-p dump.sql").unwrap();
        assert_eq!(
            (read.settings, read.positional),
            (vec![(PASSWORD, None)], vec!["dump.sql".into()])
        );
    }

    #[test]
    fn a_mistyped_flag_does_not_show_its_value() {
        for line in [
            "--pasword=SECRET",
            "--passwordSECRET",
            "-xSECRET",
            "--json=SECRET",
        ] {
            assert!(
                !words(line).unwrap_err().to_string().contains("SECRET"),
                "{line}"
            );
        }
    }
}
