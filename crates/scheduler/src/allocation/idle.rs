//! The executors that have no task, and which of them have had none for long enough to go.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cache::CacheTracker;
use crate::hash::Map;
use crate::{Allocation, ExecutorId, Footprint, Time};

/// Each set is in order of the time at which its executors fell idle, and an executor is in at most one.
pub(super) struct IdleExecutors {
    timeout: Duration,
    cached_timeout: Option<Duration>,
    since: Map<ExecutorId, Time>,
    /// Within the idle timeout.
    recent: BTreeSet<(Time, ExecutorId)>,
    /// Past it, but kept for their cached partitions.
    caching: BTreeSet<(Time, ExecutorId)>,
    expired: BTreeSet<(Time, ExecutorId)>,
    /// [`CacheTracker::times_emptied`] when `caching` was last checked.
    times_emptied: u64,
}

impl IdleExecutors {
    pub fn new(rule: &Allocation) -> Self {
        Self {
            timeout: rule.idle_timeout,
            cached_timeout: rule.cached_idle_timeout,
            since: Map::default(),
            recent: BTreeSet::new(),
            caching: BTreeSet::new(),
            expired: BTreeSet::new(),
            times_emptied: 0,
        }
    }

    /// Notes since when an executor has been idle, or with `None` that it is busy or leaving.
    pub fn set(&mut self, executor: ExecutorId, since: Option<Time>) {
        if let Some(before) = self.since.remove(&executor) {
            for set in [&mut self.recent, &mut self.caching, &mut self.expired] {
                set.remove(&(before, executor));
            }
        }
        if let Some(since) = since {
            self.since.insert(executor, since);
            self.recent.insert((since, executor));
        }
    }

    /// Acts on the timeouts that have passed, and returns whether any executor may go.
    pub fn expire(&mut self, now: Time, caches: &CacheTracker) -> bool {
        while let Some(entry @ (_, executor)) = pop_due(&mut self.recent, Some(self.timeout), now) {
            let set = if caches.holds_any(executor) { &mut self.caching } else { &mut self.expired };
            set.insert(entry);
        }
        while let Some(entry) = pop_due(&mut self.caching, self.cached_timeout, now) {
            self.expired.insert(entry);
        }
        if std::mem::replace(&mut self.times_emptied, caches.times_emptied()) != self.times_emptied {
            self.expired.extend(self.caching.extract_if(.., |&(_, executor)| !caches.holds_any(executor)));
        }
        !self.expired.is_empty()
    }

    /// Of those that may go, the one that has been idle longest.
    pub fn pop_expired(&mut self) -> Option<ExecutorId> {
        let (_, executor) = self.expired.pop_first()?;
        self.since.remove(&executor);
        Some(executor)
    }

    pub fn deadline(&self) -> Option<Time> {
        first_due(&self.recent, Some(self.timeout))
            .into_iter()
            .chain(first_due(&self.caching, self.cached_timeout))
            .min()
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.cluster += self.since.len() + self.recent.len() + self.caching.len() + self.expired.len();
    }
}

fn first_due(set: &BTreeSet<(Time, ExecutorId)>, timeout: Option<Duration>) -> Option<Time> {
    Some(set.first()?.0 + timeout?)
}

fn pop_due(set: &mut BTreeSet<(Time, ExecutorId)>, timeout: Option<Duration>, now: Time) -> Option<(Time, ExecutorId)> {
    first_due(set, timeout).filter(|&due| due <= now).and_then(|_| set.pop_first())
}
