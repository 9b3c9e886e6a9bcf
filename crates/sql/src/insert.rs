//! `INSERT`: which column gets what.

use std::sync::Arc;

use firesteel_analyzer::Fill;
use firesteel_plan::{Expr, Insert, InsertTarget, Options, Relation, TableName};
use firesteel_tables::{CatalogEntry, TableDefinition, TableSpec, TableType, WriteMode, as_nullable};
use firesteel_types::{ErrorClass, Field, SparkError, Value, error, refuse, same_name};

use crate::Session;
use crate::ddl::format;
use crate::exec_error::Result;
use crate::resolver::Resolver;
use crate::stage::QueryContext;
use crate::write::NewRows;

/// For each column of a table, the value that a `PARTITION` clause gives it.
type FixedValues = Vec<Option<Value<'static>>>;

impl Session {
    pub(crate) fn insert(&self, insert: &Insert, context: &Arc<QueryContext>) -> Result<()> {
        let (name, partition, listed, by_name) = match &insert.target {
            InsertTarget::Table { name, partition, columns, by_name } => (name, partition, columns, *by_name),
            InsertTarget::Directory(path, options) => {
                return self.overwrite_folder(path, options, &insert.query, context);
            }
        };
        let (id, CatalogEntry::Table(stored)) = self.catalog.find(name)? else {
            return Err(error!(ExpectedTable, "{name} is a view, so it cannot be written to")
                .with("viewName", name)
                .into());
        };
        let table = self.catalog.pins.table(&id, &stored)?;
        let definition = table.definition();
        let fixed = self.fixed_values(name, definition, partition, context)?;
        let fills = |given: &[&str]| {
            let names = if by_name { given.to_vec() } else { listed.iter().map(String::as_str).collect() };
            fills(&definition.columns, &fixed, &names, given.len(), by_name)
                .map_err(|error| error.with("tableName", name))
        };
        let (rows, reads) = Resolver::new(&self.catalog, context).analyze(|analyzer| {
            analyzer.analyze_insert(&insert.query, &definition.columns, context.settings.store_assignment, fills)
        })?;
        let mode = match insert.overwrites {
            true => WriteMode::Overwrite(definition.partitioned_by.iter().map(|&at| fixed[at].clone()).collect()),
            false => WriteMode::Append,
        };
        self.write_to_table(&id, &*table, mode, Some(NewRows { rows, reads }), &|| Ok(()), context)
    }

    fn overwrite_folder(
        &self,
        path: &str,
        options: &Options,
        query: &Relation,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let (rows, reads) = Resolver::new(&self.catalog, context).analyze(|analyzer| analyzer.analyze(query))?;
        let spec = TableSpec {
            path: path.to_owned(),
            format: format(options, context)?,
            table_type: TableType::External,
            columns: as_nullable(&rows.fields),
            partitioned_by: Vec::new(),
        };
        self.write(&*spec.declare()?, WriteMode::Replace, Some(NewRows { rows, reads }), None, context)
    }

    pub(crate) fn fixed_values(
        &self,
        name: &TableName,
        table: &TableDefinition,
        partition: &[(String, Option<Expr>)],
        context: &Arc<QueryContext>,
    ) -> Result<FixedValues> {
        let policy = context.settings.store_assignment;
        let mut fixed = vec![None; table.columns.len()];
        for (column, written) in partition {
            let Some(&at) = table.partitioned_by.iter().find(|&&at| same_name(&table.columns[at].name, column)) else {
                refuse!(PartitionsNotFound, "{name} is not partitioned by {column}");
            };
            if partition.iter().filter(|(other, _)| same_name(other, column)).count() > 1 {
                refuse!(InvalidPartitionSpec, "the partition column {column} is named twice");
            }
            let value = |written| {
                self.analyze(context, |mut analyzer| analyzer.partition_value(written, &table.columns[at], policy))
            };
            fixed[at] = written.as_ref().map(value).transpose()?;
            // An empty value's folder would be that of NULL.
            if matches!(&fixed[at], Some(Value::Text(text)) if text.is_empty()) {
                refuse!(
                    InvalidPartitionSpec,
                    "the value for the partition column {column} is empty; check that no variable in it is empty"
                );
            }
        }
        Ok(fixed)
    }
}

/// How each of a table's columns is filled by a query of `width` columns, which go to `names` if there are any.
fn fills(
    columns: &[Field],
    fixed: &FixedValues,
    names: &[&str],
    width: usize,
    by_name: bool,
) -> Result<Vec<Fill>, SparkError> {
    let open: Vec<_> = columns
        .iter()
        .zip(fixed)
        .filter(|(_, value)| value.is_none())
        .map(|(column, _)| column.name.as_str())
        .collect();
    let names = if names.is_empty() { &open } else { names };
    for (at, name) in names.iter().enumerate() {
        let is_in = |names: &[&str]| names.iter().any(|other| same_name(other, name));
        let class = match is_in(&open) {
            true if is_in(&names[..at]) => ErrorClass::ColumnAlreadyExists,
            true => continue,
            false if by_name => ErrorClass::InsertExtraColumns,
            false => ErrorClass::UnresolvedColumn,
        };
        return Err(error!("{name} is not one of the columns that are left to fill").of_class(class));
    }
    if names.len() != width {
        let class =
            if width < names.len() { ErrorClass::InsertTooFewColumns } else { ErrorClass::InsertTooManyColumns };
        let listed = names.join(", ");
        let error = error!("the query has {width} columns, but there are {} to fill: {listed}", names.len());
        return Err(error.of_class(class).with("tableColumns", listed));
    }
    let fill = |(column, value): (&Field, &Option<Value<'static>>)| match names
        .iter()
        .position(|name| same_name(name, &column.name))
    {
        Some(at) if by_name => Fill::Named(at),
        Some(at) => Fill::Column(at),
        None => Fill::Fixed(value.clone().unwrap_or_default()),
    };
    Ok(columns.iter().zip(fixed).map(fill).collect())
}
