//! A table's columns as Spark stores them, in Delta's log and in a Hive metastore.

use firesteel_types::{Field, Result, SparkType, refuse, schema_json};

/// A column with a `CHAR` or a `VARCHAR` in it is stored with strings, and its own type is in its metadata.
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub fn encode(columns: &[Field]) -> String {
    let stored = |column: &Field| {
        let mut stored = Field { ty: column.ty.without_lengths(), ..column.clone() };
        if stored.ty != column.ty {
            stored.set_metadata_text(DECLARED_TYPE, &column.ty.sql());
        }
        stored
    };
    schema_json::to_json(&SparkType::Struct(columns.iter().map(stored).collect())).to_string()
}

pub fn decode(json: &str) -> Result<Vec<Field>> {
    let SparkType::Struct(columns) = schema_json::parse(json)? else { refuse!("the schema is not a struct") };
    let declared = |stored: &Field| {
        let mut column = stored.clone();
        if let Some(declared) = stored.metadata_text(DECLARED_TYPE) {
            column.ty = with_lengths(&stored.ty, &declared.parse()?);
            column.metadata.remove(DECLARED_TYPE);
        }
        Ok(column)
    };
    columns.iter().map(declared).collect()
}

fn with_lengths(stored: &SparkType, declared: &SparkType) -> SparkType {
    if stored.is_string() && declared.is_string() {
        return declared.clone();
    }
    let declared = declared.parts();
    let part = |(at, (ty, nullable)): (usize, (&SparkType, bool))| {
        (declared.get(at).map_or_else(|| ty.clone(), |declared| with_lengths(ty, declared)), nullable)
    };
    stored.with_parts(stored.nullable_parts().into_iter().enumerate().map(part).collect())
}
