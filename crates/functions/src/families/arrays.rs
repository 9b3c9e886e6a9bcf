//! Functions on arrays.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{PrimitiveArray, new_empty_array, new_null_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, Date32Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use datafusion::common::float_semantics::normalize_floats;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::column::bytes_in;
use firesteel_types::interval::Calendar;
use firesteel_types::time::DAY;
use firesteel_types::{ErrorClass, EvalMode, Result, SparkType, Value, error, refuse};

use super::calendar;
use super::intervals::{keeps_dates, shift};
use super::joining;
use super::plain_arrays::{self, Wanted};
use crate::adapters::Item;
use crate::call::Call;
use crate::function::{Function, Nulls, columns, columns_with_nulls, rows};
use crate::kernel::{Kernel, Row};
use crate::lists;
use crate::lists::{Elements, ListCall, Lists, Shape, index};
use crate::typed::Typed;

/// Arrow's `interleave` needs 16 bytes for each element, which the size limit does not count.
const MAX_INTERLEAVED_ELEMENTS: usize = 16;

pub const FUNCTIONS: &[Function] = &[
    columns_with_nulls("array(T*) -> array<T>", array)
        .plan(|call| {
            let contains_null = call.args.iter().any(|arg| arg.nullable);
            with_nulls(call, contains_null)
        })
        .nulls(Nulls::Never)
        .infallible(),
    columns("size|cardinality(array<T>) -> int", size).plan(plan_size).nulls(Nulls::AsPlanned).infallible(),
    columns("array_size(array<T>) -> int", size).infallible(),
    columns("_subscript(array<T>, int) -> T", |k, args, rows| {
        ListCall::new(k, args, rows)?
            .pick_by_index(|length, at| required(offset(length, at), length, at, ErrorClass::InvalidArrayIndex))
    })
    .nulls(Nulls::Always)
    .part_of("element_at"),
    columns("element_at(array<T>, int) -> T", |k, args, rows| {
        ListCall::new(k, args, rows)?.pick_by_index(|length, at| {
            required(index(length, at.into())?, length, at, ErrorClass::InvalidElementIndex)
        })
    })
    .plan(|call| {
        let nullable = call.mode == EvalMode::Legacy
            || call.args[0].ty.contains_null()
            || call.args.iter().any(|arg| arg.nullable);
        Ok(call.build()?.nullable_if(nullable))
    })
    .nulls(Nulls::AsPlanned),
    // The index 0 is an error even here.
    columns("try_element_at(array<T>, int) -> T", |k, args, rows| {
        ListCall::new(k, args, rows)?.pick_by_index(|length, at| index(length, at.into()))
    })
    .plan(|call| Call { mode: EvalMode::Ansi, ..call }.build()),
    columns("get(array<T>, int) -> T", |k, args, rows| {
        ListCall::new(k, args, rows)?.pick_by_index(|length, at| Ok(offset(length, at)))
    })
    .infallible()
    .nulls(Nulls::Always),
    columns("array_contains(array<T>, T) -> boolean", |k, args, rows| {
        let call = ListCall::new(k, args, rows)?;
        let has_null = call.null_test();
        call.find(|search| (search.found.is_some() || !has_null(search.among)).then_some(search.found.is_some()))
    })
    .infallible()
    .plan(unknown_if_null_element)
    .nulls(Nulls::AsPlanned),
    columns("arrays_overlap(array<T>, array<T>) -> boolean", |k, args, rows| {
        ListCall::new(k, args, rows)?.inspect(|items, a| {
            let others = a[1].list();
            let is_found = items.values()?.any(|item| !item.is_null() && others.contains(&item));
            let has_null = has_null(items)? || others.iter().any(Value::is_null);
            Ok(found_or_unknown(is_found, items.len() > 0 && !others.is_empty() && has_null))
        })
    })
    .plan(unknown_if_null_element)
    .nulls(Nulls::AsPlanned),
    columns("array_position(array<T>, T) -> bigint", |k, args, rows| {
        ListCall::new(k, args, rows)?.find(|search| search.found.map_or(0, |at| i64::from(at - search.among.start) + 1))
    }),
    columns("array_remove(array<T>, T)", |k, args, rows| {
        ListCall::new(k, args, rows)?.select(|items, a| items.matching(|item| *item != a[1]))
    }),
    columns("array_compact(array<T>)", |k, args, rows| {
        ListCall::new(k, args, rows)?.select(|items, _| items.matching(|item| !item.is_null()))
    })
    .plan(|call| with_nulls(call, false)),
    columns("array_distinct(array<T>)", |k, args, rows| distinct(k, args, rows, false)),
    columns("array_union(array<T>, array<T>)", |k, args, rows| distinct(k, &[concat(k, args, rows)?], rows, false))
        .plan(with_nulls_of_any),
    columns("array_intersect(array<T>, array<T>)", |k, args, rows| distinct(k, args, rows, true)).plan(|call| {
        let contains_null = call.args.iter().all(|arg| arg.ty.contains_null());
        with_nulls(call, contains_null)
    }),
    columns("array_except(array<T>, array<T>)", |k, args, rows| distinct(k, args, rows, false)),
    columns("array_max(array<T>) -> T", |k, args, rows| {
        plain_arrays::compute(k, args, rows, Wanted::Greatest)
            .unwrap_or_else(|| extreme(k, args, rows, |item, best| item > best))
    })
    .nulls(Nulls::Always),
    columns("array_min(array<T>) -> T", |k, args, rows| {
        plain_arrays::compute(k, args, rows, Wanted::Least)
            .unwrap_or_else(|| extreme(k, args, rows, |item, best| item < best))
    })
    .nulls(Nulls::Always),
    columns("sort_array(array<T>, boolean?)", |k, args, rows| {
        if let Some(sorted) = plain_arrays::compute(k, args, rows, Wanted::Sorted) {
            return sorted;
        }
        ListCall::new(k, args, rows)?.select(|items, a| {
            let is_ascending = a.get(1).is_none_or(Value::bool);
            let mut indices: Vec<_> = (0..items.len() as u32).collect();
            items.sort(&mut indices, |x, y| if is_ascending { x.cmp(y) } else { y.cmp(x) })?;
            Ok(indices)
        })
    })
    .defaults(&["true"]),
    columns("reverse(array<T>)", |k, args, rows| {
        ListCall::new(k, args, rows)?.select(|items, _| Ok((0..items.len() as u32).rev()))
    }),
    columns("concat(array<T>, array<T>*)", concat).plan(with_nulls_of_any),
    columns("flatten(array<array<T>>)", flatten)
        .plan(|call| {
            let nullable = call.args[0].nullable || call.args[0].ty.contains_null();
            let returns = call.args[0].ty.parts()[0].clone();
            Ok(call.returning(returns)?.nullable_if(nullable))
        })
        .nulls(Nulls::AsPlanned),
    columns("slice(array<T>, int, int)", |k, args, rows| {
        ListCall::new(k, args, rows)?.select(|items, a| {
            if a[2].int() < 0 {
                refuse!(InvalidLength, "the length of a slice cannot be negative");
            }
            let start = index(items.len(), a[1].int()).map_err(|error| error.of_class(ErrorClass::InvalidStart))?;
            let start = start.unwrap_or(items.len());
            Ok((start as u32..items.len() as u32).take(a[2].int() as usize))
        })
    }),
    columns("array_join(array<string>, string, string?) -> string", joining::array_join).keeps_bytes(),
    columns_with_nulls("array_append(array<T>, T) -> array<T>", |k, args, rows| with_element(k, args, rows, false))
        .nulls(Nulls::IfFirstArgument),
    columns_with_nulls("array_prepend(array<T>, T) -> array<T>", |k, args, rows| with_element(k, args, rows, true))
        .nulls(Nulls::IfFirstArgument),
    columns_with_nulls("array_insert(array<T>, int, T) -> array<T>", insert)
        .plan(|call| {
            let nullable = call.args[0].nullable || call.args[1].nullable;
            Ok(call.build()?.nullable_if(nullable))
        })
        .nulls(Nulls::AsPlanned),
    columns_with_nulls("array_repeat(T, int) -> array<T>", |k, args, rows| {
        let element = Lists::singletons(&args[0], &element_type(k).storage())?;
        lists::build(k, &[&element.items], &args[1..], rows, |row, count, copier| {
            copier.repeat(0, element.range(row).unwrap_or_default(), count[0].int().max(0) as usize)?;
            Ok(!count[0].is_null())
        })
    })
    .plan(|call| {
        let [element, count] = [0, 1].map(|at| call.args[at].nullable);
        Ok(with_nulls(call, element)?.nullable_if(count))
    })
    .nulls(Nulls::AsPlanned),
    rows("arrays_zip(array<any>, array<any>*)", |a| {
        let longest = a.iter().map(|array| array.list().len()).max().unwrap_or(0);
        a.kernel.check_values(longest * (1 + a.len()))?;
        Ok((0..longest).map(|at| a.iter().map(|array| array.list().get(at)).collect::<Value<'_>>()).collect())
    })
    .plan(|call| {
        let field = |(at, arg): (usize, &Typed)| {
            (arg.name.clone().unwrap_or_else(|| at.to_string()), arg.ty.parts()[0].clone())
        };
        let returns = SparkType::array(SparkType::structure(call.args.iter().enumerate().map(field)), false);
        call.returning(returns)
    }),
    columns("sequence(T, T, any?) -> array<T!>", |k, args, rows| match element_type(k) {
        SparkType::TinyInt => sequences::<Int8Type>(k, args, rows),
        SparkType::SmallInt => sequences::<Int16Type>(k, args, rows),
        SparkType::Int => sequences::<Int32Type>(k, args, rows),
        SparkType::BigInt => sequences::<Int64Type>(k, args, rows),
        SparkType::Date => sequences::<Date32Type>(k, args, rows),
        _ => sequences::<TimestampMicrosecondType>(k, args, rows),
    })
    .plan(|mut call| match (call.arg(0).ty, call.args.get(2).map(|step| step.ty.clone())) {
        (ty, step) if ty.is_integer() && step.as_ref().is_none_or(SparkType::is_integer) => {
            call.args = call.context.unify("sequence", call.args)?;
            let returns = SparkType::array(call.arg(0).ty, false);
            call.returning(returns)
        }
        (ty, Some(SparkType::Calendar)) if ty.is_datetime() => call.build(),
        (SparkType::Date, Some(step)) if !keeps_dates(&step) => Err(call.mismatch()),
        (ty, step) if ty.is_datetime() && step.as_ref().is_none_or(SparkType::is_interval) => call.build(),
        _ => Err(call.mismatch()),
    }),
];

/// The call, whose result is an array that may or may not have NULLs.
fn with_nulls(call: Call<'_>, contains_null: bool) -> Result<Typed> {
    let returns = SparkType::array(call.returns.parts()[0].clone(), contains_null);
    call.returning(returns)
}

fn with_nulls_of_any(call: Call<'_>) -> Result<Typed> {
    let contains_null = call.args.iter().any(|arg| arg.ty.contains_null());
    with_nulls(call, contains_null)
}

/// A test for an element is NULL if it finds none and one of them is NULL.
fn unknown_if_null_element(call: Call<'_>) -> Result<Typed> {
    let nullable =
        call.args.iter().any(|arg| arg.nullable || matches!(arg.ty, SparkType::Array { contains_null: true, .. }));
    Ok(call.build()?.nullable_if(nullable))
}

/// Without ANSI mode, the size of NULL is -1.
pub fn plan_size(call: Call<'_>) -> Result<Typed> {
    let context = call.context;
    let nullable = call.args[0].nullable;
    let size = call.build()?.nullable_if(nullable);
    if context.mode() == EvalMode::Legacy && !context.semantics.size_keeps_null {
        context.apply("coalesce", [size, Typed::int(-1)])
    } else {
        Ok(size)
    }
}

fn element_type(kernel: &Kernel) -> &SparkType {
    kernel.returns.parts()[0]
}

fn array(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let ty = &element_type(kernel).storage();
    if args.is_empty() {
        return lists::build(kernel, &[&new_empty_array(ty)], &[], rows, |_, _, _| Ok(true));
    }
    let parts = args.iter().map(|arg| Lists::singletons(arg, ty)).collect::<Result<Vec<_>>>()?;
    if ty.is_nested() || ty.is_null() || parts.len() > MAX_INTERLEAVED_ELEMENTS {
        return lists::concatenate(kernel, &parts, rows);
    }
    let bytes = |part: &Lists| bytes_in(&part.items, 0..part.items.len()) * if part.is_constant() { rows } else { 1 };
    kernel.check_size(parts.iter().map(bytes).sum())?;
    let mut shape = Shape::new();
    let mut sources = Vec::with_capacity(rows * parts.len());
    for row in 0..rows {
        sources.extend(parts.iter().map(|part| if part.is_constant() { 0 } else { row }).enumerate());
        shape.push(sources.len(), true);
    }
    let columns: Vec<_> = parts.iter().map(|part| &*part.items).collect();
    shape.finish(&kernel.storage, interleave(&columns, &sources)?)
}

fn concat(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    lists::concatenate(kernel, &args.iter().map(Lists::new).collect::<Result<Vec<_>>>()?, rows)
}

fn with_element(kernel: &Kernel, args: &[ColumnarValue], rows: usize, is_first: bool) -> Result<ColumnarValue> {
    if args[0].data_type().is_null() {
        return Ok(new_null_array(&kernel.storage, rows).into());
    }
    let array = Lists::new(&args[0])?;
    let element = Lists::singletons(&args[1], &element_type(kernel).storage())?;
    lists::concatenate(kernel, &if is_first { [element, array] } else { [array, element] }, rows)
}

/// A position past either end leaves NULLs between the array and the new element. `-1` is after the last one.
fn insert(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if args[0].data_type().is_null() {
        return Ok(new_null_array(&kernel.storage, rows).into());
    }
    let ty = element_type(kernel).storage();
    let array = Lists::new(&args[0])?;
    let element = Lists::singletons(&args[2], &ty)?;
    let null = new_null_array(&ty, 1);
    lists::build(kernel, &[&array.items, &element.items, &null], &args[1..2], rows, |row, position, copier| {
        let Some(items) = array.range(row).filter(|_| !position[0].is_null()) else { return Ok(false) };
        let length = items.len() as i64;
        let index = match position[0].int() {
            0 => refuse!(InvalidIndexOfZero, "positions in an array count from 1, or back from -1"),
            position @ 1.. => position - 1,
            position => length + position + 1,
        };
        let split = items.start + index.clamp(0, length) as usize;
        copier.copy(0, items.start..split)?;
        copier.repeat(2, 0..1, (index - length).max(0) as usize)?;
        copier.copy(1, element.range(row).unwrap_or_default())?;
        copier.repeat(2, 0..1, (-index).max(0) as usize)?;
        copier.copy(0, split..items.end)?;
        Ok(true)
    })
}

fn flatten(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let outer = Lists::new(&args[0])?;
    let inner = Lists::new(&Arc::clone(&outer.items).into())?;
    lists::build(kernel, &[&inner.items], &[], rows, |row, _, copier| {
        let Some(arrays) = outer.range(row) else { return Ok(false) };
        if arrays.clone().any(|array| inner.range(array).is_none()) {
            return Ok(false);
        }
        arrays.filter_map(|array| inner.range(array)).try_for_each(|items| copier.copy(0, items))?;
        Ok(true)
    })
}

pub fn size(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let lists = Lists::new(&args[0])?;
    Ok(i32::collect(kernel, rows, |row| Ok(lists.length(row).map(|length| length as i32)))?.into())
}

/// An index that counts from 0. `None` if it is past either end.
#[inline]
fn offset(length: usize, index: i32) -> Option<usize> {
    usize::try_from(index).ok().filter(|&at| at < length)
}

#[inline]
fn required(at: Option<usize>, length: usize, index: i32, class: ErrorClass) -> Result<Option<usize>> {
    if at.is_none() {
        let error = error!(
            "the index {index} is out of bounds for an array of {length} elements; get and try_element_at give NULL \
             instead"
        );
        return Err(error.of_class(class).with("indexValue", index).with("arraySize", length).ansi_only());
    }
    Ok(at)
}

/// The first element that no other is better than. NULLs do not count.
fn extreme(
    kernel: &Kernel,
    args: &[ColumnarValue],
    rows: usize,
    is_better: fn(&Value<'_>, &Value<'_>) -> bool,
) -> Result<ColumnarValue> {
    ListCall::new(kernel, args, rows)?.pick(|items, _| {
        let present = items.values()?.enumerate().filter(|(_, item)| !item.is_null());
        Ok(present.reduce(|best, next| if is_better(&next.1, &best.1) { next } else { best }).map(|(at, _)| at))
    })
}

fn has_null(items: &Elements<'_>) -> Result<bool> {
    Ok(items.values()?.any(|item| item.is_null()))
}

fn found_or_unknown(is_found: bool, is_unknown: bool) -> Value<'static> {
    (is_found || !is_unknown).then_some(is_found).into()
}

/// The first array's distinct elements that are, or are not, in the second. With no second array, none is in it.
fn distinct(kernel: &Kernel, args: &[ColumnarValue], rows: usize, is_in_second: bool) -> Result<ColumnarValue> {
    if args.len() == 1
        && let Some(found) = plain_arrays::compute(kernel, args, rows, Wanted::Distinct)
    {
        return found;
    }
    let found = ListCall::new(kernel, args, rows)?.select(|items, a| {
        let second: HashSet<_> = a.get(1).map(Value::list).unwrap_or_default().iter().collect();
        let mut indices = items.matching(|item| second.contains(item) == is_in_second)?;
        items.sort(&mut indices, Value::cmp)?;
        indices.dedup_by(|later, first| items.get(*later) == items.get(*first));
        indices.sort_unstable();
        Ok(indices)
    })?;
    Ok(normalize_floats(&found.into_array(rows)?).into())
}

fn sequences<T: ArrowPrimitiveType>(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut shape = Shape::new();
    let mut items = Vec::new();
    kernel.visit_rows(args, rows, |_, a| {
        let is_valid = !a.iter().any(Value::is_null);
        if is_valid {
            append_sequence::<T::Native>(a, &mut items)?;
        }
        shape.push(items.len(), is_valid);
        Ok(())
    })?;
    let items = PrimitiveArray::<T>::new(items.into(), None).with_data_type(element_type(kernel).storage());
    shape.finish(&kernel.storage, Arc::new(items))
}

fn append_sequence<N: ArrowNativeType>(a: &Row<'_>, items: &mut Vec<N>) -> Result<()> {
    let start = a[0].int();
    let stop = a[1].int();
    let ty = &a.types[0];
    let calendar = (a.types.get(2) == Some(&SparkType::Calendar)).then(|| Calendar::of(&a[2]));
    let step = match calendar {
        // Only its sign counts.
        Some(Calendar { months, days, micros }) => {
            ((28 * i128::from(months) + i128::from(days)) * i128::from(DAY) + i128::from(micros)).signum() as i64
        }
        None => a.int_or(2, if stop < start { -1 } else { 1 } * if ty.is_integer() { 1 } else { DAY }),
    };
    if start != stop && step.signum() != stop.cmp(&start) as i64 {
        refuse!("a sequence's step must lead from its start to its end");
    }
    // Each element is between the start and the stop, so it fits their type.
    let narrowed = |element: i64| N::usize_as(element as usize);
    items.push(narrowed(start));
    if start == stop {
        return Ok(());
    }
    if ty.is_integer() {
        let steps = (start.abs_diff(stop) / step.unsigned_abs()) as usize;
        a.kernel.check_size(items.len().saturating_add(steps).saturating_mul(size_of::<N>()))?;
        items.extend((0..steps).map(|done| narrowed(start.wrapping_add(step.wrapping_mul(done as i64 + 1)))));
        return Ok(());
    }
    // Months and days differ in length, so the number of steps is not known beforehand.
    for distance in (1..).map_while(|steps| step.checked_mul(steps)) {
        let next = match calendar {
            Some(interval) => calendar::shifted(start, ty, calendar::times(interval, distance.abs())?, a.zone_of(0))?,
            None => shift(start, ty, distance, a.types.get(2).unwrap_or(&SparkType::DAYS), a.zone_of(0))?,
        };
        let is_past_stop = if step > 0 { next > stop } else { next < stop };
        if is_past_stop {
            break;
        }
        items.push(narrowed(next));
        a.kernel.check_size(size_of_val(&items[..]))?;
    }
    Ok(())
}
