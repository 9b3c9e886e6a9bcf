//! Steers the `pipeline` scenario, which most faults are tried on, and checks its answer.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use super::{Attempt, Checkpoint, Job, Namespace, Scenario, scenario};

pub const MAP: u64 = 0;
pub const MERGE: u64 = 1;
pub const SAVE: u64 = 2;
/// In each stage.
pub const PARTITIONS: u64 = 6;

const NUMBERS: u64 = 6_000;
/// What the output folder holds before the job appends to it.
const EARLIER_LINE: &str = "earlier";

/// One job, in a namespace of its own.
pub struct Pipeline {
    pub namespace: Namespace,
    pub checkpoint: Checkpoint,
}

impl Pipeline {
    /// Applies the job, as `adjust` has changed it, with every gate closed.
    pub fn start(purpose: &str, adjust: impl FnOnce(Scenario) -> Scenario) -> Self {
        let run = Self::prepare(purpose);
        adjust(run.scenario("pipeline")).apply(&run.namespace);
        run
    }

    /// Makes all but the job.
    pub fn prepare(purpose: &str) -> Self {
        let run = Self { checkpoint: Checkpoint::closed(), namespace: Namespace::create(purpose) };
        fs::create_dir(run.output()).unwrap();
        fs::set_permissions(run.output(), Permissions::from_mode(0o777)).unwrap();
        fs::write(run.output().join("part-earlier"), EARLIER_LINE).unwrap();
        run
    }

    pub fn scenario(&self, subcommand: &str) -> Scenario {
        Scenario::new(&format!("{subcommand} {PARTITIONS} {NUMBERS}"), &self.checkpoint)
    }

    /// Each last digit, with the sum of the numbers that end in it.
    pub fn sums() -> Vec<(u64, u64)> {
        (0..10).map(|digit| (digit, (digit..NUMBERS).step_by(10).sum())).collect()
    }

    pub fn job(&self) -> Job<'_> {
        Job::named(&self.namespace, scenario::NAME)
    }

    /// Waits until `count` executors other than the `gone` are held at a gate, and returns their attempts.
    #[track_caller]
    pub fn wait_until_held(&self, count: usize, gone: &[u64]) -> Vec<Attempt> {
        self.job().wait_for(&format!("{count} tasks to be held"), || {
            let mut held = self.checkpoint.held();
            held.retain(|attempt| !gone.contains(&attempt.executor));
            (held.len() >= count).then_some(held)
        })
    }

    /// Has each executor finish one task of the current stage and start another, which it returns. An executor has one
    /// slot, so the start of the second proves that the driver knows of the first one's output.
    #[track_caller]
    pub fn finish_one_task_each(&self, executors: usize) -> Vec<Attempt> {
        self.release(&self.wait_until_held(executors, &[]));
        self.wait_until_held(executors, &[])
    }

    pub fn release<'a>(&self, attempts: impl IntoIterator<Item = &'a Attempt>) {
        for attempt in attempts {
            self.checkpoint.open_in(attempt.stage, [attempt.partition]);
        }
    }

    pub fn open(&self, stage: u64) {
        self.checkpoint.open_in(stage, 0..PARTITIONS);
    }

    pub fn open_all_stages(&self) {
        [MAP, MERGE, SAVE].into_iter().for_each(|stage| self.open(stage));
    }

    /// Waits until every task has started once.
    #[track_caller]
    pub fn wait_for_every_task(&self) {
        self.job().wait_for("every task to start", || self.checkpoint.at_least(3 * PARTITIONS as usize));
    }

    /// Opens every gate, checks that the job succeeds and appends the right answer once, and returns its status.
    #[track_caller]
    pub fn finish(&self) -> Value {
        self.open_all_stages();
        self.checkpoint.open_for_driver();
        let status = self.job().expect_success();

        let sums = Self::sums().into_iter().map(|(digit, sum)| format!("{digit} {sum}"));
        assert_eq!(self.lines(), sums.chain([EARLIER_LINE.to_owned()]).collect::<Vec<_>>());
        assert!(self.is_published(), "the output has no _SUCCESS");
        status
    }

    /// Like [`Pipeline::finish`], for a job that must have lost no executor and run no task twice.
    #[track_caller]
    pub fn finish_unharmed(&self) -> Value {
        let status = self.finish();
        assert!(self.repeated().is_empty(), "these ran again: {:?}", self.repeated());
        assert_eq!(status["executors"]["lost"], 0, "{status:#}");
        assert_eq!(status["progress"]["recomputedTasks"], 0, "{status:#}");
        status
    }

    pub fn is_published(&self) -> bool {
        self.output().join("_SUCCESS").exists()
    }

    #[track_caller]
    pub fn assert_output_untouched(&self) {
        assert_eq!(self.lines(), [EARLIER_LINE]);
        assert!(!self.is_published(), "the output has a _SUCCESS");
    }

    /// The attempts whose task was started again later.
    pub fn repeated(&self) -> Vec<Attempt> {
        let all = self.checkpoint.attempts();
        let task = |attempt: &Attempt| (attempt.stage, attempt.partition);
        let is_repeated = |old: &&Attempt| all.iter().any(|new| task(new) == task(old) && new.started > old.started);
        all.iter().filter(is_repeated).cloned().collect()
    }

    fn output(&self) -> PathBuf {
        self.checkpoint.path().join("output")
    }

    /// What a reader of the output folder would get, sorted.
    fn lines(&self) -> Vec<String> {
        let entries = fs::read_dir(self.output()).unwrap().map(Result::unwrap);
        let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['_', '.']));
        let texts: Vec<String> = visible.map(|entry| fs::read_to_string(entry.path()).unwrap()).collect();
        let mut lines: Vec<String> = texts.iter().flat_map(|text| text.lines()).map(str::to_owned).collect();
        lines.sort_unstable();
        lines
    }
}
