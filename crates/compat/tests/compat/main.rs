//! What was released keeps working, and the manual is true.

mod frozen;
mod harness;
mod manual;
mod surface;
