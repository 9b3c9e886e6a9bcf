//! Turns `spark.*` keys and their text into checked values, before any work starts.

mod data_locations;
mod keys;
mod master;
mod reader;
#[cfg(test)]
mod tests;
mod ui;
pub mod units;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use firesteel_scheduler::{Allocation, Config, Speculation};
use firesteel_storage::files::StoreSettings;
use firesteel_storage::input::SplitSizes;
use tracing::level_filters::LevelFilter;

use crate::{Error, Result};
use data_locations::DataLocations;
pub use keys::Key;
pub use master::Master;
pub use reader::{FrontEndSettings, Reader};
pub use ui::{Retention, UiSettings, is_secret, shown};
use units::MIB;

/// The variable through which `firesteel run` passes settings to a program, as a JSON object of strings.
pub const CONF_ENV: &str = "FIRESTEEL_CONF";

/// What an executor needs for itself, apart from records.
const BASE_MEMORY: u64 = 32 * MIB;
const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

/// An application's settings. `docs/settings.md` explains each.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The keys and values as given.
    pub given: BTreeMap<String, String>,
    /// Where executors run, unless this is a driver pod.
    pub master: Master,
    /// Partitions after a shuffle, if they are set.
    pub parallelism: Option<u32>,
    /// How input files are cut.
    pub split_sizes: SplitSizes,
    /// Where input files live.
    pub data_locations: DataLocations,
    /// All of the driver's memory, if that is known.
    pub driver_memory: Option<u64>,
    /// The most bytes that a job may return, or zero.
    pub max_result_size: u64,
    /// Where checkpoints go, if there is such a place.
    pub checkpoint_dir: Option<String>,
    /// The application's name.
    pub app_name: String,
    /// What is shown of it.
    pub ui: UiSettings,
    pub(crate) stores: StoreSettings,
    pub(crate) run_id: Option<String>,
    /// Whether the driver is a pod.
    pub in_cluster: bool,
    pub(crate) warehouse: Option<String>,
    front_end: FrontEndSettings,
    pub(crate) log_level: LevelFilter,
    /// The folder for scratch files.
    pub local_dir: PathBuf,
    pub(crate) executors: u32,
    pub(crate) executor_cores: u32,
    pub(crate) driver_cores: u32,
    /// The bytes of records that an executor may hold.
    pub(crate) memory_budget: usize,
    pub(crate) max_executor_failures: u32,
    pub(crate) failure_validity: Option<Duration>,
    pub(crate) max_pending_pods: Option<u32>,
    pub(crate) heartbeat: Duration,
    pub(crate) network_timeout: Duration,
    pub(crate) decommission: bool,
    pub(crate) backup_path: Option<String>,
    pub(crate) scheduler: Config,
}

impl Settings {
    /// Checks settings. In a cluster, `spark.master` has no say in the number or size of the executors.
    pub fn new(given: BTreeMap<String, String>, in_cluster: bool) -> Result<Self> {
        let read = Reader(&given);
        let master = if in_cluster { Master::Processes(None) } else { read.get(keys::MASTER, master::parse)? };
        let driver_memory = read.optional(keys::DRIVER_MEMORY, units::size(MIB))?;
        let is_dynamic = read.get(keys::DYNAMIC, units::boolean)?;
        let configured = (
            read.get(keys::EXECUTORS, if is_dynamic { units::count_or_zero } else { units::count })?,
            read.get(keys::EXECUTOR_CORES, units::count)?,
            read.get(keys::EXECUTOR_MEMORY, units::size(MIB))?,
        );
        let (executors, executor_cores, memory) = match master {
            Master::Threads(threads) => (1, threads, driver_memory.unwrap_or(configured.2)),
            Master::Processes(shape) => shape.unwrap_or(configured),
        };
        let has_processes = matches!(master, Master::Processes(_));
        let allocation = (is_dynamic && has_processes).then_some(allocation(&read, executors, executor_cores)?);
        let (executors, most) =
            allocation.as_ref().map_or((executors, executors), |allocation| (allocation.initial, allocation.max));
        let max_result_size = read
            .optional(keys::MAX_RESULT_SIZE, units::size(1))?
            .unwrap_or(driver_memory.map_or(u64::MAX, |memory| memory / 4).clamp(1, 1024 * MIB));
        let parallelism = read.optional(keys::PARALLELISM, units::count)?;
        let local_dirs = std::env::var("SPARK_LOCAL_DIRS").or_else(|_| read.get(keys::LOCAL_DIR, units::text))?;
        let local_dir =
            local_dirs.split(',').find(|dir| !dir.is_empty()).map_or_else(std::env::temp_dir, PathBuf::from);
        let settings = Self {
            master,
            parallelism,
            split_sizes: SplitSizes {
                max_bytes: read.get(keys::MAX_PARTITION_BYTES, units::positive_size)?,
                open_cost: read.get(keys::OPEN_COST, units::size(1))?,
                parallelism: parallelism.unwrap_or(most.saturating_mul(executor_cores).min(units::MAX_COUNT)),
            },
            data_locations: read.get(keys::DATA_LOCATIONS, data_locations::parse)?,
            driver_memory,
            max_result_size,
            in_cluster,
            warehouse: read.warehouse(in_cluster)?,
            front_end: FrontEndSettings::NONE,
            app_name: read.get(keys::APP_NAME, units::text)?,
            ui: ui::read(&read, in_cluster)?,
            log_level: read.get(keys::LOG_LEVEL, units::log_level)?,
            checkpoint_dir: read
                .optional(keys::CHECKPOINT_DIR, units::text)?
                .or_else(|| (!in_cluster).then(|| local_dir.display().to_string())),
            stores: StoreSettings::new(&given).map_err(Error::msg)?,
            run_id: read.optional(keys::RUN_ID, units::identifier)?,
            local_dir,
            executors,
            executor_cores,
            driver_cores: read.get(keys::DRIVER_CORES, units::count)?,
            memory_budget: (memory.saturating_sub(BASE_MEMORY) as f64
                * read.get(keys::MEMORY_FRACTION, units::fraction)?) as usize,
            max_executor_failures: read
                .optional(keys::MAX_EXECUTOR_FAILURES, units::count)?
                .unwrap_or((2 * most).max(3)),
            failure_validity: read.optional(keys::FAILURE_VALIDITY, units::duration(MILLISECOND))?,
            max_pending_pods: read.optional(keys::MAX_PENDING_PODS, units::count)?,
            heartbeat: read.get(keys::HEARTBEAT, units::duration(MILLISECOND))?,
            network_timeout: read.get(keys::NETWORK_TIMEOUT, units::duration(SECOND))?,
            decommission: read.get(keys::DECOMMISSION, units::boolean)?,
            backup_path: read.optional(keys::BACKUP_PATH, units::text)?,
            scheduler: Config { allocation, ..scheduler_config(&read, executors, max_result_size)? },
            given,
        };
        settings.check_together()?;
        Ok(settings)
    }

    /// Checks a front end's settings too. Its keys then count as known, and its defaults are listed.
    pub fn with_front_end(self, front_end: FrontEndSettings) -> Result<Self> {
        (front_end.check)(&self)?;
        Ok(Self { front_end, ..self })
    }

    /// The bytes of records that one task may hold.
    pub fn task_memory(&self) -> u64 {
        self.memory_budget as u64 / u64::from(self.slots())
    }

    /// How many tasks an executor runs at once.
    pub fn slots(&self) -> u32 {
        (self.executor_cores / self.scheduler.task_cpus).max(1)
    }

    /// How often a task may fail before its job does.
    pub fn max_task_failures(&self) -> u32 {
        self.scheduler.max_task_failures
    }

    fn check_together(&self) -> Result<()> {
        let problem = if self.scheduler.task_cpus > self.executor_cores {
            format!("spark.task.cpus is {}, but an executor has {}", self.scheduler.task_cpus, self.executor_cores)
        } else if self.heartbeat.is_zero() || self.heartbeat >= self.network_timeout {
            format!(
                "spark.executor.heartbeatInterval ({:?}) must be above zero and below spark.network.timeout ({:?})",
                self.heartbeat, self.network_timeout
            )
        } else if let Some(Allocation { min, max, .. }) = self.scheduler.allocation.as_ref().filter(|a| a.min > a.max) {
            format!("{} is {min}, which is more than {}, {max}", keys::MIN_EXECUTORS.name, keys::MAX_EXECUTORS.name)
        } else {
            return Ok(());
        };
        Err(Error::msg(problem))
    }

    /// Has this process reach object stores as these settings say. It must come before any use of one.
    pub fn configure_stores(&self) {
        firesteel_storage::files::configure(&self.stores);
    }

    /// The default of each setting that has one, and that was not given.
    pub fn defaults(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let used =
            self.front_end.all_keys().filter(|key| !key.default.is_empty() && !self.given.contains_key(key.name));
        used.map(|key| (key.name, key.default))
    }

    /// A warning for each `spark.*` key that has no effect here, and for too little memory. It never repeats a value,
    /// which may be a secret.
    pub fn warnings(&self) -> Vec<String> {
        let cramped = (self.memory_budget == 0).then(|| {
            let source = match self.master {
                Master::Threads(_) if self.given.contains_key(keys::DRIVER_MEMORY.name) => keys::DRIVER_MEMORY.name,
                Master::Processes(Some(_)) => "the master's size",
                _ => keys::EXECUTOR_MEMORY.name,
            };
            format!(
                "executors have no memory for records, which get spark.memory.fraction of {source} less {} MiB",
                BASE_MEMORY / MIB
            )
        });
        let ignored =
            self.given.keys().filter_map(|name| self.front_end.warning(name).or_else(|| self.idle_warning(name)));
        ignored.chain(cramped).collect()
    }

    /// The warning for a known key that this way of running has no use for.
    fn idle_warning(&self, name: &str) -> Option<String> {
        let shapes_executors = [keys::EXECUTORS.name, keys::EXECUTOR_CORES.name].contains(&name);
        let is_of_allocation = name.starts_with("spark.dynamicAllocation.");
        let reason = match self.master {
            Master::Threads(_) if shapes_executors || is_of_allocation => {
                "the master is local, and so has no executors of its own"
            }
            Master::Processes(Some(_)) if shapes_executors || name == keys::EXECUTOR_MEMORY.name => {
                "the master gives the executors' number and size"
            }
            _ if is_of_allocation && name != keys::DYNAMIC.name && self.scheduler.allocation.is_none() => {
                "dynamic allocation is off"
            }
            _ if name == keys::LOCAL_DIR.name && self.in_cluster => {
                "a pod's scratch folder is its volume named scratch"
            }
            _ => return None,
        };
        Some(format!("ignoring {name}, because {reason}"))
    }
}

fn allocation(read: &Reader<'_>, instances: u32, cores: u32) -> Result<Allocation> {
    let time = units::duration(SECOND);
    let min = read.get(keys::MIN_EXECUTORS, units::count_or_zero)?;
    let max = read.get(keys::MAX_EXECUTORS, units::count)?;
    let backlog_timeout = read.get(keys::BACKLOG_TIMEOUT, &time)?.max(MILLISECOND);
    Ok(Allocation {
        min,
        max,
        initial: instances.max(min).min(max),
        slots: (cores / read.get(keys::TASK_CPUS, units::count)?).max(1),
        backlog_timeout,
        sustained_backlog_timeout: read
            .optional(keys::SUSTAINED_TIMEOUT, &time)?
            .unwrap_or(backlog_timeout)
            .max(MILLISECOND),
        ratio: read.get(keys::ALLOCATION_RATIO, |text| {
            units::fraction(text).ok().filter(|&ratio| ratio > 0.0).ok_or("above 0 and at most 1")
        })?,
        idle_timeout: read.get(keys::IDLE_TIMEOUT, &time)?,
        cached_idle_timeout: read.optional(keys::CACHED_IDLE_TIMEOUT, &time)?,
    })
}

fn scheduler_config(read: &Reader<'_>, executors: u32, max_result_size: u64) -> Result<Config> {
    let time = units::duration(MILLISECOND);
    let wait = read.get(keys::LOCALITY_WAIT, &time)?;
    let speculation = Speculation {
        interval: read.get(keys::SPECULATION_INTERVAL, &time)?.max(MILLISECOND),
        multiplier: read.get(keys::SPECULATION_MULTIPLIER, units::factor)?,
        quantile: read.get(keys::SPECULATION_QUANTILE, units::fraction)?,
        min_runtime: read.get(keys::SPECULATION_MIN_RUNTIME, &time)?,
        threshold: read.optional(keys::SPECULATION_THRESHOLD, &time)?,
    };
    Ok(Config {
        max_task_failures: read.get(keys::MAX_TASK_FAILURES, units::count)?,
        max_stage_attempts: read.get(keys::MAX_STAGE_ATTEMPTS, units::count)?,
        task_cpus: read.get(keys::TASK_CPUS, units::count)?,
        max_result_size,
        process_wait: read.optional(keys::PROCESS_WAIT, &time)?.unwrap_or(wait),
        node_wait: read.optional(keys::NODE_WAIT, &time)?.unwrap_or(wait),
        rack_wait: read.optional(keys::RACK_WAIT, &time)?.unwrap_or(wait),
        reduce_locality: read.get(keys::REDUCE_LOCALITY, units::boolean)?,
        startup_executors: (f64::from(executors) * read.get(keys::MIN_REGISTERED, units::fraction)?).ceil() as u32,
        startup_wait: read.get(keys::STARTUP_WAIT, &time)?,
        loss_wait: read.get(keys::NETWORK_TIMEOUT, units::duration(SECOND))? + 5 * SECOND,
        speculation: read.get(keys::SPECULATION, units::boolean)?.then_some(speculation),
        ..Config::default()
    })
}
