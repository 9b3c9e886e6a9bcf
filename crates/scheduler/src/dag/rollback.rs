//! Rolling back an indeterminate shuffle, and everything made from it, so that no result mixes two generations.

use std::collections::BTreeSet;

use super::DagScheduler;
use super::provenance::Product;
use super::stage::{Deliveries, StageKind, StageState};
use crate::context::Context;
use crate::{Command, DatasetId, ShuffleId, StageId};

impl DagScheduler {
    pub(super) fn roll_back(&mut self, cx: &mut Context, origin: ShuffleId) {
        let mut readers = BTreeSet::new();
        let mut caches = Vec::new();
        let mut stack = vec![Product::Shuffle(origin)];
        let mut seen = BTreeSet::from([Product::Shuffle(origin)]);
        while let Some(product) = stack.pop() {
            match product {
                Product::Shuffle(shuffle) => {
                    if !self.outputs.discard(shuffle) {
                        continue;
                    }
                    readers.extend(self.map_stage(shuffle).into_iter().flat_map(|stage| &stage.children));
                }
                Product::Cache(dataset) => caches.push(dataset),
            }
            stack.extend(self.provenance.derived_from(product).filter(|&derived| seen.insert(derived)));
        }

        let origin = self.describe_shuffle(origin);
        for reader in readers {
            self.restart_reader(cx, reader, &origin);
        }
        self.last_rollback = Some(self.tasks.next_task_id());
        self.purge_caches(cx, caches);
    }

    /// Keeps whatever tasks from before the latest rollback have cached of these datasets, or have yet to, from being
    /// read.
    pub(super) fn purge_caches(&mut self, cx: &mut Context, caches: Vec<DatasetId>) {
        let Some(first_valid) = self.last_rollback.filter(|_| !caches.is_empty()) else { return };
        for &dataset in &caches {
            self.caches.start_generation(dataset, first_valid);
        }
        self.drop_caches(cx, caches.iter().copied());
        // A killed task can cache a stale partition at any moment until it ends, and a new task on its executor would
        // read that. Every task that could do so has been killed by now, by the rollback or with its job.
        self.tasks.fence_killed_attempts(first_valid);
        self.tainted.extend(caches);
        self.forget_taint_if_unfenced();
    }

    /// Makes an executor whose fence has lifted safe for new tasks, even if news of what it cached is still on its way.
    pub(super) fn drop_tainted_caches(&mut self, cx: &mut Context) {
        self.drop_caches(cx, self.tainted.clone());
        self.forget_taint_if_unfenced();
    }

    pub(super) fn forget_taint_if_unfenced(&mut self) {
        if !self.tainted.is_empty() && !self.tasks.has_fences() {
            self.tainted.clear();
        }
    }

    /// Takes back all that a stage has done with input that has been discarded.
    fn restart_reader(&mut self, cx: &mut Context, id: StageId, origin: &str) {
        let Some(stage) = self.stages.get_mut(&id) else { return };
        if let StageKind::Result(result) = &mut stage.kind
            && result.delivered.count > 0
        {
            if !result.revocable {
                let problem = format!(
                    " had delivered results when output of {origin} was lost\n  \
                     that stage can give different output when it is run again, and the two must not be mixed\n  \
                     checkpoint or save its input first"
                );
                return self.abort_stage(cx, id, &problem);
            }
            result.delivered = Deliveries::none_of(result.partitions.len());
            cx.command(Command::Retract(result.job));
        }
        if matches!(stage.state, StageState::Running { .. } | StageState::Waiting(_)) {
            self.resubmit(cx, id, Some(&format!("its input was rolled back to {origin}")));
        }
        self.tasks.kill_stage(cx, id);
    }
}
