//! SQL on the scheduler: against Spark's recorded answers, against the same query unsplit, and under faults.

/// A test for each function, named after its module.
macro_rules! trials {
    ($($name:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$($crate::harness::trial(format!("{}::{}", module_path!().trim_start_matches("sql::"), stringify!($name)), $name)),*]
        }
    };
}

mod aggregates;
mod caches;
mod catalog;
mod concurrency;
mod delta;
mod documents;
mod errors;
mod file_formats;
mod files;
mod formats;
mod generator;
mod growth;
mod harness;
mod join_order;
mod json_and_csv;
mod kernels;
mod language;
mod parquet_scans;
mod partitions;
mod planning;
mod plans;
mod pod_log;
mod random;
mod range_joins;
mod recovery;
mod refusals;
mod reuse;
mod rewrites;
mod spark;
mod spilling;
mod tiny_budgets;
mod tpch;
mod values;
mod warehouse;
mod wide_data;

fn main() {
    firesteel_runtime::serve_if_executor();
    let trials = [
        spark::trials,
        tpch::trials,
        random::trials,
        range_joins::trials,
        rewrites::trials,
        spilling::trials,
        tiny_budgets::trials,
        planning::trials,
        partitions::trials,
        caches::trials,
        catalog::trials,
        delta::trials,
        documents::trials,
        json_and_csv::trials,
        plans::trials,
        growth::trials,
        errors::trials,
        concurrency::trials,
        aggregates::trials,
        file_formats::trials,
        files::trials,
        formats::trials,
        parquet_scans::trials,
        pod_log::trials,
        recovery::trials,
        refusals::trials,
        kernels::trials,
        language::trials,
        join_order::trials,
        reuse::trials,
        wide_data::trials,
        values::trials,
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.iter().flat_map(|list| list()).collect()).exit();
}
