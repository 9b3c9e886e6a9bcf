//! Plans and runs independent branches at once.
//!
//! ```text
//! Union                  time ->
//!   Aggregate a          stage 1 ======
//!   Aggregate b    =>    stage 2 ==========
//!                        stage 3           ====
//! ```
//!
//! Branches are futures on the statement's own thread. Planning is quick and only the jobs take time, so this needs no
//! other thread, and the thread's log filter and size limit hold for every branch. The first error drops the other
//! branches, which cancels their jobs.

use futures::TryStreamExt;
use futures::future::{LocalBoxFuture, poll_fn, try_join};
use futures::stream::FuturesUnordered;

use super::Planner;
use super::sides::{Side, Sides};
use crate::exec_error::Result;

/// The stack that one level of a plan may need, and what is added when less than that is left.
const RED_ZONE_BYTES: usize = 1 << 20;
const NEW_STACK_BYTES: usize = 16 << 20;

/// A future that may contain itself, to any depth. It is to a future what `#[recursive]` is to a function.
pub fn recursive_future<'f, T>(future: impl Future<Output = T> + 'f) -> LocalBoxFuture<'f, T> {
    let mut future = Box::pin(future);
    Box::pin(poll_fn(move |waker| stacker::maybe_grow(RED_ZONE_BYTES, NEW_STACK_BYTES, || future.as_mut().poll(waker))))
}

impl Planner<'_> {
    fn branch(&self) -> Self {
        Self { runner: self.runner.branch(), ..*self }
    }

    /// Does two steps at once. The first one's stages are listed first.
    pub(super) async fn two_at_once<A, B>(
        &self,
        first: impl AsyncFnOnce(&Self) -> Result<A>,
        second: impl AsyncFnOnce(&Self) -> Result<B>,
    ) -> Result<(A, B)> {
        let branches = [self.branch(), self.branch()];
        let results = try_join(first(&branches[0]), second(&branches[1])).await?;
        branches.iter().for_each(|branch| self.runner.adopt(&branch.runner));
        Ok(results)
    }

    /// Does a step for both sides of a join at once.
    pub(super) async fn both_at_once<R>(&self, step: impl AsyncFn(&Self, Side) -> Result<R>) -> Result<Sides<R>> {
        let left = async |planner: &Self| step(planner, Side::Left).await;
        let right = async |planner: &Self| step(planner, Side::Right).await;
        self.two_at_once(left, right).await.map(|(left, right)| Sides::new(left, right))
    }

    /// Does a step for all the items at once. The results and the stages are in the order of the items.
    pub(super) async fn all_at_once<T, R>(
        &self,
        items: Vec<T>,
        step: impl AsyncFn(&Self, T) -> Result<R>,
    ) -> Result<Vec<R>> {
        let branches: Vec<Self> = items.iter().map(|_| self.branch()).collect();
        let numbered = async |place: usize, item: T| step(&branches[place], item).await.map(|result| (place, result));
        // `try_join_all` would keep a branch's error back until all the branches before it had ended.
        let running: FuturesUnordered<_> =
            items.into_iter().enumerate().map(|(place, item)| numbered(place, item)).collect();
        let mut results: Vec<(usize, R)> = running.try_collect().await?;
        results.sort_unstable_by_key(|&(place, _)| place);
        for branch in &branches {
            self.runner.adopt(&branch.runner);
        }
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
