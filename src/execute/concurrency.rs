//! `--ddl-concurrency auto`: finds the width by trying others. Pure: time comes in as numbers.
//!
//! With every connection busy, throughput is width over latency. At first the width doubles for as long as
//! that grows, judged on a few tasks, because a restore of 300 tables is over in a few rounds. After that it
//! tries half and double now and then, on longer windows and ever more rarely.

use std::time::Duration;

const START: usize = 16;
/// Probing does not go below this; conflicts can.
const NARROWEST: usize = 4;
/// Until new connections are open, the others have the server to themselves and seem quick.
const WARM_UP: Duration = Duration::from_millis(50);
const RAMP_WINDOW: Duration = Duration::from_millis(100);
const STEADY_WINDOW: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Doubling; with the last width and its throughput.
    Ramp(Option<(usize, f64)>),
    /// Staying for this many more windows.
    Hold(u32),
    /// Trying another width against this one and its throughput.
    Probe(usize, f64),
}

#[derive(Debug)]
pub struct Width {
    current: usize,
    limit: usize,
    adapts: bool,
    phase: Phase,
    /// How many windows the next hold lasts, and which way the next probe goes.
    patience: u32,
    probe_wider: bool,
    opened: Duration,
    samples: usize,
    busy: Duration,
    conflicts: usize,
}

impl Width {
    pub fn fixed(width: usize) -> Width {
        Width {
            current: width,
            adapts: false,
            ..Width::auto(width)
        }
    }

    pub fn auto(limit: usize) -> Width {
        let (opened, busy) = Default::default();
        let phase = Phase::Ramp(None);
        Width {
            current: START.min(limit),
            limit,
            adapts: true,
            phase,
            patience: 1,
            probe_wider: false,
            opened,
            samples: 0,
            busy,
            conflicts: 0,
        }
    }

    pub fn current(&self) -> usize {
        self.current
    }

    /// The width that has proved itself, leaving aside one that is only being tried.
    pub fn chosen(&self) -> usize {
        if let Phase::Probe(width, _) = self.phase {
            width
        } else {
            self.current
        }
    }

    /// The server has room for no more than this.
    pub fn cap(&mut self, limit: usize) {
        self.limit = self.limit.min(limit.max(1));
        self.current = self.current.min(self.limit);
    }

    /// A light task that started at `started` took `busy`, while others were waiting for room.
    pub fn finished(&mut self, started: Duration, busy: Duration, now: Duration) {
        if !self.adapts || started < self.opened || now < self.opened + WARM_UP {
            return;
        }
        self.samples += 1;
        self.busy += busy;
        let enough = match self.phase {
            Phase::Ramp(_) => {
                self.samples >= (self.current / 4).max(8) && now - self.opened >= RAMP_WINDOW
            }
            _ => self.samples >= 3 * self.current && now - self.opened >= STEADY_WINDOW,
        };
        if enough {
            let rate = (self.current * self.samples) as f64 / self.busy.as_secs_f64().max(1e-9);
            self.judge(rate, now);
        }
    }

    /// One DDL statement took this long with nothing beside it.
    pub fn finished_alone(&mut self, busy: Duration, now: Duration) {
        if self.adapts && self.phase == Phase::Ramp(None) {
            self.change(
                self.current,
                Phase::Ramp(Some((1, 1.0 / busy.as_secs_f64().max(1e-9)))),
                now,
            );
        }
    }

    pub fn conflicted(&mut self, started: Duration, now: Duration) {
        self.conflicts += usize::from(started >= self.opened);
        if self.adapts && self.conflicts >= 3.max(self.samples / 8) {
            self.probe_wider = true;
            self.hold((self.current / 2).max(1), now);
        }
    }

    fn judge(&mut self, rate: f64, now: Duration) {
        let (current, wider) = (self.current, (self.current * 2).min(self.limit));
        match self.phase {
            Phase::Ramp(Some((before @ 2.., was))) if rate < was * 1.35 => self.hold(before, now),
            Phase::Ramp(_) if wider == current => self.hold(current, now),
            // Latency has hardly grown, so the server is far from busy.
            Phase::Ramp(Some((before, was)))
                if rate / current as f64 >= 0.8 * was / before as f64 =>
            {
                self.change(wider * 2, Phase::Ramp(Some((current, rate))), now);
            }
            Phase::Ramp(_) => self.change(wider, Phase::Ramp(Some((current, rate))), now),
            Phase::Hold(left @ 2..) => self.change(current, Phase::Hold(left - 1), now),
            Phase::Hold(_) => {
                let narrower = (current / 2).max(NARROWEST.min(current));
                self.probe_wider = (self.probe_wider || narrower == current) && wider != current;
                self.change(
                    if self.probe_wider { wider } else { narrower },
                    Phase::Probe(current, rate),
                    now,
                );
            }
            Phase::Probe(before, was)
                if before != current && rate >= was * if current > before { 1.1 } else { 0.98 } =>
            {
                self.change(current, Phase::Hold(1), now);
            }
            Phase::Probe(before, _) => {
                self.probe_wider = !self.probe_wider;
                self.hold(before, now);
            }
        }
    }

    fn hold(&mut self, width: usize, now: Duration) {
        self.patience = (self.patience * 2).min(32);
        self.change(width, Phase::Hold(self.patience), now);
    }

    fn change(&mut self, width: usize, phase: Phase, now: Duration) {
        (self.current, self.phase, self.opened) = (width.min(self.limit), phase, now);
        (self.samples, self.busy, self.conflicts) = (0, Duration::ZERO, 0);
    }
}

#[cfg(test)]
mod tests {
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
        let (mut now, mut owner_free, mut left) = (0, 0u64, tasks);
        let (mut flying, mut rng) = (BinaryHeap::new(), fastrand::Rng::with_seed(7));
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
                width.finished(time(start), time(end - start), time(now));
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
            let (best, (auto, _)) = (
                *fixed.iter().min().unwrap(),
                simulate(server, 5000, Width::auto(128)),
            );
            assert!(
                auto as f64 <= best as f64 * 1.15,
                "{server:?}: {auto} against {fixed:?}"
            );
        }
    }

    #[test]
    fn narrows_when_only_latency_grows_or_tasks_conflict() {
        assert!(simulate(PLAIN, 5000, Width::auto(128)).1.chosen() <= 8);
        assert!(
            simulate(
                Server {
                    wait: 50_000,
                    conflicts_above: 4,
                    ..PLAIN
                },
                2000,
                Width::auto(128)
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
        assert_eq!(simulate(server, 2000, Width::auto(40)).1.chosen(), 40);
        assert_eq!(simulate(server, 2000, Width::fixed(3)).1.chosen(), 3);
    }
}
