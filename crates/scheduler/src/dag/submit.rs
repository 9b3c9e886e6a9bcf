//! Accepting a job, and cutting its lineage into stages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::DagScheduler;
use super::job::ActiveJob;
use super::provenance::Product;
use super::stage::{Deliveries, ResultStage, ShuffleMapStage, Stage, StageKind, StageState};
use crate::context::Context;
use crate::map_output::Shape;
use crate::plan::{Plan, PlannedShuffle};
use crate::{Command, Event, JobError, JobOutput, JobSpec, ShuffleId, StageId, Target};

impl DagScheduler {
    pub fn submit(&mut self, cx: &mut Context, spec: JobSpec) {
        let JobSpec { id, name, lineage, target, group, pool } = spec;
        // This is a repeated message. Refusing it would read as the end of the job that is running.
        if self.jobs.contains_key(&id) {
            return;
        }
        if let Some(group) = group.as_ref().filter(|group| self.cancelled_groups.contains(group)) {
            let error = JobError::Cancelled(format!("its group, {group}, had been cancelled"));
            return cx.command(Command::Finish(id, Err(error)));
        }
        let plan = match Plan::new(lineage, &target).and_then(|plan| self.check_against_earlier_jobs(plan)) {
            Ok(plan) => Arc::new(plan),
            Err(problem) => return cx.command(Command::Finish(id, Err(JobError::Invalid(problem)))),
        };
        let last = match target {
            Target::Result { partitions, .. } if partitions.is_empty() => {
                cx.event(Event::JobStart { job: id, name, stages: Vec::new() });
                cx.event(Event::JobEnd(id, Ok(())));
                return cx.command(Command::Finish(id, Ok(JobOutput::Delivered)));
            }
            Target::Result { partitions, revocable, .. } => {
                let parents = plan.shuffles_read(plan.target, |_| false);
                self.create_map_stages(&plan, parents.clone());
                let delivered = Deliveries::none_of(partitions.len());
                let kind = StageKind::Result(ResultStage { job: id, revocable, partitions, delivered });
                self.create_stage(name.clone(), kind, &plan, plan.target, parents)
            }
            Target::MapStage(shuffle) => {
                self.create_map_stages(&plan, vec![shuffle.id]);
                self.map_stages[&shuffle.id]
            }
        };
        let stages = self.ancestry(last);
        let infos = stages.iter().filter_map(|id| self.stages.get(id)).map(|stage| self.stage_info(stage)).collect();
        cx.event(Event::JobStart { job: id, name, stages: infos });
        let cached = self.acquire_caches(cx, &plan);
        self.jobs.insert(id, ActiveJob::new(group, pool, last, stages.clone(), cached));
        for stage in stages {
            self.update_jobs(stage, |jobs| jobs.insert(id));
        }
        self.to_review.insert(last);
        self.finish_jobs_ending_in(cx, last);
    }

    fn check_against_earlier_jobs(&self, plan: Plan) -> Result<Plan, String> {
        for (&id, planned) in &plan.shuffles {
            if self.outputs.shape(id).is_some_and(|known| known != shape(&plan, planned)) {
                let name = &planned.shuffle.name;
                return Err(format!("shuffle {id} ({name}) had other partition counts in an earlier job"));
            }
        }
        for dataset in plan.steps.iter().map(|step| &step.dataset) {
            if self.caches.partitions(dataset.id).is_some_and(|known| known != dataset.partitions) {
                let id = dataset.id;
                let name = &dataset.name;
                return Err(format!("dataset {id} ({name}) had another partition count in an earlier job"));
            }
        }
        Ok(plan)
    }

    /// Gives a stage to each of these shuffles, and to each that they depend on, unless an active job already has.
    fn create_map_stages(&mut self, plan: &Arc<Plan>, mut shuffles: Vec<ShuffleId>) {
        // Ordered by step, which puts parents first.
        let mut new = BTreeMap::new();
        while let Some(id) = shuffles.pop() {
            let Some(planned) = plan.shuffles.get(&id).filter(|_| !self.map_stages.contains_key(&id)) else { continue };
            new.entry((planned.step, id)).or_insert_with(|| {
                let parents = plan.shuffles_read(planned.step, |_| false);
                shuffles.extend(&parents);
                (planned, parents)
            });
        }
        for ((step, id), (planned, parents)) in new {
            self.outputs.register_shuffle(id, shape(plan, planned), plan.steps[step].is_indeterminate());
            for &parent in parents.iter().filter(|&&parent| self.outputs.is_indeterminate(parent)) {
                self.provenance.link(Product::Shuffle(parent), Product::Shuffle(id));
            }
            let kind = StageKind::ShuffleMap(ShuffleMapStage { shuffle: id, released: false });
            let stage = self.create_stage(planned.shuffle.name.clone(), kind, plan, step, parents);
            self.map_stages.insert(id, stage);
        }
    }

    fn create_stage(
        &mut self,
        name: Arc<str>,
        kind: StageKind,
        plan: &Arc<Plan>,
        step: usize,
        parents: Vec<ShuffleId>,
    ) -> StageId {
        let id = StageId(self.next_stage);
        self.next_stage = self.next_stage.wrapping_add(1);
        for parent in parents.iter().filter_map(|shuffle| self.map_stages.get(shuffle)) {
            if let Some(parent) = self.stages.get_mut(parent) {
                parent.children.insert(id);
            }
        }
        let mut stage = Stage {
            id,
            name,
            kind,
            plan: plan.clone(),
            step,
            parents,
            children: BTreeSet::new(),
            jobs: BTreeSet::new(),
            state: StageState::Idle,
            attempts: 0,
            strikes: Vec::new(),
            proven_needs: BTreeSet::new(),
            high_water: 0,
            cache_readers: OnceLock::new(),
        };
        stage.high_water = stage.finished(&self.outputs);
        self.stages.insert(id, stage);
        id
    }

    /// A stage and all of its ancestors, parents first.
    fn ancestry(&self, last: StageId) -> Vec<StageId> {
        let mut found = BTreeSet::from([last]);
        let mut stack = vec![last];
        while let Some(stage) = stack.pop().and_then(|id| self.stages.get(&id)) {
            let parents = stage.parents.iter().filter_map(|shuffle| self.map_stages.get(shuffle));
            stack.extend(parents.filter(|&&parent| found.insert(parent)));
        }
        found.into_iter().collect()
    }
}

fn shape(plan: &Plan, planned: &PlannedShuffle) -> Shape {
    Shape { maps: plan.steps[planned.step].dataset.partitions, reducers: planned.shuffle.reducers }
}
