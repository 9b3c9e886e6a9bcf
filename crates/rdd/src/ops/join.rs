//! Operators that match two datasets by key.

use std::hash::Hash;

use firesteel_scheduler::{Mapping, Rerun};

use crate::batches::adapt;
use crate::graph::{Parent, Shape, Site};
use crate::partitioner::{HashPartitioner, Router};
use crate::{Data, Rdd, spill};

impl<K: Data + Hash + Eq, V: Data> Rdd<(K, V)> {
    /// Every pair of a value here and a value of `other` that have the same key. A side that is already partitioned by
    /// key is not shuffled again.
    #[track_caller]
    pub fn join<W: Data + Clone>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))>
    where
        K: Clone,
        V: Clone,
    {
        let site = Site::of("join");
        let router = match (self.router(), other.router()) {
            (Some(own), Some(others)) => Ok(if others.partitions > own.partitions { others } else { own }),
            (Some(router), None) | (None, Some(router)) => Ok(router),
            (None, None) => self
                .shuffle_width()
                .and_then(|width| Router::new(&site, &HashPartitioner(width.max(other.shuffle_width()?)))),
        };
        let planned = self.route(&site, router.clone()).node.and_then(|left| {
            if !self.driver.is(&other.driver) {
                return Err(site.error("the two datasets belong to different contexts"));
            }
            let mut shape = Shape::like(&left, Rerun::Unordered);
            shape.parents.push(Parent::Narrow(other.route(&site, router.clone()).node?, Mapping::OneToOne));
            Ok((shape, ()))
        });
        let joined = Rdd::new(&self.driver, &site, planned, |_, step| {
            let groups = spill::cogroup::<K, V, W>(&step.task, step.input(0)?, step.input(1)?)?;
            Ok(adapt(&step.task, groups, |batch| {
                batch.filter(|(_, (left, right))| !left.is_empty() && !right.is_empty()).flat_map(
                    |(key, (left, right))| {
                        left.into_iter().flat_map(move |v| {
                            let key = key.clone();
                            right.clone().into_iter().map(move |w| (key.clone(), (v.clone(), w)))
                        })
                    },
                )
            }))
        });
        joined.routed_by(router)
    }
}
