//! Two shuffles: one to count, and one to sort.

use std::io::{BufWriter, Write};

use firesteel::{Result, SparkContext};

pub fn run(sc: &SparkContext, input: &str) -> Result<()> {
    let counts = sc
        .text_file(input)
        .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        .map(|word| (word, 1u64))
        .reduce_by_key(|a, b| a + b)
        .sort_by_key()
        .collect()?;

    let mut out = BufWriter::new(std::io::stdout());
    for (word, count) in counts {
        writeln!(out, "{word}\t{count}")?;
    }
    Ok(out.flush()?)
}
