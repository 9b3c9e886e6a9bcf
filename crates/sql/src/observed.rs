//! The metrics that `observe` asks for.

use std::sync::Arc;

use firesteel_analyzer::Analyzed;
use firesteel_types::column::Reader;
use firesteel_types::{Field, Value};

use crate::exec_error::Result;
use crate::optimizer::Rules;
use crate::plan::Planner;
use crate::stage::{Pages, QueryContext};

/// The aggregates of one observation.
#[derive(Clone, Debug)]
pub struct Observed {
    /// The observation's name.
    pub name: String,
    /// Each aggregate's name and type, and its value.
    pub metrics: Vec<(Field, Value<'static>)>,
}

impl Observed {
    /// Runs a query of one row.
    pub(crate) fn compute(name: &str, query: Analyzed, context: &Arc<QueryContext>) -> Result<Self> {
        let rows = Planner::new(context, &query.broadcast).prepare(query.plan, Rules::All)?;
        let mut pages = Pages::new(context, &rows.branches)?;
        pages.fill()?;
        let mut metrics = Vec::new();
        if let Some(batch) = pages.next()?.into_iter().flatten().find(|batch| batch.num_rows() > 0) {
            for (field, column) in query.fields.into_iter().zip(batch.columns()) {
                metrics.push((field, Reader::new(column)?.get(0).into_owned()));
            }
        }
        Ok(Self { name: name.to_owned(), metrics })
    }
}
