//! Filters and sorts that stand on their own, and the removal of duplicates by key.

use firesteel_plan::{self as plan, OrderBy, Relation, RelationKind, Select};
use firesteel_types::{ErrorClass, Result, same_name};

use crate::Analyzer;
use crate::grouping::Grouping;
use crate::reach::Reach;
use crate::rows::{Attribute, Rows};
use crate::scope::{Clause, Scope};

impl Analyzer<'_> {
    pub(crate) fn filter_step(&mut self, input: &Relation, condition: &plan::Expr) -> Result<Rows> {
        let rows = self.relation(input)?;
        let columns = rows.columns.clone();
        let rows = self.reach(rows, input, [condition], Reach::HiddenAndDropped)?;
        let test = match self.condition(condition, Scope::new(Clause::Where, &rows.columns)) {
            Ok(test) => test,
            Err(error) => {
                return self.in_grouping(input, |select| select.having = Some(condition.clone())).ok_or(error);
            }
        };
        let rows = self.filter(rows, test.expr)?;
        if rows.columns.len() == columns.len() { Ok(rows) } else { rows.keep(columns) }
    }

    pub(crate) fn sort_step(&mut self, input: &Relation, order: &OrderBy) -> Result<Rows> {
        let rows = self.relation(input)?;
        let columns: Vec<_> = rows.columns.iter().filter(|column| column.is_shown()).cloned().collect();
        let rows = self.reach(rows, input, order.exprs(), Reach::HiddenAndDropped)?;
        match self.sort_keys(order, &columns, Scope::new(Clause::OrderBy, &rows.columns)) {
            Ok(keys) => self.sort(rows, keys)?.keep(columns),
            Err(error) => self.in_grouping(input, |select| select.order_by = Some(order.clone())).ok_or(error),
        }
    }

    /// A step right after `groupBy(...).agg(...)` may use the keys and other aggregates, as `HAVING` and `ORDER BY` do.
    fn in_grouping(&mut self, input: &Relation, add_clause: impl FnOnce(&mut Select)) -> Option<Rows> {
        let RelationKind::Marked(mark) = &input.kind else { return None };
        let RelationKind::Select(select) = &mark.relation().kind else { return None };
        select.group_by.as_ref()?;
        let mut select = Select::clone(select);
        add_clause(&mut select);
        let mut rows = self.select(&select).ok()?;
        self.marks.note_occurrence(mark, &mut rows.columns);
        Some(rows)
    }

    /// The first row of each value of the columns with these names, or with no names of all columns.
    pub(crate) fn deduplicate(&mut self, input: &Relation, names: &[String]) -> Result<Rows> {
        let rows = self.query(input)?;
        let is_named = |column: &Attribute, name: &String| same_name(&column.name, name);
        if let Some(name) = names.iter().find(|name| !rows.columns.iter().any(|column| is_named(column, name))) {
            let scope = Scope::new(Clause::Other("dropDuplicates"), &rows.columns);
            self.resolve(std::slice::from_ref(name), scope)
                .map_err(|error| error.of_class(ErrorClass::UnresolvedColumnAmongFields))?;
        }
        let is_key = |column: &Attribute| names.is_empty() || names.iter().any(|name| is_named(column, name));
        if rows.columns.iter().all(is_key) {
            return self.distinct(rows);
        }
        let mut keys = Vec::new();
        let mut outputs = Vec::new();
        for column in &rows.columns {
            let value = if is_key(column) {
                keys.push(column.typed());
                column.typed()
            } else {
                self.context.apply("first", [column.typed()])?
            };
            outputs.push((self.attribute_for(&column.name, &column.typed()), value.expr));
        }
        let mut exprs: Vec<_> = outputs.iter_mut().map(|(_, expr)| expr).collect();
        let rows = self.group(rows, Grouping::of(keys)?, None, &mut exprs, &[])?;
        self.project(rows, outputs)
    }
}
