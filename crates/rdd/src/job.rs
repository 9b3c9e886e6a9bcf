//! Runs an action: one function over some partitions of a dataset, whose results come to the driver.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::shipping::Code;
use firesteel_runtime::{Job, JobCode, Payload, Result, TaskError, TaskOutput, TaskResult, codec};
use firesteel_scheduler::{Rerun, ShuffleId, Target, TaskKind};

use crate::batches::Batches;
use crate::graph::{Node, Shape, Site};
use crate::plan::{Recipe, Step};
use crate::{Data, Rdd, job_group};

/// Which partitions a job computes, and what for.
pub enum Scope {
    All,
    Some(Range<u32>),
    /// All, to learn something for planning. Accumulators wait for the job that computes the data in earnest.
    Probe,
    /// All, for effects that cannot be taken back.
    SideEffects,
}

/// The last step of each of a job's stages.
struct Ends {
    action: Arc<Node>,
    writers: HashMap<ShuffleId, Arc<Node>>,
}

impl JobCode for Ends {
    fn payload(&self, kind: TaskKind) -> Option<Result<Payload>> {
        match kind {
            TaskKind::Result(_) => Some(self.action.payload()),
            TaskKind::ShuffleMap(shuffle) => self.writers.get(&shuffle).map(Node::payload),
        }
    }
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
        let node = self.node.clone()?;
        let action = Code::new(action);
        let recipe = Recipe::new(state, move |state, step| action(state, step, step.input(0)?).map(TaskOutput::Result));
        let action = Node::new(&self.driver, site, Shape::like(&node, Rerun::LikeInput), recipe?)?;
        let lineage = node.lineage();
        let parents = lineage.iter().flat_map(|node| node.parents());
        let writers = parents.filter_map(|(writer, shuffle)| Some((shuffle?.id, Arc::clone(writer)))).collect();
        let job = Job {
            plan: None,
            name: Arc::clone(&site.0),
            lineage: lineage.iter().map(|node| node.described()).collect(),
            is_probe: matches!(scope, Scope::Probe),
            target: Target::Result {
                dataset: node.dataset.id,
                // Nothing is done with a result until all have come, so the scheduler may take them back.
                revocable: !matches!(scope, Scope::SideEffects),
                partitions: if let Scope::Some(range) = scope { range } else { 0..node.dataset.partitions }.collect(),
            },
            group: job_group::current(),
            pool: None,
            code: Box::new(Ends { action, writers }),
        };
        self.driver.submit(job).wait()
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
            let limit = step.task.settings().max_result_size;
            for record in select(state, input) {
                codec::encode_into(&mut bytes, &record)?;
                if limit > 0 && bytes.len() as u64 > limit {
                    let problem = format!("its result is larger than spark.driver.maxResultSize ({limit} bytes); save it to files, or raise that");
                    return Err(TaskError::fatal(problem));
                }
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
