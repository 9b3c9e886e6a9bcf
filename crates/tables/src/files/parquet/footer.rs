//! What a file's footer says: its columns, its row groups, and its writer's notes.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use firesteel_storage::files::FileInfo;
use firesteel_types::refuse;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::bytes::FileBytes;
use super::footer_cache;
use crate::Result;
use crate::files::limits::mebibytes;

/// How much of a file's end is read in the hope that it holds the whole footer.
pub const TAIL: u64 = 256 << 10;

/// The type in which INT96 is read. Left alone it would be nanoseconds, which end in 2262. The name of its zone tells
/// it from a timestamp that is stored as INT64, whose zone is `UTC` or none.
pub fn int96() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
}

#[derive(Clone)]
pub struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// Whether some column is read in another type than the reader would choose.
    is_retyped: bool,
}

impl Footer {
    pub fn read(file: &FileInfo, max_bytes: usize) -> Result<Self> {
        footer_cache::get_or_read(file, max_bytes, || Self::fetch(file, max_bytes))
    }

    /// What it takes in memory.
    pub fn bytes(&self) -> usize {
        self.metadata.metadata().memory_size() + self.fields().size()
    }

    fn fetch(file: &FileInfo, max_bytes: usize) -> Result<Self> {
        let bytes = FileBytes::new(file, std::iter::once(file.bytes.saturating_sub(TAIL)..file.bytes), TAIL as usize);
        // A file ends with its footer's length and a mark. The parser says what is wrong with one that does not.
        if let Some(start) = file.bytes.checked_sub(8)
            && let [a, b, c, d, b'P', b'A', b'R', b'1'] =
                bytes.get_bytes(start, 8).map_err(|error| bytes.explain(error))?[..]
            && (max_bytes as u64..start).contains(&u32::from_le_bytes([a, b, c, d]).into())
        {
            refuse!(
                "the footer of {} is larger than {}; write fewer row groups to each file, \
                 or give the executors more memory for each core",
                file.path,
                mebibytes(max_bytes)
            );
        }
        Self::parse(&bytes).map_err(|error| bytes.explain(error))
    }

    fn parse(bytes: &FileBytes) -> Result<Self, ParquetError> {
        let stored = Arc::new(with_counted_rows(ParquetMetaDataReader::new().parse_and_finish(bytes)?)?);
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain =
            Self { metadata: ArrowReaderMetadata::try_new(Arc::clone(&stored), options.clone())?, is_retyped: false };
        let fields = plain.fields_with(&|leaf| (leaf.physical_type() == Type::INT96).then(int96));
        if fields == *plain.fields() {
            return Ok(plain);
        }
        let options = options.with_schema(Arc::new(Schema::new(fields)));
        Ok(Self { metadata: ArrowReaderMetadata::try_new(stored, options)?, is_retyped: true })
    }

    /// The columns, with the types in which they are read.
    pub fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    /// The leaves of the column at a position.
    pub fn leaves(&self, column: usize) -> Range<usize> {
        let schema = self.metadata.parquet_schema();
        let mut leaves = (0..schema.num_columns()).filter(|&leaf| schema.get_column_root_idx(leaf) == column);
        let Some(first) = leaves.next() else { return 0..0 };
        first..leaves.next_back().unwrap_or(first) + 1
    }

    /// How Arrow's reader should build columns from some leaves.
    pub fn levels(&self, leaves: impl Iterator<Item = usize>) -> Result<FieldLevels, ParquetError> {
        let schema = self.metadata.parquet_schema();
        parquet_to_arrow_field_levels(
            schema,
            ProjectionMask::leaves(schema, leaves),
            self.is_retyped.then(|| self.fields()),
        )
    }

    /// The columns, with another type for each leaf for which `retype` gives one.
    pub fn fields_with(&self, retype: &Retype) -> Fields {
        let mut leaves = self.metadata.parquet_schema().columns().iter();
        self.fields().iter().map(|field| retyped(field, &mut leaves, retype)).collect()
    }

    /// A value of the file's key-value metadata.
    pub fn property(&self, key: &str) -> Option<&str> {
        let properties = self.metadata.metadata().file_metadata().key_value_metadata()?;
        let property = properties.iter().find(|property| property.key == key)?;
        Some(property.value.as_deref().unwrap_or_default())
    }
}

type Retype = dyn Fn(&ColumnDescriptor) -> Option<DataType>;

fn retyped(field: &FieldRef, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>, retype: &Retype) -> FieldRef {
    let ty = match field.data_type() {
        DataType::List(item) => DataType::List(retyped(item, leaves, retype)),
        DataType::Map(entry, is_sorted) => DataType::Map(retyped(entry, leaves, retype), *is_sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| retyped(field, leaves, retype)).collect())
        }
        other => leaves.next().and_then(|leaf| retype(leaf)).unwrap_or_else(|| other.clone()),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

/// Some writers leave the file's total of rows at 0, and the reader would then give none. Spark goes by the row groups.
fn with_counted_rows(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let rows = metadata
        .row_groups()
        .iter()
        .try_fold(0_i64, |sum, group| sum.checked_add(group.num_rows()).filter(|_| group.num_rows() >= 0))
        .ok_or_else(|| ParquetError::General("a row group's count of rows is not valid".into()))?;
    let file = metadata.file_metadata();
    if rows == file.num_rows() {
        return Ok(metadata);
    }
    let counted = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(counted, metadata.row_groups().to_vec()))
}
