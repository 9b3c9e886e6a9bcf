//! A loop over cached points. The centres go out to the executors as state, and come back as a small result.

use firesteel::{Result, SparkContext};

use crate::random::fraction;

const DIMENSIONS: usize = 10;
const CLUSTERS: u64 = 4;

type Point = [f64; DIMENSIONS];

pub fn run(sc: &SparkContext, points: u64, rounds: u32) -> Result<()> {
    let points = sc.range(0..points, sc.default_parallelism()).map(made_up_point).cache();

    let mut centres = points.take(CLUSTERS as usize)?;
    for _ in 0..rounds {
        let sums = points
            .map_with(centres.clone(), |centres, point| (nearest(centres, &point), (point, 1u64)))
            .reduce_by_key(|(a, m), (b, n)| (std::array::from_fn(|axis| a[axis] + b[axis]), m + n));
        for (cluster, (sum, count)) in sums.collect()? {
            centres[cluster] = sum.map(|total| total / count as f64);
        }
    }

    crate::print::lines(centres.iter().map(|centre| centre.map(|x| format!("{x:.1}")).join("\t")))
}

/// A point within 1 of 10, 20, 30 or 40 on every axis.
fn made_up_point(n: u64) -> Point {
    let middle = 10.0 * (1 + n % CLUSTERS) as f64;
    std::array::from_fn(|axis| middle - 1.0 + 2.0 * fraction(n * DIMENSIONS as u64 + axis as u64))
}

fn nearest(centres: &[Point], point: &Point) -> usize {
    let distances = centres.iter().map(|centre| centre.iter().zip(point).map(|(a, b)| (a - b).powi(2)).sum::<f64>());
    distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(cluster, _)| cluster)
}
