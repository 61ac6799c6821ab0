use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::*;

/// Each task waits, then holds the one owner. Times are in microseconds.
#[derive(Clone, Copy, Debug)]
struct Server {
    wait: u64,
    hold: u64,
    /// What each task in flight adds to the hold.
    thrash: u64,
    /// With more in flight than this, every other task conflicts.
    conflicts_above: usize,
}

fn simulate(server: Server, tasks: usize, mut width: Width) -> (u64, Width) {
    let mut now = 0;
    let mut owner_free = 0u64;
    let mut left = tasks;
    let mut flying = BinaryHeap::new();
    let mut rng = fastrand::Rng::with_seed(7);
    loop {
        while left > 0 && flying.len() < width.current() {
            let hold = server.hold + server.thrash * flying.len() as u64;
            owner_free = owner_free.max(now + server.wait) + hold * rng.u64(80..=120) / 100;
            flying.push(Reverse((
                owner_free,
                now,
                flying.len() >= server.conflicts_above && rng.bool(),
            )));
            left -= 1;
        }
        let Some(Reverse((end, start, conflict))) = flying.pop() else {
            return (now, width);
        };
        let time = Duration::from_micros;
        now = end;
        if conflict {
            left += 1;
            width.conflicted(time(start), time(now));
        } else if left > 0 {
            width.finished(
                Sample {
                    started: time(start),
                    busy: time(end - start),
                    work: 1,
                },
                time(now),
            );
        }
    }
}

const PLAIN: Server = Server {
    wait: 0,
    hold: 2000,
    thrash: 0,
    conflicts_above: usize::MAX,
};

#[test]
fn comes_within_15_percent_of_the_best_fixed_width() {
    for server in [
        Server {
            wait: 90_000,
            hold: 10_000,
            ..PLAIN
        },
        Server {
            wait: 100_000,
            hold: 1000,
            ..PLAIN
        },
        Server {
            wait: 20_000,
            ..PLAIN
        },
        Server {
            wait: 500_000,
            hold: 5000,
            ..PLAIN
        },
        Server {
            wait: 4000,
            thrash: 50,
            ..PLAIN
        },
        Server {
            wait: 10_000,
            conflicts_above: 8,
            ..PLAIN
        },
    ] {
        let fixed = [1, 2, 4, 8, 16, 32, 64, 128]
            .map(|width| simulate(server, 5000, Width::fixed(width)).0);
        let best = *fixed.iter().min().unwrap();
        let (auto, _) = simulate(server, 5000, Width::auto(DDL, 128));
        assert!(
            auto as f64 <= best as f64 * 1.15,
            "{server:?}: {auto} against {fixed:?}"
        );
    }
}

#[test]
fn narrows_when_only_latency_grows_or_tasks_conflict() {
    assert!(simulate(PLAIN, 5000, Width::auto(DDL, 128)).1.chosen() <= 8);
    assert!(
        simulate(
            Server {
                wait: 50_000,
                conflicts_above: 4,
                ..PLAIN
            },
            2000,
            Width::auto(DDL, 128)
        )
        .1
        .chosen()
            <= 4
    );
}

#[test]
fn never_passes_the_limit_and_a_fixed_width_stays() {
    let server = Server {
        wait: 500_000,
        hold: 100,
        ..PLAIN
    };
    assert_eq!(simulate(server, 2000, Width::auto(DDL, 40)).1.chosen(), 40);
    assert_eq!(simulate(server, 2000, Width::fixed(3)).1.chosen(), 3);
}

/// A server on which one session loads `CORE_RATE`, and as many can do so at once as it has cores.
#[derive(Clone, Copy, Debug)]
struct Cores(usize);

const CORE_RATE: f64 = 10e6;
/// What each session beyond the cores takes from the whole, in latches and thread switches.
const CONTENTION: f64 = 0.005;

/// Gives the seconds that `chunks` of about a megabyte take.
fn simulate_load(Cores(cores): Cores, chunks: usize, mut width: Width) -> (f64, Width) {
    struct Chunk {
        started: f64,
        bytes: u64,
        bytes_left: f64,
    }
    let mut rng = fastrand::Rng::with_seed(11);
    let mut flying: Vec<Chunk> = Vec::new();
    let mut left = chunks;
    let mut now = 0.0;
    loop {
        while left > 0 && flying.len() < width.current() {
            let bytes = rng.u64(500_000..1_500_000);
            flying.push(Chunk {
                started: now,
                bytes,
                bytes_left: bytes as f64 * (0.85 + 0.3 * rng.f64()),
            });
            left -= 1;
        }
        let sessions = flying.len();
        flying.sort_by(|a, b| b.bytes_left.total_cmp(&a.bytes_left));
        let Some(first) = flying.pop() else {
            return (now, width);
        };
        let slowdown = 1.0 + CONTENTION * sessions.saturating_sub(cores) as f64;
        let rate = CORE_RATE * sessions.min(cores) as f64 / sessions as f64 / slowdown;
        now += first.bytes_left / rate;
        for chunk in &mut flying {
            chunk.bytes_left -= first.bytes_left;
        }
        if left > 0 {
            let sample = Sample {
                started: Duration::from_secs_f64(first.started),
                busy: Duration::from_secs_f64(now - first.started),
                work: first.bytes,
            };
            width.finished(sample, Duration::from_secs_f64(now));
        }
    }
}

#[test]
fn loads_come_within_10_percent_of_the_best_fixed_width_on_2_16_and_64_cores() {
    for cores in [2, 16, 64] {
        // Some 30 seconds of work.
        let chunks = 300 * cores;
        let seconds = |width| simulate_load(Cores(cores), chunks, width).0;
        let fixed = [1, 2, 4, 8, 16, 32, 64].map(|width| seconds(Width::fixed(width)));
        let best = fixed.into_iter().fold(f64::MAX, f64::min);
        let (auto, width) = simulate_load(Cores(cores), chunks, Width::auto(LOADS, 64));
        assert!(
            auto <= best * 1.1,
            "{cores} cores: {auto} against {fixed:?}"
        );
        assert!(
            (cores..=2 * cores).contains(&width.chosen()),
            "{cores} cores: width {}",
            width.chosen()
        );
    }
}

#[test]
fn loads_narrow_again_when_the_server_has_less_to_give() {
    let (_, mut width) = simulate_load(Cores(64), 5000, Width::auto(LOADS, 64));
    assert_eq!(width.chosen(), 64);
    // The next simulation starts its clock at zero.
    width.window = Window::default();
    let (_, width) = simulate_load(Cores(4), 20_000, width);
    assert!(width.chosen() <= 8, "width {}", width.chosen());
}

#[test]
fn a_wide_start_is_still_corrected_either_way() {
    let started_wide = |server| {
        let mut width = Width::auto(DDL, 128);
        width.waited_alone(Duration::ZERO);
        assert_eq!(width.current(), 64);
        simulate(server, 20_000, width).1.chosen()
    };
    let mostly_waits = Server {
        wait: 500_000,
        hold: 100,
        ..PLAIN
    };
    assert_eq!(started_wide(mostly_waits), 128);
    assert!(started_wide(PLAIN) <= 8);
}

#[test]
fn a_slow_first_load_widens_at_once_and_that_is_taken_back_unless_it_pays() {
    let width_after = |bytes_per_second: u64| {
        let time = Duration::from_secs;
        let mut width = Width::auto(LOADS, 64);
        width.still_busy(3_000_000, time(1), time(1));
        assert_eq!(width.current(), 32);
        let sample = Sample {
            started: time(1),
            busy: time(1),
            work: bytes_per_second / 32,
        };
        for _ in 0..32 {
            width.finished(sample, time(2));
        }
        width.current()
    };
    assert_eq!(width_after(10_000_000), 4);
    assert_eq!(width_after(50_000_000), 64);
}
