//! The judge of a run that failed after it began to write: it must destroy nothing that the client keeps.
//!
//! Only objects that existed beforehand are judged, and not those that the script drops and makes again. Each
//! one that the client kept must be there, with the same definition unless the client changed it. A table must
//! hold every row that it holds after the client. It may hold more, which the client never got to.

use std::collections::HashMap;

use crate::generator::Script;
use crate::state::State;

pub struct FailedRun<'a> {
    pub script: &'a Script,
    pub before: State,
    pub after_client: State,
    pub after_restow: State,
}

impl FailedRun<'_> {
    /// One line for each object that restow lost or changed, and for each table that lacks rows.
    pub fn losses(&self) -> Vec<String> {
        let mut losses = Vec::new();
        for heading in self.after_client.headings() {
            if !self.is_judged(heading) {
                continue;
            }
            let kept = self.after_client.lines(heading).unwrap_or_default();
            let Some(found) = self.after_restow.lines(heading) else {
                losses.push(format!("{heading}: missing"));
                continue;
            };
            if heading.starts_with("rows of ") {
                let missing = missing_rows(kept, found);
                if let Some(first) = missing.first() {
                    let count = missing.len();
                    losses.push(format!("{heading}: {count} missing, such as {first:.200}"));
                }
            } else if self.has_changed(heading, kept, found) {
                losses.push(format!("{heading}: changed to {}", found.join(" ")));
            }
        }
        losses
    }

    fn is_judged(&self, heading: &str) -> bool {
        // A trigger that restow added shows in the order. Those that existed have headings of their own.
        if heading.starts_with("trigger order of ") || self.is_remade(heading) {
            return false;
        }
        let mut new_names = self.script.new_names.iter();
        self.before.lines(heading).is_some()
            || new_names.any(|name| heading.ends_with(&name.to_string()))
    }

    /// A table's triggers go with it, so they count as made again when it is.
    fn is_remade(&self, heading: &str) -> bool {
        for name in &self.script.remade {
            if heading.ends_with(&name.to_string()) {
                return true;
            }
            let order = format!("trigger order of {name}");
            for state in [&self.before, &self.after_client] {
                for line in state.lines(&order).unwrap_or_default() {
                    let trigger = line.rsplit(' ').next().unwrap_or_default();
                    if heading == format!("trigger `{}`.`{trigger}`", name.database) {
                        return true;
                    }
                }
            }
        }
        false
    }

    fn has_changed(&self, heading: &str, kept: &[String], found: &[String]) -> bool {
        // The server shows a view otherwise, or not at all, while a table under it is being made again.
        if heading.starts_with("view ") && !self.script.remade.is_empty() {
            return false;
        }
        let kept = without_counter(kept);
        let client_left_it_alone =
            kept == without_counter(self.before.lines(heading).unwrap_or_default());
        client_left_it_alone && kept != without_counter(found)
    }
}

/// The words of a definition but for its AUTO_INCREMENT counter, which added rows move.
fn without_counter(lines: &[String]) -> Vec<&str> {
    let words = lines.iter().flat_map(|line| line.split(' '));
    words
        .filter(|word| !word.starts_with("AUTO_INCREMENT="))
        .collect()
}

/// The rows of `kept` that `found` lacks. A row that is there twice must be found twice.
fn missing_rows<'a>(kept: &'a [String], found: &[String]) -> Vec<&'a String> {
    let mut unmatched: HashMap<&String, usize> = HashMap::new();
    for row in found {
        *unmatched.entry(row).or_default() += 1;
    }
    let mut missing = Vec::new();
    for row in kept {
        match unmatched.get_mut(row) {
            Some(count) if *count > 0 => *count -= 1,
            _ => missing.push(row),
        }
    }
    missing
}
