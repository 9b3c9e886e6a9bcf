//! Counts each operator's rows and time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use firesteel_runtime::Task;
use firesteel_runtime::event::TaskMetrics;

use super::batches;
use crate::stage::Batches;

pub struct Meter {
    rows: Cell<u64>,
    /// The operator's time, with that of its inputs.
    time: Cell<Duration>,
    inputs: Vec<Rc<Meter>>,
    /// How many operators are listed below a leaf that runs plans of its own.
    nested_operators: u32,
    /// The meter of each such plan that has run, with the place of its top operator among those.
    nested: RefCell<Vec<(u32, Rc<Meter>)>>,
}

impl Meter {
    pub(super) fn above(inputs: Vec<Rc<Self>>) -> Self {
        Self { rows: Cell::default(), time: Cell::default(), inputs, nested_operators: 0, nested: RefCell::default() }
    }

    pub(super) fn above_nested(operators: u32) -> Self {
        Self { nested_operators: operators, ..Self::above(Vec::new()) }
    }

    pub(super) fn add_nested(&self, first_operator: u32, meter: Rc<Self>) {
        self.nested.borrow_mut().push((first_operator, meter));
    }

    /// Counts an operator's rows, and stops them when the task is killed. The operator is dropped as soon as it ends, so that those
    /// above it can have its memory.
    pub(super) fn watch(self: &Rc<Self>, rows: Batches, task: &Task) -> Batches {
        let meter = Rc::clone(self);
        let task = task.clone();
        let mut operator = Some(rows);
        batches::from_fn(move || {
            task.check_killed()?;
            let start = Instant::now();
            let batch = operator.as_mut().and_then(Iterator::next).transpose()?;
            match &batch {
                Some(batch) => meter.rows.update(|rows| rows + batch.num_rows() as u64),
                None => operator = None,
            }
            meter.time.update(|time| time + start.elapsed());
            Ok(batch)
        })
    }

    /// Adds what each operator did. `place` is this one's in the stage's list, and is moved past its last input.
    pub fn report(&self, place: &mut u32, metrics: &mut TaskMetrics) {
        let nested = self.nested.borrow();
        let all_inputs = self.inputs.iter().chain(nested.iter().map(|(_, meter)| meter));
        let input_time = all_inputs.map(|input| input.time.get()).sum();
        metrics.operators.push((*place, self.rows.get(), self.time.get().saturating_sub(input_time)));
        *place += 1;
        for (first_operator, meter) in nested.iter() {
            meter.report(&mut (*place + first_operator), metrics);
        }
        *place += self.nested_operators;
        for input in &self.inputs {
            input.report(place, metrics);
        }
    }
}
