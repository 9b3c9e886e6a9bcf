//! The jobs. `peers/RddJobs.java` has the same ones for Spark.

use firesteel::{Data, Error, HashPartitioner, Rdd, Result, SparkContext};
use serde_json::{Value, json};

const PARTITIONS: usize = 4;
const ROUNDS: usize = 10;
const CLUSTERS: usize = 10;
pub const DIMENSIONS: usize = 10;

type Point = [f64; DIMENSIONS];

/// Of a run of pairs: how many there are, how many follow a greater key, the sum of their values, the sum of their
/// marks, and that of each mark times its place. A mark is made of the value and the key's last byte.
type Figures = [u64; 5];

pub fn figures<K: AsRef<[u8]> + Ord>(pairs: impl Iterator<Item = (K, u64)>) -> Figures {
    let ([mut count, mut descents, mut sum, mut marks, mut placed], mut last) = ([0u64; 5], None);
    for (key, value) in pairs {
        let mark = value * 256 + u64::from(*key.as_ref().last().unwrap_or(&0));
        descents += u64::from(last.is_some_and(|last| last > key));
        placed = placed.wrapping_add(mark.wrapping_mul(count));
        (count, sum, marks, last) = (count + 1, sum + value, marks + mark, Some(key));
    }
    [count, descents, sum, marks, placed]
}

/// The first three figures of all runs, and a checksum that depends on the place of each pair among all.
pub fn answer(runs: &[Figures]) -> Value {
    let all = runs.iter().fold([0u64; 4], |all, run| {
        let placed = run[4].wrapping_add(run[3].wrapping_mul(all[0]));
        [all[0] + run[0], all[1] + run[1], all[2] + run[2], all[3].wrapping_add(placed) % (1 << 32)]
    });
    json!(all)
}

fn survey<K: Data + AsRef<[u8]> + Ord>(sorted: &Rdd<(K, u64)>) -> Result<Value> {
    Ok(answer(&sorted.map_partitions(|_, pairs| [figures(pairs)]).collect()?))
}

pub fn word_count(sc: &SparkContext, path: &str) -> Result<Value> {
    let words = sc.text_file(path).flat_map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
    survey(&words.map(|word| (word, 1u64)).shuffle_partitions(PARTITIONS).reduce_by_key(|a, b| a + b).sort_by_key())
}

pub fn sort(sc: &SparkContext, path: &str) -> Result<Value> {
    let pairs = sc.binary_records(path, 100).map(|mut record| {
        let key: [u8; 10] = std::array::from_fn(|at| record[at]);
        record.drain(..10);
        (key, record)
    });
    let partitions = 2 * PARTITIONS.max(pairs.num_partitions()?);
    survey(&pairs.shuffle_partitions(partitions).sort_by_key().map_values(|value| value[89].into()))
}

pub fn page_rank(sc: &SparkContext, path: &str) -> Result<Value> {
    let edges = sc.text_file(path).try_map(|line| {
        let (from, to) = line.split_once(' ').unwrap_or_default();
        Ok::<(u32, u32), std::num::ParseIntError>((from.parse()?, to.parse()?))
    });
    let links = edges.partition_by(HashPartitioner::new(PARTITIONS)).group_by_key().map_values(Vec::from_iter).cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..ROUNDS {
        let shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.shuffle_partitions(PARTITIONS).reduce_by_key(|a, b| a + b).map_values(|sum| 0.15 + 0.85 * sum);
    }
    Ok(ranks.map(|(_, rank)| rank * rank).fold(0.0, |a, b| a + b)?.into())
}

pub fn k_means(sc: &SparkContext, path: &str) -> Result<Value> {
    let points = sc.binary_records(path, size_of::<Point>()).map(|bytes| -> Point {
        let (numbers, _) = bytes.as_chunks();
        std::array::from_fn(|axis| f64::from_be_bytes(numbers[axis]))
    });
    let points = points.cache();
    let mut centres = points.take(CLUSTERS)?;
    for _ in 0..ROUNDS {
        let sums = points
            .map_with(centres.clone(), |centres, point| (nearest(centres, &point), (point, 1u64)))
            .reduce_by_key(|(a, m), (b, n)| (std::array::from_fn(|axis| a[axis] + b[axis]), m + n));
        for (cluster, (sum, count)) in sums.collect()? {
            centres[cluster] = sum.map(|total| total / count as f64);
        }
    }
    Ok(json!(centres))
}

fn nearest(centres: &[Point], point: &Point) -> usize {
    let (mut best, mut least) = (0, f64::MAX);
    for (cluster, centre) in centres.iter().enumerate() {
        let distance: f64 = centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
        if distance < least {
            (best, least) = (cluster, distance);
        }
    }
    best
}

pub fn empty_tasks(sc: &SparkContext, count: usize) -> Result<u64> {
    sc.parallelize(vec![0u8; count], count).count()
}

/// Each map task sends one record to each reducer. The answer has the most files that an executor had open.
pub fn wide_shuffle(sc: &SparkContext, width: usize) -> Result<Value> {
    let records = sc.range(0..(width * width) as u64, width).repartition(width);
    let seen = records.map_partitions(|_, mut records| {
        let first = records.next();
        let open = std::fs::read_dir("/proc/self/fd").map_or(usize::MAX, Iterator::count);
        [(first.into_iter().chain(records).count(), open)]
    });
    Ok(json!(seen.fold((0, 0), |a, b| (a.0 + b.0, a.1.max(b.1)))?))
}

fn peak_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?.trim().parse().ok()
}

/// Prints the estimate, and the highest peak of the driver and the executors in KiB.
pub fn pi(sc: &SparkContext) -> Result<()> {
    const DARTS: u64 = 1_000_000;
    let hits = sc.range(0..DARTS, 10).filter(|&dart| {
        let [x, y] = [2f64.sqrt(), 3f64.sqrt()].map(|step| (dart as f64 * step).fract());
        x * x + y * y <= 1.0
    });
    let (hits, peaks): (Vec<_>, Vec<_>) =
        hits.map_partitions(|_, hits| [(hits.count(), peak_kib())]).collect()?.into_iter().unzip();
    let peak = peaks.into_iter().chain([peak_kib()]).max().flatten().ok_or_else(|| Error::msg("there is no /proc"))?;
    println!("RESULT {:.2} {peak}", 4.0 * hits.iter().sum::<usize>() as f64 / DARTS as f64);
    Ok(())
}
