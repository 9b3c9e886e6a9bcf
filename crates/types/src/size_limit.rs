//! The most bytes that one call of a function may build, for all of the rows that it is given.
//!
//! Nothing says beforehand how large `repeat(s, n)` will be. So a function stops as soon as it passes the limit, and
//! its caller tries again with fewer rows. Only a single row that passes the limit is refused.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{Array, ArrayRef};

use crate::column::bytes_in;
use crate::{Result, SparkError, error};

/// The limit outside a task, such as while a statement is planned.
const DEFAULT_BYTES: usize = 64 << 20;

/// No limit is higher than this. Arrow's offsets end at 2 GiB, and it panics beyond them.
const MAX_BYTES: usize = 1 << 30;

/// A constant up to this size may be repeated for all the rows of a batch without being counted.
pub const SMALL_BYTES: usize = 256;

/// A result above this size counts towards what an expression holds at once.
pub const LARGE_BYTES: usize = 64 << 10;

/// The results that an expression holds at once may take this many times the limit: two arguments and a result.
const HELD_FACTOR: usize = 3;

/// The large results of the calls in some expressions.
struct Held {
    max_bytes: usize,
    results: Vec<HeldResult>,
}

struct HeldResult {
    /// The value is freed when the call that takes it as an argument returns.
    array: Weak<dyn Array>,
    bytes: usize,
}

thread_local! {
    static LIMIT: Cell<usize> = const { Cell::new(DEFAULT_BYTES) };
    static HELD: RefCell<Option<Held>> = const { RefCell::new(None) };
}

/// The limit on this thread.
#[inline]
pub fn current() -> usize {
    LIMIT.get()
}

/// Calls `body` under another limit.
pub fn with<R>(bytes: usize, body: impl FnOnce() -> R) -> R {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            LIMIT.set(self.0);
        }
    }
    let _restore = Restore(LIMIT.replace(bytes.min(MAX_BYTES)));
    body()
}

/// As [`with`], for a `body` that evaluates expressions. It also bounds what their calls hold together.
///
/// All the arguments of `concat(repeat(..), repeat(..), ...)` are computed before `concat` can refuse any.
pub fn for_expressions<R>(bytes: usize, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<Held>);
    impl Drop for Restore {
        fn drop(&mut self) {
            HELD.set(self.0.take());
        }
    }
    let held = Held { max_bytes: HELD_FACTOR * bytes.min(MAX_BYTES), results: Vec::new() };
    let _restore = Restore(HELD.replace(Some(held)));
    with(bytes, body)
}

/// Fails if `bytes` are more than the limit. `what` names the function, or whatever else needs them.
pub fn check(what: impl Display, bytes: usize) -> Result<()> {
    if bytes <= current() { Ok(()) } else { Err(too_large(what, current(), "one value")) }
}

/// Counts a call's result for as long as it is held. Nothing is counted outside [`for_expressions`].
pub fn hold(function: &str, result: &ArrayRef) -> Result<()> {
    let bytes = if result.data_type().is_primitive() { 0 } else { bytes_in(result, 0..result.len()) };
    if bytes <= LARGE_BYTES {
        return Ok(());
    }
    HELD.with_borrow_mut(|held| {
        let Some(Held { max_bytes, results }) = held else { return Ok(()) };
        let array = Arc::downgrade(result);
        results.retain(|earlier| earlier.array.strong_count() > 0 && !earlier.array.ptr_eq(&array));
        results.push(HeldResult { array, bytes });
        if results.iter().map(|result| result.bytes).sum::<usize>() > *max_bytes {
            return Err(too_large(function, *max_bytes, "all the values that one row computes"));
        }
        Ok(())
    })
}

fn too_large(what: impl Display, limit: usize, scope: &str) -> SparkError {
    let mebibytes = limit as f64 / f64::from(1 << 20);
    error!(
        ValueTooLarge,
        "{what} needs more than {mebibytes:.1} MiB, which is the limit for {scope}; \
         the limit grows with the executors' memory for each core"
    )
}
