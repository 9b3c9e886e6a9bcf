//! Rows that are not in files, as a table of DataFusion's.

use std::fmt::{self, Debug};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, TableSource, TableType};
use firesteel_tables::Statistics;

use super::TableIdentity;
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;

/// Rows that are read whole, whatever the filters above them.
pub trait LeafTable: Debug + Send + Sync + 'static {
    fn schema(&self) -> SchemaRef;

    /// A plan that gives the columns at these positions.
    fn plan(&self, columns: Vec<usize>) -> Result<PhysicalPlan>;

    /// A guess at the rows, with all their columns.
    fn statistics(&self) -> Option<Statistics> {
        None
    }

    fn identity(&self) -> TableIdentity {
        TableIdentity::Address(std::ptr::from_ref(self).cast())
    }
}

pub fn table_source(table: Arc<dyn LeafTable>) -> Arc<dyn TableSource> {
    provider_as_source(Arc::new(Provider(table)))
}

pub(super) struct Provider(pub Arc<dyn LeafTable>);

impl Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<PhysicalPlan> {
        let all = || (0..self.schema().fields().len()).collect();
        Ok(self.0.plan(projection.map_or_else(all, <[usize]>::to_vec))?)
    }
}
