//! Compares a table's rows with those that the script has left in the reference.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::layout::Layout;
use super::scan::Part;
use super::sums::{Encoding, Reading, Sums, UTC};
use super::{Deep, Progress, Subject};
use crate::command::shadow::Shadows;
use crate::error::Result;
use crate::plan::analyze::origins::Chance;
use crate::script::objects::ObjectId;
use crate::script::segment::SegmentKind;
use crate::sql::names::ObjectKind;
use crate::sql::parse::mentions;
use crate::sql::parse::rows::{Head, positions_left_to_chance};

/// A table whose rows are not those of the first run.
pub struct Mismatch {
    /// Its place among the subjects.
    subject: usize,
    reading: Reading,
    /// Of its current rows.
    first_run: Sums,
    keeps_history: bool,
}

/// One side's rows.
struct Summed {
    parts: Vec<Part>,
    sums: Sums,
}

impl Deep<'_> {
    pub(super) fn set_aside_what_depends_on_the_target(&self, subjects: &mut [Subject]) {
        let origins = &self.expected.origins;
        let mut with_found_parent = HashSet::new();
        for (child, parent) in &origins.checked_against {
            if self.expected.staging.staying.contains(parent) {
                with_found_parent.insert(child);
            }
        }
        for subject in subjects {
            let has_found_parent = with_found_parent.contains(&subject.id);
            let chance = Chance::RowsThatWereThere;
            if (has_found_parent || origins.of[subject.id].chance == Some(chance))
                && let Progress::Open(known) =
                    std::mem::replace(&mut subject.rows, Progress::Settled)
            {
                subject.leave_unjudged(known.unwrap_or(chance.as_str().into()));
            }
        }
    }

    pub(super) fn compare_rows_with_reference(
        &self,
        subjects: &mut [Subject],
        shadows: &Shadows,
    ) -> Result<Vec<Mismatch>> {
        let mut mismatches = Vec::new();
        for (position, subject) in subjects.iter_mut().enumerate() {
            if subject.rows == Progress::Settled {
                continue;
            }
            let database = &*self.name(subject.id).database;
            let reference = shadows.shadow_of(database).unwrap_or_default();
            let layouts = self
                .layout_in(reference, subject.id)?
                .zip(self.layout_in(database, subject.id)?);
            let Some(mut reading) = layouts.and_then(|(wanted, found)| reading_for(wanted, &found))
            else {
                subject.leave_unjudged(
                    "its rows were not compared, since its columns are not those of the reference"
                        .into(),
                );
                subject.rows = Progress::Settled;
                continue;
            };
            let mut first_run = self.summed(&reading, reference, subject)?.sums;
            if first_run == self.summed(&reading, database, subject)?.sums {
                subject.rows = Progress::Settled;
            } else {
                // Under a clock that stands still, the second run leaves no history.
                let keeps_history = std::mem::take(&mut reading.layout.keeps_history);
                if keeps_history {
                    first_run = self.summed(&reading, reference, subject)?.sums;
                }
                mismatches.push(Mismatch {
                    keeps_history,
                    subject: position,
                    reading,
                    first_run,
                });
            }
        }
        Ok(mismatches)
    }

    /// The reference now holds a second run's rows.
    pub(super) fn judge_mismatches(
        &self,
        subjects: &mut [Subject],
        mismatches: Vec<Mismatch>,
        shadows: &Shadows,
    ) -> Result<()> {
        for mismatch in mismatches {
            let subject = &mut subjects[mismatch.subject];
            self.judge_mismatch(subject, mismatch, shadows)?;
            subject.rows = Progress::Settled;
        }
        Ok(())
    }

    fn judge_mismatch(
        &self,
        subject: &mut Subject,
        mismatch: Mismatch,
        shadows: &Shadows,
    ) -> Result<()> {
        let mut reading = mismatch.reading;
        let database = &*self.name(subject.id).database;
        let reference = shadows.shadow_of(database).unwrap_or_default();
        let mut wanted = self.summed(&reading, reference, subject)?;
        let mut varying = mismatch.first_run.differing_columns(&wanted.sums);
        if mismatch.first_run != wanted.sums
            && (mismatch.first_run.rows != wanted.sums.rows || varying.is_empty())
        {
            subject.leave_unjudged("the dump gives it other rows each time".into());
            return Ok(());
        }
        let left_to_chance = self.columns_left_to_chance(subject.id, &reading.layout)?;
        varying.extend(left_to_chance.iter().flatten());
        varying.retain(|column| reading.columns.contains(column));
        varying.sort();
        varying.dedup();
        if !varying.is_empty() {
            reading.columns.retain(|column| !varying.contains(column));
            wanted = self.summed(&reading, reference, subject)?;
        }

        let found = self.summed(&reading, database, subject)?;
        let layout = &reading.layout;
        if wanted.sums == found.sums && !varying.is_empty() {
            let columns = layout.list(&varying);
            subject.leave_unjudged(format!(
                "the dump gives {columns} other values each time; the rest is the same"
            ));
        } else if left_to_chance.is_none() {
            let mut reason = Chance::Environment.as_str().to_owned();
            let mut columns = [varying, wanted.sums.differing_columns(&found.sums)].concat();
            columns.sort();
            if wanted.sums.rows == found.sums.rows && !columns.is_empty() {
                reason += &format!("; they differ in {}", layout.list(&columns));
            }
            subject.leave_unjudged(reason);
        } else if wanted.sums != found.sums {
            let sides = [
                (&wanted.parts[..], &wanted.sums),
                (&found.parts[..], &found.sums),
            ];
            let difference = self.describe_difference(&reading, database, sides)?;
            subject.verdict.differences.push(difference);
        } else if mismatch.keeps_history {
            subject
                .verdict
                .differences
                .push("its history differs".into());
        }
        Ok(())
    }

    /// Two runs may agree on these, and a right target still have other values. `None` if that may be so of any
    /// column, or of the number of rows.
    fn columns_left_to_chance(
        &self,
        table: ObjectId,
        layout: &Layout,
    ) -> Result<Option<Vec<usize>>> {
        let origin = &self.expected.origins.of[table];
        let segments = &self.dump.script.segments;
        let mut inserts = origin.inserts.clone();
        inserts.retain(
            |&id| matches!(&segments[id].kind, SegmentKind::Rows(rows) if rows.values.computed),
        );
        inserts.extend(origin.simple_inserts.iter().flatten());

        let mut columns = Vec::from_iter(0..layout.columns.len());
        columns.retain(|&column| layout.columns[column].reads_environment);
        let mut is_confined = true;
        for id in inserts {
            self.dump.for_each_statement(id, |text, lexing| {
                let found = Head::parse(text, lexing).and_then(|head| {
                    let given = layout.positions(head.columns.as_deref())?;
                    let positions = positions_left_to_chance(&head, text, lexing)?;
                    positions
                        .into_iter()
                        .map(|position| given.get(position).copied())
                        .collect::<Option<Vec<_>>>()
                });
                is_confined &= found.is_some()
                    || origin.chance.is_none() && !mentions(text, lexing).traits.reads_environment;
                columns.extend(found.into_iter().flatten());
                ControlFlow::Continue(())
            })?;
        }
        // Other statements may carry such a value anywhere.
        let is_carried =
            origin.simple_inserts.is_none() && (origin.chance.is_some() || !columns.is_empty());
        Ok(if is_confined && !is_carried {
            Some(columns)
        } else {
            None
        })
    }

    /// A sequence is shown as the table that it is.
    fn layout_in(&self, database: &str, table: ObjectId) -> Result<Option<Layout>> {
        let shown = self
            .workplace
            .show(ObjectKind::Table, database, &self.name(table).name)?;
        Ok(Layout::of(&shown.text, self.lexing_of(&shown)))
    }

    fn summed(&self, reading: &Reading, database: &str, subject: &Subject) -> Result<Summed> {
        let parts = self.queries(
            reading,
            database,
            &self.name(subject.id).name,
            subject.verdict.rows,
        )?;
        let sums = self.scan_all(reading, database, &parts, Sums::default)?;
        Ok(Summed {
            parts,
            sums: sums.unwrap_or_default(),
        })
    }
}

/// `None` if the target's table cannot be read as the reference's is.
fn reading_for(wanted: Layout, found: &Layout) -> Option<Reading> {
    let columns = wanted.stored_columns();
    let is_on_target = |&column: &usize| {
        found
            .columns
            .iter()
            .any(|other| other.hash == wanted.columns[column].hash)
    };
    if !columns.iter().all(is_on_target) || wanted.keeps_history != found.keeps_history {
        return None;
    }
    Some(Reading {
        layout: wanted,
        columns,
        encoding: Encoding::AsStored,
        time_zone: UTC.into(),
    })
}
