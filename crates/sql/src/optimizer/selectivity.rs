//! Guesses the share of rows that pass a condition.

use std::collections::HashMap;

use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use firesteel_tables::{Bounds, ColumnStatistics, Statistics};
use recursive::recursive;

/// For an equality on values of which nothing is known.
const EQUALITY: f64 = 0.1;
const IS_NULL: f64 = 0.05;
/// For any other condition.
const OTHER: f64 = 1.0 / 3.0;

/// The rows that a condition is put to.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub schema: &'a DFSchema,
    pub statistics: &'a Statistics,
}

fn number(expr: &Expr) -> Option<f64> {
    Some(match *expr.as_literal()? {
        ScalarValue::Int8(value) => value?.into(),
        ScalarValue::Int16(value) => value?.into(),
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value?.into(),
        ScalarValue::Int64(value) => value? as f64,
        ScalarValue::Decimal128(value, ..) => value? as f64,
        _ => return None,
    })
}

impl Input<'_> {
    /// What is known of an expression's values. A function of one column is taken to have as many as that.
    pub fn values_of(self, expr: &Expr) -> Option<ColumnStatistics> {
        let of = |column| self.statistics.columns[self.schema.maybe_index_of_column(column)?];
        match expr {
            Expr::Column(column) => of(column),
            Expr::Alias(alias) => self.values_of(&alias.expr),
            _ => match Vec::from_iter(expr.column_refs())[..] {
                [] if !expr.is_volatile() => Some(ColumnStatistics { distinct: 1.0, bounds: None }),
                [column] => Some(ColumnStatistics { bounds: None, ..of(column)? }),
                _ => None,
            },
        }
    }

    #[recursive]
    pub fn selectivity(self, condition: &Expr) -> f64 {
        let mut share = 1.0;
        // The two ends of a range are not independent, so they are taken together.
        let mut ranges: Vec<(&Expr, Bounds, Bounds)> = Vec::new();
        for term in split_conjunction(condition) {
            let Some((value, whole, kept)) = self.range(term) else {
                share *= self.of_term(term);
                continue;
            };
            match ranges.iter_mut().find(|(known, ..)| *known == value) {
                Some((.., known)) => {
                    *known = Bounds { least: known.least.max(kept.least), most: known.most.min(kept.most) }
                }
                None => ranges.push((value, whole, kept)),
            }
        }
        share * ranges.iter().map(|(_, whole, kept)| kept.width().max(1.0) / whole.width()).product::<f64>()
    }

    /// The columns of the rows that pass a condition. The terms on one column alone leave it fewer values.
    pub fn columns_after(self, condition: &Expr) -> Vec<Option<ColumnStatistics>> {
        let mut by_column: HashMap<&Column, Vec<Expr>> = HashMap::new();
        for term in split_conjunction(condition) {
            if let [column] = Vec::from_iter(term.column_refs())[..] {
                by_column.entry(column).or_default().push(term.clone());
            }
        }
        let mut columns = self.statistics.columns.clone();
        for (column, terms) in by_column {
            let share = conjunction(terms).map_or(1.0, |terms| self.selectivity(&terms));
            if let Some(values) = self.schema.maybe_index_of_column(column).and_then(|at| columns[at].as_mut()) {
                values.distinct = (values.distinct * share).max(1.0);
            }
        }
        columns
    }

    /// For a comparison with a number: the value that is compared, its bounds, and the part of them that passes.
    fn range(self, term: &Expr) -> Option<(&Expr, Bounds, Bounds)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = term else { return None };
        let (whole, limit) = (self.values_of(left)?.bounds?, number(right)?);
        let kept = match op {
            Operator::Lt | Operator::LtEq => Bounds { most: whole.most.min(limit), ..whole },
            Operator::Gt | Operator::GtEq => Bounds { least: whole.least.max(limit), ..whole },
            _ => return None,
        };
        Some((left, whole, kept))
    }

    fn of_term(self, term: &Expr) -> f64 {
        let of_one = |value: &Expr| self.values_of(value).map_or(EQUALITY, |values| 1.0 / values.distinct);
        let share = match term {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::Or => self.selectivity(left) + self.selectivity(right),
                Operator::Eq => of_one(left).min(of_one(right)),
                Operator::NotEq => 1.0 - of_one(left).min(of_one(right)).min(0.5),
                _ => OTHER,
            },
            Expr::InList(test) if test.negated => 1.0 - (of_one(&test.expr) * test.list.len() as f64).min(0.5),
            Expr::InList(test) => of_one(&test.expr) * test.list.len() as f64,
            Expr::Like(test) if test.negated => 1.0 - EQUALITY,
            Expr::Like(_) => EQUALITY,
            Expr::Not(inner) => (1.0 - self.selectivity(inner)).max(EQUALITY),
            Expr::IsNull(_) => IS_NULL,
            Expr::IsNotNull(_) => 1.0,
            _ => OTHER,
        };
        share.min(1.0)
    }
}
