//! Folders named `column=value`, as Spark and Hive write them.

use datafusion::arrow::datatypes::DataType;
use firesteel_dialect::time::{Pattern, Zone};
use firesteel_dialect::{Result, Value, refuse, text, types};
use percent_encoding::percent_decode_str;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A column's name, and its value unless that is NULL.
pub type Level = (String, Option<String>);

fn escaped(text: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c);
    text.chars().map(|c| if is_special(c) { format!("%{:02X}", u32::from(c)) } else { c.into() }).collect()
}

/// A folder's name, with a slash after it. As in Spark, an empty string becomes NULL.
pub fn folder(column: &str, value: &Value<'_>, ty: &DataType, zone: Zone) -> Result<String> {
    let shown = if value.is_null() { String::new() } else { escaped(&text::show(value, ty, zone)?) };
    Ok(format!("{}={}/", escaped(column), if shown.is_empty() { NULL } else { &shown }))
}

/// What the folders between a table's root and one of its files say.
pub fn levels(root: &str, path: &str) -> Result<Vec<Level>> {
    let Some(inside) = path.strip_prefix(root.trim_end_matches('/')).and_then(|rest| rest.strip_prefix('/')) else {
        refuse!("{path} is not inside the basePath {root}");
    };
    let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let level = |name: &str| match name.split_once('=') {
        Some((column, value)) if !column.is_empty() && !value.is_empty() => {
            Ok((plain(column), (value != NULL).then(|| plain(value))))
        }
        _ => refuse!(
            "{path} is in the folder {name}, which is not named column=value; to read it too, set the option recursiveFileLookup"
        ),
    };
    inside.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/')).map(level).collect()
}

/// The type that Spark gives to a column with these values.
pub fn infer<'a>(values: impl Iterator<Item = &'a str>) -> Result<DataType> {
    let (date, timestamp) = (Pattern::new("yyyy-MM-dd")?, Pattern::new("yyyy-MM-dd HH:mm:ss[.S]")?);
    let type_of = |value: &str| match value.trim_start_matches('-') {
        _ if value.parse::<i32>().is_ok() => DataType::Int32,
        _ if value.parse::<i64>().is_ok() => DataType::Int64,
        digits if (1..=38).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            DataType::Decimal128(digits.len() as u8, 0)
        }
        digits
            if digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                && text::parse_float(value, &DataType::Float64).is_some() =>
        {
            DataType::Float64
        }
        _ if timestamp.parse(value).is_some() => types::timestamp(),
        _ if date.parse(value).is_some() => DataType::Date32,
        _ => DataType::Utf8,
    };
    let merge = |a: DataType, b: DataType| match (&a, &b) {
        (DataType::Float64, DataType::Int64 | DataType::Decimal128(..))
        | (DataType::Int64 | DataType::Decimal128(..), DataType::Float64) => DataType::Utf8,
        _ => super::inference::merge(&a, &b),
    };
    Ok(values.map(type_of).reduce(merge).unwrap_or(DataType::Utf8))
}

/// A folder's value, as its column's type.
pub fn value<'a>(column: &str, written: Option<&'a str>, ty: &DataType, zone: Zone) -> Result<Value<'a>> {
    match written.map(|written| text::parse(written, ty, zone)) {
        Some(None) => {
            refuse!("the folder {column}={} does not name a valid {}", written.unwrap_or_default(), types::name(ty))
        }
        parsed => Ok(parsed.flatten().into()),
    }
}
