//! The entries, by family. A family may use the kernels of one that is declared before it here, and never of a later one.

mod column_casts;

mod casts;

mod operator;

mod dates;

mod intervals;

mod calendar;

mod arithmetic;

mod conditionals;

mod math;

mod patterns;

mod timestamps;

mod joining;

mod strings;

mod binary;

mod digests;

mod encodings;

mod ciphers;

mod similarity;

mod masking;

mod number_formats;

mod decimal_patterns;

mod formatting;

pub(crate) mod json;

mod csv;

mod xml;

pub(crate) mod variant;

mod regexp;

mod urls;

mod plain_arrays;

mod arrays;

mod maps;

mod random;

mod session;

mod time_windows;

mod generators;

pub mod lambdas;

pub mod windows;

mod counters;

pub mod aggregates;

use crate::function::Function;

/// Each family under its title in the manual.
pub const FAMILIES: &[(&str, &[Function])] = &[
    ("Operators", arithmetic::FUNCTIONS),
    ("Casts", casts::FUNCTIONS),
    ("Comparisons and conditions", conditionals::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Random values and partitions", random::FUNCTIONS),
    ("The session", session::FUNCTIONS),
    ("Strings", strings::FUNCTIONS),
    ("Binary values", binary::FUNCTIONS),
    ("Formatting", formatting::FUNCTIONS),
    ("Numbers as text", number_formats::FUNCTIONS),
    ("URLs", urls::FUNCTIONS),
    ("Regular expressions", regexp::FUNCTIONS),
    ("Hashes", digests::FUNCTIONS),
    ("Encodings", encodings::FUNCTIONS),
    ("Encryption", ciphers::FUNCTIONS),
    ("Masking", masking::FUNCTIONS),
    ("Similarity", similarity::FUNCTIONS),
    ("Dates", dates::FUNCTIONS),
    ("Timestamps", timestamps::FUNCTIONS),
    ("Dates and times as text", patterns::FUNCTIONS),
    ("Intervals", intervals::FUNCTIONS),
    ("Calendar intervals", calendar::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("CSV", csv::FUNCTIONS),
    ("XML", xml::FUNCTIONS),
    ("VARIANT", variant::FUNCTIONS),
    ("Arrays", arrays::FUNCTIONS),
    ("Maps and structs", maps::FUNCTIONS),
    ("With lambdas", lambdas::FUNCTIONS),
    ("Generators", generators::FUNCTIONS),
    ("Aggregates", aggregates::FUNCTIONS),
    ("Regression", aggregates::regression::FUNCTIONS),
    ("Bitmaps", aggregates::bitmaps::FUNCTIONS),
    ("HyperLogLog sketches", aggregates::hll::FUNCTIONS),
    ("Windows of time", time_windows::FUNCTIONS),
    ("Windows", windows::FUNCTIONS),
    ("Counters", counters::FUNCTIONS),
];
