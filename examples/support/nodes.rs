//! A throwaway Galera cluster of three nodes on loopback.
//!
//! Expects `server` as a sibling module.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::server::{Endpoint, Flavor, Node, Server, find_program, free_port};

pub const NODES: usize = 3;
const PROVIDER: &str = "/usr/lib/galera/libgalera_smm.so";
const SYNC_TIMEOUT: Duration = Duration::from_secs(180);

/// Starts the nodes with their data under `parent`. `None` if Galera, its scripts or rsync are not installed.
pub fn start_nodes(parent: &Path) -> Option<Vec<Server>> {
    let scripts = PathBuf::from(env::var_os("RESTOW_GALERA_SCRIPTS")?);
    if !Flavor::MariaDb.is_installed()
        || !Path::new(PROVIDER).is_file()
        || !scripts.join("wsrep_sst_rsync").is_file()
        || find_program("rsync").is_none()
    {
        return None;
    }
    let addresses = [(); NODES].map(|()| format!("127.0.0.1:{}", free_pair_of_ports()));
    let mut servers = Vec::new();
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
        servers.push(Server::start_node(node, parent, &args));
        wait_until_synced(&servers);
    }
    Some(servers)
}

pub fn wait_until_synced(servers: &[Server]) {
    let deadline = Instant::now() + SYNC_TIMEOUT;
    for server in servers {
        let status =
            |name: &str| server.rows(&format!("SHOW STATUS LIKE 'wsrep_{name}'"))[0][1].clone();
        while status("local_state_comment") != "Synced"
            || status("cluster_size") != servers.len().to_string()
        {
            assert!(Instant::now() < deadline, "the cluster did not get in step");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Returns once a node has applied all that the cluster has committed.
pub fn catch_up(node: &Endpoint) {
    node.execute("SET wsrep_sync_wait = 1; SELECT COUNT(*) FROM mysql.innodb_table_stats");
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
