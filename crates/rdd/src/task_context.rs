//! What a program can learn about the task that it runs in.

use std::fmt;

use firesteel_runtime::Task;
use firesteel_scheduler::Locality as Level;

use crate::plan::Step;

/// The running task, as `map_partitions` sees it.
///
/// ```
/// # firesteel::run(|sc| {
/// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.partition()]).collect()?, [0, 1]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct TaskContext {
    task: Task,
    partition: u32,
}

impl TaskContext {
    pub(crate) fn of(step: &Step) -> Self {
        Self { task: step.task.clone(), partition: step.partition }
    }

    /// The number of the partition whose records these are.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.partition()]).collect()?, [0, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn partition(&self) -> usize {
        self.partition as usize
    }

    /// Which try at the task this is, from 0. The count starts again when a whole stage is resubmitted.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.attempt()]).collect()?, [0, 0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn attempt(&self) -> u32 {
        self.task.description().attempt
    }

    /// The number of the task's stage.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.stage_id()]).collect()?, [0, 0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn stage_id(&self) -> u32 {
        self.task.description().stage.0
    }

    /// The number of the executor. A replacement gets a new one.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.executor_id()]).collect()?, [1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn executor_id(&self) -> u32 {
        self.task.description().executor.0
    }

    /// The name of the executor's node, which is `localhost` outside a cluster.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.node().to_owned()]).collect()?, ["localhost"; 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn node(&self) -> &str {
        &self.task.node().0
    }

    /// How near the task is to where it preferred to run.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.range(0..2, 2).map_partitions(|task, _| [task.locality().to_string()]).collect()?, ["PROCESS_LOCAL"; 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn locality(&self) -> Locality {
        match self.task.description().locality {
            Level::ProcessLocal | Level::NoPref => Locality::ProcessLocal,
            Level::NodeLocal => Locality::NodeLocal,
            Level::RackLocal => Locality::RackLocal,
            Level::Any => Locality::Any,
        }
    }
}

/// How near a task runs to its data. It prints as Spark's name, such as `NODE_LOCAL`.
///
/// ```
/// assert_eq!(firesteel::Locality::RackLocal.to_string(), "RACK_LOCAL");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Locality {
    /// On the executor that has its data. A task with no preference is reported at this level too.
    ProcessLocal,
    /// On a preferred node.
    NodeLocal,
    /// In a preferred zone.
    RackLocal,
    /// Elsewhere.
    Any,
}

impl fmt::Display for Locality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ProcessLocal => Level::ProcessLocal,
            Self::NodeLocal => Level::NodeLocal,
            Self::RackLocal => Level::RackLocal,
            Self::Any => Level::Any,
        }
        .fmt(f)
    }
}
