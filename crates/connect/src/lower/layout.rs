//! Sorts, samples, partitioning and hints.

use firesteel_plan::{
    Expr, ExprKind, OrderBy, Relation, RelationKind, Repartition, Sample, Select, SortKey, SortOrder,
};
use firesteel_types::{Value, error, refuse};
use uuid::Uuid;

use super::Lowering;
use super::build::{all_columns, of_select, selection};
use super::exprs::{as_ordinal, kind_of};
use crate::failure::{Result, required};
use crate::proto::{self, expression::ExprType};

pub fn random_seed() -> i64 {
    Uuid::new_v4().as_u64_pair().0 as i64
}

fn partition_count(count: i64) -> Result<u32> {
    let valid = u32::try_from(count).ok().filter(|count| (1..=Repartition::MAX_COUNT).contains(count));
    Ok(valid.ok_or_else(|| {
        error!(LimitExceeded, "there must be 1 to {} partitions, not {count}", Repartition::MAX_COUNT)
    })?)
}

fn repartitioned(input: Relation, repartition: Repartition) -> Relation {
    of_select(Select { repartition: Some(repartition), ..selection(input, [all_columns()]) })
}

fn by_hash(count: Option<u32>, keys: Vec<Expr>) -> Repartition {
    match count {
        Some(count) if keys.is_empty() => Repartition::RoundRobin(count),
        None if keys.is_empty() => Repartition::Rebalance { count, keys },
        _ => Repartition::Hash { count, keys },
    }
}

impl Lowering<'_> {
    pub(super) fn sort(&mut self, sort: proto::Sort) -> Result<Relation> {
        let input = self.input(&sort.input)?;
        let key = |key| self.sort_key(key).map(|key| SortKey { expr: as_ordinal(key.expr), ..key });
        let order = OrderBy::Keys(sort.order.iter().map(key).collect::<Result<_>>()?);
        Ok(match sort.is_global() {
            true => RelationKind::Sort(Box::new(input), order).into(),
            false => of_select(Select { sort_by: Some(order), ..selection(input, [all_columns()]) }),
        })
    }

    pub(super) fn sample(&mut self, sample: &proto::Sample) -> Result<Relation> {
        /// The bounds of `randomSplit` are sums of fractions.
        const ROUNDING: f64 = 1e-6;
        let fraction = sample.upper_bound - sample.lower_bound;
        let most = if sample.with_replacement() { f64::MAX } else { 1.0 + ROUNDING };
        if !(-ROUNDING..=most).contains(&fraction) {
            refuse!(ArgumentOutOfRange, "a sample cannot have the fraction {fraction}");
        }
        let sample = Sample {
            input: self.input(&sample.input)?,
            lower: sample.lower_bound,
            upper: sample.upper_bound,
            with_replacement: sample.with_replacement(),
            seed: sample.seed.unwrap_or_else(random_seed),
            sorts_first: sample.deterministic_order,
        };
        self.unrepeatable.note_seed(sample.seed);
        Ok(RelationKind::Sample(Box::new(sample)).into())
    }

    pub(super) fn repartition(&mut self, it: &proto::Repartition) -> Result<Relation> {
        let count = partition_count(it.num_partitions.into())?;
        let repartition = if it.shuffle() { Repartition::RoundRobin(count) } else { Repartition::Coalesce(count) };
        Ok(repartitioned(self.input(&it.input)?, repartition))
    }

    /// The keys of `repartitionByRange` have an order, and that of `repartitionById` a wrapper.
    pub(super) fn repartition_by(&mut self, it: &proto::RepartitionByExpression) -> Result<Relation> {
        let input = self.input(&it.input)?;
        let count = it.num_partitions.map(|count| partition_count(count.into())).transpose()?;
        let mut keys = Vec::new();
        let mut ordered = Vec::new();
        for encoded in &it.partition_exprs {
            match kind_of(encoded)? {
                ExprType::DirectShufflePartitionId(id) => {
                    let count = required(count, "number of partitions")?;
                    return Ok(repartitioned(input, Repartition::ById { count, id: self.expr(&id.child)? }));
                }
                ExprType::SortOrder(key) => ordered.push(self.sort_key(&key)?),
                key => keys.push(self.expr_of(key)?),
            }
        }
        let repartition = match (keys.is_empty(), ordered.is_empty()) {
            (_, true) => by_hash(count, keys),
            (true, false) => Repartition::Range { count, keys: ordered },
            (false, false) => refuse!(MisplacedExpression, "asc() and desc() need repartitionByRange"),
        };
        Ok(repartitioned(input, repartition))
    }

    /// Like Spark, we pass over the other hints, since none can change the rows.
    pub(super) fn hint(&mut self, hint: &proto::Hint) -> Result<Relation> {
        let input = self.input(&hint.input)?;
        let name = hint.name.to_lowercase();
        let mut count = None;
        let mut keys = Vec::new();
        for parameter in self.exprs(&hint.parameters)? {
            match parameter.kind {
                ExprKind::Literal(Value::Int(number), _) if count.is_none() => count = Some(number),
                ExprKind::Literal(Value::Text(name), _) => keys.push(ExprKind::Column(vec![name.into_owned()]).into()),
                _ => keys.push(parameter),
            }
        }
        let count = || count.map(partition_count).transpose();
        let repartition = match &*name {
            "broadcast" | "broadcastjoin" | "mapjoin" => {
                return Ok(RelationKind::BroadcastHint(Box::new(input), Vec::new()).into());
            }
            "coalesce" => Repartition::Coalesce(required(count()?, "number of partitions")?),
            "repartition" => by_hash(count()?, keys),
            "rebalance" => Repartition::Rebalance { count: count()?, keys },
            "repartition_by_range" if !keys.is_empty() => {
                let keys = keys.into_iter().map(|expr| SortKey { expr, order: SortOrder::ASCENDING }).collect();
                Repartition::Range { count: count()?, keys }
            }
            _ => return Ok(input),
        };
        Ok(repartitioned(input, repartition))
    }
}
