//! `INSERT`: which column gets what.

use std::borrow::Cow;
use std::sync::Arc;

use firesteel_analyzer::{Analyzed, Fill, RowRules};
use firesteel_plan::{Expr, ExprKind, Insert, InsertTarget, Options, Overwrite, Relation, RelationKind, TableName};
use firesteel_tables::{CatalogEntry, TableDefinition, TableSpec, TableType, WriteMode, as_nullable, defaults};
use firesteel_types::{ErrorClass, Field, SparkError, SparkType, Value, error, position, refuse, same_name};

use crate::Session;
use crate::catalog::EntryId;
use crate::ddl::format;
use crate::exec_error::Result;
use crate::pins::Reads;
use crate::resolver::Resolver;
use crate::stage::QueryContext;
use crate::write::NewRows;

/// For each column of a table, the value that a `PARTITION` clause gives it.
pub type FixedValues = Vec<Option<Value<'static>>>;

/// Where Delta finds a column by its name, it does the same for the fields of a struct.
pub fn by_shape(fills: Vec<Fill>) -> Vec<Fill> {
    fills.into_iter().map(|fill| if let Fill::Named(at) = fill { Fill::Reshaped(at) } else { fill }).collect()
}

impl Session {
    pub(crate) fn insert(&self, insert: &Insert, context: &Arc<QueryContext>) -> Result<()> {
        let name = match &insert.target {
            InsertTarget::Table { name, .. } => name,
            InsertTarget::Directory(path, options) => {
                return self.overwrite_folder(path, options, &insert.query, context);
            }
        };
        if let Some(table) = self.delta_definition(name)? {
            return self.insert_into_delta(insert, &table, context);
        }
        let (id, definition) = self.table_to_write(name)?;
        let (rows, reads, fixed) =
            self.rows_to_insert(insert, &definition, Resolver::new(&self.catalog, context), context)?;
        if let Some(options) = definition.format.database() {
            return self.insert_into_database(&id, (&definition, options), &insert.overwrite, rows, context);
        }
        let mode = match &insert.overwrite {
            Overwrite::Nothing => WriteMode::Append,
            // Spark passes over the option, and would replace every partition.
            Overwrite::AsConfigured
                if let Some(option) = insert.options.iter().find(|option| narrows_overwrite(&option.key)) =>
            {
                refuse!(
                    Unsupported,
                    "insertInto takes the option {} only for a Delta table; set spark.sql.sources.partitionOverwriteMode",
                    option.key
                )
            }
            Overwrite::AsConfigured => {
                WriteMode::Overwrite(definition.partitioned_by.iter().map(|&at| fixed[at].clone()).collect())
            }
            Overwrite::WrittenPartitions if !definition.partitioned_by.is_empty() => WriteMode::OverwriteWritten,
            Overwrite::Where(condition) if **condition != Expr::boolean(true) => {
                refuse!(
                    Unsupported,
                    "an overwrite by a condition is supported only for Delta tables, and {name} is not one"
                )
            }
            Overwrite::WrittenPartitions | Overwrite::Where(_) => WriteMode::Replace,
        };
        self.write_to_table(&id, &definition, mode, Some(NewRows::new(rows, reads)), &|| Ok(()), context)
    }

    pub(crate) fn table_to_write(&self, name: &TableName) -> Result<(EntryId, Arc<TableDefinition>)> {
        match self.catalog.find(name)? {
            (id, CatalogEntry::Table(definition)) => Ok((id, definition)),
            _ => {
                Err(error!(ExpectedTable, "{name} is a view, so it cannot be written to").with("viewName", name).into())
            }
        }
    }

    /// The query of an insert, with the columns of its table.
    pub(crate) fn rows_to_insert(
        &self,
        insert: &Insert,
        table: &TableDefinition,
        resolver: Resolver<'_>,
        context: &Arc<QueryContext>,
    ) -> Result<(Analyzed, Reads, FixedValues)> {
        let InsertTarget::Table { name, partition, columns: listed, by_name } = &insert.target else {
            refuse!(Internal, "a folder has no definition")
        };
        let columns = &table.columns;
        let fixed = self.fixed_values(name, table, partition, context)?;
        let fills = |given: &[&str]| {
            let fills =
                fills(columns, &fixed, listed, given, *by_name).map_err(|error| error.with("tableName", name))?;
            Ok(if table.format.is_delta() { by_shape(fills) } else { fills })
        };
        let defaults = columns.iter().map(defaults::of).collect::<Result<_, _>>()?;
        let rules = RowRules { defaults, ..RowRules::plain(columns, context.settings.store_assignment) };
        let query = with_defaults(&insert.query, columns, &fixed, listed)?;
        let (rows, reads) = resolver.analyze(|analyzer| analyzer.analyze_insert(&query, &rules, fills))?;
        Ok((rows, reads, fixed))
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
        self.write(spec.declare()?.definition(), WriteMode::Replace, Some(NewRows::new(rows, reads)), None, context)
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

fn narrows_overwrite(option: &str) -> bool {
    ["partitionOverwriteMode", "replaceWhere"].iter().any(|name| name.eq_ignore_ascii_case(option))
}

/// The names of the columns that no `PARTITION` clause has filled.
fn open_columns<'c>(columns: &'c [Field], fixed: &FixedValues) -> Vec<&'c str> {
    columns.iter().zip(fixed).filter(|(_, value)| value.is_none()).map(|(column, _)| column.name.as_str()).collect()
}

/// A query in which each `DEFAULT` among its `VALUES` is the default of the column that it goes to.
pub fn with_defaults<'q>(
    query: &'q Relation,
    columns: &[Field],
    fixed: &FixedValues,
    listed: &[String],
) -> Result<Cow<'q, Relation>> {
    let RelationKind::Values(rows) = &query.kind else { return Ok(Cow::Borrowed(query)) };
    if !rows.iter().flatten().any(Expr::is_default_keyword) {
        return Ok(Cow::Borrowed(query));
    }
    let names =
        if listed.is_empty() { open_columns(columns, fixed) } else { listed.iter().map(String::as_str).collect() };
    let mut rows = rows.clone();
    for (value, name) in
        rows.iter_mut().flat_map(|row| row.iter_mut().zip(&names)).filter(|(value, _)| value.is_default_keyword())
    {
        let Some(column) = position(columns, name).map(|at| &columns[at]) else { continue };
        let default = defaults::of(column)?.unwrap_or(ExprKind::Literal(Value::Null, SparkType::Void).into());
        value.kind = ExprKind::Cast { value: Box::new(default), to: column.ty.without_lengths(), is_try: false };
    }
    Ok(Cow::Owned(Relation { kind: RelationKind::Values(rows), origin: query.origin }))
}

/// How each of a table's columns is filled by a query whose columns are `given`, and go to the `listed` ones if there are any.
pub fn fills(
    columns: &[Field],
    fixed: &FixedValues,
    listed: &[String],
    given: &[&str],
    by_name: bool,
) -> Result<Vec<Fill>, SparkError> {
    let open = open_columns(columns, fixed);
    let width = given.len();
    let names = match listed {
        _ if by_name => given.to_vec(),
        [] => open.clone(),
        _ => listed.iter().map(String::as_str).collect(),
    };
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
        None => value.clone().map_or(Fill::Default, Fill::Fixed),
    };
    Ok(columns.iter().zip(fixed).map(fill).collect())
}
