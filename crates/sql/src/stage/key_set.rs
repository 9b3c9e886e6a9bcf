//! A Bloom filter of one side's join keys, which lets the other side drop most rows that have no match.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::error::Result as Executed;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use firesteel_runtime::{BlobId, BroadcastSource, TaskError};

use super::Batches;
use super::shuffle::{SEED, hashes};
use crate::exec_error::{ExecError, Result};

/// A word then holds a Poisson number of keys, with a mean of 64 / 12, and each sets four bits at random. So the chance
/// that another key finds all four of its own set, and passes, is 1.2%.
const BITS_PER_KEY: usize = 12;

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

/// The function that asks a broadcast filter about its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BloomFilter {
    pub words: BlobId,
    signature: Signature,
}

impl BloomFilter {
    pub const NAME: &str = "may_match";
    /// What the driver receives for each key.
    pub const KEY_BYTES: u64 = size_of::<Fingerprint>() as u64;

    pub fn new(words: BlobId) -> Self {
        Self { words, signature: Signature::variadic_any(Volatility::Stable) }
    }

    /// What a task sends the driver of rows whose columns are the keys.
    pub(super) fn report(batches: Batches) -> Result<Bytes> {
        let mut report = Vec::new();
        for rows in batches {
            let rows = rows?;
            report.extend(fingerprints(rows.columns(), rows.num_rows())?.flat_map(Fingerprint::to_le_bytes));
        }
        Ok(report.into())
    }

    /// The filter of all the keys in some reports.
    pub fn build(reports: &[Bytes]) -> Vec<u64> {
        let fingerprints =
            || reports.iter().flat_map(|report| report.as_chunks().0).copied().map(Fingerprint::from_le_bytes);
        let mut words = vec![0; 1 + fingerprints().count() * BITS_PER_KEY / 64];
        for fingerprint in fingerprints() {
            let (word, bits) = place(fingerprint, words.len());
            words[word] |= bits;
        }
        words
    }

    pub fn condition(&self, keys: Vec<Arc<dyn PhysicalExpr>>) -> Arc<dyn PhysicalExpr> {
        let function = ScalarUDF::from(self.clone());
        let result = Field::new(Self::NAME, DataType::Boolean, false);
        Arc::new(ScalarFunctionExpr::new(Self::NAME, function.into(), keys, result.into(), Arc::default()))
    }

    fn passes(&self, keys: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let words =
            BroadcastSource::current().ok_or(ExecError::Task(TaskError::Killed))?.get::<Vec<u64>>(self.words)?;
        let fingerprints: Vec<Fingerprint> = fingerprints(keys, rows)?.collect();
        Ok(BooleanBuffer::collect_bool(rows, |row| {
            let (word, bits) = place(fingerprints[row], words.len());
            words[word] & bits == bits
        }))
    }
}

impl ScalarUDFImpl for BloomFilter {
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
