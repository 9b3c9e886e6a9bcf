//! `product`, which DataFrames have.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::error::Result;

use super::mergeable::Mergeable;

#[derive(Clone, Copy, Debug)]
pub struct Product;

impl Mergeable for Product {
    type Input = Float64Type;
    /// `None` until there is a value.
    type State = Option<f64>;

    fn add(&self, product: &mut Option<f64>, value: f64) {
        *product.get_or_insert(1.0) *= value;
    }

    fn encode(product: &Option<f64>, numbers: &mut Vec<f64>) {
        numbers.extend(product);
    }

    fn merge(&self, product: &mut Option<f64>, encoded: &[f64]) {
        encoded.iter().for_each(|&other| self.add(product, other));
    }

    fn evaluate(&self, products: &mut [Option<f64>], _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(products.iter().collect::<Float64Array>()))
    }

    fn heap_bytes(_: &Option<f64>) -> usize {
        0
    }
}
