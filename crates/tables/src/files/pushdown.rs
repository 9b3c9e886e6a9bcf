//! What the operators above a scan tell it, so that it can read less.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::physical_plan::PhysicalExpr;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The rows and the columns that are wanted of a scan. Expressions refer to the columns of its output.
#[derive(Clone, Default)]
pub struct Pushdown {
    /// Row groups, stripes and pages in which no row can pass this may be left out.
    pub bounds: Option<Arc<dyn PhysicalExpr>>,
    /// Conditions on single rows. They may read only columns that [`FileScan::can_filter_by`](super::FileScan::can_filter_by).
    pub terms: Vec<FilterTerm>,
    /// How each column is used above the scan. One that is not listed is used whole.
    pub usage: Vec<ColumnUsage>,
}

/// A condition that no value can make fail. A reader may test it in any order, and on values of rows that it drops.
#[derive(Clone)]
pub struct FilterTerm {
    /// The condition.
    pub condition: Arc<dyn PhysicalExpr>,
    /// If so, the scan gives only rows for which it is true. If not, it may drop those for which it is false.
    pub is_exact: bool,
    /// What to report if it fails all the same, as when a broadcast cannot be fetched.
    pub explain: fn(DataFusionError) -> Error,
}

/// How much of a value is looked at. A reader may give NULLs for the rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnUsage {
    /// Nothing of it.
    Unused,
    /// Whether a struct is NULL, and its fields at these positions. For an array, that of each of its structs.
    Fields(BTreeMap<usize, ColumnUsage>),
    /// All of it.
    Whole,
}

impl ColumnUsage {
    /// Adds another use of the same value.
    pub fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Whole, _) | (_, Self::Unused) => {}
            (Self::Fields(fields), Self::Fields(others)) => {
                others.into_iter().for_each(|(at, usage)| fields.entry(at).or_insert(Self::Unused).add(usage));
            }
            (this, other) => *this = other,
        }
    }
}
