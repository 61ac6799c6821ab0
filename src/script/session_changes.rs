//! The translations that are settings of the session. Only the whole script shows whether they are needed.

use std::collections::HashMap;

use super::changes::Place;
use super::contents::Script;
use super::objects::ObjectId;
use crate::sql::edit::translate::rules::{NON_UNIQUE_PARENT, ZERO_DATE_DEFAULT};
use crate::sql::names::NameHash;
use crate::sql::parse::table::KeyKind;
use crate::target::Capabilities;
use crate::target::session::{RESTRICT_FOREIGN_KEYS, Setting};

/// Notes the foreign keys that the target would refuse, and gives the settings that the translated script needs.
pub fn needed_settings(script: &mut Script, server: &Capabilities) -> Vec<Setting> {
    let mut settings = Vec::new();
    // A table that only the target has may point at such a key too.
    if NON_UNIQUE_PARENT.is_for(server.dialect)
        && (note_non_unique_parents(script) || !server.is_offline())
    {
        settings.push(Setting::new(RESTRICT_FOREIGN_KEYS, "OFF"));
    }
    if script.changes.has_rule(ZERO_DATE_DEFAULT)
        && let Some(mode) = server.mode_with_zero_dates()
    {
        settings.push(Setting::new("sql_mode", &format!("'{mode}'")));
    }
    settings
}

/// Says whether there may be any. A parent that the script does not define may have any keys.
fn note_non_unique_parents(script: &mut Script) -> bool {
    let mut unique_keys: HashMap<ObjectId, Vec<&[NameHash]>> = HashMap::new();
    for segment in &script.segments {
        if let Some((shape, _)) = segment.kind.shape_and_links()
            && let Some(table) = segment.kind.object()
        {
            let keys = unique_keys.entry(table).or_default();
            for key in &shape.table.keys {
                if matches!(key.kind, KeyKind::Primary | KeyKind::Unique) {
                    keys.push(&key.columns);
                }
            }
        }
    }
    let mut may_have_any = false;
    for segment in &script.segments {
        let Some((shape, links)) = segment.kind.shape_and_links() else {
            continue;
        };
        for (key, parent) in shape.table.foreign_keys.iter().zip(&links.parents) {
            let keys = unique_keys.get(parent);
            if keys.is_some_and(|keys| keys.contains(&&*key.parent_columns)) {
                continue;
            }
            may_have_any = true;
            if keys.is_some() {
                let place = Place {
                    at: segment.at,
                    object: None,
                };
                script.changes.add(NON_UNIQUE_PARENT.change(), place);
            }
        }
    }
    may_have_any
}

/// Makes the script start with these settings, as if the server's defaults were those.
pub fn start_with(script: &mut Script, settings: Vec<Setting>) {
    if settings.is_empty() {
        return;
    }
    script.sessions.change_all(|state| {
        for setting in &settings {
            if state.settings.get(setting.variable).is_none() {
                state.settings.set(setting.clone());
            }
        }
    });
    script.first_settings = settings;
}
