//! The files of a release, which never change, against today's code.

use firesteel_api::protocol::{Launch, Message, Progress, Termination, Zones};
use firesteel_api::status::SparkJobStatus;
use serde_json::{Value, json};

use crate::harness::{RELEASE, driver_pod, files, launch_in, leaves, output_of, program, read, root};

fn message(name: &str) -> String {
    read(format!("{RELEASE}/messages/{name}.json"))
}

#[track_caller]
fn assert_holds_all_of(today: &str, frozen: &str) {
    let [today, frozen] = [today, frozen].map(|text| leaves("", &serde_json::from_str(text).unwrap()));
    let lost: Vec<_> = frozen.iter().filter(|leaf| !today.contains(leaf)).collect();
    assert!(lost.is_empty(), "these are lost or changed: {lost:?}");
}

#[test]
fn the_manifests_give_the_same_output() {
    let manifests = files(format!("{RELEASE}/manifests"), "yaml");
    assert_eq!(manifests.len(), 8);
    for manifest in manifests {
        let output = output_of(program("firesteel").arg("run").arg(&manifest));
        // The word count is long, and its start is enough.
        assert!(output.starts_with(&read(manifest.with_extension("out"))), "{}:\n{output}", manifest.display());
    }
}

#[test]
fn a_catalog_of_version_1_opens_whole_and_can_be_changed() {
    let frozen = root().join("crates/compat/catalog-1");
    for has_snapshot in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        output_of(std::process::Command::new("cp").arg("-a").arg(frozen.join("warehouse")).arg(folder.path()));
        if !has_snapshot {
            std::fs::remove_file(folder.path().join("warehouse/.firesteel-catalog/snapshot.json")).unwrap();
        }
        let mut command = program("firesteel");
        command.current_dir(folder.path()).args(["sql", "--conf=spark.sql.catalogImplementation=hive"]);
        command.args(["--conf=spark.sql.warehouse.dir=warehouse", "-f"]).arg(frozen.join("read.sql"));

        assert_eq!(output_of(&mut command), read(frozen.join("read.out")));
    }
}

#[test]
fn the_program_builds_and_passes() {
    let folder = tempfile::tempdir().unwrap();
    let output = output_of(program("release-0-1").arg(folder.path()).args(["--master", "local-cluster[2,1,256]"]));
    assert!(output.contains("north"), "{output}");
}

/// What is read must be written back the same, which shows that an old reader gets each field too.
#[test]
fn each_message_is_read_and_written_whole_and_unknown_fields_are_passed_over() {
    fn check<M: Message>(name: &str) {
        let mut later: Value = serde_json::from_str(&message(name)).unwrap();
        later["fromALaterRelease"] = json!([1]);
        assert_holds_all_of(&M::decode(&later.to_string()).unwrap().encode(), &message(name));
    }
    check::<Launch>("launch");
    check::<Zones>("zones");
    check::<Progress>("progress");
    check::<Termination>("termination");
}

#[test]
fn an_old_driver_is_told_all_that_it_was() {
    assert_holds_all_of(launch_in(&driver_pod("every-field")), &message("launch"));
}

#[test]
fn a_local_run_and_its_program_agree_whichever_is_older() {
    let manifest = tempfile::NamedTempFile::new().unwrap();
    let job = json!({"apiVersion": "firesteel.dev/v1", "kind": "SparkJob", "metadata": {"name": "own"}, "spec": {
        "command": ["printenv", "FIRESTEEL_CONF"], "sparkConf": {"own.key": 7},
    }});
    std::fs::write(&manifest, job.to_string()).unwrap();
    assert_holds_all_of(&output_of(program("firesteel").arg("run").arg(manifest.path())), &message("conf"));

    let read =
        output_of(program("firesteel").env("FIRESTEEL_CONF", message("conf")).args(["sql", "-e", "SET own.key"]));
    assert!(read.contains("| own.key | 7 "), "{read}");
}

#[test]
fn a_stored_status_opens_whole() {
    let status: SparkJobStatus = serde_json::from_str(&message("status")).unwrap();
    assert_holds_all_of(&json!(status).to_string(), &message("status"));
}

#[test]
fn saved_tables_open_whole() {
    for format in ["parquet", "csv", "json"] {
        let path = root().join(RELEASE).join("output").join(format);
        let script = format!(
            "CREATE TABLE t (id BIGINT, price DECIMAL(9, 2), at TIMESTAMP, note STRING, shop STRING) USING {format}
             PARTITIONED BY (shop) LOCATION '{}'; SELECT * FROM t ORDER BY id",
            path.display()
        );
        let rows = output_of(program("firesteel").args(["sql", "--format", "json", "-e", &script]));
        assert_eq!(rows, read(format!("{RELEASE}/output/rows.jsonl")), "{format}");
    }
}

#[test]
fn saved_lines_open_whole() {
    for (folder, counts) in [("text", "0\t1\n1\t1\n2\t1\n"), ("json-lines", "{\"shop\":\"north\",\"cents\":5}\t1\n")] {
        let path = root().join(RELEASE).join("output").join(folder);
        assert_eq!(output_of(program("firesteel-examples").arg("wordcount").arg(path)), counts);
    }
}
