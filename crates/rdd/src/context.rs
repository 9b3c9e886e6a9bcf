//! Where datasets start.

use firesteel_runtime::Driver;

/// The part of `firesteel::SparkContext` that makes datasets and shared values.
#[derive(Clone)]
pub struct Context {
    /// The driver that they belong to.
    pub driver: Driver,
}
