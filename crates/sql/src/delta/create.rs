//! The definitions of Delta tables. A catalog keeps only a table's folder; the log has the rest.

use std::sync::Arc;

use firesteel_plan::{Alteration, Definition, Properties, Save, SaveMode, TableName};
use firesteel_tables::delta::schema::{as_new, as_shown};
use firesteel_tables::delta::{DeltaFolder, DeltaOptions, DeltaTable, Operation, Transaction};
use firesteel_tables::{
    CatalogEntry, Change, QualifiedName, Table, TableDefinition, TableFormat, TableSpec, TableType, defaults,
};
use firesteel_types::{ErrorClass, Field, refuse, same_name};

use super::write::{NewRows, Replaced, write_operation};
use super::{at_path, fills_by_name, partition_names};
use crate::Session;
use crate::ddl::with_column_changed;
use crate::exec_error::{ExecError, Result};
use crate::stage::QueryContext;

/// A Delta table that is to get a name.
pub struct NewDeltaTable<'a> {
    pub name: &'a QualifiedName,
    pub location: Option<&'a String>,
    /// The table that has the name now, and is to be replaced.
    pub earlier: Option<&'a Arc<TableDefinition>>,
    /// Fails if the name cannot be given to the table, as the catalog stands.
    pub check: &'a dyn Fn() -> Result<()>,
}

pub(super) fn operation(
    replaces: bool,
    has_query: bool,
    table_type: TableType,
    partitioned_by: &[String],
) -> Operation {
    let name = format!(
        "CREATE {}TABLE{}",
        if replaces { "OR REPLACE " } else { "" },
        if has_query { " AS SELECT" } else { "" }
    );
    let mut operation = write_operation(&name, "", partitioned_by).with("isManaged", table_type == TableType::Managed);
    operation.parameters.remove("mode");
    operation
}

impl Session {
    /// Gives a table new columns or properties. The log is stored, so no secret may be among them.
    pub(super) fn define(
        &self,
        transaction: &mut Transaction<'_>,
        columns: &[Field],
        partitioned_by: &[String],
        properties: &Properties,
        context: &QueryContext,
    ) -> Result<()> {
        if columns.iter().any(|column| context.secret_names.hide_column(&column.name) != column.name) {
            refuse!(
                "a secret cannot be a part of a definition, since the table's log would store it; rename the column"
            );
        }
        Ok(transaction.define(columns, partitioned_by, properties)?)
    }

    /// Has `make` put a table in its folder, and then enters it in the catalog. If the job is killed in between, the next
    /// table of that name gets another folder.
    pub(crate) fn name_delta_table(
        &self,
        new: &NewDeltaTable<'_>,
        context: &QueryContext,
        make: &dyn Fn(&str, TableType) -> Result<()>,
    ) -> Result<()> {
        let NewDeltaTable { name, location, earlier, check } = *new;
        let attempt = || -> Result<()> {
            check()?;
            let own = earlier.filter(|earlier| earlier.format.is_delta() && location.is_none());
            let (path, table_type) = match own {
                Some(own) => (own.path.clone(), own.table_type),
                None => self.place_of(name, location, earlier, context)?,
            };
            let is_in_place = crate::ddl::is_in(earlier, &path)?;
            if is_in_place && earlier.is_some_and(|earlier| !earlier.format.is_delta()) {
                refuse!(
                    Unsupported,
                    "{name} is not a Delta table, and cannot be replaced by one in its folder; drop it first"
                );
            }
            if table_type == TableType::Managed && !is_in_place && DeltaFolder::open(&path, context)?.has_table() {
                return self.refuse_folder_in_use(name, &path);
            }
            make(&path, table_type)?;
            if is_in_place {
                return Ok(());
            }
            let entry = CatalogEntry::Table(Arc::new(at_path(&path, table_type)));
            self.change(context, &|| check().map(|()| vec![Change::Entry(name.clone(), Some(entry.clone()))]))
        };
        match attempt() {
            // Another job has made a table in the folder meanwhile.
            Err(ExecError::Spark(error)) if earlier.is_none() && error.is(ErrorClass::DeltaProtocolChanged) => {
                attempt()
            }
            made => made,
        }
    }

    /// `CREATE TABLE`, as far as the table's folder goes. `spec` has what `LIKE` has copied.
    pub(crate) fn create_delta(
        &self,
        definition: &Definition,
        spec: &TableSpec,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let TableSpec { path, format: TableFormat::Delta(options), table_type, columns, partitioned_by } = spec else {
            refuse!(Internal, "{} is not in the format delta", spec.path)
        };
        let mut properties = options.properties.clone();
        properties.extend(definition.properties.clone());
        let has_table = DeltaFolder::open(path, &**context)?.has_table();
        let is_given = definition.query.is_some() || !columns.is_empty();
        if !is_given || has_table && !definition.or_replace && definition.query.is_none() {
            return self.check_existing(spec, &properties, context);
        }
        if has_table && !definition.or_replace {
            refuse!(
                DeltaTableNotEmpty,
                "{path} holds a Delta table already; use CREATE OR REPLACE TABLE, or leave out the query"
            );
        }
        if definition.query.is_some() && !columns.is_empty() {
            refuse!("a table that is made from a query takes its columns from it, so they cannot be listed");
        }
        self.transact(path, options, context, |transaction| {
            let columns: Vec<_> = match &definition.query {
                Some(query) => self.columns(context, |analyzer| analyzer.analyze(query))?.iter().map(as_new).collect(),
                None => columns.iter().map(as_shown).collect(),
            };
            columns.iter().try_for_each(|column| defaults::check(column, context.semantics).map(drop))?;
            self.define(transaction, &columns, partitioned_by, &properties, context)?;
            transaction.remove_all()?;
            let operation = operation(definition.or_replace, definition.query.is_some(), *table_type, partitioned_by);
            let Some(query) = &definition.query else { return Ok(operation) };
            let rows = NewRows {
                query,
                fills: &|columns, given| Ok(fills_by_name(columns, given)),
                rebalances: options.rebalances,
            };
            self.write_rows(transaction, None, rows, Replaced::Nothing, operation, context)
        })?;
        Ok(())
    }

    /// A table that is there already gets a name only if the statement says nothing else of it than its log does.
    fn check_existing(&self, spec: &TableSpec, properties: &Properties, context: &QueryContext) -> Result<()> {
        let table = spec.clone().discover(context)?;
        let own = table.definition();
        let partitions = partition_names(own);
        let is_alike = partitions.len() == spec.partitioned_by.len()
            && partitions.iter().zip(&spec.partitioned_by).all(|(own, given)| same_name(own, given));
        if !spec.partitioned_by.is_empty() && !is_alike {
            refuse!(
                DeltaDefinitionDiffers,
                "the Delta table in {} is partitioned by ({})",
                own.path,
                partitions.join(", ")
            );
        }
        let is_in_log = |key: &str| {
            key != firesteel_plan::COMMENT && !key.starts_with("delta.feature.") && !key.starts_with("delta.min")
        };
        let has = |key: &str, value: &String| {
            own.properties.iter().any(|own| own.0.eq_ignore_ascii_case(key) && own.1 == value)
        };
        match properties.iter().find(|(key, value)| is_in_log(key) && !has(key, value)) {
            Some((key, _)) => refuse!(
                DeltaDefinitionDiffers,
                "the Delta table in {} has another {key}; set it with ALTER TABLE",
                own.path
            ),
            None => Ok(()),
        }
    }

    /// `saveAsTable` in the format delta.
    pub(crate) fn save_delta_table(
        &self,
        save: &Save,
        new: &NewDeltaTable<'_>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        // As in Delta, a folder that holds a table is not taken for a new one's unless the mode says what becomes of its rows.
        let mode = if save.mode == SaveMode::Ignore { SaveMode::ErrorIfExists } else { save.mode };
        self.name_delta_table(new, context, &|path, table_type| {
            self.save_delta(&Save { mode, ..save.clone() }, path, Some(table_type), context)
        })
    }

    pub(crate) fn alter_delta(
        &self,
        name: &TableName,
        stored: &TableDefinition,
        alteration: &Alteration,
        context: &QueryContext,
    ) -> Result<()> {
        let table = DeltaTable::open(stored, context)?;
        let own = table.definition();
        self.transact(&own.path, &table.options(), context, |transaction| {
            let mut properties = own.properties.clone();
            let mut columns = own.columns.clone();
            let operation = match alteration {
                Alteration::SetProperties(given) => {
                    properties.extend(given.clone());
                    "SET TBLPROPERTIES"
                }
                Alteration::UnsetProperties(keys) => {
                    properties.retain(|key, _| !keys.contains(key));
                    "UNSET TBLPROPERTIES"
                }
                Alteration::AddColumns(added) => {
                    if let Some(column) = added.iter().find(|column| defaults::without(column) != **column) {
                        refuse!(
                            Unsupported,
                            "the new column {} of a Delta table cannot have a default; add it, and then SET DEFAULT",
                            column.name
                        );
                    }
                    columns.extend(added.iter().cloned());
                    "ADD COLUMNS"
                }
                Alteration::CommentOnColumn { .. } | Alteration::SetDefault { .. } => {
                    columns = with_column_changed(name, columns, alteration, context)?;
                    "CHANGE COLUMN"
                }
                Alteration::Rename(_) => refuse!(Unsupported, "{name} is a path, so it cannot be renamed"),
            };
            self.define(transaction, &columns, &partition_names(own), &properties, context)?;
            Ok(Operation::optional(operation))
        })?;
        Ok(())
    }

    pub(crate) fn truncate_delta(&self, stored: &TableDefinition, context: &QueryContext) -> Result<()> {
        DeltaTable::open(stored, context)?;
        let truncate = |transaction: &mut Transaction<'_>| {
            Ok(transaction.remove_all().map(|()| Operation::optional("TRUNCATE"))?)
        };
        self.transact(&stored.path, &DeltaOptions::default(), context, truncate).map(drop)
    }
}
