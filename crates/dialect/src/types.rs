//! Spark's types as Arrow's. Each has one form here, in which everything nested may be NULL, so that types can be
//! compared with `==`.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};

/// `TIMESTAMP_NTZ`.
pub const LOCAL_TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
/// An interval of years and months.
pub(crate) const MONTHS: DataType = DataType::Interval(IntervalUnit::YearMonth);
/// An interval of whole days. It is a type apart because a date plus one of these is still a date.
pub(crate) const DAYS: DataType = DataType::Duration(TimeUnit::Second);
/// Any other interval of days and less.
pub(crate) const DURATION: DataType = DataType::Duration(TimeUnit::Microsecond);
/// The key in a column's metadata for the length of a `VARCHAR`.
pub const MAX_LENGTH: &str = "varchar";

/// `TIMESTAMP`: an instant, which is shown in the session's time zone.
pub fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
}

/// `ARRAY<element>`.
pub fn array(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

/// `MAP<key, value>`.
pub fn map(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
}

/// `STRUCT<name: type, ...>`.
pub fn structure<S: Into<String>>(fields: impl IntoIterator<Item = (S, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, ty)| Field::new(name, ty, true)).collect())
}

/// An array's element, a map's key and value, or a struct's fields.
pub fn parts(ty: &DataType) -> Vec<&DataType> {
    match ty {
        DataType::List(element) => vec![element.data_type()],
        DataType::Map(entry, _) => parts(entry.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// The same kind of type, with other [`parts`].
pub fn with_parts(ty: &DataType, parts: Vec<DataType>) -> DataType {
    match (ty, &parts[..]) {
        (DataType::List(_), [element]) => array(element.clone()),
        (DataType::Map(..), [key, value]) => map(key.clone(), value.clone()),
        (DataType::Struct(fields), _) => structure(fields.iter().map(|field| field.name()).zip(parts)),
        _ => ty.clone(),
    }
}

/// Whether a type, or anything in it, passes a test.
pub fn holds(ty: &DataType, test: &dyn Fn(&DataType) -> bool) -> bool {
    test(ty) || parts(ty).into_iter().any(|part| holds(part, test))
}

/// Whether it is a map or has one in it. Such values cannot be compared.
pub(crate) fn holds_map(ty: &DataType) -> bool {
    holds(ty, &|ty| matches!(ty, DataType::Map(..)))
}

/// Whether two names are one, in Spark's eyes.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// The position of the field with a name.
pub fn position(fields: &Fields, name: &str) -> Option<usize> {
    fields.iter().position(|field| same_name(field.name(), name))
}

/// Spark's name for a type.
pub fn name(ty: &DataType) -> String {
    let names = || parts(ty).into_iter().map(name).collect::<Vec<_>>().join(",");
    match ty {
        DataType::Null => "void",
        DataType::Boolean => "boolean",
        DataType::Int8 => "tinyint",
        DataType::Int16 => "smallint",
        DataType::Int32 => "int",
        DataType::Int64 => "bigint",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Utf8 => "string",
        DataType::Binary => "binary",
        DataType::Date32 => "date",
        DataType::Timestamp(_, Some(_)) => "timestamp",
        DataType::Timestamp(_, None) => "timestamp_ntz",
        &MONTHS => "interval year to month",
        &DAYS => "interval day",
        &DURATION => "interval day to second",
        DataType::Decimal128(precision, scale) => return format!("decimal({precision},{scale})"),
        DataType::List(_) => return format!("array<{}>", names()),
        DataType::Map(..) => return format!("map<{}>", names()),
        DataType::Struct(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|field| format!("{}:{}", field.name(), name(field.data_type()))).collect();
            return format!("struct<{}>", fields.join(","));
        }
        other => return other.to_string(),
    }
    .to_owned()
}

/// Whether it is a date or a timestamp.
pub fn is_datetime(ty: &DataType) -> bool {
    matches!(ty, DataType::Date32 | DataType::Timestamp(..))
}

/// Whether it is an interval.
pub fn is_interval(ty: &DataType) -> bool {
    matches!(ty, DataType::Interval(_) | DataType::Duration(_))
}

/// The precision and scale of a decimal, or of the decimal that holds any value of an integer type.
pub(crate) fn decimal_size(ty: &DataType) -> Option<(i32, i32)> {
    match *ty {
        DataType::Int8 => Some((3, 0)),
        DataType::Int16 => Some((5, 0)),
        DataType::Int32 => Some((10, 0)),
        DataType::Int64 => Some((20, 0)),
        DataType::Decimal128(precision, scale) => Some((precision.into(), scale.into())),
        _ => None,
    }
}

pub(crate) fn scale(ty: &DataType) -> i32 {
    decimal_size(ty).map_or(0, |(_, scale)| scale)
}

/// A decimal type, with precision and scale each cut to 38.
pub(crate) fn decimal(precision: i32, scale: i32) -> DataType {
    DataType::Decimal128(precision.clamp(1, 38) as u8, scale.clamp(0, 38) as i8)
}

/// The type to which Spark brings two values before it compares or unites them.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Date32, Float64, Int64, Null, Timestamp, Utf8};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Utf8, other) | (other, Utf8) => match other {
            _ if other.is_integer() => Int64,
            _ if other.is_numeric() => Float64,
            _ if other.is_nested() || is_interval(other) => return None,
            _ => other.clone(),
        },
        _ if a.is_numeric() && b.is_numeric() => match (decimal_size(a), decimal_size(b)) {
            (Some(x), Some(y)) if a.is_integer() && b.is_integer() => if x > y { a } else { b }.clone(),
            (Some((p1, s1)), Some((p2, s2))) => {
                let whole = (p1 - s1).max(p2 - s2);
                decimal(whole + s1.max(s2), s1.max(s2).min(38 - whole))
            }
            _ => Float64,
        },
        (Date32, other @ Timestamp(..)) | (other @ Timestamp(..), Date32) => other.clone(),
        (Timestamp(..), Timestamp(..)) => timestamp(),
        (DataType::Duration(_), DataType::Duration(_)) => DURATION,
        (DataType::Struct(x), DataType::Struct(y))
            if x.len() != y.len() || x.iter().zip(y).any(|(x, y)| !same_name(x.name(), y.name())) =>
        {
            return None;
        }
        _ if a.is_nested() && std::mem::discriminant(a) == std::mem::discriminant(b) => {
            with_parts(a, parts(a).into_iter().zip(parts(b)).map(|(a, b)| wider(a, b)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The type to which Spark brings all of these.
pub(crate) fn widest<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Option<DataType> {
    types.into_iter().try_fold(DataType::Null, |widest, ty| wider(&widest, ty))
}

fn all_parts(from: &DataType, to: &DataType, test: fn(&DataType, &DataType) -> bool) -> bool {
    let (a, b) = (parts(from), parts(to));
    let is_alike = from.is_nested() && std::mem::discriminant(from) == std::mem::discriminant(to);
    is_alike && a.len() == b.len() && a.into_iter().zip(b).all(|(from, to)| test(from, to))
}

/// Whether a value may be put in a column of another type, or passed to a function that wants one.
pub(crate) fn can_store(from: &DataType, to: &DataType) -> bool {
    from == to
        || from.is_null()
        || from.is_numeric() && to.is_numeric()
        || !from.is_nested() && *to == DataType::Utf8
        || is_datetime(from) && is_datetime(to)
        || matches!((from, to), (DataType::Duration(_), DataType::Duration(_)))
        || all_parts(from, to, can_store)
}

/// Whether `CAST` is allowed.
pub(crate) fn can_cast(from: &DataType, to: &DataType) -> bool {
    let is_instant = |ty: &DataType| matches!(ty, DataType::Timestamp(_, Some(_)));
    let either_way = |test: &dyn Fn(&DataType, &DataType) -> bool| test(from, to) || test(to, from);
    can_store(from, to)
        || *to == DataType::Utf8
        || *from == DataType::Utf8 && !to.is_nested() && !to.is_null() && !is_interval(to)
        || either_way(&|a, b| a.is_numeric() && (*b == DataType::Boolean || is_instant(b)))
        || either_way(&|a, b| decimal_size(a).is_some() && is_interval(b))
        || all_parts(from, to, can_cast)
}
