//! Real executor processes are killed, frozen and damaged, and the answer is still right.

use firesteel::{Builder, Rdd, SparkContext};

use crate::harness::*;

pub const MAPS: usize = 6;

/// Sums by key, whose map tasks post their partition under `maps` and under their process id.
pub fn sums(sc: &SparkContext, board: &Board, records: u64) -> Rdd<(u64, u64)> {
    let pairs = sc.range(0..records, MAPS).map_partitions_with(board.clone(), |board, task, numbers| {
        board.post("maps", task.partition() as u64);
        board.post("pids", std::process::id().into());
        board.post(&std::process::id().to_string(), task.partition() as u64);
        numbers.map(|n| (n / 2, n))
    });
    pairs.reduce_by_key(|a, b| a + b)
}

pub fn assert_right(sums: &Rdd<(u64, u64)>, records: u64) {
    assert!(sorted(sums.collect().unwrap()).into_iter().eq((0..records / 2).map(|key| (key, 4 * key + 1))));
}

fn only_lost_maps_run_again(builder: Builder, signal_name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let board = Board::new(&folder);
    builder
        .run(|sc| {
            let sums = sums(sc, &board, 600);
            assert_right(&sums, 600);
            let victim = board.read("pids")[0];
            let lost = board.read(&victim.to_string());

            signal(signal_name, victim);

            assert_right(&sums, 600);
            assert_eq!(sorted(board.read("maps").split_off(MAPS)), sorted(lost));
            wait_for_exit(victim);
            Ok(())
        })
        .unwrap();
}

tests! {
    fn a_killed_executor_costs_only_its_own_map_outputs() {
        only_lost_maps_run_again(processes(), "KILL");
    }

    fn a_frozen_executor_is_given_up_on_and_ended() {
        only_lost_maps_run_again(quick_to_give_up(), "STOP");
    }

    fn being_killed_from_outside_never_counts_against_a_task() {
        let folder = tempfile::tempdir().unwrap();
        let tries = processes().run(|sc| {
            let doomed = sc.range(0..1, 1).map_with(Board::new(&folder), |board, _| {
                board.post("tries", 1);
                if board.read("tries").len() <= 6 {
                    signal("KILL", std::process::id().into());
                }
                board.read("tries").len()
            });
            doomed.collect()
        });
        assert_eq!(tries.unwrap(), [7]);
    }

    fn an_executor_that_dies_under_a_reducer_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            let sums = sums(sc, &board, 600).map_with(board.clone(), |board, pair| {
                if pair.0 == 150 && board.first("crash") {
                    std::process::exit(1);
                }
                pair
            });
            assert_right(&sums, 600);
            assert!(!board.first("crash"));
            Ok(())
        }).unwrap();
    }

    fn a_repartition_after_a_shuffle_is_rolled_back_rather_than_mixed() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            // A `HashMap` gives another order each time, so the sums are dealt out differently.
            let unordered = sums(sc, &board, 6_000).map_partitions(|_, pairs| pairs.collect::<std::collections::HashMap<_, _>>());
            let dealt = unordered.repartition(4).map_partitions_with(board.clone(), |board, task, pairs| {
                if task.partition() == 3 && board.first("kill") {
                    signal("KILL", std::process::id().into());
                }
                pairs
            });
            assert_right(&dealt, 6_000);
            assert!(!board.first("kill"));
            Ok(())
        }).unwrap();
    }

    fn a_damaged_shuffle_file_is_noticed_and_recomputed() {
        let damages: [fn(&mut Vec<u8>); 2] = [|bytes| bytes[1000] ^= 1, |bytes| bytes.truncate(bytes.len() / 2)];
        for damage in damages {
            let (folder, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let board = Board::new(&folder);
            processes().conf("spark.local.dir", scratch.path().display()).run(|sc| {
                let sums = sums(sc, &board, 600_000);
                sums.count()?;
                let executors = std::fs::read_dir(scratch.path())?;
                let mut files = executors.flat_map(|executor| std::fs::read_dir(executor.unwrap().path()).unwrap());
                let file = files.next().unwrap()?.path();
                let mut bytes = std::fs::read(&file)?;
                damage(&mut bytes);
                std::fs::write(&file, bytes)?;

                assert_right(&sums, 600_000);
                board.wait_for("maps", MAPS + 1);
                Ok(())
            }).unwrap();
        }
    }
}
