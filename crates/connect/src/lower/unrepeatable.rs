//! The constants that a program chooses anew each time it runs: random seeds, and the time of day.
//!
//! A retried driver skips a write that its earlier attempt made, but only if the two plans say the same. A program that
//! works out what is still to do must not have new rows taken for old ones. These constants are no such difference.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use firesteel_plan::{ColumnEdit, Expr, ExprKind, Relation, RelationKind, SelectItem, digest};
use firesteel_types::{SparkType, Value};

/// A program may note the time before it makes its session.
const HEAD_START: Duration = Duration::from_secs(10 * 60);
/// A seed below this was written by a person. Clients choose theirs from all 63 bits.
const LEAST_RANDOM_SEED: u64 = 1 << 40;
const SEEDED: [&str; 4] = ["rand", "randn", "uuid", "shuffle"];

static STARTED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

pub struct Unrepeatable {
    since: SystemTime,
    seeds: BTreeSet<i64>,
}

impl Default for Unrepeatable {
    fn default() -> Self {
        Self { since: *STARTED - HEAD_START, seeds: BTreeSet::new() }
    }
}

impl Unrepeatable {
    pub fn note_seed(&mut self, seed: i64) {
        self.seeds.extend((seed.unsigned_abs() >= LEAST_RANDOM_SEED).then_some(seed));
    }

    /// Notes a call's last argument if that is a seed.
    pub fn note(&mut self, expr: &Expr) {
        if let ExprKind::Call(call) = &expr.kind
            && SEEDED.contains(&&*call.name)
            && let Some(Expr { kind: ExprKind::Literal(Value::Int(seed), _), .. }) = call.args.last()
        {
            self.note_seed(*seed);
        }
    }

    /// The time in a column that is no more than a reading of the clock.
    fn clock_reading(&self, mut column: &Expr) -> Option<i64> {
        while let ExprKind::Alias(value, _) | ExprKind::Cast { value, .. } = &column.kind {
            column = value;
        }
        let ExprKind::Literal(Value::Int(micros @ 0..), SparkType::Timestamp) = column.kind else { return None };
        let time = SystemTime::UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs());
        // A whole second is more likely the edge of a period, such as the hour that is being loaded.
        (micros % 1_000_000 != 0 && (self.since..=SystemTime::now()).contains(&time)).then_some(micros)
    }

    /// A digest of what a relation says, without the seeds that have been noted and the time that its rows are stamped
    /// with. A time that stands anywhere else, as in a filter, may choose other rows.
    pub fn digest(&self, relation: &Relation) -> u64 {
        let columns: Vec<_> = match &relation.kind {
            RelationKind::Select(select) => select.items.iter().map(SelectItem::expr).collect(),
            RelationKind::Edit(_, ColumnEdit::Set(values)) => values.iter().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        };
        let left_out =
            columns.into_iter().filter_map(|column| self.clock_reading(column)).chain(self.seeds.iter().copied());
        digest(&left_out.fold(format!("{relation:?}"), |text, number| text.replace(&number.to_string(), "")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lower::build::{call, long, project, unnamed};

    fn digest_of(expr: Expr) -> u64 {
        let mut unrepeatable = Unrepeatable::default();
        unrepeatable.note(&expr);
        unrepeatable.digest(&project(RelationKind::OneRow, [unnamed(expr)]))
    }

    #[test]
    fn only_random_seeds_and_the_time_of_day_are_left_out() {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 * 1_000_000;
        let time = |micros| digest_of(ExprKind::Literal(Value::Int(micros), SparkType::Timestamp).into());
        assert_eq!(time(now - 7), time(now - 2_000_008));
        assert_ne!(time(now - 1_000_000), time(now - 2_000_000));
        assert_ne!(time(now - 86_400_000_007), time(now - 86_400_000_008));
        let compared =
            |micros| digest_of(call("least", [ExprKind::Literal(Value::Int(micros), SparkType::Timestamp).into()]));
        assert_ne!(compared(now - 7), compared(now - 2_000_008));
        let seeded = |seed| digest_of(call("rand", [long(seed)]));
        assert_eq!(seeded(1 << 50), seeded(3 << 50));
        assert_ne!(seeded(1), seeded(2));
        assert_ne!(digest_of(long(1 << 50)), digest_of(long(3 << 50)));
    }
}
