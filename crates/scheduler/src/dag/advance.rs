//! Deciding which stages run, which wait, and for what.

use std::collections::BTreeSet;

use super::DagScheduler;
use super::stage::{Stage, StageState};
use crate::context::Context;
use crate::plan::{Then, Trail};
use crate::task::{Gate, TaskSet};
use crate::{Event, ShuffleId, StageId};

impl DagScheduler {
    /// Reviews the marked stages, and starts those that turn out to be ready.
    pub fn advance(&mut self, cx: &mut Context) {
        while let Some(&(_, id)) = self.timers.first().filter(|&&(deadline, _)| deadline <= cx.now) {
            self.timers.pop_first();
            match self.stages.get(&id).map(|stage| &stage.state) {
                Some(StageState::Failed { .. }) => self.resubmit(cx, id, None),
                _ => self.judge_strikes(cx, id),
            }
        }
        // Children come first, since whether a stage is needed depends on them. Nothing starts until the reviews are
        // over, since a later one may roll back its input.
        let mut reviewed = BTreeSet::new();
        while let Some(id) = self.to_review.pop_last() {
            match self.stages.get(&id).map(|stage| &stage.state) {
                Some(StageState::Idle | StageState::Waiting(_)) => self.review_unstarted(cx, id),
                Some(StageState::Running { .. }) => self.review_running(cx, id),
                Some(StageState::Failed { .. } | StageState::AwaitingVerdict { .. }) | None => continue,
            }
            reviewed.insert(id);
        }
        for id in reviewed {
            self.start_if_ready(cx, id);
        }
    }

    /// Marks every stage that has work to do, after input has been lost.
    pub(super) fn review_active_stages(&mut self) {
        let active = self.stages.values().filter(|stage| !matches!(stage.state, StageState::Idle));
        self.to_review.extend(active.map(|stage| stage.id));
    }

    /// Marks a running stage if one of its tasks lacks input that it is not yet waiting for.
    pub(super) fn review_if_lacking(&mut self, id: StageId, partition: u32) {
        let Some(stage) = self.stages.get(&id) else { return };
        let lacking = self.needed_by(stage, self.missing_parents(stage), [partition].into_iter());
        if lacking.into_iter().any(|shuffle| !stage.state.awaits(shuffle)) {
            self.to_review.insert(id);
        }
    }

    fn review_unstarted(&mut self, cx: &mut Context, id: StageId) {
        let Some(stage) = self.stages.get(&id) else { return };
        if !self.is_needed(stage) {
            return self.set_state(cx, id, StageState::Idle, None);
        }
        if let Some(shuffle) = stage.shuffle().filter(|&shuffle| self.outputs.is_indeterminate(shuffle)) {
            if self.outputs.needs_rollback(shuffle) {
                self.roll_back(cx, shuffle);
                self.to_review.insert(id);
                return;
            }
            // All of an indeterminate stage's outputs come from one attempt.
            self.tasks.kill_stage(cx, id);
            self.outputs.discard(shuffle);
        }
        let Some(stage) = self.stages.get(&id) else { return };
        let (costly, mut awaited): (BTreeSet<_>, BTreeSet<_>) =
            self.missing_parents(stage).into_iter().partition(|&parent| self.outputs.needs_rollback(parent));
        // A rollback can fail jobs, so it is put off until nothing else is lacking and a task cannot do without it.
        if awaited.is_empty() && !costly.is_empty() {
            let partitions = stage.missing(&self.outputs).into_iter().map(|(_, partition)| partition);
            awaited = self.needed_by(stage, costly, partitions);
        }
        self.call_for(&awaited);
        self.set_state(cx, id, StageState::Waiting(awaited), None);
    }

    fn review_running(&mut self, cx: &Context, id: StageId) {
        let Some(stage) = self.stages.get(&id) else { return };
        let missing = self.missing_parents(stage);
        let awaited = self.needed_by(stage, missing.clone(), self.tasks.pending_partitions(id));
        let gate = if !awaited.is_empty() {
            Gate::Closed
        } else if !self.needed_by(stage, missing, self.tasks.running_partitions(id)).is_empty() {
            Gate::NoCopies
        } else {
            Gate::Open
        };
        self.tasks.set_gate(cx, id, gate);
        self.call_for(&awaited);
        if let Some(Stage { state: StageState::Running { repairing, .. }, .. }) = self.stages.get_mut(&id) {
            *repairing = awaited;
        }
    }

    fn is_needed(&self, stage: &Stage) -> bool {
        let Some(shuffle) = stage.shuffle() else { return true };
        let awaits = |child| self.stages.get(child).is_some_and(|child: &Stage| child.state.awaits(shuffle));
        !self.outputs.is_complete(shuffle)
            && (stage.children.iter().any(awaits) || self.jobs_ending_in(stage.id).next().is_some())
    }

    /// Marks the idle stages among those that write these shuffles.
    fn call_for(&mut self, shuffles: &BTreeSet<ShuffleId>) {
        for &shuffle in shuffles {
            if let Some(&Stage { id, state: StageState::Idle, .. }) = self.map_stage(shuffle) {
                self.to_review.insert(id);
            }
        }
    }

    pub(super) fn has_all_parents(&self, stage: &Stage) -> bool {
        stage.parents.iter().all(|&parent| self.outputs.is_complete(parent))
    }

    /// A stage's incomplete parents, less those hidden behind a dataset that is cached whole.
    fn missing_parents(&self, stage: &Stage) -> BTreeSet<ShuffleId> {
        if self.has_all_parents(stage) {
            return BTreeSet::new();
        }
        let exposed =
            stage.plan.shuffles_read(stage.step, |step| step.dataset.cached && self.caches.is_whole(step.dataset.id));
        let needed = exposed.into_iter().chain(stage.proven_needs.iter().copied());
        needed.filter(|&parent| !self.outputs.is_complete(parent)).collect()
    }

    /// Those of `candidates` that a task for one of these partitions would read.
    fn needed_by(
        &self,
        stage: &Stage,
        mut candidates: BTreeSet<ShuffleId>,
        mut partitions: impl Iterator<Item = u32>,
    ) -> BTreeSet<ShuffleId> {
        let mut needed = BTreeSet::new();
        let mut trail = Trail::default();
        while !candidates.is_empty()
            && let Some(partition) = partitions.next()
        {
            needed.extend(stage.proven_needs.iter().filter(|shuffle| candidates.remove(shuffle)));
            stage.plan.walk_partitions(stage.step, partition, &mut trail, |_, step, partition| {
                if step.dataset.cached && !self.caches.locations(step.dataset.id, partition).is_empty() {
                    return Then::SkipParents;
                }
                needed.extend(step.shuffles().filter(|shuffle| candidates.remove(shuffle)));
                Then::VisitParents
            });
        }
        needed
    }

    fn start_if_ready(&mut self, cx: &mut Context, id: StageId) {
        let Some(priority) = self.priority(id) else { return };
        let Some(stage) = self.stages.get_mut(&id) else { return };
        if !matches!(&stage.state, StageState::Waiting(awaited) if awaited.is_empty()) {
            return;
        }
        stage.attempts += 1;
        let stage = &self.stages[&id];
        let info = self.stage_info(stage);
        let (tasks, patient) = self.place_tasks(cx, stage);
        self.tasks.submit(cx, TaskSet { stage: id, attempt: info.attempt, kind: info.kind, priority, tasks, patient });
        cx.event(Event::StageSubmitted(info.clone()));
        self.set_state(cx, id, StageState::Running { attempt: info, repairing: BTreeSet::new() }, None);
    }
}
