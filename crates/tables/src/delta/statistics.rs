//! The statistics of a file that is being written: its rows, and for some columns their NULLs and their bounds.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::common::ScalarValue;
use datafusion_functions_aggregate_common::min_max::{max_batch, min_batch};
use firesteel_types::column::value_of;
use firesteel_types::time::{self, Zone};
use firesteel_types::{SparkType, Value, text};
use serde_json::json;

use super::schema::Layout;
use crate::Result;

/// A longer string is cut to about this many characters.
const MAX_CHARS: usize = 32;

pub struct FileStatistics<'a> {
    layout: &'a Layout,
    pub rows: u64,
    columns: Vec<ColumnStatistics>,
}

struct ColumnStatistics {
    /// The position among the table's columns.
    at: usize,
    nulls: usize,
    /// The least value and the greatest.
    bounds: Option<(ScalarValue, ScalarValue)>,
}

impl<'a> FileStatistics<'a> {
    /// Only the first `indexed` of the columns in the file get statistics, and of those none that is nested.
    pub fn new(layout: &'a Layout, indexed: usize) -> Self {
        let stored = (0..layout.columns.len()).filter(|at| !layout.partitioned_by.contains(at)).take(indexed);
        let plain = stored.filter(|&at| !layout.columns[at].ty.is_nested());
        Self { layout, rows: 0, columns: plain.map(|at| ColumnStatistics { at, nulls: 0, bounds: None }).collect() }
    }

    /// Takes an array for each of the table's columns.
    pub fn add(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.rows += arrays[0].len() as u64;
        for column in &mut self.columns {
            let array = &arrays[column.at];
            column.nulls += array.logical_null_count();
            let ty = &self.layout.columns[column.at].ty;
            if array.logical_null_count() < array.len() && (ty.is_numeric() || ty.is_string() || ty.is_datetime()) {
                let (least, greatest) = (min_batch(array)?, max_batch(array)?);
                let (before_least, before_greatest) = column.bounds.take().unzip();
                let least = before_least.filter(|before| *before <= least).unwrap_or(least);
                column.bounds = Some((least, before_greatest.filter(|before| *before >= greatest).unwrap_or(greatest)));
            }
        }
        Ok(())
    }

    /// The JSON is put together here, since a decimal must keep all its digits.
    pub fn to_json(&self) -> Result<String> {
        let [mut minima, mut maxima, mut nulls] = [const { Vec::new() }; 3];
        for column in &self.columns {
            let name = json!(self.layout.physical_names[column.at]);
            nulls.push(format!("{name}:{}", column.nulls));
            let Some((least, greatest)) = &column.bounds else { continue };
            let ty = &self.layout.columns[column.at].ty;
            if let Some((least, greatest)) =
                lower_bound(&value_of(least)?, ty).zip(upper_bound(&value_of(greatest)?, ty))
            {
                minima.push(format!("{name}:{least}"));
                maxima.push(format!("{name}:{greatest}"));
            }
        }
        let [minima, maxima, nulls] = [minima, maxima, nulls].map(|entries| entries.join(","));
        Ok(format!(
            r#"{{"numRecords":{},"minValues":{{{minima}}},"maxValues":{{{maxima}}},"nullCount":{{{nulls}}}}}"#,
            self.rows
        ))
    }
}

/// `None` for a value that JSON, or other readers, cannot take: NaN, an infinity, or a year that has not four digits.
fn lower_bound(value: &Value<'_>, ty: &SparkType) -> Option<String> {
    let in_time = |micros: i64, pattern: &str| {
        let shown = time::clock(micros).ok()?.format(pattern).to_string();
        (shown.starts_with(|c: char| c.is_ascii_digit()) && !shown.starts_with("0000"))
            .then(|| json!(shown).to_string())
    };
    match (value, ty) {
        (Value::Text(text), _) => Some(json!(text.chars().take(MAX_CHARS).collect::<String>()).to_string()),
        (Value::Float(x), _) => x.is_finite().then(|| json!(x).to_string()),
        (Value::Int(days), SparkType::Date) => in_time(days.checked_mul(time::DAY)?, "%Y-%m-%d"),
        (&Value::Int(micros), SparkType::Timestamp) => in_time(micros, "%Y-%m-%dT%H:%M:%S%.3fZ"),
        (&Value::Int(micros), SparkType::TimestampNtz) => in_time(micros, "%Y-%m-%dT%H:%M:%S%.3f"),
        _ => text::show(value, ty, Zone::UTC).ok().map(String::from),
    }
}

fn upper_bound(value: &Value<'_>, ty: &SparkType) -> Option<String> {
    match value {
        Value::Text(text) => {
            // The greatest character in the place of a smaller one is above all that starts in the same way.
            let cut = text.char_indices().skip(MAX_CHARS).find(|&(_, c)| c < char::MAX);
            Some(json!(cut.map_or(text.to_string(), |(end, _)| format!("{}{}", &text[..end], char::MAX))).to_string())
        }
        Value::Int(micros) if ty.is_timestamp() => lower_bound(&Value::Int(micros.checked_add(999)?), ty),
        _ => lower_bound(value, ty),
    }
}
