//! Asks the server whether this account may do all that the switch takes.
//!
//! Each question is a statement on a name that nothing has. It fails either way, and the server looks at
//! privileges first. This is right for roles and wildcard grants too, which `SHOW GRANTS` leaves to its reader.

use std::collections::BTreeSet;

use super::Swap;
use super::live::{Live, Outcome};
use crate::command::dump::Dump;
use crate::db::{codes, definitions};
use crate::error::{Exit, Problem, Result};
use crate::sql::names::{ObjectKind, qualified, quote_account};

const ABSENT: &str = "_restow_absent";
const ALSO_ABSENT: &str = "_restow_also_absent";

/// A statement that cannot succeed, and what its refusal means. That follows "may not".
struct Question {
    sql: String,
    action: String,
}

pub fn check(swap: &Swap, dump: &Dump, live: &Live) -> Result<()> {
    let script = &dump.script;
    let mut kinds = Vec::from_iter(live.staging.made.values().map(|made| made.kind));
    let mut questions = Vec::new();
    for found in &live.survey.objects {
        let outcome = live.outcome(script, found.kind, &found.database, &found.name);
        if outcome == Outcome::Untouched {
            continue;
        }
        kinds.push(found.kind);
        // No other statement tests this right and is sure to fail.
        if outcome == Outcome::Made(ObjectKind::Procedure) && questions.is_empty() {
            let name = qualified(&found.database, &found.name);
            questions.push(Question {
                sql: format!("CREATE PROCEDURE {name}() DO 0"),
                action: format!("create routines in {}", found.database),
            });
        }
    }
    for ((real, new), (_, old)) in swap.new.pairs.iter().zip(&swap.old.pairs) {
        for database in [real, new, old] {
            questions.push(moving_tables(database));
        }
        for database in [real, new] {
            questions.extend(defining(&kinds, database));
        }
        questions.push(Question {
            sql: format!("DELETE FROM {} WHERE piece=0", qualified(new, ABSENT)),
            action: format!("read and delete rows in {new}"),
        });
        if kinds.contains(&ObjectKind::Trigger) {
            questions.push(locking(real));
            questions.push(locking(new));
        }
    }
    ask(swap, &questions)?;
    check_routines(swap, dump, live)?;
    check_definers(swap, dump, live)
}

/// MySQL hides the routines of other definers, and lets only a system user drop those of another.
fn check_routines(swap: &Swap, dump: &Dump, live: &Live) -> Result<()> {
    if swap.hold.control.server.replaces_routines() {
        return Ok(());
    }
    for found in &live.survey.objects {
        let outcome = live.outcome(&dump.script, found.kind, &found.database, &found.name);
        if matches!(found.kind, ObjectKind::Procedure | ObjectKind::Function)
            && outcome != Outcome::Untouched
        {
            match swap
                .workplace
                .show(found.kind, &found.database, &found.name)
            {
                Err(problem) if problem.has_code(codes::LACK_OF_RIGHTS) => {
                    return Err(problem.hint(
                        "drop that routine as its definer, or grant SHOW_ROUTINE, and SYSTEM_USER if the definer has that",
                    ));
                }
                result => result?,
            };
        }
    }
    Ok(())
}

/// For a database with a table whose foreign key must be pointed at the new tables.
pub fn check_altering(swap: &Swap, database: &str) -> Result<()> {
    let altering = Question {
        sql: format!("ALTER TABLE {} FORCE", qualified(database, ABSENT)),
        action: format!("alter the tables of {database}, whose foreign keys must follow the swap"),
    };
    let asked = ask(swap, &[altering, locking(database)]);
    asked.map_err(|problem| swap.workplace.with_grant(problem, &[database.to_owned()]))
}

fn moving_tables(database: &str) -> Question {
    let [from, to] = [ABSENT, ALSO_ABSENT].map(|name| qualified(database, name));
    Question {
        sql: format!("RENAME TABLE {from} TO {to}"),
        action: format!("move tables into and out of {database}"),
    }
}

fn locking(database: &str) -> Question {
    Question {
        sql: format!("LOCK TABLES {} WRITE", qualified(database, ABSENT)),
        action: format!("lock the tables of {database}"),
    }
}

fn defining(kinds: &[ObjectKind], database: &str) -> Vec<Question> {
    let [name, other] = [ABSENT, ALSO_ABSENT].map(|name| qualified(database, name));
    let mut questions = Vec::new();
    for kind in ObjectKind::DEFINED {
        let sql = match kind {
            _ if !kinds.contains(&kind) => continue,
            ObjectKind::View => format!("CREATE OR REPLACE VIEW {name} AS SELECT 1 FROM {other}"),
            ObjectKind::Trigger => format!("CREATE {}", absent_trigger(database)),
            ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Event => {
                format!("DROP {} {name}", kind.keyword())
            }
            _ => continue,
        };
        let action = format!("replace the {}s of {database}", kind.as_str());
        questions.push(Question { sql, action });
    }
    questions
}

fn absent_trigger(database: &str) -> String {
    let name = qualified(database, ABSENT);
    format!("TRIGGER {name} BEFORE INSERT ON {name} FOR EACH ROW DO 0")
}

fn ask(swap: &Swap, questions: &[Question]) -> Result<()> {
    ask_for(swap, questions, codes::LACK_OF_RIGHTS)
}

fn ask_for(swap: &Swap, questions: &[Question], denials: &[u16]) -> Result<()> {
    let workplace = &swap.workplace;
    let statements = Vec::from_iter(questions.iter().map(|question| question.sql.clone()));
    let answers = workplace.on_control("check this account's rights", |connection| {
        connection.enter(&workplace.session)?;
        connection.try_each(&statements, workplace.control.server.max_packet())
    })?;
    for (question, answer) in questions.iter().zip(answers) {
        if let Err(error) = answer
            && error.is_any(denials)
        {
            let message = format!("--swap: this account may not {}", question.action);
            return Err(error.into_problem(Exit::Failed, message));
        }
    }
    Ok(())
}

/// The live triggers are dropped for the switch. If that then fails, they must come back as they were.
fn check_definers(swap: &Swap, dump: &Dump, live: &Live) -> Result<()> {
    let mut questions = Vec::new();
    let mut asked = BTreeSet::new();
    for (database, _) in &swap.new.pairs {
        let triggers = swap
            .workplace
            .on_control("look at the target", |connection| {
                definitions::triggers(connection, database)
            })?;
        for trigger in triggers {
            let name = &trigger.name;
            let outcome = live.outcome(&dump.script, ObjectKind::Trigger, database, name);
            let definer = quote_account(&trigger.definer);
            if outcome != Outcome::Untouched && asked.insert(definer.clone()) {
                let action = format!(
                    "create triggers for {definer}, and so could not put {database}.{name} back if the switch failed"
                );
                // MariaDB looks for a trigger's table before it looks at the definer.
                let view = qualified(database, ABSENT);
                for rest in [
                    absent_trigger(database),
                    format!("VIEW {view} (a,b) AS SELECT 1"),
                ] {
                    questions.push(Question {
                        sql: format!("CREATE DEFINER={definer} {rest}"),
                        action: action.clone(),
                    });
                }
            }
        }
    }
    let denials = [
        codes::SPECIFIC_ACCESS_DENIED_ERROR,
        codes::BINLOG_CREATE_ROUTINE_NEED_SUPER,
    ];
    ask_for(swap, &questions, &denials).map_err(|problem: Problem| match problem.exit {
        Exit::Failed => problem.hint(
            "grant the privilege that the server names, or restore once without --swap and with --skip-definer",
        ),
        _ => problem,
    })
}
