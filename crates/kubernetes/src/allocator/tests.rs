use firesteel_api::pod::Exit;
use firesteel_scheduler::LossKind;

use super::*;

/// An allocator whose first listing is done, and its clock. Actions come back as text, such as `create 3`.
struct Driver {
    allocator: Allocator,
    now: Time,
}

impl Driver {
    fn new() -> Self {
        let mut driver = Self { allocator: Allocator::default(), now: Time::default() };
        driver.send(Input::ListingStarted);
        driver.send(Input::ListingDone);
        driver
    }

    fn with_running(executors: u32) -> Self {
        let mut driver = Self::new();
        driver.send(Input::Wanted(executors));
        for id in 1..=executors {
            driver.send(Input::Created(ExecutorId(id), Ok(())));
            driver.see(id, PodState::Running);
        }
        driver
    }

    fn send(&mut self, input: Input) -> String {
        let words = self.allocator.handle(self.now, input).into_iter().map(|action| match action {
            Action::Create(id) => format!("create {id}"),
            Action::Delete(id) => format!("delete {id}"),
            Action::Lost(id, Loss { kind: LossKind::Crashed, .. }) => format!("crashed {id}"),
            Action::Lost(id, _) => format!("disrupted {id}"),
            Action::Blamed(id, _) => format!("blamed {id}"),
            Action::Fail(message) => format!("fail: {message}"),
        });
        words.collect::<Vec<_>>().join(", ")
    }

    fn see(&mut self, id: u32, state: PodState) -> String {
        self.send(Input::Seen { executor: ExecutorId(id), state, deleted: false })
    }

    fn see_deleted(&mut self, id: u32) -> String {
        self.send(Input::Seen { executor: ExecutorId(id), state: PodState::Ended(End::DELETED), deleted: true })
    }

    fn refuse(&mut self, id: u32, kind: RefusalKind) -> String {
        self.send(Input::Created(ExecutorId(id), Err(refusal(kind))))
    }

    /// Moves to the allocator's deadline.
    fn wait(&mut self) -> String {
        self.now = self.allocator.deadline().expect("the allocator waits for nothing");
        self.send(Input::Tick)
    }

    fn obstacle(&self) -> Option<&str> {
        self.allocator.obstacle().map(|obstacle| obstacle.reason.as_str())
    }
}

fn refusal(kind: RefusalKind) -> Refusal {
    Refusal { kind, message: "the server's words".into() }
}

fn ended(cause: Cause, code: i32, settled: bool) -> PodState {
    PodState::Ended(End { cause, exit: Some(Exit { code, message: String::new(), time: None }), settled })
}

#[test]
fn nothing_is_created_before_the_first_listing() {
    let mut driver = Driver { allocator: Allocator::default(), now: Time::default() };

    assert_eq!(driver.send(Input::Wanted(1)), "");
    assert_eq!(driver.allocator.deadline(), None);
    assert_eq!(driver.send(Input::ListingDone), "create 1");
}

#[test]
fn pods_are_requested_in_batches_as_earlier_ones_are_seen() {
    let mut driver = Driver::new();

    assert_eq!(driver.send(Input::Wanted(11)).matches("create").count(), 10);
    assert_eq!(driver.send(Input::Created(ExecutorId(1), Ok(()))), "");
    assert_eq!(driver.see(1, PodState::Starting(None)), "create 11");
    assert_eq!(driver.see(2, PodState::Starting(None)), "");
}

#[test]
fn with_every_executor_running_there_is_nothing_to_wake_for() {
    assert_eq!(Driver::with_running(3).allocator.deadline(), None);
}

#[test]
fn a_deleted_pod_is_reported_once_and_replaced_at_once_under_a_new_number() {
    let mut driver = Driver::with_running(3);

    assert_eq!(driver.see_deleted(2), "disrupted 2, create 4");
    assert_eq!(driver.see_deleted(2), "");
}

#[test]
fn crashed_pods_are_deleted_and_replaced_ever_more_slowly() {
    let mut driver = Driver::with_running(1);

    for (id, delay) in [(1, 250), (2, 500), (3, 1000)] {
        let crashed_at = driver.now;
        assert_eq!(driver.see(id, ended(Cause::Exited, 1, false)), format!("crashed {id}, delete {id}"));
        assert_eq!(driver.see(id, ended(Cause::Exited, 1, true)), "");
        assert_eq!(driver.wait(), format!("create {}", id + 1));
        assert_eq!(driver.now.since(crashed_at).as_millis(), delay);
    }
}

#[test]
fn a_node_that_rejects_pods_is_not_flooded() {
    let mut driver = Driver::with_running(1);

    assert_eq!(driver.see(1, ended(Cause::Rejected("OutOfcpu".into()), 1, true)), "disrupted 1, delete 1");
    assert_eq!(driver.wait(), "create 2");
}

#[test]
fn a_stopped_container_waits_briefly_for_the_kubelets_reason() {
    let mut driver = Driver::with_running(2);

    assert_eq!(driver.see(1, ended(Cause::Exited, 143, false)), "");
    assert_eq!(driver.see(2, ended(Cause::Exited, 143, false)), "");

    assert_eq!(driver.see(1, ended(Cause::OutOfDisk("full".into()), 143, true)), "crashed 1, delete 1");
    assert_eq!(driver.wait(), "create 3");
    assert_eq!(driver.wait(), "disrupted 2, delete 2");
}

#[test]
fn a_removed_executor_is_replaced_even_while_its_deletion_fails() {
    let mut driver = Driver::with_running(1);

    assert_eq!(driver.send(Input::Remove(ExecutorId(1))), "delete 1, create 2");
    assert_eq!(driver.send(Input::Deleted(ExecutorId(1), Err(refusal(RefusalKind::Unanswered)))), "");
    assert_eq!(driver.wait(), "delete 1");
    assert_eq!(driver.send(Input::Deleted(ExecutorId(1), Ok(()))), "");
    assert_eq!(driver.see_deleted(1), "");
    assert_eq!(driver.send(Input::Remove(ExecutorId(1))), "");
}

#[test]
fn a_pod_missing_from_a_new_listing_is_lost() {
    let mut driver = Driver::with_running(2);

    driver.send(Input::ListingStarted);
    driver.see(2, PodState::Running);

    assert_eq!(driver.send(Input::ListingDone), "disrupted 1, create 3");
}

#[test]
fn a_listing_says_nothing_of_a_pod_created_after_it_began() {
    let mut driver = Driver::new();
    driver.send(Input::Wanted(1));

    driver.send(Input::ListingStarted);
    driver.send(Input::Created(ExecutorId(1), Ok(())));

    assert_eq!(driver.send(Input::ListingDone), "");
}

#[test]
fn a_creation_that_is_never_seen_expires() {
    let mut driver = Driver::new();
    driver.send(Input::Wanted(1));
    driver.send(Input::Created(ExecutorId(1), Ok(())));

    assert_eq!(driver.wait(), "disrupted 1, delete 1, create 2");
    assert_eq!(driver.now, Time(UNSEEN_TIMEOUT));
}

#[test]
fn a_creation_with_no_answer_is_undone_even_if_it_lands_late() {
    let mut driver = Driver::new();
    driver.send(Input::Wanted(1));

    assert_eq!(driver.refuse(1, RefusalKind::Unanswered), "delete 1");
    driver.send(Input::Deleted(ExecutorId(1), Ok(())));
    assert_eq!(driver.see(1, PodState::Starting(None)), "delete 1");
    assert_eq!(driver.wait(), "create 2");
}

#[test]
fn a_pod_that_has_been_seen_is_kept_when_its_answer_is_lost() {
    let mut driver = Driver::new();
    driver.send(Input::Wanted(1));
    driver.see(1, PodState::Running);

    assert_eq!(driver.refuse(1, RefusalKind::Unanswered), "");
    assert_eq!(driver.allocator.deadline(), None);
}

#[test]
fn a_quota_is_shown_and_probed_one_pod_at_a_time() {
    let mut driver = Driver::with_running(1);
    driver.send(Input::Wanted(4));

    for id in 2..=4 {
        assert_eq!(driver.refuse(id, RefusalKind::Quota), "");
    }
    assert_eq!(driver.wait(), "create 5");
    assert_eq!(driver.obstacle(), Some("QuotaExceeded"));

    assert_eq!(driver.send(Input::Created(ExecutorId(5), Ok(()))), "create 6, create 7");
    assert_eq!(driver.obstacle(), None);
}

#[test]
fn a_pod_that_cannot_start_is_shown_and_left_to_wait() {
    let mut driver = Driver::with_running(1);

    assert_eq!(driver.see(1, PodState::Starting(Some(Obstacle::new("Unschedulable", "no room")))), "");
    assert_eq!((driver.obstacle(), driver.allocator.deadline()), (Some("Unschedulable"), None));
}

#[test]
fn an_invalid_pod_fails_the_application_at_once() {
    let mut driver = Driver::new();
    driver.send(Input::Wanted(1));

    assert!(driver.refuse(1, RefusalKind::Invalid).starts_with("fail: Kubernetes refuses the executor pod"));
}

#[test]
fn a_missing_right_fails_the_application_only_if_it_stays_missing() {
    let mut driver = Driver { allocator: Allocator::default(), now: Time::default() };
    let denial = Input::CannotWatch(refusal(RefusalKind::MissingRight));

    assert_eq!(driver.send(denial.clone()), "");
    driver.now = driver.now + RIGHTS_TIMEOUT;
    assert!(driver.send(denial).starts_with("fail: the driver cannot watch the cluster: the server's words"));
}

#[test]
fn pods_left_by_an_earlier_run_in_the_same_driver_pod_keep_their_numbers() {
    let mut driver = Driver::new();

    assert_eq!(driver.see(7, PodState::Running), "delete 7");
    assert_eq!(driver.send(Input::Wanted(1)), "create 8");
}

#[test]
fn a_draining_executor_is_replaced_at_once_and_lost_only_when_it_ends() {
    let mut driver = Driver::with_running(2);

    assert_eq!(driver.send(Input::Draining(ExecutorId(1))), "create 3");
    assert_eq!(driver.see(1, PodState::Running), "");
    driver.send(Input::ListingStarted);
    driver.send(Input::Draining(ExecutorId(1)));
    driver.see(2, PodState::Running);
    assert_eq!(driver.send(Input::ListingDone), "");

    assert_eq!(driver.see_deleted(1), "disrupted 1");
}

#[test]
fn a_drain_that_the_pods_own_disk_limit_began_is_blamed_on_the_job_once() {
    let mut driver = Driver::with_running(2);
    for id in [1, 2] {
        driver.send(Input::Draining(ExecutorId(id)));
        assert_eq!(driver.send(Input::Remove(ExecutorId(id))), format!("delete {id}"));
        assert_eq!(driver.see(id, ended(Cause::Exited, 143, false)), "");
    }
    let evicted = ended(Cause::OutOfDisk("full".into()), 143, true);

    assert_eq!(driver.see(1, evicted.clone()), "blamed 1");
    assert_eq!(driver.see(1, evicted), "");
    assert_eq!(driver.see_deleted(2), "");
}

#[test]
fn when_fewer_are_wanted_only_stuck_pods_are_withdrawn() {
    let mut driver = Driver::with_running(4);
    driver.see(2, PodState::Starting(None));
    for id in [3, 4] {
        driver.see(id, PodState::Starting(Some(Obstacle::new("Unschedulable", "no room"))));
    }

    assert_eq!(driver.send(Input::Wanted(3)), "delete 4");
    assert_eq!(driver.send(Input::Wanted(0)), "delete 3");
}

#[test]
fn a_draining_executor_that_is_killed_waits_for_the_kubelets_reason() {
    let mut driver = Driver::with_running(1);
    driver.send(Input::Draining(ExecutorId(1)));
    for _ in 0..2 {
        assert_eq!(driver.see(1, ended(Cause::Exited, 137, false)), "");
    }

    let state = ended(Cause::OutOfDisk("full".into()), 137, true);
    let actions = driver.allocator.handle(driver.now, Input::Seen { executor: ExecutorId(1), state, deleted: false });

    assert!(matches!(&actions[0], Action::Lost(_, loss) if loss.message.contains("disk limit")), "{actions:?}");
}

#[test]
fn a_stuck_replacement_is_kept_when_the_draining_executor_stops() {
    let mut driver = Driver::with_running(1);
    assert_eq!(driver.send(Input::Draining(ExecutorId(1))), "create 2");
    driver.see(2, PodState::Starting(Some(Obstacle::new("Unschedulable", "no room"))));

    assert_eq!(driver.see(1, ended(Cause::Exited, 137, false)), "");
    assert_eq!(driver.wait(), "crashed 1, delete 1");
    assert_eq!((driver.obstacle(), driver.allocator.deadline()), (Some("Unschedulable"), None));
}

#[test]
fn no_more_pods_wait_to_start_than_are_allowed_to() {
    let mut driver = Driver::new();
    driver.allocator.limit_pending(Some(2));

    assert_eq!(driver.send(Input::Wanted(10)), "create 1, create 2");
    assert_eq!(driver.see(1, PodState::Starting(None)), "");
    assert_eq!(driver.see(1, PodState::Running), "create 3");
}
