//! Operators that fold the values of each key.

use std::hash::Hash;

use firesteel_scheduler::Rerun;

use crate::graph::Site;
use crate::{Data, Rdd, spill};

impl<K: Data + Hash + Eq, V: Data> Rdd<(K, V)> {
    /// Merges the values of each key with `f`, which must not care about their order or grouping. Values are merged
    /// before the shuffle too, so little crosses the network.
    #[track_caller]
    pub fn reduce_by_key<F: Fn(V, V) -> V + Send + Sync + 'static>(&self, f: F) -> Self {
        let f = captures_nothing!(f: F, "put them in the values");
        let site = Site::of("reduce_by_key");
        let router = self.grouping_router(&site);
        let mut gathered = self.clone();
        if !self.is_routed_by(&router) {
            let partial = self.narrow(&site, Rerun::Unordered, (), move |_, step, input| {
                Ok(spill::combine_partly(&step.task, input, |value| value, move |a, b| f(a, b)))
            });
            gathered = partial.route(&site, router);
        }
        let merged = gathered.narrow(&site, Rerun::Unordered, (), move |_, step, input| {
            spill::combine(&step.task, input, move |a, b| f(a, b))
        });
        merged.partitioned_like(&gathered)
    }
}
