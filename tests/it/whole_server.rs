//! Dumps of a whole server, which replace the grant tables under the restore's own connections.

use crate::harness::{Db, Scratch, fresh_server};
use crate::samples::{shop, small_tables};
use crate::server::Flavor;

#[test]
fn all_databases_with_another_root_password() {
    for flavor in Flavor::ALL {
        let Some(server) = fresh_server(flavor, &[]) else {
            continue;
        };
        let scratch = Scratch::default();
        let db = Db::on(&server);
        let locked = db.via(db.as_user("root", "from-the-dump"));
        let roots =
            db.column("SELECT CONCAT('root@', QUOTE(host)) FROM mysql.user WHERE user = 'root'");
        let set_password = |password: &str| {
            let accounts: Vec<_> = roots
                .iter()
                .map(|root| format!("{root} IDENTIFIED BY '{password}'"))
                .collect();
            format!("ALTER USER {}", accounts.join(", "))
        };

        // `zoo` is dumped after `mysql`, so there is work for many connections after the flush.
        db.client_load(&shop());
        db.execute(&format!(
            "CREATE DATABASE zoo; USE zoo; {}",
            small_tables(30).trim_end()
        ));
        db.execute("CREATE USER keeper IDENTIFIED BY 'keys'; GRANT SELECT ON zoo.* TO keeper");
        db.execute(&set_password("from-the-dump"));
        let dump = locked.dump(&[
            "--all-databases",
            "--flush-privileges",
            "--routines",
            "--events",
        ]);
        let dump = scratch.write("all.sql", dump);
        let forget = || {
            locked.drop_databases();
            locked.execute(&format!("DROP USER keeper; {}", set_password("")));
        };

        forget();
        db.wipe();
        db.client_load(&dump);
        let expected = locked.snapshot();

        for width in ["1", "8"] {
            forget();
            db.wipe();
            let run = db
                .connected("restore")
                .args(["-j", width])
                .arg(&dump)
                .run()
                .succeeds();
            locked.assert_state(&expected, run);
            assert!(db.try_connect().is_err(), "root's old password still works");
            assert_eq!(db.as_user("keeper", "keys").count("zoo.t29"), 2);
            assert_eq!(
                locked.column("SHOW TABLES FROM mysql LIKE '%restow%'"),
                [""; 0]
            );
        }
    }
}
