//! The SparkJob that `spark-submit --master k8s://` makes. The cluster tests apply one.

use std::fs;
use std::process::Command;

use firesteel_api::manifest;
use serde_json::{Value, json};

const SCRIPT: &str = "print('$(HOME)')  \n\n\tpass";
const TEMPLATE: &str = "
kind: Pod
metadata: {name: ignored, labels: {team: ads}}
spec:
  restartPolicy: Always
  tolerations: [{key: spot}]
  containers:
  - {name: spark, image: spark, resources: {limits: {memory: 8Gi, cpu: 2}}}
  - {name: proxy, image: proxy}
";
const KUBECONFIG: &str = "
clusters: [{name: test, cluster: {server: 'https://127.0.0.1:1'}}]
contexts: [{name: ann, context: {cluster: test}}, {name: bob, context: {cluster: test}}]
";

/// Standard output, or else standard error. `K.` in the line stands for `--conf=spark.kubernetes.`.
fn spark_submit(line: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let large = "#".repeat(200_000);
    for (name, text) in
        [("My_App.py", SCRIPT), ("large.py", &large), ("lib.zip", ""), ("pod.yaml", TEMPLATE), ("config", KUBECONFIG)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel"));
    command.env_clear().env("KUBECONFIG", "config").current_dir(&folder).arg("spark-submit");
    let output = command.args(line.replace("K.", "--conf=spark.kubernetes.").split_whitespace()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(out) } else { Err(err) }
}

#[track_caller]
fn job(line: &str) -> Value {
    let text = spark_submit(&format!("--master k8s://127.0.0.1:1 --dry-run {line}")).unwrap();
    manifest::documents(&text).unwrap().remove(0).into()
}

#[test]
fn a_local_script_goes_inline_and_its_arguments_stay_text() {
    assert_eq!(
        job("My_App.py --conf $5 $(HOME)"),
        json!({
            "apiVersion": "firesteel.dev/v1",
            "kind": "SparkJob",
            "metadata": {"generateName": "my-app-"},
            "spec": {
                "python": {"script": SCRIPT},
                "arguments": ["--conf", "$5", "$$(HOME)"],
                "driver": {"memory": "1024Mi"},
                "executor": {"memory": "1024Mi"},
            },
        })
    );
}

#[test]
fn flags_and_settings_become_fields() {
    let job = job("--deploy-mode cluster --name Daily.Revenue(EU) --num-executors 3 --executor-cores 4 \
        --driver-memory 2g --executor-memory 4g --conf spark.executor.memoryOverhead=512 K.memoryOverheadFactor=0.25 \
        K.namespace=team K.container.image=jobs:1 K.container.image.pullPolicy=Always K.allocation.batch.size=5 \
        K.allocation.maxPendingPods=2 --conf spark.sql.ansi.enabled=false \
        --py-files local:///opt/lib.zip,s3a://jobs/more.zip --files gs://jobs/rules.json local:///opt/app.py");

    assert_eq!(job["metadata"], json!({"generateName": "daily-revenue-eu-", "namespace": "team"}));
    assert_eq!(
        job["spec"],
        json!({
            "python": {"file": "/opt/app.py", "pyFiles": ["/opt/lib.zip", "s3a://jobs/more.zip"], "files": ["gs://jobs/rules.json"]},
            "image": "jobs:1",
            "imagePullPolicy": "Always",
            "driver": {"memory": "2560Mi"},
            "executor": {"instances": 3, "cores": 4, "memory": "4608Mi"},
            "sparkConf": {
                "spark.app.name": "Daily.Revenue(EU)",
                "spark.kubernetes.allocation.maxPendingPods": "2",
                "spark.sql.ansi.enabled": "false",
            },
        })
    );
}

#[test]
fn dynamic_allocation_starts_as_in_spark() {
    let spec = job("-c spark.dynamicAllocation.enabled=true -c spark.dynamicAllocation.minExecutors=1 \
        -c spark.dynamicAllocation.initialExecutors=3 --num-executors 2 My_App.py")["spec"]
        .take();

    assert_eq!(spec["dynamicAllocation"], json!({"minExecutors": 1, "maxExecutors": 10}));
    assert_eq!(spec["executor"]["instances"], 3);
}

#[test]
fn settings_for_pods_become_templates() {
    let spec = job("K.authenticate.driver.serviceAccountName=etl K.container.image.pullSecrets=a,b \
        K.node.selector.pool=batch K.driver.node.selector.pool=steady K.driver.label.example.com/team=ads \
        K.executor.annotation.note=x=y K.driverEnv.MODE=full --conf spark.executorEnv.TZ=UTC \
        K.driver.secretKeyRef.KEY=s3:key K.driver.secrets.tls.pem=/tls K.executor.request.cores=500m \
        K.executor.volumes.hostPath.spark-local-dir-1.mount.path=/fast \
        K.executor.volumes.hostPath.spark-local-dir-1.options.path=/mnt \
        K.executor.volumes.persistentVolumeClaim.data.mount.path=/data \
        K.executor.volumes.persistentVolumeClaim.data.mount.readOnly=true \
        K.executor.volumes.persistentVolumeClaim.data.options.claimName=shop My_App.py")["spec"]
        .take();

    let pull_secrets = json!([{"name": "a"}, {"name": "b"}]);
    assert_eq!(
        spec["driver"]["template"],
        json!({"metadata": {"labels": {"example.com/team": "ads"}}, "spec": {
            "serviceAccountName": "etl",
            "imagePullSecrets": pull_secrets,
            "nodeSelector": {"pool": "steady"},
            "volumes": [{"name": "spark-secret-1", "secret": {"secretName": "tls.pem"}}],
            "containers": [{
                "name": "driver",
                "env": [
                    {"name": "MODE", "value": "full"},
                    {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s3", "key": "key"}}},
                ],
                "volumeMounts": [{"name": "spark-secret-1", "mountPath": "/tls"}],
            }],
        }})
    );
    assert_eq!(
        spec["executor"]["template"],
        json!({"metadata": {"annotations": {"note": "x=y"}}, "spec": {
            "serviceAccountName": "etl",
            "imagePullSecrets": pull_secrets,
            "nodeSelector": {"pool": "batch"},
            "volumes": [
                {"name": "scratch", "hostPath": {"path": "/mnt"}},
                {"name": "data", "persistentVolumeClaim": {"claimName": "shop"}},
            ],
            "containers": [{
                "name": "executor",
                "env": [{"name": "TZ", "value": "UTC"}],
                "resources": {"requests": {"cpu": "500m"}},
                "volumeMounts": [
                    {"name": "scratch", "mountPath": "/fast"},
                    {"name": "data", "mountPath": "/data", "readOnly": true},
                ],
            }],
        }})
    );
    assert_eq!(spec["sparkConf"], Value::Null);
}

#[test]
fn a_pod_template_file_loses_only_what_spark_would_overwrite() {
    let job = job("K.executor.podTemplateFile=pod.yaml K.executor.label.tier=1 My_App.py");

    assert_eq!(
        job["spec"]["executor"]["template"],
        json!({"metadata": {"labels": {"team": "ads", "tier": "1"}}, "spec": {
            "tolerations": [{"key": "spot"}],
            "containers": [{"name": "proxy", "image": "proxy"}, {"name": "executor", "resources": {"limits": {"cpu": 2}}}],
        }})
    );
}

#[test]
fn local_files_and_a_large_script_go_to_the_upload_path() {
    let python = job("K.file.upload.path=s3a://jobs/up --py-files lib.zip large.py")["spec"]["python"].take();

    for (path, name) in [(&python["file"], "/large.py"), (&python["pyFiles"][0], "/lib.zip")] {
        let path = path.as_str().unwrap();
        assert!(path.starts_with("s3://jobs/up/spark-upload-") && path.ends_with(name), "{path}");
    }
}

#[test]
fn what_would_be_silently_wrong_is_refused_by_name() {
    for (line, cause) in [
        ("--deploy-mode client My_App.py", "--deploy-mode client is not supported"),
        ("--py-files lib.zip My_App.py", "lib.zip is on this machine, where the pods cannot read it"),
        ("large.py", "large.py is on this machine"),
        ("absent.py", "cannot read absent.py"),
        ("hdfs://namenode/app.py", "hdfs"),
        ("K.file.upload.path=/tmp My_App.py", "must be in an object store"),
        ("K.executor.container.image=other My_App.py", "must have one image"),
        ("K.driver.pod.name=mine My_App.py", "spark.kubernetes.driver.pod.name is not supported"),
        ("K.authenticate.submission.oauthToken=t My_App.py", "submission.oauthToken is not supported"),
        ("K.namespaec=team My_App.py", "spark.kubernetes.namespaec is not supported"),
        ("K.driver.volumes.csi.a.mount.path=/a My_App.py", "volumes.csi.a.mount.path is not supported"),
        ("K.driver.volumes.persistentVolumeClaim.a.options.claimName=OnDemand My_App.py", "OnDemand is not supported"),
        ("K.driver.secretKeyRef.KEY=s3 My_App.py", "secretKeyRef.KEY must be SECRET:KEY"),
        ("K.driver.podTemplateFile=pod.yaml K.driver.podTemplateContainerName=x My_App.py", "no container named x"),
        ("--executor-memory lots My_App.py", "spark.executor.memory is \"lots\""),
        ("--conf spark.locality.wait=soon My_App.py", "spark.locality.wait is \"soon\""),
    ] {
        let refusal = spark_submit(&format!("--master k8s://127.0.0.1:1 --dry-run {line}")).unwrap_err();
        assert!(refusal.contains(cause), "{line} gave {refusal}");
    }
}

#[test]
fn credentials_go_only_to_the_server_that_they_are_for() {
    for (line, cause) in [
        ("--master k8s://127.0.0.1:2", "no context of the kubeconfig is for https://127.0.0.1:2"),
        ("--master k8s://127.0.0.1:2 K.context=ann", "has no such context for https://127.0.0.1:2"),
        ("--master k8s://https://127.0.0.1:1/", "set spark.kubernetes.context to one of those"),
        ("--master k8s://ftp://127.0.0.1:1", "the master must be k8s://https://HOST:PORT"),
        ("--master local --dry-run", "it needs --master k8s://URL"),
    ] {
        let refusal = spark_submit(&format!("{line} My_App.py")).unwrap_err();
        assert!(refusal.contains(cause), "{line} gave {refusal}");
    }
}
