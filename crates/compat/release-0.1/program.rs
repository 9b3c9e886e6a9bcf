//! A program written against release 0.1. It must build and pass as it stands. Its argument is an empty folder.

use std::cmp::Reverse;
use std::collections::HashMap;

use firesteel::{
    Accumulator, Broadcast, Builder, ColumnInfo, CsvOptions, Data, Error, Group, GroupValues, HashPartitioner,
    Locality, Location, Output, Partitioner, RangePartitioner, Rdd, Records, Result, Rows, SparkContext, StorageLevel,
    TaskContext,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sale {
    shop: String,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
struct Parity;

impl Partitioner<u64> for Parity {
    fn num_partitions(&self) -> usize {
        2
    }

    fn partition(&self, key: &u64) -> usize {
        (key % 2) as usize
    }
}

fn main() -> Result<()> {
    fn is_shareable<T: Clone + Send + Sync + 'static>() {}
    is_shareable::<(SparkContext, Builder, Error, Rdd<u8>, Group<u8>, Broadcast<u8>, Accumulator<u8>)>();
    is_shareable::<(Output, Location, CsvOptions, HashPartitioner, RangePartitioner<u8>, ColumnInfo)>();
    fn can_be_sent<T: Send + 'static>() {}
    can_be_sent::<Rows>();

    let arguments = firesteel::run(|sc| {
        transformations(sc)?;
        pairs(sc)?;
        actions(sc)?;
        sharing(sc)?;
        files(sc, &sc.args()[0])?;
        sql(sc)?;
        Ok(sc.args().to_vec())
    })?;
    Builder::new().master("local[3]").conf("own.key", 7).args(arguments).run(|sc| {
        assert_eq!((sc.default_parallelism(), sc.conf("own.key"), sc.args().len()), (3, Some("7"), 1));
        assert!(sc.ui_web_url().is_some());
        Ok(())
    })
}

fn sorted<T: Data + Ord>(records: Rdd<T>) -> Result<Vec<T>> {
    records.take_ordered(usize::MAX)
}

fn transformations(sc: &SparkContext) -> Result<()> {
    let four = sc.range(0..4, 2);
    let plain = four.map(|n| n + 1).filter(|n| *n > 1).flat_map(|n| [n; 2]).try_map(u8::try_from).distinct();
    assert_eq!(sorted(plain)?, [2, 3, 4]);
    let stateful = four.map_with(2, |by, n| n * by).filter_with(3, |least, n| n > least);
    let stateful = stateful.flat_map_with(1, |by, n| [n, n + by]).try_map_with(9, |sum: &u64, n| u8::try_from(sum - n));
    assert_eq!(stateful.collect()?, [5, 4, 3, 2]);

    let sums = four.map_partitions(|task: &TaskContext, records: Records<u64>| {
        let (_, _, _): (u32, u32, &str) = (task.stage_id(), task.executor_id(), task.node());
        assert!(task.attempt() == 0 && task.locality() != Locality::RackLocal);
        [(task.partition(), records.sum::<u64>())]
    });
    assert_eq!(sums.collect()?, [(0, 1), (1, 5)]);
    assert_eq!(four.map_partitions_with(1, |by, _, records| records.map(move |n| n + *by)).top(1)?, [4]);

    assert_eq!(sc.union([&four, &four.union(&four)]).coalesce(3).glom().count()?, 3);
    assert_eq!(four.repartition(3).sort_by(|n| Reverse(*n)).zip_with_index().first()?, Some((3, 0)));
    assert_eq!(
        (four.zip(&four).count()?, four.cartesian(&four).count()?, four.sample(false, 1.0, 7).count()?),
        (4, 16, 4)
    );
    let odd = sc.parallelize([1, 3, 5], 2);
    assert_eq!((sorted(four.intersection(&odd))?, sorted(four.subtract(&odd))?), (vec![1, 3], vec![0, 2]));
    let placed = sc.parallelize_with_locations([
        (vec![1], vec![Location::node("localhost")]),
        (vec![2], vec![Location::zone("z")]),
    ]);
    assert_eq!(placed.collect()?, [1, 2]);

    let kept = four.cache().persist(StorageLevel::MemoryAndDisk);
    assert!(kept.checkpoint()?.num_partitions()? == 2 && !kept.to_debug_string()?.is_empty());
    kept.unpersist();
    Ok(())
}

fn pairs(sc: &SparkContext) -> Result<()> {
    let pairs = sc.range(0..4, 2).key_by(|n| n % 2);
    let sums = [
        pairs.shuffle_partitions(3).reduce_by_key(|a, b| a + b),
        pairs.fold_by_key(0, |a, b| a + b),
        pairs.aggregate_by_key(0, |a, b| a + b, |a, b| a + b),
        pairs.combine_by_key(|n| n, |a, b| a + b, |a, b| a + b),
        pairs.group_by_key().map_values(|group: Group<u64>| group.iter().sum()),
        pairs.values().group_by(|n| n % 2).map_values(|group| GroupValues::sum(group.into_iter())),
    ];
    for sums in sums {
        assert_eq!(sums.sort_by_key().collect()?, [(0, 2), (1, 4)]);
    }
    let changed = pairs.values().key_by_with(9, |key, _| *key).map_values_with(1, |by, n| n + by);
    let changed = changed.flat_map_values(|n| [n; 2]).flat_map_values_with(3, |least, n| (n > *least).then_some(n));
    assert_eq!(changed.lookup(9)?, [4, 4]);

    let (left, right) = (sc.parallelize([(1, 'a'), (2, 'b')], 2), sc.parallelize([(2, true), (3, false)], 2));
    assert_eq!(left.join(&right).collect()?, [(2, ('b', true))]);
    assert_eq!(left.left_outer_join(&right).lookup(1)?, [('a', None)]);
    assert_eq!(left.right_outer_join(&right).lookup(3)?, [(None, false)]);
    assert_eq!(sorted(left.full_outer_join(&right).keys())?, [1, 2, 3]);
    assert_eq!(left.cogroup(&right).map_values(|(a, b)| (a.len(), b.is_empty())).lookup(1)?, [(1, true)]);
    assert_eq!(left.subtract_by_key(&right).collect()?, [(1, 'a')]);

    assert_eq!(pairs.partition_by(Parity).keys().glom().collect()?, [[0, 0], [1, 1]]);
    assert_eq!(pairs.repartition_and_sort_within_partitions(HashPartitioner::new(1)).keys().collect()?, [0, 0, 1, 1]);
    assert_eq!((pairs.range_partitioner(2)?.partition(&0), RangePartitioner::from_bounds([5]).partition(&6)), (0, 1));
    assert_eq!(pairs.count_by_key()?, HashMap::from([(0, 2), (1, 2)]));
    Ok(())
}

fn actions(sc: &SparkContext) -> Result<()> {
    let four = sc.range(0..4, 2);
    assert_eq!((four.reduce(|a, b| a + b)?, four.fold(0, |a, b| a + b)?), (Some(6), 6));
    assert_eq!(four.aggregate(0, |a, b| a + b, |a, b| a + b)?, four.tree_aggregate(0, |a, b| a + b, |a, b| a + b, 2)?);
    assert_eq!([four.take(1)?, four.top_by(1, u64::cmp)?, four.take_ordered_by(1, |a, b| b.cmp(a))?], [[0], [3], [3]]);
    assert_eq!(four.count_by_value()?[&3], 1);
    four.foreach(|n| assert!(n < 4))?;
    four.foreach_partition(|_, records| assert_eq!(records.count(), 2))?;

    let error: Box<dyn std::error::Error + Send + Sync> = Error::msg("text").into();
    assert_eq!(error.to_string(), "text");
    sc.cancel_all_jobs();
    sc.cancel_job_group("none");
    sc.cancel_job_group_and_future_jobs("late");
    assert!(sc.with_job_group("late", || four.count()).is_err_and(|error| error.is_cancelled()));
    Ok(())
}

fn sharing(sc: &SparkContext) -> Result<()> {
    let (prices, total) = (sc.broadcast(vec![10, 20])?, sc.accumulator::<u64>());
    sc.range(0..2, 2).foreach_with((prices, total.clone()), |(prices, total), n| total.add(prices[n as usize]))?;
    sc.range(0..2, 2).foreach_partition_with(total.clone(), |total, _, _| total.add(1))?;
    assert_eq!(total.value()?, 32);
    Ok(())
}

fn files(sc: &SparkContext, folder: &str) -> Result<()> {
    let [csv, bare, json, text] = ["a.csv", "b.csv", "json", "text"].map(|name| format!("{folder}/{name}"));
    std::fs::write(&csv, "shop,cents\nnorth,5\n")?;
    std::fs::write(&bare, "north;5\n")?;
    let (sales, expected) = (sc.csv::<Sale>(&csv), [Sale { shop: "north".into(), cents: 5 }]);
    let options = CsvOptions::new().header(false).delimiter(b';').escape(b'\\').multi_line(true);
    assert_eq!(sc.csv_with_options::<Sale>(&bare, options).collect()?, expected);
    assert_eq!(sc.whole_text_files(&bare).values().collect()?, ["north;5\n"]);
    assert_eq!(sc.binary_records(&bare, 4).first()?, Some(b"nort".to_vec()));

    sales.save_as_json_lines(&json)?;
    sales.save_as_json_lines(Output::new(&json).overwrite().zstd())?;
    assert_eq!(sc.json_lines::<Sale>(&json).collect()?, expected);
    sc.range(0..2, 1).save_as_text_file(text.as_str())?;
    sc.range(2..3, 1).save_as_text_file(Output::new(&text).append().gzip())?;
    assert_eq!(sorted(sc.text_file(text))?, ["0", "1", "2"]);
    Ok(())
}

fn sql(sc: &SparkContext) -> Result<()> {
    let rows: Rows = sc.sql("CREATE TEMP VIEW sales AS SELECT 'north' AS shop, 5 AS cents; SELECT * FROM sales")?;
    let ColumnInfo { name, data_type, .. } = rows.columns().remove(1);
    assert_eq!([name, data_type], ["cents", "int"]);
    assert_eq!(rows.collect::<Sale>()?, [Sale { shop: "north".into(), cents: 5 }]);
    assert_eq!(sc.sql("SELECT cents FROM sales")?.into_rows::<(u8,)>().next().transpose()?, Some((5,)));
    sc.sql("SELECT shop FROM sales")?.show()
}
