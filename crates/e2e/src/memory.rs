//! What the processes of an application really use.

use firesteel::{Result, SparkContext};

fn kib(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux should describe the process");
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("the field should be there");
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse().expect("it should be a number")
}

/// The most that any executor has had resident, in KiB.
pub fn executors_peak(sc: &SparkContext) -> Result<u64> {
    Ok(sc.range(0..64, 64).map(|_| kib("VmHWM")).reduce(u64::max)?.unwrap_or_default())
}

/// Runs a loop with a shuffle, a cache and a broadcast in every round, and prints what it holds as it goes.
pub fn looping(sc: &SparkContext, rounds: u32) -> Result<()> {
    let mut counts = sc.range(0..200_000, 4).map(|key| (key, 0));
    for round in 1..=rounds {
        let step = sc.broadcast(vec![1u32; 100_000])?;
        counts = counts.map_with(step, |step, (key, n)| (key, n + step[0])).reduce_by_key(|a, b| a + b).cache();
        counts.count()?;
        if round % 10 == 0 {
            counts = counts.checkpoint()?;
        }
        if round % 50 == 45 {
            let scratch = sc.range(0..64, 64).map(|_| scratch_bytes()).reduce(u64::max)?.unwrap_or_default();
            println!("round={round} driver_kib={} scratch_kib={}", kib("RssAnon"), scratch >> 10);
        }
    }
    Ok(())
}

fn scratch_bytes() -> u64 {
    let entries = |folder: std::path::PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries(std::env::var_os("SPARK_LOCAL_DIRS").unwrap_or_default().into());
    folders
        .flat_map(|folder| entries(folder.path()))
        .filter_map(|file| file.metadata().ok())
        .map(|file| file.len())
        .sum()
}
