//! Spark's types, values, casts and errors: what every other part of the SQL engine is written in.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

pub mod cast;
pub mod coercion;
pub mod column;
pub mod csv;
pub mod decimal;
mod digits;
mod error;
mod error_class;
pub mod formats;
mod hex_float;
pub mod inference;
pub mod interval;
pub mod json;
pub mod limits;
pub mod options;
mod plain_number;
pub mod records;
pub mod schema_json;
mod semantics;
pub mod size;
pub mod size_limit;
mod spark_type;
mod storage;
mod swar;
pub mod text;
pub mod time;
mod type_names;
mod value;
pub mod variant;

pub use error::{Location, MESSAGE_FORMATS, Result, SparkError, suggestion};
pub use error_class::ErrorClass;
pub use semantics::{DuplicateKeys, EvalMode, Semantics, StorePolicy, TimeParser};
pub use spark_type::{Field, SparkType, position, same_name};
pub use type_names::quoted_if_needed;
pub use value::{Value, normalized};

/// The version of Spark whose behaviour Firesteel has.
pub const SPARK_VERSION: &str = "4.3.0";
