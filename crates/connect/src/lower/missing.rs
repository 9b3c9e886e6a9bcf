//! `df.na`: filling, dropping and replacing values. NaN counts as missing too.

use firesteel_plan::{BinaryOperator, Expr, ExprKind, Mark, Relation};
use firesteel_syntax::parse_column_name;
use firesteel_types::{Field, SparkType, Value, same_name};

use super::Lowering;
use super::build::{balanced, binary, call, case, cast, double, filter, int, named, null, position, project, unnamed};
use crate::failure::{Failure, Result, required};
use crate::{literals, proto};

fn type_of(constant: &Expr) -> &SparkType {
    if let ExprKind::Literal(_, ty) = &constant.kind { ty } else { &SparkType::Void }
}

/// Whether a value given for many columns is meant for one of this type.
fn is_same_kind(column: &SparkType, value: &SparkType) -> bool {
    column.is_numeric() && value.is_numeric() || column == value
}

/// The value, or NULL in the place of NaN.
fn without_nan(value: Expr, ty: &SparkType) -> Expr {
    if ty.is_floating() { cast(call("nanvl", [value, null(ty.clone())]), ty.clone()) } else { value }
}

/// The columns that `change` gives a new value for, and the others as they are.
fn changed(input: Mark, columns: &[Field], change: impl Fn(usize, &Field) -> Option<Expr>) -> Relation {
    let column = |(at, column): (usize, &Field)| match change(at, column) {
        Some(value) => named(value, &column.name),
        None => unnamed(position(at)),
    };
    project(input, columns.iter().enumerate().map(column))
}

impl Lowering<'_> {
    /// The columns with these names, each with its field. With no names, all.
    pub(super) fn subset(&self, input: &Mark, names: &[String]) -> Result<Vec<(Expr, Field)>> {
        let all = self.columns(input)?;
        if names.is_empty() {
            return Ok(all.iter().enumerate().map(|(at, column)| (position(at), column.clone())).collect());
        }
        let column = |name: &String| Ok(Expr::from(ExprKind::Column(parse_column_name(name)?)));
        let exprs = names.iter().map(column).collect::<Result<Vec<_>>>()?;
        let fields = self.columns(&self.mark(project(input.clone(), exprs.iter().cloned().map(unnamed)))?)?;
        Ok(exprs.into_iter().zip(fields.iter().cloned()).collect())
    }

    /// For each of these names, that of the column which it means. A field of a struct is passed over, as in Spark.
    fn top_level_names(&self, input: &Mark, names: &[String]) -> Result<Vec<Option<String>>> {
        let all = self.columns(input)?;
        let is_top_level = |expr: &Expr| match &expr.kind {
            ExprKind::Column(parts) => parts.len() == 1 || !all.iter().any(|column| same_name(&column.name, &parts[0])),
            _ => true,
        };
        Ok(self
            .subset(input, names)?
            .into_iter()
            .map(|(expr, field)| is_top_level(&expr).then_some(field.name))
            .collect())
    }

    pub(super) fn fill_missing(&mut self, fill: proto::NaFill) -> Result<Relation> {
        let input = self.frame(&fill.input)?;
        let mut values = fill.values.into_iter().map(literals::from_proto).collect::<Result<Vec<_>>>()?;
        // Classic PySpark makes a float of one integer, so a column of integers may still be NULL by its schema.
        if let [Expr { kind, .. }] = &mut values[..]
            && let ExprKind::Literal(Value::Int(number), ty) = kind
            && ty.is_integer()
            && number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
            && !self.directions.fills_by_column
        {
            *kind = double(*number as f64).kind;
        }
        let names = self.top_level_names(&input, &fill.cols)?;
        let is_named =
            |name: &Option<String>, column: &Field| name.as_ref().is_some_and(|name| same_name(name, &column.name));
        // A dictionary of one entry arrives as a value with a subset does. A dictionary casts its value to any type.
        let value_for = |column: &Field| match &values[..] {
            [value] if is_same_kind(&column.ty, type_of(value)) || self.directions.fills_by_column => {
                names.iter().any(|name| is_named(name, column)).then_some(value)
            }
            [_] => None,
            several => names.iter().zip(several).find(|(name, _)| is_named(name, column)).map(|(_, value)| value),
        };
        let columns = self.columns(&input)?;
        Ok(changed(input, &columns, |at, column| {
            let value = cast(value_for(column)?.clone(), column.ty.clone());
            Some(call("coalesce", [without_nan(position(at), &column.ty), value]))
        }))
    }

    pub(super) fn drop_missing(&mut self, drop: &proto::NaDrop) -> Result<Relation> {
        let input = self.frame(&drop.input)?;
        let is_present = |(value, field): (Expr, Field)| call("isnotnull", [without_nan(value, &field.ty)]);
        let tests: Vec<_> = self.subset(&input, &drop.cols)?.into_iter().map(is_present).collect();
        let condition = match drop.min_non_nulls {
            None => balanced(tests, BinaryOperator::And),
            Some(least) => {
                let counts = tests.into_iter().map(|test| cast(test, SparkType::Int)).collect();
                Some(binary(
                    balanced(counts, BinaryOperator::Add).unwrap_or(int(0)),
                    BinaryOperator::GreaterOrEqual,
                    int(least),
                ))
            }
        };
        Ok(match condition {
            Some(condition) => filter(input, condition),
            None => input.into(),
        })
    }

    pub(super) fn replace(&mut self, replace: proto::NaReplace) -> Result<Relation> {
        let input = self.frame(&replace.input)?;
        let mut pairs = Vec::new();
        for pair in replace.replacements {
            let old = literals::from_proto(required(pair.old_value, "value to replace")?)?;
            pairs.push((old, literals::from_proto(required(pair.new_value, "replacement")?)?));
        }
        let names = self.top_level_names(&input, &replace.cols)?.into_iter().collect::<Option<Vec<_>>>();
        let names = names.ok_or_else(|| Failure::unsupported("replace in a field of a struct"))?;
        let columns = self.columns(&input)?;
        Ok(changed(input, &columns, |at, column| {
            let is_meant = is_same_kind(&column.ty, type_of(&pairs.first()?.0));
            let branch = |(old, new): &(Expr, Expr)| {
                (binary(position(at), BinaryOperator::Equal, old.clone()), cast(new.clone(), column.ty.clone()))
            };
            (is_meant && names.iter().any(|name| same_name(name, &column.name)))
                .then(|| case(pairs.iter().map(branch).collect(), Some(position(at))))
        }))
    }
}
