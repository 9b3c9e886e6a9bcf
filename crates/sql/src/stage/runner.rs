//! Hands stages to the scheduler, each as a job of its own. Retries, locality and recovery are the scheduler's.
//!
//! A job is a future, and dropping the future cancels the job. That is how a statement is cancelled, and how the other
//! branches of a plan stop when one fails.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_rdd::Lineage;
use firesteel_rdd::frames::Frames;
use firesteel_runtime::event::JobPlan;
use firesteel_runtime::{Job, JobHandle, log};
use firesteel_scheduler::{Dataset, Dependency, Location, Rerun, Shuffle, ShuffleId, Target};

use super::explain::{self, StageList};
use super::lineage::{StageInput, StageInputs};
use super::plans::EncodedPlans;
use super::task::PlanWork;
use super::{Branch, Exchange, Origin, PreparedStage, QueryContext, Sink, Work, work};
use crate::exec_error::Result;

/// Prepares and runs the stages of a statement, or of one branch of its plan.
#[derive(Clone)]
pub struct StageRunner<'a> {
    pub context: &'a QueryContext,
    stages: Arc<StageList>,
}

impl<'a> StageRunner<'a> {
    pub fn new(context: &'a QueryContext) -> Self {
        Self { context, stages: Arc::clone(&context.stages) }
    }

    /// A runner for a branch that runs beside others. Its stages are not listed until they are [adopted](Self::adopt).
    pub fn branch(&self) -> Self {
        Self { context: self.context, stages: Arc::new(self.stages.branch()) }
    }

    /// Lists a branch's stages after this runner's own.
    pub fn adopt(&self, branch: &Self) {
        self.stages.append(&branch.stages);
    }

    /// A stage that runs plans. It is logged, and listed under `title`.
    pub fn prepare(&self, title: &str, branches: &[Branch], sink: Sink) -> Result<PreparedStage> {
        let context = self.context;
        let mask = context.mask.as_deref();
        let mut operators = Vec::new();
        branches.iter().for_each(|branch| explain::describe(&*branch.plan, mask, 0, &mut operators));
        let inputs = StageInputs::of(branches)?;

        let tasks = inputs.hints.len();
        let plural = if tasks == 1 { "" } else { "s" };
        let text =
            self.stages.add(format!("{}, in {tasks} task{plural}", explain::shown_title(title, mask)), operators);
        // The heading has been masked already.
        log::filtered(None, || tracing::info!("{}: Stage {}: {}", context.name, text.number, text.heading));

        let rerun = crate::plan::rerun(branches, sink.is_round_robin());
        let work = PlanWork {
            plans: EncodedPlans::new(branches)?,
            sink,
            max_hash_table_bytes: context.settings.hash_join_bytes,
            is_reference: context.is_reference,
        };
        Ok(PreparedStage { text: Some(text), ..self.prepare_work(title, &work, inputs, rerun)? })
    }

    /// A stage that does any work. It is not listed.
    pub(super) fn prepare_work(
        &self,
        title: &str,
        work: &impl Work,
        StageInputs { leaves, hints, blobs }: StageInputs,
        rerun: Rerun,
    ) -> Result<PreparedStage> {
        let context = self.context;
        let origins: Vec<_> = leaves.iter().map(|leaf| Arc::clone(&leaf.origin)).collect();
        let mut parents = origins.iter().filter_map(|origin| origin.exchange.as_ref());
        let mut rdds = Lineage::default();
        origins.iter().flat_map(|origin| &origin.rdd).for_each(|rdd| rdd.add_to(&mut rdds));
        let is_indeterminate = rerun == Rerun::Volatile
            || rdds.may_be_indeterminate()
            || rerun == Rerun::OrderSensitive && origins.iter().any(|origin| origin.rdd.is_some())
            || parents.any(|parent| parent.stage.is_indeterminate || rerun == Rerun::OrderSensitive);
        let dataset = Dataset {
            id: context.driver.new_dataset(),
            name: format!("{} in {}", explain::shown_title(title, context.mask.as_deref()), context.name).into(),
            partitions: hints.len() as u32,
            dependencies: leaves.into_iter().filter_map(StageInput::dependency).collect(),
            hints: if hints.iter().all(Vec::is_empty) { Vec::new() } else { hints },
            cached: false,
            rerun,
        };
        let payload = work::payload(work, context.mask.clone(), blobs)?;
        Ok(PreparedStage { dataset: Arc::new(dataset), payload, origins, text: None, is_indeterminate })
    }

    /// A map stage, whose `sink` writes to a new shuffle.
    pub fn prepare_exchange(
        &self,
        title: &str,
        branches: &[Branch],
        reducers: u32,
        sink: impl FnOnce(ShuffleId) -> Sink,
    ) -> Result<Arc<Exchange>> {
        let driver = &self.context.driver;
        let (id, lease) = driver.new_shuffle();
        let stage = self.prepare(title, branches, sink(id))?;
        let name = &stage.dataset.name;
        let shuffle = Shuffle { id, name: Arc::clone(name), parent: stage.dataset.id, reducers };
        let output = Dataset {
            id: driver.new_dataset(),
            name: Arc::clone(name),
            partitions: reducers,
            dependencies: vec![Dependency::Shuffle(shuffle.clone())],
            hints: Vec::new(),
            cached: false,
            rerun: Rerun::LikeInput,
        };
        Ok(Arc::new(Exchange { shuffle, output: Arc::new(output), stage, _lease: lease }))
    }

    /// Runs what is missing of a map stage, and gives the stored bytes for each reducer.
    pub async fn fill(&self, exchange: &Arc<Exchange>) -> Result<Vec<u64>> {
        let mut stages = Lineage::default();
        let own = Arc::clone(exchange);
        stages.add_map_stage(exchange.shuffle.id, move || Ok(own.stage.payload.clone()));
        let _permit = self.context.job_permits.acquire().await;
        Ok(self.submit(&exchange.stage, Target::MapStage(exchange.shuffle.clone()), stages)?.sizes().await?)
    }

    /// Runs a stage, and gives each task's result.
    pub async fn run(&self, stage: &PreparedStage) -> Result<Vec<Bytes>> {
        let partitions = (0..stage.dataset.partitions).collect();
        let target = Target::Result { dataset: stage.dataset.id, partitions, revocable: true };
        let mut stages = Lineage::default();
        let payload = stage.payload.clone();
        stages.set_result_stage(move || Ok(payload.clone()));
        let _permit = self.context.job_permits.acquire().await;
        Ok(self.submit(stage, target, stages)?.results().await?)
    }

    /// Runs work that reads no shuffle, with a task for each entry of `hints`, and blocks until it ends.
    pub fn run_alone(&self, title: &str, hints: Vec<Vec<Location>>, work: &impl Work) -> Result<Vec<Bytes>> {
        let stage = self.prepare_work(
            title,
            work,
            StageInputs { leaves: Vec::new(), hints, blobs: Vec::new() },
            Rerun::LikeInput,
        )?;
        self.context.wait(self.run(&stage))
    }

    /// Runs work with a task for each of an RDD's partitions, which it reads, and blocks until it ends.
    pub fn run_over(&self, title: &str, rdd: &Frames, work: &impl Work) -> Result<Vec<Bytes>> {
        let partitions: Vec<_> = (0..rdd.partitions()).map(|partition| vec![partition]).collect();
        let hints = vec![Vec::new(); partitions.len()];
        let origin = Arc::new(Origin { rdd: Some(rdd.clone()), ..Origin::default() });
        let inputs =
            StageInputs { leaves: vec![StageInput { origin, first_task: 0, partitions }], hints, blobs: Vec::new() };
        self.context.wait(self.run(&self.prepare_work(title, work, inputs, Rerun::LikeInput)?))
    }

    fn submit(&self, last: &PreparedStage, target: Target, mut stages: Lineage) -> Result<JobHandle> {
        let context = self.context;
        context.cancellation.check()?;
        let operators = last.text.iter().flat_map(|text| &text.operators);
        let plan = context.operation.map(|operation| JobPlan {
            operation,
            number: last.text.as_ref().map(|text| text.number),
            operators: operators.map(|operator| (operator.depth, operator.text.clone())).collect(),
        });
        last.add_to(&mut stages);
        Ok(context.driver.submit(Job {
            name: Arc::clone(&last.dataset.name),
            lineage: stages.datasets(),
            target,
            group: context.group.clone(),
            pool: None,
            is_probe: false,
            properties: context.job_properties.clone(),
            plan,
            code: Box::new(stages),
        }))
    }
}
