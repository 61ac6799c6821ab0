//! How many tasks of each weight may run. One controller follows the light tasks, and another the loads.

use std::time::Duration;

use super::concurrency::{DDL, LOADS, Sample, Width};
use super::schedule::{Limits, Schedule};
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::graph::Weight;

/// The widest that `--load-concurrency auto` goes.
const MOST_LOADS: usize = 64;
/// It also stays so narrow that the loads' statements fit into this much memory. Each is held as it was read,
/// as a request or as fields, and in several forms by the driver.
const MEMORY_FOR_LOADS: u64 = 320 << 20;
const COPIES_OF_A_STATEMENT: u64 = 5;
/// It allows this many of either heavy kind in any case.
const FEWEST_HEAVY: usize = 4;
/// Index builds give no samples, and each takes several threads and sort buffers on the server. So `auto` allows one
/// for so many loads.
const LOADS_PER_BUILD: usize = 4;
/// A load that is slower than this many bytes a second is not waited for, to choose the next width.
const SLOW_LOAD: u32 = 3_000_000;

pub struct Widths {
    light: Width,
    loads: Width,
    /// With a fixed `--load-concurrency`, builds and loads share that number alike.
    builds_are_rationed: bool,
    first_load: FirstLoad,
}

#[derive(Clone, Copy)]
enum FirstLoad {
    NotStarted,
    Running {
        since: Duration,
        bytes: u64,
    },
    /// It has ended, or has proved slow.
    Judged,
}

impl Widths {
    pub fn new(options: &Options, pool_size: usize, plan: &Plan) -> Widths {
        let fixed_loads = options.fixed_load_concurrency();
        Widths {
            light: match options.ddl_concurrency {
                Some(_) => Width::fixed(pool_size),
                None => Width::auto(DDL, pool_size),
            },
            loads: match fixed_loads {
                Some(loads) => Width::fixed(loads.get().min(pool_size)),
                None => Width::auto(LOADS, loads_that_fit(plan).min(pool_size)),
            },
            builds_are_rationed: fixed_loads.is_none(),
            first_load: FirstLoad::NotStarted,
        }
    }

    pub fn limits(&self) -> Limits {
        let heavy = self.loads.current();
        let mut builds = heavy;
        if self.builds_are_rationed {
            builds = (self.loads.chosen() / LOADS_PER_BUILD).max(FEWEST_HEAVY);
        }
        Limits {
            all: self.light.limit(),
            light: self.light.current(),
            heavy,
            builds,
        }
    }

    /// The widths that have proved themselves, for light tasks and for loads.
    pub fn chosen(&self) -> (usize, usize) {
        (self.light.chosen(), self.loads.chosen())
    }

    /// The server has room for no more connections than this.
    pub fn cap(&mut self, limit: usize) {
        self.light.cap(limit);
        self.loads.cap(limit);
    }

    /// Records that the journal's `CREATE TABLE` took `busy` with nothing beside it.
    pub fn created_journal(&mut self, busy: Duration, now: Duration) {
        self.light.finished_alone(busy, now);
    }

    pub fn journal_is_slow(&mut self, now: Duration) {
        self.light.waited_alone(now);
    }

    pub fn load_starts(&mut self, bytes: u64, now: Duration) {
        if let FirstLoad::NotStarted = self.first_load {
            self.first_load = FirstLoad::Running { since: now, bytes };
        }
    }

    pub fn load_ends(&mut self) {
        self.first_load = FirstLoad::Judged;
    }

    pub fn time_until_load_is_slow(&self, now: Duration) -> Duration {
        match self.first_load {
            FirstLoad::Running { since, bytes } => {
                (since + Duration::from_secs(bytes) / SLOW_LOAD).saturating_sub(now)
            }
            FirstLoad::NotStarted | FirstLoad::Judged => Duration::MAX,
        }
    }

    pub fn widen_if_load_is_slow(&mut self, schedule: &Schedule, now: Duration) {
        if let FirstLoad::Running { since, bytes } = self.first_load
            && self.time_until_load_is_slow(now).is_zero()
        {
            self.first_load = FirstLoad::Judged;
            if schedule.has_backlog(Weight::Load) {
                self.loads.still_busy(bytes, now - since, now);
                log::debug!(
                    "the first load is slow; load width {}",
                    self.loads.current()
                );
            }
        }
    }

    /// For a task that has ended while others of its weight were waiting for room.
    pub fn finished(&mut self, weight: Weight, sample: Sample, now: Duration) {
        let (name, width, sample) = match weight {
            Weight::Light => ("width", &mut self.light, Sample { work: 1, ..sample }),
            Weight::Load => ("load width", &mut self.loads, sample),
            Weight::Build | Weight::None => return,
        };
        let before = width.current();
        width.finished(sample, now);
        if width.current() != before {
            log::debug!("{name} {before} -> {}", width.current());
        }
    }

    pub fn conflicted(&mut self, weight: Weight, started: Duration, now: Duration) {
        match weight {
            Weight::Light | Weight::None => self.light.conflicted(started, now),
            Weight::Load | Weight::Build => self.loads.conflicted(started, now),
        }
    }
}

fn loads_that_fit(plan: &Plan) -> usize {
    let mut longest_statement = 1;
    for task in &plan.tasks {
        for part in task.parts() {
            if let Some(source) = part.source()
                && source.statements == 1
            {
                longest_statement = longest_statement.max(u64::from(source.bytes));
            }
        }
    }
    let loads = MEMORY_FOR_LOADS / (COPIES_OF_A_STATEMENT * longest_statement);
    (loads as usize).clamp(FEWEST_HEAVY, MOST_LOADS)
}
