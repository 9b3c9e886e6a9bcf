//! `TABLESAMPLE`.

use firesteel_plan::{BinaryOperator, Call, Expr, ExprKind, Origin, Relation, RelationKind, Sample};
use firesteel_types::{Result, SparkError, SparkType, Value, error};
use sqlparser::ast::{
    TableFactor, TableSample, TableSampleKind, TableSampleModifier, TableSampleQuantity, TableSampleSeed,
    TableSampleUnit,
};

use super::{Lowering, brief};

impl Lowering<'_> {
    /// The rows of a table in `FROM`, or the sample of them that it asks for.
    pub(super) fn sampled(&mut self, input: Relation, factor: &TableFactor, origin: Origin) -> Relation {
        let (TableFactor::Table { sample: Some(sample), .. } | TableFactor::Derived { sample: Some(sample), .. }) =
            factor
        else {
            return input;
        };
        let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample;
        let kind = self.sample(input, sample);
        Relation { kind: self.noted(kind, origin).unwrap_or(RelationKind::OneRow), origin }
    }

    fn sample(&mut self, input: Relation, written: &TableSample) -> Result<RelationKind> {
        let TableSample {
            modifier: TableSampleModifier::TableSample,
            name: None,
            quantity: Some(TableSampleQuantity { parenthesized: true, value, unit: Some(unit) }),
            seed,
            bucket: None,
            offset: None,
        } = written
        else {
            return Err(SparkError::unsupported(brief(written)));
        };
        if *unit == TableSampleUnit::Rows {
            return Ok(RelationKind::Limit { input: Box::new(input), count: Some(self.boxed(value)), offset: None });
        }
        let percent = value.to_string().parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent));
        let fraction = percent.ok_or_else(|| error!("TABLESAMPLE takes 0 to 100 percent"))? / 100.0;
        let Some(TableSampleSeed { value: seed, .. }) = seed else {
            return Ok(RelationKind::Filter(Box::new(input), Box::new(by_chance(fraction))));
        };
        let seed = seed.to_string().parse().map_err(|_| error!("REPEATABLE takes a whole number"))?;
        let sample = Sample { input, lower: 0.0, upper: fraction, with_replacement: false, seed, sorts_first: false };
        Ok(RelationKind::Sample(Box::new(sample)))
    }
}

/// `rand() < fraction`. A seed in the plan would make a retried job take the statement for another.
fn by_chance(fraction: f64) -> Expr {
    let draw = ExprKind::Call(Call { name: "rand".into(), ..Call::default() }.into());
    let bound = ExprKind::Literal(Value::Float(fraction), SparkType::Double);
    ExprKind::Binary(Box::new(draw.into()), BinaryOperator::Less, Box::new(bound.into())).into()
}
