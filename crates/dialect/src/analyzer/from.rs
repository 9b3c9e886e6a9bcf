//! `FROM` and `LATERAL VIEW`.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableSource};
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, JoinConstraint, JoinOperator, Select, Spanned, TableFactor, TableWithJoins,
};

use super::calls::{arguments, name_of};
use super::rows::Generator;
use super::scope::Scope;
use super::{Analyzer, Relation, Rows, View};
use crate::functions::Typed;
use crate::syntax::{Name, start_of};
use crate::{Problem, Result, refuse};

fn one_row() -> Result<Rows> {
    Ok(Rows { plan: LogicalPlanBuilder::empty(true).build()?, columns: Vec::new() })
}

pub fn aliased(rows: Rows, alias: Option<&ast::TableAlias>) -> Result<Rows> {
    let Some(alias) = alias else { return Ok(rows) };
    rows.aliased(&alias.name.value, alias.columns.iter().map(|column| &*column.name.value))
        .map_err(|problem| problem.at(alias.name.span.start))
}

impl Analyzer<'_> {
    pub(super) fn from(&mut self, select: &Select) -> Result<Rows> {
        let mut rows = None;
        for item in &select.from {
            rows = Some(self.joined(rows, item)?);
        }
        let mut rows = rows.map_or_else(one_row, Ok)?;
        for view in &select.lateral_views {
            let place = |problem: Problem| problem.at(start_of(&view.lateral_view));
            let ast::Expr::Function(call) = &view.lateral_view else {
                return Err(place(Problem::new("LATERAL VIEW needs a generator")));
            };
            let names: Vec<_> = view.lateral_col_alias.iter().collect();
            let mut generator = self
                .generator(&name_of(call), arguments(call), &names, Scope::new("LATERAL VIEW", &rows.columns))
                .map_err(place)?;
            generator.is_outer |= view.outer;
            generator
                .columns
                .iter_mut()
                .for_each(|column| column.qualifier = vec![view.lateral_view_name.to_string().replace('`', "")]);
            rows = self.generate(rows, generator)?;
        }
        Ok(rows)
    }

    /// In Spark a comma binds like `CROSS JOIN`, so a later join's condition can see what came before the comma.
    fn joined(&mut self, before: Option<Rows>, item: &TableWithJoins) -> Result<Rows> {
        let mut rows = match before {
            Some(before) => self.join(before, &item.relation, &JoinOperator::CrossJoin(JoinConstraint::None))?,
            None => self.factor(&item.relation)?,
        };
        for join in &item.joins {
            rows = self.join(rows, &join.relation, &join.join_operator)?;
        }
        Ok(rows)
    }

    pub(super) fn factor(&mut self, factor: &TableFactor) -> Result<Rows> {
        match factor {
            TableFactor::Table { name, alias, args: None, .. } => {
                let rows = Name::of(name).and_then(|name| self.named(&name));
                aliased(rows.map_err(|problem| problem.at(name.span().start))?, alias.as_ref())
            }
            TableFactor::Table { name, alias, args: Some(ast::TableFunctionArgs { args, .. }), .. }
            | TableFactor::Function { name, args, alias, .. } => {
                let rows = match name.to_string().to_lowercase().as_str() {
                    "range" => self.range(args),
                    name => self
                        .table_generator(name, args, alias.as_ref(), &[])
                        .and_then(|generator| self.generate(one_row()?, generator)),
                };
                aliased(rows.map_err(|problem| problem.at(name.span().start))?, alias.as_ref())
            }
            TableFactor::Derived { subquery, alias, .. } => aliased(self.query(subquery)?, alias.as_ref()),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                aliased(self.joined(None, table_with_joins)?, alias.as_ref())
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source: ast::PivotValueSource::List(values),
                alias,
                ..
            } => {
                let rows = self.factor(table)?;
                aliased(self.pivot(rows, aggregate_functions, value_column, values)?, alias.as_ref())
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let (rows, keeps_nulls) =
                    (self.factor(table)?, *null_inclusion == Some(ast::NullInclusion::IncludeNulls));
                aliased(self.unpivot(rows, value, name, columns, keeps_nulls)?, alias.as_ref())
            }
            _ => Err(Problem::unsupported(factor)),
        }
    }

    /// A generator in `FROM`, which with `LATERAL` sees the columns before it.
    pub(super) fn table_generator(
        &mut self,
        name: &str,
        args: &[FunctionArg],
        alias: Option<&ast::TableAlias>,
        visible: &[super::Attribute],
    ) -> Result<Generator> {
        let names: Vec<_> = alias.iter().flat_map(|alias| &alias.columns).map(|column| &column.name).collect();
        let mut generator = self.generator(name, args, &names, Scope::new("FROM", visible))?;
        generator
            .columns
            .iter_mut()
            .for_each(|column| column.qualifier = alias.iter().map(|alias| alias.name.value.clone()).collect());
        Ok(generator)
    }

    pub(super) fn named(&mut self, name: &Name) -> Result<Rows> {
        if name.database.is_none()
            && let Some(rows) = self.cte(&name.table)?
        {
            return Ok(rows);
        }
        let mut rows = self.stored(name)?;
        let qualifier =
            ["spark_catalog", name.database.as_ref().unwrap_or(&self.database), &name.table].map(String::from);
        rows.columns.iter_mut().for_each(|column| column.qualifier = qualifier.to_vec());
        Ok(rows)
    }

    fn stored(&mut self, name: &Name) -> Result<Rows> {
        let is_table = self.temporary_views.as_ref().is_some_and(|views| !views.contains(&name.table.to_lowercase()));
        let database = name.database.clone().or_else(|| is_table.then(|| self.database.clone()));
        match self.catalog.relation(&Name { database, ..name.clone() }, &self.database)? {
            Relation::Table(source) => self.scan(source),
            Relation::View(View { query, column_names, database, temporary_views, zone }) => {
                let around = (
                    self.ctes.take(),
                    std::mem::take(&mut self.outer),
                    std::mem::replace(&mut self.database, database),
                    self.temporary_views.replace(temporary_views),
                    self.context.zone,
                );
                self.context.zone = zone;
                let rows = self.query(&query);
                (self.ctes, self.outer, self.database, self.temporary_views, self.context.zone) = around;
                // Its places are those of the script that made it, which may be another.
                rows.map_err(|problem| Problem { place: None, ..problem })?
                    .aliased(&name.table, column_names.iter().map(String::as_str))
            }
        }
    }

    fn scan(&mut self, source: Arc<dyn TableSource>) -> Result<Rows> {
        let plan =
            LogicalPlanBuilder::scan(TableReference::bare(format!("table#{}", self.columns_made)), source, None)?
                .build()?;
        let value = |(column, field): (_, &Arc<datafusion::arrow::datatypes::Field>)| {
            (field.name().clone(), Typed::new(Expr::Column(column), field.data_type().clone()))
        };
        let values: Vec<_> = plan.schema().columns().into_iter().zip(plan.schema().fields()).map(value).collect();
        self.select_new(Rows { plan, columns: Vec::new() }, values)
    }

    fn range(&mut self, args: &[FunctionArg]) -> Result<Rows> {
        let number = |arg: &FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.whole_number(expr, "range"),
            _ => refuse!("range takes a constant integer"),
        };
        let source = match args.iter().map(number).collect::<Result<Vec<_>>>()?[..] {
            [end] => self.catalog.range(0, end, 1, None),
            [start, end] => self.catalog.range(start, end, 1, None),
            [start, end, step] if step != 0 => self.catalog.range(start, end, step, None),
            [start, end, step, partitions @ 1..=100_000] if step != 0 => {
                self.catalog.range(start, end, step, Some(partitions as u32))
            }
            _ => refuse!("range takes an end, or a start, an end, a step that is not 0, and 1 to 100000 partitions"),
        };
        self.scan(source?)
    }
}
