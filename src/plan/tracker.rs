//! Follows `SET` and `USE` along the script: literals, and the idiom of saving and restoring a value.

use std::collections::HashMap;

use super::interned::{Id, Interned};
use super::objects::ObjectId;
use super::session::{Database, Session, Setting, slot};
use super::step::{Hold, Reason, StepId};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::names::quote_name;
use crate::sql::parse::set::{Assignment, Expr, Function, SETTINGS, Target};
use crate::target::{Profile, SAVED_GLOBALS};

/// A user variable's value that another connection can be given too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// As written, and as a setting would take it.
    Literal(Vec<u8>, Option<String>),
    /// What this session variable was; `None` for its first value.
    Saved(&'static str, Option<Setting>),
    /// What this global variable was before the restore.
    Global(&'static str),
}

/// The `SET` that gave a user variable such a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub name: String,
    pub value: Value,
    pub session: Id<Session>,
}

impl Definition {
    /// The statement that repeats it, under its session.
    pub fn sql(&self, global: impl Fn(&str) -> String) -> Vec<u8> {
        let value = match &self.value {
            Value::Literal(raw, _) => raw.clone(),
            Value::Saved(variable, _) => format!("@@{variable}").into_bytes(),
            Value::Global(variable) => global(variable).into_bytes(),
        };
        [
            format!("SET @{}=", quote_name(&self.name)).into_bytes(),
            value,
        ]
        .concat()
    }
}

enum Variable {
    Known(Id<Definition>),
    /// Only the connection that ran this step knows it.
    Computed(StepId),
}

/// What the scan learns about user variables.
#[derive(Default)]
pub struct Variables {
    pub definitions: Interned<Definition>,
    pub defined_at: Vec<(StepId, Id<Definition>)>,
    pub last_read: HashMap<String, StepId>,
    pub first_computed: Option<StepId>,
}

pub struct Tracker<'a> {
    profile: &'a Profile,
    pub sessions: Interned<Session>,
    pub variables: Variables,
    session: Session,
    pub id: Id<Session>,
    pub lexing: Lexing,
    state: HashMap<String, Variable>,
    generations: HashMap<ObjectId, u32>,
    /// The text of variables, even where it is only good enough to know how to split statements.
    texts: HashMap<Target, String>,
}

impl<'a> Tracker<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let (mut sessions, session) = (Interned::default(), Session::default());
        let texts = [
            ("sql_mode", profile.text("sql_mode")),
            ("character_set_client", "utf8mb4"),
        ];
        Tracker {
            profile,
            id: sessions.intern(&session),
            sessions,
            session,
            variables: Variables::default(),
            lexing: Lexing::new(profile.dialect, Charset::Utf8, profile.text("sql_mode")),
            state: HashMap::new(),
            generations: HashMap::new(),
            texts: texts
                .map(|(name, text)| (Target::Session(name.into()), text.into()))
                .into(),
        }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn enter(&mut self, database: Option<(ObjectId, &str)>) {
        self.session.database = database.map(|(id, name)| Database {
            id,
            name: name.into(),
            generation: self.generations.get(&id).copied().unwrap_or(0),
        });
        self.id = self.sessions.intern(&self.session);
    }

    /// Notes that a database was created, altered or dropped.
    pub fn changed(&mut self, database: ObjectId) {
        *self.generations.entry(database).or_default() += 1;
        if let Some(current) = self
            .session
            .database
            .clone()
            .filter(|current| current.id == database)
        {
            self.enter(Some((database, &current.name)));
        }
    }

    /// Applies a `SET` if all of it can be followed, and gives the settings that it makes.
    pub fn follow(&mut self, assignments: &[Assignment], step: StepId) -> Option<Vec<Setting>> {
        self.follow_lexing(assignments);
        // The server works out every value before it assigns any.
        let (mut session, mut made, mut defined) = (self.session.clone(), Vec::new(), Vec::new());
        let mut read = Vec::new();
        for Assignment { target, value } in assignments {
            let value = self.value(value, &mut read)?;
            match (target, value) {
                (Target::User(name), value) if name.is_ascii() => {
                    defined.push(Definition {
                        name: name.clone(),
                        session: value.1,
                        value: value.0,
                    });
                }
                (Target::Session(name), (Value::Literal(_, Some(value)), _)) => {
                    made.push(Setting {
                        variable: setting_named(name)?,
                        value,
                    });
                    session.set(made.last()?.clone());
                }
                (Target::Session(name), (Value::Saved(variable, saved), _)) if name == variable => {
                    match saved {
                        // Restoring the character set alone would not bring back the collation.
                        Some(saved) if saved.variable != variable && slot(variable) != variable => {
                            return None;
                        }
                        Some(saved) => session.set(saved),
                        None => session.unset(variable),
                    }
                }
                _ => return None,
            }
        }
        if !defined.is_empty()
            && read
                .iter()
                .any(|name| defined.iter().any(|new| new.name == *name))
        {
            return None;
        }
        self.variables
            .last_read
            .extend(read.into_iter().map(|name| (name, step)));
        for definition in defined {
            let id = self.variables.definitions.intern(&definition);
            self.variables.defined_at.push((step, id));
            self.state.insert(definition.name, Variable::Known(id));
        }
        if session != self.session {
            self.id = self.sessions.intern(&session);
            self.session = session;
        }
        Some(made)
    }

    /// The value of an expression, and the session in which to repeat it.
    fn value(&self, expr: &Expr, read: &mut Vec<String>) -> Option<(Value, Id<Session>)> {
        let value = match expr {
            Expr::Literal {
                raw, text, quoted, ..
            } => {
                let plain = text
                    .bytes()
                    .all(|b| (b' '..=b'~').contains(&b) && b != b'\'' && b != b'\\');
                let clock = !quoted
                    && ["current_", "local", "utc_"]
                        .iter()
                        .any(|word| text.to_lowercase().starts_with(word));
                let setting = if *quoted {
                    format!("'{text}'")
                } else {
                    text.clone()
                };
                let usable = plain && (*quoted || !text.eq_ignore_ascii_case("null"));
                (!clock && raw.len() < 1 << 16)
                    .then(|| Value::Literal(raw.clone(), usable.then_some(setting)))?
            }
            Expr::Variable(Target::User(name)) => {
                let Variable::Known(id) = self.state.get(name)? else {
                    return None;
                };
                read.push(name.clone());
                let definition = &self.variables.definitions[*id];
                return Some((definition.value.clone(), definition.session));
            }
            Expr::Variable(Target::Session(name)) if SETTINGS.contains(&name.as_str()) => {
                let variable = setting_named(name)?;
                Value::Saved(variable, self.session.get(variable).cloned())
            }
            Expr::Variable(target @ (Target::Session(name) | Target::Global(name))) => {
                let changed = [target, &Target::Global(name.clone())]
                    .iter()
                    .any(|key| self.texts.contains_key(key));
                Value::Global(
                    SAVED_GLOBALS
                        .into_iter()
                        .find(|global| global == name && !changed)?,
                )
            }
            Expr::Call(Function::IfNull, arguments) => {
                let [first, fallback] = &arguments[..] else {
                    return None;
                };
                return match first {
                    Expr::Variable(Target::User(name)) if !self.state.contains_key(name) => {
                        self.value(fallback, read)
                    }
                    _ => self
                        .value(first, read)
                        .filter(|(value, _)| !matches!(value, Value::Literal(_, None))),
                };
            }
            _ => return None,
        };
        Some((value, self.id))
    }

    fn follow_lexing(&mut self, assignments: &[Assignment]) {
        let lookup = |target: &Target| self.texts.get(target).cloned();
        let texts: Vec<_> = assignments
            .iter()
            .map(|assignment| assignment.value.text(&lookup))
            .collect();
        for (Assignment { target, .. }, text) in assignments.iter().zip(texts) {
            match (target, text) {
                (Target::Session(name), Some(text)) if text.eq_ignore_ascii_case("default") => self
                    .texts
                    .insert(target.clone(), self.profile.text(name).into()),
                (Target::Global(_), text) => {
                    self.texts.insert(target.clone(), text.unwrap_or_default())
                }
                (_, Some(text)) if text.len() < 2048 => self.texts.insert(target.clone(), text),
                // A worker checks the guess that escaping stays as it is against the server.
                (Target::Session(_), _) => None,
                (Target::User(_), _) => self.texts.remove(target),
            };
        }
        let text = |name: &str| {
            self.texts
                .get(&Target::Session(name.into()))
                .map_or("", String::as_str)
        };
        self.lexing = Lexing::new(
            self.profile.dialect,
            Charset::named(text("character_set_client")),
            text("sql_mode"),
        );
    }

    /// Notes that a statement which is not followed reads or writes a variable.
    pub fn mention(&mut self, name: &str, step: StepId) -> Hold {
        self.variables.last_read.insert(name.into(), step);
        self.variables.first_computed.get_or_insert(step);
        let first = self.overwrite(name, step).unwrap_or(step);
        Hold {
            first,
            last: step,
            cause: first,
            reason: Reason::Variable,
        }
    }

    /// Notes that a statement fills a variable for its own use. Gives the step that last computed it.
    pub fn overwrite(&mut self, name: &str, step: StepId) -> Option<StepId> {
        match self.state.insert(name.into(), Variable::Computed(step)) {
            Some(Variable::Computed(earlier)) => Some(earlier),
            _ => None,
        }
    }
}

fn setting_named(name: &str) -> Option<&'static str> {
    SETTINGS.iter().copied().find(|setting| *setting == name)
}
