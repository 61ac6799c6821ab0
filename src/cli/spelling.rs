//! Finds the flag that a name or a letter means, in any of the client's spellings, and makes a setting of it.
//! The command line and the option files both go through here.

use super::client_flags::{self, ClientFlag, Treatment};
use super::command::Role;
use super::flags::{self, Flag, Takes};
use super::settings::Settings;

/// The flags that every command takes from the client's groups in an option file. Any other of restow's there,
/// such as `quiet`, is meant for another program.
const SHARED: &[&str] = &[
    "host",
    "port",
    "user",
    "password",
    "socket",
    "protocol",
    "database",
    "default-character-set",
    "init-command",
    "connect-timeout",
    "compress",
    "compression-algorithms",
    "ssl",
    "skip-ssl",
    "ssl-mode",
    "ssl-verify-server-cert",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "enable-cleartext-plugin",
    "server-public-key-path",
];
/// Those that only `restow mysql` takes from there.
const SHARED_AS_CLIENT: &[&str] = &["force", "silent", "skip-column-names", "raw"];

const PREFIXES: [(&str, Sense); 3] = [
    ("skip-", Sense::Negated),
    ("disable-", Sense::Negated),
    ("enable-", Sense::Plain),
];

#[derive(Clone, Copy)]
pub enum Meaning {
    Own(Flag),
    Client(&'static ClientFlag),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sense {
    Plain,
    Negated,
}

/// A flag as its name gives it, before its value.
#[derive(Clone, Copy)]
pub struct Spelled {
    pub meaning: Meaning,
    sense: Sense,
}

impl Meaning {
    fn by_name(name: &str) -> Option<Meaning> {
        let own = flags::by_name(name).map(Meaning::Own);
        own.or_else(|| client_flags::by_name(name).map(Meaning::Client))
    }

    fn plain(self) -> Spelled {
        Spelled {
            meaning: self,
            sense: Sense::Plain,
        }
    }
}

impl Spelled {
    /// `name` has no leading dashes. As in the client, `_` may stand for `-`.
    pub fn by_name(name: &str) -> Option<Spelled> {
        let name = name.replace('_', "-");
        if let Some(meaning) = Meaning::by_name(&name) {
            return Some(meaning.plain());
        }
        for (prefix, sense) in PREFIXES {
            if let Some(meaning) = name.strip_prefix(prefix).and_then(Meaning::by_name) {
                return Some(Spelled { meaning, sense });
            }
        }
        None
    }

    /// MariaDB's client also takes the start of a name, as in `pass`, if only one name starts so.
    pub fn by_name_or_start(name: &str) -> Option<Spelled> {
        if let Some(spelled) = Spelled::by_name(name) {
            return Some(spelled);
        }
        let start = name.replace('_', "-");
        let all = SHARED.iter().chain(SHARED_AS_CLIENT);
        let mut meant = all.filter(|name| name.starts_with(&start));
        match (meant.next(), meant.next()) {
            (Some(name), None) => Spelled::by_name(name),
            _ => None,
        }
    }

    /// `-q` and `-j` are both restow's and the client's, and the role decides.
    pub fn by_letter(letter: char, role: Role) -> Option<Spelled> {
        let own = flags::by_letter(letter).map(Meaning::Own);
        let clients = client_flags::by_letter(letter).map(Meaning::Client);
        let meaning = match role {
            Role::Restow => own.or(clients),
            Role::Client => clients.or(own),
        };
        meaning.map(Meaning::plain)
    }

    pub fn long(self) -> &'static str {
        match self.meaning {
            Meaning::Own(flag) => flag.long,
            Meaning::Client(flag) => flag.long,
        }
    }

    pub fn takes(self) -> Takes {
        match self.meaning {
            _ if self.sense == Sense::Negated => Takes::Switch,
            Meaning::Own(flag) => flags::takes(flag),
            Meaning::Client(flag) => flag.takes,
        }
    }

    /// Whether it counts in the client's groups of an option file.
    pub fn is_read_from_clients_group(self, role: Role) -> bool {
        let is_client = role == Role::Client;
        match self.meaning {
            Meaning::Own(flag) => {
                let name = &flag.long[2..];
                SHARED.contains(&name) || (is_client && SHARED_AS_CLIENT.contains(&name))
            }
            Meaning::Client(flag) => match flag.treatment {
                Treatment::Ignored | Treatment::AlwaysOn(_) | Treatment::Cosmetic(_) => false,
                Treatment::Synonym(_) | Treatment::Opposite(_) | Treatment::Lacking(_) => is_client,
                Treatment::Unsafe(_) => true,
            },
        }
    }

    /// Adds the flag with its value, or says why not. No message shows the value, which could be a password.
    pub fn add_to(self, settings: &mut Settings, value: Option<String>) -> Result<(), String> {
        let mut long = self.long();
        if self.takes() == Takes::Value && value.is_none() {
            return Err(format!("{long} needs a value"));
        }
        let mut is_on = self.sense == Sense::Plain;
        let mut value = value;
        if self.takes() == Takes::Switch
            && let Some(text) = value.take()
        {
            let Some(is_true) = parse_boolean(&text) else {
                return Err(format!("{long} takes no value, or else 1 or 0"));
            };
            is_on = is_on == is_true;
        }
        match self.meaning {
            Meaning::Own(flag) if !is_on && flags::takes(flag) == Takes::Value => {
                return Err(format!("{long} takes a value, and cannot be turned off"));
            }
            Meaning::Own(_) => {}
            Meaning::Client(flag) => match flag.treatment {
                Treatment::Synonym(own) => long = own,
                Treatment::Opposite(own) => (long, is_on) = (own, !is_on),
                Treatment::AlwaysOn(advice) if !is_on => {
                    return Err(format!("restow cannot turn {long} off: {advice}"));
                }
                Treatment::Ignored | Treatment::AlwaysOn(_) => return Ok(()),
                Treatment::Cosmetic(advice)
                | Treatment::Lacking(advice)
                | Treatment::Unsafe(advice) => {
                    if is_on {
                        return Err(format!("restow lacks the client's {long}: {advice}"));
                    }
                }
            },
        }
        if !is_on {
            settings.turn_off(long);
        } else {
            settings.push(long, value);
        }
        Ok(())
    }
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "true" => Some(true),
        "0" | "off" | "false" => Some(false),
        _ => None,
    }
}
