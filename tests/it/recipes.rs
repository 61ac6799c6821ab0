//! Runs the commands of `docs/recipes.md` as they stand there.

use std::collections::BTreeMap;
use std::process::Command;

use crate::binary::binary_path;
use crate::harness::{Db, Scratch, fresh_server, on_own_server};
use crate::samples::shop;
use crate::server::Build;

const PAGE: &str = include_str!("../../docs/recipes.md");

/// A shell in the folder of the dump and the option files.
struct Shell {
    folder: Scratch,
    path: String,
    variables: BTreeMap<&'static str, String>,
    /// The commands under each heading that have not been run yet.
    recipes: BTreeMap<&'static str, &'static str>,
}

impl Shell {
    fn new(production: &Db) -> Shell {
        let mut recipes = BTreeMap::new();
        for section in PAGE.trim_start_matches("# ").split("\n## ") {
            let (_, code) = section.split_once("```sh\n").expect("commands");
            recipes.insert(
                section.lines().next().unwrap(),
                code.split_once("```").unwrap().0,
            );
        }
        let client = std::path::PathBuf::from(production.client().get_program());
        let folders =
            [binary_path(), client].map(|program| program.parent().unwrap().display().to_string());
        Shell {
            folder: Scratch::default(),
            path: format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap()),
            variables: BTreeMap::new(),
            recipes,
        }
    }

    fn add_login(&self, name: &str, db: &Db) {
        let login = format!("[client]\nhost=127.0.0.1\nport={}\nuser=root\n", db.port);
        self.folder.write(&format!("{name}.cnf"), login);
    }

    /// Gives what the commands have printed.
    #[track_caller]
    fn run(&mut self, heading: &str) -> String {
        let commands = self.recipes.remove(heading).expect("a recipe");
        let mut shell = Command::new("sh");
        shell
            .args(["-euc", commands])
            .current_dir(self.folder.path())
            .env_clear();
        shell
            .env("PATH", &self.path)
            .env("HOME", self.folder.path())
            .envs(&self.variables);
        let output = shell.output().expect("sh starts");
        assert!(
            output.status.success(),
            "{heading}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into()
    }
}

fn orders(db: &Db, database: &str) -> Vec<Vec<String>> {
    db.rows(&format!("SELECT * FROM {database}.orders ORDER BY id"))
}

fn reset(db: &Db) {
    db.execute("STOP REPLICA; RESET REPLICA ALL");
    db.drop_databases();
    db.execute("RESET BINARY LOGS AND GTIDS");
}

#[test]
fn every_recipe_does_what_it_says() {
    let start = |id: &str| {
        let options = [
            "--gtid-mode=ON",
            "--enforce-gtid-consistency=ON",
            "--binlog-expire-logs-seconds=0",
            id,
        ];
        fresh_server(Build::MySql, &options)
    };
    let (Some(production), Some(spare)) = (start("--server-id=1"), start("--server-id=2")) else {
        return;
    };
    let (production, spare) = (Db::as_it_is(&production), Db::as_it_is(&spare));
    let mut shell = Shell::new(&production);
    shell.add_login("prod", &production);
    shell.add_login("spare", &spare);
    let script = format!(
        "CREATE DATABASE shop; USE shop;\n{}",
        std::fs::read_to_string(shop()).unwrap()
    );
    production.wipe();
    production.client_load(&shell.folder.write("source.sql", script));
    let dumped = orders(&production, "shop");

    let plan = shell.run("Recipes");
    let position = plan
        .split_once("binary log ")
        .unwrap()
        .1
        .split_once(';')
        .unwrap()
        .0;
    let (first_log, start) = position.split_once(" at ").unwrap();

    shell.run("Refresh staging");
    assert_eq!(orders(&spare, "staging"), dumped);
    assert_eq!(spare.count("staging.audit"), 0);

    on_own_server(Build::MariaDb, |mariadb| {
        shell.add_login("mariadb", mariadb);
        assert!(
            shell
                .run("Migrate to another flavour")
                .contains("would fail")
        );
        assert_eq!(orders(mariadb, "shop"), dumped);
    });

    production.execute("INSERT INTO shop.orders VALUES (9, 1, 9.99)");
    let before_mistake = orders(&production, "shop");
    let stop = production.rows("SHOW BINARY LOG STATUS")[0][1].clone();
    production.execute("DELETE FROM shop.orders WHERE id < 3");
    shell.run("Get one table back");
    assert_eq!(orders(&production, "shop"), before_mistake);

    shell.run("Run a restore drill");
    let receipt = std::fs::read_to_string(shell.folder.path().join("drill.json")).unwrap();
    assert!(
        receipt.lines().last().unwrap().contains("row_contents"),
        "{receipt}"
    );

    reset(&spare);
    production.execute(
        "CREATE USER copier IDENTIFIED BY 'word'; GRANT REPLICATION SLAVE ON *.* TO copier",
    );
    shell.variables.extend([
        ("PROD_HOST", "127.0.0.1".into()),
        ("PROD_PORT", production.port.to_string()),
        ("REPLICATION_USER", "copier".into()),
        ("REPLICATION_PASSWORD", "word".into()),
    ]);
    shell.run("Seed a replica");
    production.execute("DELETE FROM shop.orders WHERE id = 4");
    let executed = production.value("SELECT @@gtid_executed");
    assert_eq!(
        spare.value(&format!(
            "SELECT WAIT_FOR_EXECUTED_GTID_SET('{executed}', 120)"
        )),
        "0"
    );
    assert_eq!(spare.value("SELECT @@gtid_executed"), executed);
    assert_eq!(orders(&spare, "shop"), orders(&production, "shop"));

    reset(&spare);
    shell.variables.extend([
        ("FIRST_LOG", first_log.into()),
        ("START", start.into()),
        ("STOP", stop),
    ]);
    shell.run("Recover to a point in time");
    assert_eq!(orders(&spare, "shop"), before_mistake);
    assert!(
        shell.recipes.is_empty(),
        "not run: {:?}",
        shell.recipes.keys()
    );
}
