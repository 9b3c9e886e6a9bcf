//! The schemas and metadata that clients send as text.

use firesteel_plan::Annotation;
pub use firesteel_types::schema_json::{annotation_of, to_json};
use firesteel_types::schema_json::{comment_and_metadata, parse};
use firesteel_types::{Field, SparkType};

use crate::failure::{Failure, Result};

/// A type in JSON, or as SQL writes it, or a list of columns.
pub fn parse_type_or_ddl(text: &str) -> Result<SparkType> {
    Ok(if text.trim_start().starts_with(['{', '"']) { parse(text) } else { SparkType::from_schema(text) }?)
}

/// The columns of a schema. Any other type is one column, named `value`.
pub fn parse_columns(text: &str) -> Result<Vec<Field>> {
    Ok(match parse_type_or_ddl(text)? {
        SparkType::Struct(fields) => fields.to_vec(),
        other => vec![Field::new("value", other, true)],
    })
}

/// A column's metadata. Each value stays in JSON.
pub fn parse_annotation(text: &str) -> Result<Annotation> {
    let (comment, metadata) = comment_and_metadata(serde_json::from_str(text).map_err(Failure::invalid)?);
    Ok(Annotation { comment, metadata })
}
