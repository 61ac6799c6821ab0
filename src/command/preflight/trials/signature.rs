//! Tells which trials are the same to the server. If two that differ were taken for the same, a refusal would
//! only come later, during the restore.

use std::collections::HashMap;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3;

use super::recipes::{Recipes, Subject};
use crate::plan::definitions::{DefinitionId, Link};
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::edit::scratch::ScratchKind;
use crate::sql::names::NameHash;
use crate::sql::parse::table::Extent;
use crate::sql::parse::table::outline::{Outline, alterations, referential_actions};

pub struct Signatures<'a> {
    recipes: &'a Recipes<'a>,
    outlines: HashMap<DefinitionId, Outline>,
}

impl<'a> Signatures<'a> {
    pub fn new(recipes: &'a Recipes<'a>) -> Self {
        Signatures {
            recipes,
            outlines: HashMap::new(),
        }
    }

    /// `None` if it cannot be tried.
    pub fn of(&mut self, subject: Subject) -> Option<u128> {
        let mut hasher = Xxh3::new();
        std::mem::discriminant(&subject).hash(&mut hasher);
        let is_told_by_parts = match subject {
            Subject::Link(link) => self.hash_link(link, &mut hasher).is_some(),
            // MariaDB gives the first check of every table the same name.
            Subject::Namesake(namesake) => {
                (namesake.name, namesake.other.is_some()).hash(&mut hasher);
                true
            }
            Subject::Table(_) | Subject::Syntax(_) => false,
        };
        if !is_told_by_parts {
            let recipe = self
                .recipes
                .named_recipe(subject, ScratchKind::Temporary, "")?;
            for step in &recipe.steps {
                (&step.session, &step.sql).hash(&mut hasher);
            }
        }
        Some(hasher.digest128())
    }

    /// Most foreign keys of a schema join the same types in the same way, whatever else their tables hold.
    fn hash_link(&mut self, link: Link, hasher: &mut Xxh3) -> Option<()> {
        let reference = link.reference;
        let script = self.recipes.script;
        let segment = &script.segments[reference.statement];
        let (shape, _) = segment.kind.shape_and_links()?;
        let key = shape.table.foreign_keys.get(reference.position)?;
        let (text, lexing) = self.recipes.text(reference.statement)?;
        referential_actions(text, lexing)
            .get(reference.position)?
            .hash(hasher);
        (
            link.at == reference.statement,
            link.parent == Some(reference.child),
        )
            .hash(hasher);

        self.hash_side(reference.child, &key.columns, link.at, hasher)?;
        match link.parent {
            Some(parent) => self.hash_side(parent, &key.parent_columns, link.at, hasher),
            None => Some(()),
        }
    }

    /// Hashes a table's options, the definitions of some of its columns, and the keys that start with them.
    fn hash_side(
        &mut self,
        id: DefinitionId,
        columns: &[NameHash],
        until: SegmentId,
        hasher: &mut Xxh3,
    ) -> Option<()> {
        let table = &self.recipes.definitions.tables[id];
        let (text, lexing) = self.recipes.text(table.statements[0])?;
        let outline = self
            .outlines
            .entry(id)
            .or_insert_with(|| Outline::of(text, lexing));
        let database = self.recipes.script.objects.database_of(table.table);
        (&outline.options, database).hash(hasher);
        // Such a key stands in its column's definition.
        if columns.is_empty() {
            return None;
        }
        for column in columns {
            outline.columns.get(column)?.hash(hasher);
        }
        for &statement in table.statements.iter().filter(|&&id| id <= until) {
            let kind = &self.recipes.script.segments[statement].kind;
            if let SegmentKind::Alter(alter) = kind
                && (alter.extent > Extent::Keys || alter.added.table.engine.is_some())
            {
                let (text, lexing) = self.recipes.text(statement)?;
                alterations(text, lexing).hash(hasher);
            }
            for key in &kind.shape_and_links()?.0.table.keys {
                if key.columns.starts_with(columns) {
                    (key.kind, key.columns.len()).hash(hasher);
                }
            }
        }
        Some(())
    }
}
