//! Samples. Each is a filter or a generator on a seeded function, so the optimizer moves nothing through it.

use firesteel_functions::Typed;
use firesteel_plan::{Sample, SortOrder};
use firesteel_types::{Result, SparkType, refuse};

use crate::Analyzer;
use crate::layout::ordering;
use crate::rows::{Generator, Rows};

/// Bounds that are sums of weights may pass 0 or 1 by this much.
const ROUNDING: f64 = 1e-6;
/// The most times that a row is repeated on average. Drawing takes time in proportion.
const MAX_MEAN_REPEATS: f64 = 1e6;

impl Analyzer<'_> {
    pub(crate) fn sample(&mut self, sample: &Sample) -> Result<Rows> {
        let Sample { ref input, lower, upper, with_replacement, seed, sorts_first } = *sample;
        let fraction = upper - lower;
        let most = if with_replacement { MAX_MEAN_REPEATS } else { 1.0 };
        if !(-ROUNDING..=most + ROUNDING).contains(&fraction) {
            refuse!("a sample's fraction must be 0 to {most}, and not {fraction}");
        }
        let mut rows = self.relation(input)?;
        let columns = rows.columns.clone();
        if sorts_first {
            let keys = columns.iter().filter(|column| column.is_shown() && !column.ty.holds_map());
            let keys = ordering(keys.map(|column| (column.typed(), SortOrder::ASCENDING)))?;
            rows = self.sort_within_partitions(rows, keys)?.keep(columns)?;
        }
        let seed = Typed::literal(seed, SparkType::BigInt)?;
        let double = |number: f64| Typed::literal(number, SparkType::Double);
        if !with_replacement {
            let is_kept = self.context.apply("_is_sampled", [seed, double(lower)?, double(upper)?])?;
            return self.filter(rows, is_kept.expr);
        }
        let repeats = self.context.apply("_times_sampled", [seed, double(fraction)?])?;
        let array = self.context.apply("array_repeat", [Typed::int(0), repeats])?;
        self.generate(rows, Generator { array, columns: Vec::new(), is_spread: false, is_outer: false })
    }
}
