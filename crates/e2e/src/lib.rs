//! Firesteel's tests against a live cluster.
