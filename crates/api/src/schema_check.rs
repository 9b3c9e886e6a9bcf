//! Checks a value against the CRD's schema, as the API server does with strict field validation.

use serde_json::Value;

use crate::InvalidSpec;

/// Checks `value`, found at `path`. Like the API server, it drops null fields first.
pub(crate) fn check(path: &str, value: &mut Value, schema: &Value) -> Result<(), InvalidSpec> {
    let invalid = |problem: String| Err(InvalidSpec::new(path, problem));
    let Some(expected) = schema["type"].as_str() else { return Ok(()) };
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        let allowed: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
        return invalid(format!("must be one of {}, not {value}", allowed.join(", ")));
    }
    match (expected, value) {
        ("object", Value::Object(fields)) => {
            for (name, value) in fields.iter_mut() {
                let path = format!("{path}.{name}");
                match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                    Some(_) if value.is_null() => {}
                    Some(schema) => check(&path, value, schema)?,
                    None => {
                        let known = schema["properties"].as_object().into_iter().flat_map(|known| known.keys());
                        return Err(unknown_field(&path, name, known.map(String::as_str)));
                    }
                }
            }
            fields.retain(|_, value| !value.is_null());
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            match required.find(|name| !fields.contains_key(*name)) {
                Some(name) => Err(InvalidSpec::new(format!("{path}.{name}"), "is required")),
                None => Ok(()),
            }
        }
        ("array", Value::Array(items)) if is_too_short(items.len(), &schema["minItems"]) => {
            invalid("must not be empty".into())
        }
        ("array", Value::Array(items)) if schema["maxItems"].as_u64().is_some_and(|most| items.len() as u64 > most) => {
            invalid(format!("must have at most {} entries", schema["maxItems"]))
        }
        ("array", Value::Array(items)) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(i, item)| check(&format!("{path}[{i}]"), item, &schema["items"])),
        ("string", Value::String(text)) if is_too_short(text.len(), &schema["minLength"]) => {
            invalid("must not be empty".into())
        }
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) => Ok(()),
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => {
            invalid(format!("must be a string: put {value} in quotes"))
        }
        ("integer", Value::Number(number)) if !number.is_f64() => {
            match (number.as_f64(), schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
                (Some(n), Some(least), _) if n < least => invalid(format!("must be at least {least}, not {number}")),
                (Some(n), _, Some(most)) if n > most => invalid(format!("must be at most {most}, not {number}")),
                _ => Ok(()),
            }
        }
        ("integer", value) => invalid(format!("must be a whole number, not {value}")),
        ("array", value) => invalid(format!("must be a list, not {value}")),
        ("object", value) => invalid(format!("must be a mapping, not {value}")),
        (expected, value) => invalid(format!("must be a {expected}, not {value}")),
    }
}

fn is_too_short(length: usize, least: &Value) -> bool {
    least.as_u64().is_some_and(|least| (length as u64) < least)
}

/// The error for a field that is not among those `known`, with the nearest of them if one is near.
pub(crate) fn unknown_field<'a>(path: &str, name: &str, known: impl Iterator<Item = &'a str>) -> InvalidSpec {
    let known: Vec<_> = known.collect();
    let likeness = |known: &str| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|nearest| likeness(nearest) > 0.8) {
        Some(nearest) => InvalidSpec::new(path, format!("unknown field; did you mean {nearest}?")),
        None => InvalidSpec::new(path, format!("unknown field; the fields here are {}", known.join(", "))),
    }
}
