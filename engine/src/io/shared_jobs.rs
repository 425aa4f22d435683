//! Jobs that go on even if nobody waits for them, and that one run does for any number of callers.

use super::{Event, JobQueue, Lane, Permits};
use crate::base::{Error, Result};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

/// Each may hold descriptors and buffers.
const MOST_RUNNING: usize = 4;

/// Of the jobs with one key, at most one runs and one waits. Callers that come meanwhile share the one that
/// waits, so those who time out and call again pile nothing up.
pub(crate) struct SharedJobs<K, T> {
    keys: Arc<Mutex<BTreeMap<K, Jobs<T>>>>,
    running: Arc<Permits>,
}

struct Jobs<T> {
    /// Its one permit is held by the job that runs.
    exclusion: Arc<Permits>,
    waiting: Option<Arc<Outcome<T>>>,
}

struct Outcome<T> {
    result: OnceLock<Result<T>>,
    is_set: Event,
}

/// Answers the callers when it is dropped, which a shard that has ended does without running the job.
struct Answer<T>(Arc<Outcome<T>>);

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        self.0.result.get_or_init(|| Err(Error::closed()));
        self.0.is_set.notify();
    }
}

impl<K, T> Default for SharedJobs<K, T> {
    fn default() -> Self {
        Self { keys: Arc::default(), running: Permits::new(MOST_RUNNING) }
    }
}

impl<K: Ord + Clone + Send + 'static, T: Clone + Send + Sync + 'static> SharedJobs<K, T> {
    /// Gives the outcome of a run that begins after this is first polled.
    pub async fn run<F>(&self, shard: &JobQueue, key: K, job: impl FnOnce(Lane) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let outcome = self.join(shard, key, job);
        loop {
            let is_set = outcome.is_set.listen();
            if let Some(result) = outcome.result.get() {
                return result.clone();
            }
            is_set.await;
        }
    }

    fn join<F>(&self, shard: &JobQueue, key: K, job: impl FnOnce(Lane) -> F) -> Arc<Outcome<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut keys = self.keys.lock();
        let jobs =
            keys.entry(key.clone()).or_insert_with(|| Jobs { exclusion: Permits::new(1), waiting: None });
        if let Some(outcome) = &jobs.waiting {
            return outcome.clone();
        }
        let outcome = Arc::new(Outcome { result: OnceLock::new(), is_set: Event::default() });
        jobs.waiting = Some(outcome.clone());
        let exclusion = jobs.exclusion.clone();
        drop(keys);

        let (keys, running) = (self.keys.clone(), self.running.clone());
        let (job, answer) = (job(shard.lane.clone()), Answer(outcome.clone()));
        shard.send(async move {
            let _permits = (exclusion.acquire().await, running.acquire().await);
            keys.lock().get_mut(&key).expect("a key stays while a job has it").waiting = None;
            let _ = answer.0.result.set(job.await);
            let mut keys = keys.lock();
            if keys[&key].waiting.is_none() {
                keys.remove(&key);
            }
        });
        outcome
    }
}
