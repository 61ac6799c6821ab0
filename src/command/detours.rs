//! Finds the writes that objects of the target would carry on to a database which `--rename` or
//! `--only-database` rules out. The dump does not show these, so the server is asked, and only if the script
//! uses such an object at all.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::destinations::may_write_to;
use super::dump::Dump;
use super::preflight::abridged;
use crate::control::{Control, Timeout};
use crate::db::ties;
use crate::error::{Exit, Problem, Result};
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::walk::Examined;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::edit::qualifying_databases;
use crate::sql::lexer::{Lexer, Token};
use crate::sql::names::{ObjectKind, fold_case};
use crate::sql::parse::rows::OnDuplicate;
use crate::target::Survey;

/// Each object with the first segment that uses it so.
type FirstUses = BTreeMap<ObjectId, SegmentId>;

#[derive(Default)]
struct Uses {
    /// Objects of the target whose code runs.
    run: FirstUses,
    /// Tables that may lose or change rows while foreign keys are checked.
    changed: FirstUses,
}

struct Checker<'a> {
    dump: &'a Dump,
    control: &'a Control<'a>,
    options: &'a Options,
    problems: BTreeMap<SegmentId, Problem>,
}

pub fn refusals(
    dump: &Dump,
    survey: &Survey,
    control: &Control,
    options: &Options,
) -> Result<Vec<Problem>> {
    let is_confined = !options.only_databases.is_empty();
    if !is_confined && options.selection.rename.is_empty() {
        return Ok(Vec::new());
    }
    let if_exists = options.selection.if_exists;
    let analysis = Analysis::new(&dump.script, &control.server, Some(survey), if_exists);
    let mut uses = Uses::default();
    let mut walk = analysis.walk();
    for id in dump.script.segments.indices() {
        let examined = walk.examine(id);
        if examined.admission != Admission::Skip {
            uses.add(&examined, &walk.catalog);
        }
        walk.apply(&examined);
    }

    let mut checker = Checker {
        dump,
        control,
        options,
        problems: BTreeMap::new(),
    };
    if !uses.run.is_empty() {
        checker.check_code(&uses.run, survey)?;
    }
    if is_confined && !uses.changed.is_empty() {
        checker.check_cascades(&uses.changed)?;
    }
    let problems = checker.problems.into_values().collect();
    Ok(abridged(
        problems,
        "statements that the target would carry elsewhere",
    ))
}

impl Uses {
    fn add(&mut self, examined: &Examined, catalog: &Catalog) {
        let kind = &examined.segment.kind;
        let seen = examined.effects.seen();
        if kind.commits_implicitly() && !seen.runs_code {
            return;
        }
        for &id in &seen.reads {
            if catalog.is_found(id) && catalog.script.objects[id].namespace.is_program() {
                self.run.entry(id).or_insert(examined.id);
            }
        }
        for &id in &seen.writes {
            let has_code =
                catalog.kind(id) == Some(ObjectKind::View) || catalog[id].storage.uses_sequence;
            if catalog.is_found(id) && has_code {
                self.run.entry(id).or_insert(examined.id);
            }
        }

        let only_adds =
            matches!(kind, SegmentKind::Rows(rows) if rows.on_duplicate != OnDuplicate::Replace);
        let session = catalog.script.session(examined.segment);
        if (!only_adds || seen.runs_code) && session.is_on("foreign_key_checks", catalog.server) {
            for &id in seen.writes.iter().chain(&seen.cascades) {
                self.changed.entry(id).or_insert(examined.id);
            }
        }
    }
}

impl Checker<'_> {
    fn refuse(&mut self, segment: SegmentId, message: String, hint: &str) {
        let problem = Problem::new(Exit::Usage, message).at(self.dump.locate(segment));
        self.problems.entry(segment).or_insert(problem.hint(hint));
    }

    fn check_code(&mut self, run: &FirstUses, survey: &Survey) -> Result<()> {
        let (script, control, options) = (&self.dump.script, self.control, self.options);
        let all_code = control.with_retries("look at the target", Timeout::Long, |connection| {
            ties::stored_code(connection, &survey.databases, &control.server)
        })?;
        // Any word of some code may be an object that it uses. A table's name stands for its triggers too.
        let mut texts: HashMap<ObjectId, Vec<&str>> = HashMap::new();
        let mut by_word: HashMap<String, Vec<ObjectId>> = HashMap::new();
        for code in &all_code {
            if let Some(id) = script
                .objects
                .find_member(code.kind, &code.database, &code.name)
            {
                texts.entry(id).or_default().push(&code.text);
                by_word.entry(fold_case(&code.name)).or_default().push(id);
            }
        }
        for found in &survey.objects {
            if found.kind == ObjectKind::Trigger {
                let trigger = script
                    .objects
                    .find_member(found.kind, &found.database, &found.name);
                by_word
                    .entry(fold_case(&found.detail))
                    .or_default()
                    .extend(trigger);
            }
        }

        let lexing = Lexing::new(control.server.dialect, Charset::Utf8, "");
        let written = script.written_databases();
        let is_ruled_out = |database: &str| {
            // One rename's old name may be another's new one.
            let is_left =
                script.edits.rewriter.renamed(database).is_some() && !written.contains(&database);
            is_left || !may_write_to(database, script, options)
        };
        let mut visited = HashSet::new();
        for (&first, &segment) in run {
            let mut pending = vec![first];
            while let Some(id) = pending.pop() {
                if !visited.insert(id) {
                    continue;
                }
                for text in texts.get(&id).into_iter().flatten() {
                    if let Some(database) =
                        qualifying_databases(text.as_bytes(), lexing, is_ruled_out).first()
                    {
                        let object = &script.objects[id];
                        let message = format!(
                            "this statement uses the target's own {object}, which names {database} and so may write to it"
                        );
                        self.refuse(
                            segment,
                            message,
                            "drop or correct that object on the target",
                        );
                    }
                    for word in possible_objects(text, lexing, script) {
                        pending.extend(by_word.get(&word).into_iter().flatten());
                    }
                }
            }
        }
        Ok(())
    }

    fn check_cascades(&mut self, changed: &FirstUses) -> Result<()> {
        let script = &self.dump.script;
        for cascade in
            self.control
                .with_retries("look at the target", Timeout::Long, ties::cascades)?
        {
            if !may_write_to(&cascade.child_database, script, self.options)
                && let Some(parent) = script.objects.find_member(
                    ObjectKind::Table,
                    &cascade.parent_database,
                    &cascade.parent,
                )
                && let Some(&segment) = changed.get(&parent)
            {
                let message = format!(
                    "--only-database: this statement changes {}, and a foreign key would carry that to {}.{}",
                    script.objects[parent], cascade.child_database, cascade.child
                );
                self.refuse(
                    segment,
                    message,
                    "drop that foreign key, or allow its database too",
                );
            }
        }
        Ok(())
    }
}

/// The names in `text`, in lower case, but for columns such as `NEW.id`.
fn possible_objects(text: &str, lexing: Lexing, script: &Script) -> Vec<String> {
    let tokens: Vec<Token> = Lexer::new(text.as_bytes(), lexing).collect();
    let mut names = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let mut is_column = false;
        if let [.., qualifier, dot] = &tokens[..index]
            && dot.is_symbol(b'.')
        {
            let qualifier = qualifier.value(lexing);
            is_column = script
                .objects
                .find_database(&String::from_utf8_lossy(&qualifier))
                .is_none();
        }
        if token.is_name() && !is_column {
            names.push(token.folded(lexing));
        }
    }
    names
}
