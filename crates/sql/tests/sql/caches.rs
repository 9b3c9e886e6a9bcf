//! Where the rows of a cache lie, and what becomes of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use firesteel_runtime::event::{CachedBlock, Event, Listener};
use firesteel_scheduler::{ExecutorId, Holder};
use firesteel_sql::Session;

use crate::harness::{Engine, rows, text};
use crate::recovery::Victims;

trials! {
    a_cache_of_many_partitions_keeps_each_and_their_order,
    a_large_partition_goes_to_disk_and_listeners_hear_of_its_release,
    a_cache_is_read_where_it_lies_and_only_what_is_lost_is_computed_again,
}

/// What listeners have heard.
#[derive(Default)]
struct Heard {
    partitions: BTreeMap<u32, (ExecutorId, CachedBlock)>,
    is_released: bool,
    /// For each output that a task read, the task's executor and the output's holder.
    reads: Vec<(ExecutorId, Holder)>,
}

struct Recorder(Arc<Mutex<Heard>>);

impl Listener for Recorder {
    fn on_event(&mut self, event: &Event) {
        let mut heard = self.0.lock().unwrap();
        match event {
            Event::CacheChanged(executor, _, partition, Some(block)) => {
                heard.partitions.insert(*partition, (*executor, *block));
            }
            Event::CacheReleased(_) => heard.is_released = true,
            Event::TaskMetrics(task, metrics, _) => {
                heard.reads.extend(metrics.shuffle_sources.iter().map(|&(holder, _)| (task.executor, holder)));
            }
            _ => {}
        }
    }
}

/// Runs a job, so that listeners have heard all that came before it.
fn catch_up(session: &mut Session) {
    rows(session, "SELECT 1");
}

fn a_cache_of_many_partitions_keeps_each_and_their_order() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("CACHE TABLE c AS SELECT id FROM range(0, 600, 1, 300)");
    let expected: Vec<_> = (0..600).map(|id| format!("{id} {}", id / 2)).collect();
    assert_eq!(text(&mut session, "SELECT id, spark_partition_id() FROM c"), expected.join("; "));
}

fn a_large_partition_goes_to_disk_and_listeners_hear_of_its_release() {
    let heard = Arc::<Mutex<Heard>>::default();
    let engine = Engine::with_listeners(&[], vec![Box::new(Recorder(Arc::clone(&heard)))]);
    let mut session =
        engine.session("CACHE TABLE c AS SELECT rand(1) AS r FROM range(0, 200000, 1, 2) WHERE id < 100005");
    assert_eq!(text(&mut session, "SELECT count(r) FROM c"), "100005");
    let in_memory: Vec<_> = heard.lock().unwrap().partitions.values().map(|(_, block)| block.in_memory).collect();
    assert_eq!(in_memory, [false, true]);
    assert!(!heard.lock().unwrap().is_released);

    rows(&mut session, "UNCACHE TABLE c");

    let deadline = Instant::now() + Duration::from_secs(30);
    while !heard.lock().unwrap().is_released {
        assert!(Instant::now() < deadline, "the cache was not released");
        catch_up(&mut session);
    }
}

fn a_cache_is_read_where_it_lies_and_only_what_is_lost_is_computed_again() {
    let heard = Arc::<Mutex<Heard>>::default();
    let listeners: Vec<Box<dyn Listener>> = vec![Box::new(Recorder(Arc::clone(&heard)))];
    // No task may give up on its place, however slow the machine is.
    let victims = Victims::with_listeners("local-cluster[2,1,256]", &[("spark.locality.wait", "10min")], listeners);
    let mut session = victims.engine.session("CREATE TEMP VIEW c AS SELECT id, rand(1) AS r FROM range(0, 16, 1, 8)");
    let holders = || heard.lock().unwrap().partitions.values().map(|&(holder, _)| holder).collect::<Vec<_>>();
    let deadline = Instant::now() + Duration::from_secs(60);
    while holders().iter().min() == holders().iter().max() {
        assert!(Instant::now() < deadline, "one executor took every partition");
        rows(&mut session, "UNCACHE TABLE c; CACHE TABLE c");
        catch_up(&mut session);
    }
    let read_all = "SELECT id, r, spark_partition_id() FROM c";
    let is_read_in_place = |session: &mut Session| {
        heard.lock().unwrap().reads.clear();
        rows(session, read_all);
        let reads = &heard.lock().unwrap().reads;
        reads.len() == 8 && reads.iter().all(|&(reader, holder)| holder == Holder::Executor(reader))
    };
    let expected = text(&mut session, read_all);
    assert!(is_read_in_place(&mut session));
    let before = holders();

    victims.kill(1);

    assert_eq!(text(&mut session, read_all), expected);
    assert!(is_read_in_place(&mut session));
    let after = holders();
    let lost: Vec<_> = before.iter().zip(&after).filter(|(old, new)| old != new).map(|(old, _)| old).collect();
    assert!(!lost.is_empty() && lost.iter().all(|holder| *holder == lost[0]), "{before:?} became {after:?}");
    assert!(!after.contains(lost[0]), "{before:?} became {after:?}");
}
