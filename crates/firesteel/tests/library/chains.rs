//! Random chains of operators give what plain iterators give. `FIRESTEEL_CHAIN_SEEDS=FROM..TO` picks the seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use firesteel::{Builder, HashPartitioner, Rdd, SparkContext, StorageLevel};

use crate::harness::*;

type Pair = (u64, u64);

/// A dataset, and the records that it should have in some order.
#[derive(Clone)]
struct Both(Rdd<Pair>, Vec<Pair>);

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 += 1;
        mix(self.0, 0) % bound
    }
}

fn mix(a: u64, b: u64) -> u64 {
    let x = (a ^ b.rotate_left(23)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (x ^ (x >> 31)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 20
}

fn groups(pairs: &[Pair]) -> BTreeMap<u64, Vec<u64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|&(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn per_key(pairs: &[Pair], fold: impl Fn(&[u64]) -> u64) -> Vec<Pair> {
    groups(pairs).into_iter().map(|(key, values)| (key, fold(&values))).collect()
}

/// A summary of values that does not care about their order.
fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |sum, value| (sum + mix(value, 1)) % (1 << 50))
}

fn matched(left: Option<u64>, right: Option<u64>) -> u64 {
    mix(left.map_or(0, |value| value + 1), right.map_or(0, |value| value + 1))
}

fn joined(left: &[Pair], right: &[Pair], keep: (bool, bool)) -> Vec<Pair> {
    let (left, right) = (groups(left), groups(right));
    let side = |groups: &BTreeMap<u64, Vec<u64>>, key, may_lack: bool| match groups.get(key) {
        Some(values) => values.iter().copied().map(Some).collect(),
        None => vec![None; usize::from(may_lack)],
    };
    let mut pairs = Vec::new();
    for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
        for v in side(&left, key, keep.1) {
            pairs.extend(side(&right, key, keep.0).into_iter().map(|w| (*key, matched(v, w))));
        }
    }
    pairs
}

fn source(sc: &SparkContext, dice: &mut Dice) -> Both {
    let records = [0, 1, 50, 3_000, 6_000][dice.below(5) as usize];
    let keys = [1, 7, 500, 100_000][dice.below(4) as usize];
    let pairs: Vec<_> = (0..records).map(|_| (dice.below(keys), dice.below(50))).collect();
    Both(sc.parallelize(pairs.clone(), 1 + dice.below(5) as usize), pairs)
}

/// Applies one operator. `None` if the one that the dice chose would make too much.
fn step(Both(rdd, plain): &Both, Both(other, others): &Both, dice: &mut Dice) -> Option<Both> {
    let (n, parts) = (1 + dice.below(900), 1 + dice.below(6) as usize);
    let rdd = &if dice.below(4) == 0 { rdd.shuffle_partitions(parts) } else { rdd.clone() };
    let same = |rdd| Both(rdd, plain.clone());
    let each = |f: &dyn Fn(Pair) -> Vec<Pair>| plain.iter().flat_map(|&pair| f(pair)).collect();
    let (set, other_set): (BTreeSet<_>, BTreeSet<_>) =
        (plain.iter().copied().collect(), others.iter().copied().collect());
    let other_groups = groups(others);
    let matches: usize = plain.iter().map(|(key, _)| other_groups.get(key).map_or(0, Vec::len)).sum();
    Some(match dice.below(28) {
        0 => Both(rdd.map_with(n, |n, (k, v)| (mix(k, v) % n, v)), each(&|(k, v)| vec![(mix(k, v) % n, v)])),
        1 => Both(rdd.filter(|(k, v)| (k + v) % 3 > 0), each(&|(k, v)| vec![(k, v); usize::from((k + v) % 3 > 0)])),
        2 => Both(
            rdd.flat_map(|(k, v)| (0..v % 3).map(move |i| (k + i, v))),
            each(&|(k, v)| (0..v % 3).map(|i| (k + i, v)).collect()),
        ),
        3 => Both(rdd.map_values(|v| v / 2), each(&|(k, v)| vec![(k, v / 2)])),
        4 => Both(rdd.flat_map_values(|v| 0..v % 3), each(&|(k, v)| (0..v % 3).map(|i| (k, i)).collect())),
        5 => Both(rdd.values().key_by(|v| v % 11), each(&|(_, v)| vec![(v % 11, v)])),
        6 => same(rdd.map_partitions(|_, pairs| pairs).glom().flat_map(|pairs| pairs)),
        7 => same(rdd.coalesce(parts)),
        8 => same(rdd.repartition(parts)),
        9 => same(rdd.partition_by(HashPartitioner::new(parts))),
        10 => same(rdd.sort_by_key()),
        11 => same(rdd.repartition_and_sort_within_partitions(rdd.range_partitioner(parts).unwrap())),
        12 => same(
            rdd.persist([StorageLevel::MemoryOnly, StorageLevel::MemoryAndDisk, StorageLevel::DiskOnly][parts % 3]),
        ),
        13 => same(rdd.checkpoint().unwrap()),
        14 => Both(rdd.reduce_by_key(u64::max), per_key(plain, |values| *values.iter().max().unwrap())),
        15 => Both(
            rdd.aggregate_by_key(0, |count, _| count + 1, |a, b| a + b),
            per_key(plain, |values| values.len() as u64),
        ),
        16 => Both(rdd.group_by_key().map_values(digest), per_key(plain, |values| digest(values.iter().copied()))),
        17 => Both(rdd.distinct(), set.into_iter().collect()),
        18 => Both(rdd.union(other), [&plain[..], others].concat()),
        19 => Both(rdd.subtract(other), each(&|pair| vec![pair; usize::from(!other_set.contains(&pair))])),
        20 => Both(rdd.intersection(other), set.intersection(&other_set).copied().collect()),
        21 => {
            Both(rdd.subtract_by_key(other), each(&|pair| vec![pair; usize::from(!other_groups.contains_key(&pair.0))]))
        }
        22 => {
            // Which record gets which index is not fixed, but each index is given once.
            let indexes = rdd.sort_by(|pair| pair.1).zip_with_index().map(|((_, v), index)| (index, v));
            Both(indexes, (0..).zip(sorted(plain.iter().map(|pair| pair.1).collect())).collect())
        }
        23 if plain.len() * others.len() < 20_000
            && rdd.num_partitions().unwrap() * other.num_partitions().unwrap() < 50 =>
        {
            let product = plain.iter().flat_map(|a| others.iter().map(|b| (a.0, mix(a.1, b.1))));
            Both(rdd.cartesian(other).map(|(a, b)| (a.0, mix(a.1, b.1))), product.collect())
        }
        _ if matches > 20_000 => return None,
        24 => {
            Both(rdd.join(other).map_values(|(v, w)| matched(Some(v), Some(w))), joined(plain, others, (false, false)))
        }
        25 => Both(
            rdd.left_outer_join(other).map_values(|(v, w)| matched(Some(v), w)),
            joined(plain, others, (true, false)),
        ),
        26 => Both(
            rdd.right_outer_join(other).map_values(|(v, w)| matched(v, Some(w))),
            joined(plain, others, (false, true)),
        ),
        _ => Both(rdd.full_outer_join(other).map_values(|(v, w)| matched(v, w)), joined(plain, others, (true, true))),
    })
}

/// Builds a graph in which any dataset can be used again, and checks its last one with every kind of action.
fn check(sc: &SparkContext, seed: u64, disturb: impl Fn(Rdd<Pair>, u64) -> Rdd<Pair>) {
    let mut dice = Dice(seed << 32);
    let mut made = vec![source(sc, &mut dice), source(sc, &mut dice)];
    for _ in 0..2 + dice.below(7) {
        let other = &made[dice.below(made.len() as u64) as usize];
        if let Some(Both(rdd, plain)) =
            step(made.last().unwrap(), other, &mut dice).filter(|next| next.1.len() < 30_000)
        {
            made.push(Both(disturb(rdd, dice.0), plain));
        }
    }
    let Both(rdd, plain) = made.pop().unwrap();
    let plain = sorted(plain);
    let lineage = format!("seed {seed}:\n{}", rdd.to_debug_string().unwrap());
    assert!(sorted(rdd.collect().unwrap()) == plain, "{lineage}");
    match dice.below(5) {
        0 => assert_eq!(rdd.take_ordered(70).unwrap(), plain[..plain.len().min(70)], "{lineage}"),
        1 => assert!(rdd.top(3).unwrap().iter().eq(plain.iter().rev().take(3)), "{lineage}"),
        2 => {
            assert_eq!(rdd.tree_aggregate(0, |count, _| count + 1, |a, b| a + b, 3).unwrap(), plain.len(), "{lineage}")
        }
        3 => {
            let counts = sorted(rdd.count_by_key().unwrap().into_iter().collect());
            assert!(counts == per_key(&plain, |values| values.len() as u64), "{lineage}");
        }
        _ => {
            let key = plain.get(plain.len() / 2).map_or(0, |pair| pair.0);
            assert!(sorted(rdd.lookup(key).unwrap()) == groups(&plain).remove(&key).unwrap_or_default(), "{lineage}");
        }
    }
}

fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("FIRESTEEL_CHAIN_SEEDS").map_or(default, |text| {
        let (from, to) = text.split_once("..").expect("FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

fn check_all(builder: Builder, default: Range<u64>) {
    let run = builder.run(|sc| {
        seeds(default).for_each(|seed| check(sc, seed, |rdd, _| rdd));
        Ok(())
    });
    run.unwrap();
}

tests! {
    fn random_chains_match_plain_iterators() {
        check_all(threads(), 0..120);
    }

    fn random_chains_match_with_almost_no_memory() {
        check_all(cramped(), 1_000..1_100);
    }

    fn random_chains_match_while_executors_are_killed() {
        let folder = tempfile::tempdir().unwrap();
        let board = Board::new(&folder);
        // Each step kills the executor of the first task that reaches one of a few of its records.
        let kill_once = |rdd: Rdd<Pair>, step: u64| {
            rdd.filter_with((board.clone(), step), |(board, step), (key, value)| {
                if mix(key + step, *value).is_multiple_of(200) && board.first(&step.to_string()) {
                    board.post("kills", 1);
                    signal("KILL", std::process::id().into());
                }
                true
            })
        };
        processes().conf("spark.locality.wait", 0).run(|sc| {
            seeds(2_000..2_020).for_each(|seed| check(sc, seed, kill_once));
            Ok(())
        }).unwrap();
        assert!(board.read("kills").len() >= 10);
    }
}
