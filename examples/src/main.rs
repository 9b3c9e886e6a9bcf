//! Ordinary programs on Firesteel's public API.
fn main() {}
