use bytes::Bytes;
use datafusion::common::JoinType::{self, Full, Inner, Left, LeftSemi, Right};

use super::*;
use crate::plan::sides::{Side, Sides};
use crate::stage::{Sample, ShuffleSlice};

const MIB: u64 = 1 << 20;

const TUNING: Tuning = Tuning {
    slots: 4,
    shuffle_partitions: None,
    advisory_bytes: 64 * MIB,
    min_partition_bytes: Some(MIB),
    skew: Some(SkewThreshold { factor: 5.0, bytes: 256 * MIB }),
    broadcast_threshold: Some(10 * MIB),
    max_broadcast_bytes: 100 * MIB,
    bloom_filter_min_bytes: Some(10 * MIB),
};

fn join(kind: JoinType) -> JoinFacts {
    JoinFacts {
        kind,
        is_hinted: Sides::default(),
        is_filtered: Sides::default(),
        has_join_or_aggregate: Sides::default(),
        scanned_bytes: Sides::default(),
        guessed_rows: None,
        has_volatile_keys: false,
    }
}

fn scan(mib: u64) -> Estimate {
    Estimate { bytes: mib * MIB, size_is_reliable: true, may_shrink: false, row_bytes: 16, tasks: 8 }
}

fn scans(left_mib: u64, right_mib: u64) -> Sides<Estimate> {
    Sides::new(scan(left_mib), scan(right_mib))
}

fn measured(mib: u64) -> ShuffleStats {
    ShuffleStats { rows: mib * MIB / 16, bytes: mib * MIB }
}

fn shuffle(maps: u32, mib_by_reducer: &[u64]) -> ShuffleSizes {
    ShuffleSizes::new(measured(mib_by_reducer.iter().sum()), maps, mib_by_reducer)
}

#[test]
fn two_small_tasks_are_joined_in_one_that_builds_from_the_smaller() {
    let sides = scans(5, 2).map(|side| Estimate { tasks: 1, ..side });
    assert_eq!(TUNING.start_join(&join(Inner), sides), JoinStart::InOneTask { build: Side::Right });

    let unsure = sides.map(|side| Estimate { size_is_reliable: false, ..side });
    assert_eq!(TUNING.start_join(&join(Inner), unsure), JoinStart::Measure(Side::Right));
}

#[test]
fn the_side_that_is_measured_first_is_one_that_can_be_broadcast() {
    assert_eq!(TUNING.start_join(&join(Inner), scans(5, 20)), JoinStart::Measure(Side::Left));
    assert_eq!(TUNING.start_join(&join(Left), scans(5, 20)), JoinStart::Measure(Side::Right));

    let hinted = JoinFacts { is_hinted: Sides::new(false, true), ..join(Inner) };
    assert_eq!(TUNING.start_join(&hinted, scans(5, 5000)), JoinStart::Measure(Side::Right));
}

#[test]
fn both_sides_are_shuffled_at_once_if_no_size_could_change_the_plan() {
    assert_eq!(TUNING.start_join(&join(Inner), scans(500, 5000)), JoinStart::ShuffleBoth);
    assert_eq!(TUNING.start_join(&join(Full), scans(1, 1)), JoinStart::ShuffleBoth);

    let no_broadcast = Tuning { broadcast_threshold: None, ..TUNING };
    assert_eq!(no_broadcast.start_join(&join(Inner), scans(1, 1)), JoinStart::ShuffleBoth);
}

#[test]
fn a_large_side_is_still_measured_first_if_it_may_shrink_or_filter_the_other() {
    let sides = Sides::new(Estimate { may_shrink: true, ..scan(500) }, scan(5000));
    assert_eq!(TUNING.start_join(&join(Inner), sides), JoinStart::Measure(Side::Left));

    let filtered = JoinFacts { is_filtered: Sides::new(true, false), ..join(Inner) };
    let no_broadcast = Tuning { broadcast_threshold: None, ..TUNING };
    assert_eq!(no_broadcast.start_join(&filtered, sides), JoinStart::Measure(Side::Left));
}

#[test]
fn a_measured_side_is_broadcast_up_to_the_threshold_or_with_a_hint_up_to_the_limit() {
    let strategy = |join: JoinFacts, mib| TUNING.join_strategy(&join, Side::Left, measured(mib), scan(5000));
    let hinted = JoinFacts { is_hinted: Sides::new(true, false), ..join(Inner) };

    assert_eq!(strategy(join(Inner), 10), JoinStrategy::Broadcast);
    assert_eq!(strategy(join(Inner), 11), JoinStrategy::Shuffle);
    assert_eq!(strategy(join(Left), 1), JoinStrategy::Shuffle);
    assert_eq!(strategy(hinted, 100), JoinStrategy::Broadcast);
    assert_eq!(strategy(hinted, 101), JoinStrategy::Shuffle);
}

#[test]
fn a_bloom_filter_needs_few_keys_and_a_side_whose_unmatched_rows_are_not_wanted() {
    let filtered = |kind| JoinFacts { is_filtered: Sides::new(true, false), ..join(kind) };
    let strategy = |join: JoinFacts, mib| TUNING.join_strategy(&join, Side::Left, measured(mib), scan(100));

    assert_eq!(strategy(filtered(Inner), 50), JoinStrategy::FilterAndShuffle);
    assert_eq!(strategy(filtered(LeftSemi), 50), JoinStrategy::FilterAndShuffle);
    assert_eq!(strategy(filtered(Inner), 51), JoinStrategy::Shuffle);
    assert_eq!(strategy(filtered(Right), 50), JoinStrategy::Shuffle);
    assert_eq!(strategy(JoinFacts { has_volatile_keys: true, ..filtered(Inner) }, 50), JoinStrategy::Shuffle);
    assert!(TUNING.fits_bloom_filter(4_000_000) && !TUNING.fits_bloom_filter(4_000_001));
}

#[test]
fn a_filtered_side_runs_first_if_the_other_has_work_to_save() {
    let join = JoinFacts {
        is_filtered: Sides::new(false, true),
        has_join_or_aggregate: Sides::new(true, false),
        scanned_bytes: Sides::new(100 * MIB, 400 * MIB),
        ..join(Inner)
    };
    let source = |join: JoinFacts| TUNING.early_side(&join);

    assert_eq!(source(join), Some(Side::Right));
    assert_eq!(source(JoinFacts { scanned_bytes: Sides::new(100 * MIB, 401 * MIB), ..join }), None);
    assert_eq!(source(JoinFacts { has_join_or_aggregate: Sides::default(), ..join }), None);
    assert_eq!(Tuning { bloom_filter_min_bytes: None, ..TUNING }.early_side(&join), None);
}

#[test]
fn a_side_that_reads_much_and_gives_little_filters_the_other() {
    let early = |rows| {
        TUNING.early_side(&JoinFacts {
            is_filtered: Sides::new(true, false),
            scanned_bytes: Sides::new(400 * MIB, MIB),
            guessed_rows: Some(Sides::new(rows, 2_000_000)),
            ..join(Inner)
        })
    };
    assert_eq!((early(1000), early(1_000_000)), (Some(Side::Left), Some(Side::Right)));
}

#[test]
fn a_small_table_runs_beside_the_earlier_stages_of_a_large_side() {
    let early = |kind, left| TUNING.early_side(&JoinFacts { scanned_bytes: Sides::new(left, MIB), ..join(kind) });

    assert_eq!(early(Inner, 400 * MIB), Some(Side::Right));
    assert_eq!(early(Right, 400 * MIB), None);
    assert_eq!(early(Inner, 2 * MIB), None);
}

#[test]
fn a_join_without_keys_holds_the_smaller_side_that_can_be_broadcast() {
    assert_eq!(held_side(Inner, scans(9, 1)), Side::Right);
    assert_eq!(held_side(Right, scans(9, 1)), Side::Left);
}

#[test]
fn the_number_of_reducers_follows_the_size_unless_it_is_set() {
    assert_eq!(TUNING.reducers(&[scan(1)]), 1);
    assert_eq!(TUNING.reducers(&[Estimate { size_is_reliable: false, ..scan(1) }]), 16);
    assert_eq!(TUNING.reducers(&[scan(1600), scan(1600)]), 100);
    assert_eq!(TUNING.reducers(&[scan(1 << 30)]), 4096);
    assert_eq!(Tuning { shuffle_partitions: Some(7), ..TUNING }.reducers(&[scan(1)]), 7);
}

#[test]
fn small_partitions_are_coalesced_but_every_slot_gets_work() {
    assert_eq!(TUNING.coalesce(&[&shuffle(1, &[1; 8])]), [0..2, 2..4, 4..6, 6..8]);
    assert_eq!(TUNING.coalesce(&[&shuffle(1, &[1, 1, 500, 1, 1])]), [0..2, 2..3, 3..5]);
    assert_eq!(Tuning { min_partition_bytes: None, ..TUNING }.coalesce(&[&shuffle(1, &[0, 0])]), [0..1, 1..2]);
}

#[test]
fn a_skewed_partition_is_split_only_where_the_other_side_can_be_repeated() {
    let skewed = shuffle(3, &[60, 600, 60]);
    let even = shuffle(3, &[1, 1, 1]);
    let slices = |kind| TUNING.join_slices(kind, Sides::new(&skewed, &even));
    let shown = |slices: &[ShuffleSlice]| {
        let one =
            |slice: &ShuffleSlice| format!("{}:{}/{}", slice.reducers.start, slice.split.index, slice.split.count);
        slices.iter().map(one).collect::<Vec<_>>().join(" ")
    };

    assert_eq!(shown(&slices(Left).left), "0:0/1 1:0/3 1:1/3 1:2/3 2:0/1");
    assert_eq!(shown(&slices(Left).right), "0:0/1 1:0/1 1:0/1 1:0/1 2:0/1");
    assert_eq!(shown(&slices(Right).left), "0:0/1 1:0/1 2:0/1");
}

#[test]
fn the_build_side_is_the_one_whose_largest_table_is_smaller() {
    let smaller_in_all = shuffle(1, &[1, 100, 1]);
    let even = shuffle(1, &[60, 60, 60]);
    let sides = Sides::new(&smaller_in_all, &even);

    assert_eq!(build_side(sides, &TUNING.join_slices(Inner, sides)), Side::Right);
}

#[test]
fn range_bounds_weigh_each_sample_by_its_tasks_bytes_and_never_repeat() {
    let sample =
        |keys: &[&'static str], bytes| Sample { keys: keys.iter().copied().map(Bytes::from).collect(), rows: 0, bytes };
    let range_bounds = |samples: &[Sample], parts| range_bounds(samples, parts, |sample| sample.bytes);

    assert_eq!(range_bounds(&[sample(&["a", "b"], 2), sample(&["x", "y", "z"], 300)], 2), ["y"]);
    assert_eq!(range_bounds(&[sample(&["a"; 8], 8)], 4), ["a"]);
    assert!(range_bounds(&[], 4).is_empty());
}
