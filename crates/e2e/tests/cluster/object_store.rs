//! Reading and writing a real S3 server, from local processes and from pods.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::harness::{Checkpoint, Job, Namespace, S3, Scenario, fetch, firesteel, manifest_in, scenario_program};

const SETTINGS: [(&str, &str); 2] =
    [("spark.files.maxPartitionBytes", "9m"), ("spark.checkpoint.dir", "s3a://data/checkpoints")];

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_s3_is_read_and_written_locally_and_from_pods() {
    let s3 = S3::start();
    from_local_processes(&s3);
    from_pods(&s3);
    the_manuals_job_reads_a_bucket_and_writes_to_a_claim(&s3);
    the_event_log_opens(&s3);
    assert_eq!(s3.files("checkpoints"), [""; 0]);
    faults_are_named_before_any_task_runs(&s3);
}

fn local(s3: &S3, secret_key: &str, arguments: &[&str]) -> Result<String, String> {
    let settings = SETTINGS.map(|(key, value)| format!("--conf={key}={value}"));
    let options = [&settings[0], &settings[1], "--master=local-cluster[2,1,256]", "--conf=spark.log.level=INFO"];
    scenario_program(&[arguments, &options].concat()).with_environment(s3.environment(secret_key)).try_run()
}

#[track_caller]
fn assert_round_trip(output: &str, folder: &str) {
    for line in [
        "saved (4, 250000, 31249875000)\n",
        &format!("the output s3://data/{folder} already exists"),
        "appended (2, 10, 45)\n",
        "overwritten (1, 10, 45)\n",
        "marked 1\n",
    ] {
        assert!(output.contains(line), "{line:?} is not in: {output}");
    }
}

fn from_local_processes(s3: &S3) {
    let output = local(s3, "test-secret", &["object-store", "s3://data/local/é = 100%"]);
    assert_round_trip(&output.unwrap(), "local/é = 100%");
    let mut files = s3.files("local");
    files.retain(|file| !["record", "verdict", "done"].iter().any(|of_log| file.ends_with(of_log)));
    assert!(matches!(&files[..], [mark, part] if mark == "_SUCCESS" && part.ends_with(".zst")), "{files:?}");
}

pub fn namespace_with_credentials(s3: &S3) -> Namespace {
    let namespace = Namespace::create("s3");
    let literals = s3.environment("test-secret").map(|(name, value)| format!("--from-literal={name}={value}"));
    namespace
        .kubectl(&[&["create", "secret", "generic", "s3"][..], &literals.each_ref().map(String::as_str)].concat())
        .run();
    namespace
}

fn from_pods(s3: &S3) {
    let namespace = namespace_with_credentials(s3);
    let shared = Checkpoint::closed();
    let scenario = Scenario::new("object-store s3://data/pods", &shared)
        .containers("envFrom", json!([{"secretRef": {"name": "s3"}}]));
    let job = SETTINGS.iter().fold(scenario, |scenario, (key, value)| scenario.conf(key, value)).apply(&namespace);

    job.expect_success();

    assert_round_trip(&job.driver_log(), "pods");
    job.delete();

    let script = "CREATE TABLE t USING parquet PARTITIONED BY (k) LOCATION 's3://data/table'
            AS SELECT id, element_at(array('a/b', 'é 1%', NULL), int(id % 3) + 1) AS k FROM range(0, 300000, 1, 2);
        SET spark.sql.sources.partitionOverwriteMode=dynamic;
        INSERT OVERWRITE t VALUES (7, 'a/b');
        SELECT k, count(*) AS n, max(id) AS last FROM parquet.`s3://data/table` GROUP BY k ORDER BY k";
    let job = Scenario::sql(script, &shared).containers("envFrom", json!([{"secretRef": {"name": "s3"}}]));
    let job =
        job.conf("spark.eventLog.enabled", "true").conf("spark.eventLog.dir", "s3a://data/events").apply(&namespace);
    job.expect_success();
    let log = job.driver_log();
    assert!(
        log.contains("| NULL | 100000 | 299999 |\n| a/b  | 1      | 7      |\n| é 1% | 100000 | 299998 |\n"),
        "{log}"
    );
}

fn the_manuals_job_reads_a_bucket_and_writes_to_a_claim(s3: &S3) {
    let namespace = namespace_with_credentials(s3);
    let shared = Checkpoint::closed();
    s3.add_bucket("books", "line.txt", "to be or not to be\n");
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace.name}, "spec": {
        "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": shared.path()},
    }});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "reports"}, "spec": {
        "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "", "volumeName": namespace.name,
    }});
    for manifest in
        [volume.to_string(), claim.to_string(), manifest_in("docs/kubernetes.md", "Volumes and credentials")]
    {
        namespace.kubectl(&["apply", "-f", "-"]).reading(&manifest).run();
    }

    Job::named(&namespace, "report").expect_success();

    let folder = shared.path().join("words");
    let mut files: BTreeSet<_> = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.contains(&folder.join("_SUCCESS")), "{files:?}");
    files.retain(|file| file.file_name().unwrap().to_string_lossy().starts_with("part-"));
    let words: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert_eq!(words, "be\t2\nnot\t1\nor\t1\nto\t2\n");
    namespace.kubectl(&["delete", "persistentvolume", &namespace.name, "--wait=false"]).run();
}

fn the_event_log_opens(s3: &S3) {
    let [log] = &s3.files("events")[..] else { panic!("{:?}", s3.files("events")) };
    let server =
        firesteel(&["history", "s3://data/events", "--port=0"]).with_environment(s3.environment("test-secret")).start();
    let url = format!("http://{}", server.wait_for("http://"));
    assert!(fetch(&url).contains("badge succeeded"));
    assert!(fetch(&format!("{url}/{log}/sql")).contains("INSERT OVERWRITE t VALUES"));
}

fn faults_are_named_before_any_task_runs(s3: &S3) {
    for (secret_key, arguments, cause) in [
        ("wrong-secret", ["distinct", "s3://data/pods"], "SignatureDoesNotMatch"),
        ("wrong-secret", ["object-store", "s3://data/new"], "SignatureDoesNotMatch"),
        ("test-secret", ["distinct", "s3://data/absent"], "no such file or folder"),
        ("test-secret", ["distinct", "s3://data/pods/*.csv"], "no file matches"),
        ("test-secret", ["distinct", "s3://absent/pods"], "NoSuchBucket"),
    ] {
        let failure = local(s3, secret_key, &arguments).unwrap_err();
        let (_, output) = failure.split_once('\n').unwrap();
        assert!(output.contains(arguments[1]) && output.contains(cause), "{output}");
        assert!(!output.contains("job 0 started") && !output.contains(secret_key), "{output}");
    }
}
