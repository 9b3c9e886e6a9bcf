//! Operators give what plain iterators give.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::harness::*;

/// A key whose hash tells little.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Colliding(u64);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 / 4).hash(state);
    }
}

tests! {
    fn word_count_matches_a_plain_count() {
        let folder = tempfile::tempdir().unwrap();
        let words: Vec<_> = (0..40_000u64).map(|n| format!("w{}", n * n % 9973)).collect();
        for (n, words) in words.chunks(15_000).enumerate() {
            let lines: Vec<_> = words.chunks(7).map(|line| line.join(" ")).collect();
            std::fs::write(folder.path().join(format!("{n}.txt")), lines.join("\r\n")).unwrap();
        }
        std::fs::write(folder.path().join("_SUCCESS"), "skipped").unwrap();
        let mut expected = BTreeMap::new();
        words.into_iter().for_each(|word| *expected.entry(word).or_insert(0u64) += 1);

        for builder in [threads(), processes(), cramped()] {
            let counts = builder.conf("spark.files.maxPartitionBytes", "50k").run(|sc| {
                let lines = sc.text_file(folder.path().to_str().unwrap());
                assert_eq!(lines.num_partitions()?, 6);
                let words = lines.flat_map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
                words.map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b).sort_by_key().collect()
            });
            assert!(counts.unwrap().into_iter().eq(expected.clone()));
        }
    }

    fn sorting_keeps_every_duplicate() {
        everywhere(|sc| {
            let pairs = sc.range(0..150_000, 2).map(|n| (n * 7919 % 1000, n)).sort_by_key().collect()?;
            assert!(pairs.is_sorted_by_key(|pair| pair.0));
            assert!(sorted(pairs.into_iter().map(|pair| pair.1).collect()).into_iter().eq(0..150_000));
            Ok(())
        });
    }

    fn keys_with_equal_hashes_stay_apart() {
        everywhere(|sc| {
            let pairs = sc.range(0..30_000, 3).map(|n| (Colliding(n % 10_000), n));
            let sums = pairs.reduce_by_key(|a, b| a + b);
            assert!(sorted(sums.collect()?).into_iter().eq((0..10_000).map(|n| (Colliding(n), 3 * n + 30_000))));
            let joined = sums.join(&pairs).filter(|(key, (sum, n))| *sum == 3 * key.0 + 30_000 && n % 10_000 == key.0);
            assert_eq!((joined.count()?, sums.join(&pairs).count()?), (30_000, 30_000));
            Ok(())
        });
    }

    fn a_join_pairs_every_match_even_of_a_hot_key() {
        let left: Vec<_> = (0..3_000u64).map(|n| (n % 1_000, n)).collect();
        let right: Vec<_> = (0..9_000u64).map(|n| (if n % 2 == 0 { 7 } else { n }, n.to_string())).collect();
        let matches = left.iter().flat_map(|(key, v)| {
            right.iter().filter(move |pair| pair.0 == *key).map(move |(_, w)| (*key, (*v, w.clone())))
        });
        let expected = sorted(matches.collect());
        everywhere(|sc| {
            let joined = sc.parallelize(left.clone(), 3).join(&sc.parallelize(right.clone(), 4));
            assert!(sorted(joined.collect()?) == expected);
            Ok(())
        });
    }

    fn nothing_in_gives_nothing_out() {
        let folder = tempfile::tempdir().unwrap();
        everywhere(|sc| {
            let no_partitions = sc.text_file(folder.path().to_str().unwrap()).map(|line| (line.len() as u64, 1u64));
            for empty in [no_partitions, sc.range(5..5, 3).map(|n| (n, n))] {
                assert_eq!(empty.reduce_by_key(|a, b| a + b).sort_by_key().join(&empty).collect()?, []);
            }
            Ok(())
        });
    }

    fn state_and_results_of_any_size_cross_processes() {
        let state = "s".repeat(6 << 20);
        let echoed = processes().run(|sc| sc.range(0..2, 2).map_with(state.clone(), |state, _| state.clone()).collect());
        assert!(echoed.unwrap() == [state.clone(), state]);
    }

    fn a_deep_lineage_runs_and_is_dropped_without_overflow() {
        threads().run(|sc| {
            let chain = (0..9_990).fold(sc.range(0..1, 1), |rdd, _| rdd.map(|n| n + 1));
            assert_eq!(chain.collect()?, [9_990]);
            let too_long = (0..20).fold(chain, |rdd, _| rdd.map(|n| n + 1));
            assert_contains(too_long.count().unwrap_err(), &["more than 10000 operators"]);
            Ok(())
        }).unwrap();
    }

    fn datasets_that_are_partitioned_alike_join_with_no_shuffle() {
        threads().run(|sc| {
            let shuffles = |text: String| text.matches("shuffle of").count();
            let by_key = |parts| sc.range(0..100, 2).map(|n| (n, n)).partition_by(firesteel::HashPartitioner::new(parts));
            let (left, alike, unlike) = (by_key(3), by_key(3).map_values(|n| n + 1).filter(|_| true), by_key(4));
            let joined = left.join(&alike).reduce_by_key(|a, _| a).cogroup(&left);
            assert_eq!((shuffles(joined.to_debug_string()?), joined.count()?), (2, 100));
            for other in [unlike, alike.map(|pair| pair)] {
                assert_eq!((shuffles(left.join(&other).to_debug_string()?), left.join(&other).count()?), (3, 100));
            }
            Ok(())
        }).unwrap();
    }

    fn readers_of_a_folded_dataset_agree_on_its_order() {
        everywhere(|sc| {
            let words = sc.range(0..9_000, 3).map(|n| n % 3_000).distinct();
            assert_eq!(words.zip(&words).filter(|(a, b)| a == b).count()?, 3_000);
            let train = words.sample(false, 0.8, 1);
            assert_eq!(words.subtract(&train).intersection(&train).count()?, 0);
            Ok(())
        });
    }

    fn a_shuffle_is_as_wide_as_asked_or_as_its_widest_input() {
        threads().run(|sc| {
            let (wide, narrow) = (sc.range(0..50, 50).key_by(|n| *n), sc.range(0..5, 1).key_by(|n| *n).reduce_by_key(|a, _| a));
            assert_eq!((wide.join(&narrow).num_partitions()?, wide.join(&narrow).count()?), (50, 5));
            let asked = wide.shuffle_partitions(7).filter(|_| true).reduce_by_key(|a, _| a);
            assert_eq!(asked.num_partitions()?, 7);
            assert_eq!(asked.join(&wide.repartition(60)).num_partitions()?, 7);
            assert_eq!(asked.values().union(&wide.values()).distinct().num_partitions()?, 57);
            Ok(())
        }).unwrap();
    }

    fn an_outer_join_tells_a_missing_match_from_an_empty_one() {
        let joined = threads().run(|sc| {
            let right = sc.parallelize([(1, None::<u8>)], 1);
            sc.parallelize([(1, ()), (2, ())], 2).left_outer_join(&right).sort_by_key().values().values().collect()
        });
        assert_eq!(joined.unwrap(), [Some(None), None]);
    }

    fn a_sample_is_fair_and_follows_its_seed() {
        threads().run(|sc| {
            let numbers = sc.range(0..100_000, 4);
            for (with_replacement, fraction) in [(false, 0.0), (false, 0.3), (false, 1.0), (true, 0.0), (true, 0.3), (true, 2.5)] {
                let count = numbers.sample(with_replacement, fraction, 1).count()? as f64;
                assert!((count - fraction * 1e5).abs() <= fraction * 2e3, "{count} for {fraction}");
            }
            let [a, again, b] = [1, 1, 2].map(|seed| numbers.sample(false, 0.01, seed).collect().unwrap());
            assert!(a == again && a != b);
            assert_contains(numbers.sample(false, 1.5, 0).count().unwrap_err(), &["from 0 to 1"]);
            Ok(())
        }).unwrap();
    }

    fn a_zip_of_unlike_datasets_and_a_wild_partitioner_are_refused() {
        #[derive(Serialize, Deserialize)]
        struct Wild;
        impl firesteel::Partitioner<u64> for Wild {
            fn num_partitions(&self) -> usize { 2 }
            fn partition(&self, key: &u64) -> usize { *key as usize }
        }
        threads().run(|sc| {
            assert_contains(sc.range(0..4, 2).zip(&sc.range(0..4, 3)).count().unwrap_err(), &["2 partitions, and the other 3"]);
            assert_contains(sc.range(0..4, 2).zip(&sc.range(0..5, 2)).count().unwrap_err(), &["differ in length"]);
            assert_contains(sc.range(0..3, 1).key_by(|n| *n).partition_by(Wild).count().unwrap_err(), &["chose partition 2"]);
            Ok(())
        }).unwrap();
    }

    fn a_long_loop_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let files = || {
            let folders = std::fs::read_dir(folder.path()).unwrap();
            folders.filter_map(|inner| std::fs::read_dir(inner.unwrap().path()).ok()).map(Iterator::count).sum::<usize>()
        };
        // With no memory at all, every block is a file.
        processes().conf("spark.local.dir", folder.path().display()).conf("spark.memory.fraction", 0).run(|sc| {
            let mut counts = sc.range(0..10, 2).map(|key| (key, 0));
            for round in 1..=200 {
                let step = sc.broadcast(1)?;
                counts = counts.map_with(step, |step, (key, n)| (key, n + **step)).reduce_by_key(|a, b| a + b).persist(firesteel::StorageLevel::DiskOnly);
                counts.count()?;
                if round % 10 == 0 {
                    counts = counts.checkpoint()?;
                    wait_until("only the latest checkpoint is left", || files() == 3);
                }
            }
            assert_eq!(counts.values().collect()?, [200; 10]);
            Ok(())
        }).unwrap();
    }

    fn shuffle_files_go_with_the_last_handle() {
        let folder = tempfile::tempdir().unwrap();
        let files = || {
            let executors = std::fs::read_dir(folder.path()).unwrap();
            executors.map(|executor| std::fs::read_dir(executor.unwrap().path()).unwrap().count()).sum::<usize>()
        };
        processes().conf("spark.local.dir", folder.path().display()).run(|sc| {
            let sums = sc.range(0..400_000, 2).map(|n| (n, n)).reduce_by_key(|a, b| a + b);
            assert_eq!((sums.count()?, files()), (400_000, 2));
            drop(sums);
            wait_until("the files are gone", || files() == 0);
            Ok(())
        }).unwrap();
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
