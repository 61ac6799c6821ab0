//! Follows `SET` and `USE` along the script: literals, and the idiom of saving a setting in a user
//! variable and restoring it later. That makes the session before each statement a plain value,
//! which any connection can be given.

use std::collections::HashMap;

use super::interned::{Id, Interned};
use super::objects::ObjectId;
use super::segment::{SegmentId, SegmentRange, SessionState};
use super::variables::{Defined, Definition, Read, Value, Variables};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::parse::set::{Assignment, Expr, Function, NAMES, SETTINGS, Target};
use crate::target::session::{Database, Session, Setting, slot};
use crate::target::{Capabilities, SAVED_GLOBALS};

/// A longer literal is not worth keeping in memory; its variable counts as computed.
const LONGEST_LITERAL: usize = 64 << 10;
/// No list of SQL modes is this long.
const LONGEST_SETTING: usize = 2048;

enum Variable {
    Known(Defined),
    Computed(SegmentId),
}

/// An expression's value, and the session in which it has that value.
struct Evaluated {
    value: Value,
    session: Id<SessionState>,
}

pub struct Tracker<'a> {
    server: &'a Capabilities,
    pub sessions: Interned<SessionState>,
    pub variables: Variables,
    state: SessionState,
    /// The number of `state` among `sessions`.
    pub current: Id<SessionState>,
    pub lexing: Lexing,
    user_variables: HashMap<String, Variable>,
    generations: HashMap<ObjectId, u32>,
    /// The text of variables, even where it is only good enough to know how to split statements.
    texts: HashMap<Target, String>,
}

impl<'a> Tracker<'a> {
    /// `character_set` is the one that the client is told to ask for.
    pub fn new(server: &'a Capabilities, character_set: &str) -> Self {
        let mut state = SessionState {
            settings: Session::named(character_set),
            database: None,
        };
        for setting in &server.imposed_settings {
            state.settings.set(setting.clone());
        }
        let character_set = state
            .settings
            .text("character_set_client", server)
            .to_owned();
        let mut sessions = Interned::default();
        let sql_mode = server.text("sql_mode");
        let mut texts = HashMap::new();
        texts.insert(Target::Session("sql_mode".into()), sql_mode.into());
        texts.insert(
            Target::Session("character_set_client".into()),
            character_set.clone(),
        );
        Tracker {
            server,
            current: sessions.intern(&state),
            sessions,
            state,
            variables: Variables::default(),
            lexing: Lexing::new(server.dialect, Charset::named(&character_set), sql_mode),
            user_variables: HashMap::new(),
            generations: HashMap::new(),
            texts,
        }
    }

    pub fn session(&self) -> &Session {
        &self.state.settings
    }

    pub fn enter_database(&mut self, id: ObjectId, name: &str) {
        self.state.database = Some(id);
        self.state.settings.database = Some(Database {
            name: name.into(),
            generation: self.generations.get(&id).copied().unwrap_or(0),
        });
        self.current = self.sessions.intern(&self.state);
    }

    pub fn leave_database(&mut self) {
        self.state.database = None;
        self.state.settings.database = None;
        self.current = self.sessions.intern(&self.state);
    }

    /// Notes that a database was created, altered or dropped.
    pub fn database_changed(&mut self, id: ObjectId) {
        *self.generations.entry(id).or_default() += 1;
        if self.state.database == Some(id)
            && let Some(database) = self.state.settings.database.clone()
        {
            self.enter_database(id, &database.name);
        }
    }

    /// Applies a `SET` if all of it can be followed, and gives the settings that it makes.
    pub fn follow(
        &mut self,
        assignments: &[Assignment],
        segment: SegmentId,
    ) -> Option<Vec<Setting>> {
        self.follow_lexing(assignments);

        // The server works out every value before it assigns any.
        let mut session = self.state.settings.clone();
        let mut settings_made = Vec::new();
        let mut definitions = Vec::new();
        let mut read = Vec::new();
        for assignment in assignments {
            let evaluated = self.evaluate(&assignment.value, &mut read)?;
            match &assignment.target {
                // A bare word such as ON is a value for a setting, and an error for a user variable.
                Target::User(name) if name.is_ascii() && !has_bare_word(&assignment.value) => {
                    definitions.push(Definition {
                        name: name.clone(),
                        value: evaluated.value,
                        session: evaluated.session,
                    });
                }
                Target::Session(name) => {
                    settings_made.extend(assign(&mut session, name, evaluated.value)?);
                }
                Target::User(_) | Target::Global(_) => return None,
            }
        }
        // Servers differ on whether a later assignment sees a user variable's new value.
        for defined in &read {
            let name = &self.variables.definitions[defined.definition].name;
            if definitions.iter().any(|new| new.name == *name) {
                return None;
            }
        }

        for defined in read {
            self.variables.reads.push(Read {
                by: segment,
                defined,
            });
        }
        for definition in definitions {
            self.define(definition, segment);
        }
        if session != self.state.settings {
            self.state.settings = session;
            self.current = self.sessions.intern(&self.state);
        }
        Some(settings_made)
    }

    fn define(&mut self, definition: Definition, segment: SegmentId) {
        if let Value::Literal { sql, .. } = &definition.value {
            let text = sql.to_ascii_lowercase();
            self.variables.names_information_schema |=
                memchr::memmem::find(&text, b"information_schema").is_some();
        }
        let defined = Defined {
            by: segment,
            definition: self.variables.definitions.intern(&definition),
        };
        self.variables.defined.push(defined);
        self.user_variables
            .insert(definition.name, Variable::Known(defined));
    }

    /// `None` if only the server can work it out. The known variables that it uses go into `read`.
    fn evaluate(&self, expr: &Expr, read: &mut Vec<Defined>) -> Option<Evaluated> {
        let value = match expr {
            Expr::Literal {
                raw, text, quoted, ..
            } => literal(raw, text, *quoted)?,
            Expr::Variable(Target::User(name)) => {
                let Variable::Known(defined) = self.user_variables.get(name)? else {
                    return None;
                };
                read.push(*defined);
                let definition = &self.variables.definitions[defined.definition];
                return Some(Evaluated {
                    value: definition.value.clone(),
                    session: definition.session,
                });
            }
            Expr::Variable(Target::Session(name) | Target::Global(name)) => {
                match (expr, setting_named(name)) {
                    (Expr::Variable(Target::Session(_)), Some(variable)) => Value::SavedSetting {
                        variable,
                        setting: self.session().get(variable).cloned(),
                    },
                    _ => Value::SavedGlobal(self.unchanged_global(name)?),
                }
            }
            Expr::Call(Function::IfNull, arguments) => {
                let [first, fallback] = &arguments[..] else {
                    return None;
                };
                if let Expr::Variable(Target::User(name)) = first
                    && !self.user_variables.contains_key(name)
                {
                    return self.evaluate(fallback, read);
                }
                let first = self.evaluate(first, read)?;
                let may_be_null = matches!(
                    first.value,
                    Value::Literal {
                        as_setting: None,
                        ..
                    }
                );
                return if may_be_null { None } else { Some(first) };
            }
            _ => return None,
        };
        Some(Evaluated {
            value,
            session: self.current,
        })
    }

    /// One of `SAVED_GLOBALS`, if the script has not set it yet.
    fn unchanged_global(&self, name: &str) -> Option<&'static str> {
        if self.texts.contains_key(&Target::Global(name.into()))
            || self.texts.contains_key(&Target::Session(name.into()))
        {
            return None;
        }
        SAVED_GLOBALS.into_iter().find(|global| *global == name)
    }

    /// Follows the character set and the SQL mode, as far as they decide where statements end. This
    /// goes on even where the session as a whole can no longer be followed.
    fn follow_lexing(&mut self, assignments: &[Assignment]) {
        let mut new_texts = Vec::new();
        for assignment in assignments {
            new_texts.push(
                assignment
                    .value
                    .text(&|target| self.texts.get(target).cloned()),
            );
        }
        for (assignment, text) in assignments.iter().zip(new_texts) {
            let target = assignment.target.clone();
            let text = match (&target, text) {
                (Target::Session(name), Some(text)) if text.eq_ignore_ascii_case("default") => {
                    self.server.text(name).into()
                }
                (Target::Global(_), text) => text.unwrap_or_default(),
                (_, Some(text)) if text.len() < LONGEST_SETTING => text,
                // The guess is that escaping stays as it is. A worker checks that against the server.
                (Target::Session(_), _) => continue,
                (Target::User(_), _) => {
                    self.texts.remove(&target);
                    continue;
                }
            };
            self.texts.insert(target, text);
        }
        let charset = Charset::named(self.session_text("character_set_client"));
        self.lexing = Lexing::new(self.server.dialect, charset, self.session_text("sql_mode"));
    }

    fn session_text(&self, name: &str) -> &str {
        self.texts
            .get(&Target::Session(name.into()))
            .map_or("", String::as_str)
    }

    /// Notes that a statement which is not followed names a variable, and so may read or write it.
    pub fn mention(&mut self, name: &str, segment: SegmentId) {
        let mut range = SegmentRange {
            first: segment,
            last: segment,
        };
        match self
            .user_variables
            .insert(name.into(), Variable::Computed(segment))
        {
            Some(Variable::Computed(earlier)) => range.first = earlier,
            Some(Variable::Known(defined)) => self.variables.reads.push(Read {
                by: segment,
                defined,
            }),
            None => {}
        }
        if self.variables.computed.last() != Some(&range) {
            self.variables.computed.push(range);
        }
    }

    /// Notes that a `LOAD DATA` fills a variable for its own use.
    pub fn overwrite(&mut self, name: &str, segment: SegmentId) {
        self.user_variables
            .insert(name.into(), Variable::Computed(segment));
    }

    /// Whether any statement so far has named this user variable.
    pub fn has_seen(&self, name: &str) -> bool {
        self.user_variables.contains_key(name)
    }
}

fn literal(raw: &[u8], text: &str, quoted: bool) -> Option<Value> {
    let lower_case = text.to_lowercase();
    let is_clock = !quoted
        && ["current_", "local", "utc_"]
            .iter()
            .any(|start| lower_case.starts_with(start));
    if is_clock || raw.len() >= LONGEST_LITERAL {
        return None;
    }
    let is_plain = text
        .bytes()
        .all(|byte| (b' '..=b'~').contains(&byte) && byte != b'\'' && byte != b'\\');
    let as_setting = if is_plain && quoted {
        Some(format!("'{text}'"))
    } else if is_plain && lower_case != "null" {
        Some(text.to_owned())
    } else {
        None
    };
    Some(Value::Literal {
        sql: raw.to_vec(),
        as_setting,
    })
}

fn has_bare_word(expr: &Expr) -> bool {
    match expr {
        Expr::Literal { is_constant, .. } => !is_constant,
        Expr::Call(_, arguments) => arguments.iter().any(has_bare_word),
        _ => false,
    }
}

/// Assigns a session variable, and gives the settings that are new to the script: none if a saved
/// one comes back. `None` if the assignment cannot be followed.
fn assign(session: &mut Session, name: &str, value: Value) -> Option<Vec<Setting>> {
    match value {
        Value::Literal {
            as_setting: Some(value),
            ..
        } => {
            let setting = Setting {
                variable: setting_named(name)?,
                value,
            };
            session.set(setting.clone());
            Some(vec![setting])
        }
        Value::SavedSetting { variable, setting } if variable == name => {
            match setting {
                // Restoring the character set alone would not bring back the collation.
                Some(saved) if saved.variable == NAMES && slot(variable) != variable => {
                    session.set(Setting::new(variable, &saved.value));
                }
                Some(saved) if saved.variable != variable && slot(variable) != variable => {
                    return None;
                }
                Some(saved) => session.set(saved),
                None => session.unset(variable),
            }
            Some(Vec::new())
        }
        _ => None,
    }
}

fn setting_named(name: &str) -> Option<&'static str> {
    SETTINGS.iter().copied().find(|setting| *setting == name)
}
