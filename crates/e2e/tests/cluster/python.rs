//! PySpark programs, on the Python image.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Checkpoint, Job, Namespace, S3, Scenario, Tool, WriteGate, firesteel, kubectl, repository, without_summary,
};

/// Runs `spark-submit` on the test cluster, with small pods.
fn spark_submit(namespace: &Namespace, settings: &[String], arguments: &[&str]) -> Tool {
    let server = kubectl(&["config", "view", "--minify", "-o=jsonpath={.clusters[0].cluster.server}"]).run();
    let usual = [
        format!("spark.master=k8s://{server}"),
        format!("spark.kubernetes.namespace={}", namespace.name),
        "spark.kubernetes.driver.request.cores=50m".into(),
        "spark.kubernetes.executor.request.cores=50m".into(),
        "spark.driver.memory=384m".into(),
        "spark.executor.memory=256m".into(),
    ];
    let flags = usual.iter().chain(settings).flat_map(|setting| ["--conf", setting]);
    firesteel(&["spark-submit"].into_iter().chain(flags).chain(arguments.iter().copied()).collect::<Vec<_>>())
}

/// The records of one kind in all event logs of the shared folder.
fn logged(shared: &Checkpoint, kind: &str) -> Vec<Value> {
    let logs = fs::read_dir(shared.path().join("events")).unwrap();
    let text: String = logs.map(|log| fs::read_to_string(log.unwrap().path()).unwrap()).collect();
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.filter(|record| record["Event"] == kind).collect()
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn the_example_runs_with_no_image_to_build() {
    let namespace = Namespace::create("pyspark");

    namespace.kubectl(&["apply", "-f", "examples/pyspark.yaml"]).run();

    let job = Job::named(&namespace, "pyspark");
    job.expect_success();
    let log = without_summary(&job.driver_log());
    let top =
        "+-------+------+--------+\n|country|orders| revenue|\n+-------+------+--------+\n|     FR|    48|15047.74|\n";
    assert!(log.starts_with(top), "{log}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_submitted_script_stays_text_and_its_exception_reaches_the_status() {
    let namespace = Namespace::create("spark-submit");
    let script = tempfile::NamedTempFile::new().unwrap();
    let text = "import sys\nprint('$$ $(SPARK_LOCAL_DIRS)', sys.argv[1:])\ndef check():\n    raise ValueError('no orders')\ncheck()";
    fs::write(&script, text).unwrap();
    let arguments = ["--name", "Nightly Check", script.path().to_str().unwrap(), "--", "--conf", "$(SPARK_LOCAL_DIRS)"];

    let output = spark_submit(&namespace, &[], &arguments).try_run().unwrap_err();

    assert!(
        output.contains("exit status: 1\n$$ $(SPARK_LOCAL_DIRS) ['--', '--conf', '$(SPARK_LOCAL_DIRS)']\n"),
        "{output}"
    );
    let name = namespace.kubectl(&["get", "sparkjobs", "-o=jsonpath={.items[0].metadata.name}"]).run();
    assert!(name.starts_with("nightly-check-"), "{name}");
    let failure = Job::named(&namespace, &name).expect_failure_as("DriverFailed");
    assert!(failure.contains("line 4, in check") && failure.ends_with("ValueError: no orders"), "{failure}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_retried_driver_appends_once_and_its_jobs_are_named_by_their_lines() {
    let namespace = Namespace::create("python-retry");
    let shared = Checkpoint::closed();
    let script = "import os
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.range(0, 100, 1, 2).write.mode('append').parquet('/shared/numbers')
if not os.path.exists('/shared/tried'):
    os.mkdir('/shared/tried')
    raise SystemExit(3)
print('rows:', spark.read.parquet('/shared/numbers').count())";

    let job = Scenario::python(script, &shared)
        .executors(1)
        .containers("securityContext", json!({"readOnlyRootFilesystem": true}))
        .conf("spark.eventLog.enabled", "true")
        .conf("spark.eventLog.dir", "/shared/events")
        .field("backoffLimit", json!(1))
        .apply(&namespace);

    assert_eq!(job.expect_success()["attempts"], 2);
    assert!(job.driver_log().contains("rows: 100\n"), "{}", job.driver_log());
    for (kind, pointer) in [
        ("SparkListenerJobStart", "/Properties/spark.job.description"),
        ("SparkListenerStageSubmitted", "/Stage Info/Stage Name"),
    ] {
        let names: Vec<_> =
            logged(&shared, kind).iter().map(|record| record.pointer(pointer).unwrap().to_string()).collect();
        let at_line = |line: u32| names.iter().filter(|name| name.contains(&format!("script.py:{line}"))).count();
        assert!(at_line(4) > 0 && at_line(8) > 0 && at_line(4) + at_line(8) == names.len(), "{names:#?}");
    }
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_udf_runs_in_an_executors_pod_with_a_module_that_the_driver_added() {
    let namespace = Namespace::create("python-udf");
    let shared = Checkpoint::closed();
    let script = "import os, socket
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
path = os.path.join(os.environ['SPARK_LOCAL_DIRS'], 'prices.py')
with open(path, 'w') as module:
    module.write('def gross(net): return net * 2')
spark.sparkContext.addPyFile(path)
import prices
rows = spark.range(100).select(F.udf(prices.gross, 'long')('id').alias('gross'), F.udf(socket.gethostname)().alias('pod'))
total, pod = rows.agg(F.sum('gross'), F.max('pod')).first()
print('total:', total, '-exec-' in pod)";

    let job = Scenario::python(script, &shared)
        .executors(1)
        .executor_memory("384Mi")
        .containers("securityContext", json!({"readOnlyRootFilesystem": true}))
        .apply(&namespace);

    job.expect_success();
    assert!(job.driver_log().contains("total: 9900 True\n"), "{}", job.driver_log());
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_a_program_runs_from_and_to_s3_and_a_deleted_executor_costs_only_its_own_work() {
    let namespace = Namespace::create("python-s3");
    let shared = Checkpoint::closed();
    let program = repository().join("crates/python/tests/programs/trip_totals");
    let s3 = S3::start();
    s3.add_bucket("jobs", "main.py", &fs::read_to_string(program.join("main.py")).unwrap());
    let gate = WriteGate::before(&s3);
    let credentials = s3.environment("test-secret");
    let in_pods = ["spark.kubernetes.driverEnv", "spark.executorEnv"]
        .into_iter()
        .flat_map(|prefix| credentials.iter().map(move |(name, value)| format!("{prefix}.{name}={value}")));
    let others = [
        format!("spark.executorEnv.AWS_ENDPOINT_URL={}", gate.url()),
        format!("spark.kubernetes.driver.volumes.hostPath.shared.options.path={}", shared.path().display()),
        "spark.kubernetes.driver.volumes.hostPath.shared.mount.path=/shared".into(),
        "spark.kubernetes.file.upload.path=s3a://data/uploads".into(),
        "spark.eventLog.enabled=true".into(),
        "spark.eventLog.dir=/shared/events".into(),
        // Each stage then has tasks for both executors.
        "spark.sql.shuffle.partitions=4".into(),
        "spark.sql.adaptive.coalescePartitions.enabled=false".into(),
    ];
    let settings: Vec<_> = in_pods.chain(others).collect();
    let arguments = ["--files", "LICENSE", "s3a://jobs/main.py", "s3a://data/trips", "s3a://data/totals"];
    let rows = shared.path().join("rows");

    gate.hold(Some("/data/trips"));
    let mut step =
        spark_submit(&namespace, &settings, &arguments).with_environment(credentials).start_writing_to(&rows);
    let name = step.wait_for("sparkjob/").replace(" applied", "");
    let job = Job::named(&namespace, &name);
    job.wait_for_status("/executors/ready", 2);
    gate.hold(Some("/data/totals"));
    let writer = job.wait_for("a task to write the totals", || gate.first_held());
    let victim =
        namespace.list(&["pods", &format!("--field-selector=status.podIP={writer}")]).remove(0)["metadata"].take();
    namespace.kubectl(&["delete", "pod", victim["name"].as_str().unwrap(), "--force", "--grace-period=0"]).run();
    job.wait_for_status("/executors/lost", 1);
    gate.hold(None);

    assert_eq!(step.exit_code(), Some(0));
    assert!(step.output().ends_with("succeeded\nExit code: 0\n"));
    assert_eq!(fs::read_to_string(rows).unwrap(), fs::read_to_string(program.join("stdout")).unwrap());
    assert_eq!(s3.files("uploads"), ["LICENSE"]);
    // No map stage of the program is indeterminate, or the survivor's outputs would be rolled back too.
    let recomputed = first_writers_of_recomputed_outputs(&shared);
    let id = &victim["labels"]["firesteel.dev/executor-id"];
    assert!(
        !recomputed.is_empty() && recomputed.iter().all(|writer| writer == id),
        "{id} went, and {recomputed:?} lost work"
    );
}

/// For each map output that was computed more than once, the executor that had done so first.
fn first_writers_of_recomputed_outputs(shared: &Checkpoint) -> Vec<Value> {
    let stages = logged(shared, "SparkListenerStageSubmitted");
    let mut writers: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for task in logged(shared, "SparkListenerTaskEnd") {
        let mut infos = stages.iter().map(|stage| &stage["Stage Info"]);
        let stage = infos.find(|stage| stage["Stage ID"] == task["Stage ID"]).unwrap();
        if let Some(shuffle) = stage["Firesteel"]["Shuffle ID"].as_u64()
            && task["Task End Reason"]["Reason"] == "Success"
        {
            let info = &task["Task Info"];
            writers.entry((shuffle, info["Partition ID"].as_u64())).or_default().push(info["Executor ID"].clone());
        }
    }
    writers.into_values().filter(|all| all.len() > 1).map(|mut all| all.remove(0)).collect()
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_word_count_shows_its_lines_and_a_deleted_executor_costs_only_its_own_map_tasks() {
    let namespace = Namespace::create("python-rdd");
    let shared = Checkpoint::closed();
    fs::create_dir(shared.path().join("book")).unwrap();
    for part in 0..8 {
        fs::write(shared.path().join(format!("book/{part}")), format!("ash birch ash\ncedar{part}\n")).unwrap();
    }
    // `add` waits at the sampling job, when every map task has ended. Only a reducer meets sums as large as 2.
    let script = "import os, socket, time
from pyspark import SparkContext, TaskContext
def add(a, b):
    while a > 1 and TaskContext.get().stageId() > 1 and not os.path.exists('/shared/gates/driver'):
        open(f'/shared/gates/{socket.gethostname()}', 'w').close()
        time.sleep(0.05)
    return a + b
sc = SparkContext()
while not os.path.exists('/shared/gates/0-0'):
    time.sleep(0.05)
path = '/shared/book'
print(sc.textFile(path).flatMap(str.split).map(lambda w: (w, 1)).reduceByKey(add).sortByKey().collect()[:3])";
    let job = Scenario::python(script, &shared)
        .executor_memory("384Mi")
        .conf("spark.eventLog.enabled", "true")
        .conf("spark.eventLog.dir", "/shared/events")
        .apply(&namespace);
    job.wait_for_status("/executors/ready", 2);
    shared.open([0]);

    let is_waiting = |pod: &str| shared.path().join("gates").join(pod).exists();
    let victim =
        job.wait_for("a reducer to wait", || job.executor_pods().into_iter().find(|pod| is_waiting(&pod.name)));
    namespace.kubectl(&["delete", "pod", &victim.name, "--force", "--grace-period=0"]).run();
    job.wait_for_status("/executors/lost", 1);
    shared.open_for_driver();

    job.expect_success();
    assert!(job.driver_log().contains("[('ash', 16), ('birch', 8), ('cedar0', 1)]\n"), "{}", job.driver_log());
    let recomputed = first_writers_of_recomputed_outputs(&shared);
    let id = victim.id.to_string();
    assert!(!recomputed.is_empty() && recomputed.iter().all(|writer| *writer == id), "{id} went: {recomputed:?}");
    let stages_of = |start: &Value| {
        let names = start["Stage Infos"].as_array().unwrap().iter().map(|stage| stage["Stage Name"].as_str().unwrap());
        names.map(|name| name.strip_suffix(" at script.py:12").unwrap()).collect::<Vec<_>>().join(" ")
    };
    let jobs: Vec<_> = logged(&shared, "SparkListenerJobStart").iter().map(stages_of).collect();
    assert_eq!(jobs, ["reduceByKey sortByKey", "reduceByKey sortByKey", "reduceByKey sortByKey collect"]);
    let tasks = logged(&shared, "SparkListenerTaskEnd");
    assert!(tasks.iter().any(|task| task["Task Info"]["Locality"] == "NODE_LOCAL"), "{tasks:#?}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_worker_that_passes_the_pods_memory_fails_only_its_task() {
    let namespace = Namespace::create("python-memory");
    let shared = Checkpoint::closed();
    let script = "from pyspark import SparkContext, TaskContext
def greedy(n):
    return len(b'x' * (2 << 30)) if TaskContext.get().attemptNumber() == 0 else n
print('result:', SparkContext().parallelize([7], 1).map(greedy).collect())";

    let job = Scenario::python(script, &shared).executors(1).executor_memory("384Mi").apply(&namespace);

    job.expect_success();
    let log = job.driver_log();
    // With cgroup v2, the kubelet has the kernel kill the whole container.
    assert!(
        log.contains("a Python worker was killed, most likely for lack of memory") || log.contains("OOMKilled"),
        "{log}"
    );
    assert!(log.contains("result: [7]\n"), "{log}");
}
