//! What the optimizer may ask of any table in a logical plan.

use std::sync::Arc;

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr;
use firesteel_tables::Statistics;

use super::leaf_table::Provider;
use super::{RangeTable, TableScan};

/// Within a statement, tables with the same identity have the same rows.
#[derive(PartialEq, Eq, Hash)]
pub enum TableIdentity {
    Address(*const ()),
    Range(RangeTable),
}

pub fn identity(scan: &logical_expr::TableScan) -> TableIdentity {
    let provider = source_as_provider(&scan.source).ok();
    if let Some(files) = provider.as_ref().and_then(|provider| provider.downcast_ref::<TableScan>()) {
        files.identity()
    } else if let Some(Provider(leaf)) = provider.as_ref().and_then(|provider| provider.downcast_ref()) {
        leaf.identity()
    } else {
        TableIdentity::Address(Arc::as_ptr(&scan.source).cast())
    }
}

/// A guess at the rows that a scan reads, with the columns that it gives.
pub fn statistics(scan: &logical_expr::TableScan) -> Option<Statistics> {
    let provider = source_as_provider(&scan.source).ok()?;
    if let Some(files) = provider.downcast_ref::<TableScan>() {
        let names: Vec<_> = scan.projected_schema.fields().iter().map(|field| field.name().as_str()).collect();
        return files.statistics(&names, &scan.filters);
    }
    let mut all = provider.downcast_ref::<Provider>()?.0.statistics()?;
    if let Some(kept) = &scan.projection {
        all.columns = kept.iter().map(|&at| all.columns.get(at).copied().flatten()).collect();
    }
    Some(all)
}
