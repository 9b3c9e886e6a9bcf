//! `GROUP BY`, grouping sets, and the step that computes aggregates.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use firesteel_functions::Typed;
use firesteel_functions::aggregates::GroupingFunction;
use firesteel_functions::constants::literal_value;
use firesteel_functions::evaluation::any;
use firesteel_plan::{self as plan, GroupBy, GroupingTerm};
use firesteel_types::variant::check_comparable;
use firesteel_types::{ErrorClass, Result, SparkType, Value, error, refuse};

use crate::Analyzer;
use crate::equivalence::are_equivalent;
use crate::grouping_sets::Sets;
use crate::layout::ordinal;
use crate::partials::can_split;
use crate::rows::{Attribute, Rows};
use crate::scope::Scope;

const MAX_SETS: usize = 4096;

#[derive(Default)]
pub struct Grouping {
    keys: Vec<Typed>,
    /// With grouping sets, the keys in each.
    sets: Option<Vec<Vec<usize>>>,
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_))
}

impl Grouping {
    pub fn keys(&self) -> &[Typed] {
        &self.keys
    }

    pub fn has_key(&self, expr: &Expr) -> bool {
        self.position(expr).is_some()
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|key| are_equivalent(&key.expr, expr))
    }

    pub fn of(keys: Vec<Typed>) -> Result<Self> {
        let mut grouping = Self::default();
        for key in keys {
            grouping.add(key)?;
        }
        Ok(grouping)
    }

    fn add(&mut self, key: Typed) -> Result<usize> {
        if any(&key.expr, |part| is_aggregate(part) || matches!(part, Expr::WindowFunction(_))) {
            refuse!(GroupByAggregate, "rows cannot be grouped by an aggregate or a window function");
        }
        check_comparable(&key.ty).map_err(|error| error.of_class(ErrorClass::GroupKeyNotOrderable))?;
        Ok(self.position(&key.expr).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        }))
    }

    /// For each set, the bits that say which of these keys it lacks.
    fn masks(&self, keys: &[usize]) -> Value<'static> {
        let mask = |set: &Vec<usize>| keys.iter().fold(0i64, |mask, key| mask << 1 | i64::from(!set.contains(key)));
        self.sets.iter().flatten().map(mask).collect()
    }
}

fn rollup(groups: &[Vec<usize>]) -> Vec<Vec<usize>> {
    (0..=groups.len()).rev().map(|kept| groups[..kept].concat()).collect()
}

fn cube(groups: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
    groups.iter().try_fold(vec![Vec::new()], |sets, group| product(&sets, &[group.clone(), Vec::new()]))
}

fn product(left: &[Vec<usize>], right: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
    if left.len() * right.len() > MAX_SETS {
        refuse!(LimitExceeded, "there are more than {MAX_SETS} grouping sets, which is the limit");
    }
    Ok(left.iter().flat_map(|left| right.iter().map(move |right| [&left[..], right].concat())).collect())
}

impl Analyzer<'_> {
    pub(crate) fn grouping(
        &mut self,
        written: Option<&GroupBy>,
        items: &[(String, Typed)],
        scope: Scope<'_>,
    ) -> Result<Grouping> {
        let mut grouping = Grouping::default();
        let terms = match (written, scope.column_named_all()) {
            (None, _) => return Ok(grouping),
            (Some(GroupBy::Terms(terms)), _) => terms,
            (Some(GroupBy::All), Some(column)) => &vec![GroupingTerm::Key(column)],
            (Some(GroupBy::All), None) => {
                for (_, item) in items.iter().filter(|(_, item)| !any(&item.expr, is_aggregate)) {
                    grouping.add(item.clone())?;
                }
                return Ok(grouping);
            }
        };
        // Each list of keys becomes their positions in `grouping`.
        let mut groups = |lists: &[Vec<plan::Expr>]| {
            let mut key = |key: &plan::Expr| {
                let position = ordinal(key, items.len(), ErrorClass::GroupByPositionOutOfRange)?;
                let value = position.map_or_else(|| self.expr(key, scope), |at| Ok(items[at].1.clone()))?;
                grouping.add(value).map_err(|error| error.at(key.origin))
            };
            lists.iter().map(|list| list.iter().map(&mut key).collect()).collect::<Result<Vec<Vec<usize>>>>()
        };
        let mut sets = vec![Vec::new()];
        for term in terms {
            let more = match term {
                GroupingTerm::Key(key) => groups(&[vec![key.clone()]])?,
                GroupingTerm::Rollup(lists) => rollup(&groups(lists)?),
                GroupingTerm::Cube(lists) => cube(&groups(lists)?)?,
                GroupingTerm::Sets { declared, sets } => {
                    groups(std::slice::from_ref(declared))?;
                    groups(sets)?
                }
            };
            sets = product(&sets, &more)?;
        }
        let has_sets = terms.iter().any(|term| !matches!(term, GroupingTerm::Key(_)));
        if has_sets && grouping.keys.len() > 63 {
            refuse!(LimitExceeded, "grouping sets can have at most 63 keys");
        }
        Ok(Grouping { sets: has_sets.then_some(sets), ..grouping })
    }

    /// Groups the rows if the query does, and rewrites its expressions in terms of the keys and the aggregates. The
    /// columns in `later` are made after this step.
    pub(crate) fn group(
        &mut self,
        rows: Rows,
        grouping: Grouping,
        having: Option<&mut Expr>,
        exprs: &mut [&mut Expr],
        later: &[Attribute],
    ) -> Result<Rows> {
        if grouping.keys.is_empty()
            && grouping.sets.is_none()
            && having.is_none()
            && !exprs.iter().any(|expr| any(expr, is_aggregate))
        {
            return Ok(rows);
        }
        self.check_no_sessions(grouping.keys.iter().map(|key| key.expr.clone()))?;
        let values = grouping.keys.iter().map(|key| self.key_value(key)).collect::<Result<Vec<_>>>()?;
        // A lone empty set is an aggregate without keys, which gives a row even where there are none to group.
        let sets = grouping.sets.as_deref().filter(|sets| sets.len() > 1 || !grouping.keys.is_empty());
        let set = sets.map(|_| self.attribute("grouping set", SparkType::Int));
        let mut computed = Vec::new();
        let keys = self.key_columns(&rows, &values, set.is_some(), &mut computed);
        let mut calls = Vec::new();
        let mut more = Vec::new();
        for expr in exprs.iter_mut().map(|expr| &mut **expr).chain(having) {
            let is_whole_key = grouping.has_key(expr);
            let rewritten = std::mem::take(expr).transform_down(|part| {
                let key = grouping.position(&part).filter(|_| is_whole_key || literal_value(&part).is_none());
                let replacement = match (key, part) {
                    (Some(at), _) if grouping.keys[at].ty.holds_map() => {
                        self.context.kernel("_from_sortable", [keys[at].typed()], grouping.keys[at].ty.clone())?.expr
                    }
                    (Some(at), _) => keys[at].expr(),
                    (_, Expr::AggregateFunction(call)) if let Some(function) = GroupingFunction::of(&call) => {
                        self.grouping_bits(&grouping, set.as_ref(), &call.params.args, function)?
                    }
                    (_, Expr::AggregateFunction(mut call)) => {
                        let inputs = call.params.args.iter_mut().chain(call.params.filter.as_deref_mut());
                        for input in inputs {
                            if self.needs_lowering(input) || self.calls_python_iterator(input) {
                                *input = self.as_column(std::mem::take(input), &mut more);
                            }
                        }
                        self.as_column(Expr::AggregateFunction(call), &mut calls)
                    }
                    (_, column @ Expr::Column(_)) if !later.iter().any(|made| made.expr() == column) => {
                        let name = rows
                            .columns
                            .iter()
                            .find(|known| known.expr() == column)
                            .map_or("a column", |known| &known.name);
                        let class = if grouping.keys.is_empty() {
                            ErrorClass::MissingGroupBy
                        } else {
                            ErrorClass::MissingAggregation
                        };
                        let error = error!("{name} is neither grouped by nor inside an aggregate");
                        return Err(error.of_class(class).with("expression", name).into());
                    }
                    (_, other) => return Ok(Transformed::no(other)),
                };
                Ok(Transformed::new(replacement, true, TreeNodeRecursion::Jump))
            });
            *expr = rewritten?.data;
        }
        if calls.is_empty() && keys.is_empty() {
            self.as_column(self.context.apply("count", [Typed::int(1)])?.expr, &mut calls);
        }
        let Some((set, sets)) = set.zip(sets) else {
            let rows = self.extend(rows, computed)?;
            let rows = self.extend(rows, more)?;
            return self.aggregate_distinct(rows, keys, calls);
        };
        let rows = self.extend(rows, more)?;
        let sets = Sets { sets, number: set, keys };
        // Unless it is one of the sets, the finest grouping may have far more groups than any of them. With no keys, it
        // would give a row even where there are none.
        let has_finest = sets.sets.iter().any(|set| (0..values.len()).all(|key| set.contains(&key)));
        if has_finest
            && sets.sets.len() > 1
            && !values.is_empty()
            && calls.iter().all(|(_, call)| can_split(call, rows.plan.schema()))
        {
            return self.roll_up(rows, &sets, &values, calls);
        }
        let rows = self.repeat_for_sets(rows, &sets, values)?;
        self.aggregate_distinct(rows, sets.columns(), calls)
    }

    /// Two maps with the same entries are one key, whatever their order.
    fn key_value(&self, key: &Typed) -> Result<Typed> {
        match key.ty.holds_map() {
            true => self.context.apply("_to_sortable", [self.context.apply("_sorted_maps", [key.clone()])?]),
            false => Ok(key.clone()),
        }
    }

    /// A column for each key. The new ones are added to `computed`. With grouping sets all are new.
    pub(crate) fn key_columns(
        &mut self,
        rows: &Rows,
        values: &[Typed],
        has_sets: bool,
        computed: &mut Vec<(Attribute, Expr)>,
    ) -> Vec<Attribute> {
        let column_for = |value: &Typed| {
            let known = rows.columns.iter().find(|column| !has_sets && column.expr() == value.expr);
            known.cloned().unwrap_or_else(|| {
                let column = self.attribute(value.name.as_deref().unwrap_or("key"), value.ty.clone());
                computed.push((column.clone(), value.expr.clone()));
                column
            })
        };
        values.iter().map(column_for).collect()
    }

    /// `grouping(key)`, or else `grouping_id(keys)`.
    fn grouping_bits(
        &self,
        grouping: &Grouping,
        set: Option<&Attribute>,
        args: &[Expr],
        function: GroupingFunction,
    ) -> Result<Expr> {
        if grouping.sets.is_none() {
            refuse!(GroupingWithoutSets, "grouping and grouping_id need GROUPING SETS, ROLLUP or CUBE");
        }
        let named = args.iter().map(|arg| grouping.position(arg));
        let Some(keys) = named.collect::<Option<Vec<_>>>() else {
            refuse!("the arguments of grouping must be grouping keys")
        };
        let keys = if keys.is_empty() { (0..grouping.keys.len()).collect() } else { keys };
        let masks = Typed::literal(
            grouping.masks(&keys),
            SparkType::array(
                if function == GroupingFunction::GroupingId { SparkType::BigInt } else { SparkType::TinyInt },
                true,
            ),
        )?;
        Ok(self.context.apply("get", [masks, set.map_or_else(|| Typed::int(0), Attribute::typed)])?.expr)
    }
}
