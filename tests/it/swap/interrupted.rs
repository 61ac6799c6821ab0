//! A kill or a lost connection at each step of a swap.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{RENAME, Refresh, live_state};
use crate::harness::{Db, check_all, on_each_own_server, soak, test_file};
use crate::interference::{Paused, Proxied, tally};
use crate::proxy::{Action, Fault, Query};

const BEGINS_SWITCH: &str = "`c`.`audit` WRITE";

fn writes(query: &Query) -> bool {
    let words = [
        "CREATE ",
        "DROP ",
        "ALTER ",
        "RENAME ",
        "LOCK TABLES",
        "INSERT ",
        "COMMIT",
    ];
    words.iter().any(|word| query.has(word)) && !query.has("SHOW ") && !query.has("_restow_absent")
}

/// The requests that write, in a swap over one connection.
fn steps_of(refresh: &Refresh, flags: &[&str]) -> Vec<Query> {
    let watched = Proxied::watching(refresh.db);
    watched
        .restore()
        .args(["--swap", "-j", "1"])
        .args(flags)
        .arg(&refresh.dump)
        .run()
        .succeeds();
    let queries = watched
        .traffic()
        .events
        .into_iter()
        .map(|event| event.query);
    queries.filter(writes).collect()
}

/// Every step from the switch's first on, and some of those before it; in the long variant, all.
fn chosen_steps(steps: &[Query]) -> Vec<usize> {
    let first = steps
        .iter()
        .position(|query| query.has(BEGINS_SWITCH))
        .unwrap();
    let mut chosen = Vec::from_iter(0..steps.len());
    chosen.retain(|&step| step >= first || step % 7 == 0 || soak());
    chosen
}

fn is_nth_write(nth: usize) -> impl Fn(&Query) -> bool + Send + Sync + 'static {
    let seen = AtomicUsize::new(0);
    move |query| writes(query) && seen.fetch_add(1, SeqCst) == nth
}

/// The tables are all yesterday's or all today's.
#[track_caller]
fn assert_whole(db: &Db, refresh: &Refresh) {
    let rows =
        |state: crate::state::State| state.filtered(|heading| heading.starts_with("rows of"));
    let found = rows(live_state(db));
    let wholes = [&refresh.yesterday, &refresh.today].map(|state| rows(state.clone()));
    assert!(wholes.contains(&found), "{:?}", wholes[1].diff(&found));
}

#[test]
fn resume_finishes_after_a_kill_at_any_step() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let steps = steps_of(&refresh, &[]);
        // Losing the reply to one step is the same as cutting before the next.
        let mut cases = Vec::from_iter(
            chosen_steps(&steps)
                .into_iter()
                .map(|step| (step, Fault::CutBefore)),
        );
        let rename = steps.iter().position(|query| query.has(RENAME)).unwrap();
        cases.extend(
            steps[rename]
                .joints()
                .into_iter()
                .map(|at| (rename, Fault::CutAt(at))),
        );
        cases.push((rename, Fault::Orphan(std::time::Duration::from_secs(1))));
        tally(format!(
            "{}: {} kills in a swap of {} steps",
            db.build,
            cases.len(),
            steps.len()
        ));
        check_all(cases, |&(step, fate)| {
            refresh.reset();
            let command = |restore: crate::binary::Restow| {
                restore.args(["--swap", "-j", "1"]).arg(&refresh.dump)
            };
            let paused = Paused::try_at(db, is_nth_write(step), command)
                .unwrap_or_else(|run| panic!("{run}"));
            paused.kill(Action::Break(fate)).0.exits(-9);
            assert_whole(db, &refresh);
            let run = db
                .restore()
                .args(["--swap", "--resume"])
                .arg(&refresh.dump)
                .run();
            db.assert_state(&refresh.today, run.succeeds());
        });
    });
}

#[test]
fn a_lost_connection_at_any_step_is_survived() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let steps = steps_of(&refresh, &["--keep-old"]);
        let expected = db.snapshot();
        let mut chosen = chosen_steps(&steps);
        chosen.retain(|&step| soak() || step % 2 == 0 || steps[step].has(RENAME));
        check_all(chosen, |&step| {
            refresh.reset();
            let is_chosen = is_nth_write(step);
            let faulty = Proxied::hooked(db, move |query| match is_chosen(query) {
                true => Action::Break(Fault::LoseReply),
                false => Action::Pass,
            });
            let swap = faulty
                .restore()
                .args(["--swap", "--keep-old", "-j", "1"])
                .arg(&refresh.dump);
            db.assert_state(&expected, swap.run().succeeds());
            assert_eq!(faulty.traffic().faults().count(), 1);
        });
    });
}

#[test]
fn the_next_night_settles_a_killed_switch_even_if_it_then_fails() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let failing = refresh.dump_with("INSERT INTO orders VALUES (1, 1, 1);");
        for (held, expected) in [
            (RENAME, &refresh.yesterday),
            ("DROP FOREIGN KEY `refund_order`", &refresh.today),
        ] {
            refresh.reset();
            let paused = Paused::at(db, held, |restore| restore.arg("--swap").arg(&refresh.dump));
            paused.kill(Action::Break(Fault::CutBefore)).0.exits(-9);
            let run = db.restore().arg("--swap").arg(&failing).run().exits(1);
            assert_eq!(expected.diff(&live_state(db)), None, "{run}");
        }
    });
}

#[test]
fn a_refused_rename_puts_the_triggers_back() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let faulty = Proxied::hooked(db, |query| match query.statement_with(RENAME) {
            Some(at) => Action::Break(Fault::Error { code: 1025, at }),
            None => Action::Pass,
        });
        let run = faulty
            .restore()
            .arg("--swap")
            .arg(&refresh.dump)
            .run()
            .exits(1);
        assert_eq!(refresh.yesterday.diff(&live_state(db)), None, "{run}");
        run.says("the live data was not touched");
    });
}

#[test]
fn a_refused_step_fails_the_run_and_is_tried_again_by_resume() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let faulty = Proxied::hooked(db, |query| {
            match query.has("OR REPLACE") && query.has("big_spenders") {
                true => Action::Break(Fault::Error { code: 1030, at: 0 }),
                false => Action::Pass,
            }
        });
        let run = faulty
            .restore()
            .arg("--swap")
            .arg(&refresh.dump)
            .run()
            .exits(1);
        run.says("view c.big_spenders")
            .says("the new tables are live");
        let run = db
            .restore()
            .args(["--swap", "--resume", "--json"])
            .arg(&refresh.dump)
            .run();
        db.assert_state(
            &refresh.today,
            run.succeeds().reports("orders", "already_done"),
        );
    });
}

#[test]
fn a_shadow_that_has_changed_is_loaded_again() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let paused = Paused::at(db, BEGINS_SWITCH, |restore| {
            restore.arg("--swap").arg(&refresh.dump)
        });
        paused.kill(Action::Break(Fault::CutBefore)).0.exits(-9);
        db.execute("DELETE FROM c__restow_new.audit");
        let run = db
            .restore()
            .args(["--swap", "--resume"])
            .arg(&refresh.dump)
            .run();
        db.assert_state(&refresh.today, run.succeeds().says("has changed"));
    });
}

#[test]
fn tables_that_half_a_rename_has_moved_are_never_dropped() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let paused = Paused::at(db, RENAME, |restore| {
            restore.arg("--swap").arg(&refresh.dump)
        });
        paused.kill(Action::Break(Fault::CutBefore)).0.exits(-9);
        db.execute("RENAME TABLE c.audit TO c__restow_old.audit");
        let swap = || db.restore().arg("--swap").arg(&refresh.dump).run();
        swap().exits(1).says("only part of the switch");
        db.execute("RENAME TABLE c__restow_old.audit TO c.audit");
        assert_eq!(refresh.yesterday.diff(&live_state(db)), None);
        db.assert_state(&refresh.today, swap().succeeds());
    });
}

/// Each `killed-*.sql` is a dump of what a run that wrote the first format has left. Never make one again: a
/// change that breaks this test needs a migration.
#[test]
fn a_swap_in_the_first_format_is_finished() {
    let file = |name: &str| test_file(&format!("fixtures/swap-v1/{name}.sql"));
    on_each_own_server(|db| {
        db.client_load(&file("yesterday"));
        db.client_load(&file("dump"));
        let expected = db.snapshot();
        for killed in ["killed-before-rename", "killed-after-rename"] {
            db.drop_databases();
            db.execute("CREATE DATABASE c COLLATE utf8mb4_bin");
            db.client_load(&file(killed));
            let resume = db.restore().args(["--swap", "--resume", "--json"]);
            let run = resume.arg(file("dump")).run().succeeds();
            db.assert_state(&expected, run.reports("parent", "already_done"));
        }
    });
}
