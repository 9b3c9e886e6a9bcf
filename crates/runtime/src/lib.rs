//! Internal to Firesteel.

pub mod backend;
mod progress;

pub use progress::Progress;
