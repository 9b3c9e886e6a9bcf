//! The locality ladder, delay scheduling and the hold at start-up.

use crate::harness::*;

/// Executors at every distance from the first, which has the id 0.
const LADDER: [&str; 4] = ["own@n1/z1", "node@n1/z1", "zone@n2/z1", "far@n3/z2"];

fn on_executor<const N: usize>(id: u32) -> Rdd {
    source_at([(); N].map(|()| vec![Location::Executor(ExecutorId(id))]))
}

#[track_caller]
fn launches_after(cluster: &mut Sim, milliseconds: u64, task: Pattern) {
    cluster.wait(milliseconds - 1);
    assert_eq!(cluster.launched(), NONE);
    cluster.wait(1);
    assert_eq!(cluster.launched(), [task]);
}

#[test]
fn each_rung_of_the_ladder_costs_its_own_wait() {
    let config = Config { process_wait: millis(1000), node_wait: millis(2000), ..Config::default() };
    let mut cluster = Sim::configured(config, LADDER);
    cluster.submit(&on_executor::<4>(0));

    assert_eq!(cluster.launched(), [result_task(0).on("own").at(ProcessLocal)]);
    launches_after(&mut cluster, 1000, result_task(1).on("node").at(NodeLocal));
    launches_after(&mut cluster, 2000, result_task(2).on("zone").at(RackLocal));
    launches_after(&mut cluster, 3000, result_task(3).on("far").at(Any));
    assert_eq!(cluster.scheduler.next_deadline(), None);
}

#[test]
fn by_default_the_node_is_accepted_at_three_seconds_the_zone_at_six_and_the_rest_at_nine() {
    let mut cluster = Sim::with_executors(LADDER);
    cluster.submit(&on_executor::<4>(0));

    for executor in ["node", "zone", "far"] {
        launches_after(&mut cluster, 3000, any_task().on(executor));
    }
}

#[test]
fn a_wait_of_zero_skips_only_its_own_rung() {
    let mut cluster = Sim::configured(Config { node_wait: millis(0), ..Config::default() }, LADDER);
    cluster.submit(&on_executor::<4>(0));
    assert_eq!(cluster.launched(), [any_task().on("own")]);

    cluster.wait(3000);
    assert_eq!(cluster.launched(), [any_task().on("node"), any_task().on("zone")]);
    launches_after(&mut cluster, 3000, any_task().on("far"));
}

#[test]
fn waits_run_out_one_after_another_while_no_slot_is_free() {
    let mut cluster = Sim::with_executors(["own@n1/z1"]);
    cluster.submit(&on_executor::<3>(0));
    cluster.wait(7000);

    cluster.add("far@n3/z2");

    assert_eq!(cluster.launched(), NONE);
    launches_after(&mut cluster, 2000, any_task().on("far"));
}

#[test]
fn waits_of_zero_fill_every_slot_at_once_nearest_first() {
    let mut cluster = Sim::configured(no_waits(), LADDER);
    cluster.submit(&on_executor::<4>(0));

    let rungs = [ProcessLocal, NodeLocal, RackLocal, Any];
    assert_eq!(cluster.launched(), rungs.map(|rung| any_task().at(rung)));
}

#[test]
fn rungs_with_no_live_executor_cost_no_wait() {
    let mut cluster = Sim::with_executors(["a@n1/z1"]);
    cluster.submit(&source_at([vec![Location::Executor(ExecutorId(9)), node("absent"), zone("z2")]]));

    assert_eq!(cluster.launched(), [result_task(0).at(Any)]);
}

#[test]
fn a_node_with_no_executor_still_draws_tasks_to_its_zone() {
    let mut cluster = Sim::with_executors(["near@n2/z1", "far@n3/z2"]);
    cluster.send(Input::NodeZone("n1".into(), Some("z1".into())));
    cluster.submit(&source_on(["n1", "n1"]));

    assert_eq!(cluster.launched(), [result_task(0).on("near").at(RackLocal)]);
    launches_after(&mut cluster, 3000, result_task(1).on("far").at(Any));
}

#[test]
fn a_zone_hint_is_rack_local() {
    let mut cluster = Sim::with_executors(["a@n1/z1", "b@n2/z2"]);
    cluster.submit(&source_at([vec![zone("z2")]]));

    assert_eq!(cluster.launched(), [result_task(0).on("b").at(RackLocal)]);
}

#[test]
fn a_node_with_no_zone_has_no_rack() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "a"]));

    launches_after(&mut cluster, 3000, result_task(1).on("b").at(Any));
}

#[test]
fn zones_that_arrive_late_add_the_rack_rung() {
    let mut cluster = Sim::with_executors(["a", "b", "c"]);
    cluster.submit(&source_on(["a", "a", "a"]));
    for node in ["a", "b"] {
        cluster.send(Input::NodeZone(node.into(), Some("z1".into())));
    }

    launches_after(&mut cluster, 3000, result_task(1).on("b").at(RackLocal));
    launches_after(&mut cluster, 3000, result_task(2).on("c").at(Any));
}

#[test]
fn a_zone_that_is_withdrawn_takes_the_rack_rung_with_it() {
    let mut cluster = Sim::with_executors(["a@a/z1", "b@b/z1"]);
    cluster.submit(&source_on(["a", "a"]));

    cluster.send(Input::NodeZone("a".into(), None));

    assert_eq!(cluster.scheduler.demand().zones, []);
    launches_after(&mut cluster, 3000, result_task(1).on("b").at(Any));
}

#[test]
fn a_rung_whose_tasks_have_all_launched_is_left_at_once() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "absent"]));

    assert_eq!(cluster.launched(), [result_task(0).on("a").at(NodeLocal), result_task(1).on("b").at(Any)]);
}

#[test]
fn leaving_an_emptied_rung_starts_the_next_wait_from_then() {
    let mut cluster = Sim::with_executors(["own@n1", "other@n2", "far@n3"]);
    let own = vec![Location::Executor(cluster.id("own"))];
    cluster.submit(&source_on(["n2"]));
    cluster.submit(&source_at([own.clone(), own, vec![node("n2")]]));
    cluster.wait(2000);

    cluster.finish(any_task().on("own"));

    assert_eq!(cluster.launched(), [result_task(1).on("own")]);
    launches_after(&mut cluster, 3000, result_task(2).on("far"));
}

#[test]
fn a_set_that_has_gone_down_the_ladder_stays_there_while_it_launches_far_away() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a"; 4]));
    launches_after(&mut cluster, 3000, result_task(1).on("b"));

    cluster.finish(result_task(1));

    assert_eq!(cluster.launched(), [result_task(2).on("b").at(Any)]);
}

#[test]
fn a_local_launch_after_every_slot_was_taken_moves_the_set_back_up_the_ladder() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a"; 4]));
    launches_after(&mut cluster, 3000, result_task(1).on("b"));
    cluster.finish(result_task(0));

    cluster.finish(result_task(1));

    assert_eq!(cluster.launched(), NONE);
    launches_after(&mut cluster, 3000, result_task(3).on("b"));
}

#[test]
fn a_launch_that_leaves_no_slot_empty_restarts_the_wait() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.submit(&source_on(["a"; 3]));
    assert_eq!(cluster.scheduler.next_deadline(), None);
    cluster.wait(10_000);
    cluster.finish_running();

    cluster.add("b");

    assert_eq!(cluster.launched(), NONE);
    launches_after(&mut cluster, 3000, result_task(2).on("b"));
}

#[test]
fn local_launches_do_not_keep_a_refused_executor_idle() {
    let mut cluster = Sim::with_executors(["e1@n1", "e2@n1"]);
    cluster.submit(&on_executor::<8>(0));
    for _ in 0..2 {
        cluster.wait(1000);
        cluster.finish_running();
        assert_eq!(cluster.launched(), [any_task().on("e1")]);
    }

    launches_after(&mut cluster, 1000, any_task().on("e2").at(NodeLocal));
}

#[test]
fn a_refusal_keeps_the_timer_running_even_while_another_job_uses_the_slot() {
    let mut cluster = Sim::with_executors(["e1@n1", "e2@n1"]);
    cluster.submit(&on_executor::<8>(0));
    cluster.submit(&source(1));
    cluster.wait(3000);
    cluster.finish(any_task().on("e1"));

    cluster.finish(any_task().on("e2"));

    assert_eq!(cluster.launched(), [result_task(2).on("e2").at(NodeLocal)]);
}

#[test]
fn a_task_with_no_preference_does_not_wait_behind_one_that_has() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a"]));

    cluster.submit(&source_at([vec![node("a")], vec![]]));

    assert_eq!(cluster.launched(), [result_task(1).on("b").at(ProcessLocal)]);
}

#[test]
fn a_node_local_task_goes_before_one_with_no_preference() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.submit(&source_at([vec![], vec![node("a")]]));

    assert_eq!(cluster.launched(), [result_task(1).at(NodeLocal)]);
}

#[test]
fn a_task_with_no_preference_takes_the_node_while_the_other_waits_for_its_executor() {
    let mut cluster = Sim::with_executors(["own@n1"]);
    cluster.submit(&source(1));
    cluster.submit(&source_at([vec![Location::Executor(cluster.id("own"))], vec![]]));

    cluster.add("node@n1");

    assert_eq!(cluster.launched(), [result_task(1).on("node")]);
}

#[test]
fn a_task_with_no_preference_goes_before_a_rack_local_one() {
    let mut cluster = Sim::with_executors(["a@n1/z1"]);
    cluster.submit(&source_at([vec![zone("z1")], vec![]]));

    assert_eq!(cluster.launched(), [result_task(1)]);
}

#[test]
fn a_preferred_executor_that_arrives_moves_the_set_up_the_ladder() {
    let mut cluster = Sim::with_executors(["other"]);
    cluster.submit(&on_executor::<4>(1));
    assert_eq!(cluster.launched(), [result_task(0).at(Any)]);
    cluster.wait(10_000);

    cluster.add("wanted");
    assert_eq!(cluster.launched(), [result_task(1).at(ProcessLocal)]);
    cluster.finish(result_task(0));
    assert_eq!(cluster.launched(), NONE);
    launches_after(&mut cluster, 6000, result_task(2).on("other"));
}

#[test]
fn losing_the_preferred_executor_ends_the_wait_for_it() {
    let mut cluster = Sim::with_executors(["wanted", "other*2"]);
    cluster.submit(&on_executor::<2>(0));

    cluster.disconnect("wanted");

    assert_eq!(cluster.launched(), [result_task(1).on("other").at(Any)]);
}

fn starting(executors: u32, config: Config) -> Sim {
    Sim::configured(Config { startup_executors: executors, ..config }, ["a@n1/z1*4"])
}

#[test]
fn tasks_with_preferences_are_held_until_enough_executors_have_joined_and_show_as_demand() {
    let mut cluster = starting(2, Config::default());
    cluster.send(Input::NodeZone("n2".into(), Some("z2".into())));
    cluster.submit(&source_at([vec![node("n2")], vec![node("n2"), node("n1")], vec![zone("z2")]]));

    let nodes = vec![("n1".into(), 1), ("n2".into(), 2)];
    let zones = vec![("z1".into(), 1), ("z2".into(), 3)];
    assert_eq!(cluster.scheduler.demand(), Demand { pending_tasks: 3, running_tasks: 0, nodes, zones });
    cluster.wait(20_000);
    cluster.add("b@n2*4");
    assert_eq!(cluster.launched(), [NodeLocal, NodeLocal, RackLocal].map(|rung| any_task().at(rung)));
    assert_eq!(cluster.scheduler.demand(), Demand { running_tasks: 3, ..Demand::default() });
}

#[test]
fn the_wait_for_a_place_begins_when_the_hold_at_start_up_ends() {
    let mut cluster = starting(2, Config::default());
    cluster.submit(&source_on(["n2", "n2"]));
    cluster.wait(20_000);

    cluster.add("b@n2");

    assert_eq!(cluster.launched(), [result_task(0).on("b")]);
    launches_after(&mut cluster, 3000, result_task(1).on("a"));
}

#[test]
fn the_hold_at_start_up_ends_on_time() {
    let mut cluster = starting(2, Config::default());
    cluster.submit(&source_on(["n2"]));

    launches_after(&mut cluster, 30_000, result_task(0).at(Any));
}

#[test]
fn tasks_that_would_not_wait_for_a_place_are_not_held_at_start_up() {
    for (config, rdd) in [(Config::default(), source(1)), (no_waits(), source_on(["n2"]))] {
        let mut cluster = starting(2, config);
        cluster.submit(&rdd);

        assert_eq!(cluster.launched(), [result_task(0)]);
        assert_eq!(cluster.scheduler.next_deadline(), None);
    }
}
