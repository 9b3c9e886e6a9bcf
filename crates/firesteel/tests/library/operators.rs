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
