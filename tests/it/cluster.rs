//! A throwaway Galera cluster of three nodes on loopback.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use crate::harness::{Db, skip, skip_optional, variable};
use crate::interference::wait_until;
use crate::server::{Flavor, Node, Server, fast_folder, find_program, free_port};
use crate::state::State;

const PROVIDER: &str = "/usr/lib/galera/libgalera_smm.so";
const NODES: usize = 3;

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
        let scripts = PathBuf::from(variable("RESTOW_GALERA_SCRIPTS").unwrap_or_default());
        if !Flavor::MariaDb.is_installed()
            || !Path::new(PROVIDER).is_file()
            || !scripts.join("wsrep_sst_rsync").is_file()
            || find_program("rsync").is_none()
        {
            skip("Galera, its scripts or rsync are not installed; `make test` gets them");
            return None;
        }
        let addresses = [(); NODES].map(|()| format!("127.0.0.1:{}", free_pair_of_ports()));
        let mut cluster = Cluster {
            servers: Vec::new(),
        };
        for (number, address) in addresses.iter().enumerate() {
            let mut args = node_arguments(address, &addresses);
            let is_first = number == 0;
            if is_first {
                args.push("--wsrep-new-cluster".into());
            }
            let args: Vec<&str> = args.iter().map(String::as_str).collect();
            let node = Node {
                is_first,
                scripts: scripts.clone(),
            };
            cluster
                .servers
                .push(Server::start_node(node, &fast_folder(), &args));
            cluster.wait_until_synced();
        }
        Some(cluster)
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
        self.wait_until_synced();
    }

    fn wait_until_synced(&self) {
        for server in &self.servers {
            let status =
                |name: &str| server.rows(&format!("SHOW STATUS LIKE 'wsrep_{name}'"))[0][1].clone();
            wait_until("the cluster is in step", || {
                status("local_state_comment") == "Synced"
                    && status("cluster_size") == self.servers.len().to_string()
            });
        }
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
            node.execute("SET wsrep_sync_wait = 1; SELECT COUNT(*) FROM mysql.innodb_table_stats");
            node.assert_state(expected, format!("on node {number}\n{context}"));
        }
    }
}

/// A joining node also listens on the port after its own. Outgoing connections take theirs from 32768 up, and a
/// busy suite leaves thousands of those in use.
fn free_pair_of_ports() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    loop {
        let port = 2 * fastrand::u16(10_000..16_000);
        if is_free(port) && is_free(port + 1) {
            return port;
        }
    }
}

fn node_arguments(address: &str, all: &[String]) -> Vec<String> {
    let options = [
        &format!("gmcast.listen_addr=tcp://{address}"),
        &format!("ist.recv_addr=127.0.0.1:{}", free_port()),
        "ist.recv_bind=127.0.0.1",
        "gcache.size=32M",
    ];
    vec![
        "--wsrep-on=ON".into(),
        format!("--wsrep-provider={PROVIDER}"),
        format!("--wsrep-provider-options={}", options.join(";")),
        format!("--wsrep-cluster-address=gcomm://{}", all.join(",")),
        format!("--wsrep-node-address={address}"),
        format!("--wsrep-sst-receive-address=127.0.0.1:{}", free_port()),
        "--wsrep-sst-method=rsync".into(),
        "--binlog-format=ROW".into(),
        "--innodb-autoinc-lock-mode=2".into(),
        "--innodb-log-file-size=32M".into(),
        "--local-infile=1".into(),
    ]
}
