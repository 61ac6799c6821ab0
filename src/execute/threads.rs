//! The rayon pools that work runs on. No other file imports rayon.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rayon::{Scope, ThreadBuilder, ThreadPoolBuilder};

use crate::db::mutex::lock;
use crate::db::threads::cannot_start_thread;
use crate::error::{Problem, Result};

/// The threads that run a restore's tasks.
///
/// An idle rayon thread spins over every other thread's queue before it sleeps, which in a pool of 128
/// costs more than a small table does. So threads start only when they are needed, and each then takes its
/// jobs from one channel.
pub struct WorkerThreads<'a, 'scope, Job, Outcome> {
    scope: &'a Scope<'scope>,
    work: &'scope (dyn Fn(Job) -> Outcome + Sync),
    unstarted: Vec<ThreadBuilder>,
    started: usize,
    job_sender: Sender<Job>,
    job_receiver: Receiver<Job>,
    outcome_sender: Sender<Outcome>,
}

/// Runs `coordinate` on this thread. It gets up to `size` worker threads, which call `work` for each job,
/// and the channel on which their outcomes arrive. Every job that it submits ends before this returns.
pub fn with_worker_threads<'scope, Job: Send + 'scope, Outcome: Send + 'scope, T>(
    size: usize,
    work: &'scope (dyn Fn(Job) -> Outcome + Sync),
    coordinate: impl FnOnce(&mut WorkerThreads<'_, 'scope, Job, Outcome>, &Receiver<Outcome>) -> T,
) -> Result<T> {
    let mut unstarted = Vec::new();
    let pool = ThreadPoolBuilder::new()
        .num_threads(size)
        .spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        })
        .build()
        .map_err(|error| Problem::failed(format!("cannot make a thread pool: {error}")))?;
    let (job_sender, job_receiver) = unbounded();
    let (outcome_sender, outcomes) = unbounded();
    Ok(pool.in_place_scope(|scope| {
        // Dropping this closes the channel of jobs, which lets the threads and so the scope end.
        let mut threads = WorkerThreads {
            scope,
            work,
            unstarted,
            started: 0,
            job_sender,
            job_receiver,
            outcome_sender,
        };
        coordinate(&mut threads, &outcomes)
    }))
}

impl<'scope, Job: Send + 'scope, Outcome: Send + 'scope> WorkerThreads<'_, 'scope, Job, Outcome> {
    /// Hands out a job, which makes `in_flight` in all. If no more threads can start, it waits its turn.
    pub fn submit(&mut self, job: Job, in_flight: usize) -> Result<()> {
        if self.started < in_flight {
            self.start_thread()?;
        }
        self.job_sender
            .send(job)
            .map_err(|_| Problem::failed("the workers have gone"))
    }

    /// Starts one more thread if it can. Failing to is an error only if there is no thread at all.
    fn start_thread(&mut self) -> Result<()> {
        let Some(thread) = self.unstarted.pop() else {
            return Ok(());
        };
        if let Err(error) = std::thread::Builder::new().spawn(|| thread.run()) {
            if self.started == 0 {
                return Err(cannot_start_thread(error));
            }
            self.unstarted.clear();
            return Ok(());
        }
        self.started += 1;

        let work = self.work;
        let jobs = self.job_receiver.clone();
        let outcomes = self.outcome_sender.clone();
        self.scope.spawn(move |_| {
            for job in jobs {
                // The receiver outlives the scope, so this cannot fail.
                let _ = outcomes.send(work(job));
            }
        });
        Ok(())
    }
}

/// Calls `work` for each item on up to `threads` threads, and gives the results in the order of the items.
/// After an error the remaining items are left out.
pub fn map_in_parallel<Item: Sync, Output: Send>(
    threads: usize,
    items: &[Item],
    work: impl Fn(&Item) -> Result<Output> + Sync,
) -> Result<Vec<Output>> {
    let has_failed = AtomicBool::new(false);
    let results = Vec::from_iter(items.iter().map(|_| Mutex::new(None)));
    for_each_position(threads, items.len(), &|position| {
        if !has_failed.load(Ordering::Relaxed) {
            let result = work(&items[position]);
            has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
            *lock(&results[position]) = Some(result);
        }
    })?;
    let results = results.iter().filter_map(|result| lock(result).take());
    results.collect()
}

/// This is not generic, because each copy of the pool and its channels would add some 50 kB to the binary.
fn for_each_position(threads: usize, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
    with_worker_threads(threads, work, |workers, outcomes| {
        for position in 0..count {
            workers.submit(position, position + 1)?;
        }
        for () in outcomes.iter().take(count) {}
        Ok(())
    })?
}
