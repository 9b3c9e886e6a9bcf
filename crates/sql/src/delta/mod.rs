//! The statements on Delta tables. Each starts a transaction, runs jobs that write files, and commits.

mod create;
mod maintenance;
mod merge;
mod write;

use std::sync::Arc;

use bytes::Bytes;
use firesteel_analyzer::{Analyzed, Fill, RowRules};
use firesteel_plan::{Expr, Relation, TableName};
use firesteel_syntax::parse_expression;
use firesteel_tables::delta::{
    Begun, DataWriter, DeltaFolder, DeltaOptions, DeltaTable, Metrics, Operation, Transaction, WriterInput,
};
use firesteel_tables::{
    CatalogEntry, Table, TableDefinition, TableFormat, TableSpec, TableType, as_nullable, defaults,
};
use firesteel_types::{ErrorClass, Field, error, position, refuse};

use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::held::Held;
use crate::resolver::Resolver;
use crate::stage::{QueryContext, Sink};
use crate::write::run_job;
pub use create::NewDeltaTable;

/// The definition of the Delta table in a folder.
pub fn at_path(path: &str, table_type: TableType) -> TableDefinition {
    let format = TableFormat::Delta(DeltaOptions::default());
    DeltaTable::definition_at(&TableSpec {
        path: path.to_owned(),
        format,
        table_type,
        columns: Vec::new(),
        partitioned_by: Vec::new(),
    })
}

/// The path in a name such as ``delta.`/data/sales` ``.
pub fn path_in(name: &TableName) -> Option<&str> {
    let is_path = name.database.as_ref().is_some_and(|format| format.eq_ignore_ascii_case(DeltaOptions::FORMAT))
        && name.table.contains('/');
    is_path.then_some(&name.table)
}

/// A condition that each new row must meet, and the error for one that does not.
struct Check {
    condition: Expr,
    violation: (ErrorClass, String),
}

/// What a transaction's table asks of new rows, and what its writer must know of that.
fn rules<'t>(
    transaction: &'t Transaction<'_>,
    own: Option<Check>,
    context: &QueryContext,
) -> Result<(RowRules<'t>, WriterInput)> {
    let mut checks = Vec::from_iter(own);
    for (name, sql) in transaction.constraints()? {
        let condition = parse_expression(&sql)
            .map_err(|cause| error!(Unsupported, "the table's constraint {name} cannot be checked: {cause}"))?;
        checks.push(Check {
            condition,
            violation: (ErrorClass::DeltaConstraintViolated, format!("a row breaks the constraint {name}: {sql}")),
        });
    }
    let (checks, violations) = checks.into_iter().map(|check| (check.condition, check.violation)).unzip();
    let columns = transaction.columns()?;
    let defaults = columns.iter().map(defaults::of).collect::<Result<_, _>>()?;
    let rules = RowRules { columns, defaults, policy: context.settings.store_assignment, checks, rebalance_by: None };
    Ok((rules, WriterInput { violations, ..WriterInput::default() }))
}

/// Each column from the query's of its name, or else from its default.
fn fills_by_name(columns: &[Field], given: &[&str]) -> Vec<Fill> {
    let given: Vec<_> = given.iter().map(|name| Field::new(*name, firesteel_types::SparkType::Void, true)).collect();
    columns.iter().map(|column| position(&given, &column.name).map_or(Fill::Default, Fill::Reshaped)).collect()
}

fn partition_names(table: &TableDefinition) -> Vec<String> {
    table.partition_columns().map(|column| column.name.clone()).collect()
}

/// Runs a query into a writer, and gives its tasks' results.
fn run(rows: Analyzed, writer: DataWriter, path: &str, context: &Arc<QueryContext>) -> Result<Vec<Bytes>> {
    let sort_keys = writer.sort_keys().to_vec();
    run_job(path, rows, &sort_keys, Sink::DeltaFiles(Box::new(writer)), context)
}

impl Session {
    /// The definition of the Delta table that a name or a path means. `None` if it means something else, or nothing.
    pub(crate) fn delta_definition(&self, name: &TableName) -> Result<Option<Arc<TableDefinition>>> {
        if let Some(path) = path_in(name) {
            return Ok(Some(Arc::new(at_path(path, TableType::External))));
        }
        let found = self.catalog.find_if(name, true)?;
        Ok(found.and_then(|(_, entry)| entry.table().filter(|table| table.format.is_delta()).cloned()))
    }

    /// The table that a statement is about, which only Delta tables have.
    fn delta_table(&self, name: &TableName, statement: &str, context: &QueryContext) -> Result<DeltaTable> {
        let Some(definition) = self.delta_definition(name)? else {
            match self.catalog.find(name)?.1.table() {
                Some(table) => refuse!(
                    Unsupported,
                    "{statement} is supported only for Delta tables, and {name} is in the format {}",
                    table.format.as_given().0.format
                ),
                None => {
                    refuse!(ExpectedTable, "{name} is a view; {statement} needs the name or the path of a Delta table")
                }
            }
        };
        Ok(DeltaTable::open(&definition, context)?)
    }

    /// What a name or a path stands for. A Delta table has the columns and the properties that are in its log.
    pub(crate) fn find_current(
        &self,
        name: &TableName,
        context: &QueryContext,
    ) -> Result<(Option<EntryId>, CatalogEntry)> {
        let (id, entry) = match path_in(name) {
            Some(path) => (None, CatalogEntry::Table(Arc::new(at_path(path, TableType::External)))),
            None => self.catalog.find(name).map(|(id, entry)| (Some(id), entry))?,
        };
        match entry.table().filter(|table| table.format.is_delta()) {
            Some(stored) => Ok((id, CatalogEntry::Table(Arc::new(stored.open(context)?.definition().clone())))),
            None => Ok((id, entry)),
        }
    }

    /// Makes one change to the table in a folder, unless it has been made before, and gives its metrics. `change` says
    /// what the history is to show.
    fn transact(
        &self,
        path: &str,
        options: &DeltaOptions,
        context: &QueryContext,
        change: impl FnOnce(&mut Transaction<'_>) -> Result<Operation>,
    ) -> Result<Metrics> {
        let folder = DeltaFolder::open(path, context)?;
        if self.catalog.catalog().is_replaced_ahead(path)? {
            refuse!(
                "cannot write to {path}: an earlier attempt of this run went on to drop its table; start a new run"
            );
        }
        let protected = if folder.has_table() { Vec::new() } else { self.protected(context)? };
        let mut transaction = match folder.begin(options, &protected, context)? {
            Begun::New(transaction) => transaction,
            Begun::Committed(metrics) => return Ok(metrics),
        };
        let operation = change(&mut transaction)?;
        context.cancellation.check()?;
        let metrics = transaction.commit(operation)?;
        self.refresh_folder(folder.path())?;
        Ok(metrics)
    }

    /// Writes rows that the table has had all along, and so need no check. `arrange` may put them in another order.
    fn copy_rows(
        &self,
        transaction: &mut Transaction<'_>,
        rows: DeltaTable,
        arrange: impl FnOnce(Relation) -> Relation,
        context: &Arc<QueryContext>,
    ) -> Result<u64> {
        let path = rows.definition().path.clone();
        let query = arrange(Held::Table(Arc::new(rows)).into_relation(0, Default::default()));
        let plain = |column: Field| Field { ty: column.ty.without_lengths(), ..column };
        let columns: Vec<_> = as_nullable(transaction.columns()?).into_iter().map(plain).collect();
        let rules = RowRules::plain(&columns, firesteel_types::StorePolicy::Ansi);
        let (rows, _) = Resolver::new(&self.catalog, context)
            .analyze(|analyzer| analyzer.analyze_insert(&query, &rules, |given| Ok(fills_by_name(&columns, given))))?;
        let writer = transaction.writer(WriterInput { is_grouped: true, ..WriterInput::default() })?;
        Ok(transaction.add_files(&run(rows, writer, &path, context)?)?)
    }
}
