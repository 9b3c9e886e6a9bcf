//! The program's side of the driver: it submits and cancels jobs, and caches and releases data.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use firesteel_scheduler::{DatasetId, Input, JobId, JobSpec, StageId, Target, TaskDescription, TaskKind};

use crate::coverage::Seen;
use crate::executors::Code;
use crate::invariant::{Checked, ensure};
use crate::program::Program;
use crate::world::{Action, World};

const GROUPS: [&str; 2] = ["red", "blue"];
const POOLS: [&str; 3] = ["ann", "bob", "cy"];

#[derive(Default)]
pub struct User {
    submitted: u32,
    /// The job whose end the next submission waits for.
    awaited: Option<JobId>,
    active: BTreeMap<JobId, Code>,
    payloads: BTreeMap<(StageId, u32), Code>,
    released: BTreeSet<DatasetId>,
}

impl User {
    /// As in the runtime, a stage attempt takes its code from the earliest active job that has it. That need not be
    /// the job that planned the stage, and the two may disagree on what is cached.
    pub fn code_for(&mut self, program: &Program, task: &TaskDescription) -> Code {
        let code = self.payloads.entry((task.stage, task.stage_attempt)).or_insert_with(|| match task.kind {
            TaskKind::Result(job) => self.active[&job].clone(),
            TaskKind::ShuffleMap(shuffle) => {
                let dataset = program.shuffle(shuffle).parent;
                let has_it = |code: &&Code| program.node(code.dataset).lineage.contains(&dataset);
                let code = self.active.values().find(has_it).expect("the referee has seen a job that needs it");
                Code { dataset, cached: code.cached.clone() }
            }
        });
        code.clone()
    }
}

impl World {
    pub fn submit(&mut self) -> Checked {
        if self.user.submitted == self.scenario.jobs {
            return Ok(());
        }
        if self.scenario.tidy {
            self.release_everything()?;
        }
        let id = JobId(self.user.submitted);
        self.user.submitted += 1;
        let (dataset, target) = self.choose_target();
        let lineage = self.program.lineage(dataset);
        let cached = lineage.iter().filter(|dataset| dataset.cached).map(|dataset| dataset.id).collect();
        self.user.active.insert(id, Code { dataset, cached: Rc::new(cached) });
        if self.random.chance(self.scenario.overlap) {
            let longest = self.random.one_of([0, 300, 2000]);
            self.within(longest, Action::Submit);
        } else {
            self.user.awaited = Some(id);
        }
        let group = self.random.chance(0.3).then(|| self.random.one_of(GROUPS).into());
        let pool = self.random.chance(self.scenario.pooling).then(|| self.random.one_of(POOLS).into());
        self.feed(Input::Submit(JobSpec { id, name: format!("job {id}").into(), lineage, target, group, pool }))
    }

    pub fn job_ended(&mut self, job: JobId) {
        self.user.active.remove(&job);
        if self.user.awaited == Some(job) {
            self.within(50, Action::Submit);
        }
    }

    fn choose_target(&mut self) -> (DatasetId, Target) {
        let Self { random, program, scenario, .. } = self;
        let known = random.pick(&program.live).max(random.pick(&program.live)).copied();
        let mut dataset = known.unwrap_or_else(|| program.grow(random, scenario));
        let additions = if program.live.len() < 4 { random.within(2..=7) } else { random.one_of([0, 0, 1, 2, 4]) };
        for _ in 0..(additions as usize).min(scenario.datasets.saturating_sub(program.live.len())) {
            dataset = program.grow(random, scenario);
        }
        if random.chance(0.12)
            && let Some(&id) = random.pick(&program.node(dataset).upstream)
            && program.mapped(id).dataset.partitions > 0
        {
            return (program.shuffle(id).parent, Target::MapStage(program.shuffle(id).clone()));
        }
        let mut partitions: Vec<_> = (0..program.node(dataset).dataset.partitions).collect();
        if random.chance(0.25) {
            partitions.retain(|_| random.chance(0.6));
            partitions.sort_by_cached_key(|_| random.bits());
        }
        (dataset, Target::Result { dataset, partitions, revocable: random.chance(0.6) })
    }

    /// Now and then cancels something, or changes what is kept.
    pub fn meddle(&mut self) -> Checked {
        if self.random.chance(self.scenario.rates.cancellation) {
            let input = match self.random.below(12) {
                0 => Input::AbortAll("the simulation said so".into()),
                1 | 2 => {
                    let group = self.random.one_of(GROUPS).into();
                    Input::CancelGroup { group, future_jobs: self.random.chance(0.3) }
                }
                3..=5 if let Some(job) = self.random.pick(self.referee.active_jobs()) => Input::CancelJob(job),
                _ => Input::CancelJob(JobId(self.user.submitted.saturating_sub(self.random.within(1..=3)))),
            };
            self.feed(input)?;
        }
        if self.random.chance(self.scenario.rates.release)
            && let Some(&id) = self.random.pick(&self.program.live)
        {
            if self.random.chance(self.scenario.datasets as f64 / 400.0) {
                self.retire(id)?;
            } else if self.program.node(id).dataset.cached {
                self.uncache(id)?;
            } else if self.user.released.contains(&id) || self.random.chance(self.scenario.caching) {
                self.referee.coverage.note_if(self.user.released.contains(&id), Seen::DatasetsCachedAgain);
                self.program.set_cached(id, true);
            }
        }
        Ok(())
    }

    /// No job may be active.
    pub fn release_everything(&mut self) -> Checked {
        while let Some(&id) = self.random.pick(&self.program.live) {
            self.retire(id)?;
        }
        let left = self.scheduler.footprint();
        ensure!(NothingIsLeft, left.data == 0, "everything is released, but the scheduler has {left:?}");
        Ok(())
    }

    /// Drops the program's handles to a dataset and to all that is made from it. Active jobs may still use them.
    fn retire(&mut self, root: DatasetId) -> Checked {
        let is_retired = |program: &Program, id: DatasetId| program.node(id).lineage.contains(&root);
        for id in self.program.live.clone() {
            if is_retired(&self.program, id) {
                self.program.live.remove(&id);
                if self.program.node(id).dataset.cached {
                    self.uncache(id)?;
                }
            }
        }
        let mut shuffles: Vec<_> = self.program.live_shuffles.iter().copied().collect();
        shuffles
            .retain(|&shuffle| !self.program.live.iter().any(|&id| self.program.node(id).upstream.contains(&shuffle)));
        shuffles.sort_by_cached_key(|_| self.random.bits());
        for shuffle in shuffles {
            self.program.live_shuffles.remove(&shuffle);
            self.note(Seen::ShufflesReleased);
            self.feed(Input::ReleaseShuffle(shuffle))?;
        }
        Ok(())
    }

    fn uncache(&mut self, id: DatasetId) -> Checked {
        self.program.set_cached(id, false);
        self.user.released.insert(id);
        self.note(Seen::DatasetsReleased);
        self.drop_cache(id);
        self.feed(Input::ReleaseDataset(id))
    }
}
