//! Jobs on some partitions, from several threads, and cancelled.

use std::thread;

use firesteel::{Rdd, SparkContext};

use crate::harness::*;

fn posting(sc: &SparkContext, board: &Board, partitions: usize) -> Rdd<u64> {
    sc.range(0..10 * partitions as u64, partitions).map_partitions_with(board.clone(), |board, task, numbers| {
        board.post("runs", task.partition() as u64);
        numbers
    })
}

tests! {
    fn take_computes_only_as_many_partitions_as_it_needs() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        threads().run(|sc| {
            let numbers = posting(sc, &board, 100);
            assert_eq!((numbers.take(0)?, numbers.first()?, board.read("runs")), (vec![], Some(0), vec![0]));
            assert!(numbers.take(25)?.into_iter().eq(0..25));
            assert_eq!(sorted(board.read("runs")), [0, 0, 1, 2, 3, 4]);
            assert!(numbers.take(usize::MAX)?.into_iter().eq(0..1000));
            assert_eq!(numbers.filter(|_| false).first()?, None);
            assert_eq!(sc.range(0..u64::MAX, 1).take(2)?, [0, 1]);
            Ok(())
        }).unwrap();
    }

    fn lookup_reads_one_partition_of_a_partitioned_dataset() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        threads().run(|sc| {
            let pairs = sc.range(0..100, 5).map(|n| (n % 20, n));
            assert_eq!(pairs.lookup(3)?, [3, 23, 43, 63, 83]);
            let sums = pairs.reduce_by_key(|a, b| a + b).filter_with(board.clone(), |board, pair| {
                board.post("read", pair.0);
                true
            });
            assert_eq!(sums.lookup(3)?, [215]);
            assert!(board.read("read").len() < 20);
            assert!(sums.lookup(99)?.is_empty());
            Ok(())
        }).unwrap();
    }

    fn jobs_from_several_threads_share_one_map_stage() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().run(|sc| {
            let sums = posting(sc, &board, 6).map(|n| (n % 8, n)).reduce_by_key(|a, b| a + b);
            thread::scope(|scope| {
                for key in 0..8 {
                    let sums = &sums;
                    scope.spawn(move || assert_eq!(sums.lookup(key).unwrap(), [(key..60).step_by(8).sum::<u64>()]));
                }
            });
            assert_eq!(sorted(board.read("runs")), [0, 1, 2, 3, 4, 5]);
            Ok(())
        }).unwrap();
    }

    fn cancelling_stops_running_tasks_and_frees_their_slots() {
        let cancels: [fn(&SparkContext); 2] = [|sc| sc.cancel_job_group("endless"), |sc| sc.cancel_all_jobs()];
        for cancel in cancels {
            let folder = tempfile::tempdir().unwrap();
            let board = Board::new(&folder);
            processes().run(|sc| {
                let endless = posting(sc, &board, 2).flat_map(|_| 0..u64::MAX);
                thread::scope(|scope| {
                    let job = scope.spawn(|| sc.with_job_group("endless", || endless.count()));
                    board.wait_for("runs", 2);
                    sc.cancel_job_group("another");
                    cancel(sc);
                    assert!(job.join().unwrap().unwrap_err().is_cancelled());
                });
                assert_eq!(sc.range(0..4, 4).count()?, 4);
                Ok(())
            }).unwrap();
        }
    }
}
