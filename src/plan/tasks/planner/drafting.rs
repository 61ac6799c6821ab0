//! Makes the draft of one segment's work: its parts, row method, recovery and dependencies.

use super::Planner;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::expectations::starts_empty;
use crate::plan::analyze::impact::Impact;
use crate::plan::analyze::proofs::RowsInContext;
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::analyze::walk::Examined;
use crate::plan::reason::Reason;
use crate::plan::task::{
    CreateForm, Definition, DefinitionAction, FoldedAlter, Recovery, RowMethod, RowsPart, Subject,
    Verb,
};
use crate::plan::tasks::dependencies::dependencies_of;
use crate::plan::tasks::draft::Draft;
use crate::plan::tasks::parts::{Committer, drop_to_replace, own_part};
use crate::plan::tasks::recovery::recovery_of;
use crate::plan::tasks::row_method::row_liberties;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, SegmentKind};
use crate::sql::parse::Guard;

impl Planner<'_> {
    /// One segment's work, outside serial ranges.
    pub(super) fn draft(
        &mut self,
        examined: &Examined,
        object: ObjectId,
        subject: Subject,
        unit: CommitUnit,
    ) -> Draft {
        assert!(
            examined.effects.known().is_some(),
            "unknown effects must be in a serial range"
        );
        let catalog = &self.walk.catalog;
        let segment = examined.segment;
        let recovery = recovery_of(examined, unit, catalog);
        let mut method = RowMethod::AsWritten;
        let mut any_order = None;
        let folded = self.fold_before_keys(object, examined.id);
        let fold = folded.map(|folded| folded.fold.clone());
        if let SegmentKind::Rows(rows) = &segment.kind {
            let mut rows = RowsInContext::new(rows, examined, catalog);
            if let Some(folded) = folded {
                rows.table = Some(&folded.proof.table);
            } else if let Some(owed) = self.owed_tables.get(&object)
                && let Some(table) = &owed.without_full_text
            {
                rows.table = Some(table);
            }
            let liberties = row_liberties(&rows, unit);
            method = liberties.method;
            any_order = liberties.any_order;
        }
        let mut dependencies = dependencies_of(examined, catalog, any_order);
        dependencies.impact = self.analysis.impact(examined, catalog);
        if dependencies.impact == Impact::Destroys {
            dependencies.make_barrier(Reason::Destroys);
        }

        let is_definition = match &segment.kind {
            SegmentKind::Create(create) => !matches!(create.body, Body::Select(_)),
            kind => matches!(kind, SegmentKind::Drop(_)),
        };
        // A definition takes the session of the rows that follow it, to save switching between two.
        let committer = if is_definition || matches!(recovery, Recovery::RollBack { .. }) {
            Committer::Restow
        } else {
            Committer::Autocommit
        };
        let session = self.maker.session(segment, committer, catalog);
        let part = self
            .maker
            .as_written(segment, Some(subject.clone()), session.clone());
        let mut draft = Draft::new(object, recovery, dependencies);
        draft.end = Some(self.script.range(examined.id).end);
        draft.bytes = segment.size();
        let mut replacing = None;
        if let Admission::Replace(kind) = examined.admission {
            let statements = drop_to_replace(kind, &subject.name);
            replacing = Some(own_part(
                statements,
                Verb::Drop(kind),
                segment,
                Some(subject),
                session,
            ));
        }

        let loads_rows = matches!(segment.kind, SegmentKind::Rows(_))
            && !matches!(unit, CommitUnit::Transaction { .. } | CommitUnit::Alone(_));
        if is_definition {
            if let Some(part) = replacing {
                let action = DefinitionAction::Repeat;
                draft.definitions.push(Definition { part, action });
            }
            let action = self.definition_action(examined);
            draft.definitions.push(Definition { part, action });
        } else if loads_rows {
            draft.rows.push(RowsPart { part, method, fold });
        } else {
            draft.folded = self.folded_alter(object, examined.id);
            let is_rebuild = matches!(segment.kind, SegmentKind::Alter(_))
                && !matches!(draft.folded, Some(FoldedAlter::Counter(_)));
            if is_rebuild {
                draft.rebuilt_bytes = self.packer.loaded_bytes(object);
            }
            // The old table is gone by the time that the query runs, so both can simply run again.
            if replacing.is_some() && !examined.effects.seen().runs_code {
                draft.recovery = Recovery::Repeat;
            }
            draft.statements.extend(replacing);
            draft.statements.push(part);
        }
        draft
    }

    fn create_form(&self, create: &Create, examined: &Examined) -> CreateForm {
        if matches!(create.body, Body::Table(..))
            && let Some(folded) = self.fold_before_keys(create.object, examined.id)
        {
            return CreateForm::Folded(folded.fold.clone());
        }
        match self.deferred_work(create, examined) {
            Some(deferred) => CreateForm::WithoutIndexes(deferred),
            None => CreateForm::AsWritten,
        }
    }

    fn definition_action(&mut self, examined: &Examined) -> DefinitionAction {
        match &examined.segment.kind {
            SegmentKind::Drop(dropped)
                if dropped
                    .objects
                    .iter()
                    .any(|&id| self.walk.catalog.exists(id)) =>
            {
                DefinitionAction::Drop
            }
            SegmentKind::Create(create)
                if examined.makes_object && create.guard != Guard::OrReplace =>
            {
                DefinitionAction::Create {
                    kind: create.kind,
                    starts_empty: starts_empty(create, &self.walk.catalog),
                    form: self.create_form(create, examined),
                }
            }
            _ => DefinitionAction::Repeat,
        }
    }
}
