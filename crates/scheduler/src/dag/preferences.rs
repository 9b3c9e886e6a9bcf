//! Where each task of a stage would rather run.

use std::collections::BTreeMap;

use super::DagScheduler;
use super::stage::Stage;
use crate::Location;
use crate::context::Context;
use crate::plan::{Then, Trail};
use crate::task::TaskSpec;

/// A reducer with less input than this fetches it from anywhere sooner than a wait for a nearer slot would end.
const BYTES_WORTH_A_WAIT: u64 = 32 << 20;

enum Pull {
    /// A cache or a hint.
    Places(Vec<Location>),
    /// Only the shuffles that this step and partition read.
    Shuffles(usize, u32),
    Nowhere,
}

impl DagScheduler {
    /// A task for each missing partition, and whether their preferences are worth waiting for.
    pub(super) fn place_tasks(&self, cx: &Context, stage: &Stage) -> (Vec<TaskSpec>, bool) {
        let missing = stage.missing(&self.outputs);
        let mut tasks = Vec::with_capacity(missing.len());
        let mut patient = false;
        let mut readers: BTreeMap<usize, (Vec<usize>, Vec<u32>)> = BTreeMap::new();
        let mut trail = Trail::default();
        for (key, partition) in missing {
            let mut preferences = Vec::new();
            match self.pull(cx, stage, partition, &mut trail) {
                Pull::Places(places) => (preferences, patient) = (places, true),
                Pull::Shuffles(step, reducer) if cx.config.reduce_locality => {
                    let (indexes, reducers) = readers.entry(step).or_default();
                    indexes.push(tasks.len());
                    reducers.push(reducer);
                }
                Pull::Shuffles(..) | Pull::Nowhere => {}
            }
            tasks.push(TaskSpec { key, partition, preferences });
        }

        let mut small = Vec::new();
        for (step, (indexes, reducers)) in readers {
            let found = self.outputs.reducer_preferences(stage.plan.steps[step].shuffles(), &reducers, &cx.cluster);
            for (index, preference) in indexes.into_iter().zip(found) {
                if preference.bytes < BYTES_WORTH_A_WAIT {
                    small.push(index);
                } else {
                    patient |= !preference.places.is_empty();
                }
                tasks[index].preferences = preference.places;
            }
        }
        // A set has one timer, so in a set that waits, a small reducer escapes it only by having no preference.
        if patient {
            for index in small {
                tasks[index].preferences.clear();
            }
        }
        (tasks, patient)
    }

    /// The first cache or hint within a task's reach, or failing that the first shuffle.
    fn pull(&self, cx: &Context, stage: &Stage, partition: u32, trail: &mut Trail) -> Pull {
        let mut pull = Pull::Nowhere;
        stage.plan.walk_partitions(stage.step, partition, trail, |number, step, partition| {
            if !step.may_prefer {
                return Then::SkipParents;
            }
            let dataset = &step.dataset;
            let holders = if dataset.cached { self.caches.locations(dataset.id, partition) } else { &[] };
            let staying = holders.iter().copied().filter(|&holder| cx.cluster.is_staying(holder));
            let places: Vec<_> = staying.map(Location::Executor).collect();
            if !places.is_empty() {
                pull = Pull::Places(places);
                return Then::Stop;
            }
            if let Some(hints) = dataset.hints.get(partition as usize).filter(|hints| !hints.is_empty()) {
                pull = Pull::Places(hints.clone());
                return Then::Stop;
            }
            if matches!(pull, Pull::Nowhere) && step.shuffles().next().is_some() {
                pull = Pull::Shuffles(number, partition);
            }
            Then::VisitParents
        });
        pull
    }
}
