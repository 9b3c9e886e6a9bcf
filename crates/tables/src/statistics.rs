//! Guesses at what a scan gives, by which joins are ordered.

use std::collections::HashSet;

use crate::files::parquet::{Footer, Sample};
use crate::{FileTask, ScanPlan, TableDefinition};

/// A larger footer is not worth the driver's time.
const MAX_FOOTER_BYTES: usize = 16 << 20;

/// The least and the greatest of a column's integers, days or unscaled decimals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The least.
    pub least: f64,
    /// The greatest.
    pub most: f64,
}

impl Bounds {
    /// How many values lie within them.
    pub fn width(self) -> f64 {
        self.most - self.least + 1.0
    }

    /// The bounds of the values of both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

/// A guess at a column's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnStatistics {
    /// How many distinct values there are. It is at least 1.
    pub distinct: f64,
    /// Where they lie.
    pub bounds: Option<Bounds>,
}

/// A guess at some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// How many there are.
    pub rows: f64,
    /// For each column, what is known of it.
    pub columns: Vec<Option<ColumnStatistics>>,
}

impl ScanPlan {
    /// The statistics of the columns with these names, from the footers of the first file and the last. `None` unless
    /// the files are Parquet. What is wrong with a file is left for the scan to report.
    pub fn statistics(&self, table: &TableDefinition, columns: &[&str]) -> Option<Statistics> {
        let files: Vec<&FileTask> = self.tasks.iter().flat_map(|task| &task.files).collect();
        let (Some(first), Some(last)) = (files.first(), files.last()) else {
            return Some(Statistics { rows: 0.0, columns: vec![None; columns.len()] });
        };
        if !self.scan.is_parquet() {
            return None;
        }
        let mut sampled = vec![&first.split.file, &last.split.file];
        sampled.dedup_by_key(|file| file.path.clone());
        let all_bytes: u64 = files.iter().map(|file| file.split.end - file.split.start).sum();
        let sample = Sample {
            footers: sampled.iter().map(|file| Footer::read(file, MAX_FOOTER_BYTES).ok()).collect::<Option<_>>()?,
            scale: all_bytes as f64 / sampled.iter().map(|file| file.bytes).sum::<u64>().max(1) as f64,
        };
        let column = |name: &&str| match table.partition_columns().position(|column| column.name == *name) {
            Some(level) => {
                let values: HashSet<_> = files.iter().map(|file| file.partition_values.get(level)).collect();
                Some(ColumnStatistics { distinct: values.len() as f64, bounds: None })
            }
            None => sample.column(name),
        };
        Some(Statistics { rows: sample.rows(), columns: columns.iter().map(column).collect() })
    }
}
