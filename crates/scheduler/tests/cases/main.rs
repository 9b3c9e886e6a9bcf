//! The scheduler's behaviour, case by case, through its public interface and in simulated time.

mod allocation;
mod caching;
mod copies;
mod drains;
mod executor_loss;
mod fetch_failures;
mod harness;
mod indeterminate;
mod jobs;
mod locality;
mod map_outputs;
mod offers;
mod pools;
mod reducer_locality;
mod regressions;
mod speculation;
mod stages;
mod task_failures;
