use super::*;
use crate::plan::graph::{Edge, Lock};

fn random_graph(rng: &mut fastrand::Rng) -> Vec<Node> {
    let count = rng.usize(1..60);
    let (density, tables) = (rng.f64() * 0.15, rng.u32(1..10));
    let node = |id: usize| {
        let is_join = rng.u8(..10) == 0;
        let mut next = Vec::new();
        for task in id as u32 + 1..count as u32 {
            if rng.f64() < density {
                next.push(Edge {
                    task,
                    needed: rng.bool(),
                });
            }
        }
        let mut locks = Vec::new();
        for table in 0..tables {
            if !is_join && rng.u8(..4) == 0 {
                locks.push(Lock {
                    table,
                    shared: rng.bool(),
                });
            }
        }
        Node {
            next,
            locks,
            priority: rng.u64(..4),
            heavy: rng.u8(..3) == 0,
            is_join,
        }
    };
    (0..count).map(node).collect()
}

#[test]
fn no_dependency_exclusion_or_limit_is_broken_and_nothing_stalls() {
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let nodes = random_graph(rng);
        let mut schedule = Schedule::new(
            &nodes,
            |task| (task as u64 + seed).is_multiple_of(11),
            false,
        );
        let (mut running, mut resting): (Vec<TaskId>, Vec<TaskId>) = Default::default();
        let heavy = rng.usize(1..4);
        while !schedule.is_finished() {
            let limits = Limits {
                width: rng.usize(1..9),
                heavy,
            };
            while let Some(task) = schedule.start(limits) {
                for (earlier, node) in nodes.iter().enumerate() {
                    for edge in node.next.iter().filter(|edge| edge.task as usize == task) {
                        let state = schedule.states[earlier];
                        let gave_way =
                            !edge.needed && matches!(state, State::Failed | State::Skipped);
                        assert!(
                            state == State::Done || gave_way,
                            "seed {seed}: {task} started with {earlier} {state:?}"
                        );
                    }
                }
                for held in running.iter().flat_map(|&other| &nodes[other].locks) {
                    let clash =
                        |lock: &Lock| lock.table == held.table && !(lock.shared && held.shared);
                    assert!(
                        !nodes[task].locks.iter().any(clash),
                        "seed {seed}: {task} broke an exclusion"
                    );
                }
                running.push(task);
                assert!(running.len() <= limits.width, "seed {seed}: too wide");
                assert!(
                    running.iter().filter(|&&task| nodes[task].heavy).count() <= heavy,
                    "seed {seed}: too heavy"
                );
            }
            assert!(
                !running.is_empty() || !resting.is_empty(),
                "seed {seed}: stalled"
            );
            if running.is_empty() || (!resting.is_empty() && rng.bool()) {
                schedule.retry(resting.swap_remove(rng.usize(..resting.len())));
                continue;
            }
            let task = running.swap_remove(rng.usize(..running.len()));
            let state = [State::Failed, State::Resting, State::Resting]
                .get(rng.usize(..20))
                .copied()
                .unwrap_or(State::Done);
            resting.extend((state == State::Resting).then_some(task));
            schedule.end(task, state);
        }
        for task in schedule.take_skipped() {
            let needs = |(earlier, node): (TaskId, &Node)| {
                schedule.states[earlier] != State::Done
                    && node.next.contains(&Edge {
                        task: task as u32,
                        needed: true,
                    })
            };
            assert!(
                nodes.iter().enumerate().any(needs),
                "seed {seed}: {task} was skipped for nothing"
            );
        }
    }
}

#[test]
fn one_connection_keeps_file_order() {
    for seed in 0..300 {
        let nodes = random_graph(&mut fastrand::Rng::with_seed(seed));
        let mut schedule = Schedule::new(&nodes, |_| false, true);
        let mut order = Vec::new();
        while let Some(task) = schedule.start(Limits { width: 1, heavy: 1 }) {
            order.push(task);
            schedule.end(task, State::Done);
        }
        assert_eq!(
            order,
            (0..nodes.len())
                .filter(|&task| !nodes[task].is_join)
                .collect::<Vec<_>>(),
            "seed {seed}"
        );
    }
}
