//! `PIVOT` and `UNPIVOT`.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, lit};
use sqlparser::ast::{Expr as Sql, ExprWithAlias, Ident};

use super::grouping::Grouping;
use super::rows::Generator;
use super::scope::Scope;
use super::{Analyzer, Attribute, Rows, naming};
use crate::functions::Typed;
use crate::{Result, refuse, text};

fn members(expr: &Sql) -> &[Sql] {
    if let Sql::Tuple(members) = expr { members } else { std::slice::from_ref(expr) }
}

/// The columns that none of the values uses.
fn others(rows: &Rows, values: &[Typed]) -> Vec<Attribute> {
    let is_used = |column: &Attribute| values.iter().any(|value| value.expr.column_refs().contains(&column.column()));
    rows.columns.iter().filter(|column| !column.is_hidden && !is_used(column)).cloned().collect()
}

impl Analyzer<'_> {
    pub(super) fn pivot(
        &mut self,
        rows: Rows,
        aggregates: &[ExprWithAlias],
        keys: &[Sql],
        values: &[ExprWithAlias],
    ) -> Result<Rows> {
        let scope = Scope { allows_aggregates: true, ..Scope::new("PIVOT", &rows.columns) };
        let keys = self.exprs(keys, scope)?;
        let unfiltered = self.exprs(aggregates.iter().map(|aggregate| &aggregate.expr), scope)?;
        // For these types Spark takes a path on which a value that has no rows gives NULL, even from `count`.
        let is_null_if_absent =
            unfiltered.iter().all(|aggregate| aggregate.ty.is_numeric() || aggregate.ty == DataType::Boolean);
        let groups = others(&rows, &[&keys[..], &unfiltered].concat());
        let mut outputs: Vec<_> = groups.iter().map(|column| (column.name.clone(), column.typed())).collect();
        for value in values {
            let wanted = self.exprs(members(&value.expr), Scope::new("the values of PIVOT", &[]))?;
            if wanted.len() != keys.len() {
                refuse!("each value of this PIVOT needs {} parts", keys.len());
            }
            let (mut chosen, mut shown) = (lit(true), Vec::new());
            for (key, wanted) in keys.iter().zip(wanted) {
                let constant = wanted.constant()?.unwrap_or_default();
                shown.push(if constant.is_null() {
                    "null".into()
                } else {
                    text::show(&constant, &wanted.ty, self.context.zone)?.into_owned()
                });
                chosen =
                    chosen.and(self.context.apply("<=>", [key.clone(), self.context.cast(wanted, &key.ty)?])?.expr);
            }
            let shown = if keys.len() > 1 { format!("{{{}}}", shown.join(", ")) } else { shown.concat() };
            let title = value.alias.as_ref().map_or(shown, |alias| alias.value.clone());
            let is_present = self.context.apply("count_if", [Typed::boolean(chosen.clone())])?.expr.gt(lit(0i64));
            for aggregate in aggregates {
                let cell = self.expr(&aggregate.expr, Scope { pivot: Some(&chosen), ..scope })?;
                let suffix = aggregate
                    .alias
                    .as_ref()
                    .map_or_else(|| naming::pretty(&aggregate.expr), |alias| alias.value.clone());
                let name = if aggregates.len() > 1 { format!("{title}_{suffix}") } else { title.clone() };
                outputs.push((name, if is_null_if_absent { cell.only_if(is_present.clone())? } else { cell }));
            }
        }
        let mut exprs: Vec<_> = outputs.iter_mut().map(|(_, value)| &mut value.expr).collect();
        let rows =
            self.group(rows, Grouping::by(groups.iter().map(Attribute::typed).collect()), None, &mut exprs, &[])?;
        self.select_new(rows, outputs)
    }

    pub(super) fn unpivot(
        &mut self,
        rows: Rows,
        values: &Sql,
        label: &Ident,
        sources: &[ExprWithAlias],
        keeps_nulls: bool,
    ) -> Result<Rows> {
        let names: Vec<_> =
            [label.value.clone()].into_iter().chain(members(values).iter().map(naming::column_name)).collect();
        let (mut entries, mut used) = (Vec::new(), Vec::new());
        for source in sources {
            let cells = self.exprs(members(&source.expr), Scope::new("UNPIVOT", &rows.columns))?;
            if cells.len() + 1 != names.len() {
                refuse!("each entry of this UNPIVOT needs {} columns", names.len() - 1);
            }
            let joined = || members(&source.expr).iter().map(naming::column_name).collect::<Vec<_>>().join("_");
            let title = Typed::text(&source.alias.as_ref().map_or_else(joined, |alias| alias.value.clone()));
            entries.push(self.context.structure(names.iter().zip([title].into_iter().chain(cells.clone())))?);
            used.extend(cells);
        }
        let array = self.context.apply("array", entries)?;
        let types = crate::types::parts(crate::types::parts(&array.ty)[0]);
        let columns: Vec<_> = names.iter().zip(types).map(|(name, ty)| self.attribute(name, ty.clone())).collect();
        let has_value =
            columns[1..].iter().map(|column| column.expr().is_not_null()).reduce(Expr::or).filter(|_| !keeps_nulls);
        let kept = [others(&rows, &used), columns.clone()].concat();
        let rows = self.generate(rows, Generator { array, columns, is_spread: true, is_outer: false })?;
        has_value.into_iter().try_fold(rows, |rows, condition| self.filter(rows, condition))?.keep(kept)
    }
}
