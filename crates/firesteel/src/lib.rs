//! Spark-style batch jobs in Rust, on Kubernetes or one machine.
