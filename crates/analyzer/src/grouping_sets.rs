//! `GROUPING SETS`, `ROLLUP` and `CUBE`. Each row is repeated for each set. If one set has all the keys, and the
//! aggregates allow it, the rows are first grouped by that set, so that only its groups are repeated.
//!
//! ```text
//! Aggregate by ROLLUP (a, b): count(c)   ->   Aggregate by a, b, set: sum(partial)
//!                                               Projection: a and b, or NULL where the set lacks them
//!                                                 Generate: set in [0, 1, 2]
//!                                                   Aggregate by a, b: partial = count(c)
//! ```

use datafusion::logical_expr::Expr;
use firesteel_functions::Typed;
use firesteel_types::{Result, SparkType, Value};

use crate::Analyzer;
use crate::partials::Steps;
use crate::rows::{Attribute, Generator, Rows};

pub struct Sets<'a> {
    /// The keys in each set, by their positions.
    pub sets: &'a [Vec<usize>],
    /// The column that is to have the number of a row's set.
    pub number: Attribute,
    /// The columns that are to have the keys.
    pub keys: Vec<Attribute>,
}

impl Sets<'_> {
    /// What the repeated rows are grouped by.
    pub fn columns(&self) -> Vec<Attribute> {
        self.keys.iter().chain([&self.number]).cloned().collect()
    }
}

impl Analyzer<'_> {
    /// Repeats each row for each set, with the set's number and with NULL for the keys that the set lacks.
    pub(crate) fn repeat_for_sets(&mut self, rows: Rows, sets: &Sets<'_>, values: Vec<Typed>) -> Result<Rows> {
        let numbers = (0..sets.sets.len()).collect::<Value<'_>>();
        let array = Typed::literal(numbers, SparkType::array(SparkType::Int, true))?;
        let generator = Generator { array, columns: vec![sets.number.clone()], is_spread: false, is_outer: false };
        let rows = self.generate(rows, generator)?;
        let mut keys = Vec::new();
        for (at, (key, value)) in sets.keys.iter().zip(values).enumerate() {
            let having_it = (0..).zip(sets.sets).filter(|(_, keys)| keys.contains(&at)).map(|(number, _)| number);
            let listed = having_it.chain([-1]).map(|number| Typed::int(number).expr).collect();
            keys.push((key.clone(), value.only_if(sets.number.expr().in_list(listed, false))?.expr));
        }
        self.extend(rows, keys)
    }

    /// Computes each set from the finest grouping. Every call [can be split](crate::partials::can_split).
    pub(crate) fn roll_up(
        &mut self,
        rows: Rows,
        sets: &Sets<'_>,
        values: &[Typed],
        calls: Vec<(Attribute, Expr)>,
    ) -> Result<Rows> {
        let mut steps = Steps::default();
        let mut outputs: Vec<_> = sets.columns().into_iter().map(|column| (column.clone(), column.expr())).collect();
        for (column, call) in calls {
            let Expr::AggregateFunction(call) = call else { continue };
            outputs.push((column, self.split(&call, rows.plan.schema(), &mut steps)?));
        }
        let mut computed = Vec::new();
        let finest = self.key_columns(&rows, values, false, &mut computed);
        let values = finest.iter().map(Attribute::typed).collect();
        let rows = self.extend(rows, computed)?;
        let rows = self.aggregate(rows, finest, steps.partials)?;
        let rows = self.repeat_for_sets(rows, sets, values)?;
        let rows = self.aggregate(rows, sets.columns(), steps.merges)?;
        self.project(rows, outputs)
    }
}
