use fastrand::Rng;

use super::*;
use crate::plan::graph::Edge;

type Nodes = IndexVec<TaskId, Node>;

fn random_graph(rng: &mut Rng) -> Nodes {
    let count = rng.usize(1..60);
    let density = rng.f64() * 0.15;
    let tables = rng.usize(1..10);
    let mut nodes = Nodes::new();
    for id in 0..count {
        let mut node = Node {
            priority: rng.u64(..4),
            weight: match rng.u8(..10) {
                0 => Weight::None,
                1..3 => Weight::Load,
                3 => Weight::Build,
                _ => Weight::Light,
            },
            ..Node::default()
        };
        for task in (id + 1..count).map(TaskId::new) {
            if rng.f64() < density {
                let wait = [Wait::ForSuccess, Wait::ForEnd][rng.usize(..2)];
                node.next.push(Edge { task, wait });
            }
        }
        for table in (0..tables).map(LockId::new) {
            if node.weight != Weight::None && rng.u8(..4) == 0 {
                let mode = [LockMode::Shared, LockMode::Exclusive][rng.usize(..2)];
                node.locks.push(Lock { table, mode });
            }
        }
        nodes.push(node);
    }
    nodes
}

/// How each task that `task` waits for stands.
fn predecessors(schedule: &Schedule, task: TaskId) -> Vec<(State, Wait)> {
    let mut found = Vec::new();
    for (earlier, node) in schedule.nodes.iter_enumerated() {
        for edge in node.next.iter().filter(|edge| edge.task == task) {
            found.push((schedule.entries[earlier].state, edge.wait));
        }
    }
    found
}

fn assert_may_start(schedule: &Schedule, task: TaskId, running: &[TaskId], seed: u64) {
    for (state, wait) in predecessors(schedule, task) {
        let gave_way = wait == Wait::ForEnd && matches!(state, State::Failed | State::Skipped);
        assert!(
            state == State::Done || gave_way,
            "seed {seed}: {task:?} started too early"
        );
    }
    for held in running
        .iter()
        .flat_map(|&other| &schedule.nodes[other].locks)
    {
        for lock in &schedule.nodes[task].locks {
            let is_shared = lock.mode == LockMode::Shared && held.mode == LockMode::Shared;
            assert!(
                lock.table != held.table || is_shared,
                "seed {seed}: {task:?} broke an exclusion"
            );
        }
    }
}

/// Runs tasks with random limits and endings until none can start.
fn run_randomly(schedule: &mut Schedule, rng: &mut Rng, seed: u64) {
    let mut running = Vec::new();
    let mut resting = Vec::new();
    let (light, heavy, builds) = (rng.usize(1..9), rng.usize(1..4), rng.usize(1..4));
    loop {
        let limits = Limits {
            all: rng.usize(1..9),
            light,
            heavy,
            builds,
        };
        while let Some(task) = schedule.start(limits) {
            assert_may_start(schedule, task, &running, seed);
            running.push(task);
            let count = |weight| {
                running
                    .iter()
                    .filter(|&&task| schedule.nodes[task].weight == weight)
                    .count()
            };
            assert!(
                running.len() <= limits.all && count(Weight::Light) <= light,
                "seed {seed}: too wide"
            );
            assert!(
                count(Weight::Load) + count(Weight::Build) <= heavy
                    && count(Weight::Build) <= builds,
                "seed {seed}: too heavy"
            );
        }
        if !resting.is_empty() && (running.is_empty() || rng.bool()) {
            schedule.retry(resting.swap_remove(rng.usize(..resting.len())));
            continue;
        }
        if running.is_empty() {
            return;
        }
        let task = running.swap_remove(rng.usize(..running.len()));
        match rng.u8(..20) {
            0 => schedule.end(task, AttemptEnd::Failed),
            1 | 2 => {
                schedule.end(task, AttemptEnd::Resting);
                resting.push(task);
            }
            _ => schedule.end(task, AttemptEnd::Done),
        }
    }
}

#[test]
fn no_dependency_exclusion_or_limit_is_broken_and_nothing_stalls() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let nodes = random_graph(rng);
        let mut schedule = Schedule::new(&nodes, Order::Priority);
        run_randomly(&mut schedule, rng, seed);
        assert!(schedule.is_finished(), "seed {seed}: stalled");
        for task in schedule.take_skipped() {
            let is_lacking = |&(state, wait): &_| state != State::Done && wait == Wait::ForSuccess;
            assert!(
                predecessors(&schedule, task).iter().any(is_lacking),
                "seed {seed}: {task:?} was skipped for nothing"
            );
        }
    }
}

#[test]
fn all_before_a_cut_off_ends_and_nothing_after_it_runs() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let nodes = random_graph(rng);
        let last = TaskId::new(rng.usize(..nodes.len()));
        let mut schedule = Schedule::new(&nodes, Order::Priority);
        schedule.cut_off_after(last);
        run_randomly(&mut schedule, rng, seed);
        for (task, entry) in schedule.entries.iter_enumerated() {
            let has_run = matches!(entry.state, State::Done | State::Failed);
            if task <= last {
                assert!(
                    has_run || entry.lacks_input,
                    "seed {seed}: {task:?} stalled"
                );
            } else {
                assert!(
                    !has_run || nodes[task].weight == Weight::None,
                    "seed {seed}: {task:?} ran"
                );
            }
        }
    }
}

#[test]
fn one_connection_keeps_file_order() {
    for seed in 0..300 {
        let nodes = random_graph(&mut Rng::with_seed(seed));
        let mut schedule = Schedule::new(&nodes, Order::File);
        let mut started = Vec::new();
        while let Some(task) = schedule.start(Limits {
            all: 1,
            light: 1,
            heavy: 1,
            builds: 1,
        }) {
            started.push(task);
            schedule.end(task, AttemptEnd::Done);
        }
        let mut expected: Vec<TaskId> = nodes.indices().collect();
        expected.retain(|&task| nodes[task].weight != Weight::None);
        assert_eq!(started, expected, "seed {seed}");
    }
}
