//! Reads [`Value`]s from Arrow arrays, and builds arrays of them.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int32Array, Int64Array,
    ListArray, MapArray, NullArray, NullBufferBuilder, RecordBatch, RecordBatchOptions, StringArray, StructArray,
    make_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, IntervalUnit, IntervalYearMonthType, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use datafusion::common::ScalarValue;

use crate::{Result, SparkError, SparkType, Value, error, refuse};

/// An array, ready to be read a row at a time.
pub struct Reader<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Null,
    Bool(&'a BooleanArray),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128]),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    List(&'a [i32], Box<Reader<'a>>),
    Struct(Vec<Reader<'a>>),
}

impl<'a> Reader<'a> {
    /// A reader of an array that has one of Spark's types.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let list = |offsets, items| Self::new(items).map(|items| Values::List(offsets, Box::new(items)));
        let values = match array.data_type() {
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Bool(array.as_boolean()),
            DataType::Int8 => Values::Int8(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => Values::Int16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Values::Int32(array.as_primitive::<Date32Type>().values()),
            DataType::Interval(IntervalUnit::YearMonth) => {
                Values::Int32(array.as_primitive::<IntervalYearMonthType>().values())
            }
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(..) => Values::Int64(array.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Duration(TimeUnit::Microsecond) => {
                Values::Int64(array.as_primitive::<DurationMicrosecondType>().values())
            }
            DataType::Float32 => Values::Float32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Float64(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(..) => Values::Decimal(array.as_primitive::<Decimal128Type>().values()),
            DataType::Utf8 => Values::Text(array.as_string()),
            DataType::Binary => Values::Bytes(array.as_binary()),
            DataType::List(_) => list(array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values())?,
            DataType::Map(..) => list(array.as_map().value_offsets(), array.as_map().entries())?,
            DataType::Struct(_) => {
                Values::Struct(array.as_struct().columns().iter().map(|field| Self::new(field)).collect::<Result<_>>()?)
            }
            other => return Err(SparkError::unsupported(format_args!("the type {other}"))),
        };
        Ok(Self { nulls: array.nulls(), values })
    }

    /// The value in a row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        match &self.values {
            Values::Null => Value::Null,
            Values::Bool(values) => Value::Bool(values.value(row)),
            Values::Int8(values) => Value::Int(values[row].into()),
            Values::Int16(values) => Value::Int(values[row].into()),
            Values::Int32(values) => Value::Int(values[row].into()),
            Values::Int64(values) => Value::Int(values[row]),
            Values::Float32(values) => Value::Float(values[row].into()),
            Values::Float64(values) => Value::Float(values[row]),
            Values::Decimal(values) => Value::Decimal(values[row]),
            Values::Text(values) => Value::Text(values.value(row).into()),
            Values::Bytes(values) => Value::Bytes(values.value(row).into()),
            Values::List(offsets, items) => items.list(offsets[row] as usize..offsets[row + 1] as usize),
            Values::Struct(fields) => Self::structure(fields, row),
        }
    }

    // These two are apart from `get`, which could not be inlined if it called itself.
    #[inline(never)]
    fn list(&self, rows: Range<usize>) -> Value<'a> {
        rows.map(|row| self.get(row)).collect()
    }

    #[inline(never)]
    fn structure(fields: &[Self], row: usize) -> Value<'a> {
        fields.iter().map(|field| field.get(row)).collect()
    }

    /// The bytes that [`get`](Self::get) allocates for some rows: a [`Value`] for each element and each field.
    pub fn bytes_as_values(&self, rows: Range<usize>) -> usize {
        let of_part =
            |part: &Self, rows: Range<usize>| rows.len() * size_of::<Value<'_>>() + part.bytes_as_values(rows);
        match &self.values {
            Values::List(offsets, items) => of_part(items, offsets[rows.start] as usize..offsets[rows.end] as usize),
            Values::Struct(fields) => fields.iter().map(|field| of_part(field, rows.clone())).sum(),
            _ => 0,
        }
    }
}

/// An array that is being built.
pub struct Builder {
    ty: DataType,
    nulls: NullBufferBuilder,
    values: Growing,
}

enum Growing {
    Null,
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Text(Offsets, Vec<u8>),
    Bytes(Offsets, Vec<u8>),
    List(Offsets, Box<Builder>),
    Struct(Vec<Builder>),
}

/// Where each row's bytes or items start, and where the last row's end.
struct Offsets(Vec<i32>);

impl Offsets {
    fn new() -> Self {
        Self(vec![0])
    }

    /// An end that is too large is refused by [`finish`](Self::finish).
    #[inline]
    fn push(&mut self, end: usize) {
        self.0.push(i32::try_from(end).unwrap_or(i32::MAX));
    }

    /// Keeps some rows, and gives where they end.
    fn truncate(&mut self, rows: usize) -> usize {
        self.0.truncate(rows + 1);
        self.0.last().map_or(0, |&end| end as usize)
    }

    fn finish(self) -> Result<OffsetBuffer<i32>> {
        if self.0.last() == Some(&i32::MAX) {
            refuse!(ValueTooLarge, "a column of one batch needs more than 2 GiB");
        }
        Ok(OffsetBuffer::new(self.0.into()))
    }
}

impl Builder {
    /// An empty array, whose type is the [storage](SparkType::storage) of one of Spark's.
    pub fn new(ty: &DataType) -> Self {
        let values = match ty {
            DataType::Null => Growing::Null,
            DataType::Boolean => Growing::Bool(Vec::new()),
            DataType::Float32 | DataType::Float64 => Growing::Float(Vec::new()),
            DataType::Decimal128(..) => Growing::Decimal(Vec::new()),
            DataType::Utf8 => Growing::Text(Offsets::new(), Vec::new()),
            DataType::Binary => Growing::Bytes(Offsets::new(), Vec::new()),
            DataType::List(item) | DataType::Map(item, _) => {
                Growing::List(Offsets::new(), Box::new(Self::new(item.data_type())))
            }
            DataType::Struct(fields) => {
                Growing::Struct(fields.iter().map(|field| Self::new(field.data_type())).collect())
            }
            _ => Growing::Int(Vec::new()),
        };
        Self { ty: ty.clone(), nulls: NullBufferBuilder::new(0), values }
    }

    /// Makes room for more rows, if they have a fixed width.
    pub fn reserve(&mut self, rows: usize) {
        match &mut self.values {
            Growing::Int(values) => values.reserve(rows),
            Growing::Float(values) => values.reserve(rows),
            Growing::Decimal(values) => values.reserve(rows),
            _ => {}
        }
    }

    /// The bytes that [`push`](Self::push) would add.
    #[inline]
    pub fn bytes_for(&self, value: &Value<'_>) -> usize {
        match &self.values {
            Growing::Null | Growing::Bool(_) => 1,
            Growing::Int(_) | Growing::Float(_) => size_of::<i64>(),
            Growing::Decimal(_) => size_of::<i128>(),
            Growing::Text(..) | Growing::Bytes(..) => size_of::<i32>() + value.bytes().len(),
            Growing::List(_, items) => {
                size_of::<usize>() + value.list().iter().map(|item| items.bytes_for(item)).sum::<usize>()
            }
            Growing::Struct(fields) => {
                let of_field =
                    |(at, field): (usize, &Self)| field.bytes_for(value.list().get(at).unwrap_or(&Value::Null));
                fields.iter().enumerate().map(of_field).sum::<usize>().max(1)
            }
        }
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        self.nulls.append(!value.is_null());
        match &mut self.values {
            Growing::Null => {}
            Growing::Bool(values) => values.push(value.bool()),
            Growing::Int(values) => values.push(value.int()),
            Growing::Float(values) => values.push(if value.float().is_nan() { f64::NAN } else { value.float() }),
            Growing::Decimal(values) => values.push(value.unscaled()),
            Growing::Text(offsets, bytes) | Growing::Bytes(offsets, bytes) => {
                bytes.extend_from_slice(value.bytes());
                offsets.push(bytes.len());
            }
            Growing::List(offsets, items) => {
                value.list().iter().for_each(|item| items.push(item));
                offsets.push(items.rows());
            }
            Growing::Struct(fields) => {
                for (at, field) in fields.iter_mut().enumerate() {
                    field.push(value.list().get(at).unwrap_or(&Value::Null));
                }
            }
        }
    }

    /// Adds a NULL.
    pub fn push_null(&mut self) {
        self.push(&Value::Null);
    }

    /// As [`push`](Self::push) for an integer, a date, a timestamp or an interval.
    #[inline(always)]
    pub fn push_int(&mut self, number: i64) {
        let Growing::Int(values) = &mut self.values else { return self.push(&Value::Int(number)) };
        values.push(number);
        self.nulls.append_non_null();
    }

    /// As [`push`](Self::push) for a float or a double.
    #[inline(always)]
    pub fn push_float(&mut self, x: f64) {
        let Growing::Float(values) = &mut self.values else { return self.push(&Value::Float(x)) };
        values.push(if x.is_nan() { f64::NAN } else { x });
        self.nulls.append_non_null();
    }

    /// As [`push`](Self::push) for a decimal.
    #[inline(always)]
    pub fn push_decimal(&mut self, unscaled: i128) {
        let Growing::Decimal(values) = &mut self.values else { return self.push(&Value::Decimal(unscaled)) };
        values.push(unscaled);
        self.nulls.append_non_null();
    }

    /// As [`push`](Self::push) for a string.
    #[inline(always)]
    pub fn push_text(&mut self, text: &str) {
        let Growing::Text(offsets, bytes) = &mut self.values else { return self.push(&text.into()) };
        bytes.extend_from_slice(text.as_bytes());
        offsets.push(bytes.len());
        self.nulls.append_non_null();
    }

    /// The columns of a struct's fields, or the one of an array's elements or a map's entries. A row can be built in
    /// these, and then [ended](Self::end_row).
    #[inline]
    pub fn parts(&mut self) -> &mut [Self] {
        match &mut self.values {
            Growing::List(_, items) => std::slice::from_mut(&mut **items),
            Growing::Struct(fields) => fields,
            _ => &mut [],
        }
    }

    /// Makes a row of what has been added to the [parts](Self::parts) since the last.
    #[inline]
    pub fn end_row(&mut self) {
        self.nulls.append_non_null();
        if let Growing::List(offsets, items) = &mut self.values {
            offsets.push(items.rows());
        }
    }

    /// How many rows there are.
    #[inline]
    pub fn rows(&self) -> usize {
        self.nulls.len()
    }

    /// The bytes that the rows take, as [`bytes_for`](Self::bytes_for) counts them.
    #[inline]
    pub fn bytes(&self) -> usize {
        match &self.values {
            Growing::Null | Growing::Bool(_) => self.rows(),
            Growing::Int(values) => size_of_val(&values[..]),
            Growing::Float(values) => size_of_val(&values[..]),
            Growing::Decimal(values) => size_of_val(&values[..]),
            Growing::Text(offsets, bytes) | Growing::Bytes(offsets, bytes) => {
                size_of_val(&offsets.0[1..]) + bytes.len()
            }
            Growing::List(_, items) => {
                self.rows() * size_of::<usize>() + Self::bytes_of(std::slice::from_ref(&**items))
            }
            Growing::Struct(fields) => Self::bytes_of(fields).max(self.rows()),
        }
    }

    /// The [bytes](Self::bytes) of some columns together.
    #[inline(never)]
    pub fn bytes_of(columns: &[Self]) -> usize {
        columns.iter().map(Self::bytes).sum()
    }

    /// Keeps the first rows. The others go, and so do the parts of one that was not ended.
    pub fn truncate(&mut self, rows: usize) {
        self.nulls.truncate(rows);
        match &mut self.values {
            Growing::Null => {}
            Growing::Bool(values) => values.truncate(rows),
            Growing::Int(values) => values.truncate(rows),
            Growing::Float(values) => values.truncate(rows),
            Growing::Decimal(values) => values.truncate(rows),
            Growing::Text(offsets, bytes) | Growing::Bytes(offsets, bytes) => bytes.truncate(offsets.truncate(rows)),
            Growing::List(offsets, items) => items.truncate(offsets.truncate(rows)),
            Growing::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(rows)),
        }
    }

    /// The array. An integer that is too large for its type is an error.
    pub fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.nulls.len();
        let nulls = self.nulls.finish().filter(|nulls| nulls.null_count() > 0);
        let ty = self.ty;
        let retyped = |array: &dyn Array| Ok(make_array(array.to_data().into_builder().data_type(ty.clone()).build()?));
        let converted = |array: &dyn Array, to: &DataType| {
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            cast_with_options(array, to, &strict).or_else(|_| Err(overflow(&SparkType::from_storage(&ty)?)))
        };
        Ok(match (self.values, &ty) {
            (Growing::Bool(values), _) => Arc::new(BooleanArray::new(values.into(), nulls)),
            (Growing::Text(offsets, bytes), _) => {
                Arc::new(StringArray::try_new(offsets.finish()?, bytes.into(), nulls)?)
            }
            (Growing::Bytes(offsets, bytes), _) => {
                Arc::new(BinaryArray::try_new(offsets.finish()?, bytes.into(), nulls)?)
            }
            (Growing::Float(values), _) => converted(&Float64Array::new(values.into(), nulls), &ty)?,
            (Growing::Decimal(values), _) => Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(ty)),
            (Growing::Int(values), DataType::Date32 | DataType::Interval(_)) => {
                let narrow = converted(&Int64Array::new(values.into(), nulls), &DataType::Int32)?;
                return retyped(narrow.as_primitive::<Int32Type>() as &Int32Array);
            }
            (Growing::Int(values), _) if ty.is_integer() => converted(&Int64Array::new(values.into(), nulls), &ty)?,
            (Growing::Int(values), _) => return retyped(&Int64Array::new(values.into(), nulls)),
            (Growing::List(offsets, items), DataType::Map(entry, _)) => {
                let entries = items.finish()?.as_struct().clone();
                Arc::new(MapArray::try_new(Arc::clone(entry), offsets.finish()?, entries, nulls, false)?)
            }
            (Growing::List(offsets, items), DataType::List(item)) => {
                Arc::new(ListArray::try_new(Arc::clone(item), offsets.finish()?, items.finish()?, nulls)?)
            }
            (Growing::Struct(columns), DataType::Struct(fields)) => {
                let columns = columns.into_iter().map(Self::finish).collect::<Result<Vec<_>>>()?;
                if fields
                    .iter()
                    .zip(&columns)
                    .any(|(field, column)| !field.is_nullable() && column.logical_null_count() > 0)
                {
                    refuse!(NullMapKey, "a map's key cannot be NULL");
                }
                Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, rows)?)
            }
            _ => Arc::new(NullArray::new(rows)),
        })
    }
}

/// The error for a result that does not fit its type.
pub fn overflow(ty: &SparkType) -> SparkError {
    error!(ArithmeticOverflow, "arithmetic overflow: a result does not fit {ty}")
}

/// The bytes that some rows of an array take. Each row counts for at least one.
pub fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    let offset_bytes = rows.len() * size_of::<i32>();
    let items = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match array.data_type() {
        DataType::Utf8 => offset_bytes + items(array.as_string::<i32>().value_offsets()).len(),
        DataType::Binary => offset_bytes + items(array.as_binary::<i32>().value_offsets()).len(),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            offset_bytes + bytes_in(lists.values(), items(lists.value_offsets()))
        }
        DataType::Map(..) => offset_bytes + bytes_in(array.as_map().entries(), items(array.as_map().value_offsets())),
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter();
            fields.map(|field| bytes_in(field, rows.clone())).sum::<usize>().max(rows.len())
        }
        other => rows.len() * other.primitive_width().unwrap_or(1),
    }
}

/// The bytes of a constant's text or elements. It is zero for a type of fixed width.
pub fn bytes_in_scalar(scalar: &ScalarValue) -> usize {
    match scalar {
        ScalarValue::Utf8(Some(text)) => text.len(),
        ScalarValue::Binary(Some(bytes)) => bytes.len(),
        ScalarValue::List(array) => bytes_in(&**array, 0..array.len()),
        ScalarValue::Map(array) => bytes_in(&**array, 0..array.len()),
        ScalarValue::Struct(array) => bytes_in(&**array, 0..array.len()),
        _ => 0,
    }
}

/// The array with one kind of NaN. Arrow orders a NaN whose sign bit is set below all numbers, and Spark above them.
pub fn with_plain_nans(array: ArrayRef) -> Result<ArrayRef> {
    if !has_odd_nan(&array) {
        return Ok(array);
    }
    let reader = Reader::new(&array)?;
    array_of(array.data_type(), (0..array.len()).map(|row| reader.get(row)))
}

fn has_odd_nan(array: &dyn Array) -> bool {
    match array.data_type() {
        DataType::Float32 => {
            array.as_primitive::<Float32Type>().values().iter().any(|x| x.is_nan() && x.to_bits() != f32::NAN.to_bits())
        }
        DataType::Float64 => {
            let values = array.as_primitive::<Float64Type>().values();
            // A loop that never stops early is vectorized.
            values.iter().fold(false, |has_nan, x| has_nan | x.is_nan())
                && values.iter().any(|x| x.is_nan() && x.to_bits() != f64::NAN.to_bits())
        }
        DataType::List(_) => has_odd_nan(array.as_list::<i32>().values()),
        DataType::Map(..) => has_odd_nan(array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().any(|field| has_odd_nan(field)),
        _ => false,
    }
}

/// An array of these values.
pub fn array_of<'a, V: std::borrow::Borrow<Value<'a>>>(
    ty: &DataType,
    values: impl IntoIterator<Item = V>,
) -> Result<ArrayRef> {
    let mut builder = Builder::new(ty);
    values.into_iter().for_each(|value| builder.push(value.borrow()));
    builder.finish()
}

/// A batch, which may have rows and no columns.
pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

/// A value as DataFusion's constant.
pub fn scalar(ty: &SparkType, value: &Value<'_>) -> Result<ScalarValue> {
    Ok(ScalarValue::try_from_array(&array_of(&ty.storage(), [value])?, 0)?)
}

/// DataFusion's constant as a value.
pub fn value_of(scalar: &ScalarValue) -> Result<Value<'static>> {
    Ok(Reader::new(&scalar.to_array()?)?.get(0).into_owned())
}
