//! Guesses from a column's first values whether a dictionary of it would overflow. The writer fills a dictionary to its
//! limit before it gives up, which takes time and leaves the file larger.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::HashSet;

const SAMPLE_ROWS: usize = 4096;

/// Whether the distinct values of a column that starts so are likely to take more than `limit` bytes.
pub fn outgrows_dictionary(start: &dyn Array, limit: usize) -> bool {
    let sample = start.slice(0, start.len().min(SAMPLE_ROWS));
    let data = sample.to_data();
    let values: Vec<&[u8]> = match (sample.data_type(), sample.data_type().primitive_width()) {
        (DataType::Utf8, _) => sample.as_string::<i32>().iter().flatten().map(str::as_bytes).collect(),
        (DataType::Binary, _) => sample.as_binary::<i32>().iter().flatten().collect(),
        (_, Some(width)) => {
            let all = data.buffers()[0][data.offset() * width..].chunks_exact(width).take(data.len());
            all.enumerate().filter(|&(row, _)| data.is_valid(row)).map(|(_, value)| value).collect()
        }
        _ => return false,
    };
    // Among n values that are drawn from d, about n² / 2d are repeats. This many are expected if the d just fit.
    let bytes: usize = values.iter().map(|value| value.len()).sum();
    let mut repeats_left = (values.len() * bytes / (2 * limit)).min(values.len() / 8);
    let mut seen = HashSet::with_capacity(values.len());
    for value in values {
        if repeats_left == 0 {
            break;
        }
        repeats_left -= usize::from(!seen.insert(value));
    }
    repeats_left > 0
}
