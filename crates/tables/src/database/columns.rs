//! A column as a server describes it.

use firesteel_types::SparkType;

use super::dialect::Dialect;

/// Which tests of a column the server answers as Spark would, or by passing more rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tests {
    None,
    /// `IS NULL` and `IS NOT NULL`.
    Nulls,
    /// Those, and `=` and `IN`. A collation may take more strings for equal than Spark does, but never fewer.
    Equality,
    /// Those, and the other comparisons.
    Order,
    /// Comparisons of a date or a time. MySQL's date of zeros is NULL only for us, so `IS NULL` is left out.
    Time,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// The type that Spark gives it.
    pub ty: SparkType,
    pub tests: Tests,
    /// Whether its values are instants. Other times are readings of a clock.
    pub has_zone: bool,
    /// What PostgreSQL is to cast it to, so that we can decode it.
    pub wire_type: Option<&'static str>,
    /// PostgreSQL's name for its type, with no length.
    pub own_type: Option<String>,
}

impl Column {
    pub fn new(name: &str, ty: SparkType, tests: Tests) -> Self {
        Self { name: name.into(), ty, tests, has_zone: false, wire_type: None, own_type: None }
    }

    /// What to select for a value of the type `wanted`, which `customSchema` may have chosen.
    pub fn selected(&self, wanted: &SparkType, dialect: Dialect) -> String {
        let name = dialect.quoted(&self.name);
        let is_made_text = wanted.is_string() && !self.ty.is_string() && self.ty != SparkType::Boolean;
        match if is_made_text { Some(dialect.either("text", "CHAR")) } else { self.wire_type } {
            Some(ty) => format!("CAST({name} AS {ty})"),
            None => name,
        }
    }
}

/// The places that Spark gives a `numeric` with no precision. We round no value to fewer, unless we are asked to.
pub const ROUNDED_PLACES: u8 = 18;

/// Spark's type for a decimal. One of more than 38 digits loses those after the point first.
pub fn decimal(precision: i32, scale: i32) -> (SparkType, Tests) {
    let precision = (precision - scale.min(0)).max(scale);
    let lost = (precision - 38).max(0);
    (SparkType::decimal(precision, scale - lost), if lost == 0 { Tests::Order } else { Tests::Nulls })
}

/// Spark's type for a time with no zone.
pub fn clock(prefers_ntz: bool) -> SparkType {
    if prefers_ntz { SparkType::TimestampNtz } else { SparkType::Timestamp }
}
