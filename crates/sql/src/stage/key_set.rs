//! The set of one side's join keys, which lets the other side drop most rows that have no match.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, max, min};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type, Int64Type};
use datafusion::error::Result as Executed;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use firesteel_runtime::{BlobId, BroadcastSource, TaskError};
use serde::{Deserialize, Serialize};

use super::Batches;
use super::shuffle::{SEED, hashes};
use crate::exec_error::{ExecError, Result};

/// A word then holds a Poisson number of keys, with a mean of 64 / 12, and each sets four bits at random. So the chance
/// that another key finds all four of its own set, and passes, is 1.2%.
const BITS_PER_KEY: usize = 12;
/// Integers get a bit for each value in their range if that takes no more than this, or than a Bloom filter would.
const SMALL_BITMAP_BITS: u64 = 1 << 21;

/// The part of a key's hash that the filter uses.
type Fingerprint = u32;

fn fingerprints(keys: &[ArrayRef], rows: usize) -> Result<impl Iterator<Item = Fingerprint>> {
    Ok(hashes(keys, rows, SEED)?
        .into_iter()
        .map(|hash| (hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as Fingerprint))
}

/// The one word that a key is in, and its bits there.
fn place(fingerprint: Fingerprint, words: usize) -> (usize, u64) {
    let mixed = u64::from(fingerprint).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bits = [40, 46, 52, 58].into_iter().fold(0, |bits, shift| bits | 1 << (mixed >> shift & 63));
    (((u64::from(fingerprint) * words as u64) >> 32) as usize, bits)
}

#[derive(Serialize, Deserialize)]
pub enum KeySet {
    /// One integer key, with a bit for each value from `least` on.
    Bitmap {
        least: i64,
        words: Vec<u64>,
    },
    Bloom(Vec<u64>),
}

impl KeySet {
    /// What the driver receives for each key of a Bloom filter.
    pub const KEY_BYTES: u64 = size_of::<Fingerprint>() as u64;

    /// What a task sends the driver of rows whose columns are the keys.
    pub(super) fn report(batches: Batches) -> Result<Bytes> {
        let mut report = Vec::new();
        for rows in batches {
            let rows = rows?;
            report.extend(fingerprints(rows.columns(), rows.num_rows())?.flat_map(Fingerprint::to_le_bytes));
        }
        Ok(report.into())
    }

    pub fn of_reports(reports: &[Bytes]) -> Self {
        let all = reports.iter().flat_map(|report| report.as_chunks().0).copied().map(Fingerprint::from_le_bytes);
        Self::bloom(all.clone().count(), all)
    }

    /// The set of some keys, for a join in which NULL matches nothing.
    pub fn of_keys(keys: &[ArrayRef]) -> Result<Self> {
        if let [key] = keys
            && matches!(key.data_type(), DataType::Int32 | DataType::Int64)
            && let Some(bitmap) = Self::bitmap(cast(key, &DataType::Int64)?.as_primitive())
        {
            return Ok(bitmap);
        }
        let rows = keys.first().map_or(0, |key| key.len());
        Ok(Self::bloom(rows, fingerprints(keys, rows)?))
    }

    fn bloom(count: usize, fingerprints: impl Iterator<Item = Fingerprint>) -> Self {
        let mut words = vec![0; 1 + count * BITS_PER_KEY / 64];
        for fingerprint in fingerprints {
            let (word, bits) = place(fingerprint, words.len());
            words[word] |= bits;
        }
        Self::Bloom(words)
    }

    fn bitmap(keys: &Int64Array) -> Option<Self> {
        let least = min(keys)?;
        let spread = max(keys)?.abs_diff(least);
        if spread >= SMALL_BITMAP_BITS.max((keys.len() * BITS_PER_KEY) as u64) {
            return None;
        }
        let mut words = vec![0; spread as usize / 64 + 1];
        for bit in keys.iter().flatten().map(|key| key.abs_diff(least)) {
            words[bit as usize / 64] |= 1 << (bit % 64);
        }
        Some(Self::Bitmap { least, words })
    }

    /// It is true for every key in the set, and for few others.
    fn may_have(&self, keys: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        match self {
            Self::Bitmap { least, words } => {
                let has = |key: i64| {
                    let bit = key.wrapping_sub(*least).cast_unsigned();
                    words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
                };
                let found = match keys[0].as_primitive_opt::<Int32Type>() {
                    Some(narrow) => BooleanArray::from_unary(narrow, |key| has(key.into())),
                    None => {
                        BooleanArray::from_unary(cast(&keys[0], &DataType::Int64)?.as_primitive::<Int64Type>(), has)
                    }
                };
                Ok(found.into_parts().0)
            }
            Self::Bloom(words) => {
                let fingerprints: Vec<Fingerprint> = fingerprints(keys, rows)?.collect();
                Ok(BooleanBuffer::collect_bool(rows, |row| {
                    let (word, bits) = place(fingerprints[row], words.len());
                    words[word] & bits == bits
                }))
            }
        }
    }
}

/// The function that asks a broadcast [`KeySet`] about its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MayMatch {
    pub set: BlobId,
    signature: Signature,
}

impl MayMatch {
    pub const NAME: &str = "may_match";

    pub fn new(set: BlobId) -> Self {
        Self { set, signature: Signature::variadic_any(Volatility::Stable) }
    }

    pub fn condition(&self, keys: Vec<Arc<dyn PhysicalExpr>>) -> Arc<dyn PhysicalExpr> {
        let function = ScalarUDF::from(self.clone());
        let result = Field::new(Self::NAME, DataType::Boolean, false);
        Arc::new(ScalarFunctionExpr::new(Self::NAME, function.into(), keys, result.into(), Arc::default()))
    }

    fn passes(&self, keys: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let broadcasts = BroadcastSource::current().ok_or(ExecError::Task(TaskError::Killed))?;
        broadcasts.get::<KeySet>(self.set)?.may_have(keys, rows)
    }
}

impl ScalarUDFImpl for MayMatch {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Executed<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Executed<ColumnarValue> {
        let keys: Vec<_> = call.args.iter().map(|key| key.to_array(call.number_rows)).collect::<Executed<_>>()?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(self.passes(&keys, call.number_rows)?, None))))
    }
}
