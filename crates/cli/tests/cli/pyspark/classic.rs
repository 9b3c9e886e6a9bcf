//! What a classic program reaches for beyond the DataFrame API, and what it is refused.

use super::Sandbox;

#[test]
#[ignore = "needs pyspark"]
fn what_needs_a_jvm_is_refused_by_name() {
    let script = "for attempt in [
    lambda: spark._jvm.com.acme.Vault.read('key'),
    lambda: spark._jsparkSession.catalog(),
    lambda: sc._jsc.sc().getExecutorMemoryStatus(),
    lambda: sc._jvm.org.apache.hadoop.fs.FileUtil.unZip('a', 'b'),
    lambda: spark.range(1)._jdf,
]:
    try:
        attempt()
    except Exception as error:
        print(str(error).split(' is not supported')[0])";
    let names = [
        "com.acme.Vault.read",
        "SparkSession._jsparkSession.catalog",
        "org.apache.spark.SparkContext.getExecutorMemoryStatus",
        "org.apache.hadoop.fs.FileUtil.unZip",
        "DataFrame._jdf",
    ];
    assert_eq!(Sandbox::new().output_of(script).lines().collect::<Vec<_>>(), names);
}

#[test]
#[ignore = "needs pyspark"]
fn a_chain_is_longer_than_pythons_stack_and_outlives_its_links() {
    let script = "import sys
sys.setrecursionlimit(150)
df = spark.range(3).localCheckpoint()
for _ in range(200):
    df = df.withColumn('id', df.id + 1)
print([row.id for row in df.collect()])";
    assert_eq!(Sandbox::new().output_of(script), "[200, 201, 202]\n");
}

#[test]
#[ignore = "needs pyspark"]
fn jobs_are_named_by_their_line_and_the_log_level_can_change() {
    let sandbox = Sandbox::new();
    let script = "log = sc._jvm.org.apache.log4j.LogManager.getLogger('etl')
sc.setLogLevel('INFO')
spark.range(9).distinct().count()
log.info('shown')
sc.setLogLevel('ERROR')
spark.range(9).distinct().collect()
log.warn('hidden')";

    let ended = sandbox.run(&mut sandbox.submit(&[], script));

    assert!(ended.err.contains("count at job.py:6") && ended.err.contains("INFO etl: shown"), "{ended:?}");
    assert!(!ended.err.contains("started: collect at") && !ended.err.contains("hidden"), "{ended:?}");
    assert_eq!(ended.success(), "");
}

#[test]
#[ignore = "needs pyspark"]
fn hadoops_file_system_copies_reads_and_guards() {
    let script = "import py4j.java_gateway, py4j.protocol
py4j.java_gateway.java_import(sc._jvm, 'org.apache.hadoop.fs.*')
Path, io = sc._jvm.Path, sc._jvm.java.io
fs = sc._jvm.FileSystem.get(sc._jsc.hadoopConfiguration())
out = fs.create(Path('a/b/one.txt'))
out.writeBytes('first\\nsecond')
out.close()
fs.copyFromLocalFile(Path('a'), Path('c'))
reader = io.BufferedReader(io.InputStreamReader(fs.open(Path('c/b/one.txt'))))
print([reader.readLine() for _ in range(3)], fs.getContentSummary(Path('c')).getLength())
print(len(fs.globStatus(Path('{a,c}/*/o?e.txt'))), fs.globStatus(Path('none')), fs.globStatus(Path('none*')))
print(fs.rename(Path('none'), Path('d')), fs.rename(Path('a'), Path('c')), fs.exists(Path('c/a/b/one.txt')))
for attempt in [lambda: fs.listStatus(Path('none')), lambda: fs.delete(Path('c'), False)]:
    try:
        attempt()
    except py4j.protocol.Py4JJavaError as error:
        print(error.java_exception.getClass().getSimpleName())";
    assert_eq!(
        Sandbox::new().output_of(script),
        "['first', 'second', None] 12\n2 None []\nFalse True True\nFileNotFoundException\nIOException\n"
    );
}
