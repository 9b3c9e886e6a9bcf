//! Writes to a folder in every mode and reads it back, as a test of the store that it is in.

use firesteel::{Output, Result, SparkContext};

/// Enough for an upload in several parts, and a download in several chunks.
const LINES: u64 = 250_000;

pub fn run(sc: &SparkContext, folder: &str) -> Result<()> {
    let read = |path: &str| -> Result<(usize, u64, u64)> {
        let numbers = sc.text_file(path).try_map(|line| line.parse::<u64>());
        let (count, sum) =
            numbers.aggregate((0, 0), |(count, sum), n| (count + 1, sum + n), |a, b| (a.0 + b.0, a.1 + b.1))?;
        Ok((numbers.num_partitions()?, count, sum))
    };
    let wide = sc.range(0..LINES, 2).map(|n| format!("{n:099}"));
    wide.save_as_text_file(folder)?;
    println!("saved {:?}", read(folder)?);
    println!("again: {}", wide.save_as_text_file(folder).err().map(|error| error.to_string()).unwrap_or_default());

    sc.range(0..10, 2).save_as_text_file(Output::new(folder).append().gzip())?;
    println!("appended {:?}", read(&format!("{folder}/part-*.gz"))?);

    let few = sc.text_file(folder).filter(|line| line.len() == 1).coalesce(1).checkpoint()?;
    few.save_as_text_file(Output::new(folder).overwrite().zstd())?;
    println!("overwritten {:?}", read(folder)?);
    println!("marked {}", sc.whole_text_files(format!("{folder}/_SUCCESS")).count()?);
    Ok(())
}
