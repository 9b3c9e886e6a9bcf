//! Reads and builds arrays and maps in Arrow's own form.
//!
//! A row kernel gets an array as a [`Value`] for each element, which takes eight times the bytes of an `INT`. The
//! functions that only choose, reorder or join elements use these instead, and so work on any array that fits the limit.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, MutableArrayData, NullArray, NullBufferBuilder,
    UInt32Array, make_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::column::{Reader, bytes_in};
use firesteel_types::{Result, Value, refuse, size_limit};

use crate::adapters::{Argument, Arguments, Item, Output};
use crate::kernel::{Kernel, Results, Row, typed_array};

/// An argument that is an array or a map. A constant is not repeated for each row.
#[derive(Clone)]
pub struct Lists {
    /// The elements, or the entries, of all rows.
    pub items: ArrayRef,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    is_constant: bool,
}

impl Lists {
    pub fn new(arg: &ColumnarValue) -> Result<Self> {
        let array = arg.to_array(1)?;
        let (items, offsets): (ArrayRef, _) = match array.data_type() {
            DataType::List(_) => (Arc::clone(array.as_list::<i32>().values()), array.as_list().offsets().clone()),
            DataType::Map(..) => (Arc::new(array.as_map().entries().clone()), array.as_map().offsets().clone()),
            _ => (Arc::new(NullArray::new(0)), OffsetBuffer::new_zeroed(array.len())),
        };
        // A slice of a column has the items of the whole column.
        let start = offsets[0] as usize;
        let end = offsets[array.len()] as usize;
        Ok(Self {
            items: items.slice(start, end - start),
            offsets: if start == 0 { offsets } else { OffsetBuffer::from_lengths(offsets.lengths()) },
            nulls: array.logical_nulls(),
            is_constant: matches!(arg, ColumnarValue::Scalar(_)),
        })
    }

    /// Each value of an argument as an array of one element.
    pub fn singletons(arg: &ColumnarValue, ty: &DataType) -> Result<Self> {
        let rows = if let ColumnarValue::Array(array) = arg { array.len() } else { 1 };
        Ok(Self {
            items: typed_array(arg, ty, rows)?,
            offsets: OffsetBuffer::from_lengths(std::iter::repeat_n(1, rows)),
            nulls: None,
            is_constant: matches!(arg, ColumnarValue::Scalar(_)),
        })
    }

    /// The keys of maps, or with 1 their values.
    pub fn side(&self, side: usize) -> Self {
        Self { items: Arc::clone(self.items.as_struct().column(side)), ..self.clone() }
    }

    /// Where a row's elements are among the items. `None` if the row is NULL.
    #[inline]
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let row = if self.is_constant { 0 } else { row };
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| self.offsets[row] as usize..self.offsets[row + 1] as usize)
    }

    /// The number of a row's elements. `None` if the row is NULL.
    #[inline]
    pub fn length(&self, row: usize) -> Option<usize> {
        self.range(row).map(|range| range.len())
    }

    /// Whether all rows share the same items.
    pub fn is_constant(&self) -> bool {
        self.is_constant
    }

    /// Each item's index in its own row.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.offsets.lengths().flat_map(|length| 0..length)
    }

    /// A kernel's result that has the same rows, with only some of the items.
    pub fn filtered(self, kernel: &Kernel, is_kept: &BooleanArray) -> Result<ColumnarValue> {
        let flags = is_kept.values();
        let mut counted = 0;
        let mut kept = 0;
        let kept_before = |&offset: &i32| {
            let start = std::mem::replace(&mut counted, offset as usize);
            kept += flags.inner().count_set_bits_offset(flags.offset() + start, counted - start);
            kept as i32
        };
        let offsets = OffsetBuffer::new(self.offsets.iter().map(kept_before).collect());
        assemble(&kernel.storage, offsets, compute::filter(&self.items, is_kept)?, self.nulls)
    }

    /// A kernel's result that has the same rows, with other items.
    pub fn with_items(self, kernel: &Kernel, items: ArrayRef) -> Result<ColumnarValue> {
        assemble(&kernel.storage, self.offsets, items, self.nulls)
    }
}

/// Where each row ends, in a column of arrays or maps that is being built.
pub struct Shape {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Shape {
    pub fn new() -> Self {
        Self { offsets: vec![0], nulls: NullBufferBuilder::new(0) }
    }

    /// Adds a row, after which the column has this many items. The size limit keeps that within an `i32`.
    #[inline]
    pub fn push(&mut self, items: usize, is_valid: bool) {
        self.offsets.push(items as i32);
        self.nulls.append(is_valid);
    }

    pub fn finish(mut self, ty: &DataType, items: ArrayRef) -> Result<ColumnarValue> {
        assemble(ty, OffsetBuffer::new(self.offsets.into()), items, self.nulls.finish())
    }
}

fn assemble(
    ty: &DataType,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ColumnarValue> {
    Ok(ColumnarValue::Array(match ty {
        DataType::List(item) => Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, nulls)?),
        DataType::Map(entry, _) => {
            Arc::new(MapArray::try_new(Arc::clone(entry), offsets, items.as_struct().clone(), nulls, false)?)
        }
        _ => refuse!(Internal, "{ty} has no elements"),
    }))
}

/// Copies items from some arrays of one type into a new one, for as long as that stays within the limit.
pub struct Copier<'a> {
    kernel: &'a Kernel,
    sources: &'a [&'a dyn Array],
    copied: MutableArrayData<'a>,
    bytes: usize,
}

impl Copier<'_> {
    fn run(
        kernel: &Kernel,
        sources: &[&dyn Array],
        adds_nulls: bool,
        fill: impl FnOnce(&mut Copier<'_>) -> Result<()>,
    ) -> Result<ArrayRef> {
        let data: Vec<_> = sources.iter().map(|source| source.to_data()).collect();
        let copied = MutableArrayData::try_new(data.iter().collect(), adds_nulls, 0)?;
        let mut copier = Copier { kernel, sources, copied, bytes: 0 };
        fill(&mut copier)?;
        Ok(make_array(copier.copied.freeze()))
    }

    pub fn copy(&mut self, source: usize, items: Range<usize>) -> Result<()> {
        self.repeat(source, items, 1)
    }

    pub fn repeat(&mut self, source: usize, items: Range<usize>, times: usize) -> Result<()> {
        self.bytes += bytes_in(self.sources[source], items.clone()) * times;
        self.kernel.check_size(self.bytes)?;
        for _ in 0..times {
            self.copied.try_extend(source, items.start, items.end)?;
        }
        Ok(())
    }
}

/// The items at some positions, and NULL where there is no position.
pub fn take(kernel: &Kernel, items: &dyn Array, positions: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    if !items.data_type().is_nested() {
        let mut indices = Vec::with_capacity(positions.size_hint().0);
        let mut nulls = NullBufferBuilder::new(indices.capacity());
        for position in positions {
            indices.push(position.unwrap_or(0) as u32);
            nulls.append(position.is_some());
        }
        return take_flat(kernel, items, &UInt32Array::new(indices.into(), nulls.finish()));
    }
    // For these, Arrow's `take` reserves room by the average item, which can be far larger than those that are wanted.
    Copier::run(kernel, &[items], true, |copier| {
        for position in positions {
            match position {
                Some(at) => copier.copy(0, at..at + 1)?,
                None => copier.copied.try_extend_nulls(1)?,
            }
        }
        Ok(())
    })
}

/// As [`take`], for items that are not nested.
fn take_flat(kernel: &Kernel, items: &dyn Array, positions: &UInt32Array) -> Result<ArrayRef> {
    let offsets = match items.data_type() {
        DataType::Utf8 => Some(items.as_string::<i32>().value_offsets()),
        DataType::Binary => Some(items.as_binary::<i32>().value_offsets()),
        _ => None,
    };
    if let Some(offsets) = offsets {
        let bytes = |at: u32| size_of::<i32>() + (offsets[at as usize + 1] - offsets[at as usize]) as usize;
        kernel.check_size(positions.iter().flatten().map(bytes).sum())?;
    }
    Ok(compute::take(items, positions, None)?)
}

/// The arrays of the items that `choose` picks for each row. It adds their positions to those of the rows before, and
/// returns `false`, having added none, for a row that is NULL.
pub fn select(
    kernel: &Kernel,
    items: &dyn Array,
    args: &[ColumnarValue],
    rows: usize,
    mut choose: impl FnMut(usize, &Row<'_>, &mut Vec<u32>) -> Result<bool>,
) -> Result<ColumnarValue> {
    let least_item_bytes = items.data_type().primitive_width().unwrap_or(1);
    let mut shape = Shape::new();
    let mut positions = Vec::new();
    kernel.visit_rows(args, rows, |number, row| {
        let is_valid = choose(number, row, &mut positions)?;
        kernel.check_size(positions.len() * least_item_bytes)?;
        shape.push(positions.len(), is_valid);
        Ok(())
    })?;
    let chosen = match items.data_type().is_nested() {
        true => take(kernel, items, positions.into_iter().map(|at| Some(at as usize)))?,
        false => take_flat(kernel, items, &positions.into())?,
    };
    shape.finish(&kernel.storage, chosen)
}

/// The arrays that `fill` makes of the items of `sources`. `fill` is given each row's number, and the values that `args`
/// have there. It returns `false`, having copied nothing, for a row that is NULL.
pub fn build(
    kernel: &Kernel,
    sources: &[&dyn Array],
    args: &[ColumnarValue],
    rows: usize,
    mut fill: impl FnMut(usize, &Row<'_>, &mut Copier<'_>) -> Result<bool>,
) -> Result<ColumnarValue> {
    let mut shape = Shape::new();
    let items = Copier::run(kernel, sources, false, |copier| {
        kernel.visit_rows(args, rows, |number, row| {
            let is_valid = fill(number, row, copier)?;
            shape.push(copier.copied.len(), is_valid);
            Ok(())
        })
    })?;
    shape.finish(&kernel.storage, items)
}

/// In each row, the elements of one argument after those of the other. The row is NULL if any of them is.
pub fn concatenate(kernel: &Kernel, parts: &[Lists], rows: usize) -> Result<ColumnarValue> {
    let sources: Vec<_> = parts.iter().map(|part| &*part.items).collect();
    build(kernel, &sources, &[], rows, |row, _, copier| {
        if parts.iter().any(|part| part.range(row).is_none()) {
            return Ok(false);
        }
        for (source, part) in parts.iter().enumerate() {
            copier.copy(source, part.range(row).unwrap_or_default())?;
        }
        Ok(true)
    })
}

/// The offset of a position that counts from 1, or backwards from -1. `None` if it is past either end.
#[inline]
pub fn index(length: usize, position: i64) -> Result<Option<usize>> {
    if position == 0 {
        refuse!(InvalidIndexOfZero, "the index 0 is invalid: the first element is 1, and the last -1");
    }
    let offset = if position > 0 { position - 1 } else { length as i64 + position };
    Ok(usize::try_from(offset).ok().filter(|&at| at < length))
}

/// The elements of an array, or the keys of a map, in one row.
pub struct Elements<'a> {
    kernel: &'a Kernel,
    reader: &'a Reader<'a>,
    range: Range<usize>,
}

impl<'a> Elements<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// Reads the elements one at a time, and fails if one of them is too large by itself.
    pub fn values(&self) -> Result<impl Iterator<Item = Value<'a>> + Clone + use<'a>> {
        let reader = self.reader;
        if reader.bytes_as_values(self.range.clone()) > size_limit::current() {
            self.range.clone().try_for_each(|at| self.kernel.check_size(reader.bytes_as_values(at..at + 1)))?;
        }
        Ok(self.range.clone().map(move |at| reader.get(at)))
    }

    /// The element at an index. Call [`values`](Self::values) first, which checks the size.
    #[inline]
    pub fn get(&self, index: u32) -> Value<'a> {
        self.reader.get(self.range.start + index as usize)
    }

    /// The indices of those that pass a test.
    pub fn matching(&self, test: impl Fn(&Value<'a>) -> bool) -> Result<Vec<u32>> {
        Ok((0..).zip(self.values()?).filter(|(_, value)| test(value)).map(|(index, _)| index).collect())
    }

    /// Sorts indices by their elements. Equal ones keep their order.
    pub fn sort(&self, indices: &mut [u32], order: impl Fn(&Value<'a>, &Value<'a>) -> Ordering) -> Result<()> {
        let values = self.values()?;
        let bytes = self.len() * size_of::<Value<'_>>() + self.reader.bytes_as_values(self.range.clone());
        if bytes <= size_limit::current() {
            let values: Vec<_> = values.collect();
            indices.sort_by(|&x, &y| order(&values[x as usize], &values[y as usize]));
        } else {
            indices.sort_by(|&x, &y| order(&self.get(x), &self.get(y)));
        }
        Ok(())
    }
}

/// The search for a value in one row.
#[derive(Clone)]
pub struct Search {
    /// The positions of the row's items.
    pub among: Range<u32>,
    /// The position of the first that is equal.
    pub found: Option<u32>,
}

impl Search {
    #[inline]
    fn new(found: Option<usize>, among: Range<usize>) -> Self {
        Self { among: among.start as u32..among.end as u32, found: found.map(|at| at as u32) }
    }
}

/// A call whose first argument is an array or a map. A row with a NULL argument gives NULL.
pub struct ListCall<'a> {
    kernel: &'a Kernel,
    /// The elements, or the keys.
    keys: Lists,
    /// The elements, or the values.
    values: Lists,
    /// All the arguments, with a placeholder for the first.
    args: Vec<ColumnarValue>,
    rows: usize,
}

impl<'a> ListCall<'a> {
    pub fn new(kernel: &'a Kernel, args: &[ColumnarValue], rows: usize) -> Result<Self> {
        let lists = Lists::new(&args[0])?;
        let (keys, values) = match args[0].data_type() {
            DataType::Map(..) => (lists.side(0), lists.side(1)),
            _ => (lists.clone(), lists),
        };
        let mut args = args.to_vec();
        args[0] = ScalarValue::from(true).into();
        Ok(Self { kernel, keys, values, args, rows })
    }

    fn elements<'r>(&'r self, reader: &'r Reader<'r>, number: usize, row: &Row<'_>) -> Option<Elements<'r>> {
        let range = self.keys.range(number).filter(|_| !row.iter().any(Value::is_null))?;
        Some(Elements { kernel: self.kernel, reader, range })
    }

    /// The value that `compute` gives for each row.
    pub fn inspect(
        &self,
        compute: impl Fn(&Elements<'_>, &Row<'_>) -> Result<Value<'static>>,
    ) -> Result<ColumnarValue> {
        let reader = Reader::new(&self.keys.items)?;
        let mut results = Results::new(self.kernel, &self.kernel.storage);
        self.kernel.visit_rows(&self.args, self.rows, |number, row| match self.elements(&reader, number, row) {
            Some(elements) => results.push(&compute(&elements, row)?),
            None => results.push(&Value::Null),
        })?;
        Ok(results.finish()?.into())
    }

    /// The element at the index that `choose` gives for each row, from the array's length and the second argument.
    pub fn pick_by_index(&self, choose: impl Fn(usize, i32) -> Result<Option<usize>>) -> Result<ColumnarValue> {
        self.kernel.typed(&self.args, self.rows, |args| {
            let index = args.column(1)?;
            let is_present = args.presence();
            let mut positions = Vec::with_capacity(self.rows);
            for row in 0..self.rows {
                positions.push(match self.values.range(row).filter(|_| is_present(row)) {
                    Some(items) => self.kernel.or_null(choose(items.len(), index(row)))?.map(|at| items.start + at),
                    None => None,
                });
            }
            take(self.kernel, &self.values.items, positions.into_iter())
        })
    }

    /// What `result` makes of the search for the second argument among each row's elements or keys.
    pub fn find<R: Output>(&self, result: impl Fn(Search) -> R) -> Result<ColumnarValue> {
        let searches = self.search()?;
        let item = |row: usize| searches[row].clone().map_or(Ok(None), |search| result(search).into_item());
        Ok(R::Item::collect(self.kernel, self.rows, item)?.into())
    }

    /// Each map's value for the key that the second argument is.
    pub fn look_up(&self) -> Result<ColumnarValue> {
        let positions = self.search()?.into_iter().map(|search| search?.found.map(|at| at as usize));
        Ok(take(self.kernel, &self.values.items, positions)?.into())
    }

    /// Tells whether any of some elements is NULL.
    pub fn null_test(&self) -> impl Fn(Range<u32>) -> bool + use<> {
        let nulls = self.keys.items.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        move |mut items| nulls.as_ref().is_some_and(|nulls| items.any(|at| nulls.is_null(at as usize)))
    }

    /// `None` for a row with a NULL argument.
    fn search(&self) -> Result<Vec<Option<Search>>> {
        let arrays = self.args.iter().map(|arg| arg.to_array(1)).collect::<Result<Vec<_>, _>>()?;
        let args = Arguments { kernel: self.kernel, arrays: &arrays, rows: self.rows };
        match self.keys.items.data_type() {
            DataType::Utf8 => self.search_as::<&str>(&self.keys.items, &args),
            DataType::Int32 => self.search_as::<i32>(&self.keys.items, &args),
            DataType::Int64 => self.search_as::<i64>(&self.keys.items, &args),
            _ => self.search_values(),
        }
    }

    fn search_as<'r, A: Argument<'r> + PartialEq>(
        &self,
        items: &'r dyn Array,
        args: &Arguments<'r>,
    ) -> Result<Vec<Option<Search>>> {
        let Some(values) = A::column(items) else { return self.search_values() };
        let nulls = items.nulls();
        let wanted = args.column::<A>(1)?;
        let is_present = args.presence();
        let search = |row: usize| {
            let range = self.keys.range(row).filter(|_| is_present(row))?;
            let wanted = wanted(row);
            let is_wanted = |&at: &usize| A::get(values, at) == wanted && nulls.is_none_or(|nulls| nulls.is_valid(at));
            Some(Search::new(range.clone().find(is_wanted), range))
        };
        Ok((0..self.rows).map(search).collect())
    }

    fn search_values(&self) -> Result<Vec<Option<Search>>> {
        let reader = Reader::new(&self.keys.items)?;
        let mut searches = Vec::with_capacity(self.rows);
        self.kernel.visit_rows(&self.args, self.rows, |number, row| {
            searches.push(match self.elements(&reader, number, row) {
                Some(elements) => {
                    let index = elements.values()?.position(|item| item == row[1]);
                    Some(Search::new(index.map(|index| elements.range.start + index), elements.range))
                }
                None => None,
            });
            Ok(())
        })?;
        Ok(searches)
    }

    /// The element, or the map's value, at the index that `choose` gives for each row.
    pub fn pick(&self, choose: impl Fn(&Elements<'_>, &Row<'_>) -> Result<Option<usize>>) -> Result<ColumnarValue> {
        let reader = Reader::new(&self.keys.items)?;
        let mut positions = Vec::with_capacity(self.rows);
        self.kernel.visit_rows(&self.args, self.rows, |number, row| {
            positions.push(match self.elements(&reader, number, row) {
                Some(elements) => {
                    self.kernel.or_null(choose(&elements, row))?.map(|index| elements.range.start + index)
                }
                None => None,
            });
            Ok(())
        })?;
        Ok(take(self.kernel, &self.values.items, positions.into_iter())?.into())
    }

    /// The array of the elements at the indices that `choose` gives for each row.
    pub fn select<I: IntoIterator<Item = u32>>(
        &self,
        choose: impl Fn(&Elements<'_>, &Row<'_>) -> Result<I>,
    ) -> Result<ColumnarValue> {
        let reader = Reader::new(&self.keys.items)?;
        select(self.kernel, &self.values.items, &self.args, self.rows, |number, row, positions| {
            let Some(elements) = self.elements(&reader, number, row) else { return Ok(false) };
            positions.extend(choose(&elements, row)?.into_iter().map(|index| elements.range.start as u32 + index));
            Ok(true)
        })
    }

    /// The array of what `convert` makes of each element.
    pub fn convert(&self, convert: impl for<'v> Fn(&'v Value<'_>) -> Result<Value<'v>>) -> Result<ColumnarValue> {
        let reader = Reader::new(&self.keys.items)?;
        let mut items = Results::new(self.kernel, &self.kernel.returns.parts()[0].storage());
        let mut shape = Shape::new();
        let mut count = 0;
        self.kernel.visit_rows(&self.args, self.rows, |number, row| {
            let elements = self.elements(&reader, number, row);
            if let Some(elements) = &elements {
                elements.values()?.try_for_each(|value| items.push(&convert(&value)?))?;
                count += elements.len();
            }
            shape.push(count, elements.is_some());
            Ok(())
        })?;
        shape.finish(&self.kernel.storage, items.finish()?)
    }
}
