//! Cached partitions are computed once, draw their tasks, and survive eviction and loss by being computed again.

use firesteel::{Locality, Rdd, SparkContext, StorageLevel};

use crate::harness::*;

/// Four partitions of about `kib` KiB that do not compress. Each computation is posted on `list`.
fn noise(sc: &SparkContext, board: &Board, list: &str, kib: u64) -> Rdd<u64> {
    sc.range(0..4 * kib * 114, 4).map_partitions_with((board.clone(), list.to_owned()), |state, task, numbers| {
        state.0.post(&state.1, task.partition() as u64);
        state.0.post("pids", std::process::id().into());
        numbers.map(|n| (n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    })
}

tests! {
    fn tasks_go_to_the_executor_that_cached_their_partition() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().conf("spark.locality.wait", "600s").run(|sc| {
            let cached = noise(sc, &board, "runs", 1).map_partitions(|task, _| [task.executor_id()]).cache();
            let holders = cached.collect()?;
            let readers = cached.map_partitions(|task, _| [(task.executor_id(), task.locality() == Locality::ProcessLocal)]);
            assert_eq!(readers.collect()?, holders.iter().map(|&holder| (holder, true)).collect::<Vec<_>>());
            assert_eq!(board.read("runs").len(), 4);

            cached.unpersist();
            cached.count()?;
            assert_eq!(board.read("runs").len(), 8);
            cached.cache().count()?;
            cached.count()?;
            assert_eq!(board.read("runs").len(), 12);
            Ok(())
        }).unwrap();
    }

    fn a_task_placed_elsewhere_copies_the_partition_instead_of_computing_it() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            let cached = noise(sc, &board, "runs", 300).cache();
            let expected = cached.collect()?;
            wait_until("both executors are up", || {
                let executors = sc.range(0..8, 8).map_partitions(|task, _| [task.executor_id()]).collect().unwrap();
                executors.contains(&1) && executors.contains(&2)
            });
            // A retry moves to the other executor.
            let moved = cached.map_partitions(|task, records| {
                assert!(task.attempt() > 0 && task.locality() != Locality::ProcessLocal);
                records
            });
            assert!(moved.collect()? == expected);
            assert_eq!(board.read("runs").len(), 4);
            Ok(())
        }).unwrap();
    }

    fn the_least_recently_used_dataset_leaves_memory_first() {
        for (level, recomputed) in [(StorageLevel::MemoryOnly, true), (StorageLevel::MemoryAndDisk, false), (StorageLevel::DiskOnly, false)] {
            let folder = tempfile::tempdir().unwrap();
            let board = Board::new(&folder);
            // Half of the budget is 1 MiB, which holds two of the three.
            let two_mib = threads().master("local[1]").conf("spark.driver.memory", "34m").conf("spark.memory.fraction", 1);
            two_mib.run(|sc| {
                let [a, b, c] = ["a", "b", "c"].map(|list| noise(sc, &board, list, 100).persist(level));
                let expected = a.collect()?;
                for dataset in [&b, &a, &c, &a, &c] {
                    assert!(dataset.collect()? == expected);
                }
                assert_eq!(["a", "b", "c"].map(|list| board.read(list).len()), [4; 3]);
                assert!(b.collect()? == expected);
                assert_eq!(board.read("b").len() > 4, recomputed, "{level:?}");
                Ok(())
            }).unwrap();
        }
    }

    fn a_partition_too_large_for_memory_is_still_read_whole() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        cramped().run(|sc| {
            let cached = noise(sc, &board, "runs", 100).cache();
            assert_eq!((cached.count()?, cached.count()?, board.read("runs").len()), (45_600, 45_600, 8));
            Ok(())
        }).unwrap();
    }

    fn partitions_lost_with_an_executor_are_computed_again() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            let cached = noise(sc, &board, "runs", 1).map(|n| (n, ())).reduce_by_key(|a, _| a).cache();
            let expected = sorted(cached.collect()?);
            signal("KILL", board.read("pids")[0]);
            assert_eq!(sorted(cached.collect()?), expected);
            Ok(())
        }).unwrap();
    }
}
