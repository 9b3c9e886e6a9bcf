//! Reads a table or a query, with one connection for each partition.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::Expr;
use firesteel_runtime::Task;
use firesteel_types::column::{Builder, batch};
use firesteel_types::size::BATCH_ROWS;
use firesteel_types::time::Zone;
use firesteel_types::{Field, error, position, refuse};
use serde::{Deserialize, Serialize};

use super::columns::Column;
use super::connection::{Access, Connection};
use super::filters::{Condition, Pushdown};
use super::query::Query;
use super::server::Server;
use super::{DatabaseOptions, ranges};
use crate::files::limits::Limits;
use crate::{Batches, Result};

/// What the tasks of a scan run. `Debug` gives only the label.
#[derive(Serialize, Deserialize)]
pub struct DatabaseScan {
    /// The table, and the filters that its server applies, without their values.
    pub label: String,
    server: Server,
    session_statement: Option<String>,
    columns: Vec<Field>,
    /// For each column, whether the user chose its type, and so any rounding.
    are_types_chosen: Vec<bool>,
    /// What all partitions ask, up to and with the filters.
    shared: Query,
    /// What each partition adds to that.
    partitions: Vec<Condition>,
    limit: Option<usize>,
}

impl DatabaseOptions {
    fn describe(&self, access: &Access) -> Result<Vec<Column>> {
        let sql = format!("{}SELECT * FROM {} WHERE 1 = 0", self.prefix, self.relation());
        access.connect(&access.server(&self.server))?.describe(&sql, self.prefers_ntz)
    }

    /// Asks the server for the columns, and gives them the types of `customSchema`.
    pub fn columns(&self, access: &Access) -> Result<Vec<Field>> {
        let described = self.describe(access)?;
        ranges::conditions(self, &described, access.zone)?;
        let mut columns: Vec<Field> = Vec::new();
        for Column { name, ty, .. } in described {
            if position(&columns, &name).is_some() {
                refuse!(ColumnAlreadyExists, "{} has two columns called {name}", self.label());
            }
            let custom = position(&self.custom_schema, &name).map(|at| self.custom_schema[at].ty.as_nullable());
            columns.push(Field::new(name, custom.unwrap_or(ty), true));
        }
        Ok(columns)
    }

    /// Plans a scan for `wanted`, which are some of the table's `declared` columns. The table is described again, since
    /// it may have been replaced. `session_zone` is that of the bounds.
    pub fn plan_scan(
        &self,
        declared: &[Field],
        wanted: Vec<Field>,
        filters: &[Expr],
        limit: Option<usize>,
        session_zone: Zone,
        access: &Access,
    ) -> Result<DatabaseScan> {
        let server = access.server(&self.server);
        let described = self.describe(access)?;
        let select = |field: &Field| match described.iter().find(|column| column.name == field.name) {
            Some(column) => Ok(column.selected(&field.ty, server.dialect)),
            None => Err(error!(UnresolvedColumn, "{} no longer has the column {}", self.label(), field.name)),
        };
        let list =
            if wanted.is_empty() { vec!["1".into()] } else { wanted.iter().map(select).collect::<Result<_, _>>()? };

        let keeps_type = |column: &&Column| {
            declared.iter().any(|field| field.name == column.name && field.ty == column.ty) && !self.keeps_filters
        };
        let mut pushdown = Pushdown::new(described.iter().filter(keeps_type).collect(), server.dialect, server.zone());
        let sql =
            format!("{}SELECT {}{} FROM {} WHERE 1 = 1", self.prefix, self.hint, list.join(", "), self.relation());
        let mut shared = Query::new(&server, &sql);
        for condition in filters.iter().filter_map(|filter| pushdown.condition(filter)) {
            shared.sql += " AND ";
            condition.write(&mut shared)?;
        }
        let limit = limit.filter(|&rows| !self.keeps_limits && i64::try_from(rows).is_ok());
        let mut label = self.label() + &shared.sql[sql.len()..].replacen(" AND ", " WHERE ", 1);
        label.extend(limit.map(|rows| format!(" LIMIT {rows}")));
        let is_type_chosen = |field: &Field| {
            position(&self.custom_schema, &field.name).is_some()
                || !described.iter().any(|column| column.name == field.name && column.ty == field.ty)
        };
        Ok(DatabaseScan {
            label,
            are_types_chosen: wanted.iter().map(is_type_chosen).collect(),
            session_statement: self.session_statement.clone(),
            columns: wanted,
            shared,
            partitions: ranges::conditions(self, &described, session_zone)?,
            limit,
            server,
        })
    }
}

impl DatabaseScan {
    /// How many partitions there are.
    pub fn tasks(&self) -> usize {
        self.partitions.len().max(1)
    }

    /// One partition's rows. The server sends more only as they are taken.
    pub fn read(self: &Arc<Self>, number: usize, schema: SchemaRef, task: &Task) -> Result<Batches> {
        let mut query = self.shared.clone();
        if let Some(condition) = self.partitions.get(number) {
            query.sql += " AND ";
            condition.write(&mut query)?;
        }
        query.sql.extend(self.limit.map(|rows| format!(" LIMIT {rows}")));
        let mut connection = Connection::for_task(&self.server, task)?;
        if let Some(statement) = &self.session_statement {
            connection.run(statement)?;
        }
        connection.begin()?;
        connection.start(&query)?;

        let scan = Arc::clone(self);
        let limits = Limits::of(task);
        let mut connection = Some(connection);
        Ok(Box::new(std::iter::from_fn(move || {
            let outcome = scan.next_batch(connection.as_mut()?, &schema, &limits);
            if !matches!(outcome, Ok((_, true))) {
                connection = None;
            }
            outcome.map(|(batch, _)| Some(batch).filter(|batch| batch.num_rows() > 0)).transpose()
        })))
    }

    /// Some rows, and whether more may follow.
    fn next_batch(
        &self,
        connection: &mut Connection,
        schema: &SchemaRef,
        limits: &Limits,
    ) -> Result<(RecordBatch, bool)> {
        let mut builders: Vec<_> = schema.fields().iter().map(|field| Builder::new(field.data_type())).collect();
        let (mut rows, mut bytes, mut has_more) = (0, 0, true);
        while rows < BATCH_ROWS && bytes < limits.batch {
            let Some(row) = connection.next_row()? else {
                connection.commit()?;
                has_more = false;
                break;
            };
            let row_bytes: usize = row.iter().map(|cell| cell.bytes()).sum();
            if row_bytes > limits.row {
                let (label, limit) = (&self.label, limits.row);
                refuse!(ValueTooLarge, "a row of {label} has {row_bytes} bytes, and a task's memory allows {limit}");
            }
            if row.len() < builders.len() {
                refuse!("{} gave fewer columns than were asked for", self.label);
            }
            for (at, (cell, builder)) in row.into_iter().zip(&mut builders).enumerate() {
                let Field { name, ty, .. } = &self.columns[at];
                if !self.are_types_chosen[at] && cell.loses_digits_as(ty) {
                    refuse!(
                        "the column {name} has more than 38 digits, and Spark's type for it, {ty}, would round one of its \
                         values; choose its type with customSchema"
                    )
                }
                let Some(value) = cell.into_value(ty, self.server.zone()) else {
                    refuse!("a value in the column {name} does not fit {ty}; choose another type with customSchema")
                };
                bytes += builder.bytes_for(&value);
                builder.push(&value);
            }
            rows += 1;
        }
        let columns = builders.into_iter().map(Builder::finish).collect::<Result<_, _>>()?;
        Ok((batch(schema, columns, rows)?, has_more))
    }
}

impl fmt::Debug for DatabaseScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}
