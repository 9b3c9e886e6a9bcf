//! Guesses a table's rows and distinct values from the footers of a few of its files. No result depends on these.

use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;

use super::footer::Footer;
use crate::{Bounds, ColumnStatistics};

/// A dictionary this large may have been given up, with values still to come.
const FULL_DICTIONARY_BYTES: i64 = 256 << 10;
const PAGE_HEADER_BYTES: f64 = 14.0;
/// A row group with fewer distinct values than this share of its rows has probably seen them all.
const SATURATION: f64 = 0.25;

/// Some of a table's files.
pub struct Sample {
    pub footers: Vec<Footer>,
    /// The size of the table over that of these files.
    pub scale: f64,
}

fn bounds(chunk: &ColumnChunkMetaData) -> Option<Bounds> {
    let (least, most) = match chunk.statistics()? {
        Statistics::Int32(values) => (f64::from(*values.min_opt()?), f64::from(*values.max_opt()?)),
        Statistics::Int64(values) => (*values.min_opt()? as f64, *values.max_opt()? as f64),
        _ => return None,
    };
    (least <= most).then_some(Bounds { least, most })
}

/// How many values a chunk's dictionary has, to judge by its size.
fn dictionary_entries(chunk: &ColumnChunkMetaData) -> Option<f64> {
    let bytes = chunk.data_page_offset().checked_sub(chunk.dictionary_page_offset().filter(|&offset| offset > 0)?)?;
    let entry_bytes = match chunk.column_type() {
        Type::INT32 | Type::FLOAT => 4,
        Type::BYTE_ARRAY => 4 + chunk.statistics().and_then(Statistics::max_bytes_opt).map_or(8, <[u8]>::len),
        _ => 8,
    };
    (0..FULL_DICTIONARY_BYTES).contains(&bytes).then(|| (bytes as f64 - PAGE_HEADER_BYTES) / entry_bytes as f64)
}

fn distinct_in(group: &RowGroupMetaData, chunk: &ColumnChunkMetaData) -> f64 {
    let stated = chunk.statistics().and_then(Statistics::distinct_count_opt).map(|count| count as f64);
    let limits = [
        stated.or_else(|| dictionary_entries(chunk)),
        bounds(chunk).map(Bounds::width),
        (chunk.column_type() == Type::BOOLEAN).then_some(2.0),
    ];
    limits.into_iter().flatten().fold(group.num_rows() as f64, f64::min).max(1.0)
}

impl Sample {
    pub fn rows(&self) -> f64 {
        let rows = self.footers.iter().map(|footer| footer.metadata.metadata().file_metadata().num_rows() as f64);
        rows.sum::<f64>() * self.scale
    }

    /// `None` for a column that is nested, or that the files lack.
    pub fn column(&self, name: &str) -> Option<ColumnStatistics> {
        let mut chunks = Vec::new();
        for footer in &self.footers {
            let (at, field) =
                footer.fields().iter().enumerate().find(|(_, it)| it.name().eq_ignore_ascii_case(name))?;
            let leaf = footer.leaves(at).next().filter(|_| !field.data_type().is_nested())?;
            let groups = footer.metadata.metadata().row_groups().iter().filter(|group| group.num_rows() > 0);
            chunks.extend(groups.filter_map(|group| Some((group, group.columns().get(leaf)?))));
        }
        let sampled_rows: f64 = chunks.iter().map(|(group, _)| group.num_rows() as f64).sum();
        let counts: Vec<f64> = chunks.iter().map(|(group, chunk)| distinct_in(group, chunk)).collect();
        let summed: f64 = counts.iter().sum();
        let largest = counts.iter().copied().reduce(f64::max)?;
        let each: Vec<Bounds> = chunks.iter().filter_map(|(_, chunk)| bounds(chunk)).collect();
        let all = each.iter().copied().reduce(Bounds::union);

        // If each row group has a narrow part of the range, then other files have other values.
        let mean_width = each.iter().map(|own| own.width()).sum::<f64>() / each.len().max(1) as f64;
        let is_clustered = all.is_some_and(|all| all.width() > 1.5 * mean_width);
        let bounds = all.filter(|_| !is_clustered || self.scale <= 1.0);
        let is_saturated = !is_clustered && summed < SATURATION * sampled_rows;
        let distinct = if is_saturated { largest } else { summed * self.scale };
        Some(ColumnStatistics { distinct: bounds.map_or(distinct, |bounds| distinct.min(bounds.width())), bounds })
    }
}
