//! `spark.catalog`. Each call arrives as a relation, whose rows are its answer.

use firesteel_plan::{CacheCommand, Caching, Command, RelationKind, TableName};
use firesteel_sql::EntryInfo;
use firesteel_syntax::parse_table_name;
use firesteel_types::{Field, SparkType, Value, error, same_name};

use crate::failure::{Failure, Result, required};
use crate::lower::Lowering;
use crate::proto::catalog::CatType;
use crate::table::Table;

const GLOBAL_TEMP: &str = "global_temp";

fn flag(value: bool) -> Result<Table> {
    Table::of_value("value", SparkType::Boolean, value.into())
}

fn text(value: &str) -> Result<Table> {
    Table::of_value("value", SparkType::String, value.into())
}

fn table_name(name: &str, database: Option<String>) -> Result<TableName> {
    match database {
        Some(_) => Ok(TableName { database, ..TableName::bare(name) }),
        None => Ok(parse_table_name(name)?),
    }
}

fn columns<const N: usize>(columns: [(&str, SparkType); N]) -> Vec<Field> {
    columns.map(|(name, ty)| Field::new(name, ty, true)).into()
}

fn tables(entries: &[EntryInfo]) -> Result<Table> {
    let row = |entry: &EntryInfo| {
        let TableName { catalog, database, table } = entry.name.clone();
        let is_temporary = catalog.is_none();
        vec![
            table.into(),
            catalog.into(),
            database.into_iter().collect(),
            Value::Null,
            entry.kind.into(),
            is_temporary.into(),
        ]
    };
    let columns = columns([
        ("name", SparkType::String),
        ("catalog", SparkType::String),
        ("namespace", SparkType::array(SparkType::String, true)),
        ("description", SparkType::String),
        ("tableType", SparkType::String),
        ("isTemporary", SparkType::Boolean),
    ]);
    Table::of(columns, &entries.iter().map(row).collect::<Vec<_>>())
}

impl Lowering<'_> {
    pub fn catalog(&mut self, call: CatType) -> Result<Table> {
        let sql = &self.session.sql;
        let cache = |command| Command::Cache(command);
        let command = match call {
            CatType::CurrentCatalog(_) => return text(TableName::SESSION_CATALOG),
            CatType::CurrentDatabase(_) => return text(&sql.current_database()),
            CatType::DatabaseExists(it) => {
                let name = parse_table_name(&it.db_name)?.table;
                return flag(self.database_names()?.iter().any(|known| same_name(known, &name)));
            }
            CatType::ListDatabases(it) if it.pattern.is_none() => return self.list_databases(),
            CatType::TableExists(it) => {
                return flag(sql.entry(&table_name(&it.table_name, it.db_name)?, true)?.is_some());
            }
            CatType::GetTable(it) => return tables(&[self.entry(&table_name(&it.table_name, it.db_name)?)?]),
            CatType::ListTables(it) => return self.list_tables(it.db_name, it.pattern),
            CatType::ListColumns(it) => return self.list_columns(table_name(&it.table_name, it.db_name)?),
            CatType::IsCached(it) => return flag(self.entry(&parse_table_name(&it.table_name)?)?.is_cached),
            CatType::DropTempView(it) => return self.drop_view(TableName::bare(it.view_name)),
            CatType::DropGlobalTempView(it) => {
                return self.drop_view(table_name(&it.view_name, Some(GLOBAL_TEMP.into()))?);
            }
            CatType::SetCurrentDatabase(it) => Command::Use(parse_table_name(&it.db_name)?.table),
            CatType::CacheTable(it) => cache(CacheCommand::Cache(parse_table_name(&it.table_name)?, Caching::Lazy)),
            CatType::UncacheTable(it) => {
                cache(CacheCommand::Uncache { name: parse_table_name(&it.table_name)?, if_exists: false })
            }
            CatType::ClearCache(_) => cache(CacheCommand::Clear),
            CatType::RefreshTable(it) => cache(CacheCommand::Refresh(parse_table_name(&it.table_name)?)),
            CatType::RecoverPartitions(it) => cache(CacheCommand::Refresh(parse_table_name(&it.table_name)?)),
            CatType::RefreshByPath(it) => cache(CacheCommand::RefreshPath(it.path)),
            CatType::DropTable(it) => {
                Command::Drop { name: parse_table_name(&it.table_name)?, is_view: false, if_exists: it.if_exists }
            }
            CatType::DropView(it) => {
                Command::Drop { name: parse_table_name(&it.view_name)?, is_view: true, if_exists: it.if_exists }
            }
            other => {
                let name: String = format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect();
                return Err(Failure::unsupported(format_args!("the catalog's call {name}")));
            }
        };
        self.run(command)?;
        Ok(Table::default())
    }

    fn entry(&self, name: &TableName) -> Result<EntryInfo> {
        required(self.session.sql.entry(name, false)?, "table")
    }

    fn drop_view(&mut self, name: TableName) -> Result<Table> {
        let is_temporary = self.session.sql.entry(&name, true)?.is_some_and(|entry| entry.name.catalog.is_none());
        if is_temporary {
            self.run(Command::Drop { name, is_view: true, if_exists: true })?;
        }
        flag(is_temporary)
    }

    fn database_names(&mut self) -> Result<Vec<String>> {
        let table = Table::collect(self.run(Command::ShowDatabases)?)?;
        Ok(table.rows()?.iter().map(|row| row[0].text().to_owned()).collect())
    }

    fn list_databases(&mut self) -> Result<Table> {
        let row = |name: String| vec![name.into(), TableName::SESSION_CATALOG.into(), Value::Null, Value::Null];
        let columns = columns(["name", "catalog", "description", "locationUri"].map(|name| (name, SparkType::String)));
        Table::of(columns, &self.database_names()?.into_iter().map(row).collect::<Vec<_>>())
    }

    fn list_tables(&mut self, database: Option<String>, pattern: Option<String>) -> Result<Table> {
        let shown = Table::collect(self.run(Command::ShowTables { database, pattern })?)?;
        let mut entries = Vec::new();
        for row in shown.rows()? {
            let database = Some(row[0].text().to_owned()).filter(|name| !name.is_empty());
            entries.extend(self.session.sql.entry(&TableName { database, ..TableName::bare(row[1].text()) }, true)?);
        }
        tables(&entries)
    }

    fn list_columns(&mut self, name: TableName) -> Result<Table> {
        let entry =
            self.session.sql.entry(&name, false)?.ok_or_else(|| error!(TableNotFound, "there is no table {name}"))?;
        let row = |field: &Field| {
            let is_partition = entry.partitioned_by.contains(&field.name);
            let facts = [field.nullable, is_partition, false, false].map(Value::from);
            [field.name.clone().into(), field.comment.clone().into(), field.ty.to_string().into()]
                .into_iter()
                .chain(facts)
                .collect()
        };
        let rows: Vec<Vec<_>> = self.columns(&self.mark(RelationKind::Read(name))?)?.iter().map(row).collect();
        let texts = columns(["name", "description", "dataType"].map(|name| (name, SparkType::String)));
        let flags =
            columns(["nullable", "isPartition", "isBucket", "isCluster"].map(|name| (name, SparkType::Boolean)));
        Table::of([texts, flags].concat(), &rows)
    }
}
