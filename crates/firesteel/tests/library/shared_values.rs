//! Broadcasts reach an executor once, and accumulators count each piece of work once.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde::{Deserialize, Serialize};

use crate::harness::*;

static DECODED: AtomicU64 = AtomicU64::new(0);

/// Counts how often this process has decoded it.
#[derive(Serialize, Deserialize)]
#[serde(from = "u64")]
struct Counted(u64);

impl From<u64> for Counted {
    fn from(value: u64) -> Self {
        DECODED.fetch_add(1, SeqCst);
        Self(value)
    }
}

tests! {
    fn a_broadcast_reaches_each_executor_once_and_outlives_its_handle() {
        threads().master("local-cluster[2,2,256]").run(|sc| {
            let value = sc.broadcast(Counted(7))?;
            let readers = [(); 3].map(|()| sc.range(0..8, 8).map_with(value.clone(), |value, _| (value.0, DECODED.load(SeqCst))));
            drop(value);
            for reader in readers {
                assert_eq!(reader.collect()?, [(7, 1); 8]);
            }
            Ok(())
        }).unwrap();
    }

    fn a_broadcast_is_kept_wherever_it_is_put() {
        #[derive(Serialize, Deserialize)]
        struct ByTable(firesteel::Broadcast<Vec<usize>>);
        impl firesteel::Partitioner<u64> for ByTable {
            fn num_partitions(&self) -> usize { 2 }
            fn partition(&self, key: &u64) -> usize { self.0[*key as usize] }
        }
        threads().run(|sc| {
            let routed = sc.range(0..3, 1).key_by(|n| *n).partition_by(ByTable(sc.broadcast(vec![1, 0, 1])?));
            assert_eq!(routed.lookup(2)?, [2]);
            let keys = routed.keys();
            drop(routed);
            let nested = keys.map_with(sc.broadcast(sc.broadcast(10)?)?, |ten, n| n + ***ten);
            let in_records = sc.parallelize([sc.broadcast(5)?], 1).map(|five| *five);
            assert_eq!(nested.union(&in_records).collect()?, [11, 10, 12, 5]);
            Ok(())
        }).unwrap();
    }

    fn a_retried_task_counts_once_with_or_without_a_cache() {
        everywhere(|sc| {
            for cached in [false, true] {
                let seen = sc.accumulator::<u64>();
                let counted = sc.range(0..100, 4).filter_with(seen.clone(), |seen, _| {
                    seen.add(1);
                    true
                });
                let flaky = if cached { counted.cache() } else { counted }.map_partitions(|task, records| {
                    let count = records.count();
                    assert!(task.attempt() > 1);
                    [count]
                });
                assert_eq!((flaky.collect()?, seen.value()?), (vec![25; 4], 100));
            }
            Ok(())
        });
    }

    fn neither_sampling_for_a_sort_nor_recomputing_lost_maps_counts_again() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            let seen = sc.accumulator::<u64>();
            let counted = sc.range(0..100, 4).map_partitions_with((seen.clone(), board.clone()), |state, _, records| {
                state.1.post("pids", std::process::id().into());
                records.inspect(move |_| state.0.add(1))
            });
            let ordered = counted.sort_by(|n| *n);
            assert_eq!((ordered.count()?, seen.value()?), (100, 100));
            signal("KILL", board.read("pids")[7]);
            assert_eq!((ordered.count()?, seen.value()?), (100, 100));
            assert!(board.read("pids").len() > 8);
            Ok(())
        }).unwrap();
    }
}
