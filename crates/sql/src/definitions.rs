//! `CREATE` and `DROP`.

use std::sync::Arc;

use firesteel_analyzer::{Analyzed, Analyzer, Fill, View};
use firesteel_plan::{Definition, Options, Relation, TableName};
use firesteel_storage::files::{canonical, join};
use firesteel_tables::{
    CatalogEntry, DEFAULT_DATABASE, Database, QualifiedName, Table, TableFormat, TableSpec, TableType, WriteMode,
    as_nullable,
};
use firesteel_types::{ErrorClass, Field, SparkError, error, position, refuse};

use crate::Session;
use crate::catalog::{EntryId, GLOBAL_TEMP};
use crate::exec_error::Result;
use crate::pins::Reads;
use crate::resolver::Resolver;
use crate::stage::QueryContext;

pub fn format(options: &Options, context: &QueryContext) -> Result<TableFormat> {
    Ok(TableFormat::new(options, context.semantics.time_parser).map_err(|mut errors| errors.remove(0))?)
}

impl Session {
    pub(crate) fn create(&self, definition: &Definition, context: &Arc<QueryContext>) -> Result<()> {
        let name = &definition.name;
        let id = self.new_id(definition)?;
        let earlier = self.catalog.load(&id)?;
        match &earlier {
            Some(_) if definition.if_not_exists => return Ok(()),
            Some(earlier) if !definition.or_replace || !earlier.is_view() => {
                let class = match id {
                    EntryId::InCatalog(_) => ErrorClass::TableAlreadyExists,
                    _ => ErrorClass::TemporaryViewAlreadyExists,
                };
                return Err(error!("{name} already exists").of_class(class).with("relationName", name).into());
            }
            _ => {}
        }
        match (&definition.options, &definition.query) {
            (Some(options), _) => {
                let table = self.new_table(definition, &id, format(options, context)?, context)?;
                self.catalog.store(&id, Some(CatalogEntry::Table(Arc::new(table.definition().clone()))))?;
                // As in Spark, a view's files are fixed now, and a table's when it is first read.
                if definition.is_view {
                    self.catalog.pins.pin(&id, table);
                }
            }
            (None, Some(query)) => {
                let view = self.new_view(definition, query, context)?;
                self.catalog.store(&id, Some(CatalogEntry::View(view)))?;
                // A view that takes another's place can come to refer to itself.
                if earlier.is_some()
                    && let Err(error) = self.columns(context, |analyzer| analyzer.analyze_table(&id.name()))
                {
                    self.catalog.store(&id, earlier)?;
                    return Err(error);
                }
            }
            (None, None) => refuse!("{name} needs a query or a format"),
        }
        if let Some(caching) = definition.caching
            && let Err(error) = self.cache(name, caching, context)
        {
            self.catalog.store(&id, None)?;
            return Err(error);
        }
        Ok(())
    }

    /// Where a definition goes.
    pub(crate) fn new_id(&self, definition: &Definition) -> Result<EntryId> {
        if definition.is_temporary {
            return Ok(EntryId::Temporary(definition.name.table.to_lowercase()));
        }
        let id = self.catalog.qualify(&definition.name, &self.catalog.current())?;
        match &id {
            EntryId::InCatalog(name) => _ = self.catalog.database(&name.database)?,
            _ if !definition.is_view => refuse!("{GLOBAL_TEMP} holds only views"),
            _ => {}
        }
        Ok(id)
    }

    /// The columns of a query that is not going to run.
    pub(crate) fn columns(
        &self,
        context: &Arc<QueryContext>,
        analysis: impl FnOnce(Analyzer<'_>) -> Result<Analyzed, SparkError>,
    ) -> Result<Vec<Field>> {
        let (analyzed, _) = Resolver::without_caches(&self.catalog, context).analyze(analysis)?;
        Ok(analyzed.fields)
    }

    fn new_view(&self, definition: &Definition, query: &Arc<Relation>, context: &Arc<QueryContext>) -> Result<View> {
        let Definition { name, column_names, .. } = definition;
        let (analyzed, reads) =
            Resolver::without_caches(&self.catalog, context).analyze(|analyzer| analyzer.analyze(query))?;
        let columns = analyzed.fields.len();
        if !column_names.is_empty() && column_names.len() != columns {
            let class = match columns > column_names.len() {
                true => ErrorClass::ViewTooManyColumns,
                false => ErrorClass::ViewTooFewColumns,
            };
            let error = error!("{name} names {} columns, but its query has {columns}", column_names.len());
            return Err(error.of_class(class).with("viewName", name).into());
        }
        Ok(View { column_names: column_names.clone(), ..self.view_of(query, &reads, context) })
    }

    /// A query with what it must keep of this moment. `reads` is what it reads now.
    pub(crate) fn view_of(&self, query: &Arc<Relation>, reads: &Reads, context: &QueryContext) -> View {
        let temporary_name = |id: &EntryId| if let EntryId::Temporary(name) = id { Some(name.clone()) } else { None };
        View {
            query: Arc::clone(query),
            column_names: Vec::new(),
            database: self.catalog.current(),
            temporary_views: Arc::new(reads.entries.iter().filter_map(temporary_name).collect()),
            semantics: context.semantics,
            bindings: None,
            functions: None,
        }
    }

    /// A table, or a view of files. One that has a query is written now.
    fn new_table(
        &self,
        definition: &Definition,
        id: &EntryId,
        format: TableFormat,
        context: &Arc<QueryContext>,
    ) -> Result<Arc<dyn Table>> {
        let (path, table_type) = match &definition.location {
            Some(path) if definition.is_view => (path.clone(), TableType::View),
            Some(path) => (path.clone(), TableType::External),
            None if definition.is_view => refuse!("the view {} needs the option path", definition.name),
            None => (self.warehouse_path(id, context)?, TableType::Managed),
        };
        let Definition { columns, partitioned_by, query, .. } = definition.clone();
        let spec = TableSpec { path, format, table_type, columns, partitioned_by };
        match query {
            Some(query) => self.write_new(spec, WriteMode::Create, &query, context),
            None if table_type == TableType::Managed && !spec.columns.is_empty() => {
                let table = spec.declare()?;
                self.write_no_rows(&*table, WriteMode::Create, context)?;
                Ok(table)
            }
            None => Ok(spec.discover(&**context)?),
        }
    }

    /// Writes a query's rows as a table that takes its columns from them.
    pub(crate) fn write_new(
        &self,
        spec: TableSpec,
        mode: WriteMode,
        query: &Relation,
        context: &Arc<QueryContext>,
    ) -> Result<Arc<dyn Table>> {
        if !spec.columns.is_empty() {
            refuse!("a table that is made from a query takes its columns from it, so they cannot be listed");
        }
        let fields = as_nullable(&self.columns(context, |analyzer| analyzer.analyze(query))?);
        let table = TableSpec { columns: fields.clone(), ..spec }.declare()?;
        let columns = &table.definition().columns;
        let fills = columns.iter().filter_map(|column| position(&fields, &column.name)).map(Fill::Column);
        let (rows, reads) = Resolver::new(&self.catalog, context).analyze(|analyzer| {
            analyzer.analyze_insert(query, columns, context.settings.store_assignment, |_| Ok(fills.collect()))
        })?;
        self.write(&*table, mode, rows, reads, context)?;
        Ok(table)
    }

    pub(crate) fn warehouse_path(&self, id: &EntryId, context: &QueryContext) -> Result<String> {
        let EntryId::InCatalog(QualifiedName { database, table, .. }) = id else {
            refuse!("the temporary table {} needs the option path", id.name())
        };
        let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if let Some(name) = [database, table].into_iter().find(|name| !is_plain(name)) {
            refuse!(
                "{name} cannot name a folder in the warehouse: use letters, digits and underscores, or give a LOCATION"
            );
        }
        let Some(folder) = database_folder(&self.catalog.database(database)?, context) else {
            refuse!("the table {table} needs a LOCATION, since spark.sql.warehouse.dir is not set")
        };
        Ok(canonical(&join(&folder, table))?)
    }

    pub(crate) fn drop(
        &self,
        name: &TableName,
        must_be_view: bool,
        if_exists: bool,
        context: &QueryContext,
    ) -> Result<()> {
        let Some((id, entry)) = self.catalog.find_if(name, if_exists)? else { return Ok(()) };
        if must_be_view && !entry.is_view() {
            return Err(error!(WrongCommandForObject, "{name} is a table, and not a view")
                .with("objectName", name)
                .into());
        }
        if let CatalogEntry::Table(definition) = entry
            && definition.table_type == TableType::Managed
        {
            self.write_no_rows(&*definition.open()?, WriteMode::Replace, context)?;
        }
        self.catalog.store(&id, None)
    }

    pub(crate) fn create_database(&self, name: &str, location: Option<String>, if_not_exists: bool) -> Result<()> {
        let database = Database { name: name.to_lowercase(), location };
        if database.name == GLOBAL_TEMP {
            refuse!("the name {GLOBAL_TEMP} is kept for global temporary views");
        }
        if !self.catalog.catalog.create_database(database)? && !if_not_exists {
            return Err(error!(SchemaAlreadyExists, "the database {name} already exists")
                .with("schemaName", name)
                .into());
        }
        Ok(())
    }
}

/// The folder for a database's managed tables, if it has one.
pub fn database_folder(database: &Database, context: &QueryContext) -> Option<String> {
    let in_warehouse = |warehouse: &String| match &*database.name {
        DEFAULT_DATABASE => warehouse.clone(),
        name => join(warehouse, &format!("{name}.db")),
    };
    database.location.clone().or_else(|| context.settings.warehouse.as_ref().map(in_warehouse))
}
