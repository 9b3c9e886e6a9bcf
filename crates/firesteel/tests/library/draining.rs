//! Executors that are told to leave, that die with their outputs backed up, or that are no longer needed, cost nothing.

use std::collections::BTreeSet;
use std::path::Path;

use crate::harness::*;
use crate::recovery::{MAPS, assert_right, sums};

const RECORDS: u64 = 600_000;

/// The backed-up map outputs under a folder.
fn backups(folder: &Path) -> Vec<std::path::PathBuf> {
    let files = std::fs::read_dir(folder).unwrap().flat_map(|inner| std::fs::read_dir(inner.unwrap().path()).unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| !path.ends_with(".begun")).collect()
}

fn pids(board: &Board) -> BTreeSet<u64> {
    board.read("pids").into_iter().collect()
}

tests! {
    fn a_drain_recomputes_nothing_even_if_its_only_peer_is_its_replacement() {
        for master in ["local-cluster[2,1,256]", "local-cluster[1,1,256]"] {
            let folder = tempfile::tempdir().unwrap();
            let board = Board::new(&folder);
            processes().master(master).run(|sc| {
                let sums = sums(sc, &board, RECORDS);
                sums.count()?;
                // All at once, so that outputs may have to move twice.
                pids(&board).into_iter().for_each(|pid| signal("TERM", pid));
                assert_right(&sums, RECORDS);
                pids(&board).into_iter().for_each(wait_for_exit);
                assert_right(&sums, RECORDS);
                assert_eq!(board.read("maps").len(), MAPS);
                Ok(())
            }).unwrap();
        }
    }

    fn a_task_that_is_running_when_its_executor_is_drained_finishes_and_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        processes().master("local-cluster[1,1,256]").run(|sc| {
            let pairs = sc.range(0..2, 2).map_with(board.clone(), |board, n| {
                board.post("pids", std::process::id().into());
                if n == 0 {
                    signal("TERM", std::process::id().into());
                    // The other task can run only on a replacement.
                    board.wait_for("pids", 2);
                }
                (0, n + 1)
            });
            let sum = pairs.reduce_by_key(|a, b| a + b);
            assert_eq!(sum.collect()?, [(0, 3)]);
            wait_for_exit(board.read("pids")[0]);
            assert_eq!((sum.collect()?, board.read("pids").len()), (vec![(0, 3)], 2));
            Ok(())
        }).unwrap();
    }

    fn a_reader_goes_on_from_the_backup_at_the_block_where_its_source_failed() {
        let [folder, scratch, backup] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let board = Board::new(&folder);
        let builder = processes().conf("spark.local.dir", scratch.path().display());
        builder.conf("spark.firesteel.shuffle.backupPath", backup.path().display()).run(|sc| {
            let sums = sums(sc, &board, RECORDS);
            sums.count()?;
            // An executor copies in order, so once a later shuffle's files appear, it has reported the earlier ones.
            let later = sums.repartition(1);
            later.count()?;
            wait_until("every output is backed up", || backups(backup.path()).len() == 2 * MAPS);
            for file in backups(scratch.path()) {
                let file = std::fs::File::options().write(true).open(file)?;
                file.set_len(file.metadata()?.len() * 3 / 4)?;
            }
            assert_right(&sums, RECORDS);

            pids(&board).into_iter().for_each(|pid| signal("KILL", pid));
            assert_right(&sums, RECORDS);
            assert_eq!(board.read("maps").len(), MAPS);

            // A backup that is gone too is recomputed.
            backups(backup.path()).iter().try_for_each(std::fs::remove_file)?;
            assert_right(&sums, RECORDS);
            assert_eq!(board.read("maps").len(), 2 * MAPS);
            wait_until("the new outputs are backed up", || backups(backup.path()).len() == MAPS);
            drop((sums, later));
            wait_until("the copies are removed", || backups(backup.path()).is_empty());
            Ok(())
        }).unwrap();
        assert_eq!(std::fs::read_dir(backup.path()).unwrap().count(), 0);
    }

    fn executors_go_to_zero_and_back_without_losing_outputs() {
        for is_backed_up in [false, true] {
            let [folder, backup] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let board = Board::new(&folder);
            let mut builder = processes().master("local-cluster").conf("spark.executor.instances", 0);
            for (key, value) in [("enabled", "true"), ("maxExecutors", "3"), ("schedulerBacklogTimeout", "10ms"), ("executorIdleTimeout", "200ms")] {
                builder = builder.conf(format!("spark.dynamicAllocation.{key}"), value);
            }
            if is_backed_up {
                builder = builder.conf("spark.firesteel.shuffle.backupPath", backup.path().display());
            }
            builder.run(|sc| {
                let alive = || pids(&board).iter().filter(|pid| Path::new(&format!("/proc/{pid}")).exists()).count();
                let together = sc.range(0..3, 3).map_with(board.clone(), |board, _| {
                    board.post("pids", std::process::id().into());
                    board.wait_for("pids", 3).len()
                });
                assert_eq!((together.count()?, pids(&board).len()), (3, 3));
                let sums = sums(sc, &board, 6_000);
                assert_right(&sums, 6_000);
                // With no backup, the last executor has to stay for the outputs.
                wait_until("the idle executors have gone", || alive() <= usize::from(!is_backed_up));
                assert_right(&sums, 6_000);
                assert_eq!(board.read("maps").len(), MAPS);
                drop(sums);
                wait_until("all executors have gone", || alive() == 0);
                assert_eq!(sc.range(0..5, 2).count()?, 5);
                Ok(())
            }).unwrap();
        }
    }
}
