//! Short ways to write the nodes of a plan.

use firesteel_plan::{
    BinaryOperator, Call, Expr, ExprKind, GroupBy, GroupingTerm, Named, Naming, OrderBy, Relation, RelationKind,
    Select, SelectItem, SortKey, SortOrder,
};
use firesteel_types::{SparkType, Value};

pub fn call(name: &str, args: impl Into<Vec<Expr>>) -> Expr {
    ExprKind::Call(Box::new(Call { name: name.to_owned(), args: args.into(), ..Call::default() })).into()
}

pub fn binary(left: Expr, operator: BinaryOperator, right: Expr) -> Expr {
    ExprKind::Binary(Box::new(left), operator, Box::new(right)).into()
}

pub fn cast(value: Expr, to: SparkType) -> Expr {
    ExprKind::Cast { value: Box::new(value), to, is_try: false }.into()
}

pub fn try_cast(value: Expr, to: SparkType) -> Expr {
    ExprKind::Cast { value: Box::new(value), to, is_try: true }.into()
}

pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    ExprKind::Case { operand: None, branches, otherwise: otherwise.map(Box::new) }.into()
}

pub fn null(ty: SparkType) -> Expr {
    ExprKind::Literal(Value::Null, ty).into()
}

pub fn text(text: &str) -> Expr {
    ExprKind::Literal(text.to_owned().into(), SparkType::String).into()
}

pub fn int(n: i32) -> Expr {
    ExprKind::Literal(Value::Int(n.into()), SparkType::Int).into()
}

pub fn long(n: i64) -> Expr {
    ExprKind::Literal(Value::Int(n), SparkType::BigInt).into()
}

pub fn double(x: f64) -> Expr {
    ExprKind::Literal(Value::Float(x), SparkType::Double).into()
}

pub fn position(at: usize) -> Expr {
    ExprKind::Position(at).into()
}

pub fn unnamed(expr: Expr) -> Named {
    Named { expr, naming: Naming::Derived }
}

pub fn named(expr: Expr, name: &str) -> Named {
    Named { expr, naming: Naming::Alias(name.to_owned()) }
}

pub fn all_columns() -> Named {
    unnamed(ExprKind::Star { prefix: Vec::new(), except: Vec::new() }.into())
}

pub fn selection(input: impl Into<Relation>, items: impl IntoIterator<Item = Named>) -> Select {
    Select::new(input.into(), items.into_iter().map(SelectItem::One).collect())
}

pub fn of_select(select: Select) -> Relation {
    RelationKind::Select(Box::new(select)).into()
}

pub fn project(input: impl Into<Relation>, items: impl IntoIterator<Item = Named>) -> Relation {
    of_select(selection(input, items))
}

/// The keys, and then the aggregates, for each value of the keys.
pub fn grouped(input: impl Into<Relation>, keys: Vec<Named>, aggregates: Vec<Named>) -> Relation {
    let group_by = Some(GroupBy::Terms(keys.iter().map(|key| GroupingTerm::Key(key.expr.clone())).collect()));
    of_select(Select { group_by, ..selection(input, keys.into_iter().chain(aggregates)) })
}

pub fn filter(input: impl Into<Relation>, condition: Expr) -> Relation {
    RelationKind::Filter(Box::new(input.into()), Box::new(condition)).into()
}

pub fn sorted_by_first_column(input: Relation) -> Relation {
    let key = SortKey { expr: position(0), order: SortOrder::ASCENDING };
    RelationKind::Sort(Box::new(input), OrderBy::Keys(vec![key])).into()
}

pub fn limit(input: impl Into<Relation>, count: i64) -> Relation {
    RelationKind::Limit { input: Box::new(input.into()), count: Some(Box::new(long(count))), offset: None }.into()
}

/// Joins many values as a balanced tree, so that their number does not become the expression's depth.
pub fn balanced(mut operands: Vec<Expr>, operator: BinaryOperator) -> Option<Expr> {
    if operands.len() <= 1 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    Some(binary(balanced(operands, operator)?, operator, balanced(right, operator)?))
}
