//! Gathers the segments of a serial range into its task.

use std::sync::Arc;

use super::dependencies::Dependencies;
use super::draft::add_counters;
use super::parts::{Committer, PartMaker, drop_to_replace, own_part};
use super::recovery::counters_of;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::serial_range::{RangeCommits, SerialRange};
use crate::plan::analyze::walk::Examined;
use crate::plan::reason::Reason;
use crate::plan::task::{
    self, ByteRange, Commits, Import, LooksBack, Offset, Part, Recovery, Subject, Text, Verb,
};
use crate::script::segment::{OtherKind, Segment, SegmentKind};
use crate::target::ObjectName;
use crate::target::session::{COMMIT, Session};

pub struct SerialDraft {
    pub range: SerialRange,
    /// The session that the range starts in.
    session: Arc<Session>,
    parts: Vec<Part>,
    counters: Vec<Arc<ObjectName>>,
    pub dependencies: Dependencies,
    is_all_administration: bool,
}

impl SerialDraft {
    pub fn new(range: SerialRange, maker: &mut PartMaker, catalog: &Catalog) -> SerialDraft {
        let committer = if range.commits.is_as_written() {
            Committer::Script
        } else {
            Committer::Restow
        };
        let first = &catalog.script.segments[range.segments.first];
        SerialDraft {
            range,
            session: maker.session(first, committer, catalog),
            parts: Vec::new(),
            counters: Vec::new(),
            dependencies: Dependencies::default(),
            is_all_administration: true,
        }
    }

    fn add_own(&mut self, sql: &str, segment: &Segment) {
        let session = self.session.clone();
        let part = own_part(
            vec![sql.into()],
            Verb::ChangeSession,
            segment,
            None,
            session,
        );
        self.parts.push(part);
    }

    /// Adds a segment that changes only the session.
    pub fn add_session_change(
        &mut self,
        examined: &Examined,
        maker: &PartMaker,
        catalog: &Catalog,
    ) {
        let segment = examined.segment;
        let is_as_written = self.range.commits.is_as_written();
        let is_control = matches!(
            segment.kind,
            SegmentKind::Control(_) | SegmentKind::LockTables(_)
        );
        if is_control && !is_as_written {
            // Like the statement that it stands for, it makes ROW_COUNT() zero.
            return self.add_own("DO 0", segment);
        }
        if segment.statements == 0 {
            return self.add_own(COMMIT, segment);
        }
        self.parts
            .push(maker.as_written(segment, None, self.session.clone()));

        // The script's own SET may have undone what restow's transaction or a new collation needs.
        let next = catalog.script.segments.get(examined.id + 1);
        let turns_checks_off = next.is_some_and(|next| {
            !catalog
                .script
                .session(next)
                .is_on("unique_checks", catalog.server)
        });
        let is_unsafe = !is_as_written && catalog.server.has_unsafe_bulk_insert();
        if turns_checks_off && (is_unsafe || catalog.script.needs_unique_checks) {
            self.add_own("SET unique_checks=1", segment);
        }
    }

    /// Passes over a segment that an option leaves out or an earlier run has done, but for its commit.
    pub fn leave_out(&mut self, segment: &Segment) {
        if segment.kind.commits_implicitly() && self.range.commits.is_as_written() {
            self.add_own(COMMIT, segment);
        }
    }

    pub fn add_work(
        &mut self,
        examined: &Examined,
        subject: Subject,
        maker: &PartMaker,
        catalog: &Catalog,
    ) {
        let segment = examined.segment;
        if let Admission::Replace(kind) = examined.admission {
            self.parts.push(own_part(
                drop_to_replace(kind, &subject.name),
                Verb::Drop(kind),
                segment,
                Some(subject.clone()),
                self.session.clone(),
            ));
        }
        let mut part = maker.as_written(segment, Some(subject), self.session.clone());
        if let Text::Script(source) = &mut part.text
            && examined.effects.may_read_previous_statement()
        {
            source.looks_back = LooksBack::Maybe;
        }
        self.parts.push(part);
        if !self.range.commits.is_as_written() {
            add_counters(&mut self.counters, &counters_of(examined, catalog));
        }
        self.is_all_administration &= examined.effects.known().is_some()
            && segment
                .kind
                .other_kind()
                .is_some_and(OtherKind::is_administration);
    }

    /// Whether it has anything to send but changes of the session.
    pub fn has_work(&self) -> bool {
        self.parts.iter().any(|part| part.subject.is_some())
    }

    pub fn finish(
        mut self,
        analysis: &Analysis,
        maker: &PartMaker,
    ) -> (task::SerialTask, Dependencies) {
        let script = analysis.script;
        let segments = self.range.segments;
        // Stored code and prepared text can read any variable.
        let variables = if self.range.commits == RangeCommits::AsWrittenToEnd {
            script.variables.known_before(segments.first)
        } else {
            script.variables.read_in(segments)
        };
        let mut imports = Vec::new();
        // Unknown statements may read this setting, which restow has raised for its own connections.
        if self.range.commits == RangeCommits::AsWrittenToEnd {
            imports.push(Import {
                session: Session::default(),
                sql: b"SET wait_timeout=DEFAULT".to_vec(),
            });
        }
        for definition in variables {
            imports.push(maker.import(definition, analysis.survey));
        }

        // The range ends where the script's transaction does. If the statement that commits it comes
        // after the range, this stands in.
        if self.range.commits.is_as_written() && self.range.commits != RangeCommits::AsWrittenToEnd
        {
            self.add_own(COMMIT, &script.segments[segments.last]);
        }
        let counters = self.counters;
        let recovery = match self.range.commits {
            RangeCommits::Once(proof) => Recovery::RollBack {
                commits: Commits::Once(proof),
                counters,
            },
            RangeCommits::Merged(proof) => Recovery::RollBack {
                commits: Commits::Merged(proof),
                counters,
            },
            _ if self.range.reason == Reason::Force => Recovery::Impossible,
            _ if self.is_all_administration => Recovery::AcceptDoneAlready,
            _ => Recovery::Impossible,
        };
        let task = task::SerialTask {
            range: ByteRange {
                start: Offset(0),
                end: Offset(0),
            },
            imports,
            parts: self.parts,
            recovery,
        };
        (task, self.dependencies)
    }
}
