//! Queries and their clauses.

use std::collections::HashSet;
use std::sync::Arc;

use firesteel_plan::{
    Cte, Expr, ExprKind, GroupBy, GroupingTerm, Named, Naming, OrderBy, Origin, Relation, RelationKind, Repartition,
    Select, SelectItem, SetOperator, SortKey, SortOrder,
};
use firesteel_types::{ErrorClass, SparkType, Value, error, same_name};
use recursive::recursive;
use sqlparser::ast::{
    self, Distinct, Expr as Sql, GroupByExpr, GroupByWithModifier, Ident, LimitClause, OrderByKind, Query,
    SelectItemQualifiedWildcardKind, SetExpr, SetQuantifier, Spanned,
};

use super::expr::{sort_order, start_of};
use super::from::table_alias;
use super::{Lowering, brief, names, parts};
use crate::errors::origin;

/// Whether a key is the `ALL` of `GROUP BY ALL` or `ORDER BY ALL`.
fn is_all(key: &Sql) -> bool {
    matches!(key, Sql::Identifier(word) if same_name(&word.value, "all"))
}

/// Where a query's first keyword is. `Spanned` would walk all of it.
fn start_of_body(mut body: &SetExpr) -> Origin {
    loop {
        body = match body {
            SetExpr::Select(select) => return origin(select.select_token.0.span.start),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return origin(body.span().start),
        };
    }
}

impl Lowering<'_> {
    #[recursive]
    pub fn query(&mut self, query: &Query) -> Relation {
        let origin = start_of_body(&query.body);
        let placed = |kind| Relation { kind, origin };
        if !query.pipe_operators.is_empty() {
            self.refuse("the pipe operator |>", origin);
        }
        if !query.locks.is_empty() || query.for_clause.is_some() {
            self.refuse("FOR after a query", origin);
        }
        let ctes = query.with.as_ref().map(|with| self.ctes(with));
        let order = query.order_by.as_ref().map(|order| &order.kind);
        let mut relation = match (&*query.body, order) {
            (SetExpr::Select(select), _) => self.select(select, order),
            (body, Some(order)) => placed(RelationKind::Sort(Box::new(self.body(body)), self.order_by(order, origin))),
            (body, None) => self.body(body),
        };
        match &query.limit_clause {
            None if query.fetch.is_none() => {}
            Some(LimitClause::LimitOffset { limit, offset, limit_by })
                if limit_by.is_empty() && query.fetch.is_none() =>
            {
                let count = limit.as_ref().map(|count| self.boxed(count));
                let offset = offset.as_ref().map(|offset| self.boxed(&offset.value));
                relation = placed(RelationKind::Limit { input: Box::new(relation), count, offset });
            }
            _ => self.refuse("this form of LIMIT", origin),
        }
        match ctes {
            Some(ctes) => placed(RelationKind::With(ctes, Box::new(relation))),
            None => relation,
        }
    }

    pub fn ctes(&mut self, with: &ast::With) -> Vec<Arc<Cte>> {
        if with.recursive {
            self.refuse("WITH RECURSIVE", origin(with.with_token.0.span.start));
        }
        let names = with.cte_tables.iter().map(|cte| &cte.alias.name);
        self.note_repeated_names("WITH queries", ErrorClass::DuplicatedCteNames, names, str::to_lowercase);
        let cte = |cte: &ast::Cte| Arc::new(Cte { alias: table_alias(&cte.alias), query: self.query(&cte.query) });
        with.cte_tables.iter().map(cte).collect()
    }

    /// Notes each name that has the same `key` as an earlier one.
    fn note_repeated_names<'n>(
        &mut self,
        what: &str,
        class: ErrorClass,
        names: impl Iterator<Item = &'n Ident>,
        key: fn(&str) -> String,
    ) {
        let mut seen = HashSet::new();
        for name in names.filter(|name| !seen.insert(key(&name.value))) {
            self.errors.push(error!("two {what} are named {name}").of_class(class).at(origin(name.span.start)));
        }
    }

    #[recursive]
    fn body(&mut self, body: &SetExpr) -> Relation {
        let (kind, origin) = match body {
            SetExpr::Select(select) => return self.select(select, None),
            SetExpr::Query(query) => return self.query(query),
            SetExpr::Values(values) => {
                let rows = values.rows.iter().map(|row| self.exprs(&row.content)).collect();
                (RelationKind::Values(rows), values.rows[0].first().map(start_of).unwrap_or_default())
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let origin = start_of_body(right);
                if !matches!(set_quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None) {
                    self.refuse(format_args!("{op} {set_quantifier}"), origin);
                }
                (self.set_operation(left, *op, *set_quantifier == SetQuantifier::All, right), origin)
            }
            _ => {
                let origin = start_of_body(body);
                self.refuse(brief(body), origin);
                (RelationKind::OneRow, origin)
            }
        };
        Relation { kind, origin }
    }

    fn set_operation(&mut self, left: &SetExpr, op: ast::SetOperator, is_all: bool, right: &SetExpr) -> RelationKind {
        let operator = match op {
            ast::SetOperator::Union => SetOperator::Union,
            ast::SetOperator::Intersect => SetOperator::Intersect,
            ast::SetOperator::Except | ast::SetOperator::Minus => SetOperator::Except,
        };
        let is_chain = operator == SetOperator::Union && matches!(left, SetExpr::SetOperation { .. });
        let mut inputs = match self.body(left) {
            // A long chain of `UNION ALL` becomes one node.
            Relation {
                kind: RelationKind::SetOperation { operator: SetOperator::Union, is_all: true, inputs },
                ..
            } if is_chain => inputs,
            left => vec![left],
        };
        inputs.push(self.body(right));
        RelationKind::SetOperation { operator, is_all, inputs }
    }

    fn select(&mut self, written: &ast::Select, order: Option<&OrderByKind>) -> Relation {
        let origin = origin(written.select_token.0.span.start);
        let placed = |kind| Relation { kind, origin };
        let odd_clauses = [
            ("DISTINCT ON", matches!(written.distinct, Some(Distinct::On(_)))),
            ("SELECT INTO", written.into.is_some()),
            ("CONNECT BY", !written.connect_by.is_empty()),
            ("PREWHERE", written.prewhere.is_some()),
        ];
        odd_clauses.into_iter().filter(|(_, is_there)| *is_there).for_each(|(clause, _)| self.refuse(clause, origin));
        let windows = written.named_window.iter().map(|window| &window.0);
        self.note_repeated_names("windows", ErrorClass::RepeatedWindowDefinition, windows, str::to_owned);
        let outer_windows = std::mem::replace(&mut self.windows, written.named_window.clone());

        let hints = self.hints(&written.optimizer_hints, origin);
        let items = self.items(&written.projection, origin);
        let mut input = self.from(written);
        if !hints.broadcast.is_empty() {
            input = placed(RelationKind::BroadcastHint(Box::new(input), hints.broadcast));
        }
        if let Some(condition) = &written.selection {
            input = placed(RelationKind::Filter(Box::new(input), self.boxed(condition)));
        }
        let mut select = Select::new(input, items);
        select.is_distinct = written.distinct == Some(Distinct::Distinct);
        select.group_by = self.group_by(&written.group_by, origin);
        select.having = written.having.as_ref().map(|condition| self.expr(condition));
        select.qualify = written.qualify.as_ref().map(|condition| self.expr(condition));
        select.repartition = hints.repartition;
        self.layout(written, &mut select);
        select.order_by = order.map(|order| self.order_by(order, origin));

        self.windows = outer_windows;
        placed(RelationKind::Select(Box::new(select)))
    }

    fn items(&mut self, written: &[ast::SelectItem], select: Origin) -> Vec<SelectItem> {
        let mut items: Vec<_> = written.iter().map(|item| self.item(item, select)).collect();
        let named =
            items.iter_mut().filter_map(|item| if let SelectItem::One(named) = item { Some(named) } else { None });
        self.secret_columns.rename_in_select(named.collect());
        items
    }

    pub fn item(&mut self, written: &ast::SelectItem, select: Origin) -> SelectItem {
        let (prefix, options) = match written {
            ast::SelectItem::UnnamedExpr(expr) => return SelectItem::One(self.named(expr, None)),
            ast::SelectItem::ExprWithAlias { expr, alias } => return SelectItem::One(self.named(expr, Some(alias))),
            ast::SelectItem::ExprWithAliases { expr, aliases } => {
                return SelectItem::Several(self.expr(expr), names(aliases));
            }
            ast::SelectItem::Wildcard(options) => (Vec::new(), options),
            ast::SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(prefix), options) => {
                (parts(prefix), options)
            }
            ast::SelectItem::QualifiedWildcard(_, options) => {
                self.refuse("* after an expression", select);
                (Vec::new(), options)
            }
        };
        let except = options.opt_except.iter();
        let except = names(except.flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements)));
        let expr =
            Expr { kind: ExprKind::Star { prefix, except }, origin: origin(options.wildcard_token.0.span.start) };
        SelectItem::One(Named { expr, naming: Naming::Derived })
    }

    pub(super) fn named(&mut self, expr: &Sql, alias: Option<&Ident>) -> Named {
        Named {
            expr: self.expr(expr),
            naming: alias.map_or(Naming::Derived, |alias| Naming::Alias(alias.value.clone())),
        }
    }

    /// An expression, or a bare number, which stands for an item of the select list.
    pub(super) fn key(&mut self, written: &Sql) -> Expr {
        let mut key = self.expr(written);
        if let (Sql::Value(bare), ExprKind::Literal(Value::Int(number), SparkType::Int)) = (written, &key.kind)
            && matches!(bare.value, ast::Value::Number(..))
        {
            key.kind = ExprKind::Ordinal(*number as i32);
        }
        key
    }

    fn keys(&mut self, written: &[Sql]) -> Vec<Expr> {
        written.iter().map(|key| self.key(key)).collect()
    }

    fn group_by(&mut self, written: &GroupByExpr, select: Origin) -> Option<GroupBy> {
        let GroupByExpr::Expressions(terms, modifiers) = written else { return Some(GroupBy::All) };
        let term = match (&terms[..], &modifiers[..]) {
            ([], []) => return None,
            ([key], _) if is_all(key) => {
                if !modifiers.is_empty() {
                    self.refuse("GROUP BY ALL with a modifier", select);
                }
                return Some(GroupBy::All);
            }
            (_, []) => return Some(GroupBy::Terms(terms.iter().map(|term| self.grouping_term(term)).collect())),
            (_, [GroupByWithModifier::Rollup]) => GroupingTerm::Rollup(self.key_lists(terms.chunks(1))),
            (_, [GroupByWithModifier::Cube]) => GroupingTerm::Cube(self.key_lists(terms.chunks(1))),
            (_, [GroupByWithModifier::GroupingSets(Sql::GroupingSets(sets))]) => {
                GroupingTerm::Sets { declared: self.keys(terms), sets: self.key_lists(sets) }
            }
            (_, [.., modifier]) => {
                self.refuse(modifier, select);
                return None;
            }
        };
        Some(GroupBy::Terms(vec![term]))
    }

    fn grouping_term(&mut self, written: &Sql) -> GroupingTerm {
        match written {
            Sql::Rollup(lists) => GroupingTerm::Rollup(self.key_lists(lists)),
            Sql::Cube(lists) => GroupingTerm::Cube(self.key_lists(lists)),
            Sql::GroupingSets(sets) => GroupingTerm::Sets { declared: Vec::new(), sets: self.key_lists(sets) },
            key => {
                if matches!(key, Sql::Tuple(keys) if keys.is_empty()) {
                    self.errors.push(error!(
                        Syntax,
                        "GROUP BY () is not Spark SQL; leave it out, or write GROUP BY GROUPING SETS (())"
                    ));
                }
                GroupingTerm::Key(self.key(key))
            }
        }
    }

    fn key_lists(&mut self, lists: impl IntoIterator<Item = impl AsRef<[Sql]>>) -> Vec<Vec<Expr>> {
        lists.into_iter().map(|list| self.keys(list.as_ref())).collect()
    }

    /// `DISTRIBUTE BY`, `SORT BY`, and `CLUSTER BY`, which is both.
    fn layout(&mut self, written: &ast::Select, select: &mut Select) {
        if !written.distribute_by.is_empty() {
            select.repartition = Some(Repartition::Hash { count: None, keys: self.keys(&written.distribute_by) });
        }
        if !written.sort_by.is_empty() {
            select.sort_by = Some(self.ordering(&written.sort_by));
        }
        if !written.cluster_by.is_empty() {
            if select.sort_by.is_some() || !written.distribute_by.is_empty() {
                self.refuse("CLUSTER BY together with SORT BY or DISTRIBUTE BY", start_of(&written.cluster_by[0]));
            }
            let keys = self.keys(&written.cluster_by);
            let ascending = |key: &Expr| SortKey { expr: key.clone(), order: SortOrder::ASCENDING };
            select.sort_by = Some(OrderBy::Keys(keys.iter().map(ascending).collect()));
            select.repartition = Some(Repartition::Hash { count: None, keys });
        }
    }

    fn order_by(&mut self, order: &OrderByKind, query: Origin) -> OrderBy {
        match order {
            OrderByKind::All(options) => OrderBy::All(sort_order(options)),
            OrderByKind::Expressions(keys) => {
                if keys.iter().any(|key| key.with_fill.is_some()) {
                    self.refuse("WITH FILL", query);
                }
                self.ordering(keys)
            }
        }
    }

    fn ordering(&mut self, keys: &[ast::OrderByExpr]) -> OrderBy {
        if let [key] = keys
            && is_all(&key.expr)
        {
            return OrderBy::All(sort_order(&key.options));
        }
        OrderBy::Keys(
            keys.iter().map(|key| SortKey { expr: self.key(&key.expr), order: sort_order(&key.options) }).collect(),
        )
    }
}
