//! A proxy that makes MariaDB answer as TiDB's documentation and source say that TiDB would. It is not TiDB.

use crate::binary::Restow;
use crate::harness::{Db, Scratch, on_own_server};
use crate::interference::Proxied;
use crate::proxy::{Action, Owner, Query, Rules};
use crate::server::Flavor;

pub const FAST_CREATE: &str = "tidb_enable_fast_create_table";
/// A test that needs the queue of DDL jobs creates this table.
pub const DDL_JOBS: &str = "mysql.tidb_ddl_jobs";
/// A statement that holds this cannot be parsed, and then nothing in its packet runs.
pub const UNPARSABLE: &str = "NOT SQL AT ALL";

#[derive(Clone, Copy)]
pub struct Tidb {
    /// Major and minor.
    pub version: (u8, u8),
    pub fast_create: &'static str,
    /// Named locks have lapsed, as they do after an hour.
    pub locks_have_lapsed: bool,
}

impl Tidb {
    pub const LATEST: Tidb = Tidb {
        version: (8, 5),
        fast_create: "ON",
        locks_have_lapsed: false,
    };

    /// `hook` has the first say on each query.
    pub fn before(
        self,
        db: &Db,
        hook: impl Fn(&Query) -> Action + Send + Sync + 'static,
    ) -> Proxied {
        let rules = Rules::default()
            .owner(Owner::new(10, 0))
            .on_query(move |query| match hook(query) {
                Action::Pass => self.answer(query),
                action => action,
            });
        Proxied::new(db, rules)
    }

    fn answer(self, query: &Query) -> Action {
        if query.has(UNPARSABLE) {
            return Action::Rewrite(UNPARSABLE.into());
        }
        let Ok(sent) = str::from_utf8(&query.sql) else {
            return Action::Pass;
        };
        let mut sql = with_late_settings(sent);
        for (from, to) in self.swaps() {
            sql = sql.replace(from, &to);
        }
        if sql == sent {
            Action::Pass
        } else {
            Action::Rewrite(sql.into())
        }
    }

    /// What MariaDB accepts in place of TiDB's own statements.
    fn swaps(self) -> Vec<(&'static str, String)> {
        let (major, minor) = self.version;
        let variables = format!(
            "SELECT '{FAST_CREATE}' AS Variable_name, '{}' AS Value UNION ALL \
             SELECT LOWER(variable_name), variable_value FROM information_schema.session_variables WHERE",
            self.fast_create
        );
        let is_used_lock = if self.version < (7, 3) {
            "NO_SUCH_FUNCTION("
        } else {
            "0<IS_USED_LOCK("
        };
        let mut swaps = vec![
            ("VERSION()", format!("'8.0.11-TiDB-v{major}.{minor}.0'")),
            ("SHOW VARIABLES WHERE", variables),
            ("allow_auto_random_explicit_insert", "sql_warnings".into()),
            ("AUTO_RANDOM_BASE=0", "COMMENT=''".into()),
            // A counter is never lowered.
            ("AUTO_INCREMENT=0", "COMMENT=''".into()),
            (", FULLTEXT KEY `words` (`v`)", String::new()),
            ("information_schema.DDL_JOBS", DDL_JOBS.into()),
            ("IS_USED_LOCK(", is_used_lock.into()),
        ];
        if self.locks_have_lapsed {
            swaps.push(("GET_LOCK(", "COALESCE(1,".into()));
        }
        swaps
    }
}

/// TiDB parses a whole packet before it runs any of it. Moving its settings to the end gives the same effect.
fn with_late_settings(packet: &str) -> String {
    let mut statements: Vec<&str> = packet.split("\n;").collect();
    statements.sort_by_key(|statement| {
        let statement = statement.to_lowercase();
        let changes_parsing = ["sql_mode", "character_set_client", "names "]
            .iter()
            .any(|word| statement.contains(word));
        changes_parsing && statement.contains("set ") && !statement.contains("insert")
    });
    statements.join("\n;")
}

pub fn tidb_with(db: &Db, hook: impl Fn(&Query) -> Action + Send + Sync + 'static) -> Proxied {
    Tidb::LATEST.before(db, hook)
}

pub fn tidb(db: &Db) -> Proxied {
    tidb_with(db, |_| Action::Pass)
}

pub fn on_mariadb(test: impl FnOnce(&Db, &Scratch)) {
    on_own_server(Flavor::MariaDb, |db| test(db, &Scratch::default()));
}

pub fn restore_to_hosts(ports: &[u16]) -> Restow {
    let hosts: Vec<_> = ports
        .iter()
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    Restow::new("restore").args([
        "--no-defaults",
        "-uroot",
        "-D",
        "c",
        "-j",
        "6",
        "-h",
        &hosts.join(","),
    ])
}
