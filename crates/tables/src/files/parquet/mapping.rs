//! Column mapping: files that store a table's columns under other names, so that a column can be renamed or dropped.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, make_array};
use datafusion::arrow::datatypes::{self as arrow, DataType};
use firesteel_types::{Field, SparkType, refuse};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The keys in a field's metadata, in a table's schema.
pub const ID: &str = "delta.columnMapping.id";
pub const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
/// The key in an Arrow field's metadata for the name that the reader is to look for.
pub(super) const STORED_NAME: &str = "firesteel.storedName";

/// What a column is found by in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnMapping {
    /// Its own name.
    None,
    /// Its physical name.
    Name,
    /// Its id.
    Id,
}

impl ColumnMapping {
    /// A field's name in files, in statistics and in partition values.
    pub fn physical_name(self, field: &Field) -> Result<String> {
        match (self, field.metadata_text(PHYSICAL_NAME)) {
            (Self::None, _) => Ok(field.name.clone()),
            (_, Some(name)) => Ok(name),
            (_, None) => refuse!("the table maps its columns, but {} has no physical name", field.name),
        }
    }

    /// The field's storage, with what the reader needs to find it and the fields inside it.
    pub fn for_reading(self, field: &Field) -> Result<arrow::Field> {
        let clue = match (self, field.metadata.get(ID)) {
            (Self::Id, Some(id)) => (PARQUET_FIELD_ID_META_KEY.to_owned(), id.clone()),
            _ => (STORED_NAME.to_owned(), self.physical_name(field)?),
        };
        let ty = storage(&field.ty, &|inner| self.for_reading(inner))?;
        Ok(arrow::Field::new(&field.name, ty, true).with_metadata(HashMap::from([clue])))
    }

    /// The field as a new file has it.
    pub fn for_writing(self, field: &Field) -> Result<arrow::Field> {
        let id = field.metadata.get(ID).filter(|_| self != Self::None);
        let metadata: HashMap<_, _> =
            id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.clone())).into_iter().collect();
        let ty = storage(&field.ty, &|inner| self.for_writing(inner))?;
        Ok(arrow::Field::new(self.physical_name(field)?, ty, true).with_metadata(metadata))
    }
}

/// A type's storage, in which `member` makes each field of a struct.
fn storage(ty: &SparkType, member: &dyn Fn(&Field) -> Result<arrow::Field>) -> Result<DataType> {
    Ok(match ty {
        SparkType::Struct(fields) => DataType::Struct(fields.iter().map(member).collect::<Result<Vec<_>>>()?.into()),
        SparkType::Array { element, .. } => DataType::new_list(storage(element, member)?, true),
        SparkType::Map { key, value, .. } => {
            let key = arrow::Field::new("key", storage(key, member)?, false);
            let value = arrow::Field::new("value", storage(value, member)?, true);
            DataType::Map(Arc::new(arrow::Field::new_struct("entries", vec![key, value], false)), false)
        }
        plain => plain.storage(),
    })
}

/// The same values, in a type that differs at most in the names and the metadata of its fields.
pub fn relabelled(array: &ArrayRef, ty: &DataType) -> Result<ArrayRef> {
    if array.data_type() == ty { Ok(Arc::clone(array)) } else { Ok(make_array(relabelled_data(array.to_data(), ty)?)) }
}

fn relabelled_data(data: ArrayData, ty: &DataType) -> Result<ArrayData> {
    let parts = match ty {
        DataType::Struct(fields) => &fields[..],
        DataType::List(item) | DataType::Map(item, _) => std::slice::from_ref(item),
        _ => return Ok(data),
    };
    let children =
        data.child_data().iter().zip(parts).map(|(child, part)| relabelled_data(child.clone(), part.data_type()));
    let children = children.collect::<Result<_>>()?;
    Ok(data.into_builder().data_type(ty.clone()).child_data(children).build()?)
}
