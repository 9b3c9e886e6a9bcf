//! A table's columns, and how a write may add to them.

use firesteel_types::coercion::can_widen;
use firesteel_types::{Field, SparkType, error, position, refuse};
use serde::{Deserialize, Serialize};

use super::actions::Metadata;
use super::properties::{self, MAPPING_MODE};
use super::protocol::{COLUMN_MAPPING, Protocol};
use crate::files::parquet::mapping::ColumnMapping;
use crate::{Result, defaults, stored_schema};

/// The columns of one version, and how its files hold them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    /// With all of Delta's metadata.
    pub columns: Vec<Field>,
    pub partitioned_by: Vec<usize>,
    pub mapping: ColumnMapping,
    /// For each column.
    pub physical_names: Vec<String>,
}

impl Layout {
    pub fn of(metadata: &Metadata, protocol: &Protocol, table: &str) -> Result<Self> {
        let unreadable = |cause| error!(Unsupported, "cannot read {table}: {cause}");
        let columns = stored_schema::decode(&metadata.schema_string).map_err(unreadable)?;
        if let Some(Field { name, ty, .. }) =
            columns.iter().find(|column| column.ty.holds(&|ty| *ty == SparkType::Variant))
        {
            refuse!(Unsupported, "cannot read {table}: its column {name} is {ty}, and VARIANT is not supported");
        }
        let mapping = match metadata.property(MAPPING_MODE).filter(|_| protocol.features().contains(COLUMN_MAPPING)) {
            Some(mode) => properties::mapping_named(mode)?,
            None => ColumnMapping::None,
        };
        let place = |name: &String| {
            position(&columns, name)
                .ok_or_else(|| error!(ColumnNotDefined, "{table} has no column {name} to be partitioned by"))
        };
        Ok(Self {
            partitioned_by: metadata.partition_columns.iter().map(place).collect::<Result<_, _>>()?,
            physical_names: columns.iter().map(|column| mapping.physical_name(column)).collect::<Result<_>>()?,
            mapping,
            columns,
        })
    }
}

/// The field, with `change` made to it and to every field inside it.
pub(super) fn map_fields(field: &Field, change: &mut dyn FnMut(&mut Field)) -> Field {
    fn map_type(ty: &SparkType, change: &mut dyn FnMut(&mut Field)) -> SparkType {
        match ty {
            SparkType::Struct(fields) => {
                SparkType::Struct(fields.iter().map(|field| map_fields(field, change)).collect())
            }
            _ => ty.with_parts(
                ty.nullable_parts().into_iter().map(|(part, nullable)| (map_type(part, change), nullable)).collect(),
            ),
        }
    }
    let mut field = field.clone();
    change(&mut field);
    Field { ty: map_type(&field.ty, change), ..field }
}

/// The columns, and all the fields inside them.
pub(super) fn all_fields(columns: &[Field]) -> Vec<Field> {
    let mut fields = Vec::new();
    for column in columns {
        map_fields(column, &mut |field| fields.push(field.clone()));
    }
    fields
}

/// A column without what only its own table can use, such as its physical name.
pub fn as_shown(column: &Field) -> Field {
    map_fields(column, &mut |field| field.metadata.retain(|key, _| !properties::is_of_delta(key)))
}

/// A query's column, as a column of a table. Old rows lack it, so it may be NULL.
pub fn as_new(column: &Field) -> Field {
    let column = defaults::without(&as_shown(column));
    Field { ty: column.ty.as_nullable(), nullable: true, ..column }
}

/// Whether a write's values are cast to their columns' types, as in SQL, or must fit them as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Casting {
    /// The statement casts them.
    Allowed,
    /// They must lose nothing. A small integer column grows to `INT` if it has to.
    Lossless,
}

/// A table's fields, and after them those that only `given` has, at any depth.
pub fn merged(own: &[Field], given: &[Field], casting: Casting) -> Result<Vec<Field>> {
    let mut fields = own.to_vec();
    for field in given {
        match position(own, &field.name) {
            Some(at) => fields[at].ty = merged_type(&field.name, &own[at].ty, &field.ty, casting)?,
            None => fields.push(as_new(field)),
        }
    }
    Ok(fields)
}

fn merged_type(name: &str, own: &SparkType, given: &SparkType, casting: Casting) -> Result<SparkType> {
    use SparkType::{Array, Int, Map, SmallInt, Struct, TinyInt};
    let is_exact = || {
        let are_alike =
            own.is_floating() && given.is_floating() || own.decimal_size().is_some() && given.decimal_size().is_some();
        given.is_void() || own.without_lengths() == given.without_lengths() || are_alike && can_widen(given, own)
    };
    Ok(match (own, given) {
        (Struct(own), Struct(given)) => Struct(merged(own, given, casting)?.into()),
        (Array { .. }, Array { .. }) | (Map { .. }, Map { .. }) => {
            let parts = own.nullable_parts().into_iter().zip(given.parts());
            let parts = parts.map(|((own, nullable), given)| Ok((merged_type(name, own, given, casting)?, nullable)));
            own.with_parts(parts.collect::<Result<_>>()?)
        }
        _ if casting == Casting::Allowed || is_exact() => own.clone(),
        (TinyInt, SmallInt | Int) | (SmallInt, Int) => given.clone(),
        _ => refuse!(
            DeltaFieldsDiffer,
            "{name} is {own} in the table, but {given} in the new rows; cast it, or overwrite the table with the option \
             overwriteSchema"
        ),
    })
}
