//! A `SparkJob` as the API server holds it.

use firesteel_api::SparkJob;
use firesteel_api::names::Attempt;
use firesteel_api::status::SparkJobStatus;
use kube::Resource;
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

/// The spec and status stay raw until they are used. One object that failed to deserialise would stop the watch for
/// all, and a job whose spec cannot be read still needs its status, to be failed once and then left alone.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SparkJob)]
pub struct StoredJob {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

impl StoredJob {
    pub fn status(&self) -> serde_json::Result<SparkJobStatus> {
        Ok(Option::deserialize(&self.status)?.unwrap_or_default())
    }

    /// The latest attempt that the status knows of, or else the first.
    pub fn attempt(&self) -> Option<Attempt> {
        Attempt::of(&self.metadata, u32::deserialize(&self.status["attempts"]).unwrap_or(1))
    }
}
