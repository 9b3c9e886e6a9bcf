//! Brings pairs to the partition of their key: through a shuffle, unless they are there already.

use std::sync::Arc;

use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Result, ShuffleReader, ShuffleWriter, TaskResult, codec};
use firesteel_scheduler::{Rerun, Shuffle, ShuffleId};

use crate::batches::{self, Batches};
use crate::graph::{Node, Parent, Shape, Site};
use crate::partitioner::{Router, ShippedRouter};
use crate::plan::{Recipe, Step};
use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// A shuffle into `reducers` partitions. `deal` gives each record to the writer, and captures only [`Code`].
    pub(crate) fn shuffle<S: Data>(
        &self,
        site: &Site,
        planned: Result<(u32, S)>,
        deal: impl Fn(&S, &Step, Batches<T>, &mut ShuffleWriter) -> TaskResult<()> + Send + Sync + 'static,
    ) -> Self {
        Rdd::new(&self.driver, site, self.map_stage(site, planned, deal), read)
    }

    /// The first half of a [shuffle](Self::shuffle), and the shape of the dataset that reads it.
    pub(crate) fn map_stage<S: Data>(
        &self,
        site: &Site,
        planned: Result<(u32, S)>,
        deal: impl Fn(&S, &Step, Batches<T>, &mut ShuffleWriter) -> TaskResult<()> + Send + Sync + 'static,
    ) -> Result<(Shape, ShuffleId)> {
        let deal = Code::new(deal);
        planned.and_then(|(reducers, state)| {
            let parent = self.node.clone()?;
            let (id, lease) = self.driver.new_shuffle();
            let write = Recipe::new(&(id, reducers, state), move |state, step| {
                let (shuffle, reducers, state) = &**state;
                let mut writer = ShuffleWriter::new(&step.task, *shuffle, *reducers);
                deal(state, step, step.input(0)?, &mut writer)?;
                writer.finish()
            })?;
            let shape = Shape { leases: vec![Box::new(lease)], ..Shape::like(&parent, Rerun::LikeInput) };
            let writer = Node::new(&self.driver, site, shape, write)?;
            let shuffle = Shuffle { id, name: Arc::clone(&site.0), parent: parent.dataset.id, reducers };
            Ok((Shape { parents: vec![Parent::Shuffle(writer, shuffle)], ..Shape::source(reducers as usize) }, id))
        })
    }
}

fn read<T: Data>(shuffle: &Arc<ShuffleId>, step: &Step) -> TaskResult<Batches<T>> {
    let blocks = ShuffleReader::open(&step.task, **shuffle, step.partition)?;
    Ok(batches::decode(&step.task, blocks))
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// Whether the keys are already where `router` would put them.
    pub(crate) fn is_routed_by(&self, router: &Result<Arc<Router<K>>>) -> bool {
        matches!((self.router(), router), (Some(own), Ok(router)) if own.same_as(router))
    }

    /// The same pairs, partitioned by `router`.
    pub(crate) fn route(&self, site: &Site, router: Result<Arc<Router<K>>>) -> Self {
        if self.is_routed_by(&router) {
            return self.clone().routed_by(router);
        }
        let planned = router.clone().map(|router| (router.partitions, router.ship()));
        let shuffled = self.shuffle(site, planned, |router: &ShippedRouter<K>, _, input, writer| {
            let route = router.open()?;
            for batch in input {
                for pair in &batch? {
                    writer.write(route(&pair.0)?, |buffer| Ok(codec::encode_into(buffer, pair)?))?;
                }
            }
            Ok(())
        });
        shuffled.routed_by(router)
    }
}
