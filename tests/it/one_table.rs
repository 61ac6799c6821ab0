//! `--rename` for a table, and `--no-data-for`.

use std::fs::File;

use crate::binary::Restow;
use crate::harness::{Db, Scratch, on_each_server};
use crate::samples::{shop, shop_dump};

fn live_orders(db: &Db) -> Vec<Vec<String>> {
    db.rows(
        "SHOW CREATE TABLE c.orders; SELECT * FROM c.orders; SHOW TRIGGERS FROM c; \
         SELECT table_name, referenced_table_name FROM information_schema.referential_constraints WHERE constraint_schema = 'c'",
    )
}

fn beside(db: &Db) -> Restow {
    db.restore()
        .args(["--json", "--rename", "c.orders=c.earlier"])
}

#[test]
fn a_table_comes_back_beside_the_live_one() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&shop());
        db.execute("ALTER TABLE c.orders ADD CONSTRAINT paid CHECK (total > 0)");
        // The dump then changes the database around the trigger.
        db.execute("ALTER DATABASE c COLLATE ascii_bin");
        let dump = db.dump(&[
            "--add-drop-database",
            "--add-drop-trigger",
            "--databases",
            "c",
        ]);
        let dump = scratch.write("dump.sql", dump);
        let dumped = db.rows("SELECT * FROM c.orders");
        db.execute("DELETE FROM c.orders WHERE id > 1; ALTER DATABASE c COLLATE utf8mb4_bin");
        let (live, before) = (live_orders(db), db.snapshot());

        for more in [
            &["--include", "c.orders", "--verify"][..],
            &["--include", "earlier", "--swap"],
        ] {
            let run = beside(db).args(more).arg(&dump).run().succeeds();
            let notes = Vec::from_iter(
                run.json("change")
                    .iter()
                    .map(|change| change["found"].clone()),
            );
            assert_eq!(
                notes,
                ["a foreign key of c.orders", "a trigger of c.orders"]
            );
            assert_eq!(db.rows("SELECT * FROM c.earlier"), dumped);
            assert_eq!(live_orders(db), live);
            db.execute("DROP TABLE c.earlier");
            db.assert_state(&before, run);
        }

        // The dump's DROP DATABASE would take the live table with it.
        let silent = db
            .connected("mysql")
            .args(["--rename", "c.orders=c.earlier"]);
        silent
            .stdin(File::open(&dump).unwrap())
            .run()
            .succeeds()
            .says("--include c.orders");
        assert_eq!(db.rows("SELECT * FROM c.earlier"), dumped);
        assert_eq!(live_orders(db), live);
    });
}

#[test]
fn it_may_go_to_another_database_from_a_script_with_later_keys() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "export.sql",
        "CREATE TABLE orders (id INT, customer_id INT REFERENCES customer (id) ON DELETE SET NULL, note TEXT);\n\
         INSERT INTO c.orders VALUES (1, 77, 'INSERT INTO orders');\n\
         ALTER TABLE orders ADD PRIMARY KEY (id), ADD CONSTRAINT orders_customer FOREIGN KEY (customer_id) REFERENCES customer (id);\n\
         CREATE INDEX by_customer ON orders (customer_id);\nUPDATE orders SET id = 2;\n",
    );
    on_each_server(|db| {
        db.client_load(&shop());
        let live = live_orders(db);
        let rename = ["--rename", "c.orders=c_back.o`ld", "--create-database"];
        db.restore().args(rename).arg(&script).run().succeeds();
        assert_eq!(
            db.rows("SELECT * FROM c_back.`o``ld`"),
            [["2", "77", "INSERT INTO orders"]]
        );
        assert_eq!(live_orders(db), live);
    });
}

#[test]
fn whatever_could_reach_the_live_table_is_refused() {
    let scratch = Scratch::default();
    let start = "CREATE TABLE orders (id INT);\nCREATE TABLE other (id INT);\n";
    on_each_server(|db| {
        db.execute("CREATE TABLE c.orders (id INT); INSERT INTO c.orders VALUES (1)");
        for (line, rest) in [
            (3, "UPDATE other, orders SET orders.id = 5;"),
            (3, "INSERT INTO other SELECT * FROM orders;"),
            (3, "RENAME TABLE orders TO gone;"),
            (
                4,
                "CREATE TRIGGER g AFTER INSERT ON other FOR EACH ROW DELETE FROM orders;\nINSERT INTO other VALUES (1);",
            ),
            (4, "CREATE PROCEDURE p() DELETE FROM orders;\nCALL p();"),
            (3, "PREPARE s FROM 'DELETE FROM orders'; EXECUTE s;"),
            (3, "CREATE TABLE earlier (id INT);"),
        ] {
            let script = scratch.write("script.sql", format!("{start}{rest}\n"));
            db.assert_untouched(beside(db).arg(script), 2)
                .points_at("script.sql", line);
        }
        let script = scratch.write(
            "script.sql",
            format!("CREATE TABLE earlier (id INT);\n{start}"),
        );
        let alone = beside(db).args(["--include", "c.orders"]);
        db.assert_untouched(alone.arg(script), 2)
            .says("which the dump has too");
        let script = scratch.write("script.sql", "USE c_prod;\nDROP TABLE orders;\n");
        let by_new_name = beside(db).args(["--rename", "c_prod=c"]);
        db.assert_untouched(by_new_name.arg(script), 2)
            .says("matches nothing");

        let misspelt = ["--rename", "c.order=c.earlier"];
        let script = scratch.write("script.sql", start);
        db.assert_untouched(db.restore().args(misspelt).arg(script), 2)
            .says("matches nothing");
    });
}

#[test]
fn chosen_tables_keep_their_definitions_without_their_rows() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        db.client_load(&dump);
        db.execute("DELETE FROM c.audit");
        let expected = db.snapshot();
        let patterns = ["--no-data-for", "c.aud*", "--no-data-for", "wishlist"];
        db.assert_restores(
            db.restore().args(patterns).arg("--verify").arg(&dump),
            &expected,
        );
        db.assert_restores(
            db.restore().args(patterns).arg("--swap").arg(&dump),
            &expected,
        );
        db.verify().arg(&dump).run().exits(5);
        db.assert_untouched(
            db.restore().args(["--no-data-for", "c.nothing"]).arg(&dump),
            2,
        )
        .says("c.nothing");
    });
}
