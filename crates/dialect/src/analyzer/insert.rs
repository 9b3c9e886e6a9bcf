//! Fits a query's rows to a table's columns.

use datafusion::arrow::datatypes::{DataType, Field};
use sqlparser::ast::{Expr, Query};

use super::scope::Scope;
use super::{Analyzed, Analyzer};
use crate::functions::Typed;
use crate::{Result, Value, refuse, types};

/// Where a table's column gets its values.
#[derive(Clone, Debug)]
pub enum Fill {
    /// From the query's column in this position.
    Column(usize),
    /// The same, with the fields of its structs found by name.
    Named(usize),
    /// From the `PARTITION` clause.
    Fixed(Value<'static>),
}

impl Analyzer<'_> {
    /// A value from a `PARTITION` clause. Spark takes it as text, whatever way it is written.
    pub fn partition_value(&mut self, written: &Expr, ty: &DataType) -> Result<Value<'static>> {
        let value = self.expr(written, Scope::new("PARTITION", &[]))?;
        let value = self.context.cast(self.context.cast(value, &DataType::Utf8)?, ty)?;
        Ok(value.constant()?.unwrap_or_default())
    }

    /// The plan of the rows to insert. `fills` is given the query's column names, and says how to fill each of `table`.
    pub fn analyze_insert(
        mut self,
        query: &Query,
        table: &[Field],
        fills: impl FnOnce(&[&str]) -> Result<Vec<Fill>>,
    ) -> Result<Analyzed> {
        let rows = self.query(query)?;
        let fills = fills(&rows.columns.iter().map(|column| &*column.name).collect::<Vec<_>>())?;
        let mut values = Vec::new();
        for (field, fill) in table.iter().zip(fills) {
            let (name, ty) = (field.name(), field.data_type());
            let value = match fill {
                Fill::Fixed(value) => Typed::literal(value, ty.clone())?,
                Fill::Named(at)
                    if types::holds(ty, &|ty| matches!(ty, DataType::Struct(_)))
                        && types::wider(&rows.columns[at].ty, ty).is_none() =>
                {
                    refuse!("with BY NAME, the fields inside {name} must have the table's names, in the table's order")
                }
                Fill::Column(at) | Fill::Named(at) if types::can_store(&rows.columns[at].ty, ty) => {
                    self.context.cast(rows.columns[at].typed(), ty)?
                }
                Fill::Column(at) | Fill::Named(at) => refuse!(
                    "the column {name} is {}, and cannot take {} without a CAST",
                    types::name(ty),
                    types::name(&rows.columns[at].ty)
                ),
            };
            let limit = field.metadata().get(types::MAX_LENGTH).and_then(|length| length.parse().ok());
            values.push((
                name,
                limit
                    .into_iter()
                    .try_fold(value, |value, limit| self.context.apply("_varchar", [value, Typed::int(limit)]))?,
            ));
        }
        let rows = self.select_new(rows, values)?;
        Ok(self.finish(rows))
    }
}
