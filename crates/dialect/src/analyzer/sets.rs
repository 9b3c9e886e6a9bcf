//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{LogicalPlan, Union, lit};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Spanned};

use super::rows::Generator;
use super::{Analyzer, Attribute, Rows};
use crate::functions::Typed;
use crate::{Problem, Result, refuse, types};

impl Analyzer<'_> {
    pub(super) fn set_operation(
        &mut self,
        mut left: &SetExpr,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: &SetExpr,
    ) -> Result<Rows> {
        let (is_all, mut written) = (quantifier == SetQuantifier::All, vec![right]);
        // A long chain of `UNION ALL` becomes one step.
        while let SetExpr::SetOperation {
            left: inner,
            op: SetOperator::Union,
            set_quantifier: SetQuantifier::All,
            right,
        } = left
            && op == SetOperator::Union
        {
            written.push(right);
            left = inner;
        }
        let sides = [left]
            .into_iter()
            .chain(written.into_iter().rev())
            .map(|side| self.body(side))
            .collect::<Result<Vec<_>>>()?;
        let placed = |problem: Problem| problem.at(right.span().start);
        if op == SetOperator::Union {
            let rows = self.union(op, sides).map_err(placed)?;
            return if is_all { Ok(rows) } else { self.distinct(rows) };
        }

        // Each distinct row is counted on both sides, and then given as often as the operation says.
        let (mut tagged, width) = (Vec::new(), sides[0].columns.len());
        for (number, side) in (0..).zip(sides) {
            let tag = self.attribute("side", DataType::Int32);
            tagged.push(self.extend(side, vec![(tag, lit::<i32>(number))])?);
        }
        let rows = self.union(op, tagged).map_err(placed)?;
        let (keys, side) = (rows.columns[..width].to_vec(), rows.columns[width].expr());
        let [in_left, in_right] = [0, 1].map(|_| self.attribute("count", DataType::Int64));
        let count = |number: i32| {
            Ok::<_, Problem>(self.context.apply("count_if", [Typed::boolean(side.clone().eq(lit(number)))])?.expr)
        };
        let calls = vec![(in_left.clone(), count(0)?), (in_right.clone(), count(1)?)];
        let rows = self.aggregate(rows, keys.clone(), calls)?;
        let counts = [in_left.typed(), in_right.typed()];
        let rows = match (op == SetOperator::Intersect, is_all) {
            (true, false) => self.filter(rows, in_left.expr().gt(lit(0i64)).and(in_right.expr().gt(lit(0i64))))?,
            (false, false) => self.filter(rows, in_right.expr().eq(lit(0i64)))?,
            (is_intersection, true) => {
                let times = self.context.apply(if is_intersection { "least" } else { "-" }, counts)?;
                let array = self.context.apply("array_repeat", [Typed::int(0), times])?;
                self.generate(rows, Generator { array, columns: Vec::new(), is_spread: false, is_outer: false })?
            }
        };
        rows.keep(keys)
    }

    fn union(&mut self, op: SetOperator, sides: Vec<Rows>) -> Result<Rows> {
        let first = sides[0].columns.clone();
        if let Some(other) = sides.iter().find(|side| side.columns.len() != first.len()) {
            let tags = usize::from(op != SetOperator::Union);
            refuse!("the sides of {op} have {} and {} columns", first.len() - tags, other.columns.len() - tags);
        }
        let mut columns: Vec<Attribute> = Vec::new();
        for (at, column) in first.iter().enumerate() {
            let given = || sides.iter().map(|side| &side.columns[at].ty);
            let Some(ty) = types::widest(given()) else {
                refuse!(
                    "column {} of {op} mixes {}",
                    at + 1,
                    given().map(types::name).collect::<Vec<_>>().join(" and ")
                );
            };
            columns.push(self.attribute(&column.name, ty));
        }
        let mut inputs = Vec::new();
        for side in sides {
            let output =
                |(to, from): (&Attribute, &Attribute)| Ok((to.clone(), self.context.cast(from.typed(), &to.ty)?.expr));
            let outputs = columns.iter().zip(&side.columns).map(output).collect::<Result<_>>()?;
            inputs.push(Arc::new(self.project(side, outputs)?.plan));
        }
        Ok(Rows { plan: LogicalPlan::Union(Union::try_new(inputs)?), columns })
    }
}
