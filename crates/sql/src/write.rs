//! Writes a query's rows to a table, for `INSERT` and `CREATE TABLE ... AS`.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::expressions::Column;
use firesteel_analyzer::Analyzed;
use firesteel_runtime::codec;
use firesteel_storage::files::canonical;
use firesteel_storage::output::{Protected, StagedFile};
use firesteel_tables::{FileWriter, Table, Write, WriteJob, WriteMode};

use crate::Session;
use crate::definitions::database_folder;
use crate::exec_error::Result;
use crate::optimizer::Rules;
use crate::pins::Reads;
use crate::plan::{PhysicalPlan, Planner, sorted_by};
use crate::stage::{QueryContext, Sink};

impl Session {
    /// `rows` has the table's columns, and `reads` is what they come from.
    pub(crate) fn write(
        &self,
        table: &dyn Table,
        mode: WriteMode,
        rows: Analyzed,
        reads: Reads,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let job: WriteJob<'_> = Box::new(|writer| Ok(run_job(&table.definition().path, rows, writer, context)?));
        let write = Write { mode, job: Some(job), inputs: reads.listings, protected: self.protected(context)? };
        self.publish(table, write, context)
    }

    /// Makes a table's folder, or with [`WriteMode::Replace`] empties it.
    pub(crate) fn write_no_rows(&self, table: &dyn Table, mode: WriteMode, context: &QueryContext) -> Result<()> {
        self.publish(table, Write { mode, job: None, inputs: Vec::new(), protected: self.protected(context)? }, context)
    }

    fn publish(&self, table: &dyn Table, write: Write<'_>, context: &QueryContext) -> Result<()> {
        table.write(write, context)?;
        self.refresh_folder(&canonical(&table.definition().path)?)
    }

    /// The folders that hold many tables.
    fn protected(&self, context: &QueryContext) -> Result<Vec<Protected>> {
        let warehouse = context.settings.warehouse.iter().map(|folder| Protected::new(folder, "the warehouse"));
        let databases = self.catalog.catalog.databases()?.into_iter().map(|database| {
            Protected::new(
                &database_folder(&database, context)?,
                &format!("the folder of the database {}", database.name),
            )
        });
        Ok(warehouse.chain(databases).flatten().collect())
    }
}

/// Runs a query whose last stage gives its rows to `writer`.
fn run_job(path: &str, rows: Analyzed, writer: FileWriter, context: &Arc<QueryContext>) -> Result<Vec<StagedFile>> {
    let planner = Planner::new(context, &rows.broadcast);
    let mut fragment = planner.prepare(rows.plan, Rules::All)?;
    if !writer.partitioned_by.is_empty() {
        let schema = fragment.schema();
        let key = |&at: &usize| (Arc::new(Column::new(schema.field(at).name(), at)) as _, SortOptions::default());
        // The sort is stable, so it keeps any order that the query asked for.
        fragment = fragment.map(|plan: PhysicalPlan| sorted_by(plan, writer.partitioned_by.iter().map(key)))?;
    }
    let title = format!("write to {path}");
    let mut files = Vec::new();
    for result in context.wait(planner.run_into(&title, &fragment.branches, Sink::Files(Box::new(writer))))? {
        files.extend(codec::decode::<Vec<StagedFile>>(&result)?);
    }
    Ok(files)
}
