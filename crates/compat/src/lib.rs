//! Compiles the Rust examples of the manual. The other checks are in `tests`.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rdd.md")]
struct WritingJobs;
