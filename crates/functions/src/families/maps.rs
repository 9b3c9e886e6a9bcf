//! Functions on maps and structs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StructArray};
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::column::{Reader, value_of};
use firesteel_types::{DuplicateKeys, Field, Result, SparkType, Value, error, normalized, refuse, text};

use super::{arrays, regexp};
use crate::adapters::Arguments;
use crate::call::Call;
use crate::function::{Function, Nulls, columns, columns_with_nulls, planned, rows, typed};
use crate::kernel::{Kernel, Row, typed_array};
use crate::lists::{self, ListCall, Lists, Shape};
use crate::regex::Match;
use crate::texts::Texts;
use crate::typed::Typed;

/// What `str_to_map` takes to stand between pairs, and within one.
const SEPARATORS: &[&str] = &[",", ":"];

/// Among this few keys, to compare all pairs finds a duplicate sooner than a hash table does.
const MAX_UNHASHED_KEYS: usize = 16;

pub const FUNCTIONS: &[Function] = &[
    planned("map(any*)", |call| {
        let side =
            |first: usize| call.apply("array", call.args.iter().skip(first).step_by(2).cloned().collect::<Vec<_>>());
        if call.args.len() % 2 == 1 {
            Err(call.mismatch())
        } else {
            call.apply("map_from_arrays", [side(0)?, side(1)?])
        }
    })
    .nulls(Nulls::Never),
    columns("map_from_arrays(array<K>, array<V>) -> map<K,V>", from_arrays).plan(|call| {
        let contains_null = call.args[1].ty.contains_null();
        with_nulls(call, contains_null)
    }),
    rows("map_from_entries(array<any>)", |a| {
        if a[0].list().iter().any(Value::is_null) { Ok(Value::Null) } else { map(a.kernel, a[0].list().to_vec()) }
    })
    .plan(|call| match call.returns.parts()[0] {
        SparkType::Struct(fields) if let [key, value] = &fields[..] => {
            let nullable = call.args[0].nullable || call.returns.contains_null();
            let returns = SparkType::map(key.ty.clone(), value.ty.clone(), value.nullable);
            Ok(call.returning(returns)?.nullable_if(nullable))
        }
        _ => Err(call.mismatch()),
    })
    .nulls(Nulls::AsPlanned),
    rows("map_concat(map<K,V>, map<K,V>*)", |a| map(a.kernel, a.iter().flat_map(Value::list).cloned())).plan(|call| {
        let contains_null = call.args.iter().any(|arg| arg.ty.contains_null());
        with_nulls(call, contains_null)
    }),
    planned("map_concat()", |_| {
        Typed::literal(Value::List(Vec::new()), SparkType::map(SparkType::String, SparkType::String, true))
    }),
    rows("_sorted_maps(any)", |a| Ok(with_sorted_maps(&a[0], &a.types[0]))).part_of("GROUP BY"),
    rows("_zip_maps(map<K,V>, map<K,W>)", zip).part_of("map_zip_with"),
    typed("str_to_map(string, string?, string?) -> map<string,string>", str_to_map)
        .plan(|mut call| {
            call.args.extend(SEPARATORS[call.args.len() - 1..].iter().map(|separator| Typed::text(separator)));
            call.build()
        })
        .defaults(SEPARATORS),
    columns("size|cardinality(map<K,V>) -> int", arrays::size)
        .infallible()
        .plan(arrays::plan_size)
        .nulls(Nulls::AsPlanned),
    columns("_subscript|element_at|try_element_at(map<K,V>, K) -> V", |k, args, rows| {
        ListCall::new(k, args, rows)?.look_up()
    })
    .infallible()
    .nulls(Nulls::Always),
    columns("map_contains_key(map<K,V>, K) -> boolean", |k, args, rows| {
        ListCall::new(k, args, rows)?.find(|search| search.found.is_some())
    })
    .infallible()
    .nulls(Nulls::Always),
    columns("map_keys(map<K,V>) -> array<K>", |k, args, _| field_of_each(k, &args[0], 0)),
    columns("map_values(map<K,V>) -> array<V>", |k, args, _| field_of_each(k, &args[0], 1)),
    columns("map_entries(map<K,V>)", |k, args, _| {
        let maps = Lists::new(&args[0])?;
        let entries =
            structs(&k.returns.parts()[0].storage(), maps.items.as_struct().columns().to_vec(), maps.items.len())?;
        maps.with_items(k, entries)
    })
    .plan(|call| {
        let sides = ["key", "value"].into_iter().zip(call.returns.nullable_parts());
        let entry =
            SparkType::Struct(sides.map(|(name, (ty, nullable))| Field::new(name, ty.clone(), nullable)).collect());
        call.returning(SparkType::array(entry, false))
    }),
    planned("struct(any*)", |call| {
        let fields =
            (1..).zip(call.args).map(|(number, arg)| (arg.name.clone().unwrap_or_else(|| format!("col{number}")), arg));
        call.context.structure(fields)
    })
    .nulls(Nulls::Never),
    planned("named_struct(any*)", named_struct).nulls(Nulls::Never),
    columns_with_nulls("_struct(any*)", structure)
        .infallible()
        .nulls(Nulls::Never)
        .part_of("struct")
        .shares_arguments(),
    columns("_field(any, int)", |_, args, rows| Ok(field(&args[0].to_array(rows)?, position(&args[1])?)?.into()))
        .infallible()
        .part_of("struct"),
    columns("_fields(array<any>, int)", |k, args, _| field_of_each(k, &args[0], position(&args[1])?)).part_of("struct"),
];

pub fn entry<'r>(key: impl Into<Value<'r>>, value: impl Into<Value<'r>>) -> Value<'r> {
    Value::List(vec![key.into(), value.into()])
}

fn are_few_and_distinct<T>(entries: &[T], have_same_key: impl Fn(&T, &T) -> bool) -> bool {
    let is_repeated = |at: usize| entries[..at].iter().any(|earlier| have_same_key(earlier, &entries[at]));
    entries.len() <= MAX_UNHASHED_KEYS && !(1..entries.len()).any(is_repeated)
}

fn from_arrays(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if let Some(maps) = with_constant_keys(kernel, args, rows)? {
        return Ok(maps);
    }
    kernel.each_row(args, rows, false, |a| {
        if a[0].list().len() != a[1].list().len() {
            refuse!("map_from_arrays needs as many keys as values");
        }
        map(a.kernel, a[0].list().iter().zip(a[1].list()).map(|(key, value)| entry(key, value)))
    })
}

/// The maps of `map('a', x, 'b', y)`, whose keys are checked only once. `None` for any other arguments.
fn with_constant_keys(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<Option<ColumnarValue>> {
    let keys = Lists::new(&args[0])?;
    let values = Lists::new(&args[1])?;
    let count = keys.items.len();
    let is_flat = !keys.items.data_type().is_nested();
    if !keys.is_constant() || values.is_constant() || !is_flat || !(1..=MAX_UNHASHED_KEYS).contains(&count) {
        return Ok(None);
    }
    let reader = Reader::new(&keys.items)?;
    let constants: Vec<_> = (0..count).map(|at| reader.get(at)).collect();
    let are_valid = !constants.iter().any(Value::is_null) && are_few_and_distinct(&constants, Value::eq);
    if !are_valid || keys.length(0).is_none() || (0..rows).any(|row| values.length(row) != Some(count)) {
        return Ok(None);
    }
    let repeated = lists::take(kernel, &keys.items, (0..count).cycle().take(rows * count).map(Some))?;
    let entries = entries(kernel, repeated, Arc::clone(&values.items))?;
    values.with_items(kernel, entries).map(Some)
}

/// The entries of the maps that a kernel returns.
fn entries(kernel: &Kernel, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
    let DataType::Map(entry, _) = &kernel.storage else { refuse!(Internal, "a map has another type") };
    let count = keys.len();
    structs(entry.data_type(), vec![keys, values], count)
}

fn str_to_map(args: Arguments<'_>) -> Result<ArrayRef> {
    let kernel = args.kernel;
    let text = args.column::<&str>(0)?;
    let mut between_pairs = args.prepared(1)?;
    let mut within_pair = args.prepared(2)?;
    let is_present = args.presence();
    let mut keys = Texts::new(kernel, args.rows);
    let mut values = Texts::new(kernel, args.rows);
    let mut shape = Shape::new();
    let mut pairs: Vec<(&str, Option<&str>)> = Vec::new();
    let mut outer_match = Match::default();
    let mut inner_match = Match::default();
    for row in 0..args.rows {
        pairs.clear();
        if is_present(row) {
            let within_pair = within_pair.get(row)?;
            regexp::for_each_piece(text(row), between_pairs.get(row)?, -1, &mut outer_match, |pair| {
                let mut sides = [None; 2];
                regexp::for_each_piece(pair, within_pair, 2, &mut inner_match, |side| {
                    sides[usize::from(sides[0].is_some())] = Some(side);
                    Ok(())
                })?;
                pairs.push((sides[0].unwrap_or_default(), sides[1]));
                kernel.check_values(3 * pairs.len())
            })?;
        }
        if are_few_and_distinct(&pairs, |a, b| a.0 == b.0) {
            for &(key, value) in &pairs {
                keys.push(key)?;
                values.push_option(value)?;
            }
        } else {
            for kept in map(kernel, pairs.iter().map(|&(key, value)| entry(key, value)))?.list() {
                let value = &kept.list()[1];
                keys.push(kept.list()[0].text())?;
                values.push_option((!value.is_null()).then(|| value.text()))?;
            }
        }
        shape.push(keys.count(), is_present(row));
    }
    let entries = entries(kernel, keys.finish(), values.finish())?;
    Ok(shape.finish(&kernel.storage, entries)?.into_array(args.rows)?)
}

/// The map that a kernel returns.
pub fn map<'r>(kernel: &Kernel, entries: impl IntoIterator<Item = Value<'r>>) -> Result<Value<'r>> {
    let entries: Vec<_> = entries.into_iter().collect();
    if entries.iter().all(|entry| !entry.list()[0].is_null())
        && are_few_and_distinct(&entries, |a, b| a.list()[0] == b.list()[0])
    {
        return Ok(Value::List(entries));
    }
    // For each key in the order in which it first comes, the entry that gives its value.
    let mut kept = Vec::with_capacity(entries.len());
    let mut positions = HashMap::new();
    for (at, entry) in entries.iter().enumerate() {
        let key = &entry.list()[0];
        if key.is_null() {
            refuse!(NullMapKey, "a map's key cannot be NULL");
        }
        match (positions.entry(key), kernel.semantics.duplicate_keys) {
            (Entry::Vacant(vacant), _) => {
                vacant.insert(kept.len());
                kept.push(at);
            }
            (Entry::Occupied(first), DuplicateKeys::LastWin) => kept[*first.get()] = at,
            (Entry::Occupied(_), DuplicateKeys::Exception) => {
                let key = text::show(key, kernel.returns.parts()[0], kernel.zone())?;
                let error = error!(
                    DuplicatedMapKey,
                    "a map has the key {key} twice; to keep its last value, set spark.sql.mapKeyDedupPolicy to LAST_WIN"
                );
                return Err(error.with("key", key));
            }
        }
    }
    Ok(if kept.len() == entries.len() {
        Value::List(entries)
    } else {
        kept.into_iter().map(|at| &entries[at]).collect()
    })
}

/// The call, whose result is a map whose values may or may not be NULL.
fn with_nulls(call: Call<'_>, contains_null: bool) -> Result<Typed> {
    let sides = call.returns.parts();
    let returns = SparkType::map(sides[0].clone(), sides[1].clone(), contains_null);
    call.returning(returns)
}

fn named_struct(call: Call<'_>) -> Result<Typed> {
    let field = |at: usize| match (call.constant(at)?, call.args.get(at + 1)) {
        (Value::Text(name), Some(value)) => Ok((name, value.clone())),
        _ => refuse!(FieldNameNotConstant, "named_struct takes a name and a value for each field"),
    };
    call.context.structure((0..call.args.len()).step_by(2).map(field).collect::<Result<Vec<_>>>()?)
}

fn structure(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    kernel.check_repeated(args, rows)?;
    let fields = args.iter().zip(kernel.returns.parts()).map(|(arg, ty)| typed_array(arg, &ty.storage(), rows));
    Ok(structs(&kernel.storage, fields.collect::<Result<_>>()?, rows)?.into())
}

/// A column of structs, none of which is NULL.
pub fn structs(ty: &DataType, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
    let DataType::Struct(fields) = ty else { refuse!(Internal, "a struct has another type") };
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, None, rows)?))
}

fn position(arg: &ColumnarValue) -> Result<usize> {
    let ColumnarValue::Scalar(at) = arg else { refuse!("a field's position is not a constant") };
    Ok(value_of(at)?.int() as usize)
}

fn field(structs: &dyn Array, at: usize) -> Result<ArrayRef> {
    let field = structs.as_struct().column(at);
    let is_masked = structs.null_count() > 0 && !field.data_type().is_null();
    Ok(if is_masked { nullif(field, &is_null(structs)?)? } else { Arc::clone(field) })
}

/// The array of one field of an array's structs, or of a map's entries.
fn field_of_each(kernel: &Kernel, arg: &ColumnarValue, at: usize) -> Result<ColumnarValue> {
    let lists = Lists::new(arg)?;
    let items = field(&lists.items, at)?;
    lists.with_items(kernel, items)
}

/// Each key of either map, with its value in the first and in the second.
fn zip<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let mut positions = HashMap::new();
    let mut zipped = Vec::new();
    for side in 0..2 {
        for entry in a[side].list().iter().map(Value::list) {
            let at = *positions.entry(&entry[0]).or_insert_with(|| {
                zipped.push(vec![entry[0].clone(), Value::Null, Value::Null]);
                zipped.len() - 1
            });
            zipped[at][1 + side] = entry[1].clone();
        }
    }
    Ok(zipped.into_iter().map(Value::List).collect())
}

/// A value in which each map has its entries in the order of their keys, and each zero is positive.
fn with_sorted_maps<'r>(value: &Value<'r>, ty: &SparkType) -> Value<'r> {
    let parts = |values: &[Value<'r>]| -> Value<'r> {
        values.iter().zip(ty.parts().into_iter().cycle()).map(|(value, ty)| with_sorted_maps(value, ty)).collect()
    };
    match (value, ty) {
        (&Value::Float(x), _) => Value::Float(normalized(x)),
        (Value::List(entries), SparkType::Map { .. }) => {
            let mut entries: Vec<_> = entries.iter().map(|entry| parts(entry.list())).collect();
            entries.sort();
            Value::List(entries)
        }
        (Value::List(values), _) if ty.is_nested() => parts(values),
        _ => value.clone(),
    }
}
