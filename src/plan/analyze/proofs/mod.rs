//! Every liberty that restow takes with a script needs one of these values, and only the functions
//! here can make them. So this module is the whole case for why the end state is still the client's.

pub mod folds;

use super::catalog::{Catalog, Presence};
use super::effects::{Effects, Known};
use super::storage::Engine;
use super::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Create, Rows, Segment, SegmentKind};
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::rows::{OnDuplicate, SHORTEST_WORD};
use crate::sql::parse::table::{Column, KeyKind, Table};
use crate::target::session::Session;
use crate::target::{Capabilities, is_limit};

/// ROLLBACK undoes all that the statements do, except that AUTO_INCREMENT counters stay advanced.
/// So they can commit together with their mark in the journal, and be tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanRollBack(());

/// They roll back, and nothing records or depends on where their commits fall. So statements that
/// the script commits one by one may share a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanMergeCommits(CanRollBack);

/// Their commits can be merged, and they change only tables that this run made. A failure then
/// cannot harm what the target held, so the script's own transactions may be split too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanMoveCommits(CanMergeCommits);

impl CanMergeCommits {
    pub fn rolls_back(self) -> CanRollBack {
        self.0
    }
}

impl CanMoveCommits {
    pub fn rolls_back(self) -> CanRollBack {
        self.0.rolls_back()
    }
}

/// What one segment allows to be done with its commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitFreedom {
    /// Nothing is proved.
    None,
    /// It changes only tables that have no transactions, so it makes no difference whether one is open.
    IgnoresTransactions,
    RollBack(CanRollBack),
    Merge(CanMergeCommits),
    Move(CanMoveCommits),
}

impl CommitFreedom {
    pub fn rolls_back(self) -> Option<CanRollBack> {
        match self {
            CommitFreedom::None | CommitFreedom::IgnoresTransactions => None,
            CommitFreedom::RollBack(proof) => Some(proof),
            CommitFreedom::Merge(proof) => Some(proof.rolls_back()),
            CommitFreedom::Move(proof) => Some(proof.rolls_back()),
        }
    }

    pub fn merges(self) -> Option<CanMergeCommits> {
        match self {
            CommitFreedom::Merge(proof) | CommitFreedom::Move(CanMoveCommits(proof)) => Some(proof),
            _ => None,
        }
    }
}

/// For a segment that reads or changes rows, and neither commits nor defines anything.
pub(super) fn commit_freedom(effects: &Effects, catalog: &Catalog) -> CommitFreedom {
    let Some(known) = effects.known() else {
        return CommitFreedom::None;
    };
    if known.session.uses_sequence {
        return CommitFreedom::None;
    }
    let mut tables = Vec::new();
    for &id in known.writes.iter().chain(&known.cascades) {
        if catalog.kind(id) != Some(ObjectKind::View) {
            tables.push(id);
        }
    }
    let storage = |id: &ObjectId| catalog[*id].storage;
    if !tables.iter().all(|id| storage(id).engine.rolls_back()) {
        let ignores = |id| storage(id).engine == Engine::NonTransactional;
        return if tables.iter().all(ignores) && !known.searches_full_text {
            CommitFreedom::IgnoresTransactions
        } else {
            CommitFreedom::None
        };
    }
    let rolls_back = CanRollBack(());
    if known.searches_full_text
        || known.reaches_further
        || tables.iter().any(|id| storage(id).records_transactions)
    {
        return CommitFreedom::RollBack(rolls_back);
    }
    let merges = CanMergeCommits(rolls_back);
    let is_made = |&id: &ObjectId| matches!(catalog[id].presence, Presence::Made(_));
    if tables.iter().all(is_made) && !known.may_cascade_unseen {
        CommitFreedom::Move(CanMoveCommits(merges))
    } else {
        CommitFreedom::Merge(merges)
    }
}

/// No row draws a value from an AUTO_INCREMENT counter. So an attempt that is rolled back uses up
/// no ids, and the rows leave `LAST_INSERT_ID()` as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GeneratesNoIds(());

/// A plain insert, with what is needed to judge its values.
pub struct RowsInContext<'a> {
    pub rows: &'a Rows,
    pub segment: &'a Segment,
    pub known: &'a Known,
    pub catalog: &'a Catalog<'a>,
    /// The table as the rows find it, if that is known. restow may create it otherwise than the script does.
    pub table: Option<&'a Table>,
}

impl<'a> RowsInContext<'a> {
    pub fn new(rows: &'a Rows, examined: &'a Examined, catalog: &'a Catalog) -> Self {
        let shape = catalog[rows.table].shape.as_ref();
        RowsInContext {
            table: shape.map(|shape| &shape.table),
            rows,
            segment: examined.segment,
            known: examined.effects.seen(),
            catalog,
        }
    }

    /// Whether every row gives this column a value that the server will not replace with its own.
    fn gives(&self, table: &Table, column: &Column) -> bool {
        let position = match &self.rows.columns {
            Some(names) => names.iter().position(|&name| name == column.name),
            None => {
                let mut visible = table.columns.iter().filter(|other| !other.invisible);
                visible.position(|other| other.name == column.name)
            }
        };
        let Some(position) = position else {
            return false;
        };
        let session = self.catalog.script.session(self.segment);
        let zero_generates_id = column.auto_increment
            && !session.has_mode(&["NO_AUTO_VALUE_ON_ZERO"], self.catalog.server);
        let values = &self.rows.values;
        !(values.maybe_null.has(position) || (zero_generates_id && values.maybe_zero.has(position)))
    }

    pub fn generates_no_ids(&self) -> Option<GeneratesNoIds> {
        let table = self.table?;
        let has_primary_key = table.keys.iter().any(|key| key.kind == KeyKind::Primary);
        if !has_primary_key && self.catalog.server.generates_primary_keys() {
            return None;
        }
        for column in &table.columns {
            // A trigger may set the column to anything.
            if column.auto_increment && (self.known.runs_code || !self.gives(table, column)) {
                return None;
            }
        }
        if self.known.writes.len() > 1 {
            return None;
        }
        Some(GeneratesNoIds(()))
    }

    /// Whether the rows give the whole primary key, so that their place in the table is fixed.
    fn gives_primary_key(&self) -> bool {
        let Some(table) = self.table else {
            return false;
        };
        let mut key = table
            .columns
            .iter()
            .filter(|column| column.in_primary_key)
            .peekable();
        key.peek().is_some() && key.all(|column| self.gives(table, column))
    }

    /// Whether the server may give the rows values that are the same throughout one statement and differ
    /// in the next, such as the time. Joined rows would share those, and could then replace each other.
    fn may_vary_by_statement(&self) -> bool {
        let Some(table) = self.table else {
            return true;
        };
        let takes_computed_default = |column: &Column| {
            let is_listed = match &self.rows.columns {
                Some(names) => names.contains(&column.name),
                None => !column.invisible,
            };
            // NULL asks for the default where a TIMESTAMP cannot hold it.
            column.has_computed_default
                && !(is_listed && (column.nullable || self.gives(table, column)))
        };
        table.versioned
            || self.known.session.varies_by_statement
            || table.columns.iter().any(takes_computed_default)
    }

    pub fn can_join(&self, _: CanMoveCommits, _: GeneratesNoIds) -> Option<CanJoinRows> {
        // A trigger may run. It fires for each row however the rows are grouped, and the other two
        // proofs show that it changes nothing but that row.
        if self.rows.values.computed || self.may_vary_by_statement() {
            return None;
        }
        Some(CanJoinRows(()))
    }

    pub fn can_repeat(&self, _: GeneratesNoIds) -> Option<CanRepeatRows> {
        if self.rows.on_duplicate == OnDuplicate::Fail
            || self.rows.values.computed
            || self.known.runs_code
            || !self.gives_primary_key()
        {
            return None;
        }
        Some(CanRepeatRows(()))
    }

    pub fn can_reorder(&self, _: CanMoveCommits, _: GeneratesNoIds) -> Option<CanReorderRows> {
        let table = self.rows.table;
        // A full-text index numbers its rows as they arrive.
        let keys = &self.table?.keys;
        let has_special_index = keys.iter().any(|key| key.kind.is_special());
        let session = self.catalog.script.session(self.segment);
        let checks_own_rows = session.is_on("foreign_key_checks", self.catalog.server)
            && self
                .catalog
                .foreign_keys(table)
                .parents
                .binary_search(&table)
                .is_ok();
        if self.rows.on_duplicate != OnDuplicate::Fail
            || self.known.runs_code
            || has_special_index
            || checks_own_rows
            || !self.gives_primary_key()
        {
            return None;
        }
        Some(CanReorderRows(()))
    }
}

/// The rows are literals, and an attempt at them that is rolled back leaves no trace. So they may be
/// sent in another form, provided that any error or warning rolls that back and sends them as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanJoinRows(());

/// The rows are all `INSERT IGNORE` or all `REPLACE`, and their keys are literals. So the table ends with
/// the same rows if they are sent again after any number of them have landed. Those that collide on two
/// keys may be stored in another order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanRepeatRows(());

/// The table ends the same in whichever order these rows and others like them arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanReorderRows(());

/// The statement would succeed and change nothing, but for the commit before it. Outside serial
/// ranges no transaction is open between tasks, so it need not be sent there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangesNothing(());

pub fn changes_nothing(segment: &Segment, catalog: &Catalog) -> Option<ChangesNothing> {
    let objects = &catalog.script.objects;
    let is_proved = match &segment.kind {
        // Only MyISAM and Aria can switch their indexes off.
        SegmentKind::Keys(table) => {
            catalog.kind(*table) == Some(ObjectKind::Table)
                && catalog[*table].storage.engine.rolls_back()
        }
        // The survey does not show the routines and triggers that this account may not use.
        SegmentKind::Drop(dropped) => {
            let is_absent = |&id: &ObjectId| !catalog.exists(id) && !objects[id].is_system();
            catalog.is_surveyed
                && dropped.if_exists
                && !dropped.kind.is_program()
                && (dropped.kind != ObjectKind::Sequence || catalog.server.has_sequences())
                && dropped.objects.iter().all(is_absent)
        }
        _ => false,
    };
    if is_proved {
        Some(ChangesNothing(()))
    } else {
        None
    }
}

/// The table is new, is InnoDB, and every foreign key that points at it is one that the dump
/// defines. So which of its indexes it needs during the load can be read from the dump. And the
/// session has no limit that an index build could meet where the dump's own statements do not, and
/// the build holds up nobody else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanDeferIndexes(());

pub fn can_defer_indexes(
    create: &Create,
    table: &Table,
    segment: &Segment,
    catalog: &Catalog,
) -> Option<CanDeferIndexes> {
    let session = catalog.script.session(segment);
    let engine = Engine::given(table.engine.as_deref(), session, catalog.server);
    let children = &catalog.foreign_keys(create.object).children;
    let algorithm = session.text("alter_algorithm", catalog.server);
    if engine != Engine::InnoDb
        || catalog.server.ddl_stops_all_writes()
        || algorithm.eq_ignore_ascii_case("instant")
        || is_limit(session.text("max_statement_time", catalog.server))
        || catalog.script.objects[create.object].is_system()
        || catalog.history(create.object).has_unknown_links
        || children.iter().any(|&child| catalog.is_found(child))
    {
        return None;
    }
    Some(CanDeferIndexes(()))
}

/// A full-text index that is built after the rows gives the same results, in the same order, as one that was there
/// all along. The scan has shown that for the rows, and this adds the table and the server. One condition is left to the
/// worker, since only the server knows a column's collation: a build ignores case even where that does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanDeferFullText(());

/// `last_rows` are the last that the table gets before the index is built.
pub fn can_defer_full_text(
    _: CanDeferIndexes,
    table: &Table,
    last_rows: &Segment,
    session: &Session,
    server: &Capabilities,
) -> Option<CanDeferFullText> {
    // With this column the script numbers the rows itself, and the index checks those numbers as they arrive.
    let own_numbers = NameHash::of("FTS_DOC_ID");
    // The first such index rebuilds the table, which would give a spatial index another shape.
    let algorithm = session.text("alter_algorithm", server);
    let has_spatial_index = table.keys.iter().any(|key| key.kind == KeyKind::Spatial);
    if table.has_unusual_full_text
        || has_spatial_index
        || table
            .columns
            .iter()
            .any(|column| column.name == own_numbers)
        || server.has_stopword_table()
        || server
            .number("innodb_ft_min_token_size")
            .is_some_and(|letters| letters < SHORTEST_WORD as u64)
        || algorithm.eq_ignore_ascii_case("nocopy")
        || !matches!(&last_rows.kind, SegmentKind::Rows(rows) if rows.can_be_indexed_later)
    {
        return None;
    }
    Some(CanDeferFullText(()))
}
