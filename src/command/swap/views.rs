//! The steps that put views in place.

use super::incoming::Planner;
use crate::db::error::unless_refused;
use crate::error::Result;
use crate::journal::switch::{Purpose, Step, StoredStatement};
use crate::plan::analyze::staging::Made;
use crate::script::objects::ObjectId;
use crate::sql::dialect::Lexing;
use crate::sql::edit::Rewriter;
use crate::sql::edit::reuse::replacing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::{ObjectKind, qualified};

impl Planner<'_> {
    /// A view cannot be created over one whose definer does not exist, which the dump's placeholders get around.
    /// So a view that cannot be read is first created for this account, and gets its definer after all the others.
    pub(super) fn view_among_placeholders(&self, id: ObjectId, made: &Made) -> Result<Vec<Step>> {
        let step = self.view(id, made)?;
        let workplace = &self.swap.workplace;
        let sql = format!(
            "SELECT 1 FROM {} LIMIT 0",
            qualified(&self.database.new, &step.name)
        );
        let read = workplace.on_any("look at the shadow", |connection| {
            unless_refused(connection.query_in(&workplace.session, &sql))
        })?;
        if read.is_some() {
            return Ok(vec![step]);
        }
        let rewriter = Rewriter {
            skip_definer: true,
            ..Rewriter::default()
        };
        let mut first = step.clone();
        for statement in &mut first.statements {
            let text = statement.text();
            let text = rewriter.apply(&text, statement.lexing(&workplace.control.server));
            *statement = StoredStatement::new(&statement.session(), text);
        }
        let last = Step {
            purpose: Purpose::ViewDefiner,
            ..step
        };
        Ok(vec![first, last])
    }

    pub(super) fn view(&self, id: ObjectId, made: &Made) -> Result<Step> {
        let mut step = self.step(Purpose::View, id, made);
        let text = self.dump.statement(made.created_by)?;
        let takes_any_columns = takes_any_columns(&text, self.dump.lexing(made.created_by));
        let is_outdated = made.has_outdated_text
            || !made.redefined_by.is_empty()
            || (made.reads_later_view && takes_any_columns);
        if !is_outdated {
            step.statements.push(self.as_replacing(made.created_by)?);
            return Ok(step);
        }

        let workplace = &self.swap.workplace;
        let shown = self.show(ObjectKind::View, id)?;
        let lexing = shown.lexing(workplace.control.server.dialect);
        let text = replacing(&shown.text, lexing).unwrap_or_else(|| shown.text.clone());
        self.check_names_no_shadow(&shown, &text, made)?;
        // A view whose table has since been dropped can stay, and cannot be created.
        let session = shown
            .session(&workplace.session)
            .in_database(&self.database.new);
        let what = format!("create the {} again, as the switch would", step.subject);
        let tried = workplace.on_any(&what, |connection| {
            connection.enter(&session)?;
            connection.execute(&text, None, drop)
        });
        tried.map_err(|problem| problem.at(self.dump.locate(made.created_by)))?;
        step.statements.push(self.as_shown(&shown, &text));
        Ok(step)
    }
}

/// Whether a query has a `*` for columns, or a natural join.
fn takes_any_columns(text: &[u8], lexing: Lexing) -> bool {
    let tokens = Vec::from_iter(Lexer::new(text, lexing));
    tokens.windows(2).any(|pair| {
        let ends_item = pair[1].is_symbol(b',') || pair[1].is(Keyword::From);
        (pair[0].is_symbol(b'*') && ends_item) || pair[0].is_word("natural")
    })
}
