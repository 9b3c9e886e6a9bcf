//! A PySpark program that comes from S3, and reads and writes there.

use super::s3::{KEYS, S3};
use crate::pyspark::Sandbox;

#[test]
#[ignore = "needs SeaweedFS and pyspark"]
fn a_program_is_put_in_a_bucket_through_hadoop_and_runs_from_there() {
    let s3 = S3::start();
    let sandbox = Sandbox::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../python/tests/programs/trip_totals");
    let upload = "import sys, pyspark
sc = pyspark.SparkContext()
conf, Path = sc._jsc.hadoopConfiguration(), sc._jvm.org.apache.hadoop.fs.Path
for key, value in zip(['endpoint', 'access.key', 'secret.key'], sys.argv[2:]):
    conf.set('fs.s3a.' + key, value)
fs = Path('s3a://data').getFileSystem(conf)
fs.copyFromLocalFile(Path(sys.argv[1]), Path('s3a://data/draft'))
fs.rename(Path('/draft'), Path('/jobs'))
print(*(status.getPath() for status in fs.globStatus(Path('s3a://data/*/*.py'))))";
    let url = s3.url();
    let mut command = sandbox.firesteel(&["python", "-c", upload, folder, &url, KEYS[0].1, KEYS[1].1]);
    assert_eq!(sandbox.run(command.envs(KEYS).env("AWS_ENDPOINT_URL", &url)).success(), "s3a://data/jobs/main.py\n");

    let endpoint = format!("--conf=spark.hadoop.fs.s3a.endpoint={url}");
    let mut command =
        sandbox.firesteel(&["spark-submit", &endpoint, "s3://data/jobs/main.py", "s3a://data/in", "s3a://data/out"]);
    let printed = sandbox.run(command.envs(KEYS)).success();

    assert_eq!(printed, std::fs::read_to_string(format!("{folder}/stdout")).unwrap());
    assert!(s3.keys("out/").iter().any(|key| key.ends_with(".parquet")));
}
