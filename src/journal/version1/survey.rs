//! Adds what the survey of format 1 did not record.

use std::collections::HashMap;

use crate::script::Script;
use crate::target::Survey;

/// `now` is the target as it is. Format 1 did not look into databases that only code and queries name,
/// and did not note which tables keep their history or draw from a sequence.
pub fn complete_survey(before: &mut Survey, now: &Survey, script: &Script) {
    let mut current = HashMap::new();
    for found in &now.objects {
        current.insert((found.kind, &found.database, &found.name), found);
    }
    for found in &mut before.objects {
        if let Some(same) = current
            .get(&(found.kind, &found.database, &found.name))
            .copied()
        {
            found.versioned = same.versioned;
            found.uses_sequence = same.uses_sequence;
        }
    }

    for database in &now.databases {
        let lower_case = database.to_lowercase();
        let is_named = script
            .named_databases
            .iter()
            .any(|name| name.to_lowercase() == lower_case);
        if is_named || before.databases.contains(database) {
            continue;
        }
        before.databases.push(database.clone());
        let objects = now
            .objects
            .iter()
            .filter(|found| found.database == *database);
        before.objects.extend(objects.cloned());
        let constraints = now
            .constraints
            .iter()
            .filter(|constraint| constraint.database == *database);
        before.constraints.extend(constraints.cloned());
    }
}
