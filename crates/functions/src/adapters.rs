//! Runs a function of plain Rust values over whole columns.
//!
//! ```text
//! typed("sqrt(double)", |args| args.map(f64::sqrt))
//! typed("startswith(string, string) -> boolean", |args| args.map2(|text: &str, start: &str| text.starts_with(start)))
//! ```
//!
//! The closure's types are checked against the columns', so a signature that disagrees with it is an error.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, BooleanBufferBuilder, NullBufferBuilder, PrimitiveArray,
    StringArray,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use firesteel_types::column::with_plain_nans;
use firesteel_types::time::Zone;
use firesteel_types::{Result, SparkError, SparkType, error};

use crate::kernel::Kernel;
use crate::prepared::{Prepare, PreparedColumn};
use crate::texts::{self, Texts};

/// A `DATE`, as its days since 1970.
#[derive(Clone, Copy)]
pub struct Date(pub i32);

/// A `TIMESTAMP` or a `TIMESTAMP_NTZ`, as its microseconds since 1970.
#[derive(Clone, Copy)]
pub struct Timestamp(pub i64);

/// A Rust type that an argument can be read as. An `i128` is a decimal without its point.
pub trait Argument<'a>: Copy {
    type Column: Copy;

    /// `None` if the array has another type.
    fn column(array: &'a dyn Array) -> Option<Self::Column>;
    fn get(column: Self::Column, row: usize) -> Self;
}

/// A Rust type that a column can be built of.
pub trait Item: Sized {
    fn collect(kernel: &Kernel, rows: usize, item: impl FnMut(usize) -> Result<Option<Self>>) -> Result<ArrayRef>;
}

/// What a closure may return: an item, or one that may be NULL, or one that may be an error.
pub trait Output {
    type Item: Item;

    fn into_item(self) -> Result<Option<Self::Item>>;
}

impl<T: Item> Output for Option<T> {
    type Item = T;

    #[inline]
    fn into_item(self) -> Result<Option<T>> {
        Ok(self)
    }
}

impl<T: Output> Output for Result<T> {
    type Item = T::Item;

    #[inline]
    fn into_item(self) -> Result<Option<T::Item>> {
        self?.into_item()
    }
}

macro_rules! outputs {
    ($($ty:ty),*) => {$(
        impl Output for $ty {
            type Item = Self;

            #[inline]
            fn into_item(self) -> Result<Option<Self>> {
                Ok(Some(self))
            }
        }
    )*};
}

outputs!(bool, i32, i64, i128, f64, Date, Timestamp, &str, String);

macro_rules! numbers {
    ($($ty:ty: $arrow:ty, $read:expr, $write:expr;)*) => {$(
        impl<'a> Argument<'a> for $ty {
            type Column = &'a [<$arrow as ArrowPrimitiveType>::Native];

            fn column(array: &'a dyn Array) -> Option<Self::Column> {
                Some(&array.as_primitive_opt::<$arrow>()?.values()[..])
            }

            #[inline]
            fn get(column: Self::Column, row: usize) -> Self {
                $read(column[row])
            }
        }

        impl Item for $ty {
            fn collect(
                kernel: &Kernel,
                rows: usize,
                mut item: impl FnMut(usize) -> Result<Option<Self>>,
            ) -> Result<ArrayRef> {
                collect_numbers::<$arrow>(kernel, rows, |row| Ok(item(row)?.map($write)))
            }
        }
    )*};
}

numbers! {
    i32: Int32Type, i32::from, i32::from;
    i64: Int64Type, i64::from, i64::from;
    i128: Decimal128Type, i128::from, i128::from;
    Date: Date32Type, Date, |date: Date| date.0;
    Timestamp: TimestampMicrosecondType, Timestamp, |time: Timestamp| time.0;
    f64: Float64Type, f64::from, f64::from;
}

#[inline]
fn collect_numbers<T: ArrowPrimitiveType>(
    kernel: &Kernel,
    rows: usize,
    mut item: impl FnMut(usize) -> Result<Option<T::Native>>,
) -> Result<ArrayRef> {
    let mut values = vec![T::Native::default(); rows];
    let mut nulls = NullBufferBuilder::new(rows);
    for (row, value) in values.iter_mut().enumerate() {
        if let Some(item) = item(row)? {
            *value = item;
        } else {
            nulls.append_n_non_nulls(row - nulls.len());
            nulls.append_null();
        }
    }
    nulls.append_n_non_nulls(rows - nulls.len());
    let array = PrimitiveArray::<T>::new(values.into(), nulls.finish());
    // The kernel's type has the precision or the zone.
    let is_compatible = PrimitiveArray::<T>::is_compatible(&kernel.storage);
    // NaNs are replaced afterwards, since the compiler drops a test for one that directly follows a square root.
    with_plain_nans(Arc::new(if is_compatible { array.with_data_type(kernel.storage.clone()) } else { array }))
}

macro_rules! arguments {
    ($($ty:ty: $array:ty, $downcast:ident;)*) => {$(
        impl<'a> Argument<'a> for $ty {
            type Column = &'a $array;

            fn column(array: &'a dyn Array) -> Option<Self::Column> {
                array.$downcast()
            }

            #[inline]
            fn get(column: Self::Column, row: usize) -> Self {
                column.value(row)
            }
        }
    )*};
}

arguments! {
    bool: BooleanArray, as_boolean_opt;
    &'a str: StringArray, as_string_opt;
    &'a [u8]: BinaryArray, as_binary_opt;
}

impl Item for bool {
    fn collect(_: &Kernel, rows: usize, mut item: impl FnMut(usize) -> Result<Option<Self>>) -> Result<ArrayRef> {
        let mut values = BooleanBufferBuilder::new(rows);
        let mut nulls = NullBufferBuilder::new(rows);
        for row in 0..rows {
            let item = item(row)?;
            values.append(item == Some(true));
            nulls.append(item.is_some());
        }
        Ok(Arc::new(BooleanArray::new(values.finish(), nulls.finish())))
    }
}

impl Item for &str {
    fn collect(kernel: &Kernel, rows: usize, item: impl FnMut(usize) -> Result<Option<Self>>) -> Result<ArrayRef> {
        texts::collect(kernel, rows, item)
    }
}

impl Item for String {
    fn collect(kernel: &Kernel, rows: usize, item: impl FnMut(usize) -> Result<Option<Self>>) -> Result<ArrayRef> {
        texts::collect(kernel, rows, item)
    }
}

/// The arguments of a call, for a batch of rows. A constant is an array of one value.
pub struct Arguments<'a> {
    pub kernel: &'a Kernel,
    pub arrays: &'a [ArrayRef],
    pub rows: usize,
}

impl<'a> Arguments<'a> {
    /// How many arguments were given.
    pub fn count(&self) -> usize {
        self.arrays.len()
    }

    /// The zone in which an argument's clock is read. A timestamp with no zone is its own clock.
    pub fn zone_of(&self, at: usize) -> Zone {
        if self.kernel.types[at] == SparkType::Timestamp { self.kernel.zone() } else { Zone::UTC }
    }

    /// Applies a function of the first argument.
    pub fn map<A: Argument<'a>, R: Output>(&self, mut function: impl FnMut(A) -> R) -> Result<ArrayRef> {
        let a = self.column(0)?;
        self.each(|row| function(a(row)))
    }

    /// Applies a function of the first two arguments.
    pub fn map2<A: Argument<'a>, B: Argument<'a>, R: Output>(
        &self,
        mut function: impl FnMut(A, B) -> R,
    ) -> Result<ArrayRef> {
        let a = self.column(0)?;
        let b = self.column(1)?;
        self.each(|row| function(a(row), b(row)))
    }

    /// Applies a function of the first three arguments.
    pub fn map3<A: Argument<'a>, B: Argument<'a>, C: Argument<'a>, R: Output>(
        &self,
        mut function: impl FnMut(A, B, C) -> R,
    ) -> Result<ArrayRef> {
        let a = self.column(0)?;
        let b = self.column(1)?;
        let c = self.column(2)?;
        self.each(|row| function(a(row), b(row), c(row)))
    }

    /// Gives an argument's value in a row that is not NULL.
    pub fn column<A: Argument<'a>>(&self, at: usize) -> Result<impl Fn(usize) -> A + use<'a, A>> {
        let array = self.array(at)?;
        let column = A::column(array).ok_or_else(|| self.disagreement())?;
        let constant = (array.len() == 1).then(|| A::get(column, 0));
        Ok(move |row| constant.unwrap_or_else(|| A::get(column, row)))
    }

    /// As [`column`](Self::column), for an argument that may have been left out.
    pub fn column_or<A: Argument<'a>>(&self, at: usize, default: A) -> Result<impl Fn(usize) -> A + use<'a, A>> {
        let column = (at < self.count()).then(|| self.column::<A>(at)).transpose()?;
        Ok(move |row| column.as_ref().map_or(default, |column| column(row)))
    }

    /// A string argument as Arrow has it.
    pub fn strings(&self, at: usize) -> Result<&'a StringArray> {
        self.array(at)?.as_string_opt().ok_or_else(|| self.disagreement())
    }

    /// A string argument, such as a pattern, in its prepared form.
    pub fn prepared<T: Prepare>(&self, at: usize) -> Result<PreparedColumn<'a, T>> {
        Ok(PreparedColumn::new(self.kernel, self.strings(at)?))
    }

    /// Computes each row that has no NULL argument, from its number.
    pub fn each<R: Output>(&self, mut compute: impl FnMut(usize) -> R) -> Result<ArrayRef> {
        let is_present = self.presence();
        self.checked(R::Item::collect(self.kernel, self.rows, |row| {
            if !is_present(row) {
                return Ok(None);
            }
            compute(row).into_item().or_else(|error| self.kernel.or_null(Err(error)))
        })?)
    }

    /// As [`each`](Self::each), for a string that is appended to those of the rows before it.
    pub fn write(&self, mut write: impl FnMut(usize, &mut String) -> Result<()>) -> Result<ArrayRef> {
        let is_present = self.presence();
        self.checked(texts::write(self.kernel, self.rows, |row, out| {
            Ok(is_present(row) && self.kernel.or_null(write(row, out).map(|()| true))?)
        })?)
    }

    /// As [`each`](Self::each), for an array of strings, which are added to those of the rows before it.
    pub fn write_arrays(&self, mut write: impl FnMut(usize, &mut Texts<'_>) -> Result<()>) -> Result<ArrayRef> {
        let is_present = self.presence();
        texts::write_arrays(self.kernel, self.rows, |row, items| match is_present(row) {
            true => write(row, items).map(|()| true),
            false => Ok(false),
        })
    }

    /// Tells whether a row has no NULL argument.
    pub fn presence(&self) -> impl Fn(usize) -> bool + use<> {
        let mut nulls = None;
        for array in self.arrays.iter().filter(|array| array.null_count() > 0) {
            let own = if array.len() == 1 { Some(NullBuffer::new_null(self.rows)) } else { array.nulls().cloned() };
            nulls = NullBuffer::union(nulls.as_ref(), own.as_ref());
        }
        move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn array(&self, at: usize) -> Result<&'a dyn Array> {
        let arrays = self.arrays;
        arrays.get(at).map(|array| &**array).ok_or_else(|| self.disagreement())
    }

    fn checked(&self, array: ArrayRef) -> Result<ArrayRef> {
        if *array.data_type() == self.kernel.storage { Ok(array) } else { Err(self.disagreement()) }
    }

    fn disagreement(&self) -> SparkError {
        error!(
            Internal,
            "the signature of {} disagrees with its kernel, which is a bug in Firesteel",
            self.kernel.public_name()
        )
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Int32Array;
    use datafusion::logical_expr::Expr;
    use firesteel_types::ErrorClass;

    use super::*;
    use crate::{Context, Typed};

    #[test]
    fn a_closure_that_disagrees_with_its_signature_is_an_error() {
        let Expr::ScalarFunction(call) = Context::default().apply("length", [Typed::text("abc")]).unwrap().expr else {
            panic!("length has a kernel")
        };
        let arrays: [ArrayRef; 1] = [Arc::new(StringArray::from(vec![Some("abc"), None]))];
        let args = Arguments { kernel: Kernel::of(&call.func).unwrap(), arrays: &arrays, rows: 2 };

        let lengths = args.map(|text: &str| text.len() as i32).unwrap();
        assert_eq!(lengths.as_primitive::<Int32Type>(), &Int32Array::from(vec![Some(3), None]));
        assert!(args.map(|n: i32| n).unwrap_err().is(ErrorClass::Internal));
        assert!(args.map(|text: &str| text.len() as i64).unwrap_err().is(ErrorClass::Internal));
        assert!(args.map2(|_: &str, n: i32| n).unwrap_err().is(ErrorClass::Internal));
    }
}
