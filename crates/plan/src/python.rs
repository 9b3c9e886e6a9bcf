//! Functions that a program has written in Python.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Arc;

use firesteel_types::SparkType;

/// A Python UDF that gives one value for each row.
#[derive(Clone, PartialEq)]
pub struct PythonFunction {
    /// What a worker needs to run it. Only Python reads this.
    pub pickle: Vec<u8>,
    /// The type of its values.
    pub returns: SparkType,
    /// Whether the same arguments always give the same value.
    pub is_deterministic: bool,
}

/// A pickle holds temporary paths, so it would make a retried job take a plan for another.
impl Debug for PythonFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PythonFunction({})", self.returns)
    }
}

/// The functions that a session had registered at one moment.
#[derive(Clone, Debug, Default)]
pub struct Registered(Arc<BTreeMap<String, Arc<PythonFunction>>>);

impl Registered {
    /// The function with a name, in any case.
    pub fn get(&self, name: &str) -> Option<&Arc<PythonFunction>> {
        self.0.get(&name.to_lowercase())
    }

    /// Adds or replaces a function. Earlier copies of the list stay as they were.
    pub fn insert(&mut self, name: &str, function: Arc<PythonFunction>) {
        Arc::make_mut(&mut self.0).insert(name.to_lowercase(), function);
    }
}
