use super::graph::TaskId;
use super::step::Reason;
use super::task::{Action, Mode, Recovery};
use super::{Plan, Scan, scan};
use crate::input::parts::Input;
use crate::input::store::Store;
use crate::options::Options;
use crate::sql::dialect::Dialect;
use crate::sql::names::ObjectKind;
use crate::target::{Existing, Profile, Survey};

struct Planned {
    scan: Scan,
    plan: Plan,
}

/// Plans a script, written one statement to a line, for a target whose database `c` holds `objects`.
fn planned_on(version: &str, objects: &[(ObjectKind, &str, &str)], sql: &str) -> Planned {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, sql.replace('\n', ";\n") + ";").unwrap();
    let mut options = Options {
        inputs: vec![file.path().into()],
        ..Options::default()
    };
    options.selection.database = Some("c".into());
    let (mut store, profile) = (
        Store::default(),
        Profile::offline(Dialect::from_version(version)),
    );
    let mut scan = scan(
        &Input::open(&options.inputs, &mut store).unwrap(),
        &mut store,
        &profile,
        &options,
    )
    .unwrap();
    let existing = |&(kind, name, detail): &(_, &str, &str)| Existing {
        kind,
        database: "c".into(),
        name: name.into(),
        detail: detail.into(),
    };
    let survey = Survey {
        databases: vec!["c".into()],
        objects: objects.iter().map(existing).collect(),
        ..Survey::default()
    };
    scan.register(&survey);
    Planned {
        plan: Plan::new(&scan, Some(&survey), &profile, &options),
        scan,
    }
}

fn planned(sql: &str) -> Planned {
    planned_on("8.4.2", &[], sql)
}

impl Planned {
    fn task(&self, line: u64) -> TaskId {
        let covers = |step: usize| {
            (0..self.scan.steps[step].statements)
                .any(|n| self.scan.steps[step].at.line + u64::from(n) == line)
        };
        self.plan
            .tasks
            .iter()
            .position(|task| task.ops.iter().any(|op| covers(op.step)))
            .unwrap()
    }

    fn reaches(&self, from: TaskId, to: TaskId) -> bool {
        from == to
            || self.plan.nodes[from]
                .next
                .iter()
                .any(|edge| self.reaches(edge.task as usize, to))
    }

    fn orders(&self, first: u64, second: u64) -> bool {
        self.reaches(self.task(first), self.task(second))
    }

    fn excludes(&self, first: u64, second: u64) -> bool {
        let locks = |line| &self.plan.nodes[self.task(line)].locks;
        locks(first).iter().any(|a| {
            locks(second)
                .iter()
                .any(|b| a.table == b.table && !(a.shared && b.shared))
        })
    }

    fn serial(&self) -> Vec<(u64, Reason, u64)> {
        self.plan
            .serial
            .iter()
            .map(|serial| {
                (
                    self.scan.steps[serial.cause].at.line,
                    serial.reason,
                    serial.statements,
                )
            })
            .collect()
    }

    fn actions(&self) -> Vec<&Action> {
        self.plan
            .tasks
            .iter()
            .flat_map(|task| &task.ops)
            .map(|op| &op.action)
            .collect()
    }
}

/// Enough rows for several chunks and for deferred indexes.
fn large(create: &str, row: &str) -> String {
    let insert = format!("\nINSERT INTO t VALUES ({row},'{}')", "x".repeat(1 << 20));
    format!("{create}{}", insert.repeat(10))
}

#[test]
fn a_small_table_of_a_dump_is_one_task() {
    let dump = planned(
        "DROP TABLE IF EXISTS t\nSET @s=@@character_set_client\nCREATE TABLE t (a int)\nSET character_set_client=@s\n\
         LOCK TABLES t WRITE\nALTER TABLE t DISABLE KEYS\nINSERT INTO t VALUES (1)\nALTER TABLE t ENABLE KEYS\nUNLOCK TABLES",
    );
    assert_eq!(
        dump.plan
            .tasks
            .iter()
            .map(|task| (&task.mode, task.ops.len()))
            .collect::<Vec<_>>(),
        [(&Mode::Journal, 0), (&Mode::Parallel, 2)]
    );
}

#[test]
fn a_task_enters_only_a_database_that_it_waits_for() {
    let script = planned(
        "CREATE DATABASE a\nUSE a\nCREATE DATABASE b\nCREATE TABLE b.t (i int)\nCREATE TABLE c.t (i int)",
    );
    let enters = |line| script.plan.tasks[script.task(line)].ops[0].in_database;
    assert!(!script.orders(1, 3) && !enters(3));
    assert!(script.orders(1, 4) && enters(4));
}

#[test]
fn small_neighbours_share_a_task() {
    let child = |name| {
        format!(
            "\nCREATE TABLE {name} (a int, FOREIGN KEY (a) REFERENCES p (a))\nINSERT INTO {name} VALUES (1)"
        )
    };
    let script = planned(&format!(
        "SET foreign_key_checks=0{}{}\nCREATE TABLE other (a int)",
        child("k"),
        child("l")
    ));
    assert_eq!([3, 4, 5].map(|line| script.task(line)), [script.task(2); 3]);
    assert_ne!(script.task(6), script.task(2));
}

#[test]
fn foreign_keys_order_tables_only_with_checks_on() {
    let script = |checks: u8| {
        planned(&format!(
            "SET foreign_key_checks={checks}\nCREATE TABLE p (a int PRIMARY KEY)\nCREATE TABLE other (a int)\n\
             CREATE TABLE k (a int, FOREIGN KEY (a) REFERENCES p (a))\nINSERT INTO p VALUES (1)\nINSERT INTO k VALUES (1)"
        ))
    };
    let (on, off) = (script(1), script(0));
    assert!(on.orders(2, 4) && on.orders(5, 6) && !on.orders(2, 3));
    assert!(!off.orders(2, 4) && off.excludes(2, 4));
    assert!(!off.orders(5, 6) && !off.excludes(5, 6) && !off.excludes(2, 3));
}

#[test]
fn chunks_run_together_only_if_their_order_cannot_matter() {
    let together = |create: &str, row: &str| !planned(&large(create, row)).orders(2, 11);
    assert!(together(
        "CREATE TABLE t (a int PRIMARY KEY AUTO_INCREMENT, b longtext)",
        "7"
    ));
    assert!(!together(
        "CREATE TABLE t (a int PRIMARY KEY AUTO_INCREMENT, b longtext)",
        "0"
    ));
    assert!(!together(
        "CREATE TABLE t (a int PRIMARY KEY AUTO_INCREMENT, b longtext)",
        "NULL"
    ));
    assert!(!together("CREATE TABLE t (a int, b longtext)", "7"));
    assert!(!together(
        "CREATE TABLE t (a int PRIMARY KEY, b longtext) ENGINE=MyISAM",
        "7"
    ));
    assert!(!together(
        "CREATE TABLE t (a int PRIMARY KEY, b longtext, FOREIGN KEY (a) REFERENCES t (a))",
        "7"
    ));
}

#[test]
fn a_span_ends_with_the_last_use_of_its_state() {
    let script = planned(
        "CREATE TABLE a (i int)\nSET @n=(SELECT COUNT(*) FROM a)\nCREATE TABLE b (i int)\nINSERT INTO b VALUES (@n)\n\
         CREATE TABLE x (i int)\nCREATE TABLE y (i int)",
    );
    assert_eq!(script.serial(), [(2, Reason::Variable, 3)]);
    assert!(script.orders(1, 2) && script.orders(4, 5) && !script.orders(5, 6));
}

#[test]
fn only_transactions_that_may_roll_back_are_kept() {
    let ending = |end: &str| {
        planned(&format!(
            "CREATE TABLE t (a int)\nBEGIN\nINSERT INTO t VALUES (1){end}"
        ))
        .serial()
    };
    assert_eq!(ending("\nCOMMIT"), []);
    assert_eq!(ending("\nCREATE TABLE u (a int)"), []);
    assert_eq!(ending("\nROLLBACK\nCOMMIT"), [(4, Reason::Rollback, 1)]);
    assert_eq!(ending(""), [(3, Reason::Uncommitted, 1)]);
}

#[test]
fn what_is_not_understood_pins_the_rest() {
    for statement in [
        "SET auto_increment_increment=2",
        "SET GLOBAL time_zone='+01:00'",
        "EXECUTE s",
        "HANDLER t OPEN",
    ] {
        let script = planned(&format!(
            "CREATE TABLE t (a int)\n{statement}\nCREATE TABLE u (a int)"
        ));
        assert_eq!(
            script.serial(),
            [(2, Reason::NotUnderstood, 2)],
            "{statement}"
        );
    }
}

#[test]
fn a_trigger_on_the_target_alone_is_not_trusted() {
    let sql = "INSERT INTO t VALUES (1)\nINSERT INTO u VALUES (1)";
    let tables = [
        (ObjectKind::Table, "t", "InnoDB"),
        (ObjectKind::Table, "u", "InnoDB"),
        (ObjectKind::Trigger, "g", "t"),
    ];
    assert!(!planned_on("8.4.2", &tables[..2], sql).orders(1, 2));
    assert!(planned_on("8.4.2", &tables, sql).orders(1, 2));
}

#[test]
fn indexes_wait_where_the_definition_comes_out_the_same() {
    let deferred = |version: &str, parts: &str| {
        let script = planned_on(
            version,
            &[],
            &large(
                &format!("CREATE TABLE t (a int PRIMARY KEY, b longtext, {parts})"),
                "1",
            ),
        );
        script
            .actions()
            .iter()
            .map(|action| {
                if let Action::BuildIndexes(ranges) = action {
                    ranges.len()
                } else {
                    0
                }
            })
            .sum::<usize>()
    };
    assert_eq!(
        deferred("8.4.2", "UNIQUE KEY u (b(9)), KEY k (b(8)), KEY l (b(7))"),
        2
    );
    assert_eq!(
        deferred(
            "8.4.2",
            "KEY k (b(8)), KEY f (a), KEY l (b(7)), FOREIGN KEY (a) REFERENCES p (a)"
        ),
        1
    );
    assert_eq!(deferred("8.4.2", "KEY (b(8)), KEY l (b(7))"), 0);
    assert_eq!(deferred("8.0.11-TiDB-v8.5.0", "KEY k (b(8))"), 0);
}

#[test]
fn tidb_gets_small_transactions_and_a_rebase() {
    let sql = large(
        "CREATE TABLE t (a bigint PRIMARY KEY /*T![auto_rand] AUTO_RANDOM(5) */, b longtext)",
        "7",
    );
    let script = planned_on("8.0.11-TiDB-v8.5.0", &[], &sql);
    assert!(script.plan.tasks.iter().all(|task| task.bytes <= 2 << 20));
    assert_eq!(
        script.actions().last(),
        Some(&&Action::Own(
            "ALTER TABLE `c`.`t` AUTO_RANDOM_BASE=0".into()
        ))
    );
    assert!(
        !planned(&sql)
            .actions()
            .iter()
            .any(|action| matches!(action, Action::Own(_)))
    );
}

#[test]
fn each_kind_of_work_has_its_way_to_recover() {
    let script = planned(
        "CREATE TABLE m (a int) ENGINE=MyISAM\nCREATE TABLE n (a int AUTO_INCREMENT PRIMARY KEY)\nINSERT INTO m VALUES (1)\n\
         INSERT INTO n VALUES (NULL)\nALTER TABLE n ADD b int\nUPDATE m SET a=a+1\nRENAME TABLE m TO x, n TO m, x TO n",
    );
    let recovery = |line| &script.plan.tasks[script.task(line)].recovery;
    assert!(matches!(recovery(3), Recovery::Append(_)));
    assert!(matches!(recovery(4), Recovery::Atomic(counters) if counters.len() == 1));
    assert!(matches!(recovery(5), Recovery::Witness(_)));
    assert_eq!([recovery(6), recovery(7)], [&Recovery::Unsafe; 2]);
}
