//! The state machine at scale, with no executors behind it: every task ends as soon as its turn comes.
//!
//! Run it with `cargo bench -p firesteel-scheduler`. It prints a Markdown table. Memory is measured on Linux only.

use std::collections::VecDeque;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use firesteel_scheduler::{
    Command, Config, Dataset, DatasetId, Dependency, ExecutorId, Input, JobId, JobOutput, JobSpec, Locality, Location,
    Mapping, NodeName, Outcome, Rerun, Scheduler, Shuffle, ShuffleId, Target, TaskDescription, TaskKind, Time,
    ZoneName,
};

const EXECUTORS: u32 = 1000;
const CORES: u32 = 4;
const NODES: u32 = 250;
const ZONES: u32 = 3;

const STAGE_SIZES: [u32; 3] = [10_000, 100_000, 1_000_000];
const RUNS: usize = 7;
const SHUFFLE_WIDTH: u32 = 10_000;
const DEPTH: u32 = 10_000;
/// Less than 14 bytes for each step of the lineage, so no recursion over it can fit.
const STACK_KIB: usize = 128;

/// What the benchmark passes to itself to have one measurement made in a fresh process.
const CHILD: &str = "--child";

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [CHILD, "stage", tasks] => println!("{}", stage_seconds(tasks.parse().expect("a number of tasks"))),
        [CHILD, "shuffle"] => println!("{}", shuffle_peak_mib()),
        [CHILD, "narrow"] => println!("{}", deep_lineage_seconds(narrow_step, 1)),
        [CHILD, "shuffles"] => println!("{}", deep_lineage_seconds(|id| shuffle_step(id, 1), DEPTH + 1)),
        // `cargo test --all-targets` starts this program too, but without the flag.
        _ if arguments.contains(&"--bench") => report(),
        _ => {}
    }
}

fn report() {
    // The sizes take turns, so that a busy moment on the machine does not fall on one of them alone.
    let runs = [(); RUNS].map(|()| STAGE_SIZES.map(|tasks| in_child(&["stage", &tasks.to_string()])));
    let [small, medium, large] = [0, 1, 2].map(|size| median(runs.map(|run| run[size])));

    println!("| Measure | Result | Target | Met |\n|---|---|---|---|");
    let rate = f64::from(STAGE_SIZES[1]) / medium;
    let measure = "100,000 tasks with preferences on 1,000 executors";
    row(measure, &format!("{rate:.0} tasks/s"), "at least 200,000 tasks/s", rate >= 200_000.0);
    for (measure, before, after) in
        [("10,000 to 100,000 tasks", small, medium), ("100,000 to 1,000,000 tasks", medium, large)]
    {
        let ratio = after / before;
        let result = format!("{ratio:.1} times ({:.1} ms to {:.1} ms)", before * 1e3, after * 1e3);
        row(measure, &result, "at most 12 times", ratio <= 12.0);
    }
    if cfg!(target_os = "linux") {
        let peak = in_child(&["shuffle"]);
        row("Peak memory for a 10,000 x 10,000 shuffle", &format!("{peak:.0} MiB"), "under 256 MiB", peak < 256.0);
    }
    for (measure, kind) in
        [("A lineage of 10,000 narrow steps", "narrow"), ("A lineage of 10,000 shuffles", "shuffles")]
    {
        // An overflow ends the child, and the benchmark with it.
        let result = format!("planned and run in {:.1} ms on a {STACK_KIB} KiB stack", in_child(&[kind]) * 1e3);
        row(measure, &result, "no stack overflow", true);
    }
    println!("\nExecutors have {CORES} cores, on {NODES} nodes in {ZONES} zones. Stage times are medians of {RUNS}.");
}

fn row(measure: &str, result: &str, target: &str, met: bool) {
    println!("| {measure} | {result} | {target} | {} |", if met { "yes" } else { "no" });
}

fn median(mut samples: [f64; RUNS]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[RUNS / 2]
}

/// A process of its own keeps a measurement from inheriting the heap, or the peak, of an earlier one.
fn in_child(arguments: &[&str]) -> f64 {
    let mut command = process::Command::new(env::current_exe().expect("the benchmark's own path"));
    let output = command.arg(CHILD).args(arguments).stderr(Stdio::inherit()).output().expect("a child process");
    assert!(output.status.success(), "measuring {arguments:?} ended with {}", output.status);
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("a number from the child")
}

/// The time from the submission of a one-stage job to its end.
fn stage_seconds(tasks: u32) -> f64 {
    let hints = (0..tasks).map(preferences).collect();
    let job = job([Dataset { hints, ..dataset(0, tasks, Vec::new()) }]);
    let mut driver = Driver::new(Vec::new());

    let start = Instant::now();
    driver.submit(job);
    driver.run_to_end();
    let seconds = start.elapsed().as_secs_f64();

    assert_eq!(driver.launched, tasks, "each task should run once");
    assert!(driver.placed_nowhere_near < tasks / 10, "{} tasks ran far from their data", driver.placed_nowhere_near);
    seconds
}

/// Half of the tasks prefer three nodes, like replicas of a file; a quarter an executor; and a quarter a zone.
fn preferences(partition: u32) -> Vec<Location> {
    let pick = |replica, choices| scatter(partition * 3 + replica) % choices;
    match partition % 4 {
        0 => vec![Location::Executor(ExecutorId(pick(0, EXECUTORS)))],
        1 => vec![Location::Zone(zone(pick(0, ZONES)))],
        _ => (0..3).map(|replica| Location::Node(node(pick(replica, NODES)))).collect(),
    }
}

/// The whole process's peak, through the map stage, the placing of the reducers and the end of the job.
fn shuffle_peak_mib() -> f64 {
    let sizes = (0..SHUFFLE_WIDTH).map(|reducer| 1 + u64::from(scatter(reducer) % (1 << 16))).collect();
    let mut driver = Driver::new(sizes);
    driver.submit(job([dataset(0, SHUFFLE_WIDTH, Vec::new()), shuffle_step(1, SHUFFLE_WIDTH)]));
    driver.run_to_end();

    assert_eq!(driver.launched, 2 * SHUFFLE_WIDTH, "each task should run once");
    let blocks = driver.scheduler.map_blocks(ShuffleId(1), SHUFFLE_WIDTH - 1..SHUFFLE_WIDTH).expect("every map output");
    assert_eq!(blocks.iter().count(), SHUFFLE_WIDTH as usize);

    let status = fs::read_to_string("/proc/self/status").expect("the process's status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|kib| kib.trim().parse::<f64>().ok()).expect("the peak resident size") / 1024.0
}

/// The time to plan and run a chain of steps. The scheduler is made and dropped on the small stack too.
fn deep_lineage_seconds(step: fn(u32) -> Dataset, tasks: u32) -> f64 {
    let run = move || {
        let source = Dataset { hints: vec![vec![Location::Node(node(0))]], ..dataset(0, 1, Vec::new()) };
        let job = job([source].into_iter().chain((1..=DEPTH).map(step)));
        let mut driver = Driver::new(vec![1]);

        let start = Instant::now();
        driver.submit(job);
        driver.run_to_end();
        let seconds = start.elapsed().as_secs_f64();

        assert_eq!(driver.launched, tasks, "each task should run once");
        seconds
    };
    thread::Builder::new().stack_size(STACK_KIB << 10).spawn(run).expect("a thread").join().expect("a finished job")
}

/// Stands in for the driver's loop and its executors, for one job.
struct Driver {
    scheduler: Scheduler,
    now: Time,
    /// What every map task reports.
    block_sizes: Vec<u64>,
    running: VecDeque<TaskDescription>,
    launched: u32,
    placed_nowhere_near: u32,
    delivered: Vec<bool>,
    finished: bool,
}

impl Driver {
    fn new(block_sizes: Vec<u64>) -> Self {
        let mut driver = Self {
            scheduler: Scheduler::new(Config::default()),
            now: Time::default(),
            block_sizes,
            running: VecDeque::new(),
            launched: 0,
            placed_nowhere_near: 0,
            delivered: Vec::new(),
            finished: false,
        };
        for number in 0..NODES {
            driver.handle(Input::NodeZone(node(number), Some(zone(number % ZONES))));
        }
        for number in 0..EXECUTORS {
            let (executor, name) = (ExecutorId(number), format!("pod exec-{number}"));
            driver.handle(Input::ExecutorAdded { executor, name, node: node(number % NODES), cores: CORES });
        }
        driver
    }

    fn submit(&mut self, job: JobSpec) {
        if let Target::Result { partitions, .. } = &job.target {
            self.delivered = vec![false; partitions.len()];
        }
        self.handle(Input::Submit(job));
    }

    /// Ends tasks oldest first, at a pace that gives each about a second, so that locality waits run out as well.
    fn run_to_end(&mut self) {
        let pace = Duration::from_secs(1) / (EXECUTORS * CORES);
        while !self.finished {
            let Some(task) = self.running.pop_front() else {
                self.now = self.scheduler.next_deadline().expect("the job is stuck");
                self.handle(Input::Tick);
                continue;
            };
            self.now = self.now + pace;
            let outcome = match task.kind {
                TaskKind::ShuffleMap(_) => Outcome::MapOutput(self.block_sizes.clone().into()),
                TaskKind::Result(_) => Outcome::Result(8),
            };
            self.handle(Input::TaskRunning(task.id));
            self.handle(Input::TaskEnded(task.id, outcome));
        }
        assert!(self.running.is_empty() && !self.delivered.contains(&false), "the job ended with work undone");
    }

    fn handle(&mut self, input: Input) {
        self.scheduler.handle(self.now, input);
        while let Some(command) = self.scheduler.poll_command() {
            match command {
                Command::Launch(task) => {
                    self.launched += 1;
                    self.placed_nowhere_near += u32::from(task.locality == Locality::Any);
                    self.running.push_back(task);
                }
                Command::Deliver { slot, .. } => {
                    assert!(!std::mem::replace(&mut self.delivered[slot as usize], true), "slot {slot} came twice");
                }
                Command::Finish(_, Ok(JobOutput::Delivered)) => self.finished = true,
                other => panic!("a job with no faults led to {other:?}"),
            }
        }
        while self.scheduler.poll_event().is_some() {}
        std::hint::black_box(self.scheduler.next_deadline());
    }
}

/// A job on every partition of the last dataset.
fn job(lineage: impl IntoIterator<Item = Dataset>) -> JobSpec {
    let lineage: Vec<_> = lineage.into_iter().map(Arc::new).collect();
    let last = lineage.last().expect("a dataset");
    let target = Target::Result { dataset: last.id, partitions: (0..last.partitions).collect(), revocable: false };
    JobSpec { id: JobId(0), name: "collect".into(), lineage, target, group: None, pool: None }
}

fn dataset(id: u32, partitions: u32, dependencies: Vec<Dependency>) -> Dataset {
    let (id, name) = (DatasetId(id), "step".into());
    Dataset { id, name, partitions, dependencies, hints: Vec::new(), cached: false, rerun: Rerun::LikeInput }
}

/// Its partitions are listed, because the planner jumps over one-to-one steps and would have no depth to walk.
fn narrow_step(id: u32) -> Dataset {
    dataset(
        id,
        1,
        vec![Dependency::Narrow {
            parent: DatasetId(id - 1),
            mapping: Mapping::Listed { first: 0, lists: vec![vec![0]] },
        }],
    )
}

fn shuffle_step(id: u32, reducers: u32) -> Dataset {
    let shuffle = Shuffle { id: ShuffleId(id), name: "shuffle".into(), parent: DatasetId(id - 1), reducers };
    dataset(id, reducers, vec![Dependency::Shuffle(shuffle)])
}

fn node(number: u32) -> NodeName {
    format!("node-{number}").as_str().into()
}

fn zone(number: u32) -> ZoneName {
    format!("zone-{number}").as_str().into()
}

/// A number that looks random, and is the same in every run.
fn scatter(seed: u32) -> u32 {
    let bits = u64::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
