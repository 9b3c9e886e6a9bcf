//! The clock, the network and the driver's loop.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::from_fn;
use std::time::Duration;

use firesteel_scheduler::{Command, DatasetId, ExecutorId, Input, Scheduler, TaskId, Time};

use crate::coverage::Seen;
use crate::data::Records;
use crate::drains::{Drain, Transfer};
use crate::executors::{Executor, Health, Order};
use crate::faults::Fate;
use crate::invariant::{Checked, Violation, ensure};
use crate::program::Program;
use crate::random::Random;
use crate::referee::Referee;
use crate::scenario::Scenario;
use crate::user::User;

/// Faults are finite, so a run that takes this many steps for each job is going round in circles.
const STEPS_PER_JOB: u64 = 20_000;

pub type Millis = u64;

pub enum Action {
    /// A message reaches the driver.
    Tell(Input),
    /// A message reaches an executor.
    Order(ExecutorId, Order),
    /// A task does its next piece of work.
    Work(ExecutorId, TaskId),
    /// The driver sees how far a drain has got.
    Evacuate(Drain),
    Copy(Transfer),
    Submit,
    StartExecutor,
    TurnOver,
}

pub struct World {
    pub scenario: Scenario,
    pub random: Random,
    pub now: Millis,
    pub scheduler: Scheduler,
    pub referee: Referee,
    pub program: Program,
    pub user: User,
    /// Those that are dead have no entry.
    pub executors: BTreeMap<ExecutorId, Executor>,
    pub executors_started: u32,
    pub executors_starting: usize,
    pub backup: BTreeMap<TaskId, Records>,
    pub labelled_nodes: BTreeSet<u32>,
    agenda: BTreeMap<(Millis, u64), Action>,
    scheduled: u64,
    peak: usize,
    traced: bool,
}

impl World {
    pub fn new(scenario: Scenario, traced: bool) -> Self {
        Self {
            random: Random::new(scenario.seed),
            now: 0,
            scheduler: Scheduler::new(scenario.config.clone()),
            referee: Referee::new(scenario.config.clone()),
            program: Program::default(),
            user: User::default(),
            executors: BTreeMap::new(),
            executors_started: 0,
            executors_starting: 0,
            backup: BTreeMap::new(),
            labelled_nodes: BTreeSet::new(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            peak: 0,
            traced,
            scenario,
        }
    }

    /// Runs until nothing more happens, and returns the most records of the cluster that the scheduler ever kept.
    pub fn run(&mut self) -> Result<usize, Violation> {
        self.trace(format_args!("{:?}", self.scenario));
        for _ in 0..self.scheduler.executors_wanted().unwrap_or(self.scenario.executors) {
            self.order_executor(300);
        }
        self.within(300, Action::Submit);
        self.within(300, Action::TurnOver);
        self.run_until_quiet()?;
        self.referee.check_all_ended()?;
        self.release_everything()?;
        self.run_until_quiet()?;
        self.referee.check_scaled_down()?;
        for (id, executor) in self.executors.iter().filter(|(_, executor)| executor.health == Health::Well) {
            let blocks = executor.cache.keys();
            ensure!(NothingIsLeft, blocks.len() == 0, "everything is released, but executor {id} caches {blocks:?}");
        }
        Ok(self.peak)
    }

    fn run_until_quiet(&mut self) -> Checked {
        loop {
            let deadline = self.scheduler.next_deadline().map(|time| time.0.as_nanos().div_ceil(1_000_000) as Millis);
            let next = self.agenda.first_entry().filter(|next| deadline.is_none_or(|due| next.key().0 <= due));
            let action;
            (self.now, action) = match (next, deadline) {
                (Some(next), _) => (next.key().0, next.remove()),
                (None, Some(due)) => (due, Action::Tell(Input::Tick)),
                (None, None) => return Ok(()),
            };
            match action {
                Action::Tell(input) => {
                    self.feed(input)?;
                    if self.referee.active_jobs().next().is_some() {
                        self.make_trouble();
                        self.meddle()?;
                    }
                }
                Action::Order(executor, order) => self.obey(executor, order),
                Action::Work(executor, task) => self.work(executor, task)?,
                Action::Evacuate(drain) => self.evacuate(drain)?,
                Action::Copy(transfer) => self.copy(transfer),
                Action::Submit => self.submit()?,
                Action::StartExecutor => self.start_executor(),
                Action::TurnOver => self.turn_over(),
            }
        }
    }

    /// One step of the scheduler.
    pub fn feed(&mut self, input: Input) -> Checked {
        let now = Time(Duration::from_millis(self.now));
        self.trace(format_args!("{input:?}"));
        self.scheduler.handle(now, input.clone());
        let commands: Vec<_> = from_fn(|| self.scheduler.poll_command()).collect();
        let events: Vec<_> = from_fn(|| self.scheduler.poll_event()).collect();
        events.iter().for_each(|event| self.trace(format_args!("    event {event:?}")));
        commands.iter().for_each(|command| self.trace(format_args!("    command {command:?}")));
        self.referee.now = now;
        self.referee.check_step(&self.program, &self.scheduler, &input, &events, &commands)?;

        let deadline = self.scheduler.next_deadline();
        ensure!(EveryJobEnds, deadline.is_none_or(|due| due > now), "the deadline {deadline:?} has already passed");
        let limit = STEPS_PER_JOB * u64::from(self.scenario.jobs);
        ensure!(EveryJobEnds, self.referee.step < limit, "the run has not ended after {limit} steps");
        let left = self.scheduler.footprint();
        self.peak = self.peak.max(left.cluster);
        if self.referee.is_idle() {
            ensure!(NothingIsLeft, left.work == 0, "every job and task has ended, but the scheduler has {left:?}");
            let demand = self.scheduler.demand();
            ensure!(NothingIsLeft, demand == Default::default(), "every job has ended, but it wants {demand:?}");
        }

        for command in commands {
            match command {
                Command::Launch(task) => {
                    let code = self.user.code_for(&self.program, &task);
                    self.send_order(task.executor, Order::Launch(task, code));
                }
                Command::Kill(executor, task) => self.send_order(executor, Order::Kill(task)),
                Command::DropCache(dataset) => self.drop_cache(dataset),
                Command::Retire(executor) => self.begin_drain(executor, Fate::Retirement),
                Command::Finish(job, _) => self.job_ended(job),
                Command::Deliver { .. } | Command::Retract(_) => {}
            }
        }
        self.provision();
        Ok(())
    }

    pub fn drop_cache(&mut self, dataset: DatasetId) {
        for executor in self.executors.keys().copied().collect::<Vec<_>>() {
            self.send_order(executor, Order::DropCache(dataset));
        }
    }

    /// Commands are carried out in the order given, so an order can be late but never overtakes another.
    fn send_order(&mut self, id: ExecutorId, order: Order) {
        let arrival = self.now + self.latency();
        let Some(executor) = self.executors.get_mut(&id) else { return };
        executor.last_order = arrival.max(executor.last_order);
        let arrival = executor.last_order;
        self.at(arrival, Action::Order(id, order));
    }

    /// Sends a message from an executor to the driver.
    pub fn report(&mut self, id: ExecutorId, input: Input) {
        let mut arrival = self.now + self.latency();
        let Some(executor) = self.executors.get_mut(&id) else { return };
        if let Health::Silent { until, .. } = executor.health {
            arrival = arrival.max(until + 1);
        }
        if arrival < executor.last_report && self.random.chance(self.scenario.rates.reorder) {
            self.referee.coverage.note(Seen::ReorderedMessages);
        } else {
            arrival = arrival.max(executor.last_report);
            executor.last_report = arrival;
        }
        self.tell_at(arrival, input);
    }

    pub fn tell_at(&mut self, arrival: Millis, input: Input) {
        let again = self.random.chance(self.scenario.rates.duplicate).then(|| input.clone());
        self.at(arrival, Action::Tell(input));
        if let Some(input) = again {
            self.note(Seen::DuplicatedMessages);
            let lag = self.random.one_of([0, 10, 500, 5000]);
            self.at(arrival + lag, Action::Tell(input));
        }
    }

    fn latency(&mut self) -> Millis {
        let late = self.random.chance(self.scenario.rates.late);
        self.referee.coverage.note_if(late, Seen::LateMessages);
        self.random.below(if late { 3000 } else { 8 }).into()
    }

    /// Has something happen at a random moment no more than `longest` milliseconds from now.
    pub fn within(&mut self, longest: u32, action: Action) {
        let delay = Millis::from(self.random.within(0..=longest));
        self.at(self.now + delay, action);
    }

    pub fn at(&mut self, time: Millis, action: Action) {
        self.scheduled += 1;
        self.agenda.insert((time, self.scheduled), action);
    }

    pub fn note(&mut self, kind: Seen) {
        self.referee.coverage.note(kind);
    }

    pub fn trace(&self, line: std::fmt::Arguments) {
        if self.traced {
            println!("{:>7} {line}", self.now);
        }
    }
}
