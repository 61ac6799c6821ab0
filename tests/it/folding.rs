//! phpMyAdmin's trailing ALTERs are folded into the table's creation, and nobody can tell.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::fault_scripts::{JOURNAL, loads_rows};
use crate::harness::{Db, Scratch, check_all, line_of, on_each_build, on_each_own_server};
use crate::interference::{Paused, gather, observe};
use crate::proxy::{Action, Fault, Query, Rules, Traffic};

const HEADER: &str = "SET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\";\nSTART TRANSACTION;\nSET time_zone = \"+00:00\";\n\
                      /*!40101 SET NAMES utf8mb4 */;\n";

/// One table `t` of an export.
#[derive(Clone, Debug)]
struct Export {
    id: &'static str,
    more_columns: &'static str,
    options: &'static str,
    /// The statements between the CREATE and the ALTERs.
    rows: String,
    keys: &'static str,
    /// What follows AUTO_INCREMENT in the second ALTER.
    counter: &'static str,
}

impl Default for Export {
    fn default() -> Export {
        Export {
            id: "int(11) NOT NULL",
            more_columns: "",
            options: "DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci",
            rows: insert("(3, 1, 'c'), (1, 2, 'a'), (2, 3, NULL)"),
            keys: "ADD PRIMARY KEY (`id`), ADD KEY `n` (`n`), ADD UNIQUE KEY `s` (`s`)",
            counter: ", AUTO_INCREMENT=17",
        }
    }
}

fn insert(rows: &str) -> String {
    format!("INSERT INTO `t` (`id`, `n`, `s`) VALUES\n{rows};\n")
}

impl Export {
    fn with_rows(rows: &str) -> Export {
        Export {
            rows: insert(rows),
            ..Export::default()
        }
    }

    /// Twelve megabytes in statements of 50 kB, with `odd_rows` in the middle.
    fn large(odd_rows: &str) -> Export {
        let pad = "x".repeat(980);
        let mut rows = String::new();
        for statement in 0..240 {
            let row = |id| format!("({id}, {}, 's{id}', '{pad}')", id % 97);
            let mut values = Vec::from_iter((statement * 50 + 1..=statement * 50 + 50).map(row));
            if statement == 130 && !odd_rows.is_empty() {
                values.push(odd_rows.into());
            }
            rows += &format!(
                "INSERT INTO `t` (`id`, `n`, `s`, `pad`) VALUES\n{};\n",
                values.join(",\n")
            );
        }
        Export {
            more_columns: ",\n`pad` text",
            rows,
            ..Export::default()
        }
    }

    fn sql(&self) -> String {
        let Export {
            id,
            more_columns,
            options,
            rows,
            keys,
            counter,
        } = self;
        format!(
            "{HEADER}CREATE TABLE `t` (\n`id` {id},\n`n` int(11) NOT NULL,\n`s` varchar(20) DEFAULT NULL{more_columns}\n) \
             ENGINE=InnoDB {options};\n{rows}ALTER TABLE `t`\n  {keys};\n\
             ALTER TABLE `t`\n  MODIFY `id` {id} AUTO_INCREMENT{counter};\nCOMMIT;\n"
        )
    }
}

/// Whether the script's own two ALTERs were sent.
fn alters_sent(traffic: &Traffic) -> [bool; 2] {
    ["\n  ADD ", "\n  MODIFY "].map(|text| traffic.with(text).count() > 0)
}

fn foldable() -> Vec<Export> {
    let plain = Export::default;
    let mut all = vec![
        plain(),
        Export {
            rows: String::new(),
            ..plain()
        },
        Export::with_rows("(0, 1, 'zero'), (5, 1, 'a')"),
        Export::with_rows("(-5, 1, 'a'), (-1, 1, 'b')"),
        Export {
            id: "tinyint(4) NOT NULL",
            ..Export::with_rows("(127, 1, 'last')")
        },
        Export {
            id: "tinyint(4) NOT NULL",
            counter: ", AUTO_INCREMENT=300",
            ..plain()
        },
        Export {
            id: "bigint(20) UNSIGNED NOT NULL",
            ..Export::with_rows("(18446744073709551614, 1, 'a')")
        },
        Export {
            id: "int(5) UNSIGNED ZEROFILL NOT NULL",
            ..plain()
        },
        Export {
            rows: String::new(),
            counter: "",
            ..plain()
        },
    ];
    for counter in [
        "",
        ", AUTO_INCREMENT=0",
        ", AUTO_INCREMENT=2",
        ", AUTO_INCREMENT=4",
    ] {
        all.push(Export { counter, ..plain() });
    }
    for keys in [
        "ADD KEY `n` (`n`), ADD UNIQUE KEY `s` (`s`), ADD PRIMARY KEY (`id`, `n`), ADD UNIQUE KEY `u` (`n`)",
        "ADD PRIMARY KEY (`id`), ADD UNIQUE KEY `part` (`s`(5)), ADD UNIQUE KEY `whole` (`s`(20)), \
         ADD UNIQUE KEY `pair` (`n`, `s`)",
        "ADD PRIMARY KEY (`id`) USING BTREE, ADD KEY `z` (`s` DESC, `n`) USING BTREE COMMENT 'it''s', ADD KEY `a` (`n`)",
    ] {
        all.push(Export { keys, ..plain() });
    }
    for options in [
        "",
        "DEFAULT CHARSET=latin1 COMMENT='an ) export' ROW_FORMAT=COMPACT",
        "DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC",
    ] {
        all.push(Export { options, ..plain() });
    }
    all.push(Export {
        more_columns: ",\n`a` varchar(9) CHARACTER SET latin1 COLLATE latin1_bin NOT NULL DEFAULT 'é',\n\
            `b` text COLLATE utf8mb4_general_ci,\n`c` enum('x','é') NOT NULL DEFAULT 'é' COMMENT 'ü',\n\
            `d` float DEFAULT 1.2345678,\n`e` bit(3) DEFAULT b'101',\n`f` decimal(8,2) NOT NULL DEFAULT 1.5,\n\
            `g` timestamp NULL DEFAULT NULL ON UPDATE current_timestamp(),\n`h` json,\n\
            `i` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL CHECK (json_valid(`i`)),\n\
            `j` char(3) CHARACTER SET utf8mb4 DEFAULT ' ',\n`k` set('p','q') DEFAULT 'p,q',\n`l` year DEFAULT 2020",
        ..plain()
    });
    all
}

#[test]
fn a_folded_table_ends_as_one_that_was_rebuilt() {
    on_each_build(|db| {
        check_all(foldable(), |export| {
            let traffic = observe(db, &export.sql(), Rules::default(), &[]);
            assert_eq!(alters_sent(&traffic), [false, false]);
        });
    });
}

#[test]
fn a_large_table_loads_in_parallel_and_gets_its_other_keys_afterwards() {
    on_each_build(|db| {
        let rules = Rules::default().on_query(gather(2, loads_rows));
        let traffic = observe(db, &Export::large("").sql(), rules, &[]);
        assert!(traffic.peak(loads_rows) >= 2);
        assert_eq!(alters_sent(&traffic), [false, false]);
        assert_eq!(
            traffic
                .with("ADD KEY `n` (`n`), ADD UNIQUE KEY `s`")
                .count(),
            1
        );
    });
}

#[test]
fn a_zero_that_the_alter_would_renumber_keeps_that_alter() {
    let sql = Export::with_rows("(5, 1, 'a'), (0, 2, 'b')").sql();
    let sql = sql.replace("NO_AUTO_VALUE_ON_ZERO", "");
    on_each_build(|db| {
        assert_eq!(
            alters_sent(&observe(db, &sql, Rules::default(), &[])),
            [false, true]
        );
    });
}

#[test]
fn after_a_warning_the_alters_run_as_written() {
    let too_long_key = Export {
        more_columns: ",\n`long` varchar(2000) DEFAULT NULL",
        keys: "ADD PRIMARY KEY (`id`), ADD KEY `long` (`long`)",
        ..Export::default()
    };
    let exports = [
        Export::with_rows("(1, 1, 'a'), (2, 'two', 'b')"),
        Export::with_rows("(1, 1, 'a'), ('none', 2, 'b')"),
        Export::large("(99999, 'many', 'odd', '')"),
        too_long_key,
    ];
    on_each_build(|db| {
        for export in &exports {
            let traffic = observe(db, &export.sql(), Rules::default(), &[]);
            assert_eq!(alters_sent(&traffic), [true, true]);
        }
    });
}

#[test]
fn an_error_is_the_clients_and_leaves_its_table() {
    let unknown_column = Export {
        keys: "ADD PRIMARY KEY (`id`), ADD KEY `k` (`missing`)",
        ..Export::default()
    };
    let cases = [
        (Export::with_rows("(1, 1, 'a'), (1, 2, 'b')"), "1062"),
        (Export::with_rows("(1, 1, 'a'), (2, 2, 'A')"), "1062"),
        (Export::large("(7, 1, 'again', '')"), "1062"),
        (unknown_column, "1072"),
    ];
    let scratch = Scratch::default();
    let table = |db: &Db| {
        (
            db.rows("SHOW CREATE TABLE c.t"),
            db.rows("SELECT id, n, s FROM c.t ORDER BY 1, 2, 3"),
        )
    };
    on_each_own_server(|db| {
        for (export, code) in &cases {
            let sql = export.sql();
            let script = scratch.write("export.sql", &sql);
            db.wipe();
            assert!(db.try_client_load(&script).unwrap_err().contains(code));
            let expected = table(db);
            db.wipe();
            let run = db.restore().arg(&script).run().exits(1).says(code);
            run.points_at("export.sql", line_of(&sql, "ALTER TABLE"));
            assert!(table(db) == expected);
        }
    });
}

#[test]
fn an_account_that_may_not_alter_fails_where_the_client_does() {
    let scratch = Scratch::default();
    let sql = Export::default().sql();
    let script = scratch.write("export.sql", &sql);
    on_each_own_server(|db| {
        db.execute(
            "CREATE USER IF NOT EXISTS unaltering IDENTIFIED BY 'word'; \
             GRANT CREATE, DROP, INSERT, SELECT, UPDATE, DELETE ON c.* TO unaltering",
        );
        let run = db
            .via(db.as_user("unaltering", "word"))
            .restore()
            .arg(&script)
            .run();
        db.execute("DROP USER unaltering");
        run.exits(1)
            .says("1142")
            .points_at("export.sql", line_of(&sql, "ALTER TABLE"));
    });
}

#[test]
fn a_run_that_is_killed_at_any_query_is_resumed() {
    let scratch = Scratch::default();
    let exports = [
        Export::default(),
        Export::with_rows("(1, 1, 'a'), (2, 'two', 'b')"),
    ];
    on_each_own_server(|db| {
        for export in &exports {
            let script = scratch.write("export.sql", export.sql());
            let expected = db.reference(&script);
            let mut kills = 0;
            loop {
                db.wipe();
                let seen = AtomicUsize::new(0);
                let stop = move |query: &Query| {
                    let is_work = query.has("`t`") || query.has("'done'");
                    is_work && seen.fetch_add(1, SeqCst) == kills
                };
                let Ok(paused) = Paused::try_at(db, stop, |restore| restore.arg(&script)) else {
                    break;
                };
                paused.kill(Action::Break(Fault::LoseReply));
                assert!(db.tables("c").contains(&JOURNAL.into()));
                let run = db.restore().arg("--resume").arg(&script).run().succeeds();
                db.assert_state(&expected, format!("killed at query {kills}\n{run}"));
                kills += 1;
            }
            assert!(kills >= 8, "only {kills} kills");
        }
    });
}
