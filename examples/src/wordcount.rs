//! Two shuffles: one to count, and one to sort.

use firesteel::{Result, SparkContext};

pub fn run(sc: &SparkContext, input: &str, output: Option<String>) -> Result<()> {
    let lines = sc
        .text_file(input)
        .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        .map(|word| (word, 1u64))
        .reduce_by_key(|a, b| a + b)
        .sort_by_key()
        .map(|(word, count)| format!("{word}\t{count}"));

    match output {
        Some(folder) => lines.save_as_text_file(folder),
        None => crate::print::lines(lines.collect()?),
    }
}
