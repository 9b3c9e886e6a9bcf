//! Nodes are powered off, cut off and drained. A fault is slow to make and to mend, so several jobs share each.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Attempt, Fault, MAP, MERGE, PARTITIONS, Pipeline, SAVE, Scenario, wait_for};

/// Puts the driver in zone-b, and an executor on each of `nodes`.
fn spread(scenario: Scenario, nodes: &[&str]) -> Scenario {
    scenario.on_node("driver", "node-3").one_executor_on_each(nodes)
}

fn outside_zone_b(mut attempts: Vec<Attempt>) -> Vec<Attempt> {
    attempts.retain(|attempt| attempt.node != "node-3");
    attempts
}

/// Not counting those that are still being written.
fn files_under(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let whole = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    whole.map(|entry| if entry.path().is_dir() { files_under(&entry.path()) } else { 1 }).sum()
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_a_zone_that_loses_power_is_noticed_in_20_s_and_costs_only_outputs_with_no_backup() {
    let nodes = ["node-1", "node-2", "node-3"];
    let plain = Pipeline::start("zone-loss", |scenario| spread(scenario, &nodes));
    let backed_up = Pipeline::start("zone-loss-backup", |scenario| {
        spread(scenario, &nodes).conf("spark.firesteel.shuffle.backupPath", "/shared/backup")
    });
    let backups = || files_under(&backed_up.checkpoint.path().join("backup"));
    let cut_short = outside_zone_b(backed_up.finish_one_task_each(3));
    backed_up.job().wait_for("three outputs to be backed up", || (backups() == 3).then_some(()));
    plain.finish_one_task_each(3);
    let lost = outside_zone_b(plain.checkpoint.attempts());

    let began = Instant::now();
    let _zone_a = [Fault::power_off("node-1"), Fault::power_off("node-2")];
    plain.job().wait_for_status("/executors/lost", 2);
    let noticed = began.elapsed();
    println!("the status showed the loss after {noticed:.1?}");
    assert!(noticed < Duration::from_secs(20), "the status showed the loss after {noticed:?}");
    backed_up.job().wait_for_status("/executors/lost", 2);

    let status = plain.finish();
    assert_eq!(plain.repeated(), lost);
    assert_eq!(status["progress"]["recomputedTasks"], 2, "{status:#}");

    let status = backed_up.finish();
    assert_eq!(backed_up.repeated(), cut_short);
    assert_eq!(status["progress"]["recomputedTasks"], 0, "{status:#}");
    assert_eq!(backups(), 0, "backups outlived their job");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_executors_and_drivers_that_are_cut_off_and_come_back_change_nothing() {
    let impatient = json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]);
    let beside_the_driver = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"firesteel.dev/role": "driver"}},
    }]}});

    // This job's driver and executor are cut off together, so they get as far as publishing.
    let retried = Pipeline::start("cut-driver", |scenario| {
        scenario
            .executors(1)
            .field("backoffLimit", json!(1))
            .pod("driver", "nodeSelector", json!({"topology.kubernetes.io/zone": "zone-a"}))
            .pod("driver", "tolerations", impatient.clone())
            .pod("executor", "affinity", beside_the_driver)
    });
    retried.open(MAP);
    retried.open(MERGE);
    let node = retried.wait_until_held(1, &[]).remove(0).node;
    let old_pods = retried.job().live_pods();

    let unretried = Pipeline::start("cut-only-driver", |scenario| {
        scenario.executors(1).on_node("driver", &node).pod("driver", "tolerations", impatient)
    });
    let survivor = Pipeline::start("cut-executor", |scenario| spread(scenario, &[&node, "node-3"]));
    for stage in [MAP, MERGE] {
        survivor.finish_one_task_each(2);
        survivor.open(stage);
    }
    let zombie = outside_zone_b(survivor.wait_until_held(2, &[]));
    let lost = outside_zone_b(survivor.checkpoint.attempts());
    unretried.wait_until_held(1, &[]);

    let cut = Fault::cut_off(&node);
    survivor.release(&zombie);
    retried.checkpoint.close_in(MAP, 0..PARTITIONS);
    retried.open(SAVE);
    retried.wait_for_every_task();

    survivor.job().wait_for_status("/executors/lost", 1);
    unretried.job().expect_failure_as("DriverDisrupted");
    retried.job().wait_for("the retry to start a task", || retried.checkpoint.at_least(3 * PARTITIONS as usize + 1));
    retried.assert_output_untouched();

    drop(cut);
    let is_gone = |old: &String| !retried.job().live_pods().contains(old);
    wait_for("the first attempt's pods to end", || old_pods.iter().all(is_gone).then_some(()));
    let is_replaced = || survivor.job().executor_pods().iter().all(|pod| pod.id != zombie[0].executor);
    wait_for("the lost executor's pod to go", || is_replaced().then_some(()));
    for run in [&retried, &unretried, &survivor] {
        run.assert_output_untouched();
    }

    let status = retried.finish();
    assert_eq!(status["attempts"], 2, "{status:#}");
    assert_eq!(retried.repeated().len() as u64, 3 * PARTITIONS, "the retry should run each task once");

    let status = survivor.finish();
    assert_eq!(survivor.repeated(), lost);
    assert_eq!(status["progress"]["recomputedTasks"], lost.len() - zombie.len(), "{status:#}");
    assert_eq!(status["executors"]["lost"], 1, "{status:#}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_a_drained_node_costs_no_task() {
    let run = Pipeline::start("drain", |scenario| spread(scenario, &["node-1", "node-3"]));
    let staying = run.finish_one_task_each(2).into_iter().find(|attempt| attempt.node == "node-3").unwrap();
    let uid = run.namespace.get(&["sparkjob", "scenario"])["metadata"]["uid"].take();
    let own_pods = format!("--pod-selector=firesteel.dev/job-uid={}", uid.as_str().unwrap());

    let _cordon = Fault::cordon("node-1");
    let drain =
        run.namespace.kubectl(&["drain", "node-1", &own_pods, "--delete-emptydir-data", "--force", "--timeout=100s"]);
    thread::scope(|scope| {
        scope.spawn(|| drain.run());
        let is_evicted =
            || run.namespace.list(&["pods"]).iter().any(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        run.job().wait_for("the eviction", || is_evicted().then_some(()));
        // The task that stays held keeps every output unread until the drained executor has gone.
        run.checkpoint.open((0..PARTITIONS).filter(|partition| *partition != staying.partition));
    });
    run.job().wait_for_status("/executors/lost", 1);

    let status = run.finish();
    assert_eq!(run.repeated(), []);
    assert_eq!(status["progress"]["recomputedTasks"], 0, "{status:#}");
}
