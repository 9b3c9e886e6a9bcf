//! Appends and overwrites.

use std::sync::Arc;

use firesteel_analyzer::Fill;
use firesteel_plan::{
    Expr, FormatOption, Insert, InsertTarget, Merge, MergeAction, Options, Overwrite, Relation, Save, SaveMode,
    TableName,
};
use firesteel_syntax::parse_expression;
use firesteel_tables::delta::schema::{Casting, as_new, merged};
use firesteel_tables::delta::{DeltaFolder, DeltaOptions, DeltaTable, Operation, Transaction};
use firesteel_tables::{PartitionValues, Table, TableDefinition, TableFormat, TableType};
use firesteel_types::{ErrorClass, Field, SparkError, SparkType, error, position, refuse, same_name};

use super::{Check, at_path, fills_by_name, partition_names, rules, run};
use crate::Session;
use crate::ddl::format;
use crate::exec_error::Result;
use crate::insert::{by_shape, fills, with_defaults};
use crate::resolver::Resolver;
use crate::stage::QueryContext;

/// The rows that a write replaces.
pub(super) enum Replaced {
    Nothing,
    All,
    Partitions(PartitionValues),
    WrittenPartitions,
    /// Those for which a condition holds, as it must for the new rows.
    Where(Expr),
}

/// How columns are filled from those of a query, which have these names.
type Fills<'a> = &'a dyn Fn(&[Field], &[&str]) -> Result<Vec<Fill>, SparkError>;

/// The rows of a write, and how they fill the columns that they are given.
pub(super) struct NewRows<'a> {
    pub query: &'a Relation,
    pub fills: Fills<'a>,
    pub rebalances: bool,
}

pub(super) fn delta_options(options: &Options, context: &QueryContext) -> Result<DeltaOptions> {
    let TableFormat::Delta(options) = format(options, context)? else {
        refuse!(Internal, "{} is not the format delta", options.format)
    };
    Ok(options)
}

/// What an overwrite replaces, by a writer's options and the values of a `PARTITION` clause.
fn as_configured(options: &DeltaOptions, values: PartitionValues, context: &QueryContext) -> Result<Replaced> {
    let is_dynamic = options.overwrites_dynamically.unwrap_or(context.settings.overwrites_dynamically);
    Ok(match &options.replace_where {
        Some(condition) => Replaced::Where(parse_expression(condition).map_err(|mut error| {
            error.place = None;
            error
        })?),
        None if is_dynamic && values.iter().any(Option::is_none) => Replaced::WrittenPartitions,
        None if values.iter().any(Option::is_some) => Replaced::Partitions(values),
        None => Replaced::All,
    })
}

pub(super) fn write_operation(name: &str, mode: &str, partitioned_by: &[String]) -> Operation {
    Operation::named(name).with("mode", mode).with("partitionBy", serde_json::json!(partitioned_by))
}

impl Session {
    /// `INSERT`, `insertInto`, and the writes of `writeTo` to a table that is there.
    pub(crate) fn insert_into_delta(
        &self,
        insert: &Insert,
        stored: &TableDefinition,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let InsertTarget::Table { name, partition, columns: listed, by_name } = &insert.target else {
            refuse!(Internal, "a folder has no definition")
        };
        let pairs: Vec<FormatOption> =
            stored.format.as_given().0.pairs.iter().chain(&insert.options).cloned().collect();
        let options = delta_options(&Options { format: DeltaOptions::FORMAT.into(), pairs }, context)?;
        let table = DeltaTable::open(stored, &**context)?;
        let own = table.definition();
        self.transact(&own.path, &options, context, |transaction| {
            let mut fixed = self.fixed_values(name, own, partition, context)?;
            let values: PartitionValues = own.partitioned_by.iter().map(|&at| fixed[at].clone()).collect();
            let query = with_defaults(&insert.query, &own.columns, &fixed, listed)?;
            if options.merges_schema.unwrap_or(context.settings.delta.merges_schemas) && listed.is_empty() {
                let mut given = self.columns(context, |analyzer| analyzer.analyze(&query))?;
                // By position, the new columns are those beyond the table's.
                given.drain(
                    ..if *by_name { 0 } else { given.len().min(fixed.iter().filter(|value| value.is_none()).count()) },
                );
                let columns = merged(&own.columns, &given, Casting::Allowed)?;
                self.define(transaction, &columns, &partition_names(own), &own.properties, context)?;
                fixed.resize(columns.len(), None);
            }
            let replaced = match &insert.overwrite {
                Overwrite::Nothing => Replaced::Nothing,
                Overwrite::AsConfigured => as_configured(&options, values, context)?,
                Overwrite::WrittenPartitions => Replaced::WrittenPartitions,
                Overwrite::Where(condition) => Replaced::Where(Expr::clone(condition)),
            };
            let fills = |columns: &[Field], given: &[&str]| {
                let fills = fills(columns, &fixed, listed, given, *by_name);
                fills.map(by_shape).map_err(|error| error.with("tableName", name))
            };
            let mode = if insert.overwrite == Overwrite::Nothing { "Append" } else { "Overwrite" };
            let operation = write_operation("WRITE", mode, &[]);
            let rows = NewRows { query: &query, fills: &fills, rebalances: options.rebalances };
            self.write_rows(transaction, Some(&table), rows, replaced, operation, context)
        })?;
        Ok(())
    }

    /// A DataFrame's `save` or `saveAsTable`, as far as the table's folder goes. `table_type` is that of a table with a name.
    pub(crate) fn save_delta(
        &self,
        save: &Save,
        path: &str,
        table_type: Option<TableType>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let options = delta_options(&save.options, context)?;
        let has_table = DeltaFolder::open(path, &**context)?.has_table();
        let table = has_table.then(|| DeltaTable::open(&at_path(path, TableType::External), &**context)).transpose()?;
        match (&table, save.mode) {
            (Some(_), SaveMode::Ignore) => return Ok(()),
            (Some(_), SaveMode::ErrorIfExists) => {
                refuse!(
                    DeltaPathExists,
                    "the Delta table {path} already exists; choose another folder, or save with overwrite or append"
                )
            }
            _ => {}
        }
        self.transact(path, &options, context, |transaction| {
            let given = self.columns(context, |analyzer| analyzer.analyze(&save.query))?;
            let is_append = matches!(save.mode, SaveMode::Append | SaveMode::ErrorIfExists | SaveMode::Ignore);
            let replaces_table = matches!(save.mode, SaveMode::Replace | SaveMode::CreateOrReplace);
            let values = vec![None; table.as_ref().map_or(0, |table| table.definition().partitioned_by.len())];
            let replaced = match is_append {
                true => Replaced::Nothing,
                false if replaces_table && (options.replace_where.is_some() || options.overwrites_dynamically == Some(true)) => {
                    refuse!(Unsupported, "this write replaces the whole table, so it takes neither replaceWhere nor a dynamic partitionOverwriteMode; use overwrite or overwritePartitions")
                }
                false if replaces_table => Replaced::All,
                false => as_configured(&options, values, context)?,
            };
            match table.as_ref().map(DeltaTable::definition) {
                Some(own) if is_append || !replaces_table && !options.overwrites_schema => {
                    self.fit_table(transaction, own, &given, &save.partitioned_by, &options, context)?;
                }
                Some(_) if !matches!(replaced, Replaced::All) => {
                    refuse!(Unsupported, "the option overwriteSchema needs an overwrite of the whole table, and partitionOverwriteMode is dynamic")
                }
                own => {
                    let mut properties = own.filter(|_| !replaces_table).map(|own| own.properties.clone()).unwrap_or_default();
                    properties.extend(options.properties.clone().into_iter().chain(save.properties.clone()));
                    let columns: Vec<_> = given.iter().map(as_new).collect();
                    self.define(transaction, &columns, &save.partitioned_by, &properties, context)?;
                }
            }
            let operation = match table_type.filter(|_| !has_table || !is_append) {
                Some(table_type) => super::create::operation(!is_append, true, table_type, &save.partitioned_by),
                None => write_operation("WRITE", &format!("{:?}", save.mode), &save.partitioned_by),
            };
            let operation = options.replace_where.iter().fold(operation, |operation, text| operation.with("predicate", text));
            let fills = |columns: &[Field], given: &[&str]| Ok(fills_by_name(columns, given));
            let rows = NewRows { query: &save.query, fills: &fills, rebalances: options.rebalances };
            self.write_rows(transaction, table.as_ref(), rows, replaced, operation, context)
        })?;
        Ok(())
    }

    /// Checks that a table can take a DataFrame's columns, and adds to its own if it may.
    fn fit_table(
        &self,
        transaction: &mut Transaction<'_>,
        own: &TableDefinition,
        given: &[Field],
        partitioned_by: &[String],
        options: &DeltaOptions,
        context: &QueryContext,
    ) -> Result<()> {
        let (path, partitions) = (&own.path, partition_names(own));
        let is_alike = partitions.len() == partitioned_by.len()
            && partitions.iter().zip(partitioned_by).all(|(own, given)| same_name(own, given));
        if !partitioned_by.is_empty() && !is_alike {
            refuse!(
                DeltaSchemaMismatch,
                "{path} is partitioned by ({}); to change that, overwrite it with the option overwriteSchema",
                partitions.join(", ")
            );
        }
        if let Some((_, twice)) =
            given.iter().enumerate().find(|(at, column)| position(given, &column.name) != Some(*at))
        {
            refuse!(ColumnAlreadyExists, "the new rows have two columns called {}", twice.name);
        }
        let columns = merged(&own.columns, given, Casting::Lossless)?;
        let Some((_, changed)) = columns.iter().enumerate().find(|(at, column)| own.columns.get(*at) != Some(column))
        else {
            return Ok(());
        };
        if !options.merges_schema.unwrap_or(context.settings.delta.merges_schemas) {
            let error = error!(
                DeltaSchemaMismatch,
                "A schema mismatch detected when writing to the Delta table {path}: the new rows have {} {}, and the table has {}. \
                 To add to its columns, set the option mergeSchema; to replace them, overwrite it with the option overwriteSchema",
                changed.name,
                changed.ty,
                SparkType::Struct(own.columns.as_slice().into())
            );
            return Err(error.into());
        }
        self.define(transaction, &columns, &partitions, &own.properties, context)
    }

    /// Writes a query's rows, and removes those that they replace. `table` is the table as it was.
    pub(super) fn write_rows(
        &self,
        transaction: &mut Transaction<'_>,
        table: Option<&DeltaTable>,
        rows: NewRows<'_>,
        replaced: Replaced,
        mut operation: Operation,
        context: &Arc<QueryContext>,
    ) -> Result<Operation> {
        if !matches!(replaced, Replaced::Nothing) {
            transaction.check_rows_may_go()?;
        }
        let check = match &replaced {
            Replaced::Where(condition) if context.settings.delta.checks_replaced_rows => {
                let message = "nothing was written: a new row is not one that the condition of the overwrite holds for";
                Some(Check {
                    condition: condition.clone(),
                    violation: (ErrorClass::DeltaOutsideReplaceWhere, message.into()),
                })
            }
            _ => None,
        };
        let (mut rules, input) = rules(transaction, check, context)?;
        rules.rebalance_by = rows.rebalances.then_some(transaction.partitioned_by()?.to_vec());
        let (analyzed, _) = Resolver::new(&self.catalog, context).analyze(|analyzer| {
            analyzer.analyze_insert(rows.query, &rules, |given| (rows.fills)(rules.columns, given))
        })?;
        let results = run(analyzed, transaction.writer(input)?, transaction.path(), context)?;
        operation = operation.counting("numOutputRows", transaction.add_files(&results)?);

        match (replaced, table) {
            (Replaced::Nothing, _) | (_, None) => {}
            (Replaced::All, _) => transaction.remove_all()?,
            (Replaced::WrittenPartitions, _) => transaction.remove_written_partitions()?,
            (Replaced::Partitions(values), Some(table)) => transaction.remove_partitions(table, &values)?,
            (Replaced::Where(condition), Some(table)) => {
                let delete =
                    Merge::without_source(TableName::bare(transaction.path()), None, condition, MergeAction::Delete);
                let counts = self.change_rows(transaction, table, &delete, context)?;
                operation =
                    operation.counting("numDeletedRows", counts.deleted).counting("numCopiedRows", counts.copied);
            }
        }
        Ok(operation)
    }
}
