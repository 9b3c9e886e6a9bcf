//! What a seed decides before its run starts. Each seed switches some faults off and makes others common, which
//! reaches corners that an even mixture of them all would not.

use std::time::Duration;

use firesteel_scheduler::{Allocation, Config, NodeName, Speculation, ZoneName};

use crate::random::Random;

pub const NODES: u32 = 5;
pub const ZONES: u32 = 3;

pub fn node_name(node: u32) -> NodeName {
    format!("node-{node}").as_str().into()
}

pub fn zone_name(zone: u32) -> ZoneName {
    format!("zone-{zone}").as_str().into()
}

/// The last node has no zone label.
pub fn zone_of(node: u32) -> Option<u32> {
    (node < NODES - 1).then_some(node % ZONES)
}

#[derive(Debug)]
pub struct Scenario {
    pub seed: u64,
    pub config: Config,
    pub executors: u32,
    pub jobs: u32,
    /// The chance that a job is submitted without waiting for the last one.
    pub overlap: f64,
    /// The chance that a job names a pool.
    pub pooling: f64,
    /// The program makes new datasets only while it has fewer than this. With few, its jobs keep meeting on them.
    pub datasets: usize,
    /// Whether the program releases all that it made after each job.
    pub tidy: bool,
    /// The chances that a new dataset is cached, and that its content can differ from run to run.
    pub caching: f64,
    pub volatility: f64,
    /// How many times executors are lost while jobs run.
    pub outages: u32,
    /// How many executors are replaced one by one, whatever the jobs are doing.
    pub turnover: u32,
    pub rates: Rates,
}

#[derive(Debug, Default)]
pub struct Rates {
    // For each step of the scheduler while a job is active.
    pub outage: f64,
    pub eviction: f64,
    pub cancellation: f64,
    pub release: f64,
    /// For each outage: that it is a crash.
    pub crash: f64,
    /// For each outage: that its victims get notice.
    pub drain: f64,
    // For each task.
    pub backup: f64,
    pub error: f64,
    pub unreadable_block: f64,
    pub straggler: f64,
    pub deaf_to_kill: f64,
    pub no_room_to_cache: f64,
    // For each message to the driver.
    pub late: f64,
    pub duplicate: f64,
    pub reorder: f64,
}

impl Scenario {
    pub fn from_seed(seed: u64) -> Self {
        let random = &mut Random::new(!seed);
        let config = config(random);
        // With nothing that the job can be blamed for, even a budget of one must never run out.
        let blame = random.one_of([0.0, 1.0, 1.0]);
        let rates = Rates {
            outage: random.one_of([0.01, 0.03, 0.08]),
            eviction: random.one_of([0.0, 0.03, 0.2]),
            cancellation: random.one_of([0.0, 0.0, 0.004, 0.04]),
            release: random.one_of([0.0, 0.02, 0.3]),
            crash: blame * random.one_of([0.0, 0.4, 1.0]),
            drain: random.one_of([0.0, 0.3, 0.9]),
            backup: random.one_of([0.0, 0.0, 0.5, 1.0]),
            error: blame * random.one_of([0.0, 0.02, 0.15]),
            unreadable_block: blame * random.one_of([0.0, 0.03, 0.15]),
            straggler: random.one_of([0.0, 0.05, 0.25]),
            deaf_to_kill: random.one_of([0.1, 0.9]),
            no_room_to_cache: random.one_of([0.0, 0.0, 0.2]),
            late: random.one_of([0.0, 0.02, 0.1]),
            duplicate: random.one_of([0.0, 0.1]),
            reorder: random.one_of([0.0, 0.0, 0.5]),
        };
        let scenario = Self {
            seed,
            config,
            executors: random.within(1..=6),
            jobs: random.within(2..=20),
            datasets: random.one_of([3, 6, 40]),
            overlap: random.one_of([0.0, 0.4, 0.9]),
            tidy: false,
            caching: random.one_of([0.0, 0.2, 0.5]),
            volatility: random.one_of([0.0, 0.15, 0.5]),
            outages: random.one_of([0, 3, 8, 20]),
            turnover: 0,
            pooling: random.one_of([0.0, 0.8]),
            rates,
        };
        if random.chance(0.2) { scenario.with_restless_caches() } else { scenario }
    }

    /// Killed tasks linger while a few indeterminate datasets are cached, released and rolled back again and again.
    fn with_restless_caches(self) -> Self {
        let rates =
            Rates { outage: 0.03, cancellation: 0.05, release: 0.4, straggler: 0.4, deaf_to_kill: 0.9, ..self.rates };
        Self { jobs: 40, datasets: 4, overlap: 0.1, caching: 0.5, volatility: 0.6, outages: 20, rates, ..self }
    }

    pub fn job_loop(jobs: u32) -> Self {
        Self {
            seed: 0,
            config: Config { speculation: Some(Speculation::default()), ..Config::default() },
            executors: 4,
            jobs,
            overlap: 0.0,
            pooling: 0.5,
            datasets: 40,
            tidy: true,
            caching: 0.3,
            volatility: 0.3,
            outages: jobs,
            turnover: 0,
            rates: Rates {
                outage: 0.02,
                eviction: 0.02,
                cancellation: 0.005,
                straggler: 0.05,
                drain: 0.3,
                backup: 0.3,
                ..Rates::default()
            },
        }
    }

    pub fn churn(losses: u32) -> Self {
        Self { outages: 0, turnover: losses, ..Self::job_loop(losses / 25) }
    }
}

fn config(random: &mut Random) -> Config {
    let millis = Duration::from_millis;
    let speculation = Speculation {
        multiplier: random.one_of([1.0, 3.0]),
        quantile: random.one_of([0.3, 0.9]),
        threshold: random.one_of([None, Some(millis(300))]),
        ..Speculation::default()
    };
    let allocation = Allocation {
        min: random.one_of([0, 0, 1, 2]),
        max: random.one_of([2, 6]),
        initial: random.one_of([0, 3]),
        slots: random.within(1..=3),
        backlog_timeout: millis(random.one_of([0, 50, 1000])),
        sustained_backlog_timeout: millis(random.one_of([0, 50, 1000])),
        ratio: random.one_of([0.3, 1.0]),
        idle_timeout: millis(random.one_of([0, 100, 1000, 60_000])),
        cached_idle_timeout: random.one_of([None, Some(millis(500))]),
    };
    let longest_wait = random.one_of([0, 100, 3000]);
    let [process_wait, node_wait, rack_wait] = [(); 3].map(|()| millis(random.one_of([0, 1, 1]) * longest_wait));
    Config {
        max_task_failures: random.one_of([1, 2, 4, 4]),
        max_stage_attempts: random.one_of([1, 2, 4, 4]),
        task_cpus: random.one_of([1, 1, 2]),
        process_wait,
        node_wait,
        rack_wait,
        reduce_locality: random.chance(0.8),
        startup_executors: random.one_of([0, 0, 3]),
        speculation: random.chance(0.5).then_some(speculation),
        allocation: random.chance(0.3).then_some(allocation),
        seed: random.bits(),
        ..Config::default()
    }
}
