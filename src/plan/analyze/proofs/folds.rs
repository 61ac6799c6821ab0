//! The case for folding a table's trailing `ALTER`s into its `CREATE`.
//!
//! As written, the table is filled without keys and then rebuilt: once for its keys, and once for AUTO_INCREMENT. A
//! rebuild keeps the columns and the rows, sorts the keys as a `CREATE` does, and puts the counter past the largest
//! id or at the given start. So the table ends the same if it has all that from the outset, provided that:
//!
//! - nothing in between could tell that it has keys already;
//! - no row would be given an id;
//! - the server objects to nothing. That cannot be foreseen, so a worker undoes the fold at any error or warning.
//!
//! A resumed run must know every table that an earlier release may have folded. So these rules may only be widened.

use std::collections::HashMap;
use std::sync::Arc;

use super::RowsInContext;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::effects::Known;
use crate::plan::analyze::storage::{Engine, lacks_required_key};
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::analyze::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Alter, Body, Create, SegmentId, SegmentKind, Shape};
use crate::sql::names::ObjectKind;
use crate::sql::parse::table::trailing::{IntegerColumn, Trailing};
use crate::sql::parse::table::{KeyKind, Table};

/// These `ALTER`s can be folded into their table's `CREATE`.
#[derive(Clone, Debug)]
pub struct CanFold {
    /// The one that adds the keys.
    pub keys: SegmentId,
    /// The one that adds AUTO_INCREMENT.
    pub counter: Option<SegmentId>,
    /// The table with its primary key and its counter.
    pub table: Table,
    pub row_bytes: u64,
    _proved_here: (),
}

/// A table that was created without keys, and to which nothing has happened since that rules a fold out.
struct Candidate {
    create: SegmentId,
    shape: Arc<Shape>,
    rows: Vec<SegmentId>,
}

struct Finder<'a> {
    analysis: &'a Analysis<'a>,
    candidates: HashMap<ObjectId, Candidate>,
    /// By the segment that creates the table.
    folds: HashMap<SegmentId, CanFold>,
}

/// Gives the folds by the segment that creates their table.
pub fn find_folds(analysis: &Analysis) -> HashMap<SegmentId, CanFold> {
    let mut finder = Finder {
        analysis,
        candidates: HashMap::new(),
        folds: HashMap::new(),
    };
    let segments = &analysis.script.segments;
    let is_trailing =
        |kind: &_| matches!(kind, SegmentKind::Alter(alter) if alter.trailing.is_some());
    // Undoing a fold is a rebuild beside other work, and a server that limits transactions may be sent the rows in a
    // way that cannot undo it.
    let server = analysis.server;
    if server.ddl_stops_all_writes()
        || server.limits_transactions()
        || !segments.iter().any(|segment| is_trailing(&segment.kind))
    {
        return finder.folds;
    }
    let mut walk = analysis.walk();
    for id in segments.indices() {
        let examined = walk.examine(id);
        finder.add(&examined, &walk.catalog);
        walk.apply(&examined);
    }
    finder.folds
}

impl Finder<'_> {
    fn add(&mut self, examined: &Examined, catalog: &Catalog) {
        let known = examined.effects.seen();
        let unit = self.analysis.commit_unit(examined.id);
        if matches!(unit, CommitUnit::Serial(_) | CommitUnit::Transaction { .. })
            || known.session.reads_information_schema
        {
            return self.rule_out_all();
        }
        match &examined.segment.kind {
            SegmentKind::Settings
            | SegmentKind::Autocommit(_)
            | SegmentKind::Use(_)
            | SegmentKind::Control(_)
            | SegmentKind::LockTables(_)
            | SegmentKind::Keys(_) => {}
            SegmentKind::Rows(rows) => {
                let is_plain = matches!(unit, CommitUnit::Movable(_))
                    && !known.runs_code
                    && rows.file.is_none();
                match self.candidates.get_mut(&rows.table) {
                    Some(candidate) if is_plain && !self.folds.contains_key(&candidate.create) => {
                        candidate.rows.push(examined.id);
                    }
                    _ => self.rule_out(known.reads.iter().chain(&known.writes)),
                }
            }
            SegmentKind::Create(create) => self.add_create(create, examined, catalog),
            SegmentKind::Drop(dropped) if dropped.kind != ObjectKind::Database => {
                self.rule_out(&dropped.objects);
            }
            SegmentKind::Alter(alter) => {
                self.rule_out(&alter.links.parents);
                if let Some(candidate) = self.candidates.remove(&alter.table) {
                    self.add_alter(candidate, alter, examined.id, catalog);
                }
            }
            _ => self.rule_out_all(),
        }
    }

    fn rule_out<'t>(&mut self, tables: impl IntoIterator<Item = &'t ObjectId>) {
        for table in tables {
            self.candidates.remove(table);
        }
    }

    fn rule_out_all(&mut self) {
        self.candidates = HashMap::new();
    }

    fn add_create(&mut self, create: &Create, examined: &Examined, catalog: &Catalog) {
        self.rule_out([&create.object]);
        match &create.body {
            Body::Table(shape, links) if !shape.table.is_merge() => {
                self.rule_out(&links.parents);
                if examined.makes_object
                    && can_start_with_keys(create.object, shape, examined, catalog)
                {
                    let candidate = Candidate {
                        create: examined.id,
                        shape: shape.clone(),
                        rows: Vec::new(),
                    };
                    self.candidates.insert(create.object, candidate);
                }
            }
            // The server checks a view's index hints, and any `DEFAULT(column)`, when it creates the view.
            Body::Code(mentions) if create.kind == ObjectKind::View => {
                if ["index", "key", "default"]
                    .iter()
                    .any(|word| mentions.words.contains(*word))
                {
                    let database = catalog.default_database(examined.segment, create.object);
                    self.rule_out(&catalog.script.objects.mentioned(mentions, database));
                }
            }
            // These look at no table until they run.
            Body::Code(_) | Body::Trigger(..) if create.kind != ObjectKind::Event => {}
            _ => self.rule_out_all(),
        }
    }

    fn add_alter(&mut self, candidate: Candidate, alter: &Alter, id: SegmentId, catalog: &Catalog) {
        let segments = &catalog.script.segments;
        // Under another sql_mode, a rebuild may refuse or change what the table has taken.
        if segments[id].session != segments[candidate.create].session {
            return;
        }
        match (alter.trailing.as_deref(), self.folds.get(&candidate.create)) {
            (Some(Trailing::Keys(_)), None) => {
                if let Some(table) = with_primary_key(&candidate.shape.table, &alter.added.table)
                    && self.takes_rows(&candidate, &table, catalog)
                {
                    let fold = CanFold {
                        keys: id,
                        counter: None,
                        table,
                        row_bytes: candidate.rows.iter().map(|&id| segments[id].size()).sum(),
                        _proved_here: (),
                    };
                    self.folds.insert(candidate.create, fold);
                    self.candidates.insert(alter.table, candidate);
                }
            }
            (Some(Trailing::Counter { column, .. }), Some(fold)) => {
                if !catalog.server.counts_in_steps()
                    && let Some(table) = with_counter(&fold.table, &candidate.shape, column)
                    && self.takes_rows(&candidate, &table, catalog)
                {
                    let fold = CanFold {
                        counter: Some(id),
                        table,
                        ..fold.clone()
                    };
                    self.folds.insert(candidate.create, fold);
                }
            }
            _ => {}
        }
    }

    /// Whether the rows mean to `table` what they mean to one without keys: each gives its whole key, draws no id, and
    /// neither replaces another nor gives way to it.
    fn takes_rows(&self, candidate: &Candidate, table: &Table, catalog: &Catalog) -> bool {
        let segments = &catalog.script.segments;
        for &id in &candidate.rows {
            let segment = &segments[id];
            let (SegmentKind::Rows(rows), CommitUnit::Movable(movable)) =
                (&segment.kind, self.analysis.commit_unit(id))
            else {
                return false;
            };
            let rows = RowsInContext {
                rows,
                segment,
                known: &Known::default(),
                catalog,
                table: Some(table),
            };
            let no_ids = rows.generates_no_ids();
            if segment.session != segments[candidate.create].session
                || no_ids.is_none_or(|no_ids| rows.can_reorder(movable, no_ids).is_none())
            {
                return false;
            }
        }
        true
    }
}

/// Whether it is an InnoDB table that the server would create without keys, and to which none is added unasked.
fn can_start_with_keys(
    id: ObjectId,
    shape: &Shape,
    examined: &Examined,
    catalog: &Catalog,
) -> bool {
    let server = catalog.server;
    let session = catalog.script.session(examined.segment);
    let history = catalog.history(id);
    // With checks off, a table is dropped even if children in databases that were not surveyed point at it.
    let may_have_children = !catalog.foreign_keys(id).children.is_empty()
        || history.has_unknown_links
        || (history.was_found && !session.is_on("foreign_key_checks", server));
    let algorithm = session.text("alter_algorithm", server);
    shape.keyless.is_some()
        && shape.table.foreign_keys.is_empty()
        && !shape
            .table
            .columns
            .iter()
            .any(|column| column.auto_increment)
        && Engine::given(shape.table.engine.as_deref(), session, server) == Engine::InnoDb
        && !server.generates_primary_keys()
        && !lacks_required_key(&shape.table, session, server)
        && (algorithm.is_empty() || algorithm.eq_ignore_ascii_case("default"))
        && !catalog.script.objects[id].is_system()
        && !may_have_children
}

/// `None` unless the `ALTER` adds one primary key. Its columns must be NOT NULL already, or it would change them.
fn with_primary_key(created: &Table, added: &Table) -> Option<Table> {
    let mut primary_keys = added.keys.iter().filter(|key| key.kind == KeyKind::Primary);
    let (Some(primary), None) = (primary_keys.next(), primary_keys.next()) else {
        return None;
    };
    let mut table = created.clone();
    table.keys.push(primary.clone());
    for name in &primary.columns {
        let column = table
            .columns
            .iter_mut()
            .find(|column| column.name == *name)?;
        if column.nullable {
            return None;
        }
        column.in_primary_key = true;
    }
    Some(table)
}

/// `None` unless the `ALTER` changes nothing else about the column, and that leads the primary key.
fn with_counter(keyed: &Table, created: &Shape, modified: &IntegerColumn) -> Option<Table> {
    let mut as_created = created.keyless.as_ref()?.integer_columns.iter();
    let leads_key = keyed.keys.first()?.columns.first() == Some(&modified.name);
    if !leads_key || !as_created.any(|(column, _)| column == modified) {
        return None;
    }
    let mut table = keyed.clone();
    for column in &mut table.columns {
        column.auto_increment = column.name == modified.name;
    }
    Some(table)
}
