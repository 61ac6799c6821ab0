//! Compares a table's rows with the dump's plain inserts, without a reference.

use super::layout::{Class, Layout};
use super::literals::encoding_for;
use super::scan::{Part, Scanned};
use super::sums::{Encoding, Reading, Sink, Sums, UTC};
use super::{Deep, Progress, Subject};
use crate::db::codes;
use crate::db::error::DbError;
use crate::error::{Exit, Result};
use crate::plan::analyze::expectations::{Count, Doubt};
use crate::plan::analyze::origins::Provenance;
use crate::script::objects::ObjectId;
use crate::script::segment::{Rows, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;

/// Small segments share a part up to this size.
const PART_BYTES: u64 = 1 << 20;

/// One table's comparison.
struct Table {
    /// Its place among the subjects.
    subject: usize,
    id: ObjectId,
    reading: Reading,
    in_target: Vec<Part>,
    in_dump: Vec<Part>,
    target_sums: Sums,
    /// For each of `in_dump`.
    dump_sums: Vec<Sums>,
    refusal: Option<DbError>,
}

impl Table {
    fn dump_total(&self) -> Sums {
        let mut total = Sums::default();
        for sums in &self.dump_sums {
            total.merge(sums.clone());
        }
        total
    }

    fn is_same(&self) -> bool {
        self.refusal.is_none() && self.dump_total() == self.target_sums
    }
}

impl Deep<'_> {
    pub(super) fn compare_rows_directly(
        &self,
        subjects: &mut [Subject],
        layouts: Vec<Option<Layout>>,
    ) -> Result<()> {
        let mut tables = Vec::new();
        for (position, (subject, layout)) in subjects.iter_mut().zip(layouts).enumerate() {
            let origin = &self.expected.origins.of[subject.id];
            let is_untouched = !origin.started_empty
                && origin.inserts.is_empty()
                && origin.provenance != Provenance::Scripted;
            if !subject.has_rows() {
                continue;
            }
            if is_untouched {
                subject.leave_unjudged("the dump neither creates it nor gives it rows".into());
                continue;
            }
            if let Count::AtLeast(_, Doubt::Engine) = subject.count
                && subject.kind == ObjectKind::Table
            {
                subject.leave_unjudged(Doubt::Engine.as_str().into());
                continue;
            }
            subject.rows = Progress::Open(None);
            if let Some(reading) = layout.and_then(|layout| self.reading_of(subject.id, layout)) {
                let name = self.name(subject.id);
                tables.push(Table {
                    subject: position,
                    id: subject.id,
                    in_target: self.queries(
                        &reading,
                        &name.database,
                        &name.name,
                        subject.verdict.rows,
                    )?,
                    in_dump: self.parts_in_dump(subject.id),
                    reading,
                    target_sums: Sums::default(),
                    dump_sums: Vec::new(),
                    refusal: None,
                });
            }
        }

        self.sum_both_sides(&mut tables)?;
        self.convert_where_different(&mut tables)?;
        for table in tables {
            self.judge(&mut subjects[table.subject], table)?;
        }
        for subject in subjects {
            // A reference has none of the rows that were there, and none of the tables.
            if subject.rows != Progress::Settled && self.expected.made(subject.id).is_none() {
                match std::mem::replace(&mut subject.rows, Progress::Settled) {
                    Progress::Open(Some(known)) => subject.leave_unjudged(known),
                    _ => subject.leave_unjudged(Doubt::Existed.as_str().into()),
                }
            }
        }
        Ok(())
    }

    fn inserts_of(&self, table: ObjectId) -> impl Iterator<Item = (SegmentId, &Rows)> {
        let segments = &self.dump.script.segments;
        let ids = self.expected.origins.of[table].inserts.iter();
        ids.filter_map(|&id| match &segments[id].kind {
            SegmentKind::Rows(rows) => Some((id, &**rows)),
            _ => None,
        })
    }

    /// Whether every insert has a value for a column, which the server does not replace by one of its own.
    fn is_always_given(&self, table: ObjectId, layout: &Layout, column: usize) -> bool {
        let script = &self.dump.script;
        let server = &self.workplace.control.server;
        let definition = &layout.columns[column];
        self.inserts_of(table).all(|(id, rows)| {
            let positions = layout
                .positions(rows.columns.as_deref())
                .unwrap_or_default();
            let Some(position) = positions.iter().position(|&given| given == column) else {
                return false;
            };
            let may_be_null = rows.values.maybe_null.has(position);
            if definition.is_auto_increment {
                let keeps_zero = script
                    .session(&script.segments[id])
                    .has_mode(&["NO_AUTO_VALUE_ON_ZERO"], server);
                return !may_be_null && (keeps_zero || !rows.values.maybe_zero.has(position));
            }
            !(may_be_null && definition.class == Class::Timestamp && definition.is_not_null)
        })
    }

    /// Whether the table's counter has seen only the ids that it still holds.
    pub(super) fn gives_all_ids(&self, table: ObjectId, layout: &Layout, column: usize) -> bool {
        let origin = &self.expected.origins.of[table];
        origin.provenance == Provenance::Inserted
            && !origin.was_emptied
            && !origin.is_redefined
            && !self.expected.has_unknown_settings
            && !self.expected.has_unknown_effects
            && self.inserts_of(table).all(|(_, rows)| rows.file.is_none())
            && self.is_always_given(table, layout, column)
    }

    /// `None` if its rows are more than those of its inserts.
    fn reading_of(&self, table: ObjectId, layout: Layout) -> Option<Reading> {
        let origin = &self.expected.origins.of[table];
        let loads_file = self.inserts_of(table).any(|(_, rows)| rows.file.is_some());
        let draws_ids =
            layout.uses_sequence && self.inserts_of(table).any(|(_, rows)| rows.values.computed);
        if origin.provenance == Provenance::Scripted
            || loads_file
            || draws_ids
            || self.expected.has_unknown_settings
        {
            return None;
        }
        let mut columns = layout.stored_columns();
        columns.retain(|&column| self.is_always_given(table, &layout, column));
        let mut reading = Reading {
            layout,
            columns,
            encoding: Encoding::Utf8,
            time_zone: UTC.into(),
        };
        if let Some(&first) = origin.inserts.first() {
            let script = &self.dump.script;
            reading.encoding = encoding_for(self.dump.lexing(first));
            let zone = script.session(&script.segments[first]).get("time_zone");
            if let Some(offset) = zone
                .map(|zone| zone.text())
                .filter(|zone| zone.starts_with(['+', '-']))
            {
                reading.time_zone = offset.into();
            }
        }
        Some(reading)
    }

    fn parts_in_dump(&self, table: ObjectId) -> Vec<Part> {
        let mut groups: Vec<Vec<SegmentId>> = Vec::new();
        let mut bytes = PART_BYTES;
        for &id in &self.expected.origins.of[table].inserts {
            if bytes >= PART_BYTES {
                groups.push(Vec::new());
                bytes = 0;
            }
            bytes += self.dump.script.segments[id].size();
            if let Some(group) = groups.last_mut() {
                group.push(id);
            }
        }
        groups.into_iter().map(Part::Literals).collect()
    }

    fn sum_of(&self, table: &Table, part: &Part) -> Result<Scanned<Sums>> {
        self.scan(
            &table.reading,
            &self.name(table.id).database,
            part,
            Sums::default,
        )
    }

    fn sum_both_sides(&self, tables: &mut [Table]) -> Result<()> {
        let mut jobs = Vec::new();
        for table in tables.iter() {
            jobs.extend(
                table
                    .in_target
                    .iter()
                    .chain(&table.in_dump)
                    .map(|part| (table, part)),
            );
        }
        let results = self.in_parallel(&jobs, |&(table, part)| {
            match (self.sum_of(table, part)?, part) {
                (Scanned::NeedsServer, Part::Literals(segments)) => {
                    let converted = Part::Converted(segments.clone());
                    Ok((self.sum_of(table, &converted)?, Some(converted)))
                }
                (scanned, _) => Ok((scanned, None)),
            }
        })?;

        let mut results = results.into_iter();
        for table in tables {
            for (scanned, _) in results.by_ref().take(table.in_target.len()) {
                if let Scanned::Rows(sums) = scanned {
                    table.target_sums.merge(sums);
                }
            }
            for (part, (scanned, converted)) in table.in_dump.iter_mut().zip(results.by_ref()) {
                if let Some(converted) = converted {
                    *part = converted;
                }
                match scanned {
                    Scanned::Rows(sums) => table.dump_sums.push(sums),
                    Scanned::Refused(error) => table.refusal = Some(error),
                    Scanned::NeedsServer => {}
                }
            }
        }
        Ok(())
    }

    /// Literals that do not match prove nothing. A part stays `Literals` if the server makes the same of it.
    fn convert_where_different(&self, tables: &mut [Table]) -> Result<()> {
        let mut jobs = Vec::new();
        for (table_at, table) in tables.iter().enumerate() {
            if table.is_same() || table.refusal.is_some() {
                continue;
            }
            for (part_at, part) in table.in_dump.iter().enumerate() {
                if let Part::Literals(segments) = part {
                    jobs.push((table_at, part_at, Part::Converted(segments.clone())));
                }
            }
        }
        let results = self.in_parallel(&jobs, |(table_at, _, part)| {
            self.sum_of(&tables[*table_at], part)
        })?;
        for ((table_at, part_at, part), scanned) in jobs.into_iter().zip(results) {
            let table = &mut tables[table_at];
            match scanned {
                Scanned::Rows(sums) if sums != table.dump_sums[part_at] => {
                    table.dump_sums[part_at] = sums;
                    table.in_dump[part_at] = part;
                }
                Scanned::Refused(error) => table.refusal = Some(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn judge(&self, subject: &mut Subject, table: Table) -> Result<()> {
        let database = &self.name(table.id).database;
        let layout = &table.reading.layout;
        if let Some(error) = &table.refusal {
            log::debug!(
                "could not convert the rows of {}: {error}",
                self.name(table.id)
            );
            // Nothing else can judge a table that the script does not create.
            if error.is_any(codes::LACK_OF_RIGHTS) && self.expected.made(table.id).is_none() {
                let what = format!(
                    "could not convert the dump's rows for {} in a temporary table",
                    self.name(table.id)
                );
                return Err(self.workplace.with_grant(
                    error.clone().into_problem(Exit::Failed, what),
                    &[database.to_string()],
                ));
            }
            return Ok(());
        }
        if table.is_same() {
            let mut left_out = layout.stored_columns();
            left_out.retain(|column| !table.reading.columns.contains(column));
            subject.rows = match &left_out[..] {
                [] => Progress::Settled,
                _ => Progress::Open(Some(format!(
                    "the dump does not give the values of {}; the rest is the same",
                    layout.list(&left_out)
                ))),
            };
            return Ok(());
        }
        let dump_sums = table.dump_total();
        if self.is_conclusive(subject, &dump_sums, &table.target_sums) {
            let sides = [
                (&table.in_dump[..], &dump_sums),
                (&table.in_target[..], &table.target_sums),
            ];
            let difference = self.describe_difference(&table.reading, database, sides)?;
            subject.verdict.differences.push(difference);
            subject.rows = Progress::Settled;
        }
        Ok(())
    }

    /// Whether a right target could hold no other rows than the converted inserts.
    fn is_conclusive(&self, subject: &Subject, dump: &Sums, target: &Sums) -> bool {
        let origin = &self.expected.origins.of[subject.id];
        let has_no_other_rows = match subject.count {
            Count::Exact(_) => true,
            // Inserts only add, so a table with as many rows had none before.
            Count::AtLeast(_, Doubt::Existed) => target.rows <= dump.rows,
            Count::AtLeast(..) => false,
        };
        let name = self.name(subject.id);
        let may_have_had_trigger = self.expected.made(subject.id).is_none()
            && self.survey.objects.iter().any(|found| {
                found.kind == ObjectKind::Trigger
                    && found.database == *name.database
                    && found.detail == *name.name
            });
        origin.provenance == Provenance::Inserted
            && has_no_other_rows
            && !may_have_had_trigger
            && !self.expected.has_unknown_effects
            && self
                .inserts_of(subject.id)
                .all(|(_, rows)| !rows.values.computed)
    }
}
