//! Black-box tests: they drive the `restow` binary against real servers.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RESTOW_MYSQL_HOME` | Prefix that holds MySQL's `bin/mysqld`, `bin/mysql` and `bin/mysqldump` |
//! | `RESTOW_MARIADB_11_HOME` | Folder that `examples/setup-mariadb-11.8.sh` has filled |
//! | `RESTOW_GALERA_SCRIPTS` | Folder that holds `wsrep_sst_rsync` and `wsrep_sst_common` |
//! | `RESTOW_MARIADB_PLUGINS` | Folder that holds `auth_ed25519.so` |
//! | `RESTOW_ZABBIX` | Folder that holds Zabbix's `schema.sql.gz`, `images.sql.gz` and `data.sql.gz` |
//! | `RESTOW_DUMPS` | Folder that holds `sakila/`, `chinook/` and `lightning/` |
//! | `RESTOW_REQUIRE_ALL=1` | A test that lacks a program fails instead of being skipped |
//! | `RESTOW_SOAK=1` | Run the long variants |
//! | `RESTOW_SEED` | First seed of the random scripts: 0, or in the long variant one from the clock |
//! | `RESTOW_SCRIPTS` | How many random scripts each server gets; in the long variant 5,000 on MariaDB and 1,000 on each of the others |
//! | `RESTOW_FLAVOR` | `mariadb`, `mariadb-11.8` or `mysql`: run the random scripts on this server only |
//! | `RESTOW_SHRINK=1` | Cut each random script that fails down to a `shrunk.sql`, which takes some seconds |
//! | `RESTOW_TEST_URL` | Use this server (`mysql://user:password@host:port`) instead of starting any |
//! | `RESTOW_BINARY` | Test this build instead of the one Cargo made |
//! | `RESTOW_V1_BINARY` | A build of release 0.1.0, for the ignored tests in `upgrade.rs`; `make soak` makes one |

// Public, because the benchmark uses parts of them that the tests do not.
#[path = "../../examples/support/nodes.rs"]
pub mod nodes;
#[path = "../../examples/support/proxy/mod.rs"]
pub mod proxy;
#[path = "../../examples/support/server/mod.rs"]
pub mod server;
#[path = "../../examples/support/state.rs"]
pub mod state;

pub mod binary;
mod cluster;
mod generator;
pub mod harness;
mod samples;

mod advice;
mod cases;
mod client;
mod comparison;
mod connecting;
mod corpus;
mod csv;
mod deep;
mod destinations;
mod directories;
mod dumpling;
mod extract;
mod failures;
mod formats;
mod host_limits;
mod inputs;
mod large;
mod local_files;
mod logins;
mod mydumper;
mod oddities;
mod one_table;
mod output;
mod preflight;
mod provenance;
mod random;
mod reading_ahead;
mod real_dumps;
mod receipt;
mod recipes;
mod selection;
mod server_settings;
mod splitting;
mod styles;
mod tls;
mod translate;
mod verify;
mod warnings;
mod whole_server;

// Through the proxy.
mod before_dropping;
mod concurrency;
mod existing_tables;
mod fault_scripts;
mod faults;
mod final_count;
mod folding;
mod full_text;
mod galera;
mod interference;
mod old_journals;
mod opening;
mod owed_indexes;
mod parameters;
mod proxy_modes;
mod resume;
mod stopping;
mod swap;
mod tidb;
mod tidb_differences;
mod tidb_disguise;
mod upgrade;
mod upgrade_migrations;
mod upgrade_scripts;
