//! Types and metadata in the JSON that `StructType.json()` gives.

use firesteel_plan::Annotation;
use firesteel_types::{Field, SparkType, error, refuse};
use serde_json::{Map, Value as Json, json};

use crate::failure::{Failure, Result};
use crate::schema_text::type_name;

const COMMENT: &str = "comment";

/// A type in JSON, or as SQL writes it, or a list of columns.
pub fn parse_type_or_ddl(text: &str) -> Result<SparkType> {
    if !text.trim_start().starts_with(['{', '"']) {
        return Ok(SparkType::from_schema(text)?);
    }
    parse_type(&serde_json::from_str(text).map_err(|error| error!(Syntax, "the schema is not valid JSON: {error}"))?)
}

/// The columns of a schema. Any other type is one column, named `value`.
pub fn parse_columns(text: &str) -> Result<Vec<Field>> {
    Ok(match parse_type_or_ddl(text)? {
        SparkType::Struct(fields) => fields.to_vec(),
        other => vec![Field::new("value", other, true)],
    })
}

fn parse_type(json: &Json) -> Result<SparkType> {
    if let Json::String(name) = json {
        return Ok(name.parse()?);
    }
    let flag = |name: &str| json[name].as_bool().unwrap_or(true);
    Ok(match (json["type"].as_str(), json["fields"].as_array()) {
        (Some("array"), _) => SparkType::array(parse_type(&json["elementType"])?, flag("containsNull")),
        (Some("map"), _) => {
            SparkType::map(parse_type(&json["keyType"])?, parse_type(&json["valueType"])?, flag("valueContainsNull"))
        }
        (Some("struct"), Some(fields)) => SparkType::Struct(fields.iter().map(parse_field).collect::<Result<_>>()?),
        (Some("udt"), _) => return Err(Failure::unsupported("a user-defined type")),
        _ => refuse!(Syntax, "the schema has {json} where a type should be"),
    })
}

fn parse_field(json: &Json) -> Result<Field> {
    let Some(name) = json["name"].as_str() else { refuse!(Syntax, "the schema has a field with no name") };
    let Annotation { comment, metadata } = annotation(json["metadata"].as_object().cloned().unwrap_or_default());
    if metadata.contains_key("__COLLATIONS") {
        return Err(Failure::unsupported("a collation"));
    }
    Ok(Field {
        comment,
        metadata,
        ..Field::new(name, parse_type(&json["type"])?, json["nullable"].as_bool().unwrap_or(true))
    })
}

/// A column's metadata. Each value stays in JSON.
pub fn parse_annotation(text: &str) -> Result<Annotation> {
    Ok(annotation(serde_json::from_str(text).map_err(Failure::invalid)?))
}

fn annotation(mut entries: Map<String, Json>) -> Annotation {
    let comment = entries.get(COMMENT).and_then(Json::as_str).map(str::to_owned);
    if comment.is_some() {
        entries.remove(COMMENT);
    }
    Annotation { comment, metadata: entries.into_iter().map(|(key, value)| (key, value.to_string())).collect() }
}

fn metadata(field: &Field) -> Map<String, Json> {
    let value = |text: &String| serde_json::from_str(text).unwrap_or_else(|_| json!(text));
    let entries = field.metadata.iter().map(|(key, text)| (key.clone(), value(text)));
    entries.chain(field.comment.iter().map(|comment| (COMMENT.to_owned(), json!(comment)))).collect()
}

/// A field's metadata with its comment, if it has either.
pub fn annotation_of(field: &Field) -> Option<String> {
    Some(metadata(field)).filter(|entries| !entries.is_empty()).map(|entries| Json::Object(entries).to_string())
}

pub fn to_json(ty: &SparkType) -> Json {
    match ty {
        SparkType::Array { element, contains_null } => {
            json!({"type": "array", "elementType": to_json(element), "containsNull": contains_null})
        }
        SparkType::Map { key, value, value_contains_null } => {
            json!({"type": "map", "keyType": to_json(key), "valueType": to_json(value), "valueContainsNull": value_contains_null})
        }
        SparkType::Struct(fields) => {
            let field = |it: &Field| json!({"name": it.name, "type": to_json(&it.ty), "nullable": it.nullable, "metadata": metadata(it)});
            json!({"type": "struct", "fields": fields.iter().map(field).collect::<Vec<_>>()})
        }
        other => json!(type_name(other)),
    }
}
