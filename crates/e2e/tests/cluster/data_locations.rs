//! `spec.dataLocations` draws executors and tasks to the data, and every task reports how far its shuffle input came.

use std::fs;

use serde_json::json;

use crate::harness::{Checkpoint, Namespace, Scenario};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn executors_and_tasks_go_to_the_data_and_report_what_crossed_zones() {
    let shared = Checkpoint::closed();
    for (shard, file) in ["near", "far"].into_iter().flat_map(|shard| (0..3).map(move |file| (shard, file))) {
        let lines: String = (0..1000).map(|line| format!("{shard} {file} {line}\n")).collect();
        fs::write(shared.path().join(format!("{shard}-{file}.txt")), lines).unwrap();
    }
    let namespace = Namespace::create("data-locations");
    let locations = json!([{"prefix": "/shared/", "zone": "zone-b"}, {"prefix": "/shared/near", "nodes": ["node-2"]}]);
    let job = Scenario::new("distinct /shared/*.txt", &shared)
        .field("dataLocations", locations)
        .conf("spark.files.maxPartitionBytes", "1m")
        .conf("spark.locality.wait", "600s")
        .conf("spark.log.level", "DEBUG")
        .apply(&namespace);

    job.expect_success();

    let log = job.driver_log();
    assert!(log.contains("distinct=6000\n"), "{log}");
    let lines = |marker: &'static str| log.lines().filter(move |line| line.contains(marker));
    let mut nodes: Vec<_> = lines(" is ready ").map(|line| (field(line, "node"), field(line, "zone"))).collect();
    nodes.sort();
    assert_eq!(nodes, [("node-2", "zone-a"), ("node-3", "zone-b")]);

    let mut maps: Vec<_> =
        lines(" ended stage=0 ").map(|line| (field(line, "partition"), field(line, "locality"))).collect();
    maps.sort();
    let levels: Vec<_> = maps.into_iter().map(|(_, level)| level).collect();
    assert_eq!(levels, [["RACK_LOCAL"; 3], ["NODE_LOCAL"; 3]].concat(), "the far files come first");

    let total = |name| lines(" ended ").map(|line| field(line, name).parse::<u64>().unwrap()).sum::<u64>();
    let [own, node, zone, across] =
        ["same_executor_bytes", "same_node_bytes", "same_zone_bytes", "other_zone_bytes"].map(total);
    assert!(own > 0 && across > 0, "{log}");
    assert_eq!((node, zone, own + across), (0, 0, total("shuffle_write_bytes")));
}

fn field<'a>(line: &'a str, name: &str) -> &'a str {
    let value = line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_else(|| panic!("no {name} in {line}")).trim_matches('"')
}
