//! Where reducers would rather run.

use crate::harness::*;

const LARGE: u64 = 64 << 20;

/// The nodes and zones that one reducer prefers, given each executor with its node and its bytes of the input.
fn preferred<const N: usize>(config: Config, maps: [(&'static str, u64); N]) -> (Vec<String>, Vec<String>) {
    let mut cluster = Sim::configured(config, maps.map(|(executor, _)| executor));
    let hints = std::array::from_fn::<_, N, _>(|id| vec![Location::Executor(ExecutorId(id as u32))]);
    let reduced = source_at(hints).shuffle(1);
    cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    for (map, (_, bytes)) in (0..).zip(maps) {
        cluster.end(map_task(map), Outcome::MapOutput(vec![bytes].into()));
    }
    // With every slot taken, the reducer stays pending and shows as demand.
    cluster.submit(&source(N as u32));
    cluster.submit(&reduced);
    let Demand { nodes, zones, .. } = cluster.scheduler.demand();
    (nodes.iter().map(|(node, _)| node.to_string()).collect(), zones.iter().map(|(zone, _)| zone.to_string()).collect())
}

#[test]
fn a_reducer_prefers_the_nodes_with_a_fifth_of_its_input() {
    let (nodes, _) = preferred(Config::default(), [("a", 3), ("b", 6), ("c", 9), ("d", 12)]);
    assert_eq!(nodes, ["b", "c", "d"]);
}

#[test]
fn shares_are_summed_by_node() {
    let maps = [("a@n1", 1), ("b@n1", 1), ("c", 1), ("d", 1), ("e", 1), ("f", 1)];
    assert_eq!(preferred(Config::default(), maps).0, ["n1"]);
}

#[test]
fn with_no_such_node_it_prefers_a_zone_with_a_clear_majority() {
    let skewed = ["a@a/z1", "b@b/z1", "c@c/z1", "d@d/z1", "e@e/z2", "f"].map(|executor| (executor, 1));
    assert_eq!(preferred(Config::default(), skewed), (vec![], vec!["z1".to_owned()]));

    let even = ["a@a/z1", "b@b/z1", "c@c/z1", "d@d/z2", "e@e/z2", "f@f/z2"].map(|executor| (executor, 1));
    assert_eq!(preferred(Config::default(), even), (vec![], vec![]));
}

#[test]
fn a_large_node_does_not_draw_a_reducer_out_of_the_zone_that_holds_most() {
    let spread = [("a@a/z1", 3), ("b@b/z1", 3), ("c@c/z1", 3), ("d@d/z1", 3), ("e@e/z1", 3), ("f@f/z2", 5)];
    assert_eq!(preferred(Config::default(), spread), (vec![], vec!["z1".to_owned()]));
    assert_eq!(preferred(Config::default(), [("a@a/z1", 4), ("b@b/z2", 1)]).0, ["a"]);
}

#[test]
fn a_clear_majority_is_three_fifths() {
    let zones = |outside| {
        let maps = [("a@a/z1", 3), ("b@b/z1", 3), ("c@c/z1", 3), ("d@d/z1", 3), ("e", 3), ("f", 3), ("g", outside)];
        preferred(Config::default(), maps).1
    };

    assert_eq!([zones(2), zones(3)], [vec!["z1"], vec![]]);
}

#[test]
fn a_reducer_of_a_thousand_maps_still_has_a_preference() {
    let mut cluster = Sim::with_executors(["a*1000", "b"]);
    cluster.submit(&source_on(["a"; 1000]).shuffle(1));
    cluster.finish_running();

    assert_eq!(cluster.launched(), [result_task(0).on("a").at(NodeLocal)]);
}

#[test]
fn a_reducer_of_two_shuffles_goes_by_their_sum() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    let (small, large) = (source_on(["a"]).shuffle(1), source_on(["b"]).shuffle(1));
    let both = vec![Dependency::Shuffle(small.input()), Dependency::Shuffle(large.input())];
    cluster.submit(&small.clone().zip(&large).edit(|dataset| dataset.dependencies = both));

    cluster.end(map_task(0).feeding(&small), Outcome::MapOutput(vec![1000].into()));
    cluster.end(map_task(0).feeding(&large), Outcome::MapOutput(vec![LARGE].into()));

    assert_eq!(cluster.launched(), [result_task(0).on("b").at(NodeLocal)]);
}

#[test]
fn a_hint_outranks_a_shuffle_that_comes_before_it() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a"]).shuffle(1).zip(&source_on(["b"])));

    cluster.end(map_task(0), Outcome::MapOutput(vec![LARGE].into()));

    assert_eq!(cluster.launched(), [result_task(0).on("b").at(NodeLocal)]);
}

#[test]
fn reducer_locality_can_be_turned_off() {
    assert_eq!(preferred(Config { reduce_locality: false, ..Config::default() }, [("a", LARGE)]), (vec![], vec![]));
}

/// Reducers with these input sizes, all of it on `a`.
fn reducers_of(sizes: &[u64]) -> Sim {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a"]).shuffle(sizes.len() as u32));
    cluster.end(map_task(0), Outcome::MapOutput(sizes.to_vec().into()));
    cluster
}

#[test]
fn reducers_with_large_input_wait_for_their_node_however_many_they_are() {
    let mut cluster = reducers_of(&[LARGE; 2000]);

    assert_eq!(cluster.launched(), [result_task(0).on("a").at(NodeLocal)]);
    cluster.wait(3000);
    assert_eq!(cluster.launched(), [result_task(1).on("b").at(Any)]);
}

#[test]
fn reducers_with_small_input_take_their_node_if_it_is_free_but_do_not_wait() {
    let cluster = reducers_of(&[1000; 2]);

    assert_eq!(cluster.launched(), [result_task(0).on("a").at(NodeLocal), result_task(1).on("b").at(Any)]);
}

#[test]
fn a_small_reducer_does_not_wait_with_the_large_ones() {
    let cluster = reducers_of(&[LARGE, LARGE, 1000]);

    assert_eq!(cluster.launched(), [result_task(0).on("a"), result_task(2).on("b")]);
}

#[test]
fn input_is_worth_a_wait_from_32_mebibytes() {
    assert_eq!([31, 32].map(|mebibytes| reducers_of(&[mebibytes << 20; 2]).launched().len()), [2, 1]);
}

#[test]
fn small_reducers_are_not_held_at_start_up() {
    let mut cluster = Sim::configured(Config { startup_executors: 2, ..Config::default() }, ["a"]);
    cluster.submit(&source(1).shuffle(1));
    cluster.finish_running();

    assert_eq!(cluster.launched(), [result_task(0).at(NodeLocal)]);
}
