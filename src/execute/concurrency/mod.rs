//! `--ddl-concurrency auto` and `--load-concurrency auto`: finds the width, the number of tasks in flight, by
//! trying others. It is pure: times come in as durations since the start of the run.

use std::time::Duration;

/// What differs between the kinds of work whose width is controlled.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    initial_width: usize,
    /// The ramp's first step goes wide enough for this much work a second, at the pace that one connection has shown.
    first_aim: f64,
    /// A window of the ramp has a sample for every so many connections, and at least so many.
    ramp_connections_per_sample: usize,
    ramp_min_samples: usize,
}

/// Light tasks mostly wait, and their times vary widely.
pub const DDL: Tuning = Tuning {
    initial_width: 16,
    first_aim: 0.0,
    ramp_connections_per_sample: 4,
    ramp_min_samples: 8,
};
/// Each chunk of rows keeps a core of the server busy, and is long enough to be a fair sample. A window lasts
/// as long as a chunk, so where connections are slow the ramp has few to spend.
pub const LOADS: Tuning = Tuning {
    initial_width: 4,
    first_aim: 64e6,
    // On a busy server, the first chunks to end are only the lucky ones.
    ramp_connections_per_sample: 1,
    ramp_min_samples: 4,
};

/// The width to start with if one DDL statement alone is slow. The server cannot be busy with that for so long.
const WIDTH_FOR_WAITING: usize = 64;
/// Probing does not go below this width. Conflicts can.
const NARROWEST_PROBE: usize = 4;

/// Tasks that end this early in a window are not counted. Until new connections are open, the others have
/// the server to themselves and seem quick.
const WARM_UP: Duration = Duration::from_millis(50);
/// While ramping up, a window lasts at least this long.
const RAMP_WINDOW: Duration = Duration::from_millis(100);
/// After that, a window lasts at least this long, and has several samples for each connection.
const STEADY_WINDOW: Duration = Duration::from_millis(400);
const STEADY_SAMPLES_PER_CONNECTION: usize = 3;
/// The most windows between two probes.
const LONGEST_HOLD: u32 = 32;

/// A step of the ramp must multiply throughput by this. Its short windows are too noisy to trust less.
const RAMP_MIN_GAIN: f64 = 1.35;
/// If each connection keeps this share of its throughput, latency has hardly grown and the server is far
/// from busy. The ramp then takes two steps at once.
const UNSATURATED_SHARE: f64 = 0.8;
/// A wider probe is kept if it multiplies throughput by this, since more connections have to earn their cost.
const WIDER_MIN_GAIN: f64 = 1.1;
/// A narrower probe is kept if it retains this share of the throughput.
const NARROWER_MIN_SHARE: f64 = 0.98;

/// The width halves when a window has this many conflicts, and also one for every so many samples.
const MIN_CONFLICTS: usize = 3;
const SAMPLES_PER_CONFLICT: usize = 8;

/// Keeps a division by a measured time finite.
const SHORTEST_SECONDS: f64 = 1e-9;

/// One task that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub started: Duration,
    pub busy: Duration,
    /// Its bytes if it loads rows, and 1 if it is light.
    pub work: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Measurement {
    width: usize,
    /// Work per second.
    throughput: f64,
}

impl Measurement {
    /// From tasks that did `work` and took `busy` in all, with `width` in flight.
    fn new(width: usize, work: u64, busy: Duration) -> Measurement {
        let throughput = width as f64 * work as f64 / busy.as_secs_f64().max(SHORTEST_SECONDS);
        Measurement { width, throughput }
    }

    fn per_connection(self) -> f64 {
        self.throughput / self.width as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Doubling for as long as it pays.
    Ramp { previous: Option<Measurement> },
    /// Staying at one width.
    Hold { windows_left: u32 },
    /// Trying another width for one window.
    Probe { baseline: Measurement },
}

/// What has been seen since the width or the phase last changed.
#[derive(Debug, Default)]
struct Window {
    opened: Duration,
    samples: usize,
    work: u64,
    /// The sum of the samples' latencies.
    busy: Duration,
    conflicts: usize,
}

/// The controller. It climbs towards the width with the highest throughput, one window of samples at a time.
///
/// With every connection busy, throughput is the width divided by the mean latency, so a few finished tasks
/// are enough to estimate it. That matters, because a restore of 300 tables is over in a few rounds.
///
/// 1. Ramp: the width doubles after each short window, until a step gains too little and is taken back.
/// 2. Hold: the width stays for some longer windows.
/// 3. Probe: one window runs at half or double the width. If that does better it is kept, and the next probe
///    soon goes further the same way. If not, the next goes the other way, after a hold twice as long.
///
/// In any phase, frequent conflicts halve the width at once.
#[derive(Debug)]
pub struct Width {
    tuning: Tuning,
    current: usize,
    limit: usize,
    adapts: bool,
    phase: Phase,
    window: Window,
    /// How many windows the last hold after a setback lasted.
    hold_windows: u32,
    probe_wider: bool,
}

impl Width {
    /// A width that only [`Width::cap`] changes.
    pub fn fixed(width: usize) -> Width {
        Width {
            current: width,
            adapts: false,
            ..Width::auto(DDL, width)
        }
    }

    /// A width that adapts, and never passes `limit`.
    pub fn auto(tuning: Tuning, limit: usize) -> Width {
        Width {
            tuning,
            current: tuning.initial_width.min(limit),
            limit,
            adapts: true,
            phase: Phase::Ramp { previous: None },
            window: Window::default(),
            hold_windows: 1,
            probe_wider: false,
        }
    }

    /// How many tasks may be in flight now.
    pub fn current(&self) -> usize {
        self.current
    }

    /// The most that it may ever be.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The width that has proved itself, leaving aside one that is only being probed.
    pub fn chosen(&self) -> usize {
        match self.phase {
            Phase::Probe { baseline } => baseline.width,
            Phase::Ramp { .. } | Phase::Hold { .. } => self.current,
        }
    }

    /// Lowers the limit, because the server has room for no more connections than this.
    pub fn cap(&mut self, limit: usize) {
        self.limit = self.limit.min(limit.max(1));
        self.current = self.current.min(self.limit);
    }

    /// Call it only while other tasks are waiting for room, since the estimate assumes that every connection is
    /// in use.
    pub fn finished(&mut self, sample: Sample, now: Duration) {
        let opened = self.window.opened;
        if !self.adapts || sample.started < opened || now < opened + WARM_UP {
            return;
        }
        self.window.samples += 1;
        self.window.work += sample.work;
        self.window.busy += sample.busy;
        if !self.window_is_complete(now) {
            return;
        }

        let measured = Measurement::new(self.current, self.window.work, self.window.busy);
        match self.phase {
            Phase::Ramp { previous } => self.end_ramp_window(previous, measured, now),
            Phase::Hold { windows_left } if windows_left > 1 => {
                let windows_left = windows_left - 1;
                self.open_window(self.current, Phase::Hold { windows_left }, now);
            }
            Phase::Hold { .. } => self.start_probe(measured, now),
            Phase::Probe { baseline } => self.end_probe(baseline, measured, now),
        }
    }

    /// Records that one DDL statement took `busy` with nothing beside it. That gives the first window of the
    /// ramp something to be compared with.
    pub fn finished_alone(&mut self, busy: Duration, now: Duration) {
        if self.has_measured_nothing() {
            let previous = Some(Measurement::new(1, 1, busy));
            self.open_window(self.current, Phase::Ramp { previous }, now);
        }
    }

    /// Records that such a statement is slow, which shows that DDL mostly waits. That takes the place of the ramp.
    pub fn waited_alone(&mut self, now: Duration) {
        if self.has_measured_nothing() {
            self.probe_wider = true;
            self.open_window(WIDTH_FOR_WAITING, Phase::Hold { windows_left: 1 }, now);
        }
    }

    /// Records that the first task has not done `work` in `busy`. That bounds the throughput, so the ramp need not wait
    /// for the task's end. Its next step is kept only if it beats the bound.
    pub fn still_busy(&mut self, work: u64, busy: Duration, now: Duration) {
        if self.has_measured_nothing() && self.window.samples == 0 {
            self.end_ramp_window(None, Measurement::new(self.current, work, busy), now);
        }
    }

    fn has_measured_nothing(&self) -> bool {
        self.adapts && self.phase == (Phase::Ramp { previous: None })
    }

    /// Records that a task that started at `started` met a deadlock or another conflict.
    pub fn conflicted(&mut self, started: Duration, now: Duration) {
        if started >= self.window.opened {
            self.window.conflicts += 1;
        }
        let too_many = MIN_CONFLICTS.max(self.window.samples / SAMPLES_PER_CONFLICT);
        if self.adapts && self.window.conflicts >= too_many {
            self.probe_wider = true;
            self.hold((self.current / 2).max(1), now);
        }
    }

    fn window_is_complete(&self, now: Duration) -> bool {
        let length = now - self.window.opened;
        let samples = self.window.samples;
        if let Phase::Ramp { .. } = self.phase {
            let wanted = (self.current / self.tuning.ramp_connections_per_sample)
                .max(self.tuning.ramp_min_samples);
            samples >= wanted && length >= RAMP_WINDOW
        } else {
            samples >= STEADY_SAMPLES_PER_CONNECTION * self.current && length >= STEADY_WINDOW
        }
    }

    fn doubled(&self) -> usize {
        (self.current * 2).min(self.limit)
    }

    fn end_ramp_window(
        &mut self,
        previous: Option<Measurement>,
        measured: Measurement,
        now: Duration,
    ) {
        // One statement that ran alone is too little evidence to go back to a width of 1.
        if let Some(previous) = previous
            && previous.width > 1
            && measured.throughput < previous.throughput * RAMP_MIN_GAIN
        {
            self.hold(previous.width, now);
            return;
        }
        let mut next = self.doubled();
        if next == self.current {
            self.hold(self.current, now);
            return;
        }
        match previous {
            None => {
                let wanted = (self.tuning.first_aim / measured.per_connection()) as usize;
                next = next.max(wanted.min(self.limit).next_power_of_two());
            }
            Some(previous)
                if measured.per_connection() >= UNSATURATED_SHARE * previous.per_connection() =>
            {
                next *= 2
            }
            Some(_) => {}
        }
        let previous = Some(measured);
        self.open_window(next, Phase::Ramp { previous }, now);
    }

    fn start_probe(&mut self, baseline: Measurement, now: Duration) {
        let wider = self.doubled();
        let narrower = (self.current / 2).max(NARROWEST_PROBE.min(self.current));
        if wider == self.current {
            self.probe_wider = false;
        } else if narrower == self.current {
            self.probe_wider = true;
        }
        let width = if self.probe_wider { wider } else { narrower };
        self.open_window(width, Phase::Probe { baseline }, now);
    }

    fn end_probe(&mut self, baseline: Measurement, measured: Measurement, now: Duration) {
        let required = if measured.width > baseline.width {
            WIDER_MIN_GAIN
        } else {
            NARROWER_MIN_SHARE
        };
        if measured.width != baseline.width && measured.throughput >= baseline.throughput * required
        {
            self.open_window(measured.width, Phase::Hold { windows_left: 1 }, now);
        } else {
            self.probe_wider = !self.probe_wider;
            self.hold(baseline.width, now);
        }
    }

    /// Settles on `width` for twice as long as the last time.
    fn hold(&mut self, width: usize, now: Duration) {
        self.hold_windows = (self.hold_windows * 2).min(LONGEST_HOLD);
        let windows_left = self.hold_windows;
        self.open_window(width, Phase::Hold { windows_left }, now);
    }

    fn open_window(&mut self, width: usize, phase: Phase, now: Duration) {
        self.current = width.min(self.limit);
        self.phase = phase;
        self.window = Window {
            opened: now,
            ..Window::default()
        };
    }
}

#[cfg(test)]
mod tests;
