//! A program that runs again under the same run's id, as a retried driver does.

use super::{Ended, Sandbox};

const FILES: &str = "Path = sc._jvm.org.apache.hadoop.fs.Path
fs = Path('.').getFileSystem(sc._jsc.hadoopConfiguration())
";

fn attempt(sandbox: &Sandbox, script: &str) -> Ended {
    sandbox.run(&mut sandbox.submit(&["--conf", "spark.firesteel.runId=night"], &format!("{FILES}{script}")))
}

/// The second attempt must fail with these words, and leave what `check` prints as the first did.
#[track_caller]
fn assert_retry_is_refused(script: &str, words: &str, check: &str, expected: &str) {
    let sandbox = Sandbox::new();
    attempt(&sandbox, script).success();
    let second = attempt(&sandbox, script);
    assert!(second.code == 1 && second.out.contains(words), "{second:?}");
    assert_eq!(sandbox.output_of(check), expected);
}

#[test]
#[ignore = "needs pyspark"]
fn a_partition_is_not_cleared_of_rows_whose_append_would_be_skipped() {
    let script = "for day in range(12):
    fs.delete(Path(f'out/day={day}'), True)
    spark.range(2).withColumn('day', F.lit(day)).write.mode('append').partitionBy('day').parquet('out')";
    assert_retry_is_refused(script, "day=0: it may hold rows", "print(spark.read.parquet('out').count())", "24\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_write_whose_file_was_moved_on_is_not_skipped() {
    let script = "for n in range(10):
    spark.range(n, n + 1).coalesce(1).write.mode('overwrite').csv('tmp')
    fs.delete(Path(f'report{n}.csv'), False)
    for part in fs.globStatus(Path('tmp/part-*')):
        fs.rename(part.getPath(), Path(f'report{n}.csv'))";
    let check = "print(''.join(open(f'report{n}.csv').read().strip() for n in range(10)))";
    assert_retry_is_refused(script, "deleted or moved", check, "0123456789\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_partition_can_be_deleted_after_the_writes_have_been_caught_up_with() {
    let sandbox = Sandbox::new();
    let write = "spark.range(2).withColumn('day', F.lit(DAY)).write.mode('append').partitionBy('day').parquet('out')\n";
    sandbox.output_of(&write.replace("DAY", "1"));
    let today = write.replace("DAY", "2");
    attempt(&sandbox, &today).success();

    let script = format!("{today}fs.delete(Path('out/day=1'), True)\nprint(spark.read.parquet('out').count())");

    assert_eq!(attempt(&sandbox, &script).success(), "2\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_folder_that_replaces_an_emptied_one_can_be_appended_to() {
    let script = "if not fs.exists(Path('final')):
    spark.range(9).write.parquet('final')
for _ in range(3):
    spark.range(1).write.mode('append').parquet('tmp')
for old in fs.listStatus(Path('final')):
    fs.delete(old.getPath(), True)
print(fs.rename(Path('tmp'), Path('final')))
spark.range(1).write.mode('append').parquet('final')
print(spark.read.parquet('final').count())";
    let sandbox = Sandbox::new();
    for _ in 0..3 {
        assert_eq!(attempt(&sandbox, script).success(), "True\n4\n");
    }
}

#[test]
#[ignore = "needs pyspark"]
fn a_folder_that_python_copies_or_moves_takes_further_writes() {
    let script = "import os, shutil
save = lambda path: spark.range(4).write.mode('append').parquet(path)
for path in ['live', 'stage', 'stage', 'stage']:
    save(path)
shutil.copytree('stage', 'copy')
shutil.rmtree('live')
os.rename('stage', 'live')
for path in ['live', 'copy']:
    save(path)
    print(spark.read.parquet(path).count())";
    assert_eq!(Sandbox::new().output_of(script), "16\n16\n");
}

#[test]
#[ignore = "needs pyspark"]
fn the_time_of_day_may_stamp_rows_but_not_choose_them() {
    let sandbox = Sandbox::new();
    let script = "import os
from datetime import datetime, timedelta
now = F.lit(datetime.now().replace(microsecond=os.getpid() % 999_999 + 1) - timedelta(seconds=1))
spark.range(2).withColumn('at', now).withColumn('key', F.expr('uuid()')).write.mode('append').parquet('stamped')
print(spark.read.parquet('stamped').count())
spark.range(2).filter(F.timestamp_seconds('id') < now).write.mode('append').parquet('chosen')";

    assert_eq!(attempt(&sandbox, script).success(), "2\n");
    let second = attempt(&sandbox, script);

    assert!(second.code == 1 && second.out.starts_with("2\n"), "{second:?}");
    assert!(second.out.contains("chosen: this run's write number 0 there was made by"), "{second:?}");
}
