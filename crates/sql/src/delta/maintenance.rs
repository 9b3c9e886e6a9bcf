//! `DESCRIBE HISTORY`, `DESCRIBE DETAIL`, `OPTIMIZE`, `RESTORE` and `VACUUM`.

use std::sync::Arc;

use firesteel_plan::{
    AsOf, Expr, ExprKind, Maintenance, OrderBy, Relation, RelationKind, SortKey, SortOrder, TableName,
};
use firesteel_tables::Table;
use firesteel_tables::delta::{DeltaFolder, DeltaTable, Metrics, Operation, Report};
use firesteel_types::{Value, refuse};

use super::path_in;
use crate::ddl::uri;
use crate::exec_error::Result;
use crate::stage::QueryContext;
use crate::{Rows, Session};

fn counts<const N: usize>(metrics: &Metrics, names: [&str; N]) -> Vec<Value<'static>> {
    names.iter().map(|name| Value::Int(metrics.get(*name).copied().unwrap_or(0) as i64)).collect()
}

impl Session {
    pub(crate) fn maintain(
        &self,
        name: &TableName,
        maintenance: &Maintenance,
        context: &Arc<QueryContext>,
    ) -> Result<Rows> {
        let statement = match maintenance {
            Maintenance::History(_) => "DESCRIBE HISTORY",
            Maintenance::Detail => "DESCRIBE DETAIL",
            Maintenance::Optimize { .. } => "OPTIMIZE",
            Maintenance::Restore(_) => "RESTORE",
            Maintenance::Vacuum { .. } => "VACUUM",
        };
        let table = self.delta_table(name, statement, context)?;
        let folder = DeltaFolder::open(&table.definition().path, &**context)?;
        let location = uri(folder.path())?;
        let report = match maintenance {
            Maintenance::History(limit) => folder.history(*limit)?,
            Maintenance::Detail if context.is_masked() => {
                refuse!("the definition is not shown, because a secret may be in it")
            }
            Maintenance::Detail => {
                let whole_name = path_in(name).is_none().then(|| self.catalog.find(name)).transpose()?;
                folder.detail(whole_name.map(|(id, _)| id.name().to_string()), location)?
            }
            Maintenance::Optimize { filter, order_by } => {
                let metrics = self.optimize(&table, filter.as_ref(), order_by, context)?;
                let row = vec![location.into(), Value::List(counts(&metrics, ["numAddedFiles", "numRemovedFiles"]))];
                Report::new("path STRING, metrics STRUCT<numFilesAdded: BIGINT, numFilesRemoved: BIGINT>", vec![row])?
            }
            Maintenance::Restore(as_of) => self.restore(&table, as_of, context)?,
            Maintenance::Vacuum { hours, is_dry } => {
                let files = folder.vacuum(*hours, *is_dry, &**context)?;
                let shown =
                    if *is_dry { files.iter().map(|file| uri(file)).collect::<Result<_>>()? } else { vec![location] };
                Report::new("path STRING", shown.into_iter().map(|path| vec![path.into()]).collect())?
            }
        };
        Ok(Rows::of(report.columns, report.rows)?.in_zone(context.semantics.zone))
    }

    /// With `order_by`, the rows are sorted by those columns in turn, and not along a Z-order curve.
    fn optimize(
        &self,
        table: &DeltaTable,
        filter: Option<&Expr>,
        order_by: &[Expr],
        context: &Arc<QueryContext>,
    ) -> Result<Metrics> {
        let own = table.definition();
        self.transact(&own.path, &table.options(), context, |transaction| {
            let filter = filter
                .map(|filter| self.analyze(context, |analyzer| analyzer.analyze_filter(filter, &own.columns)))
                .transpose()?;
            let arrange = |rows: Relation| {
                let partitions = own.partitioned_by.iter().map(|&at| Expr::from(ExprKind::Position(at)));
                let keys = partitions
                    .chain(order_by.iter().cloned())
                    .map(|expr| SortKey { expr, order: SortOrder::ASCENDING });
                if order_by.is_empty() {
                    rows
                } else {
                    RelationKind::Sort(Box::new(rows), OrderBy::Keys(keys.collect())).into()
                }
            };
            if let Some(rows) = transaction.compact(table, filter, !order_by.is_empty())? {
                self.copy_rows(transaction, rows, arrange, context)?;
            }
            Ok(Operation::optional("OPTIMIZE"))
        })
    }

    fn restore(&self, table: &DeltaTable, as_of: &AsOf, context: &Arc<QueryContext>) -> Result<Report> {
        let moment = self.analyze(context, |mut analyzer| analyzer.moment(as_of))?;
        let metrics = self.transact(&table.definition().path, &table.options(), context, |transaction| {
            Ok(transaction.restore(moment)?)
        })?;
        let columns = "table_size_after_restore BIGINT, num_of_files_after_restore BIGINT, num_removed_files BIGINT, \
            num_restored_files BIGINT, removed_files_size BIGINT, restored_files_size BIGINT";
        let names = [
            "tableSizeAfterRestore",
            "numOfFilesAfterRestore",
            "numRemovedFiles",
            "numRestoredFiles",
            "removedFilesSize",
            "restoredFilesSize",
        ];
        Ok(Report::new(columns, vec![counts(&metrics, names)])?)
    }
}
