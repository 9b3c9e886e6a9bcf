//! Calls of functions: their arguments, lambdas and clauses.

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, ExprSchemable, ident};
use sqlparser::ast::{
    self, DuplicateTreatment, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    Ident, NullTreatment,
};

use super::frames::sort_key;
use super::rows::Generator;
use super::scope::{Scope, find};
use super::{Analyzer, Attribute, naming};
use crate::functions::{self, Clauses, Kind, Lambda, Typed};
use crate::optimizer::any;
use crate::{Problem, Result, refuse, types};

pub fn name_of(function: &ast::Function) -> String {
    function.name.to_string().replace('`', "").to_lowercase()
}

pub fn arguments(function: &ast::Function) -> &[FunctionArg] {
    if let FunctionArguments::List(list) = &function.args { &list.args } else { &[] }
}

/// The call, if the expression is one of a generator.
pub fn as_generator(expr: &Sql) -> Option<&ast::Function> {
    let Sql::Function(function) = expr else { return None };
    functions::named(&name_of(function))
        .is_ok_and(|overloads| overloads[0].function.kind == Kind::Generator)
        .then_some(function)
}

impl Analyzer<'_> {
    pub(super) fn call(&mut self, function: &ast::Function, scope: Scope<'_>) -> Result<Typed> {
        let name = name_of(function);
        // A column hides a function that is written with no brackets, such as `current_date`.
        if let (FunctionArguments::None, Some((column, _))) =
            (&function.args, find(scope.columns, &[Ident::new(&name)]).ok().flatten())
        {
            return Ok(column.typed());
        }
        let overloads = functions::named(&name)?;
        let (kind, is_windowed) = (overloads[0].function.kind, function.over.is_some());
        let mut clauses = Clauses::default();
        if let FunctionArguments::List(list) = &function.args {
            clauses.is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
            clauses.ignores_nulls = function.null_treatment == Some(NullTreatment::IgnoreNulls)
                || list.clauses.contains(&FunctionArgumentClause::IgnoreOrRespectNulls(NullTreatment::IgnoreNulls));
        }
        match kind {
            Kind::Generator => {
                refuse!("{name} gives rows, so it must stand alone in a select list, or in FROM or LATERAL VIEW")
            }
            Kind::Scalar if is_windowed || clauses.is_distinct || function.filter.is_some() => {
                refuse!("{name} is not an aggregate")
            }
            Kind::Aggregate if !is_windowed && !scope.allows_aggregates => {
                refuse!("the aggregate {name} cannot stand in {}", scope.clause)
            }
            _ if is_windowed && scope.windows.is_none() => {
                refuse!("a window function cannot stand in {}", scope.clause)
            }
            _ => {}
        }
        let inner = match kind {
            Kind::Aggregate if !is_windowed => Scope {
                clause: "an aggregate's arguments",
                allows_aggregates: false,
                aliases_first: false,
                windows: None,
                ..scope
            },
            _ => scope,
        };
        let filter = function.filter.as_ref().map(|filter| self.condition(filter, inner)).transpose()?;
        clauses.filter =
            scope.pivot.filter(|_| kind == Kind::Aggregate).cloned().into_iter().chain(filter).reduce(Expr::and);
        clauses.window = function
            .over
            .as_ref()
            .map(|over| self.window(over, kind == Kind::Window && name != "nth_value", scope))
            .transpose()?;

        let (mut named, mut lambdas) = (Vec::new(), Vec::new());
        for key in &function.within_group {
            let value = self.expr(&key.expr, inner)?;
            if !name.starts_with("percentile") {
                clauses.order.push((sort_key(value.clone(), &key.options)?, value.ty));
            } else if key.options.sort == Some(ast::OrderBySort::Desc) {
                return Err(Problem::unsupported(format_args!("{name} with a descending order")));
            } else {
                named.push((None, value));
            }
        }
        for arg in arguments(function) {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(Sql::Lambda(lambda))) => lambdas.push(lambda),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" && !clauses.is_distinct => {
                    named.push((None, Typed::int(1)))
                }
                _ => named.extend(self.argument(arg, inner)?),
            }
        }
        let args: Vec<_>;
        (clauses.names, args) = named.into_iter().unzip();
        for lambda in lambdas {
            let Some(params) = overloads[0].function.lambda else { refuse!("{name} takes no lambda") };
            clauses.lambdas.push(self.lambda(lambda, params(&args), inner)?);
        }
        if kind == Kind::Aggregate && args.iter().any(|arg| arg.expr.contains_outer() && !arg.expr.any_column_refs()) {
            refuse!("an aggregate of the outer query's columns inside a subquery is not supported");
        }
        self.context.call(overloads, args, clauses)
    }

    /// An argument, or all that a `*` stands for, each with the name that it would give to a field.
    fn argument(&mut self, arg: &FunctionArg, scope: Scope<'_>) -> Result<Vec<(Option<String>, Typed)>> {
        let table = match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => {
                return Ok(vec![(naming::own_name(expr), self.expr(expr, scope)?)]);
            }
            FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => Some(table),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => None,
            _ => refuse!("{arg} cannot be an argument"),
        };
        Ok(self.star(table, scope)?.into_iter().map(|(name, value)| (Some(name), value)).collect())
    }

    pub(super) fn structure(&mut self, fields: Vec<&Sql>, scope: Scope<'_>) -> Result<Typed> {
        let values = self.exprs(fields.iter().copied(), scope)?;
        let names = fields.into_iter().map(naming::own_name).collect();
        self.context.call(functions::named("struct")?, values, Clauses { names, ..Clauses::default() })
    }

    fn lambda(&mut self, lambda: &ast::LambdaFunction, types: Vec<DataType>, scope: Scope<'_>) -> Result<Lambda> {
        if lambda.params.len() > types.len() {
            refuse!("this lambda has {} parameters, but can have at most {}", lambda.params.len(), types.len());
        }
        let own: Vec<_> =
            lambda.params.iter().zip(types).map(|(param, ty)| self.attribute(&param.name.value, ty)).collect();
        let params = [scope.params, &own].concat();
        let body = self.expr(&lambda.body, Scope { params: &params, ..scope })?;

        let is_own = |expr: &Expr| own.iter().any(|param| *expr == param.expr());
        let visible = params.iter().chain(scope.columns).map(|column| (&column.id, &column.ty));
        let aliased = scope.aliases.iter().filter_map(|(_, value)| Some((&value.expr.try_as_col()?.name, &value.ty)));
        let visible: std::collections::HashMap<_, _> = visible.chain(aliased).collect();
        let schema = DFSchema::try_from(Schema::new(
            visible.into_iter().map(|(id, ty)| Field::new(id, ty.clone(), true)).collect::<Fields>(),
        ))?;
        let mut captured = Vec::new();
        let inside = body.expr.transform_down(|part| {
            let comes_from_outside = matches!(
                part,
                Expr::Column(_)
                    | Expr::OuterReferenceColumn(..)
                    | Expr::AggregateFunction(_)
                    | Expr::WindowFunction(_)
                    | Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
            );
            if !comes_from_outside || any(&part, is_own) {
                return Ok(Transformed::no(part));
            }
            let name = format!("captured {}", captured.len());
            captured.push((Field::new(&name, part.get_type(&schema)?, true), part));
            Ok(Transformed::new(ident(name), true, TreeNodeRecursion::Jump))
        })?;
        // Parameters are named by position, so that two copies of a lambda are equal.
        let position = |part: &Expr| own.iter().position(|param| *part == param.expr());
        let param = |at: usize| format!("parameter {at}");
        let inside = inside.data.transform_up(|part| {
            Ok(position(&part).map_or(Transformed::no(part), |at| Transformed::yes(ident(param(at)))))
        })?;
        let params = own.iter().enumerate().map(|(at, own)| Field::new(param(at), own.ty.clone(), true)).collect();
        Ok(Lambda { params, captured, body: Typed::new(inside.data, body.ty) })
    }

    /// `names` are those that the query gives to its columns, if it gives any.
    pub(super) fn generator(
        &mut self,
        name: &str,
        args: &[FunctionArg],
        names: &[&Ident],
        scope: Scope<'_>,
    ) -> Result<Generator> {
        let overloads = functions::named(name)?;
        if overloads[0].function.kind != Kind::Generator {
            refuse!("{name} does not give rows");
        }
        let args = args.iter().map(|arg| self.argument(arg, scope)).collect::<Result<Vec<_>>>()?;
        let args: Vec<_> = args.into_iter().flatten().map(|(_, value)| value).collect();
        let is_spread = !name.starts_with("explode") || args.iter().any(|arg| matches!(arg.ty, DataType::Map(..)));
        let array = self.context.call(overloads, args, Clauses::default())?;
        let defaults: Vec<_> = match types::parts(&array.ty)[0] {
            DataType::Struct(fields) if is_spread => {
                fields.iter().map(|field| (field.name().as_str(), field.data_type())).collect()
            }
            element => vec![("col", element)],
        };
        if !names.is_empty() && names.len() != defaults.len() {
            refuse!("{name} gives {} columns, but {} names are given for them", defaults.len(), names.len());
        }
        let column = |(at, (default, ty)): (usize, (&str, &DataType))| {
            self.attribute(names.get(at).map_or(default, |name| &name.value), ty.clone())
        };
        let columns: Vec<Attribute> = defaults.into_iter().enumerate().map(column).collect();
        Ok(Generator { array, columns, is_spread, is_outer: name.ends_with("_outer") })
    }
}
