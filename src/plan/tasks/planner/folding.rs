//! Follows each table whose trailing `ALTER`s are folded into its `CREATE`, from there to the last of them.

use std::sync::Arc;

use super::Planner;
use crate::plan::analyze::proofs::folds::CanFold;
use crate::plan::analyze::walk::Examined;
use crate::plan::task::{Fold, FoldedAlter, Owed, OwedIndex};
use crate::plan::tasks::indexes::{WORTHWHILE, owed_indexes};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::edit::Edit;
use crate::sql::parse::table::KeyKind;
use crate::sql::parse::table::trailing::Trailing;
use crate::target::Capabilities;

pub(super) struct FoldedTable {
    pub proof: CanFold,
    pub fold: Arc<Fold>,
}

impl Planner<'_> {
    /// Call it for every segment, done or not, before its work is drafted.
    pub(super) fn note_fold(&mut self, examined: &Examined, table: ObjectId) {
        if let Some(proof) = self.folds.remove(&examined.id)
            && let Some(fold) = fold_of(examined, table, &proof, self.script, self.analysis.server)
        {
            let fold = Arc::new(fold);
            self.folded_tables
                .insert(table, FoldedTable { proof, fold });
        }
    }

    /// The fold that a table has before this segment's work, or gets by it.
    pub(super) fn fold_before_keys(&self, table: ObjectId, id: SegmentId) -> Option<&FoldedTable> {
        let folded = self.folded_tables.get(&table)?;
        if id < folded.proof.keys {
            Some(folded)
        } else {
            None
        }
    }

    pub(super) fn folded_alter(&self, table: ObjectId, id: SegmentId) -> Option<FoldedAlter> {
        let FoldedTable { proof, fold } = self.folded_tables.get(&table)?;
        if id == proof.keys {
            Some(FoldedAlter::Keys(fold.clone()))
        } else if Some(id) == proof.counter {
            Some(FoldedAlter::Counter(fold.clone()))
        } else {
            None
        }
    }
}

fn fold_of(
    create: &Examined,
    table: ObjectId,
    proof: &CanFold,
    script: &Script,
    server: &Capabilities,
) -> Option<Fold> {
    let (shape, _) = create.segment.kind.shape_and_links()?;
    let keyless = shape.keyless.as_ref()?;
    let Trailing::Keys(keys) = trailing(script, proof.keys)? else {
        return None;
    };
    // Many rows are indexed sooner by sorting them afterwards. And a load without checks may let duplicates into a
    // unique index, which its ALTER would find.
    let session = script.session(create.segment);
    let folds_all_keys = proof.row_bytes < WORTHWHILE && session.is_on("unique_checks", server);

    let mut edits = Vec::new();
    let mut insert = |at: usize, replacement: Vec<u8>| {
        edits.push(Edit {
            range: at..at,
            replacement,
        });
    };
    let mut counter_column = None;
    if let Some(id) = proof.counter
        && let Trailing::Counter { column, start } = trailing(script, id)?
    {
        let mut columns = keyless.integer_columns.iter();
        let (_, end) = columns.find(|(created, _)| created == column)?;
        insert(*end, b" AUTO_INCREMENT".into());
        if let Some(start) = start {
            insert(
                keyless.closing_bracket + 1,
                format!(" AUTO_INCREMENT={start} ").into(),
            );
        }
        counter_column = Some(column.definition.clone());
    }
    let mut indexes = Vec::new();
    let mut folded_keys = Vec::new();
    for key in keys {
        if folds_all_keys || key.kind == KeyKind::Primary {
            insert(keyless.closing_bracket, [b", ", &key.clause[..]].concat());
            folded_keys.push(key.name.clone());
        }
        indexes.push(OwedIndex {
            name: key.name.clone(),
            clause: key.clause.clone(),
        });
    }
    let owed = owed_indexes(table, shape, &[], create.segment, script, server);
    Some(Fold {
        edits,
        keys: Arc::new(Owed {
            indexes,
            ..Owed::clone(&owed)
        }),
        folded_keys,
        counter_column,
    })
}

fn trailing(script: &Script, id: SegmentId) -> Option<&Trailing> {
    match &script.segments[id].kind {
        SegmentKind::Alter(alter) => alter.trailing.as_deref(),
        _ => None,
    }
}
