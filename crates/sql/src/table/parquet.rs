//! Reads Parquet files. Columns are found by name in each file, and brought to the table's types.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::PhysicalExpr;
use firesteel_dialect::column::with_plain_nans;
use firesteel_dialect::{Problem, refuse, types};
use firesteel_runtime::Task;
use firesteel_storage::files::FileInfo;
use firesteel_storage::input::Split;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::parquet_bytes::FileBytes;
use super::scan::Columns;
use crate::fault::Result;
use crate::stage::{self, BATCH_BYTES, BATCH_ROWS};

/// How much of a file's end is read in the hope that it holds the whole footer.
const TAIL: u64 = 256 << 10;

fn footer(file: &FileInfo) -> Result<ArrowReaderMetadata> {
    let bytes = FileBytes::new(file, std::iter::once(file.bytes.saturating_sub(TAIL)..file.bytes));
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let footer = ArrowReaderMetadata::load(&bytes, options.clone()).map_err(|error| bytes.explain(error))?;
    let mut is_int96 = footer.parquet_schema().columns().iter().map(|column| column.physical_type() == Type::INT96);
    if !is_int96.clone().any(|is_int96| is_int96) {
        return Ok(footer);
    }
    // Left alone, INT96 is read as nanoseconds, which end in 2262.
    let fields: Vec<_> = footer.schema().fields().iter().map(|field| with_micros(field, &mut is_int96)).collect();
    Ok(ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options.with_schema(Arc::new(Schema::new(fields))))?)
}

fn with_micros(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::List(item) => DataType::List(with_micros(item, is_int96)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_micros(entry, is_int96), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_micros(field, is_int96)).collect()),
        other => {
            if is_int96.next() == Some(true) {
                types::timestamp()
            } else {
                other.clone()
            }
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

fn spark_type(stored: &DataType) -> Option<DataType> {
    use DataType as T;
    Some(match *stored {
        T::List(_) | T::Map(..) | T::Struct(_) => {
            types::with_parts(stored, types::parts(stored).into_iter().map(spark_type).collect::<Option<_>>()?)
        }
        T::Null => T::Int32,
        T::UInt8 => T::Int16,
        T::UInt16 => T::Int32,
        T::UInt32 => T::Int64,
        T::UInt64 => T::Decimal128(20, 0),
        T::FixedSizeBinary(_) => T::Binary,
        T::Timestamp(_, Some(_)) => types::timestamp(),
        T::Timestamp(_, None) => types::LOCAL_TIMESTAMP,
        T::Decimal32(precision, scale)
        | T::Decimal64(precision, scale)
        | T::Decimal128(precision, scale)
        | T::Decimal256(precision @ ..=38, scale) => T::Decimal128(precision, scale),
        T::Boolean
        | T::Int8
        | T::Int16
        | T::Int32
        | T::Int64
        | T::Float32
        | T::Float64
        | T::Utf8
        | T::Binary
        | T::Date32 => stored.clone(),
        _ => return None,
    })
}

fn note<'f>(footer: &'f ArrowReaderMetadata, key: &str) -> Option<&'f str> {
    let notes = footer.metadata().file_metadata().key_value_metadata()?;
    notes.iter().find(|note| note.key == key).map(|note| note.value.as_deref().unwrap_or_default())
}

/// The columns so far, and then those of a file that are not among them.
pub fn add_columns(mut columns: Vec<Field>, file: &FileInfo) -> Result<Vec<Field>> {
    let footer = footer(file)?;
    if note(&footer, "org.apache.spark.sql.parquet.row.metadata")
        .is_some_and(|schema| schema.contains("\"type\":\"interval "))
    {
        refuse!("{} has a column of intervals, which is not supported", file.path);
    }
    for stored in footer.schema().fields() {
        let Some(ty) = spark_type(stored.data_type()) else {
            refuse!(
                "the column {} of {} is {}, which is not supported; list the other columns",
                stored.name(),
                file.path,
                stored.data_type()
            );
        };
        match columns.iter().find(|known| known.name() == stored.name()) {
            Some(known) if *known.data_type() != ty => refuse!(
                "{} is {} in {}, but {} in an earlier file",
                stored.name(),
                types::name(&ty),
                file.path,
                types::name(known.data_type())
            ),
            Some(_) => {}
            None => columns.push(Field::new(stored.name(), ty, true)),
        }
    }
    Ok(columns)
}

fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, Problem> {
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => with_plain_nans(Arc::clone(array))?,
        (DataType::Null, _) => new_null_array(to, array.len()),
        (DataType::List(_), DataType::List(item)) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(
                Arc::clone(item),
                list.offsets().clone(),
                conform(list.values(), item.data_type())?,
                list.nulls().cloned(),
            )?)
        }
        (DataType::Map(..), DataType::Map(entry, _)) if let DataType::Struct(fields) = entry.data_type() => {
            let map = array.as_map();
            let columns =
                vec![conform(map.keys(), fields[0].data_type())?, conform(map.values(), fields[1].data_type())?];
            Arc::new(MapArray::try_new(
                Arc::clone(entry),
                map.offsets().clone(),
                StructArray::try_new(fields.clone(), columns, None)?,
                map.nulls().cloned(),
                false,
            )?)
        }
        (DataType::Struct(stored), DataType::Struct(fields)) => {
            let column = |field: &FieldRef| match types::position(stored, field.name()) {
                Some(at) => conform(array.as_struct().column(at), field.data_type()),
                None => Ok(new_null_array(field.data_type(), array.len())),
            };
            Arc::new(StructArray::try_new(
                fields.clone(),
                fields.iter().map(column).collect::<Result<_, _>>()?,
                array.nulls().cloned(),
            )?)
        }
        (from, _) => {
            let own = spark_type(from).unwrap_or(DataType::Null);
            let is_widening = own.is_numeric()
                && to.is_numeric()
                && (types::wider(&own, to).as_ref() == Some(to) || own.is_integer() && to.is_integer());
            let is_alike = matches!(
                (&own, to),
                (DataType::Timestamp(..), DataType::Timestamp(TimeUnit::Microsecond, _))
                    | (DataType::Binary | DataType::Utf8, DataType::Binary | DataType::Utf8)
            );
            if own != *to && !is_widening && !is_alike {
                refuse!("it holds {}, and not {}", types::name(&own), types::name(to));
            }
            cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?
        }
    })
}

struct Statistics<'a> {
    footer: &'a ArrowReaderMetadata,
    groups: Vec<&'a RowGroupMetaData>,
    wanted: &'a [Field],
}

impl Statistics<'_> {
    fn converter(&self, column: &Column) -> Option<(StatisticsConverter<'_>, &DataType)> {
        // A file's bounds leave out NaN, which is above every number.
        let ty = self.wanted.iter().find(|field| *field.name() == column.name)?.data_type();
        let stored = self.footer.schema().field(
            types::position(self.footer.schema().fields(), &column.name)
                .filter(|_| !ty.is_floating() && !ty.is_nested())?,
        );
        let converter =
            StatisticsConverter::try_new(stored.name(), self.footer.schema(), self.footer.parquet_schema()).ok()?;
        Some((converter.with_missing_null_counts_as_zero(false), ty))
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        let (converter, ty) = self.converter(column)?;
        conform(&converter.row_group_mins(self.groups.iter().copied()).ok()?, ty).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        let (converter, ty) = self.converter(column)?;
        conform(&converter.row_group_maxes(self.groups.iter().copied()).ok()?, ty).ok()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.converter(column)?.0.row_group_null_counts(self.groups.iter().copied()).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(
            self.groups.iter().map(|group| group.num_rows() as u64).collect::<datafusion::arrow::array::UInt64Array>(),
        ))
    }

    fn num_containers(&self) -> usize {
        self.groups.len()
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

fn extent(chunk: &ColumnChunkMetaData) -> std::ops::Range<u64> {
    let start =
        chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// The row groups whose middle is in the split, less those in which nothing can pass the filter.
fn row_groups(
    footer: &ArrowReaderMetadata,
    split: &Split,
    wanted: &[Field],
    filter: Option<(&Arc<dyn PhysicalExpr>, &SchemaRef)>,
) -> Vec<usize> {
    let middle = |group: &RowGroupMetaData| {
        group.columns().first().map_or(0, |first| extent(first).start) + group.compressed_size().max(0) as u64 / 2
    };
    let is_owned = |(_, group): &(usize, &RowGroupMetaData)| {
        (split.start..split.end).contains(&middle(group).min(split.file.bytes - 1))
    };
    let (numbers, groups): (Vec<_>, Vec<_>) =
        footer.metadata().row_groups().iter().enumerate().filter(is_owned).unzip();
    let predicate = filter.and_then(|(filter, schema)| {
        PruningPredicateBuilder::new().with_file_schema(Arc::clone(schema)).build(Arc::clone(filter))
    });
    let verdicts = predicate.and_then(|predicate| predicate.prune(&Statistics { footer, groups, wanted }).ok());
    numbers
        .into_iter()
        .enumerate()
        .filter(|&(at, _)| verdicts.as_ref().is_none_or(|verdicts| verdicts[at]))
        .map(|(_, number)| number)
        .collect()
}

pub fn read(
    split: &Split,
    wanted: Vec<Field>,
    filter: Option<(&Arc<dyn PhysicalExpr>, &SchemaRef)>,
    task: Task,
) -> Result<impl Iterator<Item = Result<Columns>> + use<>> {
    let (file, footer) = (split.file.clone(), footer(&split.file)?);
    let has_dates = wanted.iter().any(|field| types::holds(field.data_type(), &types::is_datetime));
    if has_dates && note(&footer, "org.apache.spark.legacyDateTime").is_some() {
        refuse!("{} was written with Spark's LEGACY calendar, which is not supported", file.path);
    }
    let roots = wanted.iter().filter_map(|field| types::position(footer.schema().fields(), field.name()));
    let mask = ProjectionMask::roots(footer.parquet_schema(), roots);
    let (groups, wanted) = (row_groups(&footer, split, &wanted, filter), Arc::new(wanted));
    Ok(stage::chain(groups.into_iter().map(move |number| {
        let group = footer.metadata().row_group(number);
        let chunks =
            || group.columns().iter().enumerate().filter(|&(at, _)| mask.leaf_included(at)).map(|(_, chunk)| chunk);
        task.metrics().input_bytes += chunks().map(|chunk| chunk.compressed_size() as u64).sum::<u64>();
        let unpacked = chunks()
            .map(|chunk| chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size()))
            .sum::<i64>();
        let batch_rows = (BATCH_BYTES as i64 / (unpacked / group.num_rows().max(1)).max(1)).clamp(1, BATCH_ROWS as i64);
        let bytes = FileBytes::new(&file, chunks().map(extent));
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), footer.clone());
        let builder =
            builder.with_row_groups(vec![number]).with_projection(mask.clone()).with_batch_size(batch_rows as usize);
        let (wanted, path) = (Arc::clone(&wanted), file.path.clone());
        Ok(builder.build().map_err(|error| bytes.explain(error))?.map(move |batch| {
            let batch = batch.map_err(|error| bytes.explain(error))?;
            let column = |field: &Field| match types::position(batch.schema_ref().fields(), field.name()) {
                Some(at) => conform(batch.column(at), field.data_type())
                    .map_err(|why| Problem::new(format_args!("cannot read {} from {path}: {why}", field.name()))),
                None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            };
            Ok((wanted.iter().map(column).collect::<Result<_, _>>()?, batch.num_rows()))
        }))
    })))
}
