//! Spark's functions and operators, as DataFusion expressions.
//!
//! Each function is an entry in one of the `families`. An entry has a signature, which says how arguments are cast, and
//! either a kernel or a plan that is made of other entries. Names that start with `_` are parts of such plans, and
//! scripts cannot call them. Every entry that they can call has been compared with Spark's.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod adapters;
mod call;
mod codec;
pub mod constants;
mod context;
mod documents;
pub mod evaluation;
mod families;
mod function;
mod kernel;
mod keywords;
mod lambda;
mod lists;
mod murmur;
pub mod ordering;
pub mod position;
mod prepared;
pub mod python;
pub mod random;
mod regex;
mod registry;
mod signature;
mod texts;
mod typed;
mod xml;

pub use call::{Clauses, Over};
pub use codec::FunctionCodec;
pub use context::Context;
pub use families::aggregates;
pub use families::json::JsonPathCall;
pub use families::lambdas::VARIABLE as LAMBDA_VARIABLE;
pub use families::windows::IGNORING_NULLS;
pub use function::{Kind, WithinGroup};
pub use kernel::Kernel;
pub use lambda::Lambda;
pub use regex::Regex;
pub use registry::{Overloads, function_names};
pub use typed::Typed;
