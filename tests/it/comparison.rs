//! Tests of the snapshot itself. Were it blind to a difference, so would every differential test be.

use crate::harness::{check_all, on_each_server};
use crate::samples::shop;

const EXTRAS: &str = "USE c;
    CREATE TABLE odd (id INT, f FLOAT, hidden INT INVISIBLE, v VARCHAR(9));
    INSERT INTO odd (id, f, hidden, v) VALUES (1, 1.0000001, 1, NULL);
    CREATE TABLE digit (n INT PRIMARY KEY);
    INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7);
    CREATE TABLE many (id INT PRIMARY KEY, v INT);
    INSERT INTO many SELECT a.n * 512 + b.n * 64 + c.n * 8 + d.n, 0 FROM digit a, digit b, digit c, digit d;
    CREATE PROCEDURE p() DO 1;
    CREATE TRIGGER one BEFORE INSERT ON digit FOR EACH ROW SET @a = 1;
    CREATE TRIGGER two BEFORE INSERT ON digit FOR EACH ROW SET @a = 2";

#[test]
fn the_same_load_twice_gives_the_same_state() {
    on_each_server(|db| assert_eq!(db.reference(&shop()).diff(&db.reference(&shop())), None));
}

#[test]
fn every_kind_of_change_shows() {
    let changes = [
        ("ALTER DATABASE c COLLATE utf8mb4_bin", "database `c`"),
        ("CREATE DATABASE c_left_behind", "c_left_behind"),
        ("CREATE TABLE _restow_journal (id INT)", "_restow_journal"),
        (
            "ALTER TABLE orders AUTO_INCREMENT = 77",
            "table `c`.`orders`",
        ),
        (
            "UPDATE customer SET photo = 0x00FE275C0A WHERE id = 1",
            "rows of `c`.`customer`",
        ),
        (
            "DELETE FROM audit WHERE order_id = 2; INSERT INTO audit VALUES (2, 'second')",
            "rows of `c`.`audit`",
        ),
        ("UPDATE odd SET f = 1.0000002", "rows of `c`.`odd`"),
        ("UPDATE odd SET hidden = 2", "rows of `c`.`odd`"),
        ("UPDATE odd SET v = 'NULL'", "rows of `c`.`odd`"),
        (
            "UPDATE many SET v = 1 WHERE id = 4095",
            "rows of `c`.`many`",
        ),
        (
            "ALTER VIEW big_spenders AS SELECT 1",
            "view `c`.`big_spenders`",
        ),
        (
            "ALTER EVENT nightly COMMENT 'changed'",
            "event `c`.`nightly`",
        ),
        (
            "DROP PROCEDURE p; CREATE PROCEDURE p() DO 1",
            "procedure `c`.`p`",
        ), // the database's collation is new
        (
            "DROP PROCEDURE p; SET sql_mode = 'ANSI_QUOTES'; CREATE PROCEDURE p() DO 1",
            "procedure `c`.`p`",
        ),
        (
            "DROP TRIGGER one; CREATE TRIGGER one BEFORE INSERT ON digit FOR EACH ROW SET @a = 1",
            "trigger order",
        ),
    ];
    on_each_server(|db| {
        db.client_load(&shop());
        db.execute(EXTRAS);
        check_all(changes, |(change, heading)| {
            let before = db.snapshot();
            db.execute(&format!("USE c; {change}"));
            let difference = before.diff(&db.snapshot()).unwrap_or_default();
            assert!(
                difference.contains(heading),
                "expected {heading} in: {difference}"
            );
        });
    });
}
