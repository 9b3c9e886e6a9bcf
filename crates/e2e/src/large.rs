//! Operators on more data than the executors' memory, each checked against what its made-up input must give.
//!
//! Line `n` of the input is 100 bytes: a key that only it has, and `n`.

use firesteel::{Error, Rdd, Result, SparkContext};

use crate::memory;

fn key(n: u64) -> String {
    format!("{:016x}", n.wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

fn number(value: &str) -> u64 {
    value.parse().expect("a value should be a number")
}

pub fn generate(sc: &SparkContext, lines: u64, folder: &str) -> Result<()> {
    sc.range(0..lines, 2).map(|n| format!("{} {n:082}", key(n))).save_as_text_file(folder)
}

pub fn run(sc: &SparkContext, operator: &str, lines: u64, folder: &str) -> Result<()> {
    let pairs = sc.text_file(folder).map(|line| (line[..16].to_owned(), line[17..].to_owned()));
    let one_hot_key =
        pairs.map(|(key, value)| (if number(&value).is_multiple_of(8) { key } else { "hot".to_owned() }, value));
    // Each operator must give back every line's number, once.
    let numbers = match operator {
        "sort" => in_order(&pairs.sort_by_key())?,
        "reduce" => pairs.reduce_by_key(|_, _| panic!("every key is distinct")).map(|(_, value)| number(&value)),
        "group" => {
            let groups = pairs.map(|(_, value)| (key(number(&value) / 4), value)).group_by_key();
            groups
                .filter(|(_, group)| group.len() == 4)
                .flat_map(|(_, group)| group.into_iter().map(|value| number(&value)))
        }
        "join" => pairs.join(&pairs).filter(|(_, (a, b))| a == b).map(|(_, (value, _))| number(&value)),
        "hot-group" => one_hot_key.group_by_key().flat_map(|(_, group)| group.into_iter().map(|value| number(&value))),
        "hot-join" => {
            let twice = sc.parallelize([("hot".to_owned(), false), ("hot".to_owned(), true)], 1);
            twice
                .right_outer_join(&one_hot_key)
                .filter(|(_, (copy, _))| *copy != Some(false))
                .map(|(_, (_, value))| number(&value))
        }
        _ => return Err(Error::msg(format!("no operator is called {operator}"))),
    };
    let add = |(count, digest): (u64, u64), n: u64| (count + 1, digest.wrapping_add(n.wrapping_mul(n)));
    let found = numbers.aggregate((0, 0), add, |a, b| (a.0 + b.0, a.1.wrapping_add(b.1)))?;
    if found != (0..lines).fold((0, 0), add) {
        return Err(Error::msg(format!("{operator} gave {} lines of {lines}, or the wrong ones", found.0)));
    }
    println!("right peak_kib={}", memory::executors_peak(sc)?);
    Ok(())
}

fn in_order(sorted: &Rdd<(String, String)>) -> Result<Rdd<u64>> {
    let ends = sorted.keys().map_partitions(|_, mut keys| {
        let first = keys.next();
        let last = keys.fold(first.clone(), |last, key| {
            assert!(last.is_some_and(|last| last < key), "a partition is out of order");
            Some(key)
        });
        first.into_iter().chain(last)
    });
    if !ends.collect()?.is_sorted() {
        return Err(Error::msg("the partitions are out of order"));
    }
    Ok(sorted.map(|(_, value)| number(&value)))
}
