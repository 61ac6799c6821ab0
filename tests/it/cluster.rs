//! What the tests do with a Galera cluster.

use crate::harness::{Db, skip, skip_optional, variable};
use crate::nodes::{NODES, catch_up, start_nodes, wait_until_synced};
use crate::server::{Server, fast_folder};
use crate::state::State;

pub struct Cluster {
    servers: Vec<Server>,
}

impl Cluster {
    /// `None` after a loud skip.
    pub fn start() -> Option<Cluster> {
        if variable("RESTOW_TEST_URL").is_some() {
            skip_optional("it needs a cluster of its own, and RESTOW_TEST_URL is set");
            return None;
        }
        let Some(servers) = start_nodes(&fast_folder()) else {
            skip("Galera, its scripts or rsync are not installed; `make test` gets them");
            return None;
        };
        Some(Cluster { servers })
    }

    /// It holds whatever the cluster does.
    pub fn node(&self, number: usize) -> Db {
        Db::as_it_is(&self.servers[number])
    }

    /// As `kill -9`. The first node cannot come back, since it would found another cluster.
    pub fn kill(&mut self, number: usize) {
        assert!(number > 0);
        self.servers[number].kill();
    }

    pub fn rejoin(&mut self, number: usize) {
        // The transfer by rsync leaves this file in place. If the node died in a CREATE TABLE, crash recovery
        // would then drop the table that it has just received, on this node alone.
        let ddl_log = self.servers[number].data_folder().join("ddl_recovery.log");
        std::fs::remove_file(ddl_log).expect("a killed node leaves its DDL log");
        self.servers[number].restart();
        wait_until_synced(&self.servers);
    }

    pub fn set_everywhere(&self, assignment: &str) {
        for server in &self.servers {
            server.execute(&format!("SET GLOBAL {assignment}"));
        }
    }

    #[track_caller]
    pub fn assert_all_hold(&self, expected: &State, context: impl std::fmt::Display) {
        for number in 0..NODES {
            let node = self.node(number);
            catch_up(&node);
            node.assert_state(expected, format!("on node {number}\n{context}"));
        }
    }
}
