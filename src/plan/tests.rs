use super::Obstacle;
use super::fixture::{Planned, planned, planned_on};
use super::graph::Impact;
use super::reason::Reason;
use super::task::{Commits, CreateForm, DefinitionAction, Recovery, RowMethod, Task};
use crate::sql::names::ObjectKind;

const FOUND_TABLES: [(ObjectKind, &str, &str); 2] = [
    (ObjectKind::Table, "t", "InnoDB"),
    (ObjectKind::Table, "u", "InnoDB"),
];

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
    let [Task::Create(create), Task::CountRows(counts)] = &dump.plan.tasks.raw[..] else {
        panic!("{:?}", dump.plan.tasks);
    };
    assert_eq!((create.definitions.len(), create.rows.len()), (1, 1));
    assert_eq!(counts[0].rows, 1);
}

#[test]
fn a_task_enters_only_a_database_that_it_waits_for() {
    let script = planned(
        "CREATE DATABASE a\nUSE a\nCREATE DATABASE b\nCREATE TABLE b.t (i int)\nCREATE TABLE c.t (i int)",
    );
    let enters = |line| {
        script.plan.tasks[script.task(line)].parts()[0]
            .session
            .database
            .is_some()
    };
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
fn unread_code_may_ask_about_the_statement_before_it() {
    let script = planned(
        "CREATE TABLE s (a int)\nCREATE TABLE t (a int)\nEXECUTE p\nCREATE TABLE u (a int)",
    );
    assert_eq!(script.serial(), [(3, Reason::UnreadCode, 3)]);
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
        script.owed().map_or(0, |owed| owed.indexes.len())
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
    for task in &script.plan.tasks {
        assert!(task.parts().iter().map(|part| part.bytes()).sum::<u64>() <= 2 << 20);
    }
    assert!(script.owed().is_some_and(|owed| owed.rebase));
    assert_eq!(planned(&sql).owed(), None);
}

#[test]
fn each_kind_of_work_has_its_way_to_recover() {
    let script = planned(
        "CREATE TABLE m (a int) ENGINE=MyISAM\nCREATE TABLE n (a int AUTO_INCREMENT PRIMARY KEY)\nINSERT INTO m VALUES (1)\n\
         INSERT INTO n VALUES (NULL)\nALTER TABLE n ADD b int\nUPDATE m SET a=a+1\nRENAME TABLE m TO x, n TO m, x TO n",
    );
    assert!(matches!(script.recovery(3), Recovery::ContinueByCount(_)));
    assert!(
        matches!(script.recovery(4), Recovery::RollBack { counters, .. } if counters.len() == 1)
    );
    assert!(matches!(
        script.recovery(5),
        Recovery::CompareDefinitions(_)
    ));
    assert_eq!(
        [script.recovery(6), script.recovery(7)],
        [&Recovery::Impossible; 2]
    );
}

#[test]
fn work_that_a_second_attempt_would_change_is_never_repeated() {
    let table = "CREATE TABLE t (a int PRIMARY KEY, b int UNIQUE) ENGINE=MyISAM";
    let mixed = planned(&format!(
        "{table}\nINSERT IGNORE INTO t VALUES (1,1)\nREPLACE INTO t VALUES (5,2)"
    ));
    assert_eq!(
        [mixed.recovery(2), mixed.recovery(3)],
        [&Recovery::Repeat; 2]
    );
    assert_ne!(mixed.task(2), mixed.task(3));

    let trigger = "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a=RAND()*1000";
    let with_trigger = planned(&format!(
        "{table}\n{trigger}\nINSERT IGNORE INTO t VALUES (1,1)"
    ));
    assert_eq!(with_trigger.recovery(3), &Recovery::Impossible);

    let cannot_tell = |clauses: &str| {
        planned(&format!("{table}\nALTER TABLE t {clauses}")).recovery(2) == &Recovery::Impossible
    };
    assert!(cannot_tell("CHANGE b a int FIRST, CHANGE a b int"));
    assert!(cannot_tell("DROP a, RENAME COLUMN b TO a, ADD b int"));
    assert!(!cannot_tell("CHANGE a a bigint, CHANGE b c int, ADD d int"));
}

fn commits(script: &Planned, line: u64) -> Commits {
    match script.recovery(line) {
        Recovery::RollBack { commits, .. } => *commits,
        other => panic!("line {line} does not roll back: {other:?}"),
    }
}

#[test]
fn commits_move_only_around_inserts_into_new_tables() {
    let inserts = "INSERT INTO t VALUES (1)\nINSERT INTO u VALUES (1)";
    let transaction = format!("BEGIN\n{inserts}\nCOMMIT");

    let new = planned(&format!(
        "CREATE TABLE t (a int)\nCREATE TABLE u (a int)\n{transaction}"
    ));
    assert!(!new.orders(4, 5));

    let found = planned_on("8.4.2", &FOUND_TABLES, &transaction);
    assert_eq!(found.task(2), found.task(3));
    assert!(matches!(commits(&found, 2), Commits::Once(_)));

    let one_by_one = planned_on(
        "8.4.2",
        &FOUND_TABLES,
        &format!("{inserts}\nUPDATE t SET a=2"),
    );
    assert!(matches!(commits(&one_by_one, 1), Commits::Merged(_)));
    assert!(matches!(commits(&one_by_one, 3), Commits::EachStatement(_)));
}

#[test]
fn what_destroys_a_found_object_waits_for_all_before_it() {
    let after_a_table = |rest: &str| {
        planned_on(
            "8.4.2",
            &FOUND_TABLES,
            &format!("CREATE TABLE n (a int)\n{rest}"),
        )
    };
    for statement in [
        "DROP TABLE t",
        "TRUNCATE t",
        "DELETE FROM t",
        "REPLACE INTO t VALUES (1)",
        "ALTER TABLE t DROP a",
        "DROP DATABASE c",
    ] {
        let script = after_a_table(statement);
        assert_eq!(
            script.plan.nodes[script.task(2)].impact,
            Impact::Destroys,
            "{statement}"
        );
        assert!(script.orders(1, 2), "{statement}");
    }
    assert!(!after_a_table("DROP TABLE t\nCREATE TABLE t (a int)").orders(1, 2));
}

#[test]
fn rows_change_their_form_only_where_a_rollback_leaves_no_trace() {
    let is_joined = |table: &str, value: &str| {
        let script = planned(&format!(
            "CREATE TABLE t {table}\nINSERT INTO t VALUES ({value})"
        ));
        let rows = match &script.plan.tasks[script.task(2)] {
            Task::Create(create) => &create.rows,
            Task::LoadRows(load) => &load.rows,
            other => panic!("{other:?}"),
        };
        !matches!(rows[0].method, RowMethod::AsWritten)
    };
    assert!(is_joined("(a int AUTO_INCREMENT KEY)", "1"));
    assert!(!is_joined("(a int AUTO_INCREMENT KEY)", "NULL"));
    assert!(!is_joined("(a int) ENGINE=MyISAM", "1"));
    assert!(!is_joined("(a int) ENGINE=BLACKHOLE", "1"));
}

#[test]
fn a_table_is_counted_only_if_its_count_follows_from_the_dump() {
    let counts = |rest: &str| {
        let script = planned_on(
            "8.4.2",
            &FOUND_TABLES,
            &format!("CREATE TABLE n (a int KEY)\n{rest}"),
        );
        let mut counts = Vec::new();
        for task in &script.plan.tasks {
            if let Task::CountRows(some) = task {
                counts.extend(some.iter().map(|count| count.rows));
            }
        }
        counts
    };
    assert_eq!(
        counts("INSERT INTO n VALUES (1),(2)\nINSERT INTO t VALUES (1)"),
        [2]
    );
    assert_eq!(
        counts("INSERT INTO n VALUES (1)\nTRUNCATE n\nINSERT INTO n VALUES (1)"),
        [1]
    );
    for rest in [
        "INSERT IGNORE INTO n VALUES (1),(1)",
        "INSERT INTO n VALUES (1)\nDELETE FROM n WHERE a=1",
        "BEGIN\nINSERT INTO n VALUES (1)\nROLLBACK",
        "INSERT INTO n SELECT a FROM t",
    ] {
        assert_eq!(counts(rest), [0; 0], "{rest}");
    }
}

#[test]
fn an_object_in_the_way_is_found_before_the_run() {
    let script = planned_on(
        "8.4.2",
        &FOUND_TABLES,
        "CREATE TABLE t (a int)\nINSERT INTO x VALUES (1)",
    );
    assert!(matches!(
        script.plan.findings.obstacles[..],
        [(_, Obstacle::Exists(..)), (_, Obstacle::Missing(_))]
    ));
}

/// What the CREATE of `t` takes from later ALTERs.
fn folded(script: &Planned) -> Vec<String> {
    for task in &script.plan.tasks {
        if let Task::Create(create) = task {
            for definition in &create.definitions {
                if let DefinitionAction::Create {
                    form: CreateForm::Folded(fold),
                    ..
                } = &definition.action
                {
                    let mut names = fold.folded_keys.clone();
                    names.extend(fold.counter_column.iter().map(|_| "counter".into()));
                    return names;
                }
            }
        }
    }
    Vec::new()
}

const EXPORT: &str = "CREATE TABLE t (a int NOT NULL, b text) ENGINE=InnoDB\nINSERT INTO t VALUES (1,'x')\nDO_BETWEEN\n\
                      ALTER TABLE t ADD PRIMARY KEY (a), ADD UNIQUE KEY u (b(9))\n\
                      ALTER TABLE t MODIFY a int NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=5";

#[test]
fn alters_are_folded_unless_something_before_them_could_tell() {
    let with = |between: &str| folded(&planned(&EXPORT.replace("DO_BETWEEN", between)));
    for between in [
        "CREATE TABLE other (a int)\nINSERT INTO other VALUES (1)\nDROP TABLE other",
        "CREATE VIEW v AS SELECT a FROM t",
        "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.b='y'",
    ] {
        assert_eq!(with(between), ["PRIMARY", "u", "counter"], "{between}");
    }
    for between in [
        "INSERT IGNORE INTO t VALUES (1,'y')",
        "REPLACE INTO t VALUES (1,'y')",
        "INSERT INTO t (b) VALUES ('y')",
        "INSERT INTO t VALUES (NULL,'y')",
        "INSERT INTO t VALUES (1,'y') ON DUPLICATE KEY UPDATE a=2",
        "UPDATE t SET a=a+1",
        "DELETE FROM t",
        "TRUNCATE t",
        "SET sql_mode=''",
        "CREATE TABLE copy LIKE t",
        "CREATE TABLE copy SELECT * FROM t LIMIT 1",
        "CREATE TABLE child (a int, FOREIGN KEY (a) REFERENCES t (a))",
        "CREATE VIEW v AS SELECT a FROM t USE INDEX (u)",
        "CREATE VIEW v AS SELECT DEFAULT(a) FROM t",
        "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a=1\nINSERT INTO t VALUES (2,'y')",
        "CREATE TABLE o (a int)\nCREATE TRIGGER g AFTER INSERT ON o FOR EACH ROW DELETE FROM t\nINSERT INTO o VALUES (1)",
        "ALTER TABLE t ADD KEY k (a)",
        "RENAME TABLE t TO x, x TO t",
        "SET @n=(SELECT COUNT(*) FROM information_schema.STATISTICS)",
    ] {
        assert!(with(between).is_empty(), "{between}");
    }
}

#[test]
fn only_forms_that_a_rebuild_keeps_are_folded() {
    let export = EXPORT.replace("DO_BETWEEN\n", "");
    let with = |old: &str, new: &str| folded(&planned(&export.replacen(old, new, 1)));
    for (old, new) in [
        ("CREATE TABLE", "CREATE TABLE IF NOT EXISTS"),
        ("a int NOT NULL,", "a int,"),
        ("b text", "b text DEFAULT ('x')"),
        ("b text", "b text CHECK (b<>'')"),
        ("InnoDB", "MyISAM"),
        ("InnoDB", "InnoDB KEY_BLOCK_SIZE=4"),
        ("InnoDB", "InnoDB AUTO_INCREMENT=90"),
        ("ALTER TABLE", "ALTER IGNORE TABLE"),
        ("KEY (a)", "KEY (a DESC)"),
        ("KEY u (b(9))", "KEY (b(9))"),
        ("(b(9))", "(b(9)) USING HASH"),
        ("(b(9))", "(b(9)),"),
    ] {
        assert!(with(old, new).is_empty(), "{new}");
    }
    for (old, new) in [
        ("(1,'x')", "(0,'x')"),
        ("MODIFY a int", "MODIFY a bigint"),
        ("MODIFY a int", "MODIFY A int"),
        ("NULL AUTO_INCREMENT", "NULL AUTO_INCREMENT COMMENT 'id'"),
        ("AUTO_INCREMENT=5", "ROW_FORMAT=COMPACT"),
    ] {
        assert_eq!(with(old, new), ["PRIMARY", "u"], "{new}");
    }
    let unchecked = planned(&format!("SET unique_checks=0\n{export}"));
    assert_eq!(folded(&unchecked), ["PRIMARY", "counter"]);
    assert!(folded(&planned_on("8.0.11-TiDB-v8.5.0", &[], &export)).is_empty());
}

#[test]
fn a_full_text_index_waits_only_for_rows_that_are_known_to_come_in_key_order() {
    let waits = |parts: &str, id_of: fn(i32) -> String| {
        let mut sql = format!("CREATE TABLE t ({parts})");
        for number in 0..10 {
            sql += &format!(
                "\nINSERT INTO t VALUES ({},'{}')",
                id_of(number),
                "x".repeat(1 << 20)
            );
        }
        let script = planned(&sql);
        let waits = script.owed().is_some_and(|owed| owed.has_full_text());
        assert_eq!(waits, !script.orders(2, 11));
        waits
    };
    let table = "a int, b longtext, PRIMARY KEY (a), FULLTEXT KEY f (b)";
    let rising = |number: i32| (number - 3).to_string();
    assert!(waits(table, rising));
    assert!(waits(table, |number| format!("'{}'", number + 5)));
    assert!(!waits(table, |number| (number % 9).to_string()));
    assert!(!waits(table, |number| format!("{number}.5")));
    for (old, new) in [
        ("a int", "a char(9)"),
        ("a int", "a int AUTO_INCREMENT"),
        ("(a)", "(a DESC)"),
        ("(b)", "(b(9))"),
        ("(b)", "(b) /*!50100 WITH PARSER ngram */"),
        (
            "a int, b longtext, PRIMARY KEY (a)",
            "FTS_DOC_ID bigint, b longtext, PRIMARY KEY (FTS_DOC_ID)",
        ),
    ] {
        assert!(!waits(&table.replacen(old, new, 1), rising), "{new}");
    }
}

#[test]
fn a_short_script_has_small_chunks_only_where_they_can_run_together() {
    let chunks = |create: &str| {
        let insert = format!("\nINSERT INTO t VALUES (1,'{}')", "x".repeat(10_000));
        let script = planned(&format!("{create}{}", insert.repeat(1200)));
        let tasks = script.plan.tasks.iter();
        tasks
            .filter(|task| matches!(task, Task::LoadRows(_)))
            .count()
    };
    assert_eq!(chunks("CREATE TABLE t (a int PRIMARY KEY, b text)"), 12);
    assert_eq!(chunks("CREATE TABLE t (a int, b text)"), 2);
}

#[test]
fn a_full_text_index_does_not_wait_for_text_that_a_build_would_index_otherwise() {
    let waits = |texts: &str| {
        let mut sql = format!(
            "CREATE TABLE t (id int PRIMARY KEY, a text, b text NOT NULL, c text, pad longtext, FULLTEXT f (a,b,c))\n\
             INSERT INTO t VALUES (1,{texts},'')"
        );
        for id in 2..12 {
            sql += &format!(
                "\nINSERT INTO t VALUES ({id},'a','b','c','{}')",
                "x".repeat(1 << 20)
            );
        }
        planned(&sql).owed().is_some()
    };
    for texts in [
        "NULL,'b',''",
        "'the “quoted” théâtre','été','日本語 the'",
        "'thé','för','à la'",
        "12,'b',NULL",
    ] {
        assert!(waits(texts), "{texts}");
    }
    for texts in [
        "'','b','c'",
        "'a','  ','c'",
        "'a',NULL,'c'",
        "'thé','b','THE'",
        r"'för\nfor','b','c'",
        "'the the\u{301}','b','c'",
        "0x41,'b','c'",
    ] {
        assert!(!waits(texts), "{texts}");
    }
}
