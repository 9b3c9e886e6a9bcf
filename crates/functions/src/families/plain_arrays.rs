//! Orders the elements of arrays of strings or integers, which compare in Spark as they do in Rust.

use std::cmp::Reverse;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::{Result, Value};

use crate::adapters::Argument;
use crate::kernel::Kernel;
use crate::lists::{self, Lists};

/// What is wanted of each array.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// The second argument, if there is one, says whether the order ascends.
    Sorted,
    Distinct,
    Greatest,
    Least,
}

/// Among this few elements, to compare all pairs finds duplicates sooner than a sort does.
const MAX_UNSORTED_ELEMENTS: usize = 16;

/// `None` for elements of any other type.
pub fn compute(kernel: &Kernel, args: &[ColumnarValue], rows: usize, wanted: Wanted) -> Option<Result<ColumnarValue>> {
    let lists = Lists::new(&args[0]).ok()?;
    let call = Call { kernel, lists: &lists, options: &args[1..], rows };
    match lists.items.data_type() {
        DataType::Utf8 => call.compute::<&str>(wanted),
        DataType::Int32 => call.compute::<i32>(wanted),
        DataType::Int64 => call.compute::<i64>(wanted),
        _ => None,
    }
}

struct Call<'a> {
    kernel: &'a Kernel,
    lists: &'a Lists,
    options: &'a [ColumnarValue],
    rows: usize,
}

impl<'a> Call<'a> {
    fn compute<A: Argument<'a> + Ord>(&self, wanted: Wanted) -> Option<Result<ColumnarValue>> {
        let values = A::column(&self.lists.items)?;
        let nulls = self.lists.items.nulls();
        let key = |at: usize| nulls.is_none_or(|nulls| nulls.is_valid(at)).then(|| A::get(values, at));
        Some(match wanted {
            Wanted::Sorted => self.sorted(key),
            Wanted::Distinct => self.distinct(key),
            Wanted::Greatest => self.greatest(key),
            Wanted::Least => self.greatest(|at| key(at).map(Reverse)),
        })
    }

    fn sorted<K: Ord>(&self, key: impl Fn(usize) -> K) -> Result<ColumnarValue> {
        lists::select(self.kernel, &self.lists.items, self.options, self.rows, |row, options, positions| {
            let Some(items) = self.lists.range(row).filter(|_| !options.iter().any(Value::is_null)) else {
                return Ok(false);
            };
            let start = positions.len();
            positions.extend(items.map(|at| at as u32));
            positions[start..].sort_unstable_by_key(|&at| key(at as usize));
            if !options.first().is_none_or(Value::bool) {
                positions[start..].reverse();
            }
            Ok(true)
        })
    }

    fn distinct<K: Ord>(&self, key: impl Fn(usize) -> K) -> Result<ColumnarValue> {
        lists::select(self.kernel, &self.lists.items, &[], self.rows, |row, _, positions| {
            let Some(items) = self.lists.range(row) else { return Ok(false) };
            if items.len() <= MAX_UNSORTED_ELEMENTS {
                let is_first = |&at: &usize| (items.start..at).all(|earlier| key(earlier) != key(at));
                positions.extend(items.clone().filter(is_first).map(|at| at as u32));
            } else {
                let mut firsts: Vec<_> = items.map(|at| at as u32).collect();
                firsts.sort_unstable_by_key(|&at| (key(at as usize), at));
                firsts.dedup_by_key(|at| key(*at as usize));
                firsts.sort_unstable();
                positions.extend(firsts);
            }
            Ok(true)
        })
    }

    /// NULL is less than any key, so it is chosen only if there is nothing else.
    fn greatest<K: Ord>(&self, key: impl Fn(usize) -> Option<K>) -> Result<ColumnarValue> {
        let positions = (0..self.rows).map(|row| self.lists.range(row)?.max_by_key(|&at| key(at)));
        Ok(lists::take(self.kernel, &self.lists.items, positions)?.into())
    }
}
