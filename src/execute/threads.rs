//! The rayon pool that tasks run on.
//!
//! An idle rayon thread spins over every other thread's queue before it sleeps, which in a pool of 128
//! costs more than a small table does. So threads start only when they are needed, and each then takes its
//! jobs from one channel.

use crossbeam_channel::{Receiver, Sender, unbounded};
use rayon::{Scope, ThreadBuilder, ThreadPoolBuilder};

use crate::error::{Problem, Result};

pub struct Crew<'a, 'scope, Job, Outcome> {
    scope: &'a Scope<'scope>,
    work: &'scope (dyn Fn(Job) -> Outcome + Sync),
    unstarted: Vec<ThreadBuilder>,
    started: usize,
    jobs: (Sender<Job>, Receiver<Job>),
    finished: Sender<Outcome>,
}

/// Runs `lead` on this thread with a crew of up to `size`, and the channel on which their outcomes arrive.
pub fn with_crew<'scope, Job: Send + 'scope, Outcome: Send + 'scope, T>(
    size: usize,
    work: &'scope (dyn Fn(Job) -> Outcome + Sync),
    lead: impl FnOnce(&mut Crew<'_, 'scope, Job, Outcome>, &Receiver<Outcome>) -> T,
) -> Result<T> {
    let mut unstarted = Vec::new();
    let builder = ThreadPoolBuilder::new()
        .num_threads(size)
        .spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        });
    let pool = builder
        .build()
        .map_err(|error| Problem::failed(format!("cannot make a thread pool: {error}")))?;
    let (finished, outcomes) = unbounded();
    Ok(pool.in_place_scope(|scope| {
        lead(
            &mut Crew {
                scope,
                work,
                unstarted,
                started: 0,
                jobs: unbounded(),
                finished,
            },
            &outcomes,
        )
    }))
}

impl<'scope, Job: Send + 'scope, Outcome: Send + 'scope> Crew<'_, 'scope, Job, Outcome> {
    /// Hands out a job, which makes `in_flight` in all. If no more threads can start, it waits its turn.
    pub fn give(&mut self, job: Job, in_flight: usize) -> Result<()> {
        if let Some(thread) = self.unstarted.pop_if(|_| self.started < in_flight) {
            match std::thread::Builder::new().spawn(|| thread.run()) {
                Ok(_) => {
                    let (work, jobs, finished) =
                        (self.work, self.jobs.1.clone(), self.finished.clone());
                    self.scope
                        .spawn(move |_| jobs.iter().for_each(|job| drop(finished.send(work(job)))));
                    self.started += 1;
                }
                Err(error) if self.started == 0 => {
                    return Err(Problem::failed(format!("cannot start a thread: {error}")));
                }
                Err(_) => self.unstarted.clear(),
            }
        }
        self.jobs
            .0
            .send(job)
            .map_err(|_| Problem::failed("the workers have gone"))
    }
}
