//! The entries, by family. A family may use the kernels of one that is declared before it here, and never of a later one.

mod casts;

mod operator;

mod dates;

mod intervals;

mod arithmetic;

mod conditionals;

mod math;

mod patterns;

mod timestamps;

mod strings;

mod binary;

mod digests;

mod formatting;

mod json;

mod regexp;

mod urls;

mod arrays;

mod maps;

mod random;

mod session;

mod time_windows;

mod generators;

pub mod lambdas;

pub mod windows;

pub mod aggregates;

use crate::function::Function;

/// Each family under its title in the manual.
pub const FAMILIES: [(&str, &[Function]); 23] = [
    ("Operators", arithmetic::FUNCTIONS),
    ("Casts", casts::FUNCTIONS),
    ("Comparisons and conditions", conditionals::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Random values and partitions", random::FUNCTIONS),
    ("The session", session::FUNCTIONS),
    ("Strings", strings::FUNCTIONS),
    ("Binary values", binary::FUNCTIONS),
    ("Formatting", formatting::FUNCTIONS),
    ("URLs", urls::FUNCTIONS),
    ("Regular expressions", regexp::FUNCTIONS),
    ("Hashes and encodings", digests::FUNCTIONS),
    ("Dates", dates::FUNCTIONS),
    ("Timestamps", timestamps::FUNCTIONS),
    ("Dates and times as text", patterns::FUNCTIONS),
    ("Intervals", intervals::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("Arrays", arrays::FUNCTIONS),
    ("Maps and structs", maps::FUNCTIONS),
    ("With lambdas", lambdas::FUNCTIONS),
    ("Generators", generators::FUNCTIONS),
    ("Aggregates", aggregates::FUNCTIONS),
    ("Windows", windows::FUNCTIONS),
];
