//! Facts about the session that runs a statement.

use crate::function::{Function, planned};
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    planned("current_catalog()", |_| Ok(Typed::text("spark_catalog"))),
    planned("current_database|current_schema()", |call| Ok(Typed::text(&call.clauses.current_database)))
        .named(|_, _| "current_schema()".into()),
];
