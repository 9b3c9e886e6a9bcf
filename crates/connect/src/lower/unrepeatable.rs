//! The constants that a program chooses anew each time it runs: random seeds, and the time of day.
//!
//! A retried driver skips a write that its earlier attempt made, but only if the two plans say the same. A program that
//! works out what is still to do must not have new rows taken for old ones. These constants are no such difference.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use firesteel_plan::{Expr, ExprKind, Relation, digest};
use firesteel_types::{SparkType, Value};

/// A program may note the time before it makes its session.
const HEAD_START: Duration = Duration::from_secs(10 * 60);
/// A seed below this was written by a person. Clients choose theirs from all 63 bits.
const LEAST_RANDOM_SEED: u64 = 1 << 40;
const SEEDED: [&str; 4] = ["rand", "randn", "uuid", "shuffle"];

static STARTED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

pub struct Unrepeatable {
    since: SystemTime,
    numbers: BTreeSet<i64>,
}

impl Default for Unrepeatable {
    fn default() -> Self {
        Self { since: *STARTED - HEAD_START, numbers: BTreeSet::new() }
    }
}

impl Unrepeatable {
    pub fn note_seed(&mut self, seed: i64) {
        self.numbers.extend((seed.unsigned_abs() >= LEAST_RANDOM_SEED).then_some(seed));
    }

    /// Notes an expression if it is a reading of the clock, or its last argument if that is a seed.
    pub fn note(&mut self, expr: &Expr) {
        match &expr.kind {
            // A whole second is more likely the edge of a period, such as the hour that is being loaded.
            &ExprKind::Literal(Value::Int(micros @ 0..), SparkType::Timestamp) if micros % 1_000_000 != 0 => {
                let time = SystemTime::UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs());
                self.numbers.extend((self.since..=SystemTime::now()).contains(&time).then_some(micros));
            }
            ExprKind::Call(call) if SEEDED.contains(&&*call.name) => {
                if let Some(Expr { kind: ExprKind::Literal(Value::Int(seed), _), .. }) = call.args.last() {
                    self.note_seed(*seed);
                }
            }
            _ => {}
        }
    }

    /// A digest of what a relation says, without the constants that have been noted.
    pub fn digest(&self, relation: &Relation) -> u64 {
        digest(&self.numbers.iter().fold(format!("{relation:?}"), |text, number| text.replace(&number.to_string(), "")))
    }
}

#[cfg(test)]
mod tests {
    use firesteel_plan::RelationKind;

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
        let seeded = |seed| digest_of(call("rand", [long(seed)]));
        assert_eq!(seeded(1 << 50), seeded(3 << 50));
        assert_ne!(seeded(1), seeded(2));
        assert_ne!(digest_of(long(1 << 50)), digest_of(long(3 << 50)));
    }
}
