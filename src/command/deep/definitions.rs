//! Compares definitions: first with the dump's own text, and where that tells nothing with the reference's.

use memchr::memmem;

use super::layout::Layout;
use super::programs::{TriggerOrder, definer_difference};
use super::words::{Text, Times, differences};
use super::{Deep, Progress, Subject};
use crate::command::shadow::Shadows;
use crate::db::codes;
use crate::db::definitions::Shown;
use crate::error::Result;
use crate::script::objects::ObjectId;
use crate::script::segment::SegmentKind;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::ObjectKind;

pub const UNKNOWN_OPTIONS: &str =
    "it differs, but depends on the options that its database had before the dump";
const CANNOT_SHOW: &str = "the server cannot show it, since it names something that is gone";

/// What one comparison has found.
#[derive(Default)]
pub struct Finding {
    pub differences: Vec<String>,
    pub not_judged: Option<String>,
    is_open: bool,
}

impl Finding {
    fn not_judged(reason: &str) -> Finding {
        Finding {
            not_judged: Some(reason.into()),
            ..Finding::default()
        }
    }

    fn record(self, subject: &mut Subject) {
        // The plain comparison names an index that differs, and this says it again in full.
        if !self.differences.is_empty() {
            let earlier = &mut subject.verdict.differences;
            earlier.retain(|difference| !difference.starts_with("index "));
        }
        subject.verdict.differences.extend(self.differences);
        if let Some(reason) = self.not_judged {
            subject.leave_unjudged(reason);
        }
        subject.definition = if self.is_open {
            Progress::Open(None)
        } else {
            Progress::Settled
        };
    }
}

impl Deep<'_> {
    /// Gives the columns of those subjects that have rows.
    pub(super) fn compare_with_text(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
    ) -> Result<Vec<Option<Layout>>> {
        let results = self.in_parallel(subjects, |subject| {
            let name = self.name(subject.id);
            let shown = match self.show(subject.kind, &name.database, subject.id) {
                Ok(Some(shown)) => shown,
                Ok(None) => return Ok((Finding::not_judged(CANNOT_SHOW), None)),
                Err(problem) if problem.has_code(codes::LACK_OF_RIGHTS) => {
                    self.denial.get_or_init(|| {
                        problem.hint(self.workplace.grants_for_reading(&self.survey.databases))
                    });
                    return Ok((
                        Finding::not_judged("this account may not read its definition"),
                        None,
                    ));
                }
                Err(problem) => return Err(problem),
            };
            let mut layout = None;
            if subject.kind == ObjectKind::Table {
                layout = Layout::of(&shown.text, self.lexing_of(&shown));
            }
            Ok((
                self.by_text(subject, &shown, layout.as_ref(), triggers)?,
                layout,
            ))
        })?;
        let mut layouts = Vec::new();
        for (subject, (finding, layout)) in subjects.iter_mut().zip(results) {
            finding.record(subject);
            layouts.push(layout);
        }
        Ok(layouts)
    }

    fn by_text(
        &self,
        subject: &Subject,
        shown: &Shown,
        layout: Option<&Layout>,
        triggers: &TriggerOrder,
    ) -> Result<Finding> {
        let id = subject.id;
        let origin = &self.expected.origins.of[id];
        let mut finding = Finding::default();
        let created_by = match self.expected.staging.databases.get(&id) {
            Some(database) if database.is_altered => {
                finding.is_open = true;
                return Ok(finding);
            }
            Some(database) if database.is_surely_created => database.created_by,
            // `IF NOT EXISTS` leaves a database with whatever options it had.
            Some(_) => None,
            None => self.expected.made(id).map(|made| made.created_by),
        };
        let Some(segment) = created_by else {
            if origin.is_redefined {
                return Ok(Finding::not_judged(
                    "the dump alters it, and does not create it",
                ));
            }
            return Ok(finding);
        };

        let bytes = self.dump.statement(segment)?;
        let wanted = Text {
            bytes: &bytes,
            lexing: self.dump.lexing(segment),
            database: &self.name(id).database,
        };
        let found = self.text_of(id, shown);
        if !origin.is_redefined {
            finding
                .differences
                .extend(definer_difference(wanted, found));
        }
        if subject.kind == ObjectKind::Event {
            self.compare_status(id, found, &mut finding)?;
        }
        let mut fired_earlier = triggers.get(&id).into_iter().flatten();
        let is_same = !origin.is_redefined
            && !self.expected.has_unknown_settings
            && (bytes.is_ascii() || read_alike(wanted.lexing.charset, found.lexing.charset))
            && differences(subject.kind, wanted, found, Times::Compared).is_empty()
            && self.has_settings(shown, segment)
            && fired_earlier
                .all(|&other| self.expected.origins.of[other].created_by < Some(segment));
        finding.is_open = !is_same;
        if is_same && let Some(layout) = layout {
            finding
                .differences
                .extend(self.counter_difference(id, wanted, found, layout)?);
        }
        Ok(finding)
    }

    /// `None` if the server cannot show it, as for a view whose table is gone.
    fn show(&self, kind: ObjectKind, database: &str, id: ObjectId) -> Result<Option<Shown>> {
        let name = if kind == ObjectKind::Database {
            database
        } else {
            &self.name(id).name
        };
        match self.workplace.show(kind, database, name) {
            Err(problem) if problem.has_code(&[codes::VIEW_INVALID]) => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) fn lexing_of(&self, shown: &Shown) -> Lexing {
        shown.lexing(self.workplace.control.server.dialect)
    }

    fn text_of<'s>(&'s self, id: ObjectId, shown: &'s Shown) -> Text<'s> {
        Text {
            bytes: &shown.text,
            lexing: self.lexing_of(shown),
            database: &self.name(id).database,
        }
    }

    pub(super) fn compare_definitions_with_reference(
        &self,
        subjects: &mut [Subject],
        triggers: &TriggerOrder,
        shadows: &Shadows,
    ) -> Result<()> {
        let wanted_order = self.trigger_order(&shadows.pairs)?;
        let findings = self.in_parallel(subjects, |subject| {
            if subject.definition == Progress::Settled {
                return Ok(None);
            }
            let mut finding = self.by_reference(subject, shadows)?;
            let id = subject.id;
            if let Some((wanted, found)) = wanted_order.get(&id).zip(triggers.get(&id)) {
                // A missing trigger has its own line.
                if wanted
                    .iter()
                    .filter(|other| triggers.contains_key(other))
                    .ne(found)
                {
                    finding.differences.push("it fires in another order".into());
                }
            }
            Ok(Some(finding))
        })?;
        for (subject, finding) in subjects.iter_mut().zip(findings) {
            if let Some(finding) = finding {
                finding.record(subject);
            }
        }
        Ok(())
    }

    fn by_reference(&self, subject: &Subject, shadows: &Shadows) -> Result<Finding> {
        let id = subject.id;
        let database = &self.name(id).database;
        let reference = shadows.shadow_of(database).unwrap_or_default();
        let wanted = match self.show(subject.kind, reference, id) {
            Err(problem) if problem.has_code(codes::OBJECT_IS_GONE) => {
                return Ok(Finding::not_judged(
                    "running the dump again does not leave it",
                ));
            }
            result => result?,
        };
        let (Some(wanted), Some(found)) = (wanted, self.show(subject.kind, database, id)?) else {
            return Ok(Finding::not_judged(CANNOT_SHOW));
        };
        let mut times = Times::Compared;
        self.with_event_clauses(id, |clauses| {
            if !clauses.has_fixed_times() && (clauses.is_create || !clauses.schedule.is_empty()) {
                times = Times::Ignored;
            }
        })?;

        let (wanted_text, found_text) = (self.text_of(id, &wanted), self.text_of(id, &found));
        let mut finding = Finding {
            differences: differences(subject.kind, wanted_text, found_text, times),
            ..Finding::default()
        };
        // The server gives such a name to a column whose expression, with the reference's name in it, is too long.
        let made_up_names = |shown: &Shown| memmem::find_iter(&shown.text, b"_exp_").count();
        if !finding.differences.is_empty()
            && subject.kind == ObjectKind::View
            && made_up_names(&wanted) > made_up_names(&found)
        {
            return Ok(Finding::not_judged(
                "its columns are named after expressions that hold the name of its database",
            ));
        }
        if !finding.differences.is_empty() && self.may_inherit_unknown_options(subject)? {
            return Ok(Finding::not_judged(UNKNOWN_OPTIONS));
        }
        if let Some(made) = self.expected.made(id) {
            let found_settings = self.settings(&found, made.created_by);
            for ((variable, wanted), (_, found)) in self
                .settings(&wanted, made.created_by)
                .into_iter()
                .zip(found_settings)
            {
                if wanted != found {
                    let difference = format!(
                        "its {variable} is '{found}' on the target, and '{wanted}' in the dump"
                    );
                    finding.differences.push(difference);
                }
            }
        }
        if subject.kind == ObjectKind::Table
            && let Some(layout) = Layout::of(&found.text, found_text.lexing)
        {
            finding.differences.extend(self.counter_difference(
                id,
                wanted_text,
                found_text,
                &layout,
            )?);
        }
        Ok(finding)
    }

    /// A script that alters a database without creating it has hidden what that was like before.
    fn may_inherit_unknown_options(&self, subject: &Subject) -> Result<bool> {
        let script = &self.dump.script;
        let database = script.objects.database_of(subject.id);
        let staged = self.expected.staging.databases.get(&database);
        if !staged.is_some_and(|staged| staged.is_altered && !staged.is_surely_created) {
            return Ok(false);
        }
        let Some(made) = self.expected.made(subject.id) else {
            return Ok(subject.kind == ObjectKind::Database);
        };
        let mut earlier = script.segments[..made.created_by].iter();
        if earlier
            .any(|segment| matches!(segment.kind, SegmentKind::AlterDatabase(id) if id == database))
        {
            return Ok(false);
        }
        let text = self.dump.statement(made.created_by)?;
        let mut tokens = Lexer::new(&text, self.dump.lexing(made.created_by));
        let names_charset = tokens
            .any(|token| token.is_any(&[Keyword::Charset, Keyword::Character, Keyword::Collate]));
        Ok(matches!(subject.kind, ObjectKind::Table | ObjectKind::Function) && !names_charset)
    }
}

/// Whether the same bytes are the same text in both.
fn read_alike(one: Charset, other: Charset) -> bool {
    let is_utf8 = |charset| matches!(charset, Charset::Utf8 | Charset::Utf8Mb3 | Charset::Binary);
    (is_utf8(one) && is_utf8(other)) || (one == other && one != Charset::Other)
}
