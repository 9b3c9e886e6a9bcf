//! The Kubernetes controller that runs SparkJobs.
fn main() {}
