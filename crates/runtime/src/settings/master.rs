//! `spark.master`: where executors run when there is no cluster.

use super::units::{self, MIB, Parsed};

/// The most threads or processes that one machine is asked for.
const MAX_LOCAL: u32 = 1024;

/// Where executors run on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Master {
    /// `local[N]`: one executor inside the driver's process.
    Threads(u32),
    /// `local-cluster[EXECUTORS,CORES,MIB]`: processes. A bare `local-cluster` takes these from the other settings.
    Processes(Option<(u32, u32, u64)>),
}

pub fn parse(text: &str) -> Parsed<Master> {
    let count = |text| units::count(text).ok().filter(|&n| n <= MAX_LOCAL);
    let (name, arguments): (_, Vec<_>) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((name, list)) => (name, list.split(',').map(str::trim).collect()),
        None => (text, Vec::new()),
    };
    let master = || {
        Some(match (name, &arguments[..]) {
            ("local", []) => Master::Threads(1),
            ("local", ["*"]) => Master::Threads(std::thread::available_parallelism().map_or(1, |n| n.get() as u32)),
            ("local", [threads]) => Master::Threads(count(threads)?),
            ("local-cluster", []) => Master::Processes(None),
            ("local-cluster", [executors, cores, mib]) => {
                Master::Processes(Some((count(executors)?, count(cores)?, u64::from(units::count(mib).ok()?) * MIB)))
            }
            _ => return None,
        })
    };
    master().ok_or(
        "local[THREADS], local[*] or local-cluster[EXECUTORS,CORES,MIB], with counts from 1 to 1024; \
         to run on Kubernetes, apply a SparkJob",
    )
}
