//! Runs two partitions, of which the second panics every time. Each task passes the checkpoint first.

use firesteel::SparkContext;

use crate::checkpoint;

pub fn run(sc: &SparkContext) -> firesteel::Result<()> {
    sc.parallelize(vec!["wholesome".to_owned(), "poisoned".to_owned()], 2)
        .map_partitions(|task, records| {
            checkpoint::pass(task);
            records
        })
        .map(|record| {
            if record == "poisoned" {
                panic!("cannot digest a {record} record");
            }
            record
        })
        .collect()?;
    Ok(())
}
