//! Builds a join's runtime filter from the keys of its side that has run.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::{Accumulator, Operator};
use datafusion::physical_expr::conjunction;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, lit};
use datafusion::physical_plan::projection::ProjectionExec;
use firesteel_runtime::codec;

use super::fragment::key_columns;
use super::shuffled::Shuffled;
use super::{KeyExpr, Planner};
use crate::exec_error::Result;
use crate::stage::{self, KeySet, MayMatch, Sink};

/// What rows must meet if they are to have a match.
#[derive(Clone, Debug)]
pub struct RuntimeFilter {
    may_match: MayMatch,
    /// For each key, its least and greatest value, by which a scan skips row groups.
    bounds: Vec<Option<(ScalarValue, ScalarValue)>>,
}

/// Whether a key is a column, or a column in a wider type. Such a key is cheap, and cannot fail.
pub fn is_plain(key: &KeyExpr) -> bool {
    key.downcast_ref::<CastExpr>().map_or(key, CastExpr::expr).is::<Column>()
}

fn bounds(key: &ArrayRef) -> Result<Option<(ScalarValue, ScalarValue)>> {
    let ty = key.data_type();
    if key.null_count() == key.len() || !(ty.is_integer() || matches!(ty, DataType::Date32 | DataType::Timestamp(..))) {
        return Ok(None);
    }
    let (mut least, mut most) = (MinAccumulator::try_new(ty)?, MaxAccumulator::try_new(ty)?);
    least.update_batch(std::slice::from_ref(key))?;
    most.update_batch(std::slice::from_ref(key))?;
    Ok(Some((least.evaluate()?, most.evaluate()?)))
}

/// The values of each key, in all of some rows. If there are no rows, there are no arrays.
fn key_values(schema: &SchemaRef, blocks: &[Bytes], keys: &[KeyExpr]) -> Result<Vec<ArrayRef>> {
    let mut parts: Vec<Vec<ArrayRef>> = vec![Vec::new(); keys.len()];
    for batch in stage::decode_all(schema, blocks.to_vec())? {
        let batch = batch?;
        for (key, values) in keys.iter().zip(&mut parts) {
            values.push(key.evaluate(&batch)?.into_array(batch.num_rows())?);
        }
    }
    let whole = |values: &Vec<ArrayRef>| Ok(concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
    parts.iter().filter(|values| !values.is_empty()).map(whole).collect()
}

impl RuntimeFilter {
    /// The condition on the keys of the other side.
    pub fn condition(&self, keys: &[KeyExpr]) -> KeyExpr {
        let mut terms: Vec<KeyExpr> = Vec::new();
        for (key, bounds) in keys.iter().zip(&self.bounds) {
            if let Some((least, most)) = bounds.clone().filter(|_| is_plain(key)) {
                terms.push(Arc::new(BinaryExpr::new(Arc::clone(key), Operator::GtEq, lit(least))));
                terms.push(Arc::new(BinaryExpr::new(Arc::clone(key), Operator::LtEq, lit(most))));
            }
        }
        conjunction(terms.into_iter().chain([self.may_match.condition(keys.to_vec())]))
    }
}

impl Planner<'_> {
    /// The filter of a measured side's keys, unless the side has too many, or might have others if it ran again. Rows
    /// that the driver holds need no job. With `nulls_match`, a NULL is a key like any other.
    pub(super) async fn runtime_filter(
        &self,
        measured: &Shuffled,
        keys: &[KeyExpr],
        nulls_match: bool,
    ) -> Result<Option<RuntimeFilter>> {
        if !self.tuning.fits_bloom_filter(measured.sizes.total.rows) || measured.is_indeterminate() {
            return Ok(None);
        }
        let mut known_bounds = Vec::new();
        let set = match measured.on_driver.as_ref().filter(|_| !nulls_match && keys.iter().all(is_plain)) {
            Some(blocks) => {
                let values = key_values(&measured.schema, blocks, keys)?;
                known_bounds = values.iter().map(bounds).collect::<Result<_>>()?;
                KeySet::of_keys(&values)?
            }
            None => {
                let only_keys = |plan| Ok(Arc::new(ProjectionExec::try_new(key_columns(keys), plan)?) as _);
                let rows = self.read_coalesced(measured).map(only_keys)?;
                let title = "collect keys for a Bloom filter";
                KeySet::of_reports(&self.run_into(title, &rows.branches, Sink::BloomFilter).await?)
            }
        };
        let (blob, lease) = self.context().driver.new_broadcast(codec::encode(&set)?);
        self.context().keep(lease);
        Ok(Some(RuntimeFilter { may_match: MayMatch::new(blob), bounds: known_bounds }))
    }
}
