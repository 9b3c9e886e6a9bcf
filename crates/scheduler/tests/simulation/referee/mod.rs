//! The referee, which keeps its own account of each step and holds the scheduler to it.
//!
//! Jobs are judged on the data that their tasks really read. Decisions are judged on what the scheduler had been told,
//! since it cannot know more.

mod budgets;
mod departures;
mod jobs;
mod launches;
mod ledger;
mod pools;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_scheduler::{
    Command, Config, DatasetId, EndReason, Event, ExecutorId, Holder, Input, JobId, LossKind, NodeName, Outcome,
    Scheduler, StageId, StageInfo, TaskDescription, TaskId, TaskKind, Time,
};

use self::budgets::Budgets;
use self::jobs::Job;
use self::ledger::Ledger;
use self::pools::Pool;
use crate::coverage::{Coverage, Seen};
use crate::data::Records;
use crate::invariant::{Checked, ensure};
use crate::program::Program;

/// A task that holds a slot.
struct Attempt {
    task: TaskDescription,
    pool: Pool,
    /// The step in which it was launched.
    launched: u64,
    started: bool,
    killed: bool,
    product: Option<Records>,
}

struct Member {
    node: NodeName,
    slots: usize,
    /// When it joined, or a task last ended on it.
    last_busy: Time,
}

#[derive(Default)]
pub struct Referee {
    pub coverage: Coverage,
    pub budgets: Budgets,
    pub step: u64,
    pub now: Time,
    config: Config,
    ledger: Ledger,
    jobs: BTreeMap<JobId, Job>,
    closed_groups: BTreeSet<Arc<str>>,
    attempts: BTreeMap<TaskId, Attempt>,
    /// The latest attempt of each stage, and the stages whose latest attempt is under way.
    latest: BTreeMap<StageId, u32>,
    launching: BTreeSet<StageId>,
    /// The stages under way that would take any slot, and how many of their tasks have never been launched.
    eager: BTreeMap<StageId, u32>,
    members: BTreeMap<ExecutorId, Member>,
    gone: BTreeSet<ExecutorId>,
    /// Those that have been decommissioned or retired.
    leaving: BTreeSet<ExecutorId>,
    released: BTreeSet<DatasetId>,
    /// The tasks that have a start event and no end event.
    announced: BTreeSet<TaskId>,
    /// The result that this step must deliver.
    in_hand: Option<(TaskDescription, Records)>,
}

impl Referee {
    pub fn new(config: Config) -> Self {
        Self { config, ..Self::default() }
    }

    /// Notes what a task really computed, which the scheduler never sees.
    pub fn note_product(&mut self, task: TaskId, records: Records) {
        if let Some(attempt) = self.attempts.get_mut(&task) {
            attempt.product = Some(records);
        }
    }

    pub fn check_step(
        &mut self,
        program: &Program,
        scheduler: &Scheduler,
        input: &Input,
        events: &[Event],
        commands: &[Command],
    ) -> Checked {
        self.step += 1;
        self.coverage.note(Seen::Steps);
        self.note_input(program, input, events);
        for event in events {
            self.check_event(event)?;
        }
        for command in commands {
            match command {
                Command::Launch(_) => {}
                Command::Kill(executor, task) => {
                    let attempt = self.attempts.get_mut(task).filter(|it| it.task.executor == *executor);
                    let first = attempt.is_some_and(|attempt| !std::mem::replace(&mut attempt.killed, true));
                    ensure!(LaunchesFollowTheRules, first, "task {task} is not there to be killed");
                }
                Command::Deliver { job, slot, task } => self.check_delivery(*job, *slot, *task)?,
                Command::Retract(job) => self.check_retraction(program, *job)?,
                Command::DropCache(dataset) => {
                    self.coverage.note(Seen::CachesDropped);
                    let suspect = program.node(*dataset).indeterminate || self.released.contains(dataset);
                    ensure!(NothingIsRecomputedWithoutCause, suspect, "the cache of dataset {dataset} cannot be stale");
                }
                Command::Retire(executor) => self.check_retirement(scheduler, *executor)?,
                Command::Finish(job, outcome) => self.check_finish(program, *job, outcome)?,
            }
        }
        // New attempts and launches end a step, so all of the above was judged on the outputs that there were before.
        for event in events {
            match event {
                Event::StageSubmitted(stage) => self.note_if_eager(program, stage),
                Event::StageCompleted(stage, _) => _ = self.eager.remove(&stage.id),
                _ => {}
            }
            if let Event::StageSubmitted(StageInfo { kind: TaskKind::ShuffleMap(shuffle), .. }) = event {
                let rolled_back = self.ledger.begin_attempt(program, *shuffle)?;
                self.coverage.note_if(rolled_back, Seen::Rollbacks);
            }
        }
        for command in commands {
            if let Command::Launch(task) = command {
                self.check_launch(program, scheduler, task)?;
            }
        }
        let unused = self.in_hand.take().map(|(task, _)| task);
        ensure!(NothingIsRecomputedWithoutCause, unused.is_none(), "the result of {unused:?} was thrown away");
        self.check_doomed_jobs_ended()?;
        self.check_target(scheduler)?;
        // Tasks on a disconnected executor cannot be told to stop.
        for Attempt { task, .. } in
            self.attempts.values().filter(|it| !it.killed && !self.gone.contains(&it.task.executor))
        {
            let needed = self.jobs.values().any(|job| job.stages.contains(&task.stage));
            ensure!(NothingIsLeft, needed, "no job needs {task:?}, but it has not been killed");
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.attempts.is_empty()
    }

    pub fn check_all_ended(&self) -> Checked {
        ensure!(EveryJobEnds, self.jobs.is_empty(), "nothing more will happen, but {:?} are active", self.jobs.keys());
        ensure!(EventsPairUp, self.announced.is_empty(), "{:?} have no end event", self.announced);
        ensure!(EventsPairUp, self.launching.is_empty(), "{:?} have no end event", self.launching);
        Ok(())
    }

    fn note_input(&mut self, program: &Program, input: &Input, events: &[Event]) {
        match input {
            Input::Submit(spec) => self.note_submission(program, spec),
            Input::CancelJob(_) | Input::CancelGroup { .. } | Input::AbortAll(_) => {
                self.note_cancellation(input);
            }
            Input::ExecutorAdded { executor, node, cores, .. } => {
                if !self.gone.contains(executor) {
                    let slots = (cores / self.config.task_cpus) as usize;
                    self.members.entry(*executor).or_insert(Member { node: node.clone(), slots, last_busy: self.now });
                }
            }
            Input::ExecutorDecommissioning(executor) => _ = self.note_departure(*executor),
            &Input::OutputCopied { shuffle, map, task, to } => {
                let (is_there, seen) = match to {
                    Holder::Executor(id) => {
                        (self.members.contains_key(&id) && !self.gone.contains(&id), Seen::CopiesToPeers)
                    }
                    Holder::Backup => (true, Seen::CopiesToBackup),
                };
                let counts = is_there && self.ledger.add_copy((shuffle, map), task, to);
                self.coverage.note(if counts { seen } else { Seen::CopiesIgnored });
            }
            Input::ExecutorDisconnected(executor) => {
                // News of an executor that has not registered changes nothing.
                if self.members.contains_key(executor) && self.gone.insert(*executor) {
                    self.coverage.note(Seen::DisconnectsBeforeLoss);
                    self.lose_holdings(*executor);
                }
            }
            Input::ExecutorLost(executor, loss) => self.note_loss(*executor, loss.kind),
            Input::TaskRunning(task) => drop(self.attempts.entry(*task).and_modify(|attempt| attempt.started = true)),
            Input::TaskEnded(task, outcome) => match self.attempts.remove(task) {
                Some(mut attempt) => {
                    self.members.entry(attempt.task.executor).and_modify(|member| member.last_busy = self.now);
                    // No `Kill` is sent to a disconnected executor, so only the event tells that there was one.
                    attempt.killed |= self.gone.contains(&attempt.task.executor)
                        && events.contains(&Event::TaskEnd(attempt.task, EndReason::Killed));
                    self.note_end(program, attempt, outcome);
                }
                None => self.coverage.note(Seen::ReportsOfSettledTasks),
            },
            Input::ReleaseDataset(dataset) => drop(self.released.insert(*dataset)),
            Input::NodeZone(..)
            | Input::BlockCached(..)
            | Input::BlockEvicted(..)
            | Input::ReleaseShuffle(_)
            | Input::Tick => {}
        }
    }

    fn lose_holdings(&mut self, executor: ExecutorId) {
        let saved = self.ledger.held_by(executor).any(|(_, output)| output.holders.len() > 1);
        self.coverage.note_if(saved, Seen::OutputsSavedByACopy);
        self.ledger.lose_executor(executor, self.step);
    }

    fn note_loss(&mut self, executor: ExecutorId, kind: LossKind) {
        if self.gone.insert(executor) {
            self.lose_holdings(executor);
        }
        if self.members.remove(&executor).is_some() && kind != LossKind::Retired {
            self.jobs.values_mut().for_each(|job| job.losses += 1);
        }
        for (_, attempt) in self.attempts.extract_if(.., |_, attempt| attempt.task.executor == executor) {
            if kind == LossKind::Crashed && !self.leaving.contains(&executor) && attempt.started && !attempt.killed {
                self.budgets.charge_task(&attempt.task);
            }
        }
    }

    fn note_end(&mut self, program: &Program, attempt: Attempt, outcome: &Outcome) {
        let Attempt { task, launched, killed, product, .. } = attempt;
        if killed {
            return self.coverage.note_if(product.is_some(), Seen::SuccessesAfterAKill);
        }
        let is_latest = self.latest.get(&task.stage) == Some(&task.stage_attempt);
        let is_live = is_latest && self.launching.contains(&task.stage);
        match outcome {
            Outcome::MapOutput(_) | Outcome::Result(_) => {
                let records = product.expect("a task that succeeds has a product");
                match task.kind {
                    TaskKind::Result(_) => self.in_hand = Some((task, records)),
                    TaskKind::ShuffleMap(_) if self.ledger.discredited_since(task.executor, launched) => {
                        return self.coverage.note(Seen::SuccessesFromAnOldEpoch);
                    }
                    TaskKind::ShuffleMap(shuffle) => {
                        self.ledger.publish(program, shuffle, &task, records.content);
                        if self.ledger.is_complete(program, shuffle) {
                            self.budgets.clear_strikes(task.stage);
                        }
                    }
                }
                // Its other copies have lost, even those that no `Kill` can reach.
                for twin in self.attempts.values_mut().filter(|it| self.gone.contains(&it.task.executor)) {
                    twin.killed |= (twin.task.stage, twin.task.partition) == (task.stage, task.partition);
                }
                self.coverage.note_if(!is_live, Seen::ZombieSuccesses);
                self.coverage.note_if(task.speculative, Seen::SpeculativeWins);
            }
            Outcome::FetchFailed(failure) => {
                self.coverage.note(Seen::FetchFailures);
                self.coverage.note_if(failure.source.is_none(), Seen::FetchFailuresWithNoLocation);
                self.coverage.note_if(matches!(failure.source, Some((Holder::Backup, _))), Seen::BadBackups);
                if is_live {
                    let charged = self.budgets.charge_stage(task.stage, self.ledger.culprit(failure, launched));
                    self.coverage.note_if(!charged, Seen::FetchFailuresExcused);
                }
                if is_latest {
                    self.ledger.blame(failure, launched, self.step);
                }
            }
            Outcome::Failed(_) => {
                self.coverage.note(Seen::TaskErrors);
                self.budgets.charge_task(&task);
            }
            Outcome::Fatal(_) => self.note_fatal_error(task.stage),
            Outcome::Killed => {}
        }
    }

    fn check_event(&mut self, event: &Event) -> Checked {
        let paired = match event {
            Event::JobStart { job, stages, .. } => self.note_start(*job, stages),
            Event::JobEnd(job, _) => self.jobs.get_mut(job).is_some_and(|job| std::mem::take(&mut job.announced)),
            Event::StageSubmitted(stage) => {
                let expected = self.latest.insert(stage.id, stage.attempt).map_or(0, |last| last + 1);
                for job in self.jobs.values_mut().filter(|job| job.stages.contains(&stage.id)) {
                    job.repaired |= stage.attempt > 0;
                }
                self.launching.insert(stage.id) && stage.attempt == expected
            }
            Event::StageCompleted(stage, _) => {
                self.launching.remove(&stage.id) && self.latest[&stage.id] == stage.attempt
            }
            Event::TaskStart(task) => self.announced.insert(task.id),
            Event::TaskEnd(task, EndReason::Resubmitted) => !self.announced.contains(&task.id),
            Event::TaskEnd(task, _) => self.announced.remove(&task.id) && !self.attempts.contains_key(&task.id),
            Event::ExecutorAdded { executor, .. } => self.members.contains_key(executor),
            Event::ExecutorRemoved(executor, _) => self.gone.contains(executor),
        };
        ensure!(EventsPairUp, paired, "{event:?} is out of turn");
        Ok(())
    }
}
