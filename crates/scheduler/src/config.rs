//! The scheduler's settings.

use std::time::Duration;

/// How the scheduler behaves. The defaults are Spark's.
#[derive(Clone, Debug)]
pub struct Config {
    /// `spark.task.maxFailures`.
    pub max_task_failures: u32,
    /// `spark.stage.maxConsecutiveAttempts`.
    pub max_stage_attempts: u32,
    /// `spark.task.cpus`.
    pub task_cpus: u32,
    /// `spark.driver.maxResultSize`, in bytes. Zero means no limit.
    pub max_result_size: u64,
    /// `spark.locality.wait.process`.
    pub process_wait: Duration,
    /// `spark.locality.wait.node`.
    pub node_wait: Duration,
    /// `spark.locality.wait.rack`.
    pub rack_wait: Duration,
    /// `spark.shuffle.reduceLocality.enabled`.
    pub reduce_locality: bool,
    /// Tasks that would wait for a preferred place are held until this many executors have registered.
    pub startup_executors: u32,
    /// `spark.scheduler.maxRegisteredResourcesWaitingTime`: the longest that they are held.
    pub startup_wait: Duration,
    /// How long a stage that is out of attempts waits to hear that an executor which it could not fetch from was
    /// disrupted. It should exceed the time that it takes to notice a silent executor.
    pub loss_wait: Duration,
    /// When to start a second copy of a slow task, if ever.
    pub speculation: Option<Speculation>,
    /// How the number of executors follows the work, if it does.
    pub allocation: Option<Allocation>,
    /// Decides the order in which executors are offered work.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_task_failures: 4,
            max_stage_attempts: 4,
            task_cpus: 1,
            max_result_size: 1 << 30,
            process_wait: Duration::from_secs(3),
            node_wait: Duration::from_secs(3),
            rack_wait: Duration::from_secs(3),
            reduce_locality: true,
            startup_executors: 0,
            startup_wait: Duration::from_secs(30),
            loss_wait: Duration::from_secs(20),
            speculation: None,
            allocation: None,
            seed: 0,
        }
    }
}

/// When a task counts as slow.
#[derive(Clone, Debug)]
pub struct Speculation {
    /// `spark.speculation.interval`.
    pub interval: Duration,
    /// `spark.speculation.multiplier`.
    pub multiplier: f64,
    /// `spark.speculation.quantile`.
    pub quantile: f64,
    /// `spark.speculation.minTaskRuntime`.
    pub min_runtime: Duration,
    /// `spark.speculation.task.duration.threshold`.
    pub threshold: Option<Duration>,
}

impl Default for Speculation {
    fn default() -> Self {
        Self {
            interval: Duration::from_millis(100),
            multiplier: 3.0,
            quantile: 0.9,
            min_runtime: Duration::from_millis(100),
            threshold: None,
        }
    }
}

/// Dynamic allocation.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// The fewest executors to keep.
    pub min: u32,
    /// The most to ask for. It counts as at least 1, and overrides `min` and `initial`.
    pub max: u32,
    /// How many to ask for until the first task, or the first idle timeout.
    pub initial: u32,
    /// How many tasks an executor runs at once.
    pub slots: u32,
    /// `spark.dynamicAllocation.schedulerBacklogTimeout`.
    pub backlog_timeout: Duration,
    /// `spark.dynamicAllocation.sustainedSchedulerBacklogTimeout`.
    pub sustained_backlog_timeout: Duration,
    /// `spark.dynamicAllocation.executorAllocationRatio`.
    pub ratio: f64,
    /// `spark.dynamicAllocation.executorIdleTimeout`.
    pub idle_timeout: Duration,
    /// `spark.dynamicAllocation.cachedExecutorIdleTimeout`. With `None`, cached partitions keep an executor for good.
    pub cached_idle_timeout: Option<Duration>,
}
