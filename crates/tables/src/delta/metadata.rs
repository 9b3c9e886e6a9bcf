//! A new definition for a table: its metadata, and the protocol which that needs.

use firesteel_plan::{COMMENT, Properties};
use firesteel_types::{Field, SparkType, refuse};
use uuid::Uuid;

use super::actions::{Format, Metadata};
use super::properties::{self, FEATURE, MAPPING_MODE, MAX_COLUMN_ID, MIN_READER, MIN_WRITER};
use super::protocol::Protocol;
use super::schema::{Layout, all_fields, map_fields};
use super::snapshot::Snapshot;
use crate::files::FileFormat;
use crate::files::parquet::mapping::{ColumnMapping, ID, PHYSICAL_NAME};
use crate::{Result, folder, stored_schema};

/// What a column's name cannot hold, unless the table maps its columns.
const NOT_IN_NAMES: [char; 10] = [' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='];

/// A table's properties, with its description as its comment.
pub fn properties_of(metadata: &Metadata) -> Properties {
    let given = metadata.configuration.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
    given.chain(metadata.description.clone().map(|text| (COMMENT.into(), text))).collect()
}

/// The definition that follows the one in `earlier`, if there is any.
pub fn define(
    table: &str,
    earlier: Option<&Snapshot>,
    columns: &[Field],
    partitioned_by: &[String],
    given: &Properties,
) -> Result<(Protocol, Metadata, Layout)> {
    let before = earlier.map(|earlier| properties_of(&earlier.metadata)).unwrap_or_default();
    // What another program has set stays, whether or not we could set it.
    let is_kept = |name: &String, value: &String| before.get(name) == Some(value);
    let mut properties: Properties = given
        .iter()
        .filter(|(name, value)| is_kept(name, value))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    for (name, value) in given.iter().filter(|(name, value)| !is_kept(name, value)) {
        properties.insert(properties::checked(name, value)?, value.clone());
    }
    let columns = with_mapping(earlier, columns, &mut properties)?;

    let fields = all_fields(&columns);
    let mut features = properties::features(&properties);
    if columns.iter().any(|column| column.ty.holds(&|ty| *ty == SparkType::TimestampNtz)) {
        features.insert("timestampNtz".into());
    }
    if fields.iter().any(|field| field.metadata.contains_key(Field::DEFAULT)) {
        features.insert("allowColumnDefaults".into());
    }
    let [reader, writer] =
        [MIN_READER, MIN_WRITER].map(|name| properties.remove(name).and_then(|text| text.parse().ok()).unwrap_or(0));
    properties.retain(|name, _| !name.starts_with(FEATURE));
    let protocol =
        earlier.map(|earlier| earlier.protocol.clone()).unwrap_or_default().raised(&features, reader, writer);
    protocol.check_readable(table)?;
    protocol.check_writable(table)?;

    let earlier = earlier.map(|earlier| &earlier.metadata);
    let mut metadata = Metadata {
        id: earlier.map_or_else(|| Uuid::new_v4().to_string(), |earlier| earlier.id.clone()),
        name: earlier.and_then(|earlier| earlier.name.clone()),
        description: properties.remove(COMMENT),
        format: earlier
            .map_or(Format { provider: "parquet".into(), options: Default::default() }, |it| it.format.clone()),
        schema_string: stored_schema::encode(&columns),
        partition_columns: partitioned_by.to_vec(),
        configuration: properties.into_iter().map(|(name, value)| (name, Some(value))).collect(),
        created_time: earlier.map_or(Some(super::now()), |earlier| earlier.created_time),
    };
    let layout = Layout::of(&metadata, &protocol, table)?;
    metadata.partition_columns = layout.partitioned_by.iter().map(|&at| columns[at].name.clone()).collect();
    check(table, &layout, &fields)?;
    Ok((protocol, metadata, layout))
}

fn check(table: &str, layout: &Layout, fields: &[Field]) -> Result<()> {
    let Layout { columns, partitioned_by, mapping, .. } = layout;
    folder::check_columns(table, &FileFormat::named("parquet")?, columns, partitioned_by)?;
    if (1..partitioned_by.len()).any(|depth| partitioned_by[..depth].contains(&partitioned_by[depth])) {
        refuse!(ColumnAlreadyExists, "{table} cannot be partitioned by one column twice");
    }
    if partitioned_by.len() == columns.len() {
        refuse!(AllColumnsPartition, "a table needs a column that it is not partitioned by");
    }
    match fields.iter().find(|field| *mapping == ColumnMapping::None && field.name.contains(NOT_IN_NAMES)) {
        Some(field) => refuse!(
            DeltaInvalidColumnName,
            "the name '{}' has a space or one of ,;{{}}()= in it; rename the column, or set the table property \
             {MAPPING_MODE} to name",
            field.name
        ),
        None => Ok(()),
    }
}

/// Gives an id and a physical name to each new field of a table that maps its columns.
fn with_mapping(earlier: Option<&Snapshot>, columns: &[Field], properties: &mut Properties) -> Result<Vec<Field>> {
    let before = earlier.map(|earlier| earlier.layout.mapping);
    if let Some(mode) =
        earlier.and_then(|it| it.metadata.property(MAPPING_MODE)).filter(|_| before != Some(ColumnMapping::None))
    {
        properties.entry(MAPPING_MODE.into()).or_insert_with(|| mode.to_owned());
    }
    let mapping =
        properties.get(MAPPING_MODE).map_or(Ok(ColumnMapping::None), |mode| properties::mapping_named(mode))?;
    // The files that are there have the columns' own names.
    let is_upgrade = (before, mapping) == (Some(ColumnMapping::None), ColumnMapping::Name);
    if before.is_some_and(|before| before != mapping) && !is_upgrade {
        refuse!(Unsupported, "{MAPPING_MODE} can change only from none to name");
    }
    if mapping == ColumnMapping::None {
        return Ok(columns.to_vec());
    }
    let recorded = earlier.and_then(|earlier| earlier.metadata.property(MAX_COLUMN_ID)?.parse().ok());
    let in_use = all_fields(columns).into_iter().filter_map(|field| field.metadata.get(ID)?.parse::<u32>().ok());
    let mut last_id = in_use.chain(recorded).max().unwrap_or(0);
    let mut assign = |field: &mut Field| {
        if !field.metadata.contains_key(ID) {
            last_id += 1;
            field.metadata.insert(ID.into(), last_id.to_string());
            let name = if is_upgrade { field.name.clone() } else { format!("col-{}", Uuid::new_v4()) };
            field.set_metadata_text(PHYSICAL_NAME, &name);
        }
    };
    let columns = columns.iter().map(|column| map_fields(column, &mut assign)).collect();
    properties.insert(MAX_COLUMN_ID.into(), last_id.to_string());
    Ok(columns)
}
