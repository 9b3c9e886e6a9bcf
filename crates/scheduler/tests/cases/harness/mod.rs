//! A cluster in simulated time. Each method that acts is one step, and tasks end only when a test says so.

mod lineage;
mod observe;
mod pattern;

use std::collections::BTreeMap;
use std::time::Duration;

pub use firesteel_scheduler::Locality::{Any, NodeLocal, ProcessLocal, RackLocal};
pub use firesteel_scheduler::LossKind::{Crashed, Disrupted, Retired};
pub use firesteel_scheduler::*;

pub use self::lineage::{Rdd, node, source, source_at, source_on, zone};
pub use self::pattern::{NONE, Pattern, Task, any_task, map_task, result_task};

/// The pause between a fetch failure and the resubmission, in milliseconds.
pub const PAUSE: u64 = 200;

/// Stands for the backup wherever a holder is named.
pub const BACKUP: &str = "backup";

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn no_waits() -> Config {
    Config { process_wait: millis(0), node_wait: millis(0), rack_wait: millis(0), ..Config::default() }
}

pub fn loss(kind: LossKind) -> Loss {
    match kind {
        Crashed => Loss { kind, message: "OOMKilled at the 512Mi limit".into(), advice: Some("raise memory".into()) },
        Disrupted => Loss { kind, message: "evicted".into(), advice: None },
        Retired => Loss { kind, message: "idle".into(), advice: None },
    }
}

/// One map output on `a`, and its reducer running on `reader`.
pub fn one_reader(mut cluster: Sim) -> (Sim, Rdd, JobId) {
    let reduced = source_on(["a"]).shuffle(1).edit(|dataset| dataset.hints = vec![vec![node("reader")]]);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    (cluster, reduced, job)
}

/// [`one_reader`], where a stage has one attempt.
pub fn last_chance() -> (Sim, Rdd, JobId) {
    one_reader(Sim::configured(Config { max_stage_attempts: 1, ..Config::default() }, ["a", "reader"]))
}

pub struct Sim {
    pub scheduler: Scheduler,
    /// The commands and events of the last step.
    pub commands: Vec<Command>,
    pub events: Vec<Event>,
    /// Whether tasks report at once that they are running.
    pub tasks_start: bool,
    now: Time,
    names: Vec<&'static str>,
    history: Vec<TaskDescription>,
    running: Vec<TaskDescription>,
    jobs: u32,
    outcomes: BTreeMap<JobId, Result<JobOutput, JobError>>,
    reducers: BTreeMap<ShuffleId, u32>,
    /// The last attempt to write each map output.
    written: BTreeMap<(ShuffleId, u32), (Holder, TaskId)>,
}

impl Sim {
    /// See [`add`](Self::add) for how executors are written.
    pub fn with_executors<const N: usize>(executors: [&'static str; N]) -> Self {
        Self::configured(Config::default(), executors)
    }

    pub fn configured<const N: usize>(config: Config, executors: [&'static str; N]) -> Self {
        let mut sim = Self {
            scheduler: Scheduler::new(config),
            commands: Vec::new(),
            events: Vec::new(),
            tasks_start: true,
            now: Time::default(),
            names: Vec::new(),
            history: Vec::new(),
            running: Vec::new(),
            jobs: 0,
            outcomes: BTreeMap::new(),
            reducers: BTreeMap::new(),
            written: BTreeMap::new(),
        };
        for executor in executors {
            sim.add(executor);
        }
        sim
    }

    /// Adds `NAME[@NODE[/ZONE]][*CORES]`. By default it has one core, and a node of its own name with no zone.
    pub fn add(&mut self, executor: &'static str) {
        let (rest, cores) = executor.split_once('*').unwrap_or((executor, "1"));
        let (name, place) = rest.split_once('@').unwrap_or((rest, rest));
        let (node, zone) = place.split_once('/').map_or((place, None), |(node, zone)| (node, Some(zone)));
        self.begin_step();
        if let Some(zone) = zone {
            self.handle(Input::NodeZone(node.into(), Some(zone.into())));
        }
        let executor = ExecutorId(self.names.len() as u32);
        self.names.push(name);
        let (name, cores) = (format!("pod {name}"), cores.parse().unwrap());
        self.handle(Input::ExecutorAdded { executor, name, node: node.into(), cores });
    }

    /// The latest executor of this name.
    pub fn id(&self, name: &str) -> ExecutorId {
        ExecutorId(self.names.iter().rposition(|&known| known == name).unwrap() as u32)
    }

    pub fn holder(&self, name: &str) -> Holder {
        if name == BACKUP { Holder::Backup } else { Holder::Executor(self.id(name)) }
    }

    pub fn drain(&mut self, name: &str) {
        self.send(Input::ExecutorDecommissioning(self.id(name)));
    }

    /// Reports a copy of the latest attempt at one output of the shuffle that `reader` reads.
    pub fn copy(&mut self, reader: &Rdd, map: u32, to: &str) {
        let shuffle = reader.input().id;
        self.send(Input::OutputCopied { shuffle, map, task: self.written[&(shuffle, map)].1, to: self.holder(to) });
    }

    pub fn disconnect(&mut self, name: &str) {
        self.send(Input::ExecutorDisconnected(self.id(name)));
    }

    pub fn lose(&mut self, name: &str, kind: LossKind) {
        self.lose_to(name, loss(kind));
    }

    pub fn lose_to(&mut self, name: &str, loss: Loss) {
        let executor = self.id(name);
        self.running.retain(|task| task.executor != executor);
        self.send(Input::ExecutorLost(executor, loss));
    }

    /// Submits a job on every partition, whose results cannot be taken back.
    pub fn submit(&mut self, rdd: &Rdd) -> JobId {
        self.submit_target(rdd, rdd.target(0..rdd.partitions(), false), None)
    }

    pub fn submit_revocable(&mut self, rdd: &Rdd) -> JobId {
        self.submit_target(rdd, rdd.target(0..rdd.partitions(), true), None)
    }

    pub fn submit_target(&mut self, rdd: &Rdd, target: Target, group: Option<&str>) -> JobId {
        self.submit_job(rdd, target, group, None)
    }

    pub fn submit_to(&mut self, pool: &str, rdd: &Rdd) -> JobId {
        self.submit_job(rdd, rdd.target(0..rdd.partitions(), false), None, Some(pool))
    }

    fn submit_job(&mut self, rdd: &Rdd, target: Target, group: Option<&str>, pool: Option<&str>) -> JobId {
        for dependency in rdd.0.iter().flat_map(|dataset| &dataset.dependencies) {
            if let Dependency::Shuffle(shuffle) = dependency {
                self.reducers.insert(shuffle.id, shuffle.reducers);
            }
        }
        let id = JobId(self.jobs);
        self.jobs += 1;
        let (lineage, group, pool) = (rdd.0.clone(), group.map(Into::into), pool.map(Into::into));
        self.send(Input::Submit(JobSpec { id, name: "collect".into(), lineage, target, group, pool }));
        id
    }

    /// The oldest running task that fits.
    #[track_caller]
    pub fn find(&self, pattern: Pattern) -> Task {
        let found = self.running.iter().map(|&task| self.named(task)).find(|task| *task == pattern);
        found.unwrap_or_else(|| panic!("{pattern:?} is not among {:#?}", self.running()))
    }

    #[track_caller]
    pub fn end(&mut self, pattern: Pattern, outcome: Outcome) {
        let task = self.find(pattern).description;
        self.begin_step();
        self.end_task(task, outcome);
    }

    #[track_caller]
    pub fn finish(&mut self, pattern: Pattern) {
        self.end(pattern, self.success(self.find(pattern).description));
    }

    #[track_caller]
    pub fn fail(&mut self, pattern: Pattern) {
        self.end(pattern, Outcome::Failed("boom".into()));
    }

    /// Finishes the tasks that are running now, but not those that this launches.
    pub fn finish_running(&mut self) {
        self.begin_step();
        for task in self.running.clone() {
            self.end_task(task, self.success(task));
        }
    }

    /// The failure to fetch the latest copy of one output of the shuffle that `reader` reads.
    pub fn fetch_failure(&self, reader: &Rdd, map: u32) -> Outcome {
        let shuffle = reader.input().id;
        let source = Some(self.written[&(shuffle, map)]);
        Outcome::FetchFailed(FetchFailure { shuffle, map, source, message: "connection reset".into() })
    }

    #[track_caller]
    pub fn fail_fetch(&mut self, pattern: Pattern, reader: &Rdd, map: u32) {
        self.end(pattern, self.fetch_failure(reader, map));
    }

    #[track_caller]
    pub fn fail_fetch_from(&mut self, holder: &str, pattern: Pattern, reader: &Rdd, map: u32) {
        let shuffle = reader.input().id;
        let source = Some((self.holder(holder), self.written[&(shuffle, map)].1));
        let failure = FetchFailure { shuffle, map, source, message: "connection reset".into() };
        self.end(pattern, Outcome::FetchFailed(failure));
    }

    /// Has a task ask for the blocks of the shuffle that `reader` reads, and report that some are missing.
    #[track_caller]
    pub fn fail_lookup(&mut self, pattern: Pattern, reader: &Rdd) {
        let failure = self.scheduler.map_blocks(reader.input().id, 0..1).expect_err("no output is missing");
        self.end(pattern, Outcome::FetchFailed(failure));
    }

    /// Has a task cache its own partition of a dataset.
    #[track_caller]
    pub fn cache(&mut self, pattern: Pattern, rdd: &Rdd) {
        let task = self.find(pattern).description;
        self.send(Input::BlockCached(task.id, rdd.id(), task.partition));
    }

    /// Lets time pass. The scheduler hears of it only at its own deadlines.
    pub fn wait(&mut self, milliseconds: u64) {
        let end = self.now + millis(milliseconds);
        self.begin_step();
        while let Some(deadline) = self.scheduler.next_deadline().filter(|&deadline| deadline <= end) {
            self.now = deadline;
            self.handle(Input::Tick);
        }
        self.now = end;
    }

    /// Lets every task succeed until a job ends.
    #[track_caller]
    pub fn run_to_end(&mut self, job: JobId) -> Result<JobOutput, JobError> {
        self.begin_step();
        while !self.outcomes.contains_key(&job) {
            if let Some(&task) = self.running.first() {
                self.end_task(task, self.success(task));
            } else {
                self.now = self.scheduler.next_deadline().expect("the job is stuck");
                self.handle(Input::Tick);
            }
        }
        self.outcomes[&job].clone()
    }

    #[track_caller]
    pub fn run(&mut self, rdd: &Rdd) {
        let job = self.submit(rdd);
        self.run_to_end(job).unwrap();
    }

    pub fn send(&mut self, input: Input) {
        self.begin_step();
        self.handle(input);
    }

    fn success(&self, task: TaskDescription) -> Outcome {
        match task.kind {
            TaskKind::ShuffleMap(shuffle) => Outcome::MapOutput(vec![10; self.reducers[&shuffle] as usize].into()),
            TaskKind::Result(_) => Outcome::Result(10),
        }
    }

    fn end_task(&mut self, task: TaskDescription, outcome: Outcome) {
        if let (TaskKind::ShuffleMap(shuffle), Outcome::MapOutput(_)) = (task.kind, &outcome) {
            self.written.insert((shuffle, task.partition), (Holder::Executor(task.executor), task.id));
        }
        self.running.retain(|other| other.id != task.id);
        self.handle(Input::TaskEnded(task.id, outcome));
    }

    fn begin_step(&mut self) {
        self.commands.clear();
        self.events.clear();
    }

    fn handle(&mut self, input: Input) {
        self.scheduler.handle(self.now, input);
        while let Some(command) = self.scheduler.poll_command() {
            match &command {
                Command::Launch(task) => {
                    self.history.push(*task);
                    self.running.push(*task);
                    if self.tasks_start {
                        self.scheduler.handle(self.now, Input::TaskRunning(task.id));
                    }
                }
                Command::Finish(job, outcome) => {
                    assert!(self.outcomes.insert(*job, outcome.clone()).is_none(), "job {job} finished twice");
                }
                _ => {}
            }
            self.commands.push(command);
        }
        self.events.extend(std::iter::from_fn(|| self.scheduler.poll_event()));
        assert!(self.scheduler.next_deadline().is_none_or(|deadline| deadline > self.now), "a deadline was missed");
    }
}
