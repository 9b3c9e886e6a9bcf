//! Fair sharing: which task set is offered the free slots next.
//!
//! The pool with the fewest running tasks goes first, and within a pool the earliest job and then its earliest stage.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use crate::hash::Map;
use crate::{Footprint, JobId, StageId};

/// Jobs that name no pool make up the pool `None`.
pub(crate) type PoolName = Option<Arc<str>>;

/// The earliest job that needs a task set, and that job's pool.
#[derive(Clone)]
pub(crate) struct Priority {
    pub pool: PoolName,
    pub job: JobId,
}

/// A pool's place in line, lowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    running: usize,
    /// When `running` last changed, by [`Pools::clock`]. So equal pools take turns, even if they outnumber the slots.
    since: u64,
}

struct Pool {
    rank: Rank,
    /// The sets that may want slots, in the order in which they are served.
    queue: BTreeSet<(JobId, StageId)>,
}

#[derive(Default)]
pub(super) struct Pools {
    /// Those with a running task or a queued set.
    by_name: Map<PoolName, Pool>,
    /// Those with a queued set.
    line: BTreeMap<Rank, PoolName>,
    /// Counts the ranks that have been given out, so that no two are equal.
    clock: u64,
}

/// How far a round of offers has come. Within a round, ranks only rise.
#[derive(Default)]
pub(super) struct Round {
    /// No pool up to this rank has a set left to serve.
    exhausted: Option<Rank>,
    /// The last set of each pool that has had all that it will take.
    passed: BTreeMap<PoolName, (JobId, StageId)>,
}

impl Round {
    pub fn pass(&mut self, priority: &Priority, stage: StageId) {
        self.passed.insert(priority.pool.clone(), (priority.job, stage));
    }
}

/// The set to serve next.
pub(super) struct Offer {
    pub stage: StageId,
    /// How many tasks it may launch before another pool is due.
    pub quota: usize,
}

impl Pools {
    pub fn enqueue(&mut self, priority: &Priority, stage: StageId) {
        self.change(&priority.pool, |pool| pool.queue.insert((priority.job, stage)));
    }

    /// Returns whether the set was queued.
    pub fn dequeue(&mut self, priority: &Priority, stage: StageId) -> bool {
        self.change(&priority.pool, |pool| pool.queue.remove(&(priority.job, stage)))
    }

    pub fn tasks_launched(&mut self, name: &PoolName, count: usize) {
        let since = self.tick();
        self.change(name, |pool| pool.rank = Rank { running: pool.rank.running + count, since });
    }

    pub fn task_ended(&mut self, name: &PoolName) {
        let since = self.tick();
        self.change(name, |pool| pool.rank = Rank { running: pool.rank.running - 1, since });
    }

    pub fn next_offer(&self, round: &mut Round) -> Option<Offer> {
        let mut line = self.line.range((round.exhausted.map_or(Unbounded, Excluded), Unbounded));
        loop {
            let (&rank, name) = line.next()?;
            let after = round.passed.get(name).map_or(Unbounded, Excluded);
            let Some(&(_, stage)) = self.by_name.get(name)?.queue.range((after, Unbounded)).next() else {
                round.exhausted = Some(rank);
                continue;
            };
            let quota = line.next().map_or(usize::MAX, |(rival, _)| (rival.running - rank.running).max(1));
            return Some(Offer { stage, quota });
        }
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.work += self.line.len() + self.by_name.values().map(|pool| 1 + pool.queue.len()).sum::<usize>();
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Keeps the line in step with a change to a pool, which exists only while it has work.
    fn change<R>(&mut self, name: &PoolName, change: impl FnOnce(&mut Pool) -> R) -> R {
        let rank = Rank { running: 0, since: self.tick() };
        let pool = self.by_name.entry(name.clone()).or_insert(Pool { rank, queue: BTreeSet::new() });
        self.line.remove(&pool.rank);
        let result = change(pool);
        if !pool.queue.is_empty() {
            self.line.insert(pool.rank, name.clone());
        } else if pool.rank.running == 0 {
            self.by_name.remove(name);
        }
        result
    }
}
