//! Joins on inequalities, compared with DataFusion's own operators, which try every pair.

use crate::generator::{Dice, seeds};
use crate::harness::{ALL_BROADCAST, Engine, JOINS_ON_DISK, NO_BROADCAST, error, rows, text};

/// Each makes a value of some type from a number `#`, mostly in the same order.
const TYPES: [&str; 9] = [
    "#",
    "int(#)",
    "CASE # WHEN 3 THEN -9223372036854775807L - 1 WHEN 7 THEN 9223372036854775807L ELSE # END",
    "CASE # % 20 WHEN 1 THEN double('NaN') WHEN 2 THEN -0d WHEN 3 THEN 0d WHEN 4 THEN double('-inf') ELSE # / 4 - 9 END",
    "CAST(# / 8 AS DECIMAL(30, 20))",
    "date_add(DATE '1969-12-01', int(#))",
    "timestamp_seconds(# - 30)",
    "'common start ' || lpad(#, 3, '0')",
    "binary(string(#))",
];

const CONDITIONS: [&str; 12] = [
    "a.lo BETWEEN b.lo AND b.hi",
    "b.lo >= a.lo AND b.lo < a.hi",
    "a.lo < b.hi AND b.lo < a.hi",
    "a.lo <= b.hi AND a.hi >= b.lo AND a.id <> b.id",
    "a.lo > b.lo AND a.hi < b.hi",
    "a.hi < b.lo",
    "a.lo <= b.lo AND a.hi <= b.hi AND a.n > b.n",
    "a.lo >= b.lo AND (b.hi IS NULL OR a.lo < b.hi)",
    "a.n BETWEEN b.n - 2 AND b.n + 1",
    "a.n - 1 < b.n AND b.n <= a.n + 3 AND a.lo < b.hi",
    "a.n > 5 AND 100 DIV (a.n + 1) BETWEEN 100 DIV (b.n + 1) AND b.n",
    "a.lo < b.lo OR a.hi > b.hi AND a.n = 3",
];

impl Dice {
    /// Intervals from `lo` to `hi`, of which a few are long, backward or NULL at an end.
    fn intervals(&mut self, ty: &str) -> String {
        let count = [1, 20, 90, 300][self.below(4)];
        let salt = self.below(1000);
        let random = |column: usize, values: usize| format!("bigint(pmod(hash(id, {salt}, {column}), {values}))");
        let start = random(0, 100);
        let end = format!("({start} + {} - 1 + if({} = 0, 60, 0))", random(1, 6), random(2, 25));
        let value = |number: &str, column| format!("if({} = 0, NULL, {})", random(column, 15), ty.replace('#', number));
        format!(
            "(SELECT id, nullif({}, 0) AS k, {start} AS n, {} AS lo, {} AS hi FROM range(0, {count}, 1, {}))",
            random(3, 3),
            value(&start, 4),
            value(&end, 5),
            1 + self.below(3),
        )
    }

    fn range_join(&mut self) -> String {
        let ty = self.pick(&TYPES);
        let [a, b] = [(); 2].map(|()| self.intervals(ty));
        let on = format!("{}({})", self.pick(&["", "", "a.k = b.k AND ", "a.k <=> b.k AND "]), self.pick(&CONDITIONS));
        match self.pick(&["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI", "EXISTS"]) {
            "EXISTS" => format!("SELECT id FROM {a} a WHERE id = 2 OR EXISTS (SELECT 1 FROM {b} b WHERE {on})"),
            kind @ ("LEFT SEMI" | "LEFT ANTI") => format!("SELECT id FROM {a} a {kind} JOIN {b} b ON {on}"),
            kind => format!("SELECT a.id, b.id FROM {a} a {kind} JOIN {b} b ON {on}"),
        }
    }
}

fn random_joins_give_what_every_pair_gives() {
    let engine = Engine::start(&[]);
    let on_disk = format!("{NO_BROADCAST} {JOINS_ON_DISK}");
    for seed in seeds(0..150) {
        let query = Dice::new(seed).range_join();
        let [expected, others @ ..] = [engine.unsplit(""), engine.session(ALL_BROADCAST), engine.session(&on_disk)]
            .map(|mut session| {
                let mut rows = rows(&mut session, &query);
                rows.sort();
                rows
            });
        assert!(others.iter().all(|rows| *rows == expected), "seed {seed}: {query}");
    }
    assert!(engine.take_usage().spilled_bytes > 0);
}

/// Each pair that is tried here is asserted to be a near one, before the bounds are.
fn pairs_outside_the_bounds_are_not_tried() {
    let engine = Engine::start(&[]);
    for setup in ["", JOINS_ON_DISK] {
        let mut session = engine.session(setup);
        // The smaller side is the one that is built.
        for (points, intervals) in [(3000, 100), (100, 3000)] {
            for keys in ["", "p.id % 2 = i.id % 2 AND"] {
                let query = format!(
                    "SELECT count(*) FROM range({points}) p JOIN range({intervals}) i ON {keys} \
                     assert_true(abs(p.id - i.id) < 5) IS NULL AND p.id + 0 >= i.id - 0 AND p.id + 1 <= i.id + 1"
                );
                assert_eq!(text(&mut session, &query), "100", "{query}");
            }
        }
    }
}

fn a_bound_that_overflows_fails_the_join_on_either_side() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    for (left, right) in [(100, 1000), (1000, 100)] {
        let query =
            format!("SELECT count(*) FROM range({left}) a JOIN range({right}) b ON a.id < b.id + {}", i64::MAX - 50);
        assert!(error(&mut session, &query).contains("overflow"), "{query}");
    }
}

/// DataFusion's own plan fails here, since it computes the bounds below the join.
fn a_bound_that_fails_only_in_rows_which_the_condition_rules_out_does_no_harm() {
    let engine = Engine::start(&[]);
    let mut session = engine.session("");
    for (left, right) in [(100, 1000), (1000, 100)] {
        let query = format!(
            "SELECT count(*), count(b.id) FROM range({left}) a FULL JOIN range({right}) b ON a.id > 0 AND 60 DIV a.id > b.id"
        );
        let pairs: i64 = (1..=60).map(|id| 60 / id).sum();
        let expected = format!("{} {}", pairs + (left - 60) + (right - 60), pairs + (right - 60));
        assert_eq!(text(&mut session, &query), expected, "{query}");
    }
}

trials!(
    a_bound_that_fails_only_in_rows_which_the_condition_rules_out_does_no_harm,
    random_joins_give_what_every_pair_gives,
    pairs_outside_the_bounds_are_not_tried,
    a_bound_that_overflows_fails_the_join_on_either_side,
);
