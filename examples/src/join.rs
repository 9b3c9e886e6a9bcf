//! Two branches that are computed side by side, and then joined.

use firesteel::{Result, SparkContext};

const CUSTOMERS: u64 = 1_000;
const COUNTRIES: [&str; 4] = ["Brazil", "India", "Kenya", "Norway"];

pub fn run(sc: &SparkContext, orders: u64) -> Result<()> {
    let partitions = sc.default_parallelism();
    let countries =
        sc.range(0..CUSTOMERS, partitions).map(|id| (id, COUNTRIES[id as usize % COUNTRIES.len()].to_owned()));
    let amounts = sc.range(0..orders, partitions).map(|order| (order % CUSTOMERS, order % 97));

    let revenue = countries.join(&amounts).map(|(_, sale)| sale).reduce_by_key(|a, b| a + b).sort_by_key().collect()?;
    crate::print::lines(revenue.into_iter().map(|(country, total)| format!("{country}\t{total}")))
}
