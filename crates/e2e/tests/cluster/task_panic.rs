//! A task that always panics fails its job, and the status says why and where.

use crate::harness::{Checkpoint, Namespace, Scenario};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_panicking_task_fails_the_job_after_four_tries_and_is_quoted() {
    let checkpoint = Checkpoint::closed();
    checkpoint.open(0..2);
    let namespace = Namespace::create("task-panic");

    let message = Scenario::new("panicking", &checkpoint).apply(&namespace).expect_failure();

    assert_eq!(checkpoint.attempts().iter().filter(|attempt| attempt.partition == 1).count(), 4);
    assert!(message.contains("cannot digest a poisoned record"), "the panic's message is not in: {message}");
    let place = format!("panicking.rs:{}", line_of_the_panic());
    assert!(message.contains(&place), "{place} is not in: {message}");
}

fn line_of_the_panic() -> usize {
    let source = include_str!("../../src/panicking.rs");
    1 + source.lines().position(|line| line.contains("panic!(")).expect("the scenario should panic")
}
