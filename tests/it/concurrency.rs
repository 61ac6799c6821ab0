//! What the proxy sees of a restore: how wide it runs, in what order, and in how many round trips.

use std::collections::HashSet;

use crate::fault_scripts::{
    Drops, builds_index, creates_table, large_table, loads_rows, one_row_inserts, small_tables,
};
use crate::harness::{Scratch, on_each_own_server, on_own_server};
use crate::interference::{Proxied, gather, observe};
use crate::proxy::{Owner, Rules, Traffic};
use crate::server::Flavor;

fn used_connections(traffic: &Traffic) -> usize {
    traffic
        .events
        .iter()
        .map(|event| event.query.connection)
        .collect::<HashSet<_>>()
        .len()
}

#[test]
fn n_creates_are_in_flight_at_width_n_and_never_more() {
    on_each_own_server(|db| {
        for width in [1, 4, 8, 16] {
            // The owner keeps each CREATE in flight long enough for one too many to show.
            let rules = Rules::default()
                .owner(Owner::new(20, 0))
                .on_query(gather(width, creates_table));
            let traffic = observe(
                db,
                &small_tables(48, Drops::With),
                rules,
                &["-j", &width.to_string()],
            );
            assert_eq!(traffic.peak(|query| query.creates() > 0), width);
            assert_eq!(
                used_connections(&traffic),
                width + 1,
                "the working connections and the control one"
            );
        }
    });
}

#[test]
fn rows_load_before_the_last_table_is_created() {
    on_each_own_server(|db| {
        let traffic = observe(
            db,
            &small_tables(48, Drops::With),
            Rules::default(),
            &["-j", "4"],
        );
        let first_rows_done = traffic
            .with("row of t")
            .map(|event| event.ended)
            .min()
            .expect("rows");
        let last_create_sent = traffic
            .with("CREATE TABLE `t")
            .map(|event| event.sent)
            .max()
            .expect("tables");
        assert!(first_rows_done < last_create_sent);
    });
}

#[test]
fn width_one_keeps_file_order() {
    on_own_server(Flavor::MariaDb, |db| {
        let traffic = observe(
            db,
            &small_tables(20, Drops::With),
            Rules::default(),
            &["-j", "1"],
        );
        let sent: Vec<u8> = traffic
            .events
            .iter()
            .flat_map(|event| event.query.sql.clone())
            .collect();
        let sent = String::from_utf8_lossy(&sent);
        let steps =
            (0..20).flat_map(|n| [format!("CREATE TABLE `t{n:03}`"), format!("row of t{n:03}")]);
        assert!(
            steps
                .map(|step| sent.find(&step).expect("every step is sent"))
                .is_sorted()
        );
    });
}

#[test]
fn load_concurrency_caps_heavy_work_in_a_wide_pool() {
    let sql = ["t_a", "t_b", "t_c"]
        .map(|name| large_table(name, 18, Drops::With))
        .concat();
    on_own_server(Flavor::MariaDb, |db| {
        for cap in [1, 2] {
            let rules = Rules::default().on_query(gather(cap, loads_rows));
            let traffic = observe(
                db,
                &sql,
                rules,
                &["-j", "8", "--load-concurrency", &cap.to_string()],
            );
            assert_eq!(
                traffic.peak(|query| loads_rows(query) || builds_index(query)),
                cap
            );
        }
    });
}

#[test]
fn a_large_table_loads_over_several_connections_and_is_indexed_afterwards() {
    on_each_own_server(|db| {
        let rules = Rules::default().on_query(gather(2, loads_rows));
        let args = ["-j", "4", "--load-concurrency", "4"];
        let traffic = observe(db, &large_table("t", 40, Drops::With), rules, &args);
        assert!(traffic.peak(loads_rows) >= 2);
        let rows_done = traffic
            .events
            .iter()
            .filter(|e| loads_rows(&e.query))
            .map(|e| e.ended)
            .max();
        let index_sent = traffic
            .events
            .iter()
            .find(|e| builds_index(&e.query))
            .expect("a deferred index")
            .sent;
        assert!(rows_done < Some(index_sent));
    });
}

#[test]
fn one_large_table_gets_more_loaders_where_each_session_is_slow() {
    let sql = large_table("t", 40, Drops::With);
    on_own_server(Flavor::MariaDb, |db| {
        let rules = || Rules::default().bytes_per_second(4_000_000);
        assert!(observe(db, &sql, rules(), &[]).peak(loads_rows) > 4);
        let fixed = observe(db, &sql, rules(), &["--load-concurrency", "4"]);
        assert!(fixed.peak(loads_rows) <= 4);
    });
}

#[test]
fn a_program_that_sets_the_load_concurrency_gets_that_number() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", large_table("t", 12, Drops::With));
    on_own_server(Flavor::MariaDb, |db| {
        let rules = Rules::default().on_query(gather(6, loads_rows));
        let target = Proxied::new(db, rules);
        let mut options = restow::Options::default();
        options.inputs = vec![script];
        options.connection.hosts = vec![(target.host.clone(), target.port)];
        options.connection.user = target.user.clone();
        options.selection.database = Some("c".into());
        options.load_concurrency = std::num::NonZeroUsize::new(6).unwrap();
        let summary = restow::restore(&options, &mut |_| {});
        assert_eq!((summary.exit, summary.load_width), (restow::Exit::Done, 6));
        assert_eq!(target.traffic().peak(loads_rows), 6);
    });
}

#[test]
fn a_small_table_costs_about_one_round_trip() {
    on_each_own_server(|db| {
        let traffic = observe(
            db,
            &small_tables(100, Drops::With),
            Rules::default(),
            &["-j", "4"],
        );
        assert!(
            traffic.round_trips <= 150,
            "{} round trips for 100 tables",
            traffic.round_trips
        );
        assert_eq!(traffic.pings, 0);
        // Once for each connection and once more for the dump's own line is plenty.
        assert!(traffic.with("SET NAMES").count() <= 2 * used_connections(&traffic));
    });
}

#[test]
fn one_row_inserts_share_round_trips() {
    on_each_own_server(|db| {
        let traffic = observe(db, &one_row_inserts(2000), Rules::default(), &["-j", "4"]);
        assert!(
            traffic.round_trips <= 60,
            "{} round trips for 2000 INSERTs",
            traffic.round_trips
        );
    });
}

#[test]
fn a_serial_script_shares_round_trips() {
    let step = "INSERT INTO `t` (`previous`) VALUES (@last);\nSET @last = LAST_INSERT_ID();\n";
    let sql = format!(
        "CREATE TABLE `t` (`id` int AUTO_INCREMENT PRIMARY KEY, `previous` int);\n{}",
        step.repeat(500)
    );
    on_each_own_server(|db| {
        let traffic = observe(db, &sql, Rules::default(), &["-j", "4"]);
        assert!(
            traffic.round_trips <= 60,
            "{} round trips for 1000 statements",
            traffic.round_trips
        );
    });
}

#[test]
fn connections_open_only_for_work_that_exists() {
    on_own_server(Flavor::MariaDb, |db| {
        let traffic = observe(
            db,
            &small_tables(2, Drops::With),
            Rules::default(),
            &["-j", "64"],
        );
        assert!(
            used_connections(&traffic) <= 6,
            "{} connections for 2 tables",
            used_connections(&traffic)
        );
    });
}
