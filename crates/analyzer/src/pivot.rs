//! `PIVOT` and `UNPIVOT`.

use datafusion::logical_expr::{Expr, lit};
use firesteel_functions::Typed;
use firesteel_plan::{self as plan, ExprKind, Named, Naming, Pivot, Unpivot};
use firesteel_types::{Result, SparkType, refuse, text};

use crate::Analyzer;
use crate::grouping::Grouping;
use crate::rows::{Attribute, Generator, Rows};
use crate::scope::{Clause, PivotCell, Scope};

fn members(expr: &plan::Expr) -> &[plan::Expr] {
    if let ExprKind::Row(members) = &expr.kind { members } else { std::slice::from_ref(expr) }
}

/// The columns that none of the values uses.
fn others(rows: &Rows, values: &[Typed]) -> Vec<(String, Typed)> {
    let is_used = |column: &Attribute| values.iter().any(|value| value.expr.column_refs().contains(&column.column()));
    let unused = rows.columns.iter().filter(|column| column.is_shown() && !is_used(column));
    unused.map(|column| (column.name.clone(), column.typed())).collect()
}

impl Analyzer<'_> {
    fn named_values(&mut self, items: &[Named], scope: Scope<'_>) -> Result<Vec<(String, Typed)>> {
        let named = |item: &Named| self.expr(&item.expr, scope).map(|value| (self.column_name(item, scope), value));
        items.iter().map(named).collect()
    }

    pub(crate) fn pivot(&mut self, pivot: &Pivot) -> Result<Rows> {
        let Pivot { input, group_by, aggregates, keys, values } = pivot;
        let rows = self.relation(input)?;
        let scope = Scope { allows_aggregates: true, ..Scope::new(Clause::Other("PIVOT"), &rows.columns) };
        let keys = self.exprs(keys, scope)?;
        let unfiltered = self.exprs(aggregates.iter().map(|aggregate| &aggregate.expr), scope)?;
        // For these types Spark takes a path on which a value that has no rows gives NULL, even from `count`.
        let is_null_if_absent =
            unfiltered.iter().all(|aggregate| aggregate.ty.is_numeric() || aggregate.ty == SparkType::Boolean);
        let mut outputs = match group_by {
            Some(groups) => self.named_values(groups, scope)?,
            None => others(&rows, &[&keys[..], &unfiltered].concat()),
        };
        let grouping = Grouping::of(outputs.iter().map(|(_, value)| value.clone()).collect())?;
        for value in values {
            let wanted = self.exprs(members(&value.expr), Scope::new(Clause::Other("the values of PIVOT"), &[]))?;
            if wanted.len() != keys.len() {
                refuse!("each value of this PIVOT needs {} parts", keys.len());
            }
            let mut chosen = lit(true);
            let mut shown = Vec::new();
            for (key, wanted) in keys.iter().zip(wanted) {
                let constant = wanted.constant()?.unwrap_or_default();
                shown.push(if constant.is_null() {
                    "null".into()
                } else {
                    text::show(&constant, &wanted.ty, self.context.semantics.zone)?.into_owned()
                });
                let operands = [key.clone(), self.context.cast(wanted, &key.ty)?];
                // On that path it does not pad a `CHAR` key either.
                let is_chosen =
                    if is_null_if_absent { self.context.apply("<=>", operands) } else { self.compare("<=>", operands) };
                chosen = chosen.and(is_chosen?.expr);
            }
            let shown = if keys.len() > 1 { format!("{{{}}}", shown.join(", ")) } else { shown.concat() };
            let title = if value.naming == Naming::Derived { shown } else { self.column_name(value, scope) };
            let is_present = self.context.apply("count_if", [Typed::boolean(chosen.clone())])?.expr.gt(lit(0i64));
            // On its other path, Spark makes NULL of the other values' rows, and so cannot tell them from true ones.
            let in_cell = PivotCell { filter: &chosen, skips_nulls: !is_null_if_absent };
            for aggregate in aggregates {
                let cell = self.expr(&aggregate.expr, Scope { pivot: Some(in_cell), ..scope })?;
                let suffix = self.column_name(aggregate, scope);
                let name = if aggregates.len() > 1 { format!("{title}_{suffix}") } else { title.clone() };
                outputs.push((name, if is_null_if_absent { cell.only_if(is_present.clone())? } else { cell }));
            }
        }
        let mut exprs: Vec<_> = outputs.iter_mut().map(|(_, value)| &mut value.expr).collect();
        let rows = self.group(rows, grouping, None, &mut exprs, &[])?;
        self.select_new(rows, outputs)
    }

    pub(crate) fn unpivot(&mut self, unpivot: &Unpivot) -> Result<Rows> {
        let Unpivot { input, ids, values, label, sources, keeps_nulls } = unpivot;
        let rows = self.relation(input)?;
        let scope = Scope::new(Clause::Other("UNPIVOT"), &rows.columns);
        let ids = ids.as_ref().map(|ids| self.named_values(ids, scope)).transpose()?;
        let mut titled = Vec::new();
        for source in sources {
            let cells = self.exprs(members(&source.expr), scope)?;
            let title = match (&source.naming, &cells[..]) {
                (Naming::Alias(_), _) | (_, [_]) => self.column_name(source, scope),
                _ => cells.iter().filter_map(|cell| cell.name.as_deref()).collect::<Vec<_>>().join("_"),
            };
            titled.push((title, cells));
        }
        if sources.is_empty() {
            let ids: Vec<_> = ids.iter().flatten().map(|(_, id)| id.clone()).collect();
            titled.extend(others(&rows, &ids).into_iter().map(|(name, value)| (name, vec![value])));
        }
        if titled.is_empty() {
            refuse!("there is no column to unpivot");
        }
        let names: Vec<_> = [label].into_iter().chain(values).collect();
        let mut entries = Vec::new();
        let mut used = Vec::new();
        for (title, cells) in titled {
            if cells.len() + 1 != names.len() {
                refuse!("each entry of this UNPIVOT needs {} columns", names.len() - 1);
            }
            let fields = [Typed::text(&title)].into_iter().chain(cells.clone());
            entries.push(self.context.structure(names.iter().copied().zip(fields))?);
            used.extend(cells);
        }
        let array = self.context.apply("array", entries)?;
        let fields = array.ty.parts()[0].nullable_parts();
        let column = |(name, (ty, nullable)): (&&String, (&SparkType, bool))| Attribute {
            nullable,
            ..self.attribute(name, ty.clone())
        };
        let columns: Vec<_> = names.iter().zip(fields).map(column).collect();
        let has_value =
            columns[1..].iter().map(|column| column.expr().is_not_null()).reduce(Expr::or).filter(|_| !keeps_nulls);
        let mut kept = ids.unwrap_or_else(|| others(&rows, &used));
        kept.extend(columns.iter().map(|column| (column.name.clone(), column.typed())));
        let rows = self.generate(rows, Generator { array, columns, is_spread: true, is_outer: false })?;
        let rows = has_value.into_iter().try_fold(rows, |rows, condition| self.filter(rows, condition))?;
        self.select_new(rows, kept)
    }
}
