//! Tries a call by itself, before any table is known, to find the forms of a function that are not supported.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::TableSource;
use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    OrderByExpr, WindowSpec, WindowType,
};

use super::calls::{arguments, name_of};
use super::scope::Scope;
use super::{Analyzer, Catalog, Relation};
use crate::syntax::Name;
use crate::time::Zone;
use crate::{Result, functions, refuse};

struct NoTables;

impl Catalog for NoTables {
    fn relation(&self, name: &Name, _: &str) -> Result<Relation> {
        refuse!("there is no table or view {name}")
    }

    fn range(&self, _: i64, _: i64, _: i64, _: Option<u32>) -> Result<Arc<dyn TableSource>> {
        refuse!("there is no table range")
    }
}

/// Whether it is a literal, or literals joined into one.
fn is_written_out(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_written_out(inner),
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
            is_written_out(left) && is_written_out(right)
        }
        _ => matches!(expr, Expr::Value(_)),
    }
}

/// Fails if `RLIKE` could not run with this pattern.
pub fn rehearse_pattern(pattern: &Expr) -> Result<()> {
    if !is_written_out(pattern) {
        return Ok(());
    }
    let outcome = Analyzer::new(&NoTables, "", Zone::UTC).apply("rlike", [pattern, pattern], Scope::new("a call", &[]));
    outcome.err().filter(|problem| problem.is_unsupported).map_or(Ok(()), Err)
}

/// Fails if the call could not run whatever its columns are. A column of no type stands for all but its literals.
pub fn rehearse(call: &Function) -> Result<()> {
    let overloads = functions::named(&name_of(call))?;
    let unknown = || Expr::Identifier(Ident::new("unknown"));
    let mut args = Vec::new();
    for arg in arguments(call) {
        match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Lambda(_))) => {}
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if is_written_out(value) => args.push(value.clone()),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(_)) => args.push(unknown()),
            // A star stands for any number of arguments.
            _ => return Ok(()),
        }
    }
    if call.within_group.is_empty() {
        functions::check_count(overloads, args.len())?;
    }
    let duplicate_treatment =
        if let FunctionArguments::List(list) = &call.args { list.duplicate_treatment } else { None };
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    let window = WindowSpec { window_name: None, partition_by: Vec::new(), order_by: Vec::new(), window_frame: None };
    let key = |key: &OrderByExpr| OrderByExpr { expr: unknown(), options: key.options.clone(), with_fill: None };
    let bare = Function {
        name: call.name.clone(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses: Vec::new() }),
        within_group: call.within_group.iter().map(key).collect(),
        filter: call.filter.as_ref().map(|_| Box::new(unknown())),
        null_treatment: None,
        over: call.over.as_ref().map(|_| WindowType::WindowSpec(window)),
    };
    let mut analyzer = Analyzer::new(&NoTables, "", Zone::UTC);
    let columns = [analyzer.attribute("unknown", DataType::Null)];
    let scope = Scope { allows_aggregates: true, windows: Some(&[]), ..Scope::new("a call", &columns) };
    analyzer.call(&bare, scope).err().filter(|problem| problem.is_unsupported).map_or(Ok(()), Err)
}
