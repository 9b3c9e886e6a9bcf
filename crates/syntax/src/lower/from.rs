//! `FROM`, joins and `LATERAL VIEW`.

use firesteel_plan::{
    AsOf, Call, Generate, Join, JoinCondition, JoinKind, Named, Origin, Pivot, Relation, RelationKind, TableAlias,
    Unpivot,
};
use firesteel_types::error;
use recursive::recursive;
use sqlparser::ast::{
    self, Expr as Sql, FunctionArg, JoinConstraint, JoinOperator, ObjectName, PivotValueSource, Spanned, TableFactor,
    TableVersion, TableWithJoins,
};

use super::expr::start_of;
use super::{Lowering, brief, names, parts, table_name};
use crate::errors::origin;

pub fn table_alias(alias: &ast::TableAlias) -> TableAlias {
    TableAlias { name: alias.name.value.clone(), columns: names(alias.columns.iter().map(|column| &column.name)) }
}

fn aliased(relation: Relation, alias: Option<&ast::TableAlias>) -> Relation {
    let Some(alias) = alias else { return relation };
    Relation {
        kind: RelationKind::Alias(Box::new(relation), table_alias(alias)),
        origin: origin(alias.name.span.start),
    }
}

/// Where a table starts. `Spanned` would walk all of a subquery.
fn start_of_factor(factor: &TableFactor) -> Origin {
    match factor {
        TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => origin(name.span().start),
        TableFactor::Pivot { table, .. } | TableFactor::Unpivot { table, .. } => start_of_factor(table),
        TableFactor::Derived { alias: Some(alias), .. } => origin(alias.name.span.start),
        TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => Origin::default(),
        _ => origin(factor.span().start),
    }
}

fn join_kind(operator: &JoinOperator) -> Option<(JoinKind, &JoinConstraint)> {
    use JoinOperator as Op;
    Some(match operator {
        Op::Join(on) | Op::Inner(on) | Op::CrossJoin(on) => (JoinKind::Inner, on),
        Op::Left(on) | Op::LeftOuter(on) => (JoinKind::Left, on),
        Op::Right(on) | Op::RightOuter(on) => (JoinKind::Right, on),
        Op::FullOuter(on) => (JoinKind::Full, on),
        Op::Semi(on) | Op::LeftSemi(on) => (JoinKind::Semi, on),
        Op::Anti(on) | Op::LeftAnti(on) => (JoinKind::Anti, on),
        _ => return None,
    })
}

/// A side that sees the other's columns can be joined only in some ways.
fn allows(right: &TableFactor, kind: JoinKind, constraint: &JoinConstraint) -> bool {
    let keeps_left = matches!(kind, JoinKind::Inner | JoinKind::Left);
    match (right, constraint) {
        (TableFactor::Function { lateral: true, .. }, JoinConstraint::On(on)) => keeps_left && on.to_string() == "true",
        (TableFactor::Function { lateral: true, .. } | TableFactor::Derived { lateral: true, .. }, _) => {
            keeps_left && matches!(constraint, JoinConstraint::On(_) | JoinConstraint::None)
        }
        _ => true,
    }
}

impl Lowering<'_> {
    pub(super) fn from(&mut self, select: &ast::Select) -> Relation {
        let joined = select.from.iter().fold(None, |before, item| Some(self.joined(before, item)));
        let mut relation = joined.unwrap_or_else(|| RelationKind::OneRow.into());
        for view in &select.lateral_views {
            let origin = start_of(&view.lateral_view);
            let Sql::Function(function) = &view.lateral_view else {
                self.errors.push(error!(Syntax, "LATERAL VIEW needs a generator").at(origin));
                continue;
            };
            let alias =
                TableAlias { name: parts(&view.lateral_view_name).join("."), columns: names(&view.lateral_col_alias) };
            let generate =
                Generate { input: relation, call: self.call(function), is_outer: view.outer, alias: Some(alias) };
            relation = Relation { kind: RelationKind::Generate(Box::new(generate)), origin };
        }
        relation
    }

    /// In Spark a comma binds like `CROSS JOIN`, so a later join's condition can see what came before the comma.
    fn joined(&mut self, before: Option<Relation>, item: &TableWithJoins) -> Relation {
        let mut relation = match before {
            Some(before) => self.join(before, &item.relation, JoinKind::Inner, &JoinConstraint::None),
            None => self.factor(&item.relation),
        };
        for join in &item.joins {
            let known =
                join_kind(&join.join_operator).filter(|&(kind, on)| !join.global && allows(&join.relation, kind, on));
            let (kind, constraint) = known.unwrap_or_else(|| {
                self.refuse(brief(join), start_of_factor(&join.relation));
                (JoinKind::Inner, &JoinConstraint::None)
            });
            relation = self.join(relation, &join.relation, kind, constraint);
        }
        relation
    }

    fn join(&mut self, left: Relation, right: &TableFactor, kind: JoinKind, constraint: &JoinConstraint) -> Relation {
        let origin = start_of_factor(right);
        if let TableFactor::Function { name, args, alias, lateral: true, .. } = right {
            let call = self.table_call(name, args, origin);
            let alias = alias.as_ref().map(table_alias);
            let generate = Generate { input: left, call, is_outer: kind == JoinKind::Left, alias };
            return Relation { kind: RelationKind::Generate(Box::new(generate)), origin };
        }
        let is_lateral = matches!(right, TableFactor::Derived { lateral: true, .. });
        let right = self.factor(right);
        let condition = match constraint {
            JoinConstraint::None => JoinCondition::None,
            JoinConstraint::Natural => JoinCondition::Natural,
            JoinConstraint::On(condition) => JoinCondition::On(self.expr(condition)),
            JoinConstraint::Using(columns) => {
                JoinCondition::Using(columns.iter().filter_map(|name| parts(name).pop()).collect())
            }
        };
        Relation { kind: RelationKind::Join(Box::new(Join { left, right, is_lateral, kind, condition })), origin }
    }

    fn table_call(&mut self, name: &ObjectName, args: &[FunctionArg], origin: Origin) -> Call {
        let mut call = Call { name: parts(name).join("."), ..Call::default() };
        self.arguments(&mut call, args, origin);
        call
    }

    #[recursive]
    pub fn factor(&mut self, factor: &TableFactor) -> Relation {
        let origin = start_of_factor(factor);
        let placed = |kind| Relation { kind, origin };
        let (relation, alias) = match factor {
            TableFactor::Table { name, alias, args: None, with_hints, partitions, version, .. } => {
                if !with_hints.is_empty() || !partitions.is_empty() {
                    self.refuse(brief(factor), origin);
                }
                let as_of = version.as_ref().and_then(|version| self.as_of(version, origin));
                let kind = match (self.noted(table_name(name), origin), as_of) {
                    (Some(name), Some(as_of)) => RelationKind::ReadAsOf(name, as_of),
                    (Some(name), None) => RelationKind::Read(name),
                    (None, _) => RelationKind::OneRow,
                };
                (placed(kind), alias)
            }
            TableFactor::Table { name, alias, args: Some(ast::TableFunctionArgs { args, .. }), .. }
            | TableFactor::Function { name, args, alias, .. } => {
                let call = self.table_call(name, args, origin);
                if call.name.eq_ignore_ascii_case("range") {
                    if !call.keywords.is_empty() {
                        self.refuse("a named argument of range", origin);
                    }
                    (placed(RelationKind::Range(call.args)), alias)
                } else {
                    let input = RelationKind::OneRow.into();
                    let generate = Generate { input, call, is_outer: false, alias: alias.as_ref().map(table_alias) };
                    return self.sampled(placed(RelationKind::Generate(Box::new(generate))), factor, origin);
                }
            }
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery), alias),
            TableFactor::NestedJoin { table_with_joins, alias } => (self.joined(None, table_with_joins), alias),
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source: PivotValueSource::List(values),
                default_on_null: None,
                alias,
            } => {
                let mut pivot = Pivot {
                    input: self.factor(table),
                    group_by: None,
                    aggregates: self.named_list(aggregate_functions),
                    keys: self.exprs(value_column),
                    values: self.named_list(values),
                };
                self.secret_columns.rename_in_pivot(pivot.aggregates.iter_mut().chain(&mut pivot.values).collect());
                (placed(RelationKind::Pivot(Box::new(pivot))), alias)
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let unpivot = Unpivot {
                    input: self.factor(table),
                    ids: None,
                    values: self.unpivot_values(value),
                    label: name.value.clone(),
                    sources: self.named_list(columns),
                    keeps_nulls: *null_inclusion == Some(ast::NullInclusion::IncludeNulls),
                };
                (placed(RelationKind::Unpivot(Box::new(unpivot))), alias)
            }
            _ => {
                self.refuse(brief(factor), origin);
                return placed(RelationKind::OneRow);
            }
        };
        aliased(self.sampled(relation, factor, origin), alias.as_ref())
    }

    fn as_of(&mut self, version: &TableVersion, origin: Origin) -> Option<AsOf> {
        match version {
            TableVersion::TimestampAsOf(time) => Some(AsOf::Timestamp(Box::new(self.expr(time)))),
            TableVersion::VersionAsOf(number) if let Ok(number) = number.to_string().parse() => {
                Some(AsOf::Version(number))
            }
            _ => {
                self.refuse(brief(version), origin);
                None
            }
        }
    }

    fn named_list(&mut self, items: &[ast::ExprWithAlias]) -> Vec<Named> {
        items.iter().map(|item| self.named(&item.expr, item.alias.as_ref())).collect()
    }

    fn unpivot_values(&mut self, written: &Sql) -> Vec<String> {
        match written {
            Sql::Identifier(name) => names([name]),
            Sql::Nested(inner) => self.unpivot_values(inner),
            Sql::Tuple(members) => members.iter().flat_map(|member| self.unpivot_values(member)).collect(),
            _ => {
                self.errors.push(error!(Syntax, "syntax error: UNPIVOT takes names before FOR").at(start_of(written)));
                Vec::new()
            }
        }
    }
}
