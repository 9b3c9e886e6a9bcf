//! Sorts a partition of any size.

use firesteel_runtime::{Task, TaskResult};

use super::runs::{Order, Runs};
use super::{Allowance, owned_bytes};
use crate::Data;
use crate::batches::{self, Batches};

/// The records of `input`, in order.
pub fn sort<T: Data>(
    task: &Task,
    input: impl Iterator<Item = TaskResult<Vec<T>>>,
    order: impl Order<T>,
) -> TaskResult<Batches<T>> {
    let mut allowance = Allowance::new(task);
    let mut runs = Runs::new(task);
    let mut records: Vec<T> = Vec::new();
    let mut owned = 0;
    for batch in input {
        let batch = batch?;
        let batch_owns: usize = batch.iter().map(owned_bytes).sum();
        // While the vector grows, its old and new buffers both exist.
        let needed = records.len() + batch.len();
        let grown = if needed > records.capacity() { needed.max(records.capacity() / 2 * 3) } else { 0 };
        if allowance.permits(owned + batch_owns + (records.capacity() + grown) * size_of::<T>()) {
            records.reserve_exact(grown.saturating_sub(records.len()));
        } else if !records.is_empty() {
            records.sort_unstable_by(order);
            runs.add(records.drain(..).map(Ok))?;
            owned = 0;
        }
        records.extend(batch);
        owned += batch_owns;
    }
    records.sort_unstable_by(order);
    if runs.is_empty() {
        return Ok(batches::from_iter(task, allowance.hold_for(records.into_iter())));
    }
    runs.add(records.into_iter().map(Ok))?;
    drop(allowance);
    Ok(batches::from_results(task, runs.merge(order)?))
}
