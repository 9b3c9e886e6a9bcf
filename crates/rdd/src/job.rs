//! Runs an action: one function over some partitions of a dataset, whose results come to the driver.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Job, Result, Task, TaskError, TaskOutput, TaskResult, codec};
use firesteel_scheduler::{Rerun, Target};

use crate::batches::Batches;
use crate::graph::{Node, Shape, Site};
use crate::plan::{Recipe, Step};
use crate::{Data, Lineage, Rdd, job_group};

/// Which partitions a job computes, and what for.
pub enum Scope {
    All,
    Some(Vec<u32>),
    /// All, to learn something for planning. Accumulators wait for the job that computes the data in earnest.
    Probe,
    /// All, for effects that cannot be taken back.
    SideEffects,
}

/// Fails if a task has more than it may send to the driver.
pub fn check_result_size(result: &[u8], task: &Task) -> TaskResult<()> {
    let limit = task.settings().max_result_size;
    if limit > 0 && result.len() as u64 > limit {
        return Err(TaskError::fatal(format!(
            "its result is larger than spark.driver.maxResultSize ({limit} bytes); save it to files, or raise that"
        )));
    }
    Ok(())
}

impl<T: Data> Rdd<T> {
    /// Runs `action` on some partitions, and gives the bytes that each returns. `action` captures only [`Code`].
    pub(crate) fn run_raw<S: Data>(
        &self,
        site: &Site,
        scope: Scope,
        state: &S,
        action: impl Fn(&Arc<S>, &Step, Batches<T>) -> TaskResult<Bytes> + Send + Sync + 'static,
    ) -> Result<Vec<Bytes>> {
        self.driver.submit(self.job(site, scope, state, action)?).wait()
    }

    /// The job that [`run_raw`](Self::run_raw) submits.
    pub(crate) fn job<S: Data>(
        &self,
        site: &Site,
        scope: Scope,
        state: &S,
        action: impl Fn(&Arc<S>, &Step, Batches<T>) -> TaskResult<Bytes> + Send + Sync + 'static,
    ) -> Result<Job> {
        let node = self.node.clone()?;
        let action = Code::new(action);
        let recipe = Recipe::new(state, move |state, step| action(state, step, step.input(0)?).map(TaskOutput::Result));
        let action = Node::new(&self.driver, site, Shape::like(&node, Rerun::LikeInput), recipe?)?;
        let mut lineage = Lineage::default();
        node.add_to(&mut lineage);
        lineage.set_result_stage(move || action.payload());
        Ok(Job {
            plan: None,
            name: Arc::clone(&site.0),
            lineage: lineage.datasets(),
            is_probe: matches!(scope, Scope::Probe),
            target: Target::Result {
                dataset: node.dataset.id,
                // Nothing is done with a result until all have come, so the scheduler may take them back.
                revocable: !matches!(scope, Scope::SideEffects),
                partitions: if let Scope::Some(some) = scope { some } else { (0..node.dataset.partitions).collect() },
            },
            group: job_group::current(),
            pool: None,
            properties: Bytes::new(),
            code: Box::new(lineage),
        })
    }

    /// Runs `action` on some partitions, and gives the value that each returns.
    pub(crate) fn run<S: Data, R: Data>(
        &self,
        site: &Site,
        scope: Scope,
        state: &S,
        action: impl Fn(&Arc<S>, &Step, Batches<T>) -> TaskResult<R> + Send + Sync + 'static,
    ) -> Result<Vec<R>> {
        let action = Code::new(action);
        let results = self
            .run_raw(site, scope, state, move |state, step, input| Ok(codec::encode(&action(state, step, input)?)?))?;
        results.iter().map(|bytes| codec::decode(bytes).map_err(|error| site.error(error))).collect()
    }

    /// The records that `select` gives for some partitions, in order. A task stops as soon as it has too many to send.
    pub(crate) fn collect_from<S: Data, I: Iterator<Item: Data>>(
        &self,
        site: &Site,
        scope: Scope,
        state: &S,
        select: impl Fn(&S, Batches<T>) -> I + Send + Sync + 'static,
    ) -> Result<Vec<I::Item>> {
        let select = Code::new(select);
        let results = self.run_raw(site, scope, state, move |state, step, input| {
            let mut bytes = Vec::new();
            for record in select(state, input) {
                codec::encode_into(&mut bytes, &record)?;
                check_result_size(&bytes, &step.task)?;
            }
            Ok(bytes.into())
        })?;
        let mut records = Vec::new();
        for bytes in results {
            records.append(&mut codec::decode_all(&bytes).map_err(|error| site.error(error))?);
        }
        Ok(records)
    }
}
