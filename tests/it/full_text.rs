//! A large table's FULLTEXT indexes are built after its rows, and searches give the same results in the same order.

use crate::fault_scripts::{builds_index, kill_between_chunks, loads_rows};
use crate::harness::{Db, Scratch, on_each_build, on_each_own_server};
use crate::interference::{Paused, Proxied, gather};
use crate::proxy::{Action, Fault, Rules, Traffic};

const KEYS: &str = "FULLTEXT KEY `body` (`body`),\nKEY `n` (`n`),\nFULLTEXT KEY `both` (`title`,`body`),\n\
                    UNIQUE KEY `title` (`title`)";
const ROWS: usize = 3000;
/// Among them are stopwords, words too short and too long for the index, and words that only differ in case or accent.
const WORDS: [&str; 12] = [
    "needle",
    "The",
    "about",
    "ab",
    "Éclair",
    "eclair",
    "it\\'s",
    "snake_case",
    "日本語",
    "x1y2",
    "STRASSE",
    "waytoolongwaytoolongwaytoolongwaytoolongwaytoolongwaytoolongwaytoolongwaytoolongwaytoolong",
];

/// Twelve megabytes, of which little is indexed.
fn articles(keys: &str, ids: impl Iterator<Item = usize>) -> String {
    let mut sql = format!(
        "CREATE TABLE `t` (\n`n` int NOT NULL,\n`id` int NOT NULL AUTO_INCREMENT,\n`title` varchar(40),\n`body` text,\n\
         `pad` text,\nPRIMARY KEY (`id`),\n{keys}\n) ENGINE=InnoDB AUTO_INCREMENT=5000 DEFAULT CHARSET=utf8mb4;\n"
    );
    let pad = "x".repeat(4000);
    let row = |id: usize| {
        let body = [WORDS[id % 12], WORDS[id % 7], WORDS[id % 5]].join(" ");
        format!("({},{id},'title{id}','{body}','{pad}')", id % 9)
    };
    for rows in Vec::from_iter(ids.map(row)).chunks(100) {
        sql += &format!("INSERT INTO `t` VALUES {};\n", rows.join(","));
    }
    sql
}

/// Relevance rests on the server's estimate of the table's size, so it is left out. The order of ties is not.
fn searches(db: &Db) -> Vec<Vec<String>> {
    let mut results = Vec::new();
    for text in WORDS
        .into_iter()
        .chain(["ecl*", "\"needle eclair\"", "+needle -x1y2"])
    {
        results.push(db.column(&format!(
            "SELECT id FROM c.t WHERE MATCH (body) AGAINST ('{text}' IN BOOLEAN MODE)"
        )));
    }
    results.push(db.column("SELECT id FROM c.t WHERE MATCH (body) AGAINST ('needle') LIMIT 50"));
    assert!(results[0].len() > 100);
    results
}

/// Restores `sql` as `account` through a proxy, compares the end state and the searches, and returns what passed.
#[track_caller]
fn observe(db: &Db, account: &Db, sql: &str, rules: Rules, flags: &[&str]) -> Traffic {
    let scratch = Scratch::default();
    let script = scratch.write("articles.sql", sql);
    db.wipe();
    db.client_load(&script);
    let (expected, found) = (db.snapshot(), searches(db));
    let target = Proxied::new(account, rules);
    let run = db.assert_restores(
        target.restore().arg("--json").args(flags).arg(&script),
        &expected,
    );
    assert_eq!(run.total("warnings"), 0, "{run}");
    assert!(searches(db) == found, "the searches differ");
    target.traffic()
}

fn full_text_builds(traffic: &Traffic) -> usize {
    let builds = traffic
        .events
        .iter()
        .filter(|event| builds_index(&event.query));
    builds
        .map(|event| {
            String::from_utf8_lossy(&event.query.sql)
                .matches("FULLTEXT")
                .count()
        })
        .sum()
}

#[test]
fn rows_in_key_order_load_in_parallel_and_are_indexed_afterwards() {
    on_each_build(|db| {
        let rules = Rules::default().on_query(gather(2, loads_rows));
        let traffic = observe(db, db, &articles(KEYS, 1..=ROWS), rules, &["--strict"]);
        assert!(traffic.peak(loads_rows) >= 2);
        assert_eq!(full_text_builds(&traffic), 2);
    });
}

#[test]
fn rows_in_another_order_keep_it_and_only_plain_indexes_wait() {
    on_each_build(|db| {
        let traffic = observe(
            db,
            db,
            &articles(KEYS, (1..=ROWS).rev()),
            Rules::default(),
            &[],
        );
        assert_eq!(
            (traffic.peak(loads_rows), full_text_builds(&traffic)),
            (1, 0)
        );
        assert_eq!(traffic.with("ADD \nKEY `n`").count(), 1);
    });
}

#[test]
fn text_that_a_build_would_index_otherwise_is_indexed_as_it_arrives() {
    let sql = articles(KEYS, 1..=ROWS);
    let cases = [
        (
            sql.replace("CHARSET=utf8mb4", "CHARSET=utf8mb4 COLLATE=utf8mb4_bin"),
            "MATCH (body) AGAINST ('STRASSE')",
        ),
        (
            sql.replace("'title420'", "''"),
            "MATCH (title, body) AGAINST ('\"needle needle\"' IN BOOLEAN MODE)",
        ),
        (
            sql.replace("'title420'", "'the thé'"),
            "MATCH (title, body) AGAINST ('thé needle' IN BOOLEAN MODE) AND NOT MATCH (title, body) AGAINST ('thé')",
        ),
    ];
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for (sql, search) in &cases {
            let script = scratch.write("articles.sql", sql);
            let search =
                format!("SET NAMES utf8mb4; SELECT id FROM c.t WHERE {search} ORDER BY id");
            db.wipe();
            db.client_load(&script);
            let (expected, found) = (db.snapshot(), db.column(&search));
            db.assert_restores(db.restore().arg(&script), &expected);
            assert!(!found.is_empty() && db.column(&search) == found, "{search}");
        }
    });
}

#[test]
fn a_table_that_must_have_its_indexes_from_the_start_is_loaded_in_order() {
    let sql = articles(KEYS, 1..=ROWS);
    on_each_own_server(|db| {
        db.execute(
            "CREATE USER IF NOT EXISTS unaltering IDENTIFIED BY 'word'; \
             GRANT CREATE, DROP, INSERT, SELECT, UPDATE, DELETE ON c.* TO unaltering",
        );
        // The proxy strikes TLS, so MySQL must have seen the password before.
        let account = db.via(db.as_user("unaltering", "word"));
        account.connect();
        let without_right = observe(db, &account, &sql, Rules::default(), &[]);
        db.execute("DROP USER unaltering");

        let kept_if_it_exists = sql.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS");
        let without_journal = observe(
            db,
            db,
            &kept_if_it_exists,
            Rules::default(),
            &["--no-journal"],
        );
        for traffic in [without_right, without_journal] {
            assert_eq!(
                (traffic.peak(loads_rows), full_text_builds(&traffic)),
                (1, 0)
            );
        }
    });
}

#[test]
fn a_run_that_is_killed_among_the_rows_or_the_builds_is_resumed() {
    let scratch = Scratch::default();
    let script = scratch.write("articles.sql", articles(KEYS, 1..=ROWS));
    on_each_own_server(|db| {
        db.client_load(&script);
        let (expected, found) = (db.snapshot(), searches(db));
        db.wipe();
        kill_between_chunks(db, |restore| restore.arg(&script));
        let paused = Paused::at(db, "FULLTEXT KEY `both`", |restore| {
            restore.arg("--resume").arg(&script)
        });
        let second_build = paused.query.statement_with("FULLTEXT KEY `both`").unwrap();
        paused.kill(Action::Break(Fault::CutAt(second_build)));
        let run = db.restore().arg("--resume").arg(&script).run().succeeds();
        db.assert_state(&expected, run);
        assert!(searches(db) == found, "the searches differ");
    });
}

#[test]
fn plain_indexes_after_a_spatial_one_wait() {
    let keys = "FULLTEXT KEY `body` (`body`),\nKEY `first` (`title`),\nSPATIAL KEY `place` (`place`),\nKEY `n` (`n`)";
    let sql = articles(keys, 1..=ROWS)
        .replace("`pad` text,", "`pad` text,\n`place` point NOT NULL,")
        .replace(
            "xx')",
            "xx',0x000000000101000000000000000000F03F000000000000F03F)",
        );
    on_each_build(|db| {
        let traffic = observe(db, db, &sql, Rules::default(), &[]);
        let mut builds = traffic
            .events
            .iter()
            .filter(|event| builds_index(&event.query));
        let build = &builds.next().expect("an index waits").query;
        assert!(
            build.has("KEY `n`")
                && !build.has("`first`")
                && !build.has("`place`")
                && !build.has("`body`")
        );
    });
}
