//! A scan of a table, from DataFusion's plan to each task's files.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use firesteel_functions::python::needs_task;
use firesteel_runtime::{BlobId, Task};
use firesteel_tables::{FileScan, FileTask, Pushdown, ScanTask, Statistics, Table};
use firesteel_types::{Field, refuse};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::file_lists::FileLists;
use super::{Batches, Origin, QueryContext, Source, SourceExec, TableIdentity, partition_pruning, row_bytes};
use crate::exec_error::Result;

/// A table, as DataFusion sees it: its columns, and then its metadata columns.
pub struct TableScan {
    table: Arc<dyn Table>,
    /// A retry can analyse such a table, as it must to skip a write, but cannot read it.
    are_rows_gone: bool,
    schema: SchemaRef,
    context: Arc<QueryContext>,
    /// What has been guessed for some columns and filters. Each guess goes through all the table's files.
    guesses: Mutex<HashMap<Wanted, Option<Statistics>>>,
}

type Wanted = (Vec<String>, Vec<Expr>);

impl TableScan {
    pub fn new(table: Arc<dyn Table>, are_rows_gone: bool, context: Arc<QueryContext>) -> Self {
        let metadata_columns = table.metadata_columns();
        let fields: Vec<_> = table.definition().columns.iter().chain(&metadata_columns).map(Field::storage).collect();
        Self { table, are_rows_gone, schema: Arc::new(Schema::new(fields)), context, guesses: Mutex::default() }
    }

    pub(super) fn identity(&self) -> TableIdentity {
        TableIdentity::Address(Arc::as_ptr(&self.table).cast())
    }

    /// Whatever fails here fails again, and is reported, when the scan is planned.
    pub(super) fn statistics(&self, columns: &[&str], filters: &[Expr]) -> Option<Statistics> {
        let guess = || self.table.plan_scan(filters, &*self.context).ok()?.statistics(self.table.definition(), columns);
        let wanted = (columns.iter().map(|&name| name.to_owned()).collect(), filters.to_vec());
        self.guesses.lock().entry(wanted).or_insert_with(guess).clone()
    }

    fn plan(&self, projection: Option<&[usize]>, filters: &[Expr]) -> Result<SourceExec> {
        let definition = self.table.definition();
        if self.are_rows_gone {
            refuse!(
                "cannot read {}: an earlier attempt of this run went on to delete or replace its rows, so those that \
                 it had at this point are gone; look at what the run has written, and start a new one",
                definition.path
            );
        }
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => Arc::clone(&self.schema),
        };
        let mut plan = self.table.plan_scan(filters, &*self.context)?;
        if plan.tasks.is_empty() {
            plan.tasks.push(ScanTask::default());
        }
        let whole_row = row_bytes(&Schema::new(&self.schema.fields()[..definition.columns.len()]));
        let (hints, files): (Vec<_>, Vec<_>) = plan.tasks.into_iter().map(|task| (task.hints, task.files)).unzip();
        let origin = Origin {
            label: format!("Scan {} ({} of {} files)", definition.path, plan.files_read, plan.files),
            tasks: hints.len(),
            bytes: (plan.bytes as f64 * row_bytes(&schema) as f64 / whole_row as f64) as u64,
            hints,
            ..Origin::default()
        };
        let files = Files { scan: Arc::new(plan.scan), lists: self.file_lists(files)? };
        Ok(SourceExec::new(schema, Source::Files(files), origin))
    }

    fn file_lists(&self, tasks: Vec<Vec<FileTask>>) -> Result<FileLists> {
        let (lists, lease) = FileLists::new(tasks, &self.context.driver)?;
        lease.into_iter().for_each(|lease| self.context.keep(lease));
        Ok(lists)
    }
}

impl fmt::Debug for TableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let definition = self.table.definition();
        let options = definition.format.as_given().0.pairs.iter().map(|pair| (&pair.key, &pair.value));
        f.debug_map().entry(&"path", &definition.path).entries(options).finish()
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.table.uses_filters() && !needs_task(filter) {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.plan(projection, filters)?))
    }
}

/// The files that the tasks of a scan read.
#[derive(Debug, Serialize, Deserialize)]
pub struct Files {
    pub(super) scan: Arc<FileScan>,
    lists: FileLists,
}

impl Files {
    pub fn tasks(&self) -> usize {
        self.lists.tasks()
    }

    /// The blob that has a task's files, unless those go with the stage.
    pub fn list_on_driver(&self, number: usize) -> Option<BlobId> {
        self.lists.blob(number)
    }

    /// One task's rows.
    pub fn read(&self, number: usize, schema: SchemaRef, pushdown: Pushdown, task: Task) -> Result<Batches> {
        let files = self.lists.get(number, &task)?;
        let files = partition_pruning::prune(&self.scan, files, &schema, pushdown.bounds.as_ref())?;
        Ok(Box::new(Arc::clone(&self.scan).read_all(files, schema, pushdown, task).map(|batch| Ok(batch?))))
    }
}
