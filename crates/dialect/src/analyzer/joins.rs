//! Joins.

use datafusion::logical_expr::{Expr, JoinType, lit};
use sqlparser::ast::{Ident, JoinConstraint, JoinOperator, Spanned, TableFactor};

use super::scope::{Scope, find};
use super::subquery::has_subquery;
use super::{Analyzer, Attribute, Rows};
use crate::{Problem, Result, refuse, types};

impl Analyzer<'_> {
    pub(super) fn join(&mut self, left: Rows, right: &TableFactor, operator: &JoinOperator) -> Result<Rows> {
        use JoinOperator as Op;
        let (kind, constraint) = match operator {
            Op::Join(on) | Op::Inner(on) | Op::CrossJoin(on) => (JoinType::Inner, on),
            Op::Left(on) | Op::LeftOuter(on) => (JoinType::Left, on),
            Op::Right(on) | Op::RightOuter(on) => (JoinType::Right, on),
            Op::FullOuter(on) => (JoinType::Full, on),
            Op::Semi(on) | Op::LeftSemi(on) => (JoinType::LeftSemi, on),
            Op::Anti(on) | Op::LeftAnti(on) => (JoinType::LeftAnti, on),
            _ => return Err(Problem::unsupported("this kind of join")),
        };
        if let TableFactor::Function { name, args, alias, lateral: true, .. } = right {
            let place = |problem: Problem| problem.at(name.span().start);
            let mut generator = self
                .table_generator(&name.to_string().to_lowercase(), args, alias.as_ref(), &left.columns)
                .map_err(place)?;
            let is_unconditional = matches!(constraint, JoinConstraint::None)
                || matches!(constraint, JoinConstraint::On(on) if on.to_string() == "true");
            if !is_unconditional || !matches!(kind, JoinType::Inner | JoinType::Left) {
                return Err(place(Problem::unsupported("this join with a LATERAL generator")));
            }
            generator.is_outer |= kind == JoinType::Left;
            return self.generate(left, generator);
        }
        let right = self.factor(right)?;
        let shared: Vec<Ident> = match constraint {
            JoinConstraint::Using(names) => {
                names.iter().filter_map(|name| name.0.last()?.as_ident().cloned()).collect()
            }
            JoinConstraint::Natural => {
                let is_shared = |column: &&Attribute| {
                    right.columns.iter().any(|other| !other.is_hidden && types::same_name(&other.name, &column.name))
                };
                left.columns
                    .iter()
                    .filter(|column| !column.is_hidden)
                    .filter(is_shared)
                    .map(|column| Ident::new(&column.name))
                    .collect()
            }
            JoinConstraint::On(on) => {
                let condition = self.condition(on, Scope::new("ON", &[&left.columns[..], &right.columns].concat()))?;
                return self.join_on(left, right, kind, Some(condition));
            }
            JoinConstraint::None => return self.join_on(left, right, kind, None),
        };
        self.join_using(left, right, kind, &shared)
    }

    fn join_on(&mut self, mut left: Rows, right: Rows, kind: JoinType, condition: Option<Expr>) -> Result<Rows> {
        if !matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            left.columns.extend(right.columns);
        }
        match condition {
            None if kind == JoinType::Inner => left.then(|plan| plan.cross_join(right.plan)),
            // DataFusion finds subqueries in a filter, but not in a join.
            Some(condition) if kind == JoinType::Inner && has_subquery(&condition) => {
                self.filter(left.then(|plan| plan.cross_join(right.plan))?, condition)
            }
            condition => left.then(|plan| plan.join_on(right.plan, kind, [condition.unwrap_or(lit(true))])),
        }
    }

    /// The keys come first, once. They are the left side's, the right side's in a right join, and whichever is not
    /// NULL in a full one.
    fn join_using(&mut self, left: Rows, right: Rows, kind: JoinType, names: &[Ident]) -> Result<Rows> {
        let key = |side: &Rows, name: &Ident, which: &str| match find(&side.columns, std::slice::from_ref(name))? {
            Some((column, _)) => Ok::<_, Problem>(column.clone()),
            None => refuse!("the {which} side of the join has no column {name}"),
        };
        let pair = |name| Ok((key(&left, name, "left")?, key(&right, name, "right")?));
        let pairs = names
            .iter()
            .map(|name| pair(name).map_err(|problem: Problem| problem.at(name.span.start)))
            .collect::<Result<Vec<_>>>()?;
        let tests = pairs
            .iter()
            .map(|(a, b)| Ok(self.context.apply("=", [a.typed(), b.typed()])?.expr))
            .collect::<Result<Vec<_>>>()?;
        let rows = self.join_on(left, right, kind, tests.into_iter().reduce(Expr::and))?;

        let (mut outputs, mut hidden, mut others) = (Vec::new(), Vec::new(), rows.columns.clone());
        for (a, b) in &pairs {
            let shown = match kind {
                JoinType::Full => {
                    let value = self.context.apply("coalesce", [a.typed(), b.typed()])?;
                    (self.attribute(&a.name, value.ty), value.expr)
                }
                JoinType::Right => (b.clone(), b.expr()),
                _ => (a.clone(), a.expr()),
            };
            let keys = others
                .extract_if(.., |column| column.id == a.id || column.id == b.id)
                .filter(|column| column.id != shown.0.id);
            hidden.extend(keys.map(|column| (Attribute { is_hidden: true, ..column.clone() }, column.expr())));
            outputs.push(shown);
        }
        // Even `table.*` has the keys first.
        outputs.extend(hidden);
        outputs.extend(others.into_iter().map(|column| (column.clone(), column.expr())));
        self.project(rows, outputs)
    }
}
