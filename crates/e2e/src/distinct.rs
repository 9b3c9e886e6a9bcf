//! Counts the distinct lines of some files, which sends all of them through one shuffle.

use firesteel::SparkContext;

pub fn run(sc: &SparkContext, input: &str) -> firesteel::Result<()> {
    let lines = sc.text_file(input).map(|line| (line, ())).reduce_by_key(|(), ()| ());
    println!("distinct={}", lines.count()?);
    Ok(())
}
